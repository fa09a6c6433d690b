/* The placement of fixed blocks: at the end of a free block that lies against the heap's end or
 * another fixed block, so that they collect at the top and leave the rest of the heap in one piece.
 */
#include "reloc_fixed.h"
#include "reloc_compactor.h"
#include "reloc_eviction.h"
#include "reloc_purge.h"

/* Whether a fixed block or the heap's end is at `start`, where an allocated block begins. A fixed
 * block that ends there splits no free space. */
KM_INLINE bool is_boundary(const km_reloc *heap, const char *start)
{
    const uint32_t id = get_header(start);
    const uint32_t index = get_id_index(heap, id);
    if (id == SENTINEL_ID)
        return true;
    return is_slot_live(heap, index) && !is_being_moved(heap, index) &&
           (decode_attributes(heap, get_slots(heap)[index]) & ATTRIBUTE_FIXED);
}

KM_INLINE bool ends_at_boundary(const km_reloc *heap, const char *free_block)
{
    return is_boundary(heap, free_block + km_free_block_get_size(free_block));
}

/* How good a free block is for a fixed block: at a boundary is best, and then higher is better. */
static uint32_t score_free_block(const km_reloc *heap, const char *free_block)
{
    return (uint32_t)(free_block - (const char *)heap) +
           (ends_at_boundary(heap, free_block) ? heap->end : 0);
}

typedef struct candidate {
    char *free_block;
    uint32_t score;
} candidate;

static void compare_candidate(const km_reloc *heap, char *free_block, uint32_t block_size,
                              candidate *best)
{
    if (!free_block || km_free_block_get_size(free_block) < block_size)
        return;
    const uint32_t score = score_free_block(heap, free_block);
    if (score > best->score)
        best->free_block = free_block, best->score = score;
}

/* The best free block for a fixed block among `fitting_block`, the heap's last block and up to
 * `remaining_count` others. */
static char *choose_high_block(const km_reloc *heap, char *fitting_block, uint32_t block_size,
                               uint32_t remaining_count)
{
    char *end = get_area_end(heap);
    if ((get_slots(heap)[SENTINEL_SLOT] & SLOT_PREVIOUS_FREE) &&
        km_free_block_get_size_before(end) >= block_size)
        return end - km_free_block_get_size_before(end);
    candidate best = {fitting_block, score_free_block(heap, fitting_block)};
    compare_candidate(heap, heap->current, block_size, &best);
    uint32_t size_class = km_get_size_class(block_size);
    do {
        char *block = km_free_lists_get_head(&heap->free_lists, size_class);
        for (; block && remaining_count != 0;
             block = km_free_block_get_next(block), remaining_count--)
            compare_candidate(heap, block, block_size, &best);
        size_class = km_free_lists_find_class_above(&heap->free_lists, size_class);
    } while (size_class != 0 && remaining_count != 0);
    return best.free_block;
}

/* `fitting_block` or the current free block, if one of them fits and is at a boundary; else NULL.
 */
KM_INLINE char *find_boundary_block(const km_reloc *heap, char *fitting_block, uint32_t block_size)
{
    if (ends_at_boundary(heap, fitting_block))
        return fitting_block;
    return does_current_block_fit(heap, block_size) && ends_at_boundary(heap, heap->current)
               ? heap->current
               : NULL;
}

/* Replaces the fitting free block at context->cursor with the best one. A heap with purgeable
 * blocks is usually full and gets a request for each miss, so it takes the first block at a
 * boundary. */
static void choose_fixed_destination(km_move_context *context, uint32_t block_size)
{
    const km_reloc *heap = context->heap;
    const bool can_purge_blocks = has_purgeable_blocks(heap);
    char *free_block =
        can_purge_blocks ? find_boundary_block(heap, context->cursor, block_size) : NULL;
    context->cursor = free_block
                          ? free_block
                          : choose_high_block(heap, context->cursor, block_size,
                                              can_purge_blocks ? FIXED_CANDIDATES_WITH_PURGING
                                                               : MAX_FIXED_CANDIDATES);
}

