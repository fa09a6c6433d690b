/* Tests of interrupts, second cores and locks. Each call skips the test on a board that does not
 * support it. EXPECT works in every callback. */
#ifndef INTERRUPTS_H
#define INTERRUPTS_H

#include "test.h"
#include <kernel_mem/lock.h>

KM_BEGIN_C

typedef void test_callback(void *context);

typedef struct test_sweep {
    test_callback *prepare;   /* resets the state before each run */
    test_callback *call;      /* the code to be interrupted */
    test_callback *interrupt; /* runs once, in a handler */
    test_callback *verify;    /* runs once both have finished */
    void *context;
} test_sweep;

/* Runs the four steps once for each instruction of `call`, with the interrupt raised at that
 * instruction. While interrupts are masked it stays pending. A failure prints the instruction's
 * number, and a hang is a failure. Returns how many runs were interrupted inside `call`. The time
 * taken is that number times the cost of all four steps, so keep them small. */
uint32_t test_interrupt_everywhere(const test_sweep *sweep);

/* Runs `first` and `second` at once on two cores (threads on the host), and waits for both. The
 * runner starts the test again without -icount, under which the cores would run sequentially. */
void test_race(test_callback *first, test_callback *second, void *context);

/* Inverts the result of the rest of the test: it passes if an EXPECT fails, the CPU faults or it
 * hangs, and fails if it finishes. It is for control cases, such as the same test with its lock
 * removed. */
void test_must_fail(void);

/* km_lock_interrupts(), and an unlocked spin lock. Both skip the test unless KM_LOCKS. */
const km_lock *test_get_interrupt_lock(void);
const km_lock *test_get_spin_lock(void);

/* Returns a lock that records in `*max_instructions` its longest hold time, from enter to leave;
 * the caller may zero that at any time. It fails the test if it is nested. It uses the board's
 * counter, so do not count or sweep while it is in use. Skips the test unless KM_LOCKS. */
const km_lock *test_timed_lock(uint32_t *max_instructions);

/* A lock that excludes nothing. It fails the test if it is nested, or if it is released while it is
 * not held or with another state than it returned. */
typedef struct test_mock_lock {
    km_lock lock;
    bool is_held;
    unsigned acquire_count;
    test_callback *after_release; /* optional: simulates a context that was waiting for the lock */
    void *context;                /* passed to `after_release` */
} test_mock_lock;

/* Resets `mock`, and returns its lock. */
const km_lock *test_init_mock_lock(test_mock_lock *mock, test_callback *after_release,
                                   void *context);

/* km_base_set_lock(), in a form that compiles in every build. NULL removes the lock. */
static inline void test_set_lock(km_base *base, const km_lock *lock)
{
#if KM_LOCKS
    km_base_set_lock(base, lock);
#endif
    (void)base, (void)lock;
}

KM_END_C

#endif
