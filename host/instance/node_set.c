#include "host/instance/node_set.h"

#include "device/targets/hosted/hosted.h"
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "layout/build/node_info.h"

#include <inttypes.h>

tsink_status tsink_node_set_blame(const tsink_node_set *set, uint32_t node, tsink_status status,
                                  tsink_error *error)
{
    if (status != TSINK_OK && set->count > 1) {
        tsink_error_prefix(error, "node %" PRIu32 ": ", node);
    }
    if (status != TSINK_OK && set->device != NULL) {
        set->device->refused_node = node;
    }
    return status;
}

tsink_status tsink_node_set_complete(tsink_node_set *set, const tsink_node *nodes, uint32_t count,
                                     const tsink_placement *placement, tsink_error *error)
{
    tsink_device *device = set->device;
    if (device != NULL) {
        device->refused_node = UINT32_MAX;
        device->refusal = (tsink_fault){0};
        set->in_process = (device->backend.flags & TSINK_BACKEND_IN_PROCESS) != 0;
    }
    if (nodes == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the list of nodes is null");
    }
    if (count == 0 || count > TSINK_MAX_NODES) {
        return TSINK_FAIL(error, TSINK_ERR_LIMIT, "there are %" PRIu32 " nodes; it must be 1 to %d",
                          count, TSINK_MAX_NODES);
    }
    set->items = tsink_alloc(count, sizeof *set->items);
    set->capacities = tsink_alloc(count, sizeof *set->capacities);
    if (set->items == NULL || set->capacities == NULL ||
        (set->cache == NULL &&
         tsink_parse_cache_create(set->registry, &set->own_cache, NULL) != TSINK_OK)) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    const tsink_setting setting = {
        set->cache != NULL ? set->cache : set->own_cache, device != NULL ? &device->platform : NULL,
        placement != NULL ? *placement : (tsink_placement){0}, set->in_process};
    tsink_status status = TSINK_OK;
    set->count = count;
    for (uint32_t i = 0; i < count && status == TSINK_OK; i++) {
        tsink_node_sizes sizes;
        status = TSINK_STEPS(tsink_node_measure(&nodes[i], &sizes, error),
                             tsink_complete(&setting, &nodes[i], NULL, &set->items[i], error));
        tsink_node_set_blame(set, i, status, error);
    }
    return status;
}

void tsink_node_set_stamp(const tsink_node_set *set, uint32_t node, void *image)
{
    const tsink_operator *op = set->items[node].key.op;
    if (op != NULL && (op->flags & TSINK_OP_REPLACES) != 0 &&
        tsink_builtin_find(op->type) != NULL) {
        ((tsink_preamble *)image)->flags |= TSINK_IMAGE_REPLACED_OP;
    }
}

void tsink_node_set_release(tsink_node_set *set)
{
    for (uint32_t i = 0; i < set->count; i++) {
        tsink_lists_release(&set->items[i].lists);
    }
    tsink_parse_cache_destroy(set->own_cache);
    tsink_free(set->items);
    tsink_free(set->capacities);
}
