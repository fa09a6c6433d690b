/* Corruption and misuse are detected: by the check, in a debug build and under AddressSanitizer. */
#include "reloc/reloc_cache.h"
#include "reloc_helpers.h"
#include <string.h>

static km_handle blocks[8], cached[2], aligned;

/* Has listed free blocks, a current one, and blocks with and without extended headers. */
static km_reloc *create_varied_heap(void)
{
    km_reloc *heap = create_heap(3072, 16);
    const km_reloc_options purgeable = {.is_purgeable = true};
    for (size_t i = 0; i < 2; i++)
        cached[i] = fill_block(heap, km_reloc_alloc_with(heap, 20, &purgeable));
    aligned = fill_block(heap, km_reloc_alloc_aligned(heap, 20, 64));
    make_checkerboard(heap, blocks, 8, 100);
    (void)create_block(heap, 8);
    return heap;
}

static void expect_corruption_detected(const km_reloc *heap, void *word, uint32_t flipped)
{
    km_word_store(word, km_word_load(word) ^ flipped);
    const km_status status = km_reloc_check(heap);
    km_word_store(word, km_word_load(word) ^ flipped);
    EXPECT_EQ(status, KM_CORRUPT);
    EXPECT_OK(km_reloc_check(heap));
}

static void expect_each_bit_flip_detected(const km_reloc *heap, void *word)
{
    for (unsigned bit = 0; bit < 32; bit++)
        expect_corruption_detected(heap, word, UINT32_C(1) << bit);
}

TEST(check_detects_corruption_of_each_control_field)
{
    km_reloc *heap = create_varied_heap();
    km_reloc_table *table = km_reloc_get_table(&heap->directory);
    void *const fields[] = {&heap->directory.slot_count,
                            (void *)&heap->directory.counters,
                            (void *)&table->slots,
                            &table->offset_mask,
                            (uint32_t *)(void *)&heap->usage + 1,
                            &heap->retired_count,
                            &heap->cache_limit,
                            (void *)&heap->cache,
                            &heap->usage,
                            &heap->peak,
                            &heap->size_marker,
                            (void *)&heap->current,
                            &heap->start,
                            &heap->end,
                            &heap->large_size_count,
                            &heap->immovable_count,
                            &heap->free_lists.heads_bytes,
                            &heap->free_lists.occupied[0],
                            &heap->free_lists.occupied[2],
                            &table->slots[SENTINEL_SLOT]};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        expect_each_bit_flip_detected(heap, fields[i]);
    for (unsigned bit = 29; bit < 32; bit++) /* the lower bits are mostly a generation */
        expect_corruption_detected(heap, &heap->first_free_id, UINT32_C(1) << bit);
    expect_corruption_detected(heap, &heap->first_free_id, heap->first_free_id % 8);
#if !KM_HANDLES_64
    expect_each_bit_flip_detected(heap, &heap->last_free_index);
#endif
    expect_corruption_detected(heap, &heap->least_recent, 8);
    expect_corruption_detected(heap, &heap->least_recent, heap->least_recent);
    uint8_t *const bytes[] = {&heap->size_shift, &heap->pin_shift, &heap->directory.base.kind};
    for (size_t i = 0; i < sizeof bytes / sizeof *bytes; i++) {
        ++*bytes[i];
        EXPECT_EQ(km_reloc_check(heap), KM_CORRUPT);
        --*bytes[i];
    }
}

TEST(check_detects_corruption_of_each_block_field)
{
    km_reloc *heap = create_varied_heap();
    char *plain = km_reloc_get(heap, blocks[3]), *extended = km_reloc_get(heap, cached[1]);
    char *free_block = plain - km_free_block_get_size_before(plain);
    void *const fields[] = {free_block - 4,
                            free_block,
                            free_block + sizeof(void *),
                            plain - 8,
                            get_area_end(heap) - 4,
                            extended - 4,
                            extended - FIELD_SIZE,
                            extended - FIELD_PAYLOAD_OFFSET,
                            extended - FIELD_PAYLOAD_OFFSET - 4,
                            extended - FIELD_PAYLOAD_OFFSET - 8,
                            get_id_slot(heap, get_header(plain))};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        expect_each_bit_flip_detected(heap, fields[i]);
    uint32_t *free_slot = get_id_slot(heap, km_reloc_get_id(blocks[0].bits));
    for (unsigned bit = 29; bit < 32; bit++) {
        expect_corruption_detected(heap, plain - 4, UINT32_C(1) << bit);
        expect_corruption_detected(heap, free_slot, UINT32_C(1) << bit);
    }
    expect_corruption_detected(heap, plain - 4, get_header(plain) % 8);
    expect_corruption_detected(heap, free_slot, *free_slot % 8);
    expect_corruption_detected(heap, extended - FIELD_ATTRIBUTES, ATTRIBUTE_PURGEABLE);
    expect_corruption_detected(heap, extended - FIELD_ATTRIBUTES, ATTRIBUTE_FIXED);
    expect_corruption_detected(heap, (char *)km_reloc_get(heap, aligned) - FIELD_ATTRIBUTES, 0x19);
    expect_corruption_detected(heap, (char *)km_reloc_get(heap, aligned) - FIELD_ATTRIBUTES, 0x08);
    for (uint32_t index = 0; KM_HANDLES_64 && index < heap->directory.slot_count; index++) {
        heap->directory.counters[index] ^= 1;
        EXPECT_EQ(km_reloc_check(heap), KM_CORRUPT);
        heap->directory.counters[index] ^= 1;
    }
}

