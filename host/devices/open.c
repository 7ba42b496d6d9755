/* The devices by name. */
#include "host/devices/cuda.h"
#include "host/devices/locate.h"
#include "host/devices/queue_private.h"
#include "host/devices/stream.h"
#include "layout/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static tsink_status open_cpu(const tsink_device_options *options, tsink_device **out_device,
                             tsink_error *error)
{
    char path[PATH_MAX];
    if (!tsink_locate("tilesink-worker", path)) {
        return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                          "device cpu needs tilesink-worker: install tilesink, or set "
                          "TILESINK_LIBEXEC to the folder that holds it");
    }
    return tsink_worker_open((const char *[]){path, NULL}, NULL, options, out_device, error);
}

#ifdef __aarch64__
#define open_arm open_cpu
#else
static tsink_status open_arm(const tsink_device_options *options, tsink_device **out_device,
                             tsink_error *error)
{
    static const char *const emulators[] = {"qemu-aarch64", "qemu-aarch64-static"};
    char path[PATH_MAX];
    if (!tsink_locate("tilesink-worker-aarch64", path)) {
        return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                          "device arm was not built: install gcc-aarch64-linux-gnu, "
                          "libc6-dev-arm64-cross and qemu-user, then build tilesink again");
    }
    for (size_t i = 0; i < sizeof emulators / sizeof emulators[0]; i++) {
        tsink_error cause;
        const tsink_status status = tsink_worker_open((const char *[]){emulators[i], path, NULL},
                                                      "arm", options, out_device, &cause);
        if (status != TSINK_ERR_NOT_FOUND) {
            return status == TSINK_OK ? status
                                      : TSINK_FAIL(error, status, "%s%s", cause.message,
                                                   status == TSINK_ERR_DEVICE
                                                       ? "; device arm needs libc6-arm64-cross"
                                                       : "");
        }
    }
    return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                      "device arm needs qemu-aarch64 on PATH: install qemu-user");
}
#endif

static tsink_status open_ascend(const tsink_device_options *options, tsink_device **out_device,
                                tsink_error *error)
{
    return tsink_stream_open(&tsink_ascend_driver, options, out_device, error);
}

static const struct {
    const char *name;
    tsink_status (*open)(const tsink_device_options *, tsink_device **, tsink_error *);
} devices[] = {
    {"cpu", open_cpu},         {"host", tsink_host_open}, {"arm", open_arm},
    {"cuda", tsink_cuda_open}, {"ascend", open_ascend},
};

tsink_status tsink_device_open(const char *name, const tsink_device_options *options,
                               tsink_device **out_device, tsink_error *error)
{
    static const tsink_device_options defaults;
    options = options != NULL ? options : &defaults;
    if (out_device == NULL) {
        return TSINK_NULL_ARGUMENT(error, "out_device");
    }
    if ((options->flags & ~(uint32_t)TSINK_DEVICE_REVERSE_BLOCKS) != 0 ||
        (options->reserved[0] | options->reserved[1]) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the device options have unknown flags (0x%" PRIx32
                          ") or reserved fields that are not zero",
                          options->flags);
    }
    char known[128] = "";
    for (size_t i = 0; i < sizeof devices / sizeof devices[0]; i++) {
        if (name != NULL && strcasecmp(name, devices[i].name) == 0) {
            return devices[i].open(options, out_device, error);
        }
        const size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, "%s%s", i != 0 ? ", " : "",
                       devices[i].name);
    }
    return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                      "there is no device \"%.64s\"; the devices are %s", name != NULL ? name : "",
                      known);
}
