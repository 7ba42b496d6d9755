/* The tiles of attention's work, read from the lengths and the starts.
 *
 * An item is `piece_cost` steps followed by one for each block, and a step is `weight` units long.
 */
#ifndef TSINK_DEVICE_OPS_ATTENTION_WORK_H
#define TSINK_DEVICE_OPS_ATTENTION_WORK_H

#include "plan.h"

/* Where code and stack are cheap, loops get a copy for each of their constant arguments. They are
 * dear on an accelerator's single thread. */
#if defined(TSINK_CREW) || (__STDC_HOSTED__ && !defined(TSINK_ALIGNED_RECORDS))
#define TSINK_LINE_ROOMY 1
#define TSINK_LINE_LOOP TSINK_INLINE __attribute__((always_inline))
#else
#define TSINK_LINE_ROOMY 0
#define TSINK_LINE_LOOP TSINK_INLINE
#endif

/* A division as a product, which is exact for dividends below 2^31. */
typedef struct tsink_divisor {
    uint64_t factor;
    uint32_t shift;
} tsink_divisor;

/* `value` is in 1 to 2^31 - 1. */
TSINK_INLINE tsink_divisor tsink_divisor_of(uint32_t value)
{
    tsink_divisor divisor = {1ULL << 31, 31};
    divisor.shift += 31 - (uint32_t)__builtin_clz(2 * value - 1);
    if ((value & (value - 1)) != 0) {
        divisor.factor = (1ULL << divisor.shift) / value + 1;
    }
    return divisor;
}

TSINK_INLINE uint32_t tsink_divide(uint32_t value, tsink_divisor by)
{
    return (uint32_t)(value * by.factor >> by.shift);
}

/* (value - 1) / by + 1, and 0 for 0. */
TSINK_INLINE uint32_t tsink_divide_up(uint32_t value, tsink_divisor by)
{
    return (uint32_t)((value * by.factor + ((1ULL << by.shift) - by.factor)) >> by.shift);
}

typedef struct tsink_line_work {
    tsink_integers lengths;
    tsink_integers starts; /* None: each sequence has one token. */
    tsink_divisor by_block;
    tsink_divisor by_group;
    tsink_divisor by_tile;
    tsink_divisor by_unit;
    uint32_t batch;
    uint32_t tokens;
    uint32_t max_tokens;
    uint32_t heads;
    uint32_t group;
    uint32_t tile_rows;
    uint32_t window; /* 0 for none. */
    uint32_t ahead;  /* The token at p sees no key from p + ahead on. */
    uint32_t piece_cost;
    uint32_t cores;
    uint32_t block_tokens;
    uint32_t unit_rows;
} tsink_line_work;

typedef struct tsink_line_sequence {
    uint32_t tokens;
    uint32_t length;
} tsink_line_sequence;

TSINK_INLINE uint64_t tsink_line_first_token(const tsink_line_work *work, uint32_t sequence)
{
    return work->starts.count != 0 ? (uint64_t)tsink_integer_at(&work->starts, sequence) : sequence;
}

/* Moves *token from the sequence's start to its end. False if its values are out of range. */
TSINK_LINE_LOOP bool tsink_line_read(const tsink_line_work *work, uint32_t sequence,
                                     uint64_t *token, tsink_line_sequence *out)
{
    const uint64_t first = *token;
    const uint64_t end = tsink_line_first_token(work, sequence + 1);
    const uint64_t length = (uint64_t)tsink_attention_length(&work->lengths, sequence);
    *token = end;
    out->tokens = (uint32_t)(end - first);
    out->length = (uint32_t)length;
    return first <= end && end <= work->tokens && (length <= work->max_tokens || first == end);
}

/* The steps of the tile that begins at `row`, which is its sequence's `last` or else full. */
TSINK_LINE_LOOP uint32_t tsink_line_steps(const tsink_line_work *work, tsink_line_sequence sequence,
                                          uint32_t row, bool last)
{
    const int64_t place = (int64_t)sequence.length - sequence.tokens;
    int64_t end = sequence.length;
    if (!last) {
        const int64_t reach =
            place + work->ahead + tsink_divide(row + work->tile_rows - 1, work->by_group);
        end = reach < end ? reach : end;
    }
    if (end <= 0) {
        return 0;
    }
    uint32_t steps = tsink_divide((uint32_t)end - 1, work->by_block) + 1 + work->piece_cost;
    if (work->window != 0) {
        const int64_t first = place + tsink_divide(row, work->by_group) + 1 - work->window;
        steps -= tsink_divide(first > 0 ? (uint32_t)first : 0, work->by_block);
    }
    return steps;
}

/* The weight of the tile that begins `rows` before its sequence's end. */
TSINK_INLINE uint32_t tsink_line_weight(const tsink_line_work *work, uint32_t rows)
{
    return tsink_divide_up(rows < work->tile_rows ? rows : work->tile_rows, work->by_unit);
}

/* There are at most so many tiles before a sequence whose tokens start at `token`. */
TSINK_INLINE uint64_t tsink_line_most_tiles(const tsink_line_work *work, uint32_t sequence,
                                            uint32_t token)
{
    return (uint64_t)sequence + tsink_divide(token * work->group, work->by_tile);
}

TSINK_INLINE uint64_t tsink_line_all_tiles(const tsink_line_work *work)
{
    return work->starts.count == 0 && work->group <= work->tile_rows
               ? work->batch
               : tsink_line_most_tiles(work, work->batch, work->tokens);
}

#endif
