#include "host/graph/graph.h"

#include "host/graph/builtin.h"
#include "host/operators/parse_cache_private.h"
#include "layout/build/node_info.h"
#include "layout/build/tensor.h"
#include "layout/names.h"

/* As in tsink_tiling_kernels. */
enum {
    INFER_SHAPE,
    TILING,
    TILING_OUTPUTS,
    STEP_COUNT
};

/* A node with its edges followed, and without what only a device could use. */
typedef struct local_node {
    tsink_node node;
    tsink_tensor_spec *tensors; /* Inputs, then outputs. It starts the node's one allocation. */
    const tsink_tensor_spec *described; /* The inputs as the graph has them. */
    uint32_t inputs;
    uint32_t outputs;
} local_node;

struct tsink_lowered {
    local_node op_tiling;
    local_node target; /* Each run rewrites its inputs. */
    uint32_t stream;
    tsink_runner *runner;
    tsink_context *steps[STEP_COUNT];
};

typedef struct search {
    const char *name; /* Null: any OpTiling node. */
    const tsink_graph_node *found;
    const tsink_graph *found_in;
} search;

static const char *graph_name(const tsink_graph *graph)
{
    return graph->name != NULL ? graph->name : "unnamed";
}

static bool is_op_tiling(const tsink_node *node)
{
    return strcmp(node->op_type, "OpTiling") == 0;
}

static tsink_status visit(const tsink_graph *graph, const tsink_graph_node *item, search *wanted,
                          tsink_error *error)
{
    if (item->node.op_type == NULL || (item->subgraphs == NULL && item->subgraph_count != 0) ||
        (item->edges == NULL && item->edge_count != 0) ||
        (item->reserved[0] | item->reserved[1]) != 0) {
        return TSINK_FAIL(
            error, TSINK_ERR_INVALID,
            "node %td of graph \"%.64s\" has no op type, a null list with a count, or "
            "reserved fields that are not zero",
            item - graph->nodes, graph_name(graph));
    }
    if (wanted->name != NULL ? strcmp(tsink_node_name(&item->node), wanted->name) != 0
                             : !is_op_tiling(&item->node)) {
        return TSINK_OK;
    }
    if (wanted->found == NULL) {
        *wanted = (search){wanted->name, item, graph};
        return TSINK_OK;
    }
    return wanted->name == NULL
               ? TSINK_FAIL(
                     error, TSINK_ERR_INVALID,
                     "\"%.64s\" and \"%.64s\" are both OpTiling nodes; name the one to lower",
                     tsink_node_name(&wanted->found->node), tsink_node_name(&item->node))
               : TSINK_FAIL(error, TSINK_ERR_INVALID,
                            "two nodes are named \"%.64s\", in graphs \"%.64s\" and \"%.64s\"",
                            wanted->name, graph_name(wanted->found_in), graph_name(graph));
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static tsink_status walk(const tsink_graph *graph, uint32_t depth, search *wanted,
                         tsink_error *error)
{
    tsink_status status = TSINK_STEPS(
        TSINK_REQUIRE(depth <= TSINK_MAX_GRAPH_DEPTH, error, TSINK_ERR_LIMIT,
                      "graph \"%.64s\" is nested %" PRIu32 " deep; the limit is %d",
                      graph_name(graph), depth, TSINK_MAX_GRAPH_DEPTH),
        TSINK_REQUIRE(graph->nodes != NULL || graph->node_count == 0, error, TSINK_ERR_INVALID,
                      "graph \"%.64s\": nodes is null, but node_count is %" PRIu32,
                      graph_name(graph), graph->node_count));
    for (uint32_t i = 0; status == TSINK_OK && i < graph->node_count; i++) {
        const tsink_graph_node *item = &graph->nodes[i];
        status = visit(graph, item, wanted, error);
        for (uint32_t inner = 0; status == TSINK_OK && inner < item->subgraph_count; inner++) {
            status = walk(&item->subgraphs[inner], depth + 1, wanted, error);
        }
    }
    return status;
}

static tsink_status find_node(const tsink_graph *root, const char *name,
                              const tsink_graph_node **out_node, tsink_error *error)
{
    search wanted = {.name = name};
    const tsink_status status = walk(root, 0, &wanted, error);
    *out_node = wanted.found;
    return TSINK_STEPS(
        status,
        TSINK_REQUIRE(wanted.found != NULL, error, TSINK_ERR_NOT_FOUND,
                      name == NULL ? "the graph has no OpTiling node"
                                   : "no node of the graph or its subgraphs is named \"%.64s\"",
                      name));
}

static tsink_status follow_edge(const tsink_edge *edge, uint32_t input, tsink_tensor_spec *tensor,
                                tsink_error *error)
{
    const tsink_node *source = &edge->node->node;
    const tsink_port *port = source->outputs != NULL && edge->output < source->output_count
                                 ? &source->outputs[edge->output]
                                 : NULL;
    if (port == NULL || port->tensors == NULL || edge->instance >= port->count) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "edge %" PRIu32 ": node \"%.64s\" has no output %" PRIu32
                          " with a tensor %" PRIu32,
                          input, source->op_type != NULL ? tsink_node_name(source) : "",
                          edge->output, edge->instance);
    }
    *tensor = port->tensors[edge->instance];
    return TSINK_OK;
}

