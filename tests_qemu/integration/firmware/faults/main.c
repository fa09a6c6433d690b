/* Fails in the way that its argument names. */
#include "board.h"
#include <kernel_mem/bytes.h>
#include <kernel_mem/lock.h>
#include <stdio.h>
#include <string.h>

static volatile uintptr_t unmapped_address = 0xE1000000;

__attribute__((noinline)) void write_unmapped_address(void)
{
    *(volatile uint32_t *)unmapped_address = 1;
}

__attribute__((noinline)) void run_undefined(void)
{
#ifdef __riscv
    __asm__ volatile("unimp");
#else
    __asm__ volatile(".inst 0xDE00");
#endif
}

__attribute__((noinline)) static void use_stack(size_t bytes)
{
    volatile char *buffer = __builtin_alloca(bytes);
    while (bytes != 0)
        buffer[--bytes] = 0;
}

/* Exhausts the arena, then fills the stack. */
static bool check_arena_after_filling_stack(void)
{
    const size_t bytes = km_arena_largest_free(board_arena(), 1);
    unsigned char *memory = km_arena_carve(board_arena(), "all", bytes);
    km_bytes_fill(memory, 0xEE, bytes);
    use_stack(board_stack_size() - 192);
    for (size_t i = 0; i < bytes; i++) {
        if (memory[i] != 0xEE)
            return false;
    }
    return km_arena_check(board_arena()) == KM_OK && board_stack_peak() > board_stack_size() - 192;
}

#if defined(__arm__) && !defined(__ARM_ARCH_PROFILE)
/* With interrupts masked, so that the mask bit alone does not show the lack of privilege. */
__attribute__((target("arm"), noinline)) static void enter_user_mode(void)
{
    __asm__ volatile("msr cpsr_c, #0x90" : : : "memory");
}
#endif

/* With privilege first, as the control case. RISC-V's CPU traps the mask instruction itself. */
static void lock_without_privilege(void)
{
    const km_lock *lock = km_lock_interrupts();
    lock->leave(lock->context, lock->enter(lock->context));
    puts("locked with privilege");
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
    *(volatile uint32_t *)0xE000ED94 = 0; /* MPU_CTRL: the board's map is for privileged code */
    __asm__ volatile("dsb\n\tmsr control, %0\n\tisb" : : "r"(1) : "memory");
#elif defined(__arm__)
    enter_user_mode();
#endif
    (void)lock->enter(lock->context);
}

int main(void)
{
    char mode[16];
    board_arguments(mode, sizeof mode);
    if (strcmp(mode, "write") == 0)
        write_unmapped_address();
    if (strcmp(mode, "undefined") == 0)
        run_undefined();
    if (strcmp(mode, "overflow") == 0)
        use_stack(board_stack_size() + 1024);
    if (strcmp(mode, "fill") == 0)
        return !check_arena_after_filling_stack();
    if (strcmp(mode, "unprivileged") == 0)
        lock_without_privilege();
    while (strcmp(mode, "hang") == 0)
        unmapped_address = 0;
    printf("no newline");
    return strcmp(mode, "exit") == 0 ? 42 : 0;
}
