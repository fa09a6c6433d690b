/* The `_compacting` calls: compaction on demand, by the cheapest means that works. */
#include "reloc_compacting.h"
#include "reloc_growth.h"
#include "reloc_resize.h"
#include "reloc_window.h"

bool km_reloc_compact_from(km_move_context *context, char *start, uint32_t block_size,
                           uint32_t budget)
{
    if (!start)
        return false;
    km_compactor compactor;
    km_compactor_init(&compactor, context, start, block_size, EVACUATE_ANYWHERE);
    compactor.work_limit = compactor.budget = compactor.bytes_left = budget;
    return km_compactor_run(&compactor) == STOP_AT_TARGET;
}

bool km_reloc_find_request_window(km_move_context *context, const space_request *request,
                                  bool is_in_place, bool counts_purgeable)
{
    const km_reloc *heap = context->heap;
    window_query query;
    query.free_bytes = request->block_size;
    query.required_address = NULL;
    query.counts_purgeable = counts_purgeable;
    query.excluded_slot = get_id_slot(heap, request->id);
    if (is_in_place) {
        reloc_block block;
        if (!km_reloc_read_id(heap, request->id, &block))
            return false;
        query.free_bytes -= (uint32_t)km_min(block.size, query.free_bytes);
        query.required_address = block.start + block.size;
    }
    return km_reloc_find_window(context, &query);
}

static bool collect_adjacent(km_move_context *context, const space_request *request)
{
    km_reloc *heap = context->heap;
    reloc_block block;
    if (!km_reloc_read_id(heap, request->id, &block) ||
        request->block_size > block.size + get_free_bytes(heap) ||
        (heap->immovable_count != 0 &&
         !km_reloc_find_request_window(context, request, true, false)))
        return false;
    km_growth growth;
    km_compactor compactor;
    init_growth(&growth, request->id, request->block_size);
    km_compactor_init(&compactor, context, get_area_start(heap), UNLIMITED, EVACUATE_NONE);
    return km_reloc_collect_adjacent(&compactor, &growth) == STOP_AT_TARGET;
}

bool km_reloc_collect_space(km_move_context *context, const space_request *request,
                            bool may_speculate)
{
    km_reloc *heap = context->heap;
    const uint32_t size = request->block_size;
    const bool fits_whole = size <= get_free_bytes(heap) && can_relocate(heap, request);
    if (fits_whole && may_speculate &&
        km_reloc_compact_from(context, km_reloc_find_largest_block(heap), size,
                              get_short_pass_budget(size)))
        return true;
    if (fits_whole && km_reloc_find_request_window(context, request, false, false) &&
        km_reloc_compact_from(context, context->window, size, UNLIMITED))
        return true;
    return collect_adjacent(context, request) ||
           (fits_whole && may_speculate &&
            km_reloc_compact_from(context, get_area_start(heap), size, UNLIMITED));
}

/* Evicts cached blocks until a free block fits; false if that empties the cache. */
static bool evict_for_request(km_move_context *context, const space_request *request)
{
    km_reloc *heap = context->heap;
    for (disable_cache(heap); has_cache(heap); yield_lock(context)) {
        km_reloc_evict_cached_block(heap);
        if (km_reloc_find_fitting_block(heap, request->block_size) && can_relocate(heap, request))
            return true;
    }
    return false;
}

bool km_reloc_satisfy_request(km_move_context *context, const space_request *request)
{
    const km_reloc *heap = context->heap;
    if (evict_for_request(context, request))
        return true;
    return has_purgeable_blocks(heap) ? heap->extension->purge_for_request(context, request)
                                      : km_reloc_collect_space(context, request, true);
}

km_status km_reloc_compact_for_request(km_move_context *context, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    const space_request request = {block_size, 0};
    context->is_compacting = true;
    for (;;) {
        context->cursor = km_reloc_find_fitting_block(heap, block_size);
        const bool has_space = context->cursor != NULL,
                   has_handle = get_free_handle_count(heap) != 0;
        if (has_space && has_handle)
            return KM_OK;
        if (!has_handle && !has_purgeable_blocks(heap))
            return KM_OUT_OF_HANDLES;
        if (!activate_move_context(context))
            return KM_BUSY;
        if (has_space && heap->extension->purge_oldest(context) == 0)
            return KM_OUT_OF_HANDLES;
        if (!has_space && !km_reloc_satisfy_request(context, &request))
            return get_request_failure(heap, block_size);
    }
}

