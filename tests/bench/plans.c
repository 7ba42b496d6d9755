#include "tests/bench/plans.h"

#include "device/ops/attention/work.h"
#include "device/outputs.h"
#include "device/targets/hosted/hosted.h"
#include "tests/support/nodes.h"

#include <stdlib.h>

enum {
    /* The lengths of all batches: too many for a branch predictor to learn. */
    POOL_LENGTHS = 1 << 18,
    MIX_DRAWS = 256,
    TILE_ROWS = TSINK_ATTENTION_DEFAULT_TILE_ROWS,
    UNIT_ROWS = TSINK_ATTENTION_DEFAULT_UNIT_ROWS
};

/* A kind of batch that holds drafts or prefill chunks. The chunks come last. */
typedef struct mix {
    const char *name;
    bench_decode_shape shape;
    uint32_t group;
    uint32_t drafts[2]; /* The tokens of the other sequences: least and most. */
    uint32_t chunks;
    uint32_t chunk_tokens[2];
    uint32_t window;
    bool prompts; /* The chunks have nothing before them. */
    bool looks_ahead;
} mix;

/* The make-up of common serving steps, for Llama, Qwen and DeepSeek. */
static const mix mixes[] = {
    {"32 x 4 drafts", {32, 8, 24, 32768}, 4, .drafts = {4, 4}},
    {"48 x 1 to 6 drafts", {48, 4, 132, 32768}, 7, .drafts = {1, 6}},
    {"63 decodes, chunk of 512", {64, 8, 24, 32768}, 4, {1, 1}, 1, .chunk_tokens = {512, 512}},
    {"255 decodes, chunk of 2,048",
     {256, 8, 132, 32768},
     4,
     {1, 1},
     1,
     .chunk_tokens = {2048, 2048}},
    {"31 long decodes, chunk of 2,048",
     {32, 2, 48, 262144},
     8,
     {1, 1},
     1,
     .chunk_tokens = {2048, 2048}},
    {"125 slots, 3 chunks", {128, 4, 48, 32768}, 7, {0, 1}, 3, .chunk_tokens = {300, 900}},
    {"15 decodes, chunk of 256, 1 head",
     {16, 1, 132, 32768},
     8,
     {1, 1},
     1,
     .chunk_tokens = {256, 256}},
    {"8 prompts", {8, 8, 24, 32768}, 4, {0, 0}, 8, {200, 1400}, .prompts = true},
    {"prompt of 8,192", {1, 8, 132, 32768}, 4, {0, 0}, 1, {8000, 8192}, .prompts = true},
    {"short prompt, 1 head", {1, 1, 48, 32768}, 8, {0, 0}, 1, {700, 1400}, .prompts = true},
    {"16 encoder inputs", {16, 16, 48, 32768}, 1, {0, 0}, 16, {120, 1900}, 0, true, true},
    {"window, 31 decodes, chunk", {32, 8, 24, 262144}, 4, {1, 1}, 1, {1024, 1024}, .window = 4096},
    {"window, prompt of 4,096",
     {1, 16, 132, 32768},
     2,
     {0, 0},
     1,
     {4000, 4096},
     1024,
     .prompts = true},
    {"MLA, 64 x 2 drafts", {64, 1, 132, 32768}, 16, .drafts = {2, 2}},
    {"MLA, chunk of 2,048", {1, 1, 24, 262144}, 128, {0, 0}, 1, .chunk_tokens = {2048, 2048}},
    {"MLA, 31 decodes, chunk of 512",
     {32, 1, 48, 262144},
     16,
     {1, 1},
     1,
     .chunk_tokens = {512, 512}},
};

/* Where a core starts. It ends where the next one starts. */
typedef struct greedy_start {
    uint32_t tile;
    uint32_t head;
    uint32_t block;
} greedy_start;

typedef struct greedy_tile {
    uint32_t sequence;
    uint32_t index; /* With `skips`, the number of its items instead. */
    uint32_t steps; /* Blocks + BENCH_PIECE_COST. */
    uint32_t weight;
} greedy_tile;

struct bench_planner {
    bench_decode_shape shape;
    const mix *mix; /* Null for decodes. */
    /* A mix's draw has its lengths and then its starts. */
    const int32_t *pool;
    size_t pool_values;
    size_t next;
    tsink_context_fn tile;
    tsink_context *context;
    tsink_tensor *lengths;
    tsink_tensor *query_starts;
    tsink_divisor by_group;
    greedy_tile *tiles;
    greedy_start *starts;
};

