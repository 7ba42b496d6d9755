/* A set of disjoint address ranges, in ascending order. It starts zeroed. */
#ifndef TSINK_HOST_BASE_RANGES_H
#define TSINK_HOST_BASE_RANGES_H

#include "shared/port.h"

typedef struct tsink_range {
    uint64_t address;
    uint64_t bytes; /* Not 0. */
    /* Of a device's allocations; both start as 0. */
    bool admitted;       /* It starts with an image whose operators the device was readied for. */
    const void *program; /* The back end's, if that image needs a plug-in's. */
} tsink_range;

typedef struct tsink_ranges {
    tsink_range *items; /* For tsink_free. */
    size_t count;
    size_t capacity;
} tsink_ranges;

/* The first range that ends after `address`, or null. It lasts until the set changes. */
tsink_range *tsink_ranges_from(const tsink_ranges *ranges, uint64_t address);

/* Makes room, so that the next add cannot fail. False when out of memory. */
bool tsink_ranges_reserve(tsink_ranges *ranges);

void tsink_ranges_add(tsink_ranges *ranges, uint64_t address, uint64_t bytes);

void tsink_ranges_remove(tsink_ranges *ranges, const tsink_range *range);

#endif