static void copy_ports(const tsink_port *ports, uint32_t count, tsink_port *to,
                       tsink_tensor_spec *tensors)
{
    for (uint32_t port = 0; port < count; port++) {
        to[port] = (tsink_port){ports[port].name, tensors, ports[port].count};
        for (uint32_t i = 0; i < ports[port].count; i++) {
            *tensors++ = ports[port].tensors[i];
        }
    }
}

static tsink_status localise(const tsink_graph_node *item, local_node *local, tsink_error *error)
{
    const tsink_node *node = &item->node;
    tsink_node_sizes sizes;
    tsink_status status = TSINK_STEPS(
        tsink_node_measure(node, &sizes, error),
        TSINK_REQUIRE(item->edge_count <= TSINK_MAX_TENSORS, error, TSINK_ERR_LIMIT,
                      "%" PRIu32 " edges; the limit is %d", item->edge_count, TSINK_MAX_TENSORS));
    if (status != TSINK_OK) {
        return status;
    }
    const uint32_t inputs = (uint32_t)tsink_max(sizes.inputs, item->edge_count);
    const uint32_t input_ports = node->input_count + inputs - sizes.inputs;
    tsink_tensor_spec *tensors =
        tsink_alloc(1, (2 * inputs + sizes.outputs) * sizeof *tensors +
                           (input_ports + node->output_count) * sizeof(tsink_port));
    if (tensors == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    tsink_tensor_spec *described = tensors + inputs + sizes.outputs;
    tsink_port *ports = (tsink_port *)(described + inputs);
    *local = (local_node){*node, tensors, described, inputs, sizes.outputs};
    local->node.inputs = ports;
    local->node.input_count = input_ports;
    local->node.outputs = ports + input_ports;
    copy_ports(node->inputs, node->input_count, ports, tensors);
    copy_ports(node->outputs, node->output_count, ports + input_ports, tensors + inputs);
    for (uint32_t i = 0; status == TSINK_OK && i < item->edge_count; i++) {
        if (i >= sizes.inputs) {
            ports[node->input_count + i - sizes.inputs] = (tsink_port){NULL, &tensors[i], 1};
        }
        status = item->edges[i].node != NULL
                     ? follow_edge(&item->edges[i], i, &tensors[i], error)
                     : TSINK_REQUIRE(i < sizes.inputs, error, TSINK_ERR_INVALID,
                                     "input %" PRIu32 " has neither an edge nor a description", i);
    }
    for (tsink_tensor_spec *tensor = tensors; tensor < described; tensor++) {
        tensor->flags &= ~(uint32_t)TSINK_TENSOR_REFRESH;
        tensor->address = tensor->record_address = 0;
        tensor->record = NULL;
    }
    memcpy(described, tensors, inputs * sizeof *tensors);
    return TSINK_STEPS(status, tsink_node_measure(&local->node, &sizes, error));
}

static tsink_status read_target_name(const tsink_node *node, const char **out_name,
                                     tsink_error *error)
{
    for (uint32_t i = 0; i < node->attr_count; i++) {
        const tsink_attr_spec *attr = &node->attrs[i];
        if (attr->kind == TSINK_ATTR_STRING &&
            (attr->name != NULL ? strcmp(attr->name, "tiling_node") == 0 : i == 0)) {
            *out_name = attr->value.string;
            return TSINK_REQUIRE(attr->value.string[0] != '\0', error, TSINK_ERR_INVALID,
                                 "its attribute tiling_node is empty");
        }
    }
    return TSINK_FAIL(error, TSINK_ERR_INVALID, "it has no string attribute tiling_node");
}

static tsink_status read_target(const tsink_graph_node *item, const tsink_registry *registry,
                                tsink_lowered *lowered, tsink_error *error)
{
    local_node *target = &lowered->target;
    const uint32_t given = lowered->op_tiling.inputs;
    const tsink_operator *op = NULL;
    const tsink_status status = TSINK_STEPS(
        TSINK_REQUIRE(item->kernel != NULL, error, TSINK_ERR_INVALID,
                      "it has no compiled kernel to tile for"),
        tsink_registry_find(registry, item->node.op_type, &op, error),
        localise(item, target, error),
        TSINK_REQUIRE(op->infer_shapes != NULL || target->outputs == 0, error, TSINK_ERR_INVALID,
                      "%.64s has no shape inference", op->type),
        TSINK_REQUIRE(given == 0 || given == target->inputs, error, TSINK_ERR_INVALID,
                      "it has %" PRIu32 " input tensors, but the OpTiling node has %" PRIu32,
                      target->inputs, given));
    if (status != TSINK_OK) {
        tsink_error_prefix(error, "target \"%.64s\": ", tsink_node_name(&item->node));
    }
    return status;
}

static tsink_status add_steps(tsink_lowered *lowered, const tsink_registry *registry,
                              const tsink_kernel_facts *facts, tsink_error *error)
{
    const uint32_t declared = lowered->op_tiling.outputs;
    tsink_chain_spec inputs[] = {{.data = TSINK_ADDRESS(lowered->runner)},
                                 {.data = TSINK_ADDRESS(&lowered->target.node)},
                                 {.data = TSINK_ADDRESS(facts)}};
    tsink_context_spec spec = {.node = &lowered->target.node,
                               .registry = registry,
                               .inputs = inputs,
                               .input_count = 3,
                               .output_count = 1};
    for (int step = 0; step < STEP_COUNT; step++) {
        spec.kernel = &tsink_tiling_kernels[step];
        if (step == TILING_OUTPUTS) {
            spec.node = &lowered->op_tiling.node;
            spec.inputs = &inputs[1];
            spec.input_count = 1;
            spec.output_count = declared != 0 ? declared : TSINK_OP_TILING_OUTPUTS;
        }
        const tsink_status status = tsink_context_create(&spec, &lowered->steps[step], error);
        if (status != TSINK_OK) {
            return status;
        }
        inputs[1] = (tsink_chain_spec){.link = tsink_output_chain(lowered->steps[step], 0)};
    }
    return TSINK_OK;
}

static tsink_status lower(const tsink_graph *root, const tsink_graph_node *item,
                          tsink_parse_cache *cache, tsink_lowered *lowered, tsink_error *error)
{
    const tsink_registry *registry = cache != NULL ? tsink_parse_cache_registry(cache) : NULL;
    const tsink_graph_node *target = NULL;
    const char *target_name = NULL;
    lowered->stream = item->stream;
    return TSINK_STEPS(TSINK_REQUIRE(is_op_tiling(&item->node), error, TSINK_ERR_INVALID,
                                     "its op type is %.64s, not OpTiling", item->node.op_type),
                       localise(item, &lowered->op_tiling, error),
                       TSINK_REQUIRE(lowered->op_tiling.outputs <= TSINK_OP_TILING_OUTPUTS, error,
                                     TSINK_ERR_LIMIT, "it has %" PRIu32 " outputs; the limit is %d",
                                     lowered->op_tiling.outputs, TSINK_OP_TILING_OUTPUTS),
                       read_target_name(&item->node, &target_name, error),
                       find_node(root, target_name, &target, error),
                       read_target(target, registry, lowered, error),
                       tsink_runner_create(cache, &lowered->runner, error),
                       add_steps(lowered, registry, target->kernel, error));
}

tsink_status tsink_lower(const tsink_graph *root, const char *name, tsink_parse_cache *cache,
                         tsink_lowered **out_lowered, tsink_error *error)
{
    const tsink_graph_node *op_tiling = NULL;
    tsink_status status = TSINK_STEPS(TSINK_NEED(root, error), TSINK_NEED(out_lowered, error),
                                      find_node(root, name, &op_tiling, error));
    if (status != TSINK_OK) {
        return status;
    }
    tsink_lowered *lowered = tsink_alloc(1, sizeof *lowered);
    status = lowered != NULL ? lower(root, op_tiling, cache, lowered, error)
                             : TSINK_OUT_OF_MEMORY(error);
    if (status != TSINK_OK) {
        tsink_error_prefix(error, "node \"%.64s\": ", tsink_node_name(&op_tiling->node));
        tsink_lowered_destroy(lowered);
        return status;
    }
    *out_lowered = lowered;
    return TSINK_OK;
}

void tsink_lowered_destroy(tsink_lowered *lowered)
{
    if (lowered == NULL) {
        return;
    }
    for (int step = STEP_COUNT; step-- > 0;) {
        tsink_context_destroy(lowered->steps[step]);
    }
    tsink_runner_destroy(lowered->runner);
    tsink_free(lowered->target.tensors);
    tsink_free(lowered->op_tiling.tensors);
    tsink_free(lowered);
}

const tsink_context *tsink_lowered_step(const tsink_lowered *lowered, uint32_t index)
{
    return lowered != NULL && index < STEP_COUNT ? lowered->steps[index] : NULL;
}

static tsink_status merge_input(const tsink_tensor_spec *given, const tsink_tensor_spec *described,
                                tsink_tensor_spec *out_input, tsink_error *error)
{
    const tsink_tensor_spec shape = {.rank = given->rank, .shape = given->shape};
    const tsink_status status = tsink_spec_check(&shape, 0, error);
    if (status != TSINK_OK) {
        return status;
    }
    const bool has_data = given->value != NULL || given->address != 0;
    const bool reshaped = !tsink_same_shape(given, described);
    const tsink_tensor_layout *layout = described->layout;
    if (has_data && given->dtype != described->dtype) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "its data is %s, but the target takes %s",
                          tsink_dtype_name(given->dtype), tsink_dtype_name(described->dtype));
    }
    if (reshaped && given->layout == NULL && layout != NULL &&
        (layout->origin_shape != NULL || layout->strides != NULL)) {
        return TSINK_FAIL(
            error, TSINK_ERR_INVALID,
            "the target's origin shape or strides do not fit a new shape; give them too");
    }
    const tsink_tensor_spec *data = has_data || reshaped ? given : described;
    *out_input = (tsink_tensor_spec){.dtype = described->dtype,
                                     .rank = given->rank,
                                     .shape = given->shape,
                                     .layout = given->layout != NULL ? given->layout : layout,
                                     .address = data->address,
                                     .value = data->value,
                                     .value_bytes = data->value_bytes};
    return TSINK_OK;
}

