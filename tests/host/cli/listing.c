/* Plans and operators of a plug-in, which the command knows only by their declarations. */
#include "tests/host/cli/cases.h"

/* Attribute 0 picks a mistake for the listing to make. */
static const char source[] =
    "#include <device/device.h>\n"
    "static uint32_t tile(tsink_context *c) { return !tsink_set_launch(c, 7, 2, 32); }\n"
    "static void list(const tsink_context *c, tsink_listing *l) {\n"
    "    int64_t mistake = 0;\n"
    "    tsink_attr_int(c, 0, &mistake);\n"
    "    l->unit = \"<u>\\033[1m\"; l->owner = \"<o>\\033[2m\"; l->cores = 4; l->work = 8;\n"
    "    l->merge_cost = 1;\n"
    "    if (mistake != 1) l->table(l, \"plan\", (const char *[]){\"a\\\"\", \"tile\", 0});\n"
    "    l->row(l, (int64_t[]){5, 0}); l->piece(l, 0, 5, 3);\n"
    "    l->row(l, (int64_t[]){5, 1}); l->piece(l, mistake == 2 ? 4 : 2, 5, 5);\n"
    "    l->table(l, \"merges\", (const char *[]){\"tile\", \"slots\", 0});\n"
    "    l->row(l, (int64_t[]){1, 2});\n"
    "    l->table(l, \"op\", (const char *[]){0});\n"
    "    while (mistake == 3 && l->piece(l, 3, 0, 1)) {}\n"
    "}\n"
    "static const int64_t pad[] = {1, 2};\n"
    "static const tsink_list_spec pads[] = {{pad, 2}, {0}};\n"
    "static const char *const modes[] = {\"a\", \"b\"};\n"
    "static const tsink_attr_spec attrs[] = {{\"mistake\", TSINK_ATTR_INT},\n"
    "    {\"pads\", TSINK_ATTR_LIST_LIST_INT, 2, {.lists = pads}},\n"
    "    {\"modes\", TSINK_ATTR_LIST_STRING, 2, {.strings = modes}},\n"
    "    {\"eps\", TSINK_ATTR_FLOAT, 0, {.real = 0.5}}};\n"
    "static const char *const inputs[] = {\"in\\033[3m\", 0};\n"
    "static const tsink_operator ops[] = {{.type = \"Listed\", .tile = tile, .list_plan = list,\n"
    "    .attrs = attrs, .attr_count = 4, .input_names = inputs}};\n"
    "TSINK_PLUGIN(ops);\n";

/* Counts to attribute 0, into output 0 or else the workspace, and gives that as two tensors. Output
 * 1 gets a 7. */
static const char counting_source[] =
    "#include <device/device.h>\n"
    "static int64_t count(const tsink_context *c) { int64_t n = 0; tsink_attr_int(c, 0, &n); "
    "return n; }\n"
    "static uint32_t tile(tsink_context *c) { return !tsink_set_launch(c, 0, 1, 4 * count(c)); }\n"
    "static int32_t *data(const tsink_context *c, uint32_t port) {\n"
    "    const tsink_tensor *t = tsink_port_tensor(c, TSINK_OUTPUT(port), 0);\n"
    "    return t != 0 ? (int32_t *)tsink_tensor_address(t) : 0;\n"
    "}\n"
    "static uint32_t run(const tsink_context *c, tsink_block *b) {\n"
    "    int32_t *to = data(c, 0) != 0 ? data(c, 0) : (int32_t *)b->workspace;\n"
    "    for (int i = 0; i < count(c); i++) to[i] = i + 1;\n"
    "    if (data(c, 1) != 0) *data(c, 1) = 7;\n"
    "    return 0;\n"
    "}\n"
    "static void list(const tsink_context *c, tsink_listing *l) {\n"
    "    l->table(l, \"plan\", (const char *[]){0});\n"
    "    l->table(l, \"tensors\", (const char *[]){\"offset\", \"size\", 0});\n"
    "    l->row(l, (int64_t[]){0, 1}); l->row(l, (int64_t[]){1, count(c) - 1});\n"
    "}\n"
    "static const tsink_kernel kernels[] = {{.run = run}};\n"
    "static const tsink_operator ops[] = {{.type = \"Count\", .tile = tile, .list_plan = list,\n"
    "    .kernels = kernels, .kernel_count = 1, .flags = TSINK_OP_SHAPES_ONLY}};\n"
    "TSINK_PLUGIN(ops);\n";

static const char *make_plugin(const char *text)
{
    const char *path = test_write_file("listed.c", text, strlen(text));
    const test_output output = test_shell("cc -shared -fPIC -I. %s -o %s.so", path, path);
    if (output.status != 0) {
        test_fail(__FILE__, __LINE__, "%s", output.err);
    }
    return test_format("--plugin %s.so", path);
}

static const char *listed(const char *plugin, int mistake)
{
    const char *text = "{'op': 'Listed', 'attrs': [{'type': 'int', 'value': %d}]}";
    return test_format("run %s %s", write_case(test_format(text, mistake)), plugin);
}

