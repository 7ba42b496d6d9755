/* The attributes of a case file. */
#include "host/cli/read/case_parts.h"

#include "host/cli/read/element.h"
#include "layout/names.h"

#include <string.h>

static const tsink_tensor_spec *read_constant(const cli_field *field)
{
    tsink_tensor_spec *tensor = cli_keep(field, 1, sizeof *tensor);
    cli_check_keys(field, CLI_KEYS(CLI_CONSTANT_KEYS));
    cli_read_tensor(field, tensor);
    if (tensor->value == NULL) {
        cli_required(field, "value");
    }
    return tensor;
}

/* NOLINTNEXTLINE(misc-no-recursion): a list's items are of a simpler kind. */
static void read_value(const cli_field *field, tsink_attr_spec *attr)
{
    switch (attr->kind) {
    case TSINK_ATTR_INT:
        cli_read_element(field, TSINK_DT_INT64, &attr->value.integer);
        return;
    case TSINK_ATTR_FLOAT:
        cli_read_element(field, TSINK_DT_FLOAT, &attr->value.real);
        return;
    case TSINK_ATTR_BOOL:
        attr->value.boolean = cli_read_bool(field, false);
        return;
    case TSINK_ATTR_STRING:
        attr->value.string = cli_read_string(field);
        return;
    case TSINK_ATTR_DTYPE:
        attr->value.dtype = cli_read_dtype(field);
        return;
    case TSINK_ATTR_TENSOR:
        attr->value.tensor = read_constant(field);
        return;
    default:
        break;
    }
    const size_t bytes = cli_item_bytes(attr->kind);
    uint32_t count = 0;
    uint8_t *items = cli_read_list(field, UINT32_MAX, bytes, &count);
    attr->value.integers = (const void *)items; /* The union's lists are all plain pointers. */
    attr->count = count;
    for (uint32_t i = 0; i < count && cli_is_good(field); i++) {
        tsink_attr_spec item = {.kind = cli_item_kind(attr->kind)};
        read_value(CLI_ITEM(field, i), &item);
        const tsink_list_spec inner = {item.value.integers, item.count};
        memcpy(items + i * bytes,
               item.kind >= TSINK_ATTR_LIST_INT ? (const void *)&inner : &item.value, bytes);
    }
}

static void read_attr(const cli_field *field, tsink_attr_spec *attr)
{
    cli_check_keys(field, CLI_KEYS("name", "type", "value"));
    const cli_field type = cli_required(field, "type");
    const cli_field value = cli_required(field, "value");
    attr->name = cli_read_string(CLI_MEMBER(field, "name"));
    if (json_is_string(type.json) &&
        tsink_attr_kind_parse(json_string_value(type.json), &attr->kind)) {
        read_value(&value, attr);
    } else {
        cli_expected(&type, "int, float, bool, string, dtype, tensor, list_int, list_float, "
                            "list_bool, list_string, list_dtype, list_list_int or list_list_float");
    }
}

const tsink_attr_spec *cli_read_attrs(const cli_field *field, uint32_t *out_count)
{
    tsink_attr_spec *attrs = cli_read_list(field, TSINK_MAX_ATTRS, sizeof *attrs, out_count);
    for (uint32_t i = 0; i < *out_count; i++) {
        read_attr(CLI_ITEM(field, i), &attrs[i]);
    }
    return attrs;
}
