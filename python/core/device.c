/* A device and its instances, which are plain numbers here. The caller holds the device's lock. */
#include "host/instance/listing.h"
#include "python/core/core.h"

/* No device has memory below this, so a smaller number is a value that was given by mistake. */
#define LEAST_ADDRESS 4096

typedef struct session {
    PyObject ob_base;
    tsink_registry *registry;
    tsink_device *device;
    PyThreadState *thread; /* Of the call that is in the library, without the GIL. */
    bool busy;
    tsink_error error;
} session;

/* Runs the signal handlers. What one raises is raised by the call that was waiting. */
static bool interrupted(void *user)
{
    session *self = user;
    if (self->thread == NULL) {
        return false;
    }
    PyEval_RestoreThread(self->thread);
    const bool raised = PyErr_Occurred() != NULL || PyErr_CheckSignals() != 0;
    self->thread = PyEval_SaveThread();
    return raised;
}

static bool usable(const session *self)
{
    if (self->device == NULL || self->busy) {
        core_fail(TSINK_ERR_INVALID, self->busy ? "a signal handler cannot use a device that waits"
                                                : "the device is closed");
    }
    return self->device != NULL && !self->busy;
}

static void enter(session *self)
{
    self->busy = true;
    self->thread = PyEval_SaveThread();
}

static bool leave(session *self, tsink_status status)
{
    PyEval_RestoreThread(self->thread);
    self->thread = NULL;
    self->busy = false;
    if (status != TSINK_OK && PyErr_Occurred() == NULL) {
        core_raise(&self->error);
    }
    return PyErr_Occurred() == NULL;
}

/* Calls the library without the GIL, with the error as the last argument. False if it has raised.
 */
#define CALL(self, function, ...) \
    (usable(self) && (enter(self), leave(self, function(__VA_ARGS__, &(self)->error))))

static PyObject *none_if(bool good)
{
    return good ? Py_NewRef(Py_None) : NULL;
}

static int as_instance(PyObject *number, tsink_instance **out_instance)
{
    *out_instance = PyLong_AsVoidPtr(number);
    if (*out_instance == NULL && PyErr_Occurred() == NULL) {
        core_fail(TSINK_ERR_INVALID, "the instance is closed");
    }
    return *out_instance != NULL;
}

static PyObject *open_device(session *self, PyObject *arguments)
{
    const char *name = NULL;
    tsink_device_options options = {.interrupted = interrupted, .user = self};
    if (!PyArg_ParseTuple(arguments, "yIK", &name, &options.timeout_ms, &options.stream)) {
        return NULL;
    }
    options.registry = self->registry;
    enter(self);
    if (!leave(self, tsink_device_open(name, &options, &self->device, &self->error))) {
        return NULL;
    }
    return Py_BuildValue("Ni", core_text(tsink_device_machine(self->device)),
                         tsink_device_ordinal(self->device));
}

static PyObject *add_plugin(session *self, PyObject *path)
{
    const char *text = PyBytes_AsString(path);
    if (text == NULL) {
        return NULL;
    }
    tsink_status status =
        self->registry == NULL ? tsink_registry_create(&self->registry, &self->error) : TSINK_OK;
    if (status == TSINK_OK) {
        status = tsink_registry_load(self->registry, text, &self->error);
    }
    return core_done(status, &self->error);
}

static PyObject *close_device(session *self, PyObject *unused)
{
    (void)unused;
    if (self->busy) {
        return none_if(usable(self));
    }
    tsink_device *device = self->device;
    self->device = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tsink_device_close(device);
    PyEval_RestoreThread(thread);
    tsink_registry_destroy(self->registry);
    self->registry = NULL;
    Py_RETURN_NONE;
}

static PyObject *operator(session *self, PyObject *op_type)
{
    const char *text = PyBytes_AsString(op_type);
    return text != NULL ? core_operator(self->registry, text) : NULL;
}

static PyObject *build(session *self, PyObject *arguments)
{
    return core_build(self->registry, arguments);
}

