#include "history.h"
#include <kernel_mem/kernel_mem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SAMPLES = 4000, MAX_PLACEMENTS = 2'000'000 };
enum { PLACEMENTS, SAMPLES, FRAMES, FAILURES, BANKS, SUMMARY, FILE_COUNT };
enum { CAUSE_ALLOC, CAUSE_RESIZE, CAUSE_MOVE };
enum { IS_IMMOVABLE = 4 };

/* An interval of events during which a block keeps its offset, size and movability. */
typedef struct placement {
    uint32_t start, end, offset, size, state, previous_offset, id, line, site;
} placement;

/* The state of write_history(). */
static replay *run;
static km_kind kind;
static const char *memory, *bank_start;
static FILE *files[FILE_COUNT];
static placement *placements; /* the current ones, by block index; a size of 0 means none */
static uint32_t placement_count, event_index;
static km_reloc_counts previous_counts;
static uint32_t step_bytes, on_demand_bytes, recorded_budget; /* in the current frame */

void *exit_if_null(void *result, const char *description)
{
    if (!result) {
        perror(description);
        exit(EXIT_FAILURE);
    }
    return result;
}

/* ---- Queries, which must not change the allocator's state ---- */

static km_stats get_stats(void)
{
    const void *allocator = run->allocator;
    return kind == KM_KIND_HEAP    ? km_heap_stats(allocator)
           : kind == KM_KIND_RELOC ? km_reloc_stats(allocator)
           : kind == KM_KIND_FRAME ? km_frame_stats(allocator)
           : kind == KM_KIND_ARENA ? km_arena_stats(allocator)
           : kind == KM_KIND_POOL  ? km_pool_stats(allocator)
           : kind == KM_KIND_SLOTS ? km_slots_stats(allocator)
                                   : km_double_stack_stats(allocator);
}

static size_t get_largest_free(void)
{
    const void *allocator = run->allocator;
    switch (kind) {
    case KM_KIND_HEAP:
        return km_heap_largest_free(allocator);
    case KM_KIND_RELOC:
        return km_reloc_largest_free(allocator);
    case KM_KIND_FRAME:
        return km_frame_largest_free(allocator);
    case KM_KIND_ARENA:
        return km_arena_largest_free(allocator, KM_ALIGNMENT);
    case KM_KIND_POOL:
        return km_pool_count(allocator) < km_pool_capacity(allocator) ? run->max_size : 0;
    case KM_KIND_SLOTS:
        return km_slots_details(allocator).free ? replay_get_item_size(run) : 0;
    default:
        return km_double_stack_largest_free(allocator);
    }
}

static const char *get_address(const replay_block *block)
{
    return kind == KM_KIND_RELOC   ? km_reloc_get(run->allocator, block->handle)
           : kind == KM_KIND_SLOTS ? km_slots_get(run->allocator, block->bits)
                                   : block->address;
}

/* ---- Placements ---- */

static void end_placement(placement *current)
{
    current->end = event_index;
    if (current->size && event_index > current->start)
        placement_count += fwrite(current, sizeof *current, 1, files[PLACEMENTS]);
    current->size = 0;
}

/* Starts a new placement if block `index` has changed. */
static void update_placement(size_t index, uint32_t cause)
{
    const replay_block *block = &run->blocks[index];
    placement *current = &placements[index];
    const char *address = get_address(block);
    if (!block->is_live || !address) {
        end_placement(current);
        return;
    }
    const uint32_t offset = address - memory;
    const uint32_t immovable = block->pin_count || block->is_fixed ? IS_IMMOVABLE : 0;
    const bool is_unchanged = offset == current->offset && block->size == current->size;
    if (is_unchanged && immovable == (current->state & IS_IMMOVABLE))
        return;
    end_placement(current);
    current->previous_offset = cause == CAUSE_ALLOC ? offset : current->offset;
    current->state = (is_unchanged ? current->state & ~IS_IMMOVABLE : cause) | immovable;
    current->start = event_index;
    current->offset = offset;
    current->size = block->size;
}

static void update_all_placements(void)
{
    for (size_t i = 0; i < run->block_count; i++)
        update_placement(i, CAUSE_MOVE);
}

static void update_event_block(trace_event event)
{
    placement *current = &placements[event.block];
    const bool is_new_block = current->size == 0;
    update_placement(event.block, is_new_block               ? CAUSE_ALLOC
                                  : event.op > KM_EVENT_BANK ? CAUSE_MOVE
                                                             : CAUSE_RESIZE);
    if (event.id || event.op == KM_EVENT_ALLOC)
        current->id = event.id;
    if (is_new_block)
        current->line = event.line;
    if (is_new_block || (!current->site && event.op == KM_EVENT_RESIZE))
        current->site = event.site;
}

