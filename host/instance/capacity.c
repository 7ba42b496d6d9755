/* Sizes nodes by tiling scratch images in which only constants have data. */
#include "host/instance/capacity.h"

#include "host/base/fault.h"
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/instance/node_set.h"
#include "layout/build/writer.h"

#include <string.h>

/* A second try costs a second wait, and a worker's memory costs nothing until it is written. */
#define WORKER_TILING_BYTES (1U << 22)

typedef struct trial {
    tsink_outbox outbox;
    uint64_t tiling_bytes; /* To offer; 0 if the node is not being sized. */
} trial;

static bool sizes_on_worker(const tsink_device *device, const tsink_operator *op)
{
    return device != NULL && op != NULL &&
           (device->backend.flags & TSINK_BACKEND_LOADS_PLUGINS) != 0 &&
           op->place != TSINK_TILES_ON_HOST &&
           tsink_registry_library_of(device->registry, op->type) != NULL;
}

/* `own_memory` says that the addresses of the node's placement mean something on this device. */
static tsink_status queue_trial(tsink_device *device, const tsink_completed *item, bool own_memory,
                                trial *attempt, tsink_error *error)
{
    const tsink_build_mode mode = {.sizing = true,
                                   .op_number = tsink_op_number(item->node.op_type)};
    tsink_placement placement = {.compile_info = own_memory ? item->placement.compile_info : 0,
                                 .platform_info = own_memory ? item->placement.platform_info : 0};
    tsink_node node = item->node;
    tsink_offsets at;
    node.capacity = &(tsink_capacity){.tiling_bytes = attempt->tiling_bytes};
    tsink_status status = tsink_measure(&node, &placement, &mode, &at, error);
    if (status != TSINK_OK) {
        return status;
    }
    uint8_t *image = tsink_alloc_image(at.upload_bytes);
    status = image != NULL ? tsink_device_allocate(device, at.total_bytes, &placement.base, error)
                           : TSINK_OUT_OF_MEMORY(error);
    if (status == TSINK_OK) {
        tsink_write(&node, &placement, &mode, &at, image);
        const tsink_launch launch = {.base = placement.base, .kind = TSINK_LAUNCH_TILING};
        status =
            TSINK_STEPS(tsink_device_admit(device, (const tsink_preamble *)image, error),
                        tsink_device_copy_in(device, placement.base, image, at.upload_bytes, error),
                        tsink_device_launch(device, &launch, error),
                        tsink_device_copy_out(device, &attempt->outbox, placement.base + at.outbox,
                                              sizeof attempt->outbox, error));
    }
    tsink_device_free(device, placement.base, NULL);
    tsink_free(image);
    return status;
}

/* Ends the trial, or leaves it with more to offer. */
static tsink_status judge_trial(tsink_node_set *set, uint32_t index, trial *attempt,
                                tsink_error *error)
{
    const tsink_completed *item = &set->items[index];
    const tsink_fault *fault = &attempt->outbox.report.latest;
    tsink_result result;
    if (fault->code == TSINK_FAULT_TILING_CAPACITY) {
        /* A function that appends says only how far it got. The image limit ends the doubling. */
        attempt->tiling_bytes = tsink_max((uint64_t)fault->found, 2 * attempt->tiling_bytes);
        return TSINK_OK;
    }
    if (fault->code != TSINK_FAULT_NONE && set->device != NULL) {
        set->device->refusal = *fault;
    }
    const tsink_status status = TSINK_STEPS(
        tsink_fault_word(fault, &item->node, item->key.op, 0, error),
        tsink_result_read(&attempt->outbox, sizeof attempt->outbox + attempt->tiling_bytes, &result,
                          error));
    if (status == TSINK_OK) {
        set->capacities[index].tiling_bytes = result.tiling_bytes;
        memcpy(set->capacities[index].workspace_bytes, result.workspace_bytes,
               sizeof result.workspace_bytes);
    }
    attempt->tiling_bytes = 0;
    return status;
}

