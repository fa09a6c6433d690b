/* Initialising and clearing a heap's banks. */
#include "../core/guard.h"
#include "heap_cache.h"

KM_INLINE bool is_valid_bank_size(size_t bytes)
{
    return bytes >= KM_HEAP_MIN_BYTES && bytes <= KM_HEAP_MAX_BYTES;
}

static bool are_valid_options(const km_heap_options *options)
{
    return !options || (options->cache_line & (options->cache_line - 1)) == 0;
}

static bool is_valid_region(const void *memory, size_t bytes, const km_heap_options *options)
{
    return memory && is_valid_bank_size(bytes) && bytes <= UINTPTR_MAX - (uintptr_t)memory &&
           are_valid_options(options);
}

/* Empties the free lists of `bank`, and makes all of its capacity wilderness. */
static void reset_bank(km_bank *bank, uint32_t heads_bytes)
{
    km_free_lists *lists = km_bank_get_free_lists(bank);
    km_clear_control_data(lists, sizeof *lists + heads_bytes);
    lists->heads_bytes = heads_bytes;
    char *sentinel = km_min_block_from_link(bank, KM_MIN_BLOCK_SENTINEL_LINK);
    km_block_set_header(sentinel, KM_MIN_BLOCK_SENTINEL_LINK);
    km_min_block_set_previous_link(sentinel, KM_MIN_BLOCK_SENTINEL_LINK);
    bank->used_bytes = 0;
    km_bank_clear_current(bank);
    km_bank_set_top(bank, bank->first_block);
    KM_ASAN_POISON(bank->first_block, km_bank_get_capacity(bank));
}

/* Lays out a zeroed `bank` up to `end`, with `table_bytes` for a class table, and adds its capacity
 * to that of `heap`. */
static void init_bank(km_heap *heap, km_bank *bank, size_t table_bytes, const char *end)
{
    const uintptr_t start =
        (uintptr_t)km_free_lists_get_head_link(km_bank_get_free_lists(bank), 0) + table_bytes +
        KM_HEADER_BYTES;
    /* Each list head costs capacity, so find the fewest that cover what they leave. */
    uint32_t heads_bytes = 0, capacity = 0;
    do {
        heads_bytes += sizeof(void *);
        bank->first_block = (char *)KM_ROUND_UP(start + heads_bytes, KM_GRANULE);
        capacity = (uint32_t)(end - bank->first_block) / KM_GRANULE * KM_GRANULE;
    } while (km_free_lists_get_heads_bytes(capacity) > heads_bytes);
    bank->granule_count = capacity / KM_GRANULE;
    bank->last_block = bank->first_block + capacity - KM_GRANULE;
    reset_bank(bank, heads_bytes);
    heap->capacity += capacity;
    if (KM_HEAP_CACHE)
        heap->pressure_threshold = km_heap_compute_pressure_threshold(heap);
}

static void apply_options(km_heap *heap, km_bank *bank, const km_heap_options *options)
{
    if (!options)
        return;
    bank->attributes = options->attributes;
    bank->is_reserved = options->is_reserved;
    if (heap->bank.is_reserved)
        heap->max_request_size = 0;
    const uint16_t cache_line =
        options->cache_line ? options->cache_line : KM_HEAP_DEFAULT_CACHE_LINE;
    if ((options->attributes & KM_MEMORY_DMA) && cache_line > heap->cache_line)
        heap->cache_line = cache_line;
}

/* The block size of the largest class in a heap of `bytes`; 0 if it has no class table. */
static uint32_t choose_max_class_size(size_t bytes)
{
    if (!KM_HEAP_CACHE || bytes < KM_HEAP_MIN_BYTES_FOR_CACHE)
        return 0;
    const size_t size = km_max(bytes / KM_HEAP_BYTES_PER_CLASS_BYTE, KM_HEAP_MIN_CLASS_LIMIT);
    return (uint32_t)km_min(size, KM_HEAP_MAX_CLASS_LIMIT) / KM_GRANULE * KM_GRANULE;
}

/* A heap of ordinary memory, or NULL. */
static km_heap *create_heap(void *memory, size_t bytes, bool may_have_cache)
{
    km_heap *heap =
        is_valid_bank_size(bytes) ? km_base_init(memory, bytes, sizeof *heap, KM_KIND_HEAP) : NULL;
    if (!heap)
        return NULL;
    const uint32_t max_class_size = may_have_cache ? choose_max_class_size(bytes) : 0;
    heap->total_bytes = (uint32_t)bytes;
    heap->max_class_size = max_class_size;
    init_bank(heap, &heap->bank, km_class_table_get_bytes(max_class_size), (char *)memory + bytes);
    heap->max_request_size = km_heap_get_max_request(heap->capacity);
    if (max_class_size != 0) {
        heap->max_class_request = km_heap_get_max_request(max_class_size);
        heap->classes = km_bank_get_heads_end(&heap->bank) + sizeof(km_cache);
        heap->slab_demands = km_class_table_get_demands(heap->classes, max_class_size);
        km_cache_reset(heap);
    }
    return heap;
}

