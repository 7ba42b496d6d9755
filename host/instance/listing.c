#include "host/instance/listing.h"

#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/instance/instance_private.h"
#include "layout/rebase/move.h"

/* One node as an image of its own in host memory, with all that its listing may read. */
typedef struct host_copy {
    tsink_instance *instance;
    const tsink_operator *op;
    tsink_header *header;
    tsink_context *context;
    void *newest;        /* Each block starts with a pointer to the one before. */
    tsink_status status; /* After a failure, nothing more is fetched. */
    tsink_error *error;
} host_copy;

/* Returns the host address of a copy of device memory, or 0. */
static uint64_t fetch(host_copy *copy, uint64_t address, uint64_t bytes)
{
    void **block =
        copy->status == TSINK_OK ? (void **)tsink_alloc_image(TSINK_BASE_ALIGNMENT + bytes) : NULL;
    if (block == NULL) {
        copy->status = copy->status == TSINK_OK ? TSINK_OUT_OF_MEMORY(copy->error) : copy->status;
        return 0;
    }
    const uint64_t data = TSINK_ADDRESS(block) + TSINK_BASE_ALIGNMENT;
    *block = copy->newest;
    copy->newest = (void *)block;
    copy->status = tsink_device_fetch(copy->instance->device, TSINK_AT(void, data), address, bytes,
                                      copy->error);
    return data;
}

/* A bundle's table lies apart from its nodes. The records have all that it held, so it goes. */
static bool fetch_image(host_copy *copy, const tsink_preamble *node)
{
    const uint64_t base = fetch(copy, node->base, node->total_bytes);
    if (copy->status != TSINK_OK) {
        return false;
    }
    copy->header = TSINK_AT(tsink_header, base);
    copy->header->preamble.table = node->base;
    copy->header->preamble.table_words = 0;
    tsink_move(&(tsink_image){.data = copy->header, .bytes = node->total_bytes}, base);
    copy->context = TSINK_AT(tsink_context, copy->header->task.context);
    return true;
}

/* Of the parts outside the image, those of unknown size read as absent. */
static bool fetch_parts(host_copy *copy)
{
    const tsink_node_info *info = tsink_context_node(copy->context);
    const uint64_t extras = info->inputs + info->outputs;
    const uint32_t flags = copy->header->preamble.flags;
    const tsink_link *links = tsink_header_links(copy->header);
    for (uint32_t i = 0; i < copy->header->link_count; i++) {
        tsink_chain *chain = tsink_slot(copy->context, links[i].slot);
        if (links[i].word == TSINK_LINK_EXTERNAL_RECORD) {
            const uint64_t record = chain->data;
            chain->data = fetch(copy, record, sizeof(tsink_tensor));
            if (copy->status == TSINK_OK && TSINK_AT(tsink_tensor, chain->data)->version != 0) {
                chain->data = fetch(copy, record, sizeof(tsink_view));
            }
        }
    }
    if ((flags & TSINK_IMAGE_EXTERNAL_PLATFORM) != 0) {
        tsink_chain *chain = tsink_slot(copy->context, extras + TSINK_EXTRA_PLATFORM);
        chain->data = fetch(copy, chain->data, sizeof(tsink_platform));
    }
    if ((flags & TSINK_IMAGE_EXTERNAL_COMPILE_INFO) != 0) {
        tsink_slot(copy->context, extras + TSINK_EXTRA_COMPILE_INFO)->data = 0;
    }
    if ((flags & TSINK_IMAGE_EXTERNAL_WORKSPACE) != 0) {
        tsink_set_result_word(copy->context, TSINK_OUT_WORKSPACE, 0);
    }
    return copy->status == TSINK_OK;
}

