/* Slabs (Bonwick, "The Slab Allocator", USENIX 1994): blocks of the first bank that are divided
 * into equal slots. Freeing a slot touches no neighbour, and freeing a slab's last slot frees the
 * slab, so coalescing is deferred for any number of small blocks, yet no call has a backlog to
 * clear.
 *
 *   slab                KM_SLAB_OVERHEAD
 *   +------+---+--------+--------+--------+--------+-- - --+
 *   | node |   | header | slot 0 | header | slot 1 |       |
 *   +------+---+--------+--------+--------+--------+-- - --+
 *
 * Unused slots are allocated from the highest index down, and have no header until then. Only the
 * first slab in a class's list can be full; the next allocation that finds it so unlinks it. */
#ifndef KERNEL_MEM_HEAP_SLAB_H
#define KERNEL_MEM_HEAP_SLAB_H

#include "heap_bank.h"

/* A slab's counter is its allocated slots, plus KM_SLAB_LINKED_BIAS while it is in its class's
 * list. So a free takes the slow path if the slab becomes empty, or if it is full and unlinked. A
 * slab that the cache retains counts one slot more, and so never seems to become empty. */
enum {
    KM_SLAB_LINKED_BIAS = KM_NODE_COUNTER_MIN - 1,
    KM_SLAB_MAX_SLOT_COUNT = KM_SLAB_LINKED_BIAS - 1
};

KM_INLINE char *km_node_get_previous(const char *node)
{
    return km_pointer_load(node + KM_NODE_PREVIOUS);
}

/* Makes `next` follow `previous` in a class's circular list. */
KM_INLINE void km_node_link(char *previous, char *next)
{
    km_pointer_store(previous + KM_NODE_NEXT, next);
    km_pointer_store(next + KM_NODE_PREVIOUS, previous);
}

KM_INLINE bool km_node_has_free_block(const char *node)
{
    return km_node_get_free_list(node) || km_state_get_unused_count(km_node_get_state(node)) != 0;
}

/* `block_size` is at most the heap's `max_class_size`. */
KM_INLINE char *km_heap_get_class_node(const km_heap *heap, uint32_t block_size)
{
    return km_class_table_get_node(heap->classes, block_size - KM_GRANULE);
}

/* A class's demand is the number of slots in its slabs. While it has no slab, it is minus the
 * number of cache misses that must precede its next one. */
KM_INLINE int32_t *km_heap_get_slab_demand(const km_heap *heap, uint32_t block_size)
{
    return &heap->slab_demands[block_size / KM_GRANULE - 1];
}

KM_INLINE uint32_t km_slab_get_slot_size(const char *slab)
{
    return km_state_get_block_size(km_node_get_state(slab));
}

KM_INLINE uint32_t km_slab_get_slot_count(const char *slab)
{
    return (km_header_get_size(km_block_get_header(slab)) - KM_SLAB_OVERHEAD) /
           km_slab_get_slot_size(slab);
}

KM_INLINE char *km_slab_get_slot(const char *slab, uint32_t index)
{
    return (char *)((uintptr_t)slab + KM_SLAB_OVERHEAD + index * km_slab_get_slot_size(slab));
}

KM_INLINE bool km_slab_is_slot_allocated(const char *slab, uint32_t index)
{
    return index >= km_state_get_unused_count(km_node_get_state(slab)) &&
           km_block_is_slot(km_slab_get_slot(slab, index));
}

/* Unlinks the first slab of `class_node`, which is full. */
KM_INLINE void km_slab_unlink_full(char *class_node)
{
    char *slab = km_node_get_next(class_node);
    KM_ASSERT(slab != class_node && !km_node_has_free_block(slab));
    km_node_set_state(slab, km_node_get_state(slab) - KM_SLAB_LINKED_BIAS);
    km_node_link(class_node, km_node_get_next(slab));
}

/* Creates a slab for the class of `slot_size`, which has none linked, and allocates one of its
 * slots. km_bank_get_spare_size() must not be negative. */
char *km_slab_create(km_heap *heap, uint32_t slot_size);

/* Unlinks the empty `slab`, and makes it an ordinary block for the caller to free. */
KM_INLINE void km_slab_dissolve(km_heap *heap, char *slab)
{
    int32_t *demand = km_heap_get_slab_demand(heap, km_slab_get_slot_size(slab));
    *demand -= (int32_t)km_slab_get_slot_count(slab);
    if (*demand == 0)
        *demand = -KM_SLAB_DEMAND_THRESHOLD;
    km_node_link(km_node_get_previous(slab), km_node_get_next(slab));
    km_heap_subtract_used(heap, KM_SLAB_OVERHEAD);
}

/* Links a `slab` that was full last in its class's list, so that it collects more free slots before
 * it is used again. */
KM_INLINE void km_slab_relink(km_heap *heap, char *slab)
{
    km_node_set_state(slab, km_node_get_state(slab) + KM_SLAB_LINKED_BIAS);
    char *class_node = km_heap_get_class_node(heap, km_slab_get_slot_size(slab));
    km_node_link(km_node_get_previous(class_node), slab);
    km_node_link(slab, class_node);
}

#endif
