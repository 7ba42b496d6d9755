/* The inside of a device, for the library's own files. */
#ifndef TSINK_HOST_DEVICES_QUEUE_PRIVATE_H
#define TSINK_HOST_DEVICES_QUEUE_PRIVATE_H

#include "host/base/ranges.h"
#include "host/devices/backend.h"
#include "host/operators/registry_private.h"

/* What only built-in back ends have. Each may be null. */
typedef struct tsink_backend_extras {
    struct tsink_staging *staging;
    tsink_status (*check_foreign)(void *self, uint64_t address, uint64_t bytes, tsink_error *error);
    bool close_frees_all; /* Without waiting, as `release` might. */
    const char *target;   /* Of the file beside a plug-in that `load` takes in its place. */
    /* Gives a program if only one can run at a time. An image's allocation keeps it. */
    tsink_status (*load)(void *self, const tsink_library *library, const char *path,
                         const void **out_program, tsink_error *error);
} tsink_backend_extras;

struct tsink_device {
    tsink_backend backend;
    void *self;
    const tsink_registry *registry;
    tsink_device_stats stats;
    tsink_ranges allocations;
    char machine[64];
    tsink_platform platform; /* For nodes that give none. */
    tsink_backend_extras extras;
    struct tsink_program *programs;
    size_t program_count;
    size_t program_capacity;
    unsigned forks;      /* tsink_forks when it was last used. */
    tsink_fault refusal; /* For tsink_device_refusal. */
    uint32_t refused_node;
    tsink_error failure; /* The back end's latest. TSINK_ERR_DEVICE stays for good. */
};

/* These open as tsink_device_open does, with checked options, never null. */
tsink_status tsink_host_open(const tsink_device_options *options, tsink_device **out_device,
                             tsink_error *error);

/* Starts `command`, a null-terminated argument list whose program is a path or is on PATH, as a
 * worker. It loads plug-ins as built for `target`, or as they are if that is null. */
tsink_status tsink_worker_open(const char *const *command, const char *target,
                               const tsink_device_options *options, tsink_device **out_device,
                               tsink_error *error);

/* Hands the back end's failure to the caller, and yields `status`. */
tsink_status tsink_device_fail(tsink_device *device, tsink_status status, tsink_error *error)
    __attribute__((cold));

/* How many forks lie between this process and the first that made a device. */
extern unsigned tsink_forks;

bool tsink_device_note_fork(tsink_device *device) __attribute__((cold));

static inline bool tsink_device_is_lost(tsink_device *device)
{
    return (device->forks != tsink_forks && tsink_device_note_fork(device)) ||
           device->failure.status == TSINK_ERR_DEVICE;
}

/* Hands a plug-in to extras.load, unless that has been done. */
tsink_status tsink_device_load(tsink_device *device, const tsink_library *library,
                               const void **out_program, tsink_error *error);

/* Refuses, by name, an operator that is unknown or cannot run there. Pins it in the registry. */
tsink_status tsink_device_take_operator(tsink_device *device, const char *op_type,
                                        tsink_error *error);

/* Readies the device for the operators of an image: a host copy that is about to be uploaded to the
 * start of an allocation. */
tsink_status tsink_device_admit(tsink_device *device, const tsink_preamble *image,
                                tsink_error *error);

/* Refuses an image that was not admitted, if it could get a built-in operator that was replaced. */
tsink_status tsink_device_check_image(const tsink_device *device, uint64_t base,
                                      tsink_error *error);

/* Drops the pending copies into these bytes, which an interrupted call leaves. */
void tsink_device_forget(tsink_device *device, const void *destination, uint64_t bytes);

/* Copies out and waits. After a failure the copy is no longer pending. */
tsink_status tsink_device_fetch(tsink_device *device, void *destination, uint64_t from,
                                uint64_t bytes, tsink_error *error);

static inline tsink_status tsink_device_result(tsink_device *device, tsink_status status,
                                               tsink_error *error)
{
    return status != TSINK_OK ? tsink_device_fail(device, status, error) : TSINK_OK;
}

/* Calls a function of the back end with its `self` and its error, unless the device is lost. */
#define TSINK_DEVICE_RUN(device, error, function, ...)                                     \
    tsink_device_result(device,                                                            \
                        tsink_device_is_lost(device)                                       \
                            ? TSINK_ERR_DEVICE                                             \
                            : (function)((device)->self, __VA_ARGS__, &(device)->failure), \
                        error)

/* Queues a copy of at least one byte to a range that is known to be the caller's. */
static inline tsink_status tsink_device_store(tsink_device *device, uint64_t to, const void *source,
                                              uint64_t bytes, tsink_error *error)
{
    const tsink_status status =
        TSINK_DEVICE_RUN(device, error, device->backend.copy_in, to, source, bytes);
    if (status == TSINK_OK) {
        device->stats.bytes_in += bytes;
        device->stats.copies_in++;
    }
    return status;
}

#endif
