#include "device/device.h"

#include "tests/host/counted_heap.h"
#include "tests/host/fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the parse function saw, as text. It is also the tiling data. */
typedef struct seen {
    char text[64];
} seen;

static int parses;
static int live_infos;
static bool creator_fails;

static void *create_info(void)
{
    live_infos += !creator_fails;
    return creator_fails ? NULL : calloc(1, sizeof(seen));
}

static void delete_info(void *info)
{
    live_infos--;
    free(info);
}

static uint32_t parse_text(tsink_context *context)
{
    seen *info = tsink_parse_output(context);
    parses++;
    (void)snprintf(info->text, sizeof info->text, "%s %s %s %u",
                   TSINK_AT(const char, tsink_input_chain(context, 2)->data),
                   tsink_kernel_name(context), tsink_parse_json(context),
                   tsink_parse_platform(context)->ai_cores);
    return strcmp(tsink_parse_json(context), "bad") == 0 ? 9 : 0;
}

static uint32_t tile_text(tsink_context *context)
{
    const seen *info = tsink_compile_info(context, sizeof *info);
    return !(tsink_tiling_append(context, info, sizeof *info) &&
             tsink_set_launch(context, 0, 1, 0));
}

static const tsink_attr_spec private_attr = INT_ATTR("private", 1);

static tsink_registry *registry;
static tsink_parse_cache *cache;
static tsink_runner *runner;
static tsink_runner_result result;

/* Flat can go into an image, and Deep cannot. */
static tsink_status create_all(void)
{
    const tsink_operator deep = {.type = "Deep",
                                 .tile = tile_text,
                                 .private_attrs = &private_attr,
                                 .private_attr_count = 1,
                                 .parse = parse_text,
                                 .create_compile_info = create_info,
                                 .delete_compile_info = delete_info};
    tsink_operator flat = deep;
    flat.type = "Flat";
    flat.flat_compile_info_bytes = sizeof(seen);
    parses = 0;
    creator_fails = false;
    const bool ok = tsink_registry_create(&registry, &test_error) == TSINK_OK &&
                    tsink_registry_add(registry, &deep, &test_error) == TSINK_OK &&
                    tsink_registry_add(registry, &flat, &test_error) == TSINK_OK &&
                    tsink_parse_cache_create(registry, &cache, &test_error) == TSINK_OK &&
                    tsink_runner_create(cache, &runner, &test_error) == TSINK_OK;
    return ok ? TSINK_OK : test_error.status;
}

static void destroy_all(void *unused)
{
    (void)unused;
    tsink_runner_destroy(runner);
    tsink_parse_cache_destroy(cache);
    tsink_registry_destroy(registry);
    runner = NULL;
    cache = NULL;
    registry = NULL;
}

static void set_up(void)
{
    test_defer(destroy_all, NULL);
    CHECK_OK(create_all());
}

static tsink_status tile(tsink_node node, const char *name, const char *json)
{
    const tsink_kernel_facts facts = {.name = name, .compile_json = json};
    return tsink_runner_tile(runner, &node, &facts, &result, &test_error);
}

static void check_text(const tsink_result *tiling, const char *expected)
{
    CHECK_EQ(tiling->tiling_bytes, sizeof(seen));
    CHECK_CONTAINS(tiling->tiling_data, expected);
    CHECK_EQ(strlen(tiling->tiling_data), strlen(expected));
}

static const tsink_node flat_node = {.op_type = "Flat"};
static const tsink_node deep_node = {.op_type = "Deep"};

TEST(a_result_is_kept_for_each_op_kernel_json_and_platform)
{
    static const tsink_platform chips[] = {{.cube_cores = 3, .vector_cores = 6},
                                           {.cube_cores = 3, .vector_cores = 6, .ub_size = 1}};
    static const struct {
        const char *op_type, *name, *json;
        const tsink_platform *platform;
        uint32_t core_type;
        const char *text;
    } rows[] = {
        {"Deep", NULL, NULL, NULL, TSINK_CORE_AI, "Deep Deep {} 24"},
        {"Deep", "a", "12", NULL, TSINK_CORE_AI, "Deep a 12 24"},
        {"Flat", "a", "12", NULL, TSINK_CORE_AI, "Flat a 12 24"},
        {"Flat", "b", "12", NULL, TSINK_CORE_AI, "Flat b 12 24"},
        {"Flat", "b", "2", NULL, TSINK_CORE_AI, "Flat b 2 24"},
        {"Flat", "b1", "2", NULL, TSINK_CORE_AI, "Flat b1 2 24"},
        {"Flat", "b1", "2", NULL, TSINK_CORE_VECTOR, "Flat b1 2 48"},
        {"Flat", "b1", "2", &chips[0], TSINK_CORE_VECTOR, "Flat b1 2 6"},
        {"Flat", "b1", "2", &chips[1], TSINK_CORE_VECTOR, "Flat b1 2 6"},
    };
    set_up();
    for (size_t i = 0; i < 3 * COUNT_OF(rows); i++) {
        const size_t row = i % COUNT_OF(rows);
        const tsink_node node = {.op_type = rows[row].op_type, .platform = rows[row].platform};
        const tsink_kernel_facts facts = {rows[row].name, rows[row].json,
                                          .core_type = rows[row].core_type};
        CHECK_OK(tsink_runner_tile(runner, &node, &facts, &result, &test_error));
        check_text(&result.tiling, rows[row].text);
        CHECK_EQ(parses, tsink_min(i + 1, COUNT_OF(rows)));
    }
    destroy_all(NULL);
    CHECK_EQ(live_infos, 0);
}

