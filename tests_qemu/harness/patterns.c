/* The board-independent functions of test.h, which the fuzzer also links. */
#include "test.h"

static uint8_t generate_pattern_byte(uint32_t *state)
{
    *state = *state * UINT32_C(1664525) + UINT32_C(1013904223);
    return (uint8_t)(*state >> 24);
}

static uint32_t get_initial_state(uint32_t seed)
{
    return seed * UINT32_C(2654435761);
}

void test_fill(void *block, size_t bytes, uint32_t seed)
{
    uint32_t state = get_initial_state(seed);
    for (size_t offset = 0; offset < bytes; offset++)
        ((uint8_t *)block)[offset] = generate_pattern_byte(&state);
}

bool test_holds(const void *block, size_t bytes, uint32_t seed)
{
    uint32_t state = get_initial_state(seed);
    for (size_t offset = 0; offset < bytes; offset++) {
        if (((const uint8_t *)block)[offset] != generate_pattern_byte(&state))
            return false;
    }
    return true;
}

static void record_misuse(km_status status, uintptr_t subject, void *context)
{
    test_misuse_log *misuse = context;
    *misuse = (test_misuse_log){misuse->calls + 1, status, subject};
}

void test_watch_misuse(km_base *base, test_misuse_log *misuse)
{
    *misuse = (test_misuse_log){0, KM_OK, 0};
    km_base_set_hook(base, record_misuse, misuse);
}

void test_accumulate_block(const km_block *block, void *context)
{
    test_walk_totals *totals = context;
    totals->handle_count += block->handle != 0;
    if (block->is_live) {
        totals->live_count++;
        totals->live_bytes += block->size;
        totals->last_live = *block;
    } else {
        totals->free_bytes += block->size;
    }
}

void test_ignore_block(const km_block *block, void *context)
{
    (void)block, (void)context;
}

void test_expect_no_block(const km_block *block, void *context)
{
    (void)context;
    EXPECT_SAME(block, NULL);
}
