/* A node of a case file, and its platform. */
#include "host/cli/read/case.h"

#include "host/cli/read/case_parts.h"
#include "host/operators/parse_cache.h"
#include "host/operators/platform_file.h"
#include "layout/error.h"

#include <string.h>

tsink_status cli_find_chip(const char *name, const char *beside, cli_pool *pool, cli_chip *out_chip,
                           tsink_error *error)
{
    tsink_platform *platform = cli_pool_alloc(pool, 1, sizeof *platform);
    *out_chip = (cli_chip){name, platform};
    if (strpbrk(name, "./") == NULL) {
        return tsink_platform_find(name, platform, error);
    }
    if (beside == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "only a case in a file can name a platform file");
    }
    const char *slash = strrchr(beside, '/');
    const size_t folder_bytes = slash != NULL && name[0] != '/' ? (size_t)(slash + 1 - beside) : 0;
    char *joined = cli_pool_alloc(pool, folder_bytes + strlen(name) + 1, 1);
    stpcpy(mempcpy(joined, beside, folder_bytes), name);
    return tsink_platform_load(joined, platform, error);
}

static void read_figures(const cli_field *field, tsink_platform *platform)
{
    const char *const *keys = CLI_KEYS("cube_cores", "vector_cores", "ai_cpu_cores", "ub_size",
                                       "l1_size", "l0_a_size", "l0_b_size", "l0_c_size", "l2_size");
    tsink_u32 *const cores[] = {&platform->cube_cores, &platform->vector_cores,
                                &platform->ai_cpu_cores};
    tsink_u64 *const sizes[] = {&platform->ub_size,   &platform->l1_size,   &platform->l0_a_size,
                                &platform->l0_b_size, &platform->l0_c_size, &platform->l2_size};
    cli_check_keys(field, keys);
    for (size_t i = 0; i < sizeof cores / sizeof *cores; i++) {
        *cores[i] = (uint32_t)cli_read_integer(CLI_MEMBER(field, *keys++),
                                               cores[i] != &platform->ai_cpu_cores,
                                               TSINK_MAX_BLOCK_DIM, *cores[i]);
    }
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        *sizes[i] = cli_read_word(CLI_MEMBER(field, *keys++), *sizes[i]);
    }
    platform->ai_cores = platform->cube_cores;
}

void cli_read_platform(const cli_field *field, cli_chip *chip)
{
    cli_document *document = field->document;
    const char *name = json_string_value(field->json);
    tsink_error cause;
    if (document->source.chip.platform != NULL) {
        *chip = document->source.chip;
    } else if (name != NULL) {
        if (cli_find_chip(name, document->source.path, &document->pool, chip, &cause) != TSINK_OK) {
            cli_refuse(field, "%s", cause.message);
        }
    } else if (field->json != NULL) {
        *chip = (cli_chip){"the case's own chip", cli_keep(field, 1, sizeof *chip->platform)};
        tsink_platform_find(TSINK_DEFAULT_PLATFORM, chip->platform, NULL);
        read_figures(field, chip->platform);
    }
}

static uint32_t read_core_type(const cli_field *field)
{
    static const char *const names[] = {
        [TSINK_CORE_AI] = "ai", [TSINK_CORE_VECTOR] = "vector", [TSINK_CORE_MIXED] = "mixed"};
    const char *name = json_string_value(field->json);
    for (uint32_t type = 0; name != NULL && type <= TSINK_CORE_MIXED; type++) {
        if (strcmp(name, names[type]) == 0) {
            return type;
        }
    }
    cli_expected(field, "\"ai\", \"vector\" or \"mixed\"");
    return TSINK_CORE_AI;
}

/* A string is the JSON text itself, as CANN stores it. */
static const char *read_compile_json(const cli_field *field)
{
    if (field->json == NULL || json_is_string(field->json)) {
        return json_string_value(field->json);
    }
    const size_t bytes = json_dumpb(field->json, NULL, 0, JSON_ENCODE_ANY);
    char *text = cli_keep(field, bytes + 1, 1);
    json_dumpb(field->json, text, bytes, JSON_ENCODE_ANY);
    return text;
}

/* A case may give its compile info beside the kernel, or without one. */
static const tsink_kernel_facts *read_kernel(const cli_field *node, const tsink_operator *op)
{
    const cli_field *field = CLI_MEMBER(node, "kernel");
    const cli_field beside = cli_member(node, "compile_info");
    const cli_field within = cli_member(field, "compile_info");
    if (field->json == NULL && beside.json == NULL) {
        return NULL;
    }
    if (beside.json != NULL && within.json != NULL) {
        cli_refuse(&beside, "the kernel has one too");
    } else if (beside.json != NULL && op->parse == NULL) {
        cli_refuse(&beside, "the op has no parse function; flat bytes go in \"compile_info_hex\"");
    }
    tsink_kernel_facts *kernel = cli_keep(field, 1, sizeof *kernel);
    cli_check_keys(field, CLI_KEYS("name", "compile_info", "core_type", "cube_ratio",
                                   "vector_ratio", "inter_core_sync"));
    kernel->name = cli_read_string(CLI_MEMBER(field, "name"));
    kernel->compile_json = read_compile_json(beside.json != NULL ? &beside : &within);
    kernel->core_type = read_core_type(CLI_MEMBER(field, "core_type"));
    kernel->cube_ratio = cli_read_count(CLI_MEMBER(field, "cube_ratio"));
    kernel->vector_ratio = cli_read_count(CLI_MEMBER(field, "vector_ratio"));
    kernel->inter_core_sync = cli_read_bool(CLI_MEMBER(field, "inter_core_sync"), false);
    return kernel;
}

static int32_t read_int32(const cli_field *field)
{
    return json_is_boolean(field->json) ? json_is_true(field->json)
                                        : (int32_t)cli_read_integer(field, INT32_MIN, INT32_MAX, 0);
}

void cli_read_node(const cli_field *field, tsink_node *node)
{
    const tsink_operator *op = &(tsink_operator){0};
    node->op_type = cli_read_string(CLI_REQUIRED(field, "op"));
    tsink_registry_find(field->document->source.registry, node->op_type, &op, NULL);
    node->op_name = cli_read_string(CLI_MEMBER(field, "name"));
    node->inputs = cli_read_ports(CLI_MEMBER(field, "inputs"), op->input_names, &node->input_count);
    node->outputs =
        cli_read_ports(CLI_MEMBER(field, "outputs"), op->output_names, &node->output_count);
    node->kernel = read_kernel(field, op);
    node->attrs = cli_read_attrs(CLI_MEMBER(field, "attrs"), &node->attr_count);
    node->deterministic = read_int32(CLI_MEMBER(field, "deterministic"));
    node->deterministic_level = read_int32(CLI_MEMBER(field, "deterministic_level"));
}
