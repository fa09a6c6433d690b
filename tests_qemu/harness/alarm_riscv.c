/* The alarm uses the machine timer. A step is one timer tick; an instruction lasts 2.56 ticks. */
#include "internal.h"

#ifdef __riscv
#include "cpu/riscv/riscv.h"

#define TIMER_COMPARE ((volatile uint32_t *)(BOARD_CLINT_ADDRESS + 0x4000))
#define TIMER_NOW ((volatile uint32_t *)(BOARD_CLINT_ADDRESS + 0xBFF8))

enum { TIMEOUT_TICKS = 50000000 };

static bool has_fired;

static void start_timer(uint32_t ticks)
{
    TIMER_COMPARE[1] = 0;
    TIMER_COMPARE[0] = ticks;
    TIMER_NOW[1] = 0;
    TIMER_NOW[0] = 0;
    CSR_SET(mie, TIMER_ENABLED);
}

/* The trap entry in entry.S preserves every register. A nested trap never returns, so mepc need not
 * be saved. */
__attribute__((interrupt)) void cpu_handle_interrupt(void)
{
    if (has_fired)
        alarm_handle_timeout();
    has_fired = true;
    start_timer(TIMEOUT_TICKS);
    CSR_SET(mstatus, INTERRUPTS_ENABLED);
    alarm_handle_interrupt();
}

void alarm_set(uint32_t steps)
{
    has_fired = false;
    start_timer(steps);
}

void alarm_cancel(void)
{
    CSR_WRITE(mie, 0);
}
#endif
