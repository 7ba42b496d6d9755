#include "host/cli/read/document.h"

#include "host/cli/text.h"
#include "layout/error.h"
#include "shared/limits.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const char *advice(const json_error_t *problem)
{
    switch (json_error_code(problem)) {
    case json_error_numeric_overflow:
        return "; write a 64-bit word as a hex string, such as \"0xffffffffffffffff\"";
    case json_error_stack_overflow:
        return "; the limit is 2048 levels";
    case json_error_invalid_utf8:
        return "; save the file as UTF-8";
    case json_error_null_character:
        return "; a string ends at its first NUL in an image";
    default:
        break;
    }
    if (strstr(problem->text, "'NaN'") != NULL || strstr(problem->text, "'Infinity'") != NULL) {
        return "; write it as \"nan\", \"inf\" or \"-inf\"";
    }
    if (strstr(problem->text, "near '/'") != NULL || strstr(problem->text, "near '#'") != NULL) {
        return "; JSON has no comments";
    }
    if (strstr(problem->text, "expected near '}'") != NULL ||
        strstr(problem->text, "unexpected token near ']'") != NULL) {
        return "; is there a comma after the last item?";
    }
    return "";
}

/* Jansson takes 500 bytes for a tensor, and cannot be stopped part way. Lists that are less far
 * past the limit are left to their readers, which know the place. */
static tsink_status check_list_sizes(const char *text, size_t bytes, tsink_error *error)
{
    uint32_t objects[JSON_PARSER_MAX_DEPTH + 1] = {0}; /* In the open value of each depth. */
    size_t depth = 0;
    size_t line = 1;
    bool in_string = false;
    for (size_t at = 0; at < bytes && depth < JSON_PARSER_MAX_DEPTH; at++) {
        const char character = text[at];
        line += character == '\n';
        if (in_string || character == '"') {
            in_string = in_string != (character == '"');
            at += character == '\\';
        } else if (character == '{' && ++objects[depth] > 2 * TSINK_MAX_TENSORS) {
            return TSINK_FAIL(error, TSINK_ERR_LIMIT,
                              "line %zu: a list has over %d items; the limit for tensors is %d",
                              line, 2 * TSINK_MAX_TENSORS, TSINK_MAX_TENSORS);
        } else if (character == '{' || character == '[') {
            objects[++depth] = 0;
        } else if ((character == '}' || character == ']') && depth != 0) {
            depth--;
        }
    }
    return TSINK_OK;
}

cli_field cli_document_parse(const char *text, size_t bytes, cli_source source,
                             cli_document *out_document, tsink_error *error)
{
    *out_document = (cli_document){.source = source};
    error->status = TSINK_OK;
    if (cli_start_text(&text, &bytes, error) == TSINK_OK &&
        check_list_sizes(text, bytes, error) == TSINK_OK) {
        json_error_t problem;
        out_document->root = json_loadb(text, bytes, JSON_REJECT_DUPLICATES, &problem);
        if (out_document->root == NULL) {
            tsink_error_set(error, TSINK_ERR_INVALID, "line %d, column %d: invalid JSON: %s%s",
                            problem.line, problem.column, problem.text, advice(&problem));
        }
    }
    return (cli_field){.json = out_document->root, .document = out_document, .error = error};
}

void *cli_keep(const cli_field *field, size_t count, size_t item_bytes)
{
    return cli_pool_alloc(&field->document->pool, count, item_bytes);
}

cli_field cli_member(const cli_field *object, const char *key)
{
    json_t *json = cli_is_good(object) ? json_object_get(object->json, key) : NULL;
    return (cli_field){
        json_is_null(json) ? NULL : json, object, key, 0, object->document, object->error};
}

cli_field cli_required(const cli_field *object, const char *key)
{
    const cli_field member = cli_member(object, key);
    if (member.json == NULL) {
        cli_refuse(object, "the key \"%s\" is missing", key);
    }
    return member;
}

cli_field cli_item(const cli_field *list, size_t index)
{
    return (cli_field){
        json_array_get(list->json, index), list, NULL, index, list->document, list->error};
}

void cli_refuse(const cli_field *field, const char *format, ...)
{
    if (!cli_is_good(field)) {
        return;
    }
    tsink_error *error = field->error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = TSINK_ERR_INVALID;
    const char *joint = ": ";
    for (; field->parent != NULL; field = field->parent) {
        if (field->key != NULL) {
            tsink_error_prefix(error, "%s%s", field->key, joint);
        } else {
            tsink_error_prefix(error, "[%zu]%s", field->index, joint);
        }
        joint = field->key != NULL ? "." : "";
    }
}

