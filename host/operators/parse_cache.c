#include "host/operators/parse_cache_private.h"

#include "host/base/hash.h"
#include "host/base/memory.h"
#include "host/operators/kernel_context.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

typedef struct entry {
    tsink_hashed hashed;
    tsink_parsed parsed;
    bool ready;             /* Otherwise a thread is parsing for it, outside the lock. */
    tsink_context *context; /* The parse context, whose output owns the compile info. */
    char strings[];
} entry;

struct tsink_parse_cache {
    const tsink_registry *registry;
    pthread_mutex_t lock;
    pthread_cond_t parse_ended;
    tsink_hashed *entries;
};

tsink_status tsink_parse_cache_create(const tsink_registry *registry, tsink_parse_cache **out_cache,
                                      tsink_error *error)
{
    if (out_cache == NULL) {
        return TSINK_NULL_ARGUMENT(error, "out_cache");
    }
    tsink_parse_cache *cache = tsink_alloc(1, sizeof *cache);
    if (cache == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    *cache =
        (tsink_parse_cache){registry, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL};
    *out_cache = cache;
    return TSINK_OK;
}

static void entry_free(entry *item)
{
    tsink_context_destroy(item->context);
    tsink_free(item);
}

void tsink_parse_cache_destroy(tsink_parse_cache *cache)
{
    if (cache == NULL) {
        return;
    }
    while (cache->entries != NULL) {
        entry_free(tsink_hashed_remove(&cache->entries));
    }
    pthread_cond_destroy(&cache->parse_ended);
    pthread_mutex_destroy(&cache->lock);
    tsink_free(cache);
}

const tsink_registry *tsink_parse_cache_registry(const tsink_parse_cache *cache)
{
    return cache->registry;
}

static uint64_t key_hash(const tsink_kernel_key *key)
{
    const uint64_t parts[] = {TSINK_ADDRESS(key->op), tsink_hash(key->name, strlen(key->name)),
                              tsink_hash(key->json, strlen(key->json)),
                              tsink_hash(&key->platform, sizeof key->platform)};
    return tsink_hash(parts, sizeof parts);
}

static bool same_key(const tsink_kernel_key *a, const tsink_kernel_key *b)
{
    return a->op == b->op && a->core_type == b->core_type && a->platform_info == b->platform_info &&
           strcmp(a->name, b->name) == 0 && strcmp(a->json, b->json) == 0 &&
           memcmp(&a->platform, &b->platform, sizeof a->platform) == 0;
}

static bool has_key(const void *item, const void *key)
{
    return same_key(&((const entry *)item)->parsed.key, key);
}

/* Returns null when out of memory. */
static entry *entry_create(const tsink_kernel_key *key, uint64_t hash)
{
    const size_t name_bytes = strlen(key->name) + 1;
    const size_t json_bytes = strlen(key->json) + 1;
    entry *item = tsink_alloc(1, sizeof *item + name_bytes + json_bytes);
    if (item != NULL) {
        item->parsed.key = *key;
        item->parsed.key.name = memcpy(item->strings, key->name, name_bytes);
        item->parsed.key.json = memcpy(item->strings + name_bytes, key->json, json_bytes);
        item->hashed.hash = hash;
    }
    return item;
}

/* A C++ function's parameter has another type, of which the sanitizer would complain. */
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
static tsink_status
parse(const tsink_registry *registry, const tsink_node *node, entry *item, tsink_error *error)
{
    static const tsink_host_kernel kernel = {.type = "TilingParse"};
    const tsink_kernel_key *key = &item->parsed.key;
    const tsink_operator *op = key->op;
    const tsink_chain_spec output = {TSINK_ADDRESS(op->create_compile_info()),
                                     op->delete_compile_info, NULL};
    if (output.data == 0) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    tsink_error cause = {0};
    const void *platform = key->platform_info != NULL ? key->platform_info : &key->platform;
    const tsink_chain_spec inputs[] = {{.data = TSINK_ADDRESS(key->json)},
                                       {.data = TSINK_ADDRESS(platform)},
                                       {.data = TSINK_ADDRESS(op->type)},
                                       {.data = TSINK_ADDRESS(&cause)},
                                       {.data = key->core_type}};
    const tsink_context_spec spec = {.kernel = &kernel,
                                     .name = key->name,
                                     .node = node,
                                     .registry = registry,
                                     .inputs = inputs,
                                     .input_count = 5,
                                     .outputs = &output,
                                     .output_count = 1};
    const tsink_status status = tsink_context_create(&spec, &item->context, error);
    if (status != TSINK_OK) {
        return status;
    }
    const uint32_t returned = op->parse(item->context);
    if (returned != 0 && cause.message[0] != '\0') {
        return TSINK_FAIL(error, TSINK_ERR_LAUNCH, "%.64s: %.400s", op->type, cause.message);
    }
    if (returned != 0) {
        return TSINK_FAIL(error, TSINK_ERR_LAUNCH,
                          "%.64s: the parse function returned %" PRIu32
                          " for kernel \"%.64s\" and the JSON %.200s",
                          op->type, returned, key->name, key->json);
    }
    item->parsed.compile_info = TSINK_AT(const void, tsink_output_chain(item->context, 0)->data);
    return TSINK_OK;
}

/* Gives the key's ready entry, or a new one that the caller must parse for, or null. */
static entry *claim(tsink_parse_cache *cache, const tsink_kernel_key *key, bool *out_is_new)
{
    const uint64_t hash = key_hash(key);
    tsink_hashed **link;
    pthread_mutex_lock(&cache->lock);
    while (*(link = tsink_hashed_find(&cache->entries, hash, key, has_key)) != NULL &&
           !((const entry *)*link)->ready) {
        pthread_cond_wait(&cache->parse_ended, &cache->lock);
    }
    *out_is_new = *link == NULL;
    entry *item = *link != NULL ? (entry *)*link : entry_create(key, hash);
    *link = (tsink_hashed *)item;
    pthread_mutex_unlock(&cache->lock);
    return item;
}

static void end_parse(tsink_parse_cache *cache, entry *item, bool succeeded)
{
    pthread_mutex_lock(&cache->lock);
    item->ready = succeeded;
    if (!succeeded) {
        tsink_hashed_remove(
            tsink_hashed_find(&cache->entries, item->hashed.hash, &item->parsed.key, has_key));
    }
    pthread_cond_broadcast(&cache->parse_ended);
    pthread_mutex_unlock(&cache->lock);
}

tsink_status tsink_parse_cache_get(tsink_parse_cache *cache, const tsink_kernel_key *key,
                                   const tsink_node *node, const tsink_parsed **parsed,
                                   tsink_error *error)
{
    if (*parsed != NULL && same_key(&(*parsed)->key, key)) {
        return TSINK_OK;
    }
    bool is_new = false;
    entry *item = claim(cache, key, &is_new);
    if (item == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    if (is_new) {
        const tsink_status status =
            key->op->parse != NULL ? parse(cache->registry, node, item, error) : TSINK_OK;
        end_parse(cache, item, status == TSINK_OK);
        if (status != TSINK_OK) {
            entry_free(item);
            return status;
        }
    }
    *parsed = &item->parsed;
    return TSINK_OK;
}
