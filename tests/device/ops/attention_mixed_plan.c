/* Attention's plans against a planner that lists every item and assumes no bound. */
#include "tests/device/ops/attention_case.h"

#include <jansson.h>
#include <string.h>

typedef struct item {
    int64_t sequence;
    int64_t tile;
    int64_t head;
    int64_t first_block;
    int64_t end_block;
    int64_t weight;
} item;

typedef struct item_list {
    item *items;
    int64_t count;
    int64_t blocks;
    int64_t total;
    int64_t heaviest;
} item_list;

static int64_t divide_up(int64_t value, int64_t divisor)
{
    CHECK(divisor > 0);
    return (value + divisor - 1) / divisor;
}

static item_list list_items(const attention_case *c, const int64_t *lengths)
{
    const int64_t most = c->batch + attention_first_token(c, c->batch) * c->group / c->tile_rows;
    item_list list = {.items = rig_alloc(most * c->kv_heads * sizeof(item))};
    for (int64_t b = 0; b < c->batch; b++) {
        const int64_t all =
            (attention_first_token(c, b + 1) - attention_first_token(c, b)) * c->group;
        for (int64_t row = 0; row < all; row += c->tile_rows) {
            const int64_t rows = (int64_t)tsink_min(c->tile_rows, all - row);
            const int64_t first = attention_visible(c, lengths, b, row / c->group).first;
            const int64_t end = attention_visible(c, lengths, b, (row + rows - 1) / c->group).end;
            for (int64_t head = 0; first < end && head < c->kv_heads; head++) {
                const item next = {b,
                                   row / c->tile_rows,
                                   head,
                                   first / c->block_tokens,
                                   divide_up(end, c->block_tokens),
                                   divide_up(rows, c->unit_rows)};
                list.items[list.count++] = next;
                list.blocks += next.end_block - next.first_block;
                list.total += next.weight * (next.end_block - next.first_block + c->piece_cost);
                list.heaviest = (int64_t)tsink_max(list.heaviest, next.weight);
            }
        }
    }
    return list;
}

static bool cores_suffice(const attention_case *c, const item_list *list, int64_t limit,
                          bool may_cut)
{
    int64_t room = limit;
    uint32_t core = 0;
    for (const item *at = list->items; at < list->items + list->count; at++) {
        for (int64_t left = at->end_block - at->first_block; left != 0;) {
            const int64_t fit = room / at->weight - c->piece_cost;
            const int64_t taken = fit >= left ? left : (may_cut ? fit : 0);
            if (taken > 0) {
                room -= at->weight * (taken + c->piece_cost);
                left -= taken;
            } else if (++core == c->cores) {
                return false;
            } else {
                room = limit;
            }
        }
    }
    return true;
}

