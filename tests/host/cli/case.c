#include "host/cli/read/case.h"

#include "host/cli/read/element.h"
#include "tests/host/cli/cases.h"

#include <math.h>
#include <unistd.h>

static void release_case(void *file)
{
    cli_case_release(file);
}

static tsink_status parse(const char *text, cli_case **out_file)
{
    *out_file = test_alloc(sizeof **out_file);
    test_defer(release_case, *out_file);
    return cli_case_parse(double_quoted(text), strlen(text), (cli_source){0}, *out_file,
                          &test_error);
}

static const cli_case *accepted(const char *text)
{
    cli_case *file = NULL;
    CHECK_OK(parse(text, &file));
    return file;
}

static void check_refused(const char *text, const char *message)
{
    cli_case *file = NULL;
    CHECK_FAILS(parse(text, &file), TSINK_ERR_INVALID, double_quoted(message));
}

static const char *with_input(const char *members)
{
    return test_format("{'op': 'X', 'inputs': [{%s}]}", members);
}

static const char *hex_of_value(const char *dtype, const char *shape, const char *value)
{
    const cli_tensor *tensor =
        accepted(
            with_input(test_format("'dtype': '%s', 'shape': %s, 'value': %s", dtype, shape, value)))
            ->tensors;
    const char *hex = "";
    for (uint64_t i = 0; i < tensor->value_bytes; i++) {
        hex = test_format("%s%02x", hex, ((const uint8_t *)tensor->value)[i]);
    }
    return test_format("<%s>", hex);
}

TEST(left_out_keys_have_their_defaults)
{
    const cli_case *file = accepted("\xef\xbb\xbf{'op': 'X', 'name': null}");
    CHECK(!file->is_bundle && file->nodes->op_name == NULL);
    CHECK_EQ(file->placement.base, 0x100000000);
    CHECK(file->nodes->platform == NULL && file->nodes->capacity == NULL);
    CHECK_EQ(file->nodes->input_count + file->nodes->output_count + file->nodes->attr_count, 0);

    const tsink_tensor_layout *layout =
        accepted(with_input("'dtype': 27, 'shape': [2.0], 'format': 'format_nhwc'"))
            ->tensors->spec->layout;
    CHECK_EQ(layout->format, TSINK_FORMAT_NHWC);
    CHECK_EQ(layout->origin_format, TSINK_FORMAT_NHWC);
    CHECK(layout->origin_shape == NULL);
}

TEST(values_become_their_types_bytes)
{
    CHECK_CONTAINS(hex_of_value("int8", "[2, 2]", "[[-128, 127], [0, -1]]"), "<807f00ff>");
    CHECK_CONTAINS(hex_of_value("DT_UINT16", "[1, 2]", "[65535, 1.0]"), "<ffff0100>");
    CHECK_CONTAINS(hex_of_value("int64", "[]", "-2"), "<feffffffffffffff>");
    CHECK_CONTAINS(hex_of_value("uint64", "[1]", "['0xffffffffffffff01']"), "<01ffffffffffffff>");
    CHECK_CONTAINS(hex_of_value("bool", "[3]", "[true, 0, 1]"), "<010001>");
    CHECK_CONTAINS(hex_of_value("float32", "[3]", "['nan', '-inf', -0.0]"),
                   "<0000c07f000080ff00000080>");
    CHECK_CONTAINS(hex_of_value("float64", "[]", "0.1"), "<9a9999999999b93f>");
    CHECK_CONTAINS(hex_of_value("bfloat16", "[2]", "[1, 3.140625]"), "<803f4940>");
    CHECK_CONTAINS(hex_of_value("float16", "[4]", "[65519, 5.97e-8, 0.333333, 'inf']"),
                   "<ff7b01005535007c>");
    /* Two ties, and a number just above one, which rounding through float would lose. */
    CHECK_CONTAINS(hex_of_value("float16", "[3]", "[2049, 2051, 2049.00000001]"), "<006802680168>");
    CHECK_CONTAINS(hex_of_value("int32", "[0, 3]", "[]"), "<>");
}

TEST(reals_convert_as_the_compiler_converts_them)
{
    for (int i = 0; i < 20000; i++) {
        const double real = ldexp((double)(int64_t)test_random(), (int)test_between(-220, 64));
        const float expected = (float)real;
        float found = 0;
        const cli_field field = {.json = json_real(real), .error = &(tsink_error){0}};
        cli_read_element(&field, TSINK_DT_FLOAT, &found);
        CHECK(cli_is_good(&field));
        json_t *back = cli_element_json(TSINK_DT_FLOAT, &found);
        CHECK(found == expected && json_real_value(back) == (double)expected);
        json_decref(back);
        json_decref(field.json);
    }
}

