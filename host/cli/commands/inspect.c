#include "host/cli/run/images.h"
#include "host/cli/show/image_map.h"
#include "host/cli/show/report.h"

#include <inttypes.h>

static void print_text(const tsink_image *image, const cli_map *map)
{
    cli_map_summarise(stdout, map);
    putchar('\n');
    cli_print_failures(cli_image_failures(image));
    cli_items_print(image);
    printf("\n%10s  %10s  %s\n", "offset", "bytes", "part");
    for (size_t i = 0; i < map->row_count; i++) {
        const cli_span *row = &map->rows[i];
        printf("%10" PRIu64 "  %10" PRIu64 "  %s\n", row->offset, row->bytes, row->name);
    }
    printf("\n%10s  %10s  %s\n", "share", "bytes", "use");
    for (cli_use use = 0; use < CLI_USE_COUNT; use++) {
        printf("%9.1f%%  %10" PRIu64 "  %s\n",
               100.0 * (double)map->use_bytes[use] / (double)map->walk.bytes, map->use_bytes[use],
               cli_use_names[use]);
    }
    cli_map_print_externals(map);
}

/* The names of parts are the library's own, and need no escaping. */
static void print_json(const tsink_image *image, const cli_map *map)
{
    putchar('{');
    cli_items_print_json(image);
    json_t *failures = cli_image_failures(image);
    fputs(", \"failure_messages\": ", stdout);
    json_dumpf(failures, stdout, JSON_ENSURE_ASCII);
    json_decref(failures);
    printf(", \"base\": \"0x%" PRIx64 "\", \"total_bytes\": %" PRIu64 ", \"upload_bytes\": %" PRIu64
           ", \"map\": [",
           map->walk.base, map->walk.bytes, map->upload_bytes);
    for (size_t i = 0; i < map->part_count; i++) {
        const cli_span *part = &map->parts[i];
        printf("%s{\"offset\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"name\": \"%s\"}",
               i != 0 ? ", " : "", part->offset, part->bytes, part->name);
    }
    fputs("], \"pointers\": [", stdout);
    for (size_t i = 0; i < map->pointer_count; i++) {
        printf("%s{\"offset\": %" PRIu64 ", \"target\": %" PRIu64 "}", i != 0 ? ", " : "",
               map->pointers[i].offset, map->pointers[i].target);
    }
    fputs("], \"externals\": [", stdout);
    for (uint64_t i = 0; i < map->external_count; i++) {
        const tsink_external *external = &map->externals[i];
        printf("%s{\"offset\": %" PRIu64 ", \"address\": \"0x%" PRIx64 "\", \"name\": \"%s\"}",
               i != 0 ? ", " : "", external->offset, external->address, external->name);
    }
    puts("]}");
}

static int run(const cli_args *args)
{
    const char *svg = cli_output_path(args, "--svg", "image");
    const bool is_piped = cli_is_stdout(svg);
    cli_session session;
    cli_session_open_images(&session, args);
    const cli_map map = cli_map_make(session.inputs, &session.pool);
    if (svg != NULL) {
        session.path = svg;
        cli_must(&session, cli_map_save_svg(&map, svg, &session.error));
    }
    if (!is_piped) {
        (args->json ? print_json : print_text)(session.inputs, &map);
    }
    return cli_session_close(&session);
}

const cli_command cli_inspect = {
    .name = "inspect",
    .summary = "Print what a tiling function would see, and where the bytes go",
    .details = "Long lists and data are cut short, but not with --json.",
    .example = "inspect attention.img --svg map.svg",
    .operands = {"FILE"},
    .options = {{"--svg", "OUT", .help = "also draw the map, with its pointers"},
                {CLI_BASE_OPTION},
                {CLI_CONTEXT_OPTION}},
    .run = run,
};