static tsink_status run_trials(tsink_node_set *set, tsink_device *host, trial *trials,
                               tsink_error *error)
{
    tsink_status status = TSINK_OK;
    for (bool open = true; open && status == TSINK_OK;) {
        bool on_worker = false;
        for (uint32_t i = 0; i < set->count && status == TSINK_OK; i++) {
            if (trials[i].tiling_bytes != 0) {
                const bool away = sizes_on_worker(set->device, set->items[i].key.op);
                on_worker |= away;
                status =
                    tsink_node_set_blame(set, i,
                                         queue_trial(away ? set->device : host, &set->items[i],
                                                     away || set->in_process, &trials[i], error),
                                         error);
            }
        }
        if (on_worker && status == TSINK_OK) {
            status = tsink_device_wait(set->device, error);
        }
        if (on_worker && status != TSINK_OK) {
            tsink_device_forget(set->device, trials, set->count * sizeof *trials);
        }
        open = false;
        for (uint32_t i = 0; i < set->count && status == TSINK_OK; i++) {
            if (trials[i].tiling_bytes != 0) {
                status =
                    tsink_node_set_blame(set, i, judge_trial(set, i, &trials[i], error), error);
                open |= trials[i].tiling_bytes != 0;
            }
        }
    }
    return status;
}

tsink_status tsink_node_set_reserve(tsink_node_set *set, uint64_t least_tiling_bytes,
                                    tsink_error *error)
{
    tsink_device *host = NULL;
    trial *trials = tsink_alloc(set->count, sizeof *trials);
    tsink_status status =
        trials != NULL
            ? tsink_host_open(&(tsink_device_options){.registry = set->registry}, &host, error)
            : TSINK_OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < set->count && status == TSINK_OK; i++) {
        const tsink_operator *op = set->items[i].key.op;
        if (op == NULL || set->items[i].node.capacity != NULL) {
            continue;
        }
        if (op->tiling_limit_bytes != 0) {
            memset(&set->capacities[i], 0xff, sizeof set->capacities[i]);
            set->capacities[i].tiling_bytes = op->tiling_limit_bytes;
        } else {
            trials[i].tiling_bytes = sizes_on_worker(set->device, op)
                                         ? WORKER_TILING_BYTES
                                         : TSINK_DEFAULT_TILING_CAPACITY;
        }
    }
    status = TSINK_STEPS(status, run_trials(set, host, trials, error));
    for (uint32_t i = 0; i < set->count && status == TSINK_OK; i++) {
        tsink_completed *item = &set->items[i];
        if (item->key.op != NULL && item->node.capacity == NULL) {
            set->capacities[i].tiling_bytes =
                tsink_max(set->capacities[i].tiling_bytes, least_tiling_bytes);
            item->node.capacity = &set->capacities[i];
        }
    }
    tsink_device_close(host);
    tsink_free(trials);
    return status;
}

tsink_status tsink_worst_case(const tsink_registry *registry, tsink_device *device,
                              const tsink_node *node, tsink_capacity *out_capacity,
                              tsink_error *error)
{
    if (node == NULL || out_capacity == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "%s",
                          node == NULL ? "the node has no op type" : "out_capacity is null");
    }
    tsink_node_set set = {device, registry, .in_process = true};
    tsink_node unreserved = *node;
    const tsink_operator *op = NULL;
    unreserved.capacity = NULL;
    const tsink_status status =
        TSINK_STEPS(tsink_node_set_complete(&set, &unreserved, 1, NULL, error),
                    tsink_registry_find(registry, node->op_type, &op, error),
                    tsink_node_set_reserve(&set, 0, error));
    if (status == TSINK_OK) {
        *out_capacity = set.capacities[0];
    }
    tsink_node_set_release(&set);
    return status;
}

bool tsink_device_refusal(const tsink_device *device, uint32_t *out_node, tsink_fault *out_fault)
{
    if (device == NULL || out_node == NULL || out_fault == NULL ||
        device->refused_node == UINT32_MAX) {
        return false;
    }
    *out_node = device->refused_node;
    *out_fault = device->refusal;
    return true;
}
