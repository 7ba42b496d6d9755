/* A subcommand: host/cli/commands/NAME.c defines `const cli_command cli_NAME`. */
#ifndef TSINK_HOST_CLI_COMMAND_H
#define TSINK_HOST_CLI_COMMAND_H

#include "shared/port.h"
#include "shared/status.h"

enum {
    CLI_SUCCESS = 0,
    CLI_FAILURE = 1, /* The input was refused, or a check or a tiling failed. */
    CLI_USAGE = 2
};

#define CLI_MAX_OPERANDS 2
#define CLI_MAX_OPTIONS 12
#define CLI_MAX_GIVEN 64

typedef struct cli_option {
    const char *name;  /* Such as "--base". */
    const char *value; /* What the help calls its value, such as "ADDR"; null for a flag. */
    const char *help;
    const char *alias; /* Such as "-o". */
    bool required;
    uint64_t least;
    uint64_t most; /* Not 0: the value is a number from `least` to `most`, decimal or 0x. */
} cli_option;

typedef struct cli_args cli_args;

/* Every command also takes --json and --help. */
typedef struct cli_command {
    const char *name;
    const char *summary;                    /* One line, without a full stop. */
    const char *details;                    /* More lines for its own help; may be null. */
    const char *example;                    /* What follows "tilesink "; required. */
    const char *operands[CLI_MAX_OPERANDS]; /* Such as "CASE". All are required. */
    cli_option options[CLI_MAX_OPTIONS];
    int (*run)(const cli_args *args); /* Returns the exit status. */
} cli_command;

struct cli_args {
    const cli_command *command;
    const char *operands[CLI_MAX_OPERANDS];
    bool json;
    size_t given_count;
    struct cli_given {
        const cli_option *option;
        const char *text;
        uint64_t number;
    } given[CLI_MAX_GIVEN];
};

/* Options are asked for by name. Where one is given twice, the last counts. */
bool cli_has(const cli_args *args, const char *name);
const char *cli_text(const cli_args *args, const char *name, const char *otherwise);
uint64_t cli_number(const cli_args *args, const char *name, uint64_t otherwise);
/* For an option that may be repeated; null past the last. */
const char *cli_text_at(const cli_args *args, const char *name, size_t index);

/* The file that an option names for writing, or null. It may not be the operand, which is `what`.
 */
const char *cli_output_path(const cli_args *args, const char *name, const char *what);

/* Whether that file, which may be null, takes the place of the report. */
bool cli_is_stdout(const char *path);

/* Parses the words after the command's name and runs it, or prints its help. */
int cli_execute(const cli_command *command, int count, char *const *words);

/* Prints one escaped line on standard error and returns CLI_FAILURE. `path` may be null. */
int cli_fail(const char *path, const tsink_error *error);

/* Does the same, points to the help, and ends the command with CLI_USAGE. */
__attribute__((format(printf, 2, 3))) _Noreturn void cli_misuse(const cli_command *command,
                                                                const char *format, ...);

#endif
