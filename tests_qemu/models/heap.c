/* The heap against a reference model: a table of its allocated blocks, each filled with its own
 * pattern. */
#include "model.h"
#include <kernel_mem/heap.h>

MODEL(heap);

enum { MAX_BLOCK_COUNT = 4096, CACHE_LINE_BYTES = 32, OPERATIONS_PER_PHASE = 400 };

typedef struct block_entry {
    char *block; /* NULL if the entry is not in use */
    uint32_t size;
    uint16_t seed;
    uint8_t alignment_log;
    bool is_dma;
} block_entry;

typedef struct model_state {
    choices *source;
    km_heap *heap;
    block_entry *entries;
    uint32_t entry_count, live_count, largest_size, frequent_size, alloc_probability_tenths;
    const char *dma_start, *dma_end;
    size_t peak;
    test_misuse_log misuse;
} model_state;

static uint32_t choose_size(const model_state *state)
{
    switch (choose(state->source, 8)) {
    case 0:
        return 1 + choose(state->source, state->largest_size);
    case 1:
    case 2:
        return 1 + choose(state->source, state->largest_size / 4 + 1);
    case 3:
    case 4:
        return 1 + choose(state->source, 64);
    default:
        return state->frequent_size;
    }
}

static void record_block(model_state *state, block_entry *entry, char *block, uint32_t size)
{
    const size_t usable_size = km_heap_size(state->heap, block);
    EXPECT_LE(size, usable_size);
    EXPECT_EQ(km_get_padding(block, KM_ALIGNMENT) |
                  km_get_padding(block, (size_t)1 << entry->alignment_log),
              0);
    if (entry->is_dma) {
        EXPECT(state->dma_start <= block && block + usable_size <= state->dma_end);
        EXPECT_EQ(km_get_padding(block, CACHE_LINE_BYTES) | usable_size % CACHE_LINE_BYTES, 0);
    }
    entry->block = block, entry->size = (uint32_t)usable_size, entry->seed++;
    test_fill(block, usable_size, entry->seed);
}

static void expect_exhaustion(const model_state *state, const block_entry *entry, uint32_t size)
{
    const km_status reason = km_base_last_failure(km_heap_base(state->heap));
    EXPECT(reason == KM_FULL || reason == KM_FRAGMENTED);
    if (entry->alignment_log == 0 && !entry->is_dma)
        EXPECT_LT(km_heap_largest_free(state->heap), size);
}

static void allocate_entry(model_state *state, block_entry *entry)
{
    const uint32_t size = choose_size(state), kind = choose(state->source, 16);
    entry->alignment_log = kind == 0 ? (uint8_t)(1 + choose(state->source, 9)) : 0;
    entry->is_dma = kind == 1 && state->dma_start;
    char *block = NULL;
    if (kind <= 1)
        block = km_heap_alloc_in(state->heap, size, (size_t)1 << entry->alignment_log,
                                 entry->is_dma ? KM_MEMORY_DMA : KM_MEMORY_ANY);
    else
        block = kind == 2 ? km_heap_calloc(state->heap, size, 1) : km_heap_alloc(state->heap, size);
    if (!block) {
        expect_exhaustion(state, entry, size);
        return;
    }
    for (uint32_t offset = 0; kind == 2 && offset < size; offset++)
        EXPECT_EQ(block[offset], 0);
    record_block(state, entry, block, size);
    state->live_count++;
}

static void resize_entry(model_state *state, block_entry *entry)
{
    const uint32_t size =
        choose(state->source, 2) ? choose_size(state) : entry->size + choose(state->source, 40);
    EXPECT(test_holds(entry->block, entry->size, entry->seed));
    char *block = km_heap_realloc(state->heap, entry->block, size);
    if (!block) {
        expect_exhaustion(state, entry, size);
        return;
    }
    if (size <= entry->size)
        EXPECT_SAME(block, entry->block);
    EXPECT(test_holds(block, size < entry->size ? size : entry->size, entry->seed));
    record_block(state, entry, block, size);
}

static void free_entry(model_state *state, block_entry *entry)
{
    EXPECT(test_holds(entry->block, entry->size, entry->seed));
    EXPECT_OK(km_heap_free(state->heap, entry->block));
    if (choose(state->source, 8) == 0) {
        EXPECT(km_status_is_misuse(km_heap_free(state->heap, entry->block)));
        EXPECT_EQ(state->misuse.calls--, 1);
    }
    entry->block = NULL, state->live_count--;
}

