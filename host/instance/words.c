/* Gives a word of a bundle's table to each refreshed tensor, and then to each named extent. */
#include "host/base/memory.h"
#include "host/instance/packing.h"
#include "layout/build/tensor.h"

typedef struct binder {
    tsink_packing *packing;
    uint32_t *next_word;
    tsink_named_axis *next_axis;
    tsink_error *error;
} binder;

static tsink_status bind_address(binder *at, const tsink_tensor_spec *spec, uint32_t slot)
{
    tsink_packing *packing = at->packing;
    (void)slot;
    if (!tsink_spec_in_table(spec)) {
        return spec->binding == NULL
                   ? TSINK_OK
                   : TSINK_FAIL(
                         at->error, TSINK_ERR_INVALID,
                         "binding \"%.64s\" needs a refreshed tensor with no external record",
                         spec->binding);
    }
    uint32_t word = spec->binding != NULL ? tsink_word_names_find(&packing->names, spec->binding)
                                          : TSINK_NO_WORD;
    if (word == TSINK_NO_WORD) {
        word = packing->table_words++;
        if (spec->binding != NULL && !tsink_word_names_add(&packing->names, spec->binding, word)) {
            return TSINK_OUT_OF_MEMORY(at->error);
        }
    }
    uint64_t *address = &packing->first_values[word];
    if (spec->address != 0 && *address != 0 && *address != spec->address) {
        return TSINK_FAIL(at->error, TSINK_ERR_INVALID,
                          "its address is 0x%" PRIx64 ", but binding \"%.64s\" has 0x%" PRIx64,
                          spec->address, spec->binding, *address);
    }
    *address |= spec->address;
    *at->next_word++ = word;
    return TSINK_OK;
}

static tsink_status add_extent(tsink_packing *packing, const tsink_extent_name *name,
                               uint64_t largest, tsink_error *error)
{
    if (packing->extent_count == TSINK_MAX_EXTENTS) {
        return TSINK_FAIL(error, TSINK_ERR_LIMIT, "\"%s\" is named extent %d; the limit is %d",
                          name->text, TSINK_MAX_EXTENTS + 1, TSINK_MAX_EXTENTS);
    }
    packing->extent_names[packing->extent_count++] = *name;
    packing->first_values[packing->table_words] = largest;
    return tsink_word_names_add(&packing->names, name->text, packing->table_words++)
               ? TSINK_OK
               : TSINK_OUT_OF_MEMORY(error);
}

static tsink_status bind_axis(tsink_packing *packing, const char *text, int64_t dim,
                              tsink_named_axis *axis, tsink_error *error)
{
    tsink_extent_name name;
    const tsink_status status = tsink_extent_parse(text, &name, axis, error);
    if (status != TSINK_OK) {
        return status;
    }
    if (dim < (int64_t)axis->offset || ((uint64_t)dim - axis->offset) % axis->scale != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "no value of \"%s\" makes \"%.64s\" the shape's %" PRId64, name.text,
                          text, dim);
    }
    axis->largest = ((uint64_t)dim - axis->offset) / axis->scale;
    axis->word = tsink_word_names_find(&packing->names, name.text);
    if (axis->word == TSINK_NO_WORD) {
        axis->word = packing->table_words;
        return add_extent(packing, &name, axis->largest, error);
    }
    if (axis->word < packing->table_words - packing->extent_count) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "\"%s\" names both an extent and a binding",
                          name.text);
    }
    return packing->first_values[axis->word] == axis->largest
               ? TSINK_OK
               : TSINK_FAIL(error, TSINK_ERR_INVALID,
                            "it makes \"%s\" %" PRIu64 ", but an earlier axis makes it %" PRIu64,
                            name.text, axis->largest, packing->first_values[axis->word]);
}

static tsink_status bind_extents(binder *at, const tsink_tensor_spec *spec, uint32_t slot)
{
    for (uint32_t axis = 0; spec->extents != NULL && axis < spec->rank; axis++) {
        if (spec->extents[axis] == NULL) {
            continue;
        }
        *at->next_axis = (tsink_named_axis){.slot = slot, .axis = axis};
        const tsink_status status = bind_axis(at->packing, spec->extents[axis], spec->shape[axis],
                                              at->next_axis++, at->error);
        if (status != TSINK_OK) {
            tsink_error_prefix(at->error, "axis %" PRIu32 ": ", axis);
            return status;
        }
    }
    return TSINK_OK;
}

static tsink_status bind_node(binder *at, uint32_t index,
                              tsink_status (*bind)(binder *, const tsink_tensor_spec *,
                                                   uint32_t slot))
{
    const tsink_node *node = &at->packing->set->items[index].node;
    for (uint32_t place = 0, slot = 0; place < node->input_count + node->output_count; place++) {
        const tsink_port *port = tsink_node_port(node, place);
        for (uint32_t i = 0; i < port->count; i++) {
            const tsink_status status = bind(at, &port->tensors[i], slot++);
            if (status != TSINK_OK) {
                tsink_error_at_tensor(at->error, node, place, i);
                return tsink_node_set_blame(at->packing->set, index, status, at->error);
            }
        }
    }
    return TSINK_OK;
}

tsink_status tsink_bind_words(tsink_packing *packing, tsink_error *error)
{
    const uint32_t count = packing->set->count;
    size_t refreshed = 0;
    size_t named = 0;
    for (uint32_t i = 0; i < count; i++) {
        refreshed += packing->nodes[i].offsets.refresh_count;
        named += packing->nodes[i].offsets.node.named_axes;
    }
    packing->words = tsink_alloc(refreshed, sizeof *packing->words);
    packing->axes = tsink_alloc(named, sizeof *packing->axes);
    packing->first_values =
        tsink_alloc(refreshed + TSINK_MAX_EXTENTS, sizeof *packing->first_values);
    binder at = {packing, packing->words, packing->axes, error};
    tsink_status status =
        packing->words != NULL && packing->axes != NULL && packing->first_values != NULL
            ? TSINK_OK
            : TSINK_OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < count && status == TSINK_OK; i++) {
        packing->nodes[i].mode.words = at.next_word;
        status = bind_node(&at, i, bind_address);
    }
    for (uint32_t i = 0; i < count && status == TSINK_OK; i++) {
        packing->nodes[i].mode.axes = at.next_axis;
        packing->nodes[i].mode.axis_count = packing->nodes[i].offsets.node.named_axes;
        status = bind_node(&at, i, bind_extents);
    }
    return status;
}

bool tsink_needs_bundle(const tsink_node_set *set)
{
    const tsink_node *node = &set->items[0].node;
    for (uint32_t place = 0; place < node->input_count + node->output_count; place++) {
        const tsink_port *port = tsink_node_port(node, place);
        for (uint32_t i = 0; i < port->count; i++) {
            if (port->tensors[i].binding != NULL || port->tensors[i].extents != NULL) {
                return true;
            }
        }
    }
    return set->count > 1;
}