static PyObject *stats(session *self, PyObject *unused)
{
    (void)unused;
    tsink_device_stats found;
    if (!usable(self)) {
        return NULL;
    }
    tsink_device_get_stats(self->device, &found);
#define COUNT(field) #field, found.field
    return Py_BuildValue("{sKsKsKsKsKsKsKsKsK}", COUNT(bytes_in), COUNT(bytes_out),
                         COUNT(bytes_within), COUNT(copies_in), COUNT(refresh_bytes),
                         COUNT(uploads), COUNT(tiling_launches), COUNT(kernel_launches),
                         COUNT(waits));
}

static PyObject *allocate(session *self, PyObject *arguments)
{
    uint64_t bytes = 0;
    uint64_t address = 0;
    return PyArg_ParseTuple(arguments, "K", &bytes) &&
                   CALL(self, tsink_device_allocate, self->device, bytes, &address)
               ? PyLong_FromUnsignedLongLong(address)
               : NULL;
}

static PyObject *release(session *self, PyObject *arguments)
{
    uint64_t address = 0;
    return none_if(PyArg_ParseTuple(arguments, "K", &address) &&
                   CALL(self, tsink_device_free, self->device, address));
}

static PyObject *copy_in(session *self, PyObject *arguments)
{
    uint64_t to = 0;
    const void *from = NULL;
    uint64_t bytes = 0;
    return none_if(PyArg_ParseTuple(arguments, "KKK", &to, &from, &bytes) &&
                   CALL(self, tsink_device_copy_in, self->device, to, from, bytes));
}

static PyObject *copy_out(session *self, PyObject *arguments)
{
    PyObject *to = NULL;
    uint64_t from = 0;
    if (!PyArg_ParseTuple(arguments, "YK", &to, &from)) {
        return NULL;
    }
    char *data = PyByteArray_AsString(to);
    const uint64_t bytes = (uint64_t)PyByteArray_Size(to);
    return none_if(CALL(self, tsink_device_copy_out, self->device, data, from, bytes));
}

static PyObject *copy_within(session *self, PyObject *arguments)
{
    tsink_copy copy = {.rows = 1};
    return none_if(PyArg_ParseTuple(arguments, "KKK", &copy.to, &copy.from, &copy.row_bytes) &&
                   CALL(self, tsink_device_copy_within, self->device, &copy));
}

static PyObject *wait_device(session *self, PyObject *unused)
{
    (void)unused;
    return none_if(CALL(self, tsink_device_wait, self->device));
}

/* Creates an instance, or reshapes the one that is given. */
static PyObject *load(session *self, PyObject *arguments)
{
    PyObject *described = NULL;
    tsink_instance *instance = NULL;
    core_nodes nodes;
    if (!PyArg_ParseTuple(arguments, "O|O&", &described, as_instance, &instance) ||
        !core_nodes_read(described, &nodes)) {
        return NULL;
    }
    const bool good = instance != NULL
                          ? CALL(self, tsink_instance_reshape, instance, nodes.items, nodes.count)
                          : CALL(self, core_nodes_reserve, &nodes, self->registry, self->device) &&
                                CALL(self, tsink_instance_create, self->device, nodes.items,
                                     nodes.count, &instance);
    Py_DECREF(nodes.arena);
    return good ? PyLong_FromVoidPtr(instance) : NULL;
}

static PyObject *destroy(session *self, PyObject *number)
{
    tsink_instance *instance = NULL;
    if (!as_instance(number, &instance) || !usable(self)) {
        return NULL;
    }
    tsink_instance_destroy(instance);
    Py_RETURN_NONE;
}

static PyObject *find(session *self, PyObject *arguments)
{
    tsink_instance *instance = NULL;
    const char *name = NULL;
    uint32_t word = 0;
    return PyArg_ParseTuple(arguments, "O&y", as_instance, &instance, &name) &&
                   CALL(self, tsink_instance_find, instance, name, &word)
               ? PyLong_FromUnsignedLong(word)
               : NULL;
}

