/* The compactor, which all compaction uses. It advances a free block, the gap, up the heap. The
 * block after the gap is evacuated to another free block if one fits, which widens the gap, and
 * otherwise slides below it. Each free block that the gap reaches coalesces with it. */
#ifndef KERNEL_MEM_RELOC_COMPACTOR_H
#define KERNEL_MEM_RELOC_COMPACTOR_H

#include "reloc_move.h"
#include <kernel_mem/tracked.h>

#define UNLIMITED UINT32_MAX

/* Where the block after the gap may go, if not just below it. */
typedef enum evacuation_mode { EVACUATE_NONE, EVACUATE_DOWN, EVACUATE_ANYWHERE } evacuation_mode;

/* It works from context->cursor to `limit`. */
struct km_compactor {
    km_move_context *context;
    const char *limit;
    uint32_t target_size; /* the size of gap that ends the work */
    evacuation_mode mode;
    uint32_t min_unplaceable_size; /* no other free block fits it, so none is sought */
    uint32_t max_destination_size; /* a larger free block is not split */
    uint32_t work, work_limit;
    uint32_t budget, bytes_left, blocks_left;
};

/* Why the compactor stopped. The gap, if there is one, is then a free block at context->cursor. */
typedef enum stop_reason {
    STOP_AT_TARGET, /* allocation will find the gap */
    STOP_AT_LIMIT,
    STOP_AT_IMMOVABLE_BLOCK,
    STOP_AT_OVERSIZE_BLOCK,
    STOP_OUT_OF_BUDGET
} stop_reason;

/* Initialises a compactor with no budget, from `start` to the heap's end. The move context is
 * active, and there is no cache. */
void km_compactor_init(km_compactor *compactor, km_move_context *context, char *start,
                       uint32_t target_size, evacuation_mode mode);

stop_reason km_compactor_advance(km_compactor *compactor);

/* Leaves the gap behind, and the block after it. */
void km_compactor_skip_immovable(km_compactor *compactor);

/* Advances, skipping immovable blocks, until it stops for another reason. */
stop_reason km_compactor_run(km_compactor *compactor);

/* What moving `block` takes from a budget. */
KM_INLINE uint32_t get_block_weight(const reloc_block *block)
{
    if (KM_LIKELY((block->attributes & ATTRIBUTE_TRACKABLE) == 0))
        return block->size;
    return block->size + km_word_load(block->payload - FIELD_POINTER_COUNT) * KM_TRACKED_COST;
}

/* Whether a block of `weight` may move now. If not, sets `reason`. */
KM_INLINE bool is_within_budget(const km_compactor *compactor, uint32_t weight, stop_reason *reason)
{
    if (KM_LIKELY(weight <= compactor->bytes_left && compactor->blocks_left != 0))
        return true;
    *reason = weight > compactor->budget ? STOP_AT_OVERSIZE_BLOCK : STOP_OUT_OF_BUDGET;
    return false;
}

KM_INLINE void charge_move(km_compactor *compactor, uint32_t block_size, uint32_t weight,
                           uint32_t work)
{
    compactor->context->moved_bytes += block_size;
    compactor->bytes_left -= weight;
    compactor->blocks_left--;
    compactor->work += work + block_size / BYTES_COPIED_PER_WORK + (weight - block_size);
}

#endif
