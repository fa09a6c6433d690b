/** @file
 * An ordered map on the AVL tree of search_tree.h, with its nodes in one array. */
#ifndef KERNEL_MEM_ORDERED_MAP_H
#define KERNEL_MEM_ORDERED_MAP_H

#include <kernel_mem/internal/ordered_map_core.h>
#include <kernel_mem/search_tree.h>

KM_BEGIN_C

/** Declares `name`, a map whose `name_item` has a `key` and a `value`, ordered by `less` on the
 * keys (see keys.h). It has the calls of container.h; find, contains, add, put and remove, as
 * KM_DEFINE_HASH_MAP() has them; and these:
 *
 * - `name_item *name_first(const name *)` and `name_last()` return NULL if the map is empty.
 * - `km_iterator name_begin_at(const name *, key_type key)` starts at the first key that is not
 *   less than `key`.
 * - `name_add_compacting()` and `name_put_compacting()` are the compacting forms of container.h.
 *
 * An iterator visits keys in order. Items may be added during the iteration, and the current item
 * may be removed; any other removal invalidates the iterator.
 *
 * @cost    Logarithmic at worst, apart from growth, with no recursion; a whole iteration is linear.
 * @pointer See container.h. Do not change a key through it.
 */
#define KM_DEFINE_ORDERED_MAP(name, key_type, value_type, less)                                    \
    KM_DEFINE_MAP_ITEM(name, key_type, value_type)                                                 \
    typedef struct name##_cell_ {                                                                  \
        name##_item item;                                                                          \
        km_search_node node;                                                                       \
    } name##_cell_;                                                                                \
    typedef struct name {                                                                          \
        km_ordered_map core;                                                                       \
    } name;                                                                                        \
    KM_DEFINE_PREDICATE(name##_less_, name##_key, less)                                            \
    static const km_search_traits name##_traits_ = {offsetof(name##_cell_, node), name##_less_};   \
    KM_DEFINE_STORAGE_CALLS(name, km_ordered_map, name##_cell_)                                    \
    KM_TYPED_FUNCTION size_t name##_count(const name *self)                                        \
    {                                                                                              \
        return self->core.count;                                                                   \
    }                                                                                              \
    KM_TYPED_FUNCTION void name##_clear(name *self)                                                \
    {                                                                                              \
        km_ordered_map_clear(&self->core);                                                         \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_item *name##_get_owner_(km_search_node *node)                         \
    {                                                                                              \
        return (name##_item *)km_get_owner(node, name##_traits_.node_offset);                      \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_item *name##_lookup_(const name *self, const name##_key *key)         \
    {                                                                                              \
        km_search_position position;                                                               \
        return name##_get_owner_(                                                                  \
            km_ordered_map_search(&self->core, &name##_traits_, key, &position));                  \
    }                                                                                              \
    KM_TYPED_FUNCTION km_status name##_insert_key_(name *self, const name##_key *key, void **item) \
    {                                                                                              \
        km_search_position position;                                                               \
        *item = name##_get_owner_(                                                                 \
            km_ordered_map_search(&self->core, &name##_traits_, key, &position));                  \
        return *item ? KM_ALREADY_EXISTS                                                           \
                     : km_ordered_map_link(&self->core, &position, name##_traits_.node_offset,     \
                                           item);                                                  \
    }                                                                                              \
    KM_DEFINE_CONTAINS(name)                                                                       \
    KM_DEFINE_MAP_ASSIGN(name)                                                                     \
    KM_TYPED_FUNCTION km_status name##_store_(name *self, name##_key key, name##_value value,      \
                                              bool may_replace)                                    \
    {                                                                                              \
        void *item = NULL;                                                                         \
        const km_status status = name##_insert_key_(self, &key, &item);                            \
        return name##_assign_(status, item, &key, &value, may_replace);                            \
    }                                                                                              \
    KM_DEFINE_MAP_CALLS(name)                                                                      \
    KM_TYPED_FUNCTION km_status name##_remove(name *self, name##_key key)                          \
    {                                                                                              \
        km_search_position position;                                                               \
        return km_ordered_map_unlink(                                                              \
            &self->core, km_ordered_map_search(&self->core, &name##_traits_, &key, &position));    \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_item *name##_first(const name *self)                                  \
    {                                                                                              \
        return name##_get_owner_(km_ordered_map_get_extreme(&self->core, KM_SEARCH_LEFT));         \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_item *name##_last(const name *self)                                   \
    {                                                                                              \
        return name##_get_owner_(km_ordered_map_get_extreme(&self->core, KM_SEARCH_RIGHT));        \
    }                                                                                              \
    KM_TYPED_FUNCTION km_iterator name##_begin(const name *self)                                   \
    {                                                                                              \
        return km_ordered_map_make_iterator(                                                       \
            &self->core, km_ordered_map_get_extreme(&self->core, KM_SEARCH_LEFT));                 \
    }                                                                                              \
    KM_TYPED_FUNCTION km_iterator name##_begin_at(const name *self, name##_key key)                \
    {                                                                                              \
        km_search_position position;                                                               \
        km_search_node *const root = km_ordered_map_get_root(&self->core);                         \
        return km_ordered_map_make_iterator(                                                       \
            &self->core, km_search_descend(root, &name##_traits_, &key, false, &position));        \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_item *name##_next(const name *self, km_iterator *iterator)            \
    {                                                                                              \
        return name##_get_owner_(km_ordered_map_next(&self->core, iterator));                      \
    }                                                                                              \
    KM_ASSERT_PLAIN_DATA(name##_item)

/** The bytes of fixed or embedded storage for `count` items of the ordered map type `name`. Each
 * item of capacity takes three words besides the item. */
#define KM_ORDERED_MAP_BYTES(name, count) KM_ITEMS_BYTES(name##_cell_, count)

KM_END_C

#endif
