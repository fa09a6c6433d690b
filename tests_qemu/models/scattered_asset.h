/* A 256 KiB asset with a small free block after every piece, so that large requests fail until
 * most of the asset has moved. The test and the benchmark share it. */
#ifndef SCATTERED_ASSET_H
#define SCATTERED_ASSET_H

#include "test.h"
#include <kernel_mem/buffer.h>

enum {
    ASSET_BYTES = 256 << 10,
    STEP_BUDGET = 4096,
    PIECE_BYTES = STEP_BUDGET / 4,
    PIECE_COUNT = ASSET_BYTES / PIECE_BYTES,
    GAP_BYTES = 256
};
enum { LARGE_REQUEST_BYTES = PIECE_COUNT * GAP_BYTES * 7 / 8 };

static inline km_reloc *scatter_asset(km_buffer *asset)
{
    enum { PLACEHOLDER_COUNT = PIECE_COUNT + 4 };
    const size_t block_count = 2 * (size_t)PLACEHOLDER_COUNT;
    const size_t bytes =
        KM_RELOC_CONTROL_BYTES(block_count) +
        PLACEHOLDER_COUNT * (KM_RELOC_BLOCK_BYTES(PIECE_BYTES) + KM_RELOC_BLOCK_BYTES(GAP_BYTES));
    km_reloc *heap = km_reloc_init(test_memory(bytes), bytes, block_count);
    km_handle *placeholders = test_memory(block_count * sizeof *placeholders),
              *gaps = placeholders + PLACEHOLDER_COUNT;
    for (size_t i = 0; i < PLACEHOLDER_COUNT; i++)
        placeholders[i] = km_reloc_alloc(heap, PIECE_BYTES),
        gaps[i] = km_reloc_alloc(heap, GAP_BYTES);
    for (size_t i = 0; i < PLACEHOLDER_COUNT; i++)
        EXPECT_OK(km_reloc_free(heap, placeholders[i]));
    *asset = km_buffer_alloc(heap, ASSET_BYTES, STEP_BUDGET, 0);
    EXPECT_EQ(asset->size, ASSET_BYTES);
    for (size_t i = 0; i < PLACEHOLDER_COUNT; i++)
        EXPECT_OK(km_reloc_free(heap, gaps[i]));
    return heap;
}

#endif
