/* Several nodes, each completed from its operator's declaration. */
#ifndef TSINK_HOST_INSTANCE_NODE_SET_H
#define TSINK_HOST_INSTANCE_NODE_SET_H

#include "host/devices/queue.h"
#include "host/operators/complete.h"

/* It borrows from the caller's nodes. Set the first three fields, of which any may be null, and
 * zero the rest. It is released after a failure too. */
typedef struct tsink_node_set {
    tsink_device *device; /* Where the nodes will be tiled. */
    const tsink_registry *registry;
    tsink_parse_cache *cache; /* If null, the set makes its own. */

    tsink_parse_cache *own_cache;
    tsink_completed *items;
    tsink_capacity *capacities;
    uint32_t count;
    bool in_process;
} tsink_node_set;

/* Validates and completes all but the capacities. `placement` may be null. */
tsink_status tsink_node_set_complete(tsink_node_set *set, const tsink_node *nodes, uint32_t count,
                                     const tsink_placement *placement, tsink_error *error);

/* Gives each node of a known operator that has no capacity its worst case, with at least
 * `least_tiling_bytes`. All that are sized on a worker share one wait. */
tsink_status tsink_node_set_reserve(tsink_node_set *set, uint64_t least_tiling_bytes,
                                    tsink_error *error);

/* Notes in a node's image if its operator is a replacement, so that the built-in one refuses it. */
void tsink_node_set_stamp(const tsink_node_set *set, uint32_t node, void *image);

void tsink_node_set_release(tsink_node_set *set);

/* Puts "node 3: " in front of the message of a failure, if there are several. Yields `status`. */
tsink_status tsink_node_set_blame(const tsink_node_set *set, uint32_t node, tsink_status status,
                                  tsink_error *error);

#endif
