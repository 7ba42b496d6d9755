#include "host/devices/staging.h"

#include "host/base/memory.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

/* Twice a brief wait. Beyond that the host was suspended, which is not the device's fault. */
#define LONGEST_SLICE_NS 200000000

typedef struct tsink_delivery {
    void *destination;
    const void *piece;
    uint64_t bytes;
} delivery;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static tsink_status settle(tsink_staging *staging, bool interruptible, tsink_error *error)
{
    const tsink_device_options *options = &staging->options;
    interruptible = interruptible && options->interrupted != NULL;
    const bool timed = options->timeout_ms != 0;
    for (uint64_t still_ns = 0;;) {
        const uint64_t start_ns = timed ? now_ns() : 0;
        tsink_progress progress = TSINK_QUEUE_STILL;
        const tsink_status status =
            staging->ops->settle(staging->self, timed || interruptible, &progress, error);
        if (status != TSINK_OK || progress == TSINK_QUEUE_IDLE) {
            return status;
        }
        still_ns = timed && progress == TSINK_QUEUE_STILL
                       ? still_ns + tsink_min(now_ns() - start_ns, LONGEST_SLICE_NS)
                       : 0;
        if (timed && still_ns / 1000000 >= options->timeout_ms) {
            tsink_error_set(error, TSINK_ERR_DEVICE,
                            "the device finished nothing for %" PRIu32 " ms, its time limit",
                            options->timeout_ms);
            staging->overdue = true;
            if (staging->ops->stop != NULL) {
                staging->ops->stop(staging->self, error);
            }
            return TSINK_ERR_DEVICE;
        }
        if (interruptible && options->interrupted(options->user)) {
            return TSINK_FAIL(error, TSINK_ERR_INTERRUPTED,
                              "interrupted while waiting for the device, whose work goes on");
        }
    }
}

static tsink_status drain(tsink_staging *staging, bool interruptible, tsink_error *error)
{
    const tsink_status status = settle(staging, interruptible, error);
    if (status == TSINK_ERR_INTERRUPTED) {
        return status;
    }
    for (size_t i = 0; status == TSINK_OK && i < staging->delivery_count; i++) {
        const delivery *due = &staging->deliveries[i];
        memcpy(due->destination, due->piece, due->bytes);
    }
    staging->delivery_count = 0;
    for (uint32_t i = 0; i < staging->chunk_count; i++) {
        staging->chunks[i].holds_results = false;
    }
    return status;
}

/* Puts a new chunk after the current one. */
static tsink_status grow(tsink_staging *staging, tsink_error *error)
{
    tsink_chunk *added = &staging->chunks[staging->chunk_count];
    const tsink_status status = staging->ops->pin(staging->self, added, error);
    if (status == TSINK_OK) {
        added->next = staging->current->next;
        staging->current->next = added;
        staging->chunk_count++;
    }
    return status;
}

static void enter(tsink_staging *staging, tsink_chunk *chunk)
{
    staging->current = chunk;
    staging->tail = chunk->bytes;
    staging->room_bytes = TSINK_CHUNK_BYTES - TSINK_PIECE_GAP;
}

/* With two chunks from the start, no copy can fail halfway for lack of a third. */
tsink_status tsink_staging_open(tsink_staging *staging, const tsink_staging_ops *ops, void *self,
                                const tsink_device_options *options, tsink_error *error)
{
    staging->ops = ops;
    staging->self = self;
    staging->options = *options;
    staging->current = staging->chunks[0].next = &staging->chunks[0];
    const tsink_status status = TSINK_STEPS(grow(staging, error), grow(staging, error));
    enter(staging, staging->current);
    return status;
}

void tsink_staging_close(tsink_staging *staging)
{
    tsink_free(staging->deliveries);
}

