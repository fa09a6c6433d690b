/* The cache: freed memory of the first bank whose coalescing is deferred. It holds a fixed number
 * of blocks and of empty slabs, so flushing it takes bounded time.
 *
 * Blocks are in quick lists (Weinstock and Wulf, "Quick Fit", SIGPLAN Notices 23(10), 1988), one
 * per size class. Each of a few entries is assigned to a class, and a class's
 * entries are its quota, which it fills and empties with no other bookkeeping: its node's counter
 * is KM_NODE_COUNTER_MIN + its free entries. Every few misses, the next entry in turn is reassigned
 * to the class that missed. So entries accumulate at the sizes that would miss most often.
 *
 * An entry that no class owns is one slot of a direct-mapped cache, indexed by block size. That
 * serves the sizes which a small heap's class table omits, unless the heap is under memory
 * pressure. Their misses reassign entries too.
 *
 * A retained slab stays in its class's list and serves requests as usual.
 *
 *              classes            slab_demands
 *   +----------+------------------+--------------------+
 *   | km_cache | a node per class | a demand per class |
 *   +----------+------------------+--------------------+ */
#ifndef KERNEL_MEM_HEAP_CACHE_H
#define KERNEL_MEM_HEAP_CACHE_H

#include "heap_slab.h"

typedef struct km_cache {
    char *retained_slabs[KM_CACHE_SLAB_COUNT]; /* NULL where there is none */
    char *mapped_blocks[KM_CACHE_ENTRY_COUNT]; /* the same; NULL in an entry that has an owner */
    uint8_t owners[KM_CACHE_MAX_ENTRY_COUNT];  /* the class's block size in granules, or 0 */
    uint8_t last_entry;                        /* the number of entries in use, less 1 */
    uint8_t retained_count;
    uint8_t slab_cursor; /* the index of the oldest retained slab */
} km_cache;

_Static_assert((size_t)KM_CACHE_MAX_ENTRY_COUNT < KM_NODE_COUNTER_MIN,
               "one class may own every entry");
_Static_assert(KM_HEAP_MAX_CLASS_LIMIT / 8 <= UINT8_MAX, "an owner must fit a byte");
_Static_assert(!KM_HEAP_CACHE ||
                   KM_CACHE_ENTRY_COUNT + KM_CACHE_SLAB_COUNT < KM_HEAP_LAST_RESORT_SEARCH_LIMIT,
               "a flush must not push the largest free block out of reach");

_Static_assert((KM_HEAP_MIN_CLASS_LIMIT + KM_ALIGNMENT) * KM_HEAP_BYTES_PER_CLASS_BYTE <=
                   KM_HEAP_MIN_BYTES_FOR_SLABS,
               "a heap with KM_CACHE_MAX_ENTRY_COUNT entries must have no slabs to flush");

/* What retention adds to a slab's state. */
enum { KM_SLAB_RETENTION = KM_NODE_RETAINED + 1 };

KM_INLINE bool km_heap_has_cache(const km_heap *heap)
{
    return KM_HEAP_CACHE && heap->classes;
}

KM_INLINE km_cache *km_heap_get_cache(const km_heap *heap)
{
    return (void *)(heap->classes - sizeof(km_cache));
}

/* The size of all three tables if the largest class has `max_class_size`, which may be 0. */
KM_INLINE size_t km_class_table_get_bytes(uint32_t max_class_size)
{
    if (max_class_size == 0)
        return 0;
    return sizeof(km_cache) + max_class_size / KM_GRANULE * (KM_NODE_BYTES + sizeof(int32_t));
}

KM_INLINE int32_t *km_class_table_get_demands(char *classes, uint32_t max_class_size)
{
    return (void *)km_class_table_get_node(classes, max_class_size);
}

/* ---- Blocks ---- */

/* The number of entries that `heap` is to have. */
KM_INLINE uint32_t km_cache_choose_entry_count(const km_heap *heap)
{
    return heap->max_class_size > KM_HEAP_MIN_CLASS_LIMIT ? KM_CACHE_ENTRY_COUNT
                                                          : KM_CACHE_MAX_ENTRY_COUNT;
}

