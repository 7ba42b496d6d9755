/* The built-in host kernels, and what their sources share. */
#ifndef TSINK_HOST_GRAPH_BUILTIN_H
#define TSINK_HOST_GRAPH_BUILTIN_H

#include "host/base/memory.h"
#include "host/operators/kernel_context.h"

#include <string.h>

/* The kernels of each source file. Each list ends with a null type. */
extern const tsink_host_kernel tsink_tiling_kernels[];
extern const tsink_host_kernel tsink_split_kernels[];
extern const tsink_host_kernel tsink_piece_kernels[];

/* The context has the chain: a kernel states its least counts. */
static inline uint64_t tsink_input_word(const tsink_context *context, uint32_t index)
{
    return tsink_slot(context, index)->data;
}

static inline void *tsink_input_object(const tsink_context *context, uint32_t index)
{
    return TSINK_AT(void, tsink_input_word(context, index));
}

static inline void *tsink_output_object(const tsink_context *context, uint32_t index)
{
    return tsink_input_object(context, (uint32_t)context->input_slots + index);
}

/* One of the two must have been checked. */
static inline bool tsink_same_shape(const tsink_tensor_spec *a, const tsink_tensor_spec *b)
{
    return a->rank == b->rank &&
           (a->rank == 0 || memcmp(a->shape, b->shape, a->rank * sizeof(int64_t)) == 0);
}

/* Replaces an output with `bytes` zeroed bytes, which `deleter` must free. */
static inline tsink_status tsink_output_create(tsink_context *context, uint32_t index, size_t bytes,
                                               tsink_deleter deleter, tsink_error *error)
{
    void *object = tsink_alloc(1, bytes);
    if (object == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    tsink_chain_set(tsink_slot(context, context->input_slots + index), TSINK_ADDRESS(object),
                    deleter);
    return TSINK_OK;
}

/* Gives output 0, a vector, empty and with room for `count` items. Null when out of memory. */
static inline tsink_vector *tsink_output_reserve(tsink_context *context, uint64_t count,
                                                 size_t item_bytes, tsink_deleter deleter)
{
    tsink_vector *vector = tsink_output_object(context, 0);
    if (vector != NULL) {
        vector->size = 0;
        if (vector->capacity >= count) {
            return vector;
        }
    }
    if (tsink_output_create(context, 0, sizeof *vector + count * item_bytes, deleter, NULL) !=
        TSINK_OK) {
        return NULL;
    }
    vector = tsink_output_object(context, 0);
    vector->capacity = count;
    return vector;
}

#endif
