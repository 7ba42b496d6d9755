#include "layout/build/dlpack.h"

#include "layout/error.h"
#include "layout/names.h"
#include "layout/walk/step.h"
#include "shared/tensor.h"

#include <inttypes.h>
#include <string.h>

/* DLTensor is frozen, and its later type codes are missing from the header that distributions
 * ship, so both are restated here. The tests use the real header. */
typedef struct dl_tensor {
    uint64_t data;
    int32_t device_type;
    int32_t device_id;
    int32_t ndim;
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides;
    uint64_t byte_offset;
} dl_tensor;
TSINK_SIZE_IS(dl_tensor, 48);

enum {
    DL_OPENCL = 4,
    DL_VULKAN = 7,
    DL_METAL = 8,
    DL_WEBGPU = 15
};

/* DLPack's type codes: int, uint, float, bfloat, complex, bool, and those of narrow floats. The
 * width tells apart the types of one code. */
static const struct {
    uint8_t code;
    uint8_t dtype;
} types[] = {
    {0, TSINK_DT_INT32},        {0, TSINK_DT_INT64},        {0, TSINK_DT_INT2},
    {0, TSINK_DT_INT4},         {0, TSINK_DT_INT8},         {0, TSINK_DT_INT16},
    {1, TSINK_DT_UINT1},        {1, TSINK_DT_UINT2},        {1, TSINK_DT_UINT8},
    {1, TSINK_DT_UINT16},       {1, TSINK_DT_UINT32},       {1, TSINK_DT_UINT64},
    {2, TSINK_DT_FLOAT16},      {2, TSINK_DT_FLOAT},        {2, TSINK_DT_DOUBLE},
    {4, TSINK_DT_BF16},         {5, TSINK_DT_COMPLEX32},    {5, TSINK_DT_COMPLEX64},
    {5, TSINK_DT_COMPLEX128},   {6, TSINK_DT_BOOL},         {10, TSINK_DT_FLOAT8_E4M3FN},
    {12, TSINK_DT_FLOAT8_E5M2}, {14, TSINK_DT_FLOAT8_E8M0}, {15, TSINK_DT_FLOAT6_E2M3},
    {16, TSINK_DT_FLOAT6_E3M2}, {17, TSINK_DT_FLOAT4_E2M1},
};

static bool find_dtype(const dl_tensor *tensor, int32_t *out_dtype)
{
    for (size_t i = 0; tensor->lanes == 1 && i < sizeof types / sizeof types[0]; i++) {
        if (types[i].code == tensor->code && tsink_dtype_bits(types[i].dtype) == tensor->bits) {
            *out_dtype = types[i].dtype;
            return true;
        }
    }
    return false;
}

/* Checks the caller's tensor, and describes all of it but the strides. */
static tsink_status import(const tsink_dltensor *foreign, dl_tensor *own, tsink_tensor_spec *spec,
                           tsink_error *error)
{
    if (foreign == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the DLTensor");
    }
    memcpy(own, foreign, sizeof *own);
    *spec = (tsink_tensor_spec){.rank = (uint32_t)own->ndim, .shape = own->shape};
    const int32_t device = own->device_type;
    tsink_status status = TSINK_STEPS(
        TSINK_REQUIRE(spec->rank <= TSINK_MAX_RANK, error,
                      own->ndim < 0 ? TSINK_ERR_INVALID : TSINK_ERR_LIMIT,
                      "ndim is %" PRId32 "; it runs from 0 to %d", own->ndim, TSINK_MAX_RANK),
        TSINK_REQUIRE(own->shape != NULL || spec->rank == 0, error, TSINK_ERR_INVALID,
                      "shape is null, but ndim is %" PRId32, own->ndim),
        TSINK_REQUIRE(find_dtype(own, &spec->dtype), error, TSINK_ERR_INVALID,
                      "no data type has DLPack's code %d, bits %d and lanes %d", own->code,
                      own->bits, own->lanes),
        TSINK_REQUIRE(
            device != DL_OPENCL && device != DL_VULKAN && device != DL_METAL && device != DL_WEBGPU,
            error, TSINK_ERR_INVALID,
            "on DLPack's device_type %" PRId32 ", data is a handle, not an address", device),
        /* No data stays no data, so that a launch that needs it fails. */
        TSINK_REQUIRE(
            own->data == 0 || tsink_checked_add(own->data, own->byte_offset, &spec->address), error,
            TSINK_ERR_INVALID, "data 0x%" PRIx64 " plus byte_offset %" PRIu64 " exceeds 64 bits",
            own->data, own->byte_offset));
    for (uint32_t axis = 0; status == TSINK_OK && own->shape != NULL && axis < spec->rank; axis++) {
        status = TSINK_REQUIRE(own->shape[axis] >= 0, error, TSINK_ERR_INVALID,
                               "shape[%" PRIu32 "] is %" PRId64 "; the least is 0", axis,
                               own->shape[axis]);
    }
    return status;
}

