#include "host/graph/sequence.h"

#include "host/devices/queue_private.h"
#include "host/devices/staging.h"
#include "host/graph/kernel_registry.h"
#include "layout/error.h"
#include "tests/host/counted_heap.h"
#include "tests/support/nodes.h"
#include "tests/support/test.h"

#include <string.h>

enum {
    SHAPES,
    SIZES,
    ALLOC,
    COPY,
    FREE,
    STEPS
};

/* The five kernels, linked as a runtime would link them. */
static tsink_context *steps[STEPS];
static tsink_device *device;
static tsink_tensor x;
static tsink_tensor split;

#define WORD(value)               \
    {                             \
        .data = (uint64_t)(value) \
    }
#define OBJECT(pointer)                \
    {                                  \
        .data = TSINK_ADDRESS(pointer) \
    }
#define OUTPUT_OF(step)                            \
    {                                              \
        .link = tsink_output_chain(steps[step], 0) \
    }
#define CREATE(context, type, outputs, ...)                           \
    create(context, type, outputs, (tsink_chain_spec[]){__VA_ARGS__}, \
           COUNT_OF((tsink_chain_spec[]){__VA_ARGS__}))

static bool create(tsink_context **out_context, const char *type, uint32_t outputs,
                   const tsink_chain_spec *inputs, uint32_t input_count)
{
    tsink_context_spec spec = {
        .inputs = inputs, .input_count = input_count, .output_count = outputs};
    CHECK_OK(tsink_kernel_registry_find(NULL, type, &spec.kernel, &test_error));
    return tsink_context_create(&spec, out_context, &test_error) == TSINK_OK;
}

static bool create_steps(void)
{
    return CREATE(&steps[SHAPES], "SplitShapes", 1, OBJECT(device), OBJECT(&x), WORD(0),
                  OBJECT(&split), WORD(1)) &&
           CREATE(&steps[SIZES], "SequenceSizes", 1, OUTPUT_OF(SHAPES), WORD(0)) &&
           CREATE(&steps[ALLOC], "SequenceAlloc", 1, OUTPUT_OF(SIZES), OBJECT(device), WORD(0)) &&
           CREATE(&steps[COPY], "SplitCopy", 0, OBJECT(device), OBJECT(&x),
                  {.link = tsink_input_chain(steps[SHAPES], 2)}, OUTPUT_OF(SHAPES),
                  OUTPUT_OF(ALLOC)) &&
           CREATE(&steps[FREE], "SequenceFree", 0, OUTPUT_OF(ALLOC));
}

static void tear_down(void *unused)
{
    (void)unused;
    for (int step = STEPS; step-- > 0;) {
        tsink_context_destroy(steps[step]);
        steps[step] = NULL;
    }
    tsink_device_close(device);
    device = NULL;
}

static tsink_backend real_backend;
static int strided_copies;

static tsink_status count_copy(void *self, const tsink_copy *copy, tsink_error *error)
{
    strided_copies++;
    return real_backend.copy_within(self, copy, error);
}

static void set_up(const char *device_name)
{
    test_defer(tear_down, NULL);
    CHECK_OK(tsink_device_open(device_name, NULL, &device, &test_error));
    real_backend = device->backend;
    device->backend.copy_within = count_copy;
    CHECK(create_steps());
}

static void set_input(int step, int index, uint64_t word)
{
    tsink_chain_set(tsink_input_chain(steps[step], index), word, NULL);
}

static tsink_vector *output_of(int step)
{
    return TSINK_AT(tsink_vector, tsink_output_chain(steps[step], 0)->data);
}

static tsink_status run(int first, int last)
{
    tsink_status status = TSINK_OK;
    set_input(SIZES, 1, (uint64_t)x.dtype);
    for (int step = first; status == TSINK_OK && step <= last; step++) {
        status = tsink_context_run(steps[step], &test_error);
    }
    return status;
}

static void describe(tsink_tensor *tensor, tsink_tensor_spec spec)
{
    *tensor = (tsink_tensor){.dtype = spec.dtype, .data.address = spec.address};
    tensor->shape.storage.rank = spec.rank;
    for (uint32_t axis = 0; axis < spec.rank; axis++) {
        tensor->shape.storage.dims[axis] = spec.shape[axis];
    }
}
#define DESCRIBE(tensor, ...) describe(tensor, (tsink_tensor_spec){__VA_ARGS__})

