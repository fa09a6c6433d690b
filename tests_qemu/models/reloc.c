/* The relocatable heap against a reference model. Phases alternate: plain blocks only, where the
 * guarantees can be checked exactly; pins too; and every option. Most phases keep the heap nearly
 * full; the others allocate small blocks, which lets steps enable the cache. */
#include "model.h"
#include <kernel_mem/tracked.h>

MODEL(reloc);

enum {
    EXTERNAL_POINTER_COUNT = 2,
    CONTAINED_POINTER_COUNT = 2,
    TAG_COUNT = 3,
    OPERATIONS_PER_PHASE = 1500
};
typedef enum phase { PLAIN, WITH_PINS, WITH_ALL_OPTIONS, PHASE_COUNT } phase;

/* Where a tracked pointer should point. */
typedef struct pointer_target {
    km_handle target;
    uint32_t offset;
} pointer_target;

typedef struct block_entry {
    km_handle handle, stale_handle;
    char *address; /* from the latest lookup */
    uint32_t size, seed;
    pointer_target contained[CONTAINED_POINTER_COUNT]; /* at the start of a trackable block */
    uint16_t alignment;
    uint8_t tag, pin_count;
    bool is_fixed, is_purgeable, is_trackable, is_owned;
    void *owner;
} block_entry;

typedef struct model_state {
    km_reloc *heap;
    choices *source;
    block_entry *entries;
    uint32_t entry_count, typical_size, nominal_size, purged_count;
    phase phase;
    bool has_reserve;
    km_tracked external_pointers[EXTERNAL_POINTER_COUNT];
    pointer_target external_targets[EXTERNAL_POINTER_COUNT];
    test_misuse_log misuse;
} model_state;

static bool choose_one_in(model_state *state, uint32_t odds)
{
    return choose(state->source, odds) == odds - 1;
}

static block_entry *choose_entry(model_state *state)
{
    return &state->entries[choose(state->source, state->entry_count)];
}

static uint32_t get_pointer_bytes(const block_entry *entry)
{
    return entry->is_trackable ? CONTAINED_POINTER_COUNT * (uint32_t)sizeof(km_tracked) : 0;
}

static bool is_immovable(const block_entry *entry)
{
    return entry->pin_count != 0 || entry->is_fixed;
}

static uint32_t choose_size(model_state *state, const block_entry *entry)
{
    const uint32_t scale =
        choose_one_in(state, 24) ? 16 * state->typical_size : 2 * state->typical_size;
    return get_pointer_bytes(entry) + 1 +
           choose(state->source, choose_one_in(state, 4) ? 16 : scale);
}

static void write_bytes(model_state *state, block_entry *entry)
{
    entry->address = km_reloc_get(state->heap, entry->handle);
    entry->seed++;
    test_fill(entry->address + get_pointer_bytes(entry), entry->size - get_pointer_bytes(entry),
              entry->seed);
}

static void verify_pointer(const model_state *state, const km_tracked *pointer,
                           const pointer_target *expected)
{
    char *target = km_reloc_get(state->heap, expected->target);
    EXPECT_SAME(pointer->address, target ? target + expected->offset : NULL);
    EXPECT_EQ(km_tracked_target(state->heap, pointer).bits, target ? expected->target.bits : 0);
}

static void verify_bytes(const model_state *state, block_entry *entry, uint32_t bytes)
{
    char *address = km_reloc_get(state->heap, entry->handle);
    EXPECT(address != NULL);
    EXPECT_SAME(entry->owner, entry->is_owned ? address : NULL);
    EXPECT_EQ(km_reloc_find_handle(state->heap, address).bits, entry->handle.bits);
    EXPECT_EQ(km_reloc_get_tag(state->heap, entry->handle), entry->tag);
    EXPECT_EQ(km_reloc_is_purgeable(state->heap, entry->handle), entry->is_purgeable);
    EXPECT_EQ((uintptr_t)address % entry->alignment, 0);
    EXPECT(!is_immovable(entry) || address == entry->address);
    EXPECT_LE(bytes, km_reloc_size(state->heap, entry->handle));
    EXPECT(test_holds(address + get_pointer_bytes(entry), bytes - get_pointer_bytes(entry),
                      entry->seed));
    for (size_t i = 0; entry->is_trackable && i < CONTAINED_POINTER_COUNT; i++)
        verify_pointer(state, (km_tracked *)(void *)address + i, &entry->contained[i]);
    entry->address = address;
}

