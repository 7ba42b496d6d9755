/* What all devices share: the checks, the allocations and the counts. */
#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/devices/staging.h"
#include "host/operators/platform.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

unsigned tsink_forks;

static void count_fork(void)
{
    tsink_forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, count_fork);
}

/* A child shares the queue with its parent, and the runtime's threads not at all. */
bool tsink_device_note_fork(tsink_device *device)
{
    device->forks = tsink_forks;
    if (device->extras.staging != NULL) {
        device->extras.staging->inherited = true;
        tsink_error_set(&device->failure, TSINK_ERR_DEVICE,
                        "the device belongs to the process that opened it: open another after a "
                        "fork");
    }
    return device->extras.staging != NULL;
}

static tsink_status check_backend(const tsink_backend *backend, tsink_error *error)
{
    const uint32_t known =
        TSINK_BACKEND_FOREIGN_MEMORY | TSINK_BACKEND_IN_PROCESS | TSINK_BACKEND_LOADS_PLUGINS;
    if (backend == NULL || backend->allocate == NULL || backend->release == NULL ||
        backend->copy_in == NULL || backend->copy_out == NULL || backend->copy_within == NULL ||
        backend->launch == NULL || backend->wait == NULL || backend->close == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "a back end needs all eight of its operations");
    }
    const uint64_t *reserved = backend->reserved;
    if ((backend->flags & ~known) != 0 ||
        (reserved[0] | reserved[1] | reserved[2] | reserved[3]) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the back end has unknown flags (0x%" PRIx32
                          ") or reserved fields that are not zero",
                          backend->flags);
    }
    return TSINK_OK;
}

tsink_status tsink_device_create(const tsink_backend *backend, void *self, const char *machine,
                                 const tsink_registry *registry, tsink_device **out_device,
                                 tsink_error *error)
{
    const tsink_status status = out_device != NULL ? check_backend(backend, error)
                                                   : TSINK_NULL_ARGUMENT(error, "out_device");
    tsink_device *device = status == TSINK_OK ? tsink_alloc(1, sizeof *device) : NULL;
    if (device == NULL) {
        if (backend != NULL && backend->close != NULL) {
            backend->close(self);
        }
        return status != TSINK_OK ? status : TSINK_OUT_OF_MEMORY(error);
    }
    device->backend = *backend;
    device->self = self;
    device->registry = registry;
    device->forks = tsink_forks;
    (void)tsink_platform_find(TSINK_DEFAULT_PLATFORM, &device->platform, NULL);
    (void)snprintf(device->machine, sizeof device->machine, "%s", machine != NULL ? machine : "");
    *out_device = device;
    return TSINK_OK;
}

void tsink_device_close(tsink_device *device)
{
    if (device == NULL) {
        return;
    }
    const bool inherited = tsink_device_is_lost(device) && device->extras.staging != NULL &&
                           device->extras.staging->inherited;
    for (size_t i = inherited || device->extras.close_frees_all ? 0 : device->allocations.count;
         i-- > 0;) {
        const tsink_range *range = &device->allocations.items[i];
        device->backend.release(device->self, range->address, range->bytes, &device->failure);
    }
    device->backend.close(device->self);
    tsink_free(device->allocations.items);
    tsink_free(device->programs);
    tsink_free(device);
}

const char *tsink_device_machine(const tsink_device *device)
{
    return device != NULL ? device->machine : NULL;
}

const tsink_platform *tsink_device_platform(const tsink_device *device)
{
    return device != NULL ? &device->platform : NULL;
}

void tsink_device_get_stats(const tsink_device *device, tsink_device_stats *out_stats)
{
    if (out_stats != NULL) {
        *out_stats = device != NULL ? device->stats : (tsink_device_stats){0};
    }
}

tsink_status tsink_device_fail(tsink_device *device, tsink_status status, tsink_error *error)
{
    device->failure.status = status;
    if (error != NULL) {
        *error = device->failure;
    }
    return status;
}

tsink_status tsink_device_allocate(tsink_device *device, uint64_t bytes, uint64_t *out_address,
                                   tsink_error *error)
{
    uint64_t address = 0;
    if (device == NULL || out_address == NULL) {
        return TSINK_NULL_ARGUMENT(error, device == NULL ? "device" : "out_address");
    }
    bytes = tsink_max(bytes, 1);
    if (!tsink_ranges_reserve(&device->allocations)) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    const tsink_status status =
        TSINK_DEVICE_RUN(device, error, device->backend.allocate, bytes, &address);
    if (status == TSINK_OK) {
        tsink_ranges_add(&device->allocations, address, bytes);
        *out_address = address;
    }
    return status;
}

