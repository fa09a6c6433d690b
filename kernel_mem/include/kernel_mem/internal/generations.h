/* Generational indices with a FIFO free list, for 32-bit handles.
 *
 *    31                                      0
 *   +------+------------+----------+---------+
 *   | ones | generation | constant |  index  |     a slot ID
 *   +------+------------+----------+---------+
 *
 * A slot ID identifies one allocation of one slot. Leading ones fill whatever the other fields
 * leave, so the addition that steps past the last generation carries out; that slot retires, so
 * that no slot ID is issued twice.
 *
 * The owner has a table with a word a slot, and uses the words of live slots as it likes. A free
 * slot's word is its next slot ID, with the next free slot's index in place of its own. */
#ifndef KERNEL_MEM_GENERATIONS_H
#define KERNEL_MEM_GENERATIONS_H

#include <kernel_mem/internal/port.h>

KM_BEGIN_C

typedef struct km_slot_list {
    uint32_t first, last; /* meaningless while the list is empty */
} km_slot_list;

typedef struct km_generations {
    uint32_t index_mask;
    uint32_t step; /* one generation */
    /* Running totals, which wrap. Their difference is the number of free slots. */
    uint32_t dequeue_count, enqueue_count;
    km_slot_list free;
    uint32_t last_retired, retired; /* a stack through the table, and its depth */
} km_generations;

KM_INLINE uint32_t km_generations_get_free_count(const km_generations *slots)
{
    return slots->enqueue_count - slots->dequeue_count;
}

/* Removes the first slot of the free list, which must not be empty, and returns its slot ID. */
KM_INLINE uint32_t km_generations_dequeue(km_generations *slots, const uint32_t *table)
{
    KM_ASSERT(km_generations_get_free_count(slots) != 0);
    const uint32_t index = slots->free.first;
    const uint32_t word = table[index];
    const uint32_t next = word & slots->index_mask;
    slots->free.first = next;
    slots->dequeue_count++;
    return word - next + index;
}

/* Removes the free slot `index` and returns its slot ID. `previous` is its predecessor, if any. */
KM_INLINE uint32_t km_generations_remove_at(km_generations *slots, uint32_t *table, uint32_t index,
                                            uint32_t previous)
{
    if (index == slots->free.first)
        return km_generations_dequeue(slots, table);
    const uint32_t word = table[index];
    const uint32_t next = word & slots->index_mask;
    const bool was_last = index == slots->free.last;
    if (was_last)
        slots->free.last = previous;
    table[previous] += (was_last ? previous : next) - index;
    slots->dequeue_count++;
    return word - next + index;
}

/* Appends a slot to a free list that is not empty. `slot_id` is the ID that it will be issued
 * with. */
KM_INLINE void km_generations_append(km_generations *slots, uint32_t *table, uint32_t slot_id)
{
    const uint32_t index = slot_id & slots->index_mask;
    const uint32_t last = slots->free.last;
    slots->enqueue_count++;
    slots->free.last = index;
    table[index] = slot_id;
    table[last] += index - last;
}

/* The same, for a free list that may be empty. */
KM_INLINE void km_generations_enqueue(km_generations *slots, uint32_t *table, uint32_t slot_id)
{
    if (KM_UNLIKELY(slots->enqueue_count == slots->dequeue_count))
        slots->free.first = slots->free.last = slot_id & slots->index_mask;
    km_generations_append(slots, table, slot_id);
}

/* Prepends a slot to a free list that is not empty. */
KM_INLINE void km_generations_push(km_generations *slots, uint32_t *table, uint32_t slot_id)
{
    const uint32_t index = slot_id & slots->index_mask;
    KM_ASSERT(km_generations_get_free_count(slots) != 0);
    const uint32_t next = slots->free.first;
    slots->enqueue_count++;
    slots->free.first = index;
    table[index] = slot_id - index + next;
}

KM_INLINE bool km_generations_is_last(const km_generations *slots, uint32_t slot_id)
{
    return (uint32_t)(slot_id + slots->step) < slot_id;
}

/* Retires a slot until the next revive; `slot_id` is the last ID that it was issued with. */
KM_INLINE void km_generations_retire(km_generations *slots, uint32_t *table, uint32_t slot_id)
{
    const uint32_t index = slot_id & slots->index_mask;
    table[index] = slot_id - index + (slots->retired++ ? slots->last_retired : index);
    slots->last_retired = index;
}

/* Pops a slot from the retired stack, which must not be empty, and returns its index. */
KM_INLINE uint32_t km_generations_pop_retired(km_generations *slots, const uint32_t *table)
{
    KM_ASSERT(slots->retired != 0);
    const uint32_t index = slots->last_retired;
    slots->last_retired = table[index] & slots->index_mask;
    slots->retired--;
    return index;
}

KM_END_C

#endif