km_status km_reloc_find_high_space(km_move_context *context, uint32_t block_size)
{
    const km_status status = km_reloc_find_space(context, block_size);
    if (status == KM_OK)
        context->cursor =
            choose_high_block(context->heap, context->cursor, block_size, MAX_FIXED_CANDIDATES);
    return status;
}

km_status km_reloc_find_high_space_within_budget(km_move_context *context, uint32_t block_size)
{
    const km_status status = km_reloc_find_space_within_budget(context, block_size);
    if (status == KM_OK)
        context->cursor = choose_high_block(context->heap, context->cursor, block_size,
                                            FIXED_CANDIDATES_WITH_PURGING);
    return status;
}

/* Finds the highest segment between immovable blocks that has `block_size` free and purgeable
 * bytes, from `start` up to the fixed blocks at the heap's end. Only a search of the whole heap
 * enters those, if it has found none. Leaves the segment's start in context->window, and returns
 * those bytes; 0 if there is none. */
static uint32_t find_highest_segment(km_move_context *context, char *start, uint32_t block_size)
{
    const km_reloc *heap = context->heap;
    const bool is_exhaustive = start == get_area_start(heap);
    const uint32_t run_limit = is_exhaustive ? FIXED_REGION_BLOCK_COUNT : HINTED_REGION_BLOCK_COUNT;
    uint32_t best_bytes = 0, bytes = 0, immovable_run = 0;
    context->trail = start;
    for (char *cursor = start; cursor != get_area_end(heap);
         cursor = yield_lock_at_cursor(context, cursor)) {
        reloc_block block;
        const range_kind kind = classify_range(heap, cursor, &block);
        cursor += block.size;
        if (kind == RANGE_IMMOVABLE) {
            if (++immovable_run >= run_limit && (best_bytes != 0 || !is_exhaustive))
                break;
            context->trail = cursor;
            bytes = 0;
        } else if (kind != RANGE_MOVABLE) {
            bytes += block.size;
            if (bytes >= block_size) {
                context->window = context->trail;
                best_bytes = bytes, immovable_run = 0;
            }
        }
    }
    return best_bytes;
}

/* Leaves in context->window the start of the last blocks of the highest segment that can hold
 * `block_size`; false if there is no such segment. An allocated block has no footer, so the search
 * can only go upward. It starts at `boundary_hint` if it can, and renews that. */
static bool find_boundary_range(km_move_context *context, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    reloc_block block;
    uint32_t bytes = km_reloc_read_slot(heap, get_id_index(heap, heap->boundary_hint), &block)
                         ? find_highest_segment(context, block.start, block_size)
                         : 0;
    if (bytes == 0)
        bytes = find_highest_segment(context, get_area_start(heap), block_size);
    if (bytes == 0)
        return false;
    const uint32_t hint_distance = block_size + get_area_size(heap) / BOUNDARY_HINT_DIVISOR;
    char *cursor = context->window;
    for (; cursor != get_area_end(heap);
         cursor = yield_lock_at_cursor(context, cursor + block.size)) {
        const range_kind kind = classify_range(heap, cursor, &block);
        const uint32_t dropped_bytes =
            kind == RANGE_FREE || kind == RANGE_PURGEABLE ? block.size : 0;
        if (bytes < block_size + dropped_bytes)
            break;
        if (kind != RANGE_FREE && bytes >= hint_distance && !heap->continue_growth)
            heap->boundary_hint = get_header(cursor);
        bytes -= dropped_bytes;
    }
    context->window = cursor;
    return true;
}

/* Moves the purgeable blocks of the `block_size` bytes from context->window to the free block at
 * context->trail, for as long as that lies below them and can hold one. */
