/** @file
 * Introsort, binary search and linear search, without libc, for plain arrays and those of array.h.
 */
#ifndef KERNEL_MEM_SORT_H
#define KERNEL_MEM_SORT_H

#include <kernel_mem/internal/introsort.h>
#include <kernel_mem/keys.h>

KM_BEGIN_C

/** Declares sorting and searching calls for items of `type` ordered by `less` (see keys.h). `items`
 * may be NULL if `count` is 0, and no call retains a pointer.
 *
 * - `void name_sort(type *items, size_t count)` sorts in ascending order, and is not stable. It is
 *   linear for sorted input and O(n log n) at worst, with no recursion and about 100 words of
 *   stack. An inconsistent `less` gives an unspecified permutation.
 * - `size_t name_lower_bound(const type *items, size_t count, type key)` returns the index of the
 *   first sorted item that is not less than `key`, or `count`. It is logarithmic.
 * - `size_t name_search(const type *items, size_t count, type key)` returns the index of the first
 *   sorted item that equals `key`, or `count`. It is logarithmic.
 * - `size_t name_scan(const type *items, size_t count, type key)` does the same for items in any
 *   order. It is linear. */
#define KM_DEFINE_SORT(name, type, less)                                                          \
    typedef type name##_item;                                                                     \
    KM_DEFINE_ORDER(name, less)                                                                   \
    KM_TYPED_FUNCTION void name##_sort(name##_item *items, size_t count)                          \
    {                                                                                             \
        if (count < 2)                                                                            \
            return;                                                                               \
        name##_item temporary = items[0], swap_temporary = temporary;                             \
        km_sort(&name##_order_, (char *)items, count, &temporary, &swap_temporary);               \
    }                                                                                             \
    KM_TYPED_FUNCTION size_t name##_lower_bound(const name##_item *items, size_t count,           \
                                                name##_item key)                                  \
    {                                                                                             \
        return km_sort_lower_bound(&name##_order_, (const char *)items, count, &key);             \
    }                                                                                             \
    KM_TYPED_FUNCTION size_t name##_search(const name##_item *items, size_t count,                \
                                           name##_item key)                                       \
    {                                                                                             \
        if (count == 0)                                                                           \
            return 0;                                                                             \
        const size_t index = name##_lower_bound(items, count, key);                               \
        return index != count && !name##_less_(&key, items + index) ? index : count;              \
    }                                                                                             \
    KM_TYPED_FUNCTION size_t name##_scan(const name##_item *items, size_t count, name##_item key) \
    {                                                                                             \
        size_t index = 0;                                                                         \
        while (index != count &&                                                                  \
               (name##_less_(items + index, &key) || name##_less_(&key, items + index)))          \
            index++;                                                                              \
        return index;                                                                             \
    }                                                                                             \
    KM_ASSERT_PLAIN_DATA(name##_item)

KM_END_C

#endif
