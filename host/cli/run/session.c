#include "host/cli/run/session.h"

#include "host/cli/text.h"
#include "host/instance/capacity.h"

#include <stdlib.h>

void cli_session_open(cli_session *session, const cli_args *args)
{
    tsink_error *error = &session->error;
    *session = (cli_session){.args = args};
    cli_must(session, tsink_registry_create(&session->registry, error));
    const char *plugin = NULL;
    for (size_t i = 0; (plugin = cli_text_at(args, "--plugin", i)) != NULL; i++) {
        cli_must(session, tsink_registry_load(session->registry, plugin, error));
    }
    cli_must(session, tsink_parse_cache_create(session->registry, &session->cache, error));
    session->source = (cli_source){.path = args->operands[0], .registry = session->registry};
    if (cli_has(args, "--platform")) {
        cli_must(session, cli_find_chip(cli_text(args, "--platform", NULL), "", &session->pool,
                                        &session->source.chip, error));
    }
    for (size_t i = 0; i < CLI_MAX_OPERANDS && args->operands[i] != NULL; i++) {
        session->path = args->operands[i];
        cli_must(session, tsink_stored_read(session->path, &session->inputs[i], error));
    }
}

void cli_session_read_case(cli_session *session)
{
    cli_must(session, cli_case_parse(session->inputs->data, session->inputs->bytes, session->source,
                                     &session->file, &session->error));
    tsink_stored_free(session->inputs);
}

void cli_session_connect(cli_session *session)
{
    const tsink_device_options options = {
        .registry = session->registry,
        .timeout_ms = (uint32_t)cli_number(session->args, "--timeout", 0) * 1000,
    };
    session->path = NULL;
    cli_must(session, tsink_device_open(cli_text(session->args, "--device", "cpu"), &options,
                                        &session->device, &session->error));
    session->path = session->args->operands[0];
}

int cli_session_close(cli_session *session)
{
    tsink_instance_destroy(session->instance);
    tsink_device_close(session->device);
    tsink_lowered_destroy(session->lowered);
    tsink_runner_destroy(session->runner);
    tsink_parse_cache_destroy(session->cache);
    tsink_registry_destroy(session->registry);
    tsink_stored_free(&session->inputs[0]);
    tsink_stored_free(&session->inputs[1]);
    cli_case_release(&session->file);
    cli_trace_release(&session->trace);
    cli_pool_release(&session->pool);
    return CLI_SUCCESS;
}

void cli_quit(cli_session *session)
{
    cli_fail(session->path, &session->error);
    cli_session_close(session);
    exit(CLI_FAILURE); /* NOLINT(concurrency-mt-unsafe): the command has one thread. */
}

void cli_print_place(const cli_session *session)
{
    cli_print(stdout, ", tiled on %s (%s)\n", cli_text(session->args, "--device", "cpu"),
              tsink_device_machine(session->device));
}

tsink_status cli_reserve(cli_session *session, uint32_t node)
{
    cli_case_node *given = &session->file.given[node];
    tsink_capacity worst;
    const tsink_status status = tsink_worst_case(
        session->registry, session->device, &session->file.nodes[node], &worst, &session->error);
    if (status != TSINK_OK) {
        cli_error_at_node(&session->error, &session->file, node);
        return status;
    }
    worst.tiling_bytes = given->has_tiling_capacity
                             ? given->capacity.tiling_bytes
                             : tsink_max(worst.tiling_bytes, TSINK_DEFAULT_TILING_CAPACITY);
    if (given->has_workspace_capacity) {
        worst.workspace_bytes[0] = given->capacity.workspace_bytes[0];
    }
    given->capacity = worst;
    session->file.nodes[node].capacity = &given->capacity;
    return TSINK_OK;
}
