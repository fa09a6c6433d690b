/* The handle pool's features. slots_faults.c tests its limits and misuse. */
#include "model.h"
#include <kernel_mem/slots_typed.h>

MODEL(slots);

static test_misuse_log misuse;

static km_slots *create_pool(size_t capacity, km_slots_options options)
{
    size_t bytes = KM_SLOTS_BYTES_FOR(capacity, 8, options.handle_bits, 0);
    for (size_t column = 0; column < options.column_count; column++)
        bytes += KM_SLOTS_COLUMN_BYTES(capacity, options.column_sizes[column], 0);
    km_slots *pool = km_slots_init(test_memory(bytes), bytes, 8, capacity, &options);
    EXPECT(pool);
    test_watch_misuse(km_slots_base(pool), &misuse);
    return pool;
}

static km_slots *create_default_pool(size_t capacity)
{
    return create_pool(capacity, (km_slots_options){0});
}

static km_status get_last_failure(km_slots *pool)
{
    return km_base_last_failure(km_slots_base(pool));
}

TEST(slots_match_reference_model)
{
    const size_t bytes = 8192;
    void *memory = test_memory(bytes);
    for (uint32_t seed = 1; seed <= 24; seed++) {
        choices source = test_choices(seed);
        slots_model(&source, memory, seed % 4 ? bytes : 1024, 1000);
    }
}

TEST(get_rejects_stale_handle_after_slot_reuse)
{
    for (uint8_t bits = 16; bits <= 64; bits *= 2) {
        km_slots *pool = create_pool(1, (km_slots_options){.handle_bits = bits});
        EXPECT(!km_slots_get(pool, 0));
        const km_slot old_handle = km_slots_alloc(pool);
        void *item = km_slots_get(pool, old_handle);
        EXPECT(item && !km_slots_get(pool, 0));
        EXPECT_OK(km_slots_validate(pool, old_handle));
        EXPECT_OK(km_slots_free(pool, old_handle));
        const km_slot new_handle = km_slots_alloc(pool);
        EXPECT_SAME(km_slots_get(pool, new_handle), item);
        EXPECT(!km_slots_get(pool, old_handle));
        EXPECT_EQ(km_slots_validate(pool, old_handle), KM_STALE_HANDLE);
        EXPECT_EQ(km_slots_index(pool, old_handle), KM_SLOTS_NO_INDEX);
        EXPECT_EQ(misuse.calls, 0);
    }
}

TEST(get_accepts_only_live_16_bit_handles)
{
    km_slots *pool = create_pool(5, (km_slots_options){.handle_bits = 16, .deferred_frames = 1});
    const km_slot range = km_slots_alloc_range(pool, 2), single = km_slots_alloc(pool);
    EXPECT_OK(km_slots_free_deferred(pool, km_slots_alloc(pool)));
    for (uint32_t handle = 0; handle <= UINT16_MAX; handle++)
        EXPECT_EQ(km_slots_get(pool, handle) != NULL, handle == range || handle == single);
}

TEST(get_rejects_truncated_64_bit_handle)
{
    km_slots *pool = create_pool(4, (km_slots_options){.handle_bits = 64});
    const km_slot handle = km_slots_alloc(pool);
    EXPECT(km_slots_get(pool, handle) && !km_slots_get(pool, (uint32_t)handle));
}

typedef struct ship {
    _Alignas(32) int hull;
} ship;

KM_SLOTS_DECLARE(ship, ship, 16);
KM_SLOTS_DECLARE(star, int, 64);

