/* A node's way to a device: completed, sized, packed and uploaded. */
#include "host/base/fault.h"
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/instance/instance_private.h"
#include "host/instance/packing.h"

#include <inttypes.h>

tsink_status tsink_instance_begin(tsink_device *device, uint64_t upload_bytes, uint64_t total_bytes,
                                  tsink_instance **out_instance, tsink_error *error)
{
    tsink_instance *instance = *out_instance = tsink_alloc(1, sizeof *instance);
    if (instance == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    instance->device = device;
    instance->image = tsink_alloc_image(upload_bytes);
    return instance->image != NULL
               ? tsink_device_allocate(device, total_bytes, &instance->base, error)
               : TSINK_OUT_OF_MEMORY(error);
}

tsink_status tsink_instance_finish(tsink_instance *instance, tsink_status status,
                                   tsink_instance **out_instance, tsink_error *error)
{
    status = TSINK_STEPS(status, tsink_device_admit(instance->device, instance->image, error),
                         tsink_device_copy_in(instance->device, instance->base, instance->image,
                                              instance->image->upload_bytes, error));
    if (status != TSINK_OK) {
        tsink_instance_destroy(instance);
        return status;
    }
    instance->device->stats.uploads++;
    *out_instance = instance;
    return TSINK_OK;
}

/* Takes over what later calls need: names for messages, and the compile infos. */
static tsink_status keep(tsink_instance *instance, tsink_node_set *set, tsink_packing *packing,
                         tsink_error *error)
{
    instance->words = packing->names;
    packing->names = (tsink_word_names){0};
    instance->cache = set->own_cache;
    set->own_cache = NULL;
    instance->names = tsink_alloc(set->count + 1, sizeof(tsink_node *));
    bool kept = instance->names != NULL;
    for (uint32_t i = 0; kept && i < set->count; i++) {
        instance->names[i] = tsink_node_names(&set->items[i].node);
        kept = instance->names[i] != NULL;
    }
    return kept ? TSINK_OK : TSINK_OUT_OF_MEMORY(error);
}

tsink_status tsink_instance_place(tsink_device *device, const tsink_node *nodes,
                                  uint32_t node_count, const tsink_placement *placement,
                                  tsink_instance **out_instance, tsink_error *error)
{
    if (device == NULL || out_instance == NULL) {
        return TSINK_NULL_ARGUMENT(error, device == NULL ? "the device" : "out_instance");
    }
    if (placement != NULL && placement->base != 0) {
        device->refused_node = UINT32_MAX;
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the placement's base is 0x%" PRIx64
                          "; it must be 0, since the device allocates",
                          placement->base);
    }
    tsink_node_set set = {.device = device, .registry = device->registry};
    tsink_packing packing = {0};
    tsink_instance *instance = NULL;
    tsink_status status = tsink_node_set_complete(&set, nodes, node_count, placement, error);
    for (uint32_t i = 0; i < node_count && status == TSINK_OK; i++) {
        status = tsink_node_set_blame(
            &set, i, tsink_device_take_operator(device, nodes[i].op_type, error), error);
    }
    status = TSINK_STEPS(
        status, tsink_node_set_reserve(&set, TSINK_DEFAULT_TILING_CAPACITY, error),
        tsink_packing_plan(&set, tsink_needs_bundle(&set), NULL, &packing, error),
        tsink_instance_begin(device, packing.upload_bytes, packing.total_bytes, &instance, error),
        tsink_packing_check_base(&packing, instance->base, error),
        keep(instance, &set, &packing, error));
    if (status == TSINK_OK) {
        instance->placement = placement != NULL ? *placement : instance->placement;
        tsink_packing_write(&packing, instance->base, true, (uint8_t *)instance->image);
    }
    tsink_packing_release(&packing);
    tsink_node_set_release(&set);
    return tsink_instance_finish(instance, status, out_instance, error);
}

tsink_status tsink_instance_create(tsink_device *device, const tsink_node *nodes,
                                   uint32_t node_count, tsink_instance **out_instance,
                                   tsink_error *error)
{
    return tsink_instance_place(device, nodes, node_count, NULL, out_instance, error);
}

void tsink_instance_destroy(tsink_instance *instance)
{
    if (instance == NULL) {
        return;
    }
    for (tsink_node **names = instance->names; names != NULL && *names != NULL; names++) {
        tsink_free(*names);
    }
    tsink_device_free(instance->device, instance->own_workspace, NULL);
    tsink_device_free(instance->device, instance->base, NULL);
    tsink_word_names_release(&instance->words);
    tsink_parse_cache_destroy(instance->cache);
    tsink_free(instance->names);
    tsink_free(instance->fetched);
    tsink_free(instance->image);
    tsink_free(instance);
}
