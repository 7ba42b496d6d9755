/* Places and writes a bundle: its header and members, each node's image, the table, the report. */
#include "host/instance/packing.h"

#include "host/base/memory.h"

#include <inttypes.h>
#include <string.h>

/* Any address will do for measuring. */
#define SOME_BASE TSINK_BASE_ALIGNMENT

/* A follower's tiling data and workspace vector are its leader's. Only the last node notifies. */
static tsink_placement placement_of(const tsink_packing *packing, uint32_t index, uint64_t base)
{
    const tsink_packed_node *node = &packing->nodes[index];
    const tsink_packed_node *leader = &packing->nodes[node->leader];
    tsink_placement placement = packing->set->items[index].placement;
    placement.base = base + node->offset;
    placement.notify = index + 1 == packing->set->count ? placement.notify : 0;
    if (node != leader) {
        const uint64_t outbox = base + leader->offset + leader->offsets.outbox;
        placement.tiling_data = outbox + offsetof(tsink_outbox, tiling_data);
        placement.workspace = outbox + offsetof(tsink_outbox, workspace);
    }
    return placement;
}

static tsink_status measure_node(tsink_packing *packing, uint32_t index, tsink_error *error)
{
    const tsink_placement placement = placement_of(packing, index, SOME_BASE);
    tsink_packed_node *node = &packing->nodes[index];
    return tsink_node_set_blame(packing->set, index,
                                tsink_measure(&packing->set->items[index].node, &placement,
                                              &node->mode, &node->offsets, error),
                                error);
}

static tsink_status check_total(uint64_t bytes, tsink_error *error)
{
    return TSINK_REQUIRE(bytes <= TSINK_MAX_IMAGE_BYTES, error, TSINK_ERR_LIMIT,
                         "the bundle needs at least %" PRIu64 " bytes; the limit is %llu", bytes,
                         TSINK_MAX_IMAGE_BYTES);
}

/* As if no node followed another. What is counted here bounds the work of the later steps. */
static tsink_status measure_all(tsink_packing *packing, tsink_error *error)
{
    tsink_status status = TSINK_OK;
    uint64_t least_bytes = 0;
    for (uint32_t i = 0; i < packing->set->count && status == TSINK_OK; i++) {
        packing->nodes[i].leader = i;
        packing->nodes[i].mode.member = packing->bundled;
        packing->nodes[i].mode.op_number = tsink_op_number(packing->set->items[i].node.op_type);
        status = measure_node(packing, i, error);
        least_bytes += packing->nodes[i].offsets.upload_bytes;
        status = TSINK_STEPS(status, check_total(least_bytes, error));
    }
    return status;
}

static tsink_status place_all(tsink_packing *packing, tsink_error *error)
{
    uint64_t end = sizeof(tsink_bundle) + packing->set->count * sizeof(tsink_member) +
                   packing->extent_count * sizeof(tsink_extent_name);
    for (uint32_t i = 0; i < packing->set->count; i++) {
        tsink_packed_node *node = &packing->nodes[i];
        const tsink_status status = measure_node(packing, i, error);
        if (status != TSINK_OK) {
            return status;
        }
        node->offset = tsink_align_up(end, TSINK_BASE_ALIGNMENT);
        end = node->offset + node->offsets.total_bytes;
    }
    packing->table = tsink_align_up(end, TSINK_LINE_BYTES);
    packing->report = tsink_align_up(packing->table + packing->table_words * sizeof(uint64_t),
                                     TSINK_BASE_ALIGNMENT);
    packing->upload_bytes = packing->total_bytes = packing->report + sizeof(tsink_report);
    return check_total(packing->total_bytes, error);
}

