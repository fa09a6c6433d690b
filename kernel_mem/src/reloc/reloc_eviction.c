/* Eviction for a request. The oldest blocks are scattered, so purging in strict LRU order would
 * need a compaction of the heap for each miss. Instead a request purges a run of adjacent blocks
 * that starts at one of the oldest, as Linux's lumpy reclaim did for contiguous pages (Gorman and
 * Whitcroft, "Supporting the Allocation of Large Contiguous Regions of Memory", OLS 2007). Of a few
 * such runs it takes the one whose blocks are the least likely to be reloaded. The budgeted
 * requests are here too. */
#include "reloc_eviction.h"
#include "reloc_growth.h"
#include "reloc_purge.h"

enum { MAX_PURGE_WEIGHT = 1024 };

typedef struct run_search {
    km_move_context *context;
    uint32_t block_size, oldest_age;
    uint32_t work, budget;
    /* The best run: a range that has enough free and purgeable bytes for the request. */
    uint32_t first_index; /* the slot of its first allocated block; 0 for no run */
    uint64_t cost;        /* the bytes lost or moved, each weighted by get_purge_weight() */
    uint32_t run_work;    /* to purge and move its blocks */
    uint32_t moved_bytes;
    uint32_t min_age;
} run_search;

/* The chance that a block is used again soon is taken to be inverse to its age. The weight is 1 for
 * a block of over half the oldest block's age. */
KM_INLINE uint32_t get_purge_weight(uint32_t oldest_age, uint32_t age)
{
    return age >= oldest_age ? 1 : (uint32_t)km_min(oldest_age / (age + 1), MAX_PURGE_WEIGHT);
}

/* The start of the free block before the block of slot `index`, or else of that block. That block
 * has an extended header. */
KM_INLINE char *get_run_start(const km_reloc *heap, uint32_t index)
{
    reloc_block block;
    block.slot = &get_slots(heap)[index];
    block.payload = decode_payload(heap, *block.slot);
    block.start = block.payload - km_word_load(block.payload - FIELD_PAYLOAD_OFFSET);
    return get_coalesced_start(&block);
}

/* Makes the run from the block of slot `index` the best, unless it is too short, over the budget or
 * no cheaper. */
static KM_NOINLINE void measure_run(run_search *search, uint32_t index)
{
    const km_reloc *heap = search->context->heap;
    uint64_t cost = 0;
    uint32_t bytes = 0, work = 0, moved_bytes = 0, min_age = UINT32_MAX;
    for (char *cursor = get_run_start(heap, index); bytes < search->block_size;
         cursor = yield_lock_at_cursor(search->context, cursor)) {
        if (cursor == get_area_end(heap))
            return;
        reloc_block block;
        const range_kind kind = classify_range(heap, cursor, &block);
        cursor += block.size;
        search->work += WORK_TO_MEASURE;
        if (KM_LIKELY(kind == RANGE_PURGEABLE)) {
            const uint32_t age = get_age(heap, get_block_node(&block));
            min_age = (uint32_t)km_min(min_age, age);
            cost += (uint64_t)get_purge_weight(search->oldest_age, age) *
                    (block.size + RELOAD_OVERHEAD_BYTES);
            bytes += block.size;
            work += WORK_TO_PURGE;
        } else if (kind == RANGE_FREE) {
            bytes += block.size;
            work += WORK_TO_COALESCE;
        } else if (kind == RANGE_MOVABLE) {
            min_age = (uint32_t)km_min(min_age, search->oldest_age / MOVE_WEIGHT);
            cost += (uint64_t)MOVE_WEIGHT * (block.size + RELOAD_OVERHEAD_BYTES);
            moved_bytes += get_block_weight(&block);
            work += WORK_TO_SLIDE + WORK_TO_MOVE_EXTENDED + get_block_weight(&block) - block.size +
                    block.size / BYTES_COPIED_PER_WORK;
            if (moved_bytes > search->budget)
                return;
        } else {
            return;
        }
        if (cost >= search->cost || search->work + km_max(work, search->run_work) > search->budget)
            return;
    }
    search->first_index = index;
    search->cost = cost;
    search->run_work = work;
    search->moved_bytes = moved_bytes;
    search->min_age = min_age;
}

/* Measures the runs from the oldest blocks until the best is good enough, or the budget is spent.
 * Each run that it measures lowers the age that it requires. Returns whether the oldest block has a
 * run. */
static bool find_best_run(run_search *search)
{
    const km_reloc *heap = search->context->heap;
    uint32_t index = heap->least_recent;
    search->oldest_age = get_age(heap, get_lru_node(heap, index));
    measure_run(search, index);
    const bool does_oldest_fit = search->first_index != 0;
    for (uint32_t count = 1; search->work + search->run_work < search->budget; count++) {
        if (search->first_index != 0 &&
            (count >= COMPARED_RUN_COUNT ||
             get_purge_weight(search->oldest_age, search->min_age) <= count))
            break;
        index = get_lru_neighbour(heap, index, NODE_NEWER);
        if (index == heap->least_recent)
            break;
        search->work += WORK_TO_MEASURE;
        measure_run(search, index);
    }
    return does_oldest_fit;
}

