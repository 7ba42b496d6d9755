/* The bridge on the stand-in package of tests/cann/, through the library. */
#include "host/operators/platform_file.h"
#include "tests/host/fixtures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An input whose one value is given by address. */
#define VALUE(name, number) PORT(name, INT64, .address = TSINK_ADDRESS(&(int64_t){number}))
#define CONSTANT(name, number) PORT(name, INT64, .value = &(int64_t){number}, .value_bytes = 8)
#define PIECES OUTPUTS({"pieces", (tsink_tensor_spec[3]){{0}}, 3})

static const char *const devices[] = {"host", "cpu"};
static tsink_registry *registry;
static tsink_parse_cache *cache;
static tsink_runner *runner;
static tsink_result result;

static void close_package(void *unused)
{
    (void)unused;
    tsink_runner_destroy(runner);
    tsink_parse_cache_destroy(cache);
}

static void open_package(void)
{
    registry = fixture_registry();
    CHECK_OK(tsink_registry_load(registry, test_build_path("cann/cann.so"), &test_error));
    CHECK_OK(tsink_parse_cache_create(registry, &cache, &test_error));
    CHECK_OK(tsink_runner_create(cache, &runner, &test_error));
    test_defer(close_package, NULL);
}

static tsink_status run(tsink_node node)
{
    tsink_runner_result tiled = {0};
    const tsink_status status = tsink_runner_tile(runner, &node, NULL, &tiled, &test_error);
    result = tiled.tiling;
    return status;
}

static tsink_device *open_device(const char *name)
{
    return fixture_device(name, (tsink_device_options){.registry = registry});
}

static tsink_status launch(tsink_instance *instance)
{
    CHECK_OK(tsink_instance_tile(instance, &test_error));
    return tsink_instance_read(instance, 0, &result, &test_error);
}

static tsink_status launch_with(tsink_device *device, tsink_instance *instance, int64_t value)
{
    const uint64_t address = fixture_upload(device, &value, sizeof value);
    CHECK_OK(tsink_instance_refresh(instance, 0, 1, &address, &test_error));
    return launch(instance);
}

static tsink_platform load_chip(const char *text)
{
    tsink_platform chip;
    CHECK_OK(
        tsink_platform_load(test_write_file("chip.ini", text, strlen(text)), &chip, &test_error));
    return chip;
}

TEST(the_operators_are_those_with_a_declaration_and_a_tiling_function)
{
    const tsink_operator *op = NULL;
    open_package();
    CHECK_FAILS(tsink_registry_find(registry, "ShapeOnly", &op, &test_error), TSINK_ERR_NOT_FOUND,
                "ShapeOnly");
    CHECK_FAILS(tsink_registry_find(registry, "Undeclared", &op, &test_error), TSINK_ERR_NOT_FOUND,
                "Undeclared");
    CHECK_OK(tsink_registry_find(registry, "Slice", &op, &test_error));
    CHECK_EQ(op->value_inputs, 0x1e);
    CHECK_EQ(op->tiling_limit_bytes, 20000);
    CHECK_CONTAINS(op->input_names[4], "bias");
    CHECK_CONTAINS(op->output_names[0], "pieces");
}

TEST(what_the_chips_files_disagree_on_is_not_guessed)
{
    const tsink_operator *op = NULL;
    open_package();
    CHECK_FAILS(tsink_registry_find(registry, "Swapped", &op, &test_error), TSINK_ERR_NOT_FOUND,
                "Swapped");
    CHECK_OK(tsink_registry_find(registry, "Modes", &op, &test_error));
    CHECK_EQ(op->required_attrs, 6);
    /* It may tile on the AI CPU, but would not expect null in its optional value. */
    CHECK_EQ(op->tiling_limit_bytes, 2048);
}

