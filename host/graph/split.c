/* The kernels that cut a tensor into a sequence, by the arithmetic of SplitToSequence. */
#include "host/base/result.h"
#include "host/devices/queue_private.h"
#include "host/graph/builtin.h"
#include "host/graph/sequence.h"

#include <inttypes.h>
#include <string.h>

/* These kernels go with that operator's folder. */
#if !__has_include("device/ops/split/rules.h")
const tsink_host_kernel tsink_split_kernels[] = {{0}};
#else
#include "device/ops/split/rules.h"

enum {
    DEVICE,
    X,
    AXIS,
    SPLIT, /* SplitShapes goes on with these two, */
    KEEPDIMS,
    SHAPES = SPLIT, /* and SplitCopy with these. */
    MEMORIES
};

/* Words a fault as the device's would be worded. */
static tsink_status refuse(const tsink_fault *fault, tsink_error *error)
{
    static const tsink_node node = {.op_type = "SplitToSequence"};
    tsink_fault_describe(fault, &node, 0, error);
    return TSINK_ERR_LAUNCH;
}

static bool check_x(const tsink_shape *shape, tsink_fault *fault)
{
    const uint32_t port = TSINK_INPUT(TSINK_SPLIT_X);
    if (shape->rank > TSINK_MAX_RANK) {
        return tsink_fault_set(fault, TSINK_FAULT_RANK, port, 0, (int64_t)shape->rank,
                               TSINK_MAX_RANK);
    }
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0) {
            return tsink_fault_set(fault, TSINK_FAULT_DIM_UNKNOWN, port, axis, shape->dims[axis],
                                   0);
        }
    }
    return true;
}

static bool find_axis(const tsink_context *context, tsink_split_plan *plan, tsink_fault *fault)
{
    const tsink_tensor *x = tsink_input_object(context, X);
    return check_x(&x->shape.storage, fault) &&
           tsink_split_axis(&x->shape.storage, (int64_t)tsink_input_word(context, AXIS), plan,
                            fault);
}

static bool on_host(const tsink_tensor *tensor)
{
    return tensor->data.placement == TSINK_ON_HOST || tensor->data.placement == TSINK_FOLLOWING;
}

/* Fills all but the host address of the values, and gives their address where they lie. */
static bool check_split(const tsink_tensor *split, tsink_integers *sizes, uint64_t *out_address,
                        tsink_fault *fault)
{
    const uint32_t port = TSINK_INPUT(TSINK_SPLIT_SIZES);
    const tsink_shape *shape = &split->shape.storage;
    const int64_t count = shape->rank == 0 ? 1 : shape->dims[0];
    if (split->dtype != TSINK_DT_INT32 && split->dtype != TSINK_DT_INT64) {
        return tsink_fault_set(fault, TSINK_FAULT_NOT_INTEGER, port, 0, split->dtype, 0);
    }
    if (split->version != 0) {
        return tsink_fault_set(fault, TSINK_FAULT_STRIDED, port, 0, 0, 0);
    }
    if (shape->rank > 1) {
        return tsink_fault_set(fault, TSINK_FAULT_RANK, port, 0, (int64_t)shape->rank, 1);
    }
    if (count < 0 || count > TSINK_SPLIT_MAX_LISTED) {
        return tsink_fault_set(fault, count < 0 ? TSINK_FAULT_DIM_UNKNOWN : TSINK_FAULT_DIM_LIMIT,
                               port, 0, count, TSINK_SPLIT_MAX_LISTED);
    }
    sizes->count = (uint64_t)count;
    sizes->wide = split->dtype == TSINK_DT_INT64;
    *out_address = split->data.placement == TSINK_FOLLOWING ? tsink_tensor_address(split)
                                                            : tsink_memory_address(&split->data);
    return *out_address != 0 || count == 0 ||
           tsink_fault_set(fault, TSINK_FAULT_NULL_ADDRESS, port, 0, 0, 0);
}

static tsink_status fetch(tsink_device *device, const tsink_tensor *split, uint64_t address,
                          const tsink_integers *sizes, tsink_error *error)
{
    void *values = TSINK_AT(void, sizes->address);
    const uint64_t bytes = sizes->count * (sizes->wide ? sizeof(int64_t) : sizeof(int32_t));
    if (bytes == 0) {
        return TSINK_OK;
    }
    if (on_host(split)) {
        memcpy(values, TSINK_AT(const void, address), bytes);
        return TSINK_OK;
    }
    return tsink_device_fetch(device, values, address, bytes, error);
}

