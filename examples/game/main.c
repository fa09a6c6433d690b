/* Plays the same game twice in the same heap, without compaction and then with it. */
#include "board.h"
#include "game.h"
#include "trace_file.h"
#include <stdio.h>
#include <stdlib.h>

game_state game;

static results run_game(bool is_compacting, km_recorder *recorder)
{
    game = (game_state){.is_compacting = is_compacting, .recorder = recorder};
    engine_start();
    screen_begin();
    for (game.frame = 1; game.frame <= GAME_FRAMES; game.frame++) {
        play_frame();
        screen_draw();
        km_recorder_end_frame(recorder);
    }
    engine_stop();
    return game.totals;
}

/* NULL, and free of cost, unless the game is built with RECORDING=1. */
static km_recorder *open_recorder(void)
{
    enum { ALLOCATOR_COUNT = 6, EVENT_COUNT = 8 };
    static char memory[KM_RECORDER_BYTES(ALLOCATOR_COUNT, EVENT_COUNT)];
    km_recorder *recorder = km_recorder_init(memory, sizeof memory, ALLOCATOR_COUNT);
    if (!km_trace_file_open(recorder, KM_TRACE_FILE)) {
        fputs("game: cannot write " KM_TRACE_FILE "\n", stderr);
        exit(EXIT_FAILURE);
    }
    return recorder;
}

static void print_row(const char *name, unsigned long off, unsigned long on)
{
    printf("%-32s %10lu %10lu\n", name, off, on);
}

static void print_results(const results *off, const results *on)
{
    printf("%-32s %10s %10s\n", "Compaction", "OFF", "ON");
    print_row("heap, bytes", off->heap_bytes, on->heap_bytes);
    print_row("peak usage, bytes", off->heap_peak, on->heap_peak);
    print_row("requests", off->requests, on->requests);
    print_row("failed requests", off->failures, on->failures);
    print_row("bytes moved a frame, mean", off->moved_bytes / GAME_FRAMES,
              on->moved_bytes / GAME_FRAMES);
    print_row("bytes moved a frame, max", off->max_moved_per_frame, on->max_moved_per_frame);
    print_row("hulls checked byte by byte", off->hulls_checked, on->hulls_checked);
    print_row("hulls corrupt", off->hulls_corrupt, on->hulls_corrupt);
}

static int report_failure(const char *message)
{
    printf("\n%s\n", message);
    return EXIT_FAILURE;
}

int main(void)
{
    puts("kernel_mem on " BOARD_NAME ": the same game twice, in the same small heap.\n"
         "Each ship (o x H M) is a block of that heap, or a ? if allocation failed.\n");
    km_recorder *recorder = open_recorder();
    const results off = run_game(false, recorder);
    const results on = run_game(true, recorder);
    km_recorder_finish(recorder);
    print_results(&off, &on);

    if (off.hulls_corrupt || on.hulls_corrupt || !off.is_heap_valid || !on.is_heap_valid)
        return report_failure("The heap or its blocks are corrupt.");
    if (on.failures != 0)
        return report_failure(
            "Even compacted, this heap is too small: raise ARENA= or see memory.conf.");
    if (off.failures != 0)
        printf("\nWithout compaction, a request for %u bytes failed while %u were free.\n"
               "With it, no request failed.\n",
               (unsigned)off.failed_bytes, (unsigned)off.free_at_failure);
    else
        puts("\nThis heap is large enough to do without compaction: try a smaller ARENA=.");
    return EXIT_SUCCESS;
}
