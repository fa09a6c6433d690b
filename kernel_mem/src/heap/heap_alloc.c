/* The non-moving heap: segregated fit with boundary tags and immediate coalescing, as in TLSF
 * (Masmano et al., "TLSF: a New Dynamic Memory Allocator for Real-Time Systems", ECRTS 2004), with
 * dlmalloc's wilderness preservation. Unless KM_HEAP_CACHE is 0, slabs (heap_slab.h) and a bounded
 * block cache (heap_cache.h) serve frequent sizes first.
 *
 * This file is km_heap_alloc(), from its most frequent case to its rarest. */
#include "heap_alloc.h"

/* Unlinks a full first slab of the class, and allocates from the node after it, if there is one. */
KM_INLINE bool allocate_from_next_node(km_heap *heap, char *class_node, char **result)
{
    if (km_node_get_next(class_node) == class_node)
        return false;
    km_slab_unlink_full(class_node);
    return km_node_allocate(heap, km_node_get_next(class_node), result);
}

/* Counts a miss of the class of `block_size`, and returns whether it is due a new slab. Under
 * memory pressure it releases a retained slab instead. */
KM_INLINE bool should_create_slab(km_heap *heap, uint32_t block_size)
{
    int32_t *demand = km_heap_get_slab_demand(heap, block_size);
    if (*demand < 0) {
        ++*demand;
        return false;
    }
    if (km_heap_is_under_pressure(heap)) {
        if (km_heap_get_cache(heap)->retained_count != 0)
            km_cache_release_oldest_slab(heap);
        return false;
    }
    return km_bank_get_spare_size(&heap->bank) >= 0;
}

KM_INLINE char *allocate_after_miss(km_heap *heap, size_t size)
{
    const uint32_t block_size = km_heap_get_block_size(size);
    char *block = NULL;
    if (KM_HEAP_CACHE && size - 1 < heap->max_class_request) {
        if (allocate_from_next_node(heap, km_heap_get_class_node(heap, block_size), &block))
            return block;
        if (should_create_slab(heap, block_size)) {
            block = km_slab_create(heap, block_size);
            KM_ASSUME(block);
            return block;
        }
    } else if (KM_UNLIKELY(size - 1 >= heap->max_request_size)) {
        return NULL;
    } else if (km_cache_can_map(heap, block_size)) {
        block = km_cache_pop_mapped_block(heap, block_size);
    }
    if (!block)
        block = KM_PREFERS_SPEED ? km_bank_allocate_inline(&heap->bank, block_size)
                                 : km_bank_allocate(&heap->bank, block_size);
    if (KM_LIKELY(block))
        km_heap_add_used(heap, block_size);
    return block;
}

KM_NOINLINE char *km_heap_allocate_after_miss(size_t size, km_heap *heap)
{
    return allocate_after_miss(heap, size);
}

KM_INLINE char *allocate_from_bank(km_heap *heap, km_bank *bank, uint32_t block_size)
{
    if (!km_bank_matches(bank, KM_MEMORY_ANY) || block_size > km_bank_get_capacity(bank))
        return NULL;
    char *block = km_bank_allocate(bank, block_size);
    if (KM_HEAP_CACHE && !block) {
        km_bank_promote_largest(bank);
        block = km_bank_allocate(bank, block_size);
    }
    if (block)
        km_heap_adjust_used(heap, bank, (int32_t)block_size);
    return block;
}

/* A free slot of the smallest class from `block_size` up that has one, or NULL. */
static char *allocate_larger_slot(km_heap *heap, uint32_t block_size, uintptr_t *lock_state)
{
    for (; block_size <= heap->max_class_size; block_size += KM_GRANULE) {
        km_cache_yield_in_scan(heap, block_size, lock_state);
        char *class_node = km_heap_get_class_node(heap, block_size);
        char *slab = km_node_get_next(class_node), *slot = NULL;
        if (slab != class_node && !km_node_has_free_block(slab)) {
            km_slab_unlink_full(class_node);
            slab = km_node_get_next(class_node);
        }
        if (slab != class_node && km_node_allocate(heap, slab, &slot))
            return slot;
    }
    return NULL;
}

