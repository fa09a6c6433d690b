/* Compares buffers with a contiguous copy of each, while their heap is compacted. */
#include "model.h"
#include <kernel_mem/buffer.h>
#include <string.h>

MODEL(buffer);

enum { BUFFER_COUNT = 3, MAX_BUFFER_BYTES = 40000, MAX_COPY_BYTES = 200 };

typedef struct mirrored_buffer {
    km_buffer buffer;
    char *copy;
} mirrored_buffer;

static void expect_matches_copy(const km_reloc *heap, const mirrored_buffer *pair)
{
    size_t offset = 0;
    EXPECT(pair->copy);
    for (km_span span; (span = km_buffer_span(heap, &pair->buffer, offset)).size;
         offset += span.size)
        EXPECT(memcmp(span.address, pair->copy + offset, span.size) == 0);
    EXPECT_EQ(offset, pair->buffer.size);
}

static void replace_buffer(km_reloc *heap, mirrored_buffer *pair, choices *source,
                           uint32_t max_bytes)
{
    expect_matches_copy(heap, pair);
    EXPECT_OK(km_buffer_free(heap, &pair->buffer));
    const size_t size = 1 + choose(source, max_bytes), used = km_reloc_stats(heap).used;
    const size_t budget = KM_BUFFER_MIN_BUDGET + choose(source, 1024);
    const bool is_compacting = choose(source, 2);
    const bool must_fit = is_compacting &&
                          KM_BUFFER_BYTES(size, budget) <= km_reloc_stats(heap).free &&
                          KM_BUFFER_BLOCKS(size, budget) <= km_reloc_details(heap).free_handles;
    pair->buffer = (is_compacting ? km_buffer_alloc_compacting : km_buffer_alloc)(
        heap, size, budget, (uint16_t)choose(source, 2));
    if (pair->buffer.size == 0) {
        EXPECT(!must_fit && km_reloc_stats(heap).used == used);
        return;
    }
    EXPECT_EQ(pair->buffer.size, size);
    test_fill(pair->copy, size, choose(source, 256));
    EXPECT_OK(km_buffer_write(heap, &pair->buffer, 0, pair->copy, size));
}

static void read_and_write(km_reloc *heap, mirrored_buffer *pair, choices *source)
{
    const uint32_t offset = choose(source, pair->buffer.size + 1),
                   remaining_bytes = pair->buffer.size - offset;
    const uint32_t bytes =
        choose(source, 1 + (remaining_bytes < MAX_COPY_BYTES ? remaining_bytes : MAX_COPY_BYTES));
    char read_bytes[MAX_COPY_BYTES];
    EXPECT_OK(km_buffer_read(heap, &pair->buffer, offset, read_bytes, bytes));
    EXPECT(memcmp(read_bytes, pair->copy + offset, bytes) == 0);
    test_fill(pair->copy + offset, bytes, choose(source, 256));
    EXPECT_OK(km_buffer_write(heap, &pair->buffer, offset, pair->copy + offset, bytes));
}

void buffer_model(choices *source, void *memory, size_t bytes, uint32_t operations)
{
    const uint32_t max_bytes =
        (uint32_t)(bytes / 6 < MAX_BUFFER_BYTES ? bytes / 6 : MAX_BUFFER_BYTES);
    const size_t copies_bytes = (size_t)BUFFER_COUNT * max_bytes;
    mirrored_buffer pairs[BUFFER_COUNT] = {0};
    km_memory_reclaim(memory, bytes);
    for (size_t i = 0; i < BUFFER_COUNT; i++)
        pairs[i].copy = (char *)memory + i * max_bytes;
    km_reloc *heap =
        km_reloc_init((char *)memory + copies_bytes, bytes - copies_bytes, 4 + max_bytes / 32);
    EXPECT(heap);
    for (; operations != 0 && !choices_are_exhausted(source); operations--) {
        mirrored_buffer *pair = &pairs[choose(source, BUFFER_COUNT)];
        const uint32_t choice = choose(source, 8);
        if (choice == 0)
            replace_buffer(heap, pair, source, max_bytes);
        else if (choice < 3)
            km_reloc_compact(heap, 2048);
        else
            read_and_write(heap, pair, source);
    }
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        expect_matches_copy(heap, &pairs[i]);
        EXPECT_OK(km_buffer_free(heap, &pairs[i].buffer));
    }
    EXPECT_EQ(km_reloc_stats(heap).used, 0);
    EXPECT_OK(km_reloc_check(heap));
}
