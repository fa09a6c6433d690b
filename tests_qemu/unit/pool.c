#include "model.h"
#include <kernel_mem/pool.h>
#include <kernel_mem/stack.h>
#include <string.h>

MODEL(pool);

enum { MEMORY_BYTES = 1024, BLOCK_SIZE = 24, POISON_PATTERN = 0xDD };

static km_pool *create_pool(size_t blocks, const km_pool_options *options)
{
    const size_t bytes = KM_POOL_BYTES(blocks, BLOCK_SIZE);
    km_pool *pool = km_pool_init(test_memory(bytes), bytes, BLOCK_SIZE, options);
    EXPECT(pool);
    return pool;
}

static size_t allocate_all(km_pool *pool)
{
    size_t count = 0;
    while (km_pool_alloc(pool))
        count++;
    return count;
}

TEST(pool_matches_reference_model)
{
    choices source = test_choices(9);
    pool_model(&source, test_memory(4096), 4096, 8000);
}

TEST(pool_alloc_returns_null_when_full)
{
    km_pool *pool = create_pool(20, NULL);
    test_misuse_log misuse;
    test_watch_misuse(km_pool_base(pool), &misuse);
    void *block = km_pool_alloc(pool);
    EXPECT_EQ(allocate_all(pool), km_pool_capacity(pool) - 1);
    EXPECT_EQ(km_base_last_failure(km_pool_base(pool)), KM_FULL);
    EXPECT_EQ(km_pool_stats(pool).failures, 1);
    EXPECT_EQ(km_pool_stats(pool).free, 0);
    EXPECT_OK(km_pool_free(pool, NULL));
    EXPECT_OK(km_pool_free(pool, block));
    EXPECT_SAME(km_pool_alloc(pool), block);
    EXPECT_EQ(misuse.calls, 0);
}

TEST(pool_blocks_have_no_header)
{
    const km_pool_options packed = {.alignment = 4};
    km_pool *pool = km_pool_init(test_memory(MEMORY_BYTES), MEMORY_BYTES, 12, &packed);
    const char *first = km_pool_alloc(pool);
    EXPECT_SAME(km_pool_alloc(pool), first + 12 + KM_GUARD_BYTES);
}

TEST(pool_init_does_not_write_to_blocks)
{
    char *memory = memset(test_memory(4 * MEMORY_BYTES), 'j', 4 * MEMORY_BYTES);
    EXPECT(km_pool_init(memory, 4 * MEMORY_BYTES, 8, NULL));
    for (size_t index = sizeof(km_pool); index < 4 * MEMORY_BYTES; index++)
        EXPECT_EQ(km_byte_load(memory + index), 'j');
}

TEST(pool_free_rejects_every_address_except_live_blocks)
{
    char *memory = test_memory(MEMORY_BYTES);
    for (size_t size = 4; size <= 48; size += 4) {
        const km_pool_options packed = {.alignment = 4};
        km_pool *pool = km_pool_init(memory + 64, 448, size, &packed);
        const char *live_block = km_pool_alloc(pool);
        size_t free_block_count = 0;
        for (char *address = memory; address < memory + 600; address++) {
            const km_status status =
                address == live_block ? KM_FOREIGN_POINTER : km_pool_free(pool, address);
            EXPECT(status == KM_FOREIGN_POINTER || status == KM_DOUBLE_FREE);
            free_block_count += status == KM_DOUBLE_FREE;
        }
        EXPECT_EQ(free_block_count, km_pool_capacity(pool) - 1);
        EXPECT_EQ(km_pool_count(pool), 1);
        EXPECT_OK(km_pool_check(pool));
    }
}

TEST(pool_free_rejects_double_free_without_side_effects)
{
    km_pool *pool = create_pool(4, NULL);
    void *first = km_pool_alloc(pool), *second = km_pool_alloc(pool);
    EXPECT_OK(km_pool_free(pool, first));
    EXPECT_OK(km_pool_free(pool, second));
    EXPECT_EQ(km_pool_free(pool, first), KM_DOUBLE_FREE);
    EXPECT_EQ(allocate_all(pool), km_pool_capacity(pool));
    EXPECT_OK(km_pool_clear(pool));
    EXPECT_EQ(km_pool_free(pool, second), KM_DOUBLE_FREE);
    EXPECT_EQ(allocate_all(pool), km_pool_capacity(pool));
}

