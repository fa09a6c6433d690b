/** @file
 * A hash map and a hash set with separate chaining. */
#ifndef KERNEL_MEM_HASH_MAP_H
#define KERNEL_MEM_HASH_MAP_H

#include <kernel_mem/container.h>
#include <kernel_mem/internal/hash_table.h>
#include <kernel_mem/keys.h>

KM_BEGIN_C

/** Declares `name`, a map whose `name_item` has a `key` and a `value`. keys.h describes `hash` and
 * `equal`. It has the calls of container.h and these:
 *
 * - `value_type *name_find(const name *, key_type key)` returns NULL if `key` is absent.
 * - `bool name_contains(const name *, key_type key)` returns whether `key` is present.
 * - `km_status name_add(name *, key_type key, value_type value)` returns KM_ALREADY_EXISTS if `key`
 *   is present.
 * - `km_status name_put(name *, key_type key, value_type value)` adds an item, or replaces the
 *   value.
 * - `km_status name_remove(name *, key_type key)` returns KM_NOT_FOUND if `key` is absent.
 * - `name_add_compacting()` and `name_put_compacting()` are the compacting forms of container.h.
 *
 * An iterator visits items in any order. The current item may be removed; items added during the
 * iteration may or may not be visited.
 *
 * @cost    Constant on average, apart from growth; linear for keys chosen to collide. `name_init()`
 *          and `name_clear()` are linear in the capacity.
 * @pointer See container.h. Do not change a key through it.
 */
#define KM_DEFINE_HASH_MAP(name, key_type, value_type, hash, equal) \
    KM_DEFINE_MAP_ITEM(name, key_type, value_type)                  \
    KM_DEFINE_HASH_TABLE(name, hash, equal)                         \
    KM_DEFINE_HASH_STORE(name)                                      \
    KM_DEFINE_MAP_CALLS(name)                                       \
    KM_ASSERT_PLAIN_DATA(name##_item)

/** Declares `name`, a set: a KM_DEFINE_HASH_MAP() whose `name_item` has only a `key`. It has
 * `name_contains()`, `name_remove()`, `km_status name_add(name *, key_type key)` and
 * `name_add_compacting()`. */
#define KM_DEFINE_HASH_SET(name, key_type, hash, equal) \
    typedef key_type name##_key;                        \
    typedef struct name##_item {                        \
        name##_key key;                                 \
    } name##_item;                                      \
    KM_DEFINE_HASH_TABLE(name, hash, equal)             \
    KM_DEFINE_HASH_SET_ADD(name)                        \
    KM_ASSERT_PLAIN_DATA(name##_item)

/** Fixed or embedded storage for `count` items of the map or set type `name`. Each item of
 * capacity takes 3 to 4 bytes besides the item; 6 to 8 above 65,535 items. */
#define KM_HASH_MAP_BYTES(name, count)                                                   \
    (KM_CONTAINER_BYTES(name, count) + (size_t)(count) * 2 * KM_HASH_LINK_BYTES(count) + \
     KM_HASH_PADDING_BYTES + sizeof(uint32_t) - 1)

KM_END_C

#endif
