/* Completes a node from its operator's declaration. Every call that knows operators goes through
 * here, so all accept the same nodes and build the same bytes. */
#ifndef TSINK_HOST_OPERATORS_COMPLETE_H
#define TSINK_HOST_OPERATORS_COMPLETE_H

#include "host/operators/declaration.h"
#include "host/operators/parse_cache_private.h"
#include "layout/build/build.h"

/* Where the node will be tiled. */
typedef struct tsink_setting {
    tsink_parse_cache *cache;       /* It knows the registry, and owns the compile infos. */
    const tsink_platform *platform; /* For a node without one. Null: the default chip. */
    tsink_placement placement;
    bool in_process; /* So its context may point at objects of the host's. */
} tsink_setting;

/* It borrows from the caller's node and points into itself, so it must not move. It starts zeroed,
 * can be completed again and again, and its `lists` are released after a failure too. */
typedef struct tsink_completed {
    tsink_node node;
    tsink_placement placement;
    tsink_kernel_key
        key; /* Its operator is null if none is known; such a node gets only a platform. */
    const tsink_parsed *parsed;
    tsink_lists lists;
} tsink_completed;

/* Does all but the worst case, which needs a place to run. `facts` stand for `node->kernel`, unless
 * they are null. */
tsink_status tsink_complete(const tsink_setting *setting, const tsink_node *node,
                            const tsink_kernel_facts *facts, tsink_completed *completed,
                            tsink_error *error);

#endif
