/* adapters/interrupt_lock.c as picolibc's lock. */
#include "malloc_lock_checks.h"
#include <sys/lock.h>

static void acquire_lock(void)
{
    __LIBC_LOCK();
}

static void release_lock(void)
{
    __LIBC_UNLOCK();
}

TEST(lock_nests_and_restores_the_interrupt_mask)
{
    expect_lock_nests(acquire_lock, release_lock);
}

TEST(malloc_is_safe_in_a_handler)
{
    sweep_malloc();
}
