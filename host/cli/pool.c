#include "host/cli/pool.h"

#include "shared/arithmetic.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct cli_block {
    struct cli_block *older;
    max_align_t items[];
} cli_block;

void *cli_need(void *memory)
{
    if (memory == NULL) {
        fputs("tilesink: out of host memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return memory;
}

void *cli_allocate(size_t bytes)
{
    return cli_need(malloc(bytes));
}

void *cli_pool_alloc(cli_pool *pool, size_t count, size_t item_bytes)
{
    uint64_t bytes = 0;
    const bool fits = tsink_checked_mul(count, item_bytes, &bytes) &&
                      tsink_checked_add(bytes, sizeof(cli_block), &bytes);
    cli_block *block = cli_need(fits ? calloc(1, bytes) : NULL);
    block->older = pool->newest;
    pool->newest = block;
    return block->items;
}

void cli_pool_release(cli_pool *pool)
{
    while (pool->newest != NULL) {
        cli_block *block = pool->newest;
        pool->newest = block->older;
        free(block);
    }
}
