/* Lays attention's items end to end on a line, and finds the item at a position.
 *
 * Marks say where tiles start. On a dense line each mark stands for all the items up to the next,
 * which are of one size and are skipped by arithmetic. Where the tiles are too many, only some have
 * a mark, and a look-up reads the values again from there. If those change meanwhile the answers
 * are wrong, but every loop and index stays in bounds. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_LINE_H
#define TSINK_DEVICE_OPS_ATTENTION_LINE_H

#include "work.h"

/* What a loop may take for granted. */
typedef enum tsink_line_kind {
    TSINK_LINE_ANY,
    TSINK_LINE_SHORT, /* It is dense and below 2^29 units, and no weight is above 2. */
    TSINK_LINE_LIGHT  /* The same, and none is above 1. */
} tsink_line_kind;

enum {
    TSINK_LINE_MARKS = TSINK_LINE_ROOMY ? 1024 : 88,
    TSINK_LINE_LEAP = 16 /* The marks that a look-up covers without a branch. */
};

/* What a pass over some tiles found. */
typedef struct tsink_line_sum {
    uint64_t units;
    uint64_t largest;  /* The units of the largest item. */
    uint32_t heaviest; /* The largest weight. */
    uint32_t marks;
} tsink_line_sum;

/* Starts past the last are INT32_MAX. They have 31 bits to spare the stack; a longer line has only
 * mark 0. A name is the first word of a run: the sequence, and above it the item's number there. */
typedef struct tsink_line {
    tsink_line_work work;
    tsink_line_sum sum;
    bool dense;
    bool near; /* A core passes few marks. */
    __attribute__((aligned(TSINK_LINE_ROOMY ? 32 : 4)))
    uint32_t starts[TSINK_LINE_MARKS + TSINK_LINE_LEAP];
    uint32_t sizes[TSINK_LINE_MARKS]; /* The units of an item. */
    uint64_t names[TSINK_LINE_MARKS];
    uint16_t weights[TSINK_LINE_MARKS];
} tsink_line;

/* Items of one size, from `start` on. */
typedef struct tsink_line_items {
    uint64_t start;
    uint64_t name;
    uint64_t size;
    uint32_t weight;
} tsink_line_items;

TSINK_INLINE uint64_t tsink_line_name(uint32_t sequence, uint32_t item)
{
    return (uint64_t)item << 32 | sequence;
}

TSINK_INLINE void tsink_line_mark(tsink_line *line, uint64_t mark, tsink_line_items items)
{
    line->starts[mark] = (uint32_t)items.start;
    line->sizes[mark] = (uint32_t)items.size;
    line->names[mark] = items.name;
    line->weights[mark] = (uint16_t)items.weight;
}

/* Once `sum` and `dense` are set. */
TSINK_INLINE void tsink_line_close(tsink_line *line)
{
    if (line->sum.units >= INT32_MAX) {
        line->sum.marks = 1;
        line->sizes[0] = 0;
        line->dense = false;
    }
    line->near = line->sum.marks <= line->work.cores;
    uint32_t *end = line->starts + line->sum.marks;
    for (uint32_t i = 0; i < TSINK_LINE_LEAP; i++) {
        end[i] = INT32_MAX;
    }
}

TSINK_INLINE tsink_line_kind tsink_line_kind_of(const tsink_line *line)
{
    if (!line->dense || line->sum.units >= 1U << 29 || line->sum.heaviest > 2) {
        return TSINK_LINE_ANY;
    }
    return line->sum.heaviest == 1 ? TSINK_LINE_LIGHT : TSINK_LINE_SHORT;
}

/* Moves on by up to three strides, to the last mark that is not beyond `key`. */
TSINK_INLINE uint64_t tsink_line_skip(const tsink_line *line, uint64_t mark, uint64_t stride,
                                      uint32_t key)
{
    const uint32_t *starts = line->starts + mark;
    return mark + stride * ((uint64_t)(starts[stride] <= key) + (starts[2 * stride] <= key) +
                            (starts[3 * stride] <= key));
}

/* Moves on to within four marks of the last that is not beyond `key`. */
TSINK_LINE_LOOP uint64_t tsink_line_approach(const tsink_line *line, uint64_t mark, uint32_t key)
{
    while (__builtin_expect(line->starts[mark + TSINK_LINE_LEAP] <= key, 0)) {
        mark += TSINK_LINE_LEAP;
    }
    return tsink_line_skip(line, mark, TSINK_LINE_LEAP / 4, key);
}

