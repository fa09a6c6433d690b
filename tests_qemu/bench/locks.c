/* The longest time for which each allocator holds its lock, with LOCKS=1: over seeded random calls
 * that keep it near full, and again with blocks and memory ten times as large. Calls that are
 * documented to hold it for a whole pass, such as the checks, are excluded. */
#include "bench.h"
#include "interrupts.h"
#include <kernel_mem/kernel_mem.h>
#include <kernel_mem/reloc_options.h>

enum {
    BLOCK_COUNT = 48,
    MAX_BLOCK_SIZE = 256,
    MEMORY_BYTES = 5000,
    ROUND_COUNT = 4000,
    REGION_COUNT = 8
};

typedef struct workload {
    void *memory;
    size_t bytes, max_block_size;
    const km_lock *lock;
    choices source;
} workload;

static uint32_t get_random(workload *load, uint32_t bound)
{
    return choose(&load->source, bound);
}

static size_t get_random_size(workload *load)
{
    return 1 + get_random(load, (uint32_t)load->max_block_size * 4 >> get_random(load, 6));
}

static size_t get_random_alignment(workload *load)
{
    return get_random(load, 4) == 0 ? (size_t)16 << get_random(load, 4) : 1;
}

static void use_arena(workload *load)
{
    static const char *const names[REGION_COUNT] = {"level", "frame", "heap",  "sprites",
                                                    "sound", "tiles", "stack", "bullets"};
    km_arena *arena = km_arena_init(load->memory, load->bytes);
    test_set_lock(km_arena_base(arena), load->lock);
    void *latest = NULL;
    for (size_t i = 0; i < REGION_COUNT; i++)
        EXPECT(latest = km_arena_carve(arena, names[i], load->max_block_size));
    EXPECT(km_arena_find(arena, names[REGION_COUNT - 1]));
    EXPECT_OK(km_arena_release(arena, latest));
    km_arena_clear(arena);
}

static void use_heap(workload *load)
{
    km_heap *heap = km_heap_init(load->memory, load->bytes);
    test_set_lock(km_heap_base(heap), load->lock);
    void *blocks[BLOCK_COUNT] = {NULL};
    for (int round = 0; round < ROUND_COUNT; round++) {
        void **block = &blocks[get_random(load, BLOCK_COUNT)];
        if (!*block) {
            *block = km_heap_alloc_aligned(heap, get_random_size(load), get_random_alignment(load));
        } else if (get_random(load, 2) == 0) {
            void *resized = km_heap_realloc(heap, *block, get_random_size(load));
            *block = resized ? resized : *block;
        } else {
            EXPECT_OK(km_heap_free(heap, *block));
            *block = NULL;
        }
        if (get_random(load, 64) == 0)
            EXPECT_LE(km_heap_largest_free(heap), km_heap_stats(heap).free);
    }
    EXPECT_NE(km_heap_stats(heap).failures, 0);
}

static void change_reloc_block(workload *load, km_reloc *heap, km_handle block)
{
    if (km_reloc_is_pinned(heap, block))
        EXPECT_OK(km_reloc_unpin(heap, block));
    else if (get_random(load, 16) == 0)
        EXPECT(km_reloc_pin(heap, block));
    else if (get_random(load, 2) == 0)
        (void)km_reloc_resize_compacting(heap, block, get_random_size(load));
    else
        EXPECT_OK(km_reloc_free(heap, block));
}

static void churn_reloc(workload *load, bool has_options)
{
    km_reloc *heap = km_reloc_init(load->memory, load->bytes, BLOCK_COUNT);
    test_set_lock(km_reloc_base(heap), load->lock);
    km_handle blocks[BLOCK_COUNT] = {{0}};
    for (int round = 0; round < ROUND_COUNT; round++) {
        km_handle *block = &blocks[get_random(load, BLOCK_COUNT)];
        const km_reloc_options options = {get_random_alignment(load), (uint16_t)get_random(load, 2),
                                          get_random(load, 16) == 0,  get_random(load, 8) == 0,
                                          get_random(load, 8) == 0,   NULL};
        if (km_reloc_get(heap, *block))
            change_reloc_block(load, heap, *block);
        else if (has_options)
            *block = km_reloc_alloc_with_compacting(heap, get_random_size(load), &options);
        else
            *block = km_reloc_alloc_compacting(heap, get_random_size(load));
        if (get_random(load, 8) == 0)
            (void)(get_random(load, 16) ? km_reloc_compact(heap, 4096)
                                        : km_reloc_compact_all(heap));
    }
    EXPECT(km_reloc_stats(heap).failures != 0 && km_reloc_details(heap).moved_bytes != 0);
}

static void use_reloc(workload *load)
{
    churn_reloc(load, false);
}

static void use_reloc_with_options(workload *load)
{
    churn_reloc(load, true);
}

