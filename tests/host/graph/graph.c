#include "host/graph/graph.h"

#include "host/runner/runner_private.h"
#include "tests/host/counted_heap.h"
#include "tests/support/nodes.h"
#include "tests/support/test.h"

#include <string.h>

/* root { If { then { Data..., OpTiling }, else { While { body { attention } } } } } */
static struct {
    tsink_attr_spec tiling_node;
    tsink_edge edges[4];
    tsink_graph_node then_nodes[2];
    tsink_graph_node target;
    tsink_graph_node loop;
    tsink_graph_node branch;
    tsink_graph body;
    tsink_graph branches[2];
    tsink_graph root;
} graph;
#define OP_TILING graph.then_nodes[1]

static const int32_t first_lengths[] = {300, 5};
static const tsink_kernel_facts facts = {.name = "attention_fp16"};
static const tsink_node data = {
    "Data", "data",
    OUTPUTS(PORT("q", FLOAT16, SHAPE(2, 8, 64)), PORT("kv", FLOAT16, SHAPE(2, 512, 2, 64)),
            PORT("lengths", INT32, SHAPE(2), .value = first_lengths, .value_bytes = 8))};
static const tsink_node attention = {
    "DecodeAttention", "attention",
    INPUTS(PORT("query", FLOAT16, SHAPE(-1, 8, 64)), PORT("key", FLOAT16, SHAPE(-1, -1, 2, 64)),
           PORT("value", FLOAT16, SHAPE(-2)), PORT("kv_lengths", INT32, SHAPE(-1), REFRESHED),
           ABSENT("block_table")),
    OUTPUTS(PORT("out", FLOAT16, SHAPE(-2))), ATTRS(INT_ATTR("block_tokens", 64))};

static void make_graph(void)
{
    const tsink_graph_node *source = &graph.then_nodes[0];
    graph.tiling_node =
        (tsink_attr_spec){"tiling_node", TSINK_ATTR_STRING, 0, {.string = "attention"}};
    memcpy(graph.edges,
           (tsink_edge[]){{source, 0, 0}, {source, 1, 0}, {source, 1, 0}, {source, 2, 0}},
           sizeof graph.edges);
    graph.then_nodes[0] = (tsink_graph_node){.node = data};
    OP_TILING =
        (tsink_graph_node){{"OpTiling", "tiler", .attrs = &graph.tiling_node, .attr_count = 1},
                           .edges = graph.edges,
                           .edge_count = 4,
                           .stream = 3};
    graph.target = (tsink_graph_node){attention, &facts, .stream = 1};
    graph.body = (tsink_graph){"body", &graph.target, 1};
    graph.loop =
        (tsink_graph_node){{.op_type = "While"}, .subgraphs = &graph.body, .subgraph_count = 1};
    graph.branches[0] = (tsink_graph){"then", graph.then_nodes, 2};
    graph.branches[1] = (tsink_graph){"else", &graph.loop, 1};
    graph.branch =
        (tsink_graph_node){{.op_type = "If"}, .subgraphs = graph.branches, .subgraph_count = 2};
    graph.root = (tsink_graph){"root", &graph.branch, 1};
}

static tsink_lowered *lowered;
static tsink_lowered_outputs outputs;

static void destroy_lowered(void *object)
{
    tsink_lowered_destroy(object);
}

static void destroy_runner(void *object)
{
    tsink_runner_destroy(object);
}

static tsink_status lower(const char *name)
{
    lowered = NULL;
    const tsink_status status = tsink_lower(&graph.root, name, NULL, &lowered, &test_error);
    test_defer(destroy_lowered, lowered);
    return status;
}

