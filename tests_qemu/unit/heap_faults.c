/* The heap's edge cases, and its detection of misuse and corruption. */
#include "heap/heap_cache.h"
#include "heap_helpers.h"
#include <kernel_mem/bytes.h>
#include <string.h>

enum { WITH_SLABS = 45056, FREQUENT = 100 /* requests of one size, after which it has a slab */ };

static void expect_region_usable(char *memory, size_t bytes)
{
    km_heap *heap = km_heap_init(memory, bytes);
    EXPECT_EQ(heap != NULL, bytes >= KM_HEAP_MIN_BYTES);
    if (!heap)
        return;
    const size_t largest = km_heap_largest_free(heap);
    EXPECT(!km_heap_alloc(heap, largest + 1));
    if (largest ==
        0) { /* every option, on 64 bits, leaves the smallest heap no space for a guard */
        EXPECT(KM_DEBUG && KM_LOCKS && KM_RECORDING && sizeof(void *) == 8 && bytes < 288);
        km_memory_reclaim(memory, bytes);
        return;
    }
    char *block = km_heap_alloc(heap, largest);
    EXPECT(block && memory < block && block + largest <= memory + bytes);
    EXPECT_EQ(km_get_padding(block, KM_ALIGNOF(max_align_t)), 0);
    block[0] = block[largest - 1] = 1;
    EXPECT_OK(km_heap_check(heap));
    EXPECT_OK(km_heap_free(heap, block));
    km_memory_reclaim(memory, bytes);
}

TEST(init_accepts_or_rejects_every_region_size)
{
    const size_t max_bytes = test_get_free_memory() < 70000 ? test_get_free_memory() - 64 : 70000;
    char *memory = test_memory(max_bytes + 1);
    for (size_t bytes = 0; bytes < max_bytes; bytes += bytes < 700 ? 1 : bytes / 90) {
        memory[bytes] = 'E';
        expect_region_usable(memory, bytes);
        EXPECT_EQ(memory[bytes], 'E');
    }
    EXPECT(!km_heap_init(NULL, 1024));
    EXPECT(!km_heap_init(memory, KM_HEAP_MAX_BYTES + 1));
    EXPECT(!km_heap_init((void *)(UINTPTR_MAX - 511), 1024));
}

TEST(init_accepts_any_region_alignment)
{
    char *memory = test_memory(1100);
    for (size_t start = 0; start < 16; start++) {
        for (size_t extra = 0; extra < 16; extra++)
            expect_region_usable(memory + start, 256 + extra),
                expect_region_usable(memory + start, 1024 + extra);
        EXPECT_LE(sizeof(void *) == 4 ? 760 - KM_GUARD_BYTES : 620,
                  km_heap_largest_free(km_heap_init(memory + start, 1024)));
        km_memory_reclaim(memory, 1100);
    }
}

TEST(init_accepts_maximum_region_size)
{
    expect_region_usable(test_memory(KM_HEAP_MAX_BYTES), KM_HEAP_MAX_BYTES);
}

TEST(sizing_macro_is_sufficient)
{
    const size_t max_bytes = test_get_free_memory() < 100000 ? test_get_free_memory() - 64 : 100000;
    char *memory = test_memory(max_bytes);
    for (size_t size = 1; size < 5000; size += 1 + size / 2) {
        for (size_t count = 1; KM_HEAP_BYTES(count, size) + 7 < max_bytes; count += 1 + count * 2) {
            km_heap *heap = km_heap_init(memory + 7, KM_HEAP_BYTES(count, size));
            for (size_t allocated_count = 0; allocated_count < count; allocated_count++)
                EXPECT(km_heap_alloc(heap, size));
        }
    }
}

/* Shrinks each block once the next exists, which leaves a gap just too small for every later one.
 * Returns whether all `count` requests succeeded. */
static bool run_fragmenting_sequence(void *memory, size_t bytes, size_t count, size_t size)
{
    km_heap *heap = km_heap_init(memory, bytes);
    void *previous = NULL;
    for (size_t i = 0; i < count; i++) {
        void *block = km_heap_alloc(heap, size);
        if (!block)
            return false;
        if (previous)
            EXPECT_SAME(km_heap_realloc(heap, previous, 1), previous);
        previous = block;
    }
    return true;
}

