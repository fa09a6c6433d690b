/* The handle pool's limits, misuse and corruption detection. */
#include "test.h"
#include <kernel_mem/slots_typed.h>
#include <string.h>

static km_slots *create_pool(size_t item_size, size_t capacity, km_slots_options options)
{
    const size_t bytes = KM_SLOTS_BYTES_FOR(capacity, item_size, options.handle_bits, 0);
    km_slots *pool = km_slots_init(test_memory(bytes), bytes, item_size, capacity, &options);
    EXPECT(pool);
    return pool;
}

static void fill_pool(km_slots *pool, size_t item_size, size_t capacity)
{
    EXPECT(pool);
    for (size_t count = 0; count < capacity; count++) {
        const km_slot handle = km_slots_alloc(pool);
        EXPECT(handle);
        test_fill(km_slots_get(pool, handle), item_size, (uint32_t)km_slots_index(pool, handle));
    }
    EXPECT(!km_slots_alloc(pool));
    KM_SLOTS_EACH (cursor, pool)
        EXPECT(test_holds(cursor.item, item_size, (uint32_t)cursor.index));
    EXPECT_OK(km_slots_check(pool));
}

TEST(init_and_alloc_range_reject_overflowing_sizes)
{
    void *memory = test_memory(1024);
    km_slots *pool = create_pool(8, 4, (km_slots_options){0});
    const km_slot valid_handle = (km_slot)1 << 32 | 5;
    for (size_t power = 2048; power != 0; power *= 2) {
        const size_t sizes[] = {power - 1, power, power + 1, 0 - power, SIZE_MAX, SIZE_MAX - 15};
        for (const size_t *size = sizes; size < sizes + 6; size++) {
            const km_slots_options column = {.column_sizes = size, .column_count = 1};
            const km_slots_options columns = {.column_sizes = size, .column_count = *size};
            EXPECT(!km_slots_init(memory, 1024, *size, 4, NULL));
            EXPECT(!km_slots_init(memory, 1024, 4, *size, NULL));
            EXPECT(!km_slots_init(memory, 1024, 4, 4, &column));
            EXPECT(!km_slots_init(memory, 1024, 4, 4, &columns));
            EXPECT(!km_slots_alloc_range(pool, *size));
            EXPECT_EQ(km_slots_alloc_range_as(pool, valid_handle, *size), KM_BAD_ARGUMENT);
        }
    }
    EXPECT(!km_slots_init(memory, SIZE_MAX, 4, 4, NULL));
    fill_pool(pool, 8, 4);
}

TEST(init_rejects_invalid_options)
{
    static const size_t zero_size = 0;
    static const km_slots_options invalid_options[] = {
        {.handle_bits = 24}, {.handle_bits = 16, .max_capacity = 16385},
        {.type_bits = 29},   {.type_bits = 2, .type = 4},
        {.max_capacity = 3}, {.max_capacity = KM_SLOTS_MAX_CAPACITY + 1},
        {.alignment = 3},    {.alignment = 48},
        {.column_count = 1}, {.column_count = 1, .column_sizes = &zero_size}};
    static const km_slots_options valid_options[] = {{.handle_bits = 16, .max_capacity = 16384},
                                                     {.type_bits = 28},
                                                     {.type_bits = 2, .type = 3},
                                                     {.max_capacity = KM_SLOTS_MAX_CAPACITY}};
    void *memory = test_memory(1024);
    for (size_t i = 0; i < sizeof invalid_options / sizeof *invalid_options; i++)
        EXPECT(!km_slots_init(memory, 1024, 4, 4, &invalid_options[i]));
    EXPECT(!km_slots_init(NULL, 1024, 4, 4, NULL));
    EXPECT(!km_slots_init(memory, 1024, 0, 4, NULL) && !km_slots_init(memory, 1024, 4, 0, NULL));
    for (size_t i = 0; i < sizeof valid_options / sizeof *valid_options; i++)
        fill_pool(km_slots_init(memory, 1024, 4, 4, &valid_options[i]), 4, 4);
}

TEST(init_stays_in_bounds_for_every_region_size)
{
    const size_t required_bytes = KM_SLOTS_BYTES(5, 12);
    char *memory = test_memory(required_bytes + 16);
    for (size_t bytes = 0; bytes <= required_bytes; bytes++) {
        test_fill(memory + bytes, 16, 1);
        km_slots *pool = km_slots_init(memory, bytes, 12, 5, NULL);
        if (pool || bytes == required_bytes)
            fill_pool(pool, 12, 5);
        km_memory_reclaim(memory, required_bytes + 16);
        EXPECT(test_holds(memory + bytes, 16, 1));
    }
}

