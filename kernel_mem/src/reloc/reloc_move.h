/* Moving one block, and the protocol between the context that moves blocks and the others.
 *
 * With locks every copy runs unlocked. Meanwhile the block's handle gives KM_BUSY, and each range
 * of bytes that the move context has allocated starts with a header, so its neighbours see an
 * allocated block. */
#ifndef KERNEL_MEM_RELOC_MOVE_H
#define KERNEL_MEM_RELOC_MOVE_H

#include "reloc_cache.h"

/* Continues a call, which has taken the lock, as one that may move blocks. */
KM_INLINE void begin_locked_move_context(km_move_context *context, km_reloc *heap,
                                         uintptr_t lock_state)
{
    context->heap = heap;
    context->moved_bytes = 0;
    context->lock_state = lock_state;
    if (KM_RECORDING) /* no other build reads it */
        context->is_compacting = false;
}

KM_INLINE void begin_move_context(km_move_context *context, km_reloc *heap)
{
    begin_locked_move_context(context, heap, km_base_acquire_lock(&heap->directory.base));
}

/* Gets the right to move blocks until finish_move_context(); false if another context has it. */
KM_INLINE bool activate_move_context(km_move_context *context)
{
#if KM_LOCKS
    if (context->heap->move_context)
        return context->heap->move_context == context;
    context->heap->move_context = context;
    context->cursor = context->window = context->trail = NULL;
    context->moving_slot = NULL;
    context->first_freeing_tag = context->freeing_tag_count = 0;
#endif
    return (void)context, true;
}

/* Admits other contexts. Of the caller's block addresses, only the move context's own stay valid.
 */
KM_INLINE void yield_lock(km_move_context *context)
{
    const km_base *base = &context->heap->directory.base;
    km_base_release_lock(base, context->lock_state);
    if (KM_LOCKS)
        context->lock_state = km_base_acquire_lock(base);
}

/* Ends the call as km_base_finish_call() does. */
KM_INLINE km_status finish_move_context(km_move_context *context, km_status status,
                                        uintptr_t subject)
{
    km_reloc *heap = context->heap;
#if KM_LOCKS
    if (heap->move_context == context)
        heap->move_context = NULL;
#endif
    heap->moved_bytes += context->moved_bytes;
    return km_base_finish_call(&heap->directory.base, context->lock_state, status, subject);
}

/* Evicts every cached block, as any compaction must first. The move context is active. */
KM_INLINE void drain_cache(km_move_context *context)
{
    disable_cache(context->heap);
    for (; has_cache(context->heap); yield_lock(context))
        km_reloc_evict_cached_block(context->heap);
}

/* Gives the range at `start`, which follows an allocated block, the header of slot `index`. */
KM_INLINE void reserve_range(const km_reloc *heap, char *start, uint32_t index)
{
    if (KM_LOCKS) {
        set_header(start, get_reserved_id(heap, index));
        get_slots(heap)[index] = SLOT_FREE;
    }
}

/* SLOT_PREVIOUS_FREE if another context has since freed the block before that range; else 0. */
KM_INLINE uint32_t get_reserved_flags(const km_reloc *heap, uint32_t index)
{
    return KM_LOCKS ? get_slots(heap)[index] & SLOT_PREVIOUS_FREE : 0;
}

/* Copies bytes of the block in `slot`, unlocked. */
KM_INLINE void copy_unlocked(km_move_context *context, const uint32_t *slot, char *to,
                             const char *from, uint32_t bytes)
{
    const km_base *base = &context->heap->directory.base;
    if (KM_LOCKS)
        context->moving_slot = slot;
    km_base_release_lock(base, context->lock_state);
    km_words_move(to, from, bytes);
    if (KM_LOCKS) {
        context->lock_state = km_base_acquire_lock(base);
        context->moving_slot = NULL;
    }
}

/* Poisons what a move from the range at `from` has left of it, and tells AddressSanitizer where the
 * `usable_size` bytes of the payload now are. Only headers and tags are written afterwards. */
KM_INLINE void mark_moved(char *from, uint32_t old_size, char *to, uint32_t new_size, char *payload,
                          size_t usable_size)
{
    char *start = from, *end = from + old_size;
    if (to > from)
        end = to < end ? to : end;
    else if (to + new_size > from)
        start = to + new_size;
    if (start < end)
        km_guard_mark_free(start, (size_t)(end - start) - KM_HEADER_BYTES);
    KM_ASAN_POISON(to, new_size);
    KM_ASAN_UNPOISON(payload, usable_size);
}

/* Moves an unpinned `block` into the `new_size` bytes at `to`, which the caller has allocated and
 * which may overlap it, and updates `block`. Its slot is left without SLOT_PREVIOUS_FREE. Returns
 * whether the block before its old address is free; the caller frees the old bytes. */
bool km_reloc_move_block(km_move_context *context, reloc_block *block, char *to, uint32_t new_size);

/* The same, to a range allocated from the front of a free block. It frees the old bytes. */
void km_reloc_relocate_block(km_move_context *context, reloc_block *block, char *to,
                             uint32_t new_size);

#endif