KM_NOINLINE char *km_heap_allocate_last_resort(km_heap *heap, size_t size, uintptr_t *lock_state)
{
    if (size - 1 >= KM_HEAP_MAX_BYTES)
        return NULL;
    const uint32_t block_size = km_heap_get_block_size(size);
    char *block = NULL;
    /* Without KM_HEAP_CACHE, the search that has just failed in the first bank was the longest. */
    for (km_bank *bank = KM_HEAP_CACHE ? &heap->bank : heap->bank.next; bank; bank = bank->next) {
        km_heap_yield_lock(heap, lock_state);
        block = allocate_from_bank(heap, bank, block_size);
        if (block)
            return block;
    }
    if (!km_heap_has_cache(heap))
        return NULL;
    if (km_cache_flush(heap, block_size, lock_state))
        return allocate_from_bank(heap, &heap->bank, block_size);
    /* The flush must not hide the block that km_heap_largest_free() has reported. */
    km_bank_promote_largest(&heap->bank);
    return allocate_larger_slot(heap, block_size, lock_state);
}

size_t km_heap_count_free_bytes(const km_heap *heap, uint32_t attributes)
{
    /* The first bank comes last, since it has what the others leave of the heap's free bytes. */
    uint32_t remaining_bytes = heap->capacity - km_heap_count_used_bytes(heap);
    size_t matching_bytes = SIZE_MAX;
    const km_bank *bank = &heap->bank;
    do {
        bank = bank->next ? bank->next : &heap->bank;
        const uint32_t free_bytes =
            bank != &heap->bank ? km_bank_get_capacity(bank) - bank->used_bytes : remaining_bytes;
        remaining_bytes -= free_bytes;
        if (km_bank_matches(bank, attributes))
            matching_bytes = (matching_bytes == SIZE_MAX ? 0 : matching_bytes) + free_bytes;
    } while (bank != &heap->bank);
    return matching_bytes;
}

km_status km_heap_get_failure_reason(const km_heap *heap, size_t size, uint32_t attributes)
{
    if (size == 0)
        return KM_ZERO_SIZE;
    const size_t free_bytes = km_heap_count_free_bytes(heap, attributes);
    if (free_bytes == SIZE_MAX)
        return KM_NOT_FOUND;
    return size > km_heap_get_max_request((uint32_t)free_bytes) ? KM_FULL : KM_FRAGMENTED;
}

KM_INLINE void *finish_allocation(km_heap *heap, char *block, size_t size, const char *site,
                                  uintptr_t lock_state)
{
    km_base_record_event(&heap->base, KM_EVENT_ALLOC, (uintptr_t)block, size, 0);
    km_block_mark_allocated(block, size, site);
    km_base_release_lock(&heap->base, lock_state);
    return block;
}

static KM_NOINLINE void *finish_with_last_resort(km_heap *heap, size_t size, const char *site,
                                                 uintptr_t lock_state)
{
    char *block = km_heap_allocate_last_resort(heap, size, &lock_state);
    if (block)
        return finish_allocation(heap, block, size, site, lock_state);
    if (size != 0)
        km_base_record_event(&heap->base, KM_EVENT_ALLOC, 0, size, 0);
    km_base_finish_call(&heap->base, lock_state,
                        km_heap_get_failure_reason(heap, size, KM_MEMORY_ANY), size);
    return NULL;
}

#if !KM_LOCKS && !KM_HEAP_IS_INSTRUMENTED

KM_INLINE void *allocate_slow(km_heap *heap, size_t size)
{
    char *block = KM_PREFERS_SPEED ? allocate_after_miss(heap, size)
                                   : km_heap_allocate_after_miss(size, heap);
    return KM_LIKELY(block) ? block : finish_with_last_resort(heap, size, NULL, 0);
}

KM_NOINLINE void *km_heap_alloc_slow(size_t last_offset, km_heap *heap)
{
    return allocate_slow(heap, last_offset + 1);
}

void *(km_heap_alloc)(km_heap * heap, size_t size)
{
    return KM_HEAP_CACHE ? km_heap_alloc_fast(heap, size) : allocate_slow(heap, size);
}

#else

KM_INLINE void *allocate_locked(km_heap *heap, size_t size, const char *site)
{
    const uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    char *block = km_heap_try_allocate(heap, size);
    return KM_LIKELY(block) ? finish_allocation(heap, block, size, site, lock_state)
                            : finish_with_last_resort(heap, size, site, lock_state);
}

void *(km_heap_alloc)(km_heap * heap, size_t size)
{
    return KM_WITH_SITE(heap, allocate_locked(heap, size, NULL));
}

#if KM_DEBUG
void *km_heap_alloc_with_site(km_heap *heap, size_t size, const char *site)
{
    return KM_WITH_SITE(heap, allocate_locked(heap, size, site));
}
#endif

#endif