TEST(sizing_macros_suffice_at_every_misalignment)
{
    static const size_t column_size = 3;
    char *memory = test_memory(4096);
    for (size_t offset = 0; offset < 64; offset++) {
        const size_t capacity = 1 + offset % 34, alignment = offset % 2 ? 64 : 0;
        const km_slots_options options = {.handle_bits = (uint8_t)(16 << offset % 3),
                                          .alignment = alignment,
                                          .column_sizes = &column_size,
                                          .column_count = 1};
        const size_t bytes = KM_SLOTS_BYTES_FOR(capacity, 16, options.handle_bits, alignment) +
                             KM_SLOTS_COLUMN_BYTES(capacity, column_size, alignment);
        EXPECT_LE(offset + bytes, 4096);
        km_slots *pool = km_slots_init(memory + offset, bytes, 16, capacity, &options);
        fill_pool(pool, 16, capacity);
        KM_SLOTS_EACH (cursor, pool)
            EXPECT_EQ(
                km_get_padding(cursor.item, cursor.index == 0 && alignment ? 64 : KM_ALIGNMENT), 0);
        EXPECT_EQ(km_get_padding(km_slots_column(pool, 0), alignment ? 64 : KM_ALIGNMENT), 0);
        fill_pool(km_slots_init(memory + offset, KM_SLOTS_BYTES(capacity, 5), 5, capacity, NULL), 5,
                  capacity);
    }
    fill_pool(km_slots_init(memory + 1, 1024, 16, 16, NULL), 16, 16);
}

TEST(queries_accept_null_pool)
{
    const km_stats stats = km_slots_stats(NULL);
    const km_slots_counts counts = km_slots_details(NULL);
    EXPECT_EQ(stats.total | stats.used | stats.free | stats.overhead | stats.peak | stats.failures,
              0);
    EXPECT_EQ(counts.capacity | counts.live | counts.deferred | counts.free | counts.retired, 0);
    const km_slot handle = km_slots_alloc(create_pool(8, 1, (km_slots_options){0}));
    EXPECT_OK(km_slots_check(NULL));
    EXPECT_EQ(km_slots_validate(NULL, handle), KM_STALE_HANDLE);
    EXPECT_EQ(km_slots_index(NULL, handle), KM_SLOTS_NO_INDEX);
    EXPECT_EQ(km_slots_handle_at(NULL, 0), 0);
    EXPECT_EQ(km_slots_length(NULL, handle), 0);
    EXPECT(!km_slots_get_nth(NULL, handle, 0) && !km_slots_column(NULL, 0));
    km_slots_cursor cursor = km_slots_begin(NULL);
    EXPECT(!km_slots_next(&cursor));
    km_slots_walk(NULL, test_expect_no_block, NULL);
}

TEST(alloc_returns_null_when_full_and_succeeds_after_free)
{
    test_misuse_log misuse;
    km_slots *pool = create_pool(8, 3, (km_slots_options){0});
    test_watch_misuse(km_slots_base(pool), &misuse);
    fill_pool(pool, 8, 3);
    EXPECT_EQ(km_base_last_failure(km_slots_base(pool)), KM_FULL);
    EXPECT_EQ(km_slots_stats(pool).failures, 1);
    EXPECT_OK(km_slots_free(pool, 0));
    EXPECT_OK(km_slots_free(pool, km_slots_handle_at(pool, 1)));
    EXPECT(km_slots_alloc(pool));
    EXPECT_EQ(misuse.calls, 0);
}

TEST(free_reports_double_free_and_preserves_state)
{
    test_misuse_log misuse;
    km_slots *pool = create_pool(8, 3, (km_slots_options){0});
    test_watch_misuse(km_slots_base(pool), &misuse);
    const km_slot handle = km_slots_alloc(pool);
    EXPECT_OK(km_slots_free(pool, handle));
    EXPECT_EQ(km_slots_free(pool, handle), KM_STALE_HANDLE);
    EXPECT(misuse.calls == 1 && misuse.status == KM_STALE_HANDLE &&
           misuse.subject == (uintptr_t)handle);
    fill_pool(pool, 8, 3);
}

/* ---- The walk and the check, on a pool with slots in every state ---- */

enum {
    SINGLE = 0,
    RANGE = 1,
    DEFERRED = 3,
    DEFERRED_RANGE = 4,
    RETIRED = 6,
    FREE = 8,
    SLOT_COUNT = 11
};

static km_slots *create_mixed_pool(uint8_t handle_bits)
{
    km_slots *pool = create_pool(
        8, SLOT_COUNT,
        (km_slots_options){.handle_bits = handle_bits, .deferred_frames = 2, .type_bits = 1});
    EXPECT(km_slots_alloc(pool) && km_slots_alloc_range(pool, 2));
    EXPECT_OK(km_slots_free_deferred(pool, km_slots_alloc(pool)));
    EXPECT_OK(km_slots_free_deferred(pool, km_slots_alloc_range(pool, 2)));
    for (uint32_t index = RETIRED; index < FREE; index++) {
        const km_slot last = (UINT64_MAX >> (64 - handle_bits)) - 31 + index;
        EXPECT_OK(km_slots_alloc_as(pool, last));
        EXPECT_OK(km_slots_free(pool, last));
    }
    return pool;
}

