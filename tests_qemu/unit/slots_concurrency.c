/* A handle pool shared with an interrupt handler or a second core. */
#include "interrupts.h"
#include <kernel_mem/slots.h>

/* AddressSanitizer cannot poison bytes of one 8-byte granule from two threads at once. */
enum { SLOT_COUNT = 8, ITEM_SIZE = 8 };

static const km_slots_options options = {.handle_bits = 64, .deferred_frames = 1};

/* The allocation that one context owns. */
typedef struct allocation {
    km_slot handle;
    uint32_t seed;
} allocation;

static struct {
    void *memory;
    const km_lock *lock;
    km_slots *pool;
    allocation main, handler;
    km_slot range_handle; /* a range for the main program to free */
} fixture;

static size_t get_range_bytes(km_slot handle)
{
    return km_slots_length(fixture.pool, handle) * ITEM_SIZE;
}

static void fill_allocation(allocation *owned, km_slot handle, uint32_t seed)
{
    owned->handle = handle, owned->seed = seed;
    test_fill(km_slots_get(fixture.pool, handle), get_range_bytes(handle), seed);
}

static void verify_and_free(allocation *owned)
{
    EXPECT(test_holds(km_slots_get(fixture.pool, owned->handle), get_range_bytes(owned->handle),
                      owned->seed));
    EXPECT_OK(km_slots_free(fixture.pool, owned->handle));
    owned->handle = 0;
}

static void init_fixture(const km_lock *lock)
{
    fixture.memory = test_memory(KM_SLOTS_BYTES_FOR(SLOT_COUNT, ITEM_SIZE, 64, 0));
    fixture.lock = lock;
}

static void init_pool(void)
{
    fixture.pool = km_slots_init(fixture.memory, KM_SLOTS_BYTES_FOR(SLOT_COUNT, ITEM_SIZE, 64, 0),
                                 ITEM_SIZE, SLOT_COUNT, &options);
    test_set_lock(km_slots_base(fixture.pool), fixture.lock);
    fixture.main.handle = fixture.handler.handle = 0;
}

/* ---- One interruption ---- */

/* The last generation of slot 0, and the first of slot 1. */
#define LAST_GENERATION_HANDLE (UINT64_MAX - (SLOT_COUNT - 1))
#define FIRST_GENERATION_HANDLE ((km_slot)1 << 32 | SLOT_COUNT | 1)

/* Slot 0 is retired, 1 to 4 are free in the order 2, 3, 4, 1, and the rest are in use. */
static void prepare_pool(void *unused)
{
    (void)unused;
    init_pool();
    EXPECT_OK(km_slots_alloc_as(fixture.pool, LAST_GENERATION_HANDLE));
    EXPECT_OK(km_slots_free(fixture.pool, LAST_GENERATION_HANDLE));
    fixture.range_handle = FIRST_GENERATION_HANDLE + 4;
    EXPECT_OK(km_slots_alloc_range_as(fixture.pool, fixture.range_handle, 2));
    EXPECT_OK(km_slots_alloc_as(fixture.pool, FIRST_GENERATION_HANDLE + 6));
    EXPECT_OK(km_slots_free_deferred(fixture.pool, FIRST_GENERATION_HANDLE + 6));
    EXPECT_OK(km_slots_free(fixture.pool, km_slots_alloc(fixture.pool)));
}

static void handle_interrupt(void *unused)
{
    (void)unused;
    EXPECT_OK(km_slots_check(fixture.pool));
    fill_allocation(&fixture.handler, km_slots_alloc(fixture.pool), 1);
    EXPECT(fixture.handler.handle);
    km_slots_end_frame(fixture.pool, NULL, NULL);
}