TEST(typed_pool_uses_declared_width_and_alignment)
{
    const size_t bytes = KM_SLOTS_BYTES_OF(ship, 4);
    const km_slots_options options = {.deferred_frames = 1}, wider = {.handle_bits = 32};
    char *memory = (char *)test_memory(bytes + 1) + 1;
    EXPECT(!ship_pool_init(memory, bytes, 4, &wider).slots);
    const ship_pool ships = ship_pool_init(memory, bytes, 4, &options);
    const ship_handle one = KM_SLOTS_ALLOC(ship, ships),
                      pair = KM_SLOTS_ALLOC_RANGE(ship, ships, 2);
    EXPECT_EQ(sizeof one, 2);
    EXPECT(ship_get(ships, one) && km_get_padding(ship_get(ships, one), 32) == 0);
    EXPECT_SAME(ship_get_nth(ships, pair, 1), ship_get(ships, pair) + 1);
    EXPECT_EQ(ship_length(ships, pair), 2);
    EXPECT_EQ(ship_handle_at(ships, ship_index(ships, pair)).bits, pair.bits);
    EXPECT_OK(ship_free_deferred(ships, pair));
    EXPECT_OK(ship_free(ships, one));
    EXPECT_EQ(KM_SLOTS_ALLOC_AS(ship, ships, one), KM_STALE_HANDLE);

    const size_t star_bytes = KM_SLOTS_BYTES_OF(star, 4);
    const star_pool stars = star_pool_init(test_memory(star_bytes), star_bytes, 4, NULL);
    const star_handle first_star = KM_SLOTS_ALLOC(star, stars);
    EXPECT(first_star.bits > UINT32_MAX && star_get(stars, first_star));
}

TEST(type_bits_reject_handle_of_other_type)
{
    km_slots *first_pool = create_pool(4, (km_slots_options){.type_bits = 2, .type = 1});
    km_slots *second_pool = create_pool(4, (km_slots_options){.type_bits = 2, .type = 2});
    const km_slot first_handle = km_slots_alloc(first_pool),
                  second_handle = km_slots_alloc(second_pool);
    EXPECT(!km_slots_get(second_pool, first_handle));
    EXPECT_EQ(km_slots_validate(second_pool, first_handle), KM_WRONG_HANDLE_TYPE);
    EXPECT_EQ(km_slots_validate(second_pool, 0), KM_STALE_HANDLE);
    EXPECT_EQ(km_slots_free(second_pool, first_handle), KM_WRONG_HANDLE_TYPE);
    EXPECT_EQ(km_slots_alloc_as(second_pool, first_handle), KM_WRONG_HANDLE_TYPE);
    EXPECT_EQ(misuse.calls, 2);
    EXPECT(km_slots_get(second_pool, second_handle));
}

TEST(alloc_reuses_slots_in_fifo_or_lifo_order)
{
    for (int is_lifo = 0; is_lifo <= 1; is_lifo++) {
        km_slots *pool = create_pool(2, (km_slots_options){.is_lifo = is_lifo});
        const km_slot first = km_slots_alloc(pool), second = km_slots_alloc(pool);
        EXPECT_OK(km_slots_free(pool, first));
        EXPECT_OK(km_slots_free(pool, second));
        EXPECT_EQ(km_slots_index(pool, km_slots_alloc(pool)), is_lifo);
    }
}

TEST(alloc_as_restores_saved_handles_after_reset)
{
    km_slots *pool = create_default_pool(4);
    const km_slot single = km_slots_alloc(pool), range = km_slots_alloc_range(pool, 2);
    km_slots_clear(pool);
    EXPECT_EQ(km_slots_alloc_as(pool, single), KM_STALE_HANDLE);
    km_slots_reset(pool);
    EXPECT_OK(km_slots_alloc_range_as(pool, range, 2));
    EXPECT_OK(km_slots_alloc_as(pool, single));
    EXPECT_EQ(km_slots_alloc_as(pool, single), KM_ALREADY_EXISTS);
    EXPECT_EQ(km_slots_length(pool, range), 2);
    EXPECT_EQ(km_slots_index(pool, km_slots_alloc(pool)), 3);
}

TEST(alloc_as_rejects_malformed_handles)
{
    km_slots *pool = create_pool(3, (km_slots_options){.handle_bits = 16});
    const km_slot malformed_handles[] = {0, 1, 7, 0x10004, (km_slot)1 << 32 | 4};
    for (size_t i = 0; i < sizeof malformed_handles / sizeof *malformed_handles; i++)
        EXPECT_EQ(km_slots_alloc_as(pool, malformed_handles[i]), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_slots_alloc_range_as(pool, 4, 0), KM_ZERO_SIZE);
    EXPECT_EQ(km_slots_details(pool).free, 3);
    EXPECT_OK(km_slots_alloc_as(pool, 4));
    km_slots *wide_pool = create_default_pool(3);
    EXPECT_EQ(km_slots_alloc_as(wide_pool, 4), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_slots_alloc_as(wide_pool, (km_slot)1 << 63 | 4), KM_BAD_ARGUMENT); /* epoch 0 */
}

