#include "host/devices/stream.h"

#include "host/base/memory.h"
#include "host/devices/queue_private.h"
#include "host/operators/platform.h"

#include <inttypes.h>

enum {
    LEAST_PAGE_BYTES = 4096
};

typedef enum use {
    SETTLING, /* Not in a capture, which it would spoil. */
    STAGING,  /* Nor this, which would be replayed with stale bytes. */
    LOOKING,
    CAPTURABLE
} use;

/* A workspace that a launch was captured with. It stays for as long as the image lives, since the
 * graph may be replayed. */
typedef struct need {
    uint64_t base;
    uint64_t workspace;
} need;

typedef struct stream {
    tsink_staging staging;
    const tsink_driver *driver;
    const tsink_device *device;
    tsink_chip chip;
    const void *built_in; /* The program of images without a plug-in's operator. */
    bool capturing;
    need *needs;
    size_t need_count;
    size_t need_capacity;
    tsink_range *freed; /* Not yet given back. It has room for every allocation. */
    size_t freed_count;
    size_t freed_capacity;
    max_align_t runtime[]; /* The driver's `self`. */
} stream;

/* `what` completes "cannot ...". */
static tsink_status enter(stream *self, use how, const char *what, tsink_error *error)
{
    const tsink_status status = self->driver->enter(
        self->runtime, how == STAGING || how == CAPTURABLE, &self->capturing, error);
    return status == TSINK_OK && self->capturing && how <= STAGING
               ? TSINK_FAIL(error, TSINK_ERR_INVALID,
                            "cannot %s while the stream is being captured: do so before or after",
                            what)
               : status;
}

static tsink_status leave(stream *self, tsink_status status)
{
    self->driver->leave(self->runtime);
    return status;
}

/* A runtime would take any other address for host memory, and crash on it. */
static tsink_status check_foreign(void *state, uint64_t address, uint64_t bytes, tsink_error *error)
{
    stream *self = state;
    const uint64_t last = address + bytes - 1;
    bool reaches = false;
    tsink_status status =
        TSINK_STEPS(enter(self, LOOKING, "", error),
                    self->driver->reaches(self->runtime, address, &reaches, error));
    if (status == TSINK_OK && reaches && last / LEAST_PAGE_BYTES != address / LEAST_PAGE_BYTES) {
        status = self->driver->reaches(self->runtime, last, &reaches, error);
    }
    if (status == TSINK_OK && !reaches) {
        status = TSINK_FAIL(error, TSINK_ERR_INVALID,
                            "the %" PRIu64 " bytes at 0x%" PRIx64 " are not memory of device %s",
                            bytes, address, self->driver->name);
    }
    return leave(self, status);
}

static bool holds(const tsink_range *range, uint64_t address)
{
    return address - range->address < range->bytes;
}

/* Gives back what was freed and no graph can use. */
static void sweep(stream *self)
{
    for (size_t i = self->freed_count; i-- > 0;) {
        bool used = false;
        for (size_t j = 0; j < self->need_count; j++) {
            used = used || holds(&self->freed[i], self->needs[j].workspace);
        }
        if (!used) {
            self->driver->release(self->runtime, self->freed[i].address);
            self->freed[i] = self->freed[--self->freed_count];
        }
    }
}

static tsink_status finish(stream *self, tsink_error *error)
{
    const tsink_status status = tsink_staging_wait(&self->staging, error);
    if (status == TSINK_OK) {
        sweep(self);
    }
    return status;
}

