#include "host/cli/json.h"
#include "host/cli/run/session.h"
#include "host/cli/text.h"

#include <inttypes.h>

static json_t *steps_json(const tsink_lowered *lowered)
{
    json_t *steps = json_array();
    const tsink_context *step = NULL;
    for (uint32_t i = 0; (step = tsink_lowered_step(lowered, i)) != NULL; i++) {
        json_array_append_new(steps, json_pack("{ss so so}", "kernel", tsink_kernel_type(step),
                                               "node", cli_json_text(tsink_op_name(step)), "op",
                                               cli_json_text(tsink_op_type(step))));
    }
    return steps;
}

/* Under the keys that `run` gives them. */
static json_t *outputs_json(const tsink_lowered_outputs *outputs)
{
    json_t *values = json_pack("{sI}", "stream", (json_int_t)outputs->stream);
    for (uint32_t i = 0; i < outputs->count; i++) {
        const tsink_tensor_memory *memory = &outputs->tensors[i]->data;
        const void *data = TSINK_AT(const void, memory->address);
        if (i == TSINK_OP_TILING_DATA) {
            json_object_set_new(values, "tiling_bytes", cli_json_count(memory->bytes));
            json_object_set_new(values, "tiling_data_hex", cli_json_hex(data, memory->bytes));
        } else if (i == TSINK_OP_TILING_KEY) {
            json_object_set_new(values, "tiling_key", cli_json_word(*(const uint64_t *)data));
        } else if (i == TSINK_OP_TILING_BLOCK_DIM) {
            json_object_set_new(values, "block_dim", json_integer(*(const uint32_t *)data));
        } else {
            json_object_set_new(values, "tiling_condition", json_integer(*(const int32_t *)data));
        }
    }
    return values;
}

static void print_report(const tsink_lowered *lowered, json_t *values)
{
    const tsink_context *step = NULL;
    for (uint32_t i = 0; (step = tsink_lowered_step(lowered, i)) != NULL; i++) {
        cli_print(stdout, "%" PRIu32 ". %-14s %s (%s)\n", i + 1, tsink_kernel_type(step),
                  tsink_op_name(step), tsink_op_type(step));
    }
    fputs(values != NULL ? "\n" : "", stdout);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(values, key, value)
    {
        if (json_is_string(value)) {
            printf("%-17s %s\n", key, json_string_value(value));
        } else {
            printf("%-17s %" JSON_INTEGER_FORMAT "\n", key, json_integer_value(value));
        }
    }
}

static int run(const cli_args *args)
{
    cli_session session;
    cli_session_open(&session, args);
    tsink_error *error = &session.error;
    const cli_field root = cli_document_parse(session.inputs->data, session.inputs->bytes,
                                              session.source, &session.file.document, error);
    const tsink_graph graph = cli_read_graph(&root);
    cli_must(&session, error->status);
    cli_must(&session, tsink_lower(&graph, cli_text(args, "--node", NULL), session.cache,
                                   &session.lowered, error));
    json_t *values = NULL;
    if (cli_has(args, "--run")) {
        tsink_lowered_outputs outputs;
        cli_must(&session, tsink_lowered_run(session.lowered, NULL, 0, &outputs, error));
        values = outputs_json(&outputs);
    }
    if (args->json) {
        json_t *report = json_pack("{so}", "steps", steps_json(session.lowered));
        json_object_update(report, values);
        cli_json_print(report);
    } else {
        print_report(session.lowered, values);
    }
    json_decref(values);
    return cli_session_close(&session);
}

const cli_command cli_lower = {
    .name = "lower",
    .summary = "Lower a graph's OpTiling node to host kernels",
    .details = "Prints the steps that tile the node named by its tiling_node attribute.",
    .example = "lower examples/graphs/op_tiling.json --run",
    .operands = {"GRAPH"},
    .options = {{.name = "--run", .help = "run the steps, and print the results"},
                {.name = "--node",
                 .value = "NAME",
                 .help = "the OpTiling node, if there are several"},
                {CLI_PLATFORM_OPTION},
                {CLI_PLUGIN_OPTION}},
    .run = run,
};