void km_reloc_purge_range(km_move_context *context, uint32_t free_bytes,
                          const uint32_t *excluded_slot)
{
    km_reloc *heap = context->heap;
    context->cursor = context->window;
    for (uint32_t bytes = 0; bytes < free_bytes && context->cursor != get_area_end(heap);
         yield_lock(context)) {
        reloc_block block;
        char *start = context->cursor;
        const range_kind kind = classify_range(heap, start, &block);
        uint32_t size = block.size;
        if (kind == RANGE_PURGEABLE && block.slot != excluded_slot) {
            size += get_free_size_after(&block);
            bytes += size;
            if (start == context->window)
                context->window = get_coalesced_start(&block);
            km_reloc_purge_block(heap, &block);
        } else if (kind == RANGE_FREE) {
            bytes += size;
        }
        context->cursor = start + size;
    }
}

/* The size of the block in slot `index`, which has an extended header. */
KM_INLINE uint32_t get_extended_size(const km_reloc *heap, uint32_t index)
{
    return km_word_load(decode_payload(heap, get_slots(heap)[index]) - FIELD_SIZE);
}

/* Gives the oldest blocks a second chance, as CLOCK does, while they are smaller than both the
 * request and the newest block. So blocks of one size stay in LRU order. The list is circular, so
 * advancing its head makes the oldest block the newest. */
KM_INLINE void give_second_chance(km_reloc *heap, uint32_t block_size)
{
    const uint32_t newest = get_lru_neighbour(heap, heap->least_recent, NODE_OLDER);
    const uint32_t size_limit = (uint32_t)km_min(block_size, get_extended_size(heap, newest));
    for (uint32_t count = 0;
         count < SECOND_CHANCE_COUNT && get_extended_size(heap, heap->least_recent) < size_limit;
         count++) {
        char *node = get_lru_node(heap, heap->least_recent);
        km_word_store(node + NODE_LAST_USE, ++heap->use_clock);
        heap->least_recent = km_word_load(node + NODE_NEWER);
    }
}

/* Purges the best run for `block_size` within `*budget`, and slides its other blocks out of the
 * way. False if there is none. Subtracts the search's work from `*budget`. */
static bool purge_best_run(km_move_context *context, uint32_t block_size, uint32_t *budget)
{
    km_reloc *heap = context->heap;
    reloc_block oldest;
    if (!km_reloc_read_oldest(context, &oldest))
        return false;
    give_second_chance(heap, block_size);
    run_search search;
    search.context = context;
    search.block_size = block_size;
    search.work = 0;
    search.budget = *budget;
    search.first_index = search.run_work = search.moved_bytes = search.min_age = 0;
    search.cost = UINT64_MAX;
    const bool does_oldest_fit = find_best_run(&search);
    *budget -= (uint32_t)km_min(*budget, search.work);
    if (search.first_index == 0)
        return false;
    /* Blocks at which no long enough run starts would accumulate, and delay every search. */
    if (!does_oldest_fit && km_reloc_read_oldest(context, &oldest) &&
        get_slot_index(heap, oldest.slot) != search.first_index)
        km_reloc_purge_block(heap, &oldest);
    context->window = get_run_start(heap, search.first_index);
    km_reloc_purge_range(context, block_size, NULL);
    /* The compactor also lists a free block first in its size class, where allocation looks. */
    if (!km_reloc_find_fitting_block(heap, block_size)) {
        km_compactor compactor;
        km_compactor_init(&compactor, context, context->window, block_size, EVACUATE_NONE);
        compactor.bytes_left = search.moved_bytes;
        (void)km_compactor_advance(&compactor);
    }
    return true;
}

/* The bytes by which the request exceeds its block, if it has one. */
static uint32_t get_added_bytes(const km_reloc *heap, const space_request *request)
{
    reloc_block block;
    const bool has_block = request->id != 0 && km_reloc_read_id(heap, request->id, &block);
    return request->block_size -
           (has_block ? (uint32_t)km_min(block.size, request->block_size) : 0);
}

/* Purges in LRU order, excluding the block of `excluded_slot`, until `bytes` are free. */
static void purge_until_free(km_move_context *context, uint32_t bytes,
                             const uint32_t *excluded_slot)
{
    km_reloc *heap = context->heap;
    reloc_block block;
    while (get_free_bytes(heap) < bytes && km_reloc_read_oldest(context, &block)) {
        if (block.slot != excluded_slot)
            km_reloc_purge_block(heap, &block);
        else if (get_lru_neighbour(heap, heap->least_recent, NODE_NEWER) != heap->least_recent)
            km_reloc_lru_mark_used(heap, heap->least_recent, get_block_node(&block));
        else
            return;
        yield_lock(context);
    }
}

