/* Allocation from the relocatable heap's free blocks as they are. */
#include "reloc_alloc.h"

km_status km_reloc_find_space(km_move_context *context, uint32_t block_size)
{
    km_reloc *heap = context->heap;
    if (get_free_handle_count(heap) == 0)
        return KM_OUT_OF_HANDLES;
    context->cursor = km_reloc_find_fitting_block(heap, block_size);
    return context->cursor ? KM_OK : km_reloc_note_failure(heap, block_size, block_size);
}

static const km_reloc_extension aligned_extension = {.move_block = km_reloc_move_block};

KM_INLINE km_status check_size(size_t size)
{
    return size == 0 ? KM_ZERO_SIZE : size > KM_RELOC_MAX_BYTES ? KM_FULL : KM_OK;
}

static km_status check_request(const km_reloc *heap, size_t size, uint32_t attributes)
{
    if (check_size(size) != KM_OK)
        return check_size(size);
    if (get_alignment(attributes) > KM_RELOC_MAX_BYTES)
        return KM_FULL;
    return (attributes & ATTRIBUTES_LINKED) && get_active_move_context(heap) ? KM_BUSY : KM_OK;
}

km_handle_bits km_reloc_allocate_locked(km_move_context *context, size_t size,
                                        km_space_finder *find_space, uint32_t attributes,
                                        const char *site)
{
    km_reloc *heap = context->heap;
    km_handle_bits handle = 0;
    reloc_block block;
    block.attributes = attributes;
    block.size = get_block_size_for(size, attributes);
    km_status status = check_request(heap, size, attributes);
    if (status == KM_OK)
        status = find_space(context, block.size);
    if (status == KM_OK) {
        handle = create_block(heap, context->cursor, &block);
        if (!heap->extension)
            heap->extension = &aligned_extension;
        if (attributes & ATTRIBUTES_LINKED) {
            KM_ASSERT(heap->extension->link_block);
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): asserted above */
            heap->extension->link_block(context, &block);
        }
        km_guard_mark_allocated(block.payload, size, get_capacity(&block), site);
    }
    if (status != KM_ZERO_SIZE && status != KM_BUSY)
        record_alloc(heap, km_reloc_get_id(handle), size, attributes,
                     KM_RECORDING && context->is_compacting);
    (void)finish_move_context(context, status, size);
    return handle;
}

km_handle_bits km_reloc_allocate_any(km_reloc *heap, size_t size, km_space_finder *find_space,
                                     uint32_t attributes, const char *site)
{
    km_move_context context;
    begin_move_context(&context, heap);
    return km_reloc_allocate_locked(&context, size, find_space, attributes, site);
}

km_handle_bits km_reloc_fail_alloc(km_reloc *heap, size_t size, uintptr_t lock_state)
{
    const uint32_t block_size = get_block_size_for(size, 0);
    km_status status = check_size(size);
    if (status == KM_OK)
        status = get_free_handle_count(heap) == 0
                     ? KM_OUT_OF_HANDLES
                     : km_reloc_note_failure(heap, block_size, block_size);
    if (status != KM_ZERO_SIZE)
        record_alloc(heap, 0, size, 0, false);
    (void)km_base_finish_call(&heap->directory.base, lock_state, status, size);
    return 0;
}

KM_NOINLINE km_handle_bits km_reloc_allocate_uncached(km_reloc *heap, size_t size,
                                                      km_alloc_fallback *fallback,
                                                      uintptr_t lock_state)
{
    const uint32_t block_size = get_block_size_for(size, 0);
    char *start = NULL;
    /* The out-of-line search rejects what exceeds the area, once its size cannot wrap. */
    const size_t max_size =
        KM_PREFERS_SPEED ? get_area_size(heap) - KM_HEADER_BYTES : KM_RELOC_MAX_BYTES;
    if (KM_LIKELY(size - 1 < max_size && get_free_handle_count(heap) != 0))
        start = allocate_space(heap, block_size);
    if (KM_UNLIKELY(!start))
        return fallback(heap, size, lock_state);
    const uint32_t id = heap->first_free_id, index = get_id_index(heap, id);
    uint32_t *slot = &get_slots(heap)[index];
    const uint32_t next_free_id = *slot;
    const km_handle_bits handle = issue_handle(heap, id, index);
    *slot = encode_plain_block(heap, slot, start, block_size);
    pop_free_slot(heap, next_free_id);
    set_header(start, id);
    finish_new_block(heap, block_size, next_free_id);
    finish_plain_alloc(heap, start, size, fallback, lock_state);
    return handle;
}

static km_handle_bits unlock_for_retry(km_reloc *heap, size_t size, uintptr_t lock_state)
{
    km_base_release_lock(&heap->directory.base, lock_state);
    return (void)size, 0;
}

km_handle_bits km_reloc_allocate_aligned(km_reloc *heap, size_t size, size_t alignment,
                                         km_space_finder *find_space, uint32_t attributes,
                                         const char *site)
{
    if (!km_is_power_of_two(alignment)) {
        (void)km_base_report_failure(&heap->directory.base, KM_BAD_ALIGNMENT, alignment);
        return 0;
    }
    attributes |= encode_alignment(alignment);
    if (KM_DEBUG || attributes != 0)
        return km_reloc_allocate_any(heap, size, find_space, attributes, site);
    if (find_space == km_reloc_find_space)
        return km_reloc_alloc_bits(heap, size);
    const km_handle_bits handle = allocate_plain(heap, size, unlock_for_retry);
    return handle != 0 ? handle : km_reloc_allocate_any(heap, size, find_space, 0, site);
}

km_handle_bits km_reloc_alloc_bits(km_reloc *heap, size_t size)
{
    return WITH_SITE(
        heap, allocate_without_options(heap, size, km_reloc_find_space, km_reloc_fail_alloc));
}

km_handle(km_reloc_alloc_aligned)(km_reloc *heap, size_t size, size_t alignment)
{
    return (km_handle){WITH_SITE(
        heap, km_reloc_allocate_aligned(heap, size, alignment, km_reloc_find_space, 0, NULL))};
}

#if KM_DEBUG
km_handle km_reloc_alloc_at(km_reloc *heap, size_t size, const char *site)
{
    return (km_handle){
        WITH_SITE(heap, km_reloc_allocate_any(heap, size, km_reloc_find_space, 0, site))};
}

km_handle km_reloc_alloc_aligned_at(km_reloc *heap, size_t size, size_t alignment, const char *site)
{
    return (km_handle){WITH_SITE(
        heap, km_reloc_allocate_aligned(heap, size, alignment, km_reloc_find_space, 0, site))};
}
#endif