tsink_status tsink_device_free(tsink_device *device, uint64_t address, tsink_error *error)
{
    if (address == 0) {
        return TSINK_OK;
    }
    if (device == NULL) {
        return TSINK_NULL_ARGUMENT(error, "device");
    }
    const tsink_range *range = tsink_ranges_from(&device->allocations, address);
    if (range == NULL || range->address != address) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "0x%" PRIx64 " is not the start of an allocation of this device",
                          address);
    }
    const tsink_status status =
        TSINK_DEVICE_RUN(device, error, device->backend.release, address, range->bytes);
    if (status == TSINK_OK) {
        tsink_ranges_remove(&device->allocations, range);
    }
    return status;
}

static tsink_status check_range(tsink_device *device, const char *field, uint64_t address,
                                uint64_t bytes, tsink_error *error)
{
    const tsink_range *range = tsink_ranges_from(&device->allocations, address);
    if (range != NULL && range->address <= address) {
        const uint64_t left = range->address + range->bytes - address;
        return bytes <= left ? TSINK_OK
                             : TSINK_FAIL(error, TSINK_ERR_INVALID,
                                          "the %s 0x%" PRIx64 " needs %" PRIu64
                                          " bytes, but its allocation ends after %" PRIu64,
                                          field, address, bytes, left);
    }
    const uint64_t next = range != NULL ? range->address : UINT64_MAX;
    if ((device->backend.flags & TSINK_BACKEND_FOREIGN_MEMORY) == 0 || address == 0 ||
        bytes > next - address) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the %s 0x%" PRIx64 " (%" PRIu64
                          " bytes) is not within an allocation of this device",
                          field, address, bytes);
    }
    return device->extras.check_foreign != NULL
               ? TSINK_DEVICE_RUN(device, error, device->extras.check_foreign, address, bytes)
               : TSINK_OK;
}

static tsink_status refuse_side(const char *field, uint64_t bytes, tsink_error *error)
{
    return TSINK_FAIL(error, TSINK_ERR_INVALID, "the %s of a copy of %" PRIu64 " bytes is null",
                      field, bytes);
}

tsink_status tsink_device_copy_in(tsink_device *device, uint64_t to, const void *source,
                                  uint64_t bytes, tsink_error *error)
{
    if (device == NULL || bytes == 0) {
        return device == NULL ? TSINK_NULL_ARGUMENT(error, "device") : TSINK_OK;
    }
    const tsink_status status = source != NULL
                                    ? check_range(device, "destination", to, bytes, error)
                                    : refuse_side("source", bytes, error);
    return status != TSINK_OK ? status : tsink_device_store(device, to, source, bytes, error);
}

tsink_status tsink_device_copy_out(tsink_device *device, void *destination, uint64_t from,
                                   uint64_t bytes, tsink_error *error)
{
    if (device == NULL || bytes == 0) {
        return device == NULL ? TSINK_NULL_ARGUMENT(error, "device") : TSINK_OK;
    }
    const tsink_status status = TSINK_STEPS(
        destination != NULL ? check_range(device, "source", from, bytes, error)
                            : refuse_side("destination", bytes, error),
        TSINK_DEVICE_RUN(device, error, device->backend.copy_out, destination, from, bytes));
    if (status == TSINK_OK) {
        device->stats.bytes_out += bytes;
    }
    return status;
}

static tsink_status check_side(tsink_device *device, const tsink_copy *copy, const char *field,
                               uint64_t address, uint64_t pitch, tsink_error *error)
{
    uint64_t span = 0;
    if (pitch < copy->row_bytes || !tsink_checked_mul(copy->rows - 1, pitch, &span) ||
        !tsink_checked_add(span, copy->row_bytes, &span)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the %s pitch %" PRIu64 " does not fit %" PRIu64 " rows of %" PRIu64
                          " bytes",
                          field, pitch, copy->rows, copy->row_bytes);
    }
    return check_range(device, field, address, span, error);
}

/* Rows may interleave, so where the two spans meet, the rows are compared in order. */
static bool sides_overlap(const tsink_copy *copy)
{
    const uint64_t last = copy->rows - 1;
    if (copy->to >= copy->from + last * copy->from_pitch + copy->row_bytes ||
        copy->from >= copy->to + last * copy->to_pitch + copy->row_bytes) {
        return false;
    }
    for (uint64_t to_row = 0, from_row = 0; to_row <= last && from_row <= last;) {
        const uint64_t to = copy->to + to_row * copy->to_pitch;
        const uint64_t from = copy->from + from_row * copy->from_pitch;
        if (to + copy->row_bytes <= from) {
            to_row++;
        } else if (from + copy->row_bytes <= to) {
            from_row++;
        } else {
            return true;
        }
    }
    return false;
}

