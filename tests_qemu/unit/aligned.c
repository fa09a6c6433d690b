#include "model.h"
#include <kernel_mem/aligned.h>
#include <kernel_mem/double_stack.h>
#include <kernel_mem/heap.h>
#include <kernel_mem/pool.h>
#include <kernel_mem/stack.h>

MODEL(aligned);

enum { MEMORY_BYTES = 6000 };

static km_aligned *create_aligned(km_allocator parent)
{
    km_aligned *aligned =
        km_aligned_init((char *)test_memory(KM_ALIGNED_BYTES + 1) + 1, KM_ALIGNED_BYTES, parent);
    EXPECT(aligned);
    return aligned;
}

static km_heap *create_heap(void)
{
    return km_heap_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
}

TEST(aligned_matches_reference_model)
{
    choices source = test_choices(1);
    aligned_model(&source, test_memory(MEMORY_BYTES), MEMORY_BYTES, 1500);
}

TEST(aligned_init_stays_in_bounds_at_every_size_and_misalignment)
{
    enum { BUFFER_BYTES = KM_ALIGNED_BYTES + 2 * KM_ALIGNMENT };
    const km_allocator parent = km_heap_allocator(create_heap());
    char *memory = test_memory(BUFFER_BYTES);
    for (size_t misalignment = 0; misalignment < KM_ALIGNMENT; misalignment++) {
        for (size_t bytes = 0; bytes <= KM_ALIGNED_BYTES; bytes++) {
            test_fill(memory, misalignment, 1),
                test_fill(memory + misalignment + bytes, KM_ALIGNMENT, 2);
            km_aligned *aligned = km_aligned_init(memory + misalignment, bytes, parent);
            EXPECT(aligned || bytes < KM_ALIGNED_BYTES);
            if (aligned) {
                void *block = km_aligned_alloc(aligned, 1, 32);
                EXPECT(block);
                EXPECT_OK(km_aligned_free(aligned, block));
            }
            EXPECT(test_holds(memory, misalignment, 1) &&
                   test_holds(memory + misalignment + bytes, KM_ALIGNMENT, 2));
        }
    }
}

TEST(aligned_alloc_supports_every_alignment_without_leaks)
{
    enum { ALIGNMENT_COUNT = 11 };
    km_heap *heap = create_heap();
    km_aligned *aligned = create_aligned(km_heap_allocator(heap));
    void *blocks[ALIGNMENT_COUNT];
    for (uint32_t shift = 0; shift < ALIGNMENT_COUNT; shift++) {
        blocks[shift] = km_aligned_alloc(aligned, 5 + shift, 1U << shift);
        EXPECT(blocks[shift] && (uintptr_t)blocks[shift] % (1U << shift) == 0);
        EXPECT_EQ((uintptr_t)blocks[shift] % KM_ALIGNOF(max_align_t), 0);
        test_fill(blocks[shift], 5 + shift, shift);
    }
    const km_stats full_stats = km_aligned_stats(aligned);
    EXPECT_EQ(full_stats.total, KM_ALIGNED_BYTES + full_stats.used);
    for (uint32_t shift = 0; shift < ALIGNMENT_COUNT; shift++) {
        EXPECT(test_holds(blocks[shift], 5 + shift, shift));
        EXPECT_OK(km_aligned_free(aligned, blocks[shift]));
    }
    EXPECT_EQ(km_heap_stats(heap).used + km_aligned_stats(aligned).used, 0);
    EXPECT_EQ(km_aligned_stats(aligned).peak, full_stats.used);
    EXPECT_OK(km_heap_check(heap));
}

/* The pool's block size is exactly KM_ALIGNED_BLOCK_BYTES, so its blocks start at varying multiples
 * of 4. */
