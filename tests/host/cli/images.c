/* The commands check, inspect, diff and rebase, as a user runs them. */
#include "device/entry.h"
#include "tests/host/cli/cases.h"
#include "tests/layout/check/defects.h"
#include "tests/support/nodes.h"

#define CANN_ADDRESSES "--base 0x124000000000 --context 0x1240000008d5"

static const char *save_sample(const char *name, sample which, uint64_t base)
{
    const tsink_image image = image_of_sample(which, base);
    return image_save(name, &image, 0);
}

/* The output of a command that must end with `status`. */
#define RUN(status, ...) expect_status(test_shell(__VA_ARGS__), status, __LINE__)
static test_output expect_status(test_output output, int status, int line)
{
    if (output.status != status) {
        test_fail(__FILE__, line, "status %d, expected %d: %s", output.status, status, output.err);
    }
    return output;
}

TEST(check_lists_problems_and_warnings)
{
    const char *cann = save_sample("cann", SAMPLE_CANN, SAMPLE_BASE);
    CHECK_CONTAINS(RUN(0, "tilesink check %s", save_sample("b", SAMPLE_LAYERS, 128)).out, ": ok\n");
    CHECK_CONTAINS(RUN(0, "tilesink check %s " CANN_ADDRESSES, cann).err,
                   "cann: warning: offset 2261: context: lies at");
    CHECK_CONTAINS(RUN(1, "tilesink check %s", cann).err, "give --base and --context");

    subject_open(SAMPLE_ATTENTION);
    ((tsink_tensor *)subject_part("input 0"))->shape.origin.rank = 26;
    *subject_pointer("input 3") = 0x7f3a00;
    const char *bad = test_write_file("bad", subject.data, subject.bytes);
    const test_output text = RUN(1, "tilesink check %s", bad);
    CHECK_CONTAINS(text.out, "bad: unsound, 2 problems\n");
    CHECK_CONTAINS(text.err, "input 3: chain points to 0x7f3a00, outside the image");
    const test_output json = RUN(1, "tilesink check --json %s", bad);
    CHECK(json_is_false(json_object_get(parse_json(json.out), "ok")));
    CHECK_CONTAINS(json.out,
                   "\"problems\": [{\"offset\": 256, \"message\": \"input 0: origin shape");
    CHECK_CONTAINS(json.err, "bad: offset 256: ");
    CHECK_CONTAINS(RUN(1, "tilesink inspect %s", bad).err, "bad: offset 256: ");
    CHECK_CONTAINS(RUN(1, "tilesink diff %s %s " CANN_ADDRESSES, cann, bad).err,
                   "bad: offset 256: ");
}

/* Launches the subject twice, in host memory, and returns the path of a copy of all its bytes. */
static const char *dump_after_launches(void)
{
    const uint64_t bytes = ((const tsink_preamble *)subject.data)->total_bytes;
    tsink_image device = {.data = test_alloc(bytes), .bytes = bytes};
    memcpy(device.data, subject.data, subject.bytes);
    CHECK_OK(tsink_image_rebase(&device, TSINK_ADDRESS(device.data), &test_error));
    tsink_entry_root(TSINK_ADDRESS(device.data), NULL);
    tsink_entry_root(TSINK_ADDRESS(device.data), NULL);
    return test_write_file("dump", device.data, bytes);
}

TEST(a_dump_of_a_failed_launch_shows_the_failure)
{
    static const char *const commands[] = {"check", "check --json", "inspect", "inspect --json"};
    static const char *const messages[] = {"attention (DecodeAttention): input 3 (kv_lengths): ",
                                           "GroupedMatmul: input 2 (group_list): "};
    for (int bundle = 0; bundle < 2; bundle++) {
        subject_open(bundle ? SAMPLE_EXPERTS : SAMPLE_ATTENTION);
        const char *fine = RUN(0, "tilesink check %s", dump_after_launches()).out;
        CHECK_CONTAINS(fine, "dump: ok\n");
        *(tsink_i64 *)subject_part(bundle ? "node 0: input 2 data" : "input 3 data") = -7;
        const char *path = dump_after_launches();
        for (size_t i = 0; i < COUNT_OF(commands); i++) {
            const char *out = RUN(0, "tilesink %s %s", commands[i], path).out;
            CHECK_CONTAINS(out, test_format("launch 1: %s", messages[bundle]));
            CHECK_CONTAINS(out, test_format("launch 2: %s", messages[bundle]));
            CHECK_CONTAINS(out, "-7");
        }
        CHECK_CONTAINS(RUN(1, "tilesink diff %s %s", image_save("fresh", &subject, 0), path).out,
                       "failures: 0 items != 2 items");
    }
}

