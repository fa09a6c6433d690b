/* The rules. Nothing here depends on whether an allocation fails, so both runs play the same game
 * and make the same requests: a ship whose hull allocation failed is drawn as a '?'. */
#include "game.h"
#include <string.h>

static const struct ship_class {
    char glyph;
    uint8_t frames_per_step, armour; /* `armour` is the number of hits that destroy it */
    uint16_t min_bytes, max_bytes;
} classes[] = {
    {'o', 2, 1, 24, 120},    /* drone */
    {'x', 1, 1, 150, 400},   /* fighter */
    {'H', 1, 2, 500, 800},   /* cruiser */
    {'M', 1, 4, 1400, 2200}, /* mothership */
};

enum { DRONE, FIGHTER, CRUISER, MOTHERSHIP };
enum { BULLET_SPEED = 2, RELOAD_FRAMES = 3 };

static uint32_t get_random_below(uint32_t bound)
{
    game.random_state = game.random_state * 1664525 + 1013904223;
    return (game.random_state >> 16) * bound >> 16;
}

/* ---- Levels: the double-ended stack ---- */

static void load_level(void)
{
    km_double_stack_rollback(game.levels, KM_SIDE_HIGH, game.before_level);
    wave *script = require_memory(
        km_double_stack_alloc(game.levels, KM_SIDE_HIGH, WAVES_PER_LEVEL * sizeof *script),
        "levels");
    for (uint32_t index = 0; index < WAVES_PER_LEVEL; index++) {
        const uint8_t escort = index % 2 ? DRONE : get_random_below(3) ? FIGHTER : CRUISER;
        script[index].ship_class = index % 10 == 9 ? MOTHERSHIP : escort;
        const struct ship_class *kind = &classes[script[index].ship_class];
        script[index].hull_bytes =
            (uint16_t)(kind->min_bytes + get_random_below(kind->max_bytes - kind->min_bytes));
        script[index].lane = (uint8_t)get_random_below(LANE_COUNT);
    }
    game.script = script;
    game.next_wave = 0;
    game.level++;

    /* With the target reset no stale handle is left, so 32-bit slots can be revived. */
    game.target = (ship_handle){0};
    km_slots_revive(game.ships.slots);
    km_reloc_revive(game.heap);
}

/* ---- Hulls: the relocatable heap ---- */

static uint8_t get_plating_byte(uint32_t serial, size_t offset)
{
    return (uint8_t)(serial * 29 + offset * 7 + (offset >> 8));
}

static void create_hull(enemy_ship *ship, char glyph)
{
    /* Each frame's step keeps a free block for most requests. For the rest, the compacting call
     * compacts on demand: it fails only if the bytes do not fit. */
    ship->hull = game.is_compacting ? km_reloc_alloc_compacting(game.heap, ship->hull_bytes)
                                    : km_reloc_alloc(game.heap, ship->hull_bytes);
    game.totals.requests++;

    ship_hull *hull = km_reloc_get(game.heap, ship->hull); /* valid until the next compaction */
    if (!hull) {
        game.totals.failures++;
        game.totals.failure_reason = km_base_last_failure(km_reloc_base(game.heap));
        game.totals.failed_bytes = ship->hull_bytes;
        game.totals.free_at_failure = km_reloc_stats(game.heap).free;
        return;
    }
    hull->serial = ship->serial;
    hull->glyph = glyph;
    for (size_t offset = 0; offset < ship->hull_bytes - offsetof(ship_hull, plating); offset++)
        hull->plating[offset] = get_plating_byte(ship->serial, offset);
}

/* However often the hull has moved, every byte must be as it was built. */
static void free_hull(const enemy_ship *ship)
{
    const ship_hull *hull = km_reloc_get(game.heap, ship->hull);
    bool is_intact = hull && hull->serial == ship->serial;
    for (size_t offset = 0; is_intact && offset < ship->hull_bytes - offsetof(ship_hull, plating);
         offset++)
        is_intact = hull->plating[offset] == get_plating_byte(ship->serial, offset);
    game.totals.hulls_checked++;
    game.totals.hulls_corrupt += !is_intact;
    km_reloc_free(game.heap, ship->hull);
}

/* ---- Ships: entities by handle ---- */

