/* decodes.h in the vector instructions of an x86-64 host. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_X86_H
#define TSINK_DEVICE_OPS_ATTENTION_X86_H

#include "survey.h"

#include <immintrin.h>

#define TSINK_LINE_X86

typedef uint32_t tsink_eight __attribute__((vector_size(32), aligned(4), may_alias));
typedef uint16_t tsink_eight_shorts __attribute__((vector_size(16), aligned(2), may_alias));
typedef uint64_t tsink_four_names __attribute__((vector_size(32), aligned(8), may_alias));

#define TSINK_EIGHT_MAX(a, b) ((tsink_eight)_mm256_max_epu32((__m256i)(a), (__m256i)(b)))

__attribute__((target("avx2"))) static inline uint32_t tsink_x86_largest(tsink_eight values)
{
    values =
        TSINK_EIGHT_MAX(values, _mm256_permute2x128_si256((__m256i)values, (__m256i)values, 1));
    values = TSINK_EIGHT_MAX(values, _mm256_shuffle_epi32((__m256i)values, 0x4e));
    return TSINK_EIGHT_MAX(values, _mm256_shuffle_epi32((__m256i)values, 0xb1))[0];
}

/* Takes eight sequences at a time. */
__attribute__((target("avx2"))) static inline void tsink_x86_mark(tsink_line *line,
                                                                  tsink_survey *pass)
{
    const tsink_line_work *work = &line->work;
    const uint32_t *lengths = TSINK_AT(const uint32_t, work->lengths.address);
    const uint32_t *starts =
        TSINK_AT(const uint32_t, work->starts.count != 0 ? work->starts.address : 0);
    const tsink_eight zeros = {0};
    const tsink_eight max_tokens = zeros + work->max_tokens;
    const tsink_eight all_tokens = zeros + work->tokens;
    const tsink_eight most_tokens =
        zeros + tsink_divide((uint32_t)tsink_min(work->tile_rows, work->unit_rows), work->by_group);
    const tsink_eight shift = zeros + (work->by_block.shift - 31);
    const tsink_eight extra = zeros + (work->piece_cost + 1);
    const tsink_eight heads = zeros + work->heads;
    const size_t count = work->batch - work->batch % 8;
    tsink_four_names names = {0, 1, 2, 3};
    tsink_eight largest = zeros;
    tsink_eight before = zeros;
    const uint32_t spacing = pass->spacing;
    uint32_t mark = 0;
    size_t i = 0;
    for (; i < count; i += 8, names += 8) {
        const tsink_eight length = *(const tsink_eight *)(lengths + i);
        tsink_eight bad = TSINK_EIGHT_MAX(length, max_tokens) ^ max_tokens;
        tsink_eight empty = (tsink_eight)(length == 0);
        if (starts != NULL) {
            const tsink_eight end = *(const tsink_eight *)(starts + i + 1);
            const tsink_eight tokens = end - *(const tsink_eight *)(starts + i);
            bad |= (TSINK_EIGHT_MAX(tokens, most_tokens) ^ most_tokens) |
                   (TSINK_EIGHT_MAX(end, all_tokens) ^ all_tokens);
            empty |= (tsink_eight)(tokens == 0);
        }
        if (!_mm256_testz_si256((__m256i)bad, (__m256i)bad)) {
            break;
        }
        const tsink_eight own =
            ((tsink_eight)_mm256_srlv_epi32((__m256i)(length - 1), (__m256i)shift) + extra) &
            ~empty;
        tsink_eight upto = own + (tsink_eight)_mm256_slli_si256((__m256i)own, 4);
        upto += (tsink_eight)_mm256_slli_si256((__m256i)upto, 8);
        const __m256i halves = _mm256_shuffle_epi32((__m256i)upto, 0xff);
        upto += before + (tsink_eight)_mm256_permute2x128_si256(halves, halves, 0x08);
        before +=
            (tsink_eight)halves + (tsink_eight)_mm256_permute2x128_si256(halves, halves, 0x01);
        largest = TSINK_EIGHT_MAX(largest, own);
        if (spacing == 1) {
            *(tsink_eight *)(line->starts + i) = (upto - own) * heads;
            *(tsink_eight *)(line->sizes + i) = own;
            *(tsink_four_names *)(line->names + i) = names;
            *(tsink_four_names *)(line->names + i + 4) = names + 4;
            *(tsink_eight_shorts *)(line->weights + i) =
                (tsink_eight_shorts){1, 1, 1, 1, 1, 1, 1, 1};
            mark += 8;
        } else if ((i & (spacing - 1)) == 0) {
            const uint64_t start = (uint64_t)(upto - own)[0] * work->heads;
            tsink_line_mark(line, mark++, (tsink_line_items){start, i, own[0], 1});
        }
    }
    pass->sum.units = (uint64_t)before[0] * work->heads;
    pass->sum.largest = tsink_x86_largest(largest);
    pass->sum.marks = mark;
    pass->from.sequence = (uint32_t)i;
}

/* The same where the CPU and the work allow it. */
static inline void tsink_x86_survey(tsink_line *line, tsink_survey *pass)
{
    const tsink_line_work *work = &line->work;
    const uint64_t most_steps =
        tsink_divide_up(work->max_tokens, work->by_block) + work->piece_cost;
    const bool narrow = !work->lengths.wide && (work->starts.count == 0 || !work->starts.wide);
    if (work->batch >= 8 && narrow && work->lengths.count != 1 &&
        work->by_block.factor == 1ULL << 31 && most_steps * work->batch <= UINT32_MAX &&
        __builtin_cpu_supports("avx2")) {
        tsink_x86_mark(line, pass);
    }
}

#endif