/* The caller frees *out_plan, also after a failure. */
static tsink_status plan_split(const tsink_context *context, tsink_split_plan **out_plan,
                               tsink_error *error)
{
    const tsink_tensor *split = tsink_input_object(context, SPLIT);
    const int64_t keepdims = (int64_t)tsink_input_word(context, KEEPDIMS);
    tsink_integers sizes = {0};
    uint64_t address = 0;
    tsink_fault fault;
    if (keepdims != 0 && keepdims != 1) {
        tsink_fault_set(&fault, keepdims < 0 ? TSINK_FAULT_VALUE_BELOW : TSINK_FAULT_VALUE_ABOVE,
                        TSINK_ATTR(TSINK_SPLIT_KEEPDIMS), -1, keepdims, keepdims < 0 ? 0 : 1);
        return refuse(&fault, error);
    }
    if (split != NULL && !check_split(split, &sizes, &address, &fault)) {
        return refuse(&fault, error);
    }
    /* The plan, the end of each piece, then the values of `split`. */
    tsink_split_plan *plan = tsink_alloc(1, sizeof *plan + 2 * sizes.count * sizeof(uint64_t));
    *out_plan = plan;
    if (plan == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    sizes.address = TSINK_ADDRESS(tsink_split_ends(plan) + sizes.count);
    plan->drops_axis = split == NULL && keepdims == 0;
    if (!find_axis(context, plan, &fault)) {
        return refuse(&fault, error);
    }
    const tsink_status status =
        fetch(tsink_input_object(context, DEVICE), split, address, &sizes, error);
    if (status != TSINK_OK) {
        return status;
    }
    const bool cut =
        split != NULL && split->shape.storage.rank != 0
            ? tsink_split_listed(&sizes, plan, &fault)
            : tsink_split_evenly(split != NULL ? tsink_integer_at(&sizes, 0) : 1, plan, &fault);
    return cut ? TSINK_OK : refuse(&fault, error);
}

static void piece_shape(const tsink_shape *x, const tsink_split_plan *plan, uint64_t extent,
                        tsink_shape *out_shape)
{
    *out_shape = (tsink_shape){0};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (axis != plan->axis || !plan->drops_axis) {
            out_shape->dims[out_shape->rank++] =
                axis == plan->axis ? (int64_t)extent : x->dims[axis];
        }
    }
}

static tsink_status list_shapes(tsink_context *context, const tsink_split_plan *plan,
                                tsink_error *error)
{
    const tsink_tensor *x = tsink_input_object(context, X);
    if (plan->piece_count > TSINK_SPLIT_MAX_LISTED) {
        return TSINK_FAIL(error, TSINK_ERR_LIMIT,
                          "the split gives %" PRIu64 " pieces; the limit is %u", plan->piece_count,
                          TSINK_SPLIT_MAX_LISTED);
    }
    tsink_vector *shapes =
        tsink_output_reserve(context, plan->piece_count, sizeof(tsink_shape), tsink_free);
    if (shapes == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    tsink_shape *items = tsink_vector_items(shapes);
    for (uint64_t i = 0; i < plan->piece_count; i++) {
        piece_shape(&x->shape.storage, plan,
                    tsink_split_start(plan, i + 1) - tsink_split_start(plan, i), &items[i]);
    }
    shapes->size = plan->piece_count;
    return TSINK_OK;
}

static tsink_status split_shapes(tsink_context *context, tsink_error *error)
{
    tsink_vector *earlier = tsink_output_object(context, 0);
    tsink_split_plan *plan = NULL;
    if (earlier != NULL) {
        earlier->size = 0;
    }
    const tsink_status status =
        TSINK_STEPS(plan_split(context, &plan, error), list_shapes(context, plan, error));
    tsink_free(plan);
    return status;
}

/* The source of SplitCopy. */
typedef struct source {
    const tsink_shape *shape;
    tsink_split_plan plan;
    uint64_t address;
    uint64_t slice_bytes; /* Of one step along the axis; 0 if x is empty. */
} source;

static bool find_source(const tsink_context *context, source *x, tsink_fault *fault)
{
    const uint32_t port = TSINK_INPUT(TSINK_SPLIT_X);
    const tsink_tensor *tensor = tsink_input_object(context, X);
    const uint32_t bits = tsink_dtype_bits(tensor->dtype);
    uint64_t bytes = 0;
    if (!find_axis(context, &x->plan, fault)) {
        return false;
    }
    /* A string's bytes are only its head, and a copy cannot start inside a byte. */
    if (bits == 0 || bits % 8 != 0 || tensor->dtype == TSINK_DT_STRING ||
        tensor->dtype == TSINK_DT_STRING_REF) {
        return tsink_fault_set(fault, TSINK_FAULT_WIDTH, port, 0, tensor->dtype, 0);
    }
    if (tensor->version != 0) {
        return tsink_fault_set(fault, TSINK_FAULT_STRIDED, port, 0, 0, 0);
    }
    x->shape = &tensor->shape.storage;
    x->address = tsink_memory_address(&tensor->data);
    if (!tsink_checked_mul((uint64_t)tsink_shape_elements(x->shape), bits / 8, &bytes)) {
        return tsink_fault_set(fault, TSINK_FAULT_OVERFLOW, port, 0, 0, 0);
    }
    x->slice_bytes = bytes != 0 ? x->plan.inner * (bits / 8) : 0;
    return x->address != 0 || bytes == 0 ||
           tsink_fault_set(fault, TSINK_FAULT_NULL_ADDRESS, port, 0, 0, 0);
}

/* Describes the copy of the piece that starts at *start of the axis, and moves that on. */
static tsink_status next_copy(const source *x, const tsink_shape *shape,
                              const tsink_tensor_memory *memory, uint64_t *start,
                              tsink_copy *out_copy, tsink_error *error)
{
    tsink_split_plan plan = x->plan;
    tsink_shape expected;
    plan.drops_axis = shape->rank != x->shape->rank;
    const uint64_t extent = plan.drops_axis ? 1 : (uint64_t)shape->dims[plan.axis];
    piece_shape(x->shape, &plan, extent, &expected);
    if (extent > plan.extent - *start || shape->rank != expected.rank ||
        memcmp(shape->dims, expected.dims, expected.rank * sizeof(int64_t)) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "its shape is no part of x from %" PRIu64 " on along axis %" PRIu32,
                          *start, plan.axis);
    }
    *out_copy = (tsink_copy){.to = tsink_memory_address(memory),
                             .from = x->address + *start * x->slice_bytes,
                             .row_bytes = extent * x->slice_bytes,
                             .rows = plan.outer,
                             .to_pitch = extent * x->slice_bytes,
                             .from_pitch = plan.extent * x->slice_bytes};
    const uint64_t need = out_copy->row_bytes * plan.outer;
    const uint64_t room = out_copy->to != 0 ? memory->bytes : 0;
    if (room < need) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "it needs %" PRIu64 " bytes, but its memory has %" PRIu64, need, room);
    }
    *start += extent;
    return TSINK_OK;
}

