#include "plan.h"

#include "device/expect.h"
#include "rules.h"

typedef struct request {
    tsink_operand x;
    tsink_integers sizes;
    int64_t axis;
    int64_t keepdims;
    uint32_t bits;
    bool given;
    bool listed;
} request;

static TSINK_DEVICE bool read_request(const TSINK_GM tsink_context *context, request *out)
{
    const uint32_t port = TSINK_INPUT(TSINK_SPLIT_SIZES);
    tsink_operand sizes;
    out->axis = 0;
    out->keepdims = 1;
    out->given = tsink_port_size(context, port) != 0;
    out->listed = false;
    if (!tsink_expect_operand(context, TSINK_INPUT(TSINK_SPLIT_X), &out->x) ||
        !tsink_expect_width(&out->x, &out->bits) ||
        !tsink_expect_int_attr(context, TSINK_SPLIT_AXIS, INT64_MIN, INT64_MAX, &out->axis) ||
        !tsink_expect_int_attr(context, TSINK_SPLIT_KEEPDIMS, 0, 1, &out->keepdims)) {
        return false;
    }
    if (!out->given) {
        return true;
    }
    if (!tsink_expect_operand(context, port, &sizes)) {
        return false;
    }
    out->listed = sizes.rank != 0;
    return (!out->listed || (tsink_expect_rank(&sizes, 1) &&
                             tsink_expect_dim_at_most(&sizes, 0, TSINK_SPLIT_MAX_LISTED))) &&
           tsink_expect_integers(&sizes, &out->sizes);
}

/* The pieces go to the output's tensor if there is one, and otherwise to the workspace. */
static TSINK_DEVICE bool size_workspace(const request *asked, uint64_t *out_bytes)
{
    const tsink_operand *x = &asked->x;
    tsink_operand buffer;
    if (!tsink_dtype_bytes(x->tensor->dtype, x->elements, out_bytes)) {
        return tsink_operand_refuse(x, TSINK_FAULT_OVERFLOW, 0, 0, 0);
    }
    if (!tsink_port_given(x->context, TSINK_OUTPUT(0))) {
        return true;
    }
    *out_bytes = 0;
    return tsink_expect_operand(x->context, TSINK_OUTPUT(0), &buffer) &&
           tsink_expect_like(&buffer, x, x->rank) && tsink_expect_dtype(&buffer, x->tensor->dtype);
}

static TSINK_DEVICE bool cut_axis(const request *asked, TSINK_GM tsink_split_plan *plan,
                                  tsink_fault *fault)
{
    if (!asked->given) {
        return tsink_split_evenly(1, plan, fault);
    }
    if (asked->sizes.address == 0 && (!asked->listed || asked->sizes.count != 0)) {
        plan->chunk = 0; /* The worst case: sizes that do not depend on the values, and no work. */
        plan->piece_count = 0;
        return true;
    }
    return asked->listed ? tsink_split_listed(&asked->sizes, plan, fault)
                         : tsink_split_evenly(tsink_integer_at(&asked->sizes, 0), plan, fault);
}

static TSINK_DEVICE bool plan_split(TSINK_GM tsink_context *context)
{
    const TSINK_GM tsink_platform *platform = tsink_expect_platform(context);
    request asked;
    tsink_fault fault;
    uint64_t workspace_bytes = 0;
    if (platform == NULL || !read_request(context, &asked) ||
        !size_workspace(&asked, &workspace_bytes)) {
        return false;
    }
    TSINK_GM tsink_split_plan *plan = (TSINK_GM tsink_split_plan *)tsink_tiling_claim(
        context,
        sizeof(tsink_split_plan) + (asked.listed ? asked.sizes.count : 0) * sizeof(uint64_t));
    if (plan == NULL) {
        return false;
    }
    if (!tsink_split_axis(&asked.x.tensor->shape.storage, asked.axis, plan, &fault) ||
        !cut_axis(&asked, plan, &fault)) {
        return tsink_refuse(context, fault.code, fault.subject, fault.index, fault.found,
                            fault.limit);
    }
    const uint64_t slices = asked.x.elements != 0 ? plan->outer * plan->extent : 0;
    const uint32_t cores = (uint32_t)tsink_min(slices, platform->vector_cores);
    plan->drops_axis = !asked.given && asked.keepdims == 0 ? 1 : 0;
    plan->element_bits = asked.bits;
    plan->core_count = plan->piece_count != 0 ? cores : 0;
    return tsink_set_launch(context, 0, (uint32_t)tsink_max(cores, 1), workspace_bytes);
}

static TSINK_DEVICE uint32_t tile_split(TSINK_GM tsink_context *context)
{
    return plan_split(context) ? 0 : TSINK_FAILED;
}