TEST(its_add_replaces_ours_and_gets_shapes_from_its_shape_function)
{
    const tsink_graph_node nodes[] = {
        {.node = {"OpTiling", "tiler",
                  ATTRS({"tiling_node", TSINK_ATTR_STRING, 0, {.string = "sum"}})}},
        {.node = {"Add", "sum",
                  INPUTS(PORT("x1", FLOAT, SHAPE(-1, 5)), PORT("x2", FLOAT, SHAPE(-1, 5))),
                  OUTPUTS(PORT("y", FLOAT, SHAPE(-2)))},
         .kernel = &(tsink_kernel_facts){0}}};
    const tsink_graph graph = {"graph", nodes, 2};
    const tsink_tensor_spec inputs[] = {{SHAPE(7, 5)}, {SHAPE(7, 5)}};
    tsink_lowered *lowered = NULL;
    tsink_lowered_outputs outputs;
    open_package();
    CHECK_OK(tsink_lower(&graph, NULL, cache, &lowered, &test_error));
    CHECK_OK(tsink_lowered_run(lowered, inputs, 2, &outputs, &test_error));
    CHECK_CONTAINS(TSINK_AT(char, outputs.tensors[TSINK_OP_TILING_DATA]->data.address),
                   "sum of 35");
    CHECK_EQ(*TSINK_AT(uint64_t, outputs.tensors[TSINK_OP_TILING_KEY]->data.address), 910);
    tsink_lowered_destroy(lowered);

    const tsink_tensor_layout fractal = {TSINK_FORMAT_FRACTAL_NZ, TSINK_FORMAT_ND,
                                         .origin_shape = (int64_t[]){7, 5}, 2};
    *(tsink_tensor_spec *)nodes[1].node.outputs[0].tensors =
        (tsink_tensor_spec){SHAPE(1, 1, 16, 16), .layout = &fractal};
    CHECK_OK(tsink_lower(&graph, NULL, cache, &lowered, &test_error));
    CHECK_OK(tsink_lowered_run(lowered, inputs, 2, &outputs, &test_error));
    CHECK_CONTAINS(TSINK_AT(char, outputs.tensors[TSINK_OP_TILING_DATA]->data.address),
                   "sum of 256");
    const tsink_tensor_spec larger[] = {{SHAPE(70, 5)}, {SHAPE(70, 5)}};
    CHECK_FAILS(tsink_lowered_run(lowered, larger, 2, &outputs, &test_error), TSINK_ERR_LAUNCH,
                "FRACTAL_NZ");
    tsink_lowered_destroy(lowered);
}

TEST(a_kernel_is_parsed_once_for_its_json_and_cores)
{
    const struct {
        tsink_kernel_facts kernel;
        const char *seen;
    } cases[] = {
        {{0}, "{} on StandIn, cores 24/24/48, ub 196608, vadd float16,float32,int32, lists 321"},
        {{.compile_json = "[1]"}, "[1] on StandIn, cores 24/24/48"},
        {{.core_type = TSINK_CORE_VECTOR}, "{} on StandIn, cores 48/48/48"},
        {{.core_type = TSINK_CORE_MIXED, .cube_ratio = 1, .vector_ratio = 4}, "cores 12/12/48"}};
    open_package();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const tsink_node node = {"Probe", .kernel = &cases[i].kernel};
        CHECK_OK(run(node));
        CHECK_CONTAINS(result.tiling_data, cases[i].seen);
        const uint64_t parse_number = result.tiling_key;
        CHECK_OK(launch(fixture_instance(open_device("host"), &node, 1)));
        CHECK_EQ(result.tiling_key, parse_number);
        CHECK_OK(launch(fixture_instance(open_device("cpu"), &node, 1)));
        CHECK_CONTAINS(result.tiling_data, cases[i].seen);
    }
}

