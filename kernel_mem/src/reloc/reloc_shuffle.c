/* The debug build's compactor. In each segment between immovable blocks it packs the blocks toward
 * the end that they are not at, so all of them move and the free bytes still coalesce. */
#include "reloc_growth.h"

#if KM_DEBUG

typedef struct segment {
    char *first_free; /* NULL if it has no free block */
    char *end;        /* an immovable block, or the sentinel */
    bool is_last_free;
} segment;

static void scan_segment(const km_reloc *heap, char *start, segment *result)
{
    result->first_free = NULL;
    result->is_last_free = false;
    for (reloc_block block; start != get_area_end(heap); start += block.size) {
        if (is_free_block(start)) {
            block.size = km_free_block_get_size(start);
            result->first_free = result->first_free ? result->first_free : start;
        } else if (km_reloc_read_block_at(heap, start, &block), is_immovable(heap, &block)) {
            break;
        }
        result->is_last_free = is_free_block(start);
    }
    result->end = start;
}

/* Moves the blocks from context->window up to `end` into the free block at context->cursor. */
static void evacuate_leading_blocks(km_move_context *context, const char *end)
{
    km_reloc *heap = context->heap;
    for (;;) {
        char *destination = context->cursor;
        const char *first = context->window + get_free_size(context->window);
        if (first >= end || !is_free_block(destination))
            return;
        reloc_block block;
        km_reloc_read_block_at(heap, first, &block);
        if (is_immovable(heap, &block) || block.size > km_free_block_get_size(destination))
            return;
        km_reloc_allocate_range(heap, destination, destination, block.size);
        context->cursor = destination + block.size;
        km_reloc_relocate_block(context, &block, destination, block.size);
    }
}

/* Sliding down moves every block but those before the first free block. They then slide up with all
 * the rest, unless that would put the last blocks back where they were. */
static void shuffle_segment(km_move_context *context, const segment *range)
{
    km_compactor compactor;
    char *start = context->window = context->cursor;
    km_compactor_init(&compactor, context, range->first_free, UNLIMITED, EVACUATE_NONE);
    compactor.limit = range->end;
    (void)km_compactor_advance(&compactor);
    uint32_t scan_distance = 0;
    if (range->first_free != start && range->is_last_free)
        (void)km_reloc_lower_gap(&compactor, start, &scan_distance);
    else
        evacuate_leading_blocks(context, range->first_free);
}

void km_reloc_shuffle(km_move_context *context)
{
    const km_reloc *heap = context->heap;
    for (context->cursor = get_area_start(heap);;) {
        segment range;
        scan_segment(heap, context->cursor, &range);
        if (range.first_free)
            shuffle_segment(context, &range);
        scan_segment(heap, context->cursor, &range);
        if (range.end == get_area_end(heap))
            break;
        reloc_block immovable;
        km_reloc_read_block_at(heap, range.end, &immovable);
        context->cursor = range.end + immovable.size;
    }
    context->moved_bytes = 0;
}

#endif
