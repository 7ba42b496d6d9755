#include "host/cli/read/trace.h"

#include "host/base/memory.h"
#include "host/cli/pool.h"
#include "host/cli/text.h"
#include "host/instance/stored.h"

#include <csv.h>
#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLUMNS = 2,
    NAMINGS = 4,
    CELL_BYTES = 48,
    HEADER_LINES = 100
};

/* Ours and Azure's; Mooncake's and Bailian's; Vidur's; BurstGPT's. An earlier name wins. */
static const char *const names[NAMINGS][COLUMNS] = {{"context_tokens", "generated_tokens"},
                                                    {"input_length", "output_length"},
                                                    {"num_prefill_tokens", "num_decode_tokens"},
                                                    {"request_tokens", "response_tokens"}};
#define NAMES_TEXT                                                                             \
    "context_tokens and generated_tokens, input_length and output_length, num_prefill_tokens " \
    "and num_decode_tokens, or Request tokens and Response tokens"
#define NO_COUNT "is not a whole number from 0 to 4294967295"

typedef struct table_row {
    size_t cells;
    size_t filled_cells;               /* Up to the last that is not empty. */
    size_t named_at[NAMINGS][COLUMNS]; /* The cell, counted from 1, that holds each name. */
    const char *repeated_names[NAMINGS];
    bool starts_with_hash;
    bool is_remark; /* A comment, or a spreadsheet's sums. */
    char values[COLUMNS][CELL_BYTES];
} table_row;

typedef struct trace_reader {
    cli_trace *trace;
    tsink_error *error;
    tsink_status status;
    char separator;
    size_t line;
    size_t row_line; /* Where the row began: a quoted cell can span lines. */
    size_t naming;
    table_row header; /* No cells until it is found. */
    table_row row;
} trace_reader;

/* Compares the letters only, so that Azure's ContextTokens is context_tokens too. */
static bool is_name(const char *cell, const char *name)
{
    for (;; cell++, name++) {
        cell += strspn(cell, " _-.\t\r\n#");
        name += strspn(name, "_");
        if (tolower((unsigned char)*cell) != *name || *name == '\0') {
            return *cell == '\0' && *name == '\0';
        }
    }
}

static void take_cell(void *data, size_t bytes, void *user)
{
    trace_reader *reader = user;
    table_row *row = &reader->row;
    const char *cell = data;
    if (row->cells++ == 0) {
        row->starts_with_hash = cell[0] == '#';
        row->is_remark = strncmp(cell, "# ", 2) == 0 || is_name(cell, "total") ||
                         is_name(cell, "totals") || is_name(cell, "grand_total") ||
                         is_name(cell, "sum");
    }
    if (strspn(cell, " \t") < bytes) {
        row->filled_cells = row->cells;
    }
    for (size_t column = 0; column < COLUMNS; column++) {
        for (size_t naming = 0; naming < NAMINGS && !isdigit((unsigned char)cell[0]); naming++) {
            size_t *named_at = &row->named_at[naming][column];
            if (is_name(cell, names[naming][column])) {
                row->repeated_names[naming] =
                    *named_at ? names[naming][column] : row->repeated_names[naming];
                *named_at = row->cells;
            }
        }
        if (reader->header.named_at[reader->naming][column] == row->cells) {
            /* A cell that is cut short ends in dots, and so is no number. */
            char *value = row->values[column];
            const size_t room = CELL_BYTES - sizeof "...";
            stpcpy(mempcpy(value, cell, bytes < room ? bytes : room), bytes > room ? "..." : "");
        }
    }
}

/* The length of a mark between groups of three digits that starts `text`, or 0. A comma is one
 * where it also separates the cells, and so cannot be the decimal mark. */
