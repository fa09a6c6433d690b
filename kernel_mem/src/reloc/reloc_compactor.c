#include "reloc_compactor.h"

void km_compactor_init(km_compactor *compactor, km_move_context *context, char *start,
                       uint32_t target_size, evacuation_mode mode)
{
    KM_ASSERT(!has_cache(context->heap));
    context->cursor = start;
    compactor->context = context;
    compactor->limit = get_area_end(context->heap);
    compactor->target_size = target_size;
    compactor->mode = mode;
    compactor->min_unplaceable_size = UNLIMITED;
    compactor->max_destination_size = UNLIMITED;
    compactor->work = 0;
    compactor->work_limit = compactor->budget = UNLIMITED;
    compactor->bytes_left = compactor->blocks_left = UNLIMITED;
}

/* Allocates space in a listed free block for the block at `start`; NULL if it should slide instead.
 * That includes when the choice is the free block right after it, which a slide coalesces. */
KM_INLINE char *allocate_destination(km_compactor *compactor, km_reloc *heap, const char *start,
                                     uint32_t block_size)
{
    if (block_size >= compactor->min_unplaceable_size || compactor->mode == EVACUATE_NONE)
        return NULL;
    char *destination = find_listed_block(heap, block_size);
    if (!destination || km_free_block_get_size(destination) > compactor->max_destination_size) {
        compactor->min_unplaceable_size = block_size;
        return NULL;
    }
    if (destination == start + block_size ||
        (compactor->mode == EVACUATE_DOWN && destination > start))
        return NULL;
    allocate_front(heap, destination, block_size);
    return destination;
}

/* km_reloc_move_block() for a plain block: nearly every block. */
KM_INLINE void move_plain_block(km_move_context *context, uint32_t *slot, char *from, char *to,
                                uint32_t block_size)
{
    const uint32_t id = get_header(from), capacity = block_size - KM_HEADER_BYTES;
    copy_unlocked(context, slot, to, from, capacity);
    set_header(to, id);
    *slot = encode_plain_block(context->heap, slot, to, block_size);
    mark_moved(from, block_size, to, block_size, to, km_guard_get_size(to, capacity));
}

/* Moves the block at `start` out of the way of the gap before it, which starts at `*gap`. Returns
 * the block's size, or 0 after setting `reason`. */
KM_INLINE uint32_t move_next_block(km_compactor *compactor, char **gap, char *start,
                                   stop_reason *reason)
{
    km_move_context *context = compactor->context;
    km_reloc *heap = context->heap;
    uint32_t *slot = get_id_slot(heap, get_header(start));
    const uint32_t granules = decode_pins_and_size(heap, *slot);
    const bool is_ordinary = granules - 1 < heap->size_marker - 1;
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): a build for speed reads both */
    uint32_t block_size = granules * KM_GRANULE, weight = block_size;
    reloc_block block;
    block.attributes = 0;
    if (!KM_PREFERS_SPEED || KM_UNLIKELY(!is_ordinary)) {
        km_reloc_read_block(heap, slot, &block);
        if (is_immovable(heap, &block)) {
            *reason = STOP_AT_IMMOVABLE_BLOCK;
            return 0;
        }
        block_size = block.size, weight = get_block_weight(&block);
        compactor->work += is_ordinary ? 0 : WORK_TO_MOVE_EXTENDED;
    }
    if (!is_within_budget(compactor, weight, reason))
        return 0;

    char *destination = allocate_destination(compactor, heap, start, block_size);
    charge_move(compactor, block_size, weight, destination ? WORK_TO_EVACUATE : WORK_TO_SLIDE);
    char *to = destination ? destination : *gap;
    if (destination)
        reserve_range(heap, destination, DESTINATION_SLOT);
    if (KM_LIKELY(block.attributes == 0))
        move_plain_block(context, slot, start, to, block_size);
    else
        (void)heap->extension->move_block(context, &block, to, block_size);
    *slot |= get_reserved_flags(heap, destination ? DESTINATION_SLOT : GAP_SLOT);
    if (!destination) {
        *gap += block_size;
        reserve_range(heap, *gap, GAP_SLOT);
    }
    return block_size;
}

