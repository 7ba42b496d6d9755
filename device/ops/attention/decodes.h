/* Begins a survey in a fraction of the time, as long as each sequence is one tile of weight 1 that
 * sees all its keys: the decodes and drafts that engines put first. Empty ones get marks too. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_DECODES_H
#define TSINK_DEVICE_OPS_ATTENTION_DECODES_H

#include "survey.h"

#if defined(__x86_64__) && TSINK_LINE_ROOMY
#include "x86.h"
#endif

TSINK_LINE_LOOP void tsink_decodes_go_on(tsink_line *line, bool ragged, tsink_survey *pass)
{
    const tsink_line_work work = line->work;
    const uint32_t most_tokens =
        tsink_divide((uint32_t)tsink_min(work.tile_rows, work.unit_rows), work.by_group);
    const uint32_t unmarked = pass->spacing - 1;
    uint32_t index = pass->from.sequence;
    uint64_t token = tsink_line_first_token(&work, index);
    uint64_t units = pass->sum.units;
    uint64_t largest = pass->sum.largest;
    uint64_t mark = pass->sum.marks;
    for (; index < work.batch; index++) {
        const uint64_t length = (uint64_t)tsink_attention_length(&work.lengths, index);
        const uint64_t end =
            ragged ? (uint64_t)tsink_integer_at(&work.starts, index + 1) : token + 1;
        if (length > work.max_tokens ||
            (ragged && (end > work.tokens || end - token > most_tokens))) {
            break;
        }
        const uint64_t size = tsink_divide_up((uint32_t)length, work.by_block) + work.piece_cost;
        const tsink_line_items items = {units, index, length != 0 && end != token ? size : 0, 1};
        if ((index & unmarked) == 0) {
            tsink_line_mark(line, mark++, items);
        }
        units += items.size * work.heads;
        largest = tsink_max(largest, items.size);
        token = end;
    }
    pass->from.sequence = pass->seen = index;
    pass->sum.units = units;
    pass->sum.largest = largest;
    pass->sum.marks = (uint32_t)mark;
}

/* Moves `pass->from` on to the first other sequence or bad value. */
static TSINK_DEVICE __attribute__((noinline)) void tsink_decodes_survey(tsink_line *line,
                                                                        tsink_survey *pass)
{
    const tsink_line_work *work = &line->work;
    if (work->window != 0 || work->group > tsink_min(work->tile_rows, work->unit_rows)) {
        return;
    }
#ifdef TSINK_LINE_X86
    tsink_x86_survey(line, pass);
#endif
    if (pass->from.sequence == work->batch) {
        return;
    }
    if (work->starts.count != 0) {
        tsink_decodes_go_on(line, true, pass);
    } else {
        tsink_decodes_go_on(line, false, pass);
    }
}

#endif