/* Its pointer to them leads to the first byte after the image. */
TEST(an_image_without_room_for_tiling_bytes_is_equal_at_any_base)
{
    const char *path = write_case("{'op': 'Other', 'tiling_capacity': 0}");
    const char *image = test_temp_path("empty.img");
    RUN(0, "tilesink build %s -o %s", path, image);
    RUN(0, "tilesink rebase %s --to 0x300000000 -o %s.moved", image, image);
    CHECK_CONTAINS(RUN(0, "tilesink diff %s %s.moved", image, image).out, "equal");
    CHECK(strstr(RUN(0, "tilesink inspect %s", image).out, "tiling_bytes_address") == NULL);
}

TEST(a_damaged_file_is_a_problem_and_a_missing_one_an_error)
{
    const char *path = save_sample("image", SAMPLE_SPLIT, SAMPLE_BASE);
    const char *out = RUN(1, "head -c 200 %s | tilesink check --json /dev/stdin", path).out;
    CHECK_CONTAINS(out, "{\"ok\": false, \"problems\": [{\"offset\": 0, \"message\": \"the gzip");
    CHECK_CONTAINS(RUN(1, "tilesink check %s.none", path).err, "image.none: cannot open");
}

TEST(addresses_come_in_pairs_and_agree_with_a_header)
{
    const tsink_header *header = subject_open(SAMPLE_SPLIT);
    const char *path = image_save("image", &subject, 0);
    CHECK_CONTAINS(RUN(2, "tilesink check %s --base 128", path).err, "go together");
    CHECK_CONTAINS(RUN(2, "tilesink inspect %s " CANN_ADDRESSES, path).err, "has a header");
    RUN(0, "tilesink check %s --base %llu --context %llu", path, SAMPLE_BASE,
        (unsigned long long)header->task.context);
}

TEST(inspect_shows_what_a_tiling_function_sees)
{
    const char *out = RUN(0, "tilesink inspect %s", save_sample("a", SAMPLE_SPLIT, 4096)).out;
    CHECK_CONTAINS(out, "An image at 0x1000: ");
    CHECK_CONTAINS(out, "op: \"SplitToSequence\"\nname: \"split\"\ninputs:\n"
                        "  [0] dtype DT_FLOAT, shape [4, 10]\n"
                        "  [1] dtype DT_INT64, shape [3], value [3, 0, 7]\n"
                        "outputs:\n  [0] tensors []\nattrs:\n  [0] type \"int\", value 1\n");
    CHECK_CONTAINS(out, "value {dtype DT_INT16, shape [3], value_hex 010002000300 (6 bytes)}\n");
    CHECK_CONTAINS(out, "  [12] type \"list_list_int\", value [[1, 2], []]\n");
    CHECK_CONTAINS(out, "       256         752  input 0\n");
    out = RUN(0, "tilesink inspect %s", save_sample("b", SAMPLE_LAYERS, 4096)).out;
    CHECK_CONTAINS(out, "    name: \"layer2\"\n");
    CHECK_CONTAINS(out, "    leader: 0\n");
    CHECK_CONTAINS(out, "0x500000100000      table word 0\n");
}

TEST(long_lists_are_cut_short_only_for_people)
{
    static const int64_t items[100];
    const tsink_node node = {.op_type = "Long",
                             ATTRS({NULL, TSINK_ATTR_LIST_INT, 100, {.integers = items}})};
    const tsink_image image = image_of_node(&node, &(tsink_placement){4096, .platform_info = 8});
    const char *path = image_save("image", &image, 0);
    CHECK_CONTAINS(RUN(0, "tilesink inspect %s", path).out, "0, 0, and 68 more]\n");
    json_t *attrs =
        json_object_get(parse_json(RUN(0, "tilesink inspect --json %s", path).out), "attrs");
    CHECK_EQ(json_array_size(json_object_get(json_array_get(attrs, 0), "value")), 100);
}

