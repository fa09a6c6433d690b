#include "reloc_space.h"

void km_reloc_add_usage(km_reloc *heap, uint32_t bytes, uint32_t handle_count)
{
    add_usage_inline(heap, bytes, handle_count);
}

void km_reloc_list_current_block(km_reloc *heap)
{
    list_current_block_inline(heap);
}

KM_NOINLINE uint32_t km_reloc_find_class_above(const km_reloc *heap, uint32_t size_class)
{
    return km_free_lists_find_class_above(&heap->free_lists, size_class);
}

char *km_reloc_allocate_space(km_reloc *heap, uint32_t block_size)
{
    return block_size <= get_area_size(heap) ? allocate_space_inline(heap, block_size) : NULL;
}

void km_reloc_release_space(km_reloc *heap, char *start, uint32_t size, bool is_previous_free)
{
    release_space_inline(heap, start, size, is_previous_free);
}

void km_reloc_allocate_range(km_reloc *heap, char *free_block, char *start, uint32_t size)
{
    const uint32_t available = km_free_block_get_size(free_block);
    const uint32_t skipped = (uint32_t)(start - free_block);
    const bool is_current = detach_free_block(heap, free_block, available);
    split_free_block(heap, start, available - skipped, size, is_current);
    if (KM_UNLIKELY(skipped != 0))
        attach_free_block(heap, free_block, skipped, is_current && !heap->current);
}

char *km_reloc_find_fitting_block(const km_reloc *heap, uint32_t block_size)
{
    if (block_size > get_area_size(heap))
        return NULL;
    char *block = find_listed_block(heap, block_size);
    return !block && does_current_block_fit(heap, block_size) ? heap->current : block;
}

char *km_reloc_find_largest_block(const km_reloc *heap)
{
    char *listed = km_free_lists_find_largest(&heap->free_lists);
    return !listed || does_current_block_fit(heap, km_free_block_get_size(listed)) ? heap->current
                                                                                   : listed;
}

uint32_t km_reloc_get_largest_size(const km_reloc *heap)
{
    const char *block = km_reloc_find_largest_block(heap);
    return block ? km_free_block_get_size(block) : 0;
}

km_status km_reloc_note_failure(km_reloc *heap, uint32_t added_bytes, uint32_t block_size)
{
    disable_cache(heap); /* so that the caller's next frees coalesce */
    const uint32_t free_bytes = get_free_bytes(heap);
    if (added_bytes > free_bytes)
        return KM_FULL;
    if (block_size <= free_bytes) {
        heap->target_size = (uint32_t)km_max(heap->target_size, TARGET_REQUEST_COUNT * block_size);
        heap->is_urgent = true;
        heap->work_budget = FULL_WORK_BUDGET;
    }
    const bool were_pins_released =
        heap->blocking_reason == KM_BLOCKED_BY_PINS && heap->immovable_count == 0;
    return were_pins_released ? KM_FRAGMENTED : (km_status)heap->blocking_reason;
}
