/* The relocatable heap's free space: searching, splitting and coalescing, in constant time.
 *
 * Relisting a free block after each split is most of the cost, so one stays out of the lists with
 * only its boundary tag maintained: the current free block (dlmalloc's designated victim). It is
 * the remainder of the latest small request. */
#ifndef KERNEL_MEM_RELOC_SPACE_H
#define KERNEL_MEM_RELOC_SPACE_H

#include "reloc_layout.h"

/* ---- Accounting ---- */

/* `handle_count` is 1 for a new block, and 0 for one that has grown. */
KM_INLINE void add_usage_inline(km_reloc *heap, uint32_t bytes, uint32_t handle_count)
{
    KM_ASSERT(bytes <= get_free_bytes(heap) && handle_count <= get_free_handle_count(heap));
    uint32_t slack = (uint32_t)heap->usage - bytes;
    if (KM_UNLIKELY(slack >> 31)) {
        KM_OPTIMIZER_BARRIER(slack); /* GCC would compute it again */
        heap->peak -= slack;
        slack = 0;
    }
    heap->usage = (get_free_handle_count(heap) - handle_count) * USAGE_PER_HANDLE | slack;
}

void km_reloc_add_usage(km_reloc *heap, uint32_t bytes, uint32_t handle_count);

KM_INLINE void add_usage(km_reloc *heap, uint32_t bytes, uint32_t handle_count)
{
    if (KM_PREFERS_SPEED)
        add_usage_inline(heap, bytes, handle_count);
    else
        km_reloc_add_usage(heap, bytes, handle_count);
}

/* The same for a new block; false if no handle is free. */
KM_INLINE bool try_add_usage(km_reloc *heap, uint32_t bytes)
{
    if (KM_UNLIKELY(get_free_handle_count(heap) == 0))
        return false;
    add_usage(heap, bytes, 1);
    return true;
}

KM_INLINE void subtract_usage(km_reloc *heap, uint32_t bytes, uint32_t handle_count)
{
    KM_ASSERT(bytes <= get_used_bytes(heap));
    heap->usage = (get_free_handle_count(heap) + handle_count) * USAGE_PER_HANDLE |
                  ((uint32_t)heap->usage + bytes);
}

/* Follows each request that the free lists serve. `margin` is a lower bound on how far the largest
 * free block exceeds what the step requires. A request lowers the former by at most its size, and a
 * large one may raise the latter. Returns whether any margin is left. */
KM_INLINE bool note_request(km_reloc *heap, uint32_t block_size)
{
    _Static_assert(TARGET_REQUEST_COUNT <= 4, "a request that is ignored could raise the target");
    int32_t margin = heap->margin - (int32_t)block_size;
    if (KM_UNLIKELY(block_size > MIN_TARGET_SIZE / 4)) {
        const uint32_t target_size = TARGET_REQUEST_COUNT * block_size;
        if (target_size > heap->target_size) {
            margin -= (int32_t)(target_size - heap->target_size);
            heap->target_size = target_size;
        }
    }
    if (KM_UNLIKELY(margin <= 0)) {
        heap->margin = 0;
        return false;
    }
    heap->margin = margin;
    return true;
}

/* Starts draining the cache of reloc_cache.h, if it is enabled. */
KM_INLINE void disable_cache(km_reloc *heap)
{
    heap->cache_limit = 0;
    heap->margin = 0;
}

/* Any work budget from get_max_work_budget() up is the same to a step. */
#define FULL_WORK_BUDGET (UINT32_C(1) << 31)

/* The most work that steps may save up. */
KM_INLINE uint32_t get_max_work_budget(const km_reloc *heap)
{
    return heap->end + (uint32_t)km_min(heap->directory.slot_count,
                                        (UINT32_C(1) << 30) / WORK_BUDGET_PER_SLOT) *
                           WORK_BUDGET_PER_SLOT;
}

/* ---- Free blocks ---- */

/* Tells the active move context that the range has become one block. */
KM_INLINE void note_coalescing(const km_reloc *heap, char *start, uint32_t size)
{
    km_move_context *context = get_active_move_context(heap);
    if (!context)
        return;
    if ((uintptr_t)context->cursor - (uintptr_t)start < size)
        context->cursor = start;
    if ((uintptr_t)context->window - (uintptr_t)start < size)
        context->window = start;
    if ((uintptr_t)context->trail - (uintptr_t)start < size)
        context->trail = start;
}

