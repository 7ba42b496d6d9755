#include "host/cli/run/images.h"
#include "host/instance/bundle.h"
#include "host/operators/declaration.h"
#include "host/operators/platform.h"

#include <inttypes.h>

/* A node that tiling refuses, such as one with unknown dimensions, is still worth an image. Returns
 * false for a lone node that does not fit its operator, which is then built as it is described. */
static bool reserve(cli_session *session, uint32_t index)
{
    cli_case_node *given = &session->file.given[index];
    tsink_node *node = &session->file.nodes[index];
    const tsink_operator *op = tsink_operator_of(session->registry, node);
    node->capacity = &given->capacity;
    tsink_node copy = *node;
    tsink_lists lists = {0};
    const bool fits = op == NULL || session->file.is_bundle ||
                      tsink_match_declaration(op, &copy, &lists, &session->error) == TSINK_OK;
    tsink_lists_release(&lists);
    const bool is_given =
        op == NULL || (given->has_tiling_capacity && given->has_workspace_capacity);
    const tsink_status status = !fits || is_given ? TSINK_OK : cli_reserve(session, index);
    if (!fits || status == TSINK_ERR_LAUNCH) {
        tsink_error_prefix(&session->error,
                           "warning: no worst case is reserved, as tiling would fail: ");
        cli_fail(session->path, &session->error);
    } else {
        cli_must(session, status);
    }
    return fits;
}

/* With no buffer, each kind of build gives its size. */
static tsink_status pack(cli_session *session, bool fits, tsink_image *image)
{
    const cli_case *file = &session->file;
    tsink_image_info info = {0};
    tsink_status status = TSINK_OK;
    if (file->is_bundle) {
        status = tsink_bundle_build(session->registry, file->nodes, file->node_count,
                                    file->placement.base, image->data, image->bytes, &info,
                                    &session->error);
    } else if (fits) {
        status = tsink_node_build(session->registry, file->nodes, &file->placement, image->data,
                                  image->bytes, &info, &session->error);
    } else {
        tsink_platform usual;
        tsink_node node = *file->nodes;
        tsink_platform_find(TSINK_DEFAULT_PLATFORM, &usual, NULL);
        node.platform = node.platform != NULL ? node.platform : &usual;
        status = tsink_image_build(&node, &file->placement, image->data, image->bytes, &info,
                                   &session->error);
    }
    image->bytes = info.upload_bytes;
    return status;
}

static int run(const cli_args *args)
{
    cli_output_path(args, "--output", "case");
    cli_session session;
    cli_session_open(&session, args);
    cli_session_read_case(&session);
    cli_case *file = &session.file;
    file->placement.base = cli_number(args, "--base", file->placement.base);
    file->is_bundle |= file->document.extent_count != 0;
    cli_case_resize(file, true);
    bool fits = true;
    for (uint32_t node = 0; node < file->node_count; node++) {
        fits = reserve(&session, node);
    }
    tsink_image image = {0};
    if (pack(&session, fits, &image) != TSINK_ERR_NO_SPACE) {
        cli_quit(&session);
    }
    if (image.bytes > TSINK_MAX_FILE_BYTES) {
        CLI_QUIT(&session, "the image has %" PRIu64 " bytes; the limit of a file is %llu",
                 image.bytes, TSINK_MAX_FILE_BYTES);
    }
    image.data = cli_pool_alloc(&session.pool, 1, image.bytes);
    cli_must(&session, pack(&session, fits, &image));
    cli_store_image(&session, &image);
    return cli_session_close(&session);
}

const cli_command cli_build = {
    .name = "build",
    .summary = "Pack a case into an image and store it",
    .details = "CASE is a JSON file that describes one node, of any op type, or a bundle of nodes.",
    .example = "build examples/attention.json -o attention.img",
    .operands = {"CASE"},
    .options =
        {
            {"--output", "FILE", "where to store the image", "-o", .required = true},
            {"--base", "ADDR", "its device address, a multiple of 128; overrides the case's",
             .most = UINT64_MAX},
            {"--raw", .help = "store the bytes as they are, without gzip"},
            {CLI_PLATFORM_OPTION},
            {CLI_PLUGIN_OPTION},
        },
    .run = run,
};