TEST(grow_preserves_handles_and_releases_old_memory)
{
    const km_slots_options options = {.max_capacity = 40};
    const size_t small_bytes = KM_SLOTS_BYTES(2, 8), large_bytes = KM_SLOTS_BYTES(40, 8);
    char *memory = test_memory(small_bytes + large_bytes);
    km_slots *pool = km_slots_init(memory + large_bytes, small_bytes, 8, 2, &options);
    test_watch_misuse(km_slots_base(pool), &misuse);
    const km_slot stale = km_slots_alloc(pool), live_handle = km_slots_alloc(pool);
    test_fill(km_slots_get(pool, live_handle), 8, 1);
    EXPECT_OK(km_slots_free(pool, stale));

    EXPECT(!km_slots_grow(pool, memory, large_bytes, 41) &&
           !km_slots_grow(pool, memory, large_bytes, 1));
    EXPECT(!km_slots_grow(pool, memory, large_bytes + 1, 40) &&
           !km_slots_grow(pool, memory + large_bytes + 1, 8, 2));
    EXPECT_EQ(misuse.calls, 4);
    EXPECT(!km_slots_grow(pool, memory, small_bytes, 40));
    EXPECT_EQ(get_last_failure(pool), KM_FULL);

    km_slots *grown = km_slots_grow(pool, memory, large_bytes, 40);
    EXPECT(grown && !km_slots_get(pool, live_handle));
    test_fill(memory + large_bytes, small_bytes, 2);
    EXPECT(test_holds(km_slots_get(grown, live_handle), 8, 1));
    for (int i = 0; i < 39; i++)
        EXPECT(km_slots_alloc(grown));
    EXPECT_EQ(km_slots_free(grown, stale), KM_STALE_HANDLE);
    EXPECT_EQ(misuse.calls, 5);
    EXPECT_OK(km_slots_check(grown));
}

TEST(alloc_range_returns_contiguous_items)
{
    km_slots *pool = create_default_pool(6);
    const km_slot first_single = km_slots_alloc(pool), range = km_slots_alloc_range(pool, 3);
    char *items = km_slots_get(pool, range);
    test_fill(items, 3 * 8, 1);
    EXPECT_SAME(km_slots_get_nth(pool, range, 2), items + 2 * 8);
    EXPECT(!km_slots_get_nth(pool, range, 3));
    EXPECT(!km_slots_handle_at(pool, 2) && !km_slots_handle_at(pool, 6));

    EXPECT_OK(km_slots_free(pool, first_single));
    EXPECT(!km_slots_alloc_range(pool, 3));
    EXPECT_EQ(get_last_failure(pool), KM_FRAGMENTED);
    EXPECT(!km_slots_alloc_range(pool, 0));
    EXPECT_EQ(get_last_failure(pool), KM_ZERO_SIZE);
    EXPECT_OK(km_slots_free(pool, range));
    EXPECT(!km_slots_get_nth(pool, range, 0) && km_slots_length(pool, range) == 0);
    EXPECT(km_slots_alloc_range(pool, 6));
}

TEST(index_addresses_every_column)
{
    const size_t sizes[] = {sizeof(float), 1};
    km_slots *pool = create_pool(5, (km_slots_options){.column_sizes = sizes, .column_count = 2});
    float *speeds = km_slots_column(pool, 0);
    uint8_t *teams = km_slots_column(pool, 1);
    EXPECT(!km_slots_column(pool, 2));
    for (uint8_t team = 0; team < 5; team++) {
        const size_t index = km_slots_index(pool, km_slots_alloc(pool));
        speeds[index] = team, teams[index] = team;
    }
    KM_SLOTS_EACH (cursor, pool)
        EXPECT(speeds[cursor.index] == teams[cursor.index] && teams[cursor.index] == cursor.index);
}

