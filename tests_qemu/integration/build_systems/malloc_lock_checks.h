/* The checks that the tests of interrupt_lock.c and pico_lock.c share. */
#ifndef MALLOC_LOCK_CHECKS_H
#define MALLOC_LOCK_CHECKS_H

#include "interrupts.h"
#include <km_malloc.h>
#include <stdlib.h>

static void *volatile thread_block, *volatile handler_block;

static void allocate_in_thread(void *context)
{
    (void)context;
    thread_block = malloc(40);
    free(thread_block);
    thread_block = malloc(40);
}

static void allocate_in_handler(void *context)
{
    (void)context;
    handler_block = malloc(40);
}

/* The heap is not empty, because newlib allocates the buffer of stdout. */
static void save_used_bytes(void *used_bytes)
{
    *(size_t *)used_bytes = km_heap_stats(km_malloc_heap()).used;
}

static void verify_heap(void *used_bytes)
{
    EXPECT(thread_block && handler_block && thread_block != handler_block);
    EXPECT_OK(km_heap_free(km_malloc_heap(), thread_block));
    EXPECT_OK(km_heap_free(km_malloc_heap(), handler_block));
    EXPECT_OK(km_heap_check(km_malloc_heap()));
    EXPECT_EQ(km_heap_stats(km_malloc_heap()).used, *(size_t *)used_bytes);
}

/* Interrupts malloc and free at every instruction, with a handler that allocates too. */
static inline void sweep_malloc(void)
{
    size_t used_bytes;
    const test_sweep sweep = {save_used_bytes, allocate_in_thread, allocate_in_handler, verify_heap,
                              &used_bytes};
    EXPECT_LT(20, test_interrupt_everywhere(&sweep));
}

/* Checks that interrupts stay masked until the outermost `release_lock`, which restores their
 * state. */
static inline void expect_lock_nests(void (*acquire_lock)(void), void (*release_lock)(void))
{
    const uintptr_t enabled = km_interrupts_mask();
    const uintptr_t masked = km_interrupts_mask();
    EXPECT_NE(enabled, masked);
    const uintptr_t initial_states[] = {masked, enabled};
    for (size_t index = 0; index < 2; index++) {
        km_interrupts_restore(initial_states[index]);
        acquire_lock();
        acquire_lock();
        release_lock();
        EXPECT_EQ(km_interrupts_mask(), masked);
        release_lock();
        EXPECT_EQ(km_interrupts_mask(), initial_states[index]);
    }
    km_interrupts_restore(enabled);
}

#endif