/* Writes `values` into `table` at the words of their names, and widens `span` to hold them. With
 * `held`, it takes only plain addresses for names that hold nothing. */
static bool enter_words(uint64_t *table, PyObject *words, PyObject *values, PyObject *held,
                        size_t span[2])
{
    PyObject *name = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t at = 0; PyDict_Next(values, &at, &name, &value);) {
        PyObject *word = PyDict_GetItem(words, name);
        if (word == NULL || !PyLong_CheckExact(value) ||
            (held != NULL && PyDict_GetItem(held, name) != Py_None)) {
            return false;
        }
        const uint64_t address = PyLong_AsUnsignedLongLong(value);
        if (address == UINT64_MAX && PyErr_Occurred() != NULL) {
            PyErr_Clear();
            return false;
        }
        if (held != NULL && address != 0 && address < LEAST_ADDRESS) {
            return false;
        }
        const size_t index = PyLong_AsSize_t(word);
        if (table != NULL) {
            table[index] = address;
        }
        span[0] = tsink_min(span[0], index);
        span[1] = tsink_max(span[1], index + 1);
    }
    return true;
}

/* One copy sets the words. The table and what is held change with it or not at all, so that no
 * KeyboardInterrupt can leave the device with an address whose array has been let go. */
static PyObject *refresh(session *self, PyObject *const *arguments, Py_ssize_t count)
{
    tsink_instance *instance = NULL;
    if (count != 6) {
        return core_fail(TSINK_ERR_INVALID, "refresh takes 6 arguments");
    }
    if (!as_instance(arguments[0], &instance)) {
        return NULL;
    }
    PyObject *words = arguments[2];
    PyObject *values = arguments[3];
    PyObject *held = arguments[4];
    PyObject *holders = arguments[5];
    size_t span[2] = {SIZE_MAX, 0};
    if (!enter_words(NULL, words, values, holders == Py_None ? held : NULL, span)) {
        Py_RETURN_FALSE;
    }
    if (span[1] != 0) {
        /* The second half is scratch. */
        uint64_t *table = (uint64_t *)PyByteArray_AsString(arguments[1]);
        uint64_t *next = table + PyDict_Size(words);
        const size_t length = span[1] - span[0];
        memcpy(next + span[0], table + span[0], length * sizeof *table);
        enter_words(next, words, values, NULL, span);
        if (!CALL(self, tsink_instance_refresh, instance, (uint32_t)span[0], (uint32_t)length,
                  next + span[0])) {
            return NULL;
        }
        memcpy(table + span[0], next + span[0], length * sizeof *table);
    }
    return holders == Py_None || PyDict_Update(held, holders) == 0 ? Py_NewRef(Py_True) : NULL;
}

static PyObject *launch(session *self, PyObject *const *arguments, Py_ssize_t count,
                        tsink_status (*queue)(tsink_instance *, uint32_t, uint32_t, tsink_error *))
{
    tsink_instance *instance = NULL;
    if (count != 3) {
        return core_fail(TSINK_ERR_INVALID, "a launch takes 3 arguments");
    }
    const uint32_t first = (uint32_t)PyLong_AsLong(arguments[1]);
    const uint32_t nodes = (uint32_t)PyLong_AsLong(arguments[2]);
    return none_if(as_instance(arguments[0], &instance) &&
                   CALL(self, queue, instance, first, nodes));
}

static PyObject *tile(session *self, PyObject *const *arguments, Py_ssize_t count)
{
    return launch(self, arguments, count, tsink_instance_tile_nodes);
}

static PyObject *compute(session *self, PyObject *const *arguments, Py_ssize_t count)
{
    return launch(self, arguments, count, tsink_instance_compute);
}

static PyObject *verify(session *self, PyObject *const *arguments, Py_ssize_t count)
{
    return launch(self, arguments, count, tsink_instance_verify);
}

static PyObject *wait_instance(session *self, PyObject *number)
{
    tsink_instance *instance = NULL;
    return none_if(as_instance(number, &instance) &&
                   CALL(self, tsink_instance_wait, instance, NULL));
}

