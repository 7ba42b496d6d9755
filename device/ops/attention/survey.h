/* The pass over the tiles that checks the values and marks the line. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_SURVEY_H
#define TSINK_DEVICE_OPS_ATTENTION_SURVEY_H

#include "line.h"

typedef struct tsink_survey_place {
    uint32_t sequence;
    uint32_t tile;
} tsink_survey_place;

/* A pass from one tile up to another, as if the line began there. It writes marks from `sum.marks`
 * up to `end_mark` at most, one for each `spacing` tiles with work: a power of two. */
typedef struct tsink_survey {
    tsink_survey_place from;
    tsink_survey_place to;
    uint32_t spacing;
    uint32_t end_mark;
    uint32_t seen;
    tsink_line_sum sum;
    /* Of the tiles whose weight is above 1. */
    uint64_t heavy_units;
    uint64_t heavy_tiles;
} tsink_survey;

TSINK_INLINE tsink_survey tsink_survey_of(tsink_survey_place from, tsink_survey_place to,
                                          uint32_t spacing, uint32_t mark, uint32_t end_mark)
{
    const tsink_survey pass = {from, to, spacing, end_mark, 0, {0, 0, 1, mark}, 0, 0};
    return pass;
}

/* The least spacing at which the marks are sure to suffice. */
TSINK_INLINE uint32_t tsink_survey_spacing(const tsink_line_work *work)
{
    uint32_t spacing = 1;
    while (tsink_line_all_tiles(work) > (uint64_t)spacing * TSINK_LINE_MARKS) {
        spacing *= 2;
    }
    return spacing;
}

TSINK_LINE_LOOP void tsink_survey_count(tsink_survey *pass, uint64_t units, uint32_t tiles,
                                        uint64_t size, uint32_t weight)
{
    pass->sum.units += units;
    pass->sum.largest = tsink_max(pass->sum.largest, size);
    const uint64_t heavy = weight > 1 ? UINT64_MAX : 0;
    pass->sum.heaviest = (uint32_t)tsink_max(pass->sum.heaviest, units != 0 ? weight : 0);
    pass->heavy_units += units & heavy;
    pass->heavy_tiles += tiles & heavy;
}

TSINK_LINE_LOOP void tsink_survey_tile(tsink_line *line, bool whole, tsink_survey *pass,
                                       tsink_survey_place at, uint32_t steps, uint32_t weight)
{
    const uint32_t heads = line->work.heads;
    const tsink_line_items items = {pass->sum.units, tsink_line_name(at.sequence, at.tile * heads),
                                    (uint64_t)steps * weight, weight};
    if (steps == 0) {
        return;
    }
    if ((whole || (pass->seen++ & (pass->spacing - 1)) == 0) && pass->sum.marks < pass->end_mark) {
        tsink_line_mark(line, pass->sum.marks++, items);
    }
    tsink_survey_count(pass, items.size * heads, 1, items.size, weight);
}

/* Without a window, full tiles grow by a step where their last token passes into another block.
 * Gives how many tiles lie between two such, or 0 if that varies. */
TSINK_INLINE uint32_t tsink_survey_period(const tsink_line_work *work)
{
    const uint64_t rows = (uint64_t)work->block_tokens * work->group;
    const uint32_t tiles = tsink_divide((uint32_t)tsink_min(rows, INT32_MAX), work->by_tile);
    return work->window == 0 && tiles * work->tile_rows == rows ? tiles : 0;
}

/* Adds the first `tiles` of a sequence, which are full, with one mark for neighbours of one size.
 */
TSINK_LINE_LOOP void tsink_survey_chunk(tsink_line *line, tsink_survey *pass, uint32_t index,
                                        tsink_line_sequence sequence, uint32_t tiles)
{
    const tsink_line_work *work = &line->work;
    const uint32_t period = sequence.length >= sequence.tokens ? tsink_survey_period(work) : 0;
    const uint32_t heads = work->heads;
    tsink_line_items items = {pass->sum.units, index, 0, tsink_line_weight(work, work->tile_rows)};
    uint64_t largest = 0;
    uint32_t mark = pass->sum.marks;
    if (period != 0) {
        const uint32_t place = sequence.length - sequence.tokens;
        const uint32_t to_next =
            (tsink_divide(place, work->by_block) + 1) * work->block_tokens - place;
        uint32_t next =
            work->ahead == 1 ? tsink_divide(to_next * work->group, work->by_tile) : tiles;
        next = next != 0 ? next : period;
        items.size = (uint64_t)items.weight * tsink_line_steps(work, sequence, 0, false);
        for (uint32_t tile = 0; tile < tiles && mark < pass->end_mark;
             tile = next, next += period) {
            items.name = tsink_line_name(index, tile * heads);
            tsink_line_mark(line, mark++, items);
            items.start += items.size * heads * ((next < tiles ? next : tiles) - tile);
            largest = items.size;
            items.size += items.weight;
        }
    }
    for (uint32_t tile = 0; period == 0 && tile < tiles && mark < pass->end_mark; tile++) {
        const uint64_t before = items.size;
        items.size = (uint64_t)items.weight *
                     tsink_line_steps(work, sequence, tile * work->tile_rows, false);
        if (items.size != before) {
            items.name = tsink_line_name(index, tile * heads);
            tsink_line_mark(line, mark++, items);
            largest = tsink_max(largest, items.size);
        }
        items.start += items.size * heads;
    }
    pass->sum.marks = mark;
    tsink_survey_count(pass, items.start - pass->sum.units, tiles, largest, items.weight);
}

/* False if a value is out of range. `whole` is for a pass of spacing 1 to the end of the batch, and
 * spares marks; if that uses them all, its sums are void. */
TSINK_LINE_LOOP bool tsink_survey_run(tsink_line *line, bool whole, tsink_survey *pass)
{
    const tsink_line_work *work = &line->work;
    const uint32_t end_sequence = pass->to.sequence + (pass->to.tile != 0 ? 1 : 0);
    tsink_survey_place at = pass->from;
    uint64_t token = tsink_line_first_token(work, at.sequence);
    for (; at.sequence < end_sequence; at.sequence++, at.tile = 0) {
        tsink_line_sequence sequence;
        if (!tsink_line_read(work, at.sequence, &token, &sequence)) {
            return false;
        }
        const uint32_t rows = sequence.tokens * work->group;
        const uint32_t end =
            !whole && at.sequence == pass->to.sequence ? pass->to.tile : UINT32_MAX;
        uint32_t last = 0;
        if (rows > work->tile_rows) {
            last = tsink_divide(rows - 1, work->by_tile);
            if (whole) {
                tsink_survey_chunk(line, pass, at.sequence, sequence, last);
                at.tile = last;
            }
            for (; at.tile < last && at.tile < end; at.tile++) {
                tsink_survey_tile(
                    line, whole, pass, at,
                    tsink_line_steps(work, sequence, at.tile * work->tile_rows, false),
                    tsink_line_weight(work, rows));
            }
        }
        if (rows != 0 && at.tile == last && last < end) {
            const uint32_t row = last * work->tile_rows;
            tsink_survey_tile(line, whole, pass, at, tsink_line_steps(work, sequence, row, true),
                              tsink_divide_up(rows - row, work->by_unit));
        }
    }
    return true;
}

#endif
