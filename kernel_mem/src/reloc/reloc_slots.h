/* The handle table's free list: issuing handles, and advancing and retiring generations.
 *
 * `first_free_id` is the ID with which the first free slot will be issued, and each free slot holds
 * the next one's. With 64-bit handles the list is a stack, and a slot retires after some 2^47 /
 * slot_count uses. With 32-bit handles it is a queue, so that all slots use their generations
 * evenly.
 *
 * Generations start at a hash of the heap's address, so only a retirement may affect placement.
 *
 * Spare slots replace those that retire. The last spare stays, so the list is never empty once a
 * call has returned. Everything inline here takes constant time. */
#ifndef KERNEL_MEM_RELOC_SLOTS_H
#define KERNEL_MEM_RELOC_SLOTS_H

#include "reloc_layout.h"

/* A live slot's counter is even, from 2 to LAST_COUNTER. A free slot's is the
 * complement of its last, so that no near miss of a stale handle matches it. LAST_COUNTER fits an
 * immediate operand. */
enum { LAST_COUNTER = 0xFF00, UNUSED_COUNTER = 0xFFFF };

#define END_OF_SLOT_LIST ((uint32_t)SENTINEL_ID)

KM_INLINE uint32_t get_slot_count_for(uint32_t max_blocks)
{
    return FIRST_SLOT + max_blocks + max_blocks / BLOCKS_PER_SPARE_SLOT + MIN_SPARE_SLOTS;
}

KM_INLINE uint32_t get_spare_count(const km_reloc *heap)
{
    const uint32_t scaled_count = heap->directory.slot_count - FIRST_SLOT - MIN_SPARE_SLOTS;
    return scaled_count / (BLOCKS_PER_SPARE_SLOT + 1) + MIN_SPARE_SLOTS;
}

/* The spare slots that have not replaced a retired one; at least 1. */
KM_INLINE uint32_t get_unused_spare_count(const km_reloc *heap)
{
    const uint32_t spare_count = get_spare_count(heap);
    return spare_count - (uint32_t)km_min(heap->retired_count, spare_count - 1);
}

KM_INLINE uint32_t get_live_count(const km_reloc *heap)
{
    return heap->directory.slot_count - FIRST_SLOT - get_free_handle_count(heap) -
           get_unused_spare_count(heap) - heap->retired_count;
}

/* Makes slot `index` live, and returns the handle for `id`. */
KM_INLINE km_handle_bits issue_handle(const km_reloc *heap, uint32_t id, uint32_t index)
{
#if KM_HANDLES_64
    uint16_t *counter = &heap->directory.counters[index];
    KM_ASSERT(*counter % 2 != 0 && *counter > (LAST_COUNTER ^ 0xFFFF));
    const uint32_t next_counter = 0xFFFF + 2 - (uint32_t)*counter;
    *counter = (uint16_t)next_counter;
    return (uint64_t)id << 32 | next_counter;
#else
    return (void)heap, (void)index, id;
#endif
}

/* Makes the handle of slot `index` stale. `counter` is its counter, and not LAST_COUNTER. */
KM_INLINE void invalidate_counter(const km_reloc *heap, uint32_t index, uint32_t counter)
{
    heap->directory.counters[index] = (uint16_t)~counter;
}

/* Removes the first free slot, which holds `next_free_id`, from the list. */
KM_INLINE void pop_free_slot(km_reloc *heap, uint32_t next_free_id)
{
    KM_ASSERT(heap->first_free_id != END_OF_SLOT_LIST);
    heap->first_free_id = next_free_id;
#if !KM_HANDLES_64
    heap->unissued_count--;
#endif
}

/* Adds slot `index` to the list, to be issued with `id`. */
KM_INLINE void push_free_slot(km_reloc *heap, uint32_t index, uint32_t id)
{
    uint32_t *slots = get_slots(heap);
#if KM_HANDLES_64
    slots[index] = heap->first_free_id;
    heap->first_free_id = id;
#else
    slots[heap->last_free_index] = id;
    slots[index] = END_OF_SLOT_LIST;
    heap->last_free_index = index;
#endif
}

/* Returns the ID that replaces `id` in slot `index`, or 0 if `id` is the slot's last. */
uint32_t km_reloc_renew_id(km_reloc *heap, uint32_t index, uint32_t id);

/* Frees slot `index` with the ID after `id`, or retires it if `id` was its last. */
void km_reloc_advance_id(km_reloc *heap, uint32_t index, uint32_t id);

/* Frees the slot of a live block, whose handle becomes stale. The caller has counted it as free. */
KM_INLINE void release_slot(km_reloc *heap, uint32_t index, uint32_t id)
{
    const uint32_t counter = KM_HANDLES_64 ? heap->directory.counters[index] : LAST_COUNTER;
    if (KM_LIKELY(counter != LAST_COUNTER)) {
        invalidate_counter(heap, index, counter);
        push_free_slot(heap, index, id);
    } else {
        km_reloc_advance_id(heap, index, id);
    }
}

/* Rebuilds the list from every slot that is not live, each at its first generation, and returns
 * its length. Linear in the slots. */
uint32_t km_reloc_reset_free_slots(km_reloc *heap);

#endif
