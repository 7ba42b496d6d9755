/* Checks a node of either operator, and reads from it what the planner needs. */
#ifndef TSINK_DEVICE_OPS_ATTENTION_NODE_H
#define TSINK_DEVICE_OPS_ATTENTION_NODE_H

#include "device/expect.h"
#include "work.h"

/* What the node fixes beside the work, whatever its values are. */
typedef struct geometry {
    uint64_t slot_bytes;
    uint32_t query_tokens; /* TSINK_ATTENTION_RAGGED in Attention. */
    uint32_t query_heads;
    uint32_t key_width;
    uint32_t value_width;
    uint32_t page_tokens;
    uint32_t merge_cost;
    float scale;
    bool causal;
    bool may_cut;
} geometry;

/* `rank` 0 stands for any. */
__attribute__((noinline)) static TSINK_DEVICE bool
check_tensor(const TSINK_GM tsink_context *context, uint32_t port, uint32_t rank,
             tsink_operand *operand)
{
    operand->rank = 0;
    bool fits = tsink_expect_operand(context, port, operand);
    for (uint32_t axis = 0; fits && axis < operand->rank; axis++) {
        fits = tsink_expect_dim_at_most(operand, axis, INT32_MAX);
    }
    return fits && (rank == 0 || tsink_expect_rank(operand, rank));
}

/* The same, with a short cut for a tensor whose rank is `likely`, at most 4, and whose extents are
 * plainly small. */
TSINK_LINE_LOOP bool expect_tensor(const TSINK_GM tsink_context *context, uint32_t port,
                                   uint32_t likely, uint32_t rank, tsink_operand *operand)
{
    const TSINK_GM tsink_tensor *tensor = TSINK_LINE_ROOMY && tsink_port_size(context, port) == 1
                                              ? tsink_port_tensor(context, port, 0)
                                              : NULL;
    if (tensor != NULL && tensor->shape.storage.rank == likely && (rank == 0 || rank == likely)) {
        const TSINK_GM tsink_i64 *dims = tensor->shape.storage.dims;
        const uint64_t a = (uint64_t)dims[0];
        const uint64_t b = likely > 1 ? (uint64_t)dims[1] : 1;
        const uint64_t c = likely > 2 ? (uint64_t)dims[2] : 1;
        const uint64_t d = likely > 3 ? (uint64_t)dims[3] : 1;
        if ((a | b | c | d | a * b | c * d) <= INT32_MAX) {
            operand->context = context;
            operand->tensor = tensor;
            operand->elements = a * b * (c * d);
            operand->rank = likely;
            operand->port = port;
            return true;
        }
    }
    return check_tensor(context, port, rank, operand);
}

/* 1 / sqrt(width) by Heron's method, whose steps no compiler can fuse: the same bits everywhere. */
static TSINK_DEVICE float default_scale(uint32_t width)
{
    const float square = (float)(int32_t)tsink_max(width, 1);
    float root = 1.0F;
    for (uint32_t rest = width; rest > 2; rest >>= 2) {
        root *= 2.0F;
    }
    for (int step = 0; step < 4; step++) {
        root = 0.5F * (root + square / root);
    }
    return 1.0F / root;
}

static TSINK_DEVICE bool read_given_int(const TSINK_GM tsink_context *context, uint32_t index,
                                        int64_t least, int64_t most, uint32_t *value)
{
    int64_t wide = *value;
    const bool fits = tsink_expect_int_attr(context, index, least, most, &wide);
    /* No length is longer, so a larger block or unit changes nothing. */
    *value = (uint32_t)tsink_min((uint64_t)wide, INT32_MAX);
    return fits;
}

TSINK_LINE_LOOP bool read_int(const TSINK_GM tsink_context *context, uint32_t index, int64_t least,
                              int64_t most, uint32_t *value)
{
    return index >= tsink_attr_count(context) || read_given_int(context, index, least, most, value);
}

