/* Requests for more than plain bytes: aligned, from a kind of memory, or zeroed. */
#include "heap_alloc.h"

KM_INLINE char *search_banks(km_heap *heap, uint32_t block_size, km_constraints constraints,
                             uintptr_t *lock_state)
{
    for (km_bank *bank = &heap->bank; bank; bank = bank->next) {
        if (!km_bank_matches(bank, km_constraints_get_attributes(constraints)) ||
            block_size > km_bank_get_capacity(bank))
            continue;
        char *block =
            km_bank_allocate_aligned(bank, block_size, km_constraints_get_alignment(constraints));
        if (block) {
            km_block_set_header(block, km_block_get_header(block) ^
                                           (KM_HEADER_ALLOCATED ^ KM_HEADER_EXTENDED));
            km_block_set_constraints(block, constraints);
            km_heap_adjust_used(heap, bank, (int32_t)block_size);
            return block;
        }
        km_heap_yield_lock(heap, lock_state);
    }
    return NULL;
}

/* An extended block, or NULL. `size` is a multiple of its unit, and at most KM_HEAP_MAX_BYTES. */
static char *allocate_extended(km_heap *heap, size_t size, km_constraints constraints,
                               uintptr_t *lock_state)
{
    const uint32_t block_size = km_heap_get_block_size(size + sizeof constraints);
    for (bool may_flush = true;; may_flush = false) {
        char *block = search_banks(heap, block_size, constraints, lock_state);
        if (KM_LIKELY(block) || !may_flush || !km_heap_has_cache(heap) ||
            !km_bank_matches(&heap->bank, km_constraints_get_attributes(constraints)))
            return block;
        km_cache_flush(heap, block_size + km_constraints_get_alignment(constraints), lock_state);
    }
}

static void *allocate_constrained(km_heap *heap, size_t size, size_t alignment, uint16_t attributes,
                                  const char *site)
{
    uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    const uint32_t size_unit =
        attributes & KM_MEMORY_DMA ? (uint32_t)km_max(heap->cache_line, 1) : 1;
    alignment = km_max(km_max(alignment, size_unit), KM_GRANULE);
    char *block = NULL;
    if (size < KM_HEAP_MAX_BYTES && alignment < KM_HEAP_MAX_BYTES) {
        size = KM_ROUND_UP(size, size_unit);
        heap->allocate_extended = allocate_extended;
        block = allocate_extended(heap, size,
                                  km_constraints_make(attributes, (uint32_t)alignment, size_unit),
                                  &lock_state);
    }
    if (block)
        km_block_mark_allocated(block, size, site);
    if (attributes != KM_MEMORY_ANY)
        km_base_record_event(&heap->base, KM_EVENT_MEMORY, 0, attributes, 0);
    km_base_record_event(&heap->base, KM_EVENT_ALLOC, (uintptr_t)block, size,
                         alignment > KM_GRANULE ? alignment : 0);
    km_base_finish_call(&heap->base, lock_state,
                        block ? KM_OK : km_heap_get_failure_reason(heap, size, attributes), size);
    return block;
}

void *km_heap_alloc_at(km_heap *heap, size_t size, size_t alignment, uint16_t attributes,
                       const char *site)
{
    if (KM_UNLIKELY(!km_is_power_of_two(alignment))) {
        km_base_report_failure(&heap->base, KM_BAD_ALIGNMENT, alignment);
        return NULL;
    }
    if ((alignment <= KM_GRANULE && attributes == KM_MEMORY_ANY) || size == 0)
        return KM_WITH_SITE(heap, km_heap_alloc_with_site(heap, size, site));
    return KM_WITH_SITE(heap, allocate_constrained(heap, size, alignment, attributes, site));
}

void *(km_heap_alloc_aligned)(km_heap * heap, size_t size, size_t alignment)
{
    return KM_WITH_SITE(heap, km_heap_alloc_at(heap, size, alignment, KM_MEMORY_ANY, NULL));
}

void *(km_heap_alloc_in)(km_heap * heap, size_t size, size_t alignment, uint16_t attributes)
{
    return KM_WITH_SITE(heap, km_heap_alloc_at(heap, size, alignment, attributes, NULL));
}

void *km_heap_calloc_at(km_heap *heap, size_t count, size_t size, const char *site)
{
    const size_t bytes = km_multiply_saturating(count, size);
    void *block = km_heap_alloc_with_site(heap, bytes, site);
    if (block)
        km_bytes_fill(block, 0, bytes);
    return KM_WITH_SITE(heap, block);
}

void *(km_heap_calloc)(km_heap * heap, size_t count, size_t size)
{
    return KM_WITH_SITE(heap, km_heap_calloc_at(heap, count, size, NULL));
}