static void use_stack(workload *load)
{
    km_stack *stack = km_stack_init(load->memory, load->bytes);
    test_set_lock(km_stack_base(stack), load->lock);
    const km_marker bottom = km_stack_mark(stack);
    while (km_stack_alloc_aligned(stack, get_random_size(load), get_random_alignment(load)))
        EXPECT_NE(km_stack_stats(stack).used, 0);
    EXPECT_OK(km_stack_rollback(stack, bottom));
    EXPECT_OK(km_stack_clear(stack));
}

static void use_double_stack(workload *load)
{
    km_double_stack *stack = km_double_stack_init(load->memory, load->bytes);
    test_set_lock(km_double_stack_base(stack), load->lock);
    const km_marker bottom = km_double_stack_mark(stack, KM_SIDE_HIGH);
    while (km_double_stack_alloc_aligned(stack, (km_side)get_random(load, 2), get_random_size(load),
                                         get_random_alignment(load)))
        EXPECT_NE(km_double_stack_stats(stack).used, 0);
    EXPECT_OK(km_double_stack_rollback(stack, KM_SIDE_HIGH, bottom));
    EXPECT_OK(km_double_stack_clear(stack, KM_SIDE_LOW));
}

static void use_frame(workload *load)
{
    km_frame *frame = km_frame_init(load->memory, load->bytes, 2);
    test_set_lock(km_frame_base(frame), load->lock);
    for (int frames = 0; frames < 4; frames++) {
        while (km_frame_alloc_aligned(frame, get_random_size(load), get_random_alignment(load)))
            EXPECT_NE(km_frame_stats(frame).used, 0);
        EXPECT_OK(km_frame_advance(frame));
    }
}

/* Only the child has the lock, because a child never holds its lock while it calls its parent. */
static void churn_child(workload *load, km_allocator child, size_t size)
{
    void *blocks[BLOCK_COUNT] = {NULL};
    for (int round = 0; round < ROUND_COUNT / 8; round++) {
        void **block = &blocks[get_random(load, BLOCK_COUNT)];
        if (*block)
            EXPECT_OK(km_allocator_free(child, *block, size));
        *block = *block ? NULL : km_allocator_alloc(child, size, KM_ALIGNMENT);
    }
}

static void use_aligned(workload *load)
{
    km_aligned *aligned =
        km_aligned_init(test_memory(KM_ALIGNED_BYTES), KM_ALIGNED_BYTES,
                        km_heap_allocator(km_heap_init(load->memory, load->bytes)));
    test_set_lock(km_aligned_base(aligned), load->lock);
    churn_child(load, km_aligned_allocator(aligned), load->max_block_size);
}

static void churn_pool(workload *load, km_pool *pool)
{
    test_set_lock(km_pool_base(pool), load->lock);
    churn_child(load, km_pool_allocator(pool), load->max_block_size);
    EXPECT_NE(km_pool_stats(pool).failures, 0);
    EXPECT_OK(km_pool_destroy(pool));
}

static void use_pool(workload *load)
{
    const km_pool_options options = {.is_zeroed = true};
    churn_pool(load, km_pool_init(load->memory, load->bytes, load->max_block_size, &options));
}

static void use_growing_pool(workload *load)
{
    const km_pool_options options = {
        .parent = km_heap_allocator(km_heap_init(load->memory, load->bytes)), .chunk_blocks = 4};
    const size_t bytes = KM_POOL_BYTES(0, 0);
    churn_pool(load, km_pool_init(test_memory(bytes), bytes, load->max_block_size, &options));
}

static void measure_lock_time(const char *row, const char *large_row,
                              void (*run_workload)(workload *))
{
    uint32_t max_instructions = 0;
    for (size_t scale = 1; scale <= 10; scale *= 10) {
        const km_lock *lock = test_timed_lock(&max_instructions);
        workload load = {test_memory(scale * MEMORY_BYTES), scale * MEMORY_BYTES,
                         scale * MAX_BLOCK_SIZE, lock, test_choices(1)};
        run_workload(&load);
        bench_record_value(scale == 1 ? row : large_row, max_instructions);
        if (test_get_free_memory() < 11 * MEMORY_BYTES && scale == 1)
            return;
    }
    if (!KM_DEBUG) /* the relocatable heap then poisons with the lock held */
        bench_expect_constant_cost(row, large_row);
}

#define BENCH_LOCK_TIME(name)                                                               \
    BENCH(longest_lock_of_##name)                                                           \
    {                                                                                       \
        measure_lock_time("km_" #name "/longest_locked", "km_" #name "/longest_locked/10x", \
                          use_##name);                                                      \
    }

BENCH_LOCK_TIME(arena)
BENCH_LOCK_TIME(heap)
BENCH_LOCK_TIME(reloc)
BENCH_LOCK_TIME(reloc_with_options)
BENCH_LOCK_TIME(stack)
BENCH_LOCK_TIME(double_stack)
BENCH_LOCK_TIME(frame)
BENCH_LOCK_TIME(aligned)
BENCH_LOCK_TIME(pool)
BENCH_LOCK_TIME(growing_pool)