static TSINK_DEVICE bool read_attrs(const TSINK_GM tsink_context *context, bool ragged,
                                    tsink_line_work *work, geometry *shape)
{
    const uint32_t scale =
        ragged ? (uint32_t)TSINK_ATTENTION_ATTR_SCALE : (uint32_t)TSINK_ATTENTION_SCALE;
    const uint64_t count = tsink_attr_count(context);
    shape->causal = true;
    work->window = 0;
    work->block_tokens = TSINK_ATTENTION_DEFAULT_BLOCK_TOKENS;
    work->tile_rows = ragged ? TSINK_ATTENTION_DEFAULT_TILE_ROWS : 1 << 30;
    work->unit_rows = ragged ? TSINK_ATTENTION_DEFAULT_UNIT_ROWS : 1;
    work->piece_cost = TSINK_ATTENTION_DEFAULT_PIECE_COST;
    shape->merge_cost = ragged ? TSINK_ATTENTION_DEFAULT_MERGE_COST : 0;
    shape->scale = TSINK_ATTENTION_DEFAULT_SCALE;
    if (count == 0) {
        return true;
    }
    if (ragged && !tsink_attr_bool(context, TSINK_ATTENTION_ATTR_CAUSAL, &shape->causal)) {
        return tsink_refuse_attr_kind(context, TSINK_ATTENTION_ATTR_CAUSAL, TSINK_ATTR_BOOL);
    }
    const uint32_t block = ragged ? (uint32_t)TSINK_ATTENTION_ATTR_BLOCK_TOKENS
                                  : (uint32_t)TSINK_ATTENTION_BLOCK_TOKENS;
    const uint32_t piece =
        ragged ? (uint32_t)TSINK_ATTENTION_ATTR_PIECE_COST : (uint32_t)TSINK_ATTENTION_PIECE_COST;
    const bool fits =
        read_int(context, block, 1, INT64_MAX, &work->block_tokens) &&
        read_int(context, piece, 0, UINT16_MAX, &work->piece_cost) &&
        (!ragged ||
         (read_int(context, TSINK_ATTENTION_ATTR_WINDOW, 0, INT32_MAX, &work->window) &&
          read_int(context, TSINK_ATTENTION_ATTR_TILE_ROWS, 1, UINT16_MAX, &work->tile_rows) &&
          read_int(context, TSINK_ATTENTION_ATTR_UNIT_ROWS, 1, INT64_MAX, &work->unit_rows) &&
          read_int(context, TSINK_ATTENTION_ATTR_MERGE_COST, 0, UINT16_MAX, &shape->merge_cost)));
    return fits && (count <= scale || tsink_attr_float(context, scale, &shape->scale) ||
                    tsink_refuse_attr_kind(context, scale, TSINK_ATTR_FLOAT));
}

/* Sets the batch: from `query_starts`, or one sequence for each row of `query`. */
static TSINK_DEVICE bool read_starts(const tsink_operand *query, bool ragged, tsink_line_work *work)
{
    const uint32_t port = TSINK_INPUT(TSINK_ATTENTION_QUERY_STARTS);
    tsink_operand starts;
    work->tokens = (uint32_t)tsink_operand_dim(query, 0);
    work->batch = work->tokens;
    work->starts.count = 0;
    if (!ragged || !tsink_port_given(query->context, port)) {
        return tsink_expect_dim_at_most(query, 0, TSINK_ATTENTION_MAX_BATCH);
    }
    if (!expect_tensor(query->context, port, 1, 1, &starts) ||
        !tsink_expect_dim_at_most(&starts, 0, TSINK_ATTENTION_MAX_BATCH + 1)) {
        return false;
    }
    work->batch = (uint32_t)starts.elements - 1;
    return starts.elements != 0 ? tsink_expect_integers(&starts, &work->starts)
                                : tsink_operand_refuse(&starts, TSINK_FAULT_DIM_LEAST, 0, 0, 1);
}

