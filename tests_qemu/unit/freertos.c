/* The FreeRTOS heap, under a mock kernel. */
#include "FreeRTOS.h"
#include "interrupts.h"
#include <km_freertos.h>

static void reset_heap(void)
{
    vPortHeapResetState();
    vPortInitialiseBlocks();
    mock = (struct mock){.task_count = 1};
}

static HeapStats_t get_heap_stats(void)
{
    HeapStats_t stats;
    test_fill(&stats, sizeof stats, 1);
    vPortGetHeapStats(&stats);
    EXPECT_EQ(mock.suspend_depth, 0);
    return stats;
}

TEST(queries_before_the_first_allocation_are_empty)
{
    reset_heap();
    EXPECT_EQ(xPortGetFreeHeapSize(), 0);
    EXPECT_EQ(xPortGetMinimumEverFreeHeapSize(), 0);
    xPortResetHeapMinimumEverFreeHeapSize();
    const HeapStats_t stats = get_heap_stats();
    EXPECT_EQ(stats.xAvailableHeapSpaceInBytes | stats.xSizeOfLargestFreeBlockInBytes, 0);
    EXPECT_EQ(stats.xNumberOfFreeBlocks | stats.xSizeOfSmallestFreeBlockInBytes, 0);
}

TEST(allocation_initializes_the_array_and_suspends_the_scheduler)
{
    reset_heap();
    void *block = pvPortMalloc(100);
    EXPECT_EQ(mock.suspend_count, 1);
    EXPECT_EQ((uintptr_t)block % portBYTE_ALIGNMENT, 0);
    vPortFree(block);
    EXPECT_LE(2, mock.suspend_count);
    vPortFree(NULL);
    EXPECT_EQ(km_heap_stats(km_freertos_heap()).total, configTOTAL_HEAP_SIZE);
    EXPECT_EQ(km_heap_stats(km_freertos_heap()).used, 0);
    EXPECT_EQ(mock.suspend_depth | mock.failed_assertions | mock.failure_hook_calls, 0);
}

TEST(regions_replace_the_array)
{
    reset_heap();
    uint8_t *low = test_memory(1600), *high = test_memory(1600);
    const HeapRegion_t regions[] = {{low + 1, 1599}, {high, 1600}, {NULL, 0}};
    vPortDefineHeapRegions(regions);
    const uint8_t *first = pvPortMalloc(800), *second = pvPortMalloc(800);
    EXPECT(first > low && first < low + 1600);
    EXPECT(second > high && second < high + 1600);
    EXPECT_SAME(pvPortMalloc(800), NULL);
    EXPECT_EQ(mock.failed_assertions, 0);
}

TEST(regions_that_overlap_or_are_too_small_fail_an_assertion)
{
    reset_heap();
    uint8_t *memory = test_memory(1024);
    const HeapRegion_t regions[] = {{memory, 8}, {memory, 1024}, {memory + 512, 512}, {NULL, 0}};
    vPortDefineHeapRegions(regions);
    EXPECT_EQ(mock.failed_assertions, 2);
}

TEST(exhaustion_calls_the_hook_with_the_scheduler_resumed)
{
    reset_heap();
    EXPECT_SAME(pvPortMalloc(configTOTAL_HEAP_SIZE), NULL);
    EXPECT_SAME(pvPortMalloc(SIZE_MAX), NULL);
    EXPECT_SAME(pvPortMalloc(0), NULL);
    EXPECT_EQ(mock.failure_hook_calls, 3);
    EXPECT_EQ(mock.suspend_depth_in_failure_hook, 0);
    EXPECT_EQ(get_heap_stats().xNumberOfSuccessfulAllocations, 0);
    EXPECT(pvPortMalloc(8) != NULL);
}

TEST(calloc_zeroes_and_refuses_a_product_that_wraps)
{
    reset_heap();
    void *dirty = pvPortMalloc(90);
    test_fill(dirty, 90, 1);
    vPortFree(dirty);
    const uint8_t *bytes = pvPortCalloc(9, 10);
    for (size_t i = 0; i < 90; i++)
        EXPECT_EQ(bytes[i], 0);
    EXPECT_SAME(pvPortCalloc(SIZE_MAX / 2 + 2, 2), NULL);
    EXPECT_SAME(pvPortCalloc(3, 0), NULL);
}

