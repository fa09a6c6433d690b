/* The locks that interrupts.h provides to tests. */
#include "internal.h"

static void skip_unless_locks_enabled(void)
{
    if (!KM_LOCKS)
        test_skip("it needs LOCKS=1");
}

const km_lock *test_get_interrupt_lock(void)
{
    skip_unless_locks_enabled();
#if KM_HAS_INTERRUPT_MASK
    return km_lock_interrupts();
#else
    test_skip("this board has no interrupts");
#endif
}

const km_lock *test_get_spin_lock(void)
{
    skip_unless_locks_enabled();
#if KM_HAS_SPIN_LOCK
    static km_spin_lock spin;
    return km_spin_lock_init(&spin);
#else
    test_skip("this CPU has no atomic instructions");
#endif
}

static uintptr_t enter_mock_lock(void *context)
{
    test_mock_lock *mock = context;
    EXPECT(!mock->is_held);
    mock->is_held = true;
    mock->acquire_count++;
    return (uintptr_t)mock;
}

static void leave_mock_lock(void *context, uintptr_t state)
{
    test_mock_lock *mock = context;
    EXPECT(mock->is_held);
    EXPECT_SAME(state, mock);
    mock->is_held = false;
    if (mock->after_release)
        mock->after_release(mock->context);
}

const km_lock *test_init_mock_lock(test_mock_lock *mock, test_callback *after_release,
                                   void *context)
{
    *mock = (test_mock_lock){.lock = {enter_mock_lock, leave_mock_lock, mock},
                             .after_release = after_release,
                             .context = context};
    return &mock->lock;
}

static bool is_timing;
static uint32_t overhead;

static uintptr_t start_timing(void *max_instructions)
{
    (void)max_instructions;
    EXPECT(!is_timing);
    is_timing = true;
    board_count_start();
    return 0;
}

static void stop_timing(void *context, uintptr_t state)
{
    const uint32_t instruction_count = (uint32_t)board_count_stop();
    uint32_t *max_instructions = context;
    (void)state;
    EXPECT(is_timing);
    is_timing = false;
    if (instruction_count > overhead && instruction_count - overhead > *max_instructions)
        *max_instructions = instruction_count - overhead;
}

const km_lock *test_timed_lock(uint32_t *max_instructions)
{
    static km_lock lock;
    skip_unless_locks_enabled();
    if (!board_can_count())
        test_skip("this board does not count instructions");
    is_timing = false;
    overhead = *max_instructions = 0;
    lock = (km_lock){start_timing, stop_timing, max_instructions};
    const volatile km_lock *opaque_lock = &lock;
    opaque_lock->leave(max_instructions, opaque_lock->enter(max_instructions));
    overhead = *max_instructions;
    *max_instructions = 0;
    return &lock;
}