static test_walk_totals get_walk_totals(const km_slots *pool)
{
    test_walk_totals totals = {0};
    km_slots_walk(pool, test_accumulate_block, &totals);
    return totals;
}

TEST(stats_match_walk)
{
    km_slots *pool = create_mixed_pool(32);
    const size_t stride = 8 + KM_GUARD_BYTES;
    const test_walk_totals totals = get_walk_totals(pool);
    km_stats stats = km_slots_stats(pool);
    EXPECT(totals.live_bytes == 6 * 8 && totals.free_bytes == 3 * 8 && totals.handle_count == 2);
    EXPECT(stats.used == 6 * stride && stats.free == 3 * stride && stats.peak == 7 * stride);
    EXPECT_EQ(stats.total, KM_SLOTS_BYTES_FOR(SLOT_COUNT, 8, 32, 0));
    EXPECT_EQ(stats.used + stats.free + stats.overhead, stats.total);
    EXPECT_EQ(km_slots_details(pool).capacity, SLOT_COUNT);
    km_slots_reset(pool);
    stats = km_slots_stats(pool);
    EXPECT(stats.used == 0 && stats.free == SLOT_COUNT * stride && stats.peak == 7 * stride);
}

TEST(stats_include_columns)
{
    static const size_t sizes[] = {2, 5};
    const km_slots_options options = {.column_sizes = sizes, .column_count = 2};
    km_slots *pool = km_slots_init(test_memory(1024), 1024, 8, 4, &options);
    EXPECT(km_slots_alloc(pool));
    EXPECT_EQ(km_slots_stats(pool).used, 8 + KM_GUARD_BYTES + 2 + 5);
}

KM_SLOTS_DECLARE(leak, int, 32);

TEST(walk_reports_leaked_items)
{
    const leak_pool pool = leak_pool_init(test_memory(1024), 1024, 4, NULL);
    const char *site = NULL;
    const leak_handle handle = (site = KM_SITE, KM_SLOTS_ALLOC(leak, pool));
    const km_block found = get_walk_totals(pool.slots).last_live;
    EXPECT(found.handle == handle.bits && found.address == leak_get(pool, handle));
    EXPECT_EQ(found.site && strcmp(found.site, site) == 0, KM_DEBUG);
}

static void expect_corruption_detected(km_slots *pool, uint32_t *word, uint32_t bit_mask)
{
    *word ^= bit_mask;
    EXPECT_EQ(km_slots_check(pool), KM_CORRUPT);
    *word ^= bit_mask;
    EXPECT_OK(km_slots_check(pool));
}

TEST(check_detects_corrupt_counters_and_list_heads)
{
    km_slots *pool = create_mixed_pool(32);
    km_generations *free = &pool->generations, *deferred_queue = &pool->deferred_queue;
    uint32_t *const words[] = {&pool->capacity,
                               &pool->narrow.capacity,
                               &pool->wide.capacity,
                               &pool->narrow.index_mask,
                               &pool->live_count,
                               &pool->deferred_count,
                               &free->index_mask,
                               &free->dequeue_count,
                               &free->enqueue_count,
                               &free->free.first,
                               &free->free.last,
                               &free->retired,
                               &free->last_retired,
                               &deferred_queue->index_mask,
                               &deferred_queue->dequeue_count,
                               &deferred_queue->free.first,
                               &deferred_queue->free.last,
                               pool->live_bitmap};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        for (uint32_t bit_mask = 1; bit_mask != 0; bit_mask <<= 1)
            expect_corruption_detected(pool, words[i], bit_mask);
    }
    expect_corruption_detected(pool, &pool->peak_count, 4);
    expect_corruption_detected(pool, &pool->peak_count, 64);
    pool->stride++;
    EXPECT_EQ(km_slots_check(pool), KM_CORRUPT);
    pool->stride--, pool->base.kind = KM_KIND_POOL;
    EXPECT_EQ(km_slots_check(pool), KM_CORRUPT);
}

