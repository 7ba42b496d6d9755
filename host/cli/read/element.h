/* One element of a tensor, between JSON and its bytes. */
#ifndef TSINK_HOST_CLI_READ_ELEMENT_H
#define TSINK_HOST_CLI_READ_ELEMENT_H

#include "host/cli/read/document.h"

/* False for sub-byte, 8-bit float, complex and other types whose data is only given as hex. */
bool cli_dtype_is_numeric(int32_t dtype);

/* Both take a numeric type. A real is rounded to the nearest, ties to even; a number beyond the
 * type's range is refused. */
void cli_read_element(const cli_field *field, int32_t dtype, void *out_element);
json_t *cli_element_json(int32_t dtype, const void *element);

#endif
