/* Splits attention's line into one contiguous run for each core.
 *
 * A core that starts at `p` reaches `p + limit`, some steps into an item. The next core starts
 * `piece_cost` steps back, since it pays that cost again, but not before the item; if no item may
 * be cut, it starts at the item. Such a fill gets furthest of all splits within the limit, so the
 * least limit at which the cores suffice is the optimum. With m = ceil(units / cores) it lies in
 * [m, m + the most that a core steps back], and a search finds it. A fill takes a look-up a core.
 */
#ifndef TSINK_DEVICE_OPS_ATTENTION_SPLIT_H
#define TSINK_DEVICE_OPS_ATTENTION_SPLIT_H

#include "line.h"

/* Lanes of a crew fill stretches at once, and must not write each other's words. */
#ifdef TSINK_CREW
#define TSINK_FILL_ALONE false
#else
#define TSINK_FILL_ALONE true
#endif

typedef struct tsink_fill_limit {
    uint64_t units; /* The most that a core gets. */
    bool may_cut;
} tsink_fill_limit;

/* How far a fill has come; it starts as zero. */
typedef struct tsink_fill_progress {
    uint64_t reach;
    uint32_t cores;
    uint32_t slots;
    uint32_t merges;
    uint32_t merge_slot; /* The first of the latest merge. */
    uint32_t hint;
} tsink_fill_progress;

/* Where a fill writes. */
typedef struct tsink_fill_records {
    TSINK_GM tsink_attention_run *runs;
    TSINK_GM tsink_attention_merge *merges;
    uint32_t cores;
    uint32_t merge_room;
} tsink_fill_records;

TSINK_INLINE tsink_fill_records tsink_fill_records_at(uint64_t runs, uint32_t cores,
                                                      uint32_t merge_room)
{
    const tsink_fill_records records = {
        TSINK_AT(tsink_attention_run, runs),
        TSINK_AT(tsink_attention_merge, runs + cores * sizeof(tsink_attention_run)), cores,
        merge_room};
    return records;
}

TSINK_LINE_LOOP uint32_t tsink_fill_steps(tsink_line_kind kind, uint64_t units, uint32_t weight)
{
    return (uint32_t)(kind == TSINK_LINE_ANY && weight > 2 ? units / weight
                                                           : units >> (weight - 1));
}

/* How far before the point the next core starts. */
TSINK_LINE_LOOP uint64_t tsink_fill_back(const tsink_line *line, tsink_line_kind kind,
                                         tsink_fill_limit limit, const tsink_line_point *at)
{
    const uint32_t weight = at->items.weight;
    const uint32_t step = tsink_fill_steps(kind, at->offset, weight);
    const uint32_t done =
        limit.may_cut && step > line->work.piece_cost ? step - line->work.piece_cost : 0;
    return at->offset - (uint64_t)done * weight;
}

/* How many cores a limit of at least the mean load takes, or 0 if there are too few. */
TSINK_LINE_LOOP uint32_t tsink_fill_probe(const tsink_line *line, tsink_fill_limit limit)
{
    const uint64_t total = line->sum.units;
    /* They suffice unless their steps back add up to more than this. */
    int64_t spare = (int64_t)tsink_min(limit.units * line->work.cores - total, INT64_MAX);
    uint32_t cores = 1;
    uint64_t hint = 0;
    tsink_line_items unmarked = {0, 0, 0, 0};
    for (uint64_t reach = limit.units; reach < total && spare >= 0; cores++) {
        const tsink_line_point at =
            tsink_line_locate(line, TSINK_LINE_ANY, line->near, reach, &hint, &unmarked);
        const uint64_t back = tsink_fill_back(line, TSINK_LINE_ANY, limit, &at);
        reach += limit.units - back;
        spare -= (int64_t)back;
    }
    return spare >= 0 && cores <= line->work.cores ? cores : 0;
}

TSINK_INLINE void tsink_fill_pair(TSINK_GM tsink_u32 *first, uint64_t both)
{
    if (TSINK_LINE_ROOMY && TSINK_FILL_ALONE) { /* It may be misaligned. */
        *TSINK_AT(tsink_u64, TSINK_ADDRESS(first)) = both;
    } else {
        first[0] = (uint32_t)both;
        first[1] = (uint32_t)(both >> 32);
    }
}

/* Ends a run with the last item before `position`, which is where a tile starts or the line ends.
 * That item's mark is at most `mark`. */
