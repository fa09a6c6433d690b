/* Resizing a relocatable block: in place, else in a cached or free block, else across the free
 * blocks on both sides of it. */
#include "reloc_resize.h"
#include "reloc_growth.h"

KM_INLINE void set_block_size(const km_reloc *heap, reloc_block *block, uint32_t block_size)
{
    block->size = block_size;
    if (KM_LIKELY(block->attributes == 0)) {
        const uint32_t kept_bits = UINT32_MAX << heap->pin_shift | SLOT_PREVIOUS_FREE;
        *block->slot = (*block->slot & kept_bits) |
                       encode_plain_block(heap, block->slot, block->start, block_size);
    } else {
        km_word_store(block->payload - FIELD_SIZE, block_size);
    }
}

KM_INLINE_FOR_SPEED void shrink_in_place(km_reloc *heap, reloc_block *block, uint32_t block_size)
{
    const uint32_t freed_size = block->size - block_size;
    set_block_size(heap, block, block_size);
    subtract_usage(heap, freed_size, 0);
    km_guard_mark_free(block->start + block_size - KM_HEADER_BYTES, freed_size);
    km_reloc_release_space(heap, block->start + block_size, freed_size, false);
}

KM_INLINE_FOR_SPEED void grow_in_place(km_reloc *heap, reloc_block *block, uint32_t block_size)
{
    allocate_front(heap, block->start + block->size, block_size - block->size);
    note_coalescing(heap, block->start, block_size);
    set_block_size(heap, block, block_size);
}

/* Slides `block` to the start of the free block before it, and takes any after it too. */
static void grow_across_neighbours(km_move_context *context, reloc_block *block,
                                   uint32_t block_size)
{
    km_reloc *heap = context->heap;
    const uint32_t size_before = get_free_size_before(block);
    const uint32_t size_after = get_free_size_after(block);
    char *start = block->start - size_before, *old_end = block->start + block->size;
    km_reloc_allocate_range(heap, start, start, size_before);
    if (size_after != 0)
        km_reloc_allocate_range(heap, old_end, old_end, size_after);
    reserve_range(heap, start, DESTINATION_SLOT);
    (void)km_reloc_move_block(context, block, start, block_size);
    *block->slot |= get_reserved_flags(heap, DESTINATION_SLOT);
    const uint32_t remainder_size = (uint32_t)(old_end + size_after - start) - block_size;
    if (remainder_size != 0)
        km_reloc_release_space(heap, start + block_size, remainder_size, false);
}

/* A step's work toward the latest failed resize. */
static void continue_growth(km_compactor *compactor)
{
    km_move_context *context = compactor->context;
    km_reloc *heap = context->heap;
    compactor->mode = EVACUATE_NONE;
    /* Where the usual work starts another pass, this resumes at the heap's last free block. */
    if (heap->cursor_index == SENTINEL_SLOT &&
        (get_slots(heap)[SENTINEL_SLOT] & SLOT_PREVIOUS_FREE))
        context->cursor = get_area_end(heap) - km_free_block_get_size_before(get_area_end(heap));
    km_growth growth; /* a copy, since other contexts may replace it */
    km_bytes_move(&growth, &heap->growth, sizeof growth);
    const stop_reason reason = km_reloc_collect_adjacent(compactor, &growth);
    if (growth.id != heap->growth.id)
        return;
    heap->growth.phase = growth.phase;
    heap->growth.scan_distance = growth.scan_distance;
    if (reason != STOP_OUT_OF_BUDGET)
        heap->continue_growth = NULL;
    if (reason == STOP_AT_TARGET)
        heap->work_budget = 0; /* The usual work would undo this before the resize is retried. */
}