static void mark_freed(block_entry *entry)
{
    EXPECT_SAME(entry->owner, NULL);
    entry->stale_handle = entry->handle;
    entry->handle.bits = 0;
}

/* Only an unpinned purgeable block may go stale, and `purged_blocks` counts each one. */
static void verify_purges(model_state *state)
{
    for (uint32_t i = 0; i < state->entry_count &&
                         state->purged_count != km_reloc_details(state->heap).purged_blocks;
         i++) {
        block_entry *entry = &state->entries[i];
        if (entry->handle.bits && !km_reloc_get(state->heap, entry->handle)) {
            EXPECT(entry->is_purgeable && entry->pin_count == 0);
            mark_freed(entry);
            state->purged_count++;
        }
    }
    EXPECT_EQ(state->purged_count, km_reloc_details(state->heap).purged_blocks);
}

static void choose_options(model_state *state, block_entry *entry)
{
    const bool has_options = state->phase == WITH_ALL_OPTIONS && choose_one_in(state, 2);
    entry->alignment =
        (uint16_t)(has_options && choose_one_in(state, 3) ? 16U << choose(state->source, 4) : 1);
    entry->tag = (uint8_t)(has_options ? choose(state->source, TAG_COUNT + 1) : 0);
    entry->is_fixed = has_options && choose_one_in(state, 12);
    entry->is_purgeable = has_options && choose_one_in(state, 3);
    entry->is_trackable = has_options && choose_one_in(state, 2);
    entry->is_owned = has_options && choose_one_in(state, 3);
    entry->pin_count = 0;
}

static bool has_options(const block_entry *entry)
{
    return entry->tag != 0 || entry->is_fixed || entry->is_purgeable || entry->is_trackable ||
           entry->is_owned;
}

static km_handle request_block(model_state *state, block_entry *entry, bool is_compacting,
                               bool is_budgeted)
{
    /* 0 and 1 are both the default alignment, but only 0 takes the specialised path. */
    const size_t alignment = entry->alignment == 1 ? entry->size % 2 : entry->alignment;
    const km_reloc_options options = {alignment,           entry->tag,
                                      entry->is_fixed,     entry->is_purgeable,
                                      entry->is_trackable, entry->is_owned ? &entry->owner : NULL};
    if (is_budgeted) {
        const uint32_t budget = choose(state->source, 4096);
        const uint32_t moved_before = km_reloc_details(state->heap).moved_bytes;
        const km_handle block =
            km_reloc_alloc_budgeted_compacting(state->heap, entry->size, &options, budget);
        EXPECT_LE(km_reloc_details(state->heap).moved_bytes - moved_before, budget);
        return block;
    }
    if (has_options(entry))
        return is_compacting ? km_reloc_alloc_with_compacting(state->heap, entry->size, &options)
                             : km_reloc_alloc_with(state->heap, entry->size, &options);
    if (entry->alignment > 1)
        return is_compacting
                   ? km_reloc_alloc_aligned_compacting(state->heap, entry->size, entry->alignment)
                   : km_reloc_alloc_aligned(state->heap, entry->size, entry->alignment);
    return is_compacting ? km_reloc_alloc_compacting(state->heap, entry->size)
                         : km_reloc_alloc(state->heap, entry->size);
}

