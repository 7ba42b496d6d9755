#include "host/instance/steering.h"

#include "device/targets/cuda/steer.h"
#include "host/base/memory.h"
#include "host/devices/cuda.h"
#include "host/devices/queue_private.h"
#include "host/instance/instance_private.h"

#include <inttypes.h>
#include <stdlib.h>

struct tsink_steering {
    tsink_instance *instance;
    uint64_t table; /* Device addresses. */
    uint64_t kernels;
    bool captured;
};

tsink_status tsink_steering_create(tsink_instance *instance, tsink_steering **out_steering,
                                   tsink_error *error)
{
    if (instance == NULL || out_steering == NULL) {
        return TSINK_NULL_ARGUMENT(error, instance == NULL ? "the instance" : "out_steering");
    }
    const tsink_steering_table empty = {0, 0};
    tsink_device *device = instance->device;
    if (!tsink_is_cuda(device)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "steering needs an instance on device cuda");
    }
    tsink_steering *steering = tsink_alloc(1, sizeof *steering);
    if (steering == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    steering->instance = instance;
    const tsink_status status =
        TSINK_STEPS(tsink_device_allocate(device, sizeof empty, &steering->table, error),
                    tsink_device_copy_in(device, steering->table, &empty, sizeof empty, error));
    if (status != TSINK_OK) {
        tsink_steering_destroy(steering);
        return status;
    }
    *out_steering = steering;
    return TSINK_OK;
}

tsink_status tsink_steering_capture(tsink_steering *steering, tsink_error *error)
{
    if (steering == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the steering");
    }
    tsink_instance *instance = steering->instance;
    tsink_device *device = instance->device;
    if (steering->captured) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the steering is already captured: create one for each tiling launch");
    }
    const tsink_status status = tsink_cuda_capture(device, instance->base, steering->table, error);
    if (status != TSINK_OK) {
        return status;
    }
    steering->captured = true;
    device->stats.tiling_launches++;
    return TSINK_OK;
}

static tsink_status check_kernel(const tsink_preamble *root, const tsink_steered_kernel *kernel,
                                 tsink_error *error)
{
    const uint32_t nodes = tsink_root_node_count(root);
    if (kernel->handle == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the handle is null: launch the kernel as a device-updatable node");
    }
    if (kernel->node >= nodes) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "node is %" PRIu32 ", and the instance has %" PRIu32, kernel->node,
                          nodes);
    }
    if (tsink_root_node(root, kernel->node)->stage_start != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "node %" PRIu32 " tiles by what an earlier one writes, so this launch "
                          "cannot steer for it; give each stage an instance",
                          kernel->node);
    }
    if ((kernel->key_value & ~kernel->key_mask) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "key_value 0x%" PRIx64 " has bits outside key_mask 0x%" PRIx64
                          ", so no key matches",
                          kernel->key_value, kernel->key_mask);
    }
    if (kernel->grid > TSINK_GRID_IN_PLAN) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "grid is %" PRIu32 ", not a TSINK_GRID_* value",
                          kernel->grid);
    }
    if (kernel->plan_offset % sizeof(uint32_t) != 0 ||
        (kernel->plan_offset != 0 && kernel->grid != TSINK_GRID_IN_PLAN)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "plan_offset is %" PRIu32
                          ": it must be a multiple of 4, and 0 unless grid is TSINK_GRID_IN_PLAN",
                          kernel->plan_offset);
    }
    if ((kernel->reserved[0] | kernel->reserved[1] | kernel->reserved[2]) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "a reserved field is not zero");
    }
    return TSINK_OK;
}

static int compare_handles(const void *left, const void *right)
{
    const uint64_t a = TSINK_ADDRESS(*(void *const *)left);
    const uint64_t b = TSINK_ADDRESS(*(void *const *)right);
    return (a > b) - (a < b);
}

/* Two lanes would race to update a node that is listed twice. */
static tsink_status check_kernels(const tsink_preamble *root, const tsink_steered_kernel *kernels,
                                  uint32_t count, tsink_error *error)
{
    tsink_status status = TSINK_OK;
    void **handles = tsink_alloc(count, sizeof *handles);
    if (handles == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    for (uint32_t i = 0; status == TSINK_OK && i < count; i++) {
        handles[i] = kernels[i].handle;
        status = check_kernel(root, &kernels[i], error);
        if (status != TSINK_OK) {
            tsink_error_prefix(error, "steered kernel %" PRIu32 ": ", i);
        }
    }
    qsort(handles, count, sizeof *handles, compare_handles);
    for (uint32_t i = 1; status == TSINK_OK && i < count; i++) {
        if (handles[i] == handles[i - 1]) {
            status = TSINK_FAIL(error, TSINK_ERR_INVALID, "two steered kernels have the handle %p",
                                handles[i]);
        }
    }
    tsink_free(handles);
    return status;
}

tsink_status tsink_steering_attach(tsink_steering *steering, const tsink_steered_kernel *kernels,
                                   uint32_t count, tsink_error *error)
{
    if (steering == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the steering");
    }
    tsink_device *device = steering->instance->device;
    const uint64_t bytes = (uint64_t)count * sizeof *kernels;
    tsink_steering_table table = {0, count};
    if (!steering->captured || steering->kernels != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "%s",
                          steering->captured ? "the steering already has its kernels"
                                             : "the steering is not captured yet");
    }
    if (count > TSINK_MAX_STEERED_KERNELS) {
        return TSINK_FAIL(error, TSINK_ERR_LIMIT, "%" PRIu32 " steered kernels; the limit is %u",
                          count, TSINK_MAX_STEERED_KERNELS);
    }
    if (kernels == NULL && count != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "kernels is null, and count is %" PRIu32,
                          count);
    }
    const tsink_status status =
        TSINK_STEPS(check_kernels(steering->instance->image, kernels, count, error),
                    tsink_device_allocate(device, bytes, &table.kernels, error),
                    tsink_device_copy_in(device, table.kernels, kernels, bytes, error),
                    tsink_device_copy_in(device, steering->table, &table, sizeof table, error));
    if (status != TSINK_OK) {
        tsink_device_free(device, table.kernels, NULL);
        return status;
    }
    steering->kernels = table.kernels;
    return TSINK_OK;
}

void tsink_steering_destroy(tsink_steering *steering)
{
    if (steering != NULL) {
        tsink_device_free(steering->instance->device, steering->kernels, NULL);
        tsink_device_free(steering->instance->device, steering->table, NULL);
        tsink_free(steering);
    }
}
