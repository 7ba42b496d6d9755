#include "host/operators/complete.h"

#include "host/operators/platform.h"
#include "layout/error.h"

#include <inttypes.h>

static uint32_t kernel_cores(const tsink_platform *platform, const tsink_kernel_facts *facts)
{
    if (facts->core_type == TSINK_CORE_VECTOR) {
        return platform->vector_cores;
    }
    /* A platform that the caller filled in may give only the two kinds. */
    uint64_t cores = platform->ai_cores != 0 ? platform->ai_cores : platform->cube_cores;
    if (facts->core_type == TSINK_CORE_MIXED && (facts->cube_ratio | facts->vector_ratio) != 0) {
        cores = tsink_min(
            facts->cube_ratio != 0 ? platform->cube_cores / facts->cube_ratio : UINT32_MAX,
            facts->vector_ratio != 0 ? platform->vector_cores / facts->vector_ratio : UINT32_MAX);
    }
    return (uint32_t)tsink_max(cores, 1);
}

static tsink_status check_facts(const tsink_kernel_facts *facts, tsink_error *error)
{
    if (facts->core_type > TSINK_CORE_MIXED) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "core_type is %" PRIu32 "; it must be in 0 to %d", facts->core_type,
                          TSINK_CORE_MIXED);
    }
    return (facts->reserved[0] | facts->reserved[1]) == 0
               ? TSINK_OK
               : TSINK_FAIL(error, TSINK_ERR_INVALID, "the kernel's reserved fields are not zero");
}

static void choose_platform(const tsink_setting *setting, const tsink_kernel_facts *facts,
                            tsink_completed *completed)
{
    tsink_node *node = &completed->node;
    tsink_platform *platform = &completed->key.platform;
    if (node->platform != NULL || setting->platform != NULL) {
        *platform = node->platform != NULL ? *node->platform : *setting->platform;
    } else {
        tsink_platform_find(TSINK_DEFAULT_PLATFORM, platform, NULL);
    }
    platform->magic = TSINK_PLATFORM_MAGIC;
    platform->ai_cores = kernel_cores(platform, facts);
    node->platform = platform;
    if (facts->core_type == TSINK_CORE_MIXED &&
        (node->max_block_dim == 0 || node->max_block_dim > platform->ai_cores)) {
        node->max_block_dim = platform->ai_cores;
    }
}

/* A compile info is copied into the image if it is flat. In this process one that is not, or that
 * may be large, is lent. */
static tsink_status add_compile_info(const tsink_setting *setting, tsink_completed *completed,
                                     tsink_error *error)
{
    const tsink_operator *op = completed->key.op;
    const bool sized = op->flat_compile_info_bytes == TSINK_SIZED_COMPILE_INFO;
    if (op->flat_compile_info_bytes == 0 && !setting->in_process) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "%.64s: its compile info is not flat, so it cannot go into an image",
                          op->type);
    }
    const tsink_status status = tsink_parse_cache_get(setting->cache, &completed->key,
                                                      &completed->node, &completed->parsed, error);
    if (status != TSINK_OK) {
        return status;
    }
    const void *info = completed->parsed->compile_info;
    if (op->flat_compile_info_bytes == 0 || (sized && setting->in_process)) {
        completed->placement.compile_info = TSINK_ADDRESS(info);
    } else if (info != NULL) {
        completed->node.compile_info = info;
        completed->node.compile_info_bytes =
            sized ? *(const tsink_u64 *)info : op->flat_compile_info_bytes;
    }
    return TSINK_OK;
}

tsink_status tsink_complete(const tsink_setting *setting, const tsink_node *node,
                            const tsink_kernel_facts *facts, tsink_completed *completed,
                            tsink_error *error)
{
    static const tsink_kernel_facts usual;
    if (node == NULL || node->op_type == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the node has no op type");
    }
    facts = facts != NULL ? facts : node->kernel != NULL ? node->kernel : &usual;
    tsink_kernel_key *key = &completed->key;
    tsink_status status = check_facts(facts, error);
    completed->node = *node;
    completed->placement = setting->placement;
    key->op = tsink_operator_of(tsink_parse_cache_registry(setting->cache), node);
    key->name = facts->name != NULL ? facts->name : node->op_type;
    key->json = facts->compile_json != NULL ? facts->compile_json : "{}";
    key->core_type = facts->core_type;
    key->platform_info = facts->platform_info;
    choose_platform(setting, facts, completed);
    if (setting->in_process && setting->placement.platform_info == 0) {
        completed->placement.platform_info = TSINK_ADDRESS(facts->platform_info);
    }
    if (status != TSINK_OK || key->op == NULL) {
        return status;
    }
    status = tsink_match_declaration(key->op, &completed->node, &completed->lists, error);
    const bool brings_one = node->compile_info_bytes != 0 || setting->placement.compile_info != 0;
    return status == TSINK_OK && key->op->parse != NULL && !brings_one
               ? add_compile_info(setting, completed, error)
               : status;
}

tsink_status tsink_parse_cache_apply(tsink_parse_cache *cache, const tsink_kernel_facts *facts,
                                     tsink_node *node, tsink_error *error)
{
    if (cache == NULL || node == NULL) {
        return TSINK_NULL_ARGUMENT(error, cache == NULL ? "the cache" : "the node");
    }
    const tsink_setting setting = {.cache = cache};
    tsink_completed completed = {0};
    tsink_node unparsed = *node;
    unparsed.compile_info_bytes = 0;
    const tsink_status status = TSINK_STEPS(
        tsink_complete(&setting, &unparsed, facts, &completed, error),
        tsink_registry_find(tsink_parse_cache_registry(cache), node->op_type, &completed.key.op,
                            error),
        /* Even with nothing to parse, the platform needs a home that lasts. */
        tsink_parse_cache_get(cache, &completed.key, &completed.node, &completed.parsed, error));
    if (status == TSINK_OK) {
        node->platform = &completed.parsed->key.platform;
        node->max_block_dim = completed.node.max_block_dim;
    }
    if (status == TSINK_OK && completed.node.compile_info_bytes != 0) {
        node->compile_info = completed.node.compile_info;
        node->compile_info_bytes = completed.node.compile_info_bytes;
    }
    tsink_lists_release(&completed.lists);
    return status;
}
