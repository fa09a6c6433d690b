/* The per-frame step: when to compact, how far, and when to be idle. */
#include "reloc_growth.h"
#include "reloc_purge.h"

/* A margin means that there is no work, unless an empty heap still has its cache to drain. */
KM_INLINE bool is_idle(const km_reloc *heap)
{
    return heap->margin != 0 && (!HAS_CACHE || get_used_bytes(heap) != 0);
}

KM_INLINE uint32_t get_decayed_target(const km_reloc *heap, uint32_t target_size)
{
    return target_size - (heap->is_urgent ? 0 : target_size / TARGET_DECAY_DIVISOR);
}

/* The size of free block to work toward; 0 if there is one, or no work budget is left. */
static uint32_t get_unmet_size(const km_reloc *heap, uint32_t target_size)
{
    const uint32_t free_bytes = get_free_bytes(heap);
    const uint32_t reachable =
        free_bytes - (heap->is_urgent ? 0 : free_bytes / UNCOLLECTED_DIVISOR);
    /* Enabling the cache is not worth a search between blocks that cannot move. */
    const size_t required_size = heap->blocking_reason == KM_FRAGMENTED
                                     ? km_reloc_get_required_size(heap, target_size)
                                     : km_max(target_size, MIN_TARGET_SIZE);
    const uint32_t size = (uint32_t)km_min(required_size, reachable);
    return heap->work_budget != 0 && km_reloc_get_largest_size(heap) < size ? size : 0;
}

/* Where the last step stopped, or the largest free block if its block has been freed. */
static char *get_resume_address(const km_reloc *heap)
{
    reloc_block block;
    const uint32_t index = heap->cursor_index;
    if (km_reloc_read_slot(heap, index, &block))
        return get_coalesced_start(&block);
    char *largest = index == SENTINEL_SLOT ? NULL : km_reloc_find_largest_block(heap);
    return largest ? largest : get_area_start(heap);
}

/* Runs the compactor round the heap, until it reaches its target or its budget. */
static void run_compaction_pass(km_compactor *compactor)
{
    km_move_context *context = compactor->context;
    km_reloc *heap = context->heap;
    for (;;) {
        const stop_reason reason = km_compactor_advance(compactor);
        if (reason == STOP_AT_TARGET)
            heap->blocking_reason = KM_FRAGMENTED;
        if (reason == STOP_AT_TARGET || reason == STOP_OUT_OF_BUDGET)
            return;
        if (reason == STOP_AT_LIMIT) {
            if (compactor->work >= compactor->work_limit)
                return;
            context->cursor = get_area_start(heap);
            compactor->min_unplaceable_size = UNLIMITED;
            compactor->work += WORK_TO_SKIP_IMMOVABLE;
            continue;
        }
        const bool is_oversize = reason == STOP_AT_OVERSIZE_BLOCK;
        heap->blocking_reason = is_oversize ? KM_BLOCKED_BY_OVERSIZE : KM_BLOCKED_BY_PINS;
        heap->oversize_passes += is_oversize;
        km_compactor_skip_immovable(compactor);
    }
}

/* Works toward a failed resize, or else toward a free block of `unmet_size`. */
static void compact_within_budget(km_reloc *heap, km_move_context *context, uint32_t unmet_size,
                                  uint32_t budget)
{
    km_compactor compactor;
    km_compactor_init(&compactor, context, get_resume_address(heap), unmet_size, EVACUATE_ANYWHERE);
    compactor.work_limit = compactor.budget = compactor.bytes_left = budget;
    if (heap->step_block_limit != 0)
        compactor.blocks_left = heap->step_block_limit;
    if (heap->continue_growth) {
        heap->continue_growth(&compactor);
    } else {
        heap->work_budget = (uint32_t)km_min(heap->work_budget, get_max_work_budget(heap));
        compactor.work_limit = (uint32_t)km_min(budget, heap->work_budget);
        compactor.max_destination_size =
            (uint32_t)km_max(unmet_size / MAX_DESTINATION_DIVISOR, MIN_TARGET_SIZE);
        run_compaction_pass(&compactor);
        heap->work_budget -= (uint32_t)km_min(heap->work_budget, compactor.work);
    }
    heap->cursor_index =
        get_id_index(heap, get_header(context->cursor + get_free_size(context->cursor)));
}