static void check_tensor(int index, int32_t dtype, const void *expected, uint64_t bytes)
{
    const tsink_tensor *tensor = outputs.tensors[index];
    CHECK_EQ(tensor->dtype, dtype);
    CHECK_EQ(tensor->shape.storage.rank, index == 0);
    CHECK_EQ(tensor->shape.origin.dims[0], index == 0 ? bytes : 0);
    CHECK_EQ(tensor->data.bytes, bytes);
    CHECK_EQ(tensor->data.placement, TSINK_ON_HOST);
    CHECK(memcmp(TSINK_AT(void, tensor->data.address), expected, bytes) == 0);
}

/* Against a runner that is told the output's shape. */
static void check_outputs(tsink_runner *runner, const tsink_tensor_spec *inputs)
{
    const int64_t shape[] = {inputs[0].shape[0], 8, inputs[2].shape[3]};
    const tsink_node node = {"DecodeAttention",
                             INPUTS({NULL, &inputs[0], 1}, {NULL, &inputs[1], 1},
                                    {NULL, &inputs[2], 1}, {NULL, &inputs[3], 1}),
                             OUTPUTS(PORT("out", FLOAT16, .shape = shape, .rank = 3)),
                             ATTRS(INT_ATTR("block_tokens", 64))};
    tsink_runner_result result;
    const tsink_result *expected = &result.tiling;
    CHECK_OK(tsink_runner_tile(runner, &node, &facts, &result, &test_error));
    CHECK_EQ(outputs.count, 4);
    CHECK_EQ(outputs.stream, 3);
    check_tensor(0, TSINK_DT_UINT8, expected->tiling_data, expected->tiling_bytes);
    check_tensor(1, TSINK_DT_UINT64, &expected->tiling_key, 8);
    check_tensor(2, TSINK_DT_UINT32, &expected->block_dim, 4);
    check_tensor(3, TSINK_DT_INT32, &expected->condition, 4);
}

TEST(a_target_in_another_subgraph_gives_the_runners_results_through_100_shapes)
{
    const uint64_t *allocations = heap_count_allocations();
    tsink_runner *runner = NULL;
    make_graph();
    CHECK_OK(tsink_runner_create(NULL, &runner, &test_error));
    test_defer(destroy_runner, runner);
    CHECK_OK(lower("tiler"));
    CHECK_OK(tsink_lowered_run(lowered, NULL, 0, &outputs, &test_error));
    check_outputs(runner,
                  (tsink_tensor_spec[]){*data.outputs[0].tensors, *data.outputs[1].tensors,
                                        *data.outputs[1].tensors, *data.outputs[2].tensors});
    const uint64_t warm = *allocations;
    for (int run = 0; run < 100; run++) {
        const int64_t batch = test_between(1, 32);
        const int64_t tokens = test_between(1, 5000);
        const int64_t width = 32 * test_between(1, 4);
        int32_t lengths[32];
        for (int64_t i = 0; i < batch; i++) {
            lengths[i] = (int32_t)test_between(0, tokens);
        }
        const tsink_tensor_spec inputs[] = {
            {TSINK_DT_FLOAT16, SHAPE(batch, 8, 64)},
            {TSINK_DT_FLOAT16, SHAPE(batch, tokens, 2, 64)},
            {TSINK_DT_FLOAT16, SHAPE(batch, tokens, 2, width)},
            {TSINK_DT_INT32, SHAPE(batch), .address = TSINK_ADDRESS(lengths)}};
        CHECK_OK(tsink_lowered_run(lowered, inputs, 4, &outputs, &test_error));
        check_outputs(runner, inputs);
    }
    CHECK_EQ(*allocations, warm);
}