TEST(keys_are_texts_and_not_addresses)
{
    char json[] = "1";
    set_up();
    CHECK_OK(tile(deep_node, "k", json));
    json[0] = '2';
    CHECK_OK(tile(deep_node, "k", json));
    check_text(&result.tiling, "Deep k 2 24");
    CHECK_OK(tile(deep_node, "k", "1"));
    check_text(&result.tiling, "Deep k 1 24");
    CHECK_EQ(parses, 2);
}

TEST(a_failed_parse_is_named_and_not_kept)
{
    set_up();
    for (int attempt = 1; attempt <= 2; attempt++) {
        CHECK_FAILS(tile(deep_node, "k", "bad"), TSINK_ERR_LAUNCH,
                    "Deep: the parse function returned 9 for kernel \"k\" and the JSON bad");
        CHECK(parses == attempt && live_infos == 0);
    }
    creator_fails = true;
    CHECK_FAILS(tile(deep_node, "k", "1"), TSINK_ERR_NO_MEMORY, "memory");
    creator_fails = false;
    CHECK_OK(tile(deep_node, "k", "1"));
}

TEST(a_node_with_its_own_compile_info_is_not_parsed_for)
{
    const seen own = {"own"};
    set_up();
    CHECK_OK(tile(deep_node, NULL, NULL));
    CHECK_OK(tile((tsink_node){"Deep", .compile_info = &own, .compile_info_bytes = sizeof own},
                  NULL, "bad"));
    check_text(&result.tiling, "own");
    CHECK_EQ(parses, 1);
}

TEST(only_a_flat_compile_info_goes_into_an_image)
{
    const tsink_kernel_facts facts = {"k", "7", TSINK_CORE_MIXED, 2, .vector_ratio = 1};
    tsink_node node = deep_node;
    tsink_result on_device;
    set_up();
    CHECK_FAILS(tsink_parse_cache_apply(cache, &facts, &node, &test_error), TSINK_ERR_INVALID,
                "Deep: its compile info is not flat");
    CHECK(node.platform == NULL && node.max_block_dim == 0);
    node = flat_node;
    CHECK_OK(tsink_parse_cache_apply(cache, &facts, &node, &test_error));
    CHECK(node.max_block_dim == 12 && node.platform->ai_cores == 12);
    tsink_instance *instance = fixture_instance(
        fixture_device("host", (tsink_device_options){.registry = registry}), &node, 1);
    tsink_runner_destroy(runner);
    tsink_parse_cache_destroy(cache);
    runner = NULL;
    cache = NULL;
    CHECK_OK(tsink_instance_tile(instance, &test_error));
    CHECK_OK(tsink_instance_read(instance, 0, &on_device, &test_error));
    check_text(&on_device, "Flat k 7 12");
}

TEST(the_accessors_give_null_for_missing_slots_and_a_foreign_platform)
{
    const uint64_t foreign[12] = {1};
    const tsink_chain_spec inputs[] = {{0}, {.data = TSINK_ADDRESS(foreign)}};
    for (uint32_t count = 0; count <= 2; count++) {
        const tsink_context_spec spec = {&(tsink_host_kernel){.type = "TilingParse"},
                                         .inputs = inputs, .input_count = count};
        tsink_context *context = NULL;
        CHECK_OK(tsink_context_create(&spec, &context, &test_error));
        const bool all_null = tsink_parse_json(context) == NULL &&
                              tsink_parse_platform(context) == NULL &&
                              tsink_parse_output(context) == NULL;
        tsink_context_destroy(context);
        CHECK(all_null);
    }
}

/* Enough kernels for the cache's tree to be several levels deep. */
static tsink_status tile_40_kernels(void)
{
    for (int i = 0; i < 40; i++) {
        const char name[] = {(char)('0' + i), '\0'};
        const tsink_status status = tile(i % 2 != 0 ? flat_node : deep_node, name, NULL);
        if (status != TSINK_OK) {
            return status;
        }
    }
    return TSINK_OK;
}

TEST(warm_kernels_allocate_nothing)
{
    const uint64_t *allocations = heap_count_allocations();
    set_up();
    CHECK_OK(tile_40_kernels());
    const uint64_t cold = *allocations;
    CHECK_OK(tile_40_kernels());
    CHECK_EQ(*allocations, cold);
}

static tsink_status tile_and_recover(void)
{
    tsink_status status = create_all();
    if (status == TSINK_OK && (status = tile_40_kernels()) != TSINK_OK) {
        const tsink_error first = test_error;
        CHECK_OK(tile_40_kernels());
        CHECK_EQ(parses, 40);
        test_error = first;
    }
    destroy_all(NULL);
    CHECK_EQ(live_infos, 0);
    return status;
}

TEST(whichever_allocation_fails_nothing_leaks_and_the_next_call_is_good)
{
    CHECK(heap_fail_each_allocation(tile_and_recover) > 80);
}
