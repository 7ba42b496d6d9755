/* The tensors and ports of a case file. */
#include "host/cli/read/case_parts.h"

#include "host/cli/read/element.h"
#include "host/cli/text.h"
#include "layout/build/tensor.h"
#include "layout/names.h"

#include <math.h>

#define UNKNOWN_RANK (-2)

/* A name that `parse` knows, or a number. */
static int32_t read_enumerator(const cli_field *field, bool (*parse)(const char *, int32_t *),
                               bool (*is_valid)(int32_t), const char *what, int32_t otherwise)
{
    const char *text = json_is_string(field->json) ? json_string_value(field->json) : "";
    int32_t named = 0;
    if (parse(text, &named) && is_valid(named)) {
        return named;
    }
    uint64_t word = UINT64_MAX;
    cli_parse_word(text, &word);
    const double number =
        json_is_number(field->json) ? json_number_value(field->json) : (double)word;
    if (number >= 0 && number <= INT32_MAX && number == trunc(number) &&
        is_valid((int32_t)number)) {
        return (int32_t)number;
    }
    cli_expected(field, what);
    return otherwise;
}

int32_t cli_read_dtype(const cli_field *field)
{
    const char *what = "a data type, such as \"float32\", \"bfloat16\" or \"DT_INT64\"";
    return read_enumerator(field, tsink_dtype_parse, tsink_dtype_is_valid, what, 0);
}

static int32_t read_format(const cli_field *field, int32_t otherwise)
{
    const char *what = "a format, such as \"ND\", \"FRACTAL_NZ\" or a packed \"0x05000003\"";
    return read_enumerator(field, tsink_format_parse, tsink_format_is_valid, what, otherwise);
}

/* Null if it is absent. With `out_names`, an axis may follow a named extent. */
static const int64_t *read_axes(const cli_field *field, int64_t least, uint32_t *out_rank,
                                const char *const **out_names)
{
    if (field->json == NULL) {
        return NULL;
    }
    if (json_array_size(field->json) > TSINK_MAX_RANK) {
        cli_refuse(field, "the rank is %zu; the limit is %d", json_array_size(field->json),
                   TSINK_MAX_RANK);
    }
    int64_t *axes = cli_read_list(field, TSINK_MAX_RANK, sizeof *axes, out_rank);
    const char **names = NULL;
    for (uint32_t i = 0; i < *out_rank; i++) {
        const cli_field item = cli_item(field, i);
        if (out_names != NULL && json_is_string(item.json)) {
            *out_names = names =
                names != NULL ? names : (const char **)cli_keep(field, *out_rank, sizeof *names);
            names[i] = json_string_value(item.json);
            axes[i] = cli_read_named_axis(&item);
        } else {
            axes[i] = cli_read_integer(&item, least, INT64_MAX, 0);
        }
    }
    return axes;
}

static void read_layout(const cli_field *field, tsink_tensor_spec *tensor)
{
    tsink_tensor_layout layout = {0};
    uint32_t stride_count = tensor->rank;
    layout.format = read_format(CLI_MEMBER(field, "format"), TSINK_FORMAT_ND);
    layout.origin_format = read_format(CLI_MEMBER(field, "origin_format"), layout.format);
    layout.origin_shape =
        read_axes(CLI_MEMBER(field, "origin_shape"), UNKNOWN_RANK, &layout.origin_rank, NULL);
    layout.expand_dims = cli_read_word(CLI_MEMBER(field, "expand_dims"), 0);
    layout.strides = read_axes(CLI_MEMBER(field, "strides"), INT64_MIN, &stride_count, NULL);
    layout.view_offset = cli_read_integer(CLI_MEMBER(field, "view_offset"), 0, INT64_MAX, 0);
    if (stride_count != tensor->rank) {
        cli_refuse(CLI_MEMBER(field, "strides"), "%u strides for a shape of rank %u", stride_count,
                   tensor->rank);
    }
    if (layout.format != TSINK_FORMAT_ND || layout.origin_format != TSINK_FORMAT_ND ||
        layout.origin_shape != NULL || layout.expand_dims != 0 || layout.strides != NULL ||
        layout.view_offset != 0) {
        tensor->layout = memcpy(cli_keep(field, 1, sizeof layout), &layout, sizeof layout);
    }
}

