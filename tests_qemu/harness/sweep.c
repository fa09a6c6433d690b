/* test_interrupt_everywhere(): repeats a call with the alarm one step later each time. */
#include "internal.h"

#if HAS_ALARM
typedef enum phase { BEFORE_CALL, IN_CALL, AFTER_CALL, NOT_INTERRUPTED } phase;

static const test_sweep *active_sweep;
static volatile phase current_phase, interrupted_phase;

void alarm_handle_interrupt(void)
{
    active_sweep->interrupt(active_sweep->context);
    interrupted_phase = current_phase;
}

void alarm_handle_timeout(void)
{
    test_fail(KM_SITE, "the call and the interrupt to finish", false, 0, 0);
}

/* The timer cannot fire within the first few instructions, so no-ops precede the call. */
static phase run_with_interrupt(const test_sweep *sweep, uint32_t steps)
{
    sweep->prepare(sweep->context);
    current_phase = BEFORE_CALL;
    interrupted_phase = NOT_INTERRUPTED;
    test_is_unwind_unsafe = true;
    alarm_set(steps);
    __asm__ volatile(".rept 16\n\tnop\n\t.endr");
    current_phase = IN_CALL;
    sweep->call(sweep->context);
    current_phase = AFTER_CALL;
    for (uint32_t poll_count = 0; interrupted_phase == NOT_INTERRUPTED; poll_count++)
        EXPECT(poll_count < 1000 && "the call to leave interrupts unmasked");
    sweep->verify(sweep->context);
    alarm_cancel();
    test_is_unwind_unsafe = false;
    return interrupted_phase;
}

uint32_t test_interrupt_everywhere(const test_sweep *sweep)
{
    if (!board_can_count())
        test_skip("timing an interrupt needs QEMU's -icount");
    active_sweep = sweep;
    uint32_t interrupted_count = 0;
    phase last_phase = BEFORE_CALL;
    for (test_sweep_position = 1; last_phase != AFTER_CALL; test_sweep_position++) {
        last_phase = run_with_interrupt(sweep, test_sweep_position);
        EXPECT(test_sweep_position > 1 || last_phase == BEFORE_CALL);
        interrupted_count += last_phase == IN_CALL;
    }
    test_sweep_position = 0;
    return interrupted_count;
}
#else
uint32_t test_interrupt_everywhere(const test_sweep *sweep)
{
    (void)sweep;
    test_skip("this board has no timer that can interrupt a chosen instruction");
}
#endif