/* Returns why `block` cannot grow to `block_size`, and sets the steps to work toward it. */
static km_status note_failed_growth(km_reloc *heap, const reloc_block *block, uint32_t block_size)
{
    const uint32_t added_bytes = block_size - block->size, id = get_header(block->start);
    const bool can_move = !is_immovable(heap, block);
    const km_status status =
        km_reloc_note_failure(heap, added_bytes, can_move ? block_size : UINT32_MAX);
    if (status == KM_FULL)
        return status;
    /* A free block for all of it costs less to collect, where nothing has been preventing that. */
    if (!can_move || block_size > get_free_bytes(heap) || status != KM_FRAGMENTED) {
        if (!heap->continue_growth || heap->growth.id != id)
            init_growth(&heap->growth, id, block_size);
        heap->growth.block_size = block_size;
        heap->continue_growth = continue_growth;
    }
    return can_move ? status : KM_BLOCKED_BY_PINS;
}

static km_status grow_block(km_move_context *context, reloc_block *block, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    const uint32_t added_bytes = block_size - block->size;
    if (get_free_size_after(block) >= added_bytes) {
        grow_in_place(heap, block, block_size);
        finish_growth(heap, added_bytes, added_bytes);
        return KM_OK;
    }
    const bool has_free_block = km_reloc_find_fitting_block(heap, block_size) != NULL;
    const uint32_t adjacent_bytes = get_free_size_before(block) + get_free_size_after(block);
    if (is_immovable(heap, block) || (!has_free_block && adjacent_bytes < added_bytes))
        return note_failed_growth(heap, block, block_size);
    if (!activate_move_context(context))
        return KM_BUSY;
    /* The cache must not outlive its margin while other contexts run. */
    if (KM_LOCKS && heap->margin < (int32_t)block_size)
        disable_cache(heap);
    if (has_free_block)
        km_reloc_relocate_block(context, block, km_reloc_allocate_space(heap, block_size),
                                block_size);
    else
        grow_across_neighbours(context, block, block_size);
    finish_growth(heap, added_bytes, block_size);
    return KM_OK;
}

static km_status try_resize(km_move_context *context, km_handle handle, size_t size,
                            reloc_block *block)
{
    km_reloc *heap = context->heap;
    km_status status = km_reloc_find_block(heap, handle, block);
    if (status != KM_OK)
        return status;
    if (size - 1 >= KM_RELOC_MAX_BYTES)
        return size == 0 ? KM_ZERO_SIZE : KM_FULL;
    if ((block->attributes & ATTRIBUTES_LINKED) && !activate_move_context(context))
        return KM_BUSY;
    if (check_guard(block) != KM_OK)
        return KM_OVERRUN;

    const uint32_t block_size = get_block_size_for(size, block->attributes);
    const char *site = km_guard_get_site(block->payload, get_capacity(block));
    if (block_size > block->size) {
        status = grow_block(context, block, block_size);
        if (status != KM_OK)
            return status;
    } else {
        if (block->attributes & ATTRIBUTE_TRACKABLE)
            heap->extension->truncate_block(
                heap, block, KM_DEBUG ? size : block_size - get_overhead(block->attributes));
        if (block_size < block->size)
            shrink_in_place(heap, block, block_size);
    }
    km_guard_mark_allocated(block->payload, size, get_capacity(block), site);
    return KM_OK;
}

km_status km_reloc_resize_locked(km_move_context *context, size_t size, km_handle handle,
                                 km_growth_compactor *compact)
{
    km_reloc *heap = context->heap;
    reloc_block block;
    km_status status = try_resize(context, handle, size, &block);
    if (compact && status >= KM_FULL && status <= KM_BLOCKED_BY_OVERSIZE &&
        size <= KM_RELOC_MAX_BYTES) {
        const uint32_t id = km_reloc_get_id(handle.bits);
        const km_status result =
            activate_move_context(context)
                ? compact(context, id, get_block_size_for(size, block.attributes))
                : KM_BUSY;
        if (result == KM_OK)
            status = try_resize(context, handle, size, &block);
        else if (result == KM_BUSY || result == KM_OVER_BUDGET)
            status = result;
        else if (status != KM_FULL)
            status = get_compaction_failure(heap);
        if (heap->growth.id == id && status != KM_OVER_BUDGET) /* steps could do no better */
            heap->continue_growth = NULL;
    }
    if (is_resize_recorded(status))
        record_resize(heap, handle, size, compact != NULL, status);
    return finish_move_context(context, status, (uintptr_t)handle.bits);
}