TEST(aligned_alloc_works_with_4_byte_aligned_parent)
{
    const km_pool_options packed = {.alignment = 4};
    km_pool *pool = km_pool_init(test_memory(MEMORY_BYTES), MEMORY_BYTES,
                                 KM_ALIGNED_BLOCK_BYTES(20, 64), &packed);
    const km_allocator allocator = km_aligned_allocator(create_aligned(km_pool_allocator(pool)));
    void *blocks[16];
    for (uint32_t index = 0; index < 16; index++) {
        blocks[index] = km_allocator_alloc(allocator, 20, 64);
        EXPECT(blocks[index] && (uintptr_t)blocks[index] % 64 == 0);
        test_fill(blocks[index], 20, index);
    }
    for (uint32_t index = 0; index < 16; index++) {
        EXPECT(test_holds(blocks[index], 20, index));
        EXPECT_OK(km_allocator_free(allocator, blocks[index], 20));
    }
    EXPECT_EQ(km_pool_count(pool), 0);
}

TEST(aligned_alloc_rejects_invalid_and_overflowing_requests)
{
    km_aligned *aligned = create_aligned(km_heap_allocator(create_heap()));
    const km_base *base = km_aligned_base(aligned);
    EXPECT(!km_aligned_alloc(aligned, 0, 16) && km_base_last_failure(base) == KM_ZERO_SIZE);
    EXPECT(!km_aligned_alloc(aligned, 8, 48) && km_base_last_failure(base) == KM_BAD_ALIGNMENT);
    for (size_t delta = 0; delta < 300; delta++)
        EXPECT(!km_aligned_alloc(aligned, SIZE_MAX - delta, 256) &&
               !km_aligned_alloc(aligned, SIZE_MAX / 2 - 150 + delta, 256));
    for (size_t power = 8192; power != 0; power *= 2)
        EXPECT(!km_aligned_alloc(aligned, power, power) && !km_aligned_alloc(aligned, 1, power));
    EXPECT_EQ(km_base_last_failure(base), KM_FULL);
    EXPECT_EQ(km_aligned_stats(aligned).used + km_aligned_stats(NULL).total, 0);
    EXPECT(!km_aligned_init(test_memory(200), 200, (km_allocator){0}));
    EXPECT(!km_aligned_init(test_memory(8), 8, km_aligned_allocator(aligned)));
}

TEST(aligned_queries_treat_null_as_empty)
{
    EXPECT_EQ(km_aligned_stats(NULL).total + km_aligned_stats(NULL).peak, 0);
    EXPECT_SAME(km_aligned_base(NULL), NULL);
    EXPECT(!km_allocator_alloc(km_aligned_allocator(NULL), 1, 1));
}

TEST(aligned_free_rejects_foreign_and_freed_pointers)
{
    const km_allocator parent = km_heap_allocator(create_heap());
    km_aligned *aligned = create_aligned(parent), *other = create_aligned(parent);
    test_misuse_log misuse;
    test_watch_misuse(km_aligned_base(aligned), &misuse);
    char *block = km_aligned_alloc(aligned, 100, 32);
    EXPECT_EQ(km_aligned_free(other, block), KM_FOREIGN_POINTER);
    EXPECT_EQ(km_aligned_free(aligned, block + 1), KM_FOREIGN_POINTER);
    EXPECT_EQ(km_aligned_free(aligned, block + 32), KM_FOREIGN_POINTER);
    for (char *word = block - 12; word < block; word += 4) {
        km_word_store(word, km_word_load(word) ^ 8);
        EXPECT_EQ(km_aligned_free(aligned, block), KM_FOREIGN_POINTER);
        km_word_store(word, km_word_load(word) ^ 8);
    }
    EXPECT_OK(km_aligned_free(aligned, block));
    EXPECT_EQ(km_aligned_free(aligned, block), KM_FOREIGN_POINTER);
    EXPECT_OK(km_aligned_free(aligned, NULL));
    EXPECT_EQ(misuse.calls, 6);
}

static km_status fail_free(void *self, void *block, size_t size)
{
    (void)self, (void)block, (void)size;
    return KM_CORRUPT;
}

