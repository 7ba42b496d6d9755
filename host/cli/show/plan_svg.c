/* Draws plans as SVG: a bar for each core, coloured by sequence, with the bound marked. */
#include "host/cli/run/outcome.h"

#include "host/cli/show/report.h"
#include "host/cli/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* In pixels. */
enum {
    LEFT = 60,
    BAR_WIDTH = 740,
    HEAD_HEIGHT = 84,
    FOOT_HEIGHT = 68,
    ROW_HEIGHT = 17,
    BAR_HEIGHT = 14,
    DIGIT_WIDTH = 7
};

#define LABEL_BYTES 64
#define MERGE_COLOUR "#39424e"

static const char *const colours[] = {"#7fb2e5", "#f5b266", "#86cf96", "#f09494", "#b9a2e6",
                                      "#e8d56d", "#7ed3d3", "#eea8d2", "#b8c47a", "#c9a98f"};

typedef struct canvas {
    FILE *stream;
    const cli_plan *plan;
    double pixels_per_unit;
    int y;
    uint64_t next;           /* Piece. */
    const cli_table *rows;   /* The table "plan", if it has a row for each piece. */
    const cli_table *merges; /* Null without `rows`. */
    uint64_t merge;          /* The row of the latest piece that had one. */
} canvas;

static double x_of(const canvas *sheet, double load)
{
    return LEFT + load * sheet->pixels_per_unit;
}

/* Null if the table, which may be null, has no such column. */
static const int64_t *cell(const cli_table *table, uint64_t row, const char *column)
{
    for (size_t i = 0; table != NULL && i < table->width; i++) {
        if (strcmp(table->columns[i], column) == 0) {
            return &table->values[row * table->width + i];
        }
    }
    return NULL;
}

/* A piece belongs to the merge that agrees with it in the columns that both tables have. Both are
 * in the same order, so that is the latest merge or the next. */
static bool is_merged(canvas *sheet, uint64_t piece)
{
    const cli_table *merges = sheet->merges;
    for (uint64_t row = sheet->merge;
         merges != NULL && row < tsink_min(sheet->merge + 2, merges->row_count); row++) {
        size_t shared = 0;
        size_t equal = 0;
        for (size_t i = 0; i < merges->width; i++) {
            const int64_t *value = cell(sheet->rows, piece, merges->columns[i]);
            shared += value != NULL;
            equal += value != NULL && *value == merges->values[row * merges->width + i];
        }
        if (shared != 0 && equal == shared) {
            sheet->merge = row;
            return true;
        }
    }
    return false;
}

static void paint(const canvas *sheet, double x, double width, int top, const char *colour,
                  const char *style)
{
    fprintf(sheet->stream,
            "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"%s/>\n", x,
            sheet->y + top, width, BAR_HEIGHT - top, colour, style);
}

/* `label` is the row's latest, which is not repeated. */
static void draw_piece(const canvas *sheet, const cli_piece *piece, double x, double width,
                       char *label)
{
    const uint64_t owner = piece->owner;
    const int64_t *column = cell(sheet->rows, piece->number, "tile");
    const int64_t tile = column != NULL ? *column : 0;
    char text[LABEL_BYTES];
    snprintf(text, sizeof text, "%s%s", width >= 4 ? " stroke=\"#fff\" stroke-width=\"0.6\"" : "",
             tile % 2 != 0 ? " fill-opacity=\"0.6\"" : "");
    paint(sheet, x, width, 0, colours[owner % (sizeof colours / sizeof *colours)], text);
    const int digits =
        snprintf(text, sizeof text, tile != 0 ? "%" PRIu64 ".%" PRId64 : "%" PRIu64, owner, tile);
    if (sheet->plan->listing.owner != NULL && strcmp(label, text) != 0 &&
        width >= digits * DIGIT_WIDTH + 3) {
        fprintf(sheet->stream, "<text x=\"%.1f\" y=\"%d\" font-size=\"10\">%s</text>\n", x + 3,
                sheet->y + 10, text);
        memcpy(label, text, sizeof text);
    }
}

static void draw_row(canvas *sheet, uint32_t core)
{
    const cli_plan *plan = sheet->plan;
    char label[LABEL_BYTES] = "";
    uint64_t load = 0;
    paint(sheet, LEFT, BAR_WIDTH, 0, "#f2f3f5", "");
    while (sheet->next < plan->piece_count && plan->pieces[sheet->next].core == core) {
        const cli_piece *piece = &plan->pieces[sheet->next++];
        const double x = x_of(sheet, (double)load);
        const double width = (double)piece->load * sheet->pixels_per_unit;
        draw_piece(sheet, piece, x, width, label);
        if (is_merged(sheet, piece->number)) {
            paint(sheet, x, width, BAR_HEIGHT - 2, MERGE_COLOUR, "");
        }
        load += piece->load;
    }
    if (plan->listing.merge_cost != 0) {
        paint(sheet, x_of(sheet, (double)plan->makespan),
              (double)plan->listing.merge_cost * sheet->pixels_per_unit, 0, MERGE_COLOUR,
              " fill-opacity=\"0.5\"");
    }
    fprintf(sheet->stream,
            "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%" PRIu32 "</text>"
            "<text x=\"%d\" y=\"%d\">%" PRIu64 "</text>\n",
            LEFT - 8, sheet->y + 11, core, LEFT + BAR_WIDTH + 8, sheet->y + 11, load);
    sheet->y += ROW_HEIGHT;
}

