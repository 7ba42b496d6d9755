/* Operators for the Python module's tests. */
#include "device/device.h"

#include <fcntl.h>
#include <unistd.h>

static uint32_t tile(tsink_context *context)
{
    return tsink_set_launch(context, 0, 1, 0) ? 0 : TSINK_FAILED;
}

/* next[i] = lengths[i] + 1 */
static uint32_t advance(const tsink_context *context, tsink_block *block)
{
    tsink_integers lengths;
    uint64_t next = 0;
    if (!tsink_block_integers(context, block, TSINK_INPUT(0), &lengths) ||
        !tsink_block_data(context, block, TSINK_OUTPUT(0), TSINK_DT_INT32, &next)) {
        return TSINK_FAILED;
    }
    for (uint64_t i = 0; next != 0 && i < lengths.count; i++) {
        TSINK_AT(int32_t, next)[i] = (int32_t)tsink_integer_at(&lengths, i) + 1;
    }
    return 0;
}

/* Advances once the FIFO whose path is input 1 has been opened for writing. */
static uint32_t gate(const tsink_context *context, tsink_block *block)
{
    uint64_t path = 0;
    if (!tsink_block_data(context, block, TSINK_INPUT(1), TSINK_DT_UINT8, &path) || path == 0 ||
        close(open(TSINK_AT(const char, path), O_RDONLY | O_CLOEXEC)) != 0) {
        return TSINK_FAILED;
    }
    return advance(context, block);
}

/* The tiling key is the first byte of a tensor attribute. */
static uint32_t tile_keyed(tsink_context *context)
{
    const tsink_tensor *key = tsink_attr_tensor(context, 0);
    return key != NULL && key->data.bytes != 0 &&
                   tsink_set_launch(context, *TSINK_AT(uint8_t, tsink_tensor_address(key)), 1, 0)
               ? 0
               : TSINK_FAILED;
}

static const tsink_kernel advancing[] = {{.run = advance}};
static const tsink_kernel gating[] = {{.run = gate}};
static const tsink_operator operators[] = {
    {.type = "Advance", .tile = tile, .kernels = advancing, .kernel_count = 1},
    {.type = "Gate",
     .tile = tile,
     .kernels = gating,
     .kernel_count = 1,
     .flags = TSINK_OP_SHAPES_ONLY},
    {.type = "Keyed", .tile = tile_keyed},
};
TSINK_PLUGIN(operators);
