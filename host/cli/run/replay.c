#include "host/cli/run/replay.h"

#include "host/cli/run/feed.h"
#include "host/cli/show/plan.h"
#include "host/instance/capacity.h"
#include "host/runner/runner_private.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    RING_PLACES = 8,
    PROGRESS_STEPS = 64,
    WINDOW_STEPS = 1024,
    WINDOW_BYTES = 64 << 20
};

/* A node that the device tiles, rather than sharing another's result. */
typedef struct tiled_node {
    uint32_t index;
    const tsink_operator *rated; /* Null unless it is attention with a listing. */
    uint64_t outbox;
    uint64_t bytes;
    uint64_t offset; /* Of its outbox in a step's record. */
} tiled_node;

/* The record of a step holds the feeds' data, the case's extents, and the outboxes. */
typedef struct replay {
    cli_session *session;
    cli_feeds feeds;
    tiled_node *nodes;
    uint32_t node_count;
    uint64_t record_bytes;
    uint64_t ring;   /* The device address of RING_PLACES copies of the data, used in turn. */
    uint64_t *table; /* The host's copy. */
    uint64_t plans;
    cli_replay_report report;
} replay;

/* From here on the description serves the host's tiling, which takes plain shapes. */
static void describe_for_host(cli_session *session)
{
    const cli_case *file = &session->file;
    for (size_t i = 0; i < file->tensor_count; i++) {
        const cli_tensor *tensor = &file->tensors[i];
        tensor->spec->extents = NULL;
        tensor->spec->address = tensor->spec->value == NULL ? TSINK_ADDRESS(tensor->value) : 0;
    }
    for (tsink_node *node = file->nodes; node < file->nodes + file->node_count; node++) {
        node->platform =
            node->platform != NULL ? node->platform : tsink_device_platform(session->device);
    }
    cli_must(session, tsink_runner_create(session->cache, &session->runner, &session->error));
}

/* No kernels run, so a later stage is never tiled. */
static void list_nodes(replay *run)
{
    cli_session *session = run->session;
    const cli_case *file = &session->file;
    const tsink_preamble *root = tsink_instance_image(session->instance);
    run->nodes = cli_pool_alloc(&session->pool, file->node_count, sizeof *run->nodes);
    run->record_bytes = run->feeds.data_bytes + file->document.extent_count * sizeof(uint64_t);
    for (uint32_t index = 0; index < file->node_count; index++) {
        const tsink_header *header = tsink_root_node(root, index);
        if (tsink_root_leader(root, index) != index || header->stage_start != 0) {
            continue;
        }
        tiled_node *node = &run->nodes[run->node_count++];
        tsink_capacity worst = {header->tiling_capacity, {0}};
        if (cli_lengths_of(session, index) != NULL) {
            tsink_registry_find(session->registry, file->nodes[index].op_type, &node->rated, NULL);
            node->rated = node->rated->list_plan != NULL ? node->rated : NULL;
            /* Far less than is reserved, so more steps fit a window. */
            cli_must(session, tsink_worst_case(session->registry, NULL, &file->nodes[index], &worst,
                                               &session->error));
        }
        node->index = index;
        node->outbox = header->preamble.base + header->preamble.report_offset;
        node->bytes = sizeof(tsink_outbox) + tsink_min(worst.tiling_bytes, header->tiling_capacity);
        node->offset = run->record_bytes;
        run->record_bytes += tsink_align_up(node->bytes, sizeof(uint64_t));
    }
}

/* Writes the step's data to a new place, as an engine's scheduler would. One copy then sets all
 * words from the first that changes to the last. */
static void refresh(replay *run, uint64_t step, uint8_t *record)
{
    cli_session *session = run->session;
    const cli_document *document = &session->file.document;
    const cli_feeds *feeds = &run->feeds;
    const uint64_t place = run->ring + step % RING_PLACES * feeds->data_bytes;
    uint64_t first = UINT32_MAX;
    uint64_t end = 0;
    for (const cli_feed *feed = feeds->list; feed < feeds->list + feeds->count; feed++) {
        run->table[feed->word] = place + feed->offset;
        first = tsink_min(first, feed->word);
        end = tsink_max(end, feed->word + 1);
    }
    /* Their words follow all addresses. */
    for (uint32_t i = 0; i < document->extent_count; i++) {
        const cli_extent *extent = &document->extents[i];
        run->table[extent->word] = ((uint64_t *)(record + feeds->data_bytes))[i] = extent->value;
        end = tsink_max(end, extent->word + 1);
    }
    cli_must(session, tsink_device_copy_in(session->device, place, record, feeds->data_bytes,
                                           &session->error));
    cli_must(session,
             tsink_instance_refresh(session->instance, (uint32_t)first, (uint32_t)(end - first),
                                    run->table + first, &session->error));
}

static void queue_step(replay *run, uint64_t step, uint8_t *record)
{
    cli_session *session = run->session;
    cli_replay_report *report = &run->report;
    const cli_batch *batch = run->feeds.batches;
    cli_feeds_step(&run->feeds, &session->file, record);
    report->least_batch = tsink_min(report->least_batch, batch->count);
    report->largest_batch = tsink_max(report->largest_batch, batch->count);
    report->decode_tokens += batch->tokens - (batch->prefill_tokens - report->prefill_tokens);
    report->prefill_tokens = batch->prefill_tokens;
    refresh(run, step, record);
    cli_must(session, tsink_instance_tile(session->instance, &session->error));
    for (const tiled_node *node = run->nodes; node < run->nodes + run->node_count; node++) {
        cli_must(session, tsink_device_copy_out(session->device, record + node->offset,
                                                node->outbox, node->bytes, &session->error));
    }
}

