#include "host/operators/platform_file.h"

#include "tests/support/test.h"

#include <string.h>

static tsink_platform chip;

static tsink_status load(const char *text)
{
    return tsink_platform_load(test_write_file("chip.ini", text, strlen(text)), &chip, &test_error);
}

/* The figures of Ascend950PR_9599, in lines that start with `before` and end with `after`. */
static const char *full_file(const char *start, const char *before, const char *after)
{
    const char *lines[] = {"# A chip",
                           "[version]",
                           "SoC_version=Made_up",
                           "",
                           "[SoCInfo]",
                           "ai_core_cnt=36",
                           "cube_core_cnt=36",
                           "vector_core_cnt = 72",
                           "ai_cpu_cnt=6",
                           "memory_type=",
                           "memory_size=137438953472",
                           "l2_size=134217728",
                           "core_type_list=CubeCore,VectorCore",
                           "[AICoreintrinsicDtypeMap]",
                           test_format("0=Intrinsic_vconv|%0900d", 0),
                           "[AICoreSpec]",
                           "ub_size=253952",
                           "l1_size=524288",
                           "l0_a_size=65536",
                           "l0_b_size=65536",
                           "l0_c_size=262144",
                           "[VectorCoreSpec]",
                           "ub_size=1"};
    const char *text = start;
    for (size_t i = 0; i < sizeof lines / sizeof lines[0]; i++) {
        text = test_format("%s%s%s%s", text, before, lines[i], after);
    }
    return text;
}

TEST(a_file_gives_the_built_in_figures_however_it_was_saved)
{
    const char *files[] = {full_file("", "", "\n"), full_file("\xef\xbb\xbf", "", "\r\n"),
                           full_file("", "", "\r"), full_file("", " \t", "  \n"),
                           full_file("", "\n", "")};
    tsink_platform expected;
    CHECK_OK(tsink_platform_find("Ascend950PR_9599", &expected, &test_error));
    for (size_t i = 0; i < sizeof files / sizeof files[0]; i++) {
        memset(&chip, 0xff, sizeof chip);
        CHECK_OK(load(files[i]));
        expected.source = chip.source;
        CHECK(memcmp(&chip, &expected, sizeof chip) == 0);
    }
}

TEST(spaces_in_a_heading_and_notes_after_a_value_change_no_figure)
{
    CHECK_OK(load("[SoCInfo]\nai_core_cnt=4\ncube_core_cnt=4\nvector_core_cnt=8\n"
                  "core_type_list=CubeCore,VectorCore\t# 1:2\n[ AICoreSpec ]\nub_size=512"));
    CHECK_EQ(chip.vector_cores, 8);
    CHECK_EQ(chip.ub_size, 512);
}

TEST(equal_files_share_one_text_that_later_loads_leave_alone)
{
    const char *text = full_file("", "", "\n");
    CHECK_OK(load(full_file("\xef\xbb\xbf", "", "\r\n")));
    const uint64_t source = chip.source;
    CHECK_OK(load("[SoCInfo]\nai_core_cnt=3"));
    CHECK(strcmp(TSINK_AT(const char, chip.source), "[SoCInfo]\nai_core_cnt=3") == 0);
    CHECK_OK(load(text));
    CHECK_EQ(chip.source, source);
    CHECK(strcmp(TSINK_AT(const char, source), text) == 0);
}

TEST(combined_cores_ignore_the_extra_vector_cores)
{
    CHECK_OK(load("[SoCInfo]\nai_core_cnt=10\nvector_core_cnt=8\ncore_type_list=AICore,VectorCore\n"
                  "l2_size=8589934592\n[AICoreSpec]\nub_size=\n"));
    CHECK_EQ(chip.cube_cores, 10);
    CHECK_EQ(chip.vector_cores, 10);
    CHECK_EQ(chip.ai_cores, 10);
    CHECK_EQ(chip.l2_size, 8589934592);
    CHECK_EQ(chip.ub_size, 192 * 1024);
}

TEST(a_bad_file_is_refused_with_its_line)
{
    CHECK_FAILS(load(""), TSINK_ERR_INVALID, "chip.ini: ai_core_cnt of [SoCInfo] is missing");
    CHECK_FAILS(load("[SoCInfo]\ncore_type_list=CubeCore, VectorCore\ncube_core_cnt=4\n"
                     "vector_core_cnt=0\n"),
                TSINK_ERR_INVALID, "vector_core_cnt of [SoCInfo] is 0");
    CHECK_FAILS(load("[SoCInfo]\r\n\r\nai_core_cnt=-4\r\n"), TSINK_ERR_INVALID,
                "chip.ini:3: ai_core_cnt is \"-4\"");
    CHECK_FAILS(load("[SoCInfo]\nai_core_cnt=65536"), TSINK_ERR_LIMIT, "the limit is 65535");
    CHECK_FAILS(load("[SoCInfo]\nl2_size=99999999999999999999"), TSINK_ERR_LIMIT, ":2: l2_size");
    CHECK_FAILS(load("[SoCInfo]\nai_core_cnt=4\nai_core_cnt=5\n"), TSINK_ERR_INVALID,
                ":3: ai_core_cnt was already given on line 2");
    CHECK_FAILS(load(test_format("[SoCInfo]\nai_core_cnt=%0300d\n", 4)), TSINK_ERR_LIMIT,
                "exceeds 199 bytes");
    CHECK_FAILS(load("[SoCInfo]\nai_core_cnt\n"), TSINK_ERR_INVALID,
                ":2: the line is no [section]");
    CHECK_FAILS(
        tsink_platform_load(test_write_file("wide.ini", "\xff\xfe[\0S\0", 6), &chip, &test_error),
        TSINK_ERR_INVALID, "UTF-16");
    CHECK_FAILS(tsink_platform_load("no/such.ini", &chip, &test_error), TSINK_ERR_IO,
                "no/such.ini: cannot open: No such file");
    CHECK_FAILS(tsink_platform_load("tests", &chip, &test_error), TSINK_ERR_IO, "Is a directory");
}

TEST(a_good_file_with_nowhere_to_go_is_refused)
{
    const char *text = "[SoCInfo]\nai_core_cnt=3";
    CHECK_FAILS(
        tsink_platform_load(test_write_file("chip.ini", text, strlen(text)), NULL, &test_error),
        TSINK_ERR_INVALID, "out_platform is null");
}