/* Whether the formula in reloc.h guarantees space for `bytes` more of this block. */
static bool is_guaranteed(const model_state *state, const block_entry *entry, size_t bytes)
{
    const size_t max_bytes = has_options(entry) || entry->alignment > 1
                                 ? KM_RELOC_ALIGNED_BLOCK_BYTES(bytes, entry->alignment)
                                 : KM_RELOC_BLOCK_BYTES(bytes);
    return km_reloc_details(state->heap).held_blocks == 0 &&
           max_bytes <= km_reloc_stats(state->heap).free;
}

static void allocate_block(model_state *state, block_entry *entry)
{
    choose_options(state, entry);
    const bool is_compacting = choose_one_in(state, 3),
               is_plain = !has_options(entry) && entry->alignment == 1;
    const size_t limit =
        is_compacting ? km_reloc_available(state->heap) : km_reloc_largest_free(state->heap);
    const bool is_at_limit =
        is_plain && limit != 0 && limit < 32 * state->typical_size && choose_one_in(state, 16);
    entry->size =
        is_at_limit ? (uint32_t)limit + choose(state->source, 2) : choose_size(state, entry);
    const km_reloc_counts before = km_reloc_details(state->heap);
    const bool is_budgeted =
        is_compacting && state->phase == WITH_ALL_OPTIONS && choose_one_in(state, 4);
    const bool must_fit = is_compacting && !is_budgeted && before.free_handles != 0 &&
                          is_guaranteed(state, entry, entry->size);

    entry->handle = request_block(state, entry, is_compacting, is_budgeted);
    const km_reloc_counts after = km_reloc_details(state->heap);
    EXPECT(entry->handle.bits || !must_fit);
    EXPECT(is_compacting || after.moved_bytes == before.moved_bytes);
    EXPECT(entry->handle.bits || after.purged_blocks == before.purged_blocks);
    if (is_plain && !is_budgeted && after.purged_blocks == before.purged_blocks &&
        (!is_compacting || before.held_blocks == 0))
        EXPECT_EQ(entry->handle.bits != 0, entry->size <= limit);
    if (entry->handle.bits) {
        write_bytes(state, entry);
        for (size_t i = 0; entry->is_trackable && i < CONTAINED_POINTER_COUNT; i++) {
            km_tracked *pointer = (km_tracked *)(void *)entry->address + i;
            EXPECT_OK(
                km_tracked_init(state->heap, pointer, i == 0 ? entry->handle : (km_handle){0}));
            entry->contained[i].target.bits = 0;
        }
    }
    verify_purges(state);
}

static void truncate_target(pointer_target *expected, const block_entry *entry, size_t new_size)
{
    if (expected->target.bits == entry->handle.bits && expected->offset > new_size)
        expected->target.bits = 0;
}

static void truncate_targets(model_state *state, const block_entry *entry)
{
    const size_t new_size = km_reloc_size(state->heap, entry->handle);
    for (size_t i = 0; i < EXTERNAL_POINTER_COUNT; i++)
        truncate_target(&state->external_targets[i], entry, new_size);
    for (size_t i = 0; i < (size_t)state->entry_count * CONTAINED_POINTER_COUNT; i++)
        truncate_target(
            &state->entries[i / CONTAINED_POINTER_COUNT].contained[i % CONTAINED_POINTER_COUNT],
            entry, new_size);
}

static km_status resize_within_budget(model_state *state, const block_entry *entry, uint32_t size)
{
    const uint32_t budget = choose(state->source, 4096);
    const uint32_t moved_before = km_reloc_details(state->heap).moved_bytes;
    const km_status status =
        km_reloc_resize_budgeted_compacting(state->heap, entry->handle, size, budget);
    EXPECT_LE(km_reloc_details(state->heap).moved_bytes - moved_before, budget);
    return status;
}

