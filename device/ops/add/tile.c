#include "plan.h"

#include "device/expect.h"

enum {
    BLOCK_BITS = 256,        /* Transfers to and from the UB move 32-byte blocks. */
    UB_RESERVED_BYTES = 256, /* CANN keeps these for itself on the 910B family. */
    UB_BUFFERS = 6           /* Three tensors, each double-buffered. */
};

/* A blocked format pads unlike shapes to one storage shape. Those of two origin formats may list
 * their axes in different orders, and are not compared. */
static TSINK_DEVICE bool expect_origin(const tsink_operand *operand, const tsink_operand *like)
{
    const TSINK_GM tsink_shape *own = &operand->tensor->shape.origin;
    const TSINK_GM tsink_shape *model = &like->tensor->shape.origin;
    if (like->tensor->format.storage == TSINK_FORMAT_ND ||
        like->tensor->format.origin != operand->tensor->format.origin) {
        return true;
    }
    bool same =
        own->rank == model->rank || tsink_operand_refuse(operand, TSINK_FAULT_RANK, 0,
                                                         (int64_t)own->rank, (int64_t)model->rank);
    for (uint32_t axis = 0; same && axis < tsink_min(own->rank, TSINK_MAX_RANK); axis++) {
        same = own->dims[axis] == model->dims[axis] ||
               tsink_operand_refuse(operand, TSINK_FAULT_DIM, axis, own->dims[axis],
                                    model->dims[axis]);
    }
    return same;
}

static TSINK_DEVICE bool plan_add(TSINK_GM tsink_context *context)
{
    const TSINK_GM tsink_platform *platform = tsink_expect_platform(context);
    tsink_operand x1;
    tsink_operand x2;
    tsink_operand y;
    uint32_t bits = 0;
    if (platform == NULL || !tsink_expect_operand(context, TSINK_INPUT(TSINK_ADD_X1), &x1) ||
        !tsink_expect_operand(context, TSINK_INPUT(TSINK_ADD_X2), &x2) ||
        !tsink_expect_operand(context, TSINK_OUTPUT(0), &y) ||
        !tsink_expect_format(&x2, x1.tensor->format.storage) ||
        !tsink_expect_format(&y, x1.tensor->format.storage) ||
        !tsink_expect_like(&x2, &x1, x1.rank) || !tsink_expect_like(&y, &x1, x1.rank) ||
        !tsink_expect_dtype(&x2, x1.tensor->dtype) || !tsink_expect_dtype(&y, x1.tensor->dtype) ||
        !expect_origin(&x2, &x1) || !tsink_expect_width(&x1, &bits)) {
        return false;
    }
    const uint32_t unit_elements = BLOCK_BITS / (bits & (0U - bits));
    const uint64_t unit_bytes = (uint64_t)unit_elements * bits / 8;
    const uint64_t least_ub = UB_RESERVED_BYTES + UB_BUFFERS * unit_bytes;
    if (platform->ub_size < least_ub) {
        return tsink_refuse(context, TSINK_FAULT_BUFFER, 0, TSINK_BUFFER_UB,
                            (int64_t)platform->ub_size, (int64_t)least_ub);
    }
    const uint64_t units = tsink_ceil_div(x1.elements, unit_elements);
    const uint64_t tile_units = (platform->ub_size - UB_RESERVED_BYTES) / (UB_BUFFERS * unit_bytes);
    const uint32_t cores = (uint32_t)tsink_min(units, platform->vector_cores);
    TSINK_GM tsink_add_plan *plan =
        (TSINK_GM tsink_add_plan *)tsink_tiling_claim(context, sizeof(tsink_add_plan));
    if (plan == NULL) {
        return false;
    }
    plan->elements = x1.elements;
    plan->tile_elements = tsink_min(tile_units, tsink_max(units, 1)) * unit_elements;
    plan->unit_elements = unit_elements;
    plan->core_count = cores;
    return tsink_set_launch(context, 0, (uint32_t)tsink_max(cores, 1), 0);
}

static TSINK_DEVICE uint32_t tile_add(TSINK_GM tsink_context *context)
{
    return plan_add(context) ? 0 : TSINK_FAILED;
}
