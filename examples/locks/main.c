/* Shares a heap with interrupt handlers, and another with a second core. */
#include "board.h"
#include <kernel_mem/heap.h>
#include <kernel_mem/lock.h>
#include <stdio.h>

#if KM_LOCKS && KM_HAS_INTERRUPT_MASK && KM_HAS_SPIN_LOCK
static km_heap *create_heap(const char *name)
{
    return km_heap_init(km_arena_carve(board_arena(), name, 1024), 1024);
}

int main(void)
{
    km_heap *packets = create_heap("packets"), *messages = create_heap("messages");

    km_base_set_lock(km_heap_base(packets), km_lock_interrupts());

    static km_spin_lock spin;
    km_base_set_lock(km_heap_base(messages), km_spin_lock_init(&spin));

    return km_heap_alloc(packets, 64) && km_heap_alloc(messages, 64) ? 0 : 1;
}
#else
int main(void)
{
    puts("it needs LOCKS=1, and a CPU with both interrupts and atomic instructions");
    return BOARD_EXIT_SKIPPED;
}
#endif