TEST(worst_case_macro_is_sufficient_and_within_factor_of_two)
{
    enum { COUNT = 20, MAX_SIZE = 300 };
    char *memory = test_memory(KM_HEAP_WORST_CASE_BYTES(COUNT, 3 * MAX_SIZE, MAX_SIZE) + 1);
    for (size_t size = 200; size <= MAX_SIZE; size += 7) {
        const size_t bytes = KM_HEAP_WORST_CASE_BYTES(COUNT, 2 * size + COUNT, size);
        EXPECT(run_fragmenting_sequence(memory + 1, bytes, COUNT, size));
        EXPECT(!run_fragmenting_sequence(memory + 1, bytes / 2, COUNT, size));
    }
}

static void expect_size_rejected(km_heap *heap, char *block, size_t size)
{
    EXPECT(!km_heap_alloc(heap, size));
    EXPECT(!km_heap_alloc_aligned(heap, size, 64));
    EXPECT(!km_heap_calloc(heap, size, 1));
    EXPECT(!km_heap_calloc(heap, 2, size));
    EXPECT(!km_heap_calloc(heap, size, size));
    EXPECT(!km_heap_realloc(heap, block, size));
}

TEST(overflowing_sizes_fail_and_preserve_block)
{
    km_heap *heap = create_heap(4096);
    char *plain = km_heap_alloc(heap, 40), *aligned = km_heap_alloc_aligned(heap, 40, 64);
    test_fill(plain, 40, 1), test_fill(aligned, 40, 2);
    for (size_t delta = 0; delta < 40; delta += 3) {
        expect_size_rejected(heap, aligned, SIZE_MAX - delta);
        expect_size_rejected(heap, plain, SIZE_MAX - delta);
        for (size_t power = 8192; power != 0; power *= 2)
            expect_size_rejected(heap, delta % 2 ? plain : aligned, power - 18 + delta);
    }
    for (size_t power = 8192; power != 0; power *= 2)
        EXPECT(!km_heap_alloc_aligned(heap, 3500, power));
    EXPECT(test_holds(plain, 40, 1) && test_holds(aligned, 40, 2));
    EXPECT_OK(km_heap_check(heap));
}

TEST(zero_size_fails_and_changes_nothing)
{
    km_heap *heap = create_heap(test_get_free_memory() < WITH_SLABS ? 4096 : WITH_SLABS);
    char *block = NULL;
    for (int allocated_count = 0; allocated_count < FREQUENT / 2; allocated_count++) {
        block = km_heap_alloc(heap, 16);
        const size_t used = km_heap_stats(heap).used;
        expect_size_rejected(heap, block, 0);
        EXPECT_EQ(km_heap_stats(heap).used, used);
    }
    EXPECT_EQ(km_base_last_failure(km_heap_base(heap)), KM_ZERO_SIZE);
    EXPECT_EQ(km_heap_stats(heap).failures, 0);
    EXPECT_OK(km_heap_free(heap, block));
    EXPECT_OK(km_heap_free(heap, NULL));
}

TEST(invalid_alignment_is_misuse)
{
    km_heap *heap = create_heap(1024);
    test_misuse_log misuse;
    test_watch_misuse(km_heap_base(heap), &misuse);
    EXPECT(!km_heap_alloc_aligned(heap, 8, 0) && !km_heap_alloc_aligned(heap, 8, 24));
    EXPECT(misuse.calls == 2 && misuse.status == KM_BAD_ALIGNMENT && misuse.subject == 24);
}

TEST(queries_of_null_heap_return_empty_results)
{
    EXPECT_EQ(km_heap_stats(NULL).total, 0);
    EXPECT_EQ(km_heap_largest_free(NULL) + km_heap_size(NULL, "") + km_heap_free_bytes(NULL, 0), 0);
    EXPECT_OK(km_heap_check(NULL));
    km_heap_walk(NULL, NULL, NULL);
}

