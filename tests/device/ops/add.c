#include "device/ops/add/plan.h"

#include "tests/device/rig.h"

#define ADD_NODE(type, count, x1, x2, y)                                                        \
    {                                                                                           \
        .op_type = "Add",                                                                       \
        INPUTS(PORT("x1", type, SHAPE(count), AT(x1)), PORT("x2", type, SHAPE(count), AT(x2))), \
        OUTPUTS(PORT("y", type, SHAPE(count), AT(y)))                                           \
    }

TEST(sums_are_exact_in_either_block_order)
{
    const uint32_t core_counts[] = {1, 7, 24, 48, 132};
    for (int round = 0; round < 60; round++) {
        const int64_t count = round < 5 ? 0 : test_between(1, round % 4 != 0 ? 2000 : 30000);
        const float *x1 = rig_random_floats(count);
        const float *x2 = rig_random_floats(count);
        float *y = rig_alloc(count * sizeof *y);
        tsink_node node = ADD_NODE(FLOAT, count, x1, x2, y);
        node.platform = rig_platform(core_counts[round % 5]);
        rig r = rig_open(&node);
        r.hosted.reverse_blocks = round % 2;
        CHECK_EQ(rig_tile(&r), 0);
        CHECK_EQ(rig_compute(&r, NULL), 0);
        int64_t right = 0;
        while (right < count && y[right] == x1[right] + x2[right]) {
            right++;
        }
        CHECK_EQ(right, count);
        rig_release();
    }
}

static void check_runs(int32_t dtype, int64_t count)
{
    const uint64_t bits = tsink_dtype_bits(dtype);
    const tsink_node node = ADD_NODE(FLOAT, count, NULL, NULL, NULL);
    SPEC(node.inputs[0])->dtype = SPEC(node.inputs[1])->dtype = dtype;
    SPEC(node.outputs[0])->dtype = dtype;
    const rig r = rig_open(&node);
    CHECK_EQ(rig_tile(&r), 0);
    const tsink_add_plan *plan = (const tsink_add_plan *)r.tiling;
    const uint32_t cores = tsink_block_dim(r.context);
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (uint32_t core = 0; core < cores; core++) {
        const uint64_t run = tsink_add_start(plan, core + 1) - tsink_add_start(plan, core);
        CHECK_EQ(tsink_add_start(plan, core) * bits % 256, 0);
        least = tsink_min(least, run);
        most = tsink_max(most, run);
    }
    CHECK_EQ(tsink_add_start(plan, 0), 0);
    CHECK_EQ(tsink_add_start(plan, cores), count);
    CHECK(least > 0 && most - least <= plan->unit_elements);
    CHECK(256 % bits != 0 || plan->unit_elements * bits == 256);
    CHECK(cores == 48 || most <= plan->unit_elements);
    CHECK(plan->tile_elements != 0 && plan->tile_elements * bits % 256 == 0);
    CHECK(6 * plan->tile_elements * bits / 8 <= 192 * 1024 - 256);
    rig_release();
}

TEST(runs_of_every_type_differ_by_at_most_one_unit)
{
    for (int32_t dtype = 0; dtype < TSINK_DTYPE_END; dtype++) {
        if (tsink_dtype_bits(dtype) != 0) {
            check_runs(dtype, 1);
            check_runs(dtype, 48 * 8 + 1);
            check_runs(dtype, test_between(1, 100000));
            check_runs(dtype, (1LL << 40) + test_between(0, 100000));
        }
    }
}

TEST(an_empty_tensor_gives_an_empty_plan)
{
    const rig r = rig_open(&(tsink_node)ADD_NODE(FLOAT16, 0, NULL, NULL, NULL));
    CHECK_EQ(rig_tile(&r), 0);
    CHECK_EQ(tsink_block_dim(r.context), 1);
    CHECK_EQ(((const tsink_add_plan *)r.tiling)->core_count, 0);
}

