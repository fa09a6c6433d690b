#include "interrupts.h"
#include "model.h"
#include <kernel_mem/arena.h>
#include <string.h>

MODEL(arena);

enum { MEMORY_BYTES = 1024 };

static km_arena *create_arena(void)
{
    return km_arena_init(test_memory(MEMORY_BYTES), MEMORY_BYTES);
}

static void expect_failure(km_arena *arena, const void *result, km_status expected_status)
{
    EXPECT(!result);
    EXPECT_EQ(km_base_last_failure(km_arena_base(arena)), expected_status);
}

TEST(arena_matches_reference_model)
{
    choices source = test_choices(1);
    arena_model(&source, test_memory(4096), 4096, 3000);
}

TEST(arena_find_returns_name_address_and_size)
{
    km_arena *arena = create_arena();
    char name[] = "sprites"; /* equal text at a different address */
    void *first = km_arena_carve(arena, "level", 100);
    void *second = km_arena_carve_aligned(arena, "sprites", 40, 128);
    EXPECT_EQ((uintptr_t)first % _Alignof(max_align_t), 0);
    EXPECT_EQ((uintptr_t)second % 128, 0);
    const km_region *found = km_arena_find(arena, name);
    EXPECT(found->address == second && found->size == 40 && strcmp(found->name, name) == 0);
    EXPECT_SAME(km_arena_region(arena, 0)->address, first);
    EXPECT(!km_arena_find(arena, "sprite") && !km_arena_find(arena, NULL));
}

TEST(arena_carve_returns_null_when_full)
{
    km_arena *arena = create_arena();
    for (size_t alignment = 1; alignment <= 256; alignment *= 2) {
        const size_t largest_size = km_arena_largest_free(arena, alignment);
        expect_failure(arena, km_arena_carve_aligned(arena, "a", largest_size + 1, alignment),
                       KM_FULL);
        void *whole_region = km_arena_carve_aligned(arena, "a", largest_size, alignment);
        EXPECT(whole_region);
        expect_failure(arena, km_arena_carve(arena, "b", 1), KM_FULL);
        EXPECT_OK(km_arena_release(arena, whole_region));
    }
    EXPECT_EQ(km_arena_stats(arena).failures, 18);
}

TEST(arena_carve_rejects_overflowing_sizes_and_alignments)
{
    km_arena *arena = create_arena();
    for (size_t power_of_two = SIZE_MAX / 2 + 1; power_of_two >= MEMORY_BYTES; power_of_two /= 2) {
        for (size_t delta = 0; delta < 64; delta += 9) {
            EXPECT(!km_arena_carve(arena, NULL, power_of_two + delta));
            EXPECT(!km_arena_carve_aligned(arena, NULL, SIZE_MAX - delta, power_of_two));
            EXPECT(!km_arena_carve(arena, NULL, SIZE_MAX / 2 - delta));
        }
    }
    EXPECT(!km_arena_carve_aligned(arena, NULL, 1, SIZE_MAX / 2 + 1));
    EXPECT_EQ(km_arena_stats(arena).used, 0);
}

TEST(arena_rejects_invalid_requests_without_side_effects)
{
    km_arena *arena = create_arena();
    test_misuse_log misuse;
    test_watch_misuse(km_arena_base(arena), &misuse);
    EXPECT_EQ(km_arena_release(arena, &misuse), KM_FOREIGN_POINTER);
    void *older = km_arena_carve(arena, "a", 8), *newer = km_arena_carve(arena, "b", 8);
    const size_t used = km_arena_stats(arena).used;
    expect_failure(arena, km_arena_carve(arena, "a", 8), KM_ALREADY_EXISTS);
    expect_failure(arena, km_arena_carve(arena, "c", 0), KM_ZERO_SIZE);
    expect_failure(arena, km_arena_carve_aligned(arena, "c", 8, 24), KM_BAD_ALIGNMENT);
    EXPECT_EQ(km_arena_largest_free(arena, 24), 0);
    EXPECT_EQ(km_arena_release(arena, older), KM_FOREIGN_POINTER);
    EXPECT_OK(km_arena_release(arena, NULL));
    EXPECT(misuse.calls == 3 && misuse.subject == (uintptr_t)older);
    EXPECT_EQ(km_arena_stats(arena).used, used);

    EXPECT_OK(km_arena_release(arena, newer));
    EXPECT_EQ(km_arena_release(arena, newer), KM_FOREIGN_POINTER);
}

TEST(arena_init_stays_in_bounds_at_every_size_and_misalignment)
{
    char *memory = test_memory(256);
    for (size_t offset = 0; offset < KM_ALIGNMENT; offset++) {
        for (size_t bytes = 0; bytes <= 200; bytes++) {
            km_arena *arena = km_arena_init(memory + offset, bytes);
            EXPECT(arena || bytes < KM_ARENA_BYTES(0, 0));
            if (!arena)
                continue;
            const size_t largest_size = km_arena_largest_free(arena, 1);
            char *whole_region = km_arena_carve(arena, "all", largest_size);
            EXPECT(largest_size == 0 ||
                   (whole_region && whole_region + largest_size <= memory + offset + bytes));
            EXPECT_OK(km_arena_check(arena));
        }
    }
    EXPECT(!km_arena_init(NULL, MEMORY_BYTES) && !km_arena_init(memory, SIZE_MAX));
}

