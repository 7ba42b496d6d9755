#include "host/base/file.h"

#include "host/base/memory.h"
#include "shared/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIPE_START_BYTES = 1 << 16,
    TEMPORARY_NAMES = 1000
};

static tsink_status fail_io(const char *action, tsink_error *error)
{
    return TSINK_FAIL(error, TSINK_ERR_IO, "cannot %s: %s", action, strerror(errno));
}

/* Starts with room for `capacity` bytes, which must be more than the file has for it to end. */
static tsink_status read_all(int file, size_t capacity, uint8_t **data, size_t *bytes,
                             tsink_error *error)
{
    *data = tsink_alloc_image(capacity);
    while (*data != NULL) {
        const ssize_t got = read(file, *data + *bytes, capacity - *bytes);
        if (got == 0) {
            (*data)[*bytes] = 0;
            return TSINK_OK;
        }
        if (got < 0 && errno != EINTR) {
            return fail_io("read", error);
        }
        *bytes += got > 0 ? (size_t)got : 0;
        if (*bytes > TSINK_MAX_FILE_BYTES) {
            return TSINK_FAIL(error, TSINK_ERR_LIMIT,
                              "has more than %llu bytes (256 MiB), the limit of a file",
                              TSINK_MAX_FILE_BYTES);
        }
        if (*bytes == capacity) {
            capacity =
                4 * capacity < TSINK_MAX_FILE_BYTES ? 4 * capacity : TSINK_MAX_FILE_BYTES + 1;
            uint8_t *larger = tsink_alloc_image(capacity);
            if (larger != NULL) {
                memcpy(larger, *data, *bytes);
            }
            tsink_free(*data);
            *data = larger;
        }
    }
    return TSINK_OUT_OF_MEMORY(error);
}

tsink_status tsink_file_read(const char *path, uint8_t **out_data, size_t *out_bytes,
                             tsink_error *error)
{
    *out_data = NULL;
    *out_bytes = 0;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return fail_io("open", error);
    }
    struct stat facts;
    const uint64_t size = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) ? facts.st_size : 0;
    const tsink_status status =
        size > TSINK_MAX_FILE_BYTES
            ? TSINK_FAIL(error, TSINK_ERR_LIMIT,
                         "has %" PRIu64 " bytes; the limit of a file is %llu (256 MiB)", size,
                         TSINK_MAX_FILE_BYTES)
            : read_all(file, size != 0 ? size + 1 : PIPE_START_BYTES, out_data, out_bytes, error);
    close(file);
    if (status != TSINK_OK) {
        tsink_free(*out_data);
        *out_data = NULL;
    }
    return status;
}

static tsink_status write_and_close(int file, const uint8_t *data, size_t bytes, bool durable,
                                    tsink_error *error)
{
    bool written = true;
    while (written && bytes != 0) {
        const ssize_t put = write(file, data, bytes);
        written = put > 0 || (put < 0 && errno == EINTR);
        data += put > 0 ? put : 0;
        bytes -= put > 0 ? (size_t)put : 0;
    }
    if (!written || (durable && fsync(file) != 0)) {
        const tsink_status status = fail_io("write", error);
        close(file);
        return status;
    }
    return close(file) == 0 ? TSINK_OK : fail_io("write", error);
}

/* Beside the target, since a rename cannot cross file systems. Not mkstemp, which ignores the
 * umask. */
static int create_temporary(const char *target, mode_t mode, char *name, size_t name_bytes)
{
    const char *slash = strrchr(target, '/');
    const int folder_bytes = slash != NULL ? (int)(slash + 1 - target) : 0;
    int file = -1;
    errno = EEXIST;
    for (int attempt = 0; file < 0 && errno == EEXIST && attempt < TEMPORARY_NAMES; attempt++) {
        snprintf(name, name_bytes, "%.*s.tilesink-%d-%d", folder_bytes, target, getpid(), attempt);
        file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    return file;
}

tsink_status tsink_file_write(const char *path, const void *data, size_t bytes, tsink_error *error)
{
    struct stat old;
    char resolved[PATH_MAX];
    char temporary[PATH_MAX + 32];
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        const int file = open(path, O_WRONLY | O_CLOEXEC);
        return file < 0 ? fail_io("write", error)
                        : write_and_close(file, data, bytes, false, error);
    }
    if (exists ? access(path, W_OK) != 0 || realpath(path, resolved) == NULL : errno != ENOENT) {
        return fail_io("write", error);
    }
    const char *target = exists ? resolved : path;
    const mode_t mode = exists ? old.st_mode & 0777 : 0666;
    const int file = create_temporary(target, mode, temporary, sizeof temporary);
    if (file < 0) {
        return fail_io("write", error);
    }
    if (exists) {
        (void)fchmod(file, mode); /* Undoes the umask, where the file system has permissions. */
    }
    tsink_status status = write_and_close(file, data, bytes, true, error);
    if (status == TSINK_OK && rename(temporary, target) != 0) {
        status = fail_io("write", error);
    }
    if (status != TSINK_OK) {
        unlink(temporary);
    }
    return status;
}