static size_t group_mark(const char *text, char separator)
{
    static const char *const marks[] = {",", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    for (size_t i = separator == ',' ? 0 : 1; i < sizeof marks / sizeof *marks; i++) {
        const size_t length = strlen(marks[i]);
        if (strncmp(text, marks[i], length) == 0 && strspn(text + length, "0123456789") == 3) {
            return length;
        }
    }
    return 0;
}

static bool is_count(double number)
{
    return number == trunc(number) && number >= 0 && number <= UINT32_MAX;
}

/* Takes what spreadsheets make of a count: 1021, 1021.0, 1 021 or 1.021E+03. Returns the trouble,
 * or null. */
static const char *parse_count(const char *cell, char separator, uint32_t *out_count)
{
    char plain[CELL_BYTES];
    size_t length = 0;
    for (const char *at = cell + strspn(cell, " \t"); *at != '\0'; at++) {
        at += length != 0 ? group_mark(at, separator) : 0;
        plain[length++] = (char)(*at == ',' ? '.' : *at);
    }
    plain[length] = '\0';
    const size_t whole_digits = strspn(plain, "0123456789");
    if (whole_digits - 1 < 3 && plain[whole_digits] == '.' && length == whole_digits + 4 &&
        strspn(plain + whole_digits + 1, "0123456789") == 3) {
        return "is ambiguous, as its mark may stand for thousands or for decimals; write plain "
               "digits";
    }
    char *end = NULL;
    const double count = strtod(plain, &end);
    if (end == plain || end[strspn(end, " \t")] != '\0' || !is_count(count)) {
        return NO_COUNT;
    }
    *out_count = (uint32_t)count;
    return NULL;
}

static void add_request(cli_trace *trace, const uint32_t *counts)
{
    trace->requests = cli_need(
        tsink_grow(trace->requests, &trace->capacity, trace->count + 1, sizeof(cli_request)));
    trace->requests[trace->count++] = (cli_request){counts[0], counts[1]};
}

static tsink_status add_row(trace_reader *reader)
{
    const table_row *row = &reader->row;
    uint32_t counts[COLUMNS];
    if (row->filled_cells > reader->header.cells) {
        return TSINK_FAIL(reader->error, TSINK_ERR_INVALID,
                          "line %zu has %zu cells, but the header has %zu", reader->row_line,
                          row->filled_cells, reader->header.cells);
    }
    for (size_t column = 0; column < COLUMNS; column++) {
        const char *cell = row->values[column];
        if (cell[0] == '\0') {
            return TSINK_FAIL(reader->error, TSINK_ERR_INVALID, "line %zu has no %s",
                              reader->row_line, names[reader->naming][column]);
        }
        const char *trouble = parse_count(cell, reader->separator, &counts[column]);
        if (trouble != NULL) {
            return TSINK_FAIL(reader->error, TSINK_ERR_INVALID, "line %zu: %s \"%s\" %s",
                              reader->row_line, names[reader->naming][column], cell, trouble);
        }
    }
    add_request(reader->trace, counts);
    return TSINK_OK;
}

static tsink_status judge_row(trace_reader *reader)
{
    const table_row *row = &reader->row;
    for (size_t naming = 0; naming < NAMINGS; naming++) {
        if (row->named_at[naming][0] != 0 && row->named_at[naming][1] != 0) {
            reader->header = *row; /* Joined files repeat it. */
            reader->naming = naming;
            return row->repeated_names[naming] == NULL
                       ? TSINK_OK
                       : TSINK_FAIL(reader->error, TSINK_ERR_INVALID, "line %zu has two columns %s",
                                    reader->row_line, row->repeated_names[naming]);
        }
    }
    /* A bare # before more cells is data: #DIV/0! or a request's number. */
    const bool is_request = reader->header.cells != 0 && !row->is_remark &&
                            row->filled_cells > (row->starts_with_hash ? 1 : 0);
    return is_request ? add_row(reader) : TSINK_OK;
}

static void take_row(int terminator, void *user)
{
    trace_reader *reader = user;
    (void)terminator;
    if (reader->status == TSINK_OK) {
        reader->status = judge_row(reader);
    }
    reader->row = (table_row){0};
    reader->row_line = 0;
}

/* With its end, which is LF, CR or both. */
static size_t line_bytes(const char *text, size_t bytes)
{
    size_t length = 0;
    while (length < bytes && text[length] != '\n' && text[length] != '\r') {
        length++;
    }
    length += length < bytes && text[length] == '\r';
    return length + (length < bytes && text[length] == '\n');
}

/* Feeds libcsv a line at a time, since it counts no lines and a callback cannot stop it. */
static void read_table(trace_reader *reader, const char *text, size_t bytes)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)reader->separator);
    csv_set_blk_size(&parser, bytes / 16 + CELL_BYTES); /* Its buffer grows by fixed steps. */
    while (bytes != 0 && reader->status == TSINK_OK &&
           (reader->header.cells != 0 || reader->line < HEADER_LINES)) {
        const size_t length = line_bytes(text, bytes);
        reader->line++;
        reader->row_line = reader->row_line != 0 ? reader->row_line : reader->line;
        if (csv_parse(&parser, text, length, take_cell, take_row, reader) != length) {
            reader->status = TSINK_OUT_OF_MEMORY(reader->error);
        }
        text += length;
        bytes -= length;
    }
    /* Strict only now: a stray quote in a title is harmless, an open one swallows requests. */
    csv_set_opts(&parser, CSV_APPEND_NULL | CSV_STRICT | CSV_STRICT_FINI);
    if (reader->status == TSINK_OK && csv_fini(&parser, take_cell, take_row, reader) != 0 &&
        reader->header.cells != 0) {
        reader->status =
            TSINK_FAIL(reader->error, TSINK_ERR_INVALID,
                       "line %zu opens a quote that is never closed", reader->row_line);
    }
    csv_free(&parser);
}

/* The member whose key is a name of the column, or null. */
static void *find_member(json_t *object, size_t column)
{
    for (size_t naming = 0; naming < NAMINGS; naming++) {
        for (void *at = json_object_iter(object); at != NULL;
             at = json_object_iter_next(object, at)) {
            if (is_name(json_object_iter_key(at), names[naming][column])) {
                return at;
            }
        }
    }
    return NULL;
}