static void evacuate_range(km_move_context *context, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    while (context->trail < context->window) {
        const uint32_t gap_size = get_free_size(context->window);
        char *destination = context->trail, *start = context->window + gap_size;
        reloc_block block;
        if (gap_size >= block_size || start == get_area_end(heap) ||
            classify_range(heap, start, &block) != RANGE_PURGEABLE || is_immovable(heap, &block) ||
            get_free_size(destination) < block.size)
            return;
        km_reloc_allocate_range(heap, destination, destination, block.size);
        context->window = get_coalesced_start(&block);
        context->trail += block.size;
        context->moved_bytes += block.size;
        km_reloc_relocate_block(context, &block, destination, block.size);
        yield_lock(context);
    }
}

/* Clears the range that find_boundary_range() chooses; false if there is none. It is chosen by
 * address, so its blocks may be recent ones: they move if the heap has a free block as large. */
static bool purge_below_boundary(km_move_context *context, uint32_t block_size)
{
    if (!find_boundary_range(context, block_size))
        return false;
    context->trail = km_reloc_find_fitting_block(context->heap, block_size);
    if (context->trail)
        evacuate_range(context, block_size);
    km_reloc_purge_range(context, block_size, NULL);
    return true;
}

/* Advances the first free block from `start` up to whatever cannot move. Returns whether it then
 * fits, at context->cursor. */
static bool slide_free_block_up(km_move_context *context, char *start, uint32_t block_size)
{
    km_compactor compactor;
    km_compactor_init(&compactor, context, start, UNLIMITED, EVACUATE_NONE);
    (void)km_compactor_advance(&compactor);
    return get_free_size(context->cursor) >= block_size;
}

/* Leaves a free block of `block_size` at context->cursor, against an immovable block or the heap's
 * end unless another context is moving blocks. */
static km_status collect_high_space(km_move_context *context, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    char *fitting_block = context->cursor = km_reloc_find_fitting_block(heap, block_size);
    if (fitting_block) {
        choose_fixed_destination(context, block_size);
        if (ends_at_boundary(heap, context->cursor))
            return KM_OK;
    }
    if (!activate_move_context(context))
        return fitting_block ? KM_OK : KM_BUSY;
    yield_lock(context); /* so that each search for a candidate has its own critical section */
    drain_cache(context);
    const bool prefers_purging =
        has_purgeable_blocks(heap) && !should_compact_before_purging(heap, block_size);
    if (prefers_purging && purge_below_boundary(context, block_size) &&
        slide_free_block_up(context, context->window, block_size))
        return KM_OK;
    const space_request request = {block_size, 0};
    yield_lock(context);
    while (!(context->cursor = km_reloc_find_fitting_block(heap, block_size))) {
        if (!km_reloc_satisfy_request(context, &request))
            return get_request_failure(heap, block_size);
    }
    choose_fixed_destination(context, block_size);
    (void)slide_free_block_up(context, context->cursor, block_size); /* which never shrinks it */
    return KM_OK;
}

/* Makes `free_block` the current one, unless that is as large and at a boundary. What a request of
 * `block_size` leaves of it then serves the next fixed block, and large requests take it last. */
KM_INLINE void prefer_for_fixed_blocks(km_reloc *heap, char *free_block, uint32_t block_size)
{
    const uint32_t size = km_free_block_get_size(free_block);
    if (free_block == heap->current || size < 2 * block_size + KM_MIN_LISTED_BLOCK_SIZE ||
        (does_current_block_fit(heap, size) && ends_at_boundary(heap, heap->current)))
        return;
    km_reloc_list_current_block(heap);
    km_free_lists_remove(&heap->free_lists, free_block, size);
    heap->current = free_block;
}

