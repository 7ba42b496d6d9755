/* What the built-in sequence kernels take and give, for runtimes that need each piece of a split in
 * an allocation of its own. Find them in the kernel registry.
 *
 * An input holds a number in place, or an address; those in brackets may be 0. A vector is a
 * tsink_vector. Outputs start as 0 and belong to their context. A refused `split` or axis is
 * TSINK_ERR_LAUNCH, as on the device. A run that lacks a required input leaves the outputs alone;
 * after any other failure an output vector is null or empty.
 *
 * SplitShapes     tsink_device, tsink_tensor x, [int64 axis], [tsink_tensor split], [keepdims]
 *                 -> vector of tsink_shape. It waits for the device to read `split`.
 * SequenceSizes   vector of tsink_shape, [dtype]
 *                 -> vector of uint64 bytes, each rounded up to 32, plus 32
 * SequenceAlloc   vector of uint64, [tsink_device], [tsink_piece_allocator, else the device's own]
 *                 -> vector of tsink_tensor_memory: all pieces or none
 * SequenceFree    vector of tsink_tensor_memory. Drops its references; again does no harm.
 * SplitCopy       tsink_device, tsink_tensor x, [int64 axis], the shapes, the memories
 *                 Queues one strided copy for each piece that is not empty.
 * TensorParts     tsink_tensor
 *                 -> its tsink_storage_shape, and a tsink_tensor_memory that shares its data,
 *                 with a reference of its own if the data has a manager
 * SequenceShape   -> the scalar tsink_storage_shape of a sequence handle
 *
 * A piece is freed with its last reference, so its device or allocator must outlive the contexts.
 */
#ifndef TSINK_HOST_GRAPH_SEQUENCE_H
#define TSINK_HOST_GRAPH_SEQUENCE_H

#include "host/devices/queue.h"
#include "host/operators/kernel_context.h"

TSINK_BEGIN_C

/* The caller's device memory. It is copied. */
typedef struct tsink_piece_allocator {
    uint64_t (*allocate)(void *user, uint64_t bytes); /* An address, or 0 when out of memory. */
    void (*release)(void *user, uint64_t address);
    void *user;
} tsink_piece_allocator;

/* The `manager` of a tsink_tensor_memory, as in CANN. It gets the record's `address`, which is then
 * a handle, and returns 0 for success. */
typedef uint32_t (*tsink_memory_manager)(void *handle, int32_t operation, void **out_address);

enum {
    TSINK_MEMORY_GET_ADDRESS = 0,
    TSINK_MEMORY_RELEASE = 1,
    TSINK_MEMORY_SHARE = 2
};

/* The address of the data, from its manager if it has one. 0 for null or no data. */
TSINK_API uint64_t tsink_memory_address(const tsink_tensor_memory *memory);

/* The first of a vector's `size` items. */
static inline void *tsink_vector_items(const tsink_vector *vector)
{
    return tsink_vector_words(vector);
}

TSINK_END_C

#endif
