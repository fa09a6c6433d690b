#include "model.h"
#include "reloc_helpers.h"
#include "scattered_asset.h"
#include <kernel_mem/reloc_options.h>

MODEL(buffer);

enum { MIN_BUDGET = KM_BUFFER_MIN_BUDGET };

static void fill_buffer(km_reloc *heap, const km_buffer *buffer)
{
    km_span span;
    for (size_t offset = 0; (span = km_buffer_span(heap, buffer, offset)).size != 0;
         offset += span.size)
        test_fill(span.address, span.size, (uint32_t)offset);
}

static void expect_intact(km_reloc *heap, const km_buffer *buffer, size_t size)
{
    size_t offset = 0;
    for (km_span span; (span = km_buffer_span(heap, buffer, offset)).size != 0; offset += span.size)
        EXPECT(test_holds(span.address, span.size, (uint32_t)offset));
    EXPECT_EQ(offset, size);
}

TEST(buffers_match_model)
{
    const size_t bytes = test_get_free_memory() > 40000 ? 40000 : 9000;
    void *memory = test_memory(bytes);
    for (uint32_t seed = 1; seed <= 4; seed++) {
        choices source = test_choices(seed);
        buffer_model(&source, memory, seed == 1 ? 1024 : bytes, 400);
    }
}

/* Returns the frames that it takes steps to make a request fit, or 0 if they never do. */
static unsigned count_frames_until_fit(km_reloc *heap, size_t request)
{
    for (unsigned frame = 1; frame < 1000; frame++) {
        if (km_reloc_alloc(heap, request).bits != 0)
            return frame;
        EXPECT_LE(km_reloc_compact(heap, STEP_BUDGET), STEP_BUDGET);
    }
    return 0;
}

TEST(asset_of_256_kib_is_compacted_under_a_4_kib_budget)
{
    km_buffer asset;
    km_reloc *heap = scatter_asset(&asset);
    fill_buffer(heap, &asset);
    EXPECT_LT(KM_DEBUG ? 1 : ASSET_BYTES / 2 / STEP_BUDGET,
              count_frames_until_fit(heap, LARGE_REQUEST_BYTES));
    EXPECT_EQ(km_reloc_details(heap).oversize_passes, 0);
    expect_intact(heap, &asset, ASSET_BYTES);
}

TEST(free_blocks_around_asset_coalesce_only_if_it_is_in_pieces)
{
    enum { FREE_SIZE = 32 << 10, HEAP_BYTES = ASSET_BYTES + 2 * FREE_SIZE };
    if (KM_DEBUG)
        test_skip("a debug build moves blocks outside the budget");
    void *memory = test_memory(HEAP_BYTES);
    for (int in_pieces = 0; in_pieces < 2; in_pieces++) {
        km_reloc *heap =
            km_reloc_init(memory, HEAP_BYTES, KM_BUFFER_BLOCKS(ASSET_BYTES, STEP_BUDGET) + 2);
        const km_handle preceding_block = km_reloc_alloc(heap, FREE_SIZE);
        EXPECT(in_pieces ? km_buffer_alloc(heap, ASSET_BYTES, STEP_BUDGET, 0).size
                         : km_reloc_alloc(heap, ASSET_BYTES).bits);
        EXPECT_OK(km_reloc_free(heap, preceding_block));
        EXPECT_EQ(count_frames_until_fit(heap, FREE_SIZE * 3 / 2) != 0, in_pieces);
    }
}

static void expect_within_budget(const km_block *block, void *budget)
{
    EXPECT(!block->is_live ||
           KM_RELOC_ALIGNED_BLOCK_BYTES(block->size, KM_ALIGNMENT) <= *(size_t *)budget);
}

