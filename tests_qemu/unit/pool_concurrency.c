/* Pools that are shared with an interrupt handler or a second core. */
#include "concurrency_fixture.h"

/* ---- Interrupts ---- */

static void init_pool(size_t block_count, const km_pool_options *options)
{
    fixture.pool = km_pool_init(fixture.memory + MEMORY_BYTES,
                                KM_POOL_BYTES(block_count, BLOCK_SIZE), BLOCK_SIZE, options);
    test_set_lock(km_pool_base(fixture.pool), fixture.lock);
    fixture.old_blocks[MAIN_CONTEXT] = km_pool_alloc(fixture.pool),
    fixture.old_blocks[HANDLER_CONTEXT] = km_pool_alloc(fixture.pool);
}

static void prepare_pool(void *unused)
{
    (void)unused;
    init_pool(4, NULL);
}

static void prepare_growing_pool(void *unused)
{
    prepare_stack(unused);
    const km_allocator parent = km_double_stack_allocator(fixture.stack, KM_SIDE_HIGH);
    init_pool(0, &(km_pool_options){.is_zeroed = true, .parent = parent, .chunk_blocks = 2});
}

static void replace_block(int context)
{
    fill_and_store_block(context, km_pool_alloc(fixture.pool));
    EXPECT_OK(km_pool_free(fixture.pool, fixture.old_blocks[context]));
}

static void replace_in_main(void *unused)
{
    (void)unused;
    replace_block(MAIN_CONTEXT);
}

static void replace_in_handler(void *unused)
{
    (void)unused;
    replace_block(HANDLER_CONTEXT);
    EXPECT_OK(km_pool_check(fixture.pool));
}

static void verify_pool(void *unused)
{
    (void)unused;
    expect_both_blocks_intact();
    EXPECT_EQ(km_pool_count(fixture.pool), 2);
    EXPECT_OK(km_pool_check(fixture.pool));
}

static const test_sweep pool_sweep = {prepare_pool, replace_in_main, replace_in_handler,
                                      verify_pool, NULL};

TEST(pool_is_interrupt_safe_with_lock)
{
    run_interrupt_sweep(&pool_sweep, test_get_interrupt_lock());
}

TEST(pool_is_corrupted_by_interrupt_without_lock)
{
    run_interrupt_sweep(&pool_sweep, NULL);
}

static const test_sweep growing_pool_sweep = {prepare_growing_pool, replace_in_main,
                                              replace_in_handler, verify_pool, NULL};

TEST(growing_pool_is_interrupt_safe_with_lock)
{
    run_interrupt_sweep(&growing_pool_sweep, test_get_interrupt_lock());
}

TEST(growing_pool_is_corrupted_by_interrupt_without_lock)
{
    run_interrupt_sweep(&growing_pool_sweep, NULL);
}

static void clear_pool(void *unused)
{
    (void)unused;
    EXPECT_OK(km_pool_clear(fixture.pool));
}

static void allocate_and_free(void *unused)
{
    (void)unused;
    fill_and_store_block(HANDLER_CONTEXT, km_pool_alloc(fixture.pool));
    EXPECT_OK(km_pool_check(fixture.pool));
    EXPECT_OK(km_pool_free(fixture.pool, fixture.new_blocks[HANDLER_CONTEXT]));
}

static void verify_empty_pool(void *unused)
{
    (void)unused;
    EXPECT_EQ(km_pool_count(fixture.pool), 0);
    EXPECT_OK(km_pool_check(fixture.pool));
}

static const test_sweep pool_clear_sweep = {prepare_growing_pool, clear_pool, allocate_and_free,
                                            verify_empty_pool, NULL};

TEST(pool_clear_is_interrupt_safe_with_lock)
{
    run_interrupt_sweep(&pool_clear_sweep, test_get_interrupt_lock());
}

TEST(pool_clear_is_corrupted_by_interrupt_without_lock)
{
    run_interrupt_sweep(&pool_clear_sweep, NULL);
}

