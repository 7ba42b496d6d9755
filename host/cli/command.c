#include "host/cli/command.h"

#include "host/cli/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const cli_option json_option = {.name = "--json", .help = "print one JSON object"};
static const cli_option help_option = {.name = "--help", .alias = "-h", .help = "print this help"};

int cli_fail(const char *path, const tsink_error *error)
{
    cli_print(stderr, "tilesink: %s%s%s\n", path != NULL ? path : "", path != NULL ? ": " : "",
              error->message);
    return CLI_FAILURE;
}

void cli_misuse(const cli_command *command, const char *format, ...)
{
    tsink_error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    cli_fail(command != NULL ? command->name : NULL, &error);
    fprintf(stderr, "Try 'tilesink %s%s--help'.\n", command != NULL ? command->name : "",
            command != NULL ? " " : "");
    exit(CLI_USAGE); /* NOLINT(concurrency-mt-unsafe): the command has one thread. */
}

/* The command's own options, then the common ones; null past the last. */
static const cli_option *option_at(const cli_command *command, size_t index)
{
    size_t own = 0;
    while (own < CLI_MAX_OPTIONS && command->options[own].name != NULL) {
        own++;
    }
    if (index < own) {
        return &command->options[index];
    }
    const cli_option *const common[] = {&json_option, &help_option, NULL};
    return common[index - own];
}

static void print_help(const cli_command *command)
{
    const cli_option *option = NULL;
    printf("Usage: tilesink %s", command->name);
    for (size_t i = 0; i < CLI_MAX_OPERANDS && command->operands[i] != NULL; i++) {
        printf(" %s", command->operands[i]);
    }
    for (size_t i = 0; (option = option_at(command, i)) != NULL; i++) {
        if (option->required) {
            printf(" %s %s", option->alias != NULL ? option->alias : option->name, option->value);
        }
    }
    printf(" [OPTION]...\n\n%s.\n", command->summary);
    if (command->details != NULL) {
        puts(command->details);
    }
    puts("\nOptions:");
    for (size_t i = 0; (option = option_at(command, i)) != NULL; i++) {
        char spelling[64];
        snprintf(spelling, sizeof spelling, "%s%s%s %s", option->alias != NULL ? option->alias : "",
                 option->alias != NULL ? ", " : "    ", option->name,
                 option->value != NULL ? option->value : "");
        printf("  %-22s %s\n", spelling, option->help);
    }
    printf("\nExample:\n  tilesink %s\n", command->example);
}

static const cli_option *find_option(const cli_command *command, const char *word)
{
    const size_t length = strcspn(word, "=");
    const cli_option *option = NULL;
    for (size_t i = 0; (option = option_at(command, i)) != NULL; i++) {
        if ((strlen(option->name) == length && strncmp(option->name, word, length) == 0) ||
            (option->alias != NULL && strcmp(option->alias, word) == 0)) {
            break;
        }
    }
    return option;
}

/* Takes the option at words[*at], and its value, which follows '=' or is the next word. */
static void take_option(cli_args *args, int count, char *const *words, int *at)
{
    const cli_command *command = args->command;
    const char *word = words[*at];
    const cli_option *option = find_option(command, word);
    if (option == NULL) {
        cli_misuse(command, "unknown option '%s'", word);
    }
    if (args->given_count == CLI_MAX_GIVEN) {
        cli_misuse(command, "more than %d options", CLI_MAX_GIVEN);
    }
    struct cli_given *given = &args->given[args->given_count++];
    const char *equals = strchr(word, '=');
    given->option = option;
    if (option->value == NULL) {
        if (equals != NULL) {
            cli_misuse(command, "%s takes no value", option->name);
        }
        return;
    }
    if (equals != NULL) {
        given->text = equals + 1;
    } else if (*at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0) {
        given->text = words[++*at];
    }
    if (given->text == NULL || given->text[0] == '\0') {
        cli_misuse(command, "%s needs a value: %s", option->name, option->value);
    }
    if (strcmp(given->text, "-") == 0) {
        cli_misuse(command, "%s does not take '-'; for a pipe, write /dev/stdin or /dev/stdout",
                   option->name);
    }
    if (option->most != 0 && !cli_parse_word(given->text, &given->number)) {
        cli_misuse(command, "%s: '%s' is not a 64-bit whole number, such as 4096 or 0x1000",
                   option->name, given->text);
    }
    if (option->most != 0 && (given->number < option->least || given->number > option->most)) {
        cli_misuse(command, "%s: %s is outside %" PRIu64 " to %" PRIu64, option->name, given->text,
                   option->least, option->most);
    }
}