TEST(a_refreshed_value_stays_out_of_the_description)
{
    const cli_tensor *tensor =
        accepted(with_input("'dtype': 'int32', 'shape': [1], 'value': [7], 'refresh': true, "
                            "'address': 4096"))
            ->tensors;
    CHECK(tensor->spec->value == NULL);
    CHECK_EQ(tensor->spec->address, 4096);
    CHECK_EQ(*(const int32_t *)tensor->value, 7);
}

TEST(a_platform_is_a_name_figures_or_a_file_beside_the_case)
{
    CHECK_EQ(accepted("{'op': 'X', 'platform': 'ascend910b4'}")->nodes->platform->cube_cores, 20);
    const tsink_platform *own =
        accepted("{'op': 'X', 'platform': {'cube_cores': 132, 'ub_size': '0x100'}}")
            ->nodes->platform;
    CHECK(own->cube_cores == 132 && own->ub_size == 256 && own->vector_cores == 48);

    const cli_case *bundle = accepted("{'platform': 'Ascend310P3', 'nodes': [{'op': 'A'}, "
                                      "{'op': 'B', 'platform': 'Ascend910A'}]}");
    CHECK(bundle->nodes[0].platform->cube_cores == 8 &&
          bundle->nodes[1].platform->cube_cores == 32);

    const char ini[] = "[SoCInfo]\nai_core_cnt=5\n";
    test_write_file("chip.ini", ini, strlen(ini));
    cli_case *file = test_alloc(sizeof *file);
    test_defer(release_case, file);
    const char *text = double_quoted("{'op': 'X', 'platform': 'chip.ini'}");
    CHECK_OK(cli_case_parse(text, strlen(text), (cli_source){.path = test_temp_path("case.json")},
                            file, &test_error));
    CHECK_EQ(file->nodes->platform->vector_cores, 5);
}

