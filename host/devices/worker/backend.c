/* The back end of the devices that are a worker process. */
#include "host/base/memory.h"
#include "host/base/ranges.h"
#include "host/devices/queue_private.h"
#include "host/devices/staging.h"
#include "host/devices/worker/process.h"

#include <inttypes.h>
#include <string.h>

/* Clear of what Linux and the sanitizers map. */
#define DEFAULT_MEMORY_ADDRESS 0x124000000000ULL
#define MEMORY_BYTES (1ULL << 44)

enum {
    SLICE_MS = 10,
    /* Starting is slow under an emulator, whatever the caller allows a launch. */
    START_TIMEOUT_MS = 30000,
    /* Each is a mapping, of which Linux gives a process 65,530 by default. */
    MAX_ALLOCATIONS = 60000
};

/* The ring of staging is the worker's log: the gap before each piece holds its command. */
TSINK_STATIC_ASSERT(sizeof(tsink_command) == TSINK_PIECE_GAP);
TSINK_STATIC_ASSERT(TSINK_WORKER_GRANULE + TSINK_MAX_CHUNKS * TSINK_CHUNK_BYTES ==
                    TSINK_WORKER_FILE_BYTES);

typedef struct worker {
    tsink_staging staging; /* First, so that its calls serve as the back end's. */
    uint64_t written;      /* Commands. */
    uint64_t seen;         /* Completed ones, at the last look. */
    tsink_process process;
    tsink_device *device;
    const tsink_library *loaded; /* The last plug-in that a launch has seen. */
    uint64_t memory_address;
    uint64_t next_address;
    tsink_ranges taken; /* Whole granules, with the unmapped one after each allocation. */
} worker;

static void write_command(worker *self, void *place, uint32_t kind, uint64_t address,
                          uint64_t bytes)
{
    *(tsink_command *)place = (tsink_command){.kind = kind, .address = address, .bytes = bytes};
    self->written++;
}

/* Without a payload, `bytes` is only a number. */
static inline tsink_status send(worker *self, uint32_t kind, uint64_t address, const void *payload,
                                uint64_t bytes, tsink_error *error)
{
    void *piece = NULL;
    const tsink_status status =
        tsink_staging_take(&self->staging, payload != NULL ? bytes : 0, true, &piece, error);
    if (status == TSINK_OK) {
        write_command(self, (tsink_command *)piece - 1, kind, address, bytes);
    }
    if (status == TSINK_OK && payload != NULL) {
        memcpy(piece, payload, bytes);
    }
    return status;
}

static void submit(worker *self)
{
    self->process.control->submitted = self->written;
    tsink_worker_wake(&self->process.control->worker_asleep);
}

static tsink_status pin(void *state, tsink_chunk *chunk, tsink_error *error)
{
    const worker *self = state;
    const uint64_t offset =
        TSINK_WORKER_GRANULE + (uint64_t)self->staging.chunk_count * TSINK_CHUNK_BYTES;
    chunk->bytes = (uint8_t *)self->process.control + offset;
    return tsink_process_reserve(&self->process, offset, TSINK_CHUNK_BYTES, error);
}

static tsink_status fence(void *state, tsink_chunk *chunk, tsink_error *error)
{
    worker *self = state;
    (void)error;
    write_command(self, self->staging.tail, TSINK_COMMAND_JUMP,
                  TSINK_ADDRESS(chunk->next->bytes) - TSINK_ADDRESS(self->process.control), 0);
    chunk->fence = self->written;
    submit(self);
    return TSINK_OK;
}

static tsink_status passed(void *state, const tsink_chunk *chunk, bool *out_passed,
                           tsink_error *error)
{
    (void)error;
    *out_passed = chunk->fence <= ((const worker *)state)->process.control->completed;
    return TSINK_OK;
}