static void check_complete(const cli_args *args)
{
    const cli_command *command = args->command;
    for (size_t i = 0; i < CLI_MAX_OPERANDS; i++) {
        if (command->operands[i] != NULL && args->operands[i] == NULL) {
            cli_misuse(command, "%s is missing", command->operands[i]);
        }
    }
    const cli_option *option = NULL;
    for (size_t i = 0; (option = option_at(command, i)) != NULL; i++) {
        if (option->required && !cli_has(args, option->name)) {
            cli_misuse(command, "%s %s is missing",
                       option->alias != NULL ? option->alias : option->name, option->value);
        }
    }
}

int cli_execute(const cli_command *command, int count, char *const *words)
{
    cli_args args = {.command = command};
    size_t operands = 0;
    bool takes_options = true;
    for (int at = 0; at < count; at++) {
        const char *word = words[at];
        if (takes_options && strcmp(word, "--") == 0) {
            takes_options = false;
        } else if (takes_options && word[0] == '-' && word[1] != '\0') {
            take_option(&args, count, words, &at);
        } else if (operands < CLI_MAX_OPERANDS && command->operands[operands] != NULL) {
            args.operands[operands++] = strcmp(word, "-") == 0 ? "/dev/stdin" : word;
        } else {
            cli_misuse(command, "unexpected argument '%s'", word);
        }
    }
    if (cli_has(&args, help_option.name)) {
        print_help(command);
        return CLI_SUCCESS;
    }
    args.json = cli_has(&args, json_option.name);
    check_complete(&args);
    return command->run(&args);
}

static const struct cli_given *last_given(const cli_args *args, const char *name)
{
    for (size_t i = args->given_count; i-- > 0;) {
        if (strcmp(args->given[i].option->name, name) == 0) {
            return &args->given[i];
        }
    }
    return NULL;
}

bool cli_has(const cli_args *args, const char *name)
{
    return last_given(args, name) != NULL;
}

const char *cli_text(const cli_args *args, const char *name, const char *otherwise)
{
    const struct cli_given *given = last_given(args, name);
    return given != NULL ? given->text : otherwise;
}

uint64_t cli_number(const cli_args *args, const char *name, uint64_t otherwise)
{
    const struct cli_given *given = last_given(args, name);
    return given != NULL ? given->number : otherwise;
}

const char *cli_text_at(const cli_args *args, const char *name, size_t index)
{
    for (size_t i = 0; i < args->given_count; i++) {
        if (strcmp(args->given[i].option->name, name) == 0 && index-- == 0) {
            return args->given[i].text;
        }
    }
    return NULL;
}

/* Whether writing to `a`, which may be null, would overwrite `b` or mix with it. */
static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return a != NULL && stat(a, &first) == 0 && stat(b, &second) == 0 && !S_ISCHR(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

const char *cli_output_path(const cli_args *args, const char *name, const char *what)
{
    const char *path = cli_text(args, name, NULL);
    if (is_same_file(path, args->operands[0])) {
        cli_misuse(args->command, "%s would overwrite the %s, %s", name, what, args->operands[0]);
    }
    return path;
}

bool cli_is_stdout(const char *path)
{
    return is_same_file(path, "/dev/stdout");
}