/* Nothing overlaps, and no slot is lost. */
static void verify_pool(void *unused)
{
    (void)unused;
    EXPECT_OK(km_slots_check(fixture.pool));
    if (fixture.main.handle)
        fill_allocation(&fixture.main, fixture.main.handle, 2);
    verify_and_free(&fixture.handler);
    verify_and_free(&fixture.main);
    if (km_slots_get(fixture.pool, fixture.range_handle))
        EXPECT_OK(km_slots_free(fixture.pool, fixture.range_handle));
    km_slots_end_frame(fixture.pool, NULL, NULL);
    km_slots_revive(fixture.pool);
    EXPECT_EQ(km_slots_details(fixture.pool).free, SLOT_COUNT);
}

static void call_alloc(void *unused)
{
    (void)unused;
    fixture.main.handle = km_slots_alloc(fixture.pool);
}

static void call_free(void *unused)
{
    (void)unused;
    EXPECT_OK(km_slots_free(fixture.pool, fixture.range_handle));
}

/* Here and below, the handler may allocate slot 2 between the call's search and its reservation. */
static void call_alloc_range(void *unused)
{
    (void)unused;
    fixture.main.handle = km_slots_alloc_range(fixture.pool, 2);
    EXPECT(fixture.main.handle);
}

static void call_alloc_as(void *unused)
{
    (void)unused;
    const km_status status =
        km_slots_alloc_range_as(fixture.pool, FIRST_GENERATION_HANDLE + SLOT_COUNT, 2);
    EXPECT(status == KM_OK || status == KM_ALREADY_EXISTS);
    fixture.main.handle = status == KM_OK ? FIRST_GENERATION_HANDLE + SLOT_COUNT : 0;
}

static void call_end_frame(void *unused)
{
    (void)unused;
    EXPECT_OK(km_slots_free_deferred(fixture.pool, fixture.range_handle));
    km_slots_end_frame(fixture.pool, NULL, NULL);
    EXPECT_EQ(km_slots_revive(fixture.pool), 1);
}

static test_callback *const calls[] = {call_alloc, call_free, call_alloc_range, call_alloc_as,
                                       call_end_frame};

enum { CALL_COUNT = sizeof calls / sizeof *calls };

static void run_interrupt_sweep(test_callback *call)
{
    const test_sweep steps = {prepare_pool, call, handle_interrupt, verify_pool, NULL};
    EXPECT_LT(30, test_interrupt_everywhere(&steps));
}

TEST(pool_is_consistent_when_interrupted_at_any_instruction)
{
    init_fixture(test_get_interrupt_lock());
    for (size_t i = 0; i < CALL_COUNT; i++)
        run_interrupt_sweep(calls[i]);
}

TEST(interrupt_corrupts_alloc_without_lock)
{
    init_fixture(NULL);
    test_must_fail();
    run_interrupt_sweep(call_alloc);
}

TEST(interrupt_corrupts_free_without_lock)
{
    init_fixture(NULL);
    test_must_fail();
    run_interrupt_sweep(call_free);
}

#if KM_LOCKS
static test_mock_lock mock;

static void interrupt_when_countdown_expires(void *countdown)
{
    if (--*(int *)countdown == 0)
        handle_interrupt(NULL);
}

TEST(pool_is_consistent_at_every_lock_release)
{
    int countdown = 0;
    init_fixture(test_init_mock_lock(&mock, interrupt_when_countdown_expires, &countdown));
    for (size_t i = 0; i < CALL_COUNT; i++) {
        bool has_run = true;
        for (int release = 1; has_run; release++) {
            countdown = 0;
            prepare_pool(NULL);
            countdown = release;
            calls[i](NULL);
            has_run = countdown <= 0;
            EXPECT(has_run || release > 1); /* every call takes the lock */
            countdown = 0;
            verify_pool(NULL);
        }
    }
}

static void use_pool_in_hook(km_status status, uintptr_t subject, void *call_count)
{
    (void)status, (void)subject;
    *(size_t *)call_count += km_slots_stats(fixture.pool).total != 0;
}