void cli_expected(const cli_field *field, const char *what)
{
    const json_t *json = field->json;
    if (json_is_object(json) || json_is_array(json)) {
        cli_refuse(field, "expected %s, found %s", what,
                   json_is_object(json) ? "an object" : "a list");
    } else if (json_is_string(json)) {
        cli_refuse(field, "expected %s, found the string \"%.80s\"", what, json_string_value(json));
    } else if (json != NULL) {
        char found[40] = "";
        json_dumpb(json, found, sizeof found - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        cli_refuse(field, "expected %s, found %s", what, found);
    }
}

static void refuse_key(const cli_field *field, const char *key, const char *const *known_keys)
{
    char known[320] = "";
    size_t used = 0;
    for (size_t i = 0; known_keys[i] != NULL && used < sizeof known; i++) {
        used += snprintf(known + used, sizeof known - used, i == 0 ? "%s" : ", %s", known_keys[i]);
    }
    cli_refuse(field, "unknown key \"%.80s\"; the keys here are %s", key, known);
}

void cli_check_keys(const cli_field *object, const char *const *known_keys)
{
    if (!json_is_object(object->json)) {
        cli_expected(object, "an object");
    }
    for (void *at = json_object_iter(object->json); at != NULL && cli_is_good(object);
         at = json_object_iter_next(object->json, at)) {
        const char *key = json_object_iter_key(at);
        size_t i = 0;
        while (known_keys[i] != NULL && strcmp(known_keys[i], key) != 0) {
            i++;
        }
        if (known_keys[i] == NULL) {
            refuse_key(object, key, known_keys);
        }
    }
}

void *cli_read_list(const cli_field *field, uint32_t most_items, size_t item_bytes, uint32_t *count)
{
    const size_t size = json_array_size(field->json);
    if (!json_is_array(field->json)) {
        cli_expected(field, "a list");
    } else if (size > most_items) {
        cli_refuse(field, "%zu items; the limit is %" PRIu32, size, most_items);
    } else {
        *count = (uint32_t)size;
    }
    return cli_keep(field, *count, item_bytes);
}

const char *cli_read_string(const cli_field *field)
{
    if (!json_is_string(field->json)) {
        cli_expected(field, "a string");
    }
    return json_string_value(field->json);
}

/* 0 and 1 are how NumPy and C programs write them. */
bool cli_read_bool(const cli_field *field, bool otherwise)
{
    const json_t *json = field->json;
    const json_int_t number = json_is_integer(json) ? json_integer_value(json) : -1;
    if (!json_is_boolean(json) && number != 0 && number != 1) {
        cli_expected(field, "true or false");
        return otherwise;
    }
    return json_is_true(json) || number == 1;
}

/* Many programs write 128 as 128.0. Beyond 2^53 such a number may have been rounded. */
static bool is_whole(const json_t *json)
{
    const double real = json_real_value(json);
    return json_is_integer(json) ||
           (json_is_real(json) && fabs(real) < 0x1p53 && real == trunc(real));
}

int64_t cli_read_integer(const cli_field *field, int64_t least, int64_t most, int64_t otherwise)
{
    const json_t *json = field->json;
    if (!is_whole(json)) {
        cli_expected(field, "an integer");
        return otherwise;
    }
    const int64_t integer =
        json_is_integer(json) ? json_integer_value(json) : (int64_t)json_real_value(json);
    if (integer < least || integer > most) {
        cli_refuse(field, "%" PRId64 " is outside %" PRId64 " to %" PRId64, integer, least, most);
        return otherwise;
    }
    return integer;
}

uint32_t cli_read_count(const cli_field *field)
{
    return (uint32_t)cli_read_integer(field, 0, UINT32_MAX, 0);
}

uint64_t cli_read_word(const cli_field *field, uint64_t otherwise)
{
    if (is_whole(field->json)) {
        return (uint64_t)cli_read_integer(field, 0, INT64_MAX, (int64_t)otherwise);
    }
    /* Without its 0x, "1000" could be meant either way. */
    const char *text = json_string_value(field->json);
    uint64_t word = 0;
    if (text == NULL || strncasecmp(text, "0x", 2) != 0 || !cli_parse_word(text, &word)) {
        cli_expected(field, "an integer or a 64-bit hex string, such as \"0x1000\"");
        return otherwise;
    }
    return word;
}

double cli_read_real(const cli_field *field)
{
    const char *text = json_is_string(field->json) ? json_string_value(field->json) : "";
    if (strcasecmp(text, "nan") == 0 || strcasecmp(text, "inf") == 0 ||
        strcasecmp(text, "-inf") == 0) {
        return strtod(text, NULL);
    }
    if (!json_is_number(field->json)) {
        cli_expected(field, "a number, \"nan\", \"inf\" or \"-inf\"");
    }
    return json_number_value(field->json);
}