static void resize_block(model_state *state, block_entry *entry)
{
    const bool is_compacting = choose_one_in(state, 2);
    const size_t old_size = km_reloc_size(state->heap, entry->handle),
                 available = km_reloc_available(state->heap);
    const bool uses_all_free_bytes =
        available > 32 && available < 32 * state->typical_size && choose_one_in(state, 16);
    const uint32_t size =
        uses_all_free_bytes ? (uint32_t)(old_size + available) - 32 : choose_size(state, entry);
    const bool is_budgeted =
        is_compacting && state->phase == WITH_ALL_OPTIONS && choose_one_in(state, 4);
    const bool must_fit = size <= old_size || (is_compacting && !is_budgeted &&
                                               is_guaranteed(state, entry, size - old_size));
    const uint32_t purged_before = km_reloc_details(state->heap).purged_blocks;
    const km_status status = is_budgeted ? resize_within_budget(state, entry, size)
                             : is_compacting
                                 ? km_reloc_resize_compacting(state->heap, entry->handle, size)
                                 : km_reloc_resize(state->heap, entry->handle, size);
    EXPECT(status == KM_OK || (!must_fit && !km_status_is_misuse(status)));
    EXPECT(status == KM_OK || km_reloc_details(state->heap).purged_blocks == purged_before);
    if (status == KM_OK && entry->is_trackable)
        truncate_targets(state, entry);
    verify_bytes(state, entry, status == KM_OK && size < entry->size ? size : entry->size);
    if (status == KM_OK) {
        entry->size = size;
        write_bytes(state, entry);
    }
    verify_purges(state);
}

static void expect_misuse(model_state *state, km_status actual, km_status expected)
{
    EXPECT_EQ(actual, expected);
    EXPECT_EQ(state->misuse.status, expected);
    EXPECT_EQ(state->misuse.calls--, 1);
}

static void free_block(model_state *state, block_entry *entry)
{
    verify_bytes(state, entry, entry->size);
    if (entry->pin_count != 0)
        expect_misuse(state, km_reloc_free(state->heap, entry->handle), KM_PINNED);
    for (; entry->pin_count != 0; entry->pin_count--)
        EXPECT_OK(km_reloc_unpin(state->heap, entry->handle));
    EXPECT_OK(km_reloc_free(state->heap, entry->handle));
    mark_freed(entry);
}

static void pin_or_unpin(model_state *state, block_entry *entry)
{
    verify_bytes(state, entry, entry->size);
    EXPECT_EQ(km_reloc_is_pinned(state->heap, entry->handle), entry->pin_count != 0);
    if (state->phase != PLAIN && entry->pin_count < KM_RELOC_PINS &&
        choose_one_in(state, entry->pin_count ? 3 : 6)) {
        EXPECT_SAME(km_reloc_pin(state->heap, entry->handle), entry->address);
        entry->pin_count++;
    } else if (entry->pin_count != 0) {
        EXPECT_OK(km_reloc_unpin(state->heap, entry->handle));
        entry->pin_count--;
    } else {
        expect_misuse(state, km_reloc_unpin(state->heap, entry->handle), KM_NOT_PINNED);
        EXPECT_EQ(km_reloc_touch_address(state->heap, entry->address), entry->is_purgeable);
        EXPECT_SAME(km_reloc_touch(state->heap, entry->handle), entry->address);
    }
}

static void set_pointer_target(model_state *state, block_entry *host)
{
    const uint32_t index = choose(state->source, 2);
    km_tracked *pointers =
        host->is_trackable ? km_reloc_get(state->heap, host->handle) : state->external_pointers;
    pointer_target *expected =
        host->is_trackable ? &host->contained[index] : &state->external_targets[index];
    if (choose_one_in(state, 4)) {
        const uint32_t source_index = choose(state->source, 2);
        EXPECT_OK(km_tracked_copy(state->heap, &pointers[index],
                                  &state->external_pointers[source_index]));
        *expected = state->external_targets[source_index];
        return;
    }
    const block_entry *target = choose_one_in(state, 4) ? host : choose_entry(state);
    for (int attempt = 0; attempt < 8 && !target->is_trackable; attempt++)
        target = choose_entry(state);
    const uint32_t offset = choose(state->source, target->size + 1);
    const km_status status =
        km_tracked_point(state->heap, &pointers[index], target->handle, offset);
    if (target->handle.bits && !target->is_trackable) {
        expect_misuse(state, status, KM_BAD_ARGUMENT);
        return;
    }
    EXPECT_OK(status);
    *expected = (pointer_target){target->handle, offset};
}