static tsink_status transfer(void *state, bool out, uint64_t address, void *piece, uint64_t bytes,
                             tsink_error *error)
{
    (void)error;
    write_command(state, (tsink_command *)piece - 1, out ? TSINK_COMMAND_OUT : TSINK_COMMAND_IN,
                  address, bytes);
    return TSINK_OK;
}

/* Always briefly, since a dead worker wakes nobody. */
static tsink_status settle(void *state, bool briefly, tsink_progress *out_progress,
                           tsink_error *error)
{
    static const struct timespec slice = {.tv_nsec = SLICE_MS * 1000000L};
    worker *self = state;
    tsink_worker_control *control = self->process.control;
    (void)briefly;
    submit(self);
    tsink_worker_await(&control->completed, self->written, &control->host_asleep, &slice);
    const uint64_t completed = control->completed;
    *out_progress = completed >= self->written ? TSINK_QUEUE_IDLE
                    : completed != self->seen  ? TSINK_QUEUE_MOVED
                                               : TSINK_QUEUE_STILL;
    self->seen = completed;
    return *out_progress == TSINK_QUEUE_STILL ? tsink_process_check(&self->process, error)
                                              : TSINK_OK;
}

static void stop(void *state, tsink_error *error)
{
    tsink_process_stop(&((worker *)state)->process, error);
}

/* The first gap of `bytes` from `start` on, or 0. */
static uint64_t find_gap(const worker *self, uint64_t start, uint64_t bytes)
{
    for (const tsink_range *next = tsink_ranges_from(&self->taken, start);
         next != NULL && next->address < start + bytes;
         next = tsink_ranges_from(&self->taken, start)) {
        start = next->address + next->bytes;
    }
    return start + bytes <= self->memory_address + MEMORY_BYTES ? start : 0;
}

/* An allocation ends at an unmapped granule, and addresses are reused only once all have been
 * tried, so that device code that overruns, or reads what was freed, faults. */
static tsink_status allocate(void *state, uint64_t bytes, uint64_t *out_address, tsink_error *error)
{
    worker *self = state;
    const uint64_t span =
        tsink_align_up(tsink_min(bytes, MEMORY_BYTES), TSINK_WORKER_GRANULE) + TSINK_WORKER_GRANULE;
    uint64_t start = find_gap(self, self->next_address, span);
    start = start != 0 ? start : find_gap(self, self->memory_address, span);
    if (start == 0 || self->taken.count == MAX_ALLOCATIONS) {
        return TSINK_FAIL(error, TSINK_ERR_NO_MEMORY,
                          "the worker has no room for %" PRIu64
                          " more bytes; it holds %llu bytes in %d allocations at most",
                          bytes, MEMORY_BYTES, MAX_ALLOCATIONS);
    }
    if (!tsink_ranges_reserve(&self->taken)) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    const uint64_t address =
        start + span - TSINK_WORKER_GRANULE - tsink_align_up(bytes, TSINK_BASE_ALIGNMENT);
    const tsink_status status = send(self, TSINK_COMMAND_MAP, address, NULL, bytes, error);
    if (status == TSINK_OK) {
        tsink_ranges_add(&self->taken, start, span);
        self->next_address = start + span;
        *out_address = address;
    }
    return status;
}

static tsink_status release(void *state, uint64_t address, uint64_t bytes, tsink_error *error)
{
    worker *self = state;
    const tsink_status status = send(self, TSINK_COMMAND_UNMAP, address, NULL, bytes, error);
    if (status == TSINK_OK) {
        tsink_ranges_remove(&self->taken, tsink_ranges_from(&self->taken, address));
    }
    return status;
}

/* Copies wait in the log for the next launch or wait, so a refresh calls nothing but memcpy. */
static tsink_status copy_in(void *state, uint64_t to, const void *source, uint64_t bytes,
                            tsink_error *error)
{
    return bytes <= TSINK_MAX_PIECE_BYTES ? send(state, TSINK_COMMAND_IN, to, source, bytes, error)
                                          : tsink_staging_copy_in(state, to, source, bytes, error);
}

