#include "tests/device/ops/attention_case.h"

#include <math.h>
#include <string.h>

attention_case attention_default(int64_t batch, uint32_t cores)
{
    return (attention_case){.batch = batch,
                            .kv_heads = 8,
                            .group = 4,
                            .key_width = 128,
                            .value_width = 128,
                            .max_tokens = 8192,
                            .length_count = batch,
                            .block_tokens = 128,
                            .piece_cost = 2,
                            .cores = cores};
}

attention_case attention_ragged(int64_t batch, uint32_t cores, const int64_t *starts)
{
    attention_case c = attention_default(batch, cores);
    c.ragged = true;
    c.starts = starts;
    c.tile_rows = 128;
    c.unit_rows = 64;
    c.merge_cost = 4;
    return c;
}

attention_case attention_random_ragged(int64_t batch, uint32_t cores, int64_t most_tokens)
{
    int64_t *starts = rig_alloc((batch + 1) * sizeof *starts);
    starts[0] = 0;
    for (int64_t i = 0; i < batch; i++) {
        starts[i + 1] = starts[i] + test_between(0, test_between(0, 2) == 0 ? most_tokens : 2);
    }
    attention_case c = attention_ragged(batch, cores, test_between(0, 5) != 0 ? starts : NULL);
    c.padding = c.starts != NULL ? test_between(0, 1) * test_between(1, 5) : 0;
    c.kv_heads = test_between(1, 3);
    c.group = test_between(1, 5);
    c.key_width = test_between(1, 5);
    c.value_width = test_between(1, 5);
    c.max_tokens = 5 * test_between(1, 2 + most_tokens / 2);
    c.page_tokens = test_between(0, 1) * 5;
    c.length_count = test_between(0, 9) == 0 ? 1 : batch;
    c.looks_ahead = test_between(0, 3) == 0;
    c.window = test_between(0, 1) * test_between(1, c.max_tokens);
    c.block_tokens = test_between(1, 6);
    c.tile_rows = test_between(1, 12);
    c.unit_rows = test_between(1, 8);
    c.piece_cost = test_between(0, 3);
    c.merge_cost = test_between(0, 4);
    c.deterministic = test_between(0, 4) == 0;
    c.wide = test_between(0, 1);
    return c;
}

int64_t attention_length(const attention_case *c, const int64_t *lengths, int64_t sequence)
{
    return lengths[c->length_count == 1 ? 0 : sequence];
}

int64_t attention_first_token(const attention_case *c, int64_t sequence)
{
    return c->starts != NULL ? c->starts[sequence]
                             : sequence * (c->query_tokens != 0 ? c->query_tokens : 1);
}

attention_span attention_visible(const attention_case *c, const int64_t *lengths, int64_t sequence,
                                 int64_t token)
{
    const int64_t length = attention_length(c, lengths, sequence);
    const int64_t place =
        length + token -
        (attention_first_token(c, sequence + 1) - attention_first_token(c, sequence));
    attention_span keys = {0, length};
    if (c->window != 0) {
        keys = (attention_span){place - c->window + 1, place + c->window};
    }
    keys.end = c->looks_ahead ? keys.end : place + 1;
    return (attention_span){keys.first > 0 ? keys.first : 0, keys.end < length ? keys.end : length};
}

static int64_t all_tokens(const attention_case *c)
{
    return attention_first_token(c, c->batch) + c->padding;
}

static int64_t query_rows(const attention_case *c)
{
    return all_tokens(c) * c->kv_heads * c->group;
}

size_t attention_query_floats(const attention_case *c)
{
    return query_rows(c) * c->key_width;
}

size_t attention_cache_floats(const attention_case *c, int64_t width)
{
    return c->batch * c->max_tokens * c->kv_heads * width;
}

size_t attention_out_floats(const attention_case *c)
{
    return query_rows(c) * c->value_width;
}

