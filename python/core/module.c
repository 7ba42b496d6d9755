/* The module, its errors, and the calls that need no device. */
#include "layout/names.h"
#include "python/core/core.h"

#include <stdarg.h>

PyObject *core_text(const char *text)
{
    return text != NULL ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                        : Py_NewRef(Py_None);
}

PyObject *core_raise(const tsink_error *error)
{
    PyObject *errors = PyImport_ImportModule("tilesink._errors");
    PyObject *raised = errors != NULL
                           ? PyObject_CallMethod(errors, "TilesinkError", "Ni",
                                                 core_text(error->message), error->status)
                           : NULL;
    if (raised != NULL) {
        PyErr_SetObject((PyObject *)Py_TYPE(raised), raised);
    }
    Py_XDECREF(raised);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *core_fail(tsink_status status, const char *format, ...)
{
    tsink_error error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    return core_raise(&error);
}

PyObject *core_done(tsink_status status, const tsink_error *error)
{
    return status == TSINK_OK ? Py_NewRef(Py_None) : core_raise(error);
}

bool core_append(PyObject *list, PyObject *item)
{
    const bool appended = list != NULL && item != NULL && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}

PyObject *core_texts(const char *const *texts)
{
    PyObject *list = PyList_New(0);
    for (; list != NULL && texts != NULL && *texts != NULL; texts++) {
        if (!core_append(list, core_text(*texts))) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *number(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *kind = NULL;
    const char *name = NULL;
    int32_t found = 0;
    if (!PyArg_ParseTuple(arguments, "sy", &kind, &name)) {
        return NULL;
    }
    const bool known = strcmp(kind, "dtype") == 0 ? tsink_dtype_parse(name, &found)
                       : strcmp(kind, "format") == 0
                           ? tsink_format_parse(name, &found)
                           : tsink_attr_kind_parse(name, (uint32_t *)&found);
    return known ? PyLong_FromLong(found) : Py_NewRef(Py_None);
}

static PyObject *dtype(PyObject *module, PyObject *arguments)
{
    (void)module;
    int type = 0;
    return PyArg_ParseTuple(arguments, "i", &type)
               ? Py_BuildValue("sI", tsink_dtype_name(type), tsink_dtype_bits(type))
               : NULL;
}

static PyObject *platform(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name = NULL;
    int is_path = 0;
    if (!PyArg_ParseTuple(arguments, "yp", &name, &is_path)) {
        return NULL;
    }
    tsink_platform chip;
    tsink_error error;
    if ((is_path ? tsink_platform_load : tsink_platform_find)(name, &chip, &error) != TSINK_OK) {
        return core_raise(&error);
    }
    return PyBytes_FromStringAndSize((const char *)&chip, sizeof chip);
}

static PyObject *figures(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
#define FIGURE(field) \
#field, (int)offsetof(tsink_platform, field), sizeof((tsink_platform){0}.field) == 4 ? "I" : "Q"
    return Py_BuildValue("{s(is)s(is)s(is)s(is)s(is)s(is)s(is)s(is)s(is)s(is)}", FIGURE(cube_cores),
                         FIGURE(vector_cores), FIGURE(ai_cores), FIGURE(ai_cpu_cores),
                         FIGURE(ub_size), FIGURE(l1_size), FIGURE(l0_a_size), FIGURE(l0_b_size),
                         FIGURE(l0_c_size), FIGURE(l2_size));
}

static tsink_status pack(const tsink_registry *registry, const core_nodes *nodes, bool bundle,
                         uint64_t base, void *buffer, tsink_image_info *info, tsink_error *error)
{
    const tsink_placement placement = {.base = base};
    const uint64_t bytes = buffer != NULL ? info->upload_bytes : 0;
    return bundle
               ? tsink_bundle_build(registry, nodes->items, nodes->count, base, buffer, bytes, info,
                                    error)
               : tsink_node_build(registry, nodes->items, &placement, buffer, bytes, info, error);
}

PyObject *core_build(const tsink_registry *registry, PyObject *arguments)
{
    PyObject *described = NULL;
    unsigned long long base = 0;
    int bundle = 0;
    core_nodes nodes;
    if (!PyArg_ParseTuple(arguments, "OKp", &described, &base, &bundle) ||
        !core_nodes_read(described, &nodes)) {
        return NULL;
    }
    tsink_error error;
    tsink_image_info info = {0};
    PyObject *image = NULL;
    tsink_status status = core_nodes_reserve(&nodes, registry, NULL, &error);
    if (status == TSINK_OK) {
        status = pack(registry, &nodes, bundle, base, NULL, &info, &error);
    }
    if (status == TSINK_ERR_NO_SPACE) {
        image = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)info.upload_bytes);
        status = image == NULL
                     ? TSINK_OK
                     : pack(registry, &nodes, bundle, base, PyBytes_AsString(image), &info, &error);
    }
    Py_DECREF(nodes.arena);
    if (status != TSINK_OK) {
        Py_XDECREF(image);
        return core_raise(&error);
    }
    return image;
}

static void note(void *findings, const tsink_finding *finding)
{
    if (PyErr_Occurred() == NULL) {
        core_append(findings,
                    Py_BuildValue("KNN", (unsigned long long)finding->offset,
                                  core_text(finding->message), PyBool_FromLong(finding->warning)));
    }
}

static int as_image(PyObject *bytes, tsink_image *out_image)
{
    char *data = NULL;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) != 0) {
        return 0;
    }
    *out_image = (tsink_image){.data = data, .bytes = (uint64_t)size};
    return 1;
}