TEST(check_detects_corruption_of_the_cache)
{
    if (!HAS_CACHE)
        test_skip("this build has no cache");
    km_reloc *heap = create_heap(40000, 40);
    for (size_t i = 0; i < 32; i++)
        blocks[i % 8] = create_block(heap, 40);
    (void)km_reloc_compact(heap, 4096);
    char *first = km_reloc_get(heap, blocks[0]), *second = km_reloc_get(heap, blocks[2]);
    EXPECT_OK(km_reloc_free(heap, blocks[0]));
    EXPECT_OK(km_reloc_free(heap, blocks[2]));
    EXPECT_SAME(km_pointer_load(second), first);
    void *const fields[] = {(void *)&heap->cache,
                            &heap->cache_limit,
                            (void *)&heap->cache[48 / KM_GRANULE],
                            get_cache_bitmap_word(heap->cache, 0),
                            get_cache_bitmap_word(heap->cache, SENTINEL_CLASS),
                            first,
                            second,
                            get_id_slot(heap, get_header(first))};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        expect_each_bit_flip_detected(heap, fields[i]);
}

static void require_debug_build(void)
{
    if (!KM_DEBUG)
        test_skip("needs DEBUG=1");
}

TEST(debug_build_detects_overrun)
{
    require_debug_build();
    km_reloc *heap = create_heap(1024, 4);
    const km_reloc_options tagged = {.tag = 1};
    const km_handle block = fill_block(heap, km_reloc_alloc_with(heap, 21, &tagged));
    EXPECT_EQ(km_reloc_size(heap, block), 21);
    km_byte_store((char *)km_reloc_get(heap, block) + 21, 0);
    EXPECT_EQ(km_reloc_check(heap), KM_OVERRUN);
    EXPECT_EQ(km_reloc_resize(heap, block, 50), KM_OVERRUN);
    EXPECT_EQ(km_reloc_free(heap, block), KM_OVERRUN);
    EXPECT_EQ(km_reloc_free_tag(heap, 1), KM_OVERRUN);
}

static bool is_poison(const char *block)
{
    return km_word_load(block + 24) == KM_POISON_PATTERN * UINT32_C(0x01010101);
}

TEST(debug_step_moves_every_unpinned_block_and_poisons_old_address)
{
    require_debug_build();
    km_reloc *heap = create_heap(3072, 12);
    const char *before[8];
    for (size_t made = 0; made < 8; made++) {
        blocks[made] = create_block(heap, 60);
        for (size_t i = 0; i <= made; i++)
            before[i] = km_reloc_get(heap, blocks[i]);
        (void)km_reloc_compact(heap, 16);
        for (size_t i = 0; i <= made; i++)
            EXPECT(km_reloc_get(heap, blocks[i]) != before[i] && is_intact(heap, blocks[i], 60));
        EXPECT(is_poison(before[0]) || made > 1);
    }
    const char *pinned = km_reloc_pin(heap, blocks[3]), *freed = km_reloc_get(heap, blocks[4]);
    EXPECT_OK(km_reloc_free(heap, blocks[4]));
    EXPECT(is_poison(freed));
    (void)km_reloc_compact(heap, 16);
    EXPECT_SAME(km_reloc_get(heap, blocks[3]), pinned);
}

static void count_sites(const km_block *block, void *count)
{
    *(unsigned *)count += block->is_live && block->site && strstr(block->site, __FILE__ ":");
}

TEST(debug_walk_reports_allocation_sites)
{
    require_debug_build();
    km_reloc *heap = create_heap(2048, 8);
    EXPECT_OK(km_reloc_resize(heap, km_reloc_alloc(heap, 8), 100));
    (void)km_reloc_alloc_aligned(heap, 8, 32), (void)km_reloc_alloc_compacting(heap, 8);
    (void)km_reloc_alloc_aligned_compacting(heap, 8, 32), (void)km_reloc_alloc_with(heap, 8, NULL);
    (void)km_reloc_alloc_with_compacting(heap, 8, NULL);
    (void)km_reloc_compact(heap, 1000);
    unsigned count = 0;
    EXPECT_OK(km_reloc_walk(heap, count_sites, &count));
    EXPECT_EQ(count, 6);
}

#if KM_ASAN
static bool is_only_payload_accessible(const km_reloc *heap, km_handle block)
{
    const char *start = km_reloc_get(heap, block), *end = start + km_reloc_size(heap, block);
    return __asan_address_is_poisoned(start - 1) && !__asan_address_is_poisoned(start) &&
           !__asan_address_is_poisoned(end - 1) && __asan_address_is_poisoned(end);
}

TEST(address_sanitizer_allows_only_live_bytes_across_moves)
{
    km_reloc *heap = create_heap(2048, 4);
    const km_handle gap = create_block(heap, 500), plain = create_block(heap, 21);
    aligned = km_reloc_alloc_aligned(heap, 21, 64);
    const char *freed = km_reloc_get(heap, gap), *moved = km_reloc_get(heap, plain);
    EXPECT_OK(km_reloc_free(heap, gap));
    EXPECT(__asan_address_is_poisoned(freed) && is_only_payload_accessible(heap, plain));
    (void)km_reloc_compact_all(heap);
    EXPECT(__asan_address_is_poisoned(moved));
    EXPECT(is_only_payload_accessible(heap, plain) && is_only_payload_accessible(heap, aligned));
    for (size_t size = 200; size != 0; size /= 5) {
        EXPECT_OK(km_reloc_resize(heap, plain, size));
        EXPECT(is_only_payload_accessible(heap, plain));
    }
}
#endif
