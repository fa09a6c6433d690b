/* The stack's guard, faults and the instruction counter on RV32. */
#include "cpu.h"
#include "riscv.h"

_Noreturn void cpu_report_fault(void);

void cpu_start(void)
{
    const uint32_t locked_with_no_access = 0x98; /* a locked entry binds machine mode too */
    const uintptr_t guard_bytes = (uintptr_t)map_stack_start - (uintptr_t)map_guard_start;
    /* fence.i, for the code that start-up copied to RAM. This form assembles without Zifencei. */
    __asm__ volatile(".insn i 0x0F, 1, x0, x0, 0" : : : "memory");
    CSR_WRITE(pmpaddr0, ((uintptr_t)map_guard_start + guard_bytes / 2 - 1) >> 2);
    CSR_WRITE(pmpcfg0, locked_with_no_access);
    CSR_SET(mstatus, INTERRUPTS_ENABLED); /* as on a Cortex-M: unmasked, with every source off */
}

void cpu_report_fault(void)
{
    static const char *const causes[] = {
        "unaligned jump",        "jump to memory that cannot be run",
        "undefined instruction", "breakpoint",
        "unaligned access",      "bus error",
        "unaligned access",      "bus error"};
    enum { FIRST_DATA_FAULT = 4 };
    uintptr_t cause, pc, address;
    CSR_READ(mcause, cause);
    CSR_READ(mepc, pc);
    CSR_READ(mtval, address);
    if (cause >= sizeof causes / sizeof *causes)
        board_fault("unexpected exception", &pc, NULL);
    if (cause < FIRST_DATA_FAULT)
        board_fault(causes[cause], &pc, NULL);
    board_fault(cpu_is_in_guard(address) ? STACK_OVERFLOW : causes[cause], &pc, &address);
}

__attribute__((weak)) void cpu_handle_interrupt(void)
{
    cpu_report_fault();
}

static uint64_t start_count;

/* Takes the same path whether or not the low word wraps between the reads. */
static uint64_t read_retired_count(void)
{
    uint32_t high, low, high_after;
    CSR_READ(minstreth, high);
    CSR_READ(minstret, low);
    CSR_READ(minstreth, high_after);
    return (uint64_t)(high_after - (low >> 31) * (high_after - high)) << 32 | low;
}

void board_count_start(void)
{
    start_count = read_retired_count();
}

/* Under -icount, QEMU's minstret counts nanoseconds. */
uint64_t cpu_count_stop(void)
{
    return (read_retired_count() - start_count) / NANOSECONDS_PER_INSTRUCTION;
}
