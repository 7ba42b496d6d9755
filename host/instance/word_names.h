/* The names of the words of an address table: bindings and named extents. */
#ifndef TSINK_HOST_INSTANCE_WORD_NAMES_H
#define TSINK_HOST_INSTANCE_WORD_NAMES_H

#include "shared/node.h"
#include "shared/status.h"

#define TSINK_NO_WORD UINT32_MAX

/* It starts zeroed, and owns its strings. */
typedef struct tsink_word_names {
    struct tsink_hashed *root;
} tsink_word_names;

/* The name must be new. False when out of memory. */
bool tsink_word_names_add(tsink_word_names *names, const char *name, uint32_t word);

uint32_t tsink_word_names_find(const tsink_word_names *names, const char *name);
void tsink_word_names_release(tsink_word_names *names);

/* Reads "tokens*8+448" into a name and the `scale` and `offset` of an axis. */
tsink_status tsink_extent_parse(const char *text, tsink_extent_name *out_name,
                                tsink_named_axis *axis, tsink_error *error);

#endif