/* Covers every byte after the base, which records failures. */
static uint32_t hash_heap_memory(const km_heap *heap)
{
    uint32_t sum = 0;
    for (const char *at = (const char *)&heap->total_bytes; at != km_bank_get_end(&heap->bank);
         at += 4)
        sum = sum * 31 + km_word_load(at);
    return sum;
}

static void expect_misuse(km_heap *heap, void *block, km_status expected)
{
    test_misuse_log misuse;
    test_watch_misuse(km_heap_base(heap), &misuse);
    const uint32_t before = hash_heap_memory(heap);
    EXPECT_EQ(km_heap_free(heap, block), expected);
    EXPECT(!km_heap_realloc(heap, block, 8));
    EXPECT_EQ(km_heap_size(heap, block), 0);
    EXPECT(misuse.calls == 2 && misuse.status == expected && misuse.subject == (uintptr_t)block);
    EXPECT_EQ(hash_heap_memory(heap), before);
    km_base_set_hook(km_heap_base(heap), NULL, NULL);
}

/* Whatever the block coalesced with, and whether or not it was cached. */
TEST(double_free_is_rejected_and_changes_nothing)
{
    km_heap *heap = create_heap(6000);
    static const uint8_t order[] = {1, 3, 2, 0, 5, 4};
    for (size_t size = 1; size < 700; size = size * 3 + 5) {
        void *blocks[sizeof order];
        for (size_t i = 0; i < sizeof order; i++)
            blocks[i] = km_heap_alloc_aligned(heap, size, i == 3 ? 32 : 1);
        for (size_t i = 0; i < sizeof order; i++) {
            EXPECT_OK(km_heap_free(heap, blocks[order[i]]));
            for (size_t earlier = 0; earlier <= i; earlier++)
                expect_misuse(heap, blocks[order[earlier]], KM_DOUBLE_FREE);
        }
        km_heap_clear(heap);
    }
}

TEST(double_free_of_slot_is_rejected_and_changes_nothing)
{
    km_heap *heap = create_heap(WITH_SLABS);
    void *blocks[FREQUENT];
    for (size_t i = 0; i < FREQUENT; i++)
        blocks[i] = km_heap_calloc(heap, 1, 16);
    for (size_t i = FREQUENT - 8; i < FREQUENT; i += 2)
        EXPECT_OK(km_heap_free(heap, blocks[i]));
    for (size_t i = FREQUENT - 8; i < FREQUENT; i += 2)
        expect_misuse(heap, blocks[i], KM_DOUBLE_FREE);
}

TEST(double_free_is_rejected_after_payload_is_overwritten)
{
    km_heap *heap = create_heap(WITH_SLABS);
    char *blocks[FREQUENT];
    for (size_t i = 0; i < FREQUENT; i++)
        blocks[i] = km_heap_calloc(heap, 1, 32);
    EXPECT(!KM_HEAP_CACHE || km_block_is_slot(blocks[FREQUENT - 1]));
    for (size_t i = 0; i < FREQUENT; i += 2) {
        uint32_t saved[8];
        EXPECT_OK(km_heap_free(heap, blocks[i]));
        for (size_t word = 0; word < 8; word++) {
            saved[word] = km_word_load(blocks[i] + 4 * word);
            km_word_store(blocks[i] + 4 * word, 0);
        }
        expect_misuse(heap, blocks[i], KM_DOUBLE_FREE);
        for (size_t word = 0; word < 8; word++)
            km_word_store(blocks[i] + 4 * word, saved[word]);
    }
    EXPECT_OK(km_heap_check(heap));
}

TEST(interior_pointer_of_block_or_slot_is_rejected)
{
    km_heap *heap = create_heap(WITH_SLABS);
    for (uint32_t i = 0; i < FREQUENT; i++) {
        char *block = km_heap_calloc(heap, 1, 40);
        if (i % 2 != 0)
            test_fill(block, 40, i);
        for (size_t offset = 4; offset < 40; offset += 4) {
            const km_status status = km_heap_free(heap, block + offset);
            EXPECT(i % 2 != 0 ? km_status_is_misuse(status) : status == KM_FOREIGN_POINTER);
        }
    }
    EXPECT_OK(km_heap_check(heap));
}

