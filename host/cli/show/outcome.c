/* Prints what `run` found, for people and as JSON. */
#include "host/cli/run/outcome.h"
#include "host/cli/json.h"
#include "host/cli/read/element.h"
#include "host/cli/text.h"
#include "layout/names.h"

#include <inttypes.h>

enum {
    SHOWN_OUTPUTS = 16,
    SHOWN_ELEMENTS = 8,
    SHOWN_BYTES = 32
};

static json_t *result_json(const tsink_result *result)
{
    json_t *sizes = json_array();
    for (uint32_t i = 0; i < result->workspace_count; i++) {
        json_array_append_new(sizes, cli_json_count(result->workspace_bytes[i]));
    }
    const uint32_t *block = result->simt_block;
    const uint32_t *grid = result->simt_grid;
    return json_pack("{so sI so so sb si sI sI sI s[III] s[III]}", "tiling_key",
                     cli_json_word(result->tiling_key), "block_dim", (json_int_t)result->block_dim,
                     "workspace_sizes", sizes, "tiling_data_hex",
                     cli_json_hex(result->tiling_data, result->tiling_bytes), "needs_atomic",
                     result->needs_atomic, "condition", result->condition, "schedule_mode",
                     (json_int_t)result->schedule_mode, "local_memory_bytes",
                     (json_int_t)result->local_memory_bytes, "aicpu_block_dim",
                     (json_int_t)result->aicpu_block_dim, "simt_block", (json_int_t)block[0],
                     (json_int_t)block[1], (json_int_t)block[2], "simt_grid", (json_int_t)grid[0],
                     (json_int_t)grid[1], (json_int_t)grid[2]);
}

static void print_result(const tsink_result *result)
{
    printf("tiling key 0x%" PRIx64 ", block dim %" PRIu32 ", tiling data %" PRIu64
           " bytes, workspace %" PRIu64,
           result->tiling_key, result->block_dim, result->tiling_bytes,
           result->workspace_count != 0 ? result->workspace_bytes[0] : 0);
    for (uint32_t i = 1; i < result->workspace_count; i++) {
        printf(" + %" PRIu64, result->workspace_bytes[i]);
    }
    puts(" bytes");
}

/* Bit by bit, because a piece of sub-byte elements can start within a byte. */
static void print_hex(const cli_output *tensor, uint64_t most_bytes)
{
    const uint64_t first = tensor->first * tsink_dtype_bits(tensor->dtype);
    const uint64_t bits = tensor->count * tsink_dtype_bits(tensor->dtype);
    for (uint64_t done = 0; done < bits && done / 8 < most_bytes; done += 8) {
        unsigned byte = 0;
        for (uint64_t bit = 0; bit < 8 && done + bit < bits; bit++) {
            const uint64_t at = first + done + bit;
            byte |= ((unsigned)tensor->data[at / 8] >> at % 8 & 1U) << bit;
        }
        printf("%02x", byte);
    }
    fputs(tsink_ceil_div(bits, 8) > most_bytes ? "..." : "", stdout);
}

