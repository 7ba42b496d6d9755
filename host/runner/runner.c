#include "host/runner/runner_private.h"

#include "device/entry.h"
#include "host/base/fault.h"
#include "host/base/memory.h"
#include "host/operators/complete.h"
#include "host/operators/platform.h"
#include "host/operators/registry_private.h"
#include "layout/build/writer.h"

#include <string.h>

struct tsink_runner {
    tsink_setting setting;
    tsink_platform default_chip;
    tsink_parse_cache *own_cache;
    tsink_hosted hosted;
    tsink_capacity unlimited; /* Its tiling bytes grow when a function asks for more. */

    tsink_completed current;

    uint8_t *image;
    uint64_t image_bytes;
    uint64_t dirty_bytes; /* All after them are zero. */
};

tsink_status tsink_runner_create(tsink_parse_cache *cache, tsink_runner **out_runner,
                                 tsink_error *error)
{
    if (out_runner == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "out_runner is null");
    }
    tsink_runner *runner = tsink_alloc(1, sizeof *runner);
    if (runner == NULL ||
        (cache == NULL && tsink_parse_cache_create(NULL, &runner->own_cache, NULL) != TSINK_OK)) {
        tsink_free(runner);
        return TSINK_OUT_OF_MEMORY(error);
    }
    runner->setting.cache = cache != NULL ? cache : runner->own_cache;
    runner->setting.in_process = true;
    runner->setting.platform = &runner->default_chip;
    tsink_platform_find(TSINK_DEFAULT_PLATFORM, &runner->default_chip, NULL);
    runner->hosted = tsink_registry_hosted(tsink_parse_cache_registry(runner->setting.cache));
    runner->unlimited.tiling_bytes = TSINK_DEFAULT_TILING_CAPACITY;
    memset(runner->unlimited.workspace_bytes, 0xff, sizeof runner->unlimited.workspace_bytes);
    *out_runner = runner;
    return TSINK_OK;
}

void tsink_runner_destroy(tsink_runner *runner)
{
    if (runner != NULL) {
        tsink_parse_cache_destroy(runner->own_cache);
        tsink_lists_release(&runner->current.lists);
        tsink_free(runner->image);
        tsink_free(runner);
    }
}

static tsink_status complete_node(tsink_runner *runner, const tsink_node *node,
                                  const tsink_kernel_facts *facts, tsink_error *error)
{
    if (runner == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the runner is null");
    }
    const tsink_status status =
        tsink_complete(&runner->setting, node, facts, &runner->current, error);
    const tsink_operator *op = runner->current.key.op;
    if (status != TSINK_OK || op == NULL) {
        return TSINK_STEPS(status,
                           tsink_registry_find(tsink_parse_cache_registry(runner->setting.cache),
                                               node->op_type, &op, error));
    }
    if (op->place == TSINK_TILES_ON_DEVICE) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "%.64s tiles only on a device, not on the host",
                          op->type);
    }
    if (node->capacity == NULL) {
        runner->unlimited.tiling_bytes =
            tsink_max(runner->unlimited.tiling_bytes, op->tiling_limit_bytes);
        runner->current.node.capacity = &runner->unlimited;
    }
    return TSINK_OK;
}

/* Afterwards the tiling bytes are zero, and the whole image counts as dirty. */
static tsink_status build_image(tsink_runner *runner, tsink_error *error)
{
    static const tsink_build_mode mode;
    tsink_placement *placement = &runner->current.placement;
    tsink_offsets offsets;
    const tsink_status status =
        tsink_measure(&runner->current.node, placement, &mode, &offsets, error);
    if (status != TSINK_OK) {
        return status;
    }
    if (offsets.total_bytes > runner->image_bytes) {
        /* Some room to spare, for a constant that grows a little at every step. */
        const uint64_t bytes = offsets.total_bytes + offsets.total_bytes / 4;
        uint8_t *image = tsink_alloc_image(bytes);
        if (image == NULL) {
            return TSINK_OUT_OF_MEMORY(error);
        }
        tsink_free(runner->image);
        runner->image = image;
        runner->image_bytes = bytes;
        runner->dirty_bytes = bytes;
    }
    if (runner->dirty_bytes > offsets.upload_bytes) {
        memset(runner->image + offsets.upload_bytes, 0, runner->dirty_bytes - offsets.upload_bytes);
    }
    runner->dirty_bytes = offsets.total_bytes;
    placement->base = TSINK_ADDRESS(runner->image);
    tsink_write(&runner->current.node, placement, &mode, &offsets, runner->image);
    return TSINK_OK;
}

