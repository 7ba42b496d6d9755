#include "host/cli/command.h"
#include "host/cli/json.h"
#include "host/cli/pool.h"
#include "layout/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(name) extern const cli_command cli_##name;
TSINK_COMMANDS(DECLARE)

#define LIST(name) &cli_##name,
static const cli_command *const commands[] = {TSINK_COMMANDS(LIST) NULL};

static void print_help(FILE *stream)
{
    fputs("Usage: tilesink COMMAND [OPTION]...\n\n"
          "Packs an operator's tiling context into one image and tiles it on the device.\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; commands[i] != NULL; i++) {
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\nExamples:\n", stream);
    for (size_t i = 0; commands[i] != NULL; i++) {
        fprintf(stream, "  tilesink %s\n", commands[i]->example);
    }
    fputs("\n'tilesink COMMAND --help' lists a command's options. Each takes --json.\n"
          "Exit status: 0 success, 1 refused input or a failed check or tiling, 2 wrong usage.\n",
          stream);
}

static int execute(const char *name, int count, char *const *words)
{
    for (size_t i = 0; commands[i] != NULL; i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            return cli_execute(commands[i], count, words);
        }
    }
    cli_misuse(NULL, "unknown %s '%s'", name[0] == '-' ? "option" : "command", name);
}

static int dispatch(int count, char *const *words)
{
    if (count < 2) {
        print_help(stderr);
        return CLI_USAGE;
    }
    const char *first = words[1];
    if (strcmp(first, "--version") == 0) {
        puts("tilesink " TSINK_VERSION_STRING);
        return CLI_SUCCESS;
    }
    if (strcmp(first, "--help") != 0 && strcmp(first, "-h") != 0 && strcmp(first, "help") != 0) {
        return execute(first, count - 2, words + 2);
    }
    if (count > 2) {
        return execute(words[2], 1, (char *[]){"--help"});
    }
    print_help(stdout);
    return CLI_SUCCESS;
}

int main(int argc, char **argv)
{
    json_set_alloc_funcs(cli_allocate, free);
    const int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        tsink_error error;
        tsink_error_set(&error, TSINK_ERR_IO, "cannot write: %s", strerror(errno));
        return cli_fail("standard output", &error);
    }
    return status;
}
