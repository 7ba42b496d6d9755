/* From the tuples of tilesink/_node.py to tsink_node. Python has checked the ranges of numbers. */
#include "layout/names.h"
#include "python/core/core.h"

/* A capacity that the node leaves to its worst case. */
#define NOT_ASKED UINT64_MAX

typedef bool (*read_fn)(PyObject *arena, PyObject *item, void *out_item);

/* These two return null once an error is set, so only the last of several calls needs a check. */

static void *zeroed(PyObject *arena, size_t count, size_t item_bytes)
{
    const size_t bytes = count * item_bytes + 1;
    PyObject *block =
        PyErr_Occurred() == NULL ? PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)bytes) : NULL;
    return core_append(arena, block) ? memset(PyByteArray_AsString(block), 0, bytes) : NULL;
}

static void *read_all(PyObject *arena, PyObject *list, size_t item_bytes, read_fn read,
                      uint32_t *out_count)
{
    const Py_ssize_t count = PyList_Size(list);
    char *items = zeroed(arena, (size_t)count, item_bytes);
    for (Py_ssize_t i = 0; items != NULL && i < count; i++) {
        if (!read(arena, PyList_GetItem(list, i), items + (size_t)i * item_bytes)) {
            return NULL;
        }
    }
    *out_count = (uint32_t)count;
    return items;
}

/* The data of bytes, which is aligned for any number; null for None. */
static int as_data(PyObject *bytes, const void **out_data)
{
    *out_data = bytes == Py_None ? NULL : PyBytes_AsString(bytes);
    return bytes == Py_None || *out_data != NULL;
}

static bool read_text(PyObject *arena, PyObject *item, void *out_item)
{
    (void)arena;
    return as_data(item, out_item);
}

static bool read_tensor(PyObject *arena, PyObject *item, void *out_item)
{
    tsink_tensor_spec *spec = out_item;
    tsink_tensor_layout *layout = zeroed(arena, 1, sizeof *layout);
    PyObject *extents = NULL;
    int refreshed = 0;
    if (layout == NULL ||
        !PyArg_ParseTuple(item, "iO&OiiO&IO&pO&KKK", &spec->dtype, as_data, &spec->shape, &extents,
                          &layout->format, &layout->origin_format, as_data, &layout->origin_shape,
                          &layout->origin_rank, as_data, &layout->strides, &refreshed, as_data,
                          &spec->binding, &spec->address, &spec->value, &spec->value_bytes)) {
        return false;
    }
    spec->layout = layout;
    spec->flags = refreshed ? TSINK_TENSOR_REFRESH : 0;
    const char **names = read_all(arena, extents, sizeof *names, read_text, &spec->rank);
    for (uint32_t axis = 0; names != NULL && axis < spec->rank; axis++) {
        spec->extents = names[axis] != NULL ? names : spec->extents;
    }
    return names != NULL;
}

static bool read_port(PyObject *arena, PyObject *item, void *out_item)
{
    tsink_port *port = out_item;
    PyObject *tensors = NULL;
    if (PyArg_ParseTuple(item, "yO", &port->name, &tensors)) {
        port->tensors = read_all(arena, tensors, sizeof *port->tensors, read_tensor, &port->count);
    }
    return port->tensors != NULL;
}

static bool read_list(PyObject *arena, PyObject *item, void *out_item)
{
    (void)arena;
    tsink_list_spec *list = out_item;
    return PyArg_ParseTuple(item, "KO&", &list->count, as_data, &list->items);
}

static bool read_attr(PyObject *arena, PyObject *item, void *out_item)
{
    tsink_attr_spec *attr = out_item;
    PyObject *value = NULL;
    uint32_t count = 0;
    if (!PyArg_ParseTuple(item, "yIKO", &attr->name, &attr->kind, &attr->count, &value)) {
        return false;
    }
    switch (attr->kind) {
    case TSINK_ATTR_INT:
    case TSINK_ATTR_FLOAT:
    case TSINK_ATTR_BOOL:
    case TSINK_ATTR_DTYPE:
        if (as_data(value, (const void **)&item) && item != NULL) {
            memcpy(&attr->value, item, tsink_min(PyBytes_Size(value), sizeof attr->value));
        }
        break;
    case TSINK_ATTR_TENSOR:
        attr->value.tensor = read_all(arena, value, sizeof(tsink_tensor_spec), read_tensor, &count);
        break;
    case TSINK_ATTR_LIST_STRING:
        attr->value.strings = read_all(arena, value, sizeof(char *), read_text, &count);
        break;
    case TSINK_ATTR_LIST_LIST_INT:
    case TSINK_ATTR_LIST_LIST_FLOAT:
        attr->value.lists = read_all(arena, value, sizeof(tsink_list_spec), read_list, &count);
        break;
    default:
        attr->value.string = PyBytes_AsString(value);
    }
    return PyErr_Occurred() == NULL;
}