TEST(aligned_free_keeps_block_when_parent_fails)
{
    const km_allocator stack = km_stack_allocator(km_stack_init(test_memory(500), 500));
    km_allocator_calls calls = {.alloc = stack.calls->alloc, .free = fail_free};
    km_aligned *aligned = create_aligned((km_allocator){&calls, stack.self});
    void *block = km_aligned_alloc(aligned, 10, 64);
    EXPECT_EQ(km_aligned_free(aligned, block), KM_CORRUPT);
    calls.free = stack.calls->free;
    EXPECT_OK(km_aligned_free(aligned, block));
    EXPECT_EQ(km_stack_stats(stack.self).used + km_aligned_stats(aligned).used, 0);
}

/* The high side moves the parent's block on every resize, and the low side never does. */
TEST(aligned_resize_preserves_payload_and_alignment)
{
    km_double_stack *stack = km_double_stack_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
    for (unsigned side = KM_SIDE_LOW; side <= KM_SIDE_HIGH; side++) {
        km_aligned *aligned = create_aligned(km_double_stack_allocator(stack, side));
        const km_allocator allocator = km_aligned_allocator(aligned);
        choices source = test_choices(side);
        size_t size = 10;
        void *block = km_allocator_alloc(allocator, size, 64);
        for (uint32_t seed = 0; seed < 40; seed++) {
            const size_t new_size = 1 + choose(&source, 300);
            test_fill(block, size, seed);
            block = km_allocator_resize(allocator, block, size, new_size, 64);
            EXPECT(block && (uintptr_t)block % 64 == 0);
            EXPECT(test_holds(block, new_size < size ? new_size : size, seed));
            size = new_size;
            EXPECT_EQ(km_aligned_stats(aligned).used, KM_ALIGNED_BLOCK_BYTES(size, 64));
        }
        EXPECT_OK(km_allocator_free(allocator, block, size));
        EXPECT_EQ(km_double_stack_stats(stack).used, 0);
    }
}

TEST(aligned_resize_leaves_block_unchanged_on_failure)
{
    km_aligned *aligned = create_aligned(km_stack_allocator(km_stack_init(test_memory(500), 500)));
    const km_allocator allocator = km_aligned_allocator(aligned);
    char *block = km_allocator_alloc(allocator, 100, 32);
    test_fill(block, 100, 1);
    EXPECT_SAME(km_allocator_resize(allocator, block, 100, 500, 32), NULL);
    EXPECT_SAME(km_allocator_resize(allocator, block, 100, SIZE_MAX, 32), NULL);
    EXPECT_SAME(km_allocator_resize(allocator, block + 32, 68, 8, 32), NULL);
    EXPECT(test_holds(block, 100, 1));
    EXPECT_OK(km_base_last_failure(km_aligned_base(aligned)));
    EXPECT_OK(km_allocator_free(allocator, block, 100));
    EXPECT_EQ(km_aligned_stats(aligned).used, 0);
}

#if KM_DEBUG
TEST(aligned_free_detects_overrun_in_debug_build)
{
    km_aligned *aligned = create_aligned(km_heap_allocator(create_heap()));
    char *block = km_aligned_alloc(aligned, 10, 256);
    km_byte_store(block + 10, 0);
    EXPECT_EQ(km_aligned_free(aligned, block), KM_OVERRUN);
}
#endif

#if KM_ASAN
TEST(aligned_poisons_padding_and_freed_blocks_for_asan)
{
    km_aligned *aligned = create_aligned(km_stack_allocator(km_stack_init(test_memory(500), 500)));
    char *block = km_aligned_alloc(aligned, 21, 64);
    EXPECT(!__asan_address_is_poisoned(block) && !__asan_address_is_poisoned(block + 20));
    EXPECT(__asan_address_is_poisoned(block - 1) && __asan_address_is_poisoned(block + 21));
    EXPECT_OK(km_aligned_free(aligned, block));
    EXPECT(__asan_address_is_poisoned(block));
}
#endif