/* Searches the whole heap, once, for a window that purging would make large enough, and purges for
 * it. If nothing is immovable, any blocks will do, so they are the oldest. */
static bool purge_window(km_move_context *context, const space_request *request)
{
    const km_reloc *heap = context->heap;
    const uint32_t *excluded_slot = get_id_slot(heap, request->id);
    uint32_t free_bytes = get_added_bytes(heap, request);
    if (!km_reloc_find_request_window(context, request, true, true)) {
        free_bytes = request->block_size;
        if (!can_relocate(heap, request) ||
            !km_reloc_find_request_window(context, request, false, true))
            return false;
    }
    if (heap->immovable_count == 0)
        purge_until_free(context, free_bytes, excluded_slot);
    else
        km_reloc_purge_range(context, free_bytes, excluded_slot);
    return true;
}

bool km_reloc_purge_for_request(km_move_context *context, const space_request *request)
{
    const km_reloc *heap = context->heap;
    const uint32_t size = request->block_size;
    if (heap->immovable_count == 0 &&
        should_compact_before_purging(heap, get_added_bytes(heap, request)))
        return km_reloc_collect_space(context, request, true);
    uint32_t budget = RUN_BASE_BUDGET +
                      RUN_BUDGET_PER_BYTE * (uint32_t)km_min(size, INT32_MAX / RUN_BUDGET_PER_BYTE);
    if (request->id == 0 && purge_best_run(context, size, &budget))
        return true;
    /* Speculation comes last, since it may move blocks into the only window. */
    if (km_reloc_collect_space(context, request, heap->immovable_count == 0))
        return true;
    const bool has_purged = purge_window(context, request);
    return km_reloc_collect_space(context, request, !has_purged || heap->immovable_count == 0);
}

/* Evicts cached blocks within context->budget, until a free block fits `block_size`; false if none
 * does. */
static bool evict_within_budget(km_move_context *context, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    for (disable_cache(heap); has_cache(heap) && context->budget >= WORK_TO_EVICT;
         yield_lock(context)) {
        context->budget -= WORK_TO_EVICT;
        km_reloc_evict_cached_block(heap);
        if (km_reloc_find_fitting_block(heap, block_size))
            return true;
    }
    return false;
}

/* Makes a free block of `block_size` within context->budget. */
static km_status collect_within_budget(km_move_context *context, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    if (evict_within_budget(context, block_size))
        return KM_OK;
    if (has_cache(heap))
        return KM_OVER_BUDGET;
    const bool may_purge = has_purgeable_blocks(heap);
    if (block_size > (may_purge ? get_area_size(heap) : get_free_bytes(heap)))
        return KM_FULL;
    if (should_compact_before_purging(heap, block_size) || !may_purge) {
        const uint32_t share = may_purge ? context->budget / 2 : context->budget;
        context->budget -= share;
        if (km_reloc_compact_from(context, km_reloc_find_largest_block(heap), block_size, share))
            return KM_OK;
    }
    if (purge_best_run(context, block_size, &context->budget))
        return KM_OK;
    (void)km_reloc_note_failure(heap, block_size, block_size); /* so that steps work toward it */
    return KM_OVER_BUDGET;
}

km_status km_reloc_find_space_within_budget(km_move_context *context, uint32_t block_size)
{
    const km_reloc *heap = context->heap;
    context->is_compacting = true;
    const bool has_handle = get_free_handle_count(heap) != 0;
    if (!has_handle && !has_purgeable_blocks(heap))
        return KM_OUT_OF_HANDLES;
    if (!km_reloc_find_fitting_block(heap, block_size)) {
        const km_status status =
            activate_move_context(context) ? collect_within_budget(context, block_size) : KM_BUSY;
        if (status != KM_OK)
            return status;
    }
    reloc_block oldest; /* A handle costs one more purge. */
    const bool must_purge = get_free_handle_count(heap) == 0 && activate_move_context(context) &&
                            km_reloc_read_oldest(context, &oldest);
    context->cursor = km_reloc_find_fitting_block(heap, block_size);
    if (must_purge && context->cursor) {
        if (context->cursor == oldest.start + oldest.size)
            context->cursor = get_coalesced_start(&oldest);
        km_reloc_purge_block(context->heap, &oldest);
    }
    /* Either is missing only if another context has taken it. */
    return context->cursor && get_free_handle_count(heap) != 0 ? KM_OK : KM_BUSY;
}

/* Collects the added bytes next to the block `id` with half of context->budget, if they are free.
 */
