/* Reset, traps and semihosting on RV32, in machine mode. */

    .section .vectors, "ax"
    .global board_reset
board_reset:
    la sp, map_stack_end
    la t0, trap_entry
    csrw mtvec, t0
    j board_start

    .text
    .global board_restart
board_restart:
    csrw mie, zero
    j board_reset

    .balign 4
trap_entry:
    csrw mscratch, t0
    csrr t0, mcause
    bltz t0, 2f
    la t0, map_stack_start + 256 /* the stack is kept for a debugger, unless too little is left */
    bgeu sp, t0, 1f
    la sp, map_stack_end
1:  j cpu_report_fault
2:  csrr t0, mscratch
    j cpu_handle_interrupt

/* The debugger recognises the request by these three instructions, uncompressed and in one page. */
    .option norvc
    .balign 16
    .global cpu_semihost
cpu_semihost:
    slli zero, zero, 0x1f
    ebreak
    srai zero, zero, 7
    ret

/* Interrupts are still masked, so the only possible trap is the breakpoint. */
    .global cpu_try_semihost
cpu_try_semihost:
    mv t2, ra
    la t0, 1f
    csrrw t0, mtvec, t0
    jal cpu_semihost
    li a0, 1
    j 2f
    .balign 4
1:  li a0, 0
2:  csrw mtvec, t0
    jr t2
