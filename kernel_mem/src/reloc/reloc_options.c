/* Allocation with options, and the callbacks that maintain such blocks. */
#include "reloc_eviction.h"
#include "reloc_fixed.h"
#include "reloc_purge.h"
#include "reloc_resize.h"
#include "tracked_lists.h"

KM_INLINE void link_owner_and_node(km_reloc *heap, const reloc_block *block, void **owner)
{
    if (block->attributes & ATTRIBUTE_LRU_NODE)
        km_word_store(get_block_node(block) + NODE_NEWER, 0);
    if (block->attributes & ATTRIBUTE_OWNED) {
        km_pointer_store(get_owner_field(block), (void *)owner);
        km_pointer_store((void *)owner, block->payload);
        km_base_record_event(&heap->directory.base, KM_EVENT_CACHE_KEY, (uintptr_t)owner, 0, 0);
    }
    if (block->attributes & ATTRIBUTE_PURGEABLE)
        km_reloc_lru_mark_used(heap, get_slot_index(heap, block->slot), get_block_node(block));
}

static void link_block(const km_move_context *context, const reloc_block *block)
{
    if (block->attributes & ATTRIBUTE_TRACKABLE)
        km_tracked_init_lists(block);
    link_owner_and_node(context->heap, block, context->owner);
}

static void unlink_block(km_reloc *heap, const reloc_block *block)
{
    if (block->attributes & ATTRIBUTE_TRACKABLE)
        km_tracked_truncate(heap, block, 0);
    update_owner(block, NULL);
    if (block->attributes & ATTRIBUTE_PURGEABLE)
        km_reloc_lru_remove(heap, get_slot_index(heap, block->slot), get_block_node(block));
}

static void patch_pointers(km_reloc *heap, const reloc_block *block, const char *old_payload,
                           uint32_t old_capacity)
{
    if (block->attributes & ATTRIBUTE_TRACKABLE)
        km_tracked_patch(heap, block, old_payload, old_capacity);
    update_owner(block, block->payload);
}

static const km_reloc_extension extension = {
    .move_block = km_reloc_move_block,
    .link_block = link_block,
    .unlink_block = unlink_block,
    .truncate_block = km_tracked_truncate,
    .patch_pointers = patch_pointers,
    .note_pin_change = km_reloc_lru_note_pin_change,
    .purge_oldest = km_reloc_purge_oldest,
    .purge_for_request = km_reloc_purge_for_request,
    .keep_reserve = km_reloc_keep_reserve,
};

void km_reloc_set_reserve(km_reloc *heap, size_t bytes)
{
    const uintptr_t state = km_base_acquire_lock(&heap->directory.base);
    heap->extension = &extension;
    heap->reserve = (uint32_t)km_min(bytes, get_area_size(heap));
    heap->step_clock = heap->use_clock;
    km_base_record_event(&heap->directory.base, KM_EVENT_RESERVE, 0, bytes, 0);
    heap->margin = 0;
    heap->work_budget = get_max_work_budget(heap);
    km_base_release_lock(&heap->directory.base, state);
}

/* Those for every option but `alignment` and `is_trackable`. */
KM_INLINE uint32_t get_common_attributes(const km_reloc_options *options)
{
    return (uint32_t)options->tag << ATTRIBUTE_TAG_SHIFT |
           (options->is_fixed ? ATTRIBUTE_FIXED : 0) |
           (options->is_purgeable ? ATTRIBUTE_PURGEABLE | ATTRIBUTE_LRU_NODE : 0) |
           (options->owner ? ATTRIBUTE_OWNED | ATTRIBUTE_LRU_NODE : 0);
}

KM_INLINE uint32_t get_attributes(const km_reloc_options *options)
{
    return get_common_attributes(options) | encode_alignment(options->alignment) |
           (options->is_trackable ? ATTRIBUTE_TRACKABLE : 0);
}

/* The space finders of one call, for a movable block and for a fixed one. */
typedef struct finder_pair {
    km_space_finder *find_space, *find_high_space;
} finder_pair;

