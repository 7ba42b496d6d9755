#include "plan.h"

#include "device/kernel.h"

/* Byte `index` of the output buffer, for elements that are not whole bytes. */
static TSINK_DEVICE uint8_t gather_byte(const TSINK_GM tsink_split_plan *plan, uint64_t x,
                                        uint64_t index)
{
    const uint64_t slice_bits = plan->inner * plan->element_bits;
    const uint64_t end = tsink_min(8 * index + 8, plan->outer * plan->extent * slice_bits);
    uint32_t byte = 0;
    for (uint64_t to = 8 * index; to < end; to++) {
        uint64_t run = 0;
        const uint64_t from =
            tsink_split_source(plan, to / slice_bits, &run) * slice_bits + to % slice_bits;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only if there is no work. */
        byte |= ((uint32_t)TSINK_AT(const uint8_t, x)[from / 8] >> from % 8 & 1U) << to % 8;
    }
    return (uint8_t)byte;
}

static TSINK_DEVICE bool find_data(const TSINK_GM tsink_context *context, tsink_block *block,
                                   uint64_t *x, uint64_t *pieces)
{
    const uint32_t port = TSINK_INPUT(TSINK_SPLIT_X);
    const int32_t dtype = tsink_port_tensor(context, port, 0)->dtype;
    *pieces = block->workspace;
    return tsink_block_data(context, block, port, dtype, x) &&
           (!tsink_port_given(context, TSINK_OUTPUT(0)) ||
            tsink_block_data(context, block, TSINK_OUTPUT(0), dtype, pieces));
}

static TSINK_DEVICE uint32_t check_split(const TSINK_GM tsink_context *context, tsink_block *block)
{
    uint64_t address = 0;
    return find_data(context, block, &address, &address) ? 0 : TSINK_FAILED;
}

static TSINK_DEVICE uint32_t kernel_split(const TSINK_GM tsink_context *context, tsink_block *block)
{
    const TSINK_GM tsink_split_plan *plan = (const TSINK_GM tsink_split_plan *)tsink_block_plan(
        context, block, sizeof(tsink_split_plan));
    uint64_t x = 0;
    uint64_t pieces = 0;
    if (plan == NULL || !find_data(context, block, &x, &pieces)) {
        return TSINK_FAILED;
    }
    const uint64_t bits = plan->element_bits;
    tsink_split_cursor cursor = {plan, block->index, 0};
    tsink_split_copy copy;
    while (tsink_split_next(&cursor, &copy)) {
        /* A byte belongs to the copy that holds its first bit, so no two cores write one. */
        const uint64_t first = tsink_ceil_div(copy.to * bits, 8);
        const uint64_t end = tsink_ceil_div((copy.to + copy.count) * bits, 8);
        const TSINK_GM uint8_t *from = TSINK_AT(const uint8_t, x + copy.from * bits / 8);
        TSINK_GM uint8_t *to = TSINK_AT(uint8_t, pieces);
        for (uint64_t i = first; i < end; i++) {
            to[i] = bits % 8 == 0 ? from[i - first] : gather_byte(plan, x, i);
        }
    }
    return 0;
}
