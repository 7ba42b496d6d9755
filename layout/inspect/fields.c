#include "layout/inspect/fields.h"

#include "layout/check/visit.h"
#include "layout/names.h"
#include "shared/platform.h"
#include "shared/tensor.h"

#include <string.h>

/* A list of 32-bit counts, which no attribute is. */
#define LIST_OF_DIMS TSINK_ATTR_KIND_END

typedef void reader(tsink_members *to);

static const tsink_field none = {.implied = true};
static const tsink_field unknown = {.unknown = true};

static tsink_field number(uint32_t type, uint64_t word)
{
    return (tsink_field){.type = type, .word = word};
}

static tsink_field unless(uint64_t usual, uint32_t type, uint64_t word)
{
    return (tsink_field){.type = type, .word = word, .implied = word == usual};
}

static tsink_field data(uint32_t type, const void *start, uint64_t bytes)
{
    return (tsink_field){.type = type, .word = bytes, .data = start};
}

static tsink_field list(uint32_t kind, const void *items, uint64_t count, bool implied)
{
    return (tsink_field){NULL, TSINK_ITEM_LIST, kind, count, items, .implied = implied};
}

static tsink_field object(reader *read, const void *record)
{
    return (tsink_field){.type = TSINK_ITEM_OBJECT, .data = record, .read = read};
}

static tsink_field objects(reader *read, uint64_t first, uint64_t count)
{
    return (tsink_field){.type = TSINK_ITEM_LIST, .word = count, .read = read, .index = first};
}

static tsink_field unless_empty(tsink_field list)
{
    list.implied = list.word == 0;
    return list;
}

static void add(tsink_members *to, const char *name, tsink_field field)
{
    field.name = name;
    field.image = to->image;
    field.node = to->walk.node;
    to->fields[to->count++] = field;
}

static void add_external(tsink_members *to, const char *name, uint64_t address)
{
    const bool outside = address != 0 && tsink_walk_inside(&to->walk, address) == NULL;
    add(to, name, outside ? number(TSINK_ITEM_WORD, address) : none);
}

static uint64_t extra_word(const tsink_walk *walk, uint32_t extra)
{
    const uint64_t slot = walk->info->inputs + walk->info->outputs + extra;
    return slot < walk->context->input_slots ? tsink_walk_slot(walk, slot)
                                             : INT32_MAX; /* As the getters do. */
}

/* A slot that an older CANN lacks counts as unset. */
static uint64_t result_word(const tsink_walk *walk, uint32_t output)
{
    const tsink_context *context = walk->context;
    return output < context->output_slots ? tsink_walk_slot(walk, context->input_slots + output)
                                          : 0;
}

