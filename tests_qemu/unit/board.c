#include "board.h"
#include "test.h"
#include <errno.h>
#include <stdlib.h>

static volatile uint32_t initialised = 0x12345678;
static volatile uint32_t zeroed[8];

TEST(data_is_copied_from_flash_and_bss_is_zero)
{
    EXPECT_EQ(initialised, 0x12345678);
    for (size_t i = 0; i < 8; i++)
        EXPECT_EQ(zeroed[i], 0);
}

TEST(errno_overlaps_neither_data_nor_bss)
{
    errno = 0;
    EXPECT_NE(strtoul("99999999999999999999999", NULL, 10), 0);
    EXPECT_EQ(errno, ERANGE);
    data_is_copied_from_flash_and_bss_is_zero();
}

static void require_counter(void)
{
    if (!BOARD_COUNTS || (!board_has_host() && !board_can_count()))
        test_skip("this board does not count instructions");
    EXPECT(board_can_count());
}

#define EXPECT_COUNTS_NOPS(count)                         \
    do {                                                  \
        board_count_start();                              \
        __asm__ volatile(".rept " #count "\nnop\n.endr"); \
        EXPECT_EQ(board_count_stop(), count);             \
    } while (0)

TEST(instruction_counts_are_exact)
{
    require_counter();
    EXPECT_COUNTS_NOPS(0);
    EXPECT_COUNTS_NOPS(1);
    EXPECT_COUNTS_NOPS(2);
    EXPECT_COUNTS_NOPS(3);
    EXPECT_COUNTS_NOPS(4);
    EXPECT_COUNTS_NOPS(19);
}

static volatile uint32_t remaining_iterations;

__attribute__((noinline)) static uint64_t measure_loop(uint32_t iteration_count)
{
    remaining_iterations = iteration_count;
    board_count_start();
#pragma GCC unroll 1
    while (remaining_iterations != 0)
        remaining_iterations = remaining_iterations - 1;
    const uint64_t count = board_count_stop();
    remaining_iterations = 0;
    return count;
}

TEST(instruction_counts_stay_exact_when_the_timer_wraps)
{
    require_counter();
    const uint64_t single_iteration_cost = measure_loop(1),
                   cost_per_iteration = measure_loop(2) - single_iteration_cost;
    EXPECT_EQ(measure_loop(2000001), single_iteration_cost + 2000000 * cost_per_iteration);
}

__attribute__((noinline)) static void use_stack(size_t bytes)
{
    volatile char *buffer = __builtin_alloca(bytes);
    for (size_t i = 0; i < bytes; i++)
        buffer[i] = 0;
}

TEST(stack_peak_follows_the_deepest_call)
{
    const size_t depth_bytes = board_stack_peak() + 512;
    use_stack(depth_bytes);
    EXPECT_LE(depth_bytes, board_stack_peak());
    EXPECT_LT(board_stack_peak(), board_stack_size());
}
