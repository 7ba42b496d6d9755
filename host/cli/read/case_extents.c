/* The named extents of a case file. */
#include "host/cli/read/case.h"

#include "host/cli/read/case_parts.h"
#include "host/instance/word_names.h"
#include "layout/error.h"

#include <string.h>

static cli_extent read_extent(const cli_field *field)
{
    const bool is_set = json_is_object(field->json);
    if (is_set) {
        cli_check_keys(field, CLI_KEYS("largest", "value"));
    }
    const int64_t largest =
        cli_read_integer(is_set ? CLI_REQUIRED(field, "largest") : field, 0, INT32_MAX, 0);
    const int64_t value = cli_read_integer(CLI_MEMBER(field, "value"), 0, largest, largest);
    return (cli_extent){field->key, largest, value, 0};
}

void cli_read_extents(const cli_field *field)
{
    cli_document *document = field->document;
    if (!json_is_object(field->json)) {
        cli_expected(field, "an object, such as {\"batch\": 64}");
    } else if (json_object_size(field->json) > TSINK_MAX_EXTENTS) {
        cli_refuse(field, "%zu names; the limit is %d", json_object_size(field->json),
                   TSINK_MAX_EXTENTS);
    }
    document->extents = cli_keep(field, json_object_size(field->json), sizeof(cli_extent));
    for (void *at = json_object_iter(field->json); at != NULL && cli_is_good(field);
         at = json_object_iter_next(field->json, at)) {
        document->extents[document->extent_count++] =
            read_extent(CLI_REQUIRED(field, json_object_iter_key(at)));
    }
}

cli_extent *cli_find_extent(const cli_document *document, const char *text,
                            tsink_named_axis *out_axis, tsink_error *error)
{
    tsink_extent_name name;
    if (tsink_extent_parse(text, &name, out_axis, error) != TSINK_OK) {
        return NULL;
    }
    for (uint32_t i = 0; i < document->extent_count; i++) {
        if (strcmp(document->extents[i].name, name.text) == 0) {
            return &document->extents[i];
        }
    }
    tsink_error_set(error, TSINK_ERR_INVALID, "the case's \"extents\" do not name \"%s\"",
                    name.text);
    return NULL;
}

int64_t cli_read_named_axis(const cli_field *field)
{
    tsink_error cause;
    tsink_named_axis axis;
    const cli_extent *extent =
        cli_find_extent(field->document, json_string_value(field->json), &axis, &cause);
    if (extent == NULL || axis.offset > INT64_MAX - extent->largest * axis.scale) {
        cli_refuse(field, "%s", extent == NULL ? cause.message : "the axis would reach 2^63");
        return 0;
    }
    return (int64_t)(extent->value * axis.scale + axis.offset);
}

void cli_case_resize(const cli_case *file, bool largest)
{
    for (const cli_tensor *tensor = file->tensors; tensor < file->tensors + file->tensor_count;
         tensor++) {
        for (uint32_t i = 0; tensor->extents != NULL && i < tensor->spec->rank; i++) {
            tsink_named_axis axis;
            const cli_extent *extent =
                tensor->extents[i] != NULL
                    ? cli_find_extent(&file->document, tensor->extents[i], &axis, NULL)
                    : NULL;
            if (extent != NULL) {
                ((int64_t *)tensor->spec->shape)[i] =
                    (int64_t)((largest ? extent->largest : extent->value) * axis.scale +
                              axis.offset);
            }
        }
    }
}
