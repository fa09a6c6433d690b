/* Bare-metal AArch64, for QEMU's virt machine: exits with 0 if both locks mask interrupts. */
#include <kernel_mem/lock.h>

enum { IRQ_AND_FIQ_MASKED = 0xC0 };

static uintptr_t get_mask(void)
{
    uintptr_t daif;
    __asm__ volatile("mrs %0, daif" : "=r"(daif) : : "memory");
    return daif & IRQ_AND_FIQ_MASKED;
}

static bool check_mask_and_restore(const km_lock *lock)
{
    const uintptr_t mask_before = get_mask();
    const uintptr_t state = lock->enter(lock->context);
    const bool was_masked = get_mask() == IRQ_AND_FIQ_MASKED;
    lock->leave(lock->context, state);
    return was_masked && get_mask() == mask_before;
}

static void exit_with_status(uintptr_t status)
{
    const uintptr_t application_exit = 0x20026, arguments[] = {application_exit, status};
    __asm__ volatile("mov x0, #0x18\n\tmov x1, %0\n\thlt #0xF000"
                     :
                     : "r"(arguments)
                     : "x0", "x1", "memory");
}

__attribute__((used)) static void check_locks(void)
{
    km_spin_lock spin;
    const km_lock *spin_lock = km_spin_lock_init(&spin);
    const bool keeps_mask = check_mask_and_restore(spin_lock); /* Reset leaves them masked. */
    __asm__ volatile("msr daifclr, #3" : : : "memory");
    exit_with_status(!(keeps_mask && get_mask() == 0 && check_mask_and_restore(spin_lock) &&
                       check_mask_and_restore(km_lock_interrupts())));
}

__attribute__((naked)) void reset(void)
{
    __asm__("mov x0, #0x41000000\n\tmov sp, x0\n\tb check_locks");
}
