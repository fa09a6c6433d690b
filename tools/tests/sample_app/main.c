/* Firmware with every kind of allocator, for the tools' tests. It records itself, prints what the
 * library says of each allocator, and fails if a request is refused. Its argument is a mode:
 * "crash", "corrupt" (overwrite the heap, then crash), "loop", or "late" (start recording after a
 * frame). */
#include "board.h"
#include "trace_file.h"
#include <kernel_mem/double_stack.h>
#include <kernel_mem/frame.h>
#include <kernel_mem/heap.h>
#include <kernel_mem/lock.h>
#include <kernel_mem/pool.h>
#include <kernel_mem/reloc_options.h>
#include <kernel_mem/slots.h>
#include <kernel_mem/stack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FRAME_COUNT = 150,
    LIVE_COUNT = 60,
    MAX_BLOCKS = 64,
    BUDGET = 512,
    BUFFER_COUNT = 2,
    ENTITY_COUNT = 16
};

static km_recorder *recorder;
static km_reloc *objects;
static km_heap *library;
static km_double_stack *levels;
static km_frame *scratch;
static km_pool *bullets;
static km_slots *entities;
static km_stack *parser;
static char parser_memory[600];

/* The debugger's tests name these. */
km_handle pinned, stale; /* NOLINT(misc-use-internal-linkage) */
km_slot entity;          /* NOLINT(misc-use-internal-linkage) */

static uint32_t get_random(uint32_t limit)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (state >> 8) % limit;
}

static void *exit_if_null(void *result)
{
    if (!result) {
        puts("a request was refused");
        km_recorder_finish(recorder);
        exit(EXIT_FAILURE);
    }
    return result;
}

#define REGION(name) board_region(name)->address, board_region(name)->size

static void init_allocators(void)
{
    objects = exit_if_null(km_reloc_init(REGION("objects"), MAX_BLOCKS));
    library = exit_if_null(km_heap_init(REGION("library")));
    levels = exit_if_null(km_double_stack_init(REGION("levels")));
    scratch = exit_if_null(km_frame_init(REGION("scratch"), BUFFER_COUNT));
    bullets = exit_if_null(km_pool_init(REGION("bullets"), 24, NULL));
    entities = exit_if_null(km_slots_init(REGION("entities"), 12, ENTITY_COUNT, NULL));
    parser = exit_if_null(km_stack_init(parser_memory, sizeof parser_memory));
}

