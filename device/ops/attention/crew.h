/* The planner's stages with a crew, which runs the loops of survey.h and split.h in parts. Each
 * lane passes over its share of the tiles; several limits are tried at once; and as each fill notes
 * its progress on the way, the lanes can write the best one in stretches. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_CREW_H
#define TSINK_DEVICE_OPS_ATTENTION_CREW_H

#include "device/crew.h"
#include "split.h"
#include "survey.h"

enum {
    PROBES = 8,
    STRETCHES = 32
};

enum {
    STEP_SURVEY,
    STEP_ADD,
    STEP_PLACE,
    STEP_PROBE,
    STEP_WRITE
};

typedef struct planner {
    tsink_line line;
    tsink_sums units;
    tsink_line_sum found[TSINK_CREW_LANES]; /* `marks` is UINT32_MAX after a bad value. */
    /* For each probe, the progress before each stretch and at the end. */
    tsink_fill_progress traces[PROBES + 1][STRETCHES + 1];
    /* The leader sets the rest. */
    tsink_fill_records records;
    tsink_fill_limit limit; /* The highest to try, or the one to write. */
    uint64_t low;
    uint64_t tiles_each;
    uint32_t spacing;
    uint32_t marks_each;
    uint32_t best; /* The trace of the least limit that sufficed. Probes leave it alone. */
} planner;
TSINK_STATIC_ASSERT(sizeof(planner) <= TSINK_CREW_BYTES);

#define PLANNER(name) planner *name = (planner *)tsink_crew_memory()

/* Sequence b's tiles are numbered from this on. That leaves gaps, but needs no sum. */
static TSINK_DEVICE uint64_t first_number(const tsink_line_work *work, uint32_t sequence)
{
    const uint64_t token = tsink_min(tsink_line_first_token(work, sequence), work->tokens);
    return tsink_line_most_tiles(work, sequence, (uint32_t)token);
}

/* Where a lane's share starts. Whatever the values are, the shares leave out no sequence. */
static TSINK_DEVICE tsink_survey_place share_start(const planner *self, uint32_t lane)
{
    const tsink_line_work *work = &self->line.work;
    const uint64_t number = lane * self->tiles_each;
    tsink_survey_place place = {(uint32_t)tsink_min(number, work->batch), 0};
    if (lane == TSINK_CREW_LANES) {
        place.sequence = work->batch;
    } else if (tsink_line_all_tiles(work) != work->batch) {
        uint32_t end = place.sequence + 1;
        for (place.sequence = 0; place.sequence + 1 < end;) {
            const uint32_t middle = (place.sequence + end) / 2;
            if (first_number(work, middle) <= number) {
                place.sequence = middle;
            } else {
                end = middle;
            }
        }
        place.tile = place.sequence != work->batch
                         ? (uint32_t)(number - first_number(work, place.sequence))
                         : 0;
    }
    return place;
}

/* The marks that the lane does not need stand for an empty tile at the end of its share. */
static TSINK_DEVICE void survey_share(planner *self, uint32_t lane)
{
    tsink_line *line = &self->line;
    const uint32_t first_mark = lane * self->marks_each;
    tsink_survey pass = tsink_survey_of(share_start(self, lane), share_start(self, lane + 1),
                                        self->spacing, first_mark, first_mark + self->marks_each);
    if (!tsink_survey_run(line, false, &pass)) {
        pass.sum.marks = UINT32_MAX;
    }
    const tsink_line_items none = {
        pass.sum.units, tsink_line_name(pass.to.sequence, pass.to.tile * line->work.heads), 0, 0};
    for (uint32_t mark = pass.sum.marks; mark < pass.end_mark; mark++) {
        tsink_line_mark(line, mark, none);
    }
    self->found[lane] = pass.sum;
    self->units.lanes[lane] = pass.sum.units;
}

/* Leaves in the first of a row of sums the largest of each field but `units`. */
static TSINK_DEVICE void fold_row(tsink_line_sum *first, uint64_t stride)
{
    for (uint64_t i = stride; i < stride * TSINK_CREW_ROW; i += stride) {
        first->largest = tsink_max(first->largest, first[i].largest);
        first->heaviest = (uint32_t)tsink_max(first->heaviest, first[i].heaviest);
        first->marks = (uint32_t)tsink_max(first->marks, first[i].marks);
    }
}

/* The probes split [low, high] into equal parts; the last one tries `high`. */
static TSINK_DEVICE uint64_t limit_of(const planner *self, uint32_t probe)
{
    const uint64_t stride = (self->limit.units - self->low) / PROBES + 1;
    return self->low + (probe + 1) * stride - 1;
}

static TSINK_DEVICE tsink_fill_progress *trace_of(planner *self, uint32_t probe)
{
    return self->traces[probe + (probe >= self->best ? 1 : 0)];
}

