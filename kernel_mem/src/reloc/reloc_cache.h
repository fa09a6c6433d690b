/* A cache of freed blocks: a LIFO list for each exact size, with coalescing deferred (Weinstock and
 * Wulf, "Quick Fit", SIGPLAN Notices 23(10), 1988). A cached block keeps its header and its slot,
 * so its neighbours take it for allocated, but its handle is stale and its bytes count as free.
 *
 * A step enables the cache under low memory pressure, in a block of the heap's free space. Under
 * high pressure, or once the heap is empty, it drains: it takes no block, steps and allocations
 * evict what it has, and the last eviction frees the lists. So it costs a full heap no memory, and
 * the compactor never encounters a cached block. */
#ifndef KERNEL_MEM_RELOC_CACHE_H
#define KERNEL_MEM_RELOC_CACHE_H

#include "reloc_slots.h"
#include "reloc_space.h"

/* A request that is no larger than `cache_limit` may round up to one class more. */
enum {
    CACHE_LIST_COUNT = CACHE_CLASS_COUNT + 2,
    CACHE_BITMAP_WORDS = KM_ROUND_UP(CACHE_LIST_COUNT, 64) / 32, /* even, to align the heads */
    /* No block of this class is cached, but its bit is always set: it ends a search. */
    SENTINEL_CLASS = 32 * CACHE_BITMAP_WORDS - 1
};

/* The cache's lists. They lie in free space, so use km_pointer_load() and its like. heap->cache is
 * the address of `heads`, so that one base register indexes both arrays. */
typedef struct cache_lists {
    uint32_t eviction_class; /* round-robin, so that no class is starved */
    uint32_t padding;
    uint32_t occupied[CACHE_BITMAP_WORDS]; /* a bit for each list that is not empty */
    void *heads[CACHE_LIST_COUNT];         /* indexed by granule count */
} cache_lists;

#define CACHE_BLOCK_SIZE ((uint32_t)KM_ROUND_UP(sizeof(cache_lists) + KM_HEADER_BYTES, KM_GRANULE))

_Static_assert(offsetof(cache_lists, heads) == (2 + CACHE_BITMAP_WORDS) * sizeof(uint32_t),
               "the bitmap must end at the heads");

KM_INLINE cache_lists *get_cache_lists(void **cache)
{
    return (cache_lists *)(void *)((char *)cache - offsetof(cache_lists, heads));
}

KM_INLINE bool has_cache(const km_reloc *heap)
{
    return HAS_CACHE && heap->cache != NULL;
}

/* The value of `cache_limit` while the cache is enabled. It takes no large block. */
KM_INLINE uint32_t get_cache_limit(const km_reloc *heap)
{
    return (uint32_t)km_min(CACHE_CLASS_COUNT, heap->size_marker - 1) * KM_GRANULE;
}

/* The bitmap runs backward from `heads`, and so do the bits in each word. */
KM_INLINE uint32_t *get_cache_bitmap_word(void **cache, uint32_t granules)
{
    return (uint32_t *)(void *)cache + ~(ptrdiff_t)(granules / 32);
}

KM_INLINE uint32_t get_cache_bit(uint32_t granules)
{
    return km_rotate_right(UINT32_C(1) << 31, granules);
}

KM_INLINE void toggle_cache_bit(void **cache, uint32_t granules)
{
    uint32_t *word = get_cache_bitmap_word(cache, granules);
    km_word_store(word, km_word_load(word) ^ get_cache_bit(granules));
}

KM_INLINE char *get_cached_block(void **cache, uint32_t granules)
{
    return km_pointer_load(&cache[granules]);
}

/* `block` is the head of its list. */
KM_INLINE void pop_cached_block(void **cache, const char *block, uint32_t granules)
{
    void *next = km_pointer_load(block);
    km_pointer_store(&cache[granules], next);
    if (!next)
        toggle_cache_bit(cache, granules);
}

KM_INLINE void push_cached_block(void **cache, char *block, uint32_t granules)
{
    void *next = get_cached_block(cache, granules);
    km_guard_mark_free(block, granules * KM_GRANULE - KM_HEADER_BYTES);
    km_pointer_store(block, next);
    km_pointer_store(&cache[granules], block);
    if (!next)
        toggle_cache_bit(cache, granules);
}

/* Whether a block for which decode_pins_and_size() gives `granules` has a list in the cache. */
KM_INLINE bool is_cacheable(const km_reloc *heap, uint32_t granules)
{
    return HAS_CACHE && granules - 1 < heap->cache_limit / KM_GRANULE;
}

/* Whether the heap is large and empty enough for a cache. */
KM_INLINE bool can_enable_cache(const km_reloc *heap)
{
    return HAS_CACHE && heap->directory.slot_count >= CACHE_MIN_SLOT_COUNT &&
           get_free_bytes(heap) * LOW_PRESSURE_DIVISOR > heap->end;
}

/* The size of free block that steps maintain, for a `target_size` of the heap. Below it the cache
 * drains. */
uint32_t km_reloc_get_required_size(const km_reloc *heap, uint32_t target_size);

/* Returns how far the largest free block exceeds the required size, and sets `margin` from that. */
int32_t km_reloc_update_margin(km_reloc *heap);

/* Enables the cache. There is none, and the largest free block has the required size. */
void km_reloc_enable_cache(km_reloc *heap);

/* Coalesces one cached block and frees its slot; if there is none, frees the cache's lists. While a
 * slot is free, a call that passes the last class does neither, and the next starts at the first.
 */
void km_reloc_evict_cached_block(km_reloc *heap);

/* For a request that has used up the margin: refreshes that or evicts a block, and disables the
 * cache under high pressure. */
void km_reloc_maintain_cache(km_reloc *heap);

/* Follows the growth of a block, which has its header, with `taken_bytes` of the free lists. */
KM_INLINE void finish_growth(km_reloc *heap, uint32_t added_bytes, uint32_t taken_bytes)
{
    add_usage(heap, added_bytes, 0);
    if (KM_UNLIKELY(!note_request(heap, taken_bytes)) && has_cache(heap))
        km_reloc_maintain_cache(heap);
}

/* The same for a new block. If it took the last free slot, an eviction frees another. */
KM_INLINE void finish_new_block(km_reloc *heap, uint32_t block_size, uint32_t next_free_id)
{
    add_usage(heap, block_size, 1);
    if (KM_UNLIKELY(!note_request(heap, block_size))) {
        if (has_cache(heap))
            km_reloc_maintain_cache(heap);
    } else if (HAS_CACHE && KM_UNLIKELY(next_free_id == END_OF_SLOT_LIST)) {
        km_reloc_evict_cached_block(heap);
    }
}

#endif
