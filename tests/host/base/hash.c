#include "host/base/hash.h"
#include "tests/support/test.h"

enum {
    ITEMS = 200
};

static bool is_item(const void *item, const void *key)
{
    return item == key;
}

/* Half of the hashes are one of three, so that only their keys tell those items apart. */
TEST(a_tree_holds_just_what_was_added_and_not_removed)
{
    tsink_hashed items[ITEMS];
    bool held[ITEMS] = {false};
    tsink_hashed *root = NULL;
    int count = 0;
    for (int turn = 0; turn < 50 * ITEMS; turn++) {
        const int64_t i = test_between(0, ITEMS - 1);
        const uint64_t hash = i % 2 == 0 ? (uint64_t)i % 3 : tsink_hash(&i, sizeof i);
        tsink_hashed **link = tsink_hashed_find(&root, hash, &items[i], is_item);
        CHECK(*link == (held[i] ? &items[i] : NULL));
        if (held[i]) {
            CHECK(tsink_hashed_remove(link) == &items[i]);
        } else {
            items[i] = (tsink_hashed){.hash = hash};
            *link = &items[i];
        }
        held[i] = !held[i];
        count += held[i] ? 1 : -1;
    }
    for (; root != NULL; count--) {
        tsink_hashed_remove(&root);
    }
    CHECK_EQ(count, 0);
}