static PyObject *check(PyObject *module, PyObject *arguments)
{
    (void)module;
    tsink_image image;
    tsink_error error;
    PyObject *findings = NULL;
    if (!PyArg_ParseTuple(arguments, "O&KKO", as_image, &image, &image.cann_base,
                          &image.cann_context, &findings)) {
        return NULL;
    }
    const tsink_status status = tsink_image_check(&image, note, findings, &error);
    return PyErr_Occurred() != NULL ? NULL : core_done(status, &error);
}

static PyObject *preamble(PyObject *module, PyObject *arguments)
{
    (void)module;
    tsink_image image;
    tsink_preamble found = {0};
    if (!PyArg_ParseTuple(arguments, "O&", as_image, &image)) {
        return NULL;
    }
    memcpy(&found, image.data, tsink_min(image.bytes, sizeof found));
    return Py_BuildValue("{sKsIsKsI}", "base", found.base, "total_bytes", found.total_bytes,
                         "table", found.table, "table_words", found.table_words);
}

static PyObject *rebase(PyObject *module, PyObject *arguments)
{
    (void)module;
    tsink_image image;
    tsink_error error;
    unsigned long long base = 0;
    PyObject *copy = PyArg_ParseTuple(arguments, "O&K", as_image, &image, &base)
                         ? PyBytes_FromStringAndSize(image.data, (Py_ssize_t)image.bytes)
                         : NULL;
    if (copy != NULL && as_image(copy, &image) &&
        tsink_image_rebase(&image, base, &error) != TSINK_OK) {
        Py_DECREF(copy);
        return core_raise(&error);
    }
    return copy;
}

static PyObject *save(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path = NULL;
    tsink_image image;
    tsink_error error;
    int raw = 0;
    if (!PyArg_ParseTuple(arguments, "yO&p", &path, as_image, &image, &raw)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    const tsink_status status = tsink_stored_save(path, &image, raw ? TSINK_STORED_RAW : 0, &error);
    PyEval_RestoreThread(thread);
    return core_done(status, &error);
}

static PyObject *load(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path = NULL;
    tsink_image image;
    tsink_error error;
    if (!PyArg_ParseTuple(arguments, "y", &path)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    const tsink_status status = tsink_stored_load(path, 0, &image, &error);
    PyEval_RestoreThread(thread);
    if (status != TSINK_OK) {
        return core_raise(&error);
    }
    PyObject *bytes = PyBytes_FromStringAndSize(image.data, (Py_ssize_t)image.bytes);
    tsink_stored_free(&image);
    return bytes;
}

#define CALL(name)                      \
    {                                   \
#name, name, METH_VARARGS, NULL \
    }
static PyMethodDef calls[] = {CALL(number),   CALL(dtype),  CALL(platform), CALL(check),
                              CALL(preamble), CALL(rebase), CALL(save),     CALL(load),
                              CALL(figures),  {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilesink._core", .m_size = -1,
                                 .m_methods = calls};

TSINK_API PyObject *PyInit__core(void);
PyObject *PyInit__core(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL &&
        (!core_add_arrays(module) || !core_add_device(module) ||
         PyModule_AddStringConstant(module, "VERSION", tsink_version()) != 0 ||
         PyModule_AddStringConstant(module, "DEFAULT_PLATFORM", TSINK_DEFAULT_PLATFORM) != 0 ||
         PyModule_AddIntMacro(module, TSINK_FAULT_OVERLAP) != 0 ||
         PyModule_AddIntMacro(module, TSINK_FAULT_NEEDS_PORT) != 0)) {
        Py_CLEAR(module);
    }
    return module;
}
