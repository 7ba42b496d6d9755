/* Reads a user's JSON file, with messages that give the place: "inputs[3].shape[1]: ...".
 * The first refusal stays in the error, and from then on every member reads as absent. No reader
 * gives a value that it has refused, so a caller need only ask cli_is_good at the end. */
#ifndef TSINK_HOST_CLI_READ_DOCUMENT_H
#define TSINK_HOST_CLI_READ_DOCUMENT_H

#include "host/cli/pool.h"
#include "host/operators/registry.h"

#include <jansson.h>

typedef struct cli_chip {
    const char *name;
    tsink_platform *platform;
} cli_chip;

/* What a document is read with. All is borrowed, and may be null. */
typedef struct cli_source {
    const char *path; /* Without it, the text cannot name other files. */
    const tsink_registry *registry;
    cli_chip chip; /* It takes the place of any that the document names. */
} cli_source;

/* A name that shapes may use in place of a number. */
typedef struct cli_extent {
    const char *name;
    uint64_t largest;
    uint64_t value;
    uint32_t word; /* Of the address table, once there is one. */
} cli_extent;

/* It owns the strings and arrays of whatever is read from it. */
typedef struct cli_document {
    json_t *root;
    cli_source source;
    cli_extent *extents;
    uint32_t extent_count;
    size_t tensors_read;
    cli_pool pool;
} cli_document;

/* A value and the way to it. It points to its parent, which must outlive it. */
typedef struct cli_field {
    json_t *json; /* Null if the key is absent or holds null. */
    const struct cli_field *parent;
    const char *key; /* Null for an item of a list. */
    size_t index;
    cli_document *document;
    tsink_error *error;
} cli_field;

/* Returns the root. Skips a byte-order mark and refuses duplicate keys. `error` is not null, and
 * its messages leave the path to cli_fail. */
cli_field cli_document_parse(const char *text, size_t bytes, cli_source source,
                             cli_document *out_document, tsink_error *error);

/* Whether nothing of the document has been refused. */
static inline bool cli_is_good(const cli_field *field)
{
    return field->error->status == TSINK_OK;
}

cli_field cli_member(const cli_field *object, const char *key);
cli_field cli_required(const cli_field *object, const char *key); /* Refused if it is absent. */
cli_field cli_item(const cli_field *list, size_t index);

/* A member as an argument; it lives until the enclosing block ends. */
#define CLI_MEMBER(object, key) ((const cli_field[]){cli_member(object, key)})
#define CLI_REQUIRED(object, key) ((const cli_field[]){cli_required(object, key)})
#define CLI_ITEM(list, index) ((const cli_field[]){cli_item(list, index)})
#define CLI_KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Sets the error, with the field's place in front. */
__attribute__((format(printf, 2, 3))) void cli_refuse(const cli_field *field, const char *format,
                                                      ...);
/* "expected `what`, found ...", unless the field is absent. */
void cli_expected(const cli_field *field, const char *what);

/* Zeroed memory that the document owns. */
void *cli_keep(const cli_field *field, size_t count, size_t item_bytes);

/* Room for a list's items and their number. If it is absent or refused, *count stays. */
void *cli_read_list(const cli_field *field, uint32_t most_items, size_t item_bytes,
                    uint32_t *count);

void cli_check_keys(const cli_field *object, const char *const *known_keys);

/* For a field that is absent or refused these give `otherwise`, or else null or 0. A word is an
 * integer or such as "0x1f", and a real may also be "nan", "inf" or "-inf". */
const char *cli_read_string(const cli_field *field);
bool cli_read_bool(const cli_field *field, bool otherwise);
int64_t cli_read_integer(const cli_field *field, int64_t least, int64_t most, int64_t otherwise);
uint32_t cli_read_count(const cli_field *field);
uint64_t cli_read_word(const cli_field *field, uint64_t otherwise);
double cli_read_real(const cli_field *field);

#endif
