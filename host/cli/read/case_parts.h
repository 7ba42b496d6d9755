/* The parts of a case file, which graph files share. What a reader gives lives as long as the
 * document. An absent field is fine, and what is read into starts zeroed. */
#ifndef TSINK_HOST_CLI_READ_CASE_PARTS_H
#define TSINK_HOST_CLI_READ_CASE_PARTS_H

#include "host/cli/read/document.h"
#include "shared/node.h"

/* For a caller that allows more: cli_check_keys(field, CLI_KEYS(CLI_TENSOR_KEYS, "more")). */
#define CLI_CONSTANT_KEYS \
    "name", "dtype", "shape", "origin_shape", "format", "origin_format", "value", "value_hex"
#define CLI_TENSOR_KEYS                                                                            \
    CLI_CONSTANT_KEYS, "expand_dims", "exists", "refresh", "address", "record_address", "binding", \
        "strides", "view_offset"
#define CLI_NODE_KEYS \
    "op", "name", "inputs", "outputs", "attrs", "kernel", "deterministic", "deterministic_level"

int32_t cli_read_dtype(const cli_field *field);
const void *cli_read_hex(const cli_field *field, uint64_t *out_bytes);

/* Into the document, before any shape uses them. An axis such as "batch+1" gets their values. */
void cli_read_extents(const cli_field *field);
int64_t cli_read_named_axis(const cli_field *field);

/* Reads an object's tensor keys and leaves unknown ones to the caller. A refreshed tensor keeps its
 * `value`, which the builder refuses: place it or drop it first. */
void cli_read_tensor(const cli_field *field, tsink_tensor_spec *tensor);

/* A list in the declared order, or an object with any of the `declared` names, which may be null.
 */
const tsink_port *cli_read_ports(const cli_field *field, const char *const *declared,
                                 uint32_t *out_count);

/* Of an item of a list attribute. The lists' kinds are in the order of their items'. */
static inline uint32_t cli_item_kind(uint32_t kind)
{
    return kind < TSINK_ATTR_LIST_LIST_INT ? kind - TSINK_ATTR_LIST_INT + TSINK_ATTR_INT
                                           : tsink_list_inner_kind(kind);
}

static inline size_t cli_item_bytes(uint32_t kind)
{
    const size_t bytes =
        kind == TSINK_ATTR_LIST_STRING ? sizeof(char *) : tsink_list_item_bytes(kind);
    return kind < TSINK_ATTR_LIST_LIST_INT ? bytes : sizeof(tsink_list_spec);
}

const tsink_attr_spec *cli_read_attrs(const cli_field *field, uint32_t *out_count);

/* Reads CLI_NODE_KEYS and leaves all others to the caller. */
void cli_read_node(const cli_field *field, tsink_node *node);

/* A chip's name, an .ini beside the document, or figures; but the source's chip if it has one.
 * *chip stays as it is if there is neither. */
void cli_read_platform(const cli_field *field, cli_chip *chip);

#endif