char *km_reloc_choose_boundary_block(km_reloc *heap, uint32_t block_size)
{
    char *free_block = km_reloc_find_fitting_block(heap, block_size);
    if (free_block && !has_purgeable_blocks(heap)) {
        free_block = choose_high_block(heap, free_block, block_size, MAX_FIXED_CANDIDATES);
        return ends_at_boundary(heap, free_block) ? free_block : NULL;
    }
    if (free_block)
        free_block = find_boundary_block(heap, free_block, block_size);
    if (free_block)
        prefer_for_fixed_blocks(heap, free_block, block_size);
    return free_block;
}

km_status km_reloc_compact_for_high_space(km_move_context *context, uint32_t block_size)
{
    const km_reloc *heap = context->heap;
    context->is_compacting = true;
    km_status status = get_free_handle_count(heap) != 0
                           ? KM_OK
                           : km_reloc_compact_for_request(context, block_size);
    if (status == KM_OK)
        status = collect_high_space(context, block_size);
    if (status == KM_OK && has_purgeable_blocks(heap))
        prefer_for_fixed_blocks(context->heap, context->cursor, block_size);
    /* Another context may have taken the last handle. */
    const bool lacks_handle = KM_LOCKS && status == KM_OK && get_free_handle_count(heap) == 0;
    return lacks_handle ? km_reloc_compact_for_request(context, block_size) : status;
}

/* Moves `block` to the end of the free block at context->cursor. */
static void move_to_free_block_end(km_move_context *context, reloc_block *block)
{
    km_reloc *heap = context->heap;
    char *free_block = context->cursor, *from = block->start;
    char *to = free_block + km_free_block_get_size(free_block) - block->size;
    km_reloc_allocate_range(heap, free_block, to, block->size);
    reserve_range(heap, to, DESTINATION_SLOT);
    if (KM_LOCKS && to != free_block)
        get_slots(heap)[DESTINATION_SLOT] |= SLOT_PREVIOUS_FREE;
    const bool was_previous_free = km_reloc_move_block(context, block, to, block->size);
    if (KM_LOCKS)
        *block->slot |= get_reserved_flags(heap, DESTINATION_SLOT);
    else if (to != free_block)
        *block->slot |= SLOT_PREVIOUS_FREE;
    km_reloc_release_space(heap, from, block->size, was_previous_free);
    context->moved_bytes += block->size;
}

static km_status move_beside_fixed(km_move_context *context, km_handle handle)
{
    km_reloc *heap = context->heap;
    reloc_block block;
    km_status status = km_reloc_find_block(heap, handle, &block);
    if (status != KM_OK || is_immovable(heap, &block))
        return status != KM_OK ? status : KM_PINNED;
    if (!is_free_block(block.start + block.size) && is_boundary(heap, block.start + block.size))
        return KM_OK;
    if (!activate_move_context(context))
        return KM_BUSY;
    km_base_record_event(&heap->directory.base, KM_EVENT_MOVE_HIGH, get_header(block.start), 0, 0);
    const uint32_t block_size = block.size;
    const bool is_purgeable = (block.attributes & ATTRIBUTE_PURGEABLE) != 0;
    if (is_purgeable) /* It must not be purged for its own request. */
        km_reloc_change_purgeable(heap, &block, false);
    drain_cache(context);
    status = collect_high_space(context, block_size);
    /* Meanwhile another context may have freed, resized or pinned it. */
    if (km_reloc_find_block(heap, handle, &block) != KM_OK)
        return KM_STALE_HANDLE;
    if (is_purgeable)
        km_reloc_change_purgeable(heap, &block, true);
    if (status != KM_OK || block.size > block_size || is_pinned(heap, &block))
        return status != KM_OK ? status : KM_BUSY;
    move_to_free_block_end(context, &block);
    return KM_OK;
}

km_status km_reloc_move_beside_fixed_compacting(km_reloc *heap, km_handle block)
{
    km_move_context context;
    begin_move_context(&context, heap);
    return finish_move_context(&context, move_beside_fixed(&context, block), (uintptr_t)block.bits);
}