TEST(the_platform_object_has_the_file_and_the_figures_that_the_caller_changed)
{
    tsink_platform chip =
        load_chip("\xef\xbb\xbf[version]\r\n Short_SoC_version = Small \r\n[SoCInfo]\r\n"
                  "ai_core_cnt=8\r\nvector_core_cnt=7\r\ncore_type_list=AICore,VectorCore\r\n"
                  "[AICoreSpec]\r\n#ub_size=1\r\nub_size=4096");
    const tsink_kernel_facts vector = {.core_type = TSINK_CORE_VECTOR};
    open_package();
    CHECK_OK(run((tsink_node){"Probe", .platform = &chip}));
    CHECK_CONTAINS(result.tiling_data, "on Small, cores 8/8/7, ub 4096, vadd , lists 000");
    const tsink_node node = {"Probe", .platform = &chip, .kernel = &vector};
    CHECK_OK(run(node));
    CHECK_CONTAINS(result.tiling_data, "on Small, cores 7/7/7");
    CHECK_OK(launch(fixture_instance(open_device("cpu"), &node, 1)));
    CHECK_CONTAINS(result.tiling_data, "on Small, cores 7/7/7");

    chip =
        load_chip("[version]\nShort_SoC_version=Typed ; a note\n[socinfo]\nAI_CORE_CNT: 8\n"
                  "cube_core_cnt=8\nvector_core_cnt=16\ncore_type_list=CubeCore,VectorCore,AiCpu\n"
                  "[AICoreSpec]\n;ub_size=1\nUB_size : 1000");
    CHECK_OK(run(node));
    CHECK_CONTAINS(result.tiling_data, "on Typed, cores 16/16/16, ub 1000,");

    CHECK_OK(tsink_platform_find("Ascend910B1", &chip, &test_error));
    chip.vector_cores = 10;
    chip.ub_size = 512;
    CHECK_OK(run(node));
    CHECK_CONTAINS(result.tiling_data, "on StandIn, cores 10/10/10, ub 512");
    chip.source = 0;
    CHECK_FAILS(run(node), TSINK_ERR_LAUNCH, "Probe: CANN's platform object needs a platform file");
    CHECK_OK(tsink_platform_find("Ascend310P3", &chip, &test_error));
    CHECK_FAILS(run(node), TSINK_ERR_LAUNCH, "platform_config/Ascend310P3.ini");
}

TEST(the_platform_object_agrees_with_the_record_however_the_file_was_typed)
{
    const char *const files[] = {
        "[VERSION]\nshort_soc_version=Typed\n[SoCInfo]\ncore_type_list=CubeCore,VectorCore",
        "[version]\nShort_SoC_version=Typed\n[SoCInfo]\ncore_type_list=CubeCore, VectorCore",
        "[version]\nShort_SoC_version=Typed\n[SoCInfo]\ncore_type_list=CubeCore,VectorCore # 1:2"};
    open_package();
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const tsink_platform chip = load_chip(test_format(
            "%s\ncube_core_cnt=8\nvector_core_cnt=16\n[ AICoreSpec ]\nub_size=1000", files[i]));
        CHECK_OK(run((tsink_node){"Probe", .platform = &chip}));
        CHECK_CONTAINS(result.tiling_data, "on Typed, cores 8/8/16, ub 1000,");
        CHECK_CONTAINS(result.tiling_data, "kinds CubeCore,VectorCore");
    }
}

TEST(a_kernel_gets_the_ai_cores_that_the_caller_changed)
{
    tsink_platform chip;
    CHECK_OK(tsink_platform_find("Ascend910B1", &chip, &test_error));
    chip.ai_cores = 10;
    open_package();
    CHECK_OK(run((tsink_node){"Probe", .platform = &chip}));
    CHECK_CONTAINS(result.tiling_data, "cores 10/10/48");
}

