/* Every call that knows operators completes a node alike. */
#include "device/device.h"
#include "tests/host/fixtures.h"

#include <stdlib.h>
#include <string.h>

static void *create_info(void)
{
    return calloc(1, sizeof(int64_t));
}

static uint32_t parse(tsink_context *context)
{
    *(int64_t *)tsink_parse_output(context) = strtoll(tsink_parse_json(context), NULL, 10) + 100;
    return 0;
}

/* The plan is the compile info, the kernel's cores and every attribute. */
static uint32_t tile(tsink_context *context)
{
    const int64_t *info = tsink_compile_info(context, sizeof *info);
    int64_t seen[8] = {info != NULL ? *info : -1, tsink_context_platform(context)->ai_cores};
    for (uint64_t i = 0; i < tsink_attr_count(context); i++) {
        tsink_attr_int(context, i, &seen[2 + i]);
    }
    return tsink_tiling_append(context, seen, (2 + tsink_attr_count(context)) * sizeof *seen) &&
                   tsink_set_launch(context, 0, 1, 0)
               ? 0
               : TSINK_FAILED;
}

static const tsink_attr_spec declared[] = {INT_ATTR("a", 1), INT_ATTR("b", 2), INT_ATTR("c", 3),
                                           INT_ATTR("d", 4)};
static const char *const inputs[] = {"x", "extra", NULL};
static const char *const outputs[] = {"y", NULL};
static const tsink_operator probe = {"Probe",
                                     tile,
                                     .attrs = declared,
                                     .attr_count = 4,
                                     .required_attrs = 1 << 1,
                                     .input_names = inputs,
                                     .output_names = outputs,
                                     .optional_inputs = 1 << 1,
                                     .parse = parse,
                                     .create_compile_info = create_info,
                                     .delete_compile_info = free,
                                     .flat_compile_info_bytes = sizeof(int64_t)};

enum {
    RUNNER,
    INSTANCE,
    BUNDLE,
    IMAGE,
    WORST_CASE,
    PATHS
};

static void destroy_runner(void *runner)
{
    tsink_runner_destroy(runner);
}
static void destroy_cache(void *cache)
{
    tsink_parse_cache_destroy(cache);
}
static tsink_status tile_by(int path, const tsink_operator *op, const tsink_node *node,
                            tsink_result *out_result)
{
    tsink_registry *registry = fixture_registry();
    CHECK_OK(tsink_registry_add(registry, op, &test_error));
    tsink_device *device = fixture_device("host", (tsink_device_options){.registry = registry});
    tsink_image image = {.data = test_alloc(1 << 16), .bytes = 1 << 16};
    tsink_instance *instance = NULL;
    tsink_status status = TSINK_OK;
    if (path == RUNNER) {
        tsink_parse_cache *cache = NULL;
        tsink_runner *runner = NULL;
        tsink_runner_result result = {0};
        CHECK_OK(tsink_parse_cache_create(registry, &cache, &test_error));
        test_defer(destroy_cache, cache);
        CHECK_OK(tsink_runner_create(cache, &runner, &test_error));
        test_defer(destroy_runner, runner);
        status = tsink_runner_tile(runner, node, NULL, &result, &test_error);
        *out_result = result.tiling;
        return status;
    }
    if (path == WORST_CASE) {
        return tsink_worst_case(registry, NULL, node, &(tsink_capacity){0}, &test_error);
    }
    if (path == INSTANCE) {
        status = tsink_instance_create(device, node, 1, &instance, &test_error);
    } else {
        status = path == BUNDLE ? tsink_bundle_build(registry, node, 1, 128, image.data,
                                                     image.bytes, NULL, &test_error)
                                : tsink_node_build(registry, node, &(tsink_placement){.base = 128},
                                                   image.data, image.bytes, NULL, &test_error);
        status = status == TSINK_OK ? tsink_instance_load(device, &image, &instance, &test_error)
                                    : status;
    }
    fixture_keep(instance);
    status = status == TSINK_OK ? tsink_instance_tile(instance, &test_error) : status;
    return status == TSINK_OK ? tsink_instance_read(instance, 0, out_result, &test_error) : status;
}

