/* The stand-in toolkit's library. */
#include <base/registry/op_impl_space_registry_v2.h>
#include <platform/platform_infos_def.h>

#include <dlfcn.h>

bool fe::PlatFormInfos::Init()
{
    return ready = true;
}

void fe::PlatFormInfos::SetPlatformRes(const std::string &section, Pairs &pairs)
{
    if (ready) {
        sections[section] = pairs;
    }
}

void fe::PlatFormInfos::SetAICoreIntrinsicDtype(Lists &lists)
{
    ai_core = lists;
}

void fe::PlatFormInfos::SetVectorCoreIntrinsicDtype(Lists &lists)
{
    vector_core = lists;
}

void fe::PlatFormInfos::SetFixPipeDtypeMap(const Lists &lists)
{
    fixpipe = lists;
}

void fe::PlatFormInfos::SetCoreNumByCoreType(const std::string &type)
{
    const char *key = type == "VectorCore" ? "vector_core_cnt" : "ai_core_cnt";
    cores = static_cast<uint32_t>(std::stoul(sections["SoCInfo"][key]));
}

void fe::PlatFormInfos::SetCoreNum(const uint32_t &count)
{
    cores = count;
}

/* As CANN's does, it reports success for a library that does not load. */
uint32_t gert::OpImplSpaceRegistryV2::AddSoToRegistry(const OppSoDesc &libraries)
{
    for (const ge::AscendString &path : libraries.paths) {
        if (void *handle = dlopen(path.GetString(), RTLD_NOW | RTLD_GLOBAL)) {
            reinterpret_cast<void (*)(Records &)>(dlsym(handle, "stand_in_register"))(records);
        }
    }
    return 0;
}

const gert::OpImplKernelRegistry::OpImplFunctionsV2 *
gert::OpImplSpaceRegistryV2::GetOpImpl(const char *type) const
{
    const auto found = records.find(type);
    return found != records.end() ? &found->second : nullptr;
}
