#include "node.h"

#ifdef TSINK_CREW
#include "crew.h"
#else
#include "alone.h"
#endif

/* Names the first value that is out of range. */
static TSINK_DEVICE bool refuse_values(const TSINK_GM tsink_context *context,
                                       const tsink_line_work *work)
{
    const uint32_t port = TSINK_INPUT(TSINK_ATTENTION_QUERY_STARTS);
    int64_t first = 0;
    for (uint32_t i = 0; i <= work->batch; i++) {
        const int64_t end = (int64_t)tsink_line_first_token(work, i);
        const int64_t limit = end < first || i == 0 ? first : work->tokens;
        if (end < first || end > limit) {
            const uint32_t code = end < first ? TSINK_FAULT_VALUE_FALLS : TSINK_FAULT_VALUE_ABOVE;
            return tsink_refuse(context, i == 0 ? (uint32_t)TSINK_FAULT_VALUE : code, port, i, end,
                                limit);
        }
        if (end != first && !tsink_expect_range(context, TSINK_INPUT(TSINK_ATTENTION_KV_LENGTHS),
                                                work->lengths.count == 1 ? 0 : i - 1,
                                                tsink_attention_length(&work->lengths, i - 1), 0,
                                                work->max_tokens)) {
            break;
        }
        first = end;
    }
    return false;
}

/* Other attention interfaces take running totals here, which would pass as lengths and a spare. */
static TSINK_DEVICE bool expect_no_totals(const TSINK_GM tsink_context *context,
                                          const tsink_line_work *work)
{
    if (work->lengths.count != work->batch + 1ULL || work->batch == 0) {
        return true;
    }
    int64_t total = 0;
    for (uint32_t i = 0; i <= work->batch; i++) {
        const int64_t next = tsink_attention_length(&work->lengths, i);
        if (i == 0 ? next != 0 : next < total) {
            return true;
        }
        total = next;
    }
    return total == 0 ||
           tsink_refuse(context, TSINK_FAULT_TOTALS, TSINK_INPUT(TSINK_ATTENTION_KV_LENGTHS),
                        work->batch, total, work->batch);
}

/* Cuts only where that saves at least what the merge costs. The search without cuts comes first,
 * since it fails early, and otherwise leaves little for the other. */
static TSINK_DEVICE tsink_fill_limit choose_limit(planner *self, const geometry *shape)
{
    const tsink_line *line = &self->line;
    const uint64_t mean = tsink_ceil_div(line->sum.units, line->work.cores);
    const uint64_t low = tsink_max(mean, line->sum.largest);
    tsink_fill_limit whole = {0, false};
    if (!shape->may_cut) {
        const uint64_t high = mean + line->sum.largest - 1;
        whole.units = search(self, low, high, low + (high - low) / 2, false);
        return whole;
    }
    const uint64_t piece = (uint64_t)line->sum.heaviest * (line->work.piece_cost + 1);
    const uint64_t least = tsink_max(mean, piece);
    uint64_t most = mean + piece - 1;
    const uint64_t likely = tsink_max(least, tsink_min(guess(self, least), most));
    const uint64_t merge = shape->merge_cost;
    const uint64_t tried = merge != 0 ? likely + merge - 1 : 0;
    whole.units = search(self, low, tried, tried, false);
    if (whole.units != 0) {
        most = tsink_min(most, whole.units - tsink_min(merge, whole.units));
    }
    const tsink_fill_limit cut = {search(self, least, most, likely, true), true};
    if (cut.units > likely && merge != 0) {
        const uint64_t high = cut.units + merge - 1;
        whole.units = search(self, tsink_max(low, tried + 1), high, high, false);
        return whole.units != 0 ? whole : cut;
    }
    return cut.units != 0 ? cut : whole;
}

static TSINK_DEVICE uint64_t plan_bytes(const geometry *shape, const tsink_fill_progress *counts)
{
    return tsink_attention_plan_bytes(counts->cores, counts->merges) +
           (shape->query_tokens == TSINK_ATTENTION_RAGGED ? sizeof(tsink_attention_rules) : 0);
}

/* *counts holds the worst case, and gets the plan's. Where that fits, the merges are written
 * without being counted first. If even the counted ones do not fit, nothing is written. */
