#include "host/cli/read/element.h"

#include "host/cli/json.h"
#include "layout/names.h"
#include "shared/arithmetic.h"
#include "shared/types.h"

#include <math.h>
#include <string.h>

typedef enum number_kind {
    NOT_NUMERIC,
    BOOLEAN,
    SIGNED,
    UNSIGNED,
    REAL
} number_kind;

static number_kind kind_of(int32_t dtype)
{
    switch (dtype) {
    case TSINK_DT_BOOL:
        return BOOLEAN;
    case TSINK_DT_INT8:
    case TSINK_DT_INT16:
    case TSINK_DT_INT32:
    case TSINK_DT_INT64:
    case TSINK_DT_QINT8:
    case TSINK_DT_QINT16:
    case TSINK_DT_QINT32:
        return SIGNED;
    case TSINK_DT_UINT8:
    case TSINK_DT_UINT16:
    case TSINK_DT_UINT32:
    case TSINK_DT_UINT64:
    case TSINK_DT_QUINT8:
    case TSINK_DT_QUINT16:
        return UNSIGNED;
    case TSINK_DT_FLOAT16:
    case TSINK_DT_BF16:
    case TSINK_DT_FLOAT:
    case TSINK_DT_DOUBLE:
        return REAL;
    default:
        return NOT_NUMERIC;
    }
}

bool cli_dtype_is_numeric(int32_t dtype)
{
    return kind_of(dtype) != NOT_NUMERIC;
}

/* An IEEE 754 binary format. */
typedef struct real_format {
    int fraction_bits;
    int least_exponent; /* Of a normal number. */
    uint64_t one;       /* The leading bit of a normal number, were it stored. */
    uint64_t infinity;
    uint64_t sign;
} real_format;

static const real_format formats[] = {
    [TSINK_DT_FLOAT16] = {10, -14, 1U << 10, 0x1fU << 10, 1U << 15},
    [TSINK_DT_BF16] = {7, -126, 1U << 7, 0xffU << 7, 1U << 15},
    [TSINK_DT_FLOAT] = {23, -126, 1U << 23, 0xffU << 23, 1U << 31},
    [TSINK_DT_DOUBLE] = {52, -1022, 1ULL << 52, 0x7ffULL << 52, 1ULL << 63},
};

/* Rounds once: going through float would round a 16-bit number twice. False on overflow. */
static bool encode_real(double real, real_format format, uint64_t *out_bits)
{
    uint64_t magnitude = isnan(real) ? format.infinity | format.one / 2 : format.infinity;
    if (isfinite(real)) {
        const int exponent = (int)fmax(logb(real), format.least_exponent);
        /* The leading one, and any carry out of the rounding, add to the exponent field. */
        magnitude = (uint64_t)(exponent - format.least_exponent) * format.one +
                    (uint64_t)nearbyint(ldexp(fabs(real), format.fraction_bits - exponent));
    }
    *out_bits = magnitude | (signbit(real) ? format.sign : 0);
    return !isfinite(real) || magnitude < format.infinity;
}

static double decode_real(uint64_t bits, real_format format)
{
    const uint64_t magnitude = bits & ~format.sign;
    const uint64_t steps = magnitude >= format.one ? magnitude / format.one - 1 : 0;
    double real = magnitude > format.infinity ? NAN : INFINITY;
    if (magnitude < format.infinity) {
        real = ldexp((double)(magnitude - steps * format.one),
                     (int)steps + format.least_exponent - format.fraction_bits);
    }
    return (bits & format.sign) != 0 ? -real : real;
}

void cli_read_element(const cli_field *field, int32_t dtype, void *out_element)
{
    const number_kind kind = kind_of(dtype);
    const uint32_t width = tsink_dtype_bits(dtype);
    uint64_t bits = 0;
    if (kind == REAL) {
        const double real = cli_read_real(field);
        if (!encode_real(real, formats[dtype], &bits)) {
            cli_refuse(field, "%g is too large for %s", real, tsink_dtype_name(dtype));
        }
    } else if (kind == BOOLEAN) {
        bits = cli_read_bool(field, false);
    } else if (width == 64 && (kind == UNSIGNED || json_is_string(field->json))) {
        bits = cli_read_word(field, 0);
    } else {
        const int64_t most = (int64_t)((1ULL << tsink_min(width - (kind == SIGNED), 63)) - 1);
        bits = (uint64_t)cli_read_integer(field, kind == SIGNED ? -most - 1 : 0, most, 0);
    }
    memcpy(out_element, &bits, width / 8);
}

json_t *cli_element_json(int32_t dtype, const void *element)
{
    const uint32_t width = tsink_dtype_bits(dtype);
    uint64_t bits = 0;
    memcpy(&bits, element, width / 8);
    switch (kind_of(dtype)) {
    case REAL:
        return cli_json_real(decode_real(bits, formats[dtype]));
    case BOOLEAN:
        return json_boolean(bits != 0);
    case SIGNED:
        return json_integer((int64_t)(bits << (64 - width)) >> (64 - width));
    default:
        return cli_json_count(bits);
    }
}
