/* The fill of a short line in two parts, for a CPU that overlaps instructions. A probe finds where
 * the cores stop, with almost no branch on the values. The runs are then written from the stops of
 * the best probe, with no look-up. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_STOPS_H
#define TSINK_DEVICE_OPS_ATTENTION_STOPS_H

#include "split.h"

/* A tsink_line_point. */
typedef struct tsink_stop {
    uint32_t mark;
    uint32_t item;
    uint32_t offset;
} tsink_stop;

/* The probes take a limit of at least the mean load, and room for a stop between any two cores.
 * They give how many cores it takes, or 0 if there are too few. */

TSINK_LINE_LOOP uint32_t tsink_stops_whole(const tsink_line *line, bool near, uint32_t limit,
                                           tsink_stop *stops)
{
    const uint32_t total = (uint32_t)line->sum.units;
    /* They suffice unless their steps back add up to more than this. */
    int64_t spare = (int64_t)limit * line->work.cores - total;
    tsink_stop *stop = stops;
    uint64_t hint = 0;
    for (uint32_t reach = limit; reach < total && spare >= 0;) {
        const tsink_line_point at =
            tsink_line_locate(line, TSINK_LINE_LIGHT, near, reach, &hint, NULL);
        const uint32_t end = (uint32_t)tsink_min(line->starts[at.mark + 1], total);
        tsink_stop next = {(uint32_t)at.mark, at.item, (uint32_t)at.offset};
        *stop++ = next;
        spare -= next.offset;
        reach += limit - next.offset;
        if (__builtin_expect(reach + limit < end, 0)) { /* Within a mark all cores take the same. */
            const uint32_t items = limit / (uint32_t)at.items.size;
            next.offset = limit % (uint32_t)at.items.size;
            for (; reach < end && spare >= 0; reach += limit - next.offset, spare -= next.offset) {
                next.item += items;
                *stop++ = next;
            }
        }
    }
    return spare >= 0 ? (uint32_t)(stop - stops) + 1 : 0;
}

/* A fill with cuts, at the end of a core. */
typedef struct tsink_walker {
    uint32_t reach;
    uint64_t mark; /* That of `reach`, or a later one. */
} tsink_walker;

/* Moves `reach` on by a core, to `key` less what that steps back. */
TSINK_LINE_LOOP tsink_stop tsink_stops_walk(const tsink_line *line, tsink_line_kind kind,
                                            const uint32_t *backs, uint32_t key,
                                            tsink_walker *walker)
{
    uint64_t mark = walker->mark;
    while (__builtin_expect(walker->reach < line->starts[mark], 0)) {
        mark--;
    }
    const uint32_t units = walker->reach - line->starts[mark];
    const uint32_t back = kind == TSINK_LINE_LIGHT
                              ? backs[2]
                              : backs[2 * (uint64_t)line->weights[mark] + (units & 1)];
    const tsink_stop stop = {(uint32_t)mark, units / line->sizes[mark], units % line->sizes[mark]};
    walker->reach = key - (stop.offset < back ? stop.offset : back);
    return stop;
}

/* While one fill waits for its division, another tries one unit less: *out_least says that the
 * cores are then too few. The next marks are looked up meanwhile too, as if no core stepped back.
 * Unless they are `apart`, the second fill is rarely more than a mark behind. */
TSINK_LINE_LOOP uint32_t tsink_stops_cut(const tsink_line *line, tsink_line_kind kind, bool apart,
                                         uint32_t limit, tsink_stop *stops, bool *out_least)
{
    const uint32_t total = (uint32_t)line->sum.units;
    const uint32_t piece_cost = line->work.piece_cost;
    /* By twice the weight, plus 1 for an odd number of units. */
    const uint32_t backs[] = {0, 0, piece_cost, piece_cost, 2 * piece_cost, 2 * piece_cost + 1};
    const tsink_stop *end = stops + line->work.cores - 1;
    tsink_stop *stop = stops;
    uint64_t hint = 0;
    tsink_walker full = {limit, tsink_line_find(line, apart, limit, &hint)};
    tsink_walker less = {limit - 1, full.mark};
    hint = apart ? hint : tsink_line_approach(line, hint, 2 * limit);
    for (; full.reach < total; stop++) {
        const uint32_t key = full.reach + limit;
        const uint32_t less_key = less.reach + limit - 1;
        if (stop == end) {
            return 0;
        }
        *stop = tsink_stops_walk(line, kind, backs, key, &full);
        if (apart) {
            tsink_line_find(line, true, key, &full.mark);
        } else {
            full.mark = tsink_line_skip(line, hint, 1, key);
            hint = tsink_line_approach(line, hint, key + limit);
        }
        tsink_stops_walk(line, kind, backs, less_key, &less);
        if (apart) {
            tsink_line_find(line, true, less_key, &less.mark);
        } else {
            less.mark = full.mark - (less_key < line->starts[full.mark] ? 1 : 0);
        }
    }
    *out_least = less.reach + (uint64_t)(end - stop) * (limit - 1) < total;
    return (uint32_t)(stop - stops) + 1;
}

/* As tsink_fill for all cores. */
TSINK_LINE_LOOP void tsink_stops_write(const tsink_line *line, tsink_line_kind kind, uint32_t units,
                                       bool may_cut, const tsink_stop *stop,
                                       tsink_fill_records records, tsink_fill_progress *out_done)
{
    const tsink_fill_limit limit = {units, may_cut};
    const uint32_t piece_cost = line->work.piece_cost;
    const tsink_stop *end = stop + records.cores - 1;
    TSINK_GM tsink_attention_run *run = records.runs;
    tsink_fill_progress done = {0, records.cores, 0, 0, 0, 0};
    uint64_t hint = 0;
    const tsink_line_point first = tsink_line_locate(line, kind, true, 0, &hint, NULL);
    tsink_fill_hand_over(line, kind, limit, piece_cost, &first, NULL, &records, run, &done);
    for (; stop != end; stop++) {
        const tsink_line_point at = {tsink_line_items_at(line, kind, stop->mark, 0, NULL),
                                     stop->mark, stop->offset, stop->item};
        tsink_fill_hand_over(line, kind, limit, piece_cost, &at, NULL, &records, ++run, &done);
    }
    tsink_fill_end_before(line, kind, line->sum.marks - 1, line->sum.units, NULL, run);
    *out_done = done;
}

#endif
