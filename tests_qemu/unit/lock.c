#include "board.h"
#include "interrupts.h"

enum { RACE_ROUNDS = 200000, MAX_RACE_COUNT = 500 };

/* A counter whose increment is not atomic. */
typedef struct counter {
    const km_lock *lock;
    volatile uint32_t value;
} counter;

static void reset_counter(void *context)
{
    ((counter *)context)->value = 0;
}

static void increment_counter(void *context)
{
    counter *shared = context;
    const uintptr_t state = shared->lock ? shared->lock->enter(shared->lock->context) : 0;
    const uint32_t old_value = shared->value;
    for (volatile int delay = 0; delay < 2; delay = delay + 1) {
    }
    shared->value = old_value + 1;
    if (shared->lock)
        shared->lock->leave(shared->lock->context, state);
}

static void expect_two_increments(void *context)
{
    EXPECT_EQ(((counter *)context)->value, 2);
}

static void sweep_counter(const km_lock *lock)
{
    counter shared = {lock, 0};
    const test_sweep sweep = {reset_counter, increment_counter, increment_counter,
                              expect_two_increments, &shared};
    EXPECT_LT(10, test_interrupt_everywhere(&sweep));
}

TEST(without_a_lock_an_interrupt_loses_an_update)
{
    test_must_fail();
    sweep_counter(NULL);
}

static void increment_repeatedly(void *context)
{
    for (uint32_t round = 0; round < RACE_ROUNDS; round++)
        increment_counter(context);
}

static void race_counter(const km_lock *lock)
{
    counter shared = {lock, 0};
    test_race(increment_repeatedly, increment_repeatedly, &shared);
    EXPECT_EQ(shared.value, 2 * RACE_ROUNDS);
}

/* A loaded host may run the cores sequentially, so the race is repeated until they overlap. */
TEST(without_a_lock_two_cores_lose_an_update)
{
    test_must_fail();
    for (int race = 0; race < MAX_RACE_COUNT; race++)
        race_counter(NULL);
}

#if KM_HAS_INTERRUPT_MASK
TEST(mask_defers_an_interrupt_at_every_instruction)
{
    sweep_counter(km_lock_interrupts());
}

static bool is_masked(void)
{
    const uintptr_t first = km_interrupts_mask(), second = km_interrupts_mask();
    km_interrupts_restore(first);
    return first == second;
}

static void expect_restores_the_mask(const km_lock *lock)
{
    EXPECT(!is_masked());
    uintptr_t state = lock->enter(lock->context);
    const bool was_masked = is_masked();
    lock->leave(lock->context, state);
    EXPECT(was_masked && !is_masked());

    const uintptr_t outer = km_interrupts_mask();
    state = lock->enter(lock->context);
    lock->leave(lock->context, state);
    const bool stayed_masked = is_masked();
    km_interrupts_restore(outer);
    EXPECT(stayed_masked);
}

TEST(unlocking_restores_the_earlier_mask)
{
    expect_restores_the_mask(km_lock_interrupts());
#if KM_HAS_SPIN_LOCK
    km_spin_lock spin;
    expect_restores_the_mask(km_spin_lock_init(&spin));
#endif
}
#endif

#if KM_HAS_SPIN_LOCK
TEST(handler_can_take_the_spin_lock_at_every_instruction)
{
    km_spin_lock spin;
    sweep_counter(km_spin_lock_init(&spin));
}

TEST(spin_lock_excludes_a_second_core)
{
    km_spin_lock spin;
    race_counter(km_spin_lock_init(&spin));
}
#endif

/* ---- The harness itself ---- */

enum { STORE_COUNT = 24 };

static volatile uint8_t store_flags[STORE_COUNT];
static uint32_t observed_store_counts;

static void clear_stores(void *unused)
{
    (void)unused;
    for (int i = 0; i < STORE_COUNT; i++)
        store_flags[i] = 0;
}

/* In an optimised build, each store is one instruction. */
static void store_sequentially(void *unused)
{
    (void)unused;
#pragma GCC unroll 24
    for (int i = 0; i < STORE_COUNT; i++)
        store_flags[i] = 1;
}

static void record_progress(void *unused)
{
    int store_count = 0;
    (void)unused;
    while (store_count < STORE_COUNT && store_flags[store_count])
        store_count++;
    observed_store_counts |= UINT32_C(1) << store_count;
}

TEST(sweep_misses_no_instruction)
{
    const test_sweep sweep = {clear_stores, store_sequentially, record_progress, clear_stores,
                              NULL};
    test_interrupt_everywhere(&sweep);
    EXPECT_EQ(observed_store_counts, (UINT32_C(2) << STORE_COUNT) - 1);
}

static void loop_forever(void *unused)
{
    (void)unused;
    for (;;)
        store_flags[0] = 0;
}

TEST(sweep_detects_a_handler_that_hangs)
{
    const test_sweep sweep = {clear_stores, store_sequentially, loop_forever, clear_stores, NULL};
    test_must_fail();
    test_interrupt_everywhere(&sweep);
}

TEST(timed_lock_records_the_longest_critical_section)
{
    uint32_t max_instructions;
    const km_lock *lock = test_timed_lock(&max_instructions);
    const uintptr_t state = lock->enter(lock->context);
    __asm__ volatile(".rept 100\nnop\n.endr");
    lock->leave(lock->context, state);
    lock->leave(lock->context, lock->enter(lock->context));
    EXPECT(max_instructions >= 96 &&
           max_instructions <= 108); /* the calls to the lock vary with the compiler */
}