TEST(slot_header_without_slab_is_rejected)
{
    if (KM_HEAP_CACHE && !KM_HEAP_VALIDATES_SLABS)
        test_skip("a release build with slabs accepts the header");
    km_heap *heap = create_heap(2048);
    char *interior = (char *)km_heap_calloc(heap, 1, 128) + 64;
    /* The slab would be misaligned, outside the heap, or ordinary data. */
    const uint32_t slab_offsets[] = {1, KM_SLOT_OFFSET_LIMIT - KM_ALIGNMENT, 32};
    for (size_t i = 0; i < 3; i++) {
        km_block_set_header(interior, KM_HEADER_SLOT + slab_offsets[i]);
        expect_misuse(heap, interior, KM_FOREIGN_POINTER);
    }
}

TEST(double_free_is_rejected_after_slab_is_destroyed)
{
    enum { SIZE = 28 };
    km_heap *heap = create_caching_heap(WITH_SLABS);
    char *blocks[FREQUENT];
    for (size_t i = 0; i < FREQUENT; i++) {
        blocks[i] = km_heap_alloc(heap, SIZE);
        km_word_store(blocks[i] + SIZE - 4, KM_HEADER_ALLOCATED | 32);
    }
    EXPECT(km_block_is_slot(blocks[FREQUENT - 1]));
    for (size_t i = FREQUENT; i-- != 0;) {
        EXPECT_OK(km_heap_free(heap, blocks[i]));
        expect_misuse(heap, blocks[i], KM_DOUBLE_FREE);
    }
    flush_cache(heap);
    EXPECT_SAME(heap->bank.top, heap->bank.first_block);
    for (size_t i = 0; i < FREQUENT; i++)
        expect_misuse(heap, blocks[i], KM_DOUBLE_FREE);
}

TEST(slot_of_earlier_slab_at_same_address_is_rejected)
{
    km_heap *heap = create_caching_heap(WITH_SLABS);
    char *old_slots[KM_SLAB_MIN_SLOT_COUNT];
    *km_heap_get_slab_demand(heap, km_heap_get_block_size(16)) = 0;
    for (size_t i = 0; i < KM_SLAB_MIN_SLOT_COUNT; i++)
        old_slots[i] = km_heap_alloc(heap, 16);
    for (size_t i = 0; i < KM_SLAB_MIN_SLOT_COUNT; i++)
        EXPECT_OK(km_heap_free(heap, old_slots[i]));
    flush_cache(heap);
    *km_heap_get_slab_demand(heap, km_heap_get_block_size(16)) = 0;
    EXPECT_SAME(km_heap_alloc(heap, 16), old_slots[0]);
    for (size_t i = 1; i < KM_SLAB_MIN_SLOT_COUNT; i++)
        expect_misuse(heap, old_slots[i], KM_DOUBLE_FREE);
}

TEST(slot_with_payload_of_free_slot_is_freed)
{
    km_heap *heap = create_heap(WITH_SLABS);
    void **block = NULL, **neighbour = NULL;
    for (size_t i = 0; i < FREQUENT; i++)
        neighbour = block, block = km_heap_alloc(heap, 16);
    EXPECT_OK(km_heap_free(heap, neighbour));
    block[0] = km_pointer_load(neighbour), block[1] = km_pointer_load(neighbour + 1);
    EXPECT_SAME(km_heap_realloc(heap, block, 16), block);
    EXPECT_OK(km_heap_free(heap, block));
    EXPECT_OK(km_heap_check(heap));
}

