/* `tilesink-compile --cann`, and its plug-in in the command. */
#include "tests/support/test.h"

#include <string.h>
#include <unistd.h>

/* Runs a shell command in a folder with copies of the stand-in toolkit and package, where $tbe is
 * the package's folder of libraries and declarations. */
static test_output in_copy(const char *command)
{
    return test_shell("cd '%s' && rm -rf toolkit package && cp -r '%s' '%s' . && "
                      "export ASCEND_HOME_PATH=toolkit CXXFLAGS=-O0 && "
                      "tbe=package/op_impl/ai_core/tbe && %s",
                      test_temp_path(""), test_build_path("cann/toolkit"),
                      test_build_path("cann/package"), command);
}

TEST(whatever_is_missing_is_named_and_nothing_is_written)
{
    const char *const cases[][2] = {
        {"unset ASCEND_HOME_PATH", "ASCEND_HOME_PATH is not set"},
        {"rm -r toolkit", "toolkit, which is no folder"},
        {"rm -r toolkit/include toolkit/lib64/libplatform.so",
         "lacks platform/platform_infos_def.h, lib64/libplatform.so"},
        {"rm -r package", "package: no such package"},
        {"rm -r package/op_impl", "package is not in a CANN operator package"},
        {"rm -r $tbe/op_tiling", "no tiling library is in"},
        {"rm -r $tbe/config", "no aic-SOC-ops-info.json is below"},
        {"echo '{' >$tbe/config/aic-x-ops-info.json", "aic-x-ops-info.json: not an ops-info file"},
        {"echo '{\"A\": {\"attr\": {\"list\": \"b\"}}}' >$tbe/config/aic-x-ops-info.json",
         "aic-x-ops-info.json: A: the key 'attr_b' is missing"},
        {"export CXX=no-such-compiler", "no-such-compiler"},
        {"export CXX=false", "the bridge does not build"}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        const test_output ran =
            in_copy(test_format("%s && tilesink-compile --cann package -o cann.so", cases[i][0]));
        CHECK_CONTAINS(ran.err, cases[i][1]);
        CHECK_EQ(ran.status, 1);
        CHECK(access(test_temp_path("cann.so"), F_OK) != 0);
    }
}

TEST(options_that_the_bridge_would_ignore_are_refused)
{
    const char *const options[] = {"a.c", "--for arm", "-D A", "-L .", "-l m"};
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++) {
        const test_output ran =
            in_copy(test_format("tilesink-compile --cann package %s -o cann.so", options[i]));
        CHECK_CONTAINS(ran.err, "--cann takes no");
        CHECK_EQ(ran.status, 2);
    }
}

TEST(one_library_of_a_package_gives_its_operators_and_says_when_it_no_longer_loads)
{
    const char *declarations =
        "{\"Probe\": {\"attr\": {\"list\": \"all\"}, \"attr_all\": {\"type\": \"listTensor\"}}, "
        "\"Attributes\": {\"attr\": {\"list\": \"mode,axis\"}, \"attr_mode\": {\"type\": \"str\"}, "
        "\"attr_axis\": {\"type\": \"int\"}}}";
    test_write_file("odd.json", declarations, strlen(declarations));
    const test_output ran =
        in_copy("cp odd.json $tbe/config/aic-x-ops-info.json && mv $tbe/op_tiling $tbe/op_host && "
                "library=$(echo $tbe/op_host/lib/linux/*/*.so) && "
                "tilesink-compile --cann $library -o 'a, b.so' && "
                "tilesink operators --plugin 'a, b.so' && "
                "rm $library && tilesink operators --plugin 'a, b.so'");
    CHECK_CONTAINS(ran.out, "Slice(x, size*, mark*, key*, bias*)");
    CHECK(strstr(ran.out, "Probe") == NULL && strstr(ran.out, "Attributes") == NULL);
    CHECK_CONTAINS(ran.err, "Probe is left out: no context can hold its attribute all");
    CHECK_CONTAINS(ran.err, "Attributes is left out: the ops-info files disagree on the order");
    CHECK_CONTAINS(ran.err, "libcust_opmaster_rt2.0.so: cannot open shared object file");
    CHECK_EQ(ran.status, 1);
}

static test_output run_case(const char *json, const char *options)
{
    return test_shell("tilesink run '%s' --plugin '%s' %s",
                      test_write_file("case.json", json, strlen(json)),
                      test_build_path("cann/cann.so"), options);
}

