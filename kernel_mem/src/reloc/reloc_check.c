/* The relocatable heap's integrity check. It follows no offset or link before it has checked it,
 * and calls no stored pointer, so it also works on a copy of a target's memory. */
#include "reloc_cache.h"
#include "reloc_geometry.h"
#include "reloc_purge.h"

typedef struct heap_totals {
    uint32_t live_count, used_bytes, immovable_count, lru_count, listed_count;
    uint32_t cached_count; /* without the block of the cache's lists */
    bool has_current_block, has_cache_block, has_overrun;
} heap_totals;

static bool is_control_valid(const km_reloc *heap)
{
    const km_reloc_directory *directory = &heap->directory;
    reloc_geometry expected;
    return directory->base.kind == KM_KIND_RELOC &&
           directory->slot_count >= get_slot_count_for(1) &&
           directory->slot_count <= get_slot_count_for(KM_RELOC_MAX_BLOCKS) &&
           heap->end - 1 < KM_RELOC_MAX_BYTES && heap->end % KM_GRANULE == 0 &&
           compute_geometry(heap->end, directory->slot_count, &expected) &&
           heap->free_lists.heads_bytes == expected.heads_bytes && heap->start == expected.start &&
           heap->size_shift == expected.size_shift && heap->pin_shift == expected.pin_shift &&
           heap->size_marker == get_size_marker(&expected) &&
           heap->large_size_count == expected.large_size_count &&
           (uintptr_t)directory->counters == (uintptr_t)heap + expected.counters_offset &&
           (uintptr_t)get_slots(heap) == (uintptr_t)heap + expected.slots_offset &&
           km_reloc_get_table(directory)->offset_mask == get_offset_mask(heap->size_shift) &&
           heap->peak <= get_area_size(heap);
}

static bool is_valid_start(const km_reloc *heap, const void *start)
{
    const uintptr_t offset = (uintptr_t)start - (uintptr_t)get_area_start(heap);
    return offset < get_area_size(heap) && offset % KM_GRANULE == 0;
}

static bool is_valid_size(const km_reloc *heap, const char *start, uint32_t size)
{
    return size != 0 && size % KM_GRANULE == 0 && size <= (size_t)(get_area_end(heap) - start);
}

/* km_reloc_read_block_at(), for headers and a slot that may be corrupt. */
static bool read_checked_block(const km_reloc *heap, char *start, reloc_block *block)
{
    const uint32_t id = get_header(start);
    uint32_t *slot = get_id_slot(heap, id);
    const uint32_t offset = (*slot & km_reloc_get_table(&heap->directory)->offset_mask);
    const uint32_t payload_offset = (offset - encode_offset(heap, start)) * KM_RELOC_OFFSET_UNIT;
    if (!is_id(id) || payload_offset >= (size_t)(get_area_end(heap) - start) ||
        payload_offset % KM_GRANULE != 0)
        return false;
    const char *payload = start + payload_offset;
    const uint32_t size_field = decode_size_field(heap, *slot);
    if (size_field == heap->size_marker) {
        if (km_word_load(payload - FIELD_PAYLOAD_OFFSET) != payload_offset)
            return false;
    } else if (size_field == 0 && !is_valid_size(heap, payload, heap->size_marker * KM_GRANULE)) {
        return false;
    }
    km_reloc_read_block(heap, slot, block);
    return block->start == start && is_valid_size(heap, start, block->size) &&
           get_header(payload) == id && get_alignment(block->attributes) <= KM_RELOC_MAX_BYTES &&
           block->size >= get_block_size_for(1, block->attributes) &&
           payload == get_payload_at(start, block->attributes);
}

/* False if the block is neither live nor the cache's. */
static bool count_block(const km_reloc *heap, const reloc_block *block, heap_totals *totals)
{
    const uint32_t index = get_slot_index(heap, block->slot);
    if (!is_slot_live(heap, index)) {
        const bool is_cache_block =
            has_cache(heap) && block->start == (char *)get_cache_lists(heap->cache);
        totals->has_cache_block |= is_cache_block;
        totals->cached_count += !is_cache_block;
        return has_cache(heap) && !is_pinned(heap, block) &&
               is_cache_block == (index == CACHE_SLOT && block->size == CACHE_BLOCK_SIZE);
    }
    totals->live_count++;
    totals->used_bytes += block->size;
    totals->immovable_count += is_immovable(heap, block);
    const bool has_node = (block->attributes & ATTRIBUTE_LRU_NODE) != 0;
    const bool is_in_lru = has_node && is_in_lru_list(get_lru_node(heap, index));
    totals->lru_count += is_in_lru;
    totals->has_overrun |= check_guard(block) != KM_OK;
    return index >= FIRST_SLOT && (has_node || !(block->attributes & ATTRIBUTE_PURGEABLE)) &&
           (is_in_lru || !can_purge(heap, block) || may_have_unlisted_blocks(heap));
}