static km_status compact_for_growth(km_move_context *context, uint32_t id, uint32_t block_size)
{
    const space_request request = {block_size, id};
    return km_reloc_satisfy_request(context, &request) ? KM_OK : KM_FULL;
}

km_status km_reloc_resize_compacting(km_reloc *heap, km_handle block, size_t size)
{
    const km_status status = resize_block(heap, size, block, compact_for_growth);
    RECORD_RESIZE_SITE(heap, block, status);
    return status;
}

static km_handle_bits retry_with_compaction(km_reloc *heap, size_t size, uintptr_t lock_state)
{
    km_base_release_lock(&heap->directory.base, lock_state);
    return km_reloc_allocate_any(heap, size, km_reloc_compact_for_request, 0, NULL);
}

km_handle_bits km_reloc_alloc_compacting_bits(km_reloc *heap, size_t size)
{
    return WITH_SITE(heap, allocate_without_options(heap, size, km_reloc_compact_for_request,
                                                    retry_with_compaction));
}

km_handle(km_reloc_alloc_aligned_compacting)(km_reloc *heap, size_t size, size_t alignment)
{
    return (km_handle){
        WITH_SITE(heap, km_reloc_allocate_aligned(heap, size, alignment,
                                                  km_reloc_compact_for_request, 0, NULL))};
}

#if KM_DEBUG
km_handle km_reloc_alloc_compacting_at(km_reloc *heap, size_t size, const char *site)
{
    return (km_handle){
        WITH_SITE(heap, km_reloc_allocate_any(heap, size, km_reloc_compact_for_request, 0, site))};
}

km_handle km_reloc_alloc_aligned_compacting_at(km_reloc *heap, size_t size, size_t alignment,
                                               const char *site)
{
    return (km_handle){
        WITH_SITE(heap, km_reloc_allocate_aligned(heap, size, alignment,
                                                  km_reloc_compact_for_request, 0, site))};
}
#endif

/* Moves each block that fits into a lower free block, since sliding leaves one before each
 * immovable block. The compactor does that once it has a gap; this starts one. */
static void fill_lower_blocks(km_move_context *context)
{
    km_reloc *heap = context->heap;
    km_compactor compactor;
    km_compactor_init(&compactor, context, get_area_start(heap), UNLIMITED, EVACUATE_DOWN);
    for (; context->cursor != get_area_end(heap); yield_lock(context)) {
        if (is_free_block(context->cursor)) {
            if (km_compactor_advance(&compactor) == STOP_AT_LIMIT)
                return;
            km_compactor_skip_immovable(&compactor);
            continue;
        }
        reloc_block block;
        km_reloc_read_block_at(heap, context->cursor, &block);
        char *lower = km_reloc_find_fitting_block(heap, block.size);
        if (is_immovable(heap, &block) || !lower || lower > block.start) {
            context->cursor += block.size;
            continue;
        }
        context->moved_bytes += block.size;
        km_reloc_allocate_range(heap, lower, lower, block.size);
        context->cursor = get_coalesced_start(&block);
        km_reloc_relocate_block(context, &block, lower, block.size);
    }
}

size_t km_reloc_compact_all(km_reloc *heap)
{
    km_move_context context;
    begin_move_context(&context, heap);
    if (activate_move_context(&context)) {
        drain_cache(&context);
        km_compactor compactor;
        km_compactor_init(&compactor, &context, get_area_start(heap), UNLIMITED, EVACUATE_NONE);
        (void)km_compactor_run(&compactor);
        const bool is_blocked = heap->immovable_count != 0;
        if (is_blocked)
            fill_lower_blocks(&context);
        heap->blocking_reason = is_blocked ? KM_BLOCKED_BY_PINS : KM_FRAGMENTED;
        heap->work_budget = is_blocked ? 0 : FULL_WORK_BUDGET; /* steps could do no better */
        heap->continue_growth = NULL;
    }
    km_base_record_event(&heap->directory.base, KM_EVENT_COMPACT, 0, SIZE_MAX, context.moved_bytes);
    (void)finish_move_context(&context, KM_OK, 0);
    return context.moved_bytes;
}