/* `desc` is null for an attribute, and `tensor` for an external record. */
static void add_tensor(tsink_members *to, const tsink_tensor *tensor, const tsink_tensor_desc *desc)
{
    static const tsink_tensor blank;
    const tsink_tensor *record = tensor != NULL ? tensor : &blank;
    const tsink_view *view = record->version != 0 ? (const tsink_view *)record : NULL;
    const tsink_shape *storage = &record->shape.storage;
    const tsink_shape *origin = &record->shape.origin;
    const bool described = tensor == NULL && desc != NULL;
    const int32_t dtype = described ? desc->dtype : record->dtype;
    const tsink_storage_format *format = described ? &desc->format : &record->format;
    const bool constant = record->data.placement == TSINK_FOLLOWING;
    const bool alike = memcmp(storage, origin, (1 + storage->rank) * sizeof(uint64_t)) == 0;
    add(to, "dtype", number(TSINK_ITEM_DTYPE, dtype));
    add(to, "shape",
        tensor != NULL ? list(TSINK_ATTR_LIST_INT, storage->dims, storage->rank, false) : unknown);
    add(to, "origin_shape",
        tensor != NULL ? list(TSINK_ATTR_LIST_INT, origin->dims, origin->rank, alike) : unknown);
    add(to, "strides",
        view != NULL ? list(TSINK_ATTR_LIST_INT, view->stride.strides, storage->rank, false)
                     : none);
    add(to, "view_offset", unless(0, TSINK_ITEM_INT, view != NULL ? view->offset : 0));
    add(to, "format", unless(TSINK_FORMAT_ND, TSINK_ITEM_FORMAT, format->storage));
    add(to, "origin_format", unless(format->storage, TSINK_ITEM_FORMAT, format->origin));
    if (desc != NULL) {
        add(to, "expand_dims", unless(0, TSINK_ITEM_WORD, desc->format.expand_dims.bits));
        add(to, "exists", unless(true, TSINK_ITEM_BOOL, desc->flags == 0));
        add(to, "descriptor_dtype", unless(dtype, TSINK_ITEM_DTYPE, desc->dtype));
        add(to, "descriptor_format",
            unless(format->storage, TSINK_ITEM_FORMAT, desc->format.storage));
        add(to, "descriptor_origin_format",
            unless(format->origin, TSINK_ITEM_FORMAT, desc->format.origin));
    }
    add(to, "record_expand_dims", unless(0, TSINK_ITEM_WORD, record->format.expand_dims.bits));
    add(to, "placement", unless(0, TSINK_ITEM_INT, constant ? 0 : record->data.placement));
    /* CANN and version 1 give no size. */
    add(to, "data_bytes",
        unless(record->data.bytes != 0 ? tsink_tensor_bytes(record) : 0, TSINK_ITEM_COUNT,
               record->data.bytes));
    add(to, "value_hex", constant ? data(TSINK_ITEM_BYTES, record + 1, record->data.bytes) : none);
}