TEST(the_json_of_inspect_is_a_case_that_builds_the_same_image)
{
    subject_open(SAMPLE_SPLIT);
    *(char *)subject_part("op type") = 'X'; /* No operator would take all these attributes. */
    const char *path = image_save("image", &subject, 0);
    const char *again = test_temp_path("again");
    json_t *json = parse_json(RUN(0, "tilesink inspect --json %s", path).out);
    json_t *node = parse_json("{\"platform\": {\"cube_cores\": 3}}");
    static const char *const keys[] = {
        "op", "name", "inputs", "outputs", "attrs", "compile_info_hex", "tiling_capacity"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        CHECK_EQ(json_object_set(node, keys[i], json_object_get(json, keys[i])), 0);
    }
    json_object_del(json_object_get(json, "platform"), "ai_cores");
    json_object_set(node, "platform", json_object_get(json, "platform"));
    json_object_set_new(node, "workspace_capacity", json_integer(4096));
    CHECK_EQ(json_dump_file(node, test_temp_path("case.json"), 0), 0);
    RUN(0, "tilesink build %s -o %s", test_temp_path("case.json"), again);
    CHECK_CONTAINS(RUN(0, "tilesink diff %s %s", path, again).out, "equal\n");
}

static uint64_t number(const json_t *object, const char *key)
{
    return (uint64_t)integer_at(object, key);
}

/* The reference for pointers is every word that holds an address within the image. */
TEST(the_map_holds_every_byte_that_is_not_zero_and_every_pointer)
{
    for (sample which = 0; which < SAMPLE_COUNT; which++) {
        const uint8_t *bytes = subject_open(which);
        const uint64_t context = subject.cann_context;
        const char *options = context != 0 ? test_format("--base %llu --context %llu", SAMPLE_BASE,
                                                         (unsigned long long)context)
                                           : "";
        const json_t *json = parse_json(
            RUN(0, "tilesink inspect --json %s %s", image_save("image", &subject, 0), options).out);
        uint8_t *left = image_copy(&subject).data;
        const json_t *item = NULL;
        size_t i = 0;
        json_array_foreach(json_object_get(json, "pointers"), i, item)
        {
            CHECK_EQ(*(tsink_u64 *)(bytes + number(item, "offset")) - SAMPLE_BASE,
                     number(item, "target"));
            memset(left + number(item, "offset"), 0, sizeof(uint64_t));
        }
        uint64_t unlisted = 0;
        for (uint64_t at = 0; at + 8 <= subject.bytes; at++) {
            unlisted += *(tsink_u64 *)(left + at) - SAMPLE_BASE < number(json, "total_bytes");
        }
        /* Each header points to an address table, even an empty one. */
        const bool no_table = context == 0 && ((const tsink_preamble *)bytes)->table_words == 0;
        CHECK_EQ(unlisted, !no_table ? 0 : which == SAMPLE_EXPERTS ? 4 : 1);
        json_array_foreach(json_object_get(json, "map"), i, item)
        {
            const uint64_t offset = number(item, "offset");
            memset(left + offset, 0, tsink_min(number(item, "bytes"), subject.bytes - offset));
        }
        CHECK(memcmp(left, test_alloc(subject.bytes), subject.bytes) == 0);
    }
}

TEST(a_hostile_name_stays_text)
{
    static const char name[] = "<script>alert(\"x\")</script>&'\x1b[2J\a\xff\xc2\x9b";
    tsink_node node = {.op_type = name, ATTRS({NULL, TSINK_ATTR_STRING, 0, {.string = name}})};
    const tsink_image image = image_of_node(&node, &(tsink_placement){4096, .platform_info = 8});
    const char *path = image_save("image", &image, 0);
    const char *other = save_sample("other", SAMPLE_SPLIT, 4096);
    const char *svg = test_temp_path("map.svg");
    const char *outputs[] = {RUN(0, "tilesink inspect %s --svg %s", path, svg).out,
                             RUN(1, "tilesink diff %s %s", path, other).out,
                             RUN(0, "tilesink rebase %s --to 128 -o %s", path, path).out,
                             test_read_file(svg, NULL)};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        CHECK_CONTAINS(outputs[i], "\\x1b[2J\\x07\\xff\\u009b");
        CHECK(strpbrk(outputs[i], "\x1b\a\xff\x9b") == NULL);
    }
    CHECK(strstr(outputs[3], "<script") == NULL);
    CHECK_CONTAINS(RUN(0, "xmllint --xpath 'string(/*)' %s", svg).out,
                   "<script>alert(\"x\")</script>&'");
    const json_t *json = parse_json(RUN(0, "tilesink inspect --json %s", path).out);
    CHECK_CONTAINS(json_string_value(json_object_get(json, "name")),
                   "<script>alert(\"x\")</script>&'\x1b[2J\a\xef\xbf\xbd\xc2\x9b");
    CHECK_CONTAINS(RUN(1, "tilesink diff --json %s %s", path, other).out, "\\u001B[2J");
}