TEST(bad_free_fails_an_assertion_and_changes_nothing)
{
    reset_heap();
    uint8_t *foreign_block = (uint8_t *)test_memory(128) + 64;
    vPortFree(foreign_block);
    void *block = pvPortMalloc(40);
    vPortFree(block);
    vPortFree(block);
    vPortFree(foreign_block);
    EXPECT_EQ(mock.failed_assertions, 3);
    EXPECT_EQ(get_heap_stats().xNumberOfSuccessfulFrees, 1);
    EXPECT_OK(km_heap_check(km_freertos_heap()));
}

/* The word before each pointer is a slot's header, whose slab would be misaligned, outside the
 * heap, or ordinary data. */
TEST(interior_pointer_after_slot_header_is_rejected)
{
    if (KM_HEAP_CACHE && !KM_HEAP_VALIDATES_SLABS)
        test_skip("a release build with slabs accepts the header");
    reset_heap();
    char *block = pvPortCalloc(1, 128), *interior = block + 64;
    const size_t free_bytes = xPortGetFreeHeapSize();
    const uint32_t slab_offsets[] = {1, KM_SLOT_OFFSET_LIMIT - KM_ALIGNMENT, 32};
    for (size_t i = 0; i < 3; i++) {
        km_block_set_header(interior, KM_HEADER_SLOT + slab_offsets[i]);
        vPortFree(interior);
        EXPECT_EQ(mock.failed_assertions, i + 1);
    }
    EXPECT_EQ(xPortGetFreeHeapSize(), free_bytes);
    EXPECT_OK(km_heap_check(km_freertos_heap()));
}

TEST(statistics_describe_the_free_blocks)
{
    reset_heap();
    void *first_block = pvPortMalloc(300);
    EXPECT(pvPortMalloc(300) != NULL);
    vPortFree(first_block);
    const HeapStats_t stats = get_heap_stats();
    EXPECT_EQ(stats.xNumberOfSuccessfulAllocations, 2);
    EXPECT_EQ(stats.xNumberOfSuccessfulFrees, 1);
    EXPECT_EQ(stats.xAvailableHeapSpaceInBytes, xPortGetFreeHeapSize());
    EXPECT_EQ(stats.xMinimumEverFreeBytesRemaining, xPortGetMinimumEverFreeHeapSize());
    EXPECT_EQ(stats.xNumberOfFreeBlocks, 2);
    EXPECT_LE(300, stats.xSizeOfSmallestFreeBlockInBytes);
    EXPECT_LT(stats.xSizeOfSmallestFreeBlockInBytes, 400);
    EXPECT_SAME(pvPortMalloc(stats.xSizeOfLargestFreeBlockInBytes + 1), NULL);
    EXPECT(pvPortMalloc(stats.xSizeOfLargestFreeBlockInBytes) != NULL);
}

TEST(minimum_ever_free_holds_until_it_is_reset)
{
    reset_heap();
    void *block = pvPortMalloc(1000);
    const size_t min_free_bytes = xPortGetFreeHeapSize();
    vPortFree(block);
    EXPECT_LE(min_free_bytes + 1000, xPortGetFreeHeapSize());
    EXPECT_EQ(xPortGetMinimumEverFreeHeapSize(), min_free_bytes);
    xPortResetHeapMinimumEverFreeHeapSize();
    EXPECT_EQ(xPortGetMinimumEverFreeHeapSize(), xPortGetFreeHeapSize());
}

/* Runs seeded calls in two regions, and compares the getters with the heap's own count.
 * The heap is found by its address, since km_freertos_heap() would make the adapter use that count
 * too. */