static const finder_pair in_place_finders = {km_reloc_find_space, km_reloc_find_high_space};
static const finder_pair compacting_finders = {km_reloc_compact_for_request,
                                               km_reloc_compact_for_high_space};
static const finder_pair budgeted_finders = {km_reloc_find_space_within_budget,
                                             km_reloc_find_high_space_within_budget};

/* A replay applies a recorded budget to the next request, so misuse, which is not recorded, must
 * not record one. */
KM_INLINE void set_budget(km_move_context *context, size_t budget, bool is_valid_request)
{
    context->budget = (uint32_t)km_min(budget, INT32_MAX);
    if (is_valid_request)
        km_base_record_event(&context->heap->directory.base, KM_EVENT_BUDGET, 0, budget, 0);
}

/* Allocates a block that is trackable and has no other option, as km::make() asks for, where the
 * finders would put it. Returns 0 unless a free block and a handle are available. The lock is held.
 */
KM_INLINE km_handle_bits try_allocate_trackable(km_reloc *heap, size_t size, bool is_compacting,
                                                const char *site)
{
    if (size - 1 >= KM_RELOC_MAX_BYTES || get_active_move_context(heap) ||
        get_free_handle_count(heap) == 0)
        return 0;
    reloc_block block;
    block.attributes = ATTRIBUTE_TRACKABLE;
    block.size = get_block_size_for(size, block.attributes);
    char *free_block = km_reloc_find_fitting_block(heap, block.size);
    if (!free_block)
        return 0;
    const km_handle_bits handle = create_block(heap, free_block, &block);
    km_tracked_init_lists(&block);
    km_guard_mark_allocated(block.payload, size, get_capacity(&block), site);
    record_alloc(heap, km_reloc_get_id(handle), size, block.attributes, is_compacting);
    return handle;
}

KM_INLINE km_handle_bits allocate_with(km_reloc *heap, size_t size, const km_reloc_options *options,
                                       const finder_pair *finders, size_t budget, const char *site)
{
    if (options && options->alignment != 0 && !km_is_power_of_two(options->alignment)) {
        (void)km_base_report_failure(&heap->directory.base, KM_BAD_ALIGNMENT, options->alignment);
        return 0;
    }
    const uint32_t attributes = options ? get_attributes(options) : 0;
    if (attributes == 0 && finders != &budgeted_finders) /* which may use the block cache */
        return km_reloc_allocate_aligned(heap, size, KM_ALIGNMENT, finders->find_space, 0, site);
    km_move_context context;
    begin_move_context(&context, heap);
    context.owner = options ? options->owner : NULL;
    if (finders == &budgeted_finders)
        set_budget(&context, budget, size != 0);
    heap->extension = &extension;
    if (KM_PREFERS_SPEED && attributes == ATTRIBUTE_TRACKABLE && finders != &budgeted_finders) {
        const km_handle_bits handle =
            try_allocate_trackable(heap, size, finders == &compacting_finders, site);
        if (KM_LIKELY(handle != 0)) {
            km_base_release_lock(&heap->directory.base, context.lock_state);
            return handle;
        }
    }
    return km_reloc_allocate_locked(&context, size,
                                    attributes & ATTRIBUTE_FIXED ? finders->find_high_space
                                                                 : finders->find_space,
                                    attributes, site);
}

/* Whether a request is valid, and has common options and no others. */
KM_INLINE bool is_common_request(size_t size, const km_reloc_options *options)
{
    return options && options->alignment == 0 && !options->is_trackable &&
           size - 1 < KM_RELOC_MAX_BYTES && get_common_attributes(options) != 0;
}

