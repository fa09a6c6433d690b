/** @file
 * A priority queue on an implicit binary min-heap. */
#ifndef KERNEL_MEM_PRIORITY_QUEUE_H
#define KERNEL_MEM_PRIORITY_QUEUE_H

#include <kernel_mem/array.h>
#include <kernel_mem/internal/binary_heap.h>
#include <kernel_mem/keys.h>

/** Declares `name`, a queue of `type` that pops the smallest item first by `less` (see keys.h). It
 * has the calls of container.h and these:
 *
 * - `type *name_first(const name *)` returns the smallest item, or NULL if the queue is empty.
 * - `km_status name_push(name *, type item)` adds `item`.
 * - `km_status name_pop(name *, type *item)` removes the smallest item, or returns KM_NOT_FOUND.
 *   `item` may be NULL.
 * - `name_push_compacting()` is the compacting form of container.h.
 *
 * The order of equal items, and that of an iteration, are unspecified. After a push or pop, an
 * iteration may miss items or visit them twice.
 *
 * @cost    Logarithmic, apart from growth; `name_first()` is constant.
 * @pointer See container.h. Do not modify through it the fields that `less` reads.
 */
#define KM_DEFINE_PRIORITY_QUEUE(name, type, less)                                              \
    typedef type name##_item;                                                                   \
    typedef struct name {                                                                       \
        km_container core;                                                                      \
    } name;                                                                                     \
    KM_DEFINE_ARRAY_ACCESS(name)                                                                \
    KM_DEFINE_ORDER(name, less)                                                                 \
    KM_TYPED_FUNCTION name##_item *name##_first(const name *self)                               \
    {                                                                                           \
        return name##_at(self, 0);                                                              \
    }                                                                                           \
    KM_TYPED_FUNCTION km_status name##_push(name *self, name##_item item)                       \
    {                                                                                           \
        const km_status status = km_container_ensure_free_slot(&self->core);                    \
        if (status != KM_OK)                                                                    \
            return status;                                                                      \
        char *const items = km_container_get_items(&self->core);                                \
        km_binary_heap_sift_up(&name##_order_, false, items, 0, self->core.count++, &item);     \
        return KM_OK;                                                                           \
    }                                                                                           \
    KM_DEFINE_COMPACTING_FORM(name, _push, true, (name * self, name##_item item), (self, item)) \
    KM_TYPED_FUNCTION km_status name##_pop(name *self, name##_item *item)                       \
    {                                                                                           \
        if (self->core.count == 0)                                                              \
            return KM_NOT_FOUND;                                                                \
        name##_item *const items = name##_get_items_(self);                                     \
        const size_t count = --self->core.count;                                                \
        const name##_item last = items[count];                                                  \
        if (item)                                                                               \
            *item = items[0];                                                                   \
        km_binary_heap_sift_down(&name##_order_, false, (char *)items, count, 0, &last);        \
        return KM_OK;                                                                           \
    }                                                                                           \
    KM_ASSERT_PLAIN_DATA(name##_item)

#endif
