/* New shapes for an instance: the image is built anew on the host, and only what differs is sent.
 */
#include "host/base/fault.h"
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/instance/instance_private.h"
#include "host/instance/packing.h"

#include <inttypes.h>
#include <string.h>

static tsink_status check_fits(const tsink_capacity *need, const tsink_capacity *reserved,
                               tsink_error *error)
{
    if (need->tiling_bytes > reserved->tiling_bytes) {
        return TSINK_FAIL(error, TSINK_ERR_LIMIT,
                          "the new shapes may need %" PRIu64 " bytes of tiling data, but %" PRIu64
                          " are reserved",
                          need->tiling_bytes, reserved->tiling_bytes);
    }
    for (uint32_t i = 0; i < TSINK_MAX_WORKSPACES; i++) {
        if (need->workspace_bytes[i] > reserved->workspace_bytes[i]) {
            return TSINK_FAIL(error, TSINK_ERR_LIMIT,
                              "the new shapes may need %" PRIu64 " bytes of workspace %" PRIu32
                              ", but %" PRIu64 " are reserved",
                              need->workspace_bytes[i], i, reserved->workspace_bytes[i]);
        }
    }
    return TSINK_OK;
}

/* Gives each node what was reserved for it, which must cover its new worst case. */
static tsink_status keep_capacities(const tsink_preamble *root, tsink_node_set *set,
                                    tsink_error *error)
{
    for (uint32_t i = 0; i < set->count; i++) {
        const tsink_operator *op = set->items[i].key.op;
        const bool sized =
            tsink_root_leader(root, i) == i && (op == NULL || op->tiling_limit_bytes == 0);
        set->items[i].node.capacity = sized ? NULL : &set->capacities[i];
    }
    tsink_status status = tsink_node_set_reserve(set, 0, error);
    for (uint32_t i = 0; i < set->count && status == TSINK_OK; i++) {
        const tsink_header *header = tsink_root_node(root, tsink_root_leader(root, i));
        tsink_capacity reserved = {.tiling_bytes = header->tiling_capacity};
        memcpy(reserved.workspace_bytes, header->workspace_capacity,
               sizeof reserved.workspace_bytes);
        if ((header->preamble.flags & TSINK_IMAGE_EXTERNAL_TILING_DATA) != 0) {
            set->capacities[i].tiling_bytes = 0; /* Its size is the caller's affair. */
        }
        status = check_fits(&set->capacities[i], &reserved, error);
        if (status != TSINK_OK) {
            tsink_error_at_node(error, &set->items[i].node);
            tsink_node_set_blame(set, i, status, error);
        }
        set->capacities[i] = reserved;
        set->items[i].node.capacity = &set->capacities[i];
    }
    return status;
}

/* Copies the shapes, sizes, strides, view offsets and largest extents of one node from `fresh` to
 * `merged`. New shapes count as a reshape in both images, by which the device knows a stale plan.
 */
static void take_shapes(const tsink_instance *instance, uint32_t node, uint8_t *fresh,
                        uint8_t *merged)
{
    const tsink_preamble *root = instance->image;
    const tsink_walk walk = tsink_instance_walk(instance, node);
    const tsink_header *header = walk.header;
    for (uint32_t i = 0; i < header->axis_count; i++) {
        const uint64_t largest = tsink_walk_offset(&walk, &tsink_header_axes(header)[i].largest);
        memcpy(merged + largest, fresh + largest, sizeof(uint64_t));
    }
    tsink_header *stamped = (tsink_header *)(fresh + (header->preamble.base - root->base));
    stamped->reshapes = header->reshapes;
    stamped->reshaped_slot = header->reshaped_slot;
    for (uint64_t slot = walk.info->inputs + walk.info->outputs; slot-- > 0;) {
        const uint64_t offset = tsink_walk_slot(&walk, slot) - root->base;
        if (offset >= root->upload_bytes) {
            continue;
        }
        tsink_tensor *tensor = (tsink_tensor *)(merged + offset);
        const tsink_tensor *reshaped = (const tsink_tensor *)(fresh + offset);
        const uint64_t bytes = tensor->version != 0 ? sizeof(tsink_view) : sizeof *tensor;
        tensor->shape = reshaped->shape;
        tensor->data.bytes = reshaped->data.bytes;
        memcpy(tensor + 1, reshaped + 1, bytes - sizeof *tensor); /* The rest of a view. */
        if (tsink_root_leader(root, node) == node &&
            memcmp(tensor, walk.data + offset, bytes) != 0) {
            stamped->reshapes = header->reshapes + 1;
            stamped->reshaped_slot = (uint32_t)slot;
        }
    }
    memcpy(merged + ((uint8_t *)&stamped->reshapes - fresh), &stamped->reshapes,
           2 * sizeof(uint32_t));
}

