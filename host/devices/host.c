/* Device `host`: the caller's own process, in which all work is done as it is queued. */
#include "device/basis.h"
#include "device/planning.h"
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/operators/registry_private.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

static tsink_status allocate(void *self, uint64_t bytes, uint64_t *out_address, tsink_error *error)
{
    (void)self;
    *out_address = TSINK_ADDRESS(tsink_alloc_image(bytes));
    return *out_address != 0 ? TSINK_OK
                             : TSINK_FAIL(error, TSINK_ERR_NO_MEMORY,
                                          "out of host memory for %" PRIu64 " bytes", bytes);
}

static tsink_status release(void *self, uint64_t address, uint64_t bytes, tsink_error *error)
{
    (void)self, (void)bytes, (void)error;
    tsink_free(TSINK_AT(void, address));
    return TSINK_OK;
}

static tsink_status copy_in(void *self, uint64_t to, const void *source, uint64_t bytes,
                            tsink_error *error)
{
    (void)self, (void)error;
    /* memmove ends with unaligned stores. Across a page they would cost as much as all the rest. */
    const uint64_t tail = (to + bytes) % 4096;
    if (tail < 128 && tail % 32 != 0 && tail < bytes &&
        !tsink_areas_overlap((tsink_area){to, bytes}, (tsink_area){TSINK_ADDRESS(source), bytes})) {
        bytes -= tail;
        memmove(TSINK_AT(void, to + bytes), (const char *)source + bytes, tail);
    }
    memmove(TSINK_AT(void, to), source, bytes);
    return TSINK_OK;
}

static tsink_status copy_out(void *self, void *destination, uint64_t from, uint64_t bytes,
                             tsink_error *error)
{
    (void)self, (void)error;
    memmove(destination, TSINK_AT(const void, from), bytes);
    return TSINK_OK;
}

static tsink_status copy_within(void *self, const tsink_copy *copy, tsink_error *error)
{
    (void)self, (void)error;
    tsink_hosted_copy(copy);
    return TSINK_OK;
}

static tsink_status run_launch(void *self, const tsink_launch *launch, tsink_error *error)
{
    if (tsink_launch_root(launch) == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "0x%" PRIx64 " holds no image that was built for that address",
                          launch->base);
    }
    tsink_hosted_launch(self, launch);
    return TSINK_OK;
}

static tsink_status wait_for_nothing(void *self, tsink_error *error)
{
    (void)self, (void)error;
    return TSINK_OK;
}

tsink_status tsink_host_open(const tsink_device_options *options, tsink_device **out_device,
                             tsink_error *error)
{
    static const tsink_backend backend = {
        .flags = TSINK_BACKEND_FOREIGN_MEMORY | TSINK_BACKEND_IN_PROCESS,
        .allocate = allocate,
        .release = release,
        .copy_in = copy_in,
        .copy_out = copy_out,
        .copy_within = copy_within,
        .launch = run_launch,
        .wait = wait_for_nothing,
        .close = tsink_free,
    };
    struct utsname system = {0};
    tsink_hosted *hosted = tsink_alloc(1, sizeof *hosted);
    if (hosted == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    *hosted = tsink_registry_hosted(options->registry);
    hosted->reverse_blocks = (options->flags & TSINK_DEVICE_REVERSE_BLOCKS) != 0;
    uname(&system);
    return tsink_device_create(&backend, hosted, system.machine, options->registry, out_device,
                               error);
}