TEST(queries_change_nothing)
{
    km_heap *heap = create_heap(WITH_SLABS);
    const char *block = km_heap_alloc(heap, 100);
    allocate_and_free(heap, 16, FREQUENT);
    void *blocks[FREQUENT];
    for (size_t i = 0; i < FREQUENT; i++)
        blocks[i] = km_heap_alloc(heap, 40);
    for (size_t i = 0; i < FREQUENT; i++)
        EXPECT_OK(km_heap_free(heap, blocks[i]));
    const uint32_t hash = hash_heap_memory(heap);
    const size_t largest = km_heap_largest_free(heap);
    EXPECT_EQ(km_heap_stats(heap).free, km_heap_free_bytes(heap, KM_MEMORY_ANY));
    EXPECT_LE(100, km_heap_size(heap, block));
    EXPECT_OK(km_heap_check(heap));
    EXPECT_EQ(hash_heap_memory(heap), hash);
    EXPECT_EQ(largest, km_heap_get_max_request((uint32_t)km_heap_stats(heap).free));
    EXPECT(km_heap_alloc(heap, largest));
}

TEST(foreign_pointer_is_rejected_and_changes_nothing)
{
    char *memory = test_memory(3072);
    km_heap *heap = km_heap_init(memory + 1024, 1024), *other = km_heap_init(memory + 2048, 1024);
    char *block = km_heap_alloc(heap, 200);
    memset(block, 'x', 200);
    expect_misuse(heap, memory + 512, KM_FOREIGN_POINTER);
    expect_misuse(heap, heap, KM_FOREIGN_POINTER);
    expect_misuse(heap, memory + 2048, KM_FOREIGN_POINTER);
    expect_misuse(heap, km_heap_alloc(other, 8), KM_FOREIGN_POINTER);
    expect_misuse(heap, block + 1, KM_FOREIGN_POINTER);
    expect_misuse(heap, block + 32, KM_FOREIGN_POINTER);
    km_word_store(block + 28, km_word_load(block - 4) + 4096); /* a size that runs past the end */
    expect_misuse(heap, block + 32, KM_FOREIGN_POINTER);
}

static void expect_corruption_detected(const km_heap *heap, const void *field, size_t bytes)
{
    for (size_t bit = 0; bit < 8 * bytes; bit += 1 + bit / 8) {
        char *at = (char *)(uintptr_t)field + bit / 8;
        km_byte_store(at, km_byte_load(at) ^ (uint8_t)(1 << bit % 8));
        if (km_heap_check(heap) == KM_OK)
            test_fail(KM_SITE, "KM_CORRUPT for this offset and bit", true,
                      (uintptr_t)at - (uintptr_t)heap, bit % 8);
        km_byte_store(at, km_byte_load(at) ^ (uint8_t)(1 << bit % 8));
    }
    EXPECT_OK(km_heap_check(heap));
}

static void expect_corruption_detected_in_words(const km_heap *heap, const void *start,
                                                const void *end)
{
    for (const char *word = start; word != end; word += 4)
        expect_corruption_detected(heap, word, 4);
}

#define EXPECT_CORRUPTION_DETECTED(heap, field) \
    expect_corruption_detected(heap, (const void *)&(heap)->field, sizeof((heap)->field))