/* How many records, which begin with their slot and ascend by it, have one below `slot`. */
static uint64_t count_below(const void *records, uint64_t count, size_t bytes_each, uint64_t slot)
{
    uint64_t low = 0;
    while (low < count) {
        const uint64_t middle = (low + count) / 2;
        if (*(const tsink_u32 *)((const uint8_t *)records + middle * bytes_each) < slot) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

static void read_extent(tsink_members *to)
{
    const tsink_preamble *root = to->image->data;
    const tsink_u64 *words = tsink_walk_follow(&to->walk, root->table);
    add(to, "name", data(TSINK_ITEM_STRING, tsink_root_extent_names(root)[to->index].text, 0));
    add(to, "value", number(TSINK_ITEM_COUNT, words[tsink_address_words(root) + to->index]));
}

static void read_axis(tsink_members *to)
{
    const tsink_named_axis *named = &tsink_header_axes(to->walk.header)[to->index];
    const tsink_preamble *root = to->image->data;
    const uint32_t extent = named->word - tsink_address_words(root);
    add(to, "axis", number(TSINK_ITEM_COUNT, named->axis));
    add(to, "extent", data(TSINK_ITEM_STRING, tsink_root_extent_names(root)[extent].text, 0));
    add(to, "scale", unless(1, TSINK_ITEM_COUNT, named->scale));
    add(to, "offset", unless(0, TSINK_ITEM_COUNT, named->offset));
    add(to, "largest", number(TSINK_ITEM_COUNT, named->largest));
}

static void read_slot(tsink_members *to)
{
    const tsink_walk *walk = &to->walk;
    const uint64_t record = tsink_walk_slot(walk, to->index);
    const tsink_tensor *tensor = tsink_walk_inside(walk, record);
    static const tsink_header blank;
    const tsink_header *header = walk->cann ? &blank : walk->header;
    const tsink_link *links = tsink_header_links(header);
    const tsink_named_axis *axes = tsink_header_axes(header);
    const uint64_t first = count_below(axes, header->axis_count, sizeof *axes, to->index);
    const uint64_t end = count_below(axes, header->axis_count, sizeof *axes, to->index + 1);
    const uint64_t place = count_below(links, header->link_count, sizeof *links, to->index);
    const bool refresh =
        tensor != NULL && place < header->link_count && links[place].slot == to->index;
    const tsink_link *link = refresh ? &links[place] : NULL;
    uint64_t address = tensor != NULL ? tensor->data.address : 0;
    if (link != NULL) {
        address = ((tsink_u64 *)tsink_walk_follow(walk, walk->header->preamble.table))[link->word];
    }
    add_tensor(to, tensor, &tsink_trailers_of(walk->info).descs[to->index]);
    add(to, "named_axes", unless_empty(objects(read_axis, first, end - first)));
    add(to, "refresh", unless(false, TSINK_ITEM_BOOL, link != NULL));
    add(to, "table_word", link != NULL ? number(TSINK_ITEM_COUNT, link->word) : none);
    add(to, "address", unless(0, TSINK_ITEM_WORD, address));
    add_external(to, "record_address", record);
}

/* Ports count the inputs, then the outputs. */
static tsink_field tensors_of(const tsink_field *port)
{
    const tsink_node_info *info = tsink_walk_node(port->image, port->node).info;
    const bool input = port->index < info->input_ports;
    const tsink_anchor *anchor =
        input ? &tsink_trailers_of(info).inputs[port->index]
              : &tsink_trailers_of(info).outputs[port->index - info->input_ports];
    return objects(read_slot, anchor->first + (input ? 0 : info->inputs), anchor->count);
}

static void read_port(tsink_members *to)
{
    const tsink_field tensors = tensors_of(to->self);
    if (tensors.word == 1 && tensors_of(to->other).word == 1) {
        to->index = tensors.index;
        read_slot(to);
    } else {
        add(to, "tensors", tensors);
    }
}

static void read_constant(tsink_members *to)
{
    add_tensor(to, to->self->data, NULL);
}

static tsink_field value_at(const uint8_t *at, uint32_t kind)
{
    switch (kind) {
    case TSINK_ATTR_INT:
        return number(TSINK_ITEM_INT, *(const tsink_u64 *)at);
    case TSINK_ATTR_FLOAT:
        return number(TSINK_ITEM_FLOAT, *(const tsink_u32 *)at);
    case TSINK_ATTR_BOOL:
        return number(TSINK_ITEM_BOOL, *at);
    case TSINK_ATTR_DTYPE:
        return number(TSINK_ITEM_DTYPE, *(const tsink_u32 *)at);
    case TSINK_ATTR_STRING:
        return data(TSINK_ITEM_STRING, at, 0);
    case TSINK_ATTR_TENSOR:
        return object(read_constant, at);
    default:
        return list(kind, at + offsetof(tsink_vector, elements), ((const tsink_vector *)at)->size,
                    false);
    }
}

static uint32_t kind_of(const tsink_field *attr)
{
    const tsink_walk walk = tsink_walk_node(attr->image, attr->node);
    const tsink_attr_block *block = tsink_trailers_of(walk.info).attrs;
    const uint8_t *kinds = (const uint8_t *)((const tsink_u64 *)(block + 1) + block->count);
    return walk.cann ? TSINK_ATTR_UNKNOWN : kinds[attr->index];
}

/* An image of CANN's has no kinds. It is read with the other's, and where that fails as bytes. */
static void read_attr(tsink_members *to)
{
    const tsink_attr_block *block = tsink_trailers_of(to->walk.info).attrs;
    const tsink_u64 *offset = (const tsink_u64 *)(block + 1) + to->index;
    const uint8_t *at = (const uint8_t *)block + *offset;
    const uint64_t room =
        (to->index + 1 < block->count ? offset[1] : to->walk.info->attr_bytes) - *offset;
    const uint32_t theirs = kind_of(to->other);
    const uint32_t kind = to->walk.cann ? theirs : kind_of(to->self);
    /* CANN leaves a tensor's unused extents uninitialised, so its bytes would not compare. */
    const uint32_t tried = kind != TSINK_ATTR_UNKNOWN ? kind : TSINK_ATTR_TENSOR;
    add(to, "type", data(TSINK_ITEM_STRING, tsink_attr_kind_name(kind), 0));
    if (to->walk.cann && !tsink_value_is(at, room, tried)) {
        add(to, "value_hex", data(TSINK_ITEM_BYTES, at, room));
    } else {
        add(to, "value", theirs == kind || theirs == 0 ? value_at(at, tried) : unknown);
    }
}

static void read_platform(tsink_members *to)
{
    const tsink_platform *platform = to->self->data;
#define FIGURE(field) add(to, #field, number(TSINK_ITEM_COUNT, platform->field))
    FIGURE(cube_cores);
    FIGURE(vector_cores);
    FIGURE(ai_cores);
    FIGURE(ai_cpu_cores);
    FIGURE(ub_size);
    FIGURE(l1_size);
    FIGURE(l0_a_size);
    FIGURE(l0_b_size);
    FIGURE(l0_c_size);
    FIGURE(l2_size);
#undef FIGURE
}

static void add_simt(tsink_members *to, const char *name, const char *address_name, uint32_t output)
{
    static const tsink_dim3 unset;
    const uint64_t address = result_word(&to->walk, output);
    const tsink_dim3 *dim = tsink_walk_inside(&to->walk, address);
    dim = dim != NULL ? dim : &unset;
    add(to, name, list(LIST_OF_DIMS, dim, 3, (dim->x | dim->y | dim->z) == 0));
    add_external(to, address_name, address);
}

/* A file ends before the tiling bytes, but a copy from the device has them. */
static tsink_field tiling_bytes(const tsink_members *to, const tsink_tiling_data *record)
{
    const uint64_t offset = record->data - to->walk.base;
    const uint64_t held = tsink_min(to->image->bytes, to->walk.bytes);
    if (record->size == 0) {
        return none;
    }
    return offset < held && record->size <= held - offset
               ? data(TSINK_ITEM_BYTES, to->walk.data + offset, record->size)
               : unknown;
}

static void read_results(tsink_members *to)
{
    const tsink_walk *walk = &to->walk;
    const tsink_tiling_data *record = to->self->data;
    const tsink_vector *sizes = tsink_walk_inside(walk, result_word(walk, TSINK_OUT_WORKSPACE));
#define RESULT(name, type, output) add(to, name, unless(0, type, result_word(walk, output)))
    RESULT("tiling_key", TSINK_ITEM_WORD, TSINK_OUT_TILING_KEY);
    RESULT("block_dim", TSINK_ITEM_COUNT, TSINK_OUT_BLOCK_DIM);
    RESULT("needs_atomic", TSINK_ITEM_COUNT, TSINK_OUT_NEEDS_ATOMIC);
    RESULT("schedule_mode", TSINK_ITEM_COUNT, TSINK_OUT_SCHEDULE_MODE);
    RESULT("local_memory_bytes", TSINK_ITEM_COUNT, TSINK_OUT_LOCAL_MEMORY);
    RESULT("aicpu_block_dim", TSINK_ITEM_COUNT, TSINK_OUT_AICPU_BLOCK_DIM);
#undef RESULT
    add(to, "condition",
        unless(0, TSINK_ITEM_INT, (int32_t)result_word(walk, TSINK_OUT_CONDITION)));
    add_simt(to, "simt_block", "simt_block_address", TSINK_OUT_SIMT_BLOCK);
    add_simt(to, "simt_grid", "simt_grid_address", TSINK_OUT_SIMT_GRID);
    add(to, "workspace_sizes",
        sizes != NULL ? list(TSINK_ATTR_LIST_INT, &sizes->elements, sizes->size, sizes->size == 0)
                      : unknown);
    add(to, "tiling_bytes", record != NULL ? unless(0, TSINK_ITEM_COUNT, record->size) : unknown);
    add(to, "tiling_data_hex", record != NULL ? tiling_bytes(to, record) : unknown);
}

static void read_failure(tsink_members *to)
{
    tsink_failure failures[2];
    tsink_report_failures(to->self->data, failures);
    const tsink_fault *fault = failures[to->index].fault;
    add(to, "launch", number(TSINK_ITEM_COUNT, failures[to->index].launch));
    add(to, "node", number(TSINK_ITEM_COUNT, failures[to->index].node));
    add(to, "code", number(TSINK_ITEM_COUNT, fault->code));
    add(to, "subject", number(TSINK_ITEM_WORD, fault->subject));
    add(to, "index", number(TSINK_ITEM_INT, fault->index));
    add(to, "found", number(TSINK_ITEM_INT, fault->found));
    add(to, "limit", number(TSINK_ITEM_INT, fault->limit));
}

static void add_failures(tsink_members *to, const tsink_preamble *root)
{
    tsink_failure failures[2];
    tsink_field field =
        objects(read_failure, 0, tsink_report_failures(tsink_root_report(root), failures));
    field.data = tsink_root_report(root);
    add(to, "failures", unless_empty(field));
}

static void add_header(tsink_members *to, const tsink_header *header)
{
    const bool for_cann = (header->preamble.flags & TSINK_IMAGE_CANN_ENTRY) != 0;
    const uint8_t *end =
        (const uint8_t *)(tsink_header_outbox(header) + 1) + header->tiling_capacity;
    const bool indexed = for_cann && header->tiling_capacity >= sizeof(uint64_t);
    uint64_t count = TSINK_MAX_WORKSPACES;
    while (count != 0 && header->workspace_capacity[count - 1] == 0) {
        count--;
    }
    add(to, "workspace_capacity",
        list(TSINK_ATTR_LIST_INT, header->workspace_capacity, count, count == 0));
    add(to, "max_block_dim", unless(TSINK_MAX_BLOCK_DIM, TSINK_ITEM_COUNT, header->max_block_dim));
    add(to, "table_words", unless(0, TSINK_ITEM_COUNT, header->preamble.table_words));
    add_external(to, "notify", header->task.notify);
    add(to, "for_cann_entry", unless(false, TSINK_ITEM_BOOL, for_cann));
    add(to, "cann_index", unless(0, TSINK_ITEM_COUNT, indexed ? ((const tsink_u64 *)end)[-1] : 0));
    add(to, "leader",
        unless(to->walk.node, TSINK_ITEM_COUNT, tsink_root_leader(to->image->data, to->walk.node)));
    add(to, "stage_start", unless(0, TSINK_ITEM_COUNT, header->stage_start));
    add(to, "plan_state", unless(0, TSINK_ITEM_COUNT, tsink_header_outbox(header)->plan.state));
    add_failures(to, &header->preamble);
}

static void read_node(tsink_members *to)
{
    to->walk = tsink_walk_node(to->image, (uint32_t)to->index);
    const tsink_walk *walk = &to->walk;
    const tsink_node_info *info = walk->info;
    const uint64_t compile_info = extra_word(walk, TSINK_EXTRA_COMPILE_INFO);
    const uint64_t tiling_data = result_word(walk, TSINK_OUT_TILING_DATA);
    const void *compiled = tsink_walk_inside(walk, compile_info);
    const void *platform = tsink_walk_inside(walk, extra_word(walk, TSINK_EXTRA_PLATFORM));
    const tsink_tiling_data *record = tsink_walk_inside(walk, tiling_data);
    add(to, "op", data(TSINK_ITEM_STRING, tsink_walk_follow(walk, info->op_type), 0));
    add(to, "name", data(TSINK_ITEM_STRING, tsink_walk_follow(walk, info->op_name), 0));
    add(to, "inputs", objects(read_port, 0, info->input_ports));
    add(to, "outputs", objects(read_port, info->input_ports, info->output_ports));
    add(to, "attrs", objects(read_attr, 0, tsink_trailers_of(info).attrs->count));
    add(to, "platform", platform != NULL ? object(read_platform, platform) : unknown);
    add(to, "deterministic",
        unless(0, TSINK_ITEM_INT, extra_word(walk, TSINK_EXTRA_DETERMINISTIC)));
    add(to, "deterministic_level",
        unless(0, TSINK_ITEM_INT, extra_word(walk, TSINK_EXTRA_DETERMINISTIC_LEVEL)));
    add(to, "compile_info_hex",
        compiled != NULL ? data(TSINK_ITEM_BYTES, compiled, walk->header->compile_info_bytes)
                         : none);
    add_external(to, "compile_info", compile_info);
    add_external(to, "platform_info", extra_word(walk, TSINK_EXTRA_PLATFORM));
    add_external(to, "tiling_data", tiling_data);
    /* Ours are always inside, even where there are none and so their address is the image's end. */
    add_external(to, "tiling_bytes_address", walk->cann && record != NULL ? record->data : 0);
    add_external(to, "workspace", result_word(walk, TSINK_OUT_WORKSPACE));
    add(to, "tiling_capacity",
        record != NULL ? number(TSINK_ITEM_COUNT, record->capacity) : unknown);
    if (!walk->cann && !tsink_is_cann(to->other->image)) {
        add_header(to, walk->header);
    }
    add(to, "results", object(read_results, record));
}

/* The list of a bundle's nodes, or none. */
static tsink_field nodes_of(const tsink_image *image)
{
    const tsink_preamble *root = image->data;
    return !tsink_is_cann(image) && root->magic == TSINK_BUNDLE_MAGIC
               ? objects(read_node, 0, tsink_root_node_count(root))
               : none;
}

static void read_root(tsink_members *to)
{
    if (nodes_of(to->image).implied && nodes_of(to->other->image).implied) {
        read_node(to);
        return;
    }
    add(to, "nodes", nodes_of(to->image));
    if (!nodes_of(to->image).implied && !nodes_of(to->other->image).implied) {
        add(to, "extents",
            unless_empty(objects(read_extent, 0, tsink_root_extent_count(to->image->data))));
        add_failures(to, to->image->data);
    }
}

tsink_field tsink_field_root(const tsink_image *image)
{
    return (tsink_field){.type = TSINK_ITEM_OBJECT, .read = read_root, .image = image};
}

void tsink_field_members(const tsink_field *object, const tsink_field *other, tsink_members *out)
{
    out->count = 0;
    out->image = object->image;
    out->walk = tsink_walk_node(object->image, object->node);
    out->self = object;
    out->other = other;
    out->index = object->index;
    object->read(out);
}

tsink_field tsink_field_next_item(tsink_field *list, uint64_t index)
{
    const uint8_t *at = list->data;
    if (list->read != NULL) {
        return (tsink_field){.type = TSINK_ITEM_OBJECT,
                             .data = at,
                             .read = list->read,
                             .image = list->image,
                             .node = list->node,
                             .index = list->index + index};
    }
    switch (list->kind) {
    case TSINK_ATTR_LIST_STRING:
        list->data = at + strlen(list->data) + 1;
        return data(TSINK_ITEM_STRING, at, 0);
    case LIST_OF_DIMS:
        return number(TSINK_ITEM_COUNT, ((const tsink_u32 *)at)[index]);
    case TSINK_ATTR_LIST_LIST_INT:
    case TSINK_ATTR_LIST_LIST_FLOAT:
        return value_at(at - offsetof(tsink_vector, elements) + ((const tsink_u64 *)at)[index],
                        tsink_list_inner_kind(list->kind));
    default: /* The kinds of lists are in the order of their items' kinds. */
        return value_at(at + index * tsink_list_item_bytes(list->kind),
                        list->kind - TSINK_ATTR_LIST_INT + TSINK_ATTR_INT);
    }
}
