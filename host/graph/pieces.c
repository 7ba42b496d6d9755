/* The kernels that size, allocate, share and free the pieces of a sequence. */
#include "host/graph/builtin.h"
#include "host/graph/sequence.h"
#include "layout/build/tensor.h"

#include <stdatomic.h>

enum {
    PADDING_BYTES = 32
};

/* The handle of a piece. */
typedef struct block {
    atomic_size_t references;
    uint64_t address;
    tsink_piece_allocator allocator;
} block;

static uint32_t manage_block(void *handle, int32_t operation, void **out_address)
{
    block *piece = handle;
    if (operation == TSINK_MEMORY_GET_ADDRESS) {
        *out_address = TSINK_AT(void, piece->address);
    } else if (operation == TSINK_MEMORY_SHARE) {
        piece->references++;
    } else if (operation != TSINK_MEMORY_RELEASE) {
        return TSINK_FAILED;
    } else if (--piece->references == 0) {
        piece->allocator.release(piece->allocator.user, piece->address);
        tsink_free(piece);
    }
    return 0;
}

/* Memory without a manager needs no operation, so that counts as success. */
static bool manage(const tsink_tensor_memory *memory, int32_t operation, void **out_address)
{
    const tsink_memory_manager manager = (tsink_memory_manager)(uintptr_t)memory->manager;
    return manager == NULL || memory->address == 0 ||
           manager(TSINK_AT(void, memory->address), operation, out_address) == 0;
}

uint64_t tsink_memory_address(const tsink_tensor_memory *memory)
{
    if (memory == NULL) {
        return 0;
    }
    void *address = TSINK_AT(void, memory->address);
    return manage(memory, TSINK_MEMORY_GET_ADDRESS, &address) ? TSINK_ADDRESS(address) : 0;
}

static void release_memory(tsink_tensor_memory *memory)
{
    manage(memory, TSINK_MEMORY_RELEASE, NULL);
    *memory = (tsink_tensor_memory){.placement = TSINK_PLACEMENT_UNSET};
}

/* Takes null. */
static void release_all(tsink_vector *memories)
{
    while (memories != NULL && memories->size != 0) {
        tsink_tensor_memory *items = tsink_vector_items(memories);
        release_memory(&items[--memories->size]);
    }
}

static void delete_memory(void *memory)
{
    release_memory(memory);
    tsink_free(memory);
}

static void delete_memories(void *memories)
{
    release_all(memories);
    tsink_free(memories);
}

static tsink_status padded_bytes(const tsink_shape *shape, int32_t dtype, uint64_t *out_bytes,
                                 tsink_error *error)
{
    const tsink_tensor_spec spec = {.dtype = dtype,
                                    .rank = (uint32_t)tsink_min(shape->rank, UINT32_MAX),
                                    .shape = (const int64_t *)shape->dims};
    uint64_t bytes = 0;
    const tsink_status status = TSINK_STEPS(
        tsink_spec_check(&spec, 0, error), tsink_spec_data_bytes(&spec, &bytes, error),
        TSINK_REQUIRE(bytes <= UINT64_MAX - 2 * (uint64_t)PADDING_BYTES, error, TSINK_ERR_LIMIT,
                      "%" PRIu64 " bytes exceed 64 bits once padded", bytes));
    *out_bytes = tsink_align_up(bytes, PADDING_BYTES) + PADDING_BYTES;
    return status;
}