static void check_plan(const tsink_operator *op, const tsink_node *node, const int64_t *expected,
                       size_t bytes)
{
    for (int path = 0; path < WORST_CASE; path++) {
        tsink_result result = {0};
        CHECK_OK(tile_by(path, op, node, &result));
        CHECK_EQ(result.tiling_bytes, bytes);
        CHECK(result.tiling_data != NULL && memcmp(result.tiling_data, expected, bytes) == 0);
    }
}
#define GIVES(op, node, ...) \
    check_plan(op, node, (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))
#define NODE(...) (&(const tsink_node){"Probe", __VA_ARGS__})

static void check_refused(const tsink_node *node, const char *part)
{
    for (int path = 0; path < PATHS; path++) {
        CHECK_FAILS(tile_by(path, &probe, node, &(tsink_result){0}), TSINK_ERR_INVALID, part);
    }
}

TEST(attributes_go_by_name_and_gaps_get_defaults)
{
    GIVES(&probe, NODE(ATTRS(INT_ATTR("b", 20))), 100, 24, 1, 20);
    GIVES(&probe, NODE(ATTRS(INT_ATTR("d", 40), INT_ATTR("b", 20))), 100, 24, 1, 20, 3, 40);
    GIVES(&probe, NODE(ATTRS(INT_ATTR(NULL, 10), INT_ATTR(NULL, 20), INT_ATTR("d", 40))), 100, 24,
          10, 20, 3, 40);
    tsink_operator whole = probe;
    whole.flags = TSINK_OP_ALL_ATTRS;
    GIVES(&whole, NODE(ATTRS(INT_ATTR("b", 20))), 100, 24, 1, 20, 3, 4);
}

TEST(the_kernel_is_parsed_for)
{
    const tsink_kernel_facts kernel = {.compile_json = "7", .core_type = TSINK_CORE_VECTOR};
    GIVES(&probe, NODE(ATTRS(INT_ATTR("b", 20)), .kernel = &kernel), 107, 48, 1, 20);
    GIVES(&probe,
          NODE(ATTRS(INT_ATTR("b", 20)), .compile_info = &(int64_t){5}, .compile_info_bytes = 8), 5,
          24, 1, 20);
}

TEST(a_replacement_is_parsed_by_its_own_declaration)
{
    tsink_operator replacement = probe;
    replacement.flags = TSINK_OP_REPLACES;
    for (uint32_t i = 0; tsink_registry_at(NULL, i) != NULL; i++) {
        tsink_node node = {ATTRS(INT_ATTR("b", 20))};
        node.op_type = replacement.type = tsink_registry_at(NULL, i)->type;
        GIVES(&replacement, &node, 100, 24, 1, 20);
    }
}

TEST(the_built_in_operator_refuses_a_stored_image_of_its_replacement)
{
    tsink_operator replacement = probe;
    replacement.flags = TSINK_OP_REPLACES;
    for (uint32_t i = 0; tsink_registry_at(NULL, i / 2) != NULL; i++) {
        tsink_node node = {ATTRS(INT_ATTR("b", 20))};
        node.op_type = replacement.type = tsink_registry_at(NULL, i / 2)->type;
        tsink_registry *registry = fixture_registry();
        tsink_image image = {.data = test_alloc(1 << 16), .bytes = 1 << 16};
        tsink_instance *instance = NULL;
        CHECK_OK(tsink_registry_add(registry, &replacement, &test_error));
        CHECK_OK(i % 2 == 0 ? tsink_bundle_build(registry, &node, 1, 128, image.data, image.bytes,
                                                 NULL, &test_error)
                            : tsink_node_build(registry, &node, &(tsink_placement){.base = 128},
                                               image.data, image.bytes, NULL, &test_error));
        CHECK_OK(tsink_instance_load(fixture_device("host", (tsink_device_options){0}), &image,
                                     &instance, &test_error));
        fixture_keep(instance);
        CHECK_OK(tsink_instance_tile(instance, &test_error));
        CHECK_FAILS(tsink_instance_wait(instance, NULL, &test_error), TSINK_ERR_LAUNCH,
                    "replaces the built-in one; load its plug-in");
    }
}