TEST(only_well_formed_utf8_is_printed_as_it_is)
{
    static const char *const names[][2] = {
        {"\xc3\xa9\xe4\xb8\xad\xf4\x8f\xbf\xbd", "\"\xc3\xa9\xe4\xb8\xad\xf4\x8f\xbf\xbd\""},
        {"\xc3\xa9\xff", "\"\xc3\xa9\\xff\""},
        {"\xe4\xb8", "\"\\xe4\\xb8\""},                   /* Cut short. */
        {"\xc0\xbc", "\"\\xc0\\xbc\""},                   /* An overlong '<'. */
        {"\xed\xa0\x80", "\"\\xed\\xa0\\x80\""},          /* A surrogate. */
        {"\xf4\x90\x80\x80", "\"\\xf4\\x90\\x80\\x80\""}, /* Past U+10FFFF. */
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const tsink_image image = image_of_node(&(tsink_node){.op_type = names[i][0]},
                                                &(tsink_placement){4096, .platform_info = 8});
        const char *path = image_save("image", &image, 0);
        CHECK_CONTAINS(RUN(0, "LC_ALL=C tilesink inspect %s", path).out, names[i][1]);
        parse_json(RUN(0, "tilesink inspect --json %s", path).out);
    }
}

TEST(the_commands_in_the_docs_run_and_draw_their_map)
{
    const char *image = test_temp_path("attention.img");
    const test_output output =
        RUN(0,
            "cp -r examples %s && sed -n '/^```sh/,/^```/{/```/!p}' docs/layout-tools.md | "
            "(cd %s && sh -e)",
            test_temp_path("."), test_temp_path("."));
    CHECK_CONTAINS(output.out, "\nequal\n");
    RUN(0, "cmp %s docs/map.svg", test_temp_path("map.svg"));
    CHECK_CONTAINS(RUN(1, "tilesink inspect %s --svg %s/none", image, image).err, "cannot write");
}

TEST(diff_names_each_difference)
{
    subject_open(SAMPLE_ATTENTION);
    ((tsink_tensor *)subject_part("input 2"))->shape.storage.dims[3] = 128;
    const char *changed = image_save("changed", &subject, 0);
    const char *path = save_sample("image", SAMPLE_ATTENTION, 128);
    CHECK_CONTAINS("inputs[2].shape[3]: 128 != 64\n",
                   RUN(1, "tilesink diff %s %s", changed, path).out);
    CHECK_CONTAINS(RUN(1, "tilesink diff --json %s %s", changed, path).out,
                   "{\"equal\": false, \"differences\": [{\"path\": \"inputs[2].shape[3]\", "
                   "\"first\": \"128\", \"second\": \"64\"}]");
    RUN(0, "tilesink diff %s %s " CANN_ADDRESSES " --base 0x1000 --context 0x18d5",
        save_sample("a", SAMPLE_CANN, SAMPLE_BASE), save_sample("b", SAMPLE_CANN, 0x1000));
}

TEST(rebase_writes_what_a_build_there_writes)
{
    const char *path = test_temp_path("image");
    static const char *const cases[] = {"examples/attention.json", "examples/bundle.json"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *built =
            RUN(0, "tilesink build %s --json --base 0x8000 -o %s.b", cases[i], path).out;
        RUN(0, "tilesink build %s --raw -o %s", cases[i], path);
        const char *moved = RUN(0, "tilesink rebase %s --json --to 0x8000 -o %s", path, path).out;
        CHECK(json_equal(parse_json(built), parse_json(moved)));
        RUN(0, "cmp %s %s.b", path, path);
    }
    CHECK_CONTAINS(RUN(1, "tilesink rebase %s --to 0x8001 -o %s", path, path).err,
                   "multiple of 128");
    RUN(0, "cmp %s %s.b", path, path);
}

