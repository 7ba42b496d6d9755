/* A stable counting sort: count, sum, place; then the inverse, and the rows of `x`. A kernel that
 * scatters runs on one block, so that no two blocks write to one cache line. */
#include "plan.h"

#include "device/kernel.h"

typedef struct routing_operands {
    const TSINK_GM tsink_routing_plan *plan;
    tsink_integers ids;
    uint64_t x;
    uint64_t outputs[TSINK_ROUTING_OUTPUTS]; /* 0 if absent or empty. */
} routing_operands;

static TSINK_DEVICE bool find_routing_operands(const TSINK_GM tsink_context *context,
                                               tsink_block *block, routing_operands *at)
{
    const uint32_t x = TSINK_INPUT(TSINK_ROUTING_X);
    at->plan = (const TSINK_GM tsink_routing_plan *)tsink_block_plan(context, block,
                                                                     sizeof(tsink_routing_plan));
    bool found =
        at->plan != NULL &&
        tsink_block_integers(context, block, TSINK_INPUT(TSINK_ROUTING_TOPK_IDS), &at->ids);
    /* The tiling has checked the types. */
    for (uint32_t output = 0; found && output < TSINK_ROUTING_OUTPUTS; output++) {
        const uint32_t port = TSINK_OUTPUT(output);
        at->outputs[output] = 0;
        found = (output >= TSINK_ROUTING_COUNTS && !tsink_port_given(context, port)) ||
                tsink_block_data(context, block, port, tsink_port_tensor(context, port, 0)->dtype,
                                 &at->outputs[output]);
    }
    at->x = 0;
    return found &&
           (at->plan->row_bytes == 0 ||
            tsink_block_data(context, block, x, tsink_port_tensor(context, x, 0)->dtype, &at->x));
}

static TSINK_DEVICE void put(const routing_operands *at, uint32_t output, uint64_t index,
                             int64_t value)
{
    if (at->outputs[output] != 0) {
        TSINK_AT(tsink_i32, at->outputs[output])[index] = (int32_t)value;
    }
}

/* Not below `groups` if the pair is not local. */
static TSINK_DEVICE uint64_t group_of(const routing_operands *at, uint32_t pair)
{
    return (uint64_t)tsink_integer_at(&at->ids, pair) - at->plan->first_expert;
}

static TSINK_DEVICE TSINK_GM tsink_u32 *counts_of(const routing_operands *at,
                                                  const tsink_block *block, uint32_t core)
{
    return TSINK_AT(tsink_u32, block->workspace + tsink_routing_counts_offset(at->plan, core));
}

static TSINK_DEVICE bool check_ids(const routing_operands *at, tsink_block *block, uint32_t first,
                                   uint32_t end)
{
    const int64_t last = at->plan->experts - 1LL;
    for (uint32_t pair = first; pair < end; pair++) {
        const int64_t id = tsink_integer_at(&at->ids, pair);
        if (id < -1 || id > last) {
            return tsink_fault_set(
                &block->fault, id < 0 ? TSINK_FAULT_VALUE_BELOW : TSINK_FAULT_VALUE_ABOVE,
                TSINK_INPUT(TSINK_ROUTING_TOPK_IDS), pair, id, id < 0 ? -1 : last);
        }
    }
    return true;
}

static TSINK_DEVICE uint32_t check_routing(const TSINK_GM tsink_context *context,
                                           tsink_block *block)
{
    routing_operands at;
    return find_routing_operands(context, block, &at) && check_ids(&at, block, 0, at.plan->pairs)
               ? 0
               : TSINK_FAILED;
}

static TSINK_DEVICE uint32_t kernel_routing_count(const TSINK_GM tsink_context *context,
                                                  tsink_block *block)
{
    routing_operands at;
    if (!find_routing_operands(context, block, &at)) {
        return TSINK_FAILED;
    }
    const uint32_t groups = block->index < at.plan->core_count ? at.plan->groups : 0;
    const uint32_t first = tsink_routing_start(at.plan, block->index);
    const uint32_t end = tsink_routing_start(at.plan, block->index + 1);
    TSINK_GM tsink_u32 *counts = counts_of(&at, block, block->index);
    for (uint32_t group = 0; group < groups; group++) {
        counts[group] = 0;
    }
    for (uint32_t pair = first; pair < end; pair++) {
        const uint64_t group = group_of(&at, pair);
        if (group < groups) {
            counts[group]++;
        }
    }
    return check_ids(&at, block, first, end) ? 0 : TSINK_FAILED;
}

/* Type 2 lists the groups with rows first. */
static TSINK_DEVICE void list_empty_groups(const routing_operands *at, uint64_t listed)
{
    TSINK_GM tsink_i64 *list = TSINK_AT(tsink_i64, at->outputs[TSINK_ROUTING_GROUP_LIST]);
    uint64_t seen = 0;
    uint64_t next = listed;
    for (uint32_t group = 0; group < at->plan->groups; group++) {
        if (seen < listed && list[2 * seen] == group) {
            seen++;
        } else {
            list[2 * next] = group;
            list[2 * next++ + 1] = 0;
        }
    }
}

/* Turns each count into the row of that core's first pair of the group, and writes the outputs that
 * go by groups. */
