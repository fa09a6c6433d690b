/* The memory layout of a handle pool: init, reset and growth.
 *
 *   | km_slots | columns, their sizes | keys | entries | epochs | live_bitmap | items | columns |
 */
#include "slots_state.h"
#include <kernel_mem/internal/slots_typed_calls.h>

enum {
    MIN_GENERATION_BITS = 2,
    /* The pool ID takes only bits that a generation of this width leaves: 2^44 is 1.76 * 10^13. */
    TARGET_GENERATION_BITS = 44,
    /* The pool ID is a position in a window of 4 MiB: see init_pool_id(). */
    ID_WINDOW_BITS = 22
};

/* ---- Options and the handle format ---- */

static bool resolve_options(km_slots_options *options, size_t capacity)
{
    if (options->handle_bits == 0)
        options->handle_bits = 64;
    if (options->max_capacity == 0)
        options->max_capacity = capacity;
    if (options->expected_max == 0)
        options->expected_max = SIZE_MAX;
    if (options->alignment != 0 && !km_is_power_of_two(options->alignment))
        return false;
    options->alignment = km_max(options->alignment, KM_ALIGNMENT);
    return (options->handle_bits == 16 || options->handle_bits == 32 ||
            options->handle_bits == 64) &&
           capacity != 0 && capacity <= options->max_capacity &&
           options->max_capacity <= KM_SLOTS_MAX_CAPACITY &&
           (options->column_count == 0 || options->column_sizes);
}

/* Divides the high word of 64-bit handles; `fixed_bits` counts the index and type bits.
 *
 *    31                 0
 *   +---------+----------+
 *   | pool ID |  epoch   |    the epoch is the high part of the generation, and starts at 1
 *   +---------+----------+
 *
 * The pool ID is the pool's position in its window, rounded up to a multiple of 4 << fixed_bits
 * bytes. Unless `type_bits` or `max_capacity` is set, the pool is larger than that, so the rounded
 * position lies inside the pool and no other such pool in the window has the same ID. Each window's
 * positions are rotated by a hash, since RAM banks tend to have pools at equal offsets. */
static void init_pool_id(km_slots *pool, uint32_t fixed_bits)
{
    const uint32_t available_bits = 64 - TARGET_GENERATION_BITS;
    const uint32_t id_bits = fixed_bits < available_bits ? available_bits - fixed_bits : 0;
    const uint32_t window = (uint32_t)((uintptr_t)pool >> ID_WINDOW_BITS);
    const uint32_t position =
        ((uint32_t)(uintptr_t)pool << (32 - ID_WINDOW_BITS)) + window * UINT32_C(0x9E3779B1);
    pool->epoch_mask = UINT32_MAX >> id_bits;
    pool->first_epoch = ((position + pool->epoch_mask) & ~pool->epoch_mask) + 1;
}

static bool init_handle_format(km_slots *pool)
{
    const km_slots_options *options = &pool->options;
    /* State tags require an index field of at least one bit. */
    const uint32_t index_bits = km_find_last_set((uint32_t)(options->max_capacity - 1) | 1) + 1;
    const uint32_t fixed_bits = index_bits + options->type_bits;
    if (fixed_bits + MIN_GENERATION_BITS > km_min(options->handle_bits, 32) ||
        (uint32_t)options->type >> options->type_bits != 0)
        return false;
    const uint32_t index_mask = (UINT32_C(1) << index_bits) - 1;
    km_slots_bounds *bounds = options->handle_bits == 64 ? &pool->wide : &pool->narrow;
    bounds->index_mask = pool->generations.index_mask = pool->deferred_queue.index_mask =
        index_mask;
    bounds->capacity = pool->capacity;
    pool->generations.step = UINT32_C(1) << fixed_bits;
    pool->slot_id_padding = options->handle_bits == 16 ? UINT32_C(0xFFFF0000) : 0;
    /* Generation 0 is skipped, so that no handle is null. */
    pool->first_slot_id =
        pool->slot_id_padding | pool->generations.step | (uint32_t)options->type << index_bits;
    init_pool_id(pool, fixed_bits);
    return true;
}