TEST(a_compile_info_that_is_not_flat_serves_only_this_process)
{
    tsink_operator deep = probe;
    tsink_result result = {0};
    deep.flat_compile_info_bytes = 0;
    CHECK_OK(tile_by(INSTANCE, &deep, NODE(ATTRS(INT_ATTR("b", 20))), &result));
    CHECK(result.tiling_data != NULL && *(const int64_t *)result.tiling_data == 100);
    CHECK_FAILS(tile_by(BUNDLE, &deep, NODE(ATTRS(INT_ATTR("b", 20))), &result), TSINK_ERR_INVALID,
                "not flat");
}

TEST(attributes_that_would_be_ignored_or_misread_are_refused)
{
    check_refused(NODE(ATTRS(INT_ATTR("b", 1), INT_ATTR("e", 1))),
                  "attribute 1 (e): the operator has no such attribute, and would ignore it; it "
                  "takes a, b, c, d");
    check_refused(NODE(ATTRS(INT_ATTR("b", 1), INT_ATTR(NULL, 1))),
                  "attribute 1 (unnamed): it is given twice");
    check_refused(NODE(ATTRS({"b", TSINK_ATTR_FLOAT, 0, {0}})),
                  "(b): its type is float; expected int");
    check_refused(NODE(ATTRS(INT_ATTR("c", 1))), "attribute 1 (b): it has no default");
}

TEST(ports_keep_their_places_and_other_names_are_labels)
{
#define X(name) PORT(name, FLOAT, SHAPE(2))
#define B ATTRS(INT_ATTR("b", 20))
    GIVES(&probe, NODE(INPUTS(X("mine"), X(NULL), ABSENT("bias")), OUTPUTS(X("x")), B), 100, 24, 1,
          20);
    check_refused(NODE(INPUTS(X("x"), X("mask")), B),
                  "input 1 (mask): the operator has no such input, and would take it for extra");
    check_refused(NODE(INPUTS(X("extra")), B),
                  "input 0 (extra): the operator has that as input 1, and here x");
    check_refused(NODE(INPUTS(X("x"), ABSENT(NULL), X("bias")), B),
                  "input 2 (bias): the operator has no such input");
    check_refused(NODE(OUTPUTS(X("y"), X("lse")), B),
                  "output 1 (lse): the operator has no such output");
}

TEST(a_device_keeps_the_node_and_the_numbers_of_a_refusal)
{
    tsink_device *device = fixture_device("host", (tsink_device_options){0});
    const tsink_node nodes[] = {
        {"Add", INPUTS(X(NULL), X(NULL)), OUTPUTS(X(NULL))},
        {"Add", INPUTS(X(NULL), PORT(NULL, FLOAT, SHAPE(3))), OUTPUTS(X(NULL))}};
    tsink_instance *instance = NULL;
    tsink_fault fault;
    uint32_t node = 0;
    CHECK_FAILS(tsink_instance_create(device, nodes, 2, &instance, &test_error), TSINK_ERR_LAUNCH,
                "axis 0 is 3");
    CHECK(tsink_device_refusal(device, &node, &fault));
    CHECK(node == 1 && fault.subject == TSINK_INPUT(1) && fault.found == 3 && fault.limit == 2);
    CHECK_FAILS(tsink_instance_create(device, nodes, 0, &instance, &test_error), TSINK_ERR_LIMIT,
                "0 nodes");
    CHECK(!tsink_device_refusal(device, &node, &fault));
}