TEST(pool_init_rejects_invalid_arguments)
{
    void *memory = test_memory(MEMORY_BYTES);
    const km_allocator parent = km_stack_allocator(km_stack_init(test_memory(256), 256));
    EXPECT(!km_pool_init(NULL, MEMORY_BYTES, 8, NULL) &&
           !km_pool_init(memory, MEMORY_BYTES, 0, NULL));
    EXPECT(!km_pool_init(memory, SIZE_MAX, 8, NULL));
    EXPECT(!km_pool_init(memory, KM_POOL_MAX_BYTES, 8, NULL)); /* too many blocks */
    EXPECT(!km_pool_init(memory, MEMORY_BYTES, 8, &(km_pool_options){.alignment = 24}));
    for (size_t delta = 0; delta < 40; delta++)
        EXPECT(!km_pool_init(memory, MEMORY_BYTES, SIZE_MAX - delta, NULL));
    for (size_t power = MEMORY_BYTES; power != 0; power *= 2) {
        const km_pool_options huge_chunks = {.parent = parent, .chunk_blocks = power};
        EXPECT(!km_pool_init(memory, MEMORY_BYTES, power, NULL));
        EXPECT(!km_pool_init(memory, MEMORY_BYTES, 8, &(km_pool_options){.alignment = power}));
        EXPECT(!km_pool_init(memory, MEMORY_BYTES, 2 << 20, &huge_chunks));
    }
}

TEST(pool_init_stays_in_bounds_at_every_size_and_misalignment)
{
    char *memory = test_memory(500);
    size_t live_count = 0;
    for (size_t bytes = 0; bytes < 480; bytes++) {
        char *start = memory + bytes % 17;
        km_pool *pool = km_pool_init(start, bytes, 1 + bytes % 11, NULL);
        for (char *block = NULL; pool && (block = km_pool_alloc(pool)) != NULL;) {
            EXPECT(block + 1 + bytes % 11 <= start + bytes);
            EXPECT_EQ((uintptr_t)block % KM_ALIGNOF(max_align_t), 0);
            memset(block, 0xFF, 1 + bytes % 11);
        }
        EXPECT(!pool || km_pool_check(pool) == KM_OK);
        live_count = km_pool_count(pool);
    }
    EXPECT_NE(live_count, 0);
}

TEST(pool_sizing_macro_suffices_at_every_misalignment)
{
    char *memory = test_memory(3 * MEMORY_BYTES);
    for (size_t iteration = 0; iteration < 2000; iteration++) {
        const size_t count = 1 + iteration % 19;
        const size_t size = 1 + iteration % 41;
        const size_t alignment = 1U << iteration % 7;
        const km_pool_options options = {.alignment = alignment};
        const size_t bytes = KM_POOL_BYTES_ALIGNED(count, size, alignment);
        EXPECT_LE(count,
                  km_pool_capacity(km_pool_init(memory + iteration % 64, bytes, size, &options)));
    }
}

static void expect_no_visit(void *block, void *context)
{
    (void)block, (void)context;
    EXPECT(!"the visitor not to be called");
}

TEST(pool_queries_treat_null_as_empty)
{
    EXPECT_EQ(km_pool_stats(NULL).total + km_pool_count(NULL) + km_pool_overflows(NULL), 0);
    EXPECT_EQ(km_pool_capacity(NULL), 0);
    EXPECT(!km_pool_is_live(NULL, test_memory(BLOCK_SIZE)));
    EXPECT_OK(km_pool_check(NULL));
    km_pool_walk(NULL, test_expect_no_block, NULL);
    km_pool_visit(NULL, expect_no_visit, NULL);
    EXPECT_SAME(km_pool_base(NULL), NULL);
    EXPECT(!km_allocator_alloc(km_pool_allocator(NULL), 1, 1));
}

