/* The control registers of an RV32 core that the boards and the test harness use. */
#ifndef RISCV_H
#define RISCV_H

#include <stdint.h>

#define CSR_READ(name, variable) __asm__ volatile("csrr %0, " #name : "=r"(variable))
#define CSR_WRITE(name, value) __asm__ volatile("csrw " #name ", %0" : : "r"(value) : "memory")
#define CSR_SET(name, bits) __asm__ volatile("csrs " #name ", %0" : : "r"(bits) : "memory")

enum { INTERRUPTS_ENABLED = 1 << 3, TIMER_ENABLED = 1 << 7 };

/* Entered for every interrupt. Unless the image defines it, an interrupt is a fault. */
void cpu_handle_interrupt(void);

#endif