const void *cli_read_hex(const cli_field *field, uint64_t *out_bytes)
{
    const char *text = cli_read_string(field);
    if (text == NULL) {
        return NULL;
    }
    const size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (text[digits] != '\0') {
        cli_refuse(field, "character %zu is no hex digit; write the bytes as in \"0100ff\"",
                   digits + 1);
        return NULL;
    }
    if (digits % 2 != 0) {
        cli_refuse(field, "%zu hex digits, but each byte takes two", digits);
        return NULL;
    }
    uint8_t *data = cli_keep(field, digits / 2, 1);
    for (size_t i = 0; i < digits; i++) {
        const int digit = text[i] <= '9' ? text[i] - '0' : (text[i] | 0x20) - 'a' + 10;
        data[i / 2] = (uint8_t)(data[i / 2] << 4 | digit);
    }
    *out_bytes = digits / 2;
    return data;
}

/* Whether `count` elements make up some of the last axes. */
static bool fills_last_axes(const tsink_tensor_spec *tensor, uint64_t count)
{
    uint64_t product = 1;
    for (uint32_t axis = tensor->rank; axis-- > 0 && product != count;) {
        product *= (uint64_t)tensor->shape[axis];
    }
    return product == count;
}

/* Counts the numbers of a nested list, and stores them too if there is a `data`. Rows that cut
 * across the shape are refused, since a transposed matrix has the right count. */
/* NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth. */
static void read_numbers(const cli_field *field, const tsink_tensor_spec *tensor, uint8_t *data,
                         uint64_t *count)
{
    if (!json_is_array(field->json)) {
        const uint64_t offset = (*count)++ * (tsink_dtype_bits(tensor->dtype) / 8);
        if (data != NULL) {
            cli_read_element(field, tensor->dtype, data + offset);
        }
    }
    uint64_t first_row = 0;
    for (size_t i = 0; i < json_array_size(field->json) && cli_is_good(field); i++) {
        const cli_field item = cli_item(field, i);
        const uint64_t before = *count;
        read_numbers(&item, tensor, data, count);
        const uint64_t row = *count - before;
        first_row = i == 0 ? row : first_row;
        if (row != first_row || (i == 0 && !fills_last_axes(tensor, row))) {
            cli_refuse(&item, "a row of %" PRIu64 " values does not fit the shape", row);
        }
    }
}

static void read_value(const cli_field *field, uint64_t bytes, tsink_tensor_spec *tensor)
{
    if (!cli_dtype_is_numeric(tensor->dtype)) {
        cli_refuse(field, "%s data needs \"value_hex\"", tsink_dtype_name(tensor->dtype));
        return;
    }
    const uint64_t elements = bytes / tsink_max(tsink_dtype_bits(tensor->dtype) / 8, 1);
    uint64_t count = 0;
    read_numbers(field, tensor, NULL, &count);
    if (count != elements) {
        cli_refuse(field, "%" PRIu64 " value%s, but the shape has %" PRIu64, count,
                   cli_plural(count), elements);
        return;
    }
    uint8_t *data = cli_keep(field, bytes, 1);
    tensor->value = data;
    tensor->value_bytes = bytes;
    read_numbers(field, tensor, data, &(uint64_t){0});
}

static void read_data(const cli_field *field, tsink_tensor_spec *tensor)
{
    const cli_field value = cli_member(field, "value");
    const cli_field hex = cli_member(field, "value_hex");
    uint64_t bytes = 0;
    tsink_error cause;
    if (value.json == NULL && hex.json == NULL) {
        return;
    }
    if (value.json != NULL && hex.json != NULL) {
        cli_refuse(field, "give \"value\" or \"value_hex\", not both");
    } else if (tsink_spec_data_bytes(tensor, &bytes, &cause) != TSINK_OK) {
        cli_refuse(field, "%s", cause.message);
    } else if (value.json != NULL) {
        read_value(&value, bytes, tensor);
    } else {
        tensor->value = cli_read_hex(&hex, &tensor->value_bytes);
        if (tensor->value_bytes != bytes) {
            cli_refuse(&hex, "%" PRIu64 " bytes, but shape and dtype give %" PRIu64,
                       tensor->value_bytes, bytes);
        }
    }
}

