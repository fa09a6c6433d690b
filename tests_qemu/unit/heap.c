/* The heap's contract with a correct program. heap_faults.c has misuse and edge cases. */
#include "heap_helpers.h"
#include "model.h"

MODEL(heap);

enum { WITH_SLABS = 45056, WITHOUT_SLABS = 8192 };

static void run_model(size_t bytes, uint32_t seeds, uint32_t operations)
{
    void *memory = test_memory(bytes);
    for (uint32_t seed = 1; seed <= seeds; seed++) {
        choices source = test_choices(seed + (uint32_t)bytes);
        km_memory_reclaim(memory, bytes);
        heap_model(&source, memory, bytes, operations);
    }
}

TEST(tiny_heap_matches_reference_model)
{
    run_model(1024, 4, 1500);
}

TEST(small_heap_matches_reference_model)
{
    run_model(WITHOUT_SLABS, 4, 3000);
}

TEST(heap_with_slabs_matches_reference_model)
{
    run_model(56000, 4, 6000);
}

TEST(large_heap_matches_reference_model)
{
    run_model(200000, 2, 15000);
}

/* Allocates until the heap is full, chaining the blocks through their first bytes. */
static void **allocate_until_full(km_heap *heap, size_t size)
{
    void **last = NULL;
    for (void **block; (block = km_heap_alloc(heap, size)); last = block)
        *block = last;
    return last;
}

static void free_chain(km_heap *heap, void **block)
{
    while (block) {
        void **next = *block;
        EXPECT_OK(km_heap_free(heap, block));
        block = next;
    }
}

static void expect_full_capacity_after_frees(size_t bytes)
{
    km_heap *heap = create_heap(bytes);
    const size_t initial_largest = km_heap_largest_free(heap);
    EXPECT_LE(bytes - bytes / 32 - 160 * sizeof(void *), initial_largest);
    for (size_t size = 8; size < 1200; size = size * 3 / 2) {
        km_heap_reset_peak(heap);
        free_chain(heap, allocate_until_full(heap, size));
        void *all = km_heap_alloc(heap, initial_largest);
        EXPECT(all);
        EXPECT_OK(km_heap_free(heap, all));
    }
}

TEST(emptied_heap_serves_its_whole_capacity)
{
    expect_full_capacity_after_frees(WITHOUT_SLABS);
}

TEST(emptied_heap_reclaims_its_slabs)
{
    expect_full_capacity_after_frees(WITH_SLABS);
}

/* Runs of neighbours come and go, so that slabs empty while others are being refilled. */
TEST(slots_preserve_contents_as_slabs_empty_and_refill)
{
    enum { SLOTS = 120, SIZE = 16 };
    km_heap *heap = create_heap(WITH_SLABS);
    void **blocks = km_heap_calloc(heap, SLOTS, sizeof *blocks);
    choices source = test_choices(3);
    for (int round = 0; round < 200; round++) {
        const uint32_t start = choose(&source, SLOTS), end = start + choose(&source, SLOTS - start);
        for (uint32_t i = start; i <= end; i++) {
            EXPECT(!blocks[i] || test_holds(blocks[i], SIZE, i));
            if (round % 2 != 0) {
                EXPECT_OK(km_heap_free(heap, blocks[i]));
                blocks[i] = NULL;
            } else if (!blocks[i]) {
                test_fill(blocks[i] = km_heap_alloc(heap, SIZE), SIZE, i);
            }
        }
        EXPECT_OK(km_heap_check(heap));
    }
}

TEST(last_free_block_is_recovered_after_small_requests)
{
    void *memory = test_memory(WITH_SLABS);
    for (size_t left = 256; left < 700; left += KM_ALIGNMENT) {
        km_heap *heap = km_heap_init(memory, WITH_SLABS);
        EXPECT(km_heap_alloc(heap, km_heap_largest_free(heap) - left));
        void **last = allocate_until_full(heap, 16);
        EXPECT_OK(km_heap_check(heap));
        free_chain(heap, last);
        EXPECT_EQ(km_heap_largest_free(heap), left - 4 - KM_GUARD_BYTES);
    }
}