/* The device frees it when it closes. */
static uint64_t upload(const void *data, uint64_t bytes)
{
    uint64_t address = 0;
    CHECK_OK(tsink_device_allocate(device, bytes + 1, &address, &test_error));
    CHECK_OK(tsink_device_copy_in(device, address, data, bytes, &test_error));
    return address;
}

/* Picks a way to split `extent`, and lists the extents that it must give. Returns their count. */
static int pick_split(int64_t extent, int64_t *extents, bool *out_drops_axis)
{
    const int64_t way =
        test_between(0, 3); /* Listed, in chunks, by ones, by ones without the axis. */
    const int64_t chunk = way == 1 ? test_between(1, extent + 1) : 1;
    int count = 0;
    for (int64_t left = extent; left != 0 || (way == 0 && count < 2); left -= extents[count++]) {
        extents[count] =
            way == 0 && count < 6 ? test_between(0, left) : (chunk < left ? chunk : left);
    }
    const int64_t values = way == 0 ? count : 1;
    const bool wide = test_between(0, 1);
    uint8_t bytes[16 * sizeof(int64_t)];
    for (int64_t i = 0; i < values; i++) {
        memcpy(bytes + i * (wide ? 8 : 4), way == 0 ? &extents[i] : &chunk, wide ? 8 : 4);
    }
    DESCRIBE(&split, wide ? TSINK_DT_INT64 : TSINK_DT_INT32, way == 0, &values,
             .address = upload(bytes, values * (wide ? 8 : 4)));
    set_input(SHAPES, 3, way < 2 ? TSINK_ADDRESS(&split) : 0);
    set_input(SHAPES, 4, way == 2); /* With a split, keepdims = 0 has no effect. */
    *out_drops_axis = way == 3;
    return count;
}

/* Plain slicing: a piece is the elements whose coordinate lies in its range, in order. */
static void check_piece(const uint8_t *data, int64_t elements, int64_t width, int axis,
                        int64_t start, int64_t extent, const uint8_t *piece)
{
    const tsink_shape *shape = &x.shape.storage;
    bool same = true;
    for (int64_t flat = 0; flat < elements; flat++) {
        int64_t rest = flat;
        for (int later = (int)shape->rank - 1; later > axis; later--) {
            rest /= shape->dims[later];
        }
        const int64_t coordinate = rest % shape->dims[axis];
        if (coordinate >= start && coordinate < start + extent) {
            same = same && memcmp(piece, data + flat * width, width) == 0;
            piece += width;
        }
    }
    CHECK(same);
}

static void check_shape(const tsink_shape *piece, int axis, int64_t extent, bool drops_axis)
{
    CHECK_EQ(piece->rank, x.shape.storage.rank - drops_axis);
    for (int i = 0; i < (int)piece->rank; i++) {
        CHECK_EQ(piece->dims[i], i == axis && !drops_axis
                                     ? extent
                                     : x.shape.storage.dims[i + (drops_axis && i >= axis)]);
    }
}

