/* Faults, the stack's check and the instruction counter on an ARM7TDMI. */
#include "cpu.h"

#define COUNTER (*(volatile uint32_t *)BOARD_COUNTER_ADDRESS)

enum { UNDEFINED = 1, SOFTWARE_INTERRUPT, PREFETCH_ABORT, DATA_ABORT };
enum { WAS_THUMB = 1 << 5 };

_Noreturn void cpu_report_fault(uint32_t vector, uintptr_t link_register, uint32_t status);

void cpu_start(void) {}

/* This CPU cannot guard memory, so an overflow is found only at exit. */
__attribute__((destructor)) static void check_stack(void)
{
    if (board_stack_peak() == board_stack_size())
        board_fault(STACK_OVERFLOW, NULL, NULL);
}

static _Noreturn void report_fault_at(const char *cause, uintptr_t pc)
{
    board_fault(cause, &pc, NULL);
}

/* How far the link register is past the instruction depends on the exception. */
void cpu_report_fault(uint32_t vector, uintptr_t link_register, uint32_t status)
{
    const uintptr_t previous_pc = link_register - (status & WAS_THUMB ? 2 : 4);
    if (vector == UNDEFINED)
        report_fault_at("undefined instruction", previous_pc);
    if (vector == PREFETCH_ABORT)
        report_fault_at("jump to memory that cannot be run", link_register - 4);
    if (vector == DATA_ABORT)
        report_fault_at("bus error", link_register - 8);
    report_fault_at("unexpected exception",
                    vector == SOFTWARE_INTERRUPT ? previous_pc : link_register - 4);
}

static uint32_t start_count;

void board_count_start(void)
{
    start_count = COUNTER;
}

/* The counter has 32 bits: at 24 MHz, that is 699 million instructions. */
uint64_t cpu_count_stop(void)
{
    return cpu_convert_ticks_to_instructions(COUNTER - start_count);
}