static void use_pool_in_visitor(const km_block *block, void *call_count)
{
    *(size_t *)call_count += km_slots_get_nth(fixture.pool, block->handle, 1) != NULL;
}

static void use_pool_in_finaliser(void *item, size_t index, size_t length, void *call_count)
{
    (void)item, (void)length;
    *(size_t *)call_count += km_slots_handle_at(fixture.pool, index) == 0;
}

TEST(callbacks_run_unlocked)
{
    const km_slots_options callback_options = {.deferred_frames = 1, .expected_max = 1};
    size_t call_count = 0;
    fixture.pool = km_slots_init(test_memory(1024), 1024, ITEM_SIZE, SLOT_COUNT, &callback_options);
    km_base_set_lock(km_slots_base(fixture.pool), test_init_mock_lock(&mock, NULL, NULL));
    km_base_set_hook(km_slots_base(fixture.pool), use_pool_in_hook, &call_count);
    const km_slot handle = km_slots_alloc_range(fixture.pool, 2);
    km_slots_walk(fixture.pool, use_pool_in_visitor, &call_count);
    KM_SLOTS_EACH (cursor, fixture.pool)
        EXPECT_OK(km_slots_free_deferred(fixture.pool, handle));
    EXPECT_EQ(km_slots_free(fixture.pool, handle), KM_STALE_HANDLE);
    km_slots_end_frame(fixture.pool, use_pool_in_finaliser, &call_count);
    EXPECT_EQ(call_count, 4);
    km_slots_reset(fixture.pool);
    EXPECT(!mock.is_held);
}
#endif

/* ---- Lock hold time ---- */

static uint32_t measure_max_lock_time(size_t item_size, size_t length)
{
    uint32_t max_time = 0;
    const size_t bytes = KM_SLOTS_BYTES_FOR(2 * length, item_size, 64, 0);
    km_slots *pool = km_slots_init(test_memory(bytes), bytes, item_size, 2 * length, &options);
    test_set_lock(km_slots_base(pool), test_timed_lock(&max_time));
    EXPECT_OK(km_slots_free(pool, km_slots_alloc(pool)));
    EXPECT_OK(km_slots_free_deferred(pool, km_slots_alloc_range(pool, length)));
    EXPECT(km_slots_alloc_range(pool, length));
    EXPECT_EQ(km_slots_end_frame(pool, NULL, NULL), length);
    km_slots_clear(pool);
    return max_time;
}

TEST(lock_hold_time_is_independent_of_item_and_range_size)
{
    const uint32_t small_range_time = measure_max_lock_time(16, 4);
    EXPECT_LE(measure_max_lock_time(48, 40), small_range_time + small_range_time / 4);
}

/* ---- Two cores ---- */

static void run_random_operations(uint32_t seed)
{
    choices source = create_seeded_choices(seed);
    allocation owned = {0};
    for (uint32_t round = 0; round < 20000; round++) {
        const km_slot handle = choose(&source, 4) ? km_slots_alloc(fixture.pool)
                                                  : km_slots_alloc_range(fixture.pool, 2);
        verify_and_free(&owned);
        fill_allocation(&owned, handle, seed + round);
    }
    verify_and_free(&owned);
}

static void run_first_core(void *unused)
{
    (void)unused;
    run_random_operations(1);
}

static void run_second_core(void *unused)
{
    (void)unused;
    run_random_operations(1000000);
}

static void run_race(void)
{
    init_pool();
    test_race(run_first_core, run_second_core, NULL);
    EXPECT_OK(km_slots_check(fixture.pool));
    EXPECT_EQ(km_slots_details(fixture.pool).free, SLOT_COUNT);
}

TEST(two_cores_share_pool_with_spin_lock)
{
    init_fixture(test_get_spin_lock());
    run_race();
}

TEST(two_cores_corrupt_pool_without_lock)
{
    init_fixture(NULL);
    test_must_fail();
    for (int attempt = 0; attempt < 500; attempt++)
        run_race();
}
