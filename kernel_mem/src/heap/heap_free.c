/* km_heap_free(), and the validation that tells an allocated block from any other pointer. */
#include "heap_free.h"

/* Why `block`, which `bank` contains, is not an allocated block. */
static km_status classify_invalid_block(const km_bank *bank, const char *block)
{
    const uint32_t header = km_block_get_header(block);
    if (header == KM_HEADER_UNLISTED && block != bank->current_block && block < bank->top)
        return KM_FOREIGN_POINTER;
    /* After coalescing, a freed block's header may lie under a link of the free block before it. */
    const bool is_link =
        header - (uint32_t)(uintptr_t)bank < (uintptr_t)km_bank_get_end(bank) - (uintptr_t)bank;
    const bool is_in_node = KM_HEAP_CACHE && (km_header_get_state(header) == KM_HEADER_CACHED ||
                                              header - KM_HEADER_FREE_SLOT < KM_SLOT_OFFSET_LIMIT);
    return km_header_get_state(header) == 0 || is_link || is_in_node ? KM_DOUBLE_FREE
                                                                     : KM_FOREIGN_POINTER;
}

/* Whether the header of `slot` refers to a slab of `bank`. */
KM_INLINE bool has_slab(const km_bank *bank, const char *slot)
{
    const char *slab = km_slot_get_slab(slot);
    return km_bank_contains(bank, slab) &&
           km_header_get_state(km_block_get_header(slab)) == KM_HEADER_SLAB;
}

km_status km_heap_validate_block(const km_heap *heap, const char *block, km_bank **result)
{
    km_bank *bank = (km_bank *)(uintptr_t)&heap->bank;
    while (!km_bank_contains(bank, block)) {
        bank = bank->next;
        if (!bank)
            return KM_FOREIGN_POINTER;
    }
    *result = bank;
    const uint32_t header = km_block_get_header(block), state = km_header_get_state(header);
    const bool is_allocated = state == KM_HEADER_ALLOCATED || state == KM_HEADER_EXTENDED
                                  ? km_bank_can_hold(bank, block, km_header_get_size(header))
                                  : KM_HEAP_CACHE && km_block_is_slot(block);
    if (!is_allocated ||
        (KM_HEAP_VALIDATES_SLABS && km_block_is_slot(block) && !has_slab(bank, block)))
        return classify_invalid_block(bank, block);
    return km_guard_is_intact(block, km_block_get_capacity(block)) ? KM_OK : KM_OVERRUN;
}

/* km_bank_free() in the first bank: inline, unless the build prefers small code. */
KM_INLINE void coalesce_block(km_heap *heap, char *block, uint32_t header, uint32_t block_size,
                              bool is_deferred)
{
    if (KM_PREFERS_SPEED)
        km_bank_free_inline(&heap->bank, block, header, block_size, is_deferred);
    else
        km_bank_free(&heap->bank, block);
}

/* Coalesces a slab or a cached block. */
KM_INLINE void coalesce_deferred_block(km_heap *heap, char *block)
{
    const uint32_t header = km_block_get_header(block);
    coalesce_block(heap, block, header, km_header_get_size(header), true);
}

static KM_NOINLINE km_status free_empty_slab(char *slab, km_heap *heap)
{
    slab = km_cache_retain_slab(heap, slab);
    if (slab) {
        km_slab_dissolve(heap, slab);
        coalesce_deferred_block(heap, slab);
    }
    return KM_OK;
}

km_status km_heap_finish_slot_free(char *slot, km_heap *heap)
{
    char *slab = slot - (km_block_get_header(slot) ^ KM_HEADER_FREE_SLOT);
    if (km_state_get_counter(km_node_get_state(slab)) == KM_SLAB_LINKED_BIAS)
        return free_empty_slab(slab, heap);
    km_slab_relink(heap, slab);
    return KM_OK;
}

static KM_NOINLINE void coalesce_cached_block(char *block, km_heap *heap)
{
    coalesce_deferred_block(heap, block);
}