TEST(defaults_and_private_attributes_give_the_bytes_of_a_node_that_states_them)
{
    const tsink_attr_spec mode = {"mode", TSINK_ATTR_STRING, 0, {.string = "fast"}};
    const tsink_list_spec ranges[] = {{(int64_t[]){1, 2}, 2}, {NULL, 0}, {(int64_t[]){3}, 1}};
    const tsink_node stated = {
        "Attributes",
        ATTRS(INT_ATTR("axis", 3), mode, INT_ATTR("least", INT64_MIN),
              {"scale", TSINK_ATTR_FLOAT, 0, {.real = 1e-5F}},
              {"top", TSINK_ATTR_FLOAT, 0, {.real = -INFINITY}},
              {"exact", TSINK_ATTR_BOOL, 0, {.boolean = true}},
              {"label", TSINK_ATTR_STRING, 0, {.string = "a \"b\"\\\né1"}},
              {"dtype", TSINK_ATTR_DTYPE, 0, {.dtype = TSINK_DT_BF16}},
              {"pads", TSINK_ATTR_LIST_INT, 3, {.integers = (int64_t[]){0, -1, 2}}},
              {"none", TSINK_ATTR_LIST_INT, 0, {0}},
              {"gains", TSINK_ATTR_LIST_FLOAT, 2, {.reals = (float[]){1, 0.25F}}},
              {"flags", TSINK_ATTR_LIST_BOOL, 2, {.booleans = (bool[]){true, false}}},
              {"tags", TSINK_ATTR_LIST_STRING, 2, {.strings = (const char *[]){"a,b", "c"}}},
              {"ranges", TSINK_ATTR_LIST_LIST_INT, 3, {.lists = ranges}}, INT_ATTR("_int", -5),
              {"_float", TSINK_ATTR_FLOAT, 0, {.real = 0.5F}},
              {"_bool", TSINK_ATTR_BOOL, 0, {.boolean = true}},
              {"_string", TSINK_ATTR_STRING, 0, {.string = "hidden"}},
              {"_ints", TSINK_ATTR_LIST_INT, 2, {.integers = (int64_t[]){8, 9}}},
              {"_floats", TSINK_ATTR_LIST_FLOAT, 1, {.reals = (float[]){1.5F}}},
              INT_ATTR("_given", 6))};
    open_package();
    CHECK_OK(run(stated));
    const uint64_t bytes = result.tiling_bytes;
    const tsink_attr_block *expected = memcpy(test_alloc(bytes), result.tiling_data, bytes);
    CHECK_EQ(expected->count, 21);
    CHECK_OK(
        run((tsink_node){"Attributes", ATTRS(INT_ATTR("_given", 6), mode, INT_ATTR("axis", 3))}));
    CHECK_EQ(result.tiling_bytes, bytes);
    CHECK(memcmp(result.tiling_data, expected, bytes) == 0);

    CHECK_FAILS(run((tsink_node){"Attributes", ATTRS(INT_ATTR("_given", 6), mode)}),
                TSINK_ERR_INVALID, "axis");
    CHECK_FAILS(run((tsink_node){"Attributes", ATTRS(INT_ATTR("_given", 6), INT_ATTR("axis", 3))}),
                TSINK_ERR_INVALID, "mode");
    CHECK_FAILS(run((tsink_node){"Attributes", ATTRS(INT_ATTR("axis", 3), mode)}),
                TSINK_ERR_INVALID, "_given");
    CHECK_FAILS(run((tsink_node){"Attributes", ATTRS(INT_ATTR("_float", 1))}), TSINK_ERR_INVALID,
                "(_float): its type is int; expected float");
}