#define WATCH(name, count) \
    km_recorder_watch(recorder, (km_base *)(name), #name, board_region(#name)->size, count)

static void start_recording(void)
{
    static char memory[KM_RECORDER_BYTES(7, 32)];
    recorder = km_recorder_init(memory, sizeof memory, 7);
    km_trace_file_open(recorder, KM_TRACE_FILE);
    WATCH(objects, MAX_BLOCKS), WATCH(library, 0), WATCH(levels, 0);
    WATCH(scratch, BUFFER_COUNT), WATCH(bullets, 0), WATCH(entities, ENTITY_COUNT);
}

static void replace_random_object(void)
{
    static km_handle live[LIVE_COUNT];
    km_handle *object = &live[get_random(LIVE_COUNT)];
    km_reloc_free(objects, *object);
    stale = *object;
    const size_t size = 16 + get_random(300);
    const uint32_t variant = get_random(8);
    *object = variant == 0   ? km_reloc_alloc_aligned_compacting(objects, size, 64)
              : variant == 1 ? km_reloc_alloc_compacting(objects, 3 * size)
                             : km_reloc_alloc(objects, size);
    exit_if_null(km_reloc_get(objects, *object));
    if (variant == 2)
        exit_if_null(km_reloc_resize_compacting(objects, *object, 2 * size) == KM_OK ? object
                                                                                     : NULL);
}

static void replace_random_block(void)
{
    static void *live[LIVE_COUNT];
    void **block = &live[get_random(LIVE_COUNT)];
    const size_t size = 1 + get_random(get_random(4) ? 48 : 900);
    if (get_random(4) == 0) {
        *block = exit_if_null(km_heap_realloc(library, *block, size));
        return;
    }
    km_heap_free(library, *block);
    *block = exit_if_null(get_random(16) ? km_heap_alloc(library, size)
                                         : km_heap_alloc_aligned(library, size, 32));
}

static void run_frame(uint32_t frame)
{
    for (int i = 0; i < 4; i++) {
        replace_random_object();
        replace_random_block();
    }
    if (frame % 20 == 0)
        km_pool_clear(bullets);
    exit_if_null(km_pool_alloc(bullets));
    if (frame % 50 == 0)
        km_double_stack_clear(levels, KM_SIDE_LOW);
    const km_marker before = km_double_stack_mark(levels, KM_SIDE_HIGH);
    exit_if_null(km_double_stack_alloc(levels, KM_SIDE_HIGH, 100 + get_random(200)));
    if (frame % 10 == 0)
        exit_if_null(km_double_stack_alloc(levels, KM_SIDE_LOW, 50 + get_random(100)));
    km_double_stack_rollback(levels, KM_SIDE_HIGH, before);
    km_frame_advance(scratch);
    exit_if_null(km_frame_alloc(scratch, 1 + get_random(500)));
    km_reloc_compact(objects, BUDGET);
    km_recorder_end_frame(recorder);
}

static void print_block(const km_block *block, void *name)
{
    printf("block %s 0x%lx %lu %s\n", (char *)name, (unsigned long)block->address,
           (unsigned long)block->size,
           block->is_pinned ? "pinned"
           : block->is_live ? "live"
                            : "free");
}

static void print_stats(const char *name, km_stats stats)
{
    printf("stats %s %lu %lu %lu %lu\n", name, (unsigned long)stats.total,
           (unsigned long)stats.used, (unsigned long)stats.free, (unsigned long)stats.peak);
}

#define PRINT(kind, name) \
    (print_stats(#name, km_##kind##_stats(name)), km_##kind##_walk(name, print_block, #name))

static void print_allocators(void)
{
    PRINT(reloc, objects), PRINT(heap, library), PRINT(double_stack, levels);
    PRINT(frame, scratch), PRINT(pool, bullets), PRINT(slots, entities), PRINT(stack, parser);
    printf("pinned 0x%lx\n", (unsigned long)km_reloc_get(objects, pinned));
    printf("entity 0x%lx\n", (unsigned long)km_slots_get(entities, entity));
    printf("stack %lu\n", (unsigned long)board_stack_peak());
}

int main(void)
{
    char mode[16];
    exit_if_null(board_arguments(mode, sizeof mode) ? mode : NULL);
    const bool is_late = strcmp(mode, "late") == 0;
    init_allocators();
    if (!is_late)
        start_recording();
    pinned = km_reloc_alloc(objects, 100);
    exit_if_null(km_reloc_pin(objects, pinned));
    const km_reloc_options fixed = {.is_fixed = true};
    exit_if_null(km_reloc_get(objects, km_reloc_alloc_with(objects, 200, &fixed)));
    entity = km_slots_alloc(entities);
    exit_if_null(km_stack_alloc(parser, 72));
    for (uint32_t frame = 0; frame < FRAME_COUNT; frame++) {
        run_frame(frame);
        if (is_late && frame == 0)
            start_recording();
    }
#if KM_LOCKS
    km_base_set_lock(km_heap_base(library), km_lock_interrupts());
#endif
    print_allocators();

    if (strcmp(mode, "corrupt") == 0)
        memset((char *)library + 1024, 0x78, board_region("library")->size - 1024);
    while (strcmp(mode, "loop") == 0)
        board_milliseconds();
    if (*mode && !is_late)
        __builtin_trap();
    km_recorder_finish(recorder);
    return EXIT_SUCCESS;
}
