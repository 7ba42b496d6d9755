/* What several commands print. */
#ifndef TSINK_HOST_CLI_SHOW_REPORT_H
#define TSINK_HOST_CLI_SHOW_REPORT_H

#include "layout/walk/step.h"

#include <jansson.h>
#include <stdio.h>

/* The output of `build` and `rebase`, for a sound image or bundle that was written to `path`. */
void cli_print_image(const tsink_image *image, const char *path, bool json);

/* The messages of the failed launches that a checked copy from a device tells of. */
json_t *cli_image_failures(const tsink_image *image);

/* Prints each as a line for people, and releases the list. */
void cli_print_failures(json_t *failures);

#define CLI_SVG_WIDTH 880

/* Writes the whole file of a picture that `draw` fills. Errors: TSINK_ERR_IO, TSINK_ERR_NO_MEMORY.
 */
tsink_status cli_svg_save(const char *path, uint64_t height, void (*draw)(FILE *, const void *),
                          const void *subject, tsink_error *error);

/* Leaves the text element of a second line open. */
void cli_svg_title(FILE *stream, const char *op_type, const char *op_name);

#endif