static void probe_largest_free(const model_state *state)
{
    const size_t largest = km_heap_largest_free(state->heap);
    if (choose(state->source, 2))
        EXPECT(!km_heap_alloc(state->heap, largest + 1));
    if (largest == 0)
        return;
    void *block = km_heap_alloc(state->heap, choose(state->source, 2)
                                                 ? largest
                                                 : 1 + choose(state->source, (uint32_t)largest));
    EXPECT(block);
    EXPECT_OK(km_heap_free(state->heap, block));
    EXPECT(!km_heap_alloc(state->heap, km_heap_largest_free(state->heap) + 1));
    km_heap_reset_peak(state->heap);
}

static void verify_heap(const model_state *state)
{
    EXPECT_OK(km_heap_check(state->heap));
    test_walk_totals totals = {0};
    km_heap_walk(state->heap, test_accumulate_block, &totals);
    EXPECT_EQ(totals.live_count, state->live_count);
    for (const block_entry *entry = state->entries; entry != state->entries + state->entry_count;
         entry++)
        totals.live_bytes -= entry->block ? entry->size : 0;
    EXPECT_EQ(totals.live_bytes, 0);
    EXPECT_EQ(state->misuse.calls, 0);
}

/* Three phases in four mostly allocate, so the heap is nearly full. The others mostly free. */
static void begin_phase(model_state *state)
{
    state->alloc_probability_tenths = choose(state->source, 4) == 0 ? 2 : 8;
    state->frequent_size =
        1 + choose(state->source, choose(state->source, 2) ? 64 : state->largest_size / 2);
    if (choose(state->source, 4) == 0)
        probe_largest_free(state), state->peak = 0;
    verify_heap(state);
}

static void run_step(model_state *state)
{
    block_entry *entry = &state->entries[choose(state->source, state->entry_count)];
    const bool is_allocating = choose(state->source, 10) < state->alloc_probability_tenths;
    if (!entry->block && is_allocating)
        allocate_entry(state, entry);
    else if (entry->block && !is_allocating)
        free_entry(state, entry);
    else if (entry->block && choose(state->source, 3) == 0)
        resize_entry(state, entry);
    const km_stats stats = km_heap_stats(state->heap);
    state->peak = stats.used > state->peak ? stats.used : state->peak;
    EXPECT_LE(state->peak, stats.peak);
}

static void init_model(model_state *state, char *memory, size_t bytes)
{
    const size_t entry_count = bytes / 128 < MAX_BLOCK_COUNT ? bytes / 128 : MAX_BLOCK_COUNT;
    state->entries = (void *)(memory + km_get_padding(memory, KM_ALIGNMENT)),
    state->entry_count = (uint32_t)entry_count;
    for (block_entry *entry = state->entries; entry != state->entries + entry_count; entry++)
        entry->block = NULL, entry->seed = (uint16_t)(entry - state->entries);
    char *start = (char *)(state->entries + entry_count) + choose(state->source, 32),
         *end = memory + bytes;
    const size_t second_bank_bytes = bytes >= 2048 && choose(state->source, 2) ? bytes / 6 : 0;
    state->heap = km_heap_init(start, (size_t)(end - start) - second_bank_bytes);
    EXPECT(state->heap);
    if (second_bank_bytes != 0) {
        const km_heap_options dma = {KM_MEMORY_DMA, CACHE_LINE_BYTES,
                                     choose(state->source, 2) == 0};
        EXPECT_OK(km_heap_add_bank(state->heap, end - second_bank_bytes, second_bank_bytes, &dma));
        state->dma_start = end - second_bank_bytes, state->dma_end = end;
    }
    state->largest_size = (uint32_t)(bytes / entry_count * (4 + choose(state->source, 12)));
    test_watch_misuse(km_heap_base(state->heap), &state->misuse);
}

void heap_model(choices *source, void *memory, size_t bytes, uint32_t operations)
{
    model_state state = {.source = source};
    init_model(&state, memory, bytes);
    const size_t initial_largest = km_heap_largest_free(state.heap);
    for (uint32_t operation_count = 0;
         operation_count < operations && !choices_are_exhausted(source); operation_count++) {
        if (operation_count % (OPERATIONS_PER_PHASE + state.entry_count) == 0)
            begin_phase(&state);
        run_step(&state);
    }
    verify_heap(&state);
    for (block_entry *entry = state.entries; entry != state.entries + state.entry_count; entry++) {
        if (entry->block)
            free_entry(&state, entry);
    }
    EXPECT_EQ(km_heap_stats(state.heap).used, 0);
    EXPECT_OK(km_heap_free(state.heap, km_heap_alloc(state.heap, initial_largest)));
    EXPECT_EQ(km_heap_largest_free(state.heap), initial_largest);
    verify_heap(&state);
}
