#include "tests/host/cli/cases.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define ATTENTION                                                                              \
    "{'op': 'DecodeAttention', 'platform': {'cube_cores': 2}, 'deterministic': 1, 'inputs': [" \
    "{'dtype': 1, 'shape': [2, 1, 8]}, {'dtype': 1, 'shape': [2, 6, 1, 8]}, "                  \
    "{'dtype': 1, 'shape': [2, 6, 1, 8]}, {'dtype': 'int64', 'shape': [2]}], "                 \
    "'outputs': [{'dtype': 1, 'shape': [2, 1, 8]}], "                                          \
    "'attrs': [{'type': 'int', 'value': 1}, {'type': 'int', 'value': 1}]}"

static const json_t *check_replay(const char *example, const char *trace, const char *device,
                                  int refresh_bytes)
{
    const json_t *report = json_of(
        test_format("replay examples/%s.json --trace %s --device %s", example, trace, device));
    CHECK_EQ(integer_at(report, "steps"), 1000);
    CHECK_EQ(integer_at(report, "builds"), 1);
    CHECK_EQ(integer_at(report, "mismatches"), 0);
    CHECK_EQ(integer_at(report, "refresh_bytes_per_step"), refresh_bytes);
    /* The one wait is behind the last step, so no length came back in order to tile. */
    CHECK_EQ(integer_at(report, "host_waits"), 1);
    return report;
}

/* Mostly short requests, and one in eight up to `longest`, as gzipped JSON lines. */
static const char *make_trace(int longest)
{
    const char *text = "";
    for (int i = 0; i < 200; i++) {
        text = test_format("%s{\"input_length\": %d, \"output_length\": %d}\n", text,
                           (int)test_between(0, i % 8 == 0 ? longest : 2000),
                           (int)test_between(0, 400));
    }
    const char *path = test_write_file("trace.jsonl", text, strlen(text));
    CHECK_EQ(test_shell("gzip -f %s", path).status, 0);
    return test_format("%s.gz", path);
}

/* Null without the reference material. */
static const char *real_trace(const char *name)
{
    const char *root = getenv("TILESINK_REFERENCE");
    const char *path = test_format("%s/traces/%s", root != NULL ? root : "../shared", name);
    return access(path, R_OK) == 0 ? path : NULL;
}

static const json_t *check_traces(const char *device)
{
    const char *azure = real_trace("azure_conversation.csv");
    if (azure != NULL) {
        check_replay("llama3-8b", azure, device, 8);
        check_replay("replay-chunked", azure, device, 32);
        check_replay("deepseek-v3", real_trace("mooncake_conversation.csv"), device, 8);
    }
    check_replay("deepseek-v3", make_trace(200000), device, 8);
    check_replay("replay-chunked", make_trace(20000), device, 32);
    const json_t *report = check_replay("replay-batch", make_trace(8000), device, 16);
    CHECK(integer_at(report, "least_batch") == 1 && integer_at(report, "largest_batch") == 64);
    return report;
}

TEST(traces_replay_through_one_image)
{
    check_traces("host");
    check_traces("cpu");
}

TEST(traces_replay_on_arm)
{
    if (test_shell("tilesink run examples/add.json --device arm").status != 0) {
        test_skip("device arm is not available");
    }
    check_member(check_traces("arm"), "machine", "'aarch64'");
}

static double real_at(const json_t *report, const char *key)
{
    return json_real_value(json_object_get(report, key));
}

/* The node allows 6 tokens. The last step of a request has its context and all but one generated.
 */