static tsink_status allocate(void *state, uint64_t bytes, uint64_t *out_address, tsink_error *error)
{
    stream *self = state;
    const size_t held = self->device->allocations.count + self->freed_count;
    tsink_range *grown = tsink_grow(self->freed, &self->freed_capacity, held + 1, sizeof *grown);
    if (grown == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    self->freed = grown;
    tsink_status status =
        TSINK_STEPS(enter(self, STAGING, "allocate", error),
                    self->driver->allocate(self->runtime, bytes, out_address, error));
    if (status == TSINK_ERR_NO_MEMORY && self->freed_count != 0) {
        status = TSINK_STEPS(finish(self, error),
                             self->driver->allocate(self->runtime, bytes, out_address, error));
    }
    return leave(self, status);
}

static tsink_status release(void *state, uint64_t address, uint64_t bytes, tsink_error *error)
{
    stream *self = state;
    const tsink_range range = {.address = address, .bytes = bytes};
    const tsink_status status = enter(self, SETTLING, "free", error);
    /* After any other failure the next call reports it, and closing frees the memory. */
    if (status == TSINK_ERR_INVALID) {
        return leave(self, status);
    }
    for (size_t i = self->need_count; i-- > 0;) {
        if (holds(&range, self->needs[i].base)) {
            self->needs[i] = self->needs[--self->need_count];
        }
    }
    self->freed[self->freed_count++] = range;
    if (status == TSINK_OK && !self->driver->frees_at_once) {
        sweep(self);
    }
    return leave(self, TSINK_OK);
}

static tsink_status copy_in(void *state, uint64_t to, const void *source, uint64_t bytes,
                            tsink_error *error)
{
    return leave(state, TSINK_STEPS(enter(state, STAGING, "refresh or copy in", error),
                                    tsink_staging_copy_in(state, to, source, bytes, error)));
}

static tsink_status copy_out(void *state, void *destination, uint64_t from, uint64_t bytes,
                             tsink_error *error)
{
    return leave(state,
                 TSINK_STEPS(enter(state, STAGING, "read or copy out", error),
                             tsink_staging_copy_out(state, destination, from, bytes, error)));
}

static tsink_status copy_within(void *state, const tsink_copy *copy, tsink_error *error)
{
    stream *self = state;
    const bool whole = tsink_max(copy->to_pitch, copy->from_pitch) <= self->chip.max_pitch &&
                       copy->row_bytes <= self->chip.max_row_bytes &&
                       copy->rows <= self->chip.max_rows;
    tsink_copy part = *copy;
    part.rows = whole ? copy->rows : 1;
    tsink_status status = enter(self, CAPTURABLE, "", error);
    for (uint64_t row = 0; status == TSINK_OK && row < copy->rows; row += part.rows) {
        status = self->driver->copy(self->runtime, &part, error);
        part.to += copy->to_pitch;
        part.from += copy->from_pitch;
    }
    return leave(self, status);
}

static tsink_status add_need(stream *self, need added, tsink_error *error)
{
    need *grown =
        tsink_grow(self->needs, &self->need_capacity, self->need_count + 1, sizeof *grown);
    if (grown == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    self->needs = grown;
    self->needs[self->need_count++] = added;
    return TSINK_OK;
}

static tsink_status load(void *state, const tsink_library *library, const char *path,
                         const void **out_program, tsink_error *error)
{
    stream *self = state;
    return leave(self,
                 TSINK_STEPS(enter(self, STAGING, "load a plug-in", error),
                             self->driver->load(self->runtime, library, path, out_program, error)));
}

tsink_status tsink_stream_steer(void *state, const tsink_launch *launch, uint64_t steering,
                                tsink_error *error)
{
    stream *self = state;
    const tsink_range *image = tsink_ranges_from(&self->device->allocations, launch->base);
    const bool plugged = image != NULL && image->address == launch->base && image->program != NULL;
    const void *program = plugged ? image->program : self->built_in;
    bool kept = launch->workspace == 0;
    for (size_t i = 0; !kept && i < self->need_count; i++) {
        kept = self->needs[i].base == launch->base && self->needs[i].workspace == launch->workspace;
    }
    const tsink_status status = TSINK_STEPS(
        enter(self, CAPTURABLE, "", error),
        TSINK_REQUIRE(
            steering == 0 || self->capturing, error, TSINK_ERR_INVALID,
            "cannot capture a steering launch: the device's stream is not being captured"),
        self->capturing && !kept ? add_need(self, (need){launch->base, launch->workspace}, error)
                                 : TSINK_OK,
        self->driver->launch(self->runtime, program, launch, steering, error));
    return leave(self, status);
}

static tsink_status queue_launch(void *state, const tsink_launch *launch, tsink_error *error)
{
    return tsink_stream_steer(state, launch, 0, error);
}

static tsink_status wait_for_stream(void *state, tsink_error *error)
{
    stream *self = state;
    const tsink_status status = enter(self, SETTLING, "wait", error);
    if (status != TSINK_OK) {
        self->staging.delivery_count = 0; /* As after any failed wait. */
    }
    return leave(self, status == TSINK_OK ? finish(self, error) : status);
}

/* A stream cannot abandon its work, so all that it may still use is left to it. One that fails
 * twice has stopped. */
static bool empty_for_good(stream *self)
{
    tsink_staging *staging = &self->staging;
    tsink_status status = TSINK_ERR_DEVICE;
    staging->delivery_count = self->need_count = 0;
    staging->options.timeout_ms = staging->overdue ? 1 : staging->options.timeout_ms;
    staging->overdue = false;
    for (int turn = 0; turn < 2 && status == TSINK_ERR_DEVICE && !staging->overdue; turn++) {
        self->driver->leave(self->runtime);
        status =
            TSINK_STEPS(enter(self, SETTLING, "close", NULL), tsink_staging_wait(staging, NULL));
    }
    const bool stopped = status == TSINK_OK || (status == TSINK_ERR_DEVICE && !staging->overdue);
    if (stopped) {
        sweep(self);
        for (uint32_t i = 0; i < staging->chunk_count; i++) {
            self->driver->unpin(self->runtime, &staging->chunks[i]);
        }
    }
    self->driver->leave(self->runtime);
    return stopped;
}

static void close_stream(void *state)
{
    stream *self = state;
    if (!self->staging.inherited && (self->staging.chunk_count == 0 || empty_for_good(self))) {
        self->driver->close(self->runtime);
    }
    tsink_staging_close(&self->staging);
    tsink_free(self->needs);
    tsink_free(self->freed);
    tsink_free(self);
}

tsink_status tsink_stream_open(const tsink_driver *driver, const tsink_device_options *options,
                               tsink_device **out_device, tsink_error *error)
{
    static const tsink_backend backend = {.flags = TSINK_BACKEND_FOREIGN_MEMORY,
                                          .allocate = allocate,
                                          .release = release,
                                          .copy_in = copy_in,
                                          .copy_out = copy_out,
                                          .copy_within = copy_within,
                                          .launch = queue_launch,
                                          .wait = wait_for_stream,
                                          .close = close_stream};
    stream *self = tsink_alloc(1, sizeof *self + driver->self_bytes);
    if (self == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    self->driver = driver;
    (void)tsink_platform_find(TSINK_DEFAULT_PLATFORM, &self->chip.platform, NULL);
    self->chip.platform.source = 0;
    tsink_status status = TSINK_STEPS(
        driver->open(self->runtime, options, &self->chip, error),
        enter(self, STAGING, "open the device", error),
        tsink_staging_open(&self->staging, &driver->staging, self->runtime, options, error),
        driver->load(self->runtime, NULL, NULL, &self->built_in, error));
    if (leave(self, status) != TSINK_OK) {
        close_stream(self);
        return status;
    }
    status = tsink_device_create(&backend, self, self->chip.machine, options->registry, out_device,
                                 error);
    if (status == TSINK_OK) {
        self->device = *out_device;
        (*out_device)->extras = (tsink_backend_extras){.staging = &self->staging,
                                                       .check_foreign = check_foreign,
                                                       .target = driver->target,
                                                       .load = load};
        (*out_device)->platform = self->chip.platform;
    }
    return status;
}

const tsink_driver *tsink_stream_driver(const tsink_device *device)
{
    return device->backend.close == close_stream ? ((const stream *)device->self)->driver : NULL;
}

int32_t tsink_device_ordinal(const tsink_device *device)
{
    return device != NULL && tsink_stream_driver(device) != NULL
               ? ((const stream *)device->self)->chip.ordinal
               : -1;
}