tsink_status tsink_device_copy_within(tsink_device *device, const tsink_copy *copy,
                                      tsink_error *error)
{
    if (device == NULL || copy == NULL) {
        return TSINK_NULL_ARGUMENT(error, device == NULL ? "device" : "copy");
    }
    tsink_copy checked = *copy;
    if (copy->rows == 0 || copy->row_bytes == 0) {
        return TSINK_OK;
    }
    if (copy->rows == 1) {
        checked.to_pitch = checked.from_pitch = copy->row_bytes;
    }
    const tsink_status status =
        TSINK_STEPS(check_side(device, copy, "destination", copy->to, checked.to_pitch, error),
                    check_side(device, copy, "source", copy->from, checked.from_pitch, error),
                    TSINK_REQUIRE(!sides_overlap(&checked), error, TSINK_ERR_INVALID,
                                  "the destination 0x%" PRIx64 " overlaps the source 0x%" PRIx64,
                                  copy->to, copy->from),
                    TSINK_DEVICE_RUN(device, error, device->backend.copy_within, &checked));
    if (status == TSINK_OK) {
        device->stats.bytes_within += copy->rows * copy->row_bytes;
    }
    return status;
}

static tsink_status check_launch(tsink_device *device, const tsink_launch *launch,
                                 tsink_error *error)
{
    if (device == NULL || launch == NULL) {
        return TSINK_NULL_ARGUMENT(error, device == NULL ? "device" : "launch");
    }
    if (launch->base % TSINK_BASE_ALIGNMENT != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the image 0x%" PRIx64 " is not at a multiple of %d", launch->base,
                          TSINK_BASE_ALIGNMENT);
    }
    if ((launch->kind != TSINK_LAUNCH_TILING && launch->kind != TSINK_LAUNCH_KERNELS) ||
        launch->flags > (TSINK_LAUNCH_VERIFY | TSINK_LAUNCH_KEEP_PLANS)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the launch has an unknown kind (%" PRIu32
                          ") or a reserved field that is not zero",
                          launch->kind);
    }
    const tsink_status status =
        check_range(device, "image", launch->base, sizeof(tsink_preamble), error);
    return status != TSINK_OK || launch->workspace_bytes == 0
               ? status
               : check_range(device, "workspace", launch->workspace, launch->workspace_bytes,
                             error);
}

tsink_status tsink_device_launch(tsink_device *device, const tsink_launch *launch,
                                 tsink_error *error)
{
    const tsink_status status = TSINK_STEPS(
        check_launch(device, launch, error),
        device->extras.target != NULL ? tsink_device_check_image(device, launch->base, error)
                                      : TSINK_OK,
        TSINK_DEVICE_RUN(device, error, device->backend.launch, launch));
    if (status == TSINK_OK) {
        if (launch->kind == TSINK_LAUNCH_TILING) {
            device->stats.tiling_launches++;
        } else {
            device->stats.kernel_launches++;
        }
    }
    return status;
}

tsink_status tsink_device_wait(tsink_device *device, tsink_error *error)
{
    if (device == NULL) {
        return TSINK_NULL_ARGUMENT(error, "device");
    }
    device->stats.waits++;
    return tsink_device_result(device,
                               tsink_device_is_lost(device)
                                   ? TSINK_ERR_DEVICE
                                   : device->backend.wait(device->self, &device->failure),
                               error);
}

void tsink_device_forget(tsink_device *device, const void *destination, uint64_t bytes)
{
    if (device->extras.staging != NULL) {
        tsink_staging_forget(device->extras.staging, destination, bytes);
    }
}

/* It waits even if the copy cannot be queued, so that no earlier copy is left pending. */
tsink_status tsink_device_fetch(tsink_device *device, void *destination, uint64_t from,
                                uint64_t bytes, tsink_error *error)
{
    const tsink_status queued = tsink_device_copy_out(device, destination, from, bytes, error);
    const tsink_status waited =
        queued != TSINK_ERR_INTERRUPTED ? tsink_device_wait(device, error) : queued;
    tsink_device_forget(device, destination, bytes);
    return waited != TSINK_OK ? waited : queued;
}
