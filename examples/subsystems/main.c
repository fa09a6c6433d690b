/* The code of docs/subsystems.md. */
#include "board.h"
#include <kernel_mem/pool.h>
#include <kernel_mem/subsystems.h>
#include <stdio.h>
#include <stdlib.h>

static km_pool *voices;

static bool start_audio(void *memory, size_t bytes, void *context)
{
    (void)context;
    voices = km_pool_init(memory, bytes, 48, NULL);
    return voices != NULL;
}

static bool start_music(void *memory, size_t bytes, void *context)
{
    (void)memory, (void)bytes, (void)context;
    return km_pool_alloc(voices) != NULL;
}

static const km_subsystem subsystems[] = {
    {.name = "music", .needs = "audio, files", .start = start_music},
    {.name = "audio", .bytes = KM_POOL_BYTES(8, 48), .start = start_audio},
    {.name = "files", .bytes = 512},
};

int main(void)
{
    static char memory[KM_SUBSYSTEMS_BYTES(3, 2)];
    km_subsystems *manager = km_subsystems_init(memory, sizeof memory, subsystems, 3, NULL);

    if (km_subsystems_start(manager, board_arena()) != KM_OK) {
        char reason[80];
        km_subsystems_explain(manager, reason, sizeof reason);
        puts(reason);
        return EXIT_FAILURE;
    }
    puts("audio, files and music are running");
    return km_subsystems_stop(manager) == KM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