static void launch_ship(void)
{
    if (game.next_wave == WAVES_PER_LEVEL)
        load_level();
    const wave *next = &game.script[game.next_wave];
    if (game.fleet_bytes + next->hull_bytes > FLEET_BYTES ||
        km_slots_details(game.ships.slots).free == 0)
        return;
    const struct ship_class *kind = &classes[next->ship_class];
    enemy_ship *ship = ship_get(game.ships, KM_SLOTS_ALLOC(ship, game.ships));
    *ship = (enemy_ship){.serial = game.totals.requests,
                         .hull_bytes = next->hull_bytes,
                         .lane = next->lane,
                         .column = COLUMN_COUNT - 1,
                         .frames_per_step = kind->frames_per_step,
                         .armour = kind->armour};
    create_hull(ship, kind->glyph);
    game.fleet_bytes += ship->hull_bytes;
    game.next_wave++;
}

static void remove_ship(ship_handle handle)
{
    const enemy_ship *ship = ship_get(game.ships, handle);
    if (ship->hull.bits != 0)
        free_hull(ship);
    game.fleet_bytes -= ship->hull_bytes;
    ship_free(game.ships, handle);
}

/* Returns the leading ship of each lane, in scratch memory that is valid for this frame. */
static ship_handle *move_ships(void)
{
    ship_handle *leaders =
        require_memory(km_frame_alloc(game.scratch, LANE_COUNT * sizeof *leaders), "scratch");
    memset(leaders, 0, LANE_COUNT * sizeof *leaders);
    KM_SLOTS_EACH (cursor, game.ships.slots) {
        enemy_ship *ship = cursor.item;
        const enemy_ship *leader = ship_get(game.ships, leaders[ship->lane]);
        ship->column -= game.frame % ship->frames_per_step == 0;
        if (ship->column == 0)
            remove_ship(ship_handle_at(game.ships, cursor.index));
        else if (!leader || ship->column < leader->column)
            leaders[ship->lane] = ship_handle_at(game.ships, cursor.index);
    }
    return leaders;
}

/* ---- Bullets: a pool ---- */

static void steer_and_fire(const ship_handle *leaders)
{
    /* The handle of a freed ship gives NULL, even if its slot has been reused. */
    const enemy_ship *target = ship_get(game.ships, game.target);
    if (!target)
        game.target = leaders[get_random_below(LANE_COUNT)];
    else if (target->lane != game.player_lane)
        game.player_lane += target->lane > game.player_lane ? 1 : -1;

    if (game.frame % RELOAD_FRAMES == 0 && km_pool_count(game.bullets) < MAX_BULLETS) {
        bullet *shot = require_memory(km_pool_alloc(game.bullets), "bullets");
        *shot = (bullet){.lane = game.player_lane, .column = 1};
    }
}

/* A visit may free the block that it is given. */
static void move_bullet(void *block, void *leaders)
{
    bullet *shot = block;
    const ship_handle handle = ((const ship_handle *)leaders)[shot->lane];
    enemy_ship *ship = ship_get(game.ships, handle);
    shot->column += BULLET_SPEED;
    const bool hits =
        ship && ship->column <= shot->column && shot->column <= ship->column + BULLET_SPEED;
    if (hits && --ship->armour == 0) {
        game.totals.score += ship->hull_bytes / 10U;
        remove_ship(handle);
    }
    if (hits || shot->column >= COLUMN_COUNT)
        km_pool_free(game.bullets, shot);
}

/* ---- A game ---- */

bool play_begin(void)
{
    uint8_t *stars = km_double_stack_alloc(game.levels, KM_SIDE_LOW, COLUMN_COUNT);
    if (!stars)
        return false;
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        stars[column] = (uint8_t)get_random_below(4 * LANE_COUNT);
    game.stars = stars;
    game.before_level = km_double_stack_mark(game.levels, KM_SIDE_HIGH);
    load_level();
    return true;
}

void play_frame(void)
{
    km_frame_advance(game.scratch);
    launch_ship();
    ship_handle *leaders = move_ships();
    steer_and_fire(leaders);
    km_pool_visit(game.bullets, move_bullet, leaders);

    /* One compaction step per frame. It invalidates every pointer into the heap. */
    if (game.is_compacting)
        km_reloc_compact(game.heap, COMPACTION_BUDGET);

    const uint32_t moved = km_reloc_details(game.heap).moved_bytes - game.totals.moved_bytes;
    game.totals.moved_bytes += moved;
    if (moved > game.totals.max_moved_per_frame)
        game.totals.max_moved_per_frame = moved;
}

void play_end(void)
{
    KM_SLOTS_EACH (cursor, game.ships.slots) {
        remove_ship(ship_handle_at(game.ships, cursor.index));
    }
    const km_stats heap = km_reloc_stats(game.heap);
    game.totals.heap_bytes = heap.total;
    game.totals.heap_peak = heap.peak;
    game.totals.is_heap_valid = heap.used == 0 && km_reloc_check(game.heap) == KM_OK;
}