TEST(requests_that_are_too_long_are_counted)
{
    const char trace[] = "context_tokens,generated_tokens\n6,1\n7,0\n5,2\n5,3\n900,9\n";
    const char *command = test_format("replay %s --steps 2 --trace %s", write_case(ATTENTION),
                                      test_write_file("long.csv", trace, strlen(trace)));
    const json_t *report = json_of(command);
    CHECK(integer_at(report, "cut_requests") == 2 && integer_at(report, "capped_requests") == 1);
    CHECK_CONTAINS(test_shell("tilesink %s", command).out,
                   "2 of 5 requests were cut to 6 tokens; 1 more stop growing there");

    static const struct {
        const char *name;
        double mean;
        int cut;
    } published[] = {{"mooncake-conversation.jsonl", 1.002211, 132},
                     {"vidur-arxiv.csv", 1.004867, 0},
                     {"azure-code.csv", 1.005481, 0}};
    for (size_t i = 0; i < 3 && real_trace("published") != NULL; i++) {
        report = check_replay(
            "llama3-8b", real_trace(test_format("published/%s", published[i].name)), "host", 8);
        CHECK(fabs(real_at(report, "mean_makespan_over_bound") - published[i].mean) < 1e-6);
        CHECK_EQ(integer_at(report, "cut_requests"), published[i].cut);
    }
}

TEST(a_bundle_refreshes_a_word_for_each_binding)
{
    check_replay("bundle", "examples/trace.csv", "cpu", 16);
    check_replay("bundle", "examples/trace.csv", "host", 16);
}

/* The lengths are [5, 1], [6, 2], [6, 5] with the cap, and [1, 6]. Uncut, with a cost of 1 each,
 * the makespans are 6, 7, 7, 7 and the bounds 4, 5, 6.5, 4.5. */
TEST(the_ratio_follows_from_the_trace)
{
    const char trace[] = "TIMESTAMP,ContextTokens,GeneratedTokens\r\nt,5,3\r\nt,1,0\r\nt,2,1\r\n";
    const json_t *report =
        json_of(test_format("replay %s --trace %s --steps 4", write_case(ATTENTION),
                            test_write_file("azure.csv", trace, strlen(trace))));
    const double mean = (6 / 4.0 + 7 / 5.0 + 7 / 6.5 + 7 / 4.5) / 4;
    CHECK(fabs(json_real_value(json_object_get(report, "mean_makespan_over_bound")) - mean) <
          1e-12);
    CHECK(json_real_value(json_object_get(report, "worst_makespan_over_bound")) == 7 / 4.5);
}

#define MIXED                                                                                   \
    "{'op': 'Attention', 'platform': {'cube_cores': 2}, %s 'inputs': {"                         \
    "'query': {'dtype': 1, 'shape': [%s, 1, 8]}, 'key': {'dtype': 1, 'shape': [2, 16, 1, 8]}, " \
    "'value': {'dtype': 1, 'shape': [2, 16, 1, 8]}, 'kv_lengths': {'dtype': 3, 'shape': [2]}, " \
    "'query_starts': {'dtype': 'int64', 'shape': [3]}}, "                                       \
    "'outputs': [{'dtype': 1, 'shape': [%s, 1, 8]}], 'attrs': ["                                \
    "{'name': 'merge_cost', 'type': 'int', 'value': 1}, "                                       \
    "{'name': 'piece_cost', 'type': 'int', 'value': 0}, "                                       \
    "{'name': 'block_tokens', 'type': 'int', 'value': 1}]}"

/* With a budget of 6, the lengths are [6], then [8, 4], then [9, 8]; each is a tile of as many
 * blocks. The best costs are 3 + 1 and 6 + 1 with a cut, then 9; the bounds are 3, 6 and 8.5. */
