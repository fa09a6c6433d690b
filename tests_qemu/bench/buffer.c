/* Buffers in pieces, under a budget of 4 KiB a frame. */
#include "bench.h"
#include "scattered_asset.h"

enum { MAX_STEP_INSTRUCTIONS = 5500, CHUNK_BYTES = 4096 };

BENCH(asset_is_compacted_with_no_step_over_the_bound)
{
    km_buffer asset;
    km_reloc *heap = scatter_asset(&asset);
    uint32_t frame_count = 0;
    for (; km_reloc_alloc(heap, LARGE_REQUEST_BYTES).bits == 0; frame_count++) {
        EXPECT_LE(BENCH_CALL_AS("km_buffer/256K/step_of_4K", km_reloc_compact, heap, STEP_BUDGET),
                  STEP_BUDGET);
        EXPECT_LT(frame_count, 1000);
    }
    bench_record_value("km_buffer/256K/frames", frame_count);
    bench_record_value("km_buffer/256K/bytes_moved", km_reloc_details(heap).moved_bytes);
    bench_set_limit("km_buffer/256K/step_of_4K", MAX_STEP_INSTRUCTIONS);
}

static void measure_calls(size_t size, size_t chunk_bytes)
{
    const size_t block_count = KM_BUFFER_BLOCKS(size, STEP_BUDGET);
    const size_t bytes = KM_RELOC_CONTROL_BYTES(block_count) + KM_BUFFER_BYTES(size, STEP_BUDGET);
    km_reloc *heap = km_reloc_init(test_memory(bytes), bytes, block_count);
    char *chunk = test_memory(chunk_bytes);
    bench_set_variant("%uK", (unsigned)size / 1024);
    km_buffer asset = BENCH_CALL(km_buffer_alloc, heap, size, STEP_BUDGET, 0);
    bench_record_value("km_buffer_overhead_bytes", (uint32_t)(km_reloc_stats(heap).used - size));
    for (size_t offset = 0; offset < size - chunk_bytes; offset += 2 * chunk_bytes + 100) {
        EXPECT(BENCH_CALL(km_buffer_span, heap, &asset, offset).size != 0);
        EXPECT_OK(BENCH_CALL(km_buffer_write, heap, &asset, offset, chunk, chunk_bytes));
        EXPECT_OK(BENCH_CALL(km_buffer_read, heap, &asset, offset, chunk, chunk_bytes));
        EXPECT_OK(BENCH_CALL_AS("km_buffer_read/unaligned", km_buffer_read, heap, &asset,
                                offset + 1, chunk, chunk_bytes));
        EXPECT_OK(
            BENCH_CALL_AS("km_buffer_read/word", km_buffer_read, heap, &asset, offset, chunk, 4));
    }
    EXPECT_OK(BENCH_CALL(km_buffer_free, heap, &asset));
    asset = BENCH_CALL(km_buffer_alloc_compacting, heap, size, STEP_BUDGET, 0);
    EXPECT_EQ(asset.size, size);
}

BENCH(copying_256_bytes_of_a_small_buffer)
{
    measure_calls(4096, 256);
}

BENCH(copying_4_kib_of_a_large_buffer)
{
    measure_calls(ASSET_BYTES, CHUNK_BYTES);
}
