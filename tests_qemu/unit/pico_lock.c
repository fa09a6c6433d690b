/* adapters/pico_lock.c as newlib's lock, on two cores, with a mock of the Pico SDK. */
#include "malloc_lock_checks.h"
#include <malloc.h>

enum { ROUND_COUNT = 5000 };

static void acquire_lock(void)
{
    __malloc_lock(NULL);
}

static void release_lock(void)
{
    __malloc_unlock(NULL);
}

TEST(lock_nests_and_restores_the_interrupt_mask)
{
    expect_lock_nests(acquire_lock, release_lock);
}

TEST(malloc_is_safe_in_a_handler)
{
    sweep_malloc();
}

static void allocate_and_count(void *counter)
{
    for (unsigned round = 0; round < ROUND_COUNT; round++) {
        volatile uintptr_t *block = memalign(16, 8 + round % 100);
        EXPECT(block != NULL);
        *block = (uintptr_t)&block; /* differs between the cores */
        acquire_lock();
        ++*(volatile unsigned *)counter;
        release_lock();
        EXPECT_EQ(*block, (uintptr_t)&block);
        free((void *)block);
    }
}

TEST(two_cores_share_malloc)
{
    unsigned counter = 0;
    const size_t used_bytes = km_heap_stats(km_malloc_heap()).used;
    test_race(allocate_and_count, allocate_and_count, &counter);
    EXPECT_EQ(counter, 2 * ROUND_COUNT);
    EXPECT_OK(km_heap_check(km_malloc_heap()));
    EXPECT_EQ(km_heap_stats(km_malloc_heap()).used, used_bytes);
}
