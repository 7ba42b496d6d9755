#include "host/cli/text.h"

#include "host/cli/pool.h"
#include "layout/error.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

size_t cli_decode_utf8(const char *text, uint32_t *out_code)
{
    /* Unlike mbrtowc, it needs no locale. */
    static iconv_t decoder;
    decoder = decoder != NULL ? decoder : iconv_open("WCHAR_T", "UTF-8");
    char *rest = (char *)text;
    iconv(decoder, &rest, &(size_t){strnlen(text, 4)}, &(char *){(char *)out_code},
          &(size_t){sizeof *out_code});
    return rest != text && *out_code <= 0x10ffff ? (size_t)(rest - text) : 0;
}

/* C1 controls, line separators, direction marks, and the two that XML forbids. */
static bool is_unprintable(uint32_t code)
{
    return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static void put_escaped(FILE *stream, const char *text, const char *markup)
{
    while (*text != '\0') {
        uint32_t code = 0;
        const size_t length = cli_decode_utf8(text, &code);
        if (length == 0 || code < ' ' || code == 0x7f) {
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        } else if (is_unprintable(code)) {
            fprintf(stream, "\\u%04" PRIx32, code);
        } else if (strchr(markup, *text) != NULL) {
            fprintf(stream, "&#%d;", *text);
        } else {
            fwrite(text, 1, length, stream);
        }
        text += length == 0 ? 1 : length;
    }
}

void cli_put_text(FILE *stream, const char *text)
{
    put_escaped(stream, text, "");
}

void cli_print(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    const int bytes = vasprintf(&text, format, arguments);
    va_end(arguments);
    text = cli_need(bytes >= 0 ? text : NULL);
    const bool ends_line = format[strlen(format) - 1] == '\n';
    text[bytes - ends_line] = '\0';
    cli_put_text(stream, text);
    fputs(ends_line ? "\n" : "", stream);
    free(text);
}

void cli_put_svg_text(FILE *stream, const char *text)
{
    put_escaped(stream, text, "<>&\"'");
}

tsink_status cli_start_text(const char **text, size_t *bytes, tsink_error *error)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (*bytes >= strlen(mark) && memcmp(*text, mark, strlen(mark)) == 0) {
        *text += strlen(mark);
        *bytes -= strlen(mark);
    }
    if (*bytes == 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the file is empty");
    }
    if (memchr(*text, '\0', *bytes) != NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "expected UTF-8 text, found NUL bytes, as in UTF-16, an image or a "
                          "compressed file");
    }
    return TSINK_OK;
}

bool cli_parse_word(const char *text, uint64_t *out_word)
{
    const bool is_hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const char *digits = is_hex ? text + 2 : text;
    const size_t length = strspn(digits, is_hex ? "0123456789abcdefABCDEF" : "0123456789");
    if (length == 0 || digits[length] != '\0') {
        return false;
    }
    errno = 0;
    *out_word = strtoull(digits, NULL, is_hex ? 16 : 10);
    return errno == 0;
}