TEST(aligned_request_flushes_cache_before_failing)
{
    km_heap *heap = create_heap(WITHOUT_SLABS);
    const size_t initial_largest = km_heap_largest_free(heap);
    void *blocks[12];
    for (size_t i = 0; i < 12; i++)
        blocks[i] = km_heap_alloc(heap, 8 + 12 * i);
    for (size_t i = 0; i < 12; i++)
        EXPECT_OK(km_heap_free(heap, blocks[i]));
    EXPECT(km_heap_alloc_aligned(heap, initial_largest - 128, 64));
    EXPECT_EQ(km_heap_stats(heap).failures, 0);
}

TEST(small_request_uses_larger_slot_before_failing)
{
    km_heap *heap = create_heap(WITH_SLABS);
    void *blocks[100];
    for (size_t i = 0; i < 100; i++)
        blocks[i] = km_heap_alloc(heap, 64);
    for (size_t size; (size = km_heap_largest_free(heap)) != 0;)
        EXPECT(km_heap_alloc(heap, size));
    EXPECT_OK(km_heap_free(heap, blocks[80]));
    EXPECT_LE(64, km_heap_largest_free(heap));
    EXPECT_SAME(km_heap_alloc(heap, 1), blocks[80]);
    EXPECT_OK(km_heap_check(heap));
}

/* Allocates all that remains of `heap`. */
static void exhaust_heap(km_heap *heap)
{
    for (size_t size; (size = km_heap_largest_free(heap)) != 0;)
        EXPECT(km_heap_alloc(heap, size));
}

/* The two sizes are in one size class, and the smaller blocks are ahead in its free list. */
TEST(full_heap_reuses_freed_block_behind_smaller_ones)
{
    enum { LARGER = 340, SMALLER = 316 - KM_GUARD_BYTES, COUNT = KM_HEAP_CACHE ? 14 : 3 };
    km_heap *heap = create_heap(WITHOUT_SLABS);
    void *larger = km_heap_alloc(heap, LARGER), *smaller[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        EXPECT(km_heap_alloc(heap, 1));
        smaller[i] = km_heap_alloc(heap, SMALLER);
    }
    exhaust_heap(heap);
    EXPECT_OK(km_heap_free(heap, larger));
    for (size_t i = 0; i < COUNT; i++)
        EXPECT_OK(km_heap_free(heap, smaller[i]));
    EXPECT_LE(LARGER, km_heap_largest_free(heap));
    EXPECT_SAME(km_heap_alloc(heap, LARGER), larger);
}

TEST(full_heap_reuses_freed_aligned_block)
{
    void *memory = test_memory(4096);
    for (size_t alignment = 32; alignment <= 512; alignment *= 2) {
        for (size_t size = 0; size < 400; size = size * 3 + 20) {
            km_heap *heap = km_heap_init(memory, 4096);
            void *block = km_heap_alloc_in(heap, size + 1, alignment, KM_MEMORY_ANY);
            void *last = km_heap_alloc_aligned(heap, size + 1, alignment);
            exhaust_heap(heap);
            EXPECT_OK(km_heap_free(heap, block));
            EXPECT_SAME(km_heap_alloc_aligned(heap, size + 1, alignment), block);
            EXPECT_OK(km_heap_free(heap, last));
            EXPECT_SAME(km_heap_alloc_aligned(heap, size + 1, alignment), last);
            EXPECT_OK(km_heap_check(heap));
        }
    }
}

TEST(full_heap_reuses_freed_minimum_blocks)
{
    enum { MAX_COUNT = 256 };
    km_heap *heap = create_heap(2000);
    void **blocks = test_memory(MAX_COUNT * sizeof *blocks);
    size_t count = 0;
    while ((blocks[count] = km_heap_alloc(heap, 4)))
        count++;
    for (size_t i = 0; i < count; i += 2)
        EXPECT_OK(km_heap_free(heap, blocks[i]));
    EXPECT_OK(km_heap_check(heap));
    for (size_t i = 0; i < count; i += 2) {
        EXPECT_LE(4, km_heap_largest_free(heap));
        EXPECT(km_heap_alloc(heap, 4));
    }
    EXPECT(!km_heap_alloc(heap, 4));
}