tsink_status tsink_lowered_run(tsink_lowered *lowered, const tsink_tensor_spec *inputs,
                               uint32_t input_count, tsink_lowered_outputs *out_outputs,
                               tsink_error *error)
{
    if (lowered == NULL || out_outputs == NULL) {
        return TSINK_NULL_ARGUMENT(error, lowered == NULL ? "lowered" : "out_outputs");
    }
    local_node *target = &lowered->target;
    if (inputs == NULL) {
        inputs = lowered->op_tiling.inputs != 0 ? lowered->op_tiling.described : target->described;
    } else if (input_count != target->inputs) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "%" PRIu32 " inputs are given, but the target \"%.64s\" has %" PRIu32,
                          input_count, tsink_node_name(&target->node), target->inputs);
    }
    for (uint32_t i = 0; i < target->inputs; i++) {
        const tsink_status status =
            merge_input(&inputs[i], &target->described[i], &target->tensors[i], error);
        if (status != TSINK_OK) {
            tsink_error_prefix(error, "input %" PRIu32 ": ", i);
            return status;
        }
    }
    for (int step = 0; step < STEP_COUNT; step++) {
        const tsink_status status = tsink_context_run(lowered->steps[step], error);
        if (status != TSINK_OK) {
            return status;
        }
    }
    const tsink_context *last = lowered->steps[TILING_OUTPUTS];
    *out_outputs =
        (tsink_lowered_outputs){.count = (uint32_t)last->output_slots, .stream = lowered->stream};
    for (uint32_t i = 0; i < out_outputs->count; i++) {
        out_outputs->tensors[i] = TSINK_AT(const tsink_tensor, tsink_output_chain(last, i)->data);
    }
    return TSINK_OK;
}
