/* An instance of a stored image. */
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/instance/instance_private.h"
#include "layout/check/check.h"
#include "layout/rebase/rebase.h"
#include "shared/tensor.h"

#include <string.h>

/* Fills in what version 1 lacks, and drops what a dump holds of earlier launches. */
static void renew_node(const tsink_walk *walk)
{
    tsink_header *header = (tsink_header *)walk->header;
    const tsink_link *link = tsink_header_links(header);
    const tsink_link *end = link + header->link_count;
    tsink_outbox *outbox = tsink_header_outbox(header);
    header->preamble.version = TSINK_FORMAT_VERSION;
    header->op_number = tsink_op_number(tsink_walk_follow(walk, header->task.op_type));
    for (uint64_t slot = 0; slot < walk->info->inputs + walk->info->outputs; slot++) {
        const bool linked = link != end && link->slot == slot;
        if (linked && link++->word == TSINK_LINK_EXTERNAL_RECORD) {
            continue;
        }
        tsink_tensor *tensor = tsink_walk_follow(walk, tsink_walk_slot(walk, slot));
        if (linked || tensor->data.address != 0) {
            tensor->data.bytes = tsink_tensor_bytes(tensor);
        }
    }
    outbox->report = (tsink_report){0};
    outbox->plan = (tsink_plan_status){0};
    outbox->chains[TSINK_OUT_BLOCK_DIM - 1].data = 0;
    outbox->tiling_data.size = 0;
}

static tsink_status renew(tsink_instance *instance, tsink_error *error)
{
    tsink_preamble *root = instance->image;
    const uint32_t extents = tsink_root_extent_count(root);
    tsink_status status = TSINK_OK;
    root->version = TSINK_FORMAT_VERSION;
    *tsink_root_report(root) = (tsink_report){0};
    for (uint32_t node = 0; status == TSINK_OK && node < tsink_root_node_count(root); node++) {
        const tsink_walk walk = tsink_instance_walk(instance, node);
        renew_node(&walk);
        status = tsink_device_take_operator(instance->device,
                                            tsink_walk_follow(&walk, walk.info->op_type), error);
    }
    for (uint32_t i = 0; status == TSINK_OK && i < extents; i++) {
        if (!tsink_word_names_add(&instance->words, tsink_root_extent_names(root)[i].text,
                                  root->table_words - extents + i)) {
            return TSINK_OUT_OF_MEMORY(error);
        }
    }
    return status;
}

tsink_status tsink_instance_load(tsink_device *device, const tsink_image *image,
                                 tsink_instance **out_instance, tsink_error *error)
{
    if (device == NULL || out_instance == NULL) {
        return TSINK_NULL_ARGUMENT(error, device == NULL ? "the device" : "out_instance");
    }
    if (image != NULL && tsink_is_cann(image)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "an image of CANN's has no table or report, so it cannot be an instance");
    }
    tsink_instance *instance = NULL;
    tsink_status status = tsink_image_check(image, NULL, NULL, error);
    if (status != TSINK_OK || image == NULL) {
        return status;
    }
    const tsink_preamble *stored = image->data;
    status =
        tsink_instance_begin(device, stored->upload_bytes, stored->total_bytes, &instance, error);
    if (status == TSINK_OK) {
        memcpy(instance->image, stored, stored->upload_bytes);
        status = tsink_image_rebase(
            &(tsink_image){.data = instance->image, .bytes = stored->upload_bytes}, instance->base,
            error);
    }
    return tsink_instance_finish(instance, TSINK_STEPS(status, renew(instance, error)),
                                 out_instance, error);
}
