/* Each call that reads or changes an allocator takes its lock, never twice, and releases it. The
 * handle pool is tested in slots_concurrency.c. */
#include "interrupts.h"

#if KM_LOCKS
#include <kernel_mem/kernel_mem.h>

enum { MEMORY_BYTES = 2048 };

static test_mock_lock mock;

static void install_lock(km_base *base)
{
    km_base_set_lock(base, test_init_mock_lock(&mock, NULL, NULL));
}

#define EXPECT_LOCKS(...) \
    (mock.acquire_count = 0, (void)(__VA_ARGS__), EXPECT(mock.acquire_count != 0 && !mock.is_held))

#define EXPECT_INSPECTION_LOCKS(kind, self)                                       \
    EXPECT_LOCKS(km_##kind##_stats(self)), EXPECT_LOCKS(km_##kind##_check(self)), \
        EXPECT_LOCKS(km_##kind##_walk(self, test_ignore_block, NULL))

TEST(arena_calls_acquire_and_release_lock)
{
    km_arena *arena = km_arena_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
    install_lock(km_arena_base(arena));
    void *region = NULL;
    EXPECT_LOCKS(km_arena_adopt(arena, "other", test_memory(8), 8));
    EXPECT_LOCKS(region = km_arena_carve(arena, "own", 8));
    EXPECT_LOCKS(km_arena_carve(arena, "own", 8));
    EXPECT_LOCKS(km_arena_carve(arena, NULL, MEMORY_BYTES));
    EXPECT_LOCKS(km_arena_largest_free(arena, 8));
    EXPECT_LOCKS(km_arena_find(arena, "own"));
    EXPECT_LOCKS(km_arena_region(arena, 0));
    EXPECT_INSPECTION_LOCKS(arena, arena);
    EXPECT_LOCKS(km_arena_release(arena, region));
    EXPECT_LOCKS(km_arena_release(arena, region));
    EXPECT_LOCKS(km_arena_clear(arena));
}

TEST(heap_calls_acquire_and_release_lock)
{
    km_heap *heap = km_heap_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
    install_lock(km_heap_base(heap));
    void *block = NULL;
    EXPECT_LOCKS(km_heap_add_bank(heap, test_memory(512), 512, NULL));
    EXPECT_LOCKS(block = km_heap_alloc(heap, 8));
    EXPECT_LOCKS(km_heap_calloc(heap, 2, 8));
    EXPECT_LOCKS(km_heap_alloc(heap, MEMORY_BYTES));
    EXPECT_LOCKS(km_heap_alloc_aligned(heap, 8, 64));
    EXPECT_LOCKS(km_heap_alloc_in(heap, 8, 1, KM_MEMORY_DMA));
    EXPECT_LOCKS(km_heap_size(heap, block));
    EXPECT_LOCKS(block = km_heap_realloc(heap, block, 200));
    EXPECT_LOCKS(km_heap_realloc(heap, block, MEMORY_BYTES));
    EXPECT_LOCKS(km_heap_free(heap, block));
    EXPECT_LOCKS(km_heap_free(heap, block));
    EXPECT_LOCKS(km_heap_largest_free(heap));
    EXPECT_LOCKS(km_heap_free_bytes(heap, KM_MEMORY_ANY));
    EXPECT_LOCKS(km_heap_reset_peak(heap));
    EXPECT_INSPECTION_LOCKS(heap, heap);
    EXPECT_LOCKS(km_heap_clear(heap));
}

TEST(reloc_calls_acquire_and_release_lock)
{
    km_reloc *heap = km_reloc_init(test_memory(MEMORY_BYTES), MEMORY_BYTES, 8);
    install_lock(km_reloc_base(heap));
    const km_reloc_options options = {.tag = 1, .is_purgeable = true, .is_trackable = true};
    km_handle plain_block, extended_block;
    km_tracked pointer;
    EXPECT_LOCKS(plain_block = km_reloc_alloc(heap, 8));
    EXPECT_LOCKS(extended_block = km_reloc_alloc_with(heap, 8, &options));
    EXPECT_LOCKS(km_reloc_alloc_aligned(heap, 8, 64));
    EXPECT_LOCKS(km_reloc_alloc_compacting(heap, MEMORY_BYTES));
    EXPECT_LOCKS(km_reloc_get(heap, plain_block));
    EXPECT_LOCKS(km_reloc_size(heap, plain_block));
    EXPECT_LOCKS(km_reloc_pin(heap, plain_block));
    EXPECT_LOCKS(km_reloc_is_pinned(heap, plain_block));
    EXPECT_LOCKS(km_reloc_unpin(heap, plain_block));
    EXPECT_LOCKS(km_reloc_unpin(heap, plain_block));
    EXPECT_LOCKS(km_reloc_resize(heap, plain_block, 200));
    EXPECT_LOCKS(km_reloc_resize_compacting(heap, plain_block, MEMORY_BYTES));
    EXPECT_LOCKS(km_tracked_init(heap, &pointer, extended_block));
    EXPECT_LOCKS(km_reloc_touch(heap, extended_block));
    EXPECT_LOCKS(km_tracked_point(heap, &pointer, extended_block, 0));
    EXPECT_LOCKS(km_tracked_target(heap, &pointer));
    EXPECT_LOCKS(km_tracked_copy(heap, &pointer, &pointer));
    EXPECT_LOCKS(km_reloc_compact(heap, 500));
    EXPECT_LOCKS(km_reloc_compact_all(heap));
    EXPECT_LOCKS(km_tracked_release(heap, &pointer));
    EXPECT_LOCKS(km_reloc_tag_bytes(heap, 1));
    EXPECT_LOCKS(km_reloc_largest_free(heap));
    EXPECT_LOCKS(km_reloc_available(heap));
    EXPECT_LOCKS(km_reloc_details(heap));
    EXPECT_LOCKS(km_reloc_is_settled(heap));
    EXPECT_INSPECTION_LOCKS(reloc, heap);
    const void *address = km_reloc_get(heap, extended_block);
    EXPECT_LOCKS(km_reloc_find_handle(heap, address));
    EXPECT_LOCKS(km_reloc_get_tag(heap, extended_block));
    EXPECT_LOCKS(km_reloc_is_purgeable(heap, extended_block));
    EXPECT_LOCKS(km_reloc_set_purgeable(heap, extended_block, false));
    EXPECT_LOCKS(km_reloc_set_tag(heap, extended_block, 1));
    EXPECT_LOCKS(km_reloc_set_fixed(heap, extended_block, false));
    EXPECT_LOCKS(km_reloc_set_reserve(heap, 0));
    EXPECT_LOCKS(km_reloc_set_purge_callback(heap, NULL));
    EXPECT_LOCKS(km_reloc_touch_address(heap, NULL));
    EXPECT_LOCKS(km_reloc_resize_budgeted_compacting(heap, plain_block, MEMORY_BYTES, 500));
    EXPECT_LOCKS(km_reloc_alloc_budgeted_compacting(heap, MEMORY_BYTES, NULL, 500));
    EXPECT_LOCKS(km_reloc_move_beside_fixed_compacting(heap, extended_block));
    EXPECT_LOCKS(km_reloc_purge(heap, 1));
    EXPECT_LOCKS(km_reloc_free_tags(heap, 2, 3));
    EXPECT_LOCKS(km_reloc_free_tag(heap, 1));
    EXPECT_LOCKS(km_reloc_free(heap, plain_block));
    EXPECT_LOCKS(km_reloc_free(heap, plain_block));
    EXPECT_LOCKS(km_reloc_clear(heap));
    if (!KM_HANDLES_64)
        EXPECT_LOCKS(km_reloc_revive(heap));
}

TEST(stack_calls_acquire_and_release_lock)
{
    km_stack *stack = km_stack_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
    install_lock(km_stack_base(stack));
    km_marker marker;
    EXPECT_LOCKS(marker = km_stack_mark(stack));
    EXPECT_LOCKS(km_stack_alloc(stack, 8));
    EXPECT_LOCKS(km_stack_alloc_aligned(stack, 8, 64));
    EXPECT_LOCKS(km_stack_alloc(stack, MEMORY_BYTES));
    EXPECT_LOCKS(km_stack_largest_free(stack));
    EXPECT_INSPECTION_LOCKS(stack, stack);
    EXPECT_LOCKS(km_stack_rollback(stack, marker));
    EXPECT_LOCKS(km_stack_clear(stack));

    km_double_stack *double_stack = km_double_stack_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
    install_lock(km_double_stack_base(double_stack));
    for (int side_index = 0; side_index < 2; side_index++) {
        const km_side side = side_index == 0 ? KM_SIDE_LOW : KM_SIDE_HIGH;
        EXPECT_LOCKS(marker = km_double_stack_mark(double_stack, side));
        EXPECT_LOCKS(km_double_stack_alloc(double_stack, side, 8));
        EXPECT_LOCKS(km_double_stack_alloc_aligned(double_stack, side, 8, 64));
        EXPECT_LOCKS(km_double_stack_largest_free(double_stack));
        EXPECT_INSPECTION_LOCKS(double_stack, double_stack);
        EXPECT_LOCKS(km_double_stack_rollback(double_stack, side, marker));
        EXPECT_LOCKS(km_double_stack_clear(double_stack, side));
    }
}

TEST(frame_calls_acquire_and_release_lock)
{
    km_frame *frame = km_frame_init(test_memory(MEMORY_BYTES), MEMORY_BYTES, 2);
    install_lock(km_frame_base(frame));
    EXPECT_LOCKS(km_frame_alloc(frame, 8));
    EXPECT_LOCKS(km_frame_alloc_aligned(frame, 8, 64));
    EXPECT_LOCKS(km_frame_alloc(frame, MEMORY_BYTES));
    EXPECT_LOCKS(km_frame_largest_free(frame));
    EXPECT_LOCKS(km_frame_busiest(frame));
    EXPECT_INSPECTION_LOCKS(frame, frame);
    EXPECT_LOCKS(km_frame_advance(frame));
    EXPECT_LOCKS(km_frame_clear(frame));
}

TEST(pool_and_aligned_calls_acquire_and_release_lock)
{
    km_pool *pool = km_pool_init(test_memory(MEMORY_BYTES), MEMORY_BYTES, 200, NULL);
    km_aligned *aligned =
        km_aligned_init(test_memory(KM_ALIGNED_BYTES), KM_ALIGNED_BYTES, km_pool_allocator(pool));
    install_lock(km_pool_base(pool));
    install_lock(km_aligned_base(aligned));
    void *block = NULL;
    EXPECT_LOCKS(block = km_aligned_alloc(aligned, 8, 64));
    EXPECT_LOCKS(km_aligned_stats(aligned));
    EXPECT_LOCKS(km_aligned_free(aligned, block));
    EXPECT_LOCKS(km_aligned_free(aligned, block));
    EXPECT_LOCKS(block = km_pool_alloc(pool));
    EXPECT_LOCKS(km_pool_is_live(pool, block));
    EXPECT_INSPECTION_LOCKS(pool, pool);
    EXPECT_LOCKS(km_pool_free(pool, block));
    EXPECT_LOCKS(km_pool_free(pool, block));
    EXPECT_LOCKS(km_pool_clear(pool));
    EXPECT_LOCKS(km_pool_destroy(pool));
}
#else
TEST(calls_acquire_and_release_lock)
{
    test_skip("needs LOCKS=1");
}
#endif