static tsink_status refuse_change(tsink_error *error)
{
    return TSINK_FAIL(error, TSINK_ERR_INVALID,
                      "the nodes differ from the instance's in more than their shapes");
}

static tsink_status check_only_shapes(const tsink_instance *instance, uint8_t *fresh,
                                      tsink_error *error)
{
    const tsink_preamble *root = instance->image;
    uint8_t *merged = tsink_alloc_image(root->upload_bytes);
    if (merged == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    const uint64_t table = root->table - root->base;
    memcpy(merged, root, root->upload_bytes);
    memcpy(merged + table, fresh + table, root->table_words * sizeof(uint64_t));
    for (uint32_t node = 0; node < tsink_root_node_count(root); node++) {
        take_shapes(instance, node, fresh, merged);
    }
    const bool same = memcmp(merged, fresh, root->upload_bytes) == 0;
    tsink_free(merged);
    return same ? TSINK_OK : refuse_change(error);
}

/* The host's copy does not say what the device has in the words that follow named extents, so it is
 * made to differ there. The table's addresses are made not to. */
static void mark_changes(tsink_instance *instance, uint8_t *fresh)
{
    tsink_preamble *root = instance->image;
    const uint32_t addresses = tsink_address_words(root);
    tsink_u64 *table = (tsink_u64 *)((uint8_t *)root + (root->table - root->base));
    memcpy(fresh + (root->table - root->base), table, addresses * sizeof *table);
    memset(table + addresses, 0xff, tsink_root_extent_count(root) * sizeof *table);
    for (uint32_t node = 0; node < tsink_root_node_count(root); node++) {
        const tsink_walk walk = tsink_instance_walk(instance, node);
        for (uint32_t i = 0; i < walk.header->axis_count; i++) {
            const tsink_named_axis *named = &tsink_header_axes(walk.header)[i];
            tsink_tensor *tensor = tsink_walk_inside(&walk, tsink_walk_slot(&walk, named->slot));
            if (tensor != NULL) {
                tensor->shape.origin.dims[named->axis] = tensor->shape.storage.dims[named->axis] =
                    -1;
                tensor->data.bytes = UINT64_MAX;
            }
        }
    }
}

/* One copy for each run of words that differ. */
static tsink_status send_changes(tsink_instance *instance, const tsink_u64 *fresh,
                                 tsink_error *error)
{
    tsink_u64 *current = (tsink_u64 *)instance->image;
    const uint64_t base = instance->image->base;
    const uint64_t words = instance->image->upload_bytes / sizeof(uint64_t);
    for (uint64_t first = 0; first < words; first++) {
        uint64_t end = first;
        while (end < words && current[end] != fresh[end]) {
            end++;
        }
        if (end == first) {
            continue;
        }
        const uint64_t bytes = (end - first) * sizeof(uint64_t);
        const tsink_status status = tsink_device_store(
            instance->device, base + first * sizeof(uint64_t), &fresh[first], bytes, error);
        if (status != TSINK_OK) {
            return status;
        }
        memcpy(&current[first], &fresh[first], bytes);
        first = end;
    }
    return TSINK_OK;
}

static tsink_status rebuild(tsink_instance *instance, const tsink_packing *packing,
                            tsink_error *error)
{
    if (packing->upload_bytes != instance->image->upload_bytes) {
        return refuse_change(error);
    }
    uint8_t *fresh = tsink_alloc_image(packing->upload_bytes);
    if (fresh == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    tsink_packing_write(packing, instance->base, false, fresh);
    tsink_status status = check_only_shapes(instance, fresh, error);
    if (status == TSINK_OK) {
        mark_changes(instance, fresh);
        status = send_changes(instance, (const tsink_u64 *)fresh, error);
    }
    if (status == TSINK_OK) {
        tsink_packing_write(packing, instance->base, true, fresh);
    }
    tsink_free(fresh);
    return status;
}

tsink_status tsink_instance_reshape(tsink_instance *instance, const tsink_node *nodes,
                                    uint32_t node_count, tsink_error *error)
{
    if (instance == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the instance");
    }
    const tsink_preamble *root = instance->image;
    if (node_count != tsink_root_node_count(root)) {
        instance->device->refused_node = UINT32_MAX;
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "%" PRIu32 " nodes are given, but the instance has %" PRIu32, node_count,
                          tsink_root_node_count(root));
    }
    tsink_node_set set = {instance->device, instance->device->registry, .cache = instance->cache};
    tsink_packing packing = {0};
    const tsink_status status = TSINK_STEPS(
        tsink_node_set_complete(&set, nodes, node_count, &instance->placement, error),
        keep_capacities(root, &set, error),
        tsink_packing_plan(&set, root->magic == TSINK_BUNDLE_MAGIC, root, &packing, error),
        rebuild(instance, &packing, error));
    tsink_packing_release(&packing);
    tsink_node_set_release(&set);
    return status;
}