static bool collect_adjacent_within_budget(km_move_context *context, uint32_t id,
                                           uint32_t block_size)
{
    km_reloc *heap = context->heap;
    const space_request request = {block_size, id};
    if (has_cache(heap) || get_added_bytes(heap, &request) > get_free_bytes(heap))
        return false;
    km_growth growth;
    km_compactor compactor;
    init_growth(&growth, id, block_size);
    km_compactor_init(&compactor, context, get_area_start(heap), UNLIMITED, EVACUATE_NONE);
    compactor.work_limit = compactor.budget = compactor.bytes_left = context->budget / 2;
    context->budget -= context->budget / 2;
    return km_reloc_collect_adjacent(&compactor, &growth) == STOP_AT_TARGET;
}

/* Makes a free block to which the block `id` can move, without purging that block. */
static bool collect_destination_within_budget(km_move_context *context, uint32_t id,
                                              uint32_t block_size)
{
    km_reloc *heap = context->heap;
    reloc_block block;
    if (!km_reloc_read_id(heap, id, &block) || is_immovable(heap, &block))
        return false;
    const bool is_purgeable = (block.attributes & ATTRIBUTE_PURGEABLE) != 0;
    if (is_purgeable)
        km_reloc_change_purgeable(heap, &block, false);
    const km_status status = collect_within_budget(context, block_size);
    if (is_purgeable && km_reloc_read_id(heap, id, &block))
        km_reloc_change_purgeable(heap, &block, true);
    return status == KM_OK;
}

km_status km_reloc_grow_within_budget(km_move_context *context, uint32_t id, uint32_t block_size)
{
    const km_reloc *heap = context->heap;
    const space_request request = {block_size, id};
    if (block_size > get_area_size(heap) ||
        (!has_purgeable_blocks(heap) && get_added_bytes(heap, &request) > get_free_bytes(heap)))
        return KM_FULL;
    if (evict_within_budget(context, block_size) && can_relocate(heap, &request))
        return KM_OK;
    return collect_adjacent_within_budget(context, id, block_size) ||
                   collect_destination_within_budget(context, id, block_size)
               ? KM_OK
               : KM_OVER_BUDGET;
}

km_status km_reloc_compact_without_purging(km_move_context *context, uint32_t block_size)
{
    const km_reloc *heap = context->heap;
    const space_request request = {block_size, 0};
    context->is_compacting = true;
    while (get_free_handle_count(heap) != 0) {
        context->cursor = km_reloc_find_fitting_block(heap, block_size);
        if (context->cursor)
            return KM_OK;
        if (!activate_move_context(context))
            return KM_BUSY;
        if (has_cache(heap))
            drain_cache(context);
        else if (!km_reloc_collect_space(context, &request, true))
            return get_request_failure(heap, block_size);
    }
    return KM_OUT_OF_HANDLES;
}

/* A request fails only if every segment between immovable blocks has fewer free and purgeable bytes
 * than it needs. So each segment but one wastes under `max_block_size`, wherever blocks move. */
static bool does_batch_fit(km_move_context *context, const request_batch *batch)
{
    const km_reloc *heap = context->heap;
    uint32_t handle_count = get_free_handle_count(heap), bytes = 0;
    uint32_t segment_waste = 0, total_waste = 0, max_waste = 0;
    const uint64_t worst_size =
        batch->total_size + (uint64_t)heap->immovable_count * batch->max_block_size;
    for (context->cursor = get_area_start(heap);
         context->cursor != get_area_end(heap) &&
         (bytes < worst_size || handle_count < batch->block_count);
         yield_lock(context)) {
        reloc_block block;
        const range_kind kind = classify_range(heap, context->cursor, &block);
        context->cursor += block.size;
        bytes += kind == RANGE_FREE || kind == RANGE_PURGEABLE ? block.size : 0;
        handle_count += kind == RANGE_PURGEABLE;
        const uint32_t waste = (uint32_t)km_min(block.size, batch->max_block_size - segment_waste);
        total_waste += kind == RANGE_IMMOVABLE ? 0 : waste;
        segment_waste = kind == RANGE_IMMOVABLE ? 0 : segment_waste + waste;
        max_waste = (uint32_t)km_max(max_waste, segment_waste);
    }
    return handle_count >= batch->block_count && max_waste == batch->max_block_size &&
           bytes >= batch->total_size + total_waste - max_waste;
}

bool km_reloc_can_purge_for_batch(km_reloc *heap, const request_batch *batch)
{
    km_move_context context;
    begin_move_context(&context, heap);
    bool does_fit = false;
    if (has_purgeable_blocks(heap) && activate_move_context(&context)) {
        drain_cache(&context);
        does_fit = does_batch_fit(&context, batch);
    }
    (void)finish_move_context(&context, KM_OK, 0);
    return does_fit;
}