static bool results_agree(const tsink_result *a, const tsink_result *b)
{
    return a->tiling_key == b->tiling_key && a->block_dim == b->block_dim &&
           a->workspace_count == b->workspace_count && a->tiling_bytes == b->tiling_bytes &&
           memcmp(a->workspace_bytes, b->workspace_bytes, a->workspace_count * sizeof(uint64_t)) ==
               0 &&
           memcmp(a->tiling_data, b->tiling_data, a->tiling_bytes) == 0;
}

static void add_ratio(cli_ratio *ratio, double value, uint64_t count)
{
    ratio->mean += (value - ratio->mean) / (double)count;
    ratio->worst = fmax(ratio->worst, value);
}

/* Of the host's latest tiling. */
static void rate_plan(replay *run, const tsink_operator *op)
{
    cli_plan plan = cli_plan_start(NULL, NULL, false);
    op->list_plan(tsink_runner_context(run->session->runner), &plan.listing);
    if (plan.mistake != NULL || plan.is_too_large) {
        CLI_QUIT(run->session, "the plan of op \"%.100s\" cannot be rated: %s", op->type,
                 plan.is_too_large ? "it has more than 2^24 pieces" : plan.mistake);
    }
    if (plan.listing.work != 0) {
        add_ratio(&run->report.makespan, cli_plan_over_bound(&plan, 0), ++run->plans);
        add_ratio(&run->report.cost, cli_plan_over_bound(&plan, plan.listing.merge_cost),
                  run->plans);
    }
}

static void judge_step(replay *run, const uint8_t *record)
{
    cli_session *session = run->session;
    const cli_case *file = &session->file;
    for (uint32_t i = 0; i < file->document.extent_count; i++) {
        file->document.extents[i].value = ((const uint64_t *)(record + run->feeds.data_bytes))[i];
    }
    cli_case_resize(file, false);
    for (const cli_tensor *tensor = file->tensors; tensor < file->tensors + file->tensor_count;
         tensor++) {
        const cli_feed *feed = run->feeds.by_tensor[tensor->first_bound];
        tensor->spec->address =
            feed != NULL ? TSINK_ADDRESS(record + feed->offset) : tensor->spec->address;
    }
    bool agrees = true;
    for (const tiled_node *node = run->nodes; node < run->nodes + run->node_count; node++) {
        tsink_result device;
        tsink_runner_result host;
        cli_must(session,
                 tsink_result_read(record + node->offset, node->bytes, &device, &session->error));
        cli_must(session, tsink_runner_tile(session->runner, &file->nodes[node->index], NULL, &host,
                                            &session->error));
        agrees = agrees && results_agree(&device, &host.tiling);
        if (node->rated != NULL) {
            rate_plan(run, node->rated);
        }
    }
    run->report.steps++;
    if (!agrees && run->report.mismatches++ == 0) {
        run->report.first_mismatch = run->report.steps;
    }
}

static void start(replay *run, uint64_t token_budget)
{
    cli_session *session = run->session;
    run->feeds = cli_feeds_open(session, token_budget);
    describe_for_host(session);
    list_nodes(run);
    const tsink_preamble *root = tsink_instance_image(session->instance);
    const size_t table_bytes = root->table_words * sizeof *run->table;
    run->table = memcpy(cli_pool_alloc(&session->pool, 1, table_bytes),
                        (const uint8_t *)root + (root->table - root->base), table_bytes);
    cli_must(session, tsink_device_allocate(session->device, RING_PLACES * run->feeds.data_bytes,
                                            &run->ring, &session->error));
    run->report = (cli_replay_report){.makespan = {1, 1},
                                      .cost = {1, 1},
                                      .max_tokens = UINT64_MAX,
                                      .least_batch = UINT64_MAX,
                                      .token_budget = run->feeds.batches->budget};
    for (size_t i = 0; i < run->feeds.count; i++) {
        run->report.max_tokens = tsink_min(run->report.max_tokens, run->feeds.list[i].max_tokens);
    }
}

cli_replay_report cli_replay_trace(cli_session *session, uint64_t steps, uint64_t token_budget)
{
    const bool is_watched = isatty(STDERR_FILENO) != 0;
    replay run = {.session = session};
    start(&run, token_budget);
    const uint64_t fitting = tsink_max(WINDOW_BYTES / run.record_bytes, 1);
    const uint64_t window = tsink_min(tsink_min(steps, WINDOW_STEPS), fitting);
    uint8_t *records = cli_pool_alloc(&session->pool, window, run.record_bytes);
    /* The host waits once, behind all the steps of a window. */
    while (run.report.steps < steps) {
        const uint64_t count = tsink_min(window, steps - run.report.steps);
        for (uint64_t i = 0; i < count; i++) {
            queue_step(&run, run.report.steps + i, records + i * run.record_bytes);
        }
        cli_must(session, tsink_instance_wait(session->instance, NULL, &session->error));
        for (uint64_t i = 0; i < count; i++) {
            if (is_watched && run.report.steps % PROGRESS_STEPS == 0) {
                /* The cursor goes back, so that a message would overwrite the line. */
                fprintf(stderr, "step %" PRIu64 " of %" PRIu64 " (%.0f%%)\r", run.report.steps,
                        steps, 100 * (double)run.report.steps / (double)steps);
            }
            judge_step(&run, records + i * run.record_bytes);
        }
    }
    if (is_watched) {
        fprintf(stderr, "%40s\r", "");
    }
    return run.report;
}