/* ---- Lock hold time ---- */

/* The timed lock fails the test if it is nested, as it would be if a parent or a hook were called
 * with it held. */
static uint32_t measure_max_lock_time(size_t size, char *memory, size_t bytes)
{
    uint32_t max_instructions = 0;
    const km_lock *lock = test_timed_lock(&max_instructions);
    km_frame *frame = km_frame_init(memory, bytes, 1);
    test_set_lock(km_frame_base(frame), lock);
    km_stack *stack = km_stack_init(km_frame_alloc(frame, bytes - 200), bytes - 200);
    test_set_lock(km_stack_base(stack), lock);
    const km_pool_options options = {
        .is_zeroed = true, .parent = km_stack_allocator(stack), .chunk_blocks = 1};
    km_pool *pool = km_pool_init(km_stack_alloc(stack, KM_POOL_BYTES(0, 0)), KM_POOL_BYTES(0, 0),
                                 size, &options);
    test_set_lock(km_pool_base(pool), lock);
    EXPECT_OK(km_pool_free(pool, km_pool_alloc(pool)));
    EXPECT(km_pool_alloc(pool));
    EXPECT_OK(km_pool_destroy(pool));
    EXPECT(km_stack_alloc(stack, size));
    EXPECT_OK(km_stack_clear(stack));
    EXPECT_OK(km_frame_advance(frame));
    return max_instructions;
}

TEST(lock_hold_time_is_independent_of_block_size)
{
    char *memory = test_memory(5000);
    const uint32_t small_block_time = measure_max_lock_time(32, memory, 1000);
    EXPECT_LE(measure_max_lock_time(4000, memory, 5000), small_block_time + 8);
}

/* ---- Two cores ---- */

static void allocate_and_free_repeatedly(km_side side)
{
    const km_allocator side_allocator = km_double_stack_allocator(fixture.stack, side);
    for (uint32_t iteration = 0; iteration < 20000; iteration++) {
        void *pool_block = km_pool_alloc(fixture.pool);
        void *stack_block = km_allocator_alloc(side_allocator, BLOCK_SIZE, 1);
        EXPECT(pool_block && stack_block);
        test_fill(pool_block, BLOCK_SIZE, 2 * iteration + side);
        EXPECT_OK(km_allocator_free(side_allocator, stack_block, BLOCK_SIZE));
        EXPECT(test_holds(pool_block, BLOCK_SIZE, 2 * iteration + side));
        EXPECT_OK(km_pool_free(fixture.pool, pool_block));
    }
}

static void run_first_core(void *unused)
{
    (void)unused;
    allocate_and_free_repeatedly(KM_SIDE_LOW);
}

static void run_second_core(void *unused)
{
    (void)unused;
    allocate_and_free_repeatedly(KM_SIDE_HIGH);
}

static void run_race(void)
{
    prepare_stack(NULL);
    prepare_pool(NULL);
    test_race(run_first_core, run_second_core, NULL);
    EXPECT_EQ(km_pool_count(fixture.pool), 2);
    EXPECT_OK(km_pool_check(fixture.pool));
    EXPECT_EQ(km_double_stack_stats(fixture.stack).used, STACK_BLOCK_BYTES);
}

TEST(pool_and_double_stack_are_multicore_safe_with_lock)
{
    fixture.lock = test_get_spin_lock();
    fixture.memory = test_memory(2 * MEMORY_BYTES);
    run_race();
}

/* A loaded host may run the threads in turn, so the race is repeated until they overlap. */
TEST(pool_is_corrupted_by_two_cores_without_lock)
{
    if (KM_ASAN)
        test_skip("AddressSanitizer would abort the image at the corruption");
    fixture.lock = NULL;
    fixture.memory = test_memory(2 * MEMORY_BYTES);
    test_must_fail();
    for (int attempt = 0; attempt < 500; attempt++)
        run_race();
}
