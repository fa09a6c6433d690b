/* The calls that register tracked pointers and set their targets. */
#include "reloc_move.h"
#include "tracked_lists.h"

static bool contains_pointer(const reloc_block *block, const km_tracked *pointer)
{
    const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)block->payload;
    return offset < block->size && offset + sizeof *pointer <= get_usable_size(block);
}

/* Whether the word at `address` is the ID of the block that `pointer` lies in. */
KM_INLINE bool is_host_id(const km_reloc *heap, const char *address, const km_tracked *pointer,
                          reloc_block *host)
{
    const uint32_t id = km_word_load(address);
    return is_id(id) && km_reloc_read_id(heap, id, host) &&
           (uintptr_t)pointer - (uintptr_t)host->start < host->size;
}

/* Scans both ways for the host's ID, which is in its header and in each pointer that it already
 * contains. So the pointers of one block cost no more together than one scan of it, if they are
 * registered in ascending or descending order. */
static km_status search_for_host(km_move_context *context, const km_tracked *pointer,
                                 reloc_block *host)
{
    const km_reloc *heap = context->heap;
    const char *below = (const char *)pointer, *above = (const char *)(pointer + 1);
    for (; below >= get_area_start(heap); yield_lock(context)) {
        below -= sizeof(uint32_t);
        if (is_host_id(heap, below, pointer, host))
            return KM_OK;
        if (above >= get_area_end(heap))
            continue;
        if (is_host_id(heap, above, pointer, host))
            return KM_OK;
        above += sizeof(uint32_t);
    }
    return KM_BAD_ARGUMENT;
}

static void add_to_host(const km_reloc *heap, km_tracked *pointer, const reloc_block *host)
{
    char *payload = host->payload;
    const uint32_t offset = (uint32_t)((char *)pointer - payload), link = offset + 1;
    pointer->host_id = get_header(payload);
    pointer->next_contained = km_word_load(payload - FIELD_FIRST_CONTAINED);
    if (pointer->next_contained)
        get_first_contained(payload)->previous_contained = link;
    km_word_store(payload - FIELD_FIRST_CONTAINED, link);
    add_pointer_count(heap, payload, 1);
    extend_tracked_extent(payload, offset + sizeof *pointer, link < pointer->next_contained);
}

static bool is_outside_heap(const km_reloc *heap, const void *address)
{
    return (uintptr_t)address - (uintptr_t)heap >= heap->end;
}

static km_status register_pointer(km_move_context *context, km_tracked *pointer, km_handle handle)
{
    if (!activate_move_context(context))
        return KM_BUSY;
    reloc_block host;
    const km_status status = handle.bits ? km_reloc_find_block(context->heap, handle, &host)
                                         : search_for_host(context, pointer, &host);
    if (status != KM_OK)
        return status;
    if (!(host.attributes & ATTRIBUTE_TRACKABLE) || !contains_pointer(&host, pointer))
        return KM_BAD_ARGUMENT;
    add_to_host(context->heap, pointer, &host);
    return KM_OK;
}

/* Faster than a fill. The value is opaque, or a compiler might make a memset call of this. */
KM_INLINE void clear_fields(km_tracked *pointer)
{
    uint32_t zero = 0;
    KM_OPTIMIZER_BARRIER(zero);
    km_pointer_store(&pointer->address, (void *)(uintptr_t)zero);
    km_pointer_store(&pointer->next, (void *)(uintptr_t)zero);
    km_pointer_store(&pointer->previous, (void *)(uintptr_t)zero);
    km_word_store(&pointer->target_id, zero);
    km_word_store(&pointer->host_id, zero);
    km_word_store(&pointer->next_contained, zero);
    km_word_store(&pointer->previous_contained, zero);
}

km_status km_tracked_init(km_reloc *heap, km_tracked *pointer, km_handle host)
{
    clear_fields(pointer);
    if (host.bits == 0 && is_outside_heap(heap, pointer))
        return KM_OK;
    km_move_context context;
    begin_move_context(&context, heap);
    return finish_move_context(&context, register_pointer(&context, pointer, host),
                               (uintptr_t)pointer);
}

