/* The behaviour that the stack, the double-ended stack and the frame allocator share through the
 * bump allocator. */
#include "model.h"
#include <kernel_mem/double_stack.h>
#include <kernel_mem/frame.h>
#include <kernel_mem/stack.h>
#include <string.h>

MODEL(stacks);

enum { MEMORY_BYTES = 1024, POISON_PATTERN = 0xDD };

typedef enum bump_kind { STACK, LOW_SIDE, HIGH_SIDE, FRAME, KIND_COUNT } bump_kind;

typedef struct bump_fixture {
    bump_kind kind;
    void *self;
    km_allocator allocator;
    test_misuse_log misuse;
} bump_fixture;

#define DISPATCH(fixture, call, ...)                                           \
    ((fixture)->kind == STACK   ? km_stack_##call((fixture)->self __VA_ARGS__) \
     : (fixture)->kind == FRAME ? km_frame_##call((fixture)->self __VA_ARGS__) \
                                : km_double_stack_##call((fixture)->self __VA_ARGS__))

static km_side get_side(const bump_fixture *fixture)
{
    return fixture->kind == HIGH_SIDE ? KM_SIDE_HIGH : KM_SIDE_LOW;
}

static bool init_fixture(bump_fixture *fixture, bump_kind kind, void *memory, size_t bytes)
{
    fixture->kind = kind;
    if (kind == STACK)
        fixture->allocator = km_stack_allocator(fixture->self = km_stack_init(memory, bytes));
    else if (kind == FRAME)
        fixture->allocator = km_frame_allocator(fixture->self = km_frame_init(memory, bytes, 2));
    else
        fixture->allocator = km_double_stack_allocator(
            fixture->self = km_double_stack_init(memory, bytes), get_side(fixture));
    if (fixture->self)
        test_watch_misuse(DISPATCH(fixture, base, ), &fixture->misuse);
    return fixture->self != NULL;
}

static char *allocate_block(bump_fixture *fixture, size_t size)
{
    if (fixture->kind == STACK)
        return km_stack_alloc(fixture->self, size);
    if (fixture->kind == FRAME)
        return km_frame_alloc(fixture->self, size);
    return km_double_stack_alloc(fixture->self, get_side(fixture), size);
}

static char *allocate_aligned(bump_fixture *fixture, size_t size, size_t alignment)
{
    if (fixture->kind == STACK)
        return km_stack_alloc_aligned(fixture->self, size, alignment);
    if (fixture->kind == FRAME)
        return km_frame_alloc_aligned(fixture->self, size, alignment);
    return km_double_stack_alloc_aligned(fixture->self, get_side(fixture), size, alignment);
}

static km_status clear_blocks(bump_fixture *fixture)
{
    if (fixture->kind == STACK)
        return km_stack_clear(fixture->self);
    return fixture->kind == FRAME ? km_frame_clear(fixture->self)
                                  : km_double_stack_clear(fixture->self, get_side(fixture));
}

/* Runs the body once per bump_kind, with an empty allocator in `fixture`. */
#define BUMP_TEST(name)                                                     \
    static void check_##name(bump_fixture *fixture);                        \
    TEST(name)                                                              \
    {                                                                       \
        void *memory = test_memory(4 * MEMORY_BYTES);                       \
        for (unsigned kind = STACK; kind < KIND_COUNT; kind++) {            \
            bump_fixture fixture;                                           \
            EXPECT(init_fixture(&fixture, kind, memory, 4 * MEMORY_BYTES)); \
            check_##name(&fixture);                                         \
        }                                                                   \
    }                                                                       \
    static void check_##name(bump_fixture *fixture)

static void expect_misuse(bump_fixture *fixture, km_status status)
{
    EXPECT_EQ(fixture->misuse.calls--, 1);
    EXPECT_EQ(fixture->misuse.status, status);
}

TEST(bump_matches_reference_model)
{
    choices source = test_choices(4);
    stacks_model(&source, test_memory(4096), 4096, 6000);
}

BUMP_TEST(bump_alloc_rejects_overflowing_sizes)
{
    for (size_t delta = 0; delta < 40; delta++) {
        EXPECT(!allocate_block(fixture, SIZE_MAX - delta) &&
               !allocate_block(fixture, SIZE_MAX / 2 - 20 + delta));
        EXPECT(!allocate_aligned(fixture, SIZE_MAX - delta, 64));
    }
    for (size_t power = 8 * MEMORY_BYTES; power != 0; power *= 2) {
        EXPECT(!allocate_block(fixture, power) && !allocate_aligned(fixture, power, power));
        EXPECT_EQ((uintptr_t)allocate_aligned(fixture, 1, power) % power, 0);
        EXPECT_OK(clear_blocks(fixture));
    }
    EXPECT_EQ(fixture->misuse.calls, 0);
    EXPECT_OK(DISPATCH(fixture, check, ));
}

BUMP_TEST(bump_alloc_returns_null_when_full)
{
    const size_t largest = DISPATCH(fixture, largest_free, );
    EXPECT(!allocate_block(fixture, largest + 1));
    EXPECT_EQ(km_base_last_failure(DISPATCH(fixture, base, )), KM_FULL);
    EXPECT(allocate_block(fixture, largest));
    EXPECT_EQ(DISPATCH(fixture, largest_free, ), 0);
    EXPECT(!allocate_block(fixture, 1));
    EXPECT_EQ(DISPATCH(fixture, stats, ).failures, 2);
    EXPECT_OK(clear_blocks(fixture));
    EXPECT_EQ(DISPATCH(fixture, stats, ).used, 0);
    EXPECT_LE(largest, DISPATCH(fixture, stats, ).peak);
    EXPECT(allocate_block(fixture, largest));
    EXPECT_EQ(fixture->misuse.calls, 0);
}

BUMP_TEST(bump_alloc_rejects_zero_size_and_invalid_alignment)
{
    EXPECT(!allocate_block(fixture, 0));
    EXPECT_EQ(km_base_last_failure(DISPATCH(fixture, base, )), KM_ZERO_SIZE);
    EXPECT(!allocate_aligned(fixture, 8, 0));
    expect_misuse(fixture, KM_BAD_ALIGNMENT);
    EXPECT(!allocate_aligned(fixture, 8, 24));
    expect_misuse(fixture, KM_BAD_ALIGNMENT);
    EXPECT_EQ(DISPATCH(fixture, stats, ).used, 0);
}

BUMP_TEST(bump_alloc_returns_requested_alignment)
{
    const char *plain_block = allocate_block(fixture, 1);
    EXPECT(plain_block && (uintptr_t)plain_block % KM_ALIGNOF(max_align_t) == 0);
    for (size_t alignment = 1; alignment <= 512; alignment *= 2) {
        const char *block = allocate_aligned(fixture, 3, alignment);
        EXPECT(block && (uintptr_t)block % alignment == 0);
    }
    EXPECT_OK(DISPATCH(fixture, check, ));
}

TEST(bump_init_stays_in_bounds_at_every_size_and_misalignment)
{
    char *memory = test_memory(400);
    for (unsigned kind = STACK; kind < KIND_COUNT; kind++) {
        bump_fixture fixture;
        EXPECT(!init_fixture(&fixture, kind, NULL, MEMORY_BYTES) &&
               !init_fixture(&fixture, kind, memory, SIZE_MAX));
        EXPECT(!init_fixture(&fixture, kind, memory, (size_t)INT32_MAX + 1));
        bool has_initialised = false;
        for (size_t bytes = 0; bytes < 360; bytes++) {
            char *start = memory + bytes % 17;
            km_memory_reclaim(memory, 400);
            start[bytes] = 'e';
            if (!init_fixture(&fixture, kind, start, bytes))
                continue;
            const size_t largest = DISPATCH(&fixture, largest_free, );
            char *block = allocate_block(&fixture, largest);
            EXPECT(block && block + largest <= start + bytes);
            EXPECT_OK(DISPATCH(&fixture, check, ));
            EXPECT_EQ(start[bytes], 'e');
            has_initialised = true;
        }
        EXPECT(has_initialised);
    }
}

TEST(bump_sizing_macros_suffice_at_every_misalignment)
{
    enum { BLOCK_COUNT = 5 };
    char *memory = test_memory(2 * MEMORY_BYTES);
    for (size_t size = 1; size <= 33; size++) {
        const size_t total_size = BLOCK_COUNT * size;
        const size_t double_stack_bytes = KM_DOUBLE_STACK_BYTES(BLOCK_COUNT, total_size);
        const size_t bytes[] = {KM_STACK_BYTES(BLOCK_COUNT, total_size), double_stack_bytes,
                                double_stack_bytes, KM_FRAME_BYTES(2, BLOCK_COUNT, total_size)};
        for (size_t iteration = 0; iteration < KIND_COUNT * KM_ALIGNMENT; iteration++) {
            bump_fixture fixture;
            EXPECT(init_fixture(&fixture, iteration % KIND_COUNT, memory + iteration / KIND_COUNT,
                                bytes[iteration % KIND_COUNT]));
            for (int block_index = 0; block_index < BLOCK_COUNT; block_index++)
                EXPECT(allocate_block(&fixture, size));
        }
    }
}

TEST(bump_queries_treat_null_as_empty)
{
    for (unsigned kind = STACK; kind < KIND_COUNT; kind++) {
        bump_fixture fixture = {.kind = kind};
        EXPECT_EQ(DISPATCH(&fixture, stats, ).total + DISPATCH(&fixture, stats, ).peak +
                      DISPATCH(&fixture, largest_free, ),
                  0);
        EXPECT_OK(DISPATCH(&fixture, check, ));
        DISPATCH(&fixture, walk, , test_expect_no_block, NULL);
        EXPECT_SAME(DISPATCH(&fixture, base, ), NULL);
        EXPECT(!init_fixture(&fixture, fixture.kind, NULL, 0));
        EXPECT(!km_allocator_alloc(fixture.allocator, 1, 1));
    }
    EXPECT_EQ(km_frame_busiest(NULL), 0);
}

BUMP_TEST(bump_check_detects_corruption_of_each_field)
{
    EXPECT(allocate_block(fixture, 40));
    if (fixture->kind == FRAME)
        EXPECT_OK(km_frame_advance(fixture->self));
    const size_t end = fixture->kind == FRAME ? KM_FRAME_CONTROL_BYTES_(2) : sizeof(km_bump);
    static const uintptr_t deltas[] = {0x100000, 0 - (uintptr_t)0x100000};
    for (size_t offset = offsetof(km_bump, low); offset < end; offset += sizeof(uintptr_t)) {
        for (int direction = 0; direction < 2; direction++) {
            uintptr_t original = 0;
            memcpy(&original, (char *)fixture->self + offset, sizeof original);
            const uintptr_t corrupted = original + deltas[direction];
            memcpy((char *)fixture->self + offset, &corrupted, sizeof original);
            EXPECT_EQ(DISPATCH(fixture, check, ), KM_CORRUPT);
            memcpy((char *)fixture->self + offset, &original, sizeof original);
        }
    }
    EXPECT_OK(DISPATCH(fixture, check, ));
}

BUMP_TEST(bump_free_rejects_foreign_pointers)
{
    char *block = allocate_block(fixture, 16), local = 0;
    EXPECT_EQ(km_allocator_free(fixture->allocator, &local, 1), KM_FOREIGN_POINTER);
    expect_misuse(fixture, KM_FOREIGN_POINTER);
    if (fixture->kind != FRAME) {
        EXPECT_EQ(km_allocator_free(fixture->allocator, block + 1, 1), KM_FOREIGN_POINTER);
        EXPECT_EQ(km_allocator_free(fixture->allocator, block, SIZE_MAX), KM_FOREIGN_POINTER);
    }
    EXPECT_OK(km_allocator_free(fixture->allocator, block, 16));
    EXPECT_EQ(DISPATCH(fixture, stats, ).used != 0, fixture->kind == FRAME);
    EXPECT_EQ(km_allocator_free(fixture->allocator, block, 16),
              fixture->kind == FRAME ? KM_OK : KM_DOUBLE_FREE);
}

static char *resize_block(bump_fixture *fixture, void *block, size_t old_size, size_t new_size)
{
    return km_allocator_resize(fixture->allocator, block, old_size, new_size, KM_ALIGNMENT);
}

BUMP_TEST(bump_resize_grows_top_block_over_all_free_bytes)
{
    const size_t largest_size = DISPATCH(fixture, largest_free, );
    char *block = allocate_block(fixture, 21);
    test_fill(block, 21, 1);
    EXPECT_SAME(resize_block(fixture, block, 21, largest_size + 1), NULL);
    for (size_t delta = 0; delta < 40; delta++)
        EXPECT_SAME(resize_block(fixture, block, 21, SIZE_MAX - delta), NULL);
    EXPECT_OK(km_base_last_failure(DISPATCH(fixture, base, )));

    char *grown_block = resize_block(fixture, block, 21, largest_size);
    EXPECT(grown_block && test_holds(grown_block, 21, 1));
    EXPECT_EQ(grown_block == block, fixture->kind != HIGH_SIDE);
    test_fill(grown_block, largest_size, 2);
    EXPECT_EQ(DISPATCH(fixture, largest_free, ), 0);
    EXPECT_OK(DISPATCH(fixture, check, ));
}

BUMP_TEST(bump_resize_releases_bytes_on_shrink_and_keeps_peak)
{
    EXPECT(allocate_block(fixture, 21));
    const size_t small_usage = DISPATCH(fixture, stats, ).used;
    EXPECT_OK(clear_blocks(fixture));
    char *block = allocate_block(fixture, 500);
    test_fill(block, 500, 1);
    const size_t large_usage = DISPATCH(fixture, stats, ).used;

    block = resize_block(fixture, block, 500, 21);
    EXPECT(block && test_holds(block, 21, 1));
    EXPECT_EQ(DISPATCH(fixture, stats, ).used, small_usage);
    EXPECT_EQ(DISPATCH(fixture, stats, ).peak, large_usage);
    if (fixture->kind == FRAME)
        EXPECT_EQ(km_frame_busiest(fixture->self), large_usage);
    EXPECT_OK(DISPATCH(fixture, check, ));
}

BUMP_TEST(bump_resize_returns_null_unless_block_is_on_top)
{
    char *lower_block = allocate_block(fixture, 16);
    EXPECT_SAME(resize_block(fixture, lower_block, DISPATCH(fixture, stats, ).used + 1, 8), NULL);
    char *top_block = allocate_block(fixture, 16);
    const size_t used = DISPATCH(fixture, stats, ).used;
    EXPECT_SAME(resize_block(fixture, lower_block, 16, 32), NULL);
    if (KM_DEBUG) /* an old size that leaves no space for the header */
        EXPECT_SAME(resize_block(fixture, top_block, used, 32), NULL);
    EXPECT_SAME(km_allocator_resize(fixture->allocator, top_block, 16, 32, 3), NULL);
    EXPECT_SAME(km_allocator_resize(fixture->allocator, top_block, 16, 32, SIZE_MAX / 2 + 1), NULL);
    EXPECT_EQ(DISPATCH(fixture, stats, ).used, used);
    EXPECT_EQ(fixture->misuse.calls, 0);
    EXPECT(resize_block(fixture, top_block, 16, 32));
}

typedef struct walk_totals {
    size_t block_count, bytes, site_count;
} walk_totals;

static void accumulate_live_block(const km_block *block, void *context)
{
    walk_totals *totals = context;
    totals->block_count += block->is_live;
    totals->bytes += block->is_live ? block->size : 0;
    totals->site_count += block->site && strstr(block->site, "bump.c:");
}

BUMP_TEST(bump_walk_reports_live_blocks_with_sites)
{
    EXPECT(allocate_block(fixture, 10) && allocate_aligned(fixture, 20, 256));
    walk_totals totals = {0};
    DISPATCH(fixture, walk, , accumulate_live_block, &totals);
    EXPECT_EQ(totals.block_count, KM_DEBUG ? 2 : 1);
    EXPECT_EQ(totals.bytes, KM_DEBUG ? 30 : DISPATCH(fixture, stats, ).used);
    EXPECT_EQ(totals.site_count, KM_DEBUG ? 2 : 0);
}

BUMP_TEST(bump_resize_preserves_alignment_and_site)
{
    char *block = allocate_aligned(fixture, 20, 128);
    test_fill(block, 20, 1);
    block = km_allocator_resize(fixture->allocator, block, 20, 300, 128);
    EXPECT(block && test_holds(block, 20, 1));
    EXPECT_EQ((uintptr_t)block % 128, 0);
    walk_totals totals = {0};
    DISPATCH(fixture, walk, , accumulate_live_block, &totals);
    EXPECT_EQ(totals.site_count, KM_DEBUG);
}

#if KM_DEBUG
BUMP_TEST(bump_clear_poisons_blocks_in_debug_build)
{
    char *block = memset(allocate_block(fixture, 21), 1, 21);
    EXPECT_OK(clear_blocks(fixture));
    for (size_t offset = 0; offset < 21; offset++)
        EXPECT_EQ(km_byte_load(block + offset), POISON_PATTERN);
}

static void expect_corruption_detected(bump_fixture *fixture, char *byte, km_status status)
{
    const size_t used = DISPATCH(fixture, stats, ).used;
    km_byte_store(byte, (uint8_t)~km_byte_load(byte));
    EXPECT_EQ(DISPATCH(fixture, check, ), status);
    EXPECT_EQ(clear_blocks(fixture), status);
    expect_misuse(fixture, status);
    EXPECT_EQ(DISPATCH(fixture, stats, ).used, used);
    km_byte_store(byte, (uint8_t)~km_byte_load(byte));
}

BUMP_TEST(bump_detects_overrun_and_underrun_in_debug_build)
{
    char *block = allocate_block(fixture, 21);
    EXPECT(allocate_block(fixture, 8));
    expect_corruption_detected(fixture, block + 21, KM_OVERRUN);
    expect_corruption_detected(fixture, block - KM_BUMP_HEADER_BYTES, KM_CORRUPT);
    EXPECT_OK(clear_blocks(fixture));
}

BUMP_TEST(bump_resize_does_not_hide_overrun_in_debug_build)
{
    char *block = allocate_block(fixture, 21);
    km_byte_store(block + 21, 0);
    EXPECT_SAME(resize_block(fixture, block, 21, 100), NULL);
    EXPECT_EQ(DISPATCH(fixture, check, ), KM_OVERRUN);
}
#endif

#if KM_RECORDING
typedef struct event_log {
    km_listener listener;
    size_t count;
    struct {
        km_event event;
        uintptr_t block;
        size_t size;
    } entries[3];
} event_log;

static void append_event(km_listener *self, km_event event, uintptr_t block, size_t size,
                         uintptr_t detail)
{
    event_log *log = (event_log *)self;
    (void)detail;
    EXPECT_LT(log->count, 3);
    log->entries[log->count].event = event;
    log->entries[log->count].block = block;
    log->entries[log->count++].size = size;
}

BUMP_TEST(bump_resize_records_release_and_allocation)
{
    char *block = allocate_block(fixture, 21);
    event_log log = {.listener = {.notice = append_event}};
    DISPATCH(fixture, base, )->listener = &log.listener;
    EXPECT_SAME(resize_block(fixture, block, 21, SIZE_MAX), NULL);
    EXPECT_EQ(log.count, 0);

    const char *new_block = resize_block(fixture, block, 21, 100);
    DISPATCH(fixture, base, )->listener = NULL;
    EXPECT_EQ(log.count, fixture->kind == HIGH_SIDE ? 3 : 2); /* the high side adds its attribute */
    EXPECT_EQ(log.entries[0].event, KM_EVENT_FREE_RANGE);
    EXPECT_LT((uintptr_t)block - log.entries[0].block, log.entries[0].size);
    EXPECT_EQ(log.entries[log.count - 1].event, KM_EVENT_ALLOC);
    EXPECT_SAME(log.entries[log.count - 1].block, new_block);
    EXPECT_EQ(log.entries[log.count - 1].size, 100);
}
#endif

#if KM_ASAN
BUMP_TEST(bump_poisons_free_bytes_for_asan)
{
    char *block = allocate_block(fixture, 21);
    EXPECT(!__asan_address_is_poisoned(block + 20) && __asan_address_is_poisoned(block + 21));
    block = resize_block(fixture, resize_block(fixture, block, 21, 100), 100, 45);
    EXPECT(!__asan_address_is_poisoned(block + 44) && __asan_address_is_poisoned(block + 45));
    EXPECT_OK(clear_blocks(fixture));
    EXPECT(__asan_address_is_poisoned(block));
}
#endif
