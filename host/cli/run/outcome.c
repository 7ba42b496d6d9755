#include "host/cli/run/outcome.h"

#include "host/instance/listing.h"
#include "layout/build/tensor.h"
#include "layout/walk/step.h"

/* The command's own, because a sequence of tensors may be left there. */
typedef struct workspace {
    uint64_t address;
    uint64_t bytes;
} workspace;

/* Twice: the first listing finds the sizes, and stops early if they are past the limit. */
static const cli_plan *list_plan(cli_session *session, uint32_t index, const char *op_type)
{
    const cli_args *args = session->args;
    const bool needs_rows = args->json || cli_has(args, "--svg") || cli_has(args, "--compute");
    cli_plan *plans = cli_pool_alloc(&session->pool, 2, sizeof *plans);
    for (int pass = 0; pass < 2 && !plans[1].is_too_large; pass++) {
        cli_plan *plan = &plans[pass];
        *plan = cli_plan_start(pass == 1 ? plans : NULL, &session->pool, pass == 1 && needs_rows);
        const tsink_status status =
            tsink_instance_list(session->instance, index, &plan->listing, &session->error);
        cli_must(session, status == TSINK_ERR_NOT_FOUND ? TSINK_OK : status);
        if (plan->mistake != NULL) {
            CLI_QUIT(session, "op \"%.100s\" lists its plan wrongly: %s", op_type, plan->mistake);
        }
        plans[1].is_too_large = plan->is_too_large;
    }
    return &plans[1];
}

static void read_node(cli_session *session, const cli_outcome *outcome, uint32_t index)
{
    cli_node_outcome *node = &outcome->nodes[index];
    tsink_result *result = &node->result;
    if (node->leader != index) {
        *result = outcome->nodes[node->leader].result;
        node->plan = outcome->nodes[node->leader].plan;
        return;
    }
    cli_must(session, tsink_instance_read(session->instance, index, result, &session->error));
    result->tiling_data = memcpy(cli_pool_alloc(&session->pool, 1, result->tiling_bytes),
                                 result->tiling_data, result->tiling_bytes);
    node->plan = list_plan(session, index, node->op_type);
}

static void supply_workspace(cli_session *session, const tsink_result *result, workspace *space)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < result->workspace_count; i++) {
        bytes = tsink_workspace_extend(&bytes, result->workspace_bytes[i]) ? bytes : UINT64_MAX;
    }
    if (space->address != 0 && bytes <= space->bytes) {
        return;
    }
    cli_must(session, tsink_device_free(session->device, space->address, &session->error));
    if (cli_allocate_filled(session, bytes, NULL, &space->address) != TSINK_OK) {
        tsink_error_prefix(&session->error, "the workspace: ");
        cli_quit(session);
    }
    space->bytes = bytes;
    cli_must(session, tsink_instance_set_workspace(session->instance, space->address, bytes,
                                                   &session->error));
}

/* UINT64_MAX stands for that or more. */
static void count_elements(cli_output *output)
{
    output->count = 1;
    for (uint32_t axis = 0; axis < output->rank; axis++) {
        if (!tsink_checked_mul(output->count, (uint64_t)output->shape[axis], &output->count)) {
            output->count = UINT64_MAX;
        }
    }
}

static const uint8_t *fetch(cli_session *session, uint64_t address, uint64_t bytes)
{
    void *data = cli_pool_alloc(&session->pool, 1, bytes);
    cli_must(session,
             tsink_device_copy_out(session->device, data, address, bytes, &session->error));
    return data;
}

static cli_output fetch_output(cli_session *session, const cli_tensor *tensor, uint32_t index)
{
    const tsink_tensor_spec *spec = tensor->spec;
    cli_output output = {tensor->port->name, spec->dtype, spec->rank, spec->shape, .index = index};
    uint64_t bytes = 0;
    cli_must(session, tsink_spec_data_bytes(spec, &bytes, &session->error));
    output.data = fetch(session, spec->address, bytes);
    count_elements(&output);
    return output;
}

/* All of workspace 0, as elements of `dtype`. */
static cli_output fetch_workspace(cli_session *session, const tsink_result *result,
                                  uint64_t address, int32_t dtype)
{
    const uint64_t bytes = result->workspace_count != 0 ? result->workspace_bytes[0] : 0;
    return (cli_output){.dtype = dtype,
                        .data = fetch(session, address, bytes),
                        .count = bytes * 8 / tsink_max(tsink_dtype_bits(dtype), 1)};
}

/* Adds the tensors of a table, which may be a plug-in's, to the node's outputs. */
static void cut_sequence(cli_session *session, cli_node_outcome *node, const cli_table *table,
                         cli_output whole)
{
    for (uint32_t i = 0; table->width != 0 && i < table->row_count; i++) {
        const int64_t *row = table->values + i * table->width;
        cli_output *piece = &node->outputs[node->output_count++];
        *piece = (cli_output){.dtype = whole.dtype,
                              .rank = (uint32_t)table->width - 1,
                              .shape = row + 1,
                              .data = whole.data,
                              .first = (uint64_t)row[0],
                              .index = i,
                              .is_piece = true};
        count_elements(piece);
        if (piece->count > whole.count - tsink_min(piece->first, whole.count)) {
            CLI_QUIT(session, "op \"%.100s\" lists tensor %" PRIu32 " outside its output",
                     node->op_type, i);
        }
    }
}