/* A move would not patch the links of a pointer that lies in the heap and is not registered. */
KM_INLINE bool can_have_target(const km_reloc *heap, const km_tracked *pointer)
{
    return pointer->host_id != 0 || is_outside_heap(heap, pointer);
}

/* Puts `pointer` first among those that reference the block `target_id`, which is at `payload`. */
KM_INLINE_FOR_SPEED void set_target(const km_reloc *heap, km_tracked *pointer, uint32_t target_id,
                                    char *payload, char *address)
{
    clear_target(heap, pointer);
    km_tracked *next = get_first_referencing(payload);
    pointer->address = address;
    pointer->target_id = target_id;
    pointer->next = next;
    if (next)
        next->previous = pointer;
    km_pointer_store(payload - FIELD_FIRST_REFERENCING, pointer);
    add_pointer_count(heap, payload, 1);
    extend_tracked_extent(payload, (uint32_t)(address - payload),
                          next && address < (char *)next->address);
}

static KM_NOINLINE bool is_within_block(const km_reloc *heap, uint32_t index, size_t offset)
{
    reloc_block block;
    km_reloc_read_block(heap, &get_slots(heap)[index], &block);
    return offset <= get_usable_size(&block);
}

KM_INLINE km_status point_at_block(const km_reloc *heap, km_tracked *pointer, km_handle handle,
                                   size_t offset)
{
    if (KM_UNLIKELY(handle.bits == 0))
        return km_tracked_clear_target(heap, pointer), KM_OK;
    if (!can_have_target(heap, pointer))
        return KM_BAD_ARGUMENT;
    uint32_t index = 0;
    char *payload = NULL;
    const km_status status = resolve_handle(heap, handle, &index, &payload);
    if (KM_UNLIKELY(status != KM_OK))
        return status;
    if (!(decode_attributes(heap, get_slots(heap)[index]) & ATTRIBUTE_TRACKABLE) ||
        (offset != 0 && !is_within_block(heap, index, offset)))
        return KM_BAD_ARGUMENT;
    set_target(heap, pointer, km_reloc_get_id(handle.bits), payload, payload + offset);
    return KM_OK;
}

km_status km_tracked_point(km_reloc *heap, km_tracked *pointer, km_handle target, size_t offset)
{
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    const km_status status =
        get_active_move_context(heap) ? KM_BUSY : point_at_block(heap, pointer, target, offset);
    return km_base_finish_call(&heap->directory.base, state, status, (uintptr_t)target.bits);
}

static km_status copy_target(const km_reloc *heap, km_tracked *pointer, const km_tracked *source)
{
    if (source->target_id == 0)
        return km_tracked_clear_target(heap, pointer), KM_OK;
    if (!can_have_target(heap, pointer))
        return KM_BAD_ARGUMENT;
    if (is_outside_heap(heap, source->address))
        return KM_FOREIGN_POINTER;
    set_target(heap, pointer, source->target_id, get_id_payload(heap, source->target_id),
               source->address);
    return KM_OK;
}

km_status km_tracked_copy(km_reloc *heap, km_tracked *pointer, const km_tracked *source)
{
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    const km_status status =
        get_active_move_context(heap) ? KM_BUSY : copy_target(heap, pointer, source);
    return km_base_finish_call(&heap->directory.base, state, status, (uintptr_t)source);
}

km_handle km_tracked_target(const km_reloc *heap, const km_tracked *pointer)
{
    km_handle target = {0};
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    const uint32_t id = pointer->target_id;
    if (id != 0 && !is_being_moved(heap, get_id_index(heap, id)))
        target = make_handle(heap, id);
    km_base_release_lock(&heap->directory.base, state);
    return target;
}

km_status km_tracked_release(km_reloc *heap, km_tracked *pointer)
{
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    const km_status status = get_active_move_context(heap) ? KM_BUSY : KM_OK;
    if (status == KM_OK)
        km_tracked_unregister(heap, pointer);
    return km_base_finish_call(&heap->directory.base, state, status, (uintptr_t)pointer);
}
