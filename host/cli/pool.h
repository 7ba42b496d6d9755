/* The command's memory. It ends with a message when there is none, so no result needs a check. */
#ifndef TSINK_HOST_CLI_POOL_H
#define TSINK_HOST_CLI_POOL_H

#include "shared/port.h"

/* Returns what another call has allocated, unless it is null. */
__attribute__((returns_nonnull)) void *cli_need(void *memory);

/* For free. */
__attribute__((returns_nonnull)) void *cli_allocate(size_t bytes);

/* Allocations that are freed together. A pool starts zeroed. */
typedef struct cli_pool {
    struct cli_block *newest;
} cli_pool;

/* `count` zeroed items. */
__attribute__((returns_nonnull)) void *cli_pool_alloc(cli_pool *pool, size_t count,
                                                      size_t item_bytes);
void cli_pool_release(cli_pool *pool);

#endif
