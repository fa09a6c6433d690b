/* Collecting free bytes next to a block, so that it grows by only the bytes that it adds. */
#ifndef KERNEL_MEM_RELOC_GROWTH_H
#define KERNEL_MEM_RELOC_GROWTH_H

#include "reloc_compactor.h"

/* The phases, in order. Each is skipped once the block can grow. */
enum {
    GROWTH_START,
    GROWTH_COLLECT_ABOVE, /* the compactor widens the first gap above the block */
    GROWTH_LOWER_GAP,     /* the blocks between them slide up, highest first */
    GROWTH_COLLECT_BELOW  /* the blocks below it slide down; the resize then does the same */
};

KM_INLINE void init_growth(km_growth *growth, uint32_t id, uint32_t block_size)
{
    growth->id = id;
    growth->block_size = block_size;
    growth->scan_distance = 0;
    growth->phase = GROWTH_START;
}

/* Continues `growth` from context->cursor, with a compactor in mode EVACUATE_NONE. Returns
 * STOP_AT_TARGET when the block can grow, STOP_OUT_OF_BUDGET if it is unfinished, and otherwise
 * STOP_AT_LIMIT. */
stop_reason km_reloc_collect_adjacent(km_compactor *compactor, km_growth *growth);

/* Slides blocks up across the gap at context->cursor until that is at `lower_limit`:
 * STOP_AT_TARGET.
 * `*scan_distance` starts at 0, and resumes the search for a block after STOP_OUT_OF_BUDGET. */
stop_reason km_reloc_lower_gap(km_compactor *compactor, const char *lower_limit,
                               uint32_t *scan_distance);

/* Moves every block that it can, so that a debug build exposes pointers that are kept too long. */
void km_reloc_shuffle(km_move_context *context);

#endif
