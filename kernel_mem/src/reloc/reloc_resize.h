/* What km_reloc_resize() and km_reloc_resize_compacting() share. */
#ifndef KERNEL_MEM_RELOC_RESIZE_H
#define KERNEL_MEM_RELOC_RESIZE_H

#include "reloc_move.h"

/* Moves other blocks, and perhaps the block `id`, until that can grow to `block_size`. Returns
 * KM_OK, KM_OVER_BUDGET, or any other status if it cannot. */
typedef km_status km_growth_compactor(km_move_context *context, uint32_t id, uint32_t block_size);

/* The usual case: an unpinned plain block that is not large, and free space that fits. The lock is
 * held. False if it is another case; nothing has then changed. */
bool km_reloc_try_plain_resize(km_reloc *heap, size_t size, km_handle handle);

/* A whole resize of any block, with its locking and its failure report. `compact` may be NULL. */
km_status km_reloc_resize_any(km_reloc *heap, size_t size, km_handle handle,
                              km_growth_compactor *compact);

/* The part of that which follows begin_move_context(). */
km_status km_reloc_resize_locked(km_move_context *context, size_t size, km_handle handle,
                                 km_growth_compactor *compact);

/* Whether a resize that ends with `status` is recorded. Misuse is not. */
KM_INLINE bool is_resize_recorded(km_status status)
{
    return status <= KM_BLOCKED_BY_OVERSIZE || status == KM_OVER_BUDGET;
}

KM_INLINE void record_resize(const km_reloc *heap, km_handle handle, size_t size,
                             bool is_compacting, km_status status)
{
    const uint32_t id = km_reloc_get_id(handle.bits);
    record_attributes(heap, is_compacting, 0);
    km_base_record_event(&heap->directory.base, KM_EVENT_RESIZE, id, size,
                         status == KM_OK ? id : 0);
}

/* KM_RECORD_SITE() for a resize that has ended with `status`. */
#define RECORD_RESIZE_SITE(heap, handle, status)                                          \
    do {                                                                                  \
        if (is_resize_recorded(status))                                                   \
            KM_RECORD_SITE(heap, (status) == KM_OK ? km_reloc_get_id((handle).bits) : 0); \
    } while (0)

KM_INLINE km_status resize_block(km_reloc *heap, size_t size, km_handle handle,
                                 km_growth_compactor *compact)
{
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    const bool is_done = !KM_DEBUG && km_reloc_try_plain_resize(heap, size, handle);
    if (is_done)
        record_resize(heap, handle, size, compact != NULL, KM_OK);
    km_base_release_lock(&heap->directory.base, state);
    return KM_LIKELY(is_done) ? KM_OK : km_reloc_resize_any(heap, size, handle, compact);
}

#endif
