/* A region-based allocator: regions are bump-allocated upwards and released in LIFO order, and
 * their records grow downwards from the end. See Hanson, "Fast Allocation and Deallocation of
 * Memory Based on Object Lifetimes", 1990. */
#include "../core/common.h"
#include "../core/guard.h"
#include <kernel_mem/arena.h>

#define CONTROL_BYTES KM_ROUND_UP(sizeof(km_arena), KM_ALIGNMENT)

static char *get_data_start(const km_arena *arena)
{
    return (char *)arena + CONTROL_BYTES;
}

static km_region *get_record(const km_arena *arena, size_t index)
{
    KM_ASSERT(index < arena->region_count);
    return arena->records_end - 1 - index;
}

static size_t get_free_bytes(const km_arena *arena)
{
    KM_ASSERT(arena->top <= (char *)(arena->records_end - arena->region_count));
    return (size_t)((char *)(arena->records_end - arena->region_count) - arena->top);
}

static size_t get_used_bytes(const km_arena *arena)
{
    return (size_t)(arena->top - get_data_start(arena)) + arena->region_count * sizeof(km_region);
}

/* The bytes from `arena` to the end of its records. */
static size_t get_extent(const km_arena *arena)
{
    return (uintptr_t)arena->records_end - (uintptr_t)arena;
}

static bool is_carved(const km_arena *arena, const km_region *region)
{
    return (uintptr_t)region->address - (uintptr_t)arena < get_extent(arena);
}

km_arena *km_arena_init(void *memory, size_t bytes)
{
    km_arena *arena = km_base_init(memory, bytes, CONTROL_BYTES, KM_KIND_ARENA);
    if (!arena)
        return NULL;
    char *end = (char *)memory + bytes;
    arena->records_end = (void *)(end - (uintptr_t)end % KM_ALIGNMENT);
    arena->top = get_data_start(arena);
    arena->total = bytes;
    KM_ASAN_POISON(arena->top, get_free_bytes(arena));
    return arena;
}

static bool are_names_equal(const char *first, const char *second)
{
    if (!first)
        return false;
    while (*first != '\0' && *first == *second)
        first++, second++;
    return *first == *second;
}

static const km_region *find_region(const km_arena *arena, const char *name)
{
    for (size_t index = 0; name && index < arena->region_count; index++) {
        if (are_names_equal(get_record(arena, index)->name, name))
            return get_record(arena, index);
    }
    return NULL;
}

static size_t get_largest_free(const km_arena *arena, size_t alignment)
{
    const size_t overhead =
        km_get_padding(arena->top, km_max(alignment, KM_ALIGNMENT)) + sizeof(km_region);
    return get_free_bytes(arena) > overhead ? get_free_bytes(arena) - overhead : 0;
}

static km_status check_request(const km_arena *arena, const char *name, size_t size, bool fits)
{
    if (size == 0)
        return KM_ZERO_SIZE;
    if (find_region(arena, name))
        return KM_ALREADY_EXISTS;
    return fits ? KM_OK : KM_FULL;
}

static void set_top(km_arena *arena, char *top)
{
    arena->top = top;
    arena->peak = km_max(arena->peak, get_used_bytes(arena));
}

static void record_alloc(const km_arena *arena, const void *region, size_t size, size_t alignment)
{
    km_base_record_event(&arena->base, KM_EVENT_ALLOC, (uintptr_t)region, size,
                         alignment > KM_ALIGNMENT ? alignment : 0);
}

static void add_record(km_arena *arena, const char *name, void *address, size_t size, char *top)
{
    KM_ASSERT(top >= arena->top);
    KM_ASSERT((size_t)(top - arena->top) + sizeof(km_region) <= get_free_bytes(arena));
    const size_t index = arena->region_count++;
    km_region *region = get_record(arena, index);
    KM_ASAN_UNPOISON(region, sizeof *region);
    region->name = name;
    region->address = address;
    region->size = size;
    region->previous_top = arena->top;
    set_top(arena, top);
}

