/* The events that stacks, frame allocators, pools and heaps send to a km_listener. */
#include "test.h"
#include <kernel_mem/kernel_mem.h>

#if KM_RECORDING
enum { MEMORY_BYTES = 600 };

static struct {
    km_listener listener;
    unsigned event_count;
    km_event event;
    uintptr_t block;
    size_t size;
    uintptr_t detail;
    size_t attributes; /* from the KM_EVENT_ATTRIBUTES before the latest event */
} latest;

static void record_event(km_listener *self, km_event event, uintptr_t block, size_t size,
                         uintptr_t detail)
{
    (void)self;
    if (event >= KM_EVENT_BANK) /* tools/tests/test_fidelity.py replays these */
        return;
    latest.attributes = latest.event == KM_EVENT_ATTRIBUTES ? latest.size : 0;
    latest.event_count += event != KM_EVENT_ATTRIBUTES;
    latest.event = event, latest.block = block, latest.size = size, latest.detail = detail;
}

static void attach_listener(km_base *base)
{
    latest.listener.notice = record_event;
    latest.event_count = 0;
    base->listener = &latest.listener;
}

static void *expect_alloc(void *block, size_t size)
{
    EXPECT_EQ(latest.event_count--, 1);
    EXPECT(latest.event == KM_EVENT_ALLOC && latest.block == (uintptr_t)block &&
           latest.size == size);
    return block;
}

static void expect_free_range(const void *inside, const void *outside)
{
    EXPECT_EQ(latest.event_count--, 1);
    EXPECT_EQ(latest.event, KM_EVENT_FREE_RANGE);
    EXPECT_LT((uintptr_t)inside - latest.block, latest.size);
    EXPECT_LE(latest.size, (uintptr_t)outside - latest.block);
}

TEST(stack_records_requests_failures_and_rollbacks)
{
    km_stack *stack = km_stack_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
    attach_listener(km_stack_base(stack));
    const void *live_block = expect_alloc(km_stack_alloc(stack, 13), 13);
    const km_marker marker = km_stack_mark(stack);
    const void *freed_block = expect_alloc(km_stack_alloc(stack, 5), 5);
    EXPECT(!expect_alloc(km_stack_alloc(stack, MEMORY_BYTES), MEMORY_BYTES));
    EXPECT_OK(km_stack_rollback(stack, marker));
    expect_free_range(freed_block, live_block);
}

TEST(frame_allocator_records_the_frame_that_it_releases)
{
    km_frame *frame = km_frame_init(test_memory(MEMORY_BYTES), MEMORY_BYTES, 2);
    attach_listener(km_frame_base(frame));
    const void *freed_block = expect_alloc(km_frame_alloc(frame, 5), 5);
    EXPECT_OK(km_frame_advance(frame));
    const void *live_block = expect_alloc(km_frame_alloc(frame, 7), 7);
    EXPECT_OK(km_frame_advance(frame));
    expect_free_range(freed_block, live_block);
}

TEST(pool_records_requests_failures_frees_and_clears)
{
    km_pool *pool = km_pool_init(test_memory(MEMORY_BYTES), MEMORY_BYTES, 100, NULL);
    attach_listener(km_pool_base(pool));
    const void *cleared = expect_alloc(km_pool_alloc(pool), 100);
    void *freed = expect_alloc(km_pool_alloc(pool), 100);
    while (expect_alloc(km_pool_alloc(pool), 100)) {
    }
    EXPECT_OK(km_pool_free(pool, freed));
    EXPECT(latest.event_count-- == 1 && latest.event == KM_EVENT_FREE &&
           latest.block == (uintptr_t)freed);
    EXPECT_OK(km_pool_clear(pool));
    expect_free_range(cleared, pool);
}

static void expect_event(km_event event, uintptr_t block, size_t size, uintptr_t detail)
{
    EXPECT_EQ(latest.event_count--, 1);
    EXPECT_EQ(latest.event, event);
    EXPECT(latest.block == block && latest.size == size && latest.detail == detail);
}

TEST(heap_records_requests_failures_resizes_frees_and_clears)
{
    km_heap *heap = km_heap_init(test_memory(2048), 2048);
    attach_listener(km_heap_base(heap));
    void *block = expect_alloc(km_heap_alloc(heap, 13), 13);
    const void *aligned = km_heap_alloc_aligned(heap, 9, 64);
    expect_event(KM_EVENT_ALLOC, (uintptr_t)aligned, 9, 64);
    EXPECT(!expect_alloc(km_heap_alloc(heap, 2048), 2048));
    const uintptr_t old_address = (uintptr_t)block;
    block = km_heap_realloc(heap, block, 300);
    expect_event(KM_EVENT_RESIZE, old_address, 300, (uintptr_t)block);
    EXPECT(!km_heap_realloc(heap, block, 2048));
    expect_event(KM_EVENT_RESIZE, (uintptr_t)block, 2048, 0);
    EXPECT_OK(km_heap_free(heap, block));
    expect_event(KM_EVENT_FREE, (uintptr_t)block, 0, 0);
    km_heap_clear(heap);
    expect_free_range(aligned, heap);
}

TEST(relocatable_heap_records_each_call_that_changes_it)
{
    km_reloc *heap = km_reloc_init(test_memory(2048), 2048, 4);
    attach_listener(km_reloc_base(heap));
    const km_handle gap = km_reloc_alloc(heap, 500);
    expect_event(KM_EVENT_ALLOC, km_reloc_get_id(gap.bits), 500, 0);
    const km_handle block = km_reloc_alloc_aligned_compacting(heap, 9, 64);
    const uint32_t block_id = km_reloc_get_id(block.bits);
    expect_event(KM_EVENT_ALLOC, block_id, 9, 64);
    EXPECT_EQ(latest.attributes, KM_ATTRIBUTE_COMPACTING);
    EXPECT_OK(km_reloc_resize(heap, block, 20));
    expect_event(KM_EVENT_RESIZE, block_id, 20, block_id);
    EXPECT_EQ(km_reloc_resize(heap, block, 2048), KM_FULL);
    expect_event(KM_EVENT_RESIZE, block_id, 2048, 0);
    EXPECT(km_reloc_pin(heap, block));
    expect_event(KM_EVENT_PIN, block_id, 0, 0);
    EXPECT_OK(km_reloc_unpin(heap, block));
    expect_event(KM_EVENT_UNPIN, block_id, 0, 0);
    EXPECT_OK(km_reloc_free(heap, gap));
    expect_event(KM_EVENT_FREE, km_reloc_get_id(gap.bits), 0, 0);
    expect_event(KM_EVENT_COMPACT, 0, 700, km_reloc_compact(heap, 700));
    expect_event(KM_EVENT_COMPACT, 0, SIZE_MAX, km_reloc_compact_all(heap));
    const km_handle fixed =
        km_reloc_alloc_with(heap, 5, &(km_reloc_options){.tag = 1, .is_fixed = true});
    expect_event(KM_EVENT_ALLOC, km_reloc_get_id(fixed.bits), 5, 0);
    EXPECT_EQ(latest.attributes, KM_ATTRIBUTE_FIXED | KM_ATTRIBUTE_EXTENDED);
}
#else
TEST(allocators_record_their_events)
{
    test_skip("needs RECORDING=1");
}
#endif