/* Refuses strides that reach other elements than those of a tensor of `shape`, which is dense
 * unless it has a `view`. Producers give any stride to an axis of extent 1, and to an empty tensor.
 */
static tsink_status expect_strides(const dl_tensor *tensor, const int64_t *shape,
                                   const tsink_view *view, tsink_error *error)
{
    for (int32_t axis = 0; axis < tensor->ndim; axis++) {
        if (shape[axis] == 0) {
            return TSINK_OK;
        }
    }
    int64_t own = 1;
    int64_t dense = 1; /* No more than `own`. */
    for (int32_t axis = tensor->ndim - 1; axis >= 0; dense *= shape[axis--]) {
        const int64_t found = tensor->strides != NULL ? tensor->strides[axis] : own;
        const int64_t expected = view != NULL ? view->stride.strides[axis] : dense;
        if (shape[axis] != 1 && found != expected) {
            return TSINK_FAIL(error, TSINK_ERR_INVALID,
                              "strides[%" PRId32 "] is %" PRId64 ", but %s has %" PRId64, axis,
                              found, view != NULL ? "the image's view" : "a dense tensor",
                              expected);
        }
        if (__builtin_mul_overflow(own, tensor->shape[axis], &own)) {
            return TSINK_FAIL(error, TSINK_ERR_LIMIT, "shape gives a size that exceeds 64 bits");
        }
    }
    return TSINK_OK;
}

tsink_status tsink_dlpack_describe(const tsink_dltensor *tensor, tsink_tensor_spec *out_spec,
                                   tsink_tensor_layout *out_layout, tsink_error *error)
{
    dl_tensor own;
    tsink_tensor_spec spec;
    const tsink_status status = out_spec != NULL ? import(tensor, &own, &spec, error)
                                                 : TSINK_NULL_ARGUMENT(error, "out_spec");
    if (status != TSINK_OK) {
        return status;
    }
    const tsink_status density = expect_strides(&own, own.shape, NULL, NULL);
    if (density == TSINK_ERR_INVALID && out_layout != NULL) {
        *out_layout = (tsink_tensor_layout){
            .format = TSINK_FORMAT_ND, .origin_format = TSINK_FORMAT_ND, .strides = own.strides};
        spec.layout = out_layout;
    } else if (density != TSINK_OK) {
        return expect_strides(&own, own.shape, NULL, error);
    }
    *out_spec = spec;
    return TSINK_OK;
}

/* The words that one call gives. */
typedef struct refresh {
    uint32_t first;
    uint32_t count;
    const tsink_dltensor *const *tensors;
    const uint64_t *words;
} refresh;