void attention_fill(attention_case *c)
{
    c->query = rig_random_floats(attention_query_floats(c));
    c->key = rig_random_floats(attention_cache_floats(c, c->key_width));
    c->value = rig_random_floats(attention_cache_floats(c, c->value_width));
    c->out = rig_alloc(attention_out_floats(c) * sizeof(float));
    c->lse = c->has_lse ? rig_alloc(query_rows(c) * sizeof(float)) : NULL;
    if (c->page_tokens != 0) {
        const int64_t count = c->batch * c->max_tokens / c->page_tokens;
        c->pages = rig_alloc(count * sizeof(int64_t));
        for (int64_t i = 0; i < count; i++) {
            const int64_t other = test_between(0, i);
            c->pages[i] = c->pages[other];
            c->pages[other] = i;
        }
        c->block_table = rig_integers(c->pages, count, c->wide);
    }
}

static tsink_port port(int32_t dtype, const void *data, uint32_t rank, const int64_t *dims)
{
    tsink_tensor_spec *spec = rig_alloc(sizeof *spec);
    *spec = (tsink_tensor_spec){dtype, rank, rig_integers(dims, rank, true), AT(data)};
    return (tsink_port){NULL, spec, 1};
}

static tsink_port rows_port(const attention_case *c, const float *data, int64_t width)
{
    const int64_t heads = c->kv_heads * c->group;
    return c->query_tokens != 0
               ? port(TSINK_DT_FLOAT, data, 4, (int64_t[]){c->batch, c->query_tokens, heads, width})
               : port(TSINK_DT_FLOAT, data, 3, (int64_t[]){all_tokens(c), heads, width});
}

tsink_node attention_node(const attention_case *c)
{
    const int32_t integer = c->wide ? TSINK_DT_INT64 : TSINK_DT_INT32;
    const int64_t tokens = c->page_tokens != 0 ? c->page_tokens : c->max_tokens;
    const int64_t pages_each = c->page_tokens != 0 ? c->max_tokens / c->page_tokens : 1;
    const int64_t pages = c->batch * pages_each;
    tsink_port *ports = rig_alloc(8 * sizeof *ports);
    tsink_attr_spec *attrs = rig_alloc(8 * sizeof *attrs);
    ports[0] = rows_port(c, c->query, c->key_width);
    ports[1] =
        port(TSINK_DT_FLOAT, c->key, 4, (int64_t[]){pages, tokens, c->kv_heads, c->key_width});
    ports[2] =
        port(TSINK_DT_FLOAT, c->value, 4, (int64_t[]){pages, tokens, c->kv_heads, c->value_width});
    ports[3] = port(integer, NULL, 1, &c->length_count);
    SPEC(ports[3])->flags = TSINK_TENSOR_REFRESH;
    ports[4] = port(integer, c->block_table, 2, (int64_t[]){c->batch, pages_each});
    ports[4].count = c->page_tokens != 0;
    ports[5] =
        port(integer, c->starts != NULL ? rig_integers(c->starts, c->batch + 1, c->wide) : NULL, 1,
             (int64_t[]){c->batch + 1});
    ports[5].count = c->starts != NULL;
    ports[6] = rows_port(c, c->out, c->value_width);
    ports[7] = port(TSINK_DT_FLOAT, c->lse, 2, (int64_t[]){all_tokens(c), c->kv_heads * c->group});
    const tsink_attr_spec all[] = {{"causal", TSINK_ATTR_BOOL, 0, {.boolean = !c->looks_ahead}},
                                   INT_ATTR("window", c->window),
                                   INT_ATTR("block_tokens", c->block_tokens),
                                   INT_ATTR("tile_rows", c->tile_rows),
                                   INT_ATTR("unit_rows", c->unit_rows),
                                   INT_ATTR("piece_cost", c->piece_cost),
                                   INT_ATTR("merge_cost", c->merge_cost),
                                   {"scale", TSINK_ATTR_FLOAT, 0, {.real = c->scale}}};
    const tsink_attr_spec decode[COUNT_OF(all)] = {all[2], all[5], all[7]};
    memcpy(attrs, c->ragged ? all : decode, sizeof all);
    return (tsink_node){.op_type = c->ragged ? "Attention" : "DecodeAttention",
                        .op_name = "layer0.attention",
                        .inputs = ports,
                        .input_count = c->ragged ? 6 : 5,
                        .outputs = ports + 6,
                        .output_count = c->has_lse ? 2 : 1,
                        .attrs = attrs,
                        .attr_count = (c->ragged ? 7 : 2) + (c->scale != 0),
                        .deterministic = c->deterministic,
                        .platform = rig_platform(c->cores)};
}