static void check_random_split(int32_t dtype, int64_t width, int rank, int signed_axis)
{
    static uint8_t data[1024 * 16];
    static uint8_t pieces[16][sizeof data];
    const int axis = (signed_axis + rank) % rank;
    int64_t dims[5];
    int64_t extents[16];
    int64_t elements = 1;
    bool drops_axis = false;
    for (int i = 0; i < rank; i++) {
        dims[i] = test_between(0, 30) == 0 ? 0 : test_between(1, 4);
        elements *= dims[i];
    }
    for (int64_t i = 0; i < elements * width; i++) {
        data[i] = (uint8_t)test_random();
    }
    DESCRIBE(&x, dtype, rank, dims, .address = upload(data, elements * width));
    const int count = pick_split(dims[axis], extents, &drops_axis);
    set_input(SHAPES, 2, (uint64_t)(int64_t)signed_axis);
    int expected_copies = strided_copies; /* One more for each piece that has bytes. */
    CHECK_OK(run(SHAPES, COPY));
    CHECK_EQ(output_of(SHAPES)->size, count);
    const tsink_shape *shapes = tsink_vector_items(output_of(SHAPES));
    const tsink_tensor_memory *memories = tsink_vector_items(output_of(ALLOC));
    for (int i = 0; i < count; i++) {
        const int64_t bytes = elements != 0 ? elements / dims[axis] * extents[i] * width : 0;
        expected_copies += bytes != 0;
        check_shape(&shapes[i], axis, extents[i], drops_axis);
        CHECK_EQ(memories[i].bytes, (bytes + 31) / 32 * 32 + 32);
        CHECK_OK(tsink_device_copy_out(device, pieces[i], tsink_memory_address(&memories[i]), bytes,
                                       &test_error));
    }
    CHECK_EQ(strided_copies, expected_copies);
    CHECK_OK(tsink_device_wait(device, &test_error));
    int64_t start = 0;
    for (int i = 0; i < count; start += extents[i++]) {
        check_piece(data, elements, width, axis, start, extents[i], pieces[i]);
    }
}

static void check_every_axis_and_type(const char *device_name, int rounds)
{
    static const int32_t types[][2] = {
        {TSINK_DT_INT8, 1},   {TSINK_DT_UINT8, 1},     {TSINK_DT_INT16, 2},
        {TSINK_DT_UINT16, 2}, {TSINK_DT_INT32, 4},     {TSINK_DT_UINT32, 4},
        {TSINK_DT_INT64, 8},  {TSINK_DT_UINT64, 8},    {TSINK_DT_FLOAT16, 2},
        {TSINK_DT_BF16, 2},   {TSINK_DT_FLOAT, 4},     {TSINK_DT_DOUBLE, 8},
        {TSINK_DT_BOOL, 1},   {TSINK_DT_COMPLEX64, 8}, {TSINK_DT_COMPLEX128, 16}};
    set_up(device_name);
    for (size_t i = 0; i < rounds * COUNT_OF(types); i++) {
        const int32_t *type = types[i % COUNT_OF(types)];
        for (int rank = 1; rank <= 5; rank++) {
            for (int axis = -rank; axis < rank; axis++) {
                check_random_split(type[0], type[1], rank, axis);
            }
        }
    }
}

TEST(every_axis_and_type_matches_plain_slicing_on_host)
{
    check_every_axis_and_type("host", 4);
}

TEST(every_axis_and_type_matches_plain_slicing_on_cpu)
{
    check_every_axis_and_type("cpu", 1);
}

/* The values must outlive the runs. */
#define SPLIT_ON_HOST(...)                                                      \
    DESCRIBE(&split, TSINK_DT_INT64, SHAPE(COUNT_OF((int64_t[]){__VA_ARGS__})), \
             .address = TSINK_ADDRESS(((const int64_t[]){__VA_ARGS__})));       \
    split.data.placement = TSINK_ON_HOST

TEST(one_piece_on_an_inner_axis_gets_every_row)
{
    const int32_t data[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    int32_t piece[12] = {0};
    set_up("cpu");
    DESCRIBE(&x, TSINK_DT_INT32, SHAPE(3, 4), .address = upload(data, sizeof data));
    SPLIT_ON_HOST(4);
    set_input(SHAPES, 2, 1);
    CHECK_OK(run(SHAPES, COPY));
    CHECK_OK(tsink_device_copy_out(device, piece,
                                   tsink_memory_address(tsink_vector_items(output_of(ALLOC))),
                                   sizeof piece, &test_error));
    CHECK_OK(tsink_device_wait(device, &test_error));
    CHECK(memcmp(piece, data, sizeof data) == 0);
}

TEST(shapes_of_over_2_to_the_32_elements_keep_their_sizes)
{
    set_up("host");
    DESCRIBE(&x, TSINK_DT_FLOAT16, SHAPE(3, 10000000001));
    SPLIT_ON_HOST(6000000000, 4000000001);
    set_input(SHAPES, 2, 1);
    CHECK_OK(run(SHAPES, SIZES));
    const uint64_t *bytes = tsink_vector_items(output_of(SIZES));
    CHECK_EQ(bytes[0], 36000000032);
    CHECK_EQ(bytes[1], 24000000064);

    DESCRIBE(&x, TSINK_DT_COMPLEX128, SHAPE(300000000, 10000000001));
    CHECK_FAILS(run(SHAPES, SIZES), TSINK_ERR_LIMIT, "piece 0: shape gives a size that exceeds 64");
    CHECK_EQ(output_of(SIZES)->size, 0);
    set_input(SHAPES, 3, 0);
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LIMIT, "10000000001 pieces; the limit is 1048576");
}