/* Sets context->cursor as the compacting finders do, but calls them only if no free block fits. */
KM_INLINE km_status find_common_space(km_reloc *heap, km_move_context *context,
                                      const reloc_block *block)
{
    const bool is_fixed = (block->attributes & ATTRIBUTE_FIXED) != 0;
    if (KM_LOCKS && (block->attributes & ATTRIBUTES_LINKED) && get_active_move_context(heap))
        return KM_BUSY;
    if (KM_LIKELY(get_free_handle_count(heap) != 0)) {
        context->cursor = is_fixed ? km_reloc_choose_boundary_block(heap, block->size)
                                   : km_reloc_find_fitting_block(heap, block->size);
        if (KM_LIKELY(context->cursor != NULL))
            return KM_OK;
    }
    return is_fixed ? km_reloc_compact_for_high_space(context, block->size)
                    : km_reloc_compact_for_request(context, block->size);
}

/* allocate_with() and the compacting finders, specialised for a common request. The compiler knows
 * most bits of `attributes`, which halves the cost. */
KM_INLINE km_handle_bits allocate_common(km_reloc *heap, size_t size,
                                         const km_reloc_options *options)
{
    km_move_context context;
    begin_move_context(&context, heap);
    heap->extension = &extension;
    reloc_block block;
    block.attributes = get_common_attributes(options);
    block.size = get_block_size_for(size, block.attributes);
    km_handle_bits handle = 0;
    const km_status status = find_common_space(heap, &context, &block);
    if (KM_LIKELY(status == KM_OK)) {
        handle = create_block(heap, context.cursor, &block);
        link_owner_and_node(heap, &block, options->owner);
        km_guard_mark_allocated(block.payload, size, get_capacity(&block), NULL);
    }
    if (status != KM_BUSY)
        record_alloc(heap, km_reloc_get_id(handle), size, block.attributes, true);
    (void)finish_move_context(&context, status, size);
    return handle;
}

km_handle(km_reloc_alloc_with)(km_reloc *heap, size_t size, const km_reloc_options *options)
{
    return (km_handle){
        WITH_SITE(heap, allocate_with(heap, size, options, &in_place_finders, 0, NULL))};
}

km_handle(km_reloc_alloc_with_compacting)(km_reloc *heap, size_t size,
                                          const km_reloc_options *options)
{
    return (km_handle){
        WITH_SITE(heap, KM_PREFERS_SPEED && is_common_request(size, options)
                            ? allocate_common(heap, size, options)
                            : allocate_with(heap, size, options, &compacting_finders, 0, NULL))};
}

km_handle(km_reloc_alloc_budgeted_compacting)(km_reloc *heap, size_t size,
                                              const km_reloc_options *options, size_t budget)
{
    return (km_handle){
        WITH_SITE(heap, allocate_with(heap, size, options, &budgeted_finders, budget, NULL))};
}

km_status km_reloc_resize_budgeted_compacting(km_reloc *heap, km_handle block, size_t size,
                                              size_t budget)
{
    km_move_context context;
    begin_move_context(&context, heap);
    reloc_block found;
    set_budget(&context, budget,
               KM_RECORDING && size != 0 && km_reloc_find_block(heap, block, &found) == KM_OK);
    const km_status status =
        km_reloc_resize_locked(&context, size, block, km_reloc_grow_within_budget);
    RECORD_RESIZE_SITE(heap, block, status);
    return status;
}

#if KM_DEBUG
km_handle km_reloc_alloc_with_at(km_reloc *heap, size_t size, const km_reloc_options *options,
                                 const char *site)
{
    return (km_handle){
        WITH_SITE(heap, allocate_with(heap, size, options, &in_place_finders, 0, site))};
}

km_handle km_reloc_alloc_with_compacting_at(km_reloc *heap, size_t size,
                                            const km_reloc_options *options, const char *site)
{
    return (km_handle){
        WITH_SITE(heap, allocate_with(heap, size, options, &compacting_finders, 0, site))};
}

km_handle km_reloc_alloc_budgeted_compacting_at(km_reloc *heap, size_t size,
                                                const km_reloc_options *options, size_t budget,
                                                const char *site)
{
    return (km_handle){
        WITH_SITE(heap, allocate_with(heap, size, options, &budgeted_finders, budget, site))};
}
#endif