/* ---- Arrays ---- */

/* Bump-allocates an array at *next. If it does not fit, it and all later arrays are NULL. */
static void *allocate_array(const km_slots *pool, char **next, size_t count, size_t size,
                            size_t alignment)
{
    if (!*next)
        return NULL;
    const size_t remaining_bytes = (size_t)(pool->memory + pool->bytes - *next);
    const size_t padding = km_get_padding(*next, alignment);
    const bool fits =
        size != 0 && padding <= remaining_bytes && count <= (remaining_bytes - padding) / size;
    char *array = fits ? *next + padding : NULL;
    *next = fits ? array + count * size : NULL;
    return array;
}

static uint32_t *allocate_words(const km_slots *pool, char **next, size_t count)
{
    return allocate_array(pool, next, count, sizeof(uint32_t), sizeof(uint32_t));
}

static size_t get_bitmap_word_count(const km_slots *pool)
{
    return (pool->capacity + 31) / 32;
}

static bool allocate_arrays(km_slots *pool)
{
    km_slots_options *options = &pool->options;
    char *next = (char *)(pool + 1);
    pool->columns =
        (char **)allocate_array(pool, &next, options->column_count, sizeof(char *), sizeof(char *));
    size_t *sizes =
        allocate_array(pool, &next, options->column_count, sizeof(size_t), sizeof(size_t));
    pool->keys = allocate_words(pool, &next, pool->capacity);
    pool->entries = allocate_words(pool, &next, pool->capacity);
    if (options->handle_bits == 64)
        pool->epochs = allocate_words(pool, &next, pool->capacity);
    pool->live_bitmap = allocate_words(pool, &next, get_bitmap_word_count(pool));
    pool->items = allocate_array(pool, &next, pool->capacity, pool->stride, options->alignment);
    for (size_t column = 0; next && column < options->column_count; column++) {
        sizes[column] = options->column_sizes[column];
        pool->columns[column] =
            allocate_array(pool, &next, pool->capacity, sizes[column], options->alignment);
    }
    options->column_sizes = sizes;
    return next != NULL;
}

/* Adds the slots from `start` on to the free list, at their first generation. */
static void add_slots(km_slots *pool, uint32_t start)
{
    for (uint32_t index = start; index < pool->capacity; index++)
        slot_enqueue_initial(pool, index);
}

/* Creates a pool whose slot tables are uninitialised. */
static km_slots *init_layout(void *memory, size_t bytes, size_t item_size, size_t capacity,
                             km_slots_options *options)
{
    km_slots *pool = km_base_init(memory, bytes, sizeof *pool, KM_KIND_SLOTS);
    if (!pool || !resolve_options(options, capacity))
        return NULL;
    km_bytes_move(&pool->options, options, sizeof *options);
    pool->memory = memory;
    pool->bytes = bytes;
    pool->capacity = (uint32_t)capacity;
    pool->item_size = item_size;
    pool->stride = item_size + KM_ROUND_UP(KM_GUARD_BYTES, options->alignment);
    if (item_size == 0 || pool->stride < item_size || !init_handle_format(pool) ||
        !allocate_arrays(pool))
        return NULL;
    km_bytes_fill(pool->live_bitmap, 0, get_bitmap_word_count(pool) * sizeof(uint32_t));
    km_slots_mark_free(pool, 0, pool->capacity);
    return pool;
}

km_slots *km_slots_init_typed(void *memory, size_t bytes, size_t item_size, size_t capacity,
                              const km_slots_options *options, uint8_t handle_bits,
                              size_t alignment)
{
    km_slots_options resolved;
    km_bytes_fill(&resolved, 0, sizeof resolved);
    if (options)
        km_bytes_move(&resolved, options, sizeof resolved);
    if (resolved.handle_bits == 0)
        resolved.handle_bits = handle_bits;
    if (resolved.handle_bits != handle_bits)
        return NULL;
    if (resolved.alignment == 0 || km_is_power_of_two(resolved.alignment))
        resolved.alignment = km_max(resolved.alignment, alignment);
    km_slots *pool = init_layout(memory, bytes, item_size, capacity, &resolved);
    if (pool)
        add_slots(pool, 0);
    return pool;
}

