/* Reads back what an instance's launches came to. */
#include "host/base/fault.h"
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/instance/instance_private.h"
#include "host/operators/declaration.h"

#include <inttypes.h>

static tsink_status word_failure(const tsink_instance *instance, const tsink_fault *fault,
                                 uint32_t index, uint64_t launch, tsink_error *error)
{
    if (index >= tsink_root_node_count(instance->image)) {
        return TSINK_FAIL(error, TSINK_ERR_CORRUPT,
                          "the report names node %" PRIu32 ": device code has overwritten it",
                          index);
    }
    const tsink_walk walk = tsink_instance_walk(instance, index);
    const tsink_node stored = {.op_type = tsink_walk_follow(&walk, walk.info->op_type),
                               .op_name = tsink_walk_follow(&walk, walk.info->op_name)};
    const tsink_node *node = instance->names != NULL ? instance->names[index] : &stored;
    const tsink_status status = tsink_fault_word(
        fault, node, tsink_operator_of(instance->device->registry, node), 0, error);
    const uint64_t extents = tsink_root_extent_count(instance->image);
    const uint64_t extent = (uint64_t)fault->index - (instance->image->table_words - extents);
    if (fault->code == TSINK_FAULT_EXTENT && extent < extents) {
        tsink_error_prefix(
            error, "extent \"%s\": ", tsink_root_extent_names(instance->image)[extent].text);
    }
    if (status != TSINK_OK && tsink_root_node_count(instance->image) > 1) {
        tsink_error_prefix(error, "launch %" PRIu64 ": node %" PRIu32 ": ", launch, index);
    } else if (status != TSINK_OK) {
        tsink_error_prefix(error, "launch %" PRIu64 ": ", launch);
    }
    return status;
}

static tsink_status fetch_report(tsink_instance *instance, tsink_report *out_report,
                                 tsink_error *error)
{
    const tsink_preamble *root = instance->image;
    return tsink_device_fetch(instance->device, out_report, root->base + root->report_offset,
                              sizeof *out_report, error);
}

tsink_status tsink_instance_wait(tsink_instance *instance, tsink_report *out_report,
                                 tsink_error *error)
{
    tsink_report report;
    const tsink_status status = instance != NULL ? fetch_report(instance, &report, error)
                                                 : TSINK_NULL_ARGUMENT(error, "the instance");
    if (status != TSINK_OK) {
        return status;
    }
    if (out_report != NULL) {
        *out_report = report;
    }
    return report.failed_launch == 0 ? TSINK_OK
                                     : word_failure(instance, &report.first, report.failed_node,
                                                    report.failed_launch, error);
}

tsink_status tsink_instance_clear(tsink_instance *instance, tsink_error *error)
{
    if (instance == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the instance");
    }
    const uint64_t none = 0;
    const uint64_t report = instance->image->base + instance->image->report_offset;
    return tsink_device_store(instance->device, report + offsetof(tsink_report, failed_launch),
                              &none, sizeof none, error);
}

static const tsink_header *leader_of(const tsink_instance *instance, uint32_t node)
{
    return tsink_root_node(instance->image, tsink_root_leader(instance->image, node));
}

tsink_status tsink_instance_read_into(tsink_instance *instance, uint32_t node, tsink_outbox *outbox,
                                      uint64_t bytes, tsink_result *out_result, tsink_error *error)
{
    const tsink_header *leader = leader_of(instance, node);
    const uint64_t address = leader->preamble.base + leader->preamble.report_offset;
    tsink_report report;
    const tsink_status status =
        TSINK_STEPS(tsink_device_copy_out(instance->device, outbox, address, bytes, error),
                    fetch_report(instance, &report, error));
    if (status != TSINK_OK) {
        tsink_device_forget(instance->device, outbox, bytes);
        return status;
    }
    /* A failure of kernels leaves the plans, and is over once it is cleared. */
    const bool over = report.in_kernels != 0 && report.failed_launch == 0;
    return TSINK_STEPS(
        over ? TSINK_OK
             : word_failure(instance, &report.latest, report.latest_node, report.launches, error),
        TSINK_REQUIRE(outbox->plan.state == TSINK_PLAN_READY, error, TSINK_ERR_INVALID,
                      "node %" PRIu32 " has not been tiled yet%s", node,
                      outbox->plan.state == TSINK_PLAN_WAITING
                          ? ": it tiles by what an earlier node writes, so compute "
                            "first, or tile it in a range of its own"
                          : ""),
        tsink_result_read(outbox, sizeof *outbox + leader->tiling_capacity, out_result, error));
}

tsink_status tsink_instance_read(tsink_instance *instance, uint32_t node, tsink_result *out_result,
                                 tsink_error *error)
{
    const tsink_status status = TSINK_STEPS(TSINK_NEED(out_result, error),
                                            tsink_instance_check_nodes(instance, node, 1, error));
    if (status != TSINK_OK) {
        return status;
    }
    const uint64_t bytes = sizeof(tsink_outbox) + leader_of(instance, node)->tiling_capacity;
    void *fetched = tsink_grow(instance->fetched, &instance->fetched_capacity, bytes, 1);
    if (fetched == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    instance->fetched = fetched;
    return tsink_instance_read_into(instance, node, fetched, bytes, out_result, error);
}
