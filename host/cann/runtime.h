/* Some of CANN's helpers take the architecture from libruntime.so, once, and not from the platform;
 * without an answer they leave their results unset. Each library has its own hidden copy of them,
 * so only the runtime's answer can be steered. */
#ifndef TSINK_HOST_CANN_RUNTIME_H
#define TSINK_HOST_CANN_RUNTIME_H

#include "chip.h"

#include <atomic>
#include <dirent.h>
#include <dlfcn.h>
#include <memory>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

namespace bridge
{

/* The loader remembers a path after its descriptor is reused, hence the unusual spelling. */
inline void *load_stand_in()
{
    const int file = memfd_create("libruntime.so", MFD_CLOEXEC);
    if (file < 0) {
        return nullptr;
    }
    if (write(file, stand_in_file.data(), stand_in_file.size()) ==
        static_cast<ssize_t>(stand_in_file.size())) {
        dlopen(("/proc/self/fd/./" + std::to_string(file)).c_str(), RTLD_NOW);
    }
    close(file);
    /* Another bridge may have loaded its own meanwhile, and the helpers find the first. */
    return dlopen("libruntime.so", RTLD_LAZY);
}

inline void *runtime_function(const char *name)
{
    static void *const runtime = [] {
        /* The name finds the helpers' copy, but a sanitizer's dlopen ignores our RPATH. */
        void *found = dlopen("libruntime.so", RTLD_LAZY);
        found = found != nullptr ? found : dlopen(package.runtime_library, RTLD_LAZY);
        return found != nullptr ? found : load_stand_in();
    }();
    if (runtime == nullptr) {
        throw std::runtime_error(std::string(package.runtime_library) +
                                 " does not load, and a stand-in needs /proc and memfd_create");
    }
    return dlsym(runtime, name);
}

/* The runtime's chip, or null while it has none. A real one without a chip takes `offer`. */
inline const char *runtime_chip(const std::string &offer, char (&room)[64])
{
    static const auto stand_in =
        reinterpret_cast<const char *(*)(const char *)>(runtime_function("tsink_offer_chip"));
    if (stand_in != nullptr) {
        return stand_in(offer.c_str());
    }
    static const auto get =
        reinterpret_cast<int32_t (*)(char *, uint32_t)>(runtime_function("rtGetSocVersion"));
    static const auto set =
        reinterpret_cast<int32_t (*)(const char *)>(runtime_function("rtSetSocVersion"));
    static std::mutex lock;
    const std::lock_guard<std::mutex> guard(lock);
    if (get != nullptr && get(room, sizeof room) == 0) {
        return room;
    }
    return set != nullptr && !offer.empty() && set(offer.c_str()) == 0 ? offer.c_str() : nullptr;
}

/* Holds a platform's architecture against the runtime's. */
class architecture
{
  public:
    /* `version` is that section of the platform file. */
    explicit architecture(section version) : ours(std::move(version)), offer(toolkit_chip())
    {
        conflict();
    }

    /* The runtime's chip if it is of another architecture, or else "". Call it before a function,
     * to offer this chip, and after it, since that or another thread may have settled the chip. */
    std::string conflict()
    {
        char room[64] = "";
        const char *name = agreed ? nullptr : runtime_chip(offer, room);
        if (name == nullptr) {
            return "";
        }
        agreed = *name != '\0' && compare(toolkit_file(name)) >= 0;
        return agreed ? "" : *name != '\0' ? name : "a chip that it lacks";
    }

  private:
    /* 1 if a platform file has our architecture, -1 if another, and 0 if one of us does not say. */
    int compare(const std::string &path) const
    {
        const section theirs = read_chip(std::ifstream(path))["version"];
        for (const char *key : {"NpuArch", "Short_SoC_version"}) {
            if (ours.count(key) != 0 && theirs.count(key) != 0) {
                return ours.at(key) == theirs.at(key) ? 1 : -1;
            }
        }
        return 0;
    }

    /* The helpers look a chip up in the toolkit: ours if it is there, or else one like it. */
    std::string toolkit_chip() const
    {
        const auto own = ours.find("SoC_version");
        if (own != ours.end() && compare(toolkit_file(own->second)) == 1) {
            return own->second;
        }
        const std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir(package.platform_folder),
                                                          closedir);
        std::string least;
        while (const dirent *file = folder != nullptr ? readdir(folder.get()) : nullptr) {
            std::string name = file->d_name;
            name.resize(std::min(name.size(), name.rfind('.')));
            if ((least.empty() || name < least) && compare(toolkit_file(name)) == 1) {
                least = name;
            }
        }
        return least;
    }

    const section ours;
    const std::string offer;
    std::atomic<bool> agreed{false};
};

} // namespace bridge

#endif
