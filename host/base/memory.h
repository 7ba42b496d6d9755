/* The library's only way to the heap. */
#ifndef TSINK_HOST_BASE_MEMORY_H
#define TSINK_HOST_BASE_MEMORY_H

#include "host/base/allocator.h"
#include "layout/error.h"

/* All return null when out of memory or when the size overflows. Sizes of 0 are fine. */

/* `count` zeroed items. */
void *tsink_alloc(size_t count, size_t item_bytes);

/* Not zeroed, and aligned to be the base of an image. */
void *tsink_alloc_image(size_t bytes);

/* Returns `items`, or its contents in a larger array with room for `need`; then `items` is freed
 * and *capacity updated. On failure `items` stays. New items are zeroed. */
void *tsink_grow(void *items, size_t *capacity, size_t need, size_t item_bytes);

void tsink_free(void *memory);

#define TSINK_OUT_OF_MEMORY(error) TSINK_FAIL(error, TSINK_ERR_NO_MEMORY, "out of host memory")

#endif
