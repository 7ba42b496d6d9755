#include "host/cli/read/case.h"

#include "host/cli/read/case_parts.h"
#include "host/operators/parse_cache.h"
#include "layout/build/node_info.h"
#include "layout/error.h"

#define DEFAULT_BASE 0x100000000ULL

#define CASE_NODE_KEYS                                                                  \
    CLI_NODE_KEYS, "platform", "tiling_capacity", "workspace_capacity", "compile_info", \
        "compile_info_hex"

static void read_addresses(const cli_field *field, bool is_bundle, tsink_placement *placement)
{
    const char *const *node_keys =
        CLI_KEYS("base", "compile_info", "platform_info", "tiling_data", "workspace");
    cli_check_keys(field, is_bundle ? CLI_KEYS("base") : node_keys);
    placement->base = cli_read_word(CLI_MEMBER(field, "base"), DEFAULT_BASE);
    placement->compile_info = cli_read_word(CLI_MEMBER(field, "compile_info"), 0);
    placement->platform_info = cli_read_word(CLI_MEMBER(field, "platform_info"), 0);
    placement->tiling_data = cli_read_word(CLI_MEMBER(field, "tiling_data"), 0);
    placement->workspace = cli_read_word(CLI_MEMBER(field, "workspace"), 0);
}

static void read_node(const cli_field *field, tsink_node *node, cli_case_node *given)
{
    const cli_field tiling = cli_member(field, "tiling_capacity");
    const cli_field workspace = cli_member(field, "workspace_capacity");
    cli_read_node(field, node);
    cli_read_platform(CLI_MEMBER(field, "platform"), &given->chip);
    node->platform = given->chip.platform;
    given->has_tiling_capacity = tiling.json != NULL;
    given->has_workspace_capacity = workspace.json != NULL;
    given->capacity.tiling_bytes = cli_read_word(&tiling, TSINK_DEFAULT_TILING_CAPACITY);
    given->capacity.workspace_bytes[0] = cli_read_word(&workspace, 0);
    node->compile_info =
        cli_read_hex(CLI_MEMBER(field, "compile_info_hex"), &node->compile_info_bytes);
    if (node->kernel != NULL && node->kernel->compile_json != NULL && node->compile_info != NULL) {
        cli_refuse(field, "give \"compile_info\" or \"compile_info_hex\", not both");
    }
}

/* `bindings` maps each name to its first tensor. A refreshed value stays out of the description. */
static void list_tensor(cli_case *file, json_t *bindings, cli_tensor tensor)
{
    tsink_tensor_spec *spec = tensor.spec;
    const json_t *first = json_object_get(bindings, spec->binding);
    tensor.first_bound = first != NULL ? (size_t)json_integer_value(first) : file->tensor_count;
    if (spec->binding != NULL) {
        json_object_set_new(bindings, spec->binding, json_integer((json_int_t)tensor.first_bound));
    }
    tensor.value = spec->value;
    tensor.value_bytes = spec->value_bytes;
    tensor.extents = spec->extents;
    if ((spec->flags & TSINK_TENSOR_REFRESH) != 0) {
        spec->value = NULL;
        spec->value_bytes = 0;
    }
    file->tensors[file->tensor_count++] = tensor;
    file->given[tensor.node].tensor_count++;
}

static void list_tensors(cli_case *file)
{
    json_t *bindings = json_object();
    file->tensors =
        cli_pool_alloc(&file->document.pool, file->document.tensors_read, sizeof(cli_tensor));
    for (uint32_t index = 0; index < file->node_count; index++) {
        const tsink_node *node = &file->nodes[index];
        file->given[index].tensors = file->tensors + file->tensor_count;
        for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
            cli_tensor tensor = {.node = index,
                                 .is_output = i >= node->input_count,
                                 .port = tsink_node_port(node, i)};
            for (uint32_t instance = 0; instance < tensor.port->count; instance++) {
                tensor.spec = (tsink_tensor_spec *)&tensor.port->tensors[instance];
                list_tensor(file, bindings, tensor);
            }
        }
    }
    json_decref(bindings);
}

static void read_case(const cli_field *root, cli_case *file)
{
    const cli_field list = cli_member(root, "nodes");
    cli_case_node defaults = {0};
    file->is_bundle = list.json != NULL;
    file->node_count = 1;
    file->nodes = cli_read_list(&list, TSINK_MAX_NODES, sizeof *file->nodes, &file->node_count);
    file->given = cli_keep(root, file->node_count, sizeof *file->given);
    cli_check_keys(root, file->is_bundle ? CLI_KEYS("nodes", "platform", "addresses", "extents")
                                         : CLI_KEYS(CASE_NODE_KEYS, "addresses", "extents"));
    cli_read_extents(CLI_MEMBER(root, "extents"));
    read_addresses(CLI_MEMBER(root, "addresses"),
                   file->is_bundle || file->document.extent_count != 0, &file->placement);
    if (!file->is_bundle) {
        read_node(root, file->nodes, file->given);
        return;
    }
    if (file->node_count == 0) {
        cli_refuse(&list, "a bundle needs at least one node");
    }
    cli_read_platform(CLI_MEMBER(root, "platform"), &defaults.chip);
    for (uint32_t i = 0; i < file->node_count; i++) {
        file->given[i] = defaults;
        cli_check_keys(CLI_ITEM(&list, i), CLI_KEYS(CASE_NODE_KEYS));
        read_node(CLI_ITEM(&list, i), &file->nodes[i], &file->given[i]);
    }
}

tsink_status cli_case_parse(const char *text, size_t bytes, cli_source source, cli_case *out_case,
                            tsink_error *error)
{
    *out_case = (cli_case){0};
    const cli_field root = cli_document_parse(text, bytes, source, &out_case->document, error);
    read_case(&root, out_case);
    if (cli_is_good(&root)) {
        list_tensors(out_case);
    }
    return error->status;
}

void cli_case_release(cli_case *file)
{
    cli_pool_release(&file->document.pool);
    json_decref(file->document.root);
}

void cli_error_at_node(tsink_error *error, const cli_case *file, uint32_t node)
{
    if (file->is_bundle) {
        tsink_error_prefix(error, "nodes[%u]: ", node);
    }
}

void cli_error_at_tensor(tsink_error *error, const cli_case *file, const cli_tensor *tensor)
{
    const tsink_node *node = &file->nodes[tensor->node];
    const tsink_port *port = tensor->port;
    tsink_error_prefix(error, port->name != NULL ? " (%.80s): " : ": ", port->name);
    if (port->count > 1) {
        tsink_error_prefix(error, ".tensors[%td]", tensor->spec - port->tensors);
    }
    tsink_error_prefix(error, "%s[%td]", tensor->is_output ? "outputs" : "inputs",
                       port - (tensor->is_output ? node->outputs : node->inputs));
    cli_error_at_node(error, file, tensor->node);
}
