/** @file
 * An intrusive n-ary tree, such as a scene graph or a menu: each item has at most one parent and
 * any number of children, in order. For items kept sorted, see search_tree.h. */
#ifndef KERNEL_MEM_TREE_H
#define KERNEL_MEM_TREE_H

#include <kernel_mem/internal/tree_core.h>
#include <kernel_mem/list.h>

KM_BEGIN_C

/** The node of a tree item. Embed one in each item; zeroed, it is a root with no children. Its
 * fields are private. */
typedef struct km_tree_node km_tree_node;

/** Declares calls for the `type` items linked through their `member`. Any item is the root of a
 * tree, so `name` is `type` itself.
 *
 * - `km_status name_attach(type *parent, type *child)` makes `child`, with its subtree, the last
 *   child of `parent`. It returns KM_ALREADY_EXISTS if `child` has a parent, and
 *   KM_DEPENDENCY_CYCLE if it is `parent` or its ancestor.
 * - `km_status name_detach(type *child)` makes `child` a root, with its subtree. It returns
 *   KM_NOT_FOUND if it is one.
 * - `type *name_parent(type *)`, `name_first_child()` and `name_next_sibling()` return NULL if
 *   there is none.
 * - `name_begin(type *root)` and `name_next(type *root, km_iterator *)` traverse the subtree of
 *   `root` in pre-order. The current item may be detached if it has no children.
 *
 * @cost    Constant, except that `name_attach()` is linear in the depth of `parent`. A whole
 *          iteration is linear, with no recursion.
 * @pointer An item must not move once it has had a parent or a child.
 */
#define KM_DEFINE_TREE(name, type, member)                                               \
    typedef type name##_item, name;                                                      \
    KM_TYPED_FUNCTION km_status name##_attach(name *parent, name *child)                 \
    {                                                                                    \
        return km_tree_attach(&parent->member, &child->member);                          \
    }                                                                                    \
    KM_TYPED_FUNCTION km_status name##_detach(name *child)                               \
    {                                                                                    \
        return km_tree_detach(&child->member);                                           \
    }                                                                                    \
    KM_TYPED_FUNCTION name *name##_parent(const name *item)                              \
    {                                                                                    \
        return KM_OWNER(name, member, item->member.parent);                              \
    }                                                                                    \
    KM_TYPED_FUNCTION name *name##_first_child(const name *item)                         \
    {                                                                                    \
        return KM_OWNER(name, member, km_tree_get_first_child(&item->member));           \
    }                                                                                    \
    KM_TYPED_FUNCTION name *name##_next_sibling(const name *item)                        \
    {                                                                                    \
        return KM_OWNER(name, member, km_tree_get_next_sibling(&item->member));          \
    }                                                                                    \
    KM_DEFINE_LINKED_ITERATOR(                                                           \
        name, self,                                                                      \
        KM_OWNER(name, member, km_tree_get_preorder_next(&self->member, &item->member))) \
    typedef name name##_item

KM_END_C

#endif