TEST(pool_allocator_rejects_requests_that_exceed_block)
{
    km_pool *pool = create_pool(4, NULL);
    const km_allocator parent = km_pool_allocator(pool);
    static const struct {
        size_t size, alignment;
        km_status status;
    } invalid_requests[] = {{BLOCK_SIZE + 1, 4, KM_BAD_ARGUMENT},
                            {0, 4, KM_ZERO_SIZE},
                            {8, 64, KM_BAD_ALIGNMENT},
                            {8, 3, KM_BAD_ALIGNMENT}};
    for (size_t index = 0; index < sizeof invalid_requests / sizeof *invalid_requests; index++) {
        EXPECT(!km_allocator_alloc(parent, invalid_requests[index].size,
                                   invalid_requests[index].alignment));
        EXPECT_EQ(km_base_last_failure(km_pool_base(pool)), invalid_requests[index].status);
    }
    void *block = km_allocator_alloc(parent, BLOCK_SIZE, KM_ALIGNMENT);
    EXPECT(km_pool_is_live(pool, block));
    EXPECT_OK(km_allocator_free(parent, block, BLOCK_SIZE));
    EXPECT_EQ(km_pool_count(pool), 0);
}

TEST(pool_allocator_resizes_live_block_up_to_block_size)
{
    const km_allocator parent = km_pool_allocator(create_pool(4, NULL));
    void *block = km_allocator_alloc(parent, 4, 4);
    EXPECT_SAME(km_allocator_resize(parent, block, 4, BLOCK_SIZE + 1, 4), NULL);
    EXPECT_SAME(km_allocator_resize(parent, block, 4, BLOCK_SIZE, 4), block);
    EXPECT_OK(km_allocator_free(parent, block, BLOCK_SIZE));
    EXPECT_SAME(km_allocator_resize(parent, block, BLOCK_SIZE, 4, 4), NULL);
}

/* ---- Growth ---- */

/* A stack that fails one chosen allocation, and optionally every free. */
typedef struct failing_allocator {
    km_stack *stack;
    size_t allocs_until_failure;
    bool should_fail_frees;
} failing_allocator;

static void *alloc_or_fail(void *self, size_t size, size_t alignment)
{
    failing_allocator *parent = self;
    return parent->allocs_until_failure-- == 0
               ? NULL
               : km_stack_alloc_aligned(parent->stack, size, alignment);
}

static km_status free_or_fail(void *self, void *block, size_t size)
{
    failing_allocator *parent = self;
    return parent->should_fail_frees
               ? KM_OVERRUN
               : km_allocator_free(km_stack_allocator(parent->stack), block, size);
}

static km_pool *create_growing_pool(failing_allocator *parent, size_t allocs_until_failure)
{
    static const km_allocator_calls calls = {.alloc = alloc_or_fail, .free = free_or_fail};
    if (!parent->stack)
        parent->stack = km_stack_init(test_memory(4 * MEMORY_BYTES), 4 * MEMORY_BYTES);
    parent->allocs_until_failure = allocs_until_failure;
    return create_pool(3, &(km_pool_options){.parent = {&calls, parent}, .chunk_blocks = 3});
}

TEST(pool_leaks_nothing_when_each_chunk_allocation_fails)
{
    enum { CHUNK_COUNT = 5 };
    failing_allocator parent = {0};
    for (size_t failing_chunk = 0; failing_chunk < CHUNK_COUNT; failing_chunk++) {
        km_pool *pool = create_growing_pool(&parent, failing_chunk);
        const size_t primary_capacity = km_pool_capacity(pool);
        const size_t initial_bytes = km_pool_stats(pool).total;
        EXPECT_EQ(allocate_all(pool), primary_capacity + 3 * failing_chunk);
        EXPECT_EQ(km_pool_overflows(pool), failing_chunk);
        EXPECT_OK(km_pool_check(pool));
        while (km_pool_overflows(pool) < CHUNK_COUNT)
            EXPECT(km_pool_alloc(pool));
        EXPECT_LT(initial_bytes + CHUNK_COUNT * 3 * BLOCK_SIZE, km_pool_stats(pool).total);
        EXPECT_OK(km_pool_destroy(pool));
        EXPECT_EQ(km_stack_stats(parent.stack).used, 0);
        EXPECT_EQ(km_pool_stats(pool).total, initial_bytes);
    }
}

