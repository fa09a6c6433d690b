/** @file
 * Two locks for km_base_set_lock(). Any other, such as an RTOS mutex, is a km_lock of your own.
 * Each is declared only where the CPU and compiler can provide it. */
#ifndef KERNEL_MEM_LOCK_H
#define KERNEL_MEM_LOCK_H

#include <kernel_mem/base.h>

KM_BEGIN_C

#if KM_HAS_INTERRUPT_MASK
/** Returns a lock for one core. It masks interrupts, and on leaving restores the mask to what it
 * was, so it is safe in a handler or a critical section. Entering it from unprivileged code (on
 * RISC-V, from below machine mode) traps. It does not mask NMI, FIQ on 32-bit Arm, or a more
 * privileged world's interrupts.
 *
 * @cost    Constant.
 * @pointer Valid until the program ends. Allocators may share it.
 */
const km_lock *km_lock_interrupts(void);
#endif

#if KM_HAS_SPIN_LOCK
/** The state of a spin lock. It must lie in memory where the cores' atomic instructions work. Its
 * fields are private. */
typedef struct km_spin_lock {
    /** @privatesection */
    km_lock lock;
    uint32_t is_held;
} km_spin_lock;

/** Initialises `spin`, and returns a lock for several cores. The holder also masks its own
 * interrupts as km_lock_interrupts() does, so that handlers may use the lock; a waiting core does
 * not. Under an operating system it excludes threads, but not signal handlers. It is neither
 * recursive nor fair.
 *
 * @cost    Constant, plus the wait.
 * @pointer Valid as long as `spin`, which must not move.
 */
const km_lock *km_spin_lock_init(km_spin_lock *spin);
#endif

KM_END_C

#endif