/* Advances the free block at context->cursor upward. Meanwhile it is in no list and has no tags. */
static stop_reason advance_gap(km_compactor *compactor)
{
    km_move_context *context = compactor->context;
    km_reloc *heap = context->heap;
    char *gap = context->cursor, *next = gap + km_free_block_get_size(gap);
    km_reloc_list_current_block(heap);
    km_reloc_allocate_range(heap, gap, gap, km_free_block_get_size(gap));
    reserve_range(heap, gap, GAP_SLOT);
    stop_reason reason = STOP_AT_TARGET;
    while ((uint32_t)(next - gap) < compactor->target_size) {
        if (next >= compactor->limit || compactor->work >= compactor->work_limit) {
            reason = next >= compactor->limit ? STOP_AT_LIMIT : STOP_OUT_OF_BUDGET;
            break;
        }
        const uint32_t block_size = move_next_block(compactor, &gap, next, &reason);
        if (block_size == 0)
            break;
        next += block_size;
        const uint32_t header = get_header(next);
        if (!is_id(header)) {
            allocate_front(heap, next, header);
            next += header;
            compactor->work += WORK_TO_COALESCE;
        }
    }
    context->cursor = gap;
    km_reloc_release_space(heap, gap, (uint32_t)(next - gap), get_reserved_flags(heap, GAP_SLOT));
    /* Listed first, the gap is safe from small requests. If too small to list, it is found here. */
    if (km_free_block_get_size(context->cursor) < KM_MIN_LISTED_BLOCK_SIZE) {
        if (KM_LOCKS)
            km_reloc_list_current_block(heap);
        heap->current = context->cursor;
    }
    return reason;
}

/* Skips allocated blocks up to a free block, the limit or the end of the budget. A build for size
 * skips one, and leaves the loop to the caller. */
KM_INLINE void skip_blocks(km_compactor *compactor)
{
    km_move_context *context = compactor->context;
    do {
        reloc_block block;
        if (KM_PREFERS_SPEED)
            decode_block(context->heap, get_id_slot(context->heap, get_header(context->cursor)),
                         &block);
        else
            km_reloc_read_block_at(context->heap, context->cursor, &block);
        KM_ASSERT(block.start == context->cursor);
        context->cursor += block.size;
        compactor->work += WORK_TO_SKIP;
        yield_lock(context);
    } while (KM_PREFERS_SPEED && !is_free_block(context->cursor) &&
             context->cursor < compactor->limit && compactor->work < compactor->work_limit);
}

stop_reason km_compactor_advance(km_compactor *compactor)
{
    km_move_context *context = compactor->context;
    while (!is_free_block(context->cursor)) {
        if (context->cursor >= compactor->limit)
            return STOP_AT_LIMIT;
        if (compactor->work >= compactor->work_limit)
            return STOP_OUT_OF_BUDGET;
        skip_blocks(compactor);
    }
    return advance_gap(compactor);
}

void km_compactor_skip_immovable(km_compactor *compactor)
{
    km_move_context *context = compactor->context;
    reloc_block immovable_block;
    km_reloc_read_block_at(context->heap, context->cursor + km_free_block_get_size(context->cursor),
                           &immovable_block);
    context->cursor = immovable_block.start + immovable_block.size;
    compactor->work += WORK_TO_SKIP_IMMOVABLE;
    compactor->min_unplaceable_size = UNLIMITED; /* the gap left behind can take blocks now */
    yield_lock(context);
}

stop_reason km_compactor_run(km_compactor *compactor)
{
    for (;; km_compactor_skip_immovable(compactor)) {
        const stop_reason reason = km_compactor_advance(compactor);
        if (reason != STOP_AT_IMMOVABLE_BLOCK && reason != STOP_AT_OVERSIZE_BLOCK)
            return reason;
    }
}