TEST(values_arrive_by_address_and_a_missing_value_or_port_is_named)
{
    const tsink_port x = PORT("x", FLOAT, SHAPE(4));
    open_package();
    CHECK_OK(run((tsink_node){
        "Slice", INPUTS(x, VALUE("size", 9), VALUE("mark", 4), VALUE("key", 30), VALUE("bias", 1)),
        PIECES}));
    CHECK_EQ(result.tiling_bytes, 9);
    CHECK(memcmp(result.tiling_data, "\0\0\0\0\xab\0\0\0", 9) == 0);
    CHECK_EQ(result.tiling_key, 31);
    CHECK_EQ(result.block_dim, 3);
    CHECK_EQ(result.workspace_bytes[0], 9 << 20);

    CHECK_FAILS(run((tsink_node){"Slice", INPUTS(x, PORT("size", INT64, SHAPE(1))), PIECES}),
                TSINK_ERR_LAUNCH, "size");
    CHECK_CONTAINS(test_error.message, "Slice");
    CHECK_FAILS(run((tsink_node){"Slice", INPUTS(x), PIECES}), TSINK_ERR_LAUNCH, "size");
    CHECK_FAILS(
        run((tsink_node){"Slice", INPUTS({"x", (tsink_tensor_spec[2]){{0}}, 2}, VALUE("size", 1)),
                         PIECES}),
        TSINK_ERR_LAUNCH, "2 tensors");
    CHECK_FAILS(run((tsink_node){"Fail", INPUTS(PORT("how", INT64, SHAPE(1)))}), TSINK_ERR_LAUNCH,
                "how");
    const tsink_tensor_layout gaps = {.strides = (int64_t[]){2}};
    CHECK_FAILS(run((tsink_node){"Slice",
                                 INPUTS(x, PORT("size", INT64, SHAPE(2), .layout = &gaps,
                                                .address = TSINK_ADDRESS((int64_t[3]){1}))),
                                 PIECES}),
                TSINK_ERR_LAUNCH, "(size): it is a strided view");
    /* Its `valueDepend` is optional. */
    CHECK_OK(run((tsink_node){"Slice",
                              INPUTS(x, VALUE("size", 1), ABSENT("mark"), VALUE("key", 30),
                                     PORT("bias", INT64, SHAPE(1))),
                              PIECES}));
    CHECK_EQ(result.tiling_key, 30);
    /* The runner has no limit of its own. */
    CHECK_OK(run((tsink_node){"Slice", INPUTS(x, VALUE("size", 300000)), PIECES}));
    CHECK_EQ(result.tiling_bytes, 300000);
}

TEST(an_instance_reserves_the_declared_limit_or_the_callers_capacity)
{
    tsink_node node = {"Slice", INPUTS(PORT("x", FLOAT, SHAPE(4)), PORT("size", INT64, REFRESHED)),
                       PIECES};
    const tsink_capacity small = {16, {UINT32_MAX}};
    open_package();
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        tsink_device *device = open_device(devices[i]);
        node.capacity = NULL;
        tsink_instance *instance = fixture_instance(device, &node, 1);
        CHECK_FAILS(launch(instance), TSINK_ERR_LAUNCH, "size");
        CHECK_OK(launch_with(device, instance, 20000));
        CHECK_EQ(result.tiling_bytes, 20000);
        CHECK_EQ(result.workspace_bytes[0], 20000LL << 20);
        CHECK_FAILS(launch_with(device, instance, 30000), TSINK_ERR_LAUNCH, "30000");

        node.capacity = &small;
        instance = fixture_instance(device, &node, 1);
        CHECK_OK(launch_with(device, instance, 16));
        CHECK_FAILS(launch_with(device, instance, 17), TSINK_ERR_LAUNCH, "17");
    }
}

TEST(a_plan_is_stale_once_a_value_that_it_may_have_read_changes)
{
    const tsink_node node = {"Slice",
                             INPUTS(PORT("x", FLOAT, SHAPE(4)), CONSTANT("size", 4), ABSENT("mark"),
                                    ABSENT("key"), PORT("bias", INT64, REFRESHED)),
                             PIECES};
    open_package();
    tsink_device *device = open_device("cpu");
    tsink_instance *instance = fixture_instance(device, &node, 1);
    CHECK_FAILS(launch(instance), TSINK_ERR_LAUNCH, "(bias): its data is needed");
    CHECK_OK(tsink_instance_clear(instance, &test_error));
    CHECK_OK(launch_with(device, instance, 5));
    CHECK_OK(tsink_instance_verify(instance, 0, 1, &test_error));
    CHECK_OK(tsink_instance_wait(instance, NULL, &test_error));
    const uint64_t other = fixture_upload(device, &(int64_t){6}, 8);
    CHECK_OK(tsink_instance_refresh(instance, 0, 1, &other, &test_error));
    CHECK_OK(tsink_instance_verify(instance, 0, 1, &test_error));
    CHECK_FAILS(tsink_instance_wait(instance, NULL, &test_error), TSINK_ERR_LAUNCH, "bias");
}