km_status km_reloc_resize_any(km_reloc *heap, size_t size, km_handle handle,
                              km_growth_compactor *compact)
{
    km_move_context context;
    begin_move_context(&context, heap);
    return km_reloc_resize_locked(&context, size, handle, compact);
}

/* Exchanges a plain block's bytes for those of a cached block of `granules`, if there is one. */
KM_INLINE bool exchange_with_cached(km_reloc *heap, reloc_block *block, uint32_t granules)
{
    void **cache = heap->cache;
    char *from = block->start;
    char *to = is_cacheable(heap, granules) ? get_cached_block(cache, granules) : NULL;
    if (!to)
        return false;
    pop_cached_block(cache, to, granules);
    const uint32_t cached_id = get_header(to), word = *block->slot;
    uint32_t *cached_slot = get_id_slot(heap, cached_id);
    *block->slot = *cached_slot;
    *cached_slot = word;
    km_words_move(to - KM_HEADER_BYTES, from - KM_HEADER_BYTES, block->size);
    set_header(from, cached_id);
    push_cached_block(cache, from, block->size / KM_GRANULE);
    block->payload = to;
    return true;
}

/* km_reloc_relocate_block() for a plain block, with no other context to serve. */
KM_INLINE bool relocate_plain_block(km_reloc *heap, reloc_block *block, uint32_t block_size)
{
    char *from = block->start, *to = km_reloc_allocate_space(heap, block_size);
    if (!to)
        return false;
    const bool was_previous_free = (*block->slot & SLOT_PREVIOUS_FREE) != 0;
    *block->slot = encode_plain_block(heap, block->slot, to, block_size);
    km_words_move(to - KM_HEADER_BYTES, from - KM_HEADER_BYTES, block->size);
    km_guard_mark_free(from, block->size - KM_HEADER_BYTES);
    km_reloc_release_space(heap, from, block->size, was_previous_free);
    block->payload = to;
    return true;
}

bool km_reloc_try_plain_resize(km_reloc *heap, size_t size, km_handle handle)
{
    reloc_block block;
    uint32_t index = 0;
    if (resolve_handle(heap, handle, &index, &block.payload) != KM_OK ||
        size - 1 >= KM_RELOC_MAX_BYTES)
        return false;
    block.slot = &get_slots(heap)[index];
    const uint32_t granules = decode_pins_and_size(heap, *block.slot);
    if (granules - 1 >= heap->size_marker - 1)
        return false;
    block.start = block.payload;
    block.size = granules * KM_GRANULE;
    block.attributes = 0;
    const uint32_t block_size = get_block_size_for(size, 0), added_bytes = block_size - block.size;
    if (block_size < block.size) {
        shrink_in_place(heap, &block, block_size);
    } else if (block_size > block.size) {
        if (!KM_LOCKS && exchange_with_cached(heap, &block, block_size / KM_GRANULE)) {
            add_usage(heap, added_bytes, 0);
        } else if (get_free_size_after(&block) >= added_bytes) {
            grow_in_place(heap, &block, block_size);
            finish_growth(heap, added_bytes, added_bytes);
        } else if (!KM_LOCKS && relocate_plain_block(heap, &block, block_size)) {
            finish_growth(heap, added_bytes, block_size);
        } else {
            return false;
        }
    }
    KM_ASAN_UNPOISON(block.payload, block_size - KM_HEADER_BYTES);
    return true;
}

km_status km_reloc_resize(km_reloc *heap, km_handle block, size_t size)
{
    const km_status status = resize_block(heap, size, block, NULL);
    RECORD_RESIZE_SITE(heap, block, status);
    return status;
}