/* A short line needs only 32-bit division, which costs a GPU far less. */
TSINK_LINE_LOOP void fill_stretch(const tsink_line *line, tsink_fill_limit limit, uint32_t end_core,
                                  const tsink_fill_records *records, tsink_fill_progress *progress)
{
    if (tsink_line_kind_of(line) != TSINK_LINE_ANY) {
        tsink_fill(line, TSINK_LINE_SHORT, limit, end_core, records, progress);
    } else {
        tsink_fill(line, TSINK_LINE_ANY, limit, end_core, records, progress);
    }
}

static TSINK_DEVICE void try_limit(planner *self, uint32_t probe)
{
    const uint32_t cores = self->line.work.cores;
    const tsink_fill_limit limit = {tsink_min(limit_of(self, probe), self->limit.units),
                                    self->limit.may_cut};
    tsink_fill_progress *trace = trace_of(self, probe);
    tsink_fill_progress progress = {0, 0, 0, 0, 0, 0};
    trace[0] = progress;
    for (uint32_t stretch = 1; stretch <= STRETCHES; stretch++) {
        fill_stretch(&self->line, limit, cores * stretch / STRETCHES, NULL, &progress);
        trace[stretch] = progress;
    }
}

static TSINK_DEVICE void take_step(uint32_t step, uint32_t lane)
{
    PLANNER(self);
    if (step == STEP_SURVEY) {
        survey_share(self, lane);
    } else if (step == STEP_ADD && lane < TSINK_CREW_ROW) {
        tsink_sums_add(&self->units, lane);
        fold_row(self->found + (uint64_t)lane * TSINK_CREW_ROW, 1);
    } else if (step == STEP_PLACE) {
        const uint32_t before = (uint32_t)tsink_sums_before(&self->units, lane);
        for (uint32_t i = 0; i < self->marks_each; i++) {
            self->line.starts[lane * self->marks_each + i] += before;
        }
    } else if (step == STEP_PROBE && lane < PROBES) {
        try_limit(self, lane);
    } else if (step == STEP_WRITE && lane < STRETCHES) {
        tsink_fill_progress progress = self->traces[self->best][lane];
        const uint32_t end_core = self->traces[self->best][lane + 1].cores;
        if (progress.cores < end_core) {
            fill_stretch(&self->line, self->limit, end_core, &self->records, &progress);
        }
    }
}

/* The stages; alone.h says what each does. */

static TSINK_DEVICE bool survey(planner *self)
{
    tsink_line *line = &self->line;
    self->tiles_each = tsink_ceil_div(tsink_line_all_tiles(&line->work), TSINK_CREW_LANES);
    self->spacing = tsink_survey_spacing(&line->work);
    line->dense = self->spacing == 1;
    self->marks_each = (uint32_t)tsink_ceil_div(self->tiles_each, self->spacing);
    self->best = PROBES;
    tsink_crew_run(take_step, STEP_SURVEY);
    tsink_crew_run(take_step, STEP_ADD);
    tsink_crew_run(take_step, STEP_PLACE);
    fold_row(self->found, TSINK_CREW_ROW);
    line->sum = self->found[0];
    line->sum.units = tsink_sums_before(&self->units, TSINK_CREW_LANES);
    return line->sum.marks != UINT32_MAX;
}

/* It tries all limits at once, so the highest saves it a search. */
static TSINK_DEVICE uint64_t guess(const planner *self, uint64_t mean)
{
    (void)self, (void)mean;
    return UINT64_MAX;
}

static TSINK_DEVICE uint64_t search(planner *self, uint64_t low, uint64_t high, uint64_t next,
                                    bool may_cut)
{
    (void)next;
    if (low > high) {
        return 0;
    }
    self->low = low;
    self->limit.units = high;
    self->limit.may_cut = may_cut;
    do { /* At most 21 rounds. */
        uint32_t probe = 0;
        tsink_crew_run(take_step, STEP_PROBE);
        while (probe + 1 < PROBES &&
               trace_of(self, probe)[STRETCHES].reach < self->line.sum.units) {
            probe++;
        }
        if (trace_of(self, probe)[STRETCHES].reach < self->line.sum.units) {
            return 0;
        }
        low = probe != 0 ? limit_of(self, probe - 1) + 1 : self->low;
        self->limit.units = tsink_min(limit_of(self, probe), self->limit.units);
        self->low = low;
        self->best = probe + (probe >= self->best ? 1 : 0);
    } while (self->low < self->limit.units);
    return self->limit.units;
}

static TSINK_DEVICE void fill(planner *self, tsink_fill_limit limit, uint64_t runs,
                              tsink_fill_progress *counts)
{
    const tsink_fill_progress *counted = &self->traces[self->best][STRETCHES];
    if (runs != 0) {
        self->records = tsink_fill_records_at(runs, counted->cores, counts->merges);
        self->limit = limit;
        tsink_crew_run(take_step, STEP_WRITE);
    }
    *counts = *counted;
}

#endif