static bool is_area_valid(const km_reloc *heap, heap_totals *totals)
{
    uint32_t previous_free = 0;
    char *start = get_area_start(heap);
    while (start != get_area_end(heap)) {
        if (is_free_block(start)) {
            const uint32_t size = km_free_block_get_size(start);
            if (previous_free || !is_valid_size(heap, start, size) ||
                km_free_block_get_size_before(start + size) != size)
                return false;
            totals->listed_count += size >= KM_MIN_LISTED_BLOCK_SIZE && start != heap->current;
            totals->has_current_block |= start == heap->current;
            previous_free = SLOT_PREVIOUS_FREE;
            start += size;
            continue;
        }
        reloc_block block;
        if (!read_checked_block(heap, start, &block) ||
            (*block.slot & SLOT_PREVIOUS_FREE) != previous_free ||
            !count_block(heap, &block, totals))
            return false;
        previous_free = 0;
        start += block.size;
    }
    return totals->has_current_block == (heap->current != NULL) &&
           totals->has_cache_block == (heap->cache != NULL) && get_header(start) == SENTINEL_ID &&
           get_slots(heap)[SENTINEL_SLOT] ==
               (SLOT_FREE | previous_free | encode_offset(heap, start));
}

static bool is_listed_block(const void *owner, const char *block)
{
    const km_reloc *heap = owner;
    if (block == heap->current || !is_valid_start(heap, block))
        return false;
    const uint32_t size = km_free_block_get_size(block);
    return size >= KM_MIN_LISTED_BLOCK_SIZE && is_valid_size(heap, block, size) &&
           km_free_block_get_size_before(block + size) == size;
}

/* Whether the cache's lists hold exactly `cached_count` blocks. */
static bool are_cache_lists_valid(const km_reloc *heap, uint32_t cached_count)
{
    for (uint32_t granules = 0; granules < CACHE_LIST_COUNT; granules++) {
        char *start = get_cached_block(heap->cache, granules);
        const uint32_t bits = km_word_load(get_cache_bitmap_word(heap->cache, granules));
        if (((bits & get_cache_bit(granules)) != 0) != (start || granules == SENTINEL_CLASS))
            return false;
        for (reloc_block block; start; start = km_pointer_load(start)) {
            if (cached_count-- == 0 || !is_valid_start(heap, start) ||
                !read_checked_block(heap, start, &block) || block.size != granules * KM_GRANULE ||
                is_slot_live(heap, get_slot_index(heap, block.slot)))
                return false;
        }
    }
    return cached_count == 0 &&
           km_word_load(&get_cache_lists(heap->cache)->eviction_class) < SENTINEL_CLASS;
}

static bool is_cache_valid(const km_reloc *heap, const heap_totals *totals)
{
    return (heap->cache_limit == 0 ||
            (has_cache(heap) && heap->cache_limit == get_cache_limit(heap))) &&
           (!has_cache(heap) || are_cache_lists_valid(heap, totals->cached_count));
}

static bool are_slots_valid(const km_reloc *heap, const heap_totals *totals)
{
    if (heap->retired_count > heap->directory.slot_count ||
        get_live_count(heap) != totals->live_count)
        return false;
    uint32_t free_count =
        get_free_handle_count(heap) + get_unused_spare_count(heap) - totals->cached_count;
    uint32_t id = heap->first_free_id, index = 0;
    for (; free_count - 1 < heap->directory.slot_count; free_count--) {
        index = get_id_index(heap, id);
        if (!is_id(id) || index < FIRST_SLOT || is_slot_live(heap, index))
            return false;
        id = get_slots(heap)[index];
    }
#if !KM_HANDLES_64
    if (index != heap->last_free_index)
        return false;
#endif
    return index != 0 && id == END_OF_SLOT_LIST;
}

static bool is_purgeable_slot(const km_reloc *heap, uint32_t index)
{
    reloc_block block;
    return index < heap->directory.slot_count && km_reloc_read_slot(heap, index, &block) &&
           (block.attributes & ATTRIBUTE_PURGEABLE);
}

static bool is_lru_list_valid(const km_reloc *heap, uint32_t lru_count)
{
    uint32_t index = heap->least_recent;
    if (!is_purgeable_slot(heap, index))
        return index == 0 && lru_count == 0;
    do {
        const uint32_t newer = get_lru_neighbour(heap, index, NODE_NEWER);
        if (!is_purgeable_slot(heap, newer) || get_lru_neighbour(heap, newer, NODE_OLDER) != index)
            return false;
        index = newer, lru_count--;
    } while (index != heap->least_recent);
    return lru_count == 0;
}

/* Every slot that is marked live must have been counted in the walk. */
static bool are_live_slots_counted(const km_reloc *heap, uint32_t live_count)
{
    for (uint32_t index = 0; index < heap->directory.slot_count; index++)
        live_count -= is_slot_live(heap, index);
    return live_count == 0;
}

static km_status check_heap(const km_reloc *heap)
{
    heap_totals totals;
    km_bytes_fill(&totals, 0, sizeof totals);
    const bool is_valid =
        is_control_valid(heap) && is_area_valid(heap, &totals) &&
        totals.used_bytes == get_used_bytes(heap) && totals.used_bytes <= heap->peak &&
        totals.immovable_count == heap->immovable_count &&
        are_live_slots_counted(heap, totals.live_count) && are_slots_valid(heap, &totals) &&
        km_free_lists_are_valid(&heap->free_lists, totals.listed_count, is_listed_block, heap) &&
        is_cache_valid(heap, &totals) && is_lru_list_valid(heap, totals.lru_count);
    return !is_valid ? KM_CORRUPT : totals.has_overrun ? KM_OVERRUN : KM_OK;
}

km_status km_reloc_check(const km_reloc *heap)
{
    if (!heap)
        return KM_OK;
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    const km_status status = get_active_move_context(heap) ? KM_BUSY : check_heap(heap);
    km_base_release_lock(&heap->directory.base, state);
    return status;
}