void *km_arena_carve_aligned(km_arena *arena, const char *name, size_t size, size_t alignment)
{
    if (!km_is_power_of_two(alignment)) {
        km_base_report_failure(&arena->base, KM_BAD_ALIGNMENT, alignment);
        return NULL;
    }
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const km_status status =
        check_request(arena, name, size, size <= get_largest_free(arena, alignment));
    char *region = NULL;
    if (status == KM_OK) {
        region = arena->top + km_get_padding(arena->top, km_max(alignment, KM_ALIGNMENT));
        add_record(arena, name, region, size, region + size);
        KM_ASAN_UNPOISON(region, size);
    }
    record_alloc(arena, region, size, alignment);
    km_base_finish_call(&arena->base, lock_state, status, size);
    return KM_WITH_SITE(arena, region);
}

static bool is_adoptable(const km_arena *arena, const void *memory, size_t bytes)
{
    if (!memory || bytes > UINTPTR_MAX - (uintptr_t)memory ||
        km_do_ranges_overlap(memory, bytes, arena, get_extent(arena)))
        return false;
    for (size_t index = 0; index < arena->region_count; index++) {
        if (km_do_ranges_overlap(memory, bytes, get_record(arena, index)->address,
                                 get_record(arena, index)->size))
            return false;
    }
    return true;
}

km_status km_arena_adopt(km_arena *arena, const char *name, void *memory, size_t bytes)
{
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const km_status status =
        is_adoptable(arena, memory, bytes)
            ? check_request(arena, name, bytes, get_free_bytes(arena) >= sizeof(km_region))
            : KM_BAD_ARGUMENT;
    if (status == KM_OK)
        add_record(arena, name, memory, bytes, arena->top);
    return km_base_finish_call(&arena->base, lock_state, status, (uintptr_t)memory);
}

/* Copies record `index` into `block` under the lock; `from_latest` reverses the order. Past the
 * last record, it describes the free space and returns false. */
static bool read_record(const km_arena *arena, size_t index, bool from_latest, km_block *block)
{
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const bool exists = index < arena->region_count;
    if (exists) {
        const km_region *region =
            get_record(arena, from_latest ? arena->region_count - 1 - index : index);
        km_block_init(block, region->address, region->size, true);
        block->site = region->name;
    } else {
        km_block_init(block, arena->top, get_free_bytes(arena), false);
    }
    km_base_release_lock(&arena->base, lock_state);
    return exists;
}

/* Poisons unlocked, while the caller still owns the region. */
static void poison_if_latest(const km_arena *arena, void *address)
{
    km_block latest;
    if (read_record(arena, 0, true, &latest) && latest.address == address &&
        km_do_ranges_overlap(address, 1, arena, get_extent(arena))) {
        KM_ASAN_UNPOISON(address, latest.size);
        km_bytes_fill(address, KM_POISON_PATTERN, latest.size);
    }
}

static bool release_if_latest(km_arena *arena, void *address)
{
    if (KM_DEBUG)
        poison_if_latest(arena, address);
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const km_region *latest = arena->records_end - arena->region_count;
    const bool is_latest = arena->region_count != 0 && latest->address == address;
    if (is_latest) {
        if (is_carved(arena, latest))
            km_base_record_event(&arena->base, KM_EVENT_FREE, (uintptr_t)address, 0, 0);
        KM_ASSERT(latest->previous_top >= get_data_start(arena));
        KM_ASSERT(latest->previous_top <= arena->top);
        arena->top = latest->previous_top;
        arena->region_count--;
        KM_ASAN_POISON(arena->top, get_free_bytes(arena));
    }
    km_base_release_lock(&arena->base, lock_state);
    return is_latest;
}

km_status km_arena_release(km_arena *arena, void *region)
{
    if (!region || release_if_latest(arena, region))
        return KM_OK;
    return km_base_report_failure(&arena->base, KM_FOREIGN_POINTER, (uintptr_t)region);
}

void km_arena_clear(km_arena *arena)
{
    km_block latest;
    while (read_record(arena, 0, true, &latest))
        release_if_latest(arena, latest.address);
}

size_t km_arena_largest_free(const km_arena *arena, size_t alignment)
{
    if (!arena)
        return 0;
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const size_t bytes = km_is_power_of_two(alignment) ? get_largest_free(arena, alignment) : 0;
    km_base_release_lock(&arena->base, lock_state);
    return bytes;
}

const km_region *km_arena_find(const km_arena *arena, const char *name)
{
    if (!arena)
        return NULL;
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const km_region *region = find_region(arena, name);
    km_base_release_lock(&arena->base, lock_state);
    return region;
}

