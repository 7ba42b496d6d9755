/* What a command holds while it works on a file. A failure in any function that takes a session
 * prints the message, closes the session and ends the command with CLI_FAILURE. */
#ifndef TSINK_HOST_CLI_RUN_SESSION_H
#define TSINK_HOST_CLI_RUN_SESSION_H

#include "host/cli/command.h"
#include "host/cli/read/case.h"
#include "host/cli/read/trace.h"
#include "host/instance/instance.h"
#include "host/instance/stored.h"
#include "layout/error.h"

#define CLI_PLUGIN_OPTION "--plugin", "SO", .help = "add a plug-in's operators; may be repeated"
#define CLI_PLATFORM_OPTION \
    "--platform", "CHIP", .help = "a chip's name or .ini file; overrides the file's"
#define CLI_DEVICE_OPTION \
    "--device", "NAME", .help = "cpu (a worker process; the default), host, arm, cuda or ascend"
#define CLI_TIMEOUT_OPTION                                                                      \
    "--timeout", "SECONDS", .help = "stop a worker that is stuck for so long (default: never)", \
                            .least = 1, .most = 86400

typedef struct cli_session {
    const cli_args *args;
    const char *path; /* What a failure is said of; may be null. */
    tsink_error error;
    cli_pool pool;
    tsink_registry *registry; /* With the operators of each --plugin. */
    cli_source source;
    tsink_image inputs[CLI_MAX_OPERANDS]; /* The bytes of each operand, unpacked. */
    cli_case file;
    cli_trace trace;
    tsink_parse_cache *cache;
    tsink_runner *runner;
    tsink_lowered *lowered;
    tsink_device *device;
    tsink_instance *instance;
} cli_session;

/* Loads the plug-ins and the platform, and reads each operand once, since it may be a pipe. */
void cli_session_open(cli_session *session, const cli_args *args);
void cli_session_read_case(cli_session *session);

/* Opens the device that --device and --timeout describe. */
void cli_session_connect(cli_session *session);

/* Returns CLI_SUCCESS. */
int cli_session_close(cli_session *session);

/* Fails with the session's error. */
_Noreturn void cli_quit(cli_session *session);
#define CLI_QUIT(session, ...) \
    (tsink_error_set(&(session)->error, TSINK_ERR_INVALID, __VA_ARGS__), cli_quit(session))

#define CLI_QUIT_AT(session, tensor, ...)                                \
    (tsink_error_set(&(session)->error, TSINK_ERR_INVALID, __VA_ARGS__), \
     cli_error_at_tensor(&(session)->error, &(session)->file, tensor), cli_quit(session))

static inline void cli_must(cli_session *session, tsink_status status)
{
    if (status != TSINK_OK) {
        cli_quit(session);
    }
}

/* Ends a line with ", tiled on cpu (x86_64)". */
void cli_print_place(const cli_session *session);

/* Gives a node the capacities that its case has, and the worst case for the others. */
tsink_status cli_reserve(cli_session *session, uint32_t node);

/* Builds the case into the session's instance. The case's own addresses are replaced: a refreshed
 * tensor with a value gets device memory that holds it, and with `compute` so does every output.
 * Tensors with one binding share memory, and the value that any of them has. The
 * extents get their words, and the shapes their values. */
void cli_upload(cli_session *session, bool compute);

/* Allocates memory that holds `data`; if that is null, bytes of 0xff, so that a float that no
 * kernel writes is NaN. */
tsink_status cli_allocate_filled(cli_session *session, uint64_t bytes, const void *data,
                                 uint64_t *out_address);

#endif
