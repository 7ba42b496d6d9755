/* What happens at every step: refresh and launch. */
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/instance/instance_private.h"

#include <inttypes.h>

const tsink_preamble *tsink_instance_image(const tsink_instance *instance)
{
    return instance != NULL ? instance->image : NULL;
}

tsink_status tsink_instance_find(const tsink_instance *instance, const char *name,
                                 uint32_t *out_word, tsink_error *error)
{
    if (instance == NULL || name == NULL || out_word == NULL) {
        return TSINK_NULL_ARGUMENT(error, instance == NULL ? "the instance"
                                          : name == NULL   ? "the name"
                                                           : "out_word");
    }
    const uint32_t word = tsink_word_names_find(&instance->words, name);
    if (word == TSINK_NO_WORD) {
        return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                          "the instance has no binding or extent \"%.64s\"", name);
    }
    *out_word = word;
    return TSINK_OK;
}

__attribute__((cold, noinline)) static tsink_status
refuse_words(const tsink_instance *instance, uint32_t first, uint32_t count, tsink_error *error)
{
    if ((uint64_t)first + count <= instance->image->table_words) {
        return count == 0 ? TSINK_OK
                          : TSINK_FAIL(error, TSINK_ERR_INVALID, "the list of addresses is null");
    }
    return TSINK_FAIL(error, TSINK_ERR_INVALID,
                      "%" PRIu32 " addresses from word %" PRIu32
                      " on do not fit an address table of %" PRIu32,
                      count, first, instance->image->table_words);
}

tsink_status tsink_instance_refresh(tsink_instance *instance, uint32_t first, uint32_t count,
                                    const uint64_t *words, tsink_error *error)
{
    if (instance == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the instance");
    }
    const tsink_preamble *root = instance->image;
    tsink_device *device = instance->device;
    const uint64_t bytes = count * sizeof *words;
    if ((uint64_t)first + count > root->table_words || count == 0 || words == NULL) {
        return refuse_words(instance, first, count, error);
    }
    const tsink_status status =
        tsink_device_store(device, root->table + first * sizeof *words, words, bytes, error);
    device->stats.refresh_bytes += status == TSINK_OK ? bytes : 0;
    return status;
}

tsink_status tsink_instance_check_nodes(const tsink_instance *instance, uint32_t first,
                                        uint32_t count, tsink_error *error)
{
    if (instance == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the instance");
    }
    const uint32_t node_count = tsink_root_node_count(instance->image);
    if ((uint64_t)first + count > node_count) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "there is no node %" PRIu64 "; the instance has %" PRIu32,
                          tsink_max(first, node_count), node_count);
    }
    return TSINK_OK;
}

static tsink_status launch_entry(tsink_instance *instance, uint32_t first_node, uint32_t node_count,
                                 uint32_t flags, tsink_error *error)
{
    const tsink_status status = tsink_instance_check_nodes(instance, first_node, node_count, error);
    return status != TSINK_OK || node_count == 0
               ? status
               : tsink_device_launch(instance->device,
                                     &(tsink_launch){instance->image->base, TSINK_LAUNCH_TILING,
                                                     first_node, node_count, flags, 0, 0},
                                     error);
}

tsink_status tsink_instance_tile(tsink_instance *instance, tsink_error *error)
{
    return launch_entry(instance, 0, instance != NULL ? tsink_root_node_count(instance->image) : 0,
                        0, error);
}

tsink_status tsink_instance_tile_nodes(tsink_instance *instance, uint32_t first_node,
                                       uint32_t node_count, tsink_error *error)
{
    return launch_entry(instance, first_node, node_count, 0, error);
}

tsink_status tsink_instance_verify(tsink_instance *instance, uint32_t first_node,
                                   uint32_t node_count, tsink_error *error)
{
    return launch_entry(instance, first_node, node_count, TSINK_LAUNCH_VERIFY, error);
}

/* The nodes' kernels run one after another, so the largest need serves them all. A workspace
 * without a limit is the caller's to give. */