TEST(a_bad_split_is_refused_and_leaves_no_shapes)
{
    set_up("host");
    DESCRIBE(&x, TSINK_DT_FLOAT, SHAPE(6));
    SPLIT_ON_HOST(2, 4);
    CHECK_OK(run(SHAPES, SHAPES));
    SPLIT_ON_HOST(2, 3);
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH,
                "input 1 (split): its first 2 values add up to 5");
    CHECK_EQ(output_of(SHAPES)->size, 0);
    SPLIT_ON_HOST(-1, 7);
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH, "value 0 is -1");
    split.shape.storage.rank = 0;
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH, "the value is -1; it must be at least 1");
    split.shape.storage.rank = 2;
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH, "its rank is 2");
    DESCRIBE(&split, TSINK_DT_FLOAT, SHAPE(1));
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH, "expected DT_INT32 or DT_INT64");
    DESCRIBE(&split, TSINK_DT_INT32, SHAPE(1));
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH, "its address is null");
    set_input(SHAPES, 3, 0);
    set_input(SHAPES, 2, 1);
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH,
                "(axis): the value is 1; it must be at most 0");
    DESCRIBE(&x, TSINK_DT_FLOAT, SHAPE(2, -1));
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH, "input 0 (x): axis 1 is -1");
    set_input(SHAPES, 4, 2);
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_LAUNCH, "(keepdims): the value is 2");
}

TEST(a_copy_that_does_not_fit_copies_nothing)
{
    tsink_device_stats stats;
    set_up("host");
    DESCRIBE(&x, TSINK_DT_INT8, SHAPE(6, 64), .address = upload(test_alloc(384), 384));
    SPLIT_ON_HOST(0, 6);
    CHECK_OK(run(SHAPES, ALLOC));
    tsink_shape *shapes = tsink_vector_items(output_of(SHAPES));
    x.dtype = TSINK_DT_INT16;
    CHECK_FAILS(run(COPY, COPY), TSINK_ERR_INVALID,
                "piece 1: it needs 768 bytes, but its memory has 416");
    x.dtype = TSINK_DT_INT4;
    CHECK_FAILS(run(COPY, COPY), TSINK_ERR_LAUNCH, "elements of DT_INT4");
    x.dtype = TSINK_DT_INT8;
    shapes[1].dims[0] = 5;
    CHECK_FAILS(run(COPY, COPY), TSINK_ERR_INVALID, "cover 5 of axis 0, which has 6");
    shapes[1].dims[0] = 7;
    CHECK_FAILS(run(COPY, COPY), TSINK_ERR_INVALID, "piece 1: its shape is no part of x");
    CHECK_OK(run(FREE, FREE));
    CHECK_FAILS(run(COPY, COPY), TSINK_ERR_INVALID, "2 shapes, but memory for 0 pieces");
    tsink_device_get_stats(device, &stats);
    CHECK_EQ(stats.bytes_within, 0);
}

/* Hands out the addresses 1 to `room`, and counts each one's releases. */
typedef struct pool {
    uint64_t room;
    uint64_t taken;
    int released[8];
} pool;

static uint64_t take(void *user, uint64_t bytes)
{
    pool *from = user;
    return bytes == 64 && from->taken < from->room ? ++from->taken : 0;
}

static void give_back(void *user, uint64_t address)
{
    ((pool *)user)->released[address]++;
}

