/* What `inspect` shows of a checked image: what it means, and where its bytes go. */
#ifndef TSINK_HOST_CLI_SHOW_IMAGE_MAP_H
#define TSINK_HOST_CLI_SHOW_IMAGE_MAP_H

#include "host/cli/pool.h"
#include "layout/walk/step.h"

#include <stdio.h>

/* Both write as they read. For people, a line for each tensor, attribute and setting, with long
 * lists and data cut short; or the members of a JSON object, without its braces. */
void cli_items_print(const tsink_image *image);
void cli_items_print_json(const tsink_image *image);

/* What bytes are for. */
typedef enum cli_use {
    CLI_USE_HEADER,
    CLI_USE_TENSORS,
    CLI_USE_NODE,
    CLI_USE_CONTEXT,
    CLI_USE_TABLE,
    CLI_USE_RESULTS,
    CLI_USE_TILING,
    CLI_USE_PADDING,
    CLI_USE_COUNT
} cli_use;

extern const char *const cli_use_names[CLI_USE_COUNT];

/* A part of the image, or as a row a run of them. */
typedef struct cli_span {
    uint64_t offset;
    uint64_t bytes;
    uint32_t part;
    cli_use use;
    uint32_t node;
    uint32_t parts;
    const tsink_external *external; /* The first that a row holds. */
    uint64_t externals;
    char name[TSINK_PART_NAME_BYTES];
} cli_span;

typedef struct cli_pointer {
    uint64_t offset; /* Of the word. */
    uint64_t target;
} cli_pointer;

/* Parts, rows and pointers ascend by offset. Empty parts are left out, and so are the pointers to
 * them. */
typedef struct cli_map {
    tsink_walk walk; /* At the first node. */
    uint64_t upload_bytes;
    uint64_t use_bytes[CLI_USE_COUNT];
    cli_span *parts;
    size_t part_count;
    cli_span *rows; /* For people: chains, many tensors and a bundle's later nodes are folded. */
    size_t row_count;
    cli_pointer *pointers;
    size_t pointer_count;
    tsink_external *externals;
    size_t external_count;
} cli_map;

/* Borrows a checked image. */
cli_map cli_map_make(const tsink_image *image, cli_pool *pool);

/* The last row that starts at or before `offset`. */
size_t cli_map_row_at(const cli_map *map, uint64_t offset);

/* Such as "An image at 0x1000: 4096 bytes, of which 2048 are uploaded". */
void cli_map_summarise(FILE *stream, const cli_map *map);

/* A table for people; nothing if there are none. */
void cli_map_print_externals(const cli_map *map);

tsink_status cli_map_save_svg(const cli_map *map, const char *path, tsink_error *error);

#endif
