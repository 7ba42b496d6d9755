#include "host/operators/platform_file.h"

#include "host/base/file.h"
#include "host/base/memory.h"

#include <ini.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    AI_CORES,
    CUBE_CORES,
    VECTOR_CORES,
    AI_CPU_CORES,
    L2,
    UB,
    L1,
    L0_A,
    L0_B,
    L0_C,
    CORE_TYPES,
    KEY_COUNT,
    MAX_FILE_BYTES = 1 << 24 /* CANN's files have tens of kilobytes. */
};

static const struct {
    const char *section;
    const char *name;
} keys[KEY_COUNT] = {
    [AI_CORES] = {"SoCInfo", "ai_core_cnt"},
    [CUBE_CORES] = {"SoCInfo", "cube_core_cnt"},
    [VECTOR_CORES] = {"SoCInfo", "vector_core_cnt"},
    [AI_CPU_CORES] = {"SoCInfo", "ai_cpu_cnt"},
    [L2] = {"SoCInfo", "l2_size"},
    [UB] = {"AICoreSpec", "ub_size"},
    [L1] = {"AICoreSpec", "l1_size"},
    [L0_A] = {"AICoreSpec", "l0_a_size"},
    [L0_B] = {"AICoreSpec", "l0_b_size"},
    [L0_C] = {"AICoreSpec", "l0_c_size"},
    [CORE_TYPES] = {"SoCInfo", "core_type_list"},
};

/* The text of a file that was loaded. */
typedef struct kept_text {
    struct kept_text *next;
    char text[];
} kept_text;

typedef struct reader {
    const char *rest;
    int line;
    bool line_was_cut;
    uint64_t values[KEY_COUNT];
    int lines[KEY_COUNT]; /* 0 for a key that has no value. */
    tsink_error failure;  /* Of `line`: reading stops there. */
} reader;

/* Drops a byte order mark and makes every line end a line feed. */
static void tidy_lines(char *text)
{
    size_t length = 0;
    for (size_t i = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; text[i] != '\0'; i++) {
        if (text[i] != '\r' || text[i + 1] != '\n') {
            text[length++] = (char)(text[i] == '\r' ? '\n' : text[i]);
        }
    }
    text[length] = '\0';
}

/* Records are copied freely, so nobody can own their text: each distinct one stays until the
 * process ends, and so outlives the caller's allocator. Null when out of memory. */
static const char *keep(const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static kept_text *first;
    const size_t length = strlen(text);
    pthread_mutex_lock(&lock);
    kept_text *kept = first;
    while (kept != NULL && strcmp(kept->text, text) != 0) {
        kept = kept->next;
    }
    if (kept == NULL && (kept = malloc(sizeof *kept + length + 1)) != NULL) {
        memcpy(kept->text, text, length + 1);
        kept->next = first;
        first = kept;
    }
    pthread_mutex_unlock(&lock);
    return kept != NULL ? kept->text : NULL;
}

/* inih ends a value at a ; after a blank, but not at a #. */
static size_t before_note(const char *line, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        if (line[i] == '#' && (line[i - 1] == ' ' || line[i - 1] == '\t')) {
            return i;
        }
    }
    return length;
}

/* Hands inih whole lines, without changing its process-wide settings: it would take the tail of a
 * long line for a new line, and an indented line for the rest of the value before it. */
static char *next_line(char *line, int room, void *stream)
{
    reader *in = stream;
    if (in->failure.status != TSINK_OK || in->rest[0] == '\0') {
        return NULL;
    }
    const char *start = in->rest + strspn(in->rest, " \t");
    const size_t end = strcspn(start, "\n");
    const size_t length = before_note(start, end);
    const size_t taken = length < (size_t)room ? length : (size_t)room - 1;
    memcpy(line, start, taken);
    line[taken] = '\0';
    in->line++;
    in->line_was_cut = taken + strspn(start + taken, " \t") < length;
    in->rest = start + end + (start[end] == '\n');
    return line;
}

static bool lists_separate_cores(const char *list)
{
    const char *wanted = "CubeCore,VectorCore";
    for (; *list != '\0'; list++) {
        if (*list != ' ' && *list != *wanted++) {
            return false;
        }
    }
    return *wanted == '\0';
}

static tsink_status parse_number(int key, const char *text, uint64_t *out_value, tsink_error *error)
{
    const uint64_t limit = key <= AI_CPU_CORES ? TSINK_MAX_BLOCK_DIM : INT64_MAX;
    if (text[strspn(text, "0123456789")] != '\0') {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "%s is \"%.64s\", not a decimal whole number",
                          keys[key].name, text);
    }
    *out_value = strtoull(text, NULL, 10);
    if (*out_value > limit) {
        return TSINK_FAIL(error, TSINK_ERR_LIMIT, "%s is %.64s; the limit is %" PRIu64,
                          keys[key].name, text, limit);
    }
    return TSINK_OK;
}