TEST(full_heap_reports_no_free_bytes)
{
    km_heap *heap = create_heap(WITH_SLABS);
    while (km_heap_alloc(heap, 8))
        continue;
    while (km_heap_alloc(heap, 1))
        continue;
    const km_stats stats = km_heap_stats(heap);
    /* A debug build may leave a free block that has no space for a guard. */
    EXPECT_LE(stats.free, KM_GUARD_BYTES);
    EXPECT_EQ(stats.peak, stats.used);
    EXPECT_EQ(km_base_last_failure(km_heap_base(heap)), KM_FULL);
}

TEST(free_bytes_return_to_their_earlier_value)
{
    km_heap *heap = create_heap(WITH_SLABS);
    for (size_t size = 8; size <= 56; size += 16) {
        const size_t free_bytes = km_heap_free_bytes(heap, KM_MEMORY_ANY);
        void *blocks[50];
        for (size_t i = 0; i < 50; i++)
            blocks[i] = km_heap_alloc(heap, size);
        for (size_t i = 0; i < 50; i++)
            EXPECT_OK(km_heap_free(heap, blocks[i]));
        EXPECT_EQ(km_heap_free_bytes(heap, KM_MEMORY_ANY), free_bytes);
        EXPECT_EQ(km_heap_stats(heap).free, free_bytes);
    }
}

/* The upper half stands for a stack that has overrun its reserve. Blocks are freed in FIFO order,
 * so an allocator that prefers fresh memory to free blocks would reach it. */
TEST(mostly_empty_heap_never_accesses_its_top)
{
    enum { BLOCK_COUNT = 24 };
    const size_t bytes = test_get_free_memory() < 70000 ? WITHOUT_SLABS : 65536, half = bytes / 2;
    char *memory = test_memory(bytes);
    km_heap *heap = km_heap_init(memory, bytes);
    km_memory_reclaim(memory + half, half);
    test_fill(memory + half, half, 7);
    void *blocks[BLOCK_COUNT] = {NULL};
    choices source = test_choices(5);
    for (size_t round = 0; round < 3000; round++) {
        void **block = &blocks[round % BLOCK_COUNT];
        EXPECT_OK(km_heap_free(heap, *block));
        EXPECT(*block = km_heap_alloc(heap,
                                      round % 2 ? 24 : 1 + choose(&source, (uint32_t)bytes / 128)));
    }
    EXPECT(test_holds(memory + half, half, 7));
    EXPECT_OK(km_heap_check(heap));
    km_heap_clear(heap);
    EXPECT(km_heap_alloc(heap, km_heap_largest_free(heap)));
    EXPECT_OK(km_heap_check(heap));
}

TEST(alloc_reports_exhaustion_and_succeeds_after_free)
{
    km_heap *heap = create_heap(2000);
    void **last = allocate_until_full(heap, 200);
    EXPECT_EQ(km_base_last_failure(km_heap_base(heap)), KM_FULL);
    void **second = *last, **third = *second, **fourth = *third;
    EXPECT_OK(km_heap_free(heap, second));
    EXPECT_OK(km_heap_free(heap, fourth));
    EXPECT(!km_heap_alloc(heap, 300));
    EXPECT_EQ(km_base_last_failure(km_heap_base(heap)), KM_FRAGMENTED);
    EXPECT_EQ(km_heap_stats(heap).failures, 2);
    EXPECT(km_heap_alloc(heap, 200));
}

TEST(peak_is_maximum_of_used_bytes)
{
    km_heap *heap = create_heap(4096);
    EXPECT_OK(km_heap_free(heap, km_heap_alloc(heap, 100)));
    EXPECT_OK(km_heap_free(heap, km_heap_alloc(heap, 60)));
    EXPECT(km_heap_alloc(heap, 20));
    const km_stats stats = km_heap_stats(heap);
    EXPECT_EQ(stats.peak, KM_HEAP_BLOCK_BYTES(100));
    EXPECT_EQ(stats.used, KM_HEAP_BLOCK_BYTES(20));
    EXPECT_EQ(stats.total, 4096);
    km_heap_reset_peak(heap);
    EXPECT_EQ(km_heap_stats(heap).peak, stats.used);
}

