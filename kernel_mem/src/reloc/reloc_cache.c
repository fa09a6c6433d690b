#include "reloc_cache.h"

_Static_assert(CACHE_BLOCK_SIZE < CACHE_HYSTERESIS / 2, "enabling the cache would drain it");

uint32_t km_reloc_get_required_size(const km_reloc *heap, uint32_t target_size)
{
    const size_t size = km_max(target_size, MIN_TARGET_SIZE);
    if (!has_cache(heap) && !can_enable_cache(heap))
        return (uint32_t)size;
    return (uint32_t)km_max(size, heap->end / CACHE_DRAIN_DIVISOR) +
           (has_cache(heap) ? 0 : CACHE_HYSTERESIS);
}

int32_t km_reloc_update_margin(km_reloc *heap)
{
    const int32_t margin = (int32_t)km_reloc_get_largest_size(heap) -
                           (int32_t)km_reloc_get_required_size(heap, heap->target_size);
    heap->margin = margin > 0 ? margin : 0;
    return margin;
}

void km_reloc_enable_cache(km_reloc *heap)
{
    KM_ASSERT(!heap->cache);
    char *start = km_reloc_allocate_space(heap, CACHE_BLOCK_SIZE);
    uint32_t *slot = &get_slots(heap)[CACHE_SLOT];
    *slot = km_reloc_encode_plain_block(heap, slot, start, CACHE_BLOCK_SIZE);
    set_header(start, get_reserved_id(heap, CACHE_SLOT));
    km_clear_control_data(start, sizeof(cache_lists));
    heap->cache = (void **)(void *)(start + offsetof(cache_lists, heads));
    km_word_store(get_cache_bitmap_word(heap->cache, SENTINEL_CLASS),
                  get_cache_bit(SENTINEL_CLASS));
    heap->cache_limit = get_cache_limit(heap);
    heap->margin = 0;
}

/* The first class from `first_class` up that has a block; SENTINEL_CLASS if there is none. */
KM_INLINE uint32_t find_occupied_class(void **cache, uint32_t first_class)
{
    const uint32_t *word = get_cache_bitmap_word(cache, first_class);
    uint32_t bits = km_word_load(word) & UINT32_MAX >> first_class % 32;
    uint32_t granules = first_class - first_class % 32;
    for (; bits == 0; granules += 32)
        bits = km_word_load(--word);
    return granules + 31 - km_find_last_set(bits);
}

void km_reloc_evict_cached_block(km_reloc *heap)
{
    void **cache = heap->cache;
    KM_ASSERT(cache != NULL);
    uint32_t *eviction_class = &get_cache_lists(cache)->eviction_class;
    uint32_t granules = 0;
    for (;;) {
        const uint32_t first_class = km_word_load(eviction_class);
        granules = find_occupied_class(cache, first_class);
        if (granules != SENTINEL_CLASS || first_class == 0)
            break;
        km_word_store(eviction_class, 0);
        if (heap->first_free_id != END_OF_SLOT_LIST) /* so no call scans the bitmap twice */
            return;
    }
    km_word_store(eviction_class, granules);
    if (KM_UNLIKELY(granules == SENTINEL_CLASS)) {
        disable_cache(heap);
        heap->cache = NULL;
        km_reloc_release_space(heap, (char *)get_cache_lists(cache), CACHE_BLOCK_SIZE,
                               get_slots(heap)[CACHE_SLOT] & SLOT_PREVIOUS_FREE);
        return;
    }
    char *block = get_cached_block(cache, granules);
    const uint32_t id = get_header(block), index = get_id_index(heap, id);
    const uint32_t word = get_slots(heap)[index];
    KM_ASSERT(!is_slot_live(heap, index) && decode_pins_and_size(heap, word) == granules);
    push_free_slot(heap, index, id);
    pop_cached_block(cache, block, granules);
    km_reloc_release_space(heap, block, granules * KM_GRANULE, word & SLOT_PREVIOUS_FREE);
}

/* Whether a free block is known to be larger than every cached one, without a search. */
KM_INLINE bool has_large_free_block(const km_reloc *heap)
{
    /* The size classes of the bitmap's second word start at 512 granules. */
    _Static_assert(CACHE_LIST_COUNT <= 512, "a cached block could be larger");
    return heap->free_lists.occupied[1] != 0 ||
           does_current_block_fit(heap, CACHE_LIST_COUNT * KM_GRANULE);
}

/* Out of line, so that a call that evicts needs no stack frame here. */
static KM_NOINLINE void refresh_margin(km_reloc *heap)
{
    if (km_reloc_update_margin(heap) <= 0)
        disable_cache(heap);
}

void km_reloc_maintain_cache(km_reloc *heap)
{
    if (heap->cache_limit != 0) {
        /* A call that must evict leaves the margin to the next, which bounds its cost. */
        if (heap->first_free_id != END_OF_SLOT_LIST) {
            refresh_margin(heap);
            return;
        }
        if (!has_large_free_block(heap))
            disable_cache(heap);
    }
    km_reloc_evict_cached_block(heap);
}