static bench_planner *create(bench_decode_shape shape, tsink_node node, size_t most_tiles)
{
    node.capacity = &(tsink_capacity){1 << 16, {UINT64_MAX}};
    tsink_context *context = TSINK_AT(tsink_context, bench_host_context(&node).context.address);
    bench_planner *self = bench_alloc(sizeof *self);
    *self = (bench_planner){
        .shape = shape,
        .tile = tsink_builtin_find(node.op_type)->tile,
        .context = context,
        .lengths = (tsink_tensor *)tsink_input(context, TSINK_ATTENTION_KV_LENGTHS),
        .query_starts = (tsink_tensor *)tsink_input(context, TSINK_ATTENTION_QUERY_STARTS),
        .tiles = bench_alloc(most_tiles * sizeof *self->tiles),
        .starts = bench_alloc((shape.cores + 1) * sizeof *self->starts),
    };
    return self;
}

bench_planner *bench_planner_create(bench_decode_shape shape)
{
    return create(shape, bench_decode_node(shape, NULL), 0);
}

static void draw_mix(bench_planner *self)
{
    const mix *kind = self->mix;
    const size_t batch = kind->shape.batch;
    const int32_t *history = bench_lengths(MIX_DRAWS * batch, kind->shape.max_tokens);
    unsigned short seed[3] = {4, 5, 6};
    self->pool_values = MIX_DRAWS * (2 * batch + 1);
    int32_t *lengths = bench_alloc(self->pool_values * sizeof *lengths);
    self->pool = lengths;
    for (size_t draw = 0; draw < MIX_DRAWS; draw++, lengths += 2 * batch + 1) {
        for (size_t i = 0; i < batch; i++) {
            const uint32_t *range = i + kind->chunks < batch ? kind->drafts : kind->chunk_tokens;
            const int32_t tokens = (int32_t)(range[0] + nrand48(seed) % (range[1] - range[0] + 1));
            lengths[i] = (int32_t)tsink_min(tokens + (kind->prompts ? 0 : *history++),
                                            kind->shape.max_tokens);
            lengths[batch + i + 1] = lengths[batch + i] + tokens;
        }
    }
}

static bench_planner *create_mix(const mix *kind)
{
    const bench_decode_shape shape = kind->shape;
    const int64_t tokens =
        (shape.batch - kind->chunks) * kind->drafts[1] + kind->chunks * kind->chunk_tokens[1];
    const tsink_tensor_spec rows = {TSINK_DT_FLOAT16,
                                    SHAPE(tokens, (int64_t)shape.kv_heads * kind->group, 128)};
    tsink_node node = bench_decode_node(shape, NULL);
    node = (tsink_node){.op_type = "Attention",
                        INPUTS({"query", &rows, 1}, node.inputs[1], node.inputs[2], node.inputs[3],
                               node.inputs[4],
                               PORT("query_starts", INT32, SHAPE(shape.batch + 1), REFRESHED)),
                        OUTPUTS({"out", &rows, 1}),
                        ATTRS({"causal", TSINK_ATTR_BOOL, 0, {.boolean = !kind->looks_ahead}},
                              INT_ATTR("window", kind->window)),
                        .platform = node.platform};
    bench_planner *self = create(shape, node, shape.batch + tokens * kind->group / TILE_ROWS);
    self->mix = kind;
    self->by_group = tsink_divisor_of(kind->group);
    draw_mix(self);
    return self;
}

static const int32_t *next_batch(bench_planner *self)
{
    const int32_t *batch = self->pool + self->next;
    const size_t values = self->mix != NULL ? 2 * self->shape.batch + 1 : self->shape.batch;
    self->next = self->next + 2 * values <= self->pool_values ? self->next + values : 0;
    return batch;
}

static const tsink_attention_plan *plan_optimally(bench_planner *self, const int32_t *lengths)
{
    self->lengths->data.address = TSINK_ADDRESS(lengths);
    if (self->mix != NULL) {
        self->query_starts->data.address = TSINK_ADDRESS(lengths + self->shape.batch);
    }
    if (self->tile(self->context) != 0) {
        bench_fail("attention refused a batch");
    }
    return tsink_tiling_bytes(self->context, sizeof(tsink_attention_plan));
}

/* The greedy pass is FlashMLA's method: each core in turn takes items until it holds the mean load
 * plus what a cut can cost, and cuts the item that no longer fits. It skips heads by arithmetic, as
 * our planner does. Unlike that, it has its attributes as constants, reads no context, checks
 * nothing, and writes only where each core starts. */

static uint32_t blocks_of(uint32_t length)
{
    return (length + BENCH_BLOCK_TOKENS - 1) / BENCH_BLOCK_TOKENS;
}