static TSINK_DEVICE void write_runs(const TSINK_GM tsink_context *context, planner *self,
                                    const geometry *shape, tsink_fill_limit limit,
                                    tsink_fill_progress *counts)
{
    const TSINK_GM tsink_tiling_data *tiling = tsink_tiling_record(context);
    const uint64_t capacity = tiling != NULL ? tiling->capacity : 0;
    if (plan_bytes(shape, counts) > capacity) {
        fill(self, limit, 0, counts);
    }
    if (tiling != NULL && plan_bytes(shape, counts) <= capacity) {
        fill(self, limit, tiling->data + sizeof(tsink_attention_plan), counts);
    }
}

static TSINK_DEVICE void write_head(TSINK_GM tsink_attention_plan *plan,
                                    const tsink_line_work *work, const geometry *shape)
{
    plan->batch = work->batch;
    plan->query_tokens = shape->query_tokens;
    plan->query_heads = shape->query_heads;
    plan->kv_heads = work->heads;
    plan->key_width = shape->key_width;
    plan->value_width = shape->value_width;
    plan->max_tokens = work->max_tokens;
    plan->page_tokens = shape->page_tokens;
    plan->block_tokens = work->block_tokens;
    plan->piece_cost = work->piece_cost;
    plan->scale = shape->scale;
    plan->slot_bytes = shape->slot_bytes;
    TSINK_GM tsink_attention_rules *rules = tsink_attention_rules_of(plan);
    if (rules != NULL) {
        rules->tokens = work->tokens;
        rules->causal = shape->causal ? 1 : 0;
        rules->window = work->window;
        rules->tile_rows = work->tile_rows;
        rules->unit_rows = work->unit_rows;
        rules->merge_cost = shape->merge_cost;
    }
}

static TSINK_DEVICE bool plan_attention(TSINK_GM tsink_context *context, bool ragged)
{
    PLANNER(self);
    tsink_line *line = &self->line;
    const tsink_line_work *work = &line->work;
    geometry shape;
    if (!read_node(context, ragged, &line->work, &shape)) {
        return false;
    }
    /* The worst case: every boundary between two cores cuts another item. */
    const uint32_t most_cuts = shape.may_cut ? work->cores - 1 : 0;
    tsink_fill_progress counts = {0, work->cores, 2 * most_cuts, most_cuts, 0, 0};
    tsink_fill_limit limit = {0, false};
    line->sum.units = 0;
    if ((work->lengths.address != 0 || work->batch == 0) &&
        (work->starts.count == 0 || work->starts.address != 0)) {
        if (!expect_no_totals(context, work)) {
            return false;
        }
        if (tsink_line_first_token(work, 0) != 0 || !survey(self)) {
            return refuse_values(context, work);
        }
        if (line->sum.units != 0) {
            tsink_line_close(line);
            limit = choose_limit(self, &shape);
            if (limit.units == 0) { /* The values have changed since the survey. */
                return tsink_refuse(context, TSINK_FAULT_STALE,
                                    TSINK_INPUT(TSINK_ATTENTION_KV_LENGTHS), 1, 0, 0);
            }
            write_runs(context, self, &shape, limit, &counts);
        } else {
            counts.cores = counts.slots = counts.merges = 0;
        }
    }
    TSINK_GM tsink_attention_plan *plan =
        (TSINK_GM tsink_attention_plan *)tsink_tiling_claim(context, plan_bytes(&shape, &counts));
    if (plan == NULL) {
        return false;
    }
    plan->core_count = limit.units != 0 ? counts.cores : 0;
    plan->merge_count = limit.units != 0 ? counts.merges : 0;
    plan->slot_count = limit.units != 0 ? counts.slots : 0;
    plan->makespan = limit.units;
    plan->work = line->sum.units;
    write_head(plan, work, &shape);
    return tsink_set_launch(context, counts.merges != 0 ? TSINK_ATTENTION_KEY_MERGE : 0,
                            (uint32_t)tsink_max(counts.cores, 1), counts.slots * shape.slot_bytes);
}

static TSINK_DEVICE uint32_t tile_attention(TSINK_GM tsink_context *context)
{
    return plan_attention(context, true) ? 0 : TSINK_FAILED;
}

static TSINK_DEVICE uint32_t tile_decode_attention(TSINK_GM tsink_context *context)
{
    return plan_attention(context, false) ? 0 : TSINK_FAILED;
}