uint32_t attention_tile(const attention_case *c, const rig *r, const int64_t *lengths)
{
    r->table[0] = TSINK_ADDRESS(rig_integers(lengths, c->length_count, c->wide));
    return rig_tile(r);
}

int64_t attention_cache_row(const attention_case *c, int64_t sequence, int64_t token, int64_t head)
{
    if (c->page_tokens == 0) {
        return (sequence * c->max_tokens + token) * c->kv_heads + head;
    }
    const int64_t page =
        c->pages[sequence * (c->max_tokens / c->page_tokens) + token / c->page_tokens];
    return (page * c->page_tokens + token % c->page_tokens) * c->kv_heads + head;
}

static void check_close(int64_t row, double found, double expected, double tolerance)
{
    if (found != expected && !(fabs(found - expected) <= tolerance)) {
        test_fail(__FILE__, __LINE__, "row %d has %g, not %g", (int)row, found, expected);
    }
}

static void check_row(const attention_case *c, int64_t row, int64_t sequence, attention_span keys,
                      const float *out, double *weights)
{
    const int64_t head = row % (c->kv_heads * c->group) / c->group;
    const double scale = c->scale != 0 ? c->scale : 1 / sqrt((double)c->key_width);
    double total = 0;
    for (int64_t token = keys.first; token < keys.end; token++) {
        const float *key = c->key + attention_cache_row(c, sequence, token, head) * c->key_width;
        double score = 0;
        for (int64_t i = 0; i < c->key_width; i++) {
            score += (double)c->query[row * c->key_width + i] * key[i];
        }
        weights[token] = exp(score * scale);
        total += weights[token];
    }
    for (int64_t i = 0; i < c->value_width; i++) {
        double expected = 0;
        for (int64_t token = keys.first; total != 0 && token < keys.end; token++) {
            expected +=
                weights[token] / total *
                c->value[attention_cache_row(c, sequence, token, head) * c->value_width + i];
        }
        check_close(row, out[row * c->value_width + i], expected, total != 0 ? 2e-5 : 0);
    }
    if (c->lse != NULL) {
        check_close(row, c->lse[row], log(total), 2e-5);
    }
}

void attention_check_output(const attention_case *c, const int64_t *lengths, const float *out)
{
    double *weights = rig_alloc(c->max_tokens * sizeof *weights);
    int64_t sequence = 0;
    for (int64_t row = 0; row < query_rows(c); row++) {
        const int64_t token = row / (c->kv_heads * c->group);
        while (sequence < c->batch && token >= attention_first_token(c, sequence + 1)) {
            sequence++;
        }
        const attention_span keys =
            sequence < c->batch ? attention_visible(c, lengths, sequence,
                                                    token - attention_first_token(c, sequence))
                                : (attention_span){0, 0};
        check_row(c, row, sequence, keys, out, weights);
    }
    test_pass();
}

/* Returns the fault's code. */
static uint32_t check_same_plan(const attention_case *c, const int64_t *lengths,
                                tsink_context_fn tile)
{
    const tsink_operator op = {.type = c->ragged ? "Ragged" : "Even", .tile = tile};
    tsink_node node = attention_node(c);
    const rig built_in = rig_open(&node);
    node.capacity = &built_in.capacity;
    node.op_type = op.type;
    const rig other = rig_place(&node, &op, (tsink_placement){0});
    const uint32_t code = attention_tile(c, &built_in, lengths);
    CHECK_EQ(attention_tile(c, &other, lengths), code);
    CHECK(rig_same_results(&other, &built_in));
    CHECK_EQ(other.report->latest.index, built_in.report->latest.index);
    rig_release();
    return code;
}

static int64_t up_to_bits(int64_t bits)
{
    return test_between(1, (int64_t)1 << test_between(0, bits));
}