static void free_tag(model_state *state)
{
    const uint8_t tag = (uint8_t)(1 + choose(state->source, TAG_COUNT));
    const size_t bytes = km_reloc_tag_bytes(state->heap, tag),
                 used = km_reloc_stats(state->heap).used;
    bool is_pinned = false;
    for (const block_entry *entry = state->entries; entry < state->entries + state->entry_count;
         entry++)
        is_pinned |= entry->handle.bits && entry->tag == tag && entry->pin_count != 0;
    if (is_pinned) {
        expect_misuse(state, km_reloc_free_tag(state->heap, tag), KM_PINNED);
        return;
    }
    EXPECT_OK(km_reloc_free_tag(state->heap, tag));
    EXPECT_EQ(km_reloc_stats(state->heap).used, used - bytes);
    for (block_entry *entry = state->entries; entry < state->entries + state->entry_count;
         entry++) {
        if (entry->handle.bits && entry->tag == tag)
            mark_freed(entry);
    }
}

static void change_attributes(model_state *state, block_entry *entry)
{
    verify_bytes(state, entry, entry->size);
    if (entry->is_owned) {
        entry->tag = (uint8_t)choose(state->source, TAG_COUNT + 1);
        entry->is_fixed = choose_one_in(state, 12);
        entry->is_purgeable = choose_one_in(state, 2);
        EXPECT_OK(km_reloc_set_tag(state->heap, entry->handle, entry->tag));
        EXPECT_OK(km_reloc_set_fixed(state->heap, entry->handle, entry->is_fixed));
        EXPECT_OK(km_reloc_set_purgeable(state->heap, entry->handle, entry->is_purgeable));
    } else if (!is_immovable(entry) && choose_one_in(state, 16)) {
        const km_status status = km_reloc_move_beside_fixed_compacting(state->heap, entry->handle);
        EXPECT(status == KM_OK ||
               km_reloc_details(state->heap).purged_blocks == state->purged_count);
        verify_bytes(state, entry, entry->size);
        verify_purges(state);
    }
}

static void run_step(model_state *state)
{
    const size_t budget = choose(state->source, 16 * state->typical_size);
    const bool was_settled = km_reloc_is_settled(state->heap);
    const size_t moved = km_reloc_compact(state->heap, budget);
    EXPECT_LE(moved, was_settled && !KM_DEBUG ? 0 : budget);
    EXPECT(state->has_reserve ||
           km_reloc_details(state->heap).purged_blocks == state->purged_count);
    verify_purges(state);
}

static void compact_all(model_state *state)
{
    (void)km_reloc_compact_all(state->heap);
    EXPECT(state->has_reserve || km_reloc_is_settled(state->heap));
    if (km_reloc_details(state->heap).held_blocks == 0)
        EXPECT_EQ(km_reloc_largest_free(state->heap), km_reloc_available(state->heap));
}

static void verify_all(model_state *state)
{
    uint32_t live_count = 0, immovable_count = 0;
    EXPECT_OK(km_reloc_check(state->heap));
    for (block_entry *entry = state->entries; entry < state->entries + state->entry_count;
         entry++) {
        EXPECT_SAME(km_reloc_get(state->heap, entry->stale_handle), NULL);
        if (entry->handle.bits)
            verify_bytes(state, entry, entry->size), live_count++,
                immovable_count += is_immovable(entry);
    }
    for (size_t i = 0; i < EXTERNAL_POINTER_COUNT; i++)
        verify_pointer(state, &state->external_pointers[i], &state->external_targets[i]);
    EXPECT_EQ(km_reloc_details(state->heap).blocks, live_count);
    EXPECT_EQ(km_reloc_details(state->heap).held_blocks, immovable_count);
    EXPECT_EQ(state->misuse.calls, 0);
}