TEST(pool_destroy_keeps_chunks_when_parent_free_fails)
{
    failing_allocator parent = {.should_fail_frees = true};
    km_pool *pool = create_growing_pool(&parent, 2);
    const size_t capacity = allocate_all(pool);
    EXPECT_EQ(km_pool_destroy(pool), KM_OVERRUN);
    EXPECT_OK(km_pool_check(pool));
    parent.allocs_until_failure = 0;
    EXPECT_EQ(allocate_all(pool), capacity);
}

TEST(pool_grows_from_zero_initial_capacity)
{
    km_stack *stack = km_stack_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
    km_pool_options options = {.parent = km_stack_allocator(stack)};
    void *memory = test_memory(KM_POOL_BYTES(0, 100));
    EXPECT(!km_pool_init(memory, KM_POOL_BYTES(0, 100), 100, &options));
    options.chunk_blocks = 2;
    km_pool *pool = km_pool_init(memory, KM_POOL_BYTES(0, 100), 100, &options);
    EXPECT_EQ(km_pool_capacity(pool), 0);
    EXPECT_OK(km_pool_free(pool, km_pool_alloc(pool)));
    EXPECT_EQ(km_pool_capacity(pool), 2);
    EXPECT_OK(km_pool_check(pool));
}

/* ---- Corruption ---- */

static void expect_bit_flip_detected(const km_pool *pool, void *field, uint32_t bits)
{
    km_word_store(field, km_word_load(field) ^ bits);
    EXPECT_EQ(km_pool_check(pool), KM_CORRUPT);
    km_word_store(field, km_word_load(field) ^ bits);
    EXPECT_OK(km_pool_check(pool));
}

static void expect_null_link_detected(const km_pool *pool, void *field)
{
    void *original = km_pointer_load(field);
    km_pointer_store(field, NULL);
    EXPECT_EQ(km_pool_check(pool), KM_CORRUPT);
    km_pointer_store(field, original);
}

TEST(pool_check_detects_corruption_of_each_field)
{
    failing_allocator parent = {0};
    km_pool *pool = create_growing_pool(&parent, SIZE_MAX);
    void *freed[] = {km_pool_alloc(pool), km_pool_alloc(pool)};
    while (km_pool_overflows(pool) < 2)
        EXPECT(km_pool_alloc(pool));
    EXPECT_OK(km_pool_free(pool, freed[0]));
    EXPECT_OK(km_pool_free(pool, freed[1]));

    km_pool_run *primary = &pool->primary;
    void *const fields[] = {&primary->inverse,
                            &primary->bias,
                            &primary->shift,
                            &primary->touched_count,
                            &primary->fast_path_limit,
                            &primary->next_index,
                            &primary->free_count,
                            (void *)&primary->first_block,
                            &primary->stride,
                            &primary->capacity,
                            &pool->chunk_count,
                            &pool->chunk_live_count,
                            freed[0],
                            freed[1]};
    for (size_t index = 0; index < sizeof fields / sizeof *fields; index++) {
        expect_bit_flip_detected(pool, fields[index], 2);
        expect_bit_flip_detected(pool, fields[index], 0x100);
    }
    expect_bit_flip_detected(pool, primary + 1, 4); /* the bitmap */
    expect_bit_flip_detected(pool, primary + 1, 5);
    expect_bit_flip_detected(pool, &pool->block_size, 0x100);
    expect_bit_flip_detected(pool, &pool->primary_bytes, 0x1000);
    expect_bit_flip_detected(pool, &pool->chunk_blocks, 0x100);
    expect_null_link_detected(pool, (void *)&pool->chunks);
    expect_null_link_detected(pool, (void *)&pool->chunk_tree);
    expect_null_link_detected(pool, (void *)&pool->partial_chunks);

    struct km_pool_chunk *partial_chunks = pool->partial_chunks;
    parent.allocs_until_failure = 0;
    allocate_all(pool);
    pool->partial_chunks = partial_chunks;
    EXPECT_EQ(km_pool_check(pool), KM_CORRUPT);
}