/* Coalesces a `block` that the cache has evicted; it may be NULL. */
KM_INLINE void free_displaced_block(char *block, km_heap *heap)
{
    if (block)
        coalesce_cached_block(block, heap);
}

/* Frees a plain block of the first bank. If it has a size class, that has no free cache entry. */
KM_INLINE void free_after_miss(km_heap *heap, char *block, uint32_t header, uint32_t block_size)
{
    km_heap_subtract_used(heap, block_size);
    if (KM_HEAP_CACHE && block_size <= heap->max_class_size) {
        if (KM_UNLIKELY(km_cache_count_miss(heap))) {
            free_displaced_block(km_cache_rebalance(heap, block, block_size), heap);
            return;
        }
    } else if (km_cache_can_map(heap, block_size)) {
        char *displaced = km_cache_map_block(heap, block, header, block_size);
        if (displaced != block) {
            free_displaced_block(displaced, heap);
            return;
        }
    }
    coalesce_block(heap, block, header, block_size, false);
}

void km_heap_free_valid_block(km_heap *heap, km_bank *bank, char *block)
{
    const uint32_t header = km_block_get_header(block), block_size = km_header_get_size(header);
    KM_ASAN_POISON(block, km_block_get_capacity(block));
    if (KM_HEAP_CACHE && km_block_is_slot(block)) {
        km_heap_free_slot(heap, block, header);
    } else if (!KM_HEAP_CACHE || bank != &heap->bank || km_block_is_extended(block)) {
        km_heap_adjust_used(heap, bank, -(int32_t)block_size);
        km_bank_free(bank, block);
    } else if (block_size > heap->max_class_size ||
               !km_cache_try_push(heap, km_heap_get_class_node(heap, block_size), block)) {
        free_after_miss(heap, block, header, block_size);
    }
}

#if KM_HEAP_IS_INSTRUMENTED

km_status km_heap_free(km_heap *heap, void *block)
{
    if (!block)
        return KM_OK;
    uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    km_bank *bank = NULL;
    const km_status status = km_heap_validate_block(heap, block, &bank);
    if (status == KM_OK) {
        km_heap_poison_payload(heap, block, 0, &lock_state);
        km_base_record_event(&heap->base, KM_EVENT_FREE, (uintptr_t)block, 0, 0);
        km_heap_free_valid_block(heap, bank, block);
    }
    return km_base_finish_call(&heap->base, lock_state, status, (uintptr_t)block);
}

#else

KM_NOINLINE km_status km_heap_free_checked(char *block, km_heap *heap)
{
    if (!block)
        return KM_OK;
    km_bank *bank;
    const km_status status = km_heap_validate_block(heap, block, &bank);
    if (status == KM_OK)
        km_heap_free_valid_block(heap, bank, block);
    else if (!KM_LOCKS)
        km_base_report_failure(&heap->base, status, (uintptr_t)block);
    return status;
}

KM_INLINE km_status free_uncached(km_heap *heap, char *block)
{
    const uint32_t header = km_block_get_header(block);
    const uint32_t block_size = km_header_get_plain_size(header);
    if (KM_UNLIKELY(!km_bank_can_hold(&heap->bank, block, block_size)))
        return km_heap_free_checked(block, heap);
    free_after_miss(heap, block, header, block_size);
    return KM_OK;
}

KM_NOINLINE km_status km_heap_free_uncached(char *block, km_heap *heap)
{
    return free_uncached(heap, block);
}

KM_INLINE km_status free_unlocked(km_heap *heap, char *block)
{
    if (KM_HEAP_CACHE)
        return km_heap_free_fast(heap, block);
    return KM_LIKELY(km_bank_contains(&heap->bank, block)) ? free_uncached(heap, block)
                                                           : km_heap_free_checked(block, heap);
}

km_status(km_heap_free)(km_heap *heap, void *block)
{
    if (!KM_LOCKS)
        return free_unlocked(heap, block);
    const uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    return km_base_finish_call(&heap->base, lock_state, free_unlocked(heap, block),
                               (uintptr_t)block);
}

#endif