static TSINK_DEVICE uint32_t kernel_routing_sum(const TSINK_GM tsink_context *context,
                                                tsink_block *block)
{
    routing_operands at;
    if (!find_routing_operands(context, block, &at)) {
        return TSINK_FAILED;
    }
    const TSINK_GM tsink_routing_plan *plan = at.plan;
    TSINK_GM tsink_i64 *list = TSINK_AT(tsink_i64, at.outputs[TSINK_ROUTING_GROUP_LIST]);
    const uint32_t align = plan->align_rows;
    uint64_t listed = 0;
    uint32_t row = 0;
    for (uint64_t i = 0; i * align < plan->rows; i++) {
        put(&at, TSINK_ROUTING_BLOCK_GROUPS, i, -1);
    }
    for (uint32_t group = 0; group < plan->groups; group++) {
        uint32_t count = 0;
        for (uint32_t core = 0; core < plan->core_count; core++) {
            const uint32_t own = counts_of(&at, block, core)[group];
            counts_of(&at, block, core)[group] = row + count;
            count += own;
        }
        const uint32_t kept =
            plan->max_rows != 0 && count > plan->max_rows ? plan->max_rows : count;
        const uint32_t size = (kept + align - 1) / align * align;
        put(&at, TSINK_ROUTING_COUNTS, group, count);
        put(&at, TSINK_ROUTING_OFFSETS, group, row);
        for (uint32_t i = 0; i < size; i += align) {
            put(&at, TSINK_ROUTING_BLOCK_GROUPS, (row + i) / align, group);
        }
        row += plan->max_rows != 0 ? plan->max_rows : size;
        if (plan->group_list_type != TSINK_ROUTING_LIST_PAIRS) {
            list[group] = plan->group_list_type == TSINK_ROUTING_LIST_TOTALS ? row : size;
        } else if (size != 0) {
            list[2 * listed] = group;
            list[2 * listed++ + 1] = size;
        }
    }
    put(&at, TSINK_ROUTING_OFFSETS, plan->groups, row);
    if (plan->group_list_type == TSINK_ROUTING_LIST_PAIRS) {
        list_empty_groups(&at, listed);
    }
    return 0;
}

static TSINK_DEVICE uint32_t kernel_routing_place(const TSINK_GM tsink_context *context,
                                                  tsink_block *block)
{
    routing_operands at;
    if (!find_routing_operands(context, block, &at)) {
        return TSINK_FAILED;
    }
    const TSINK_GM tsink_routing_plan *plan = at.plan;
    const uint32_t end = tsink_routing_start(plan, block->index + 1);
    for (uint32_t pair = tsink_routing_start(plan, block->index); pair < end; pair++) {
        const uint64_t group = group_of(&at, pair);
        const uint64_t row =
            group < plan->groups ? counts_of(&at, block, block->index)[group]++ : UINT64_MAX;
        const uint64_t end_row =
            plan->max_rows != 0 && group < plan->groups ? (group + 1) * plan->max_rows : plan->rows;
        put(&at, TSINK_ROUTING_PAIR_ROWS, pair, row < end_row ? (int64_t)row : -1);
    }
    return 0;
}

static TSINK_DEVICE uint32_t kernel_routing_invert(const TSINK_GM tsink_context *context,
                                                   tsink_block *block)
{
    routing_operands at;
    if (!find_routing_operands(context, block, &at)) {
        return TSINK_FAILED;
    }
    for (uint32_t row = 0; row < at.plan->rows; row++) {
        put(&at, TSINK_ROUTING_ROW_PAIRS, row, at.plan->pairs);
    }
    for (uint32_t pair = 0; pair < at.plan->pairs; pair++) {
        const uint32_t row = TSINK_AT(const tsink_u32, at.outputs[TSINK_ROUTING_PAIR_ROWS])[pair];
        if (row < at.plan->rows) {
            put(&at, TSINK_ROUTING_ROW_PAIRS, row, pair);
        }
    }
    return 0;
}

/* The blocks share the cache lines of `sorted_x`. */
static TSINK_DEVICE uint32_t kernel_routing_gather(const TSINK_GM tsink_context *context,
                                                   tsink_block *block)
{
    routing_operands at;
    if (!find_routing_operands(context, block, &at)) {
        return TSINK_FAILED;
    }
    const uint64_t row_bytes = at.plan->row_bytes;
    const uint64_t bytes = at.plan->rows * row_bytes;
    const uint64_t lines = tsink_ceil_div(bytes, TSINK_LINE_BYTES);
    const uint64_t end = tsink_min(
        tsink_share_start(lines, block->count, block->index + 1) * TSINK_LINE_BYTES, bytes);
    TSINK_GM uint8_t *to = TSINK_AT(uint8_t, at.outputs[TSINK_ROUTING_SORTED_X]);
    for (uint64_t i = tsink_share_start(lines, block->count, block->index) * TSINK_LINE_BYTES;
         i < end;) {
        const uint64_t row = i / row_bytes;
        const uint32_t pair = TSINK_AT(const tsink_u32, at.outputs[TSINK_ROUTING_ROW_PAIRS])[row];
        const bool real = pair < at.plan->pairs;
        const uint64_t from = at.x + (real ? pair / at.plan->choices - row : 0) * row_bytes;
        for (const uint64_t stop = tsink_min((row + 1) * row_bytes, end); i < stop; i++) {
            to[i] = real ? *TSINK_AT(const uint8_t, from + i) : 0;
        }
    }
    return 0;
}

static TSINK_DEVICE uint32_t grid_of_one(const TSINK_GM tsink_context *context)
{
    (void)context;
    return 1;
}