TEST(check_detects_corrupt_slot_in_each_state)
{
    enum { TYPE_BIT = 16, FIRST_GENERATION = 32 };
    km_slots *pool = create_mixed_pool(64);
    for (uint32_t index = 0; index < SLOT_COUNT; index++) {
        for (uint32_t bit_mask = 1; bit_mask <= TYPE_BIT; bit_mask <<= 1) {
            expect_corruption_detected(pool, &pool->entries[index], bit_mask);
            if (bit_mask < TYPE_BIT)
                expect_corruption_detected(pool, &pool->keys[index], bit_mask);
        }
    }
    expect_corruption_detected(pool, &pool->keys[SINGLE], TYPE_BIT);
    expect_corruption_detected(pool, &pool->keys[SINGLE], FIRST_GENERATION);
    expect_corruption_detected(pool, &pool->keys[FREE + 1], 16); /* the previous-slot link */
    expect_corruption_detected(pool, &pool->keys[DEFERRED_RANGE + 1], 16); /* the length */
    expect_corruption_detected(pool, &pool->keys[SLOT_COUNT - 1], 4); /* a range past the end */
    expect_corruption_detected(pool, &pool->epochs[FREE], 1);
    expect_corruption_detected(pool, &pool->first_epoch, 1);
    expect_corruption_detected(pool, &pool->epoch_mask, 2);
}

/* ---- Debug builds, AddressSanitizer and recording ---- */

#if KM_DEBUG
TEST(debug_build_detects_item_and_range_overrun)
{
    km_slots *pool = create_pool(5, 4, (km_slots_options){.deferred_frames = 1});
    for (size_t length = 1; length <= 3; length++) {
        const km_slot handle = km_slots_alloc_range(pool, length);
        km_byte_store((char *)km_slots_get(pool, handle) + 5 * length, 0);
        EXPECT_EQ(km_slots_check(pool), KM_OVERRUN);
        EXPECT_EQ(km_slots_free(pool, handle), KM_OVERRUN);
        EXPECT_EQ(km_slots_free_deferred(pool, handle), KM_OVERRUN);
        km_slots_clear(pool);
        EXPECT_OK(km_slots_check(pool));
    }
}

TEST(debug_build_poisons_after_free_and_grow)
{
    km_slots *pool = create_pool(8, 2, (km_slots_options){0});
    const km_slot freed = km_slots_alloc(pool), kept = km_slots_alloc(pool);
    char *freed_item = km_slots_get(pool, freed), *kept_item = km_slots_get(pool, kept);
    memset(freed_item, 0, 8), memset(kept_item, 0, 8);
    EXPECT_OK(km_slots_free(pool, freed));
    EXPECT(km_byte_load(freed_item + 7) == 0xDD && kept_item[7] == 0);
    pool = km_slots_grow(pool, test_memory(1024), 1024, 2);
    EXPECT_EQ(km_byte_load(kept_item + 7), 0xDD);
    EXPECT(get_walk_totals(pool).last_live.site);
}
#endif

#if KM_ASAN
#include <sanitizer/asan_interface.h>

TEST(asan_unpoisons_only_live_and_deferred_items)
{
    static const size_t column_size = 8;
    const km_slots_options options = {
        .deferred_frames = 1, .column_sizes = &column_size, .column_count = 1};
    km_slots *pool = km_slots_init(test_memory(1024), 1024, 8, 4, &options);
    const km_slot handle = km_slots_alloc(pool);
    pool = km_slots_grow(pool, test_memory(1024), 1024, 4);
    char *item = km_slots_get(pool, handle), *element = km_slots_column(pool, 0);
    EXPECT_OK(km_slots_free_deferred(pool, handle));
    EXPECT(!__asan_region_is_poisoned(item, 8) && !__asan_region_is_poisoned(element, 8));
    EXPECT(__asan_address_is_poisoned(item + 8) && __asan_address_is_poisoned(element + 8));
    km_slots_end_frame(pool, NULL, NULL);
    EXPECT(__asan_address_is_poisoned(item) && __asan_address_is_poisoned(element));
}
#endif

#if KM_RECORDING
typedef struct last_event {
    km_listener listener;
    km_event event;
    uintptr_t block;
    size_t size;
} last_event;

static void record_event(km_listener *self, km_event event, uintptr_t block, size_t size,
                         uintptr_t detail)
{
    last_event *last = (last_event *)self;
    last->event = event, last->block = block, last->size = size;
    EXPECT_EQ(detail, 0);
}

TEST(listener_receives_alloc_free_and_failure_events)
{
    km_slots *pool = create_pool(8, 3, (km_slots_options){0});
    last_event last = {.listener = {.notice = record_event}};
    km_slots_base(pool)->listener = &last.listener;
    const km_slot handle = km_slots_alloc_range(pool, 2);
    EXPECT(last.event == KM_EVENT_ALLOC && last.block == (uint32_t)handle && last.size == 16);
    EXPECT(!km_slots_alloc_range(pool, 3));
    EXPECT(last.event == KM_EVENT_ALLOC && last.block == 0 && last.size == 24);
    km_slots_clear(pool);
    EXPECT(last.event == KM_EVENT_FREE && last.block == (uint32_t)handle);
}
#endif
