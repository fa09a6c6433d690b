/* Draws the game and a map of the heap: animated on a terminal, and as a few plain lines in a pipe.
 */
#include "board.h"
#include "game.h"
#include <stdio.h>
#include <string.h>

enum { FRAME_MILLISECONDS = 30, PIPED_LINE_COUNT = 12 };
enum { SCREEN_LINES = 1 + LANE_COUNT + 1 + MAP_CELLS / COLUMN_COUNT + 2 };

#define CLEAR_LINE "\033[K\n"
#define RESET_COLOUR "\033[0m"

static bool is_animated;

/* ---- The heap map: each cell shows what lies at its middle ---- */

typedef struct heap_map {
    char *cells;
    size_t count, filled;
    size_t bytes, position; /* of live and free blocks: in all, and so far */
} heap_map;

static void add_size(const km_block *block, void *map)
{
    ((heap_map *)map)->bytes += block->size;
}

static void plot_block(const km_block *block, void *context)
{
    heap_map *map = context;
    const char glyph = block->is_live ? ((const ship_hull *)block->address)->glyph : '.';
    map->position += block->size;
    const size_t cell_limit =
        (size_t)(((uint64_t)map->position * map->count + map->bytes / 2) / map->bytes);
    while (map->filled < cell_limit)
        map->cells[map->filled++] = glyph;
}

static const char *map_heap(char *cells, size_t count)
{
    heap_map map = {.cells = cells, .count = count};
    km_reloc_walk(game.heap, add_size, &map);
    km_reloc_walk(game.heap, plot_block, &map);
    return map.cells;
}

/* ---- The playing field ---- */

static void draw_bullet(void *block, void *field)
{
    const bullet *shot = block;
    ((char *)field)[shot->lane * COLUMN_COUNT + shot->column] = '-';
}

static const char *draw_field(char *field)
{
    memset(field, ' ', LANE_COUNT * COLUMN_COUNT);
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        const size_t lane = game.stars[(column + game.frame / 4) % COLUMN_COUNT];
        if (lane < LANE_COUNT)
            field[lane * COLUMN_COUNT + column] = '.';
    }
    km_pool_visit(game.bullets, draw_bullet, field);
    KM_SLOTS_EACH (cursor, game.ships.slots) {
        const enemy_ship *ship = cursor.item;
        const ship_hull *hull = km_reloc_get(game.heap, ship->hull);
        field[ship->lane * COLUMN_COUNT + ship->column] = hull ? hull->glyph : '?';
    }
    field[game.player_lane * COLUMN_COUNT] = '>';
    return field;
}

/* ---- Output ---- */

static const char *get_colour(char glyph, bool as_background)
{
    switch (glyph) {
    case 'o':
        return as_background ? "0;30;42" : "0;32";
    case 'x':
        return as_background ? "0;30;46" : "0;36";
    case 'H':
        return as_background ? "0;30;43" : "0;33";
    case 'M':
        return as_background ? "0;30;45" : "0;1;35";
    case '?':
        return "0;1;37;41";
    case '.':
        return "0;2";
    default:
        return "0";
    }
}

static void print_rows(const char *cells, size_t rows, bool as_background)
{
    for (const char *row = cells; row != cells + rows * COLUMN_COUNT; row += COLUMN_COUNT) {
        fputs("  |", stdout);
        for (size_t column = 0; column < COLUMN_COUNT; column++) {
            if (column == 0 || row[column] != row[column - 1])
                printf("\033[%sm", get_colour(row[column], as_background));
            putchar(row[column]);
        }
        fputs(RESET_COLOUR "|" CLEAR_LINE, stdout);
    }
}

static void print_screen(const char *field, const char *map)
{
    const results *totals = &game.totals;
    const km_stats heap = km_reloc_stats(game.heap);
    if (game.frame != 1)
        printf("\033[%dA", SCREEN_LINES);
    printf("  level %lu   score %lu   frame %lu" CLEAR_LINE, (unsigned long)game.level,
           (unsigned long)totals->score, (unsigned long)game.frame);
    print_rows(field, LANE_COUNT, false);
    printf("  the heap: %u bytes free, largest block %u, moved %lu" CLEAR_LINE, (unsigned)heap.free,
           (unsigned)km_reloc_largest_free(game.heap), (unsigned long)totals->moved_bytes);
    print_rows(map, MAP_CELLS / COLUMN_COUNT, true);
    if (totals->failures == 0)
        fputs("  \033[32mno request has failed", stdout);
    else
        printf("  \033[1;31m%lu failed; the latest asked for %u bytes with %u free: %s",
               (unsigned long)totals->failures, (unsigned)totals->failed_bytes,
               (unsigned)totals->free_at_failure, km_status_text(totals->failure_reason));
    fputs(RESET_COLOUR CLEAR_LINE CLEAR_LINE, stdout);
}

static void wait_for_next_frame(void)
{
    static uint32_t previous_frame_time;
    while (board_milliseconds() - previous_frame_time < FRAME_MILLISECONDS) {
    }
    previous_frame_time = board_milliseconds();
}

void screen_begin(void)
{
    is_animated = board_is_terminal();
    printf("Compaction %s\n", game.is_compacting ? "ON" : "OFF");
    if (!is_animated)
        printf("%7s  %-*s  %s\n", "frame", COLUMN_COUNT, "the heap", "failed");
}

void screen_draw(void)
{
    /* Allocated even without a terminal, so that every recording has the peak scratch usage. */
    char *field =
        require_memory(km_frame_alloc(game.scratch, LANE_COUNT * COLUMN_COUNT), "scratch");
    char *map = require_memory(km_frame_alloc(game.scratch, MAP_CELLS), "scratch");
    const bool is_last = game.frame == GAME_FRAMES;
    if (is_animated) {
        print_screen(draw_field(field), map_heap(map, MAP_CELLS));
        wait_for_next_frame();
    } else if (is_last || game.frame % (GAME_FRAMES / PIPED_LINE_COUNT + 1) == 0) {
        printf("%7lu  %.*s  %lu\n%s", (unsigned long)game.frame, COLUMN_COUNT,
               map_heap(map, COLUMN_COUNT), (unsigned long)game.totals.failures,
               is_last ? "\n" : "");
    }
}