TEST(realloc_grows_in_place_into_free_space)
{
    km_heap *heap = create_heap(WITHOUT_SLABS);
    char *block = km_heap_alloc(heap, 100), *next = km_heap_alloc(heap, 100);
    char *after = km_heap_alloc(heap, 100), *last = km_heap_alloc(heap, 100);
    test_fill(block, 100, 1);
    EXPECT_OK(km_heap_free(heap, next));
    EXPECT_SAME(km_heap_realloc(heap, block, 150), block);
    EXPECT_SAME(km_heap_realloc(heap, last, 2000), last);
    EXPECT(test_holds(block, 100, 1));
    char *moved = km_heap_realloc(heap, block, 600);
    EXPECT(moved > after && test_holds(moved, 100, 1));
    EXPECT_OK(km_heap_check(heap));
}

TEST(realloc_grows_into_preceding_free_block)
{
    void *memory = test_memory(4096);
    for (size_t variant = 0; variant < 4; variant++) {
        const size_t alignment = variant % 2 ? 64 : 1, size = variant < 2 ? 1100 : 1600;
        km_heap *heap = km_heap_init(memory, 4096);
        char *before = km_heap_alloc(heap, 600);
        char *block = km_heap_alloc_aligned(heap, 700, alignment);
        /* Absorbs the padding before an aligned block. */
        EXPECT_SAME(km_heap_realloc(heap, before, (size_t)(block - before) - 4 - KM_GUARD_BYTES),
                    before);
        char *after = km_heap_alloc(heap, 500);
        test_fill(block, 700, 1);
        exhaust_heap(heap);
        EXPECT(!km_heap_realloc(heap, block, size));
        EXPECT_OK(km_heap_free(heap, before));
        EXPECT(!km_heap_realloc(heap, block, 1600));
        if (variant >= 2)
            EXPECT_OK(km_heap_free(heap, after));
        const size_t failures = km_heap_stats(heap).failures;
        char *moved = km_heap_realloc(heap, block, size);
        EXPECT(moved && moved < block && test_holds(moved, 700, 1));
        EXPECT_EQ(km_get_padding(moved, alignment), 0);
        EXPECT_LE(size, km_heap_size(heap, moved));
        EXPECT_EQ(km_heap_stats(heap).failures, failures);
        EXPECT_OK(km_heap_check(heap));
    }
}

TEST(realloc_of_null_allocates)
{
    km_heap *heap = create_heap(1024);
    EXPECT_LE(40, km_heap_size(heap, km_heap_realloc(heap, NULL, 40)));
}

TEST(realloc_preserves_alignment)
{
    km_heap *heap = create_heap(WITHOUT_SLABS);
    for (size_t alignment = 16; alignment <= 1024; alignment *= 2) {
        km_heap_clear(heap);
        char *block = km_heap_alloc_aligned(heap, 24, alignment);
        test_fill(block, 24, 2);
        void **others = allocate_until_full(heap, 8);
        while (km_heap_largest_free(heap) < 1400) {
            void **next = *others;
            EXPECT_OK(km_heap_free(heap, others));
            others = next;
        }
        char *moved = km_heap_realloc(heap, block, 300);
        EXPECT(moved && moved != block && test_holds(moved, 24, 2));
        EXPECT_EQ(km_get_padding(moved, alignment), 0);
    }
}

TEST(clear_frees_all_blocks_and_rejects_old_pointers)
{
    km_heap *heap = create_heap(test_get_free_memory() < WITH_SLABS ? WITHOUT_SLABS : WITH_SLABS);
    const size_t initial_largest = km_heap_largest_free(heap);
    void *first = km_heap_alloc(heap, 300), *second = km_heap_alloc(heap, 300);
    EXPECT_OK(km_heap_free(heap, first));
    void *small = allocate_until_full(heap, 16);
    km_heap_clear(heap);
    EXPECT(km_status_is_misuse(km_heap_free(heap, second)));
    EXPECT(km_status_is_misuse(km_heap_free(heap, small)));
    EXPECT_EQ(km_heap_stats(heap).used, 0);
    EXPECT_EQ(km_heap_largest_free(heap), initial_largest);
    EXPECT_OK(km_heap_check(heap));
}

