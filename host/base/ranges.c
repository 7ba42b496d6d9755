#include "host/base/ranges.h"

#include "host/base/memory.h"

#include <string.h>

static size_t index_from(const tsink_ranges *ranges, uint64_t address)
{
    size_t low = 0;
    size_t high = ranges->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].address + ranges->items[middle].bytes <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

tsink_range *tsink_ranges_from(const tsink_ranges *ranges, uint64_t address)
{
    const size_t index = index_from(ranges, address);
    return index < ranges->count ? &ranges->items[index] : NULL;
}

bool tsink_ranges_reserve(tsink_ranges *ranges)
{
    tsink_range *items =
        tsink_grow(ranges->items, &ranges->capacity, ranges->count + 1, sizeof *items);
    if (items != NULL) {
        ranges->items = items;
    }
    return items != NULL;
}

void tsink_ranges_add(tsink_ranges *ranges, uint64_t address, uint64_t bytes)
{
    const size_t index = index_from(ranges, address);
    tsink_range *place = &ranges->items[index];
    memmove(place + 1, place, (ranges->count++ - index) * sizeof *place);
    *place = (tsink_range){.address = address, .bytes = bytes};
}

void tsink_ranges_remove(tsink_ranges *ranges, const tsink_range *range)
{
    const size_t index = (size_t)(range - ranges->items);
    memmove(&ranges->items[index], range + 1, (--ranges->count - index) * sizeof *range);
}