TEST(check_detects_corrupt_counters_and_tables)
{
    km_heap *heap = create_heap(5120);
    void *current = km_heap_alloc(heap, 100);
    EXPECT(km_heap_alloc(heap, 40));
    void *listed = km_heap_alloc(heap, 1400);
    EXPECT(km_heap_alloc(heap, 40));
    EXPECT_OK(km_heap_free(heap, listed));
    EXPECT_OK(km_heap_free(heap, current));
    EXPECT_SAME(heap->bank.current_block, current);
    EXPECT_CORRUPTION_DETECTED(heap, base.kind);
    EXPECT_CORRUPTION_DETECTED(heap, capacity);
    EXPECT_CORRUPTION_DETECTED(heap, peak_bytes);
    EXPECT_CORRUPTION_DETECTED(heap, peak_margin);
    EXPECT_CORRUPTION_DETECTED(heap, pressure_threshold);
    EXPECT_CORRUPTION_DETECTED(heap, max_request_size);
    EXPECT_CORRUPTION_DETECTED(heap, max_class_request);
    EXPECT_CORRUPTION_DETECTED(heap, max_class_size);
    EXPECT_CORRUPTION_DETECTED(heap, classes);
    expect_corruption_detected(heap, &heap->slab_demands, sizeof(void *));
    EXPECT_CORRUPTION_DETECTED(heap, bank.first_block);
    expect_corruption_detected(heap, &heap->bank.next, sizeof(void *));
    EXPECT_CORRUPTION_DETECTED(heap, bank.current_block);
    EXPECT_CORRUPTION_DETECTED(heap, bank.current_size);
    EXPECT_CORRUPTION_DETECTED(heap, bank.used_bytes);
    EXPECT_CORRUPTION_DETECTED(heap, bank.top);
    EXPECT_CORRUPTION_DETECTED(heap, bank.last_block);
    EXPECT_CORRUPTION_DETECTED(heap, bank.granule_count);
    EXPECT_CORRUPTION_DETECTED(heap, bank.min_block_sentinel[0]);
    EXPECT_CORRUPTION_DETECTED(heap, bank.min_block_sentinel[KM_GRANULE / 4 - 1]);
    /* The bitmap, `heads_bytes` and the list heads. */
    expect_corruption_detected_in_words(heap, km_bank_get_free_lists(&heap->bank),
                                        km_bank_get_heads_end(&heap->bank));
}

TEST(check_detects_corrupt_cache)
{
    km_heap *heap = create_caching_heap(5120);
    char *cached = km_heap_alloc(heap, 20);
    EXPECT_OK(km_heap_free(heap, cached));
    EXPECT_SAME(km_node_get_free_list(km_heap_get_class_node(heap, km_heap_get_block_size(20))),
                cached);
    /* Empty lists too, whose size no block confirms. */
    for (uint32_t size = KM_GRANULE; size <= heap->max_class_size; size += KM_GRANULE) {
        const char *node = km_heap_get_class_node(heap, size);
        expect_corruption_detected_in_words(heap, node, node + KM_NODE_STATE + 4);
    }
    expect_corruption_detected(heap, cached, sizeof(void *));
    expect_corruption_detected(heap, cached - 4, 4);
    km_cache *cache = km_heap_get_cache(heap);
    expect_corruption_detected_in_words(heap, cache, &cache->last_entry);
    expect_corruption_detected(heap, &cache->last_entry, 1);
    expect_corruption_detected(heap, &cache->retained_count, 1);
    cache->slab_cursor = KM_CACHE_SLAB_COUNT;
    EXPECT_EQ(km_heap_check(heap), KM_CORRUPT);
}

TEST(check_detects_corrupt_mapped_block)
{
    km_heap *heap = create_caching_heap(45056);
    char *cached = allocate_and_free(heap, 600, 1);
    char **slot =
        km_cache_get_mapped_slot(heap, km_cache_get_mapped_index(km_heap_get_block_size(600)));
    EXPECT_SAME(*slot, cached);
    expect_corruption_detected(heap, (void *)slot, sizeof *slot);
    expect_corruption_detected(heap, cached - 4, 4);
}

TEST(check_detects_corrupt_blocks)
{
    km_heap *heap = create_heap(2000);
    char *listed = km_heap_calloc(heap, 1, 600), *allocated = km_heap_calloc(heap, 1, 40);
    char *minimum = km_heap_calloc(heap, 1, 4);
    EXPECT(km_heap_calloc(heap, 1, 40));
    char *current = km_heap_calloc(heap, 1, 100), *after_current = km_heap_calloc(heap, 1, 40);
    char *aligned = km_heap_alloc_aligned(heap, 72, 64);
    memset(aligned, 0, 72);
    EXPECT_OK(km_heap_free(heap, listed));
    EXPECT_OK(km_heap_free(heap, minimum));
    EXPECT_OK(km_heap_free(heap, current));
    expect_corruption_detected(heap, listed - 4, 4 + 2 * sizeof(void *));
    expect_corruption_detected(heap, allocated - 8, 4); /* the footer of `listed` */
    expect_corruption_detected(heap, allocated - 4, 3);
    expect_corruption_detected(heap, minimum - 4, 4);
    expect_corruption_detected(heap, minimum + km_heap_get_block_size(4) - 8, 4);
    expect_corruption_detected(heap, current - 4, 4);
    expect_corruption_detected(heap, after_current - 8, 4);
    expect_corruption_detected(heap, km_block_get_constraints_address(aligned), 2);
    expect_corruption_detected(heap, heap->bank.top - 4, 4);
}