TEST(the_steps_are_registered_kernels_and_the_tensors_are_no_copies)
{
    const char *types[] = {"InferShape", "Tiling", "TilingOutputs"};
    const tsink_port two[] = {PORT("data", UINT8, SHAPE(-1)), PORT("key", UINT64, .rank = 0)};
    make_graph();
    OP_TILING.node.outputs = two;
    OP_TILING.node.output_count = 2;
    CHECK_OK(lower(NULL));
    for (uint32_t i = 0; i < 3; i++) {
        CHECK(strcmp(tsink_kernel_type(tsink_lowered_step(lowered, i)), types[i]) == 0);
    }
    CHECK(tsink_lowered_step(lowered, 3) == NULL);
    CHECK_OK(tsink_lowered_run(lowered, NULL, 0, &outputs, &test_error));
    const tsink_runner_result *result =
        TSINK_AT(tsink_runner_result, tsink_output_chain(tsink_lowered_step(lowered, 1), 0)->data);
    CHECK(outputs.count == 2 && outputs.tensors[2] == NULL);
    CHECK_EQ(outputs.tensors[0]->data.address, TSINK_ADDRESS(result->tiling.tiling_data));
    CHECK_EQ(outputs.tensors[1]->data.address, TSINK_ADDRESS(&result->tiling.tiling_key));
}

static void check_refused(tsink_status status, const char *message)
{
    CHECK_FAILS(lower(NULL), status, message);
    CHECK(lowered == NULL);
    make_graph();
}

TEST(a_graph_that_cannot_be_lowered_is_refused_by_name)
{
    const tsink_port five = {"all", test_alloc(5 * sizeof(tsink_tensor_spec)), 5};
    make_graph();
    CHECK_FAILS(lower("nobody"), TSINK_ERR_NOT_FOUND, "is named \"nobody\"");
    CHECK_FAILS(lower("attention"), TSINK_ERR_INVALID, "is DecodeAttention, not OpTiling");
    graph.tiling_node.value.string = "";
    check_refused(TSINK_ERR_INVALID, "node \"tiler\": its attribute tiling_node is empty");
    graph.tiling_node.name = "target";
    check_refused(TSINK_ERR_INVALID, "no string attribute tiling_node");
    graph.tiling_node.value.string = "gone";
    check_refused(TSINK_ERR_NOT_FOUND, "no node of the graph or its subgraphs is named \"gone\"");
    OP_TILING.node.outputs = &five;
    OP_TILING.node.output_count = 1;
    check_refused(TSINK_ERR_LIMIT, "it has 5 outputs; the limit is 4");
    graph.target.kernel = NULL;
    check_refused(TSINK_ERR_INVALID, "target \"attention\": it has no compiled kernel");
    graph.target.node.op_type = "Unknown";
    check_refused(TSINK_ERR_NOT_FOUND, "\"Unknown\"");
    graph.branch.node.op_name = "attention";
    check_refused(TSINK_ERR_INVALID, "named \"attention\", in graphs \"root\" and \"body\"");
    graph.loop.node.op_type = "OpTiling";
    check_refused(TSINK_ERR_INVALID, "are both OpTiling nodes");
    graph.branches[0].node_count = 1;
    check_refused(TSINK_ERR_NOT_FOUND, "no OpTiling node");
    OP_TILING.edge_count = 3;
    check_refused(TSINK_ERR_INVALID, "it has 4 input tensors, but the OpTiling node has 3");
    graph.edges[1].output = 3;
    check_refused(TSINK_ERR_INVALID, "edge 1: node \"data\" has no output 3");
    graph.edges[2].node = NULL;
    check_refused(TSINK_ERR_INVALID, "input 2 has neither an edge nor a description");
    graph.loop.subgraphs = &graph.branches[1];
    check_refused(TSINK_ERR_LIMIT, "nested 65 deep; the limit is 64");
    graph.loop.node.op_type = NULL;
    check_refused(TSINK_ERR_INVALID, "node 0 of graph \"else\" has no op type");
}

