/* The planner's stages on one thread. crew.h has the same for many. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_ALONE_H
#define TSINK_DEVICE_OPS_ATTENTION_ALONE_H

#include "decodes.h"
#include "stops.h"

enum {
    MOST_STOPS = TSINK_LINE_ROOMY ? 256 : 1
};

typedef struct planner {
    tsink_line line;
    tsink_survey pass;
    uint32_t cores; /* That the last probe to succeed took. */
    uint32_t best;  /* Its stops. */
    tsink_stop stops[2][MOST_STOPS];
} planner;

/* Inlined into one function, the loops would compete for registers. */
#define STAGE __attribute__((noinline)) static TSINK_DEVICE

#if TSINK_LINE_ROOMY
#define SEARCH TSINK_LINE_LOOP
#else
#define SEARCH STAGE
#endif

#define PLANNER(name) planner name[1]

STAGE bool survey_rest(tsink_line *line, bool whole, tsink_survey *pass)
{
    return TSINK_LINE_ROOMY && whole ? tsink_survey_run(line, true, pass)
                                     : tsink_survey_run(line, whole, pass);
}

static TSINK_DEVICE bool survey_as(planner *self, bool whole)
{
    tsink_line *line = &self->line;
    const tsink_survey_place first = {0, 0};
    const tsink_survey_place end = {line->work.batch, 0};
    const uint32_t spacing = whole ? 1 : tsink_survey_spacing(&line->work);
    self->pass = tsink_survey_of(first, end, spacing, 0, TSINK_LINE_MARKS);
    line->dense = spacing == 1;
    tsink_decodes_survey(line, &self->pass);
    return self->pass.from.sequence == line->work.batch || survey_rest(line, whole, &self->pass);
}

/* Sets the marks, `dense` and `sum`. False if a value is out of range. */
static TSINK_DEVICE bool survey(planner *self)
{
    /* With fewer marks to spare it would too often be in vain. */
    const bool whole = self->line.work.batch <= TSINK_LINE_MARKS - TSINK_LINE_LEAP;
    const bool fits = survey_as(self, whole) &&
                      (!whole || self->pass.sum.marks < TSINK_LINE_MARKS || survey_as(self, false));
    self->line.sum = self->pass.sum;
    self->best = 0;
    return fits;
}

TSINK_INLINE tsink_line_kind kind_of(const tsink_line *line)
{
    return TSINK_LINE_ROOMY && line->work.cores <= MOST_STOPS ? tsink_line_kind_of(line)
                                                              : TSINK_LINE_ANY;
}

STAGE void fill_any(const tsink_line *line, tsink_fill_limit limit, uint32_t cores,
                    const tsink_fill_records *records, tsink_fill_progress *out_done)
{
    const tsink_fill_progress start = {0, 0, 0, 0, 0, 0};
    *out_done = start;
    tsink_fill(line, TSINK_LINE_ANY, limit, cores, records, out_done);
    /* If the values have changed since the probe, the merges are not where a reader looks. */
    if (records != NULL && out_done->cores != cores) {
        out_done->merges = out_done->slots = 0;
    }
}

STAGE uint32_t probe_any(const tsink_line *line, tsink_fill_limit limit)
{
    return tsink_fill_probe(line, limit);
}

STAGE uint32_t probe_whole(const tsink_line *line, uint32_t limit, tsink_stop *stops)
{
    return line->near ? tsink_stops_whole(line, true, limit, stops)
                      : tsink_stops_whole(line, false, limit, stops);
}

STAGE uint32_t probe_cut(const tsink_line *line, uint32_t limit, tsink_stop *stops, bool *out_least)
{
    /* The two fills end up to a unit for each core apart. */
    const bool apart =
        line->near || 2 * line->sum.units < (uint64_t)line->sum.marks * line->work.cores;
    if (line->sum.heaviest == 1) {
        return apart ? tsink_stops_cut(line, TSINK_LINE_LIGHT, true, limit, stops, out_least)
                     : tsink_stops_cut(line, TSINK_LINE_LIGHT, false, limit, stops, out_least);
    }
    return apart ? tsink_stops_cut(line, TSINK_LINE_SHORT, true, limit, stops, out_least)
                 : tsink_stops_cut(line, TSINK_LINE_SHORT, false, limit, stops, out_least);
}

