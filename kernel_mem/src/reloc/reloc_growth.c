#include "reloc_growth.h"

/* Finds the block that ends at context->cursor. Allocated blocks have no footer, so it scans down
 * for a header. Data may look like one, but the slot that it names then disagrees. */
static bool find_predecessor(km_compactor *compactor, const char *lower_limit,
                             uint32_t *scan_distance, reloc_block *block)
{
    km_move_context *context = compactor->context;
    const km_reloc *heap = context->heap;
    for (; compactor->work < compactor->work_limit; yield_lock(context)) {
        if (context->cursor <= lower_limit || !is_free_block(context->cursor))
            return false;
        /* Other calls may have changed the blocks since the scan began. */
        *scan_distance = *scan_distance % (uint32_t)(context->cursor - lower_limit) + KM_GRANULE;
        compactor->work += WORK_TO_PROBE;
        const char *payload = context->cursor - *scan_distance;
        const uint32_t header = get_header(payload), index = get_id_index(heap, header);
        if (is_id(header) && decode_payload(heap, get_slots(heap)[index]) == payload &&
            km_reloc_read_slot(heap, index, block)) {
            *scan_distance = 0;
            if (block->start + block->size == context->cursor)
                return true;
        }
    }
    return false;
}

/* Exchanges `block` with the gap after it, which may then coalesce with a lower free block. */
static void slide_block_up(km_move_context *context, reloc_block *block)
{
    char *start = block->start, *gap = context->cursor;
    const uint32_t gap_size = km_free_block_get_size(gap);
    km_reloc_allocate_range(context->heap, gap, gap, gap_size);
    const bool was_previous_free =
        km_reloc_move_block(context, block, start + gap_size, block->size);
    context->cursor = start - (was_previous_free ? km_free_block_get_size_before(start) : 0);
    km_reloc_release_space(context->heap, start, gap_size, was_previous_free);
    KM_ASSERT(get_free_size(context->cursor) >= gap_size);
}

stop_reason km_reloc_lower_gap(km_compactor *compactor, const char *lower_limit,
                               uint32_t *scan_distance)
{
    km_move_context *context = compactor->context;
    reloc_block block;
    while (find_predecessor(compactor, lower_limit, scan_distance, &block)) {
        if (is_immovable(context->heap, &block))
            return STOP_AT_IMMOVABLE_BLOCK;
        const uint32_t weight = get_block_weight(&block);
        stop_reason reason = STOP_AT_TARGET;
        if (!is_within_budget(compactor, weight, &reason))
            return reason;
        charge_move(compactor, block.size, weight, WORK_TO_RAISE);
        slide_block_up(context, &block);
    }
    return compactor->work < compactor->work_limit ? STOP_AT_TARGET : STOP_OUT_OF_BUDGET;
}

/* Runs the current phase for `block`, which needs `size_after` free bytes after it. */
static stop_reason run_phase(km_compactor *compactor, km_growth *growth, const reloc_block *block,
                             uint32_t size_after)
{
    const char *block_end = block->start + block->size;
    if (growth->phase == GROWTH_COLLECT_ABOVE) {
        compactor->target_size = size_after;
        return km_compactor_advance(compactor);
    }
    if (growth->phase == GROWTH_LOWER_GAP) {
        uint32_t scan_distance = growth->scan_distance;
        const stop_reason reason = km_reloc_lower_gap(compactor, block_end, &scan_distance);
        growth->scan_distance = scan_distance & ((UINT32_C(1) << 30) - 1);
        return reason;
    }
    compactor->target_size = UNLIMITED;
    compactor->limit = block->start;
    return km_compactor_run(compactor);
}

stop_reason km_reloc_collect_adjacent(km_compactor *compactor, km_growth *growth)
{
    km_move_context *context = compactor->context;
    const km_reloc *heap = context->heap;
    for (bool is_last_phase_done = false;;) {
        reloc_block block;
        if (!km_reloc_read_id(heap, growth->id, &block))
            return STOP_AT_LIMIT;
        const bool can_move = !is_immovable(heap, &block);
        const uint32_t size_so_far = block.size + (can_move ? get_free_size_before(&block) : 0);
        if (size_so_far + get_free_size_after(&block) >= growth->block_size)
            return STOP_AT_TARGET;
        if (is_last_phase_done || (growth->phase == GROWTH_COLLECT_BELOW && !can_move))
            return STOP_AT_LIMIT;

        /* A step's cursor is lost when its block is freed, which restarts the work. */
        const bool is_cursor_above = context->cursor > block.start;
        if (growth->phase == GROWTH_START ||
            is_cursor_above == (growth->phase == GROWTH_COLLECT_BELOW)) {
            growth->phase = GROWTH_COLLECT_ABOVE;
            context->cursor = block.start + block.size;
        }
        if (run_phase(compactor, growth, &block, growth->block_size - size_so_far) ==
            STOP_OUT_OF_BUDGET)
            return STOP_OUT_OF_BUDGET;
        is_last_phase_done = growth->phase == GROWTH_COLLECT_BELOW;
        if (!is_last_phase_done) {
            growth->phase++;
            if (growth->phase == GROWTH_COLLECT_BELOW)
                context->cursor = get_area_start(heap);
        }
    }
}
