#include "host/cli/json.h"
#include "host/cli/run/images.h"
#include "host/cli/show/report.h"
#include "host/cli/text.h"

#include <inttypes.h>

typedef struct listing {
    json_t *items;
    uint64_t count;
} listing;

typedef struct findings {
    const cli_args *args;
    listing problems;
    listing warnings;
} findings;

static void take_finding(void *user, const tsink_finding *finding)
{
    findings *found = user;
    listing *list = finding->warning ? &found->warnings : &found->problems;
    if (list->count++ >= CLI_MAX_LISTED) {
        return;
    }
    json_array_append_new(list->items,
                          json_pack("{so so}", "offset", cli_json_count(finding->offset), "message",
                                    cli_json_text(finding->message)));
    /* Even with --json, standard error gives the reason for a failure. */
    if (!found->args->json || (!finding->warning && list->count == 1)) {
        tsink_error line;
        tsink_error_set(&line, TSINK_ERR_CORRUPT, "%soffset %" PRIu64 ": %s",
                        finding->warning ? "warning: " : "", finding->offset, finding->message);
        cli_fail(found->args->operands[0], &line);
    }
}

static void print_count(const char *noun, uint64_t count)
{
    if (count != 0) {
        printf(", %" PRIu64 " %s%s", count, noun, cli_plural(count));
    }
    if (count > CLI_MAX_LISTED) {
        printf(" (%d listed)", CLI_MAX_LISTED);
    }
}

static void print_verdict(const findings *found, json_t *failures)
{
    const bool ok = found->problems.count == 0;
    if (found->args->json) {
        cli_json_print(json_pack(
            "{sb sO sO so so so}", "ok", ok, "problems", found->problems.items, "warnings",
            found->warnings.items, "problem_count", cli_json_count(found->problems.count),
            "warning_count", cli_json_count(found->warnings.count), "failure_messages", failures));
        return;
    }
    cli_put_text(stdout, found->args->operands[0]);
    fputs(!ok                              ? ": unsound"
          : json_array_size(failures) == 0 ? ": ok"
                                           : ": sound, but a launch failed",
          stdout);
    print_count("problem", found->problems.count);
    print_count("warning", found->warnings.count);
    putchar('\n');
    cli_print_failures(failures);
}

static int check(findings *found, tsink_image *image)
{
    const char *path = found->args->operands[0];
    tsink_error error;
    const tsink_status status = tsink_stored_read(path, image, &error);
    if (status == TSINK_ERR_CORRUPT || status == TSINK_ERR_LIMIT) {
        take_finding(found, &(tsink_finding){.message = error.message});
    } else if (status != TSINK_OK) {
        return cli_fail(path, &error);
    } else {
        cli_images_place(found->args, image, 1);
        tsink_image_check(image, take_finding, found, NULL);
        cli_image_hint(image);
    }
    print_verdict(found, found->problems.count == 0 ? cli_image_failures(image) : json_array());
    return found->problems.count == 0 ? CLI_SUCCESS : CLI_FAILURE;
}

static int run(const cli_args *args)
{
    findings found = {args, {json_array(), 0}, {json_array(), 0}};
    tsink_image image;
    const int status = check(&found, &image);
    tsink_stored_free(&image);
    json_decref(found.problems.items);
    json_decref(found.warnings.items);
    return status;
}

const cli_command cli_check = {
    .name = "check",
    .summary = "Say whether an image is safe to read and to tile",
    .details = "FILE is an image or a bundle, stored or raw. Warnings do not fail the check;\n"
               "in a copy from a device, a failed launch is one.",
    .example = "check attention.img",
    .operands = {"FILE"},
    .options = {{CLI_BASE_OPTION}, {CLI_CONTEXT_OPTION}},
    .run = run,
};