TEST(arena_sizing_macro_suffices_at_every_misalignment)
{
    char *memory = test_memory(MEMORY_BYTES);
    for (size_t offset = 0; offset < KM_ALIGNMENT; offset++) {
        for (size_t size = 1; size <= 2 * KM_ALIGNMENT; size++) {
            km_arena *arena = km_arena_init(memory + offset, KM_ARENA_BYTES(5, 5 * size));
            for (int region = 0; region < 5; region++)
                EXPECT(km_arena_carve(arena, NULL, size));
        }
    }
}

TEST(arena_adopt_rejects_overlapping_and_wrapping_memory)
{
    km_arena *arena = create_arena();
    char *bank = test_memory(128);
    test_fill(bank, 128, 1);
    EXPECT_OK(km_arena_adopt(arena, "far", bank + 32, 64));
    EXPECT_EQ(km_arena_find(arena, "far")->size, 64);
    EXPECT_EQ(km_arena_stats(arena).used, sizeof(km_region));
    EXPECT_EQ(km_arena_adopt(arena, "far", bank, 8), KM_ALREADY_EXISTS);
    EXPECT_EQ(km_arena_adopt(arena, "x", bank, 33), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_arena_adopt(arena, "x", bank + 95, 8), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_arena_adopt(arena, "x", (char *)arena + 200, 8), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_arena_adopt(arena, "x", bank + 96, SIZE_MAX), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_arena_adopt(arena, "x", NULL, 8), KM_BAD_ARGUMENT);
    EXPECT(km_arena_carve(arena, "all", km_arena_largest_free(arena, 1)));
    EXPECT_EQ(km_arena_adopt(arena, "x", bank, 32), KM_FULL);
    EXPECT_OK(km_arena_check(arena));

    km_arena_clear(arena);
    EXPECT(!km_arena_region(arena, 0) && test_holds(bank, 128, 1));
}

TEST(arena_stats_match_walk_and_keep_peak)
{
    km_arena *arena = create_arena();
    km_arena_carve(arena, "a", 64);
    km_arena_carve(arena, "b", km_arena_largest_free(arena, 1));
    for (size_t region_count = 2; region_count != 0; region_count--) {
        test_walk_totals totals = {0};
        km_arena_walk(arena, test_accumulate_block, &totals);
        const km_stats stats = km_arena_stats(arena);
        EXPECT(totals.live_count == region_count &&
               totals.last_live.site[0] == "-ab"[region_count]);
        EXPECT(stats.used == totals.live_bytes + region_count * sizeof(km_region) &&
               stats.free == totals.free_bytes);
        EXPECT(stats.total == MEMORY_BYTES && stats.peak == MEMORY_BYTES - stats.overhead);
        km_arena_release(arena, km_arena_region(arena, region_count - 1)->address);
    }
    EXPECT_EQ(km_arena_stats(NULL).total, 0);
}

TEST(arena_queries_treat_null_as_empty)
{
    EXPECT_EQ(km_arena_largest_free(NULL, KM_ALIGNMENT), 0);
    EXPECT_SAME(km_arena_find(NULL, "a"), NULL);
    EXPECT_SAME(km_arena_region(NULL, 0), NULL);
    EXPECT_OK(km_arena_check(NULL));
    km_arena_walk(NULL, test_expect_no_block, NULL);
    EXPECT_SAME(km_arena_base(NULL), NULL);
    EXPECT(!km_allocator_alloc(km_arena_allocator(NULL), 1, 1));
}

TEST(arena_allocator_frees_only_latest_region)
{
    km_arena *arena = create_arena();
    const km_allocator parent = km_arena_allocator(arena);
    void *older = km_allocator_alloc(parent, 10, 1), *newer = km_allocator_alloc(parent, 10, 64);
    EXPECT_OK(km_allocator_free(parent, older, 10));
    EXPECT_SAME(km_arena_region(arena, 1)->address, newer);
    EXPECT_OK(km_allocator_free(parent, newer, 10));
    EXPECT(!km_arena_region(arena, 1));
    EXPECT_EQ(km_allocator_free(parent, (void *)&newer, 10), KM_FOREIGN_POINTER);
}