/* Whether the call failed only for the runner's own tiling capacity, which is then larger. */
static bool make_room(tsink_runner *runner, const tsink_fault *fault)
{
    const uint64_t bytes = runner->unlimited.tiling_bytes;
    const uint64_t most = TSINK_MAX_IMAGE_BYTES / 2;
    if (fault->code != TSINK_FAULT_TILING_CAPACITY ||
        runner->current.node.capacity != &runner->unlimited || (uint64_t)fault->found <= bytes ||
        (uint64_t)fault->found > most) {
        return false;
    }
    runner->unlimited.tiling_bytes = tsink_min(tsink_max((uint64_t)fault->found, bytes * 2), most);
    return true;
}

tsink_status tsink_runner_tile(tsink_runner *runner, const tsink_node *node,
                               const tsink_kernel_facts *facts, tsink_runner_result *out_result,
                               tsink_error *error)
{
    tsink_status status = out_result != NULL
                              ? complete_node(runner, node, facts, error)
                              : TSINK_FAIL(error, TSINK_ERR_INVALID, "out_result is null");
    if (status != TSINK_OK) {
        return status;
    }
    const tsink_header *header;
    const tsink_outbox *outbox;
    do {
        status = build_image(runner, error);
        if (status != TSINK_OK) {
            return status;
        }
        header = (const tsink_header *)runner->image;
        outbox = tsink_header_outbox(header);
        tsink_entry_root(TSINK_ADDRESS(header), &runner->hosted);
    } while (make_room(runner, &outbox->report.latest));
    if (outbox->report.latest.code != TSINK_FAULT_NONE) {
        return tsink_fault_word(&outbox->report.latest, &runner->current.node,
                                runner->current.key.op, 0, error);
    }
    runner->dirty_bytes = header->preamble.upload_bytes + outbox->tiling_data.size;
    out_result->cores = runner->current.key.platform.ai_cores;
    facts = facts != NULL ? facts : node->kernel;
    out_result->inter_core_sync = facts != NULL && facts->inter_core_sync;
    memset(out_result->reserved, 0, sizeof out_result->reserved);
    return tsink_result_read(outbox, sizeof *outbox + header->tiling_capacity, &out_result->tiling,
                             error);
}

const tsink_context *tsink_runner_context(const tsink_runner *runner)
{
    return TSINK_AT(const tsink_context, ((const tsink_header *)runner->image)->task.context);
}

/* A C++ function's parameter has another type, of which the sanitizer would complain. */
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
tsink_status
tsink_runner_infer(tsink_runner *runner, const tsink_node *node, const tsink_kernel_facts *facts,
                   tsink_error *error)
{
    const tsink_status status =
        TSINK_STEPS(complete_node(runner, node, facts, error), build_image(runner, error));
    if (status != TSINK_OK) {
        return status;
    }
    const tsink_header *header = (const tsink_header *)runner->image;
    tsink_context *context = TSINK_AT(tsink_context, header->task.context);
    const tsink_context_fn infer_shapes = runner->current.key.op->infer_shapes;
    const uint32_t returned = infer_shapes != NULL ? infer_shapes(context) : 0;
    tsink_fault fault = tsink_header_outbox(header)->report.latest;
    if (fault.code == TSINK_FAULT_NONE && returned != 0) {
        tsink_fault_set(&fault, TSINK_FAULT_RETURNED, 0, 0, returned, 0);
    }
    runner->dirty_bytes = header->preamble.upload_bytes;
    return tsink_fault_word(&fault, &runner->current.node, runner->current.key.op, 0, error);
}