/* Updates the blocks that were moved or purged, and adds up the bytes moved. A debug build's step
 * moves blocks that it does not count, so there every step is followed by a scan. */
static void update_moved_blocks(bool is_after_step)
{
    if (kind != KM_KIND_RELOC)
        return;
    const km_reloc_counts counts = km_reloc_details(run->allocator);
    const uint32_t moved_bytes = counts.moved_bytes - previous_counts.moved_bytes;
    *(is_after_step ? &step_bytes : &on_demand_bytes) += moved_bytes;
    if (moved_bytes || counts.purged_blocks != previous_counts.purged_blocks ||
        (KM_DEBUG && is_after_step))
        update_all_placements();
    previous_counts = counts;
}

/* ---- The other tables, whose first column is the event's index ---- */

#define WRITE_ROW(table, ...)                              \
    do {                                                   \
        const uint32_t row[] = {event_index, __VA_ARGS__}; \
        fwrite(row, sizeof row, 1, files[table]);          \
    } while (0)

static void write_sample(void)
{
    const km_stats stats = get_stats();
    WRITE_ROW(SAMPLES, stats.used, stats.free, get_largest_free());
}

static void write_frame(void)
{
    WRITE_ROW(FRAMES, step_bytes, on_demand_bytes,
              run->policy == POLICY_RECORDED ? recorded_budget : run->budget);
    step_bytes = on_demand_bytes = recorded_budget = 0;
}

static void play_event(trace_event event)
{
    if (!replay_play_event(run, event_index)) {
        const km_status status = run->is_unsupported ? KM_OK : km_base_last_failure(run->allocator);
        WRITE_ROW(FAILURES, event.line, event.size, status, get_stats().free, get_largest_free(),
                  event.site);
        write_sample();
    }
    if (replay_has_block(event))
        update_event_block(event);
    if (run->bank_start != bank_start) {
        bank_start = run->bank_start;
        WRITE_ROW(BANKS, bank_start - memory, run->bank_address);
        if (kind == KM_KIND_SLOTS) /* its items have moved there */
            update_all_placements();
    }
    const bool is_step = event.op == KM_EVENT_COMPACT && event.size != UINT32_MAX;
    update_moved_blocks(is_step);
    if (is_step)
        recorded_budget += event.size;
    if (replay_end_frame_after(run, event_index)) {
        update_moved_blocks(true);
        write_frame();
    }
}

static void write_summary(FILE *file)
{
    const km_stats stats = get_stats();
    fprintf(file, "%u\n%td\n%zu\n%zu\n", event_index, run->bank_end - memory, stats.peak,
            stats.overhead);
    fputs("not supported by this allocator", file); /* a failure is never KM_OK otherwise */
    for (int status = 1; strcmp(km_status_text(status), km_status_text(status + 1)) != 0; status++)
        fprintf(file, "\n%s", km_status_text(status));
}

void write_history(replay *started_run, const char *prefix)
{
    run = started_run;
    kind = ((km_base *)run->allocator)->kind;
    memory = bank_start = run->bank_start;
    placements = exit_if_null(calloc(run->block_count, sizeof *placements), "calloc");
    placement_count = event_index = recorded_budget = 0;
    previous_counts = (km_reloc_counts){};
    for (int i = 0; i < FILE_COUNT; i++) {
        char path[64];
        snprintf(path, sizeof path, "%s.%d", prefix, i);
        files[i] = exit_if_null(fopen(path, "wb"), path);
    }

    const size_t sample_interval = run->event_count / MAX_SAMPLES + 1;
    size_t peak = 0;
    for (; event_index < run->event_count && placement_count < MAX_PLACEMENTS; event_index++) {
        play_event(run->events[event_index]);
        /* A new peak must not fall between two samples. */
        const size_t used = get_stats().used;
        if (event_index % sample_interval == 0 || used > peak + peak / 128) {
            write_sample();
            peak = used > peak ? used : peak;
        }
    }
    write_sample();
    if (step_bytes || on_demand_bytes)
        write_frame();
    for (size_t i = 0; i < run->block_count; i++)
        end_placement(&placements[i]);
    free(placements);
    write_summary(files[SUMMARY]);

    for (int i = 0; i < FILE_COUNT; i++)
        if (ferror(files[i]) || fclose(files[i]) != 0)
            exit_if_null(nullptr, "writing the history");
}