/* Makes the `count` chunks after the current one free, with new ones or else by a wait. */
static tsink_status clear_ahead(tsink_staging *staging, uint64_t count, bool interruptible,
                                tsink_error *error)
{
    tsink_status status = TSINK_OK;
    bool passed = true;
    for (const tsink_chunk *chunk = staging->current->next;
         status == TSINK_OK && passed && count != 0 && chunk != staging->current &&
         !chunk->holds_results;
         chunk = chunk->next) {
        status = staging->ops->passed(staging->self, chunk, &passed, error);
        count -= passed;
    }
    if (status == TSINK_OK && count > TSINK_MAX_CHUNKS - staging->chunk_count) {
        return drain(staging, interruptible, error);
    }
    for (; status == TSINK_OK && count != 0; count--) {
        status = grow(staging, error);
        if (status == TSINK_ERR_NO_MEMORY) {
            return drain(staging, interruptible, error);
        }
    }
    return status;
}

tsink_status tsink_staging_turn(tsink_staging *staging, bool interruptible, tsink_error *error)
{
    const tsink_status status =
        TSINK_STEPS(clear_ahead(staging, 1, interruptible, error),
                    staging->ops->fence(staging->self, staging->current, error));
    if (status == TSINK_OK) {
        enter(staging, staging->current->next);
    }
    return status;
}

static tsink_status copy_piece(tsink_staging *staging, bool out, uint64_t address, void *host,
                               uint64_t bytes, bool interruptible, tsink_error *error)
{
    void *piece = NULL;
    const tsink_status status = tsink_staging_take(staging, bytes, interruptible, &piece, error);
    if (status != TSINK_OK) {
        return status;
    }
    if (out) {
        staging->current->holds_results = true;
        staging->deliveries[staging->delivery_count++] = (delivery){host, piece, bytes};
    } else {
        memcpy(piece, host, bytes);
    }
    return staging->ops->transfer(staging->self, out, address, piece, bytes, error);
}

/* Any wait for earlier work comes first, where it can be interrupted with nothing half copied. */
static tsink_status copy(tsink_staging *staging, bool out, uint64_t address, uint8_t *host,
                         uint64_t bytes, tsink_error *error)
{
    const bool whole = bytes <= TSINK_MAX_PIECE_BYTES;
    tsink_status status =
        whole ? TSINK_OK : clear_ahead(staging, bytes / TSINK_MAX_PIECE_BYTES + 1, true, error);
    for (uint64_t done = 0; status == TSINK_OK && done < bytes; done += TSINK_MAX_PIECE_BYTES) {
        status = copy_piece(staging, out, address + done, host + done,
                            tsink_min(bytes - done, TSINK_MAX_PIECE_BYTES), whole, error);
    }
    return status;
}

tsink_status tsink_staging_copy_in(void *staging, uint64_t to, const void *source, uint64_t bytes,
                                   tsink_error *error)
{
    return copy(staging, false, to, (void *)source, bytes, error);
}

tsink_status tsink_staging_copy_out(void *state, void *destination, uint64_t from, uint64_t bytes,
                                    tsink_error *error)
{
    tsink_staging *staging = state;
    /* A full ring delivers, so no copy has more pieces pending than there are chunks. */
    const uint64_t pieces = tsink_min(bytes / TSINK_MAX_PIECE_BYTES + 1, TSINK_MAX_CHUNKS);
    delivery *grown = tsink_grow(staging->deliveries, &staging->delivery_capacity,
                                 staging->delivery_count + pieces, sizeof *grown);
    if (grown == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    staging->deliveries = grown;
    const tsink_status status = copy(staging, true, from, destination, bytes, error);
    if (status != TSINK_OK && status != TSINK_ERR_INTERRUPTED) {
        tsink_staging_forget(staging, destination, bytes);
    }
    return status;
}

tsink_status tsink_staging_wait(void *staging, tsink_error *error)
{
    return drain(staging, true, error);
}

void tsink_staging_forget(tsink_staging *staging, const void *destination, uint64_t bytes)
{
    size_t kept = 0;
    for (size_t i = 0; i < staging->delivery_count; i++) {
        const delivery *due = &staging->deliveries[i];
        if (TSINK_ADDRESS(due->destination) - TSINK_ADDRESS(destination) >= bytes) {
            staging->deliveries[kept++] = *due;
        }
    }
    staging->delivery_count = kept;
}