static tsink_status copy_within(void *state, const tsink_copy *copy, tsink_error *error)
{
    return send(state, TSINK_COMMAND_WITHIN, 0, copy, sizeof *copy, error);
}

static tsink_status load(void *state, const tsink_library *library, const char *path,
                         const void **out_program, tsink_error *error)
{
    (void)library;
    *out_program = NULL;
    return send(state, TSINK_COMMAND_PLUGIN, 0, path, strlen(path) + 1, error);
}

/* The image may be the caller's own, with any operator. A plug-in that was not built for this
 * worker fails only what uses it. */
static tsink_status queue_launch(void *state, const tsink_launch *launch, tsink_error *error)
{
    worker *self = state;
    const tsink_library *library = NULL;
    while ((library = tsink_registry_next_library(self->device->registry, self->loaded)) != NULL) {
        const void *none = NULL;
        const tsink_status status = tsink_device_load(self->device, library, &none, error);
        if (status == TSINK_ERR_NO_MEMORY || status == TSINK_ERR_INTERRUPTED ||
            status == TSINK_ERR_DEVICE) {
            return status;
        }
        self->loaded = library;
    }
    const tsink_status status = send(self, TSINK_COMMAND_LAUNCH, 0, launch, sizeof *launch, error);
    submit(self);
    return status;
}

static void close_worker(void *state)
{
    worker *self = state;
    self->process.id = self->staging.inherited ? 0 : self->process.id;
    tsink_process_close(&self->process);
    tsink_staging_close(&self->staging);
    tsink_free(self->taken.items);
    tsink_free(self);
}

static tsink_status start(worker *self, const char *const *command,
                          const tsink_device_options *options, tsink_error *error)
{
    static const tsink_staging_ops ops = {pin, fence, passed, transfer, settle, stop};
    tsink_status status = tsink_process_start(&self->process, command, error);
    if (status == TSINK_OK) {
        self->process.control->reverse_blocks = (options->flags & TSINK_DEVICE_REVERSE_BLOCKS) != 0;
        status = tsink_staging_open(&self->staging, &ops, self, options, error);
    }
    self->staging.options.timeout_ms = START_TIMEOUT_MS;
    status = TSINK_STEPS(status, send(self, TSINK_COMMAND_HELLO, 0, NULL, 0, error),
                         tsink_staging_wait(&self->staging, error));
    self->staging.options.timeout_ms = options->timeout_ms;
    return status;
}

tsink_status tsink_worker_open(const char *const *command, const char *target,
                               const tsink_device_options *options, tsink_device **out_device,
                               tsink_error *error)
{
    static const tsink_backend backend = {.flags = TSINK_BACKEND_LOADS_PLUGINS,
                                          .allocate = allocate,
                                          .release = release,
                                          .copy_in = copy_in,
                                          .copy_out = tsink_staging_copy_out,
                                          .copy_within = copy_within,
                                          .launch = queue_launch,
                                          .wait = tsink_staging_wait,
                                          .close = close_worker};
    const uint64_t address =
        options->memory_address != 0 ? options->memory_address : DEFAULT_MEMORY_ADDRESS;
    if (address % TSINK_WORKER_GRANULE != 0 || address > INT64_MAX) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "memory_address 0x%" PRIx64 " must be a multiple of %d, below 2^63",
                          address, TSINK_WORKER_GRANULE);
    }
    worker *self = tsink_alloc(1, sizeof *self);
    if (self == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    self->memory_address = self->next_address = address;
    tsink_status status = start(self, command, options, error);
    if (status != TSINK_OK) {
        close_worker(self);
        return status;
    }
    status = tsink_device_create(&backend, self, self->process.control->machine, options->registry,
                                 out_device, error);
    if (status == TSINK_OK) {
        self->device = *out_device;
        self->device->extras = (tsink_backend_extras){
            .staging = &self->staging, .close_frees_all = true, .target = target, .load = load};
    }
    return status;
}