TEST(the_callers_allocator_gives_all_or_none_and_shared_pieces_outlive_a_free)
{
    static pool memory;
    const tsink_piece_allocator allocator = {take, give_back, &memory};
    tsink_context *parts = NULL;
    tsink_tensor piece;
    set_up("host");
    DESCRIBE(&x, TSINK_DT_FLOAT, SHAPE(3, 2));
    set_input(SHAPES, 3, 0);
    set_input(ALLOC, 2, TSINK_ADDRESS(&allocator));
    memory = (pool){.room = 2};
    CHECK_FAILS(run(SHAPES, ALLOC), TSINK_ERR_NO_MEMORY,
                "piece 2 of 3: the allocator has no room for 64");
    CHECK(output_of(ALLOC)->size == 0 && memory.released[1] == 1 && memory.released[2] == 1);

    memory = (pool){.room = 3};
    CHECK_OK(run(ALLOC, ALLOC));
    DESCRIBE(&piece, TSINK_DT_FLOAT, SHAPE(1, 2));
    piece.data = ((const tsink_tensor_memory *)tsink_vector_items(output_of(ALLOC)))[1];
    CHECK(CREATE(&parts, "TensorParts", 2, OBJECT(&piece)));
    CHECK_OK(tsink_context_run(parts, &test_error));
    CHECK_OK(run(FREE, FREE));
    CHECK_OK(run(FREE, FREE));
    CHECK_OK(tsink_context_run(parts, &test_error));
    CHECK(memcmp(memory.released, (int[]){0, 1, 0, 1}, 4 * sizeof(int)) == 0);
    CHECK(memcmp(TSINK_AT(void, tsink_output_chain(parts, 0)->data), &piece.shape,
                 sizeof piece.shape) == 0);
    CHECK_EQ(
        tsink_memory_address(TSINK_AT(tsink_tensor_memory, tsink_output_chain(parts, 1)->data)), 2);
    tsink_context_destroy(parts);
    tear_down(NULL);
    CHECK(memcmp(memory.released, (int[]){0, 1, 1, 1}, 4 * sizeof(int)) == 0);
}

static tsink_status interrupt_wait(void *self, tsink_error *error)
{
    (void)self;
    return TSINK_FAIL(error, TSINK_ERR_INTERRUPTED, "interrupted");
}

/* The next wait would deliver it into memory that the kernel has freed. */
TEST(an_interrupted_read_of_split_leaves_no_copy_pending)
{
    static const int64_t sizes[] = {1, 2};
    set_up("cpu");
    DESCRIBE(&x, TSINK_DT_FLOAT, SHAPE(3));
    DESCRIBE(&split, TSINK_DT_INT64, SHAPE(2), .address = upload(sizes, sizeof sizes));
    device->backend.wait = interrupt_wait;
    CHECK_FAILS(run(SHAPES, SHAPES), TSINK_ERR_INTERRUPTED, "interrupted");
    CHECK_EQ(device->extras.staging->delivery_count, 0);
    device->backend.wait = real_backend.wait;
    CHECK_OK(run(SHAPES, SHAPES));
    CHECK_EQ(output_of(SHAPES)->size, 2);
}

TEST(a_sequence_handle_is_a_scalar)
{
    tsink_context *context = NULL;
    CHECK(create(&context, "SequenceShape", 1, NULL, 0));
    tsink_storage_shape *shape =
        TSINK_AT(tsink_storage_shape, tsink_output_chain(context, 0)->data);
    shape->origin.rank = shape->storage.rank = 3;
    CHECK_OK(tsink_context_run(context, &test_error));
    CHECK(shape->origin.rank == 0 && shape->storage.rank == 0);
    tsink_context_destroy(context);
}

static tsink_status split_once(void)
{
    static const float data[6];
    DESCRIBE(&x, TSINK_DT_FLOAT, SHAPE(6), .address = TSINK_ADDRESS(data));
    SPLIT_ON_HOST(1, 2, 3);
    tsink_status status = tsink_device_open("host", NULL, &device, &test_error);
    if (status == TSINK_OK) {
        status = create_steps() ? run(SHAPES, COPY) : test_error.status;
    }
    tear_down(NULL);
    return status;
}

TEST(nothing_leaks_whichever_allocation_fails)
{
    CHECK(heap_fail_each_allocation(split_once) > 15);
}
