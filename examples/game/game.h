/* A shooter that plays itself. Read engine.c for how its memory is set up, play.c for how that is
 * used, screen.c for the heap map, and main.c for the two runs. */
#ifndef GAME_H
#define GAME_H

#include <kernel_mem/kernel_mem.h>

#ifndef GAME_FRAMES
#define GAME_FRAMES 400
#endif
_Static_assert(GAME_FRAMES > 0 && GAME_FRAMES < UINT32_MAX, "FRAMES must be a count of frames");

enum {
    LANE_COUNT = 6,
    COLUMN_COUNT = 64,
    MAP_CELLS = 3 * COLUMN_COUNT,
    MAX_SHIPS = 32,
    MAX_BULLETS = 16,
    WAVES_PER_LEVEL = 40,
    COMPACTION_BUDGET = 2560, /* bytes a frame */
    /* The limit on the total size of live hulls. A debug build leaves space for its guards. */
    FLEET_BYTES = KM_DEBUG ? 6900 : 8600
};

/* A ship's body, from tens of bytes to two thousand: a block of the relocatable heap. */
typedef struct ship_hull {
    uint32_t serial;
    char glyph;
    uint8_t plating[]; /* a pattern derived from `serial`, to detect corruption */
} ship_hull;

/* An entity. It holds a handle to its hull, never a pointer, since the hull moves. */
typedef struct enemy_ship {
    km_handle hull; /* null if its allocation failed */
    uint32_t serial;
    uint16_t hull_bytes;
    uint8_t lane, column, frames_per_step, armour;
} enemy_ship;

/* Gives ship_pool, ship_handle, ship_get() and ship_free(). */
KM_SLOTS_DECLARE(ship, enemy_ship, 32);

typedef struct bullet {
    uint8_t lane, column;
} bullet;

/* One line of a level's script. */
typedef struct wave {
    uint16_t hull_bytes;
    uint8_t ship_class, lane;
} wave;

typedef struct results {
    uint32_t score, requests, failures;
    uint32_t hulls_checked, hulls_corrupt;
    uint32_t moved_bytes, max_moved_per_frame;
    size_t heap_bytes, heap_peak;
    size_t failed_bytes, free_at_failure; /* of the latest failure */
    km_status failure_reason;
    bool is_heap_valid; /* empty and intact at the end */
} results;

typedef struct game_state {
    bool is_compacting;
    km_recorder *recorder; /* NULL unless the game is being recorded */

    /* Set by the subsystems. */
    km_double_stack *levels; /* low side: lasts all game; high side: lasts one level */
    km_frame *scratch;
    km_pool *bullets;
    ship_pool ships;
    km_reloc *heap;

    uint32_t frame, level, random_state;
    const uint8_t *stars; /* the lane of each column's star, if it is below LANE_COUNT */
    km_marker before_level;
    const wave *script;
    uint32_t next_wave, fleet_bytes;
    uint8_t player_lane;
    ship_handle target; /* may have been shot since it was chosen */
    results totals;
} game_state;

extern game_state game;

/* engine.c */
void engine_start(void);
void engine_stop(void);
void *require_memory(void *memory, const char *region_name);

/* play.c */
bool play_begin(void);
void play_frame(void);
void play_end(void);

/* screen.c */
void screen_begin(void);
void screen_draw(void);

#endif
