/* Makes CANN's platform object from a chip's platform file. */
#ifndef TSINK_HOST_CANN_CHIP_H
#define TSINK_HOST_CANN_CHIP_H

#include "package.h"

#include <platform/platform_infos_def.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <strings.h>
#include <vector>

namespace bridge
{

using section = std::map<std::string, std::string>;
using chip = std::map<std::string, section>;

inline std::string trimmed(const std::string &text)
{
    const size_t first = text.find_first_not_of(" \t\r");
    return first == std::string::npos
               ? ""
               : text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

/* The names that tsink_platform_load or the bridge reads, which may come in any letter case. */
inline std::string spelled(const std::string &name)
{
    for (const char *known : {"SoCInfo",
                              "AICoreSpec",
                              "core_type_list",
                              "ai_core_cnt",
                              "cube_core_cnt",
                              "vector_core_cnt",
                              "ai_cpu_cnt",
                              "l2_size",
                              "ub_size",
                              "l1_size",
                              "l0_a_size",
                              "l0_b_size",
                              "l0_c_size",
                              "version",
                              "SoC_version",
                              "Short_SoC_version",
                              "NpuArch",
                              "support_fixpipe",
                              "AICoreintrinsicDtypeMap",
                              "VectorCoreintrinsicDtypeMap"}) {
        if (strcasecmp(name.c_str(), known) == 0) {
            return known;
        }
    }
    return name;
}

/* As in CANN, an empty value is no value, and the first of two counts. Comments and colons are as
 * in tsink_platform_load. */
inline chip read_chip(std::istream &&in)
{
    chip sections;
    std::string name;
    for (std::string line; std::getline(in, line);) {
        line = " " + trimmed(line);
        line = trimmed(line.substr(
            0, std::min({line.find(" ;"), line.find("\t;"), line.find(" #"), line.find("\t#")})));
        const size_t equals = line.find_first_of("=:");
        if (line[0] == '[') {
            name = spelled(trimmed(line.substr(1, line.find(']') - 1)));
        } else if (equals != std::string::npos && equals + 1 < line.size()) {
            sections[name].emplace(spelled(trimmed(line.substr(0, equals))),
                                   trimmed(line.substr(equals + 1)));
        }
    }
    return sections;
}

/* The caller may have changed the record since it was read, so its figures win over the file's.
 * Its `ai_cores` are those of a kernel of `core_type`. */
inline void apply_figures(const tsink_platform &platform, uint32_t core_type, chip &sections)
{
    const auto set = [](section &pairs, const char *key, uint64_t figure) {
        if (pairs.count(key) != 0) {
            pairs[key] = std::to_string(figure);
        }
    };
    section &soc = sections["SoCInfo"];
    section &core = sections["AICoreSpec"];
    const auto types = soc.find("core_type_list");
    std::string kinds = types != soc.end() ? types->second : "";
    kinds.erase(std::remove(kinds.begin(), kinds.end(), ' '), kinds.end());
    const bool separate = kinds == "CubeCore,VectorCore";
    std::string &ai_cores = soc["ai_core_cnt"];
    if (core_type == TSINK_CORE_AI && ai_cores != std::to_string(platform.ai_cores)) {
        ai_cores = std::to_string(platform.ai_cores);
    } else if (!separate || ai_cores.empty() ||
               soc["cube_core_cnt"] != std::to_string(platform.cube_cores)) {
        ai_cores = std::to_string(platform.cube_cores);
    }
    if (separate) {
        types->second = kinds; /* CANN's helpers allow no space. */
        set(soc, "cube_core_cnt", platform.cube_cores);
        set(soc, "vector_core_cnt", platform.vector_cores);
    }
    set(soc, "ai_cpu_cnt", platform.ai_cpu_cores);
    set(soc, "l2_size", platform.l2_size);
    set(core, "ub_size", platform.ub_size);
    set(core, "l1_size", platform.l1_size);
    set(core, "l0_a_size", platform.l0_a_size);
    set(core, "l0_b_size", platform.l0_b_size);
    set(core, "l0_c_size", platform.l0_c_size);
}

inline std::string toolkit_file(const std::string &name)
{
    return package.platform_folder + ("/" + name) + ".ini";
}

/* The platform file that a record stands for: its own, or the toolkit's for a built-in chip. */
inline std::string chip_text(const tsink_platform *platform, uint32_t core_type)
{
    if (platform == nullptr || platform->source == 0) {
        throw std::invalid_argument("CANN's platform object needs a platform file: give the node "
                                    "a platform from tsink_platform_load or tsink_platform_find");
    }
    const std::string source = TSINK_AT(const char, platform->source);
    chip sections;
    if (source.find('\n') != std::string::npos) {
        sections = read_chip(std::istringstream(source));
    } else {
        const std::string path = toolkit_file(source);
        sections = read_chip(std::ifstream(path));
        if (sections.empty()) {
            throw std::invalid_argument("cannot read " + path +
                                        "; give the chip's platform file in place of its name");
        }
    }
    apply_figures(*platform, core_type, sections);
    std::string text;
    for (const auto &[name, pairs] : sections) {
        text.append("[").append(name).append("]\n");
        for (const auto &[key, value] : pairs) {
            text.append(key).append("=").append(value).append("\n");
        }
    }
    return text;
}

using dtype_lists = std::map<std::string, std::vector<std::string>>;

/* The file numbers its intrinsics, as in `7=NAME|TYPE,TYPE`; functions look them up by name. */
inline dtype_lists key_by_intrinsic(section &pairs)
{
    section named;
    dtype_lists lists;
    for (const auto &[number, value] : pairs) {
        const size_t bar = value.find('|');
        const std::string name = bar != std::string::npos ? value.substr(0, bar) : number;
        std::istringstream dtypes(value.substr(bar + 1));
        if (named.emplace(name, dtypes.str()).second) {
            for (std::string dtype; std::getline(dtypes, dtype, ',');) {
                lists[name].push_back(dtype);
            }
        }
    }
    pairs = named;
    return lists;
}

inline void make_platform(chip sections, fe::PlatFormInfos &platform)
{
    if (!platform.Init()) {
        throw std::bad_alloc();
    }
    dtype_lists ai_core;
    for (auto &[name, pairs] : sections) {
        if (name == "AICoreintrinsicDtypeMap") {
            ai_core = key_by_intrinsic(pairs);
            platform.SetAICoreIntrinsicDtype(ai_core);
        } else if (name == "VectorCoreintrinsicDtypeMap") {
            dtype_lists vector_core = key_by_intrinsic(pairs);
            platform.SetVectorCoreIntrinsicDtype(vector_core);
        }
        platform.SetPlatformRes(name, pairs);
    }
    if (std::atoi(sections["AICoreSpec"]["support_fixpipe"].c_str()) != 0) {
        dtype_lists fixpipe;
        for (const auto &intrinsic : ai_core) {
            if (intrinsic.first.find("Intrinsic_fix_pipe_") != std::string::npos) {
                fixpipe.insert(intrinsic);
            }
        }
        platform.SetFixPipeDtypeMap(fixpipe);
    }
}

} // namespace bridge

#endif
