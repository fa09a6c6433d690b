/** @file
 * A double-ended queue in a circular buffer, also usable as a FIFO queue. */
#ifndef KERNEL_MEM_DEQUE_H
#define KERNEL_MEM_DEQUE_H

#include <kernel_mem/container.h>
#include <kernel_mem/internal/deque_core.h>

KM_BEGIN_C

/** Declares `name`, a deque of `type`. It has the calls of container.h and these:
 *
 * - `type *name_at(const name *, size_t index)` counts from the front, and returns NULL past the
 *   end.
 * - `type *name_first(const name *)` and `name_last()` return NULL if the deque is empty.
 * - `km_status name_push_front(name *, type item)` and `name_push_back()` add `item`.
 * - `km_status name_pop_front(name *, type *item)` and `name_pop_back()` remove an item, or return
 *   KM_NOT_FOUND. `item` may be NULL.
 * - `name_push_front_compacting()` and `name_push_back_compacting()` are the compacting forms of
 *   container.h.
 *
 * @cost    Constant, apart from growth. Any capacity is used in full, with no division.
 * @pointer See container.h. An iterator is an index from the front.
 */
#define KM_DEFINE_DEQUE(name, type)                                                    \
    typedef type name##_item;                                                          \
    typedef struct name {                                                              \
        km_deque core;                                                                 \
    } name;                                                                            \
    KM_TYPED_FUNCTION name##_item *name##_get_slot_(const name *self, size_t slot)     \
    {                                                                                  \
        return (name##_item *)(void *)km_container_get_items(&self->core.ring) + slot; \
    }                                                                                  \
    KM_TYPED_FUNCTION name##_item *name##_at(const name *self, size_t index)           \
    {                                                                                  \
        return index < self->core.ring.count                                           \
                   ? name##_get_slot_(self, km_deque_get_slot(&self->core, index))     \
                   : NULL;                                                             \
    }                                                                                  \
    KM_DEFINE_STORAGE_CALLS(name, km_deque, name##_item)                               \
    KM_DEFINE_SEQUENCE_CALLS(name)                                                     \
    KM_DEFINE_DEQUE_END(name, front, true)                                             \
    KM_DEFINE_DEQUE_END(name, back, false)                                             \
    KM_TYPED_FUNCTION name##_item *name##_first(const name *self)                      \
    {                                                                                  \
        return name##_at(self, 0);                                                     \
    }                                                                                  \
    KM_TYPED_FUNCTION name##_item *name##_last(const name *self)                       \
    {                                                                                  \
        return name##_at(self, self->core.ring.count - 1);                             \
    }                                                                                  \
    KM_ASSERT_PLAIN_DATA(name##_item)

KM_END_C

#endif
