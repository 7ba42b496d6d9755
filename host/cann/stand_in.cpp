/* What CANN's helpers get as libruntime.so where the toolkit's does not load, as on a machine
 * without a driver. Its chip is the one on offer when a helper first asks. */
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <mutex>

namespace
{

thread_local char offered[64];
char chosen[sizeof offered];
std::atomic<bool> asked;
std::mutex lock;

} // namespace

#pragma GCC visibility push(default)
extern "C" {

/* Offers a chip for this thread's calls. Gives the one that was chosen, or null. */
const char *tsink_offer_chip(const char *name)
{
    std::strncpy(offered, name, sizeof offered - 1);
    return asked ? chosen : nullptr;
}

int32_t rtGetSocVersion(char *name, uint32_t bytes)
{
    const std::lock_guard<std::mutex> guard(lock);
    if (!asked) {
        std::memcpy(chosen, offered, sizeof chosen);
        asked = true;
    }
    return std::snprintf(name, bytes, "%s", chosen) > 0 ? 0 : 1;
}
}
#pragma GCC visibility pop