/* Starts the cores that begin within a tile. `room` is what the current one has left. */
static inline uint64_t deal_tile(greedy_start **start, uint64_t room, uint64_t payload,
                                 uint32_t heads, uint32_t tile, uint32_t steps, uint32_t weight)
{
    const uint64_t units = (uint64_t)steps * weight * heads;
    while (__builtin_expect(room < units, 0)) {
        const uint32_t done = (uint32_t)(room >> (weight - 1)); /* No weight is above 2. */
        const uint32_t step = done % steps;
        const uint32_t back = step < BENCH_PIECE_COST ? step : BENCH_PIECE_COST;
        *++*start = (greedy_start){tile, done / steps, step - back};
        room = ((uint64_t)(done - back) << (weight - 1)) + payload;
    }
    return room - units;
}

static uint32_t sum_blocks(const int32_t *lengths, uint32_t batch)
{
    typedef uint32_t four __attribute__((vector_size(16), aligned(4), may_alias));
    four sums = {0};
    uint32_t sequence = 0;
    for (; sequence + 4 <= batch; sequence += 4) {
        sums += (*(const four *)(lengths + sequence) + BENCH_BLOCK_TOKENS - 1) / BENCH_BLOCK_TOKENS;
    }
    for (; sequence < batch; sequence++) {
        sums[0] += blocks_of(lengths[sequence]);
    }
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* No length is 0. Both return the end of the starts. */
static greedy_start *plan_decodes_greedily(bench_planner *self, const int32_t *lengths)
{
    const bench_decode_shape shape = self->shape;
    const uint64_t work =
        (sum_blocks(lengths, shape.batch) + (uint64_t)shape.batch * BENCH_PIECE_COST) *
        shape.kv_heads;
    const uint64_t payload = tsink_ceil_div(work, shape.cores) + BENCH_PIECE_COST;
    greedy_start *start = self->starts;
    uint64_t room = payload;
    for (uint32_t sequence = 0; sequence < shape.batch; sequence++) {
        room = deal_tile(&start, room, payload, shape.kv_heads, sequence,
                         blocks_of(lengths[sequence]) + BENCH_PIECE_COST, 1);
    }
    *++start = (greedy_start){shape.batch, 0, 0};
    return start;
}

/* No sequence has more tokens than its length. With `skips` it also takes neighbouring tiles of one
 * size in one go, as our planner does; a head then counts on through them. */
__attribute__((always_inline)) static inline greedy_start *
plan_mix_greedily(bench_planner *self, const int32_t *lengths, bool skips)
{
    const mix kind = *self->mix;
    const tsink_divisor by_group = self->by_group;
    const int32_t *starts = lengths + kind.shape.batch;
    greedy_tile *end = self->tiles;
    uint64_t work = 0;
    uint32_t weights = 0;
    for (uint32_t sequence = 0; sequence < kind.shape.batch; sequence++) {
        const uint32_t tokens = starts[sequence + 1] - starts[sequence];
        const uint32_t length = lengths[sequence];
        const uint32_t rows = tokens * kind.group;
        for (uint32_t row = 0, count = 1; row < rows; row += count * TILE_ROWS) {
            const bool last = rows - row <= TILE_ROWS;
            const uint32_t weight = last && rows - row <= UNIT_ROWS ? 1 : 2;
            const uint32_t blocks =
                blocks_of(last || kind.looks_ahead
                              ? length
                              : length - tokens + tsink_divide(row + TILE_ROWS - 1, by_group) + 1);
            uint32_t steps = BENCH_PIECE_COST + blocks;
            count = 1;
            if (kind.window != 0) {
                const uint32_t next = length - tokens + tsink_divide(row, by_group) + 1;
                steps -= (next > kind.window ? next - kind.window : 0) / BENCH_BLOCK_TOKENS;
            } else if (skips && !last) {
                const uint32_t edge = (blocks * BENCH_BLOCK_TOKENS - length + tokens) * kind.group;
                count = ((edge < rows ? edge : rows - 1) - row) / TILE_ROWS;
            }
            *end++ = (greedy_tile){sequence, skips ? count * kind.shape.kv_heads : row / TILE_ROWS,
                                   steps, weight};
            work += (uint64_t)steps * weight * count;
            weights |= weight;
        }
    }
    const uint64_t payload = tsink_ceil_div(work * kind.shape.kv_heads, kind.shape.cores) +
                             (weights > 1 ? 2ULL : 1) * (BENCH_PIECE_COST + 1) - 1;
    const greedy_tile *tiles = self->tiles;
    const uint32_t count = (uint32_t)(end - tiles);
    greedy_start *start = self->starts;
    uint64_t room = payload;
    for (uint32_t i = 0; i < count; i++) {
        room = deal_tile(&start, room, payload, skips ? tiles[i].index : kind.shape.kv_heads, i,
                         tiles[i].steps, tiles[i].weight);
    }
    *++start = (greedy_start){count, 0, 0};
    return start;
}

__attribute__((noinline)) static greedy_start *plan_skipping(bench_planner *self,
                                                             const int32_t *lengths)
{
    return plan_mix_greedily(self, lengths, true);
}

static greedy_start *plan_greedily(bench_planner *self, const int32_t *lengths)
{
    return self->mix != NULL ? plan_mix_greedily(self, lengths, false)
                             : plan_decodes_greedily(self, lengths);
}

/* Planners that take turns. */
typedef struct rota {
    bench_planner *planners[COUNT_OF(mixes)];
    size_t count;
    size_t next;
} rota;

static bench_planner *next_planner(rota *turns)
{
    turns->next = turns->next + 1 < turns->count ? turns->next + 1 : 0;
    return turns->planners[turns->next];
}

static void run_optimal(void *state, uint64_t calls)
{
    for (uint64_t call = 0; call < calls; call++) {
        bench_planner *self = next_planner(state);
        plan_optimally(self, next_batch(self));
    }
}

static void run_greedy(void *state, uint64_t calls)
{
    for (uint64_t call = 0; call < calls; call++) {
        bench_planner *self = next_planner(state);
        bench_consume(plan_greedily(self, next_batch(self)));
    }
}

static void run_skipping(void *state, uint64_t calls)
{
    for (uint64_t call = 0; call < calls; call++) {
        bench_planner *self = next_planner(state);
        bench_consume(plan_skipping(self, next_batch(self)));
    }
}

bench_pair bench_plan_pair(bench_decode_shape shape)
{
    rota *sides = bench_alloc(2 * sizeof *sides);
    const int32_t *pool = bench_lengths(POOL_LENGTHS, shape.max_tokens);
    for (size_t side = 0; side < 2; side++) {
        sides[side] = (rota){{bench_planner_create(shape)}, 1, 0};
        sides[side].planners[0]->pool = pool;
        sides[side].planners[0]->pool_values = POOL_LENGTHS;
    }
    return (bench_pair){.ours = {run_optimal, sides}, .baseline = {run_greedy, sides + 1}};
}

static bench_pair mix_pair(const mix *kinds, size_t count)
{
    rota *sides = bench_alloc(2 * sizeof *sides);
    for (size_t i = 0; i < 2 * count; i++) {
        sides[i % 2].planners[sides[i % 2].count++] = create_mix(&kinds[i / 2]);
    }
    return (bench_pair){.ours = {run_optimal, sides}, .baseline = {run_greedy, sides + 1}};
}

bench_pair bench_plan_mixed(void)
{
    return mix_pair(mixes, COUNT_OF(mixes));
}

uint64_t bench_optimal_makespan(bench_planner *self, const int32_t *lengths)
{
    return plan_optimally(self, lengths)->makespan;
}

/* The largest load, and `merge_cost` if an item is cut. It also holds the baseline to its job. */
static uint64_t greedy_cost(bench_planner *self, const int32_t *lengths, uint64_t merge_cost)
{
    const uint32_t heads = self->shape.kv_heads;
    const greedy_start *end = plan_greedily(self, lengths);
    uint64_t makespan = 0;
    uint64_t work = 0;
    bool cuts = false;
    for (const greedy_start *from = self->starts; from != end; from++) {
        const uint32_t first = from->tile * heads + from->head;
        const uint32_t last = from[1].tile * heads + from[1].head;
        uint64_t load = 0;
        for (uint32_t item = first; item < last + (from[1].block != 0); item++) {
            const greedy_tile tile =
                self->mix != NULL
                    ? self->tiles[item / heads]
                    : (greedy_tile){0, 0, blocks_of(lengths[item / heads]) + BENCH_PIECE_COST, 1};
            const uint32_t stop = item == last ? from[1].block + BENCH_PIECE_COST : tile.steps;
            load += (uint64_t)tile.weight * (stop - (item == first ? from->block : 0));
            work += item != last ? (uint64_t)tile.weight * tile.steps : 0;
        }
        makespan = tsink_max(makespan, load);
        cuts = cuts || from->block != 0;
    }
    if (end - self->starts > self->shape.cores || work != plan_optimally(self, lengths)->work) {
        bench_fail("the greedy pass does not cover the work that our plan does");
    }
    return makespan + (cuts ? merge_cost : 0);
}

uint64_t bench_greedy_makespan(bench_planner *self, const int32_t *lengths)
{
    return greedy_cost(self, lengths, 0);
}

/* Skipping must not change where a core starts. */
static void check_skipping(bench_planner *self, const int32_t *lengths)
{
    uint64_t prints[2] = {0, 0};
    for (size_t skips = 0; skips < 2; skips++) {
        const greedy_start *end =
            skips ? plan_skipping(self, lengths) : plan_greedily(self, lengths);
        for (const greedy_start *start = self->starts; start != end; start++) {
            prints[skips] =
                (prints[skips] * 31 + self->tiles[start->tile].sequence) * 31 + start->block;
        }
    }
    if (prints[0] != prints[1]) {
        bench_fail("the greedy pass gives another plan when it skips tiles");
    }
}

/* The planning times, and what the greedy plan costs over ours. */
static void print_mix(const mix *kinds, size_t count, uint32_t rounds)
{
    bench_pair pairs[] = {mix_pair(kinds, count), mix_pair(kinds, count)};
    pairs[1].baseline.run = run_skipping;
    const uint32_t draws = (uint32_t)tsink_min(rounds, MIX_DRAWS);
    double sum = 0;
    double worst = 0;
    for (uint32_t draw = 0; draw < draws; draw++) {
        bench_planner *self = next_planner(pairs[0].ours.state);
        const int32_t *lengths = next_batch(self);
        check_skipping(self, lengths);
        const uint64_t greedy = greedy_cost(self, lengths, TSINK_ATTENTION_DEFAULT_MERGE_COST);
        const tsink_attention_plan *plan = plan_optimally(self, lengths);
        const uint64_t merge = plan->merge_count != 0 ? TSINK_ATTENTION_DEFAULT_MERGE_COST : 0;
        const double ratio = (double)greedy / (double)(plan->makespan + merge);
        sum += ratio;
        worst = ratio > worst ? ratio : worst;
    }
    char cores[16] = "";
    if (count == 1) {
        (void)snprintf(cores, sizeof cores, "%u", kinds->shape.cores);
    }
    bench_time(pairs, COUNT_OF(pairs), rounds / 10 + 1);
    printf("| %-32s | %5s | %8.0f | %15.0f | %12.0f | %14.3f (%.2f) |\n",
           count == 1 ? kinds->name : "all of these in turn", cores, pairs[0].ours_ns,
           pairs[0].baseline_ns, pairs[1].baseline_ns, sum / draws, worst);
}

void bench_print_mixes(uint32_t rounds)
{
    puts("| Batch                            | Cores | Plan, ns | Greedy pass, ns | Skipping, ns | "
         "Greedy cost over ours |\n"
         "|----------------------------------|------:|---------:|----------------:|-------------:|-"
         "---------------------:|");
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        print_mix(&mixes[i], 1, rounds);
    }
    print_mix(mixes, COUNT_OF(mixes), rounds);
    print_mix(&(mix){"ten times 255 decodes and chunk",
                     {2560, 8, 132, 32768},
                     4,
                     {1, 1},
                     10,
                     .chunk_tokens = {2048, 2048}},
              1, rounds);
}