/* Without a device it only checks. */
static tsink_status copy_pieces(const tsink_context *context, const source *x, tsink_device *device,
                                tsink_error *error)
{
    const tsink_vector *shapes = tsink_input_object(context, SHAPES);
    const tsink_vector *memories = tsink_input_object(context, MEMORIES);
    const tsink_shape *shape = tsink_vector_items(shapes);
    const tsink_tensor_memory *memory = tsink_vector_items(memories);
    uint64_t start = 0;
    if (shapes->size != memories->size) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "there are %" PRIu64 " shapes, but memory for %" PRIu64 " pieces",
                          shapes->size, memories->size);
    }
    for (uint64_t i = 0; i < shapes->size; i++) {
        tsink_copy copy;
        tsink_status status = next_copy(x, &shape[i], &memory[i], &start, &copy, error);
        if (status == TSINK_OK && device != NULL && copy.row_bytes != 0) {
            status = tsink_device_copy_within(device, &copy, error);
        }
        if (status != TSINK_OK) {
            tsink_error_prefix(error, "piece %" PRIu64 ": ", i);
            return status;
        }
    }
    if (start != x->plan.extent) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the pieces cover %" PRIu64 " of axis %" PRIu32 ", which has %" PRIu64,
                          start, x->plan.axis, x->plan.extent);
    }
    return TSINK_OK;
}

static tsink_status split_copy(tsink_context *context, tsink_error *error)
{
    source x = {0};
    tsink_fault fault;
    if (on_host(tsink_input_object(context, X))) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "x lies on the host, not on the device");
    }
    if (!find_source(context, &x, &fault)) {
        return refuse(&fault, error);
    }
    return TSINK_STEPS(copy_pieces(context, &x, NULL, error),
                       copy_pieces(context, &x, tsink_input_object(context, DEVICE), error));
}

const tsink_host_kernel tsink_split_kernels[] = {
    {"SplitShapes", split_shapes, .least_inputs = KEEPDIMS + 1, .least_outputs = 1,
     .required_inputs = 1U << DEVICE | 1U << X},
    {"SplitCopy", split_copy, .least_inputs = MEMORIES + 1,
     .required_inputs = 1U << DEVICE | 1U << X | 1U << SHAPES | 1U << MEMORIES},
    {0},
};

#endif
