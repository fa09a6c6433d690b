/* Compares pools with random options, some of which grow from a stack, with a list of the expected
 * live blocks. */
#include "model.h"
#include <kernel_mem/pool.h>
#include <kernel_mem/stack.h>

MODEL(pool);

enum { OPERATIONS_PER_ROUND = 500 };

typedef struct block_entry {
    char *block;
    uint32_t serial;
    bool is_visited;
} block_entry;

typedef struct reference_model {
    choices *source;
    km_pool *pool;
    km_stack *parent;
    km_pool_options options;
    block_entry *entries;
    size_t live_count, max_entries, peak, block_size;
    uint32_t serial;
    test_misuse_log misuse;
} reference_model;

static void allocate_block(reference_model *reference)
{
    if (reference->live_count == reference->max_entries)
        return;
    const bool was_full = reference->live_count == km_pool_capacity(reference->pool);
    const size_t overflows = km_pool_overflows(reference->pool);
    char *block = km_pool_alloc(reference->pool);
    EXPECT_EQ(km_pool_overflows(reference->pool), overflows + (was_full && block));
    if (!block) {
        EXPECT(was_full);
        EXPECT_EQ(km_base_last_failure(km_pool_base(reference->pool)), KM_FULL);
        return;
    }
    EXPECT_EQ((uintptr_t)block %
                  (reference->options.alignment ? reference->options.alignment : KM_ALIGNMENT),
              0);
    for (size_t index = 0; reference->options.is_zeroed && index < reference->block_size; index++)
        EXPECT_EQ(block[index], 0);
    reference->entries[reference->live_count++] = (block_entry){block, ++reference->serial, true};
    reference->peak =
        reference->live_count > reference->peak ? reference->live_count : reference->peak;
    test_fill(block, reference->block_size, reference->serial);
}

static char *remove_entry(reference_model *reference, size_t index)
{
    const block_entry removed = reference->entries[index];
    EXPECT(test_holds(removed.block, reference->block_size, removed.serial));
    reference->entries[index] = reference->entries[--reference->live_count];
    return removed.block;
}

static void expect_free_rejected(reference_model *reference, void *pointer, km_status status)
{
    EXPECT(!km_pool_is_live(reference->pool, pointer));
    EXPECT_EQ(km_pool_free(reference->pool, pointer), status);
    EXPECT_EQ(reference->misuse.calls--, 1);
    EXPECT_SAME(reference->misuse.subject, pointer);
}

static void free_random_block(reference_model *reference)
{
    if (reference->live_count == 0)
        return;
    char *block =
        remove_entry(reference, choose(reference->source, (uint32_t)reference->live_count));
    const uint32_t interior_offset = choose(reference->source, (uint32_t)reference->block_size);
    if (interior_offset != 0)
        expect_free_rejected(reference, block + interior_offset, KM_FOREIGN_POINTER);
    EXPECT(km_pool_is_live(reference->pool, block));
    EXPECT_OK(km_pool_free(reference->pool, block));
    expect_free_rejected(reference, block, KM_DOUBLE_FREE);
}

/* Marks `block` as visited, and sometimes frees it or another block. */
static void mark_visited(void *block, void *context)
{
    reference_model *reference = context;
    size_t index = 0;
    while (index < reference->live_count && reference->entries[index].block != block)
        index++;
    EXPECT(index < reference->live_count && !reference->entries[index].is_visited);
    reference->entries[index].is_visited = true;
    const uint32_t choice = choose(reference->source, 8);
    if (choice == 0)
        EXPECT_OK(km_pool_free(reference->pool, remove_entry(reference, index)));
    else if (choice == 1)
        free_random_block(reference);
}

static void visit_all(reference_model *reference)
{
    for (size_t index = 0; index < reference->live_count; index++)
        reference->entries[index].is_visited = false;
    km_pool_visit(reference->pool, mark_visited, reference);
    for (size_t index = 0; index < reference->live_count; index++)
        EXPECT(reference->entries[index].is_visited);
    test_walk_totals totals = {0};
    km_pool_walk(reference->pool, test_accumulate_block, &totals);
    EXPECT_EQ(totals.free_bytes, km_pool_stats(reference->pool).free);
    EXPECT_OK(km_pool_check(reference->pool));
}

static void release_all(reference_model *reference, bool should_destroy)
{
    while (reference->live_count != 0)
        remove_entry(reference, 0);
    EXPECT_OK(should_destroy ? km_pool_destroy(reference->pool) : km_pool_clear(reference->pool));
    EXPECT(!should_destroy || km_stack_stats(reference->parent).used == 0);
    EXPECT_OK(km_pool_check(reference->pool));
}

static void run_random_operation(reference_model *reference)
{
    const uint32_t choice = choose(reference->source, 128);
    if (choice < 76)
        allocate_block(reference);
    else if (choice < 122)
        free_random_block(reference);
    else if (choice < 127)
        visit_all(reference);
    else
        release_all(reference, choose(reference->source, 2));
    const km_stats stats = km_pool_stats(reference->pool);
    const size_t stride = (stats.used + stats.free) / km_pool_capacity(reference->pool);
    EXPECT_EQ(km_pool_count(reference->pool), reference->live_count);
    EXPECT_EQ(stats.used, reference->live_count * stride);
    EXPECT_EQ(stats.peak, reference->peak * stride);
    EXPECT_EQ(reference->misuse.calls, 0);
}

/* A quarter of `memory` holds the entries, a quarter the parent, and up to half the pool. */
static void init_reference_model(reference_model *reference, choices *source, char *memory,
                                 size_t bytes)
{
    *reference =
        (reference_model){.source = source, .max_entries = bytes / 4 / sizeof(block_entry) - 1};
    reference->entries = (void *)(memory + km_get_padding(memory, KM_ALIGNOF(block_entry)));
    reference->parent = km_stack_init(memory + bytes / 4, bytes / 4);
    reference->block_size = 1 + choose(source, 72);
    reference->options.alignment = choose(source, 2) ? 0 : 1U << choose(source, 7);
    reference->options.is_zeroed = choose(source, 4) == 0;
    reference->options.chunk_blocks = choose(source, 12);
    if (choose(source, 2))
        reference->options.parent = km_stack_allocator(reference->parent);
    const size_t min_size = KM_POOL_BYTES_ALIGNED(1, reference->block_size, 64);
    const size_t size = min_size + choose(source, (uint32_t)(bytes / 2 - 16 - min_size));
    reference->pool = km_pool_init(memory + bytes / 2 + choose(source, 16), size,
                                   reference->block_size, &reference->options);
    EXPECT(reference->pool && reference->parent);
    test_watch_misuse(km_pool_base(reference->pool), &reference->misuse);
}

void pool_model(choices *source, void *memory, size_t bytes, uint32_t operations)
{
    while (operations != 0 && !choices_are_exhausted(source)) {
        reference_model reference;
        init_reference_model(&reference, source, memory, bytes);
        for (int remaining = OPERATIONS_PER_ROUND;
             remaining && operations && !choices_are_exhausted(source); remaining--)
            run_random_operation(&reference), operations--;
        release_all(&reference, true);
        km_memory_reclaim(memory, bytes);
    }
}