TEST(prefills_run_in_chunks_beside_the_decodes)
{
    const char trace[] = "context_tokens,generated_tokens\n8,5\n";
    const char *path = test_write_file("one.csv", trace, strlen(trace));
    for (int named = 0; named < 2; named++) {
        const char *tokens = named ? "'tokens'" : "7";
        const char *command =
            test_format("replay %s --trace %s --steps 3",
                        write_case(test_format(MIXED, named ? "'extents': {'tokens': 7}," : "",
                                               tokens, tokens)),
                        path);
        const json_t *report = json_of(test_format("%s --token-budget 6", command));
        CHECK(fabs(real_at(report, "mean_cost_over_bound") - (4 / 3.0 + 7 / 6.0 + 9 / 8.5) / 3) <
              1e-12);
        CHECK(fabs(real_at(report, "worst_makespan_over_bound") - 9 / 8.5) < 1e-12);
        CHECK(integer_at(report, "prefill_tokens") == 16 &&
              integer_at(report, "decode_tokens") == 1);
        CHECK(integer_at(report, "mismatches") == 0 && integer_at(report, "host_waits") == 1);
        CHECK_EQ(integer_at(json_of(command), "token_budget"), 7);
        check_fails(test_format("%s --token-budget 8", command), 1, "it holds 7 tokens");
    }
    check_fails(test_format("replay examples/attention.json --trace %s --token-budget 1", path), 1,
                "needs a node with query_starts");
}

/* The case sets the room for 8 tokens, of 16 at the largest. */
TEST(a_named_extent_that_bounds_the_lengths_is_replayed_at_its_largest)
{
    static const char *const caches[][2] = {
        {"[2, 'room*4', 1, 8]", ""},
        {"[8, 4, 1, 8]", "'block_table': {'dtype': 3, 'shape': [2, 'room']},"}};
    const char trace[] = "context_tokens,generated_tokens\n15,3\n";
    for (size_t i = 0; i < 2; i++) {
        const char *text = test_format(
            "{'op': 'DecodeAttention', 'extents': {'room': {'largest': 4, 'value': 2}}, 'inputs': {"
            "'key': {'dtype': 1, 'shape': %s}, 'value': {'dtype': 1, 'shape': %s}, %s"
            "'query': {'dtype': 1, 'shape': [2, 1, 8]}, 'kv_lengths': {'dtype': 3, 'shape': [2]}},"
            "'outputs': [{'dtype': 1, 'shape': [2, 1, 8]}]}",
            caches[i][0], caches[i][0], caches[i][1]);
        const json_t *report =
            json_of(test_format("replay %s --trace %s --steps 3", write_case(text),
                                test_write_file("long.csv", trace, strlen(trace))));
        CHECK(integer_at(report, "max_tokens") == 16 && integer_at(report, "mismatches") == 0);
    }
}

TEST(a_long_replay_waits_once_for_each_window)
{
    const json_t *report = json_of(
        test_format("replay %s --trace examples/trace.csv --steps 2049", write_case(ATTENTION)));
    CHECK_EQ(integer_at(report, "steps"), 2049);
    CHECK_EQ(integer_at(report, "host_waits"), 3);
}

TEST(a_device_that_disagrees_with_the_host_fails_the_replay)
{
    const test_output output =
        test_shell("tilesink replay %s --trace examples/trace.csv --steps 5 --json --plugin %s",
                   write_case("{'nodes': [" ATTENTION ", {'op': 'ByProcess'}]}"),
                   test_build_path("plugins/scripted.so"));
    CHECK_EQ(output.status, 1);
    CHECK_CONTAINS(output.out, "\"mismatches\": 5");
    CHECK_CONTAINS(output.err, "first at step 1");
}

TEST(a_case_without_attention_is_refused)
{
    check_fails("replay examples/add.json --trace examples/trace.csv", 1, "has no such node");
}

TEST(progress_and_colour_are_for_terminals_only)
{
    const char *replay =
        "tilesink replay examples/attention.json --trace examples/trace.csv --steps 1100";
    CHECK_EQ(strlen(test_shell("%s", replay).err), 0);
    if (test_shell("script -qec true /dev/null </dev/null").status != 0) {
        test_skip("script(1) cannot provide a terminal");
    }
    const test_output watched = test_shell("TERM=xterm NO_COLOR= script -qec '%s; tilesink run "
                                           "examples/add.json' /dev/null </dev/null",
                                           replay);
    CHECK_CONTAINS(watched.out, "step 1024 of 1100");
    CHECK_CONTAINS(watched.out, "\033[0m");
}
