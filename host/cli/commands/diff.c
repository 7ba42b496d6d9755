#include "host/cli/json.h"
#include "host/cli/run/images.h"
#include "host/cli/text.h"
#include "layout/inspect/inspect.h"

#include <inttypes.h>

typedef struct listing {
    json_t *items; /* Null without --json. */
    uint64_t count;
} listing;

static void take_difference(void *user, const char *path, const char *first, const char *second)
{
    listing *list = user;
    if (list->count++ >= CLI_MAX_LISTED) {
        return;
    }
    if (list->items != NULL) {
        json_array_append_new(list->items,
                              json_pack("{ss so so}", "path", path, "first", cli_json_text(first),
                                        "second", cli_json_text(second)));
    } else {
        cli_print(stdout, "%s: %s != %s\n", path, first, second);
    }
}

static int run(const cli_args *args)
{
    cli_session session;
    cli_session_open_images(&session, args);
    listing list = {args->json ? json_array() : NULL, 0};
    uint64_t count = 0;
    tsink_image_diff(&session.inputs[0], &session.inputs[1], take_difference, &list, &count, NULL);
    cli_session_close(&session);
    if (args->json) {
        cli_json_print(json_pack("{sb so so}", "equal", count == 0, "differences", list.items,
                                 "difference_count", cli_json_count(count)));
    } else if (count == 0) {
        puts("equal");
    } else if (count > CLI_MAX_LISTED) {
        printf("and %" PRIu64 " more\n", count - CLI_MAX_LISTED);
    }
    return count == 0 ? CLI_SUCCESS : CLI_FAILURE;
}

const cli_command cli_diff = {
    .name = "diff",
    .summary = "Compare two images by meaning",
    .details = "Base and packing do not count. The exit status is 1 if they differ.\n"
               "For two images of CANN's, give --base and --context twice, A's first.",
    .example = "diff attention.img moved.img",
    .operands = {"A", "B"},
    .options = {{CLI_BASE_OPTION}, {CLI_CONTEXT_OPTION}},
    .run = run,
};
