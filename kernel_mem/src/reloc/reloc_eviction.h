/* Choosing the blocks that a request purges. Nothing is purged before the request is known to fit.
 */
#ifndef KERNEL_MEM_RELOC_EVICTION_H
#define KERNEL_MEM_RELOC_EVICTION_H

#include "reloc_compacting.h"

typedef enum range_kind { RANGE_FREE, RANGE_PURGEABLE, RANGE_MOVABLE, RANGE_IMMOVABLE } range_kind;

/* Decodes the block at `start`; of a free block, only its size. */
KM_INLINE range_kind classify_range(const km_reloc *heap, const char *start, reloc_block *block)
{
    const uint32_t header = get_header(start);
    if (!is_id(header)) {
        block->size = header;
        return RANGE_FREE;
    }
    decode_block(heap, get_id_slot(heap, header), block);
    if (can_purge(heap, block))
        return RANGE_PURGEABLE;
    return is_immovable(heap, block) ? RANGE_IMMOVABLE : RANGE_MOVABLE;
}

/* yield_lock() in a walk that keeps its cursor in a register. Returns the cursor. */
KM_INLINE char *yield_lock_at_cursor(km_move_context *context, char *cursor)
{
    if (!KM_LOCKS)
        return cursor;
    context->cursor = cursor;
    yield_lock(context);
    return context->cursor;
}

/* Whether a request for `added_bytes` should compact before it purges. */
KM_INLINE bool should_compact_before_purging(const km_reloc *heap, uint32_t added_bytes)
{
    return get_free_bytes(heap) >= km_max(added_bytes, get_area_size(heap) / COMPACT_FIRST_DIVISOR);
}

/* Purges from context->window upward, excluding the block of `excluded_slot`, until the range holds
 * `free_bytes`. context->window stays on the range's first block. The move context is active. */
void km_reloc_purge_range(km_move_context *context, uint32_t free_bytes,
                          const uint32_t *excluded_slot);

/* km_reloc_collect_space() for a heap with purgeable blocks. */
bool km_reloc_purge_for_request(km_move_context *context, const space_request *request);

/* Space finders: one that keeps to context->budget, and one that only moves blocks. */
km_status km_reloc_find_space_within_budget(km_move_context *context, uint32_t block_size);
km_status km_reloc_compact_without_purging(km_move_context *context, uint32_t block_size);

/* A km_growth_compactor that keeps to context->budget. */
km_status km_reloc_grow_within_budget(km_move_context *context, uint32_t id, uint32_t block_size);

/* Several requests that must all succeed. */
typedef struct request_batch {
    uint32_t block_count, total_size, max_block_size;
} request_batch;

/* Whether the heap has purgeable blocks, and `_compacting` calls are certain to serve the batch. A
 * whole call, with its locking. At worst linear in the blocks. */
bool km_reloc_can_purge_for_batch(km_reloc *heap, const request_batch *batch);

#endif