static tsink_status size_pieces(tsink_context *context, tsink_error *error)
{
    const tsink_vector *shapes = tsink_input_object(context, 0);
    const tsink_shape *items = tsink_vector_items(shapes);
    tsink_vector *sizes = tsink_output_reserve(context, shapes->size, sizeof(uint64_t), tsink_free);
    if (sizes == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    uint64_t *bytes = tsink_vector_items(sizes);
    for (uint64_t i = 0; i < shapes->size; i++) {
        const tsink_status status =
            padded_bytes(&items[i], (int32_t)tsink_input_word(context, 1), &bytes[i], error);
        if (status != TSINK_OK) {
            tsink_error_prefix(error, "piece %" PRIu64 ": ", i);
            return status;
        }
    }
    sizes->size = shapes->size;
    return TSINK_OK;
}

static void release_on_device(void *device, uint64_t address)
{
    tsink_device_free(device, address, NULL);
}

/* `allocator` is null for the device's own memory. */
static tsink_status allocate_piece(tsink_device *device, const tsink_piece_allocator *allocator,
                                   uint64_t bytes, tsink_tensor_memory *out_memory,
                                   tsink_error *error)
{
    block *piece = tsink_alloc(1, sizeof *piece);
    if (piece == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    tsink_status status = TSINK_OK;
    if (allocator == NULL) {
        piece->allocator = (tsink_piece_allocator){NULL, release_on_device, device};
        status = tsink_device_allocate(device, bytes, &piece->address, error);
    } else {
        piece->allocator = *allocator;
        piece->address = allocator->allocate(allocator->user, bytes);
        if (piece->address == 0) {
            status = TSINK_FAIL(error, TSINK_ERR_NO_MEMORY,
                                "the allocator has no room for %" PRIu64 " bytes", bytes);
        }
    }
    if (status != TSINK_OK) {
        tsink_free(piece);
        return status;
    }
    piece->references = 1;
    *out_memory = (tsink_tensor_memory){.address = TSINK_ADDRESS(piece),
                                        .manager = (uintptr_t)manage_block,
                                        .bytes = bytes,
                                        .placement = TSINK_ON_DEVICE};
    return TSINK_OK;
}

static tsink_status allocate_pieces(tsink_context *context, tsink_error *error)
{
    const tsink_vector *sizes = tsink_input_object(context, 0);
    tsink_device *device = tsink_input_object(context, 1);
    const tsink_piece_allocator *allocator = tsink_input_object(context, 2);
    release_all(tsink_output_object(context, 0));
    if (allocator != NULL ? allocator->allocate == NULL || allocator->release == NULL
                          : device == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "it needs a device, or an allocator with both functions");
    }
    tsink_vector *memories =
        tsink_output_reserve(context, sizes->size, sizeof(tsink_tensor_memory), delete_memories);
    if (memories == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    tsink_tensor_memory *items = tsink_vector_items(memories);
    for (uint64_t i = 0; i < sizes->size; memories->size = ++i) {
        const tsink_status status =
            allocate_piece(device, allocator, tsink_vector_words(sizes)[i], &items[i], error);
        if (status != TSINK_OK) {
            tsink_error_prefix(error, "piece %" PRIu64 " of %" PRIu64 ": ", i, sizes->size);
            release_all(memories);
            return status;
        }
    }
    return TSINK_OK;
}

static tsink_status free_pieces(tsink_context *context, tsink_error *error)
{
    (void)error;
    release_all(tsink_input_object(context, 0));
    return TSINK_OK;
}

static tsink_status create_shape(tsink_context *context, tsink_error *error)
{
    return tsink_output_create(context, 0, sizeof(tsink_storage_shape), tsink_free, error);
}

static tsink_status create_parts(tsink_context *context, tsink_error *error)
{
    return TSINK_STEPS(
        create_shape(context, error),
        tsink_output_create(context, 1, sizeof(tsink_tensor_memory), delete_memory, error));
}

static tsink_status share_parts(tsink_context *context, tsink_error *error)
{
    const tsink_tensor *tensor = tsink_input_object(context, 0);
    tsink_storage_shape *shape = tsink_output_object(context, 0);
    tsink_tensor_memory *memory = tsink_output_object(context, 1);
    tsink_tensor_memory shared = tensor->data;
    if (tensor->version != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the tensor is a view, whose strides a shape and an address would lose");
    }
    if (shared.placement == TSINK_FOLLOWING) {
        shared = (tsink_tensor_memory){.address = tsink_tensor_address(tensor),
                                       .bytes = shared.bytes,
                                       .placement = TSINK_ON_HOST};
    }
    /* Before the release, which could otherwise drop the last reference to the same data. */
    if (!manage(&shared, TSINK_MEMORY_SHARE, NULL)) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the tensor's manager refuses to share it");
    }
    release_memory(memory);
    *memory = shared;
    *shape = tensor->shape;
    return TSINK_OK;
}

static tsink_status handle_shape(tsink_context *context, tsink_error *error)
{
    (void)error;
    memset(tsink_output_object(context, 0), 0, sizeof(tsink_storage_shape));
    return TSINK_OK;
}

const tsink_host_kernel tsink_piece_kernels[] = {
    {"SequenceSizes", size_pieces, .least_inputs = 2, .least_outputs = 1, .required_inputs = 1},
    {"SequenceAlloc", allocate_pieces, .least_inputs = 3, .least_outputs = 1, .required_inputs = 1},
    {"SequenceFree", free_pieces, .least_inputs = 1},
    {"TensorParts", share_parts, create_parts, .least_inputs = 1, .least_outputs = 2,
     .required_inputs = 1},
    {"SequenceShape", handle_shape, create_shape, .least_outputs = 1},
    {0},
};
