/* What a lowered graph and the command need from a runner. */
#ifndef TSINK_HOST_RUNNER_RUNNER_PRIVATE_H
#define TSINK_HOST_RUNNER_RUNNER_PRIVATE_H

#include "host/runner/runner.h"

/* Calls the operator's shape inference, if it has one, which leaves the shapes of the outputs in
 * the runner's context. Errors: those of tsink_runner_tile. */
tsink_status tsink_runner_infer(tsink_runner *runner, const tsink_node *node,
                                const tsink_kernel_facts *facts, tsink_error *error);

/* The context of the latest call, which must have succeeded. */
const tsink_context *tsink_runner_context(const tsink_runner *runner);

#endif