static tsink_status allocate_workspace(tsink_instance *instance, tsink_error *error)
{
    uint64_t most = 0;
    for (uint32_t node = 0; node < tsink_root_node_count(instance->image); node++) {
        const tsink_header *header = tsink_root_node(instance->image, node);
        uint64_t bytes = 0;
        for (uint32_t i = 0; i < TSINK_MAX_WORKSPACES; i++) {
            const uint64_t reserved = header->workspace_capacity[i];
            if (reserved != UINT64_MAX && !tsink_workspace_extend(&bytes, reserved)) {
                return TSINK_FAIL(error, TSINK_ERR_LIMIT,
                                  "the workspaces of node %" PRIu32 " add up to 2^64 bytes or more",
                                  node);
            }
        }
        most = tsink_max(most, bytes);
    }
    const tsink_status status =
        most != 0 ? tsink_device_allocate(instance->device, most, &instance->own_workspace, error)
                  : TSINK_OK;
    return status != TSINK_OK
               ? status
               : tsink_instance_set_workspace(instance, instance->own_workspace, most, error);
}

static tsink_status ready_nodes(tsink_instance *instance, uint32_t first_node, uint32_t node_count,
                                tsink_error *error)
{
    const tsink_status status = tsink_instance_check_nodes(instance, first_node, node_count, error);
    return status == TSINK_OK && !instance->has_workspace ? allocate_workspace(instance, error)
                                                          : status;
}

tsink_status tsink_instance_compute(tsink_instance *instance, uint32_t first_node,
                                    uint32_t node_count, tsink_error *error)
{
    const tsink_status status = ready_nodes(instance, first_node, node_count, error);
    return status != TSINK_OK
               ? status
               : tsink_device_launch(instance->device,
                                     &(tsink_launch){instance->image->base, TSINK_LAUNCH_KERNELS,
                                                     first_node, node_count, 0, instance->workspace,
                                                     instance->workspace_bytes},
                                     error);
}

tsink_status tsink_instance_locate(tsink_instance *instance, uint32_t node,
                                   tsink_node_places *out_places, tsink_error *error)
{
    const tsink_status status = out_places != NULL ? ready_nodes(instance, node, 1, error)
                                                   : TSINK_NULL_ARGUMENT(error, "out_places");
    if (status != TSINK_OK) {
        return status;
    }
    const tsink_preamble *root = instance->image;
    const tsink_header *header = tsink_root_node(root, node);
    const tsink_header *leader = tsink_root_node(root, tsink_root_leader(root, node));
    const tsink_context *context = tsink_instance_walk(instance, node).context;
    const tsink_tiling_data *tiling = &tsink_header_outbox(leader)->tiling_data;
    *out_places = (tsink_node_places){
        .context = {header->task.context,
                    sizeof *context +
                        (context->input_slots + context->output_slots) * sizeof(uint64_t)},
        .task = {header->preamble.base + offsetof(tsink_header, task), sizeof(tsink_task)},
        .outbox = {header->preamble.base + header->preamble.report_offset, sizeof(tsink_outbox)},
        .plan = {tiling->data, tiling->capacity},
        .report = {root->base + root->report_offset, sizeof(tsink_report)},
        .workspace = {instance->workspace, instance->workspace_bytes},
    };
    return TSINK_OK;
}

tsink_status tsink_instance_set_workspace(tsink_instance *instance, uint64_t address,
                                          uint64_t bytes, tsink_error *error)
{
    if (instance == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the instance");
    }
    const tsink_preamble *root = instance->image;
    if (address % TSINK_LINE_BYTES != 0 || (address == 0 && bytes != 0)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the workspace address 0x%" PRIx64 " must be a multiple of %d, and not 0",
                          address, TSINK_LINE_BYTES);
    }
    if (bytes != 0 && (address - root->base < root->total_bytes || root->base - address < bytes)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the workspace of %" PRIu64 " bytes at 0x%" PRIx64
                          " overlaps the image at 0x%" PRIx64,
                          bytes, address, root->base);
    }
    instance->workspace = address;
    instance->workspace_bytes = bytes;
    instance->has_workspace = true;
    return TSINK_OK;
}