TEST(bytes_that_a_function_leaves_unwritten_are_zero)
{
    const tsink_node node = {
        "Slice",
        INPUTS(PORT("x", FLOAT, SHAPE(4)), CONSTANT("size", 4), PORT("mark", INT64, REFRESHED)),
        PIECES};
    open_package();
    tsink_device *device = open_device("cpu");
    tsink_instance *instance = fixture_instance(device, &node, 1);
    CHECK_OK(launch_with(device, instance, 0));
    CHECK_OK(launch_with(device, instance, 2));
    CHECK(memcmp(result.tiling_data, "\0\0\xab", 4) == 0);
}

TEST(bytes_past_a_functions_size_and_limit_reach_no_later_call)
{
    const tsink_port x = PORT("x", FLOAT, SHAPE(4));
    const tsink_capacity ample = {500000, {INT64_MAX}};
    tsink_node node = {"Slice", INPUTS(x, VALUE("size", 4), VALUE("mark", 400000)), PIECES,
                       .capacity = &ample};
    open_package();
    CHECK_OK(run(node));
    CHECK_OK(
        run((tsink_node){"Slice", INPUTS(x, VALUE("size", 400001)), PIECES, .capacity = &ample}));
    CHECK_EQ(((const uint8_t *)result.tiling_data)[400000], 0);
    CHECK_EQ(result.workspace_bytes[0], 400001LL << 20);
}

TEST(a_function_for_the_ai_cpu_gives_its_worst_case)
{
    const tsink_node node = {"Sunk", INPUTS(PORT("rows", INT64, REFRESHED))};
    open_package();
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        tsink_device *device = open_device(devices[i]);
        tsink_instance *instance = fixture_instance(device, &node, 1);
        CHECK_EQ(tsink_root_node(tsink_instance_image(instance), 0)->workspace_capacity[0], 6400);
        CHECK_OK(launch_with(device, instance, 7));
        CHECK_CONTAINS(result.tiling_data, "rows 7");
    }
}

TEST(exceptions_and_failures_name_the_operator_and_leave_it_usable)
{
    const char *const causes[] = {"exception: too many rows", "exception: no std::exception", "33"};
    const tsink_node node = {"Fail", INPUTS(PORT("how", INT64, REFRESHED))};
    open_package();
    tsink_device *device = open_device("cpu");
    tsink_instance *instance = fixture_instance(device, &node, 1);
    for (int64_t how = 1; how <= 3; how++) {
        CHECK_FAILS(run((tsink_node){"Fail", INPUTS(VALUE("how", how))}), TSINK_ERR_LAUNCH,
                    causes[how - 1]);
        CHECK_CONTAINS(test_error.message, "Fail");
        CHECK_FAILS(launch_with(device, instance, how), TSINK_ERR_LAUNCH, causes[how - 1]);
        CHECK_OK(launch_with(device, instance, 0));
        CHECK_CONTAINS(result.tiling_data, "well");
    }
    CHECK_FAILS(
        run((tsink_node){"Probe", .kernel = &(tsink_kernel_facts){.compile_json = "\"refuse\""}}),
        TSINK_ERR_LAUNCH, "Probe: the parse function returned 7 for the JSON \"refuse\"");
    CHECK_FAILS(
        run((tsink_node){"Probe", .kernel = &(tsink_kernel_facts){.compile_json = "\"throw\""}}),
        TSINK_ERR_LAUNCH,
        "Probe: the parse function threw a C++ exception: the key ub_size is missing from the "
        "JSON");
}

TEST(a_compile_info_that_the_bridge_did_not_make_is_refused)
{
    open_package();
    for (uint64_t claimed = 0; claimed <= 48; claimed += 8) {
        const uint64_t words[5] = {claimed};
        CHECK_FAILS(
            run((tsink_node){"Probe", .compile_info = words, .compile_info_bytes = sizeof words}),
            TSINK_ERR_LAUNCH, "compile info");
    }
}