TEST(pool_alloc_detects_corrupt_free_list_link)
{
    km_pool *pool = create_pool(4, NULL);
    void *first = km_pool_alloc(pool), *second = km_pool_alloc(pool);
    EXPECT_OK(km_pool_free(pool, first));
    EXPECT_OK(km_pool_free(pool, second));
    km_word_store(second, 0x12345678);
    EXPECT_LE(allocate_all(pool), 1);
    EXPECT_EQ(km_base_last_failure(km_pool_base(pool)), KM_CORRUPT);
    EXPECT_OK(km_pool_clear(pool));
    EXPECT_EQ(allocate_all(pool), km_pool_capacity(pool));
}

TEST(pool_walk_reports_leaked_block_with_site)
{
    km_pool *pool = create_pool(4, NULL);
    const void *leaked = km_pool_alloc(pool);
    EXPECT_OK(km_pool_free(pool, km_pool_alloc(pool)));
    test_walk_totals totals = {0};
    km_pool_walk(pool, test_accumulate_block, &totals);
    const km_block found = totals.last_live;
    EXPECT_SAME(found.address, leaked);
    EXPECT_EQ(found.size, BLOCK_SIZE);
    EXPECT_EQ(found.site && strstr(found.site, "pool.c:"), KM_DEBUG);
}

#if KM_DEBUG
TEST(pool_detects_overrun_in_debug_build)
{
    km_pool *pool = create_pool(4, NULL);
    char *block = km_pool_alloc(pool);
    EXPECT(km_pool_alloc(pool));
    km_byte_store(block + BLOCK_SIZE, 0);
    EXPECT_EQ(km_pool_check(pool), KM_OVERRUN);
    EXPECT_EQ(km_pool_free(pool, block), KM_OVERRUN);
    EXPECT_EQ(km_pool_clear(pool), KM_OVERRUN);
    EXPECT_EQ(km_pool_destroy(pool), KM_OVERRUN);
    EXPECT_EQ(km_pool_count(pool), 2);
}

/* The guard bytes are followed by the block's encoded size and its site. */
TEST(pool_detects_corrupt_guard_trailer_in_debug_build)
{
    km_pool *pool = create_pool(4, NULL);
    char *block = km_pool_alloc(pool);
    char *encoded_size = block + pool->primary.stride - sizeof(char *) - sizeof(uint32_t);
    km_word_store(encoded_size, ~km_word_load(encoded_size));
    EXPECT_EQ(km_pool_free(pool, block), KM_OVERRUN);
    km_word_store(encoded_size, ~km_word_load(encoded_size));
    EXPECT_OK(km_pool_free(pool, block));
}

TEST(pool_poisons_freed_blocks_in_debug_build)
{
    km_pool *pool = create_pool(4, NULL);
    char *freed = memset(km_pool_alloc(pool), 1, BLOCK_SIZE);
    char *cleared = memset(km_pool_alloc(pool), 1, BLOCK_SIZE);
    EXPECT_OK(km_pool_free(pool, freed));
    EXPECT_EQ(km_byte_load(freed + BLOCK_SIZE - 1), POISON_PATTERN);
    EXPECT_OK(km_pool_clear(pool));
    EXPECT_EQ(km_byte_load(cleared), POISON_PATTERN);
}
#endif

#if KM_ASAN
TEST(pool_poisons_free_bytes_for_asan)
{
    km_pool *pool = km_pool_init(test_memory(MEMORY_BYTES), MEMORY_BYTES, 21, NULL);
    char *freed = km_pool_alloc(pool), *cleared = km_pool_alloc(pool);
    EXPECT(!__asan_address_is_poisoned(freed + 20) && __asan_address_is_poisoned(freed + 21));
    EXPECT_OK(km_pool_free(pool, freed));
    EXPECT(__asan_address_is_poisoned(freed) && !__asan_address_is_poisoned(cleared));
    EXPECT_OK(km_pool_clear(pool));
    EXPECT(__asan_address_is_poisoned(cleared));
}
#endif