TEST(rebase_keeps_an_image_of_canns_without_a_header)
{
    const tsink_image fresh = image_of_sample(SAMPLE_CANN, 0x1000);
    const char *path = save_sample("image", SAMPLE_CANN, SAMPLE_BASE);
    const char *out =
        RUN(0, "tilesink rebase %s " CANN_ADDRESSES " --to 0x1000 --raw --json -o %s", path, path)
            .out;
    CHECK_CONTAINS(out, "{\"base\": \"0x1000\", \"context\": \"0x18d5\", \"op_type\": \"0x15e0\"");
    CHECK_EQ(json_array_size(json_object_get(parse_json(out), "output_addresses")),
             TSINK_OUT_COUNT);
    RUN(0, "cmp %s %s", path, test_write_file("fresh", fresh.data, fresh.bytes));
}

TEST(a_file_on_standard_output_takes_the_place_of_the_report)
{
    const char *path = save_sample("image", SAMPLE_OUTSIDE, SAMPLE_BASE);
    RUN(0, "tilesink rebase %s --to 128 --raw -o %s.moved", path, path);
    RUN(0, "tilesink rebase %s --to 128 --raw -o /dev/stdout | cmp - %s.moved", path, path);
    RUN(0, "tilesink inspect %s --svg /dev/stdout | xmllint --noout -", path);
}

TEST(a_map_does_not_overwrite_its_image)
{
    const char *path = save_sample("image", SAMPLE_SPLIT, SAMPLE_BASE);
    CHECK_CONTAINS(RUN(2, "tilesink inspect %s --svg %s", path, path).err,
                   "--svg would overwrite the image");
    RUN(0, "tilesink check %s", path);
}

TEST(rebase_sets_external_addresses)
{
    const char *path = save_sample("image", SAMPLE_OUTSIDE, SAMPLE_BASE);
    const char *rebase = test_format("tilesink rebase %s --to 128 -o %s.out", path, path);
    CHECK_CONTAINS(RUN(0, "%s --set 'input 2=0x90000' --set='table word 1=0xa0000'", rebase).out,
                   "0x500000800000      notify\n");
    CHECK_CONTAINS("inputs[2].record_address: 0x500000300000 != 0x90000\n"
                   "inputs[3].address: 0x0 != 0xa0000\n",
                   RUN(1, "tilesink diff %s %s.out", path, path).out);
    CHECK_CONTAINS(RUN(1, "%s --set input=8", rebase).err, "no external address is named 'input'");
    CHECK_CONTAINS(RUN(1, "%s --set notify=256", rebase).err, "the image would cover it");
    CHECK_CONTAINS(RUN(2, "%s --set notify", rebase).err, "is not like");
}

/* ASan needs more address space than the cap allows. */
#ifdef __SANITIZE_ADDRESS__
#define CAPPED ""
#else
#define CAPPED "ulimit -v 524288; "
#endif

TEST(the_most_tensors_fit_in_little_memory_and_a_small_map)
{
    tsink_tensor_spec *specs = test_alloc(TSINK_MAX_TENSORS * sizeof *specs);
    for (uint32_t i = 0; i < TSINK_MAX_TENSORS; i++) {
        specs[i].record_address = SAMPLE_OUTSIDE_BASE + i * sizeof(tsink_tensor);
    }
    const tsink_node node = {.op_type = "Concat", INPUTS({"x", specs, TSINK_MAX_TENSORS})};
    const tsink_image image = image_of_node(&node, &(tsink_placement){4096, .platform_info = 8});
    const char *path = test_write_file("image", image.data, image.bytes);
    RUN(0, CAPPED "tilesink inspect %s --svg %s.svg > %s.txt", path, path, path);
    const char *svg = test_read_file(test_temp_path("image.svg"), NULL);
    CHECK_CONTAINS(svg, "input 0: 0x500000000000, and 65536 more");
    CHECK(strlen(svg) < 100000);
}

TEST(a_gzip_bomb_and_a_huge_file_are_refused_in_little_memory)
{
    const char *path = test_temp_path("bomb");
    RUN(0,
        "head -c 1048576 /dev/zero | gzip > %s; for i in $(seq 10); do "
        "cat %s %s > %s.2; mv %s.2 %s; done",
        path, path, path, path, path, path);
    CHECK_CONTAINS(RUN(1, CAPPED "tilesink check %s", path).err, "unpacks to more than 268435456");
    CHECK_CONTAINS(RUN(1, CAPPED "truncate -s 1G %s.raw; tilesink inspect %s.raw", path, path).err,
                   "has 1073741824 bytes; the limit of a file is 268435456");
}
