/* The files that check, inspect, diff and rebase take: stored or raw, ours or CANN's. */
#ifndef TSINK_HOST_CLI_RUN_IMAGES_H
#define TSINK_HOST_CLI_RUN_IMAGES_H

#include "host/cli/run/session.h"

/* Findings and differences past this many are only counted. */
#define CLI_MAX_LISTED 1000

#define CLI_ADDRESS .value = "ADDR", .least = 1, .most = UINT64_MAX
#define CLI_BASE_OPTION "--base", CLI_ADDRESS, .help = "for an image of CANN's: where byte 0 lies"
#define CLI_CONTEXT_OPTION "--context", CLI_ADDRESS, .help = "and where its context lies"

/* Gives the addresses in the options to the images that have no header, in order; the last pair
 * also serves those that follow. */
void cli_images_place(const cli_args *args, tsink_image *images, size_t count);

/* Opens a session whose inputs are placed and checked. */
void cli_session_open_images(cli_session *session, const cli_args *args);

/* Stores a sound image as --output and --raw say. Returns whether it has printed the report too. */
bool cli_store_image(cli_session *session, const tsink_image *image);

/* Says what to do if the image has neither a header nor the addresses that make up for one. */
void cli_image_hint(const tsink_image *image);

#endif
