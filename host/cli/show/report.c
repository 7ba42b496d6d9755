#include "host/cli/show/report.h"

#include "host/base/file.h"
#include "host/base/memory.h"
#include "host/base/result.h"
#include "host/cli/json.h"
#include "host/cli/pool.h"
#include "host/cli/text.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t context_of(const tsink_walk *node)
{
    return node->base + tsink_walk_offset(node, node->context);
}

static json_t *node_json(const tsink_image *image, uint32_t index)
{
    const tsink_walk node = tsink_walk_node(image, index);
    const tsink_u64 *slots = tsink_slot_table(node.context) + node.context->input_slots;
    json_t *outputs = json_array();
    for (uint64_t i = 0; i < node.context->output_slots; i++) {
        json_array_append_new(outputs, cli_json_word(slots[i]));
    }
    return json_pack("{so so so so so}", "base",
                     cli_json_word(node.cann ? node.base : node.header->preamble.base), "context",
                     cli_json_word(context_of(&node)), "op_type", cli_json_word(node.info->op_type),
                     "op_name", cli_json_word(node.info->op_name), "output_addresses", outputs);
}

/* A bundle gives its first node's addresses where an image has its own. */
static json_t *image_json(const tsink_image *image, const tsink_preamble *root)
{
    json_t *object = node_json(image, 0);
    json_object_set_new(object, "base", cli_json_word(root->base));
    json_object_set_new(object, "total_bytes", cli_json_count(root->total_bytes));
    json_object_set_new(object, "upload_bytes", cli_json_count(root->upload_bytes));
    if (!tsink_is_cann(image)) {
        json_object_set_new(object, "table", cli_json_word(root->table));
        json_object_set_new(object, "table_words", cli_json_count(root->table_words));
    }
    if (root->magic == TSINK_BUNDLE_MAGIC) {
        json_t *nodes = json_array();
        for (uint32_t i = 0; i < tsink_root_node_count(root); i++) {
            json_array_append_new(nodes, node_json(image, i));
        }
        json_object_set_new(object, "nodes", nodes);
    }
    return object;
}

void cli_print_image(const tsink_image *image, const char *path, bool json)
{
    const tsink_walk first = tsink_walk_node(image, 0);
    /* For an image of CANN's, what a header would say. */
    const tsink_preamble cann = {.base = first.base,
                                 .total_bytes = (uint32_t)first.bytes,
                                 .upload_bytes = (uint32_t)first.bytes};
    const tsink_preamble *root = first.cann ? &cann : image->data;
    if (json) {
        cli_json_print(image_json(image, root));
        return;
    }
    if (root->magic == TSINK_BUNDLE_MAGIC) {
        const uint32_t count = tsink_root_node_count(root);
        cli_print(stdout, "%s: a bundle of %" PRIu32 " node%s\n", path, count, cli_plural(count));
    } else {
        cli_print(stdout, first.cann ? "%s: an image of CANN's\n" : "%s: %s \"%s\"\n", path,
                  (const char *)tsink_walk_follow(&first, first.info->op_type),
                  (const char *)tsink_walk_follow(&first, first.info->op_name));
        printf("  context   0x%" PRIx64 "\n", context_of(&first));
    }
    printf("  base      0x%" PRIx64 "\n  allocate  %" PRIu32 " bytes\n  upload    %" PRIu32
           " bytes\n",
           root->base, root->total_bytes, root->upload_bytes);
    if (root->table_words != 0) {
        printf("  refresh   %" PRIu32 " word%s at 0x%" PRIx64 "\n", root->table_words,
               cli_plural(root->table_words), root->table);
    }
}

/* A node of a bundle that was launched by its own task has its own report. */
json_t *cli_image_failures(const tsink_image *image)
{
    json_t *messages = json_array();
    const tsink_preamble *root = image->data;
    const bool bundle = !tsink_is_cann(image) && root->magic == TSINK_BUNDLE_MAGIC;
    const uint32_t reports = tsink_is_cann(image) ? 0 : tsink_root_node_count(root) + bundle;
    for (uint32_t i = 0; i < reports; i++) {
        const tsink_preamble *owner = i == 0 ? root : &tsink_root_node(root, i - 1)->preamble;
        tsink_failure failures[2];
        for (uint32_t j = 0; j < tsink_report_failures(tsink_root_report(owner), failures); j++) {
            const tsink_walk at = tsink_walk_node(image, i == 0 ? failures[j].node : i - 1);
            const tsink_node names = {tsink_walk_follow(&at, at.info->op_type),
                                      .op_name = tsink_walk_follow(&at, at.info->op_name)};
            tsink_error error = {.message = "a launch, for no reason given"};
            tsink_fault_describe(failures[j].fault, &names, failures[j].launch, &error);
            json_array_append_new(messages, cli_json_text(error.message));
        }
    }
    return messages;
}

void cli_print_failures(json_t *failures)
{
    for (size_t i = 0; i < json_array_size(failures); i++) {
        cli_print(stdout, "failed: %s\n", json_string_value(json_array_get(failures, i)));
    }
    json_decref(failures);
}

tsink_status cli_svg_save(const char *path, uint64_t height, void (*draw)(FILE *, const void *),
                          const void *subject, tsink_error *error)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = cli_need(open_memstream(&text, &bytes));
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
            "\" viewBox=\"0 0 %d %" PRIu64 "\" font-family=\"sans-serif\" font-size=\"11\" "
            "fill=\"#1f2328\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            CLI_SVG_WIDTH, height, CLI_SVG_WIDTH, height);
    draw(stream, subject);
    fputs("</svg>\n", stream);
    const bool failed = ferror(stream) != 0;
    const tsink_status status = fclose(stream) != 0 || failed
                                    ? TSINK_OUT_OF_MEMORY(error)
                                    : tsink_file_write(path, text, bytes, error);
    free(text);
    return status;
}

void cli_svg_title(FILE *stream, const char *op_type, const char *op_name)
{
    fputs("<text x=\"20\" y=\"30\" font-size=\"16\" font-weight=\"bold\">", stream);
    cli_put_svg_text(stream, op_type);
    fputs(" <tspan font-weight=\"normal\">", stream);
    cli_put_svg_text(stream, op_name);
    fputs("</tspan></text>\n<text x=\"20\" y=\"50\" font-size=\"13\">", stream);
}