TEST(arena_allocator_resizes_only_latest_carved_region)
{
    km_arena *arena = create_arena();
    const km_allocator parent = km_arena_allocator(arena);
    void *bank = test_memory(64);
    EXPECT_SAME(km_allocator_resize(parent, bank, 64, 8, 1), NULL);
    EXPECT_OK(km_arena_adopt(arena, "bank", bank, 64));
    EXPECT_SAME(km_allocator_resize(parent, bank, 64, 8, 1), NULL);

    void *older = km_allocator_alloc(parent, 10, 1);
    const size_t largest_size = km_arena_largest_free(arena, 1);
    void *latest = km_allocator_alloc(parent, 10, 1);
    const size_t used = km_arena_stats(arena).used;
    test_fill(latest, 10, 1);
    EXPECT_SAME(km_allocator_resize(parent, older, 10, 20, 1), NULL);
    EXPECT_SAME(km_allocator_resize(parent, latest, 11, 20, 1), NULL);
    EXPECT_SAME(km_allocator_resize(parent, latest, 10, largest_size + 1, 1), NULL);
    EXPECT_SAME(km_allocator_resize(parent, latest, 10, SIZE_MAX, 1), NULL);

    EXPECT_SAME(km_allocator_resize(parent, latest, 10, largest_size, 1), latest);
    EXPECT(test_holds(latest, 10, 1));
    test_fill(latest, largest_size, 2);
    EXPECT_EQ(km_arena_stats(arena).free, 0);
    EXPECT_OK(km_arena_check(arena));

    EXPECT_SAME(km_allocator_resize(parent, latest, largest_size, 10, 1), latest);
    const km_stats stats = km_arena_stats(arena);
    EXPECT(stats.used == used && stats.peak == used - 10 + largest_size && stats.failures == 0);
    EXPECT_OK(km_arena_check(arena));
}

TEST(arena_release_poisons_region_in_debug_build)
{
    if (!KM_DEBUG)
        test_skip("it needs DEBUG=1");
    km_arena *arena = create_arena();
    uint8_t *region = memset(km_arena_carve(arena, "a", 40), 0, 40);
    EXPECT_OK(km_arena_release(arena, region));
    EXPECT(km_byte_load(region) == 0xDD && km_byte_load(region + 39) == 0xDD);
}

static void expect_corruption_detected(km_arena *arena, void *field, size_t delta)
{
    size_t original, corrupted;
    memcpy(&original, field, sizeof original);
    corrupted = original + delta;
    memcpy(field, &corrupted, sizeof corrupted);
    EXPECT_EQ(km_arena_check(arena), KM_CORRUPT);
    memcpy(field, &original, sizeof original);
    EXPECT_OK(km_arena_check(arena));
}

TEST(arena_check_detects_corruption_of_each_field)
{
    km_arena *arena = create_arena();
    km_arena_carve(arena, "a", 64);
    km_arena_carve(arena, "b", 64);
    km_region *first = arena->records_end - 1;
    void *fields[] = {(void *)&arena->top,  (void *)&arena->records_end,
                      &arena->region_count, &arena->total,
                      &arena->peak,         (void *)&first->address,
                      &first->size,         (void *)&first->previous_top};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        expect_corruption_detected(arena, fields[i], 4096);
        expect_corruption_detected(arena, fields[i], (size_t)-1);
    }
    arena->base.kind = KM_KIND_HEAP;
    EXPECT_EQ(km_arena_check(arena), KM_CORRUPT);
}

typedef struct sweep_fixture {
    void *memory;
    const km_lock *lock;
    km_arena *arena;
} sweep_fixture;

static void prepare_fixture(void *context)
{
    sweep_fixture *fixture = context;
    fixture->arena = km_arena_init(fixture->memory, MEMORY_BYTES);
    test_set_lock(km_arena_base(fixture->arena), fixture->lock);
}

static void carve_and_release(void *context)
{
    km_arena *arena = ((sweep_fixture *)context)->arena;
    void *region = km_arena_carve(arena, NULL, 24);
    EXPECT(region);
    EXPECT_OK(km_arena_release(arena, region));
    EXPECT_OK(km_arena_check(arena));
}

static void expect_empty(void *context)
{
    EXPECT_EQ(km_arena_stats(((sweep_fixture *)context)->arena).used, 0);
}

static void run_interrupt_sweep(const km_lock *lock)
{
    sweep_fixture fixture = {test_memory(MEMORY_BYTES), lock, NULL};
    const test_sweep sweep = {prepare_fixture, carve_and_release, carve_and_release, expect_empty,
                              &fixture};
    EXPECT_LT(50, test_interrupt_everywhere(&sweep));
}

TEST(arena_is_interrupt_safe_with_lock)
{
    run_interrupt_sweep(test_get_interrupt_lock());
}

TEST(arena_is_corrupted_by_interrupt_without_lock)
{
    test_must_fail();
    run_interrupt_sweep(NULL);
}

#if KM_ASAN
TEST(arena_poisons_free_bytes_for_asan)
{
    km_arena *arena = km_arena_init(test_memory(512), 512);
    char *region = km_arena_carve(arena, "a", 21);
    EXPECT(!__asan_address_is_poisoned(region + 20) && __asan_address_is_poisoned(region + 21));
    EXPECT_OK(km_arena_release(arena, region));
    EXPECT(__asan_address_is_poisoned(region));
    region = km_arena_carve(arena, "b", 21);
    km_arena_clear(arena);
    EXPECT(__asan_address_is_poisoned(region));
}
#endif