TEST(a_plug_ins_plan_is_shown_as_a_built_in_ones)
{
    const char *plugin = make_plugin(source);
    const char *command = listed(plugin, 0);
    const json_t *report = json_of(command);
    check_member(report, "op", "'Listed'");
    check_member(report, "tiling_key", "'0x7'");
    check_member(report, "workspace_sizes", "[32]");
    check_member(report, "plan", "[{'a\\'':5,'tile':0},{'a\\'':5,'tile':1}]");
    check_member(report, "merges", "[{'tile':1,'slots':2}]");
    check_member(report, "plan_op", "[]");

    const char *text = test_shell("tilesink %s", command).out;
    const char *picture = test_shell("tilesink %s --svg /dev/stdout", command).out;
    CHECK_CONTAINS(text,
                   "2 of 4 cores busy; largest load 5 <u>\\x1b[1m and 1 to merge, 3.00 times");
    CHECK_CONTAINS(text, "      1  idle\n      2  [5===");
    CHECK_CONTAINS(picture, "Load in &#60;u&#62;\\x1b[1m");
    CHECK_CONTAINS(picture, ">5.1</text>");
    CHECK_CONTAINS(picture, "joined by 1 merge; the grey band");
    /* Only the second piece, on core 2, has the merge's tile. It is 5 of 6 units long. */
    const char *underline = "<rect x=\"60.0\" y=\"130\" width=\"616.7\" height=\"2\"";
    CHECK_CONTAINS(picture, underline);
    CHECK(strstr(picture, "height=\"2\"") > strstr(picture, underline));
    CHECK(strchr(text, '\033') == NULL && strchr(picture, '\033') == NULL);
    CHECK(strstr(picture, "<u>") == NULL && strstr(picture, "<o>") == NULL);

    check_fails(listed(plugin, 1), 1, "\"Listed\" lists its plan wrongly");
    check_fails(listed(plugin, 2), 1, "cores that ascend below `cores`");
    check_member(json_of(listed(plugin, 3)), "plan", "null");
}

#define PIECES \
    "{'dtype':'DT_INT32','shape':[1],'value':[1]},{'dtype':'DT_INT32','shape':[2],'value':[2,3]}"

static const char *counting(const char *plugin, int input_elements, const char *outputs)
{
    const char *text =
        test_format("{'op': 'Count', 'inputs': [{'dtype': 3, 'shape': [%d], 'value_hex': '%0*d'}], "
                    "'outputs': [%s], 'attrs': [{'type': 'int', 'value': 3}]}",
                    input_elements, 8 * input_elements, 0, outputs);
    return test_format("run %s --compute %s", write_case(text), plugin);
}

TEST(a_sequence_in_the_workspace_may_be_shorter_or_longer_than_the_input)
{
    const char *plugin = make_plugin(counting_source);
    check_member(json_of(counting(plugin, 5, "")), "outputs", "[" PIECES "]");
    check_member(json_of(counting(plugin, 1, "")), "outputs", "[" PIECES "]");
}

TEST(the_other_outputs_follow_a_sequence)
{
    static const char *const firsts[] = {"{'dtype': 3, 'shape': [3]}", "{'tensors': []}",
                                         "{'dtype': 3, 'shape': [3], 'exists': false}"};
    const char *plugin = make_plugin(counting_source);
    for (int i = 0; i < 3; i++) {
        const char *command = counting(
            plugin, 3, test_format("%s, {'name': 'more', 'dtype': 3, 'shape': []}", firsts[i]));
        check_member(json_of(command), "outputs",
                     "[" PIECES ",{'dtype':'DT_INT32','shape':[],'value':[7]}]");
        /* Outputs are counted by tensor, as in messages. */
        CHECK_CONTAINS(
            test_shell("tilesink %s", command).out,
            test_format("piece 1, shape [2]: [2, 3]\noutput %d (more), shape []: [7]\n", i != 1));
    }
}

TEST(operators_lists_ports_and_attributes)
{
    const char *plugin = make_plugin(source);
    const json_t *list = json_object_get(json_of(test_format("operators %s", plugin)), "operators");
    const json_t *last = json_array_get(list, json_array_size(list) - 1);
    check_member(last, "op", "'Listed'");
    check_member(last, "attrs",
                 "[{'name':'mistake','type':'int','required':false,'default':0},"
                 "{'name':'pads','type':'list_list_int','required':false,'default':[[1,2],[]]},"
                 "{'name':'modes','type':'list_string','required':false,'default':['a','b']},"
                 "{'name':'eps','type':'float','required':false,'default':0.5}]");
    const char *text = test_shell("tilesink operators %s", plugin).out;
    CHECK_CONTAINS(text, "Listed(in\\x1b[3m) -> (...)\n  mistake: int = 0\n  pads: list_list_int");
    CHECK_CONTAINS(text,
                   "DecodeAttention(query, key, value, kv_lengths*, block_table) -> (out)\n"
                   "  block_tokens: int = 128\n  piece_cost: int = 2\n  scale: float = null\n");
    CHECK_CONTAINS(text, "  experts: int, required\n");
}
