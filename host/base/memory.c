#include "host/base/memory.h"

#include "shared/image.h"

#include <stdlib.h>
#include <string.h>

static tsink_allocator callers;

void tsink_set_allocator(const tsink_allocator *allocator)
{
    callers = allocator != NULL ? *allocator : (tsink_allocator){0};
}

static void *allocate(uint64_t bytes, size_t alignment)
{
    if (bytes > PTRDIFF_MAX - alignment) {
        return NULL;
    }
    const size_t padded = tsink_align_up(tsink_max(bytes, 1), alignment);
    return callers.allocate != NULL ? callers.allocate(callers.user, padded, alignment)
                                    : aligned_alloc(alignment, padded);
}

void *tsink_alloc(size_t count, size_t item_bytes)
{
    uint64_t bytes = 0;
    void *memory = tsink_checked_mul(count, item_bytes, &bytes)
                       ? allocate(bytes, _Alignof(max_align_t))
                       : NULL;
    return memory != NULL ? memset(memory, 0, bytes) : NULL;
}

void *tsink_alloc_image(size_t bytes)
{
    return allocate(bytes, TSINK_BASE_ALIGNMENT);
}

void *tsink_grow(void *items, size_t *capacity, size_t need, size_t item_bytes)
{
    if (items != NULL && need <= *capacity) {
        return items;
    }
    const size_t larger = tsink_max(tsink_max(need, 8), *capacity * 2);
    void *grown = tsink_alloc(larger, item_bytes);
    if (grown == NULL) {
        return NULL;
    }
    if (items != NULL) {
        memcpy(grown, items, *capacity * item_bytes);
        tsink_free(items);
    }
    *capacity = larger;
    return grown;
}

void tsink_free(void *memory)
{
    if (callers.release == NULL) {
        free(memory);
    } else if (memory != NULL) {
        callers.release(callers.user, memory);
    }
}