TEST(operands_that_disagree_are_refused)
{
    tsink_node node = ADD_NODE(FLOAT, 8, NULL, NULL, NULL);
    tsink_tensor_spec *x2 = SPEC(node.inputs[1]);
    *x2 = (tsink_tensor_spec){SHAPE(9)};
    CHECK_REFUSED(&node, DIM, TSINK_INPUT(1), 0, 9, 8);
    *x2 = (tsink_tensor_spec){SHAPE(2, 4)};
    CHECK_REFUSED(&node, RANK, TSINK_INPUT(1), 0, 2, 1);
    *x2 = (tsink_tensor_spec){SHAPE(0, -1)};
    CHECK_REFUSED(&node, DIM_UNKNOWN, TSINK_INPUT(1), 1, -1, 0);
    *x2 = (tsink_tensor_spec){SHAPE(-2)};
    CHECK_REFUSED(&node, DIM_UNKNOWN, TSINK_INPUT(1), 0, -2, 0);
    *x2 = (tsink_tensor_spec){SHAPE(1LL << 32, 1LL << 31)};
    CHECK_REFUSED(&node, OVERFLOW, TSINK_INPUT(1), 0, 0, 0);
    *x2 = (tsink_tensor_spec){.dtype = TSINK_DT_INT8, SHAPE(8)};
    CHECK_REFUSED(&node, DTYPE, TSINK_INPUT(1), 0, TSINK_DT_INT8, TSINK_DT_FLOAT);
    node.input_count = 1;
    CHECK_REFUSED(&node, TENSOR_COUNT, TSINK_INPUT(1), 0, 0, 1);
    CHECK_REFUSED(&(tsink_node)ADD_NODE(UNDEFINED, 8, NULL, NULL, NULL), WIDTH, TSINK_INPUT(0), 0,
                  TSINK_DT_UNDEFINED, 0);
}

TEST(inputs_that_only_their_padding_makes_alike_are_refused)
{
    const tsink_tensor_layout square = {TSINK_FORMAT_FRACTAL_NZ, TSINK_FORMAT_ND,
                                        (int64_t[]){16, 16}, .origin_rank = 2};
    tsink_tensor_layout other = square;
    const tsink_node node = {.op_type = "Add",
                             INPUTS(PORT("x1", FLOAT, SHAPE(1, 1, 16, 16), .layout = &square),
                                    PORT("x2", FLOAT, SHAPE(1, 1, 16, 16), .layout = &other)),
                             OUTPUTS(PORT("y", FLOAT, SHAPE(1, 1, 16, 16), .layout = &square))};
    CHECK_EQ(rig_outcome(&node)->code, 0);
    other.origin_shape = (int64_t[]){16, 1};
    CHECK_REFUSED(&node, DIM, TSINK_INPUT(1), 1, 1, 16);
    other.origin_rank = 1;
    CHECK_REFUSED(&node, RANK, TSINK_INPUT(1), 0, 1, 2);
}

TEST(a_ub_without_room_for_one_unit_is_refused)
{
    tsink_platform chip = *rig_platform(4);
    tsink_node node = ADD_NODE(FLOAT, 8, NULL, NULL, NULL);
    node.platform = &chip;
    chip.ub_size = 256 + 6 * 32;
    CHECK_EQ(rig_outcome(&node)->code, 0);
    chip.ub_size--;
    CHECK_REFUSED(&node, BUFFER, 0, TSINK_BUFFER_UB, 447, 448);
}

static const tsink_fault *compute_outcome(const tsink_node *node)
{
    const rig r = rig_open(node);
    CHECK_EQ(rig_tile(&r), 0);
    rig_compute(&r, NULL);
    return &r.report->latest;
}

TEST(the_kernel_refuses_data_that_it_cannot_use)
{
    float *x = rig_random_floats(16);
    float *sum = rig_random_floats(8);
    uint8_t *odd = (uint8_t *)x + 2;
    CHECK_FAULT(compute_outcome(&(tsink_node)ADD_NODE(FLOAT16, 8, x, x, x)), DTYPE, TSINK_INPUT(0),
                0, TSINK_DT_FLOAT16, TSINK_DT_FLOAT);
    CHECK_FAULT(compute_outcome(&(tsink_node)ADD_NODE(FLOAT, 8, x, x, NULL)), NULL_ADDRESS,
                TSINK_OUTPUT(0), 0, 0, 0);
    CHECK_FAULT(compute_outcome(&(tsink_node)ADD_NODE(FLOAT, 8, x, odd, sum)), MISALIGNED,
                TSINK_INPUT(1), 0, (int64_t)TSINK_ADDRESS(odd), 4);
    const tsink_node node = ADD_NODE(FLOAT, 8, x, x, sum);
    SPEC(node.inputs[1])->layout =
        &(tsink_tensor_layout){TSINK_FORMAT_ND, TSINK_FORMAT_ND, .strides = (int64_t[]){2}};
    CHECK_FAULT(compute_outcome(&node), STRIDED, TSINK_INPUT(1), 0, 0, 0);
}
