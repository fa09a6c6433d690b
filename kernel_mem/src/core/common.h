/* Helpers that every allocator's source shares. */
#ifndef KERNEL_MEM_COMMON_H
#define KERNEL_MEM_COMMON_H

#include <kernel_mem/allocator.h>
#include <kernel_mem/bytes.h>
#include <kernel_mem/internal/base_inline.h>

/* Initialises `memory` for a new allocator, and places its base at the first address aligned to
 * KM_ALIGNMENT, where the tools look for it. The `control_bytes` from there are zeroed. Returns
 * NULL if `memory` is NULL, wraps round the address space or is too small for them. */
void *km_base_init(void *memory, size_t bytes, size_t control_bytes, km_kind kind);

/* Zeroes whole, aligned words. A build for size does not link km_bytes_fill() for that. */
KM_INLINE void km_clear_control_data(void *start, size_t bytes)
{
    if (KM_PREFERS_SPEED) {
        km_bytes_fill(start, 0, bytes);
        return;
    }
    KM_ASSERT(((uintptr_t)start | bytes) % sizeof(uint32_t) == 0);
    while (bytes != 0) {
        bytes -= sizeof(uint32_t);
        km_word_store((char *)start + bytes, 0);
        KM_OPTIMIZER_BARRIER(bytes);
    }
}

/* Derives the overhead and the failure count; `base` may be NULL. */
km_stats km_base_make_stats(const km_base *base, size_t total, size_t used, size_t free,
                            size_t peak);

/* Initialises `block` field by field, since an initialiser may become a call to memset. */
KM_INLINE void km_block_init(km_block *block, void *address, size_t size, bool is_live)
{
    block->address = address;
    block->size = size;
    block->handle = 0;
    block->site = NULL;
    block->is_live = is_live;
    block->is_pinned = false;
}

/* A NULL `self`, as from a failed init, gives the all-zero allocator, whose allocations fail. */
KM_INLINE km_allocator km_make_allocator(const km_allocator_calls *calls, void *self)
{
    return (km_allocator){self ? calls : NULL, self};
}

static inline bool km_do_ranges_overlap(const void *first, size_t first_size, const void *second,
                                        size_t second_size)
{
    return (uintptr_t)first - (uintptr_t)second < second_size ||
           (uintptr_t)second - (uintptr_t)first < first_size;
}

KM_INLINE size_t km_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

KM_INLINE size_t km_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

#endif