KM_INLINE uint32_t km_cache_get_free_entry_count(const char *class_node)
{
    return km_node_get_state(class_node) % KM_NODE_COUNTER_MIN;
}

/* Whether a block of `block_size`, which has no class, may use the direct-mapped cache. */
KM_INLINE bool km_cache_can_map(const km_heap *heap, uint32_t block_size)
{
    return KM_HEAP_CACHE && block_size <= KM_HEAP_MAX_CLASS_LIMIT &&
           !km_heap_is_under_pressure(heap);
}

KM_INLINE uint32_t km_cache_get_mapped_index(uint32_t block_size)
{
    return block_size / KM_GRANULE % KM_CACHE_ENTRY_COUNT;
}

/* A heap with more entries than slots maps no block, so any slot will do for the others. */
KM_INLINE char **km_cache_get_mapped_slot(const km_heap *heap, uint32_t index)
{
    return &km_heap_get_cache(heap)->mapped_blocks[index % KM_CACHE_ENTRY_COUNT];
}

/* Whether `block`, whose header can be read, is cached and has `block_size`. */
KM_INLINE bool km_block_is_cached(const char *block, uint32_t block_size)
{
    return (km_block_get_header(block) & ~KM_HEADER_PREVIOUS_FREE) == KM_HEADER_CACHED + block_size;
}

/* Removes a block of `block_size` from the direct-mapped cache, and marks it allocated; or NULL. */
KM_INLINE char *km_cache_pop_mapped_block(km_heap *heap, uint32_t block_size)
{
    char **slot = km_cache_get_mapped_slot(heap, km_cache_get_mapped_index(block_size));
    char *block = *slot;
    if (!block || !km_block_is_cached(block, block_size))
        return NULL;
    km_block_set_header(block, km_block_get_header(block) | KM_HEADER_IN_USE_BIT);
    *slot = NULL;
    return block;
}

/* Reassigns entry `index` to `owner`, and returns the block that was in it, or NULL. */
KM_INLINE char *km_cache_reassign_entry(km_heap *heap, uint32_t index, uint32_t owner)
{
    uint8_t *owners = km_heap_get_cache(heap)->owners;
    const uint32_t old_owner = owners[index];
    owners[index] = (uint8_t)owner;
    if (old_owner == 0) {
        char *block = *km_cache_get_mapped_slot(heap, index);
        *km_cache_get_mapped_slot(heap, index) = NULL;
        return block;
    }
    char *node = km_heap_get_class_node(heap, old_owner * KM_GRANULE);
    if (km_cache_get_free_entry_count(node) != 0) {
        km_node_set_state(node, km_node_get_state(node) - 1);
        return NULL;
    }
    char *block = km_node_get_free_list(node);
    KM_ASSERT(block && km_header_get_state(km_block_get_header(block)) == KM_HEADER_CACHED);
    km_pointer_store(node + KM_NODE_FREE_LIST, km_pointer_load(block));
    return block;
}

/* Counts a free whose class had no free entry, and returns whether it is due to reassign one. */
KM_INLINE bool km_cache_count_miss(km_heap *heap)
{
    return heap->cache_miss_count++ % KM_CACHE_REBALANCE_INTERVAL == 0;
}

/* Caches the plain `block` in the next entry in turn, which goes to its class. Returns the cached
 * block that the caller must coalesce instead, or NULL. */
KM_INLINE char *km_cache_rebalance(km_heap *heap, char *block, uint32_t block_size)
{
    km_node_push(km_heap_get_class_node(heap, block_size), block);
    km_block_set_header(block, km_block_get_header(block) & ~KM_HEADER_IN_USE_BIT);
    const uint32_t turn = (uint32_t)heap->cache_miss_count / KM_CACHE_REBALANCE_INTERVAL;
    return km_cache_reassign_entry(heap, turn & km_heap_get_cache(heap)->last_entry,
                                   block_size / KM_GRANULE);
}

