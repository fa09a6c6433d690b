/* The game's memory, as subsystems: each declares its dependencies, and one manager starts them in
 * order and carves their memory from the arena. */
#include "board.h"
#include "game.h"
#include <stdio.h>
#include <stdlib.h>

static void stop_on_misuse(km_status status, uintptr_t subject, void *name)
{
    fprintf(stderr, "game: %s: %s (0x%lx)\n", (const char *)name, km_status_text(status),
            (unsigned long)subject);
    exit(EXIT_FAILURE);
}

/* Returns `memory`. If that is NULL, exits with a message that names the region. */
void *require_memory(void *memory, const char *region_name)
{
    if (!memory) {
        fprintf(stderr, "game: the '%s' region is too small; see examples/game/memory.conf\n",
                region_name);
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* Exits on misuse, and lets `make trace` see the allocator. Only the heap differs between the runs.
 * A name of the form REGION/LABEL marks a comparison, which `make fit` does not size. */
static bool monitor_allocator(km_base *allocator, char *name, size_t bytes, size_t count)
{
    km_base_set_hook(allocator, stop_on_misuse, name);
    if (!game.is_compacting && allocator != (km_base *)game.heap)
        return true;
    const char *recorded_name = game.is_compacting ? name : "heap/without compaction";
    return km_recorder_watch(game.recorder, allocator, recorded_name, bytes, count) == KM_OK;
}

static bool start_levels(void *memory, size_t bytes, void *name)
{
    game.levels = km_double_stack_init(memory, bytes);
    return game.levels && monitor_allocator(km_double_stack_base(game.levels), name, bytes, 0);
}

static bool start_scratch(void *memory, size_t bytes, void *name)
{
    game.scratch = km_frame_init(memory, bytes, 1);
    return game.scratch && monitor_allocator(km_frame_base(game.scratch), name, bytes, 1);
}

static bool start_bullets(void *memory, size_t bytes, void *name)
{
    game.bullets = km_pool_init(memory, bytes, sizeof(bullet), NULL);
    return game.bullets && monitor_allocator(km_pool_base(game.bullets), name, bytes, 0);
}

static bool start_ships(void *memory, size_t bytes, void *name)
{
    game.ships = ship_pool_init(memory, bytes, MAX_SHIPS, NULL);
    return game.ships.slots &&
           monitor_allocator(km_slots_base(game.ships.slots), name, bytes, MAX_SHIPS);
}

static bool start_heap(void *memory, size_t bytes, void *name)
{
    game.heap = km_reloc_init(memory, bytes, MAX_SHIPS);
    return game.heap && monitor_allocator(km_reloc_base(game.heap), name, bytes, MAX_SHIPS);
}

static bool start_play(void *memory, size_t bytes, void *context)
{
    (void)memory, (void)bytes, (void)context;
    return play_begin();
}

static void stop_play(void *memory, void *context)
{
    (void)memory, (void)context;
    play_end();
}

#define ALLOCATOR(name_, bytes_, start_) \
    {.name = (name_), .bytes = (bytes_), .start = (start_), .context = (name_)}

/* Play is listed first, but starts after all that it needs. The heap takes what the others leave.
 */
static const km_subsystem subsystems[] = {
    {.name = "play",
     .needs = "levels, scratch, bullets, ships, heap",
     .start = start_play,
     .stop = stop_play},
    ALLOCATOR("levels", KM_DOUBLE_STACK_BYTES(2, COLUMN_COUNT + WAVES_PER_LEVEL * sizeof(wave)),
              start_levels),
    ALLOCATOR("scratch",
              KM_FRAME_BYTES(1, 3, LANE_COUNT * (sizeof(ship_handle) + COLUMN_COUNT) + MAP_CELLS),
              start_scratch),
    ALLOCATOR("bullets", KM_POOL_BYTES(MAX_BULLETS, sizeof(bullet)), start_bullets),
    ALLOCATOR("ships", KM_SLOTS_BYTES_OF(ship, MAX_SHIPS), start_ships),
    ALLOCATOR("heap", KM_SUBSYSTEM_REST, start_heap),
};

enum {
    SUBSYSTEM_COUNT = sizeof subsystems / sizeof *subsystems,
    DEPENDENCY_COUNT = SUBSYSTEM_COUNT - 1
};

static km_subsystems *manager;

static void exit_on_failure(km_status status)
{
    if (status == KM_OK)
        return;
    char reason[80];
    km_subsystems_explain(manager, reason, sizeof reason);
    fprintf(stderr, "game: %s; see ARENA= and examples/game/memory.conf\n", reason);
    exit(EXIT_FAILURE);
}

void engine_start(void)
{
    static char memory[KM_SUBSYSTEMS_BYTES(SUBSYSTEM_COUNT, DEPENDENCY_COUNT)];
    const km_subsystems_options options = {.uses_existing_regions = true};
    manager = km_subsystems_init(memory, sizeof memory, subsystems, SUBSYSTEM_COUNT, &options);
    exit_on_failure(km_subsystems_start(manager, board_arena()));
}

void engine_stop(void)
{
    exit_on_failure(km_subsystems_stop(manager));
}