static void print_elements(const cli_output *tensor, uint64_t most, size_t digits)
{
    const uint64_t width = tsink_dtype_bits(tensor->dtype) / 8;
    putchar('[');
    for (uint64_t i = 0; i < tensor->count && i < most; i++) {
        json_t *element =
            cli_element_json(tensor->dtype, tensor->data + (tensor->first + i) * width);
        fputs(i != 0 ? ", " : "", stdout);
        json_dumpf(element, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        json_decref(element);
    }
    fputs(tensor->count > most ? ", ...]" : "]", stdout);
}

static void print_shape(const cli_output *tensor)
{
    const cli_output axes = {
        .dtype = TSINK_DT_INT64, .data = (const void *)tensor->shape, .count = tensor->rank};
    print_elements(&axes, UINT64_MAX, 0);
}

/* Leaves the object open, so that long lists can be streamed into it. */
static void open_object(json_t *members)
{
    putchar('{');
    json_dumpf(members, stdout, JSON_ENSURE_ASCII | JSON_EMBED);
    json_decref(members);
}

static void print_output_json(const cli_output *tensor)
{
    printf("{\"dtype\": \"%s\", \"shape\": ", tsink_dtype_name(tensor->dtype));
    print_shape(tensor);
    if (cli_dtype_is_numeric(tensor->dtype)) {
        fputs(", \"value\": ", stdout);
        print_elements(tensor, UINT64_MAX, 17);
    } else {
        fputs(", \"value_hex\": \"", stdout);
        print_hex(tensor, UINT64_MAX);
        putchar('"');
    }
    putchar('}');
}

static void print_node_json(const cli_node_outcome *node, json_t *members)
{
    json_object_update_new(members, json_pack("{so so}", "op", cli_json_text(node->op_type), "name",
                                              cli_json_text(node->op_name)));
    json_object_update_new(members,
                           node->waits_for != 0
                               ? json_pack("{sI}", "waits_for", (json_int_t)node->waits_for - 1)
                               : result_json(&node->result));
    open_object(json_incref(members));
    json_object_set_new(members, "outputs", json_null());
    cli_plan_print_json(node->plan, members);
    json_decref(members);
    if (node->outputs != NULL) {
        fputs(", \"outputs\": [", stdout);
        for (uint64_t i = 0; i < node->output_count; i++) {
            fputs(i != 0 ? ", " : "", stdout);
            print_output_json(&node->outputs[i]);
        }
        putchar(']');
    }
    putchar('}');
}

void cli_outcome_print_json(const cli_outcome *outcome, const cli_session *session)
{
    json_t *place =
        json_pack("{so}", "machine", cli_json_text(tsink_device_machine(session->device)));
    if (!outcome->is_bundle) {
        print_node_json(outcome->nodes, place);
        putchar('\n');
        return;
    }
    open_object(place);
    fputs(", \"nodes\": [", stdout);
    for (uint32_t i = 0; i < outcome->node_count; i++) {
        fputs(i != 0 ? ", " : "", stdout);
        print_node_json(&outcome->nodes[i],
                        json_pack("{sI}", "leader", (json_int_t)outcome->nodes[i].leader));
    }
    puts("]}");
}

static void print_output(const cli_output *tensor)
{
    cli_print(stdout, tensor->name != NULL ? "%s %" PRIu32 " (%s)" : "%s %" PRIu32,
              tensor->is_piece ? "piece" : "output", tensor->index, tensor->name);
    fputs(", shape ", stdout);
    print_shape(tensor);
    fputs(": ", stdout);
    if (cli_dtype_is_numeric(tensor->dtype)) {
        print_elements(tensor, SHOWN_ELEMENTS, 6);
    } else {
        print_hex(tensor, SHOWN_BYTES);
    }
    putchar('\n');
}

static void print_outputs(const cli_node_outcome *node)
{
    for (size_t i = 0; i < node->output_count && i < SHOWN_OUTPUTS; i++) {
        print_output(&node->outputs[i]);
    }
    if (node->output_count > SHOWN_OUTPUTS) {
        printf("and %zu more; --json has them all\n", node->output_count - SHOWN_OUTPUTS);
    }
}

static void print_plan(const cli_node_outcome *node)
{
    const cli_plan *plan = node->plan;
    if (node->waits_for != 0) {
        printf("not tiled: it reads what node %" PRIu32 " writes, which takes --compute\n",
               node->waits_for - 1);
        return;
    }
    print_result(&node->result);
    if (plan->is_too_large) {
        printf("the plan has more than %llu pieces, and is not shown\n", CLI_MAX_PIECES);
    } else if (plan->table_count != 0) {
        cli_plan_summarise(stdout, plan, cli_put_text);
        putchar('\n');
        cli_plan_print_bars(plan);
    } else if (node->result.tiling_bytes != 0) {
        fputs("tiling data ", stdout);
        print_hex(&(cli_output){.dtype = TSINK_DT_UINT8,
                                .data = node->result.tiling_data,
                                .count = node->result.tiling_bytes},
                  SHOWN_BYTES);
        putchar('\n');
    }
}

static void print_title(const cli_node_outcome *node)
{
    cli_print(stdout, node->platform_name != NULL ? "%s \"%s\" for %s" : "%s \"%s\"", node->op_type,
              node->op_name, node->platform_name);
}

static void print_member(const cli_outcome *outcome, uint32_t index)
{
    const cli_node_outcome *node = &outcome->nodes[index];
    uint32_t followers = 0;
    for (uint32_t i = index + 1; i < outcome->node_count; i++) {
        followers += outcome->nodes[i].leader == index;
    }
    printf("\nnode %" PRIu32 ": ", index);
    print_title(node);
    if (node->leader != index) {
        printf(", with the plan of node %" PRIu32, node->leader);
    } else if (followers != 0) {
        printf(", whose plan serves %" PRIu32 " more node%s", followers, cli_plural(followers));
    }
    putchar('\n');
}

void cli_outcome_print(const cli_outcome *outcome, const cli_session *session)
{
    if (outcome->is_bundle) {
        printf("A bundle of %" PRIu32 " node%s", outcome->node_count,
               cli_plural(outcome->node_count));
    } else {
        print_title(outcome->nodes);
    }
    cli_print_place(session);
    for (uint32_t i = 0; i < outcome->node_count; i++) {
        const cli_node_outcome *node = &outcome->nodes[i];
        if (outcome->is_bundle && (node->leader == i || node->outputs != NULL)) {
            print_member(outcome, i);
        }
        if (node->leader == i) {
            print_plan(node);
        }
        print_outputs(node);
    }
}