static void expect_exact_free_bytes(size_t first_bytes, size_t second_bytes)
{
    enum { BLOCK_COUNT = 200 };
    reset_heap();
    const HeapRegion_t regions[] = {{test_memory(first_bytes), first_bytes},
                                    {test_memory(second_bytes), second_bytes},
                                    {NULL, 0}};
    vPortDefineHeapRegions(regions);
    const km_heap *heap = (const void *)regions[0].pucStartAddress;
    void *blocks[BLOCK_COUNT] = {NULL};
    choices source = test_choices(1);
    size_t min_free_bytes = SIZE_MAX;
    for (uint32_t round = 0; round < 6000; round++) {
        /* Phases of few blocks leave slabs empty, and the last phase exhausts the heap. */
        const bool is_draining = round / 500 % 2 != 0 && round < 5000;
        void **block = &blocks[choose(&source, BLOCK_COUNT)];
        if (*block || (is_draining && choose(&source, 16) != 0)) {
            vPortFree(*block);
            *block = NULL;
        } else {
            *block =
                pvPortMalloc(1 + choose(&source, round < 5000 ? 64 : (uint32_t)first_bytes / 16));
        }
        const size_t free_bytes = km_heap_free_bytes(heap, KM_MEMORY_ANY);
        min_free_bytes = free_bytes < min_free_bytes ? free_bytes : min_free_bytes;
        EXPECT_EQ(xPortGetFreeHeapSize(), free_bytes);
        EXPECT_EQ(xPortGetMinimumEverFreeHeapSize(), min_free_bytes);
    }
    EXPECT_NE(mock.failure_hook_calls, 0);
    EXPECT_SAME(km_freertos_heap(), heap);
}

TEST(getters_are_exact_after_every_call_in_small_regions)
{
    expect_exact_free_bytes(2400, 1200);
}

TEST(getters_are_exact_after_every_call_with_slabs)
{
    expect_exact_free_bytes(65536, 8192);
}

TEST(getters_include_direct_calls_after_the_next_adapter_call)
{
    reset_heap();
    km_heap *heap = km_freertos_heap();
    void *direct_block = km_heap_alloc(heap, 500), *block = pvPortMalloc(100);
    EXPECT_EQ(xPortGetFreeHeapSize(), km_heap_stats(heap).free);
    EXPECT_OK(km_heap_free(heap, direct_block));
    vPortFree(block);
    EXPECT_EQ(xPortGetFreeHeapSize(), km_heap_stats(heap).free);
}

static void call_getters(void)
{
    (void)xPortGetFreeHeapSize();
    (void)xPortGetMinimumEverFreeHeapSize();
    xPortResetHeapMinimumEverFreeHeapSize();
}

TEST(getters_are_legal_in_a_handler)
{
    reset_heap();
    EXPECT(pvPortMalloc(100) != NULL);
    mock.is_in_interrupt = true;
    call_getters();
    EXPECT(km_freertos_heap() != NULL);
    EXPECT_EQ(mock.failed_assertions, 0);

    EXPECT(pvPortMalloc(100) != NULL); /* The control case. */
    EXPECT_EQ(mock.failed_assertions, 1);
}

TEST(getters_leave_interrupts_enabled_before_the_scheduler_starts)
{
    reset_heap();
    mock.task_count = 0;
    call_getters();
    EXPECT(!mock.left_interrupts_masked);

    EXPECT(pvPortMalloc(100) != NULL); /* The control case: heap_4 does the same. */
    EXPECT(mock.left_interrupts_masked);
}

typedef struct free_byte_counts {
    size_t before, in_handler;
} free_byte_counts;

static void prepare_heap(void *context)
{
    reset_heap();
    EXPECT(km_freertos_heap() != NULL);
    ((free_byte_counts *)context)->before = xPortGetFreeHeapSize();
}

static void allocate_block(void *context)
{
    (void)context;
    EXPECT(pvPortMalloc(300) != NULL);
}

static void read_free_bytes(void *context)
{
    ((free_byte_counts *)context)->in_handler = xPortGetFreeHeapSize();
}

static void expect_old_or_new_count(void *context)
{
    const free_byte_counts *counts = context;
    EXPECT(counts->in_handler == counts->before || counts->in_handler == xPortGetFreeHeapSize());
}

TEST(handler_reads_the_free_bytes_from_before_or_after_an_allocation)
{
    free_byte_counts counts;
    const test_sweep sweep = {prepare_heap, allocate_block, read_free_bytes,
                              expect_old_or_new_count, &counts};
    EXPECT_LT(10, test_interrupt_everywhere(&sweep));
}
