#include "host/cli/show/image_map.h"

#include "host/cli/text.h"
#include "layout/check/visit.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_TENSOR_ROWS = 24
};

const char *const cli_use_names[CLI_USE_COUNT] = {"header",       "tensors",       "node info",
                                                  "context",      "address table", "results",
                                                  "tiling bytes", "padding"};

/* The parts of one use have consecutive numbers. */
static cli_use use_of(uint32_t part)
{
    static const uint32_t firsts[CLI_USE_PADDING] = {
        TSINK_PART_BUNDLE, TSINK_PART_TENSOR, TSINK_PART_OP_TYPE,     TSINK_PART_CONTEXT,
        TSINK_PART_TABLE,  TSINK_PART_REPORT, TSINK_PART_TILING_BYTES};
    cli_use use = CLI_USE_TILING;
    while (part < firsts[use]) {
        use--;
    }
    return part == TSINK_PART_PLAN_STATUS ? CLI_USE_RESULTS : use;
}

/* These two count, and fill the arrays once they are there. */
static void take_region(void *user, const tsink_region *region)
{
    cli_map *map = user;
    if (region->part == TSINK_PART_TABLE ? map->walk.header->preamble.table_words == 0
                                         : region->bytes == 0 && !region->alias) {
        return;
    }
    if (region->pointer != 0 && map->pointers != NULL) {
        map->pointers[map->pointer_count] = (cli_pointer){region->pointer, region->offset};
    }
    if (region->bytes != 0 && map->parts != NULL) {
        cli_span *part = &map->parts[map->part_count];
        *part = (cli_span){region->offset,       region->bytes, region->part,
                           use_of(region->part), region->node,  .parts = 1};
        snprintf(part->name, sizeof part->name, "%s", region->name);
        map->use_bytes[part->use] += region->bytes;
        map->use_bytes[CLI_USE_PADDING] -= region->bytes;
    }
    map->pointer_count += region->pointer != 0;
    map->part_count += region->bytes != 0;
}

static void take_external(void *user, const tsink_external *external)
{
    cli_map *map = user;
    if (map->externals != NULL) {
        map->externals[map->external_count] = *external;
    }
    map->external_count++;
}

/* Spans and pointers both begin with it. */
static int by_offset(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool in_later_node(const cli_span *span)
{
    return span->node != 0 && span->node != TSINK_NO_NODE;
}

/* What a run of such parts is called, or null if each has a row of its own. */
static const char *plural_of(const cli_span *part, bool many_tensors)
{
    static const char *const plurals[TSINK_PLACE_MEMBER] = {[TSINK_PART_CHAIN] = "input chains",
                                                            [TSINK_PART_OUTPUT_CHAIN] =
                                                                "output chains",
                                                            [TSINK_PART_SIMT_DIM] = "SIMT dims"};
    return many_tensors && part->use == CLI_USE_TENSORS ? "records and constants"
                                                        : plurals[part->part];
}

static void fold(cli_map *map)
{
    size_t tensors = 0;
    for (size_t i = 0; i < map->part_count; i++) {
        tensors += map->parts[i].use == CLI_USE_TENSORS && !in_later_node(&map->parts[i]);
    }
    const bool many = tensors > MOST_TENSOR_ROWS;
    cli_span *row = NULL;
    for (size_t i = 0; i < map->part_count; i++) {
        const cli_span *part = &map->parts[i];
        const char *plural = plural_of(part, many);
        if (row == NULL || row->node != part->node ||
            !(in_later_node(part) || (plural != NULL && plural == plural_of(row, many)))) {
            row = &map->rows[map->row_count++];
            *row = *part;
            continue;
        }
        row->bytes = part->offset + part->bytes - row->offset;
        row->parts++;
        if (in_later_node(part)) {
            snprintf(row->name, sizeof row->name, "node %" PRIu32, part->node);
        } else {
            snprintf(row->name, sizeof row->name, "%s%" PRIu32 " %s",
                     part->node == 0 ? "node 0: " : "", row->parts, plural);
        }
    }
}

size_t cli_map_row_at(const cli_map *map, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = map->row_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(map->rows[middle].offset <= offset ? &low : &high) = middle;
    }
    return low;
}

cli_map cli_map_make(const tsink_image *image, cli_pool *pool)
{
    const tsink_walk walk = tsink_walk_node(image, 0);
    const tsink_preamble *root = image->data;
    cli_map counted = {.walk = walk};
    tsink_walk_image(image, &(tsink_visitor){NULL, take_region, take_external, &counted}, NULL);
    cli_map map = {
        .walk = walk,
        .upload_bytes = walk.cann ? walk.bytes : root->upload_bytes,
        .use_bytes[CLI_USE_PADDING] = walk.bytes,
        .parts = cli_pool_alloc(pool, counted.part_count, sizeof(cli_span)),
        .rows = cli_pool_alloc(pool, counted.part_count, sizeof(cli_span)),
        .pointers = cli_pool_alloc(pool, counted.pointer_count, sizeof(cli_pointer)),
        .externals = cli_pool_alloc(pool, counted.external_count, sizeof(tsink_external)),
    };
    tsink_walk_image(image, &(tsink_visitor){NULL, take_region, take_external, &map}, NULL);
    qsort(map.parts, map.part_count, sizeof(cli_span), by_offset);
    qsort(map.pointers, map.pointer_count, sizeof(cli_pointer), by_offset);
    fold(&map);
    for (size_t i = map.external_count; i-- > 0;) {
        cli_span *row = &map.rows[cli_map_row_at(&map, map.externals[i].offset)];
        row->external = &map.externals[i];
        row->externals++;
    }
    return map;
}

void cli_map_print_externals(const cli_map *map)
{
    if (map->external_count != 0) {
        printf("\n%10s  %-18s  %s\n", "offset", "external address", "of");
    }
    for (const tsink_external *at = map->externals; at < map->externals + map->external_count;
         at++) {
        printf("%10" PRIu64 "  0x%-16" PRIx64 "  %s\n", at->offset, at->address, at->name);
    }
}

void cli_map_summarise(FILE *stream, const cli_map *map)
{
    const tsink_preamble *root = (const tsink_preamble *)map->walk.data;
    if (map->walk.cann) {
        fputs("An image of CANN's", stream);
    } else if (root->magic == TSINK_BUNDLE_MAGIC) {
        const uint32_t count = tsink_root_node_count(root);
        fprintf(stream, "A bundle of %" PRIu32 " node%s", count, cli_plural(count));
    } else {
        fputs("An image", stream);
    }
    fprintf(stream, " at 0x%" PRIx64 ": %" PRIu64 " bytes", map->walk.base, map->walk.bytes);
    if (map->upload_bytes != map->walk.bytes) {
        fprintf(stream, ", of which %" PRIu64 " are uploaded", map->upload_bytes);
    }
}
