#include "layout/rebase/rebase.h"
#include "host/cli/run/images.h"
#include "host/cli/show/image_map.h"
#include "host/cli/text.h"

#include <string.h>

static void set_external(cli_session *session, const char *setting, const cli_map *map)
{
    const size_t length = strcspn(setting, "=");
    uint64_t address = 0;
    if (setting[length] != '=' || !cli_parse_word(setting + length + 1, &address)) {
        cli_misuse(session->args->command, "--set: '%s' is not like 'table word 0=0x1000'",
                   setting);
    }
    for (uint64_t i = 0; i < map->external_count; i++) {
        const char *name = map->externals[i].name;
        if (strncmp(name, setting, length) == 0 && name[length] == '\0') {
            map->externals[i].address = address;
            return;
        }
    }
    CLI_QUIT(session, "no external address is named '%.*s'; 'tilesink inspect' lists them",
             (int)length, setting);
}

static int run(const cli_args *args)
{
    cli_session session;
    cli_session_open_images(&session, args);
    tsink_image *image = session.inputs;
    const cli_map map = cli_map_make(image, &session.pool);
    const char *setting = NULL;
    for (size_t i = 0; (setting = cli_text_at(args, "--set", i)) != NULL; i++) {
        set_external(&session, setting, &map);
    }
    cli_must(&session, tsink_image_relocate(image, cli_number(args, "--to", 0), map.externals,
                                            map.external_count, &session.error));
    if (cli_store_image(&session, image) && !args->json) {
        cli_map_print_externals(&map);
    }
    return cli_session_close(&session);
}

const cli_command cli_rebase = {
    .name = "rebase",
    .summary = "Move an image to another device address",
    .details = "External addresses stay unless --set changes them. An image of CANN's moves by a\n"
               "multiple of 128 and stays without a header.",
    .example = "rebase attention.img --to 0x200000000 -o moved.img",
    .operands = {"FILE"},
    .options = {{"--to", "ADDR", "the new base", .required = true, .most = UINT64_MAX},
                {"--output", "OUT", "the file to write, which may be FILE", "-o", .required = true},
                {"--raw", .help = "write the bytes as they are, without gzip"},
                {"--set", "NAME=ADDR", .help = "change an external address; may be repeated"},
                {CLI_BASE_OPTION},
                {CLI_CONTEXT_OPTION}},
    .run = run,
};