km_heap *km_heap_init(void *memory, size_t bytes)
{
    return create_heap(memory, bytes, true);
}

km_heap *km_heap_init_with(void *memory, size_t bytes, const km_heap_options *options)
{
    km_heap *heap = are_valid_options(options)
                        ? create_heap(memory, bytes, !options || !options->is_reserved)
                        : NULL;
    if (heap)
        apply_options(heap, &heap->bank, options);
    return heap;
}

/* The last bank of `heap`; NULL if it has KM_HEAP_MAX_BANKS, or if one overlaps the region. */
static km_bank *find_bank_to_append_to(km_heap *heap, const char *memory, size_t bytes)
{
    km_bank *bank = &heap->bank;
    uintptr_t start = (uintptr_t)heap;
    for (unsigned count = 1; count < KM_HEAP_MAX_BANKS; count++) {
        const uintptr_t end = (uintptr_t)km_bank_get_end(bank);
        if ((uintptr_t)memory < end && start < (uintptr_t)memory + bytes)
            return NULL;
        if (!bank->next)
            return bank;
        bank = bank->next;
        start = (uintptr_t)bank;
    }
    return NULL;
}

km_status km_heap_add_bank(km_heap *heap, void *memory, size_t bytes,
                           const km_heap_options *options)
{
    const uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    km_bank *last_bank = is_valid_region(memory, bytes, options)
                             ? find_bank_to_append_to(heap, memory, bytes)
                             : NULL;
    if (last_bank) {
        km_bank *bank = (void *)((char *)memory + km_get_padding(memory, KM_GRANULE));
        KM_ASAN_UNPOISON(memory, bytes);
        km_bytes_fill(bank, 0, sizeof *bank);
        init_bank(heap, bank, 0, (char *)memory + bytes);
        apply_options(heap, bank, options);
        heap->total_bytes += (uint32_t)bytes;
        last_bank->next = bank;
        km_base_record_event(
            &heap->base, KM_EVENT_BANK, (uintptr_t)memory, bytes,
            km_encode_bank_options(bank->attributes, bank->is_reserved, heap->cache_line));
    }
    return km_base_finish_call(&heap->base, lock_state, last_bank ? KM_OK : KM_BAD_ARGUMENT,
                               (uintptr_t)memory);
}

/* Leaves no header of an allocated block or slot, so that every earlier pointer is rejected. */
static void invalidate_blocks(km_bank *bank)
{
    for (char *block = bank->first_block; block != bank->top;) {
        const uint32_t header = km_block_get_header(block),
                       block_size = km_bank_get_block_size(bank, block);
        if (KM_HEAP_CACHE && km_header_get_state(header) == KM_HEADER_SLAB) {
            for (uint32_t index = km_slab_get_slot_count(block); index-- != 0;)
                km_block_set_header(km_slab_get_slot(block, index), KM_HEADER_FREE_SLOT);
        }
        if (!km_header_is_free(header))
            km_guard_mark_free(block, block_size - KM_HEADER_BYTES);
        km_block_set_header(block, block_size);
        block += block_size;
    }
}

void km_heap_clear(km_heap *heap)
{
    const uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    km_base_record_event(&heap->base, KM_EVENT_CLEAR, 0, 0, 0);
    km_bank *bank = &heap->bank;
    do {
        km_base_record_event(&heap->base, KM_EVENT_FREE_RANGE, (uintptr_t)bank->first_block,
                             km_bank_get_capacity(bank), 0);
        invalidate_blocks(bank);
        reset_bank(bank, km_bank_get_free_lists(bank)->heads_bytes);
        bank = bank->next;
    } while (bank);
    if (km_heap_has_cache(heap))
        km_cache_reset(heap);
    heap->peak_margin = (int32_t)heap->peak_bytes;
    km_base_release_lock(&heap->base, lock_state);
}

void km_heap_reset_peak(km_heap *heap)
{
    const uintptr_t lock_state = km_base_acquire_lock(&heap->base);
    heap->peak_bytes = km_heap_get_used(heap);
    heap->peak_margin = 0;
    km_base_record_event(&heap->base, KM_EVENT_RESET_PEAK, 0, 0, 0);
    km_base_release_lock(&heap->base, lock_state);
}
