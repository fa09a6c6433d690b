/* km_heap_realloc(): in place if possible, else by a copy that holds no lock. */
#include "heap_alloc.h"
#include "heap_free.h"

/* Where a block that does not fit in place may move to, besides the free block before it. */
typedef enum search_scope {
    SEARCH_ALL,
    SEARCH_LAST_RESORT, /* km_heap_try_allocate() has just failed */
    SEARCH_NONE         /* and failure is not reported */
} search_scope;

/* Resizes a `block` that is not a slot to `block_size` at its address; false if it does not fit. */
KM_INLINE_FOR_SPEED bool resize_in_place(km_heap *heap, km_bank *bank, char *block,
                                         uint32_t block_size)
{
    const uint32_t old_size = km_header_get_size(km_block_get_header(block));
    if (block_size == old_size)
        return true;
    if (block_size < old_size) {
        KM_ASAN_POISON(block, old_size - KM_HEADER_BYTES);
        km_bank_trim(bank, block, block_size);
    } else {
        const uint32_t next_header = km_block_get_header(block + old_size);
        if (KM_HEAP_CACHE && km_header_get_state(next_header) == KM_HEADER_CACHED)
            km_cache_evict_block(heap, block + old_size);
        else if (!km_header_is_free(next_header))
            return false;
        if (!km_bank_extend(bank, block, block_size - old_size))
            return false;
    }
    km_heap_adjust_used(heap, bank, (int32_t)block_size - (int32_t)old_size);
    return true;
}

/* Copies the first `size` bytes of `source` with the lock released. The ranges may overlap. */
KM_INLINE void copy_unlocked(km_heap *heap, char *destination, char *source, size_t size,
                             uintptr_t *lock_state)
{
    km_base_release_lock(&heap->base, *lock_state);
    if (KM_DEBUG) {
        km_bytes_move(destination, source, size);
    } else if (!KM_HEAP_IS_COMPACT) {
        km_words_move(destination, source, size);
    } else { /* an overlapping `destination` is the lower */
        for (size_t offset = 0; offset != size; offset += sizeof(uint32_t)) {
            km_word_store(destination + offset, km_word_load(source + offset));
            KM_OPTIMIZER_BARRIER(offset);
        }
    }
    if (KM_LOCKS)
        *lock_state = km_base_acquire_lock(&heap->base);
}

/* Grows `block` to at least `block_size` into the free block before it, after taking what it still
 * needs from the free space after it. Returns the new address, or NULL. No payload moves. */
KM_INLINE char *grow_backward(km_heap *heap, km_bank *bank, char *block, uint32_t block_size,
                              km_constraints constraints)
{
    const uint32_t free_size = km_bank_get_free_size_before(bank, block);
    const uint32_t gained_size = free_size & (0 - km_constraints_get_alignment(constraints));
    if (gained_size + km_header_get_size(km_block_get_header(block)) < block_size &&
        !resize_in_place(heap, bank, block, block_size - gained_size))
        return NULL;
    km_heap_adjust_used(heap, bank, (int32_t)gained_size);
    return km_bank_extend_backward(bank, block, gained_size, free_size - gained_size);
}

/* Returns the address of `block` after resizing it, or NULL. `size` is a multiple of its unit. */
KM_INLINE char *resize_block(km_heap *heap, km_bank *bank, char *block, size_t size,
                             km_constraints constraints, const char *site, search_scope scope,
                             uintptr_t *lock_state)
{
    const bool is_slot = KM_HEAP_CACHE && km_block_is_slot(block);
    const uint32_t overhead = km_constraints_get_overhead(constraints);
    const uint32_t capacity =
        is_slot ? km_block_get_capacity(block)
                : km_header_get_size(km_block_get_header(block)) - KM_HEADER_BYTES - overhead;
    const uint32_t block_size = km_heap_get_block_size(size + overhead);
    km_heap_poison_payload(heap, block, size, lock_state);
    if (is_slot ? size + KM_GUARD_BYTES <= capacity
                : resize_in_place(heap, bank, block, block_size))
        return block;

    const size_t payload_size = km_guard_get_size(block, capacity);
    char *moved = scope == SEARCH_ALL && !constraints ? km_heap_try_allocate(heap, size) : NULL;
    if (!moved && scope != SEARCH_NONE)
        moved = constraints ? heap->allocate_extended(heap, size, constraints, lock_state)
                            : km_heap_allocate_last_resort(heap, size, lock_state);
    const bool is_separate = moved != NULL;
    if (KM_UNLIKELY(!moved)) {
        if (is_slot)
            return NULL;
        /* A flush or another context may have freed the next block during the search. */
        if ((KM_HEAP_CACHE || KM_LOCKS) && resize_in_place(heap, bank, block, block_size))
            return block;
        moved = grow_backward(heap, bank, block, block_size, constraints);
        if (!moved)
            return NULL;
        if (KM_LOCKS) /* until it is trimmed, it must pass a concurrent km_heap_check() */
            km_block_set_constraints(moved, constraints);
    }
    km_block_mark_allocated(moved, is_separate ? size : (size_t)(block - moved) + payload_size,
                            site);
    copy_unlocked(heap, moved, block, payload_size, lock_state);
    if (is_separate) {
        km_heap_poison_payload(heap, block, 0, lock_state);
        km_heap_free_valid_block(heap, bank, block);
    } else {
        resize_in_place(heap, bank, moved, block_size);
    }
    return moved;
}

