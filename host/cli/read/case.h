/* A case file: one node, or a bundle of them under the key "nodes". */
#ifndef TSINK_HOST_CLI_READ_CASE_H
#define TSINK_HOST_CLI_READ_CASE_H

#include "host/cli/read/document.h"
#include "host/graph/graph.h"
#include "layout/build/build.h"

/* A tensor of a port. The command may change its spec. */
typedef struct cli_tensor {
    tsink_tensor_spec *spec;
    const void *value; /* Its data or null, also if it is refreshed, when the spec has none. */
    uint64_t value_bytes;
    uint32_t node;
    bool is_output;
    const tsink_port *port;
    const char *const *extents; /* Those of its spec, as read. */
    size_t first_bound;         /* The first tensor of the case that has its binding, or itself. */
} cli_tensor;

/* What a case says about a node beyond its description. */
typedef struct cli_case_node {
    cli_chip chip;
    tsink_capacity capacity;
    bool has_tiling_capacity;
    bool has_workspace_capacity;
    cli_tensor *tensors; /* Its part of the case's. */
    size_t tensor_count;
} cli_case_node;

/* The builder takes the nodes and the placement as they are. */
typedef struct cli_case {
    cli_document document;
    tsink_placement placement;
    bool is_bundle;
    uint32_t node_count;
    tsink_node *nodes;
    cli_case_node *given;
    cli_tensor *tensors; /* Of all nodes, in order. */
    size_t tensor_count;
} cli_case;

/* Messages give the place and leave the path to cli_fail. Release the case even after a failure. */
tsink_status cli_case_parse(const char *text, size_t bytes, cli_source source, cli_case *out_case,
                            tsink_error *error);
void cli_case_release(cli_case *file);

/* The graph lives as long as the document. */
tsink_graph cli_read_graph(const cli_field *root);

/* By name, or by the path of an .ini, which is relative to the folder of `beside`. */
tsink_status cli_find_chip(const char *name, const char *beside, cli_pool *pool, cli_chip *out_chip,
                           tsink_error *error);

/* The extent of an axis such as "batch+1", and its scale and offset. Null, with the error set, if
 * there is none. */
cli_extent *cli_find_extent(const cli_document *document, const char *text,
                            tsink_named_axis *out_axis, tsink_error *error);

/* Sets the named axes of all shapes by the extents' values, as they are read, or by their largest.
 */
void cli_case_resize(const cli_case *file, bool largest);

/* These put a place in front of the message: "nodes[2]: " in a bundle, and "inputs[3] (kv): ". */
void cli_error_at_node(tsink_error *error, const cli_case *file, uint32_t node);
void cli_error_at_tensor(tsink_error *error, const cli_case *file, const cli_tensor *tensor);

#endif
