/* The LRU list: a circular doubly linked list of the unpinned purgeable blocks, least recently used
 * first. Its links are slot indexes, so a move leaves it valid.
 *
 * While a context is moving blocks, no other changes the list. A block that is pinned meanwhile
 * stays in it until a purge reaches it; one that is unpinned sets `has_unlisted_blocks`, and the
 * next purge searches the slots for it. */
#ifndef KERNEL_MEM_RELOC_PURGE_H
#define KERNEL_MEM_RELOC_PURGE_H

#include "reloc_space.h"

/* The offsets in a block's LRU node. NODE_NEWER holds 0 while the block is not in the list, and
 * NODE_LAST_USE the heap's `use_clock` at its last use. */
typedef enum lru_field { NODE_LAST_USE = 0, NODE_OLDER = 4, NODE_NEWER = 8 } lru_field;
_Static_assert(NODE_NEWER + sizeof(uint32_t) == LRU_NODE_BYTES, "the fields must fill the node");

KM_INLINE char *get_lru_node_at(char *payload, uint32_t attributes)
{
    return payload - get_lru_node_offset(attributes) - LRU_NODE_BYTES;
}

KM_INLINE char *get_block_node(const reloc_block *block)
{
    return get_lru_node_at(block->payload, block->attributes);
}

KM_INLINE char *get_table_node(const km_reloc_table *table, uint32_t index)
{
    char *payload = decode_table_payload(table, table->slots[index]);
    return get_lru_node_at(payload, km_word_load(payload - FIELD_ATTRIBUTES));
}

KM_INLINE char *get_lru_node(const km_reloc *heap, uint32_t index)
{
    return get_table_node(km_reloc_get_table(&heap->directory), index);
}

KM_INLINE uint32_t get_lru_neighbour(const km_reloc *heap, uint32_t index, lru_field link)
{
    return km_word_load(get_lru_node(heap, index) + link);
}

KM_INLINE bool is_in_lru_list(const char *node)
{
    return km_word_load(node + NODE_NEWER) != 0;
}

/* The uses of other blocks since that of `node`. It wraps, which only misleads one choice. */
KM_INLINE uint32_t get_age(const km_reloc *heap, const char *node)
{
    return heap->use_clock - km_word_load(node + NODE_LAST_USE);
}

KM_INLINE bool may_have_unlisted_blocks(const km_reloc *heap)
{
#if KM_LOCKS
    return heap->has_unlisted_blocks;
#else
    return (void)heap, false;
#endif
}

/* Whether a step should purge. It frees more than the reserve, since steps leave part of the free
 * bytes uncollected. */
KM_INLINE bool is_reserve_unmet(const km_reloc *heap)
{
    return get_free_bytes(heap) < heap->reserve + heap->reserve / (UNCOLLECTED_DIVISOR - 1) &&
           has_purgeable_blocks(heap) && km_reloc_get_largest_size(heap) < heap->reserve;
}

/* `target_size`, raised so that it covers the reserve after one step's decay. */
KM_INLINE uint32_t get_target_with_reserve(const km_reloc *heap)
{
    return (uint32_t)km_max(heap->target_size,
                            heap->reserve + heap->reserve / (TARGET_DECAY_DIVISOR - 1));
}

/* These take constant time. `node` is that of the block in slot `index`. The first makes the block
 * the most recently used, whether or not it is in the list, and the second removes it if it is. */
void km_reloc_lru_mark_used(km_reloc *heap, uint32_t index, char *node);
void km_reloc_lru_remove(km_reloc *heap, uint32_t index, char *node);
void km_reloc_lru_note_pin_change(km_reloc *heap, uint32_t index);

/* Counts a use of the live block in slot `index`, if it is purgeable; returns whether it is. */
KM_INLINE bool note_use(km_reloc *heap, uint32_t index, char *payload)
{
    const uint32_t word = get_slots(heap)[index];
    if (decode_size_field(heap, word) != heap->size_marker)
        return false;
    const uint32_t attributes = km_word_load(payload - FIELD_ATTRIBUTES);
    if ((attributes & ATTRIBUTE_PURGEABLE) == 0)
        return false;
    km_base_record_event(&heap->directory.base, KM_EVENT_USE, get_header(payload), 0, 0);
    if (decode_pins(heap, word) == 0 && !get_active_move_context(heap))
        km_reloc_lru_mark_used(heap, index, get_lru_node_at(payload, attributes));
    return true;
}

/* Sets or clears ATTRIBUTE_PURGEABLE on a block with an LRU node. No other context is moving
 * blocks. */
void km_reloc_change_purgeable(km_reloc *heap, reloc_block *block, bool is_purgeable);

/* ---- These need an active move context ---- */

/* Decodes the least recently used unpinned block; false if there is none. */
bool km_reloc_read_oldest(km_move_context *context, reloc_block *block);

/* Tells the callback and the listener, and frees `block`. */
void km_reloc_purge_block(km_reloc *heap, const reloc_block *block);

/* Purges the least recently used block; returns its size, or 0 if there is none. */
uint32_t km_reloc_purge_oldest(km_move_context *context);

/* A step's purging, within half of `budget` but for the first block. It also raises the step's
 * target to the reserve. Returns the budget that is left for compaction. */
uint32_t km_reloc_keep_reserve(km_move_context *context, uint32_t budget);

#endif