TEST(a_mistake_in_a_node_is_named_with_its_place)
{
    static const char *const cases[][2] = {
        {"", "the file is empty"},
        {"[]", "expected an object, found a list"},
        {"{}", "the key 'op' is missing"},
        {"{'op': 3}", "op: expected a string, found 3"},
        {"{'op': 'X', 'input': []}", "unknown key 'input'; the keys here are op, name, inputs"},
        {"{'op': 'X',\n 'op': 'Y'}", "line 2, column 5: invalid JSON: duplicate object key"},
        {"{'op': 'X' // Why.\n}", "JSON has no comments"},
        {"{'op': 'X',}", "a comma after the last item"},
        {"{'op': 'X', 'inputs': [{},]}", "a comma after the last item"},
        {"{'op': 'X\\u0000Y'}", "a string ends at its first NUL"},
        {"{'op': NaN}", "write it as 'nan'"},
        {"{'op': 'X', 'tiling_capacity': 18446744073709551615}", "as a hex string"},
        {"{'op': 'X', 'tiling_capacity': -1}", "tiling_capacity: -1 is outside 0 to"},
        {"{'op': 'X', 'addresses': {'base': '1000'}}", "addresses.base: expected an integer or"},
        {"{'op': 'X', 'platform': 'H100'}", "'H100'"},
        {"{'op': 'X', 'platform': {'cube_cores': 0}}", "cube_cores: 0 is outside 1 to 65535"},
        {"{'op': 'X', 'inputs': [null]}", "inputs[0]: expected an object, found null"},
        {"{'op': 'X', 'outputs': [{'tensors': [], 'shape': []}]}", "outputs[0]: unknown key"},
        {"{'op': 'X', 'attrs': [{'type': 'int'}]}", "attrs[0]: the key 'value' is missing"},
        {"{'op': 'X', 'attrs': [{'type': 'long', 'value': 1}]}", "attrs[0].type: expected int,"},
        {"{'op': 'X', 'attrs': [{'type': 'list_list_int', 'value': [[1], [2, 2.5]]}]}",
         "attrs[0].value[1][1]: expected an integer, found 2.5"},
        {"{'op': 'X', 'attrs': [{'type': 'float', 'value': 1e39}]}", "too large for DT_FLOAT"},
        {"{'nodes': []}", "nodes: a bundle needs at least one node"},
        {"{'nodes': [{'op': 'X'}, {'op': 'X', 'addresses': {}}]}", "nodes[1]: unknown key"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        check_refused(cases[i][0], cases[i][1]);
    }
}

TEST(a_mistake_in_a_tensor_is_named_with_its_place)
{
    static const char *const cases[][2] = {
        {"'dtype': 'half', 'shape': []", "inputs[0].dtype: expected a data type"},
        {"'dtype': 5, 'shape': []", "inputs[0].dtype: expected a data type"},
        {"'dtype': 0, 'shape': [], 'format': 99", "inputs[0].format: expected a format"},
        {"'dtype': 0", "inputs[0]: the key 'shape' is missing"},
        {"'dtype': 0, 'shape': [1, -3]", "inputs[0].shape[1]: -3 is outside -2 to"},
        {"'dtype': 0, 'shape': [2], 'strides': []", "0 strides for a shape of rank 1"},
        {"'dtype': 0, 'shape': [4], 'value': [1]", "value: 1 value, but the shape has 4"},
        {"'dtype': 0, 'shape': [1099511627776], 'value': [1, 2]", "the shape has 1099511627776"},
        {"'dtype': 0, 'shape': [-1], 'value': []", "data needs known extents"},
        {"'dtype': 0, 'shape': [2, 3], 'value': [[1, 2], [3, 4], [5, 6]]", "value[0]: a row of 2"},
        {"'dtype': 0, 'shape': [2, 2], 'value': [[1, 2], [3], [4]]", "value[1]: a row of 1"},
        {"'dtype': 0, 'shape': [1], 'value': [null]", "value[0]: expected a number"},
        {"'dtype': 'int8', 'shape': [1], 'value': [128]", "value[0]: 128 is outside -128 to 127"},
        {"'dtype': 'float16', 'shape': [], 'value': 65520", "65520 is too large for DT_FLOAT16"},
        {"'dtype': 'int4', 'shape': [2], 'value': [1, 2]", "DT_INT4 data needs 'value_hex'"},
        {"'dtype': 'int4', 'shape': [3], 'value_hex': '21'", "1 bytes, but shape and dtype give 2"},
        {"'dtype': 'int8', 'shape': [1], 'value_hex': '0g'", "character 2 is no hex digit"},
        {"'dtype': 'int8', 'shape': [1], 'value_hex': '0'", "each byte takes two"},
        {"'dtype': 'int8', 'shape': [], 'value_hex': '00', 'value': 0", "not both"},
        {"'dtype': 0, 'shape': [], 'binding': 'b', 'refresh': false", "'refresh' is false"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        check_refused(with_input(cases[i][0]), cases[i][1]);
    }
}

static const char *repeated(const char *item, size_t count)
{
    char *text = test_alloc(count * strlen(item) + 1);
    for (char *end = text; count-- > 0;) {
        end = stpcpy(end, item);
    }
    return text;
}

TEST(each_limit_is_refused_with_both_numbers)
{
    accepted(with_input(test_format("'dtype': 0, 'shape': [%s1]", repeated("1,", 24))));
    check_refused(with_input(test_format("'dtype': 0, 'shape': [%s1]", repeated("1,", 25))),
                  "inputs[0].shape: the rank is 26; the limit is 25");
    check_refused(with_input(test_format("'tensors': [%s0]", repeated("0,", 65536))),
                  "inputs[0].tensors: 65537 items; the limit is 65536");
    check_refused(test_format("{'op': 'X', 'attrs': [%s0]}", repeated("0,", 4096)),
                  "attrs: 4097 items; the limit is 4096");
    check_refused(test_format("{'nodes': [%s0]}", repeated("0,", 4096)),
                  "nodes: 4097 items; the limit is 4096");
    check_refused(repeated("[", 100000), "the limit is 2048 levels");

    cli_case *flood = NULL;
    CHECK_FAILS(
        parse(test_format("{'name': '\\'[',\n'inputs': [%s", repeated("{},", 200000)), &flood),
        TSINK_ERR_LIMIT, "line 2: a list has over 131072 items; the limit for tensors is 65536");
    accepted(test_format("{'op': '\\'%s'}", repeated("{}", 200000)));

    const char *path = write_case("{}");
    CHECK(truncate(path, TSINK_MAX_FILE_BYTES + 1) == 0);
    check_fails(test_format("run %s", path), 1, "268435456");
}
