/* The space finders for a fixed block. */
#ifndef KERNEL_MEM_RELOC_FIXED_H
#define KERNEL_MEM_RELOC_FIXED_H

#include "reloc_alloc.h"

/* One that moves nothing, one that keeps to context->budget, and one that uses every means. */
km_status km_reloc_find_high_space(km_move_context *context, uint32_t block_size);
km_status km_reloc_find_high_space_within_budget(km_move_context *context, uint32_t block_size);
km_status km_reloc_compact_for_high_space(km_move_context *context, uint32_t block_size);

/* What the last of those chooses, if that is an existing free block; NULL otherwise. It moves
 * nothing. The caller allocates from the result. */
char *km_reloc_choose_boundary_block(km_reloc *heap, uint32_t block_size);

#endif