TEST(check_detects_corrupt_slab)
{
    km_heap *heap = create_caching_heap(WITH_SLABS);
    char *slot = NULL, *allocated_slot = NULL;
    for (size_t i = 0; i < FREQUENT; i++)
        allocated_slot = slot, slot = km_heap_calloc(heap, 1, 16);
    char *slab = km_slot_get_slab(slot);
    EXPECT_OK(km_heap_free(heap, slot));
    const uint32_t header = km_block_get_header(slab);
    km_block_set_header(slab, KM_HEADER_SLAB | KM_GRANULE); /* too small for its node */
    EXPECT_EQ(km_heap_check(heap), KM_CORRUPT);
    km_block_set_header(slab, header);
    expect_corruption_detected_in_words(heap, slab - 4, slab + KM_NODE_STATE + 4);
    expect_corruption_detected_in_words(heap, slot - 4, slot + sizeof(void *));
    expect_corruption_detected(heap, allocated_slot - 4, 4);
    expect_corruption_detected(heap, km_heap_get_slab_demand(heap, km_heap_get_block_size(16)), 4);
    --*km_heap_get_slab_demand(heap, KM_GRANULE);
    EXPECT_EQ(km_heap_check(heap), KM_CORRUPT);
}

/* ---- Debug builds and AddressSanitizer ---- */

static void record_site(const km_block *block, void *context)
{
    if (block->is_live)
        *(const char **)context = block->site;
}

TEST(debug_walk_reports_allocation_site)
{
    km_heap *heap = create_heap(1024);
    const char *site = "", *expected = km_heap_alloc(heap, 10) ? KM_SITE : "";
    km_heap_walk(heap, record_site, (void *)&site);
    EXPECT(KM_DEBUG ? strcmp(site, expected) == 0 : !site);
}

TEST(debug_build_detects_overrun_and_poisons_freed_bytes)
{
    if (!KM_DEBUG)
        test_skip("needs DEBUG=1");
    km_heap *heap = create_heap(1024);
    char *block = km_heap_calloc(heap, 1, 101);
    const uint8_t guard = km_byte_load(block + 101);
    km_byte_store(block + 101, 0);
    EXPECT_EQ(km_heap_check(heap), KM_OVERRUN);
    expect_misuse(heap, block, KM_OVERRUN);
    km_byte_store(block + 101, guard);
    EXPECT_SAME(km_heap_realloc(heap, block, 40), block);
    EXPECT_EQ(km_byte_load(block + 90), 0xDD);
    EXPECT_OK(km_heap_free(heap, block));
    EXPECT_EQ(km_byte_load(block + 30), 0xDD);
}

#if KM_ASAN
TEST(address_sanitizer_allows_only_allocated_bytes)
{
    km_heap *heap = create_heap(WITH_SLABS);
    char *block = NULL;
    for (size_t i = 0; i < FREQUENT; i++)
        block = km_heap_alloc(heap, 32);
    for (size_t size = 32; size < 3000; size *= 3) {
        char *old = block;
        block = km_heap_realloc(heap, block, size);
        const size_t usable = km_heap_size(heap, block);
        EXPECT(!__asan_address_is_poisoned(block) && !__asan_address_is_poisoned(block + size - 1));
        EXPECT(__asan_address_is_poisoned(block + usable));
        EXPECT(old == block || __asan_address_is_poisoned(old));
    }
    EXPECT_OK(km_heap_free(heap, block));
    EXPECT(__asan_address_is_poisoned(block) && __asan_address_is_poisoned(block + 100));
}
#endif