/* These take time linear in the heap's size, so their probability falls with `entry_count`. */
static void run_whole_heap_operation(model_state *state)
{
    const uint32_t choice = choose(state->source, 8);
    if (choice == 0)
        compact_all(state);
    else if (choice == 1)
        free_tag(state);
    else if (KM_DEBUG && choice < 6)
        run_step(state);
    verify_all(state);
}

static void run_operation(model_state *state)
{
    block_entry *entry = choose_entry(state);
    const uint32_t choice = choose(state->source, 16);
    if (choice == 0 && choose_one_in(state, 1 + state->entry_count / 16))
        run_whole_heap_operation(state);
    else if (choice == 1 && !KM_DEBUG)
        run_step(state);
    else if (choice == 2 && entry->stale_handle.bits)
        expect_misuse(state, km_reloc_free(state->heap, entry->stale_handle), KM_STALE_HANDLE);
    else if (!entry->handle.bits)
        allocate_block(state, entry);
    else if (choice < 8)
        free_block(state, entry);
    else if (choice < 11)
        resize_block(state, entry);
    else if (choice == 15 && state->phase == WITH_ALL_OPTIONS)
        change_attributes(state, entry);
    else if (choice < 13 && state->phase == WITH_ALL_OPTIONS)
        set_pointer_target(state, entry);
    else
        pin_or_unpin(state, entry);
}

static void change_phase(model_state *state)
{
    state->phase = (phase)choose(state->source, PHASE_COUNT);
    state->typical_size = state->nominal_size / (choose_one_in(state, 3) ? 8 : 1) + 1;
    state->has_reserve = state->phase == WITH_ALL_OPTIONS && choose_one_in(state, 2);
    km_reloc_set_reserve(state->heap, state->has_reserve ? 8 * state->typical_size : 0);
    km_reloc_set_step_blocks(state->heap,
                             choose_one_in(state, 4) ? 1 + choose(state->source, 4) : 0);
    for (block_entry *entry = state->entries;
         state->phase == PLAIN && entry < state->entries + state->entry_count; entry++) {
        if (entry->handle.bits && is_immovable(entry))
            free_block(state, entry);
    }
}

void reloc_model(choices *source, void *memory, size_t bytes, uint32_t operations)
{
    model_state state = {.source = source, .entries = memory};
    state.entry_count = (uint32_t)(bytes / 256 < 600 ? bytes / 256 : 600);
    const size_t entries_size = state.entry_count * sizeof(block_entry) + choose(source, 16);
    for (uint32_t i = 0; i < state.entry_count; i++)
        state.entries[i] = (block_entry){0};
    state.heap = km_reloc_init((char *)memory + entries_size, bytes - entries_size,
                               state.entry_count - state.entry_count / 4);
    EXPECT(state.heap != NULL);
    state.nominal_size = (uint32_t)(km_reloc_stats(state.heap).free / state.entry_count * 3 / 2);
    test_watch_misuse(km_reloc_base(state.heap), &state.misuse);
    for (size_t i = 0; i < EXTERNAL_POINTER_COUNT; i++)
        EXPECT_OK(km_tracked_init(state.heap, &state.external_pointers[i], (km_handle){0}));

    for (uint32_t operation_count = 0;
         operation_count < operations && !choices_are_exhausted(source); operation_count++) {
        if (operation_count % OPERATIONS_PER_PHASE == 0)
            change_phase(&state);
        run_operation(&state);
    }
    verify_all(&state);
    for (block_entry *entry = state.entries; entry < state.entries + state.entry_count; entry++) {
        if (entry->handle.bits)
            free_block(&state, entry);
    }
    EXPECT_EQ(km_reloc_stats(state.heap).used, 0);
    EXPECT_EQ(km_reloc_compact(state.heap, SIZE_MAX), 0); /* It only drains the cache. */
    EXPECT_EQ(km_reloc_largest_free(state.heap), km_reloc_available(state.heap));
    km_memory_reclaim(memory, bytes);
}
