/* Builds completed nodes into the caller's buffer, with no device. */
#include "host/instance/bundle.h"

#include "host/instance/packing.h"
#include "layout/error.h"

#include <inttypes.h>

static tsink_status write_checked(const tsink_packing *packing, uint64_t base, void *buffer,
                                  uint64_t buffer_bytes, tsink_image_info *out_info,
                                  tsink_error *error)
{
    const tsink_status status =
        buffer != NULL || base != 0 ? tsink_packing_check_base(packing, base, error) : TSINK_OK;
    if (status != TSINK_OK) {
        return status;
    }
    if (out_info != NULL) {
        *out_info = (tsink_image_info){.base = base,
                                       .total_bytes = packing->total_bytes,
                                       .upload_bytes = packing->upload_bytes,
                                       .table_words = packing->table_words,
                                       .table = {base + packing->table, packing->table},
                                       .report = {base + packing->report, packing->report}};
    }
    if (buffer == NULL || buffer_bytes < packing->upload_bytes) {
        return TSINK_FAIL(error, TSINK_ERR_NO_SPACE,
                          "the buffer has %" PRIu64 " bytes, but the bundle needs %" PRIu64,
                          buffer == NULL ? 0 : buffer_bytes, packing->upload_bytes);
    }
    tsink_packing_write(packing, base, true, buffer);
    return TSINK_OK;
}

tsink_status tsink_bundle_build(const tsink_registry *registry, const tsink_node *nodes,
                                uint32_t node_count, uint64_t base, void *buffer,
                                uint64_t buffer_bytes, tsink_image_info *out_info,
                                tsink_error *error)
{
    tsink_node_set set = {.registry = registry};
    tsink_packing packing = {0};
    const tsink_status status =
        TSINK_STEPS(tsink_node_set_complete(&set, nodes, node_count, NULL, error),
                    tsink_node_set_reserve(&set, TSINK_DEFAULT_TILING_CAPACITY, error),
                    tsink_packing_plan(&set, true, NULL, &packing, error),
                    write_checked(&packing, base, buffer, buffer_bytes, out_info, error));
    tsink_packing_release(&packing);
    tsink_node_set_release(&set);
    return status;
}

tsink_status tsink_node_build(const tsink_registry *registry, const tsink_node *node,
                              const tsink_placement *placement, void *buffer, uint64_t buffer_bytes,
                              tsink_image_info *out_info, tsink_error *error)
{
    tsink_node_set set = {.registry = registry};
    const tsink_status status = TSINK_STEPS(
        tsink_node_set_complete(&set, node, 1, placement, error),
        tsink_node_set_reserve(&set, TSINK_DEFAULT_TILING_CAPACITY, error),
        tsink_image_build(&set.items[0].node, placement, buffer, buffer_bytes, out_info, error));
    if (status == TSINK_OK) {
        tsink_node_set_stamp(&set, 0, buffer);
    }
    tsink_node_set_release(&set);
    return status;
}
