/* Compares the stack, the double-ended stack and the frame allocator, in turn, with a list of the
 * expected live blocks. */
#include "model.h"
#include <kernel_mem/double_stack.h>
#include <kernel_mem/frame.h>
#include <kernel_mem/stack.h>

MODEL(stacks);

enum { OPERATIONS_PER_ROUND = 300, MARKER_COUNT = 3 };

typedef struct block_entry {
    char *block;
    uint32_t size, alignment, footprint, serial, frame_number;
} block_entry;

typedef struct saved_marker {
    km_marker marker;
    size_t entry_count, used_bytes;
    bool is_set, is_stale;
} saved_marker;

typedef struct side_model {
    block_entry *entries;
    size_t entry_count, used_bytes;
    saved_marker markers[MARKER_COUNT];
} side_model;

/* Exactly one of the three allocators is set. Only the double-ended stack uses the second side. */
typedef struct reference_model {
    choices *source;
    km_stack *stack;
    km_double_stack *double_stack;
    km_frame *frame_allocator;
    char *memory;
    size_t bytes, max_entries, peak;
    uint32_t serial, frame_number, buffer_count;
    side_model sides[2];
    test_misuse_log misuse;
} reference_model;

#define DISPATCH(reference, call, ...)                                                           \
    ((reference)->stack          ? km_stack_##call((reference)->stack __VA_ARGS__)               \
     : (reference)->double_stack ? km_double_stack_##call((reference)->double_stack __VA_ARGS__) \
                                 : km_frame_##call((reference)->frame_allocator __VA_ARGS__))

static km_allocator get_allocator(const reference_model *reference, km_side side)
{
    if (reference->double_stack)
        return km_double_stack_allocator(reference->double_stack, side);
    return reference->stack ? km_stack_allocator(reference->stack)
                            : km_frame_allocator(reference->frame_allocator);
}

static void expect_intact(const block_entry *expected)
{
    EXPECT(test_holds(expected->block, expected->size, expected->serial));
}

static void allocate_block(reference_model *reference, km_side side)
{
    side_model *expected_side = &reference->sides[side];
    if (expected_side->entry_count == reference->max_entries)
        return;
    const size_t largest = DISPATCH(reference, largest_free, );
    const size_t used_before = DISPATCH(reference, stats, ).used;
    const size_t alignment =
        choose(reference->source, 4) ? KM_ALIGNMENT : 1U << choose(reference->source, 10);
    const size_t size = choose(reference->source, 12)
                            ? 1 + choose(reference->source, (uint32_t)reference->bytes / 12)
                            : largest + choose(reference->source, 2);
    char *block = km_allocator_alloc(get_allocator(reference, side), size, alignment);
    if (!block) {
        EXPECT(size == 0 || size + (alignment > KM_ALIGNMENT ? alignment : 0) > largest);
        EXPECT_EQ(km_base_last_failure(DISPATCH(reference, base, )), size ? KM_FULL : KM_ZERO_SIZE);
        return;
    }
    EXPECT_LE(size, largest);
    EXPECT_EQ((uintptr_t)block % alignment + (uintptr_t)block % KM_ALIGNMENT, 0);
    EXPECT(block > reference->memory && block + size <= reference->memory + reference->bytes);
    const size_t footprint = DISPATCH(reference, stats, ).used - used_before;
    EXPECT(size <= footprint && footprint <= KM_BUMP_CAPACITY(1, size + alignment));
    expected_side->entries[expected_side->entry_count++] = (block_entry){block,
                                                                         (uint32_t)size,
                                                                         (uint32_t)alignment,
                                                                         (uint32_t)footprint,
                                                                         ++reference->serial,
                                                                         reference->frame_number};
    expected_side->used_bytes += footprint;
    test_fill(block, size, reference->serial);
}

/* Verifies and removes the entries from index `entry_count` on, which are about to be released. */
static void remove_entries_from(side_model *expected_side, size_t entry_count)
{
    for (; expected_side->entry_count > entry_count; expected_side->entry_count--) {
        expect_intact(&expected_side->entries[expected_side->entry_count - 1]);
        expected_side->used_bytes -=
            expected_side->entries[expected_side->entry_count - 1].footprint;
    }
    for (saved_marker *saved = expected_side->markers;
         saved != expected_side->markers + MARKER_COUNT; saved++)
        saved->is_stale |= saved->entry_count > entry_count;
}

static void save_marker(reference_model *reference, km_side side)
{
    side_model *expected_side = &reference->sides[side];
    const km_marker marker = reference->stack ? km_stack_mark(reference->stack)
                                              : km_double_stack_mark(reference->double_stack, side);
    expected_side->markers[choose(reference->source, MARKER_COUNT)] =
        (saved_marker){marker, expected_side->entry_count, expected_side->used_bytes, true, false};
}

static km_status roll_back(const reference_model *reference, km_side side, km_marker marker)
{
    return reference->stack ? km_stack_rollback(reference->stack, marker)
                            : km_double_stack_rollback(reference->double_stack, side, marker);
}

static void expect_bad_marker(reference_model *reference, km_side side, km_marker marker)
{
    EXPECT_EQ(roll_back(reference, side, marker), KM_BAD_MARKER);
    EXPECT_EQ(reference->misuse.calls--, 1);
}

static void roll_back_to_random_marker(reference_model *reference, km_side side)
{
    side_model *expected_side = &reference->sides[side];
    const saved_marker *saved = &expected_side->markers[choose(reference->source, MARKER_COUNT)];
    if (!saved->is_set || saved->used_bytes > expected_side->used_bytes) {
        expect_bad_marker(reference, side, saved->marker);
    } else if (!saved->is_stale) {
        if (reference->double_stack)
            expect_bad_marker(reference, side == KM_SIDE_LOW ? KM_SIDE_HIGH : KM_SIDE_LOW,
                              saved->marker);
        remove_entries_from(expected_side, saved->entry_count);
        EXPECT_OK(roll_back(reference, side, saved->marker));
    }
}

/* A block that has just been allocated has no marker above it, so its free releases it. */
static void allocate_and_free(reference_model *reference, km_side side)
{
    const size_t size = 1 + choose(reference->source, 64);
    void *block = km_allocator_alloc(get_allocator(reference, side), size, 1);
    if (!block)
        return;
    test_fill(block, size, 0);
    const size_t used = DISPATCH(reference, stats, ).used;
    reference->peak = used > reference->peak ? used : reference->peak;
    EXPECT_OK(km_allocator_free(get_allocator(reference, side), block, size));
}

/* Whether a marker that is still valid was taken above the top block. */
static bool is_top_block_marked(const side_model *expected_side)
{
    for (size_t index = 0; index < MARKER_COUNT; index++) {
        const saved_marker *saved = &expected_side->markers[index];
        if (saved->is_set && !saved->is_stale && saved->entry_count == expected_side->entry_count)
            return true;
    }
    return false;
}

/* The model keeps only MARKER_COUNT markers, so it checks only when a resize must fail; the unit
 * tests check when it must succeed. */
static void resize_top_block(reference_model *reference, km_side side)
{
    side_model *expected_side = &reference->sides[side];
    if (expected_side->entry_count == 0)
        return;
    block_entry *top = &expected_side->entries[expected_side->entry_count - 1];
    const uint32_t new_size = 1 + choose(reference->source, (uint32_t)reference->bytes / 6);
    const size_t used_before = DISPATCH(reference, stats, ).used;
    char *block = km_allocator_resize(get_allocator(reference, side), top->block, top->size,
                                      new_size, top->alignment);
    if (!block)
        return;
    EXPECT(!is_top_block_marked(expected_side) && top->frame_number == reference->frame_number);
    EXPECT(block > reference->memory && block + new_size <= reference->memory + reference->bytes);
    EXPECT_EQ((uintptr_t)block % top->alignment + (uintptr_t)block % KM_ALIGNMENT, 0);
    EXPECT(test_holds(block, new_size < top->size ? new_size : top->size, top->serial));
    test_fill(block, new_size, top->serial);
    const size_t growth = DISPATCH(reference, stats, ).used - used_before; /* wraps on a shrink */
    top->block = block, top->size = new_size, top->footprint += (uint32_t)growth;
    expected_side->used_bytes += growth;
}

static void clear_side(reference_model *reference, km_side side)
{
    remove_entries_from(&reference->sides[side], 0);
    EXPECT_OK(reference->stack          ? km_stack_clear(reference->stack)
              : reference->double_stack ? km_double_stack_clear(reference->double_stack, side)
                                        : km_frame_clear(reference->frame_allocator));
}

static void advance_frame(reference_model *reference)
{
    side_model *expected_side = &reference->sides[0];
    size_t retained_count = 0;
    reference->frame_number++;
    for (size_t index = 0; index < expected_side->entry_count; index++) {
        expect_intact(&expected_side->entries[index]);
        if (reference->frame_number - expected_side->entries[index].frame_number <
            reference->buffer_count)
            expected_side->entries[retained_count++] = expected_side->entries[index];
        else
            expected_side->used_bytes -= expected_side->entries[index].footprint;
    }
    expected_side->entry_count = retained_count;
    EXPECT_OK(km_frame_advance(reference->frame_allocator));
}

static void expect_stats_match(reference_model *reference)
{
    const km_stats stats = DISPATCH(reference, stats, );
    reference->peak = stats.used > reference->peak ? stats.used : reference->peak;
    EXPECT_EQ(stats.used, reference->sides[0].used_bytes + reference->sides[1].used_bytes);
    EXPECT_EQ(stats.peak, reference->peak);
    EXPECT_EQ(stats.total, reference->bytes);
    EXPECT_EQ(reference->misuse.calls, 0);
    if (choose(reference->source, 16) != 0)
        return;
    test_walk_totals totals = {0};
    DISPATCH(reference, walk, , test_accumulate_block, &totals);
    EXPECT_EQ(totals.free_bytes, stats.free);
    EXPECT_OK(DISPATCH(reference, check, ));
}

static void run_random_operation(reference_model *reference)
{
    const km_side side =
        reference->double_stack && choose(reference->source, 2) ? KM_SIDE_HIGH : KM_SIDE_LOW;
    const uint32_t choice = choose(reference->source, 36);
    if (choice < 18)
        allocate_block(reference, side);
    else if (choice > 31)
        resize_top_block(reference, side);
    else if (choice == 31)
        clear_side(reference, side);
    else if (reference->frame_allocator)
        advance_frame(reference);
    else if (choice < 23)
        save_marker(reference, side);
    else if (choice < 29)
        roll_back_to_random_marker(reference, side);
    else
        allocate_and_free(reference, side);
    expect_stats_match(reference);
}

/* The first quarter of `memory` holds the entries, and the rest, misaligned, the allocator. */
static void init_reference_model(reference_model *reference, choices *source, char *memory,
                                 size_t bytes)
{
    *reference =
        (reference_model){.source = source, .max_entries = bytes / 8 / sizeof(block_entry) - 1};
    reference->sides[0].entries =
        (void *)(memory + km_get_padding(memory, KM_ALIGNOF(block_entry)));
    reference->sides[1].entries = reference->sides[0].entries + reference->max_entries;
    reference->memory = memory + bytes / 4 + choose(source, 16);
    reference->bytes = (size_t)(memory + bytes - reference->memory) - choose(source, 16);
    reference->buffer_count = 1 + choose(source, 4);
    const uint32_t kind = choose(source, 3);
    if (kind == 0)
        reference->stack = km_stack_init(reference->memory, reference->bytes);
    else if (kind == 1)
        reference->double_stack = km_double_stack_init(reference->memory, reference->bytes);
    else
        reference->frame_allocator =
            km_frame_init(reference->memory, reference->bytes, reference->buffer_count);
    EXPECT(reference->stack || reference->double_stack || reference->frame_allocator);
    test_watch_misuse(DISPATCH(reference, base, ), &reference->misuse);
}

void stacks_model(choices *source, void *memory, size_t bytes, uint32_t operations)
{
    while (operations != 0 && !choices_are_exhausted(source)) {
        reference_model reference;
        init_reference_model(&reference, source, memory, bytes);
        for (int remaining = OPERATIONS_PER_ROUND;
             remaining && operations && !choices_are_exhausted(source); remaining--)
            run_random_operation(&reference), operations--;
        clear_side(&reference, KM_SIDE_LOW);
        if (reference.double_stack)
            clear_side(&reference, KM_SIDE_HIGH);
        km_memory_reclaim(memory, bytes);
    }
}