KM_INLINE bool does_current_block_fit(const km_reloc *heap, uint32_t block_size)
{
    return heap->current && km_free_block_get_size(heap->current) >= block_size;
}

/* km_free_lists_find_class_above() out of line, and inline unless the build asks for small code. */
uint32_t km_reloc_find_class_above(const km_reloc *heap, uint32_t size_class);

KM_INLINE uint32_t find_class_above(const km_reloc *heap, uint32_t size_class)
{
    return KM_PREFERS_SPEED ? km_free_lists_find_class_above(&heap->free_lists, size_class)
                            : km_reloc_find_class_above(heap, size_class);
}

/* A listed free block that fits, or NULL. `block_size` is at most the area's size. */
KM_INLINE char *find_listed_block(const km_reloc *heap, uint32_t block_size)
{
    uint32_t size_class = km_get_size_class(block_size);
    char *block = km_free_lists_get_head(&heap->free_lists, size_class);
    if (block && km_free_block_get_size(block) >= block_size)
        return block;
    size_class = find_class_above(heap, size_class);
    return KM_LIKELY(size_class != 0) ? km_free_lists_get_head(&heap->free_lists, size_class)
                                      : NULL;
}

/* Removes a free block from its list. Returns whether it was the current one instead. */
KM_INLINE_FOR_SPEED bool detach_free_block(km_reloc *heap, const char *block, uint32_t size)
{
    KM_ASSERT(km_free_block_get_size_before(block + size) == size);
    if (block == heap->current)
        return true;
    km_free_lists_remove(&heap->free_lists, block, size);
    return false;
}

KM_INLINE_FOR_SPEED void attach_free_block(km_reloc *heap, char *block, uint32_t size,
                                           bool is_current)
{
    if (is_current) {
        heap->current = block;
        km_free_block_write_boundary_tag(block, size);
    } else {
        km_free_lists_add_block(&heap->free_lists, block, size);
    }
}

/* Lists the current free block, and leaves none. */
KM_INLINE void list_current_block_inline(km_reloc *heap)
{
    char *current = heap->current;
    heap->current = NULL;
    if (current)
        attach_free_block(heap, current, km_free_block_get_size(current), false);
}

/* The same out of line. */
void km_reloc_list_current_block(km_reloc *heap);

/* Keeps the first `block_size` of `available` detached bytes, and frees the remainder. */
KM_INLINE_FOR_SPEED void split_free_block(km_reloc *heap, char *start, uint32_t available,
                                          uint32_t block_size, bool is_current)
{
    KM_ASSERT(block_size <= available && block_size % KM_GRANULE == 0);
    if (available != block_size) {
        attach_free_block(heap, start + block_size, available - block_size, is_current);
        return;
    }
    *get_id_slot(heap, get_header(start + block_size)) &= ~SLOT_PREVIOUS_FREE;
    if (is_current)
        heap->current = NULL;
}

/* Allocates the front of a free block that fits, and returns it without a header; NULL if none
 * fits. `block_size` is at most the area's size, which the list heads cover. */
KM_INLINE char *allocate_space_inline(km_reloc *heap, uint32_t block_size)
{
    KM_ASSERT(block_size <= get_area_size(heap));
    km_free_lists *lists = &heap->free_lists;
    uint32_t size_class = km_get_size_class(block_size);
    char *block = km_free_lists_get_head(lists, size_class);
    bool is_current = false;
    if (!block || km_free_block_get_size(block) < block_size) {
        block = heap->current;
        const uint32_t current_size = block ? km_free_block_get_size(block) : 0;
        if (block_size / KM_GRANULE <= heap->small_granules && current_size >= block_size)
            size_class = 0;
        else
            size_class = find_class_above(heap, size_class);
        if (size_class == 0) {
            if (current_size < block_size)
                return NULL;
            KM_ASSUME(block != NULL); /* since `block_size` is not 0 */
            split_free_block(heap, block, current_size, block_size, true);
            return block;
        }
        block = km_free_lists_get_head(lists, size_class);
        is_current = block_size / KM_GRANULE <= heap->small_granules;
    }
    if (KM_PREFERS_SPEED)
        km_free_lists_remove_head(lists, block, size_class);
    else
        (void)detach_free_block(heap, block, km_free_block_get_size(block));
    if (is_current)
        KM_PREFERS_SPEED ? list_current_block_inline(heap) : km_reloc_list_current_block(heap);
    split_free_block(heap, block, km_free_block_get_size(block), block_size, is_current);
    return block;
}