TEST(debug_clear_poisons_blocks)
{
    if (!KM_DEBUG)
        test_skip("needs DEBUG=1");
    km_heap *heap = km_heap_init(test_memory(1024), 1024);
    const char *first = km_heap_calloc(heap, 1, 100), *second = km_heap_calloc(heap, 1, 100);
    km_heap_clear(heap);
    for (size_t i = 0; i < 100; i++)
        EXPECT(km_byte_load(first + i) == 0xDD && km_byte_load(second + i) == 0xDD);
}

TEST(heap_serves_as_parent_allocator)
{
    km_heap *heap = create_heap(1024);
    const km_allocator parent = km_heap_allocator(heap);
    void *block = km_allocator_alloc(parent, 10, 64);
    EXPECT(block && km_get_padding(block, 64) == 0);
    EXPECT_OK(km_allocator_free(parent, block, 10));
    EXPECT_EQ(km_heap_stats(heap).used, 0);
}

TEST(allocator_of_null_heap_fails_every_request)
{
    EXPECT(!km_allocator_alloc(km_heap_allocator(NULL), 1, 1));
}

TEST(allocator_resize_uses_only_adjacent_space)
{
    km_heap *heap = create_heap(4096);
    const km_allocator parent = km_heap_allocator(heap);
    char *before = km_allocator_alloc(parent, 300, 1), *block = km_allocator_alloc(parent, 300, 1);
    test_fill(block, 300, 1);
    EXPECT_SAME(km_allocator_resize(parent, block, 300, 400, 1), block);
    EXPECT(km_allocator_alloc(parent, 300, 1));
    EXPECT(!km_allocator_resize(parent, block, 400, 600, 1));
    EXPECT_EQ(km_heap_stats(heap).failures, 0);
    EXPECT_OK(km_allocator_free(parent, before, 300));
    EXPECT_SAME(km_allocator_resize(parent, block, 400, 600, 1), before);
    EXPECT(test_holds(before, 300, 1));
    EXPECT_SAME(km_allocator_resize(parent, before, 600, 100, 1), before);
    EXPECT_EQ(km_heap_stats(heap).used, KM_HEAP_BLOCK_BYTES(100) + KM_HEAP_BLOCK_BYTES(300));
    EXPECT_OK(km_heap_check(heap));
}

/* ---- Banks ---- */

enum { BANK = 2048 };

static bool is_in_bank(const void *block, const char *bank)
{
    return (uintptr_t)block - (uintptr_t)bank < BANK;
}

TEST(requests_fall_back_to_later_banks)
{
    char *memory = test_memory((size_t)3 * BANK);
    km_heap *heap = km_heap_init(memory + BANK, BANK);
    EXPECT_OK(km_heap_add_bank(heap, memory, BANK, NULL));
    EXPECT(is_in_bank(km_heap_alloc(heap, 1200), memory + BANK));
    void *fallback_block = km_heap_alloc(heap, 1200);
    EXPECT(is_in_bank(fallback_block, memory));
    EXPECT(!km_heap_alloc(heap, 1200));
    EXPECT_EQ(km_heap_stats(heap).total, 2 * BANK);
    EXPECT_EQ(km_heap_free_bytes(heap, KM_MEMORY_ANY), km_heap_stats(heap).free);
    EXPECT_OK(km_heap_free(heap, fallback_block));
    EXPECT_EQ(km_heap_free(heap, fallback_block), KM_DOUBLE_FREE);
    EXPECT_OK(km_heap_check(heap));
}