TEST(every_block_fits_the_budget_and_all_fit_the_sizing_macros)
{
    const size_t max_size = test_get_free_memory() > 400000 ? 100000 : 2100;
    km_reloc *heap = create_heap(4 * max_size, KM_BUFFER_BLOCKS(max_size, MIN_BUDGET));
    for (size_t budget = MIN_BUDGET; budget < 3000;
         budget = budget % 2 ? budget + 1 : 2 * budget - 1) {
        for (size_t power_of_two = 1; power_of_two < max_size; power_of_two *= 2) {
            for (size_t size = power_of_two; size <= power_of_two + 1; size++) {
                const km_buffer buffer = km_buffer_alloc(heap, size, budget, size % 2);
                fill_buffer(heap, &buffer);
                expect_intact(heap, &buffer, size);
                EXPECT_OK(km_reloc_walk(heap, expect_within_budget, &budget));
                EXPECT_LE(km_reloc_details(heap).blocks, KM_BUFFER_BLOCKS(size, budget));
                EXPECT_LE(km_reloc_stats(heap).used, KM_BUFFER_BYTES(size, budget));
                EXPECT_OK(km_buffer_free(heap, &buffer));
            }
        }
    }
}

TEST(failure_of_each_block_leaks_nothing)
{
    void *memory = test_memory(8000);
    size_t block_count = 1;
    for (;; block_count++) {
        km_reloc *heap = km_reloc_init(memory, 8000, block_count);
        if (km_buffer_alloc(heap, 2100, MIN_BUDGET, 0).size != 0)
            break;
        EXPECT_EQ(get_last_failure(heap), KM_OUT_OF_HANDLES);
        EXPECT_EQ(km_reloc_stats(heap).used, 0);
    }
    EXPECT_LT(2100 / 64, block_count);
}

TEST(invalid_requests_report_their_status)
{
    km_reloc *heap = create_heap(2048, 64);
    const struct {
        size_t size, budget;
        km_status status;
    } requests[] = {
        {0, MIN_BUDGET, KM_ZERO_SIZE},           {100, MIN_BUDGET - 1, KM_BAD_ARGUMENT},
        {SIZE_MAX, MIN_BUDGET, KM_FULL},         {SIZE_MAX / 2 + 1, MIN_BUDGET, KM_FULL},
        {KM_RELOC_MAX_BYTES, SIZE_MAX, KM_FULL}, {KM_RELOC_MAX_BYTES, 4096, KM_FULL}};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        const km_buffer null_buffer =
            km_buffer_alloc(heap, requests[i].size, requests[i].budget, 0);
        EXPECT_EQ(get_last_failure(heap), requests[i].status);
        EXPECT(null_buffer.size == 0 && km_reloc_stats(heap).used == 0);
        EXPECT_OK(km_buffer_free(heap, &null_buffer));
    }
}

TEST(range_past_the_end_is_rejected_without_copying)
{
    km_reloc *heap = create_heap(2048, 16);
    test_misuse_log misuse;
    test_watch_misuse(km_reloc_base(heap), &misuse);
    const km_buffer buffer = km_buffer_alloc(heap, 200, MIN_BUDGET, 0);
    char bytes[16] = {0};
    fill_buffer(heap, &buffer);
    EXPECT_EQ(km_buffer_write(heap, &buffer, 190, bytes, 11), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_buffer_write(heap, &buffer, 10, bytes, SIZE_MAX), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_buffer_read(heap, &buffer, SIZE_MAX, bytes, 2), KM_BAD_ARGUMENT);
    EXPECT_EQ(misuse.calls, 3);
    expect_intact(heap, &buffer, 200);
}

TEST(free_tag_makes_buffer_stale)
{
    km_reloc *heap = create_heap(4096, 32);
    const km_buffer buffers[] = {km_buffer_alloc(heap, 500, MIN_BUDGET, 7),
                                 km_buffer_alloc(heap, 5, MIN_BUDGET, 7)};
    EXPECT_EQ(km_reloc_tag_bytes(heap, 7), km_reloc_stats(heap).used);
    EXPECT_OK(km_reloc_free_tag(heap, 7));
    for (size_t i = 0; i < 2; i++) {
        char byte;
        EXPECT_EQ(km_buffer_span(heap, &buffers[i], 0).size, 0);
        EXPECT_EQ(km_buffer_read(heap, &buffers[i], 0, &byte, 1), KM_STALE_HANDLE);
        EXPECT_EQ(km_buffer_free(heap, &buffers[i]), KM_STALE_HANDLE);
    }
}