/* Frees a range, and coalesces it with the free blocks on either side. */
KM_INLINE void release_space_inline(km_reloc *heap, char *start, uint32_t size,
                                    bool is_previous_free)
{
    bool is_current = false;
    const uint32_t next_header = get_header(start + size);
    if (is_id(next_header)) {
        *get_id_slot(heap, next_header) |= SLOT_PREVIOUS_FREE;
    } else {
        is_current = detach_free_block(heap, start + size, next_header);
        size += next_header;
    }
    if (is_previous_free) {
        const uint32_t previous_size = km_free_block_get_size_before(start);
        start -= previous_size, size += previous_size;
        is_current |= detach_free_block(heap, start, previous_size);
    }
    note_coalescing(heap, start, size);
    attach_free_block(heap, start, size, is_current);
}

/* The same out of line, the first for any `block_size`. */
char *km_reloc_allocate_space(km_reloc *heap, uint32_t block_size);
void km_reloc_release_space(km_reloc *heap, char *start, uint32_t size, bool is_previous_free);

/* Allocates the `size` bytes at `start`, anywhere in `free_block`. The caller writes their header.
 */
void km_reloc_allocate_range(km_reloc *heap, char *free_block, char *start, uint32_t size);

/* The same three for hot paths: inline unless the build asks for small code. */
KM_INLINE char *allocate_space(km_reloc *heap, uint32_t block_size)
{
    return KM_PREFERS_SPEED ? allocate_space_inline(heap, block_size)
                            : km_reloc_allocate_space(heap, block_size);
}

KM_INLINE void release_space(km_reloc *heap, char *start, uint32_t size, bool is_previous_free)
{
    if (KM_PREFERS_SPEED)
        release_space_inline(heap, start, size, is_previous_free);
    else
        km_reloc_release_space(heap, start, size, is_previous_free);
}

KM_INLINE void allocate_front(km_reloc *heap, char *free_block, uint32_t size)
{
    if (KM_PREFERS_SPEED) {
        const uint32_t available = km_free_block_get_size(free_block);
        split_free_block(heap, free_block, available, size,
                         detach_free_block(heap, free_block, available));
    } else {
        km_reloc_allocate_range(heap, free_block, free_block, size);
    }
}

/* A free block that fits, left where it is; NULL exactly when allocate_space() would fail. */
char *km_reloc_find_fitting_block(const km_reloc *heap, uint32_t block_size);

/* The free block that serves the largest request, and its size; NULL and 0 if there is none. */
char *km_reloc_find_largest_block(const km_reloc *heap);
uint32_t km_reloc_get_largest_size(const km_reloc *heap);

/* ---- Failures ---- */

/* Returns why a request for `added_bytes` more, in a block of `block_size`, found no free block.
 * The cache then drains, and steps work toward a free block if there are enough free bytes. */
km_status km_reloc_note_failure(km_reloc *heap, uint32_t added_bytes, uint32_t block_size);

/* Why compaction did not collect bytes that were free: immovable blocks, or another context that
 * allocated them meanwhile. */
KM_INLINE km_status get_compaction_failure(const km_reloc *heap)
{
    return KM_LOCKS && heap->immovable_count == 0 ? KM_BUSY : KM_BLOCKED_BY_PINS;
}

/* Tells the listener what a replay needs to know about the request that is recorded next. */
KM_INLINE void record_attributes(const km_reloc *heap, bool is_compacting, uint32_t attributes)
{
    const bool is_extended = (attributes & ATTRIBUTES_LINKED) || attributes >> ATTRIBUTE_TAG_SHIFT;
    const size_t bits = (is_compacting ? KM_ATTRIBUTE_COMPACTING : 0U) |
                        (attributes & ATTRIBUTE_FIXED ? KM_ATTRIBUTE_FIXED : 0U) |
                        (is_extended ? KM_ATTRIBUTE_EXTENDED : 0U) |
                        (attributes & ATTRIBUTE_PURGEABLE ? KM_ATTRIBUTE_PURGEABLE : 0U) |
                        (attributes & ATTRIBUTE_TRACKABLE ? KM_ATTRIBUTE_TRACKABLE : 0U) |
                        (attributes & ATTRIBUTE_OWNED ? KM_ATTRIBUTE_OWNED : 0U);
    if (bits != 0)
        km_base_record_event(&heap->directory.base, KM_EVENT_ATTRIBUTES, 0, bits, 0);
}

#endif
