#include "host/cli/run/feed.h"

#include "host/cli/text.h"
#include "layout/build/tensor.h"

enum {
    MAX_SEQUENCES = 1 << 20
};

/* The tensor of the input that the node's operator declares under `name`, or null. */
static cli_tensor *input_named(const cli_session *session, uint32_t node, const char *name)
{
    const tsink_node *given = &session->file.nodes[node];
    const tsink_operator *op = &(tsink_operator){0};
    cli_tensor *tensor = session->file.given[node].tensors;
    tsink_registry_find(session->registry, given->op_type, &op, NULL);
    for (uint32_t i = 0;
         op->input_names != NULL && op->input_names[i] != NULL && i < given->input_count; i++) {
        if (strcmp(op->input_names[i], name) == 0) {
            return given->inputs[i].count != 0 ? tensor : NULL;
        }
        tensor += given->inputs[i].count;
    }
    return NULL;
}

cli_tensor *cli_lengths_of(const cli_session *session, uint32_t node)
{
    return input_named(session, node, "query") != NULL && input_named(session, node, "key") != NULL
               ? input_named(session, node, "kv_lengths")
               : NULL;
}

static uint64_t dim(const cli_tensor *tensor, uint32_t axis)
{
    return tensor != NULL && axis < tensor->spec->rank ? (uint64_t)tensor->spec->shape[axis] : 1;
}

/* Raises the extent that names an axis, if any does, until the axis has `need`. A `need` of 0
 * resets it. */
static void fit_extent(const cli_case *file, const cli_tensor *tensor, uint32_t index,
                       uint64_t need)
{
    tsink_named_axis axis;
    if (tensor != NULL && tensor->extents != NULL && index < tensor->spec->rank &&
        tensor->extents[index] != NULL) {
        cli_extent *extent = cli_find_extent(&file->document, tensor->extents[index], &axis, NULL);
        const uint64_t least = tsink_ceil_div(need - tsink_min(need, axis.offset), axis.scale);
        extent->value = need != 0 ? tsink_max(extent->value, least) : 0;
    }
}

static size_t item_bytes(const cli_tensor *tensor)
{
    return tensor->spec->dtype == TSINK_DT_INT64 ? sizeof(int64_t) : sizeof(int32_t);
}

static void drop_value(cli_tensor *tensor)
{
    if (tensor != NULL) {
        tensor->spec->flags |= TSINK_TENSOR_REFRESH;
        tensor->value = tensor->spec->value = NULL;
        tensor->value_bytes = tensor->spec->value_bytes = 0;
    }
}

static uint32_t word_of(const cli_session *session, const cli_tensor *tensor)
{
    const tsink_preamble *root = tsink_instance_image(session->instance);
    const tsink_link *link = tsink_header_links(tsink_root_node(root, tensor->node));
    while (link->slot != tensor - session->file.given[tensor->node].tensors) {
        link++;
    }
    return link->word;
}

/* Nodes with the same seats and budget serve the same requests. */
static cli_batch *join_batch(cli_session *session, cli_feeds *feeds, cli_batch asked)
{
    for (cli_batch *batch = feeds->batches; batch < feeds->batches + feeds->batch_count; batch++) {
        if (batch->size == asked.size && batch->budget == asked.budget &&
            batch->varies == asked.varies) {
            batch->max_tokens = tsink_max(batch->max_tokens, asked.max_tokens);
            return batch;
        }
    }
    asked.sequences = cli_pool_alloc(&session->pool, asked.size, sizeof *asked.sequences);
    feeds->batches[feeds->batch_count] = asked;
    return &feeds->batches[feeds->batch_count++];
}

static void add_feed(cli_session *session, cli_feeds *feeds, cli_feed asked)
{
    const cli_tensor *tensor = asked.tensor;
    cli_feed **feed = &feeds->by_tensor[tensor->first_bound];
    cli_must(session, tsink_spec_data_bytes(tensor->spec, &asked.bytes, &session->error));
    const uint64_t count = asked.bytes / item_bytes(tensor);
    if (count < asked.batch->size || count > MAX_SEQUENCES + 1) {
        CLI_QUIT_AT(session, tensor,
                    "it holds %" PRIu64 " length%s, but a replay needs one for each of the %" PRIu32
                    " requests, and at most %d",
                    count, cli_plural(count), asked.batch->size, MAX_SEQUENCES);
    }
    if (*feed == NULL) {
        asked.word = word_of(session, tensor);
        asked.offset = feeds->data_bytes;
        feeds->data_bytes += tsink_align_up(asked.bytes, TSINK_BASE_ALIGNMENT);
        *feed = &feeds->list[feeds->count++];
        **feed = asked;
    } else if ((*feed)->batch != asked.batch || (*feed)->bytes != asked.bytes ||
               (*feed)->is_starts != asked.is_starts ||
               (*feed)->tensor->spec->dtype != tensor->spec->dtype) {
        CLI_QUIT_AT(session, tensor,
                    "an earlier node has binding \"%.80s\" with another type, size or batch",
                    tensor->spec->binding);
    }
    (*feed)->max_tokens = tsink_min((*feed)->max_tokens, asked.max_tokens);
}