/* Caches a plain `block` that has no class, if its entry is unowned or due to be reassigned.
 * Returns the block that the caller must coalesce: `block`, a cached one that it has displaced, or
 * NULL. */
KM_INLINE char *km_cache_map_block(km_heap *heap, char *block, uint32_t header, uint32_t block_size)
{
    km_cache *cache = km_heap_get_cache(heap);
    const uint32_t index = km_cache_get_mapped_index(block_size);
    char *displaced = cache->mapped_blocks[index];
    if (KM_UNLIKELY(cache->owners[index] != 0)) {
        if (!km_cache_count_miss(heap))
            return block;
        displaced = km_cache_reassign_entry(heap, index, 0);
    }
    cache->mapped_blocks[index] = block;
    km_block_set_header(block, header & ~KM_HEADER_IN_USE_BIT);
    return displaced;
}

/* Removes the cached `block` from its list, and coalesces it. */
void km_cache_evict_block(km_heap *heap, char *block);

/* ---- Slabs ---- */

/* Whether `slab` is retained and has no allocated slot. */
KM_INLINE bool km_slab_is_idle(const char *slab)
{
    const uint32_t state = km_node_get_state(slab);
    return km_state_get_counter(state) == KM_SLAB_LINKED_BIAS + 1 && (state & KM_NODE_RETAINED);
}

/* Retains `slab`, which may be NULL, instead of the oldest. Returns that if it is empty. */
KM_INLINE char *km_cache_replace_oldest_slab(km_cache *cache, char *slab)
{
    const uint32_t index = cache->slab_cursor;
    cache->slab_cursor = (uint8_t)(index + 1 < KM_CACHE_SLAB_COUNT ? index + 1 : 0);
    char *old_slab = cache->retained_slabs[index];
    cache->retained_slabs[index] = slab;
    if (!old_slab) {
        if (slab)
            cache->retained_count++;
        return NULL;
    }
    if (!slab)
        cache->retained_count--;
    const uint32_t state = km_node_get_state(old_slab) - KM_SLAB_RETENTION;
    km_node_set_state(old_slab, state);
    return km_state_get_counter(state) == KM_SLAB_LINKED_BIAS ? old_slab : NULL;
}

/* Retains the empty `slab` if its class has no other free slot. Returns what the caller must
 * destroy: `slab`, an empty slab that it has displaced, or NULL. */
KM_INLINE char *km_cache_retain_slab(km_heap *heap, char *slab)
{
    if (km_node_get_next(slab) != km_node_get_previous(slab) || km_heap_is_under_pressure(heap))
        return slab;
    km_node_set_state(slab, km_node_get_state(slab) + KM_SLAB_RETENTION);
    return km_cache_replace_oldest_slab(km_heap_get_cache(heap), slab);
}

/* Stops retaining the oldest slab, and destroys it if it is empty. */
void km_cache_release_oldest_slab(km_heap *heap);

/* ---- The whole cache. The heap must have one. ---- */

/* Empties the tables. */
void km_cache_reset(km_heap *heap);

/* Coalesces cached memory until a free block of `target_size` results, and returns whether one did.
 * It releases the lock after each step, so that other contexts can run. */
bool km_cache_flush(km_heap *heap, uint32_t target_size, uintptr_t *lock_state);

/* The size of the largest free block that a flush would create; 0 if it would create none. It
 * releases the lock after each step too. */
uint32_t km_cache_get_max_coalesced_size(const km_heap *heap, uintptr_t *lock_state);

/* Releases the lock for a moment at every few values of `block_size` in a scan of the classes. */
KM_INLINE void km_cache_yield_in_scan(const km_heap *heap, uint32_t block_size,
                                      uintptr_t *lock_state)
{
    if (block_size % (KM_CACHE_CLASSES_PER_LOCK * KM_GRANULE) == 0)
        km_heap_yield_lock(heap, lock_state);
}

/* The overhead of the idle slabs. It is in the heap's counter of used bytes, though it is free. */
uint32_t km_cache_get_idle_overhead(const km_heap *heap);

#endif