/* The last mark that is not beyond `key`. *hint starts as 0 and only moves forward. */
TSINK_LINE_LOOP uint64_t tsink_line_find(const tsink_line *line, bool near, uint32_t key,
                                         uint64_t *hint)
{
    const uint32_t *starts = line->starts + *hint;
    if (near && __builtin_expect(starts[3] > key, 1)) {
        return *hint += (uint64_t)(starts[1] <= key) + (starts[2] <= key);
    }
    const uint64_t close = tsink_line_approach(line, *hint, key);
    const uint64_t mark = tsink_line_skip(line, close, 1, key);
    *hint = near ? mark : close; /* So the next look-up need not wait for the last step. */
    return mark;
}

/* Moves *tile on to the tile at `position`, reading the values again. */
static TSINK_DEVICE __attribute__((noinline, unused)) void
tsink_line_read_on(const tsink_line_work *work, uint64_t position, tsink_line_items *tile)
{
    uint32_t index = (uint32_t)tile->name;
    uint32_t item = (uint32_t)(tile->name >> 32);
    uint64_t row = item != 0 ? (uint64_t)(item / work->heads) * work->tile_rows : 0;
    uint64_t token = tsink_line_first_token(work, index);
    uint64_t start = tile->start;
    tsink_line_sequence sequence;
    for (; index < work->batch && tsink_line_read(work, index, &token, &sequence);
         index++, row = item = 0) {
        for (const uint32_t rows = sequence.tokens * work->group; row < rows;
             row += work->tile_rows, item += work->heads) {
            const uint32_t weight = tsink_line_weight(work, rows - (uint32_t)row);
            const uint64_t size =
                (uint64_t)weight *
                tsink_line_steps(work, sequence, (uint32_t)row, rows - row <= work->tile_rows);
            if (position - start < size * work->heads) {
                const tsink_line_items found = {start, tsink_line_name(index, item), size, weight};
                *tile = found;
                return;
            }
            start += size * work->heads;
        }
    }
    /* The values have changed, and any tile will do. */
    const tsink_line_items any = {position, work->batch - 1, 1, 1};
    *tile = any;
}

/* The items at `position`, given its mark. `*unmarked` starts as zero and keeps the last
 * tile that had no mark, so that ascending positions read no tile twice. */
TSINK_LINE_LOOP tsink_line_items tsink_line_items_at(const tsink_line *line, tsink_line_kind kind,
                                                     uint64_t mark, uint64_t position,
                                                     tsink_line_items *unmarked)
{
    const tsink_line_items marked = {line->starts[mark], line->names[mark], line->sizes[mark],
                                     kind == TSINK_LINE_LIGHT ? 1U : line->weights[mark]};
    if (kind != TSINK_LINE_ANY || line->dense ||
        position - marked.start < marked.size * line->work.heads) {
        return marked;
    }
    if (marked.start >= unmarked->start) {
        *unmarked = marked;
    }
    tsink_line_read_on(&line->work, position, unmarked);
    return *unmarked;
}

/* A position: `offset` units into an item, which is so many past the first of `items`. */
typedef struct tsink_line_point {
    tsink_line_items items;
    uint64_t mark;
    uint64_t offset;
    uint32_t item;
} tsink_line_point;

TSINK_LINE_LOOP tsink_line_point tsink_line_point_at(const tsink_line *line, tsink_line_kind kind,
                                                     uint64_t mark, uint64_t position,
                                                     tsink_line_items *unmarked)
{
    const bool any = kind == TSINK_LINE_ANY;
    tsink_line_point at;
    at.mark = mark;
    at.items = tsink_line_items_at(line, kind, mark, position, unmarked);
    const uint64_t units = position - at.items.start;
    at.item = any ? (uint32_t)(units / at.items.size) : (uint32_t)units / (uint32_t)at.items.size;
    at.offset = any ? units % at.items.size : (uint32_t)units % (uint32_t)at.items.size;
    return at;
}

/* `position` is before the end of the line. */
TSINK_LINE_LOOP tsink_line_point tsink_line_locate(const tsink_line *line, tsink_line_kind kind,
                                                   bool near, uint64_t position, uint64_t *hint,
                                                   tsink_line_items *unmarked)
{
    const uint64_t key = kind == TSINK_LINE_ANY ? tsink_min(position, INT32_MAX - 1) : position;
    return tsink_line_point_at(line, kind, tsink_line_find(line, near, (uint32_t)key, hint),
                               position, unmarked);
}

#endif