TSINK_LINE_LOOP void tsink_fill_end_before(const tsink_line *line, tsink_line_kind kind,
                                           uint64_t mark, uint64_t position,
                                           tsink_line_items *unmarked,
                                           TSINK_GM tsink_attention_run *run)
{
    while (mark != 0 && line->starts[mark] >= position) {
        mark--;
    }
    const tsink_line_point at = tsink_line_point_at(line, kind, mark, position - 1, unmarked);
    tsink_fill_pair(&run->last_sequence, at.items.name + tsink_line_name(0, at.item));
    run->end_block = tsink_fill_steps(kind, at.items.size, at.items.weight) - line->work.piece_cost;
}

/* Ends the run before `run` at the point, and begins `run` there. Without `records` it only counts.
 * `piece_cost` is the line's, which a store would make the compiler load again. */
TSINK_LINE_LOOP void tsink_fill_hand_over(const tsink_line *line, tsink_line_kind kind,
                                          tsink_fill_limit limit, uint32_t piece_cost,
                                          const tsink_line_point *at, tsink_line_items *unmarked,
                                          const tsink_fill_records *records,
                                          TSINK_GM tsink_attention_run *run,
                                          tsink_fill_progress *done)
{
    const uint64_t name = at->items.name + tsink_line_name(0, at->item);
    const uint32_t step = tsink_fill_steps(kind, at->offset, at->items.weight);
    if (limit.may_cut && __builtin_expect(step > piece_cost, 1)) {
        const uint32_t block = step - piece_cost;
        /* Otherwise the core before began within the item, and has counted its own slot. */
        const uint32_t first_cut = at->offset <= limit.units ? 1 : 0;
        done->merge_slot = first_cut != 0 ? done->slots : done->merge_slot;
        done->merges += first_cut;
        done->slots += first_cut + 1;
        if (records == NULL) {
            return;
        }
        tsink_fill_pair(&run[-1].last_sequence, name);
        tsink_fill_pair(&run->first_sequence, name);
        run[-1].end_block = run->first_block = block;
        tsink_fill_pair(&run->first_slot, done->slots - 1);
        /* One thread writes a merge again at each cut, which spares a branch. */
        if ((TSINK_FILL_ALONE ||
             at->items.size - (uint64_t)block * at->items.weight <= limit.units) &&
            (kind != TSINK_LINE_ANY || done->merges - 1 < records->merge_room)) {
            TSINK_GM tsink_attention_merge *merge = records->merges + done->merges - 1;
            tsink_fill_pair(&merge->sequence, name);
            merge->first_slot = done->merge_slot;
            merge->slot_count = done->slots - done->merge_slot;
        }
    } else if (records != NULL) {
        tsink_fill_pair(&run->first_sequence, name);
        run->first_block = 0;
        tsink_fill_pair(&run->first_slot, done->slots);
        if (at->item != 0) {
            tsink_fill_pair(&run[-1].last_sequence, name - tsink_line_name(0, 1));
            run[-1].end_block =
                tsink_fill_steps(kind, at->items.size, at->items.weight) - piece_cost;
        } else if (run != records->runs) {
            tsink_fill_end_before(line, kind, at->mark, at->items.start, unmarked, run - 1);
        }
    }
}

/* Fills cores in order, from *progress up to `end_core`. Without `records` it only counts. */
TSINK_LINE_LOOP void tsink_fill(const tsink_line *line, tsink_line_kind kind,
                                tsink_fill_limit limit, uint32_t end_core,
                                const tsink_fill_records *records, tsink_fill_progress *progress)
{
    const uint64_t total = line->sum.units;
    tsink_fill_progress done = *progress;
    uint64_t hint = done.hint;
    tsink_line_items unmarked = {0, 0, 0, 0};
    tsink_line_items unmarked_end = {0, 0, 0, 0};
    for (; done.reach < total && done.cores < end_core; done.cores++) {
        const tsink_line_point at =
            tsink_line_locate(line, kind, line->near, done.reach, &hint, &unmarked);
        tsink_fill_hand_over(line, kind, limit, line->work.piece_cost, &at, &unmarked_end, records,
                             records != NULL ? records->runs + done.cores : NULL, &done);
        done.reach += limit.units - tsink_fill_back(line, kind, limit, &at);
    }
    if (records != NULL && (done.reach >= total || done.cores == records->cores)) {
        tsink_fill_end_before(line, kind, line->sum.marks - 1, total, &unmarked_end,
                              records->runs + done.cores - 1);
    }
    done.hint = (uint32_t)hint;
    *progress = done;
}

#endif
