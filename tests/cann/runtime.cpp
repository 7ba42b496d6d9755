/* A runtime that loads, unlike the stand-in toolkit's. CARD_CHIP is the chip of its machine. */
#include <cstdint>
#include <cstdio>
#include <cstdlib>

extern "C" int32_t rtSetSocVersion(const char *name);
int32_t rtSetSocVersion(const char *name)
{
    return setenv("CARD_CHIP", name, 1);
}

extern "C" int32_t rtGetSocVersion(char *name, uint32_t bytes);
int32_t rtGetSocVersion(char *name, uint32_t bytes)
{
    const char *chip = std::getenv("CARD_CHIP");
    return chip != nullptr && std::snprintf(name, bytes, "%s", chip) > 0 ? 0 : 1;
}