/* The record has the shape `dims` after the refresh, and `named` has a bit for each named axis. */
static tsink_status expect_record(const tsink_dltensor *foreign, const tsink_tensor *record,
                                  const int64_t *dims, uint32_t named, tsink_error *error)
{
    const tsink_shape *shape = &record->shape.storage;
    const tsink_view *view = tsink_tensor_view(record);
    dl_tensor tensor;
    tsink_tensor_spec spec;
    tsink_status status = TSINK_STEPS(
        import(foreign, &tensor, &spec, error),
        TSINK_REQUIRE(spec.dtype == record->dtype, error, TSINK_ERR_INVALID,
                      "dtype is %s, but the image has %s", tsink_dtype_name(spec.dtype),
                      tsink_dtype_name(record->dtype)),
        TSINK_REQUIRE(spec.rank == shape->rank, error, TSINK_ERR_INVALID,
                      "rank is %" PRIu32 ", but the image has %" PRIu64, spec.rank, shape->rank),
        TSINK_REQUIRE(view == NULL || view->offset == 0, error, TSINK_ERR_INVALID,
                      "the image's view has offset %" PRId64
                      ", but a DLTensor starts at its first element",
                      view->offset));
    for (uint32_t axis = 0; status == TSINK_OK && axis < spec.rank; axis++) {
        const bool may_be_more = (named >> axis & 1) != 0;
        status = TSINK_REQUIRE(
            may_be_more ? spec.shape[axis] >= dims[axis] : spec.shape[axis] == dims[axis], error,
            TSINK_ERR_INVALID, "shape[%" PRIu32 "] is %" PRId64 ", but %s %" PRId64, axis,
            spec.shape[axis], may_be_more ? "its named extent needs" : "the image has", dims[axis]);
    }
    return TSINK_STEPS(status, expect_strides(&tensor, dims, view, error));
}

static tsink_status expect_node(tsink_walk node, refresh given, tsink_error *error)
{
    const tsink_u64 *table = tsink_walk_follow(&node, node.header->preamble.table);
    const tsink_link *links = tsink_header_links(node.header);
    const tsink_named_axis *axis = tsink_header_axes(node.header);
    const tsink_named_axis *axes_end = axis + node.header->axis_count;
    for (const tsink_link *link = links; link < links + node.header->link_count; link++) {
        if (link->word < given.first || link->word - given.first >= given.count) {
            continue;
        }
        const tsink_tensor *record = tsink_walk_follow(&node, tsink_walk_slot(&node, link->slot));
        int64_t dims[TSINK_MAX_RANK];
        uint32_t named = 0;
        memcpy(dims, record->shape.storage.dims, sizeof dims);
        for (; axis < axes_end && axis->slot <= link->slot; axis++) {
            const uint32_t word = axis->word - given.first;
            const uint64_t extent = word < given.count ? given.words[word] : table[axis->word];
            if (axis->slot == link->slot) {
                /* The device refuses an extent above its largest. */
                dims[axis->axis] =
                    (int64_t)(tsink_min(extent, axis->largest) * axis->scale + axis->offset);
                named |= 1U << axis->axis;
            }
        }
        const tsink_status status =
            expect_record(given.tensors[link->word - given.first], record, dims, named, error);
        if (status != TSINK_OK) {
            char name[TSINK_PART_NAME_BYTES];
            tsink_part_describe(name, TSINK_NO_NODE, node.info, TSINK_PART_TENSOR, link->slot);
            tsink_error_prefix(error, "%.200s: %s: ",
                               (const char *)tsink_walk_follow(&node, node.info->op_name), name);
            return status;
        }
    }
    return TSINK_OK;
}

tsink_status tsink_dlpack_addresses(const tsink_preamble *image, uint32_t first, uint32_t count,
                                    const tsink_dltensor *const *tensors, uint64_t *out_addresses,
                                    tsink_error *error)
{
    if (image == NULL || (count != 0 && (tensors == NULL || out_addresses == NULL))) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "image, tensors or out_addresses is null");
    }
    if ((uint64_t)first + count > image->table_words) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "%" PRIu32 " words from word %" PRIu32
                          " on run past the address table, which has %" PRIu32,
                          count, first, image->table_words);
    }
    tsink_status status = TSINK_OK;
    for (uint32_t node = 0; status == TSINK_OK && node < tsink_root_node_count(image); node++) {
        status = expect_node(tsink_walk_node(&(tsink_image){.data = (void *)image}, node),
                             (refresh){first, count, tensors, out_addresses}, error);
    }
    for (uint32_t i = 0; status == TSINK_OK && i < count && first + i < tsink_address_words(image);
         i++) {
        dl_tensor tensor;
        tsink_tensor_spec spec = {0};
        status = import(tensors[i], &tensor, &spec, error);
        out_addresses[i] = spec.address;
    }
    return status;
}