static PyObject *clear(session *self, PyObject *number)
{
    tsink_instance *instance = NULL;
    return none_if(as_instance(number, &instance) && CALL(self, tsink_instance_clear, instance));
}

static PyObject *fault_fields(uint32_t node, uint64_t launch, const tsink_fault *fault)
{
    return Py_BuildValue("IKIIILLL", node, launch, fault->code,
                         fault->subject >> TSINK_SUBJECT_SHIFT, TSINK_SUBJECT_INDEX(fault->subject),
                         fault->index, fault->found, fault->limit);
}

static tsink_status fetch_report(tsink_instance *instance, tsink_report *out_report,
                                 tsink_error *error)
{
    const tsink_status status = tsink_instance_wait(instance, out_report, error);
    return status == TSINK_ERR_LAUNCH ? TSINK_OK : status;
}

/* The first failure, or if that has been cleared the latest launch's. */
static PyObject *failure(session *self, PyObject *number)
{
    tsink_instance *instance = NULL;
    tsink_report report;
    if (!as_instance(number, &instance) || !CALL(self, fetch_report, instance, &report)) {
        return NULL;
    }
    return report.failed_launch != 0
               ? fault_fields(report.failed_node, report.failed_launch, &report.first)
               : fault_fields(report.latest_node, report.launches, &report.latest);
}

static PyObject *refusal(session *self, PyObject *unused)
{
    (void)unused;
    uint32_t node = 0;
    tsink_fault fault;
    return self->device != NULL && tsink_device_refusal(self->device, &node, &fault)
               ? fault_fields(node, 0, &fault)
               : Py_NewRef(Py_None);
}

static PyObject *read_result(session *self, PyObject *arguments)
{
    tsink_instance *instance = NULL;
    uint32_t node = 0;
    tsink_result found;
    if (!PyArg_ParseTuple(arguments, "O&I", as_instance, &instance, &node) ||
        !CALL(self, tsink_instance_read, instance, node, &found)) {
        return NULL;
    }
    PyObject *sizes = PyList_New(0);
    for (uint32_t i = 0; sizes != NULL && i < found.workspace_count; i++) {
        if (!core_append(sizes, PyLong_FromUnsignedLongLong(found.workspace_bytes[i]))) {
            Py_CLEAR(sizes);
        }
    }
    PyObject *result =
        sizes == NULL
            ? NULL
            : Py_BuildValue(
                  "KINNiIII(III)(III)N", found.tiling_key, found.block_dim, PyList_AsTuple(sizes),
                  PyBytes_FromStringAndSize(found.tiling_data, (Py_ssize_t)found.tiling_bytes),
                  found.condition, found.schedule_mode, found.local_memory_bytes,
                  found.aicpu_block_dim, found.simt_block[0], found.simt_block[1],
                  found.simt_block[2], found.simt_grid[0], found.simt_grid[1], found.simt_grid[2],
                  PyBool_FromLong(found.needs_atomic));
    Py_XDECREF(sizes);
    return result;
}

static PyObject *locate(session *self, PyObject *arguments)
{
    tsink_instance *instance = NULL;
    uint32_t node = 0;
    tsink_node_places found;
    if (!PyArg_ParseTuple(arguments, "O&I", as_instance, &instance, &node) ||
        !CALL(self, tsink_instance_locate, instance, node, &found)) {
        return NULL;
    }
#define PLACE(field) found.field.address, found.field.bytes
    return Py_BuildValue("(KK)(KK)(KK)(KK)(KK)(KK)", PLACE(context), PLACE(plan), PLACE(report),
                         PLACE(workspace), PLACE(outbox), PLACE(task));
}

typedef struct tables {
    tsink_listing listing;
    session *session;
    PyObject *found; /* Of each table: its name, its columns and its rows. */
    PyObject *rows;
    Py_ssize_t row_bytes;
} tables;