/* The node's shapes, which are at their largest, have passed its tiling function. */
static void add_node(cli_session *session, cli_feeds *feeds, const cli_tensor *lengths,
                     uint64_t token_budget)
{
    const uint32_t node = lengths->node;
    const cli_tensor *query = input_named(session, node, "query");
    const cli_tensor *starts = input_named(session, node, "query_starts");
    const uint64_t size = starts != NULL ? dim(starts, 0) - 1 : dim(query, 0);
    const uint64_t most_budget = starts != NULL ? dim(query, 0) : 0;
    if (size > MAX_SEQUENCES || (starts != NULL && most_budget == 0) || size == 0) {
        CLI_QUIT_AT(session, query,
                    "the node has %" PRIu64 " sequences and %" PRIu64
                    " tokens; a replay needs 1 to %d sequences, and a token",
                    size, dim(query, 0), MAX_SEQUENCES);
    }
    if (token_budget != 0 && starts == NULL) {
        CLI_QUIT_AT(session, query,
                    "--token-budget needs a node with query_starts; this one only decodes");
    }
    if (token_budget > most_budget) {
        CLI_QUIT_AT(session, query, "it holds %" PRIu64 " tokens, but --token-budget is %" PRIu64,
                    most_budget, token_budget);
    }
    const uint64_t max_tokens = dim(input_named(session, node, "key"), 1) *
                                dim(input_named(session, node, "block_table"), 1);
    /* The values that the case gives these extents have room only for its own lengths. */
    static const char *const caches[] = {"key", "value", "block_table"};
    for (size_t i = 0; i < sizeof caches / sizeof *caches; i++) {
        const cli_tensor *cache = input_named(session, node, caches[i]);
        fit_extent(&session->file, cache, 1, dim(cache, 1));
    }
    cli_batch *batch = join_batch(
        session, feeds,
        (cli_batch){
            .trace = &session->trace,
            .size = (uint32_t)size,
            .budget = token_budget != 0 ? token_budget : most_budget,
            .max_tokens = max_tokens,
            .varies = starts == NULL && query->extents != NULL && query->extents[0] != NULL,
        });
    add_feed(session, feeds, (cli_feed){batch, lengths, query, .max_tokens = max_tokens});
    if (starts != NULL) {
        add_feed(session, feeds, (cli_feed){batch, starts, query, true, .max_tokens = UINT64_MAX});
    }
}

cli_feeds cli_feeds_open(cli_session *session, uint64_t token_budget)
{
    const cli_case *file = &session->file;
    cli_feeds feeds = {
        .list = cli_pool_alloc(&session->pool, 2 * (size_t)file->node_count, sizeof(cli_feed)),
        .by_tensor =
            (cli_feed **)cli_pool_alloc(&session->pool, file->tensor_count, sizeof(cli_feed *)),
        .batches = cli_pool_alloc(&session->pool, file->node_count, sizeof(cli_batch)),
    };
    for (uint32_t node = 0; node < file->node_count; node++) {
        if (cli_lengths_of(session, node) != NULL) {
            drop_value(cli_lengths_of(session, node));
            drop_value(input_named(session, node, "query_starts"));
        }
    }
    cli_upload(session, false);
    cli_case_resize(file, true);
    const tsink_preamble *root = tsink_instance_image(session->instance);
    for (uint32_t node = 0; node < file->node_count; node++) {
        const cli_tensor *lengths = cli_lengths_of(session, node);
        if (lengths != NULL && tsink_root_node(root, node)->stage_start == 0) {
            add_node(session, &feeds, lengths, token_budget);
        }
    }
    if (feeds.count == 0) {
        CLI_QUIT(session,
                 "a trace gives the kv_lengths of attention, and the case has no such node");
    }
    return feeds;
}

static void write_feed(const cli_feed *feed, uint8_t *data)
{
    const cli_batch *batch = feed->batch;
    const size_t width = item_bytes(feed->tensor);
    /* Empty seats have no length, and repeat the last start. */
    for (uint64_t i = 0, start = 0; i < feed->bytes / width; i++) {
        const cli_sequence *sequence = i < batch->count ? &batch->sequences[i] : &(cli_sequence){0};
        const uint64_t length =
            tsink_min(sequence->seat.length - sequence->pending, feed->max_tokens);
        memcpy(data + feed->offset + i * width, feed->is_starts ? &start : &length, width);
        start += sequence->tokens;
    }
}

void cli_feeds_step(const cli_feeds *feeds, cli_case *file, uint8_t *data)
{
    const cli_feed *end = feeds->list + feeds->count;
    for (size_t i = 0; i < feeds->batch_count; i++) {
        cli_batch_step(&feeds->batches[i]);
    }
    for (const cli_feed *feed = feeds->list; feed < end; feed++) {
        fit_extent(file, feed->tensor, 0, 0);
        fit_extent(file, feed->query, 0, 0);
    }
    for (const cli_feed *feed = feeds->list; feed < end; feed++) {
        fit_extent(file, feed->tensor, 0, feed->batch->count + feed->is_starts);
        fit_extent(file, feed->query, 0, feed->batch->tokens);
        write_feed(feed, data);
    }
}