static TSINK_DEVICE bool read_cache(const tsink_operand *key, tsink_line_work *work,
                                    geometry *shape)
{
    const uint32_t port = TSINK_INPUT(TSINK_ATTENTION_BLOCK_TABLE);
    const uint64_t tokens = tsink_operand_dim(key, 1);
    tsink_operand table;
    shape->page_tokens = 0;
    work->max_tokens = (uint32_t)tokens;
    if (!tsink_port_given(key->context, port)) {
        return tsink_expect_dim(key, 0, work->batch);
    }
    if (!expect_tensor(key->context, port, 2, 2, &table)) {
        return false;
    }
    const uint64_t rows = tsink_operand_dim(&table, 0);
    const uint64_t max_tokens = tokens * tsink_operand_dim(&table, 1);
    shape->page_tokens = (uint32_t)tokens;
    work->max_tokens = (uint32_t)max_tokens;
    return (rows >= work->batch ||
            tsink_operand_refuse(&table, TSINK_FAULT_DIM_LEAST, 0, (int64_t)rows, work->batch)) &&
           (max_tokens <= INT32_MAX || tsink_expect_dim_at_most(&table, 1, INT32_MAX / tokens));
}

/* Adds to *elements those of `lse`, if there is one. */
static TSINK_DEVICE bool read_lse(const tsink_operand *query, uint64_t *elements)
{
    const uint32_t port = TSINK_OUTPUT(TSINK_ATTENTION_LSE);
    tsink_operand lse;
    if (!tsink_port_given(query->context, port)) {
        return true;
    }
    if (!expect_tensor(query->context, port, 2, 2, &lse)) {
        return false;
    }
    *elements += lse.elements;
    return tsink_expect_dim(&lse, 0, tsink_operand_dim(query, 0)) &&
           tsink_expect_dim(&lse, 1, tsink_operand_dim(query, 1)) &&
           tsink_expect_dtype(&lse, TSINK_DT_FLOAT);
}

/* Sets the group and the size of a slot. Bounds the workspace of the worst case too, two slots for
 * each core. */
static TSINK_DEVICE bool size_rows(const tsink_operand *query, bool ragged, tsink_line_work *work,
                                   geometry *shape)
{
    const uint32_t heads = (uint32_t)tsink_max(work->heads, 1);
    const uint32_t group = shape->query_heads / heads;
    uint64_t rows = (uint64_t)shape->query_tokens * group;
    uint64_t bytes = 0;
    uint64_t all_bytes = 0;
    /* To the planner, DecodeAttention's sequence is one row. */
    work->group = ragged ? (uint32_t)tsink_max(group, 1) : 1;
    if (ragged) {
        rows = (uint64_t)work->tokens * group;
        if (rows > INT32_MAX) {
            return tsink_expect_dim_at_most(query, 0, INT32_MAX / group);
        }
        rows = tsink_min(work->starts.count != 0 ? rows : group, work->tile_rows);
    }
    if (!tsink_checked_mul(rows, ((uint64_t)shape->value_width + 2) * sizeof(float), &bytes) ||
        !tsink_checked_mul(bytes | TSINK_LINE_BYTES, 4ULL * work->cores, &all_bytes)) {
        return tsink_refuse(query->context, TSINK_FAULT_OVERFLOW, TSINK_OUTPUT(0), 0, 0, 0);
    }
    shape->slot_bytes = tsink_align_up(bytes, TSINK_LINE_BYTES);
    return true;
}

static TSINK_DEVICE bool read_shapes(const TSINK_GM tsink_context *context, bool ragged,
                                     tsink_line_work *work, geometry *shape)
{
    tsink_operand query;
    tsink_operand key;
    tsink_operand value;
    tsink_operand out;
    if (!expect_tensor(context, TSINK_INPUT(TSINK_ATTENTION_QUERY), 3, 0, &query) ||
        !expect_tensor(context, TSINK_INPUT(TSINK_ATTENTION_KEY), 4, 4, &key) ||
        !expect_tensor(context, TSINK_INPUT(TSINK_ATTENTION_VALUE), 4, 4, &value) ||
        !expect_tensor(context, TSINK_OUTPUT(TSINK_ATTENTION_OUT), 3, 0, &out) ||
        !tsink_expect_rank(&query, !ragged && query.rank > 3 ? 4 : 3) ||
        !read_starts(&query, ragged, work)) {
        return false;
    }
    const uint32_t last = query.rank - 1;
    uint64_t results = out.elements;
    if (!tsink_expect_dim(&key, 3, tsink_operand_dim(&query, last)) ||
        !tsink_expect_like(&value, &key, 3) || !tsink_expect_like(&out, &query, last) ||
        !tsink_expect_dim(&out, last, tsink_operand_dim(&value, 3)) ||
        (ragged && !read_lse(&query, &results))) {
        return false;
    }
    work->heads = (uint32_t)tsink_operand_dim(&key, 2);
    shape->query_tokens = query.rank == 4 ? (uint32_t)tsink_operand_dim(&query, 1) : 1;
    shape->query_heads = (uint32_t)tsink_operand_dim(&query, last - 1);
    shape->key_width = (uint32_t)tsink_operand_dim(&query, last);
    shape->value_width = (uint32_t)tsink_operand_dim(&value, 3);
    if (work->heads != 0 ? shape->query_heads % work->heads != 0 : shape->query_heads != 0) {
        return tsink_operand_refuse(&query, TSINK_FAULT_DIM_MULTIPLE, last - 1, shape->query_heads,
                                    work->heads);
    }
    const bool fits = read_cache(&key, work, shape) && size_rows(&query, ragged, work, shape);
    if (results == 0) {
        work->heads = 0; /* Nothing to compute, so no items. */
    }
    return fits;
}

