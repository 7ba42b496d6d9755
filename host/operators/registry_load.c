/* Apart from the registry, so that a program without plug-ins links no dynamic loader. */
#include "host/base/file.h"
#include "host/base/memory.h"
#include "host/operators/registry_private.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static tsink_status load(tsink_registry *registry, const char *path, tsink_library *library,
                         tsink_error *error)
{
    /* Absolute, so that the loader searches nowhere else and a worker opens the same file. */
    if (realpath(path, library->path) == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_IO, "%s", strerror(errno));
    }
    const char *cause = NULL;
    const tsink_plugin *plugin = tsink_plugin_open(library->path, &library->handle, &cause);
    if (plugin == NULL) {
        return TSINK_FAIL(error, cause == tsink_plugin_newer ? TSINK_ERR_VERSION : TSINK_ERR_IO,
                          "%s", cause);
    }
    library->stamp = dlsym(library->handle, "tsink_plugin_stamp");
    return tsink_registry_add_all(registry, plugin->operators, plugin->operator_count, library,
                                  error);
}

tsink_status tsink_registry_load(tsink_registry *registry, const char *path, tsink_error *error)
{
    if (path == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the plug-in's path is null");
    }
    tsink_library *library = tsink_alloc(1, sizeof *library);
    if (library == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    library->close = dlclose;
    const tsink_status status = load(registry, path, library, error);
    if (status != TSINK_OK) {
        tsink_library_free(library);
        tsink_error_prefix(error, "plug-in %.200s: ", path);
    }
    return status;
}

static tsink_status check_stamp(const char *stamp, const char *path, tsink_error *error)
{
    static const char release[] = "tilesink " TSINK_VERSION_STRING " ";
    uint8_t *data = NULL;
    size_t bytes = 0;
    if (access(path, F_OK) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND, "it is missing");
    }
    tsink_status status = tsink_file_read(path, &data, &bytes, error);
    if (status == TSINK_OK && (stamp == NULL || !memmem(data, bytes, stamp, strlen(stamp)))) {
        status = TSINK_FAIL(error, TSINK_ERR_VERSION, "it is from another build of the plug-in");
    } else if (status == TSINK_OK && strncmp(stamp, release, sizeof release - 1) != 0) {
        status = TSINK_FAIL(error, TSINK_ERR_VERSION, "it is from another release of tilesink");
    }
    tsink_free(data);
    return status;
}

tsink_status tsink_library_companion(const tsink_library *library, const char *target,
                                     char out_path[PATH_MAX], tsink_error *error)
{
    const char *suffix = strrchr(library->path, '.');
    const bool cut = suffix != NULL && strcmp(suffix, ".so") == 0;
    const int stem = (int)strlen(library->path) - (cut ? 3 : 0);
    if (snprintf(out_path, PATH_MAX, "%.*s.%s.%s", stem, library->path, target,
                 strcmp(target, "aicore") == 0 ? "o" : "so") >= PATH_MAX) {
        return TSINK_FAIL(error, TSINK_ERR_IO, "%.200s: the path is too long", library->path);
    }
    const tsink_status status = check_stamp(library->stamp, out_path, error);
    if (status != TSINK_OK) {
        tsink_error_prefix(
            error, "build the plug-in with `tilesink-compile --for %s`, for %.300s: ", target,
            out_path);
    }
    return status;
}