/* Keeps the cache if the pressure is low, and otherwise evicts as much as `budget` allows. */
static void update_cache(km_reloc *heap, km_move_context *context, uint32_t budget)
{
    if (heap->cache_limit != 0 && !heap->continue_growth && get_used_bytes(heap) != 0 &&
        km_reloc_update_margin(heap) > 0) {
        heap->is_urgent = false;
        return;
    }
    disable_cache(heap);
    km_reloc_list_current_block(heap); /* so that small requests use the evicted blocks first */
    for (uint32_t work = 0; work < budget && has_cache(heap); work += WORK_TO_EVICT) {
        km_reloc_evict_cached_block(heap);
        yield_lock(context);
    }
}

static void run_step(km_move_context *context, uint32_t budget)
{
    km_reloc *heap = context->heap;
    heap->small_granules = SMALL_BLOCK_SIZE_WITH_STEPS / KM_GRANULE;
    if (heap->reserve != 0)
        budget = heap->extension->keep_reserve(context, budget);
    heap->target_size = get_decayed_target(heap, heap->target_size);
    if (has_cache(heap)) {
        update_cache(heap, context, budget);
        return;
    }
    /* In a debug build no step is idle. */
    const int32_t excess =
        KM_DEBUG || heap->continue_growth ? INT32_MIN : km_reloc_update_margin(heap);
    const uint32_t unmet_size = get_unmet_size(heap, heap->target_size);
    if (excess > -CACHE_HYSTERESIS / 2 && can_enable_cache(heap) && get_used_bytes(heap) != 0)
        km_reloc_enable_cache(heap);
    else if (unmet_size != 0 || heap->continue_growth)
        compact_within_budget(heap, context, unmet_size, budget);
    else
        heap->is_urgent = false;
}

/* A step that may have work to do, or a listener to tell. It starts with the lock held. */
static KM_NOINLINE size_t compact_slow_path(km_reloc *heap, size_t budget, uintptr_t state)
{
    km_move_context context;
    begin_locked_move_context(&context, heap, state);
    if (budget != 0 && (!KM_RECORDING || !is_idle(heap)) && activate_move_context(&context)) {
#if KM_DEBUG
        if (!heap->continue_growth) /* which it would undo */
            km_reloc_shuffle(&context);
#endif
        run_step(&context, (uint32_t)km_min(budget, KM_RELOC_MAX_BYTES * 4));
    }
    km_base_record_event(&heap->directory.base, KM_EVENT_COMPACT, 0, budget, context.moved_bytes);
    (void)finish_move_context(&context, KM_OK, 0);
    return context.moved_bytes;
}

size_t km_reloc_compact(km_reloc *heap, size_t budget)
{
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    if (KM_RECORDING || KM_UNLIKELY(!is_idle(heap)))
        return compact_slow_path(heap, budget, state);
    km_base_release_lock(&heap->directory.base, state);
    return 0;
}

void km_reloc_set_step_blocks(km_reloc *heap, size_t blocks)
{
    heap->step_block_limit = (uint16_t)km_min(blocks, UINT16_MAX);
    km_base_record_event(&heap->directory.base, KM_EVENT_STEP_LIMIT, 0, heap->step_block_limit, 0);
}

static bool is_settled(const km_reloc *heap)
{
    if (is_idle(heap) || heap->continue_growth)
        return is_idle(heap);
    const uint32_t target_size = get_decayed_target(heap, get_target_with_reserve(heap));
    if (has_cache(heap))
        return heap->cache_limit != 0 && get_used_bytes(heap) != 0 &&
               km_reloc_get_largest_size(heap) > km_reloc_get_required_size(heap, target_size);
    return get_unmet_size(heap, target_size) == 0 && !is_reserve_unmet(heap);
}

bool km_reloc_is_settled(const km_reloc *heap)
{
    if (!heap)
        return true;
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    const bool result = is_settled(heap);
    km_base_release_lock(&heap->directory.base, state);
    return result;
}