/* inih keeps the blanks inside a heading's brackets. */
static bool is_section(const char *heading, const char *wanted)
{
    const size_t length = strlen(wanted);
    heading += strspn(heading, " \t");
    return strncasecmp(heading, wanted, length) == 0 &&
           heading[length + strspn(heading + length, " \t")] == '\0';
}

static int take_pair(void *user, const char *section, const char *name, const char *text)
{
    reader *in = user;
    for (int key = 0; key < KEY_COUNT && text[0] != '\0'; key++) {
        if (!is_section(section, keys[key].section) || strcasecmp(name, keys[key].name) != 0) {
            continue;
        }
        if (in->lines[key] != 0) {
            tsink_error_set(&in->failure, TSINK_ERR_INVALID, "%s was already given on line %d",
                            name, in->lines[key]);
        } else if (in->line_was_cut) {
            tsink_error_set(&in->failure, TSINK_ERR_LIMIT, "the line of %s exceeds %d bytes", name,
                            INI_MAX_LINE - 1);
        } else if (key == CORE_TYPES) {
            in->values[key] = lists_separate_cores(text);
        } else {
            parse_number(key, text, &in->values[key], &in->failure);
        }
        in->lines[key] = in->line;
    }
    return 1;
}

static tsink_status check_cores(const reader *in, int key, tsink_error *error)
{
    return TSINK_REQUIRE(in->values[key] != 0, error, TSINK_ERR_INVALID,
                         "%s of [SoCInfo] is %s; it must be in 1 to %d", keys[key].name,
                         in->lines[key] != 0 ? "0" : "missing", TSINK_MAX_BLOCK_DIM);
}

static uint64_t value_or(const reader *in, int key, uint64_t missing)
{
    return in->lines[key] != 0 ? in->values[key] : missing;
}

static tsink_status make_platform(const reader *in, const char *text, tsink_platform *out_platform,
                                  tsink_error *error)
{
    const int cube = in->values[CORE_TYPES] != 0 ? CUBE_CORES : AI_CORES;
    const int vector = in->values[CORE_TYPES] != 0 ? VECTOR_CORES : AI_CORES;
    tsink_platform usual;
    const tsink_status status =
        TSINK_STEPS(check_cores(in, cube, error), check_cores(in, vector, error),
                    tsink_platform_find(TSINK_DEFAULT_PLATFORM, &usual, error));
    if (status != TSINK_OK) {
        return status;
    }
    const char *source = keep(text);
    if (source == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    *out_platform = (tsink_platform){
        .magic = TSINK_PLATFORM_MAGIC,
        .cube_cores = (uint32_t)in->values[cube],
        .vector_cores = (uint32_t)in->values[vector],
        .ai_cores = (uint32_t)value_or(in, AI_CORES, in->values[cube]),
        .ai_cpu_cores = (uint32_t)value_or(in, AI_CPU_CORES, usual.ai_cpu_cores),
        .ub_size = value_or(in, UB, usual.ub_size),
        .l1_size = value_or(in, L1, usual.l1_size),
        .l0_a_size = value_or(in, L0_A, usual.l0_a_size),
        .l0_b_size = value_or(in, L0_B, usual.l0_b_size),
        .l0_c_size = value_or(in, L0_C, usual.l0_c_size),
        .l2_size = value_or(in, L2, usual.l2_size),
        .source = TSINK_ADDRESS(source),
    };
    return TSINK_OK;
}

/* *out_line is set if one line is at fault. */
static tsink_status read_text(char *text, size_t bytes, tsink_platform *out_platform, int *out_line,
                              tsink_error *error)
{
    if (bytes > MAX_FILE_BYTES) {
        return TSINK_FAIL(error, TSINK_ERR_LIMIT, "it has %zu bytes; the limit is %d", bytes,
                          MAX_FILE_BYTES);
    }
    if (strlen(text) != bytes) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "a NUL byte: the file is binary or UTF-16; save it as UTF-8");
    }
    tidy_lines(text);
    reader in = {.rest = text};
    *out_line = ini_parse_stream(next_line, &in, take_pair, &in);
    if (*out_line > 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the line is no [section], key=value or # comment");
    }
    if (in.failure.status != TSINK_OK) {
        *out_line = in.line;
        return TSINK_FAIL(error, in.failure.status, "%s", in.failure.message);
    }
    return *out_line < 0 ? TSINK_OUT_OF_MEMORY(error)
                         : make_platform(&in, text, out_platform, error);
}

tsink_status tsink_platform_load(const char *path, tsink_platform *out_platform, tsink_error *error)
{
    if (path == NULL || out_platform == NULL) {
        return TSINK_NULL_ARGUMENT(error,
                                   path == NULL ? "the platform file's path" : "out_platform");
    }
    uint8_t *data = NULL;
    size_t bytes = 0;
    int line = 0;
    const tsink_status status =
        TSINK_STEPS(tsink_file_read(path, &data, &bytes, error),
                    read_text((char *)data, bytes, out_platform, &line, error));
    if (status != TSINK_OK) {
        tsink_error_prefix(error, line > 0 ? "%.256s:%d: " : "%.256s: ", path, line);
    }
    tsink_free(data);
    return status;
}