static TSINK_DEVICE bool find_lengths(const TSINK_GM tsink_context *context, tsink_line_work *work)
{
    tsink_operand lengths;
    if (!expect_tensor(context, TSINK_INPUT(TSINK_ATTENTION_KV_LENGTHS), 1, 0, &lengths)) {
        return false;
    }
    if (lengths.elements != 1 && lengths.elements < work->batch) {
        return tsink_operand_refuse(&lengths, TSINK_FAULT_VALUE_COUNT, 0, (int64_t)lengths.elements,
                                    work->batch);
    }
    return tsink_expect_integers(&lengths, &work->lengths);
}

/* A run must be able to number its items, and no load or limit of the search may wrap. No tile
 * is heavier than `weight`. */
static TSINK_DEVICE bool bound_line(const TSINK_GM tsink_context *context,
                                    const tsink_line_work *work, uint32_t weight)
{
    const uint32_t tiles = tsink_divide(work->tokens * work->group, work->by_tile) + 1;
    const uint64_t steps =
        (uint64_t)tsink_divide(work->max_tokens, work->by_block) + 1 + work->piece_cost;
    uint64_t units = 0;
    return ((uint64_t)tiles * work->heads < UINT32_MAX &&
            tsink_checked_mul(((uint64_t)tiles + work->batch) * work->heads, 4 * steps * weight,
                              &units)) ||
           tsink_refuse(context, TSINK_FAULT_OVERFLOW, TSINK_INPUT(TSINK_ATTENTION_KEY), 0, 0, 0);
}

/* `ragged` is true for Attention. */
static TSINK_DEVICE bool read_node(const TSINK_GM tsink_context *context, bool ragged,
                                   tsink_line_work *work, geometry *shape)
{
    const TSINK_GM tsink_platform *platform = tsink_expect_platform(context);
    if (platform == NULL) {
        return false;
    }
    work->cores = platform->cube_cores;
    if (!read_attrs(context, ragged, work, shape) || !read_shapes(context, ragged, work, shape) ||
        !find_lengths(context, work)) {
        return false;
    }
    if (shape->scale == TSINK_ATTENTION_DEFAULT_SCALE) {
        shape->scale = default_scale(shape->key_width);
    }
    shape->query_tokens = ragged ? TSINK_ATTENTION_RAGGED : shape->query_tokens;
    /* A context without the slot asks for nothing. */
    shape->may_cut = (uint32_t)tsink_extra_word(context, TSINK_EXTRA_DETERMINISTIC, 0) == 0;
    work->by_block = tsink_divisor_of(work->block_tokens);
    work->by_group = tsink_divisor_of(work->group);
    work->by_tile = tsink_divisor_of(work->tile_rows);
    work->by_unit = tsink_divisor_of(work->unit_rows);
    work->ahead = shape->causal ? 1 : (work->window != 0 ? work->window : UINT32_MAX);
    return bound_line(context, work, ragged ? tsink_divide(work->tile_rows, work->by_unit) + 1 : 1);
}

#endif
