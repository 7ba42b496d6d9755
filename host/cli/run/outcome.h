/* What `run` finds out, and how it shows it. */
#ifndef TSINK_HOST_CLI_RUN_OUTCOME_H
#define TSINK_HOST_CLI_RUN_OUTCOME_H

#include "host/cli/run/session.h"
#include "host/cli/show/plan.h"

/* An output, or one tensor of a sequence. */
typedef struct cli_output {
    const char *name;
    int32_t dtype;
    uint32_t rank;
    const int64_t *shape;
    const uint8_t *data;
    uint64_t first; /* In elements. */
    uint64_t count;
    uint32_t index; /* Among the node's output tensors, or among the pieces. */
    bool is_piece;
} cli_output;

typedef struct cli_node_outcome {
    const char *op_type;
    const char *op_name;
    const char *platform_name; /* May be null. */
    uint32_t leader;           /* The node that was tiled for it. */
    uint32_t
        waits_for; /* 1 + the node whose kernels it would be tiled after, had they run; or 0. */
    tsink_result result;
    const cli_plan *plan; /* It has no tables if there is no listing, or too large a one. */
    cli_output *outputs;  /* Null unless the kernels ran. */
    size_t output_count;
} cli_node_outcome;

/* It borrows from the session. */
typedef struct cli_outcome {
    bool is_bundle;
    uint32_t node_count;
    cli_node_outcome *nodes;
} cli_outcome;

/* Sets the extents and tiles the session's instance, and with `compute` runs the kernels of its
 * case. */
cli_outcome cli_outcome_find(cli_session *session, bool compute);

void cli_outcome_print(const cli_outcome *outcome, const cli_session *session);
void cli_outcome_print_json(const cli_outcome *outcome, const cli_session *session);

/* Draws each plan that was tiled. Errors: TSINK_ERR_INVALID if there is none; TSINK_ERR_IO. */
tsink_status cli_outcome_save_svg(const cli_outcome *outcome, const char *path, tsink_error *error);

#endif