TEST(the_command_tiles_on_the_host_and_in_a_worker)
{
    const char *slice =
        "{\"op\": \"Slice\", \"inputs\": [{\"name\": \"x\", \"dtype\": \"float\", \"shape\": [4]},"
        "{\"name\": \"size\", \"dtype\": \"int64\", \"shape\": [], \"value\": 3, \"refresh\": true}"
        "], \"outputs\": [{\"dtype\": \"float\", \"shape\": [4]}]}";
    const char *chip = "[version]\nShort_SoC_version=Small\n[SoCInfo]\nai_core_cnt=5\n";
    const char *probe = "{\"op\": \"Probe\", \"compile_info\": 7}";
    const char *path = test_write_file("chip.ini", chip, strlen(chip));
    for (int worker = 0; worker < 2; worker++) {
        const char *options = worker ? "--json --device cpu" : "--json --device host";
        const test_output ran = run_case(slice, options);
        CHECK_EQ(ran.status, 0);
        CHECK_CONTAINS(ran.out, "\"block_dim\": 1");
        CHECK_CONTAINS(ran.out, "3145728");
        CHECK_CONTAINS(ran.out, "\"ab0000\"");
        /* "7 on Small, cores 5" */
        CHECK_CONTAINS(run_case(probe, test_format("%s --platform '%s'", options, path)).out,
                       "\"37206f6e20536d616c6c2c20636f7265732035");
    }
}

TEST(the_command_survives_an_exception_in_its_process_or_the_workers)
{
    const char *json = "{\"op\": \"Fail\", \"inputs\": [{\"dtype\": \"int64\", \"shape\": [], "
                       "\"value\": 1}]}";
    for (int worker = 0; worker < 2; worker++) {
        const test_output ran = run_case(json, worker ? "--device cpu" : "--device host");
        CHECK_CONTAINS(ran.err, "Fail");
        CHECK_CONTAINS(ran.err, "threw a C++ exception: too many rows");
        CHECK_EQ(ran.status, 1);
    }
}

/* Tiles two nodes in one new process. A chip is the `version` section of its platform file. */
static test_output run_pair(const char *environment, const char *device, const char *const pair[4])
{
    for (size_t i = 0; i < 2; i++) {
        const char *chip = test_format("[version]\n%s\n[SoCInfo]\nai_core_cnt=8", pair[2 * i + 1]);
        test_write_file(test_format("%zu.ini", i), chip, strlen(chip));
    }
    const char *json = test_format("{\"nodes\": [{\"op\": \"%s\", \"platform\": \"0.ini\"}, "
                                   "{\"op\": \"%s\", \"platform\": \"1.ini\"}]}",
                                   pair[0], pair[2]);
    return test_shell("%s tilesink run '%s' --plugin '%s' --json --device %s", environment,
                      test_write_file("case.json", json, strlen(json)),
                      test_build_path("cann/cann.so"), device);
}

TEST(helpers_that_ask_the_runtime_get_the_platforms_architecture_or_the_node_is_refused)
{
    const char *old = "SoC_version=Ascend910B1\nShort_SoC_version=StandIn";
    const char *next = "SoC_version=Unreleased\nNpuArch=3510";
    const char *for_next = "\"666f72204e6578743100\""; /* "for Next1" */
    const char *real = test_format("LD_LIBRARY_PATH='%s'", test_build_path("cann/driver"));
    const char *card = test_format("%s CARD_CHIP=Next1", real);
    const char *unpacks = test_format("LOAD_BY_DESCRIPTOR='%s'", test_build_path("cann/cann.so"));
    const struct {
        const char *environment;
        const char *pair[4];
        const char *result;
        const char *refusal;
    } cases[] = {
        {"", {"Probe", old, "Ask", next}, for_next, ""},
        {"", {"Ask", next, "Ask", "Short_SoC_version=Next"}, for_next, ""},
        {"", {"Ask", next, "Ask", old}, "", "runtime is set to Next1"},
        {"", {"Probe", old, "Ask", "NpuArch=1"}, "", "runtime is set to a chip that it lacks"},
        {unpacks, {"Probe", old, "Ask", next}, for_next, ""},
        {real, {"Probe", next, "Ask", next}, for_next, ""},
        {real, {"Probe", old, "Ask", next}, "", "runtime is set to Ascend910B1"},
        {card, {"Ask", old, "Ask", old}, "", "runtime is set to Next1"}};
    for (size_t i = 0; i < 2 * sizeof cases / sizeof cases[0]; i++) {
        const test_output ran =
            run_pair(cases[i / 2].environment, i % 2 ? "cpu" : "host", cases[i / 2].pair);
        CHECK_CONTAINS(ran.err, cases[i / 2].refusal);
        CHECK_CONTAINS(ran.out, cases[i / 2].result);
        CHECK_EQ(ran.status, *cases[i / 2].refusal != '\0');
    }
}

TEST(a_device_that_cannot_run_the_bridge_names_the_operator)
{
    if (test_shell("tilesink run examples/add.json --device arm").status != 0) {
        test_skip("there is no arm device");
    }
    const test_output ran = run_case("{\"op\": \"Probe\"}", "--device arm");
    CHECK_CONTAINS(ran.err, "op \"Probe\" cannot run on this device");
    CHECK_EQ(ran.status, 1);
}