static void read_flags(const cli_field *field, tsink_tensor_spec *tensor)
{
    const bool moves =
        tensor->binding != NULL || (tensor->extents != NULL && tensor->value != NULL);
    const bool exists = cli_read_bool(CLI_MEMBER(field, "exists"), true);
    const bool refresh = cli_read_bool(CLI_MEMBER(field, "refresh"), moves);
    tensor->flags = (refresh ? TSINK_TENSOR_REFRESH : 0) | (exists ? 0 : TSINK_TENSOR_OMITTED);
    if (!refresh && tensor->binding != NULL) {
        cli_refuse(field, "a tensor with a \"binding\" is refreshed, but \"refresh\" is false");
    }
}

void cli_read_tensor(const cli_field *field, tsink_tensor_spec *tensor)
{
    field->document->tensors_read++;
    cli_read_string(CLI_MEMBER(field, "name"));
    tensor->dtype = cli_read_dtype(CLI_REQUIRED(field, "dtype"));
    tensor->shape =
        read_axes(CLI_REQUIRED(field, "shape"), UNKNOWN_RANK, &tensor->rank, &tensor->extents);
    tensor->address = cli_read_word(CLI_MEMBER(field, "address"), 0);
    tensor->record_address = cli_read_word(CLI_MEMBER(field, "record_address"), 0);
    tensor->binding = cli_read_string(CLI_MEMBER(field, "binding"));
    read_layout(field, tensor);
    read_data(field, tensor);
    read_flags(field, tensor);
}

static void read_port(const cli_field *field, tsink_port *port)
{
    const cli_field list = cli_member(field, "tensors");
    port->count = 1;
    tsink_tensor_spec *tensors =
        cli_read_list(&list, TSINK_MAX_TENSORS, sizeof *tensors, &port->count);
    cli_check_keys(field, list.json != NULL ? CLI_KEYS("name", "tensors")
                                            : CLI_KEYS(CLI_TENSOR_KEYS, "tensors"));
    port->name = cli_read_string(CLI_MEMBER(field, "name"));
    for (uint32_t i = 0; i < port->count; i++) {
        const cli_field item = list.json != NULL ? cli_item(&list, i) : *field;
        if (list.json != NULL) {
            cli_check_keys(&item, CLI_KEYS(CLI_TENSOR_KEYS));
        }
        cli_read_tensor(&item, &tensors[i]);
    }
    port->tensors = tensors;
}

/* A port that is left out before the last one given is absent. */
static const tsink_port *read_named_ports(const cli_field *field, const char *const *declared,
                                          uint32_t *out_count)
{
    size_t count = 0;
    while (declared[count] != NULL) {
        count++;
    }
    tsink_port *ports = cli_keep(field, count, sizeof *ports);
    cli_check_keys(field, declared);
    for (uint32_t i = 0; i < count; i++) {
        const cli_field item = cli_member(field, declared[i]);
        if (item.json != NULL) {
            read_port(&item, &ports[i]);
            *out_count = i + 1;
        }
        ports[i].name = ports[i].name != NULL ? ports[i].name : declared[i];
    }
    return ports;
}

const tsink_port *cli_read_ports(const cli_field *field, const char *const *declared,
                                 uint32_t *out_count)
{
    if (json_is_object(field->json)) {
        if (declared != NULL) {
            return read_named_ports(field, declared, out_count);
        }
        cli_expected(field, "a list, as \"op\" is unknown (a misspelling, or no --plugin?) or "
                            "names no ports");
    }
    tsink_port *ports = cli_read_list(field, TSINK_MAX_TENSORS, sizeof *ports, out_count);
    for (uint32_t i = 0; i < *out_count; i++) {
        read_port(CLI_ITEM(field, i), &ports[i]);
    }
    return ports;
}