TEST(bad_inputs_are_refused_and_the_next_run_is_good)
{
    tsink_tensor_spec inputs[] = {
        {SHAPE(2, 8, 64)}, {SHAPE(2, 512, 2, 64)}, {SHAPE(2, 512, 2, 64)}, {SHAPE(2)}};
    make_graph();
    CHECK_OK(lower(NULL));
    CHECK_FAILS(tsink_lowered_run(lowered, inputs, 3, &outputs, &test_error), TSINK_ERR_INVALID,
                "3 inputs are given, but the target \"attention\" has 4");
    CHECK_FAILS(tsink_lowered_run(lowered, inputs, 4, &outputs, &test_error), TSINK_ERR_LAUNCH,
                "Tiling: attention (DecodeAttention): input 3 (kv_lengths): its data is needed");
    inputs[3].address = TSINK_ADDRESS(first_lengths);
    CHECK_FAILS(tsink_lowered_run(lowered, inputs, 4, &outputs, &test_error), TSINK_ERR_INVALID,
                "input 3: its data is DT_FLOAT, but the target takes DT_INT32");
    inputs[3].dtype = TSINK_DT_INT32;
    CHECK_OK(tsink_lowered_run(lowered, inputs, 4, &outputs, &test_error));
    inputs[0].shape = attention.inputs[0].tensors->shape;
    CHECK_FAILS(tsink_lowered_run(lowered, inputs, 4, &outputs, &test_error), TSINK_ERR_LAUNCH,
                "InferShape: attention (DecodeAttention): input 0 (query): axis 0 is -1");
    CHECK_OK(tsink_lowered_run(lowered, NULL, 0, &outputs, &test_error));
}

/* The output as the tiling function saw it, in the runner of the step Tiling. */
static const tsink_tensor *tiled_output(void)
{
    const uint64_t runner = tsink_input_chain(tsink_lowered_step(lowered, 1), 0)->data;
    return tsink_output(tsink_runner_context(TSINK_AT(tsink_runner, runner)), 0);
}

TEST(an_output_that_is_a_view_is_tiled_as_one_or_refused)
{
    const tsink_tensor_layout layout = {.format = TSINK_FORMAT_ND,
                                        .origin_format = TSINK_FORMAT_ND,
                                        .strides = (const int64_t[]){128, 1},
                                        .view_offset = 64};
    const tsink_tensor_spec x = {TSINK_DT_FLOAT16, SHAPE(8, 64)};
    const tsink_tensor_spec longer[] = {{SHAPE(9, 64)}, {SHAPE(9, 64)}};
    make_graph();
    OP_TILING.edge_count = 0;
    graph.target.node = (tsink_node){"Add", "attention", INPUTS({NULL, &x, 1}, {NULL, &x, 1}),
                                     OUTPUTS(PORT("y", FLOAT16, SHAPE(8, 64), .layout = &layout))};
    CHECK_OK(lower(NULL));
    CHECK_OK(tsink_lowered_run(lowered, NULL, 0, &outputs, &test_error));
    const tsink_view *view = tsink_tensor_view(tiled_output());
    CHECK(view != NULL && view->stride.strides[0] == 128 && view->offset == 64);
    CHECK_FAILS(tsink_lowered_run(lowered, longer, 2, &outputs, &test_error), TSINK_ERR_INVALID,
                "InferShape: output 0: its strides do not fit the shape that is inferred");
}

TEST(an_inferred_shape_replaces_one_with_named_extents)
{
    const tsink_port named = PORT("out", FLOAT16, SHAPE(64), .extents = (const char *[]){"batch"});
    make_graph();
    graph.target.node.outputs = &named;
    CHECK_OK(lower(NULL));
    CHECK_OK(tsink_lowered_run(lowered, NULL, 0, &outputs, &test_error));
    CHECK(tiled_output()->shape.storage.rank == 3 && tiled_output()->shape.storage.dims[0] == 2);
}

static tsink_status lower_and_run(void)
{
    lowered = NULL;
    tsink_status status = tsink_lower(&graph.root, NULL, NULL, &lowered, &test_error);
    if (status == TSINK_OK) {
        status = tsink_lowered_run(lowered, NULL, 0, &outputs, &test_error);
    }
    tsink_lowered_destroy(lowered);
    return status;
}

TEST(nothing_leaks_whichever_allocation_fails)
{
    make_graph();
    CHECK(heap_fail_each_allocation(lower_and_run) > 15);
}