static bool read_node(PyObject *arena, PyObject *item, void *out_item)
{
    tsink_node *node = out_item;
    tsink_kernel_facts *facts = zeroed(arena, 1, sizeof *facts);
    tsink_capacity *asked = zeroed(arena, 1, sizeof *asked);
    PyObject *inputs = NULL;
    PyObject *outputs = NULL;
    PyObject *attrs = NULL;
    if (asked == NULL ||
        !PyArg_ParseTuple(item, "yyOOOiiO&(O&O&III)z#KK", &node->op_type, &node->op_name, &inputs,
                          &outputs, &attrs, &node->deterministic, &node->deterministic_level,
                          as_data, &node->platform, as_data, &facts->name, as_data,
                          &facts->compile_json, &facts->core_type, &facts->cube_ratio,
                          &facts->vector_ratio, &node->compile_info, &node->compile_info_bytes,
                          &asked->tiling_bytes, &asked->workspace_bytes[0])) {
        return false;
    }
    node->kernel = facts;
    node->capacity = asked;
    node->inputs = read_all(arena, inputs, sizeof(tsink_port), read_port, &node->input_count);
    node->outputs = read_all(arena, outputs, sizeof(tsink_port), read_port, &node->output_count);
    node->attrs = read_all(arena, attrs, sizeof(tsink_attr_spec), read_attr, &node->attr_count);
    return node->attrs != NULL;
}

bool core_nodes_read(PyObject *described, core_nodes *out_nodes)
{
    core_nodes nodes = {.arena = PyList_New(0)};
    nodes.items = read_all(nodes.arena, described, sizeof(tsink_node), read_node, &nodes.count);
    if (nodes.items == NULL) {
        Py_CLEAR(nodes.arena);
    }
    *out_nodes = nodes;
    return nodes.items != NULL;
}

tsink_status core_nodes_reserve(core_nodes *nodes, const tsink_registry *registry,
                                tsink_device *device, tsink_error *error)
{
    for (uint32_t i = 0; i < nodes->count; i++) {
        tsink_node *node = &nodes->items[i];
        tsink_capacity *capacity = (tsink_capacity *)node->capacity;
        const uint64_t tiling = capacity->tiling_bytes;
        const uint64_t workspace = capacity->workspace_bytes[0];
        node->capacity = NULL;
        if (tiling == NOT_ASKED && workspace == NOT_ASKED) {
            continue;
        }
        *capacity = (tsink_capacity){0};
        const tsink_status status = tsink_worst_case(registry, device, node, capacity, error);
        if (status == TSINK_ERR_INVALID || status == TSINK_ERR_LIMIT ||
            status == TSINK_ERR_LAUNCH) {
            continue; /* It is refused again among the others, and then under its own number. */
        }
        if (status != TSINK_OK && status != TSINK_ERR_NOT_FOUND) {
            return status;
        }
        capacity->tiling_bytes =
            tiling != NOT_ASKED ? tiling
                                : tsink_max(capacity->tiling_bytes, TSINK_DEFAULT_TILING_CAPACITY);
        if (workspace != NOT_ASKED) {
            capacity->workspace_bytes[0] = workspace;
        }
        node->capacity = capacity;
    }
    return TSINK_OK;
}

static bool add_kinds(PyObject *kinds, const tsink_attr_spec *attrs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (!core_append(kinds, Py_BuildValue("Nz", core_text(attrs[i].name),
                                              attrs[i].kind != TSINK_ATTR_UNKNOWN
                                                  ? tsink_attr_kind_name(attrs[i].kind)
                                                  : NULL))) {
            return false;
        }
    }
    return true;
}

PyObject *core_operator(const tsink_registry *registry, const char *op_type)
{
    static const tsink_operator unknown;
    const tsink_operator *op = NULL;
    if (tsink_registry_find(registry, op_type, &op, NULL) != TSINK_OK) {
        op = &unknown;
    }
    PyObject *kinds = PyList_New(0);
    if (kinds == NULL || !add_kinds(kinds, op->attrs, op->attr_count) ||
        !add_kinds(kinds, op->private_attrs, op->private_attr_count)) {
        Py_XDECREF(kinds);
        return NULL;
    }
    const bool reads_all = op->value_inputs == 0 && (op->flags & TSINK_OP_SHAPES_ONLY) == 0;
    return Py_BuildValue("NNNN", core_texts(op->input_names), core_texts(op->output_names), kinds,
                         reads_all ? PyLong_FromLong(-1)
                                   : PyLong_FromUnsignedLongLong(op->value_inputs));
}
