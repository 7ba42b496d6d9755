#include "host/cli/run/replay.h"

#include "host/cli/json.h"
#include "host/cli/text.h"

#include <inttypes.h>

enum {
    DEFAULT_STEPS = 1000
};

/* Requests of the whole trace that pass the longest sequence allowed. */
typedef struct long_requests {
    uint64_t cut;    /* By their context. */
    uint64_t capped; /* Only as they decode. */
} long_requests;

static long_requests count_long(const cli_trace *trace, uint64_t max_tokens)
{
    long_requests counts = {0};
    for (size_t i = 0; i < trace->count; i++) {
        const uint64_t context = trace->requests[i].context_tokens;
        const uint64_t last = context + tsink_max(trace->requests[i].generated_tokens, 1) - 1;
        counts.cut += context > max_tokens;
        counts.capped += context <= max_tokens && last > max_tokens;
    }
    return counts;
}

static void print_json(const cli_replay_report *report, const cli_session *session,
                       const tsink_device_stats *stats)
{
    const long_requests counts = count_long(&session->trace, report->max_tokens);
    json_t *object = json_object();
    json_object_set_new(object, "steps", cli_json_count(report->steps));
    json_object_set_new(object, "builds", cli_json_count(stats->uploads));
    json_object_set_new(object, "mismatches", cli_json_count(report->mismatches));
    json_object_set_new(object, "refresh_bytes_per_step",
                        cli_json_count(stats->refresh_bytes / report->steps));
    json_object_set_new(object, "host_waits", cli_json_count(stats->waits));
    json_object_set_new(object, "mean_makespan_over_bound", cli_json_real(report->makespan.mean));
    json_object_set_new(object, "worst_makespan_over_bound", cli_json_real(report->makespan.worst));
    json_object_set_new(object, "mean_cost_over_bound", cli_json_real(report->cost.mean));
    json_object_set_new(object, "worst_cost_over_bound", cli_json_real(report->cost.worst));
    json_object_set_new(object, "least_batch", cli_json_count(report->least_batch));
    json_object_set_new(object, "largest_batch", cli_json_count(report->largest_batch));
    json_object_set_new(object, "token_budget", cli_json_count(report->token_budget));
    json_object_set_new(object, "prefill_tokens", cli_json_count(report->prefill_tokens));
    json_object_set_new(object, "decode_tokens", cli_json_count(report->decode_tokens));
    json_object_set_new(object, "requests", cli_json_count(session->trace.count));
    json_object_set_new(object, "max_tokens", cli_json_count(report->max_tokens));
    json_object_set_new(object, "cut_requests", cli_json_count(counts.cut));
    json_object_set_new(object, "capped_requests", cli_json_count(counts.capped));
    json_object_set_new(object, "machine", cli_json_text(tsink_device_machine(session->device)));
    cli_json_print(object);
}

static void print_report(const cli_replay_report *report, const cli_session *session,
                         const tsink_device_stats *stats)
{
    const long_requests counts = count_long(&session->trace, report->max_tokens);
    const bool prefills = report->token_budget != 0;
    printf("%" PRIu64 " %s step%s", report->steps, prefills ? "serving" : "decoding",
           cli_plural(report->steps));
    cli_print_place(session);
    printf("  images built      %" PRIu64 "\n"
           "  refreshed         %" PRIu64 " bytes a step\n"
           "  host waits        %" PRIu64 "\n"
           "  mismatches        %" PRIu64 " against tiling on the host\n"
           "  makespan / bound  %.3f on average, %.3f at worst\n",
           stats->uploads, stats->refresh_bytes / report->steps, stats->waits, report->mismatches,
           report->makespan.mean, report->makespan.worst);
    if (prefills || report->cost.mean != report->makespan.mean) {
        printf("  cost / bound      %.3f on average, %.3f at worst\n", report->cost.mean,
               report->cost.worst);
    }
    if (report->least_batch != report->largest_batch) {
        printf("  batch             %" PRIu64 " to %" PRIu64 " requests\n", report->least_batch,
               report->largest_batch);
    }
    if (prefills) {
        printf("  tokens            %" PRIu64 " prefilled and %" PRIu64 " decoded, at most %" PRIu64
               " a step\n",
               report->prefill_tokens, report->decode_tokens, report->token_budget);
    }
    if (counts.cut + counts.capped != 0) {
        printf("  too long          %" PRIu64 " of %zu requests were cut to %" PRIu64
               " tokens; %" PRIu64 " more stop growing there\n",
               counts.cut, session->trace.count, report->max_tokens, counts.capped);
    }
}

static int run(const cli_args *args)
{
    cli_session session;
    cli_session_open(&session, args);
    cli_session_read_case(&session);
    session.path = cli_text(args, "--trace", NULL);
    cli_must(&session, cli_trace_load(session.path, &session.trace, &session.error));
    cli_session_connect(&session);
    const cli_replay_report report =
        cli_replay_trace(&session, cli_number(args, "--steps", DEFAULT_STEPS),
                         cli_number(args, "--token-budget", 0));
    tsink_device_stats stats;
    tsink_device_get_stats(session.device, &stats);
    (args->json ? print_json : print_report)(&report, &session, &stats);
    if (report.mismatches != 0) {
        CLI_QUIT(&session, "the device's tiling differs from the host's, first at step %" PRIu64,
                 report.first_mismatch);
    }
    return cli_session_close(&session);
}

const cli_command cli_replay = {
    .name = "replay",
    .summary = "Serve a trace's requests through one image, tiling on the device",
    .details = "CASE has an attention node, or is a bundle with some. At each step their lengths\n"
               "move, and the device's plan is checked against tiling on the host.",
    .example = "replay examples/llama3-8b.json --trace examples/trace.csv",
    .operands = {"CASE"},
    .options =
        {
            {"--trace", "FILE", "the requests: CSV or JSON lines, plain or gzipped",
             .required = true},
            {"--steps", "N", "how many steps (default 1000)", .least = 1, .most = UINT32_MAX},
            {"--token-budget", "N", "tokens of a step with prefills (default: all of the query)",
             .least = 1, .most = UINT32_MAX},
            {CLI_DEVICE_OPTION},
            {CLI_PLATFORM_OPTION},
            {CLI_PLUGIN_OPTION},
            {CLI_TIMEOUT_OPTION},
        },
    .run = run,
};