TEST(iteration_skips_items_freed_during_loop)
{
    km_slots *pool = create_default_pool(96);
    while (km_slots_alloc(pool)) {
    }
    for (size_t index = 32; index < 64; index++)
        EXPECT_OK(km_slots_free(pool, km_slots_handle_at(pool, index)));
    size_t visits = 0;
    km_slots_cursor cursor = km_slots_begin(pool);
    for (; km_slots_next(&cursor); visits++) {
        EXPECT_EQ(cursor.index, 2 * visits + (visits < 16 ? 0 : 32));
        EXPECT_OK(km_slots_free(pool, km_slots_handle_at(pool, cursor.index)));
        EXPECT_OK(km_slots_free(pool, km_slots_handle_at(pool, cursor.index + 1)));
    }
    EXPECT_EQ(visits, 32);
    EXPECT(!km_slots_next(&cursor));
}

TEST(free_deferred_invalidates_handle_and_preserves_bytes)
{
    km_slots *pool = create_pool(1, (km_slots_options){.deferred_frames = 3});
    const km_slot handle = km_slots_alloc(pool);
    void *item = km_slots_get(pool, handle);
    test_fill(item, 8, 1);
    EXPECT_OK(km_slots_free_deferred(pool, handle));
    EXPECT_EQ(km_slots_free_deferred(pool, handle), KM_STALE_HANDLE);
    EXPECT_OK(km_slots_free_deferred(pool, 0));
    km_slots_clear(pool);
    for (int frame = 1; frame <= 3; frame++) {
        EXPECT(!km_slots_get(pool, handle) && !km_slots_alloc(pool) && test_holds(item, 8, 1));
        EXPECT_EQ(km_slots_end_frame(pool, NULL, NULL), frame == 3);
    }
    EXPECT(km_slots_alloc(pool));
}

TEST(free_deferred_handles_frame_counter_wraparound)
{
    const uint32_t starts[] = {(UINT32_C(1) << 27) - 1, UINT32_MAX};
    for (size_t i = 0; i < 2; i++) {
        km_slots *pool = create_pool(1, (km_slots_options){.deferred_frames = 2});
        pool->frame = starts[i];
        EXPECT_OK(km_slots_free_deferred(pool, km_slots_alloc(pool)));
        EXPECT_EQ(km_slots_end_frame(pool, NULL, NULL), 0);
        EXPECT_EQ(km_slots_end_frame(pool, NULL, NULL), 1);
    }
}

TEST(free_deferred_fails_when_deferred_frames_is_zero)
{
    km_slots *pool = create_default_pool(1);
    const km_slot handle = km_slots_alloc(pool);
    EXPECT_EQ(km_slots_free_deferred(pool, handle), KM_BAD_ARGUMENT);
    EXPECT(km_slots_get(pool, handle));
}

TEST(alloc_calls_hook_when_count_exceeds_expected_max)
{
    km_slots *pool = create_pool(8, (km_slots_options){.expected_max = 2});
    for (unsigned round = 1; round <= 2; round++) {
        EXPECT(km_slots_alloc_range(pool, 2));
        EXPECT_EQ(misuse.calls, round - 1);
        EXPECT(km_slots_alloc(pool) && km_slots_alloc(pool));
        EXPECT(misuse.calls == round && misuse.status == KM_OVER_EXPECTED && misuse.subject == 3);
        km_slots_clear(pool);
    }
    EXPECT_OK(get_last_failure(pool));
    km_base_set_hook(km_slots_base(pool), NULL, NULL);
    EXPECT(km_slots_alloc_range(pool, 3));
}

/* ---- Collisions ---- */

enum { SLOT_COUNT = 8 };

static km_slot last_handles[SLOT_COUNT];

/* Handles of different slots differ in their index, so none repeats if those of each slot increase.
 */
static bool record_handle_and_check_order(km_slot handle)
{
    const bool is_increasing = handle > last_handles[handle % SLOT_COUNT];
    last_handles[handle % SLOT_COUNT] = handle;
    return is_increasing;
}

/* Frees and allocates at random until all slots retire or `max_count` handles were issued. Returns
 * the number issued. */
