/* The compiled half of the Python module: the library's public calls, with Python's types. It keeps
 * to the stable ABI, so one build serves every Python from 3.10 on. tilesink/_core.pyi lists it. */
#ifndef TSINK_PYTHON_CORE_CORE_H
#define TSINK_PYTHON_CORE_CORE_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "host/tilesink.h"

/* Each raises TilesinkError and returns null. */
PyObject *core_fail(tsink_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
PyObject *core_raise(const tsink_error *error);

/* None, or null with the error raised. */
PyObject *core_done(tsink_status status, const tsink_error *error);

/* Text of the library's, which need not be UTF-8. None for null. */
PyObject *core_text(const char *text);

/* Appends `item` and gives up the reference to it. False if either has failed. */
bool core_append(PyObject *list, PyObject *item);

/* A list of the strings up to the first null. Takes null. */
PyObject *core_texts(const char *const *texts);

/* Nodes that borrow from the tuples of tilesink/_node.py, and from `arena`. */
typedef struct core_nodes {
    tsink_node *items;
    uint32_t count;
    PyObject *arena;
} core_nodes;

/* Release `arena` afterwards, unless it fails. A capacity holds only what its node asks for. */
bool core_nodes_read(PyObject *described, core_nodes *out_nodes);

/* Completes each capacity from the worst case, or drops it if empty. It does not use Python. */
tsink_status core_nodes_reserve(core_nodes *nodes, const tsink_registry *registry,
                                tsink_device *device, tsink_error *error);

PyObject *core_operator(const tsink_registry *registry, const char *op_type);
PyObject *core_build(const tsink_registry *registry, PyObject *arguments);

bool core_add_arrays(PyObject *module);
bool core_add_device(PyObject *module);

#endif
