/* For tables keyed by names and records. */
#ifndef TSINK_HOST_BASE_HASH_H
#define TSINK_HOST_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* FNV-1a, folded so that the low bits depend on all the others. */
static inline uint64_t tsink_hash(const void *data, size_t bytes)
{
    uint64_t hash = 0xcbf29ce484222325ULL;
    for (size_t i = 0; i < bytes; i++) {
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3ULL;
    }
    return hash ^ hash >> 32;
}

/* The first field of an item of a tree that branches on the bits of the items' hashes. That keeps
 * it shallow with no resizing or balancing. An empty tree is a null link. */
typedef struct tsink_hashed {
    struct tsink_hashed *below[2];
    uint64_t hash;
} tsink_hashed;

/* The link to the item that has the key, or the null link at which to add it. */
static inline tsink_hashed **tsink_hashed_find(tsink_hashed **link, uint64_t hash, const void *key,
                                               bool (*has_key)(const void *item, const void *key))
{
    for (uint64_t path = hash; *link != NULL && ((*link)->hash != hash || !has_key(*link, key));
         path >>= 1) {
        link = &(*link)->below[path & 1];
    }
    return link;
}

/* Takes out the item at `link`, if any. A leaf below it shares its path, and so takes its place. */
static inline void *tsink_hashed_remove(tsink_hashed **link)
{
    tsink_hashed *item = *link;
    if (item == NULL) {
        return NULL;
    }
    tsink_hashed **last = link;
    while ((*last)->below[0] != NULL || (*last)->below[1] != NULL) {
        last = &(*last)->below[(*last)->below[0] == NULL];
    }
    tsink_hashed *leaf = *last;
    *link = leaf;
    *last = NULL;
    *leaf = (tsink_hashed){{item->below[0], item->below[1]}, leaf->hash};
    return item;
}

#endif