static uint32_t run_random_operations(km_slots *pool, uint32_t max_count, uint32_t *collisions)
{
    choices source = test_choices(max_count);
    km_slot live_handles[SLOT_COUNT] = {0};
    uint32_t issued_count = 0;
    while (issued_count < max_count && km_slots_details(pool).retired < SLOT_COUNT) {
        km_slot *handle = &live_handles[choose(&source, SLOT_COUNT)];
        EXPECT_OK(km_slots_free(pool, *handle));
        *handle = choose(&source, 8) ? km_slots_alloc(pool) : 0;
        issued_count += *handle != 0;
        *collisions += *handle != 0 && !record_handle_and_check_order(*handle);
    }
    return issued_count;
}

static uint32_t count_collisions(km_slots_options options, uint32_t max_count,
                                 uint32_t expected_handles)
{
    uint32_t collisions = 0;
    for (size_t index = 0; index < SLOT_COUNT; index++)
        last_handles[index] = 0;
    EXPECT_EQ(run_random_operations(create_pool(SLOT_COUNT, options), max_count, &collisions),
              expected_handles);
    return collisions;
}

/* Type bits shorten the generation field, so that 32-bit slots retire and 64-bit slots carry into
 * the high word many times. */
TEST(alloc_never_reissues_handle_at_any_width_or_order)
{
    for (int is_lifo = 0; is_lifo <= 1; is_lifo++) {
        km_slots_options options = {.is_lifo = is_lifo, .handle_bits = 16};
        EXPECT_EQ(count_collisions(options, UINT32_MAX, 65536 - SLOT_COUNT), 0);
        options.handle_bits = 32, options.type_bits = 20;
        EXPECT_EQ(count_collisions(options, UINT32_MAX, 4096 - SLOT_COUNT), 0);
        options.handle_bits = 64, options.type_bits = 24;
        EXPECT_EQ(count_collisions(options, 10000, 10000), 0);
    }
}

TEST(default_handles_have_64_bits)
{
    const size_t bytes = KM_SLOTS_BYTES(4, 8);
    km_slots *pool = km_slots_init(test_memory(bytes), bytes, 8, 4, NULL);
    EXPECT_LT(UINT32_MAX, km_slots_alloc(pool));
}

/* The worst case: every allocation reuses one slot. `max_capacity` gives the handle format of a
 * pool of that capacity. The test skips to the last of 10^13 allocations, and crosses an epoch. */
TEST(default_slot_survives_10_to_the_13_allocations)
{
    static const uint32_t index_widths[] = {1, 8, 12, 16, 20};
    for (size_t i = 0; i < sizeof index_widths / sizeof *index_widths; i++) {
        const uint32_t index_bits = index_widths[i];
        km_slots *pool = create_pool(1, (km_slots_options){.max_capacity = 1U << index_bits});
        const km_slot first = km_slots_alloc(pool);
        EXPECT_OK(km_slots_free(pool, first));
        const uint64_t generations_per_epoch = (UINT64_C(1) << (32 - index_bits)) - 1;
        const uint64_t epoch_count = UINT64_C(10000000000000) / generations_per_epoch;
        const km_slot late_handle = (first + (epoch_count << 32)) | UINT32_MAX << index_bits;
        EXPECT_OK(km_slots_alloc_as(pool, late_handle));
        EXPECT_OK(km_slots_free(pool, late_handle));

        const km_slot next = km_slots_alloc(pool);
        EXPECT_EQ(next, first + ((epoch_count + 1) << 32));
        EXPECT(km_slots_get(pool, next) && !km_slots_get(pool, first) &&
               !km_slots_get(pool, late_handle));
        EXPECT_OK(km_slots_check(pool));
    }
}

TEST(default_pool_outlasts_the_32_bit_generation_limit)
{
    enum { MAX_CAPACITY = 1 << 24, NARROW_LIMIT = 255 };
    for (uint8_t handle_bits = 0; handle_bits <= 32; handle_bits += 32) {
        km_slots *pool = create_pool(
            1, (km_slots_options){.handle_bits = handle_bits, .max_capacity = MAX_CAPACITY});
        uint32_t count = 0;
        for (km_slot handle; count < 10 * NARROW_LIMIT && (handle = km_slots_alloc(pool)); count++)
            EXPECT_OK(km_slots_free(pool, handle));
        EXPECT_EQ(count, handle_bits == 32 ? NARROW_LIMIT : 10 * NARROW_LIMIT);
    }
}

