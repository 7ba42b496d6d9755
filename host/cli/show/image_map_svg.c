/* Draws a map as SVG: a strip to scale, then a row for each part, with the pointers between rows as
 * arcs on the left and those that leave the image on the right. */
#include "host/cli/show/image_map.h"

#include "host/cli/show/report.h"

#include <inttypes.h>
#include <math.h>

/* In pixels. */
enum {
    WIDTH = CLI_SVG_WIDTH,
    MARGIN = 20,
    STRIP_TOP = 64,
    STRIP_HEIGHT = 22,
    LEGEND_TOP = 98,
    LEGEND_COLUMNS = 4,
    ROWS_TOP = 166,
    ROW_HEIGHT = 20,
    BOX_HEIGHT = 18,
    BOX_LEFT = 170,
    BOX_WIDTH = 360,
    NOTE_LEFT = BOX_LEFT + BOX_WIDTH + 30,
    FOOT_HEIGHT = 40
};

static const char *const colours[CLI_USE_COUNT] = {"#c9ced6", "#9cc4ec", "#a5dbb1", "#c8b6ec",
                                                   "#f7bd77", "#f3a5a5", "#fad7d7", "#f2f3f5"};
static const char *const inks[CLI_USE_COUNT] = {"#59636e", "#1f6fc4", "#1f8a3d", "#7448c8",
                                                "#b96a00", "#c23b3b", "#c23b3b", "#59636e"};

static void paint(FILE *stream, double x, uint64_t y, double width, int height, cli_use use)
{
    fprintf(stream,
            "<rect x=\"%.1f\" y=\"%" PRIu64 "\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x, y,
            width, height, colours[use]);
}

/* Parts too thin to see are painted with the next, so the strip's size is bounded. */
static void draw_strip(FILE *stream, const cli_map *map)
{
    const double scale = (WIDTH - 2.0 * MARGIN) / (double)map->walk.bytes;
    double painted = 0;
    paint(stream, MARGIN, STRIP_TOP, WIDTH - 2 * MARGIN, STRIP_HEIGHT, CLI_USE_PADDING);
    for (size_t i = 0; i < map->part_count; i++) {
        const cli_span *part = &map->parts[i];
        const double end = round((double)(part->offset + part->bytes) * scale);
        if (end > painted) {
            const double start = fmin(round((double)part->offset * scale), end - 1);
            paint(stream, MARGIN + start, STRIP_TOP, end - start, STRIP_HEIGHT, part->use);
            painted = end;
        }
    }
    for (cli_use use = 0; use < CLI_USE_COUNT; use++) {
        const int x = MARGIN + (int)use % LEGEND_COLUMNS * ((WIDTH - 2 * MARGIN) / LEGEND_COLUMNS);
        const int y = LEGEND_TOP + (int)use / LEGEND_COLUMNS * ROW_HEIGHT;
        paint(stream, x, y, 12, 12, use);
        fprintf(stream, "<text x=\"%d\" y=\"%d\">%s: %" PRIu64 " bytes</text>\n", x + 18, y + 10,
                cli_use_names[use], map->use_bytes[use]);
    }
}

static uint64_t row_top(uint64_t row)
{
    return ROWS_TOP + row * ROW_HEIGHT;
}

static void draw_columns(FILE *stream, uint64_t y, const char *offset, const char *name,
                         const char *bytes)
{
    fprintf(stream,
            "<text x=\"%d\" y=\"%" PRIu64 "\" text-anchor=\"end\">%s</text>"
            "<text x=\"%d\" y=\"%" PRIu64 "\">%s</text>"
            "<text x=\"%d\" y=\"%" PRIu64 "\" text-anchor=\"end\">%s</text>\n",
            BOX_LEFT + 62, y, offset, BOX_LEFT + 76, y, name, BOX_LEFT + BOX_WIDTH - 8, y, bytes);
}

static void draw_row(FILE *stream, const cli_span *row, uint64_t top)
{
    char offset[24];
    char bytes[24];
    snprintf(offset, sizeof offset, "%" PRIu64, row->offset);
    snprintf(bytes, sizeof bytes, "%" PRIu64, row->bytes);
    paint(stream, BOX_LEFT, top, BOX_WIDTH, BOX_HEIGHT, row->use);
    draw_columns(stream, top + 13, offset, row->name, bytes);
    if (row->externals == 0) {
        return;
    }
    fprintf(stream,
            "<path d=\"M%d %" PRIu64 "h18m0 -3l6 3l-6 3z\" stroke=\"%s\"/>"
            "<text x=\"%d\" y=\"%" PRIu64 "\">%s: 0x%" PRIx64,
            BOX_LEFT + BOX_WIDTH, top + 9, inks[CLI_USE_HEADER], NOTE_LEFT, top + 13,
            row->external->name, row->external->address);
    if (row->externals > 1) {
        fprintf(stream, ", and %" PRIu64 " more", row->externals - 1);
    }
    fputs("</text>\n", stream);
}

/* It starts low on its row and ends high, so that the two ends do not meet. */
static void draw_arc(FILE *stream, const char *ink, size_t from_row, size_t to_row)
{
    const uint64_t from = row_top(from_row) + 13;
    const uint64_t to = row_top(to_row) + 6;
    const double rows = fabs((double)from_row - (double)to_row);
    const double bend = BOX_LEFT - 14 - (BOX_LEFT + 10) * rows / (rows + 10);
    fprintf(stream,
            "<path d=\"M%d %" PRIu64 "C%.0f %" PRIu64 " %.0f %" PRIu64 " %d %" PRIu64
            "\" fill=\"none\" stroke=\"%s\"/><path d=\"M%d %" PRIu64 "l-6 -3v6z\" fill=\"%s\"/>\n",
            BOX_LEFT, from, bend, from, bend, to, BOX_LEFT - 6, to, ink, BOX_LEFT, to, ink);
}

/* One arc stands for a run of pointers from one row to another. */
static void draw_arcs(FILE *stream, const cli_map *map)
{
    for (size_t i = 0, last_from = 0, last_to = 0; i < map->pointer_count; i++) {
        const size_t from = cli_map_row_at(map, map->pointers[i].offset);
        const size_t to = cli_map_row_at(map, map->pointers[i].target);
        if (from != to && (from != last_from || to != last_to)) {
            draw_arc(stream, inks[map->rows[from].use], last_from = from, last_to = to);
        }
    }
}

static void draw(FILE *stream, const void *subject)
{
    const cli_map *map = subject;
    cli_svg_title(stream, tsink_walk_follow(&map->walk, map->walk.info->op_type),
                  tsink_walk_follow(&map->walk, map->walk.info->op_name));
    cli_map_summarise(stream, map);
    fputs("</text>\n", stream);
    draw_strip(stream, map);
    draw_columns(stream, ROWS_TOP - 7, "offset", "part", "bytes");
    for (size_t i = 0; i < map->row_count; i++) {
        draw_row(stream, &map->rows[i], row_top(i));
    }
    draw_arcs(stream, map);
    fprintf(stream,
            "<text x=\"%d\" y=\"%" PRIu64 "\" fill=\"#59636e\">The strip is to scale. Arcs are "
            "pointers, and arrows on the right leave the image. The host refreshes orange; the "
            "device writes red.</text>\n",
            MARGIN, row_top(map->row_count) + FOOT_HEIGHT - 16);
}

tsink_status cli_map_save_svg(const cli_map *map, const char *path, tsink_error *error)
{
    return cli_svg_save(path, row_top(map->row_count) + FOOT_HEIGHT, draw, map, error);
}