static int64_t best_makespan(const attention_case *c, const item_list *list, bool may_cut)
{
    int64_t high = list->total;
    for (int64_t low = 0; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (cores_suffice(c, list, middle, may_cut)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return high;
}

static int64_t best_cost(const attention_case *c, const item_list *list)
{
    const int64_t whole = best_makespan(c, list, false);
    return c->deterministic
               ? whole
               : (int64_t)tsink_min(whole, best_makespan(c, list, true) + c->merge_cost);
}

/* Tries every end for the run that starts at `block` of item `at`, and for each later one. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as there are cores. */
static int64_t brute_force(const attention_case *c, const item_list *list, const item *at,
                           int64_t block, uint32_t cores, int64_t makespan, bool cut)
{
    int64_t best = INT64_MAX;
    int64_t load = 0;
    if (at == list->items + list->count) {
        return makespan + (cut ? c->merge_cost : 0);
    }
    while (cores != 0 && at != list->items + list->count) {
        load += at->weight * (1 + (load == 0 || block == 0 ? c->piece_cost : 0));
        if (++block == at->end_block - at->first_block) {
            at++;
            block = 0;
        }
        if (block == 0 || !c->deterministic) {
            best = (int64_t)tsink_min(best, brute_force(c, list, at, block, cores - 1,
                                                        (int64_t)tsink_max(makespan, load),
                                                        cut || block != 0));
        }
    }
    return best;
}

/* Where the pieces seen so far end. */
typedef struct coverage {
    const item *at;
    int64_t done; /* Of its blocks. */
    uint32_t slots;
    uint32_t merges;
    uint32_t first_slot;
} coverage;

static int64_t check_part(const attention_case *c, const tsink_attention_plan *plan,
                          const tsink_attention_part *part, coverage *seen)
{
    const item *at = seen->at;
    CHECK(part->tile.sequence == at->sequence && part->tile.index == at->tile &&
          part->head == at->head);
    CHECK(part->first_block == at->first_block + seen->done &&
          part->first_block < part->end_block && part->end_block <= at->end_block);
    const bool whole = seen->done == 0 && part->end_block == at->end_block;
    seen->first_slot = seen->done == 0 ? seen->slots : seen->first_slot;
    CHECK_EQ(part->slot, whole ? TSINK_ATTENTION_NO_SLOT : seen->slots++);
    seen->done = part->end_block - at->first_block;
    if (part->end_block == at->end_block) {
        const tsink_attention_merge merge = {part->tile.sequence,
                                             (uint32_t)(at->tile * c->kv_heads + at->head),
                                             seen->first_slot, seen->slots - seen->first_slot};
        CHECK(whole ||
              (seen->merges < plan->merge_count &&
               memcmp(tsink_attention_merges(plan) + seen->merges++, &merge, sizeof merge) == 0));
        seen->at++;
        seen->done = 0;
    }
    return at->weight * (part->end_block - part->first_block + c->piece_cost);
}

/* Every block is covered once, the launch figures follow from the pieces, and the plan is as cheap
 * as any and near the bound. The rig reserves just the worst case. Returns the cost. */
static int64_t tile_and_check(const attention_case *c, const int64_t *lengths,
                              const item_list *list)
{
    const tsink_node node = attention_node(c);
    const rig r = rig_open(&node);
    CHECK_EQ(attention_tile(c, &r, lengths), 0);
    const tsink_attention_plan *plan = (const tsink_attention_plan *)r.tiling;
    const tsink_integers values = {TSINK_ADDRESS(lengths), c->length_count, true};
    const tsink_integers starts = {TSINK_ADDRESS(c->starts), c->batch + 1, true};
    tsink_attention_batch batch;
    tsink_attention_open(&batch, plan, &values, c->starts != NULL ? &starts : NULL);
    coverage seen = {.at = list->items};
    int64_t makespan = 0;
    for (uint32_t core = 0; core < c->cores; core++) {
        tsink_attention_reader reader = {.batch = &batch, .core = core};
        int64_t load = 0;
        for (tsink_attention_part part; tsink_attention_read(&reader, &part);) {
            CHECK(seen.at < list->items + list->count);
            load += check_part(c, plan, &part, &seen);
        }
        CHECK((load != 0) == (core < plan->core_count));
        makespan = (int64_t)tsink_max(makespan, load);
    }
    const int64_t cost = makespan + (seen.merges != 0 ? c->merge_cost : 0);
    const int64_t least_piece = list->heaviest * (c->piece_cost + 1);
    const int64_t bound = (int64_t)tsink_max(divide_up(list->total, c->cores), least_piece);
    CHECK(seen.at == list->items + list->count);
    CHECK(plan->merge_count == seen.merges && plan->slot_count == seen.slots);
    CHECK(seen.merges < c->cores && seen.slots <= 2 * (c->cores - 1));
    CHECK(plan->makespan == (uint64_t)makespan && plan->work == (uint64_t)list->total);
    CHECK(c->deterministic ? seen.slots == 0
                           : cost == 0 || cost < bound + least_piece + c->merge_cost);
    CHECK_EQ(cost, best_cost(c, list));
    CHECK_EQ(tsink_block_dim(r.context), tsink_max(plan->core_count, 1));
    CHECK_EQ(tsink_tiling_key(r.context), seen.merges != 0);
    CHECK_EQ(tsink_workspace_bytes(r.context, 0), seen.slots * plan->slot_bytes);
    return cost;
}

static const int64_t *random_lengths(const attention_case *c)
{
    int64_t *lengths = rig_alloc((c->batch + 1) * sizeof *lengths);
    for (int64_t i = 0; i <= c->batch; i++) {
        lengths[i] = test_between(0, c->max_tokens >> test_between(0, 2));
    }
    return lengths;
}

TEST(small_batches_cost_what_brute_force_finds)
{
    int forced = 0;
    for (int round = 0; round < 3000; round++) {
        const attention_case c =
            attention_random_ragged(test_between(0, 3), (uint32_t)test_between(1, 4), 3);
        const int64_t *lengths = random_lengths(&c);
        const item_list list = list_items(&c, lengths);
        const int64_t cost = tile_and_check(&c, lengths, &list);
        if (list.blocks != 0 && list.blocks <= 20) {
            CHECK_EQ(cost, brute_force(&c, &list, list.items, 0, c.cores, 0, false));
            forced++;
        }
        rig_release();
    }
    CHECK(forced > 1000);
}

/* Some have more tiles than the planner has marks, and some a line beyond 32 bits. */
TEST(random_batches_get_the_cheapest_contiguous_plan)
{
    for (int round = 0; round < 2000; round++) {
        const int64_t batch = test_between(1, round % 40 == 0 ? 1500 : 20);
        attention_case c = attention_random_ragged(batch, (uint32_t)test_between(1, 140),
                                                   round % 40 == 1 ? 600 : 40);
        if (round % 10 == 5 || round % 200 == 0) {
            c.page_tokens = 0;
            c.max_tokens = INT32_MAX >> test_between(0, 12);
            c.piece_cost = test_between(0, 1) * 65535;
            c.merge_cost = test_between(0, 65535);
        }
        const int64_t *lengths = random_lengths(&c);
        const item_list list = list_items(&c, lengths);
        tile_and_check(&c, lengths, &list);
        rig_release();
    }
}

static int64_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const int64_t *numbers(const json_t *array)
{
    int64_t *values = rig_alloc(json_array_size(array) * sizeof *values);
    for (size_t i = 0; i < json_array_size(array); i++) {
        values[i] = json_integer_value(json_array_get(array, i));
    }
    return values;
}

static void release_json(void *json)
{
    json_decref(json);
}

TEST(batches_drawn_from_traces_cost_what_was_published_with_them)
{
    /* Made-up batches, with the costs that the specification's own planner gives them. */
    static const char sample[] =
        "{\"batches\": [{\"tokens\": 518, \"items\": 152, \"cost\": 246, \"deterministic_cost\": "
        "264,"
        "\"batch\": {\"query_starts\": [0, 1, 2, 3, 515], \"kv_lengths\": [5000, 130, 900, 2560],"
        "\"query_heads\": 32, \"kv_heads\": 8, \"cores\": 24}},"
        "{\"tokens\": 15, \"items\": 3, \"cost\": 9, \"deterministic_cost\": 237,"
        "\"batch\": {\"query_starts\": [0, 4, 8, 8, 12], \"kv_lengths\": [30000, 700, 0, 9000],"
        "\"query_heads\": 16, \"kv_heads\": 1, \"cores\": 132}},"
        "{\"tokens\": 1028, \"items\": 66, \"cost\": 104, \"deterministic_cost\": 140,"
        "\"batch\": {\"query_starts\": [0, 1, 1025], \"kv_lengths\": [70000, 9000],"
        "\"query_heads\": 8, \"kv_heads\": 2, \"cores\": 48, \"window\": 4096}}]}";
    const char *text = test_reference_or("planners/batches.json", sample);
    json_t *file = json_loads(text, 0, NULL);
    test_defer(release_json, file);
    const json_t *entries = json_object_get(file, "batches");
    CHECK_EQ(json_array_size(entries), text == sample ? 3 : 24);
    for (size_t i = 0; i < 2 * json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i / 2);
        const json_t *batch = json_object_get(entry, "batch");
        const json_t *starts = json_object_get(batch, "query_starts");
        const int64_t *lengths = numbers(json_object_get(batch, "kv_lengths"));
        attention_case c = attention_ragged((int64_t)json_array_size(starts) - 1,
                                            (uint32_t)number(batch, "cores"), numbers(starts));
        c.padding = number(entry, "tokens") - c.starts[c.batch];
        c.kv_heads = number(batch, "kv_heads");
        c.group = number(batch, "query_heads") / c.kv_heads;
        c.looks_ahead = json_is_false(json_object_get(batch, "causal"));
        c.window = number(batch, "window");
        c.max_tokens = 1 << 20;
        c.deterministic = i % 2 != 0;
        const item_list list = list_items(&c, lengths);
        CHECK_EQ(list.count, number(entry, "items"));
        CHECK_EQ(tile_and_check(&c, lengths, &list),
                 number(entry, c.deterministic ? "deterministic_cost" : "cost"));
        rig_release();
    }
}

TEST(decodes_without_a_merge_cost_get_the_runs_of_decode_attention)
{
    for (int round = 0; round < 300; round++) {
        int64_t starts[41];
        for (int i = 0; i <= 40; i++) {
            starts[i] = i;
        }
        attention_case decode =
            attention_default(test_between(1, 40), (uint32_t)test_between(1, 132));
        attention_case c =
            attention_ragged(decode.batch, decode.cores, round % 2 == 0 ? starts : NULL);
        c.group = decode.group = test_between(1, 128);
        c.deterministic = decode.deterministic = round % 5 == 0;
        c.merge_cost = 0;
        const int64_t *lengths = random_lengths(&c);
        const tsink_node nodes[] = {attention_node(&c), attention_node(&decode)};
        const rig rigs[] = {rig_open(&nodes[0]), rig_open(&nodes[1])};
        CHECK(attention_tile(&c, &rigs[0], lengths) == 0 &&
              attention_tile(&c, &rigs[1], lengths) == 0);
        const size_t head = sizeof(tsink_attention_plan);
        CHECK_EQ(tsink_block_dim(rigs[0].context), tsink_block_dim(rigs[1].context));
        CHECK(memcmp(rigs[0].tiling + head, rigs[1].tiling + head,
                     tsink_tiling_record(rigs[1].context)->size - head) == 0);
        rig_release();
    }
}

TEST(a_slot_has_the_rows_of_the_largest_tile)
{
    attention_case c = attention_ragged(1, 24, (int64_t[]){0, 2048});
    c.kv_heads = 1;
    c.group = 128;
    c.value_width = 512;
    tsink_node node = attention_node(&c);
    CHECK_EQ(rig_open(&node).capacity.workspace_bytes[0], 12105728);
    c = attention_ragged(2, 24, (int64_t[]){0, 1, 4});
    node = attention_node(&c);
    CHECK_EQ(rig_open(&node).capacity.workspace_bytes[0], 46 * 16 * 130 * 4);
    c.starts = NULL;
    node = attention_node(&c);
    CHECK_EQ(rig_open(&node).capacity.workspace_bytes[0], 46 * 2112);
}

/* Three sequences in 10 tokens. */
static const tsink_fault *values_outcome(bool wide, const int64_t *starts, const int64_t *lengths)
{
    attention_case c = attention_ragged(3, 24, starts);
    c.padding = (int64_t)(10 - (uint64_t)starts[3]);
    c.wide = wide;
    const tsink_node node = attention_node(&c);
    const rig r = rig_open(&node);
    attention_tile(&c, &r, lengths);
    return &r.report->latest;
}
#define VALUES(...) ((int64_t[]){__VA_ARGS__})

TEST(the_first_bad_start_or_length_is_named)
{
    const uint32_t port = TSINK_INPUT(5);
    const int64_t *lengths = VALUES(9, 9, 9);
    for (int wide = 0; wide < 2; wide++) {
        const int64_t huge = wide ? (1LL << 32) + 2 : INT32_MAX;
        CHECK_FAULT(values_outcome(wide, VALUES(1, 2, 3, 4), lengths), VALUE, port, 0, 1, 0);
        CHECK_FAULT(values_outcome(wide, VALUES(0, 5, 4, 9), lengths), VALUE_FALLS, port, 2, 4, 5);
        CHECK_FAULT(values_outcome(wide, VALUES(0, -1, 4, 9), lengths), VALUE_FALLS, port, 1, -1,
                    0);
        CHECK_FAULT(values_outcome(wide, VALUES(0, 1, 2, 11), lengths), VALUE_ABOVE, port, 3, 11,
                    10);
        CHECK_FAULT(values_outcome(wide, VALUES(0, 1, huge, 3), lengths), VALUE_ABOVE, port, 2,
                    huge, 10);
        CHECK_FAULT(values_outcome(wide, VALUES(0, 1, 2, 3), VALUES(9, huge, -1)), VALUE_ABOVE,
                    TSINK_INPUT(3), 1, huge, 8192);
        CHECK_FAULT(values_outcome(wide, VALUES(0, 1, 1, 3), VALUES(9, huge, -1)), VALUE_BELOW,
                    TSINK_INPUT(3), 2, -1, 0);
        CHECK_EQ(values_outcome(wide, VALUES(0, 1, 1, 1), VALUES(9, huge, -1))->code, 0);
    }
}

TEST(a_bad_length_for_the_whole_batch_is_named_as_value_0)
{
    attention_case c = attention_ragged(3, 24, VALUES(0, 0, 0, 1));
    c.length_count = 1;
    const tsink_node node = attention_node(&c);
    const rig r = rig_open(&node);
    attention_tile(&c, &r, VALUES(8193));
    CHECK_FAULT(&r.report->latest, VALUE_ABOVE, TSINK_INPUT(3), 0, 8193, 8192);
}

TEST(empty_outputs_do_not_change_the_group)
{
    attention_case c = attention_ragged(1, 24, VALUES(0, (1 << 29) - 1));
    c.value_width = 0;
    tsink_node node = attention_node(&c);
    rig r = rig_open(&node);
    CHECK_EQ(attention_tile(&c, &r, VALUES(5)), 0);
    c = attention_ragged(0, 24, NULL);
    node = attention_node(&c);
    r = rig_open(&node);
    CHECK_EQ(rig_tile(&r), 0);
    CHECK_EQ(((const tsink_attention_plan *)r.tiling)->slot_bytes, tsink_align_up(4 * 520ULL, 64));
}

TEST(running_totals_are_refused_as_lengths_and_spare_lengths_are_not)
{
    for (int variant = 0; variant < 4; variant++) {
        attention_case c =
            variant < 2 ? attention_default(2, 24) : attention_ragged(2, 24, VALUES(0, 1, 3));
        c.wide = variant % 2;
        c.length_count = 3;
        const tsink_node node = attention_node(&c);
        const rig r = rig_open(&node);
        attention_tile(&c, &r, VALUES(0, 2, 5));
        CHECK_FAULT(&r.report->latest, TOTALS, TSINK_INPUT(3), 2, 5, 2);
        attention_tile(&c, &r, VALUES(0, 9000, 9000));
        CHECK_FAULT(&r.report->latest, TOTALS, TSINK_INPUT(3), 2, 9000, 2);
        CHECK_EQ(attention_tile(&c, &r, VALUES(0, 5, 2)), 0);
        CHECK_EQ(attention_tile(&c, &r, VALUES(1, 2, 5)), 0);
        CHECK_EQ(attention_tile(&c, &r, VALUES(0, 0, 0)), 0);
    }
}

TEST(bad_shapes_and_attributes_are_refused)
{
    attention_case c = attention_ragged(2, 24, VALUES(0, 1, 3));
    c.has_lse = true;
    const tsink_node node = attention_node(&c);
    tsink_attr_spec *attrs = (tsink_attr_spec *)node.attrs;
    SPEC(node.inputs[3])->address = TSINK_ADDRESS(rig_integers(VALUES(4, 5), 2, false));
    const int64_t limits[][2] = {{0, INT32_MAX}, {1, 0},     {1, 65535},
                                 {1, 0},         {0, 65535}, {0, 65535}};
    for (uint32_t i = 1; i <= COUNT_OF(limits); i++) {
        const int64_t *range = limits[i - 1];
        attrs[i].value.integer = range[0] - 1;
        CHECK_REFUSED(&node, VALUE_BELOW, TSINK_ATTR(i), -1, range[0] - 1, range[0]);
        if (range[1] != 0) {
            attrs[i].value.integer = range[1] + 1;
            CHECK_REFUSED(&node, VALUE_ABOVE, TSINK_ATTR(i), -1, range[1] + 1, range[1]);
        }
        attrs[i].value.integer = range[1] != 0 ? range[1] : INT64_MAX;
        CHECK_EQ(rig_outcome(&node)->code, 0);
    }
    attrs[0].kind = TSINK_ATTR_INT;
    CHECK_REFUSED(&node, ATTR_KIND, TSINK_ATTR(0), 0, TSINK_ATTR_INT, TSINK_ATTR_BOOL);
    attrs[0].kind = TSINK_ATTR_BOOL;

    SPEC(node.outputs[1])->dtype = TSINK_DT_FLOAT16;
    CHECK_REFUSED(&node, DTYPE, TSINK_OUTPUT(1), 0, TSINK_DT_FLOAT16, TSINK_DT_FLOAT);
    SPEC(node.outputs[1])->shape = VALUES(3, 8);
    CHECK_REFUSED(&node, DIM, TSINK_OUTPUT(1), 1, 8, 32);
    SPEC(node.outputs[1])->flags = TSINK_TENSOR_OMITTED;
    CHECK_EQ(rig_outcome(&node)->code, 0);
    SPEC(node.inputs[0])->shape = SPEC(node.outputs[0])->shape = VALUES(1 << 29, 32, 128);
    CHECK_REFUSED(&node, DIM_LIMIT, TSINK_INPUT(0), 0, 1 << 29, (1 << 29) - 1);
    SPEC(node.inputs[5])->shape = VALUES(0);
    CHECK_REFUSED(&node, DIM_LEAST, TSINK_INPUT(5), 0, 0, 1);
}