static tsink_status add_object(json_t *object, size_t line, cli_trace *trace, tsink_error *error)
{
    uint32_t counts[COLUMNS];
    for (size_t column = 0; column < COLUMNS; column++) {
        void *member = find_member(object, column);
        if (member == NULL) {
            return TSINK_FAIL(error, TSINK_ERR_INVALID,
                              "line %zu: a request needs the keys " NAMES_TEXT, line);
        }
        const json_t *value = json_object_iter_value(member);
        uint64_t word = UINT64_MAX;
        cli_parse_word(json_is_string(value) ? json_string_value(value) : "", &word);
        const double count = json_is_number(value) ? json_number_value(value) : (double)word;
        if (!is_count(count)) {
            char found[CELL_BYTES] = "";
            json_dumpb(value, found, sizeof found - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
            return TSINK_FAIL(error, TSINK_ERR_INVALID, "line %zu: %.40s %s " NO_COUNT, line,
                              json_object_iter_key(member), found);
        }
        counts[column] = (uint32_t)count;
    }
    add_request(trace, counts);
    return TSINK_OK;
}

/* What may stand between objects: space, a list's punctuation, or the rest of a comment's line. */
static size_t filler_bytes(const char *text, size_t bytes)
{
    return strchr("#/`", *text) != NULL ? line_bytes(text, bytes)
                                        : strchr(" \t\r\n[],", *text) != NULL;
}

/* JSON lines, or the same objects in a list. One is parsed at a time, to keep the memory small. */
static tsink_status read_objects(const char *text, size_t bytes, cli_trace *trace,
                                 tsink_error *error)
{
    tsink_status status = TSINK_OK;
    size_t line = 1;
    int64_t open_lists = 0;
    for (size_t at = 0, end = 0; status == TSINK_OK && at < bytes; at++) {
        line += text[at] == '\n';
        const size_t filler = at < end ? 0 : filler_bytes(text + at, bytes - at);
        open_lists += filler != 0 ? (text[at] == '[') - (text[at] == ']') : 0;
        end = filler != 0 ? at + filler : end;
        if (at < end) {
            continue;
        }
        json_error_t problem;
        json_t *object = json_loadb(
            text + at, bytes - at,
            JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &problem);
        status = object != NULL ? add_object(object, line, trace, error)
                                : TSINK_FAIL(error, TSINK_ERR_INVALID, "line %zu: invalid JSON: %s",
                                             line, problem.text);
        end = at + (size_t)problem.position;
        json_decref(object);
    }
    return status != TSINK_OK || open_lists == 0
               ? status
               : TSINK_FAIL(error, TSINK_ERR_INVALID,
                            "line %zu: the list's brackets do not match; is the file cut short?",
                            line);
}

tsink_status cli_trace_parse(const char *text, size_t bytes, cli_trace *out_trace,
                             tsink_error *error)
{
    *out_trace = (cli_trace){0};
    const tsink_status status = cli_start_text(&text, &bytes, error);
    if (status != TSINK_OK) {
        return status;
    }
    size_t start = 0;
    while (start < bytes && filler_bytes(text + start, bytes - start) != 0) {
        start += filler_bytes(text + start, bytes - start);
    }
    if (start < bytes && text[start] == '{') {
        return read_objects(text, bytes, out_trace, error);
    }
    for (const char *separator = ",;\t|"; *separator != '\0'; separator++) {
        trace_reader reader = {.trace = out_trace, .error = error, .separator = *separator};
        read_table(&reader, text, bytes);
        if (reader.status != TSINK_OK || out_trace->count != 0) {
            return reader.status;
        }
        if (reader.header.cells != 0) {
            return TSINK_FAIL(error, TSINK_ERR_INVALID, "no request follows the header");
        }
    }
    return TSINK_FAIL(error, TSINK_ERR_INVALID,
                      "no header in the first %d lines names the columns " NAMES_TEXT
                      ", separated by a comma, semicolon, tab or bar",
                      HEADER_LINES);
}

tsink_status cli_trace_load(const char *path, cli_trace *out_trace, tsink_error *error)
{
    tsink_image text;
    *out_trace = (cli_trace){0};
    tsink_status status = tsink_stored_read(path, &text, error);
    if (status == TSINK_OK) {
        status = cli_trace_parse(text.data, text.bytes, out_trace, error);
    }
    tsink_stored_free(&text);
    return status;
}

void cli_trace_release(cli_trace *trace)
{
    tsink_free(trace->requests);
    *trace = (cli_trace){0};
}

uint64_t cli_trace_step(const cli_trace *trace, size_t *next, cli_seat *seat)
{
    if (seat->steps_left > 1) {
        seat->steps_left--;
        return ++seat->length;
    }
    const cli_request *request = &trace->requests[*next];
    *next = (*next + 1) % trace->count;
    *seat = (cli_seat){request->context_tokens, request->generated_tokens};
    return seat->length;
}