TEST(default_pools_reject_each_others_handles)
{
    static const size_t capacities[] = {1, 1, 2, 33, 33, 3, 65, 4, 4};
    enum { POOL_COUNT = sizeof capacities / sizeof *capacities };
    size_t total_bytes = 0;
    for (size_t i = 0; i < POOL_COUNT; i++)
        total_bytes += KM_SLOTS_BYTES(capacities[i], 1);
    char *memory = test_memory(total_bytes);
    km_slots *pools[POOL_COUNT];
    km_slot handles[POOL_COUNT];
    for (size_t i = 0; i < POOL_COUNT; i++) {
        const size_t bytes = KM_SLOTS_BYTES(capacities[i], 1);
        pools[i] = km_slots_init(memory, bytes, 1, capacities[i], NULL);
        handles[i] = km_slots_alloc(pools[i]);
        memory += bytes;
    }
    for (size_t owner = 0; owner < POOL_COUNT; owner++) {
        for (size_t other = 0; other < POOL_COUNT; other++) {
            if (other == owner)
                continue;
            EXPECT_NE(handles[owner] >> 32, handles[other] >> 32);
            EXPECT(!km_slots_get(pools[other], handles[owner]));
            EXPECT_EQ(km_slots_free(pools[other], handles[owner]), KM_STALE_HANDLE);
        }
    }
    for (size_t i = 0; i < POOL_COUNT; i++)
        EXPECT_OK(km_slots_free(pools[i], handles[i]));
}

TEST(replica_accepts_source_handles_in_generation_order)
{
    km_slots *pools[] = {create_default_pool(1), create_default_pool(1)};
    for (size_t i = 0; i < 2; i++) { /* the replica's pool ID is higher once, and lower once */
        km_slots *source = pools[i], *replica = pools[1 - i];
        km_slots_reset(source);
        km_slots_reset(replica);
        for (int generation = 0; generation < 3; generation++) {
            const km_slot handle = km_slots_alloc(source);
            EXPECT_OK(km_slots_alloc_as(replica, handle));
            EXPECT(km_slots_get(replica, handle));
            EXPECT_OK(km_slots_free(replica, handle));
            EXPECT_OK(km_slots_free(source, handle));
            EXPECT_EQ(km_slots_alloc_as(replica, handle), KM_STALE_HANDLE);
        }
    }
}

TEST(slot_retires_at_last_generation_until_revive)
{
    for (uint8_t bits = 16; bits <= 64; bits *= 2) {
        km_slots *pool = create_pool(1, (km_slots_options){.handle_bits = bits});
        const km_slot first = km_slots_alloc(pool), last = (UINT64_MAX >> (64 - bits)) - 1;
        EXPECT_OK(km_slots_free(pool, first));
        EXPECT_OK(km_slots_alloc_as(pool, last));
        EXPECT_OK(km_slots_free(pool, last));
        EXPECT(!km_slots_alloc(pool) && !km_slots_get(pool, first) && !km_slots_get(pool, last));
        EXPECT_EQ(get_last_failure(pool), KM_OUT_OF_HANDLES);
        EXPECT_EQ(km_slots_revive(pool), 1);
        EXPECT_EQ(km_slots_alloc(pool), first);
    }
}

TEST(generations_reissue_retired_slots_at_first_generation)
{
    km_generations slots = {.index_mask = 3, .step = 4};
    uint32_t table[4] = {0};
    km_generations_retire(&slots, table, UINT32_MAX - 3 + 1);
    km_generations_retire(&slots, table, UINT32_MAX - 3 + 2);
    EXPECT_EQ(slots.retired, 2);
    while (slots.retired != 0)
        km_generations_enqueue(&slots, table, 4 + km_generations_pop_retired(&slots, table));
    EXPECT_EQ(km_generations_dequeue(&slots, table), 4 + 2);
    EXPECT_EQ(km_generations_dequeue(&slots, table), 4 + 1);
    EXPECT_EQ(km_generations_get_free_count(&slots) + slots.retired, 0);
}
