/** @file
 * A dynamic array with geometric growth, also usable as a stack. sort.h sorts and searches it. */
#ifndef KERNEL_MEM_ARRAY_H
#define KERNEL_MEM_ARRAY_H

#include <kernel_mem/container.h>
#include <kernel_mem/internal/array_core.h>

KM_BEGIN_C

/** Declares `name`, a dynamic array of `type`. It has the calls of container.h and these:
 *
 * - `type *name_at(const name *, size_t index)` returns NULL past the end.
 * - `type *name_data(const name *)` returns the contiguous items, or NULL if there are none.
 * - `type *name_last(const name *)` returns NULL if the array is empty.
 * - `km_status name_push(name *, type item)` appends `item`.
 * - `km_status name_pop(name *, type *item)` removes the last item, or returns KM_NOT_FOUND. `item`
 *   may be NULL.
 * - `km_status name_insert(name *, size_t index, type item)` inserts `item` at `index`.
 * - `km_status name_insert_many(name *, size_t index, const type *items, size_t count)` inserts
 *   `items`, which may point into the array.
 * - `km_status name_remove(name *, size_t index, size_t count)` preserves the order of the rest.
 * - `km_status name_remove_unordered(name *, size_t index)` moves the last item to `index`.
 * - `km_status name_shrink(name *)` frees the unused capacity.
 * - `name_push_compacting()`, `name_insert_compacting()` and `name_insert_many_compacting()` are
 *   the compacting forms of container.h. `items` may lie in the heap.
 *
 * @return  KM_BAD_ARGUMENT for an index or a range that is past the end.
 * @cost    Constant, apart from growth; insert, remove and shrink are linear.
 * @pointer See container.h. An iterator is an index, so it does not follow items that shift.
 */
#define KM_DEFINE_ARRAY(name, type)                                                               \
    typedef type name##_item;                                                                     \
    typedef struct name {                                                                         \
        km_container core;                                                                        \
    } name;                                                                                       \
    KM_DEFINE_ARRAY_ACCESS(name)                                                                  \
    KM_TYPED_FUNCTION name##_item *name##_data(const name *self)                                  \
    {                                                                                             \
        return name##_at(self, 0);                                                                \
    }                                                                                             \
    KM_TYPED_FUNCTION name##_item *name##_last(const name *self)                                  \
    {                                                                                             \
        return name##_at(self, self->core.count - 1);                                             \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_push(name *self, name##_item item)                         \
    {                                                                                             \
        const km_status status = km_container_ensure_free_slot(&self->core);                      \
        if (status == KM_OK)                                                                      \
            name##_get_items_(self)[self->core.count++] = item;                                   \
        return status;                                                                            \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_pop(name *self, name##_item *item)                         \
    {                                                                                             \
        if (self->core.count == 0)                                                                \
            return KM_NOT_FOUND;                                                                  \
        const size_t last = --self->core.count;                                                   \
        if (item)                                                                                 \
            *item = name##_get_items_(self)[last];                                                \
        return KM_OK;                                                                             \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_insert_many(name *self, size_t index,                      \
                                                   const name##_item *items, size_t count)        \
    {                                                                                             \
        return km_array_insert(&self->core, index, items, count);                                 \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_insert(name *self, size_t index, name##_item item)         \
    {                                                                                             \
        return km_array_insert(&self->core, index, &item, 1);                                     \
    }                                                                                             \
    KM_DEFINE_COMPACTING_FORM(name, _push, true, (name * self, name##_item item), (self, item))   \
    KM_DEFINE_COMPACTING_FORM(name, _insert, index <= self->core.count,                           \
                              (name * self, size_t index, name##_item item), (self, index, item)) \
    KM_TYPED_FUNCTION km_status name##_insert_many_compacting(                                    \
        name *self, size_t index, const name##_item *items, size_t count)                         \
    {                                                                                             \
        return km_array_insert_compacting(&self->core, index, items, count);                      \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_remove(name *self, size_t index, size_t count)             \
    {                                                                                             \
        return km_array_remove(&self->core, index, count);                                        \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_remove_unordered(name *self, size_t index)                 \
    {                                                                                             \
        return index < self->core.count ? name##_pop(self, name##_at(self, index))                \
                                        : KM_BAD_ARGUMENT;                                        \
    }                                                                                             \
    KM_TYPED_FUNCTION km_status name##_shrink(name *self)                                         \
    {                                                                                             \
        return km_array_shrink(&self->core);                                                      \
    }                                                                                             \
    KM_ASSERT_PLAIN_DATA(name##_item)

KM_END_C

#endif