void bench_print_scaling(uint32_t rounds)
{
    static const bench_decode_shape shapes[] = {
        {16, 8, 48, 32768},  {256, 8, 48, 32768},   {2560, 8, 48, 32768}, {65536, 8, 48, 32768},
        {256, 1, 48, 32768}, {256, 128, 48, 32768}, {256, 8, 48, 4096},   {256, 8, 48, 1048576},
        {256, 8, 24, 32768}, {256, 8, 132, 32768},
    };
    bench_pair pairs[COUNT_OF(shapes)];
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        pairs[i] = bench_plan_pair(shapes[i]);
    }
    bench_time(pairs, COUNT_OF(shapes), rounds / 10 + 1);
    puts(
        "| Batch | KV heads | Longest | Cores | Plan, ns | Over batch + cores | Greedy pass, ns |\n"
        "|------:|---------:|--------:|------:|---------:|-------------------:|----------------:|");
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const bench_decode_shape *shape = &shapes[i];
        printf("| %5u | %8u | %7u | %5u | %8.0f | %18.1f | %15.0f |\n", shape->batch,
               shape->kv_heads, shape->max_tokens, shape->cores, pairs[i].ours_ns,
               pairs[i].ours_ns / (shape->batch + shape->cores), pairs[i].baseline_ns);
    }
}
