/* The relocatable heap: a handle table over segregated free lists, with a cache of freed blocks and
 * an incremental compactor that evacuates or slides. reloc_layout.h draws it. The files, each of
 * which calls only those in later rows:
 *
 *   options        buffer; reloc_options, _attributes, _tags, _fixed, _eviction, _purge
 *   public calls   reloc_init, _compacting, _step, _resize, _alloc, _free, _pins, _report, _check;
 *                  tracked, tracked_patch
 *   policy         reloc_shuffle, _growth, _window, _compactor, _move, _cache
 *   handle table   reloc_slots
 *   blocks         reloc_space
 *   layout         reloc_geometry, _layout, _policy
 *
 * This file initialises a heap, and revives its retired slots. */
#include "reloc_geometry.h"
#include "reloc_slots.h"
#include "reloc_space.h"

_Static_assert(sizeof(km_reloc) + 32 * KM_FREE_LISTS_BITMAP_WORDS * sizeof(void *) +
                       sizeof(km_reloc_table) + KM_RELOC_DEEP_BLOCKS * sizeof(uint32_t) +
                       (FIRST_SLOT + MIN_SPARE_SLOTS) * KM_RELOC_SLOT_BYTES + 8 +
                       3 * KM_ALIGNMENT <=
                   KM_RELOC_CONTROL_BYTES(0),
               "KM_RELOC_CONTROL_BYTES is too small");

static void init_table(km_reloc *heap, uint32_t slot_count, const reloc_geometry *geometry)
{
    heap->directory.slot_count = slot_count;
    heap->directory.counters = (uint16_t *)(void *)((char *)heap + geometry->counters_offset);
    heap->size_shift = (uint8_t)geometry->size_shift;
    heap->pin_shift = (uint8_t)geometry->pin_shift;
    heap->size_marker = get_size_marker(geometry);
    heap->large_size_count = geometry->large_size_count;
    km_reloc_table *table = km_reloc_get_table(&heap->directory);
    table->slots = (uint32_t *)(void *)((char *)heap + geometry->slots_offset);
    table->offset_mask = get_offset_mask(geometry->size_shift);

    if (!KM_HANDLES_64) /* No slot is live. */
        km_bytes_fill(table->slots, SLOT_FREE, slot_count * sizeof(uint32_t));
    (void)km_reloc_reset_free_slots(heap);
}

km_reloc *km_reloc_init(void *memory, size_t bytes, size_t max_blocks)
{
    const size_t padding = km_get_padding(memory, KM_ALIGNMENT);
    if (bytes > KM_RELOC_MAX_BYTES || bytes < padding + sizeof(km_reloc) ||
        max_blocks - 1 >= KM_RELOC_MAX_BLOCKS)
        return NULL;
    const uint32_t slot_count = get_slot_count_for((uint32_t)max_blocks);
    const uint32_t end = (uint32_t)(bytes - padding) & ~(KM_GRANULE - 1);
    reloc_geometry geometry;
    if (!compute_geometry(end, slot_count, &geometry))
        return NULL;
    km_reloc *heap = km_base_init(memory, bytes, geometry.start, KM_KIND_RELOC);
    if (!heap)
        return NULL;

    heap->start = geometry.start;
    heap->end = end;
    heap->trimmed_bytes = (uint8_t)(bytes - end);
    heap->free_lists.heads_bytes = geometry.heads_bytes;
    heap->blocking_reason = KM_FRAGMENTED;
    heap->small_granules = SMALL_BLOCK_SIZE_WITHOUT_STEPS / KM_GRANULE;
    init_table(heap, slot_count, &geometry);
    heap->usage = max_blocks * USAGE_PER_HANDLE;
    heap->work_budget = FULL_WORK_BUDGET;

    KM_ASAN_POISON(get_area_start(heap) - KM_HEADER_BYTES, get_area_size(heap) + KM_HEADER_BYTES);
    set_header(get_area_end(heap), SENTINEL_ID);
    get_slots(heap)[SENTINEL_SLOT] = SLOT_FREE | encode_offset(heap, get_area_end(heap));
    km_reloc_release_space(heap, get_area_start(heap), get_area_size(heap), false);
    return heap;
}

size_t km_reloc_revive(km_reloc *heap)
{
    uint32_t revived_count = 0;
#if !KM_HANDLES_64
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    if (!get_active_move_context(heap)) {
        km_base_record_event(&heap->directory.base, KM_EVENT_REVIVE, 0, 0, 0);
        revived_count = heap->retired_count;
        heap->unissued_count = heap->retired_count = 0;
        const uint32_t free_handle_count = km_reloc_reset_free_slots(heap) - get_spare_count(heap);
        heap->usage = free_handle_count * USAGE_PER_HANDLE | (uint32_t)heap->usage;
    }
    km_base_release_lock(&heap->directory.base, state);
#endif
    return (void)heap, revived_count;
}