TEST(attributed_request_uses_only_matching_banks)
{
    char *memory = test_memory((size_t)2 * BANK), *fast = memory + BANK;
    km_heap *heap = km_heap_init(memory, BANK);
    const km_heap_options options = {.attributes = KM_MEMORY_FAST | KM_MEMORY_USER};
    EXPECT_OK(km_heap_add_bank(heap, fast, BANK, &options));
    void *block = km_heap_alloc_in(heap, 100, 1, KM_MEMORY_FAST);
    EXPECT(is_in_bank(block, fast));
    EXPECT(is_in_bank(km_heap_alloc_in(heap, 1200, 1, KM_MEMORY_FAST | KM_MEMORY_USER), fast));

    EXPECT(!km_heap_alloc_in(heap, 800, 1, KM_MEMORY_FAST));
    EXPECT_EQ(km_base_last_failure(km_heap_base(heap)), KM_FULL);
    EXPECT(!km_heap_realloc(heap, block, 800));
    EXPECT(!km_heap_alloc_in(heap, 8, 1, KM_MEMORY_FAST | KM_MEMORY_DMA));
    EXPECT_EQ(km_base_last_failure(km_heap_base(heap)), KM_NOT_FOUND);
    EXPECT_EQ(km_heap_free_bytes(heap, KM_MEMORY_DMA), 0);
    EXPECT(is_in_bank(km_heap_alloc(heap, 800), memory));
}

TEST(reserved_bank_serves_only_attributed_requests)
{
    char *memory = test_memory((size_t)2 * BANK);
    const km_heap_options options = {.attributes = KM_MEMORY_FAST, .is_reserved = true};
    km_heap *heap = km_heap_init_with(memory, BANK, &options);
    EXPECT(!km_heap_alloc(heap, 8));
    EXPECT_EQ(km_heap_largest_free(heap), 0);
    EXPECT_OK(km_heap_add_bank(heap, memory + BANK, BANK, NULL));
    EXPECT(is_in_bank(km_heap_alloc(heap, 8), memory + BANK));
    EXPECT(is_in_bank(km_heap_alloc_in(heap, 8, 1, KM_MEMORY_FAST), memory));
    EXPECT_OK(km_heap_check(heap));
}

/* Overwriting whole lines, as a cache's invalidation may, harms neither the heap nor a block. */
TEST(dma_block_owns_whole_cache_lines)
{
    const km_heap_options options = {.attributes = KM_MEMORY_DMA, .cache_line = 64};
    km_heap *heap = km_heap_init_with(test_memory(4096), 4096, &options);
    for (size_t size = 1; size < 200; size += 21) {
        char *before = km_heap_alloc(heap, 12), *dma = km_heap_alloc_in(heap, 9, 1, KM_MEMORY_DMA);
        char *after = km_heap_alloc(heap, 12);
        test_fill(before, 12, 1), test_fill(after, 12, 2);
        dma = km_heap_realloc(heap, dma, size);
        EXPECT_EQ(km_get_padding(dma, 64), 0);
        EXPECT_EQ(km_heap_size(heap, dma), KM_ROUND_UP(size, 64));
        test_fill(dma, KM_ROUND_UP(size, 64), 3);
        EXPECT(test_holds(before, 12, 1) && test_holds(after, 12, 2));
        EXPECT_OK(km_heap_check(heap));
        EXPECT_OK(km_heap_free(heap, dma));
    }
}

TEST(add_bank_rejects_overlapping_invalid_or_ninth_bank)
{
    char *memory = test_memory((size_t)10 * 512);
    km_heap *heap = km_heap_init(memory + 512, 512);
    const km_heap_options odd_line = {.cache_line = 48};
    EXPECT_EQ(km_heap_add_bank(heap, memory + 100, 512, NULL), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_heap_add_bank(heap, memory + 900, 512, NULL), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_heap_add_bank(heap, memory, 2048, NULL), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_heap_add_bank(heap, memory, 255, NULL), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_heap_add_bank(heap, memory + 1024, (size_t)-512, NULL), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_heap_add_bank(heap, memory, 512, &odd_line), KM_BAD_ARGUMENT);
    for (size_t bank = 2; bank <= KM_HEAP_MAX_BANKS; bank++) {
        EXPECT_OK(km_heap_add_bank(heap, memory + bank * 512, 512, NULL));
        EXPECT_EQ(km_heap_add_bank(heap, memory + bank * 512, 512, NULL), KM_BAD_ARGUMENT);
    }
    EXPECT_EQ(km_heap_add_bank(heap, memory, 512, NULL), KM_BAD_ARGUMENT);
    EXPECT_OK(km_heap_check(heap));
}
