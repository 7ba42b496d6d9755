#include "host/instance/word_names.h"

#include "host/base/hash.h"
#include "host/base/memory.h"

#include <stdlib.h>
#include <string.h>

typedef struct named_word {
    tsink_hashed hashed;
    uint32_t word;
    char name[];
} named_word;

static bool has_name(const void *item, const void *name)
{
    return strcmp(((const named_word *)item)->name, name) == 0;
}

bool tsink_word_names_add(tsink_word_names *names, const char *name, uint32_t word)
{
    const size_t length = strlen(name);
    named_word *added = tsink_alloc(1, sizeof *added + length + 1);
    if (added != NULL) {
        added->hashed.hash = tsink_hash(name, length);
        added->word = word;
        memcpy(added->name, name, length + 1);
        *tsink_hashed_find(&names->root, added->hashed.hash, name, has_name) = &added->hashed;
    }
    return added != NULL;
}

uint32_t tsink_word_names_find(const tsink_word_names *names, const char *name)
{
    tsink_hashed *root = names->root;
    const void *found = *tsink_hashed_find(&root, tsink_hash(name, strlen(name)), name, has_name);
    return found != NULL ? ((const named_word *)found)->word : TSINK_NO_WORD;
}

void tsink_word_names_release(tsink_word_names *names)
{
    while (names->root != NULL) {
        tsink_free(tsink_hashed_remove(&names->root));
    }
}

/* Reads `sign` and a number of up to 9 digits, if they come next, and any spaces. */
static uint32_t read_term(const char **text, char sign, uint32_t absent)
{
    const char *at = *text + (**text == sign);
    at += strspn(at, " ");
    const size_t digits = strspn(at, "0123456789");
    if (**text != sign || digits == 0 || digits > 9) {
        return absent;
    }
    *text = at + digits + strspn(at + digits, " ");
    return (uint32_t)strtoul(at, NULL, 10);
}

tsink_status tsink_extent_parse(const char *text, tsink_extent_name *out_name,
                                tsink_named_axis *axis, tsink_error *error)
{
    const size_t length =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz0123456789");
    const char *rest = text + length + strspn(text + length, " ");
    axis->scale = read_term(&rest, '*', 1);
    axis->offset = read_term(&rest, '+', 0);
    if (length == 0 || length > TSINK_MAX_EXTENT_NAME_BYTES || text[0] <= '9' || axis->scale == 0 ||
        *rest != '\0') {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "\"%.64s\" is no extent; write NAME, NAME+1 or NAME*8+448, with a name "
                          "of at most %d letters, digits and underscores",
                          text, TSINK_MAX_EXTENT_NAME_BYTES);
    }
    *out_name = (tsink_extent_name){{0}};
    memcpy(out_name->text, text, length);
    return TSINK_OK;
}