static void draw_head(FILE *stream, const cli_node_outcome *node)
{
    cli_svg_title(stream, node->op_type, node->op_name);
    if (node->platform_name != NULL) {
        cli_put_svg_text(stream, node->platform_name);
        fputs(": ", stream);
    }
    cli_plan_summarise(stream, node->plan, cli_put_svg_text);
    fprintf(stream,
            "</text>\n<text x=\"%d\" y=\"%d\" text-anchor=\"end\">core</text>"
            "<text x=\"%d\" y=\"%d\">load</text>\n",
            LEFT - 8, HEAD_HEIGHT - 7, LEFT + BAR_WIDTH + 8, HEAD_HEIGHT - 7);
}

static void draw_foot(const canvas *sheet)
{
    const cli_plan *plan = sheet->plan;
    const double x = x_of(sheet, cli_plan_bound(plan));
    fprintf(sheet->stream,
            "<path d=\"M%.1f %dV%d\" stroke=\"#b3261e\" stroke-width=\"1.5\" "
            "stroke-dasharray=\"5 3\"/>\n"
            "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\" fill=\"#b3261e\">bound %.1f</text>\n",
            x, HEAD_HEIGHT - 4, sheet->y + 2, x, sheet->y + 15, cli_plan_bound(plan));
    fprintf(sheet->stream, "<text x=\"%d\" y=\"%d\" fill=\"#59636e\">Load in ", LEFT,
            sheet->y + 36);
    cli_put_svg_text(sheet->stream, plan->makespan != 0 ? plan->listing.unit : "units");
    if (plan->listing.owner != NULL) {
        fputs("; colours and numbers are ", sheet->stream);
        cli_put_svg_text(sheet->stream, plan->listing.owner);
        fputc('s', sheet->stream);
    }
    fputs(cell(sheet->rows, 0, "tile") != NULL ? ", with the tile after a dot" : "", sheet->stream);
    fputs(". The bound is an even share of the work.</text>\n", sheet->stream);
    if (sheet->merges != NULL && sheet->merges->row_count != 0) {
        fprintf(sheet->stream,
                "<text x=\"%d\" y=\"%d\" fill=\"#59636e\">Underlined pieces are joined by %" PRIu64
                " merge%s%s.</text>\n",
                LEFT, sheet->y + 52, sheet->merges->row_count, cli_plural(sheet->merges->row_count),
                plan->listing.merge_cost != 0 ? "; the grey band is the cost of merging" : "");
    }
}

/* 0 for a node that is not drawn. */
static uint64_t height_of(const cli_outcome *outcome, uint32_t index)
{
    const cli_node_outcome *node = &outcome->nodes[index];
    return node->leader == index && node->plan->table_count != 0
               ? HEAD_HEIGHT +
                     tsink_min(node->plan->listing.cores, TSINK_MAX_BLOCK_DIM) * ROW_HEIGHT +
                     FOOT_HEIGHT
               : 0;
}

static void draw(FILE *stream, const void *subject)
{
    const cli_outcome *outcome = subject;
    uint64_t top = 0;
    for (uint32_t i = 0; i < outcome->node_count; top += height_of(outcome, i++)) {
        if (height_of(outcome, i) == 0) {
            continue;
        }
        const cli_plan *plan = outcome->nodes[i].plan;
        canvas sheet = {.stream = stream, .plan = plan, .y = HEAD_HEIGHT};
        sheet.pixels_per_unit =
            BAR_WIDTH / fmax((double)plan->makespan + (double)plan->listing.merge_cost, 1);
        if (plan->tables->row_count == plan->listed_pieces) {
            sheet.rows = plan->tables;
            sheet.merges = cli_plan_table(plan, "merges");
        }
        fprintf(stream, "<g transform=\"translate(0 %" PRIu64 ")\">\n", top);
        draw_head(stream, &outcome->nodes[i]);
        for (uint32_t core = 0; core < tsink_min(plan->listing.cores, TSINK_MAX_BLOCK_DIM);
             core++) {
            draw_row(&sheet, core);
        }
        draw_foot(&sheet);
        fputs("</g>\n", stream);
    }
}

tsink_status cli_outcome_save_svg(const cli_outcome *outcome, const char *path, tsink_error *error)
{
    uint64_t height = 0;
    for (uint32_t i = 0; i < outcome->node_count; i++) {
        height += height_of(outcome, i);
    }
    if (height == 0) {
        return TSINK_FAIL(
            error, TSINK_ERR_INVALID,
            "nothing to draw: that takes an operator that lists its plan, of at most %llu pieces",
            CLI_MAX_PIECES);
    }
    return cli_svg_save(path, height, draw, outcome, error);
}