static KM_NOINLINE void *reallocate(km_heap *heap, char *block, size_t size, const char *site,
                                    search_scope scope)
{
    if (!block)
        return km_heap_alloc_with_site(heap, size, site);
    uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    km_bank *bank;
    char *resized = NULL;
    km_status status = km_heap_validate_block(heap, block, &bank);
    if (status == KM_OK) {
        const km_constraints constraints = km_block_get_constraints(block);
        const size_t rounded_size = KM_ROUND_UP(size, km_constraints_get_size_unit(constraints));
        if (size - 1 < KM_HEAP_MAX_BYTES)
            resized = resize_block(heap, bank, block, rounded_size, constraints, site, scope,
                                   &lock_state);
        if (resized) {
            km_block_set_constraints(resized, constraints);
            km_block_mark_allocated(resized, rounded_size, site);
        } else if (scope != SEARCH_NONE) {
            status =
                km_heap_get_failure_reason(heap, size, km_constraints_get_attributes(constraints));
        }
        if (size != 0 && (resized || scope != SEARCH_NONE))
            km_base_record_event(&heap->base, KM_EVENT_RESIZE, (uintptr_t)block, size,
                                 (uintptr_t)resized);
    }
    km_base_finish_call(&heap->base, lock_state, status, (uintptr_t)block);
    return resized;
}

void *km_heap_realloc_at(km_heap *heap, void *block, size_t size, const char *site)
{
    return KM_WITH_SITE(heap, reallocate(heap, block, size, site, SEARCH_ALL));
}

#if !KM_LOCKS && !KM_HEAP_IS_INSTRUMENTED && !KM_HEAP_IS_COMPACT

/* The same steps for slots and plain blocks of the first bank, in functions that save few
 * registers. */

/* Copies upwards. `capacity` is that of a plain block or a slot: 4 more than a multiple of 8. */
KM_INLINE void copy_payload(char *destination, const char *source, uint32_t capacity)
{
    km_word_store(destination, km_word_load(source));
    const char *const end = source + capacity;
    destination += 4;
    source += 4;
    if (capacity & 8) {
        const uint32_t first = km_word_load(source), second = km_word_load(source + 4);
        km_word_store(destination, first);
        km_word_store(destination + 4, second);
        destination += 8;
        source += 8;
    }
    while (source != end)
        km_burst_copy_forward(&destination, &source);
}

static KM_NOINLINE void *move_block(km_heap *heap, char *block, size_t size, uint32_t capacity)
{
    char *moved = km_heap_try_allocate(heap, size);
    if (KM_UNLIKELY(!moved))
        return reallocate(heap, block, size, NULL, SEARCH_LAST_RESORT);
    copy_payload(moved, block, capacity);
    (void)km_heap_free(heap, block);
    return moved;
}

static KM_NOINLINE void *reallocate_plain(km_heap *heap, char *block, size_t size)
{
    const uint32_t old_size = km_header_get_plain_size(km_block_get_header(block));
    if (KM_UNLIKELY(!km_bank_can_hold(&heap->bank, block, old_size)))
        return km_heap_realloc_at(heap, block, size, NULL);
    if (resize_in_place(heap, &heap->bank, block, km_heap_get_block_size(size)))
        return block;
    return move_block(heap, block, size, old_size - KM_HEADER_BYTES);
}

void *(km_heap_realloc)(km_heap * heap, void *block, size_t size)
{
    if (KM_UNLIKELY(!km_bank_contains(&heap->bank, block) || size - 1 >= KM_HEAP_MAX_BYTES))
        return km_heap_realloc_at(heap, block, size, NULL);
    if (!KM_HEAP_CACHE || !km_block_is_slot(block))
        return reallocate_plain(heap, block, size);
    const uint32_t capacity = km_slab_get_slot_size(km_slot_get_slab(block)) - KM_HEADER_BYTES;
    return size <= capacity ? block : move_block(heap, block, size, capacity);
}

#else

void *(km_heap_realloc)(km_heap * heap, void *block, size_t size)
{
    return KM_WITH_SITE(heap, reallocate(heap, block, size, NULL, SEARCH_ALL));
}

#endif

/* ---- The heap as a km_allocator ---- */

static void *allocate_for_child(void *self, size_t size, size_t alignment)
{
    if (KM_LIKELY(alignment <= KM_GRANULE && km_is_power_of_two(alignment)))
        /* NOLINTNEXTLINE(readability-redundant-parentheses): they bypass the macro */
        return (km_heap_alloc)(self, size);
    return km_heap_alloc_at(self, size, alignment, KM_MEMORY_ANY, NULL);
}

static km_status free_for_child(void *self, void *block, size_t size)
{
    (void)size;
    return km_heap_free((km_heap *)self, block);
}

static void *resize_for_child(void *self, void *block, size_t old_size, size_t new_size,
                              size_t alignment)
{
    (void)old_size, (void)alignment; /* the block has both */
    return reallocate(self, block, new_size, NULL, SEARCH_NONE);
}

km_allocator km_heap_allocator(km_heap *heap)
{
    static const km_allocator_calls calls = {
        .alloc = allocate_for_child, .free = free_for_child, .resize = resize_for_child};
    return km_make_allocator(&calls, heap);
}
