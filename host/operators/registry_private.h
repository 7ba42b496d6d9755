/* What devices and the plug-in loader need from a registry. */
#ifndef TSINK_HOST_OPERATORS_REGISTRY_PRIVATE_H
#define TSINK_HOST_OPERATORS_REGISTRY_PRIVATE_H

#include "device/targets/hosted/hosted.h"
#include "host/operators/registry.h"

#include <limits.h>

/* A loaded plug-in. The list only grows, and is in order of loading. */
typedef struct tsink_library {
    struct tsink_library *_Atomic next;
    char path[PATH_MAX]; /* Absolute. */
    void *handle;
    const char *stamp; /* What tilesink-compile put in all the files of one run; otherwise null. */
    int (*close)(void *handle); /* Through a pointer, so that a registry alone links no loader. */
} tsink_library;

void tsink_library_free(tsink_library *library);

/* The file that tilesink-compile wrote beside a plug-in for "arm", "cuda", "aicpu" or "aicore".
 * Errors: TSINK_ERR_NOT_FOUND; TSINK_ERR_VERSION if it belongs to another build of the plug-in or
 * another release; those of tsink_file_read. */
tsink_status tsink_library_companion(const tsink_library *library, const char *target,
                                     char out_path[PATH_MAX], tsink_error *error);

/* False also if it has been replaced. */
bool tsink_registry_is_builtin(const tsink_registry *registry, const char *op_type);

/* Notes that a node uses `op`. It can then no longer be replaced, which would hand the plans of one
 * operator to the kernels of another. */
void tsink_registry_pin(const tsink_registry *registry, const tsink_operator *op);

/* Adds all or none. On success the registry owns `library`, which may be null. */
tsink_status tsink_registry_add_all(tsink_registry *registry, const tsink_operator *ops,
                                    uint32_t count, tsink_library *library, tsink_error *error);

/* The plug-in loaded after `previous`, or the first if that is null; null if there is none yet. */
const tsink_library *tsink_registry_next_library(const tsink_registry *registry,
                                                 const tsink_library *previous);

/* Null if the operator is built in, unknown or was added directly. */
const tsink_library *tsink_registry_library_of(const tsink_registry *registry, const char *op_type);

/* The entry's `target` for tiling in this process. */
tsink_hosted tsink_registry_hosted(const tsink_registry *registry);

#endif
