/** @file
 * An intrusive balanced search tree (AVL): each item carries its own node, so no call
 * allocates. */
#ifndef KERNEL_MEM_SEARCH_TREE_H
#define KERNEL_MEM_SEARCH_TREE_H

#include <kernel_mem/container.h>
#include <kernel_mem/internal/avl_tree.h>
#include <kernel_mem/keys.h>

KM_BEGIN_C

/** The node of a search tree item. Embed one in each item, zeroed; it is zero again once removed.
 * Its fields are private. */
typedef struct km_search_node km_search_node;

/** Declares `name`, a tree of the `type` items linked through their `member` and ordered by `less`
 * (see keys.h). A zeroed tree is empty. Equal items stay in the order of their insertion. It has
 * these calls:
 *
 * - `km_status name_insert(name *, type *item)` returns KM_ALREADY_EXISTS if `item` is in any tree.
 * - `km_status name_remove(name *, type *item)` returns KM_NOT_FOUND if `item` is not in this one.
 * - `type *name_find(const name *, const type *key)` returns the first equal item, or NULL.
 * - `type *name_lower_bound(const name *, const type *key)` returns the first item that is not less
 *   than `key`, or NULL.
 * - `type *name_first(const name *)` and `name_last()` return NULL if the tree is empty.
 * - `type *name_after(type *item)` and `name_before()` return NULL at the ends.
 * - `size_t name_count(const name *)` returns the number of items.
 * - `name_begin()` and `name_next()` iterate in order, as in container.h. The current item may be
 *   removed.
 *
 * @cost    Logarithmic at worst, with no recursion; a whole iteration is linear.
 * @pointer Items must not move, nor the fields that `less` reads change, until they are removed.
 */
#define KM_DEFINE_SEARCH_TREE(name, type, member, less)                                           \
    typedef type name##_item;                                                                     \
    typedef struct name {                                                                         \
        km_search_tree core;                                                                      \
    } name;                                                                                       \
    KM_DEFINE_PREDICATE(name##_less_, name##_item, less)                                          \
    static const km_search_traits name##_traits_ = {offsetof(name##_item, member), name##_less_}; \
    KM_TYPED_FUNCTION name##_item *name##_get_owner_(km_search_node *node)                        \
    {                                                                                             \
        return KM_OWNER(name##_item, member, node);                                               \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_insert(name *self, name##_item *item)                      \
    {                                                                                             \
        km_search_position position;                                                              \
        km_search_descend(self->core.root, &name##_traits_, item, true, &position);               \
        return km_search_tree_insert(&self->core, &item->member, &position);                      \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_remove(name *self, name##_item *item)                      \
    {                                                                                             \
        return km_search_tree_remove(&self->core, &item->member);                                 \
    }                                                                                             \
    KM_TYPED_FUNCTION name##_item *name##_lower_bound(const name *self, const name##_item *key)   \
    {                                                                                             \
        km_search_position position;                                                              \
        return name##_get_owner_(                                                                 \
            km_search_descend(self->core.root, &name##_traits_, key, false, &position));          \
    }                                                                                             \
    KM_TYPED_FUNCTION name##_item *name##_find(const name *self, const name##_item *key)          \
    {                                                                                             \
        name##_item *const item = name##_lower_bound(self, key);                                  \
        return item && !name##_less_(key, item) ? item : NULL;                                    \
    }                                                                                             \
    KM_DEFINE_SEARCH_TREE_SIDE(name, member, first, before, KM_SEARCH_LEFT)                       \
    KM_DEFINE_SEARCH_TREE_SIDE(name, member, last, after, KM_SEARCH_RIGHT)                        \
    KM_TYPED_FUNCTION size_t name##_count(const name *self)                                       \
    {                                                                                             \
        return self->core.count;                                                                  \
    }                                                                                             \
    KM_DEFINE_LINKED_ITERATOR(name, name##_first(self), name##_after(item))                       \
    struct name

KM_END_C

#endif