km_slots *km_slots_init(void *memory, size_t bytes, size_t item_size, size_t capacity,
                        const km_slots_options *options)
{
    const uint8_t handle_bits = options ? options->handle_bits : 0;
    return km_slots_init_typed(memory, bytes, item_size, capacity, options, handle_bits, 0);
}

void km_slots_reset(km_slots *pool)
{
    km_slots_clear(pool);
    km_base_record_event(&pool->base, KM_EVENT_RESET, 0, 0, 0);
    km_slots_mark_free(pool, 0, pool->capacity);
    pool->generations.dequeue_count = pool->generations.enqueue_count;
    pool->deferred_queue.dequeue_count = pool->deferred_queue.enqueue_count;
    pool->generations.retired = pool->deferred_count = 0;
    add_slots(pool, 0);
}

/* ---- Growth ---- */

static void copy_state(km_slots *to, const km_slots *from)
{
    KM_ASSERT(from->capacity <= to->capacity);
    const size_t table_bytes = from->capacity * sizeof(uint32_t);
    km_bytes_move(&to->base, &from->base, sizeof to->base);
    km_bytes_move(&to->generations, &from->generations, sizeof to->generations);
    km_bytes_move(&to->deferred_queue, &from->deferred_queue, sizeof to->deferred_queue);
    km_bytes_move(to->keys, from->keys, table_bytes);
    km_bytes_move(to->entries, from->entries, table_bytes);
    km_bytes_move(to->epochs, from->epochs, from->epochs ? table_bytes : 0);
    km_bytes_move(to->live_bitmap, from->live_bitmap,
                  get_bitmap_word_count(from) * sizeof(uint32_t));
    to->live_count = from->live_count;
    to->deferred_count = from->deferred_count;
    to->peak_count = from->peak_count;
    to->frame = from->frame;
    to->first_epoch = from->first_epoch;
}

/* The copy includes the items' guard bytes. */
static void copy_items(km_slots *to, const km_slots *from)
{
    for (uint32_t index = 0; SLOTS_ARE_INSTRUMENTED && index < from->capacity; index++) {
        if (slot_has_items(from, index))
            km_slots_mark_allocated(to, index, slot_get_length(from, index), NULL);
    }
    km_bytes_move(to->items, from->items, from->capacity * from->stride);
    for (size_t column = 0; column < from->options.column_count; column++)
        km_bytes_move(to->columns[column], from->columns[column],
                      from->capacity * from->options.column_sizes[column]);
}

km_slots *km_slots_grow(km_slots *pool, void *memory, size_t bytes, size_t capacity)
{
    if (capacity < pool->capacity || capacity > pool->options.max_capacity ||
        km_do_ranges_overlap(memory, bytes, pool->memory, pool->bytes)) {
        km_base_report_failure(&pool->base, KM_BAD_ARGUMENT, capacity);
        return NULL;
    }
    km_slots *grown = init_layout(memory, bytes, pool->item_size, capacity, &pool->options);
    if (!grown) {
        km_base_report_failure(&pool->base, KM_FULL, bytes);
        return NULL;
    }
    copy_state(grown, pool);
    copy_items(grown, pool);
    add_slots(grown, pool->capacity);
    km_base_record_event(&grown->base, KM_EVENT_BANK, (uintptr_t)memory, bytes, capacity);
    /* Makes any later use of the old pool or its items detectable. */
    pool->narrow.capacity = pool->wide.capacity = 0;
    km_slots_mark_free(pool, 0, pool->capacity);
    km_memory_reclaim(pool->memory, pool->bytes);
    return grown;
}