tsink_status tsink_packing_plan(const tsink_node_set *set, bool bundled,
                                const tsink_preamble *previous, tsink_packing *packing,
                                tsink_error *error)
{
    const tsink_placement *placement = &set->items[0].placement;
    if (bundled &&
        (placement->flags != 0 || (placement->tiling_data | placement->workspace) != 0)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "a bundle cannot have external tiling data or workspace sizes, nor be "
                          "for CANN's entry; give one node without bindings or named extents");
    }
    packing->set = set;
    packing->bundled = bundled;
    packing->nodes = tsink_alloc(set->count, sizeof *packing->nodes);
    if (packing->nodes == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    const tsink_status status = measure_all(packing, error);
    if (!bundled) {
        packing->upload_bytes = packing->nodes[0].offsets.upload_bytes;
        packing->total_bytes = packing->nodes[0].offsets.total_bytes;
        return status;
    }
    for (uint32_t i = 0; previous != NULL && i < set->count; i++) {
        packing->nodes[i].mode.stage_start = tsink_root_node(previous, i)->stage_start;
    }
    return TSINK_STEPS(status, tsink_bind_words(packing, error),
                       previous == NULL ? tsink_find_stages(packing, error) : TSINK_OK,
                       tsink_find_leaders(packing, previous, error), place_all(packing, error));
}

tsink_status tsink_packing_check_base(const tsink_packing *packing, uint64_t base,
                                      tsink_error *error)
{
    tsink_status status = tsink_check_base(base, packing->total_bytes, error);
    for (uint32_t i = 0; i < packing->set->count && status == TSINK_OK; i++) {
        const tsink_completed *item = &packing->set->items[i];
        tsink_placement whole = item->placement;
        whole.base = base;
        status = tsink_node_set_blame(packing->set, i,
                                      tsink_check_not_covered(&item->node, &whole,
                                                              &packing->nodes[i].offsets,
                                                              packing->total_bytes, error),
                                      error);
    }
    return status;
}

static void write_nodes(const tsink_packing *packing, uint64_t base, bool with_records,
                        uint8_t *buffer)
{
    for (uint32_t i = 0; i < packing->set->count; i++) {
        const tsink_packed_node *node = &packing->nodes[i];
        const tsink_packed_node *leader = &packing->nodes[node->leader];
        const tsink_placement placement = placement_of(packing, i, base);
        tsink_build_mode mode = node->mode;
        mode.keeps_records = !with_records;
        mode.table = base + packing->table;
        mode.table_words = packing->table_words;
        mode.leader_chains =
            (const tsink_chain *)(buffer + leader->offset + leader->offsets.chains);
        tsink_write(&packing->set->items[i].node, &placement, &mode, &node->offsets,
                    buffer + node->offset);
        tsink_node_set_stamp(packing->set, i, buffer + node->offset);
    }
}

void tsink_packing_write(const tsink_packing *packing, uint64_t base, bool with_records,
                         uint8_t *buffer)
{
    if (!packing->bundled) {
        write_nodes(packing, base, with_records, buffer);
        return;
    }
    tsink_bundle *bundle = (tsink_bundle *)buffer;
    tsink_member *members = (tsink_member *)(bundle + 1);
    memset(buffer, 0, packing->upload_bytes);
    bundle->preamble = (tsink_preamble){.version = TSINK_FORMAT_VERSION,
                                        .base = base,
                                        .total_bytes = (uint32_t)packing->total_bytes,
                                        .upload_bytes = (uint32_t)packing->upload_bytes,
                                        .table = base + packing->table,
                                        .table_words = packing->table_words,
                                        .report_offset = (uint32_t)packing->report};
    bundle->node_count = packing->set->count;
    bundle->extent_count = packing->extent_count;
    memcpy(members + bundle->node_count, packing->extent_names,
           packing->extent_count * sizeof(tsink_extent_name));
    for (uint32_t i = 0; i < packing->set->count; i++) {
        members[i] = (tsink_member){(uint32_t)packing->nodes[i].offset, packing->nodes[i].leader};
    }
    write_nodes(packing, base, with_records, buffer);
    memcpy(buffer + packing->table, packing->first_values, packing->table_words * sizeof(uint64_t));
    /* An unfinished bundle has no magic: no store above may move below this one. */
    __atomic_signal_fence(__ATOMIC_RELEASE);
    bundle->preamble.magic = TSINK_BUNDLE_MAGIC;
}

void tsink_packing_release(tsink_packing *packing)
{
    tsink_free(packing->nodes);
    tsink_free(packing->words);
    tsink_free(packing->axes);
    tsink_word_names_release(&packing->names);
    tsink_free(packing->first_values);
}