const km_region *km_arena_region(const km_arena *arena, size_t index)
{
    if (!arena)
        return NULL;
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const km_region *region = index < arena->region_count ? get_record(arena, index) : NULL;
    km_base_release_lock(&arena->base, lock_state);
    return region;
}

void km_arena_walk(const km_arena *arena, km_visitor *visit, void *context)
{
    if (!arena)
        return;
    km_block block;
    for (size_t index = 0; read_record(arena, index, false, &block); index++)
        visit(&block, context);
    if (block.size != 0)
        visit(&block, context);
}

static bool is_control_data_valid(const km_arena *arena)
{
    const uintptr_t capacity = (uintptr_t)arena->records_end - (uintptr_t)get_data_start(arena);
    const uintptr_t carved_bytes = (uintptr_t)arena->top - (uintptr_t)get_data_start(arena);
    return arena->base.kind == KM_KIND_ARENA && (uintptr_t)arena->records_end % KM_ALIGNMENT == 0 &&
           arena->total - CONTROL_BYTES - capacity < 2 * KM_ALIGNMENT && carved_bytes <= capacity &&
           arena->region_count <= (capacity - carved_bytes) / sizeof(km_region) &&
           arena->peak - get_used_bytes(arena) <= capacity - get_used_bytes(arena);
}

static bool are_records_valid(const km_arena *arena)
{
    uintptr_t top = (uintptr_t)get_data_start(arena);
    for (size_t index = 0; index < arena->region_count; index++) {
        const km_region *region = get_record(arena, index);
        if ((uintptr_t)region->previous_top != top)
            return false;
        if (is_carved(arena, region)) {
            if ((uintptr_t)region->address < top)
                return false;
            top = (uintptr_t)region->address + region->size;
        }
    }
    return top == (uintptr_t)arena->top;
}

km_status km_arena_check(const km_arena *arena)
{
    if (!arena)
        return KM_OK;
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const bool is_valid = is_control_data_valid(arena) && are_records_valid(arena);
    km_base_release_lock(&arena->base, lock_state);
    return is_valid ? KM_OK : KM_CORRUPT;
}

km_stats km_arena_stats(const km_arena *arena)
{
    if (!arena)
        return km_base_make_stats(NULL, 0, 0, 0, 0);
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    const size_t used = get_used_bytes(arena), free = get_free_bytes(arena), peak = arena->peak;
    km_base_release_lock(&arena->base, lock_state);
    return km_base_make_stats(&arena->base, arena->total, used, free, peak);
}

static void *alloc_for_child(void *self, size_t size, size_t alignment)
{
    return km_arena_carve_aligned(self, NULL, size, alignment);
}

static km_status free_for_child(void *self, void *block, size_t size)
{
    km_arena *arena = self;
    if (!km_do_ranges_overlap(block, size, arena, get_extent(arena)))
        return km_base_report_failure(&arena->base, KM_FOREIGN_POINTER, (uintptr_t)block);
    release_if_latest(arena, block);
    return KM_OK;
}

static void *resize_for_child(void *self, void *block, size_t old_size, size_t new_size,
                              size_t alignment)
{
    km_arena *arena = self;
    const uintptr_t lock_state = km_base_acquire_lock(&arena->base);
    km_region *latest = arena->records_end - arena->region_count;
    const bool is_resizable = arena->region_count != 0 && latest->address == block &&
                              latest->size == old_size && is_carved(arena, latest) &&
                              new_size <= old_size + get_free_bytes(arena);
    if (is_resizable) {
        latest->size = new_size;
        set_top(arena, (char *)block + new_size);
        KM_ASAN_POISON(block, old_size);
        KM_ASAN_UNPOISON(block, new_size);
        km_base_record_event(&arena->base, KM_EVENT_FREE, (uintptr_t)block, 0, 0);
        record_alloc(arena, block, new_size, alignment);
    }
    km_base_release_lock(&arena->base, lock_state);
    return is_resizable ? block : NULL;
}

km_allocator km_arena_allocator(km_arena *arena)
{
    static const km_allocator_calls calls = {
        .alloc = alloc_for_child, .free = free_for_child, .resize = resize_for_child};
    return km_make_allocator(&calls, arena);
}