/* The pieces of a sequence stand in for output 0, and lie in the workspace if that has no data. */
static void fetch_outputs(cli_session *session, cli_node_outcome *node, uint32_t index,
                          const workspace *space)
{
    const cli_case_node *given = &session->file.given[index];
    const tsink_node *described = &session->file.nodes[index];
    const tsink_tensor_spec *first = described->output_count != 0 && described->outputs->count != 0
                                         ? described->outputs->tensors
                                         : NULL;
    const cli_table *sequence =
        given->tensor_count != 0 ? cli_plan_table(node->plan, "tensors") : NULL;
    const size_t most = given->tensor_count + (sequence != NULL ? sequence->row_count : 0);
    node->outputs = cli_pool_alloc(&session->pool, most, sizeof *node->outputs);
    if (sequence != NULL && (first == NULL || first->address == 0)) {
        cut_sequence(
            session, node, sequence,
            fetch_workspace(session, &node->result, space->address, given->tensors->spec->dtype));
    }
    for (uint32_t i = 0, outputs = 0; i < given->tensor_count; i++) {
        const cli_tensor *tensor = &given->tensors[i];
        outputs += tensor->is_output;
        if (!tensor->is_output || tensor->spec->address == 0) {
            continue;
        }
        const cli_output output = fetch_output(session, tensor, outputs - 1);
        if (sequence != NULL && tensor->spec == first) {
            cut_sequence(session, node, sequence, output);
        } else {
            node->outputs[node->output_count++] = output;
        }
    }
}

/* Copies the outputs right behind the node's kernels, before a later node reuses the memory. */
static void compute_node(cli_session *session, cli_node_outcome *node, uint32_t index,
                         workspace *space)
{
    supply_workspace(session, &node->result, space);
    if (tsink_instance_compute(session->instance, index, 1, &session->error) != TSINK_OK ||
        tsink_instance_wait(session->instance, NULL, &session->error) != TSINK_OK) {
        tsink_error_prefix(&session->error, "it tiles, but --compute fails: ");
        cli_quit(session);
    }
    fetch_outputs(session, node, index, space);
    if (node->output_count == 0 && node->plan->is_too_large) {
        CLI_QUIT(session, "the plan has more than %llu pieces, which --compute cannot list",
                 CLI_MAX_PIECES);
    }
}

/* A built-in chip's record points to its name. */
static const char *chip_name(const cli_session *session, const cli_chip *chip)
{
    return chip->name != NULL
               ? chip->name
               : TSINK_AT(const char, tsink_device_platform(session->device)->source);
}

cli_outcome cli_outcome_find(cli_session *session, bool compute)
{
    const tsink_preamble *root = tsink_instance_image(session->instance);
    const cli_case_node *given = session->file.given;
    const uint32_t count = tsink_root_node_count(root);
    const cli_outcome outcome = {
        given != NULL ? session->file.is_bundle : root->magic == TSINK_BUNDLE_MAGIC, count,
        cli_pool_alloc(&session->pool, count, sizeof *outcome.nodes)};
    for (uint32_t i = 0; i < session->file.document.extent_count; i++) {
        const cli_extent *extent = &session->file.document.extents[i];
        cli_must(session, tsink_instance_refresh(session->instance, extent->word, 1, &extent->value,
                                                 &session->error));
    }
    tsink_report report = {0};
    cli_must(session, tsink_instance_tile(session->instance, &session->error));
    if (tsink_instance_wait(session->instance, &report, &session->error) != TSINK_OK) {
        if (given == NULL && report.latest.code == TSINK_FAULT_NULL_ADDRESS) {
            tsink_error_prefix(&session->error,
                               "an image holds no refreshed value, so run its case instead: ");
        }
        cli_quit(session);
    }
    static const cli_plan no_plan;
    workspace space = {0};
    for (uint32_t i = 0; i < count; i++) {
        cli_node_outcome *node = &outcome.nodes[i];
        const tsink_walk at = tsink_walk_node(&(tsink_image){.data = (void *)root}, i);
        node->op_type = tsink_walk_follow(&at, at.info->op_type);
        node->op_name = tsink_walk_follow(&at, at.info->op_name);
        node->platform_name = given != NULL ? chip_name(session, &given[i].chip) : NULL;
        node->leader = tsink_root_leader(root, i);
        node->waits_for = compute ? 0 : at.header->stage_start;
        node->plan = &no_plan;
        if (compute && at.header->stage_start != 0) {
            cli_must(session, tsink_instance_tile_nodes(session->instance, i, 1, &session->error));
        }
        if (node->waits_for == 0) {
            read_node(session, &outcome, i);
        }
        if (compute) {
            compute_node(session, node, i, &space);
        }
    }
    cli_must(session, tsink_device_wait(session->device, &session->error));
    return outcome;
}
