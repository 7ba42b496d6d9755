/* The inside of an instance, for the library's own files and the command. */
#ifndef TSINK_HOST_INSTANCE_INSTANCE_PRIVATE_H
#define TSINK_HOST_INSTANCE_INSTANCE_PRIVATE_H

#include "host/instance/instance.h"
#include "host/instance/word_names.h"
#include "host/operators/parse_cache.h"
#include "layout/walk/step.h"

struct tsink_instance {
    tsink_device *device;
    uint64_t base;
    tsink_preamble *image; /* The host's copy, of `upload_bytes`. */
    tsink_node *
        *names; /* For each node, from tsink_node_names, then null; null for a loaded image. */
    tsink_word_names words;
    tsink_parse_cache *cache; /* Owns the compile infos; null for a loaded image. */
    tsink_placement placement;
    uint8_t *fetched; /* Behind the result of the latest read. */
    size_t fetched_capacity;
    uint64_t workspace;
    uint64_t workspace_bytes;
    uint64_t own_workspace; /* To free. */
    bool has_workspace;
};

/* An instance with room for its image on both sides. Write `image` for `base`, and in any case
 * finish. */
tsink_status tsink_instance_begin(tsink_device *device, uint64_t upload_bytes, uint64_t total_bytes,
                                  tsink_instance **out_instance, tsink_error *error);

/* Uploads the image and hands the instance out; or destroys it, if that fails or `status` is a
 * failure. */
tsink_status tsink_instance_finish(tsink_instance *instance, tsink_status status,
                                   tsink_instance **out_instance, tsink_error *error);

/* At a node of the host's copy. */
static inline tsink_walk tsink_instance_walk(const tsink_instance *instance, uint32_t node)
{
    return tsink_walk_node(&(tsink_image){.data = instance->image}, node);
}

/* Refuses a null instance, or nodes that it lacks. */
tsink_status tsink_instance_check_nodes(const tsink_instance *instance, uint32_t first,
                                        uint32_t count, tsink_error *error);

/* As tsink_instance_read, for a node that exists. It copies only the first `bytes` of the outbox
 * and the tiling bytes, into `outbox`. */
tsink_status tsink_instance_read_into(tsink_instance *instance, uint32_t node, tsink_outbox *outbox,
                                      uint64_t bytes, tsink_result *out_result, tsink_error *error);

#endif
