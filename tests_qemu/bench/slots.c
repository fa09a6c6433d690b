/* The handle pool's calls, at two capacities, in a pool kept about half full. */
#include "common_calls.h"
#include "interrupts.h"
#include <kernel_mem/slots_typed.h>

typedef struct item {
    uint32_t fields[3];
} item;

KM_SLOTS_DECLARE(small, item, 16);
KM_SLOTS_DECLARE(medium, item, 32);
KM_SLOTS_DECLARE(wide, item, 64);

enum { SMALL_COUNT = 20, LARGE_COUNT = 200 };

static km_slots *create_half_full_pool(size_t capacity, km_slots_options options)
{
    const size_t bytes = KM_SLOTS_BYTES_FOR(capacity, sizeof(item), options.handle_bits, 0);
    km_slots *pool = km_slots_init(test_memory(bytes), bytes, sizeof(item), capacity, &options);
    choices source = test_choices(1);
    while (km_slots_alloc(pool)) {
    }
    while (km_slots_details(pool).live > capacity / 2)
        EXPECT_OK(
            km_slots_free(pool, km_slots_handle_at(pool, choose(&source, (uint32_t)capacity))));
    return pool;
}

static km_slot measure_alloc(km_slots *pool)
{
    return BENCH_CONSTANT_AS("km_slots_alloc", km_slots_alloc_at, pool, NULL);
}

static void measure_lookups(km_slots *pool, km_slot handle)
{
    EXPECT(BENCH_CONSTANT(km_slots_get, pool, handle));
    EXPECT(BENCH_CONSTANT(km_slots_get_nth, pool, handle, 0));
    EXPECT(BENCH_CONSTANT(km_slots_length, pool, handle));
    EXPECT_OK(BENCH_CONSTANT(km_slots_validate, pool, handle));
    const size_t index = BENCH_CONSTANT(km_slots_index, pool, handle);
    EXPECT_EQ(BENCH_CONSTANT(km_slots_handle_at, pool, index), handle);
}

static void measure_calls(size_t capacity)
{
    km_slots *pool = create_half_full_pool(capacity, (km_slots_options){.deferred_frames = 1});
    for (int round = 0; round < 100; round++) {
        const km_slot handle = measure_alloc(pool);
        measure_lookups(pool, handle);
        EXPECT_OK(BENCH_CONSTANT(km_slots_free, pool, handle));
        const km_slot later_handle = handle + 2 * 256; /* some generations on, at either capacity */
        EXPECT_OK(BENCH_CONSTANT_AS("km_slots_alloc_as", km_slots_alloc_range_as_at, pool,
                                    later_handle, 1, NULL));
        EXPECT_OK(BENCH_CONSTANT(km_slots_free_deferred, pool, later_handle));
        EXPECT_EQ(BENCH_CONSTANT(km_slots_end_frame, pool, NULL, NULL), 1);
    }
    EXPECT(BENCH_CONSTANT(km_slots_details, pool).live);
    EXPECT(!BENCH_CONSTANT(km_slots_column, pool, 0));
    MEASURE_COMMON_CALLS(slots, pool);
}

BENCH(calls_on_one_item)
{
    bench_run_at_two_sizes(measure_calls, SMALL_COUNT);
    bench_set_limit("km_slots_get", 17);
}

static void measure_whole_pool(size_t capacity)
{
    const km_slots_options options = {.max_capacity = capacity};
    const size_t half_bytes = KM_SLOTS_BYTES(capacity / 2, sizeof(item));
    const size_t full_bytes = KM_SLOTS_BYTES(capacity, sizeof(item));
    km_slots *pool = BENCH_CALL(km_slots_init, test_memory(half_bytes), half_bytes, sizeof(item),
                                capacity / 2, &options);
    const km_slot range = km_slots_alloc_range(pool, 8);
    pool = BENCH_CALL(km_slots_grow, pool, test_memory(full_bytes), full_bytes, capacity);
    km_slots_cursor cursor = BENCH_CONSTANT(km_slots_begin, pool);
    EXPECT(BENCH_CALL(km_slots_next, &cursor));
    EXPECT_EQ(BENCH_CONSTANT(km_slots_revive, pool), 0);
    BENCH_CALL(km_slots_reset, pool);
    EXPECT_OK(BENCH_CONSTANT_AS("km_slots_alloc_range_as/8_items", km_slots_alloc_range_as_at, pool,
                                range, 8, NULL));
}

