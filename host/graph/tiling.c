/* The kernels that an OpTiling node is lowered to. host/graph/graph.h lists their chains. */
#include "host/graph/builtin.h"
#include "host/graph/graph.h"
#include "host/runner/runner_private.h"

#include <inttypes.h>

enum {
    RUNNER,
    NODE,
    FACTS
};

/* What the description of an inferred output points to. */
typedef struct inferred_output {
    tsink_storage_shape shape;
    tsink_tensor_layout layout;
} inferred_output;

/* Output 0 of InferShape. Ports, tensors and inferred outputs follow. */
typedef struct inferred {
    tsink_node node;
    size_t bytes;
} inferred;

/* Gives *spec, the output as described, what inference has set in `tensor`. Returns false if it is
 * a view, whose strides were meant for another shape. */
static bool describe_output(const tsink_tensor *tensor, tsink_tensor_spec *spec,
                            inferred_output *output)
{
    const tsink_tensor_spec described = *spec;
    tsink_tensor_layout *layout = &output->layout;
    output->shape = tensor->shape;
    *layout = spec->layout != NULL ? *spec->layout : (tsink_tensor_layout){0};
    layout->format = tensor->format.storage;
    layout->origin_format = tensor->format.origin;
    layout->origin_shape = (const int64_t *)output->shape.origin.dims;
    /* The builder refuses a rank above the limit before it reads any extent. */
    layout->origin_rank = (uint32_t)tsink_min(output->shape.origin.rank, UINT32_MAX);
    spec->dtype = tensor->dtype;
    spec->rank = (uint32_t)tsink_min(output->shape.storage.rank, UINT32_MAX);
    spec->shape = (const int64_t *)output->shape.storage.dims;
    spec->extents = NULL;
    spec->layout = layout;
    return layout->strides == NULL || tsink_same_shape(spec, &described);
}

static tsink_status infer_shape(tsink_context *context, tsink_error *error)
{
    const tsink_node *node = tsink_input_object(context, NODE);
    tsink_runner *runner = tsink_input_object(context, RUNNER);
    tsink_status status =
        tsink_runner_infer(runner, node, tsink_input_object(context, FACTS), error);
    if (status != TSINK_OK) {
        return status;
    }
    const tsink_context *shapes = tsink_runner_context(runner);
    const size_t count = tsink_context_node(shapes)->outputs;
    const size_t bytes = sizeof(inferred) + node->output_count * sizeof(tsink_port) +
                         count * (sizeof(tsink_tensor_spec) + sizeof(inferred_output));
    inferred *result = tsink_output_object(context, 0);
    if (result == NULL || result->bytes < bytes) {
        status = tsink_output_create(context, 0, bytes, tsink_free, error);
        if (status != TSINK_OK) {
            return status;
        }
        result = tsink_output_object(context, 0);
        result->bytes = bytes;
    }
    tsink_port *ports = (tsink_port *)(result + 1);
    tsink_tensor_spec *specs = (tsink_tensor_spec *)(ports + node->output_count);
    inferred_output *outputs = (inferred_output *)(specs + count);
    result->node = *node;
    result->node.outputs = ports;
    for (uint32_t port = 0, flat = 0; port < node->output_count; port++) {
        ports[port] = node->outputs[port];
        ports[port].tensors = &specs[flat];
        for (uint32_t i = 0; i < ports[port].count; i++, flat++) {
            specs[flat] = node->outputs[port].tensors[i];
            if (!describe_output(tsink_output(shapes, flat), &specs[flat], &outputs[flat])) {
                return TSINK_FAIL(
                    error, TSINK_ERR_INVALID,
                    "output %" PRIu32 ": its strides do not fit the shape that is inferred", flat);
            }
        }
    }
    return TSINK_OK;
}

static tsink_status create_result(tsink_context *context, tsink_error *error)
{
    return tsink_output_create(context, 0, sizeof(tsink_runner_result), tsink_free, error);
}

static tsink_status tile(tsink_context *context, tsink_error *error)
{
    return tsink_runner_tile(tsink_input_object(context, RUNNER), tsink_input_object(context, NODE),
                             tsink_input_object(context, FACTS), tsink_output_object(context, 0),
                             error);
}

static uint32_t tensor_count(const tsink_context *context)
{
    return (uint32_t)tsink_min(context->output_slots, TSINK_OP_TILING_OUTPUTS);
}

static tsink_status create_tensors(tsink_context *context, tsink_error *error)
{
    tsink_status status = TSINK_OK;
    for (uint32_t i = 0; status == TSINK_OK && i < tensor_count(context); i++) {
        status = tsink_output_create(context, i, sizeof(tsink_tensor), tsink_free, error);
    }
    return status;
}

static tsink_status expose_result(tsink_context *context, tsink_error *error)
{
    const tsink_runner_result *result = tsink_input_object(context, 0);
    const tsink_result *tiling = &result->tiling;
    const struct {
        int32_t dtype;
        const void *data;
        uint64_t bytes;
    } parts[TSINK_OP_TILING_OUTPUTS] = {
        [TSINK_OP_TILING_DATA] = {TSINK_DT_UINT8, tiling->tiling_data, tiling->tiling_bytes},
        [TSINK_OP_TILING_KEY] = {TSINK_DT_UINT64, &tiling->tiling_key, sizeof(uint64_t)},
        [TSINK_OP_TILING_BLOCK_DIM] = {TSINK_DT_UINT32, &tiling->block_dim, sizeof(uint32_t)},
        [TSINK_OP_TILING_CONDITION] = {TSINK_DT_INT32, &tiling->condition, sizeof(int32_t)},
    };
    (void)error;
    for (uint32_t i = 0; i < tensor_count(context); i++) {
        tsink_tensor *tensor = tsink_output_object(context, i);
        if (i == TSINK_OP_TILING_DATA) {
            tensor->shape.origin.rank = tensor->shape.storage.rank = 1;
            tensor->shape.origin.dims[0] = tensor->shape.storage.dims[0] = (int64_t)parts[i].bytes;
        }
        tensor->format.origin = tensor->format.storage = TSINK_FORMAT_ND;
        tensor->dtype = parts[i].dtype;
        tensor->data.address = TSINK_ADDRESS(parts[i].data);
        tensor->data.bytes = parts[i].bytes;
        tensor->data.placement = TSINK_ON_HOST;
    }
    return TSINK_OK;
}

const tsink_host_kernel tsink_tiling_kernels[] = {
    {"InferShape", infer_shape, .least_inputs = 3, .least_outputs = 1,
     .required_inputs = 1U << RUNNER | 1U << NODE},
    {"Tiling", tile, create_result, .least_inputs = 3, .least_outputs = 1,
     .required_inputs = 1U << RUNNER | 1U << NODE},
    {"TilingOutputs", expose_result, create_tensors, .least_inputs = 1, .required_inputs = 1},
    {0},
};
