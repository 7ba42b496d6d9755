/* Serves a trace's requests through one image, and checks each step against host tiling. */
#ifndef TSINK_HOST_CLI_RUN_REPLAY_H
#define TSINK_HOST_CLI_RUN_REPLAY_H

#include "host/cli/run/session.h"

/* Over the plans with work; both are 1 if there are none. */
typedef struct cli_ratio {
    double mean;
    double worst;
} cli_ratio;

typedef struct cli_replay_report {
    uint64_t steps;
    uint64_t mismatches;     /* Steps at which any node differs from host tiling. */
    uint64_t first_mismatch; /* Counted from 1; 0 for none. */
    cli_ratio makespan;      /* Over the bound. */
    cli_ratio cost;          /* The same with the merge. */
    uint64_t max_tokens;     /* The longest sequence that every node allows. */
    /* Of the first attention node. */
    uint64_t least_batch;
    uint64_t largest_batch;
    uint64_t token_budget; /* 0 if it only decodes. */
    uint64_t prefill_tokens;
    uint64_t decode_tokens;
} cli_replay_report;

/* Feeds the session's trace to each node of its case whose operator declares attention's ports.
 * A `token_budget` of 0 is all that the query holds. A terminal is shown the progress. */
cli_replay_report cli_replay_trace(cli_session *session, uint64_t steps, uint64_t token_budget);

#endif