/* No device address stays in the copy: what the tiling did not read has no data there. */
static void fetch_data(host_copy *copy, const tsink_tensor *record, bool is_read)
{
    tsink_tensor *tensor = (tsink_tensor *)record;
    const tsink_span span = tsink_tensor_span(tensor);
    const uint64_t address = tensor->data.address;
    tensor->data.address = 0;
    if (is_read && address != 0 && span.bytes != 0) {
        tensor->data.address =
            fetch(copy, address + (uint64_t)span.first, span.bytes) - (uint64_t)span.first;
    }
}

static bool fetch_values(host_copy *copy)
{
    const tsink_context *context = copy->context;
    const tsink_node_info *info = tsink_context_node(context);
    const uint64_t read =
        tsink_header_outbox(copy->header)->plan.values_read | copy->op->value_inputs;
    for (uint32_t port = 0; port < info->input_ports; port++) {
        for (uint32_t i = 0; i < tsink_port_size(context, TSINK_INPUT(port)); i++) {
            fetch_data(copy, tsink_port_tensor(context, TSINK_INPUT(port), i),
                       (read >> tsink_min(port, 63) & 1) != 0);
        }
    }
    for (uint64_t i = 0; i < info->outputs; i++) {
        fetch_data(copy, tsink_output(context, i), false);
    }
    return copy->status == TSINK_OK;
}

static tsink_status find_lister(const tsink_instance *instance, const tsink_walk *node,
                                const tsink_operator **out_op, tsink_error *error)
{
    const char *op_type = tsink_walk_follow(node, node->info->op_type);
    if (tsink_registry_find(instance->device->registry, op_type, out_op, NULL) != TSINK_OK ||
        (*out_op)->list_plan == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                          "op \"%.100s\" declares no list_plan, so its plan is only bytes",
                          op_type);
    }
    if ((node->header->preamble.flags & TSINK_IMAGE_EXTERNAL_TILING_DATA) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the tiling data of op \"%.100s\" lies outside its image", op_type);
    }
    return TSINK_OK;
}

/* The first read refuses a node without a plan, which a launch would make a failure that stays.
 * Both leave the caller's latest result alone. */
static tsink_status check_plan(tsink_instance *instance, uint32_t node, tsink_error *error)
{
    const tsink_launch verify = {.base = instance->image->base,
                                 .kind = TSINK_LAUNCH_TILING,
                                 .first_node = node,
                                 .node_count = 1,
                                 .flags = TSINK_LAUNCH_VERIFY | TSINK_LAUNCH_KEEP_PLANS};
    tsink_outbox outbox;
    tsink_result result;
    return TSINK_STEPS(
        tsink_instance_read_into(instance, node, &outbox, sizeof outbox, &result, error),
        tsink_device_launch(instance->device, &verify, error),
        tsink_instance_read_into(instance, node, &outbox, sizeof outbox, &result, error));
}

tsink_status tsink_instance_list(tsink_instance *instance, uint32_t node, tsink_listing *listing,
                                 tsink_error *error)
{
    if (instance == NULL || listing == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the %s is null",
                          instance == NULL ? "instance" : "listing");
    }
    if (listing->table == NULL || listing->row == NULL || listing->piece == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "a listing needs its functions table, row and piece");
    }
    host_copy copy = {.instance = instance, .error = error};
    copy.status = tsink_instance_check_nodes(instance, node, 1, error);
    if (copy.status != TSINK_OK) {
        return copy.status;
    }
    const tsink_walk leader =
        tsink_instance_walk(instance, tsink_root_leader(instance->image, node));
    copy.status = TSINK_STEPS(find_lister(instance, &leader, &copy.op, error),
                              check_plan(instance, node, error));
    if (copy.status == TSINK_OK && fetch_image(&copy, &leader.header->preamble) &&
        fetch_parts(&copy) && fetch_values(&copy)) {
        *listing =
            (tsink_listing){.table = listing->table, .row = listing->row, .piece = listing->piece};
        copy.op->list_plan(copy.context, listing);
    }
    while (copy.newest != NULL) {
        void *block = copy.newest;
        copy.newest = *(void **)block;
        tsink_free(block);
    }
    return copy.status;
}
