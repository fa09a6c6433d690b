/** @file
 * An intrusive doubly linked list: each item carries its own link, so no call allocates. */
#ifndef KERNEL_MEM_LIST_H
#define KERNEL_MEM_LIST_H

#include <kernel_mem/container.h>
#include <kernel_mem/internal/list_core.h>

KM_BEGIN_C

/** The link of a list item. Embed one in each item, zeroed; it is zero again once removed. Its
 * fields are private. */
typedef struct km_link km_link;

/** Declares `name`, a list of the `type` items linked through their `member`. A zeroed list is
 * empty. It has these calls:
 *
 * - `km_status name_push_front(name *, type *item)` and `name_push_back()` return KM_ALREADY_EXISTS
 *   if `item` is in any list.
 * - `km_status name_insert_before(type *position, type *item)` does too, and returns KM_NOT_FOUND
 *   if `position` is in no list.
 * - `km_status name_remove(type *item)` removes `item` from its list, or returns KM_NOT_FOUND.
 * - `type *name_pop_front(name *)` and `name_pop_back()` return NULL if the list is empty.
 * - `type *name_first(const name *)` and `name_last()` return NULL if the list is empty.
 * - `type *name_after(const name *, type *item)` and `name_before()` return NULL at the ends.
 *   `item` must be in this list.
 * - `name_begin()` and `name_next()` iterate as in container.h. The current item may be removed.
 *
 * @cost    Constant.
 * @pointer The list, once used, and the items in it must not move.
 */
#define KM_DEFINE_LIST(name, type, member)                                                     \
    typedef type name##_item;                                                                  \
    typedef struct name {                                                                      \
        km_list core;                                                                          \
    } name;                                                                                    \
    KM_TYPED_FUNCTION km_status name##_insert_before(name##_item *position, name##_item *item) \
    {                                                                                          \
        return km_link_insert_before(&position->member, &item->member);                        \
    }                                                                                          \
    KM_TYPED_FUNCTION km_status name##_remove(name##_item *item)                               \
    {                                                                                          \
        return km_link_remove(&item->member);                                                  \
    }                                                                                          \
    KM_DEFINE_LIST_SIDE(name, member, front, first, after, true)                               \
    KM_DEFINE_LIST_SIDE(name, member, back, last, before, false)                               \
    KM_DEFINE_LINKED_ITERATOR(name, name##_first(self), name##_after(self, item))              \
    struct name

KM_END_C

#endif
