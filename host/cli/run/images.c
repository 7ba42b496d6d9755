#include "host/cli/run/images.h"

#include "host/cli/show/report.h"
#include "host/cli/text.h"

#include <stdlib.h>

static bool has_header(const tsink_image *image)
{
    const uint64_t magic = image->bytes >= sizeof magic ? *(const tsink_u64 *)image->data : 0;
    return magic == TSINK_IMAGE_MAGIC || magic == TSINK_BUNDLE_MAGIC;
}

static uint64_t address_at(const cli_args *args, const char *option, size_t index)
{
    const char *text = cli_text_at(args, option, index);
    uint64_t address = 0;
    return text != NULL && cli_parse_word(text, &address) ? address : cli_number(args, option, 0);
}

/* So a script may give the addresses of every image, whoever built it. */
static bool header_agrees(const cli_args *args, const tsink_image *image)
{
    const tsink_header *header = image->data;
    return image->bytes >= sizeof *header &&
           header->preamble.base == cli_number(args, "--base", 0) &&
           header->task.context == cli_number(args, "--context", 0);
}

void cli_images_place(const cli_args *args, tsink_image *images, size_t count)
{
    if (cli_has(args, "--base") != cli_has(args, "--context")) {
        cli_misuse(args->command, "--base and --context go together");
    }
    size_t placed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!has_header(&images[i])) {
            images[i].cann_base = address_at(args, "--base", placed);
            images[i].cann_context = address_at(args, "--context", placed++);
        }
    }
    if (placed == 0 && cli_has(args, "--base") && !header_agrees(args, images)) {
        cli_misuse(args->command,
                   "%s has a header, which gives other addresses than --base and --context",
                   args->operands[0]);
    }
}

void cli_image_hint(const tsink_image *image)
{
    if (!has_header(image) && !tsink_is_cann(image)) {
        fputs("For an image of CANN's, give --base and --context. 'tilesink build' makes an image "
              "from a case file.\n",
              stderr);
    }
}

void cli_session_open_images(cli_session *session, const cli_args *args)
{
    const size_t count = args->operands[1] != NULL ? 2 : 1;
    cli_session_open(session, args);
    cli_images_place(args, session->inputs, count);
    for (size_t i = 0; i < count; i++) {
        if (tsink_image_check(&session->inputs[i], NULL, NULL, &session->error) != TSINK_OK) {
            cli_fail(args->operands[i], &session->error);
            cli_image_hint(&session->inputs[i]);
            exit(CLI_FAILURE); /* NOLINT(concurrency-mt-unsafe): the command has one thread. */
        }
    }
}

bool cli_store_image(cli_session *session, const tsink_image *image)
{
    const uint32_t flags = cli_has(session->args, "--raw") ? TSINK_STORED_RAW : 0;
    session->path = cli_text(session->args, "--output", NULL);
    const bool reports = !cli_is_stdout(session->path);
    cli_must(session, tsink_stored_save(session->path, image, flags, &session->error));
    if (reports) {
        cli_print_image(image, session->path, session->args->json);
    }
    return reports;
}