/* The operator lists without the GIL, so these take it. */
static bool take_table(tsink_listing *listing, const char *name, const char *const *columns)
{
    tables *all = (tables *)listing;
    PyEval_RestoreThread(all->session->thread);
    all->rows = PyByteArray_FromStringAndSize(NULL, 0);
    for (all->row_bytes = 0; columns[all->row_bytes / 8] != NULL;) {
        all->row_bytes += 8;
    }
    const bool good = core_append(
        all->found, Py_BuildValue("NNN", core_text(name), core_texts(columns), all->rows));
    all->rows = good ? all->rows : NULL;
    all->session->thread = PyEval_SaveThread();
    return good;
}

static bool take_row(tsink_listing *listing, const int64_t *values)
{
    tables *all = (tables *)listing;
    PyEval_RestoreThread(all->session->thread);
    const Py_ssize_t used = all->rows != NULL ? PyByteArray_Size(all->rows) : 0;
    const bool good =
        all->rows != NULL && PyByteArray_Resize(all->rows, used + all->row_bytes) == 0;
    if (good) {
        memcpy(PyByteArray_AsString(all->rows) + used, values, (size_t)all->row_bytes);
    }
    all->session->thread = PyEval_SaveThread();
    return good;
}

static bool skip_piece(tsink_listing *listing, uint32_t core, uint64_t owner, uint64_t load)
{
    (void)listing, (void)core, (void)owner, (void)load;
    return true;
}

static PyObject *list_plan(session *self, PyObject *arguments)
{
    tsink_instance *instance = NULL;
    uint32_t node = 0;
    tables all = {.listing = {.table = take_table, .row = take_row, .piece = skip_piece},
                  .session = self,
                  .found = PyList_New(0)};
    if (all.found == NULL || !PyArg_ParseTuple(arguments, "O&I", as_instance, &instance, &node) ||
        !CALL(self, tsink_instance_list, instance, node, &all.listing)) {
        Py_CLEAR(all.found);
    }
    return all.found;
}

#define METHOD(name, function, flags)                              \
    {                                                              \
        name, (PyCFunction)(void (*)(void))(function), flags, NULL \
    }
static PyMethodDef methods[] = {
    METHOD("add_plugin", add_plugin, METH_O),
    METHOD("open", open_device, METH_VARARGS),
    METHOD("close", close_device, METH_NOARGS),
    METHOD("operator", operator, METH_O),
    METHOD("build", build, METH_VARARGS),
    METHOD("stats", stats, METH_NOARGS),
    METHOD("allocate", allocate, METH_VARARGS),
    METHOD("free", release, METH_VARARGS),
    METHOD("copy_in", copy_in, METH_VARARGS),
    METHOD("copy_out", copy_out, METH_VARARGS),
    METHOD("copy_within", copy_within, METH_VARARGS),
    METHOD("wait", wait_device, METH_NOARGS),
    METHOD("load", load, METH_VARARGS),
    METHOD("destroy", destroy, METH_O),
    METHOD("find", find, METH_VARARGS),
    METHOD("refresh", refresh, METH_FASTCALL),
    METHOD("tile", tile, METH_FASTCALL),
    METHOD("compute", compute, METH_FASTCALL),
    METHOD("verify", verify, METH_FASTCALL),
    METHOD("check", wait_instance, METH_O),
    METHOD("clear", clear, METH_O),
    METHOD("failure", failure, METH_O),
    METHOD("refusal", refusal, METH_NOARGS),
    METHOD("read", read_result, METH_VARARGS),
    METHOD("locate", locate, METH_VARARGS),
    METHOD("list_plan", list_plan, METH_VARARGS),
    {0},
};

bool core_add_device(PyObject *module)
{
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {.name = "tilesink._core.Session",
                               .basicsize = sizeof(session),
                               .flags = Py_TPFLAGS_DEFAULT,
                               .slots = slots};
    PyObject *type = PyType_FromSpec(&spec);
    const bool added = type != NULL && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added && PyModule_AddIntMacro(module, LEAST_ADDRESS) == 0;
}
