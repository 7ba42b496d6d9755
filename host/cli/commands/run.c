#include "host/cli/run/outcome.h"
#include "layout/rebase/rebase.h"

#include <inttypes.h>
#include <string.h>

/* How the magics of an image and of a bundle both start, and no JSON text does. */
static bool is_image(const tsink_image *input)
{
    static const char start[] = "TSINK";
    return input->bytes >= strlen(start) && memcmp(input->data, start, strlen(start)) == 0;
}

/* Tensors' addresses meant something only where the image was built, so they become null, and the
 * entry refuses if it needs one. Any other external part makes the image unfit. */
static void load_image(cli_session *session)
{
    tsink_image *image = session->inputs;
    tsink_error *error = &session->error;
    uint64_t count = 0;
    cli_must(session, tsink_image_externals(image, NULL, 0, &count, error));
    tsink_external *externals = cli_pool_alloc(&session->pool, count, sizeof *externals);
    cli_must(session, tsink_image_externals(image, externals, count, &count, error));
    for (tsink_external *external = externals; external < externals + count; external++) {
        if (external->part != TSINK_PART_DATA && external->part != TSINK_PART_TABLE_DATA) {
            CLI_QUIT(session, "%s lies outside the image, at 0x%" PRIx64 "; run its case instead",
                     external->name, external->address);
        }
        external->address = 0;
    }
    const uint64_t base = ((const tsink_preamble *)image->data)->base;
    cli_must(session, tsink_image_relocate(image, base, externals, count, error));
    cli_must(session, tsink_instance_load(session->device, image, &session->instance, error));
}

static int run(const cli_args *args)
{
    const char *svg = cli_output_path(args, "--svg", "case");
    const bool compute = cli_has(args, "--compute");
    const bool is_piped = cli_is_stdout(svg);
    cli_session session;
    cli_session_open(&session, args);
    if (!is_image(session.inputs)) {
        cli_session_read_case(&session);
        cli_session_connect(&session);
        cli_upload(&session, compute);
    } else if (compute || cli_has(args, "--platform")) {
        cli_misuse(args->command, "%s needs a case, not a stored image",
                   compute ? "--compute" : "--platform");
    } else {
        cli_session_connect(&session);
        load_image(&session);
    }
    const cli_outcome outcome = cli_outcome_find(&session, compute);
    if (svg != NULL) {
        session.path = svg;
        cli_must(&session, cli_outcome_save_svg(&outcome, svg, &session.error));
    }
    if (!is_piped) {
        (args->json ? cli_outcome_print_json : cli_outcome_print)(&outcome, &session);
    }
    return cli_session_close(&session);
}

const cli_command cli_run = {
    .name = "run",
    .summary = "Tile a case on a device and show the plan",
    .details = "CASE is a JSON file that describes a node or a bundle, or a stored image that\n"
               "needs nothing from outside.",
    .example = "run examples/attention.json --svg plan.svg",
    .operands = {"CASE"},
    .options =
        {
            {CLI_DEVICE_OPTION},
            {"--compute", .help = "also run the kernels; every input needs a value"},
            {"--svg", "FILE", .help = "draw the plan, with a bar for each core"},
            {CLI_PLATFORM_OPTION},
            {CLI_PLUGIN_OPTION},
            {CLI_TIMEOUT_OPTION},
        },
    .run = run,
};