/* Whether the cores suffice. It may set *out_least, if at one unit less they do not. */
static TSINK_DEVICE bool fits(planner *self, tsink_fill_limit limit, bool *out_least)
{
    const tsink_line *line = &self->line;
    tsink_stop *stops = self->stops[self->best ^ 1];
    uint32_t cores = 0;
    if (kind_of(line) == TSINK_LINE_ANY) {
        cores = probe_any(line, limit);
    } else {
        cores = limit.may_cut ? probe_cut(line, (uint32_t)limit.units, stops, out_least)
                              : probe_whole(line, (uint32_t)limit.units, stops);
    }
    if (cores != 0) {
        self->cores = cores;
        self->best ^= 1;
    }
    return cores != 0;
}

/* The likeliest limit with cuts: a core steps back `piece_cost` steps, unless it ends early in an
 * item. An odd limit ends within a step of weight 2. */
static TSINK_DEVICE uint64_t guess(const planner *self, uint64_t mean)
{
    const tsink_line_work *work = &self->line.work;
    const tsink_line_sum *sum = &self->line.sum;
    const uint64_t cost = work->piece_cost;
    const uint64_t heavy = self->pass.heavy_units * (sum->heaviest - 1) / mean;
    const uint64_t items =
        (work->batch + self->pass.heavy_tiles * sum->heaviest * sum->heaviest) * work->heads;
    const uint64_t need =
        sum->units + (work->cores - 1 + heavy) * cost - items * (cost * (cost + 1) / 2) / mean;
    const uint64_t limit = tsink_ceil_div(need, work->cores);
    return limit + (need + heavy > limit * work->cores ? limit & 1 : 0);
}

/* The least limit from `low` to `high` at which the cores suffice, or 0. It tries `next` first. */
SEARCH uint64_t search(planner *self, uint64_t low, uint64_t high, uint64_t next, bool may_cut)
{
    const uint64_t grain = self->pass.heavy_units > self->line.sum.units / 8 * 7 ? 2 : 1;
    uint64_t end = high + 1;
    for (uint32_t round = 0; low < end; round++) { /* At most 64 rounds. */
        const tsink_fill_limit limit = {tsink_max(low, tsink_min(next, end - 1)), may_cut};
        bool least = false;
        if (fits(self, limit, &least)) {
            end = limit.units;
            low = least ? end : low;
        } else {
            low = limit.units + 1;
        }
        /* In a short range the answer is most often next to a guess that misses. */
        next = round < 2 && high - low < 16 ? limit.units - grain : low + (end - low) / 2;
    }
    return end <= high ? end : 0;
}

/* Counts the fill at the last limit that `search` gave. Unless `runs` is 0 it also writes it there,
 * and *counts says how many merges have room. */
STAGE void fill(planner *self, tsink_fill_limit limit, uint64_t runs, tsink_fill_progress *counts)
{
    const tsink_line *line = &self->line;
    const tsink_fill_records records = tsink_fill_records_at(runs, self->cores, counts->merges);
    const tsink_stop *stops = self->stops[self->best];
    const uint32_t units = (uint32_t)limit.units;
    if (kind_of(line) == TSINK_LINE_ANY || runs == 0) {
        const tsink_fill_records own = records; /* So the others may stay in registers. */
        fill_any(line, limit, self->cores, runs != 0 ? &own : NULL, counts);
    } else if (!limit.may_cut) {
        tsink_stops_write(line, TSINK_LINE_SHORT, units, false, stops, records, counts);
    } else if (line->sum.heaviest == 1) {
        tsink_stops_write(line, TSINK_LINE_LIGHT, units, true, stops, records, counts);
    } else {
        tsink_stops_write(line, TSINK_LINE_SHORT, units, true, stops, records, counts);
    }
}

#endif