BENCH(calls_on_the_whole_pool)
{
    bench_run_at_two_sizes(measure_whole_pool, SMALL_COUNT);
}

BENCH(lifo_and_32_bit_pools)
{
    for (int is_narrow = 0; is_narrow <= 1; is_narrow++) {
        km_slots *pool = create_half_full_pool(
            SMALL_COUNT,
            (km_slots_options){.handle_bits = is_narrow ? 32 : 64, .is_lifo = !is_narrow});
        bench_set_variant(is_narrow ? "32" : "lifo");
        const km_slot handle = measure_alloc(pool);
        EXPECT(BENCH_CALL(km_slots_get, pool, handle));
        EXPECT_OK(BENCH_CALL(km_slots_free, pool, handle));
    }
    bench_set_limit("km_slots_get/32", 14);
}

BENCH(typed_lookups)
{
    const small_pool small_items = {
        create_half_full_pool(SMALL_COUNT, (km_slots_options){.handle_bits = 16})};
    const medium_pool medium_items = {
        create_half_full_pool(SMALL_COUNT, (km_slots_options){.handle_bits = 32})};
    const wide_pool wide_items = {
        create_half_full_pool(SMALL_COUNT, (km_slots_options){.handle_bits = 64})};
    EXPECT(BENCH_CALL_AS("km_slots_get/typed16", small_get, small_items,
                         KM_SLOTS_ALLOC(small, small_items)));
    EXPECT(BENCH_CALL_AS("km_slots_get/typed32", medium_get, medium_items,
                         KM_SLOTS_ALLOC(medium, medium_items)));
    EXPECT(BENCH_CALL_AS("km_slots_get/typed64", wide_get, wide_items,
                         KM_SLOTS_ALLOC(wide, wide_items)));
    bench_set_limit("km_slots_get/typed16", 14);
    bench_set_limit("km_slots_get/typed32", 14);
    bench_set_limit("km_slots_get/typed64", 18);
}

static void write_each_item(km_slots *pool)
{
    KM_SLOTS_EACH (cursor, pool)
        ((item *)cursor.item)->fields[0] = 0;
}

BENCH(iteration_and_ranges)
{
    km_slots *pool = create_half_full_pool(LARGE_COUNT, (km_slots_options){0});
    BENCH_CALL_AS("KM_SLOTS_EACH/100_of_200", write_each_item, pool);
    BENCH_CALL_AS("km_slots_clear/100_of_200", km_slots_clear, pool);
    BENCH_CALL_AS("KM_SLOTS_EACH/0_of_200", write_each_item, pool);
    bench_set_variant("8_items");
    for (int range = 0; range < LARGE_COUNT / 8; range++)
        EXPECT(BENCH_CALL_AS("km_slots_alloc_range", km_slots_alloc_range_at, pool, 8, NULL));
    EXPECT_OK(BENCH_CALL(km_slots_free, pool, km_slots_handle_at(pool, 0)));
}

BENCH(max_lock_hold_time)
{
    uint32_t max_time = 0;
    km_slots *pool = create_half_full_pool(
        SMALL_COUNT, (km_slots_options){.handle_bits = 64, .deferred_frames = 1});
    test_set_lock(km_slots_base(pool), test_timed_lock(&max_time));
    km_slots_clear(pool);
    EXPECT_OK(km_slots_free(pool, km_slots_alloc(pool)));
    EXPECT_OK(km_slots_free_deferred(pool, km_slots_alloc_range(pool, SMALL_COUNT)));
    EXPECT_EQ(km_slots_end_frame(pool, NULL, NULL), SMALL_COUNT);
    bench_record_value("km_slots/longest_locked", max_time);
}
