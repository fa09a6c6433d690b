/* What the relocatable heap's many allocation calls share. An allocation tries, in this order: the
 * cache, the free lists, and its caller's km_space_finder. */
#ifndef KERNEL_MEM_RELOC_ALLOC_H
#define KERNEL_MEM_RELOC_ALLOC_H

#include "reloc_move.h"

/* Chooses a free block for `block_size` and leaves it at context->cursor, with a handle free, or
 * returns why it cannot. */
typedef km_status km_space_finder(km_move_context *context, uint32_t block_size);

/* The finder that moves nothing. */
km_status km_reloc_find_space(km_move_context *context, uint32_t block_size);

/* The finder of the `_compacting` calls. */
km_status km_reloc_compact_for_request(km_move_context *context, uint32_t block_size);

/* A whole allocation of any kind, with its locking and its failure report. */
km_handle_bits km_reloc_allocate_any(km_reloc *heap, size_t size, km_space_finder *find_space,
                                     uint32_t attributes, const char *site);

/* The part of that which follows begin_move_context(). */
km_handle_bits km_reloc_allocate_locked(km_move_context *context, size_t size,
                                        km_space_finder *find_space, uint32_t attributes,
                                        const char *site);

/* Makes `block`, whose size and attributes are set, in `free_block`: at its end if it is fixed. A
 * handle is free. The caller links the block. */
KM_INLINE km_handle_bits create_block(km_reloc *heap, char *free_block, reloc_block *block)
{
    block->start = free_block;
    if (block->attributes & ATTRIBUTE_FIXED) {
        block->start += km_free_block_get_size(free_block) - block->size;
        heap->immovable_count++;
        km_reloc_allocate_range(heap, free_block, block->start, block->size);
    } else {
        allocate_front(heap, free_block, block->size);
    }

    const uint32_t id = heap->first_free_id, index = get_id_index(heap, id);
    const uint32_t flags = block->start != free_block ? SLOT_PREVIOUS_FREE : 0;
    block->slot = &get_slots(heap)[index];
    pop_free_slot(heap, *block->slot);
    if (KM_PREFERS_SPEED)
        write_block_inline(heap, block, id, flags);
    else
        km_reloc_write_block(heap, block, id, flags);
    const km_handle_bits handle = issue_handle(heap, id, index);
    finish_new_block(heap, block->size, heap->first_free_id);
    return handle;
}

/* The attributes for `alignment`, a power of two. */
KM_INLINE uint32_t encode_alignment(size_t alignment)
{
    return alignment > KM_ALIGNMENT
               ? km_find_last_set((uint32_t)km_min(alignment, 2 * KM_RELOC_MAX_BYTES))
               : 0;
}

/* km_reloc_allocate_any() for a caller's `alignment`, which it checks and adds to `attributes`. */
km_handle_bits km_reloc_allocate_aligned(km_reloc *heap, size_t size, size_t alignment,
                                         km_space_finder *find_space, uint32_t attributes,
                                         const char *site);

/* Ends the allocation of a plain block that found no space or no handle. The lock is held. */
typedef km_handle_bits km_alloc_fallback(km_reloc *heap, size_t size, uintptr_t lock_state);

/* The fallback that reports the failure. */
km_handle_bits km_reloc_fail_alloc(km_reloc *heap, size_t size, uintptr_t lock_state);

/* Allocates a plain block that the cache did not have. It starts with the lock held. */
km_handle_bits km_reloc_allocate_uncached(km_reloc *heap, size_t size, km_alloc_fallback *fallback,
                                          uintptr_t lock_state);

/* Tells the listener of an allocation; `id` is 0 if it failed. */
KM_INLINE void record_alloc(const km_reloc *heap, uint32_t id, size_t size, uint32_t attributes,
                            bool is_compacting)
{
    record_attributes(heap, is_compacting, attributes);
    km_base_record_event(&heap->directory.base, KM_EVENT_ALLOC, id, size,
                         attributes & ATTRIBUTE_ALIGNMENT ? get_alignment(attributes) : 0);
}

/* Returns `handle`, after attributing its allocation to `site`. */
KM_INLINE km_handle_bits record_site(const km_reloc *heap, km_handle_bits handle, const void *site)
{
#if KM_RECORDING
    (void)km_base_record_site(heap, (void *)(uintptr_t)km_reloc_get_id(handle), site); /* NOLINT */
#endif
    return (void)heap, (void)site, handle;
}

/* KM_WITH_SITE() for a handle's bits. */
#define WITH_SITE(heap, handle) record_site(heap, handle, KM_RECORDING ? KM_RETURN_ADDRESS() : NULL)

/* Ends the allocation of the plain block at `start`, and unlocks. */
KM_INLINE void finish_plain_alloc(const km_reloc *heap, char *start, size_t size,
                                  km_alloc_fallback *fallback, uintptr_t lock_state)
{
    KM_ASAN_UNPOISON(start, get_block_size_for(size, 0) - KM_HEADER_BYTES);
    if (KM_RECORDING)
        record_alloc(heap, get_header(start), size, 0, fallback != km_reloc_fail_alloc);
    km_base_release_lock(&heap->directory.base, lock_state);
}

/* A whole allocation of a plain block, in a build without guards. */
KM_INLINE km_handle_bits allocate_plain(km_reloc *heap, size_t size, km_alloc_fallback *fallback)
{
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    if (HAS_CACHE && KM_LIKELY(size - 1 < heap->cache_limit)) {
        void **cache = heap->cache;
        const uint32_t granules = (uint32_t)(size + KM_HEADER_BYTES + KM_GRANULE - 1) / KM_GRANULE;
        char *start = get_cached_block(cache, granules);
        if (KM_LIKELY(start && try_add_usage(heap, granules * KM_GRANULE))) {
            pop_cached_block(cache, start, granules);
            const uint32_t id = get_header(start);
            const km_handle_bits handle = issue_handle(heap, id, get_id_index(heap, id));
            finish_plain_alloc(heap, start, size, fallback, state);
            return handle;
        }
    }
    return km_reloc_allocate_uncached(heap, size, fallback, state);
}

/* The same in any build. `find_space` does what `fallback` does. */
KM_INLINE km_handle_bits allocate_without_options(km_reloc *heap, size_t size,
                                                  km_space_finder *find_space,
                                                  km_alloc_fallback *fallback)
{
    return KM_DEBUG ? km_reloc_allocate_any(heap, size, find_space, 0, NULL)
                    : allocate_plain(heap, size, fallback);
}

/* Frees `block`, whatever its pins. */
void km_reloc_release_block(km_reloc *heap, const reloc_block *block);

/* The same, and tells the listener. */
KM_INLINE void discard_block(km_reloc *heap, const reloc_block *block)
{
    km_base_record_event(&heap->directory.base, KM_EVENT_FREE, get_header(block->start), 0, 0);
    km_reloc_release_block(heap, block);
}

#endif
