/* Words the faults of device code. */
#ifndef TSINK_HOST_BASE_FAULT_H
#define TSINK_HOST_BASE_FAULT_H

#include "device/operator.h"
#include "host/base/result.h"

/* As tsink_fault_describe. `op`, which may be null, names what the node leaves unnamed. */
tsink_status tsink_fault_word(const tsink_fault *fault, const tsink_node *node,
                              const tsink_operator *op, uint64_t launch, tsink_error *error);

/* Puts the node's name and type in front of the message. */
void tsink_error_at_node(tsink_error *error, const tsink_node *node);

/* A copy of a valid node that holds only its names, for wording faults later. One tsink_free
 * releases it. Null when out of memory. */
tsink_node *tsink_node_names(const tsink_node *node);

#endif