static attention_case random_case(int round, int64_t *lengths)
{
    const int64_t batch = up_to_bits(11);
    attention_case c = attention_default(batch, (uint32_t)up_to_bits(9));
    const int64_t in_a_hundred_empty = test_between(0, 2) * 45;
    if (round % 3 != 0) {
        c = attention_random_ragged(batch, c.cores, up_to_bits(batch < 16 ? 11 : 4));
        c.page_tokens = 0;
    }
    c.kv_heads = up_to_bits(6);
    c.max_tokens = up_to_bits(30);
    c.block_tokens = round % 2 == 0 ? up_to_bits(8) : 1 << test_between(0, 8);
    c.piece_cost = up_to_bits(round % 4 == 0 ? 16 : 3) - 1;
    c.merge_cost = up_to_bits(8) - 1;
    c.deterministic = test_between(0, 3) == 0;
    c.wide = test_between(0, 1) == 0;
    c.length_count = test_between(0, 9) == 0 ? 1 : batch;
    for (int64_t i = 0; i < batch; i++) {
        lengths[i] = test_between(0, 99) < in_a_hundred_empty ? 0 : test_between(0, c.max_tokens);
    }
    return c;
}

/* As engines make them, so the host takes its short cuts: mostly decodes, then chunks. */
static attention_case serving_case(int64_t *lengths)
{
    const int64_t batch = test_between(0, 19) == 0 ? test_between(1000, 1100) : up_to_bits(8);
    const int64_t decodes = test_between(0, 1) == 0 ? batch : test_between(0, batch);
    const int64_t drafts = test_between(1, 4);
    const int64_t longest = up_to_bits(test_between(0, 9) == 0 ? 26 : 15);
    int64_t *starts = rig_alloc((batch + 1) * sizeof *starts);
    attention_case c = attention_ragged(batch, (uint32_t)test_between(1, 260), starts);
    starts[0] = 0;
    for (int64_t i = 0; i < batch; i++) {
        const int64_t tokens = i < decodes ? test_between(0, drafts) : up_to_bits(i % 8 ? 2 : 11);
        starts[i + 1] = starts[i] + tokens;
        lengths[i] = test_between(0, 29) == 0
                         ? test_between(0, tokens)
                         : tokens + test_between(0, 1) * test_between(0, longest);
    }
    c.starts = decodes < batch || drafts > 1 ? starts : NULL;
    c.max_tokens = longest + 2048;
    c.kv_heads = up_to_bits(4);
    c.group = up_to_bits(5);
    c.block_tokens = 16 << test_between(0, 3);
    c.tile_rows = 32 << test_between(0, 2);
    c.unit_rows = c.tile_rows >> test_between(0, 1);
    c.piece_cost = test_between(0, 3);
    c.merge_cost = test_between(0, 8);
    c.looks_ahead = test_between(0, 4) == 0;
    c.window = test_between(0, 4) == 0 ? up_to_bits(12) : 0;
    c.deterministic = test_between(0, 7) == 0;
    c.wide = test_between(0, 3) == 0;
    return c;
}

static void spoil(attention_case *c, int64_t *lengths, bool upwards)
{
    if (c->starts != NULL && c->batch > 2) {
        int64_t *start = (int64_t *)c->starts + test_between(1, c->batch - 2);
        *start = upwards ? start[1] + up_to_bits(12) : start[-1] - up_to_bits(12);
    } else {
        c->starts = NULL;
        c->padding = 0;
        lengths[test_between(0, c->length_count - 1)] = upwards ? c->max_tokens + 1 : -1;
    }
}

void attention_compare_planner(tsink_context_fn tile, bool bad_values)
{
    int64_t *lengths = test_alloc(sizeof *lengths << 11);
    for (int round = 0; round < (bad_values ? 600 : 3000); round++) {
        attention_case c = round % 2 == 0 ? random_case(round / 2, lengths) : serving_case(lengths);
        if (bad_values) {
            spoil(&c, lengths, test_between(0, 1));
        }
        CHECK_EQ(check_same_plan(&c, lengths, tile) != 0, bad_values);
    }
}
