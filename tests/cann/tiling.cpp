/* The stand-in package's tiling library. Most functions write what they saw as text. Like CANN's,
 * they check neither for null nor for room. */
#include "device/device.h"

#include <base/registry/op_impl_space_registry_v2.h>
#include <platform/platform_infos_def.h>

#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <sstream>
#include <stdexcept>
#include <unistd.h>

namespace
{

template <uint32_t (*function)(tsink_context *), typename Context> uint32_t cann(Context *context)
{
    return function(reinterpret_cast<tsink_context *>(context));
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): they trust their context, as CANN's do. */
uint32_t answer(tsink_context *context, const std::string &text, uint64_t key = 0,
                uint64_t workspace_bytes = 0)
{
    tsink_tiling_data *data = tsink_tiling_record(context);
    data->size = text.size() + 1;
    std::memcpy(TSINK_AT(char, data->data), text.c_str(), data->size);
    return !tsink_set_launch(context, key, 2, workspace_bytes);
}

/* CANN's helpers take a byte size of 0 for "no value". */
int64_t value_of(const tsink_context *context, uint32_t port, int64_t missing)
{
    const tsink_tensor *tensor = tsink_port_tensor(context, TSINK_INPUT(port), 0);
    return tensor != nullptr && tensor->data.bytes != 0
               ? *TSINK_AT(int64_t, tsink_tensor_address(tensor))
               : missing;
}

uint32_t add(tsink_context *context)
{
    const int64_t elements = tsink_shape_elements(&tsink_output(context, 0)->shape.storage);
    return answer(context, "sum of " + std::to_string(elements), 910, 16 << 20);
}

struct probe_info {
    std::string json;
    uint32_t cores;
    uint64_t serial;
};

uint32_t parse_probe(tsink_context *context)
{
    static uint64_t parses;
    const std::string json = tsink_parse_json(context);
    if (json.find("throw") != std::string::npos) {
        throw std::out_of_range("the key ub_size is missing from the JSON");
    }
    *static_cast<probe_info *>(tsink_parse_output(context)) = {
        json, TSINK_AT(fe::PlatFormInfos, tsink_slot(context, 1)->data)->cores, ++parses};
    return json.find("refuse") != std::string::npos ? 7 : 0;
}

uint32_t probe(tsink_context *context)
{
    const auto &info =
        *TSINK_AT(probe_info, tsink_extra_word(context, TSINK_EXTRA_COMPILE_INFO, 0));
    auto &chip = *TSINK_AT(fe::PlatFormInfos, tsink_extra_word(context, TSINK_EXTRA_PLATFORM, 0));
    std::ostringstream text;
    text << info.json << " on " << chip.sections["version"]["Short_SoC_version"] << ", cores "
         << info.cores << "/" << chip.cores << "/" << chip.sections["SoCInfo"]["vector_core_cnt"]
         << ", ub " << chip.sections["AICoreSpec"]["ub_size"] << ", vadd "
         << chip.sections["AICoreintrinsicDtypeMap"]["Intrinsic_vadd"] << ", lists "
         << chip.ai_core["Intrinsic_vadd"].size() << chip.vector_core.size() << chip.fixpipe.size()
         << ", kinds " << chip.sections["SoCInfo"]["core_type_list"];
    return answer(context, text.str(), info.serial);
}

/* Gives its attribute records, for the test to compare with those of a node that states them all.
 */
uint32_t attributes(tsink_context *context)
{
    const tsink_node_info *node = tsink_context_node(context);
    return answer(context, {TSINK_AT(const char, tsink_node_attrs(node)), node->attr_bytes});
}

/* Writes `size` bytes, of which it sets only the one at `mark`, and adds to its other results. */
uint32_t slice(tsink_context *context)
{
    tsink_tiling_data *data = tsink_tiling_record(context);
    data->size = static_cast<uint64_t>(value_of(context, 1, 0));
    TSINK_AT(uint8_t, data->data)[value_of(context, 2, 0)] = 0xab;
    const int64_t key = value_of(context, 3, 0) + value_of(context, 4, 0);
    const uint64_t workspace_bytes = *tsink_vector_words(tsink_workspace_vector(context));
    return !tsink_set_launch(context, tsink_tiling_key(context) + static_cast<uint64_t>(key),
                             tsink_port_size(context, TSINK_OUTPUT(0)),
                             workspace_bytes + (data->size << 20));
}

/* May tile on the AI CPU, so null data asks for its worst case. */
uint32_t sunk(tsink_context *context)
{
    const int64_t rows =
        tsink_tensor_address(tsink_input(context, 0)) != 0 ? value_of(context, 0, 0) : 100;
    return answer(context, "rows " + std::to_string(rows), 0, static_cast<uint64_t>(rows) * 64);
}

uint32_t fail(tsink_context *context)
{
    switch (value_of(context, 0, 0)) {
    case 1:
        throw std::length_error("too many rows");
    case 2:
        throw 2;
    case 3:
        return 33;
    default:
        return answer(context, "well");
    }
}

/* As CANN's helpers do, it asks the runtime once, and says nothing if there is none. */
uint32_t ask(tsink_context *context)
{
    static const std::string chip = [] {
        char name[50] = "";
        if (void *runtime = dlopen("libruntime.so", RTLD_LAZY)) {
            reinterpret_cast<int32_t (*)(char *, uint32_t)>(dlsym(runtime, "rtGetSocVersion"))(
                name, sizeof name);
            dlclose(runtime);
        }
        return std::string(name);
    }();
    return answer(context, "for " + chip);
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */

} // namespace

void stand_in_register(gert::OpImplSpaceRegistryV2::Records &records)
{
    /* As a program does that unpacks a library to memory. The loader keeps the descriptor's name.
     */
    if (const char *library = std::getenv("LOAD_BY_DESCRIPTOR")) {
        const int file = open(library, O_RDONLY);
        dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
        close(file);
    }
    const auto tiles = [&](const char *type, uint32_t (*tiling)(gert::TilingContext *)) -> auto &
    {
        records[type].tiling = tiling;
        records[type].max_tiling_data_size = 2048;
        return records[type];
    };
    tiles("Add", cann<add>);
    tiles("Undeclared", cann<add>);
    tiles("Ask", cann<ask>);
    tiles("Fail", cann<fail>);

    auto &probing = tiles("Probe", cann<probe>);
    probing.tiling_parse = cann<parse_probe>;
    probing.compile_info_creator = []() -> void * { return new probe_info(); };
    probing.compile_info_deleter = [](void *info) { delete static_cast<probe_info *>(info); };

    tiles("Attributes", cann<attributes>).private_attrs = {
        {{"_int"}, {int64_t{-5}}},
        {{"_float"}, {0.5F}},
        {{"_bool"}, {true}},
        {{"_string"}, {std::string("hidden")}},
        {{"_ints"}, {std::vector<int64_t>{8, 9}}},
        {{"_floats"}, {std::vector<float>{1.5F}}},
        {{"_given"}, {}}};

    auto &slicing = tiles("Slice", cann<slice>);
    slicing.max_tiling_data_size = 20000;
    slicing.tiling_dependency = 1 << 2;
    slicing.host_inputs = 1 << 3;

    auto &sinking = tiles("Sunk", cann<sunk>);
    sinking.tiling_dependency = 1;
    sinking.tiling_dependency_placements = 3;
    records["Modes"] = records["Swapped"] = sinking;
}
