/** @file
 * Ordered start-up. Each subsystem declares its dependencies and its memory size; a manager starts
 * them in dependency order, carving that memory, and stops them in reverse order. A manager has no
 * lock: use it from one context. */
#ifndef KERNEL_MEM_SUBSYSTEMS_H
#define KERNEL_MEM_SUBSYSTEMS_H

#include <kernel_mem/arena.h>
#include <kernel_mem/graph.h>

KM_BEGIN_C

/** A manager of subsystems, from km_subsystems_init(). Its fields are private. */
typedef struct km_subsystems km_subsystems;

/** As a subsystem's `bytes`: all the free space of the arena at the time it starts. */
#define KM_SUBSYSTEM_REST SIZE_MAX

/** The description of one subsystem. Only the name is required. */
typedef struct km_subsystem {
    const char *name;  /**< Also names its region. No comma, and no space at either end. */
    const char *needs; /**< Comma-separated dependencies, such as "heap, audio". */
    size_t bytes;      /**< The size of its region. */
    /** Receives its region, or NULL and 0. To fail, it cleans up and returns false; `stop` is then
     * not called. */
    bool (*start)(void *memory, size_t bytes, void *context);
    /** Runs before its region is released and before its dependencies stop. */
    void (*stop)(void *memory, void *context);
    void *context;    /**< The last argument of `start` and `stop`. */
    size_t alignment; /**< Of its memory, if above KM_ALIGNMENT. */
} km_subsystem;

/** The options of km_subsystems_init(). All zero, or NULL, means the defaults. */
typedef struct km_subsystems_options {
    /** Lets the memory map override `bytes`: if the arena already has a region with the name of a
     * subsystem, the subsystem receives that region, whatever its size, and does not release it. */
    bool uses_existing_regions;
} km_subsystems_options;

/** The memory, at any address, that suffices for a manager of `count` subsystems whose `needs` hold
 * that many names in all. */
#define KM_SUBSYSTEMS_BYTES(count, needs) \
    ((12 + (size_t)(count)) * sizeof(void *) + 2 * (size_t)(count) + KM_GRAPH_BYTES(count, needs))

#define km_subsystems_init KM_LINK_NAME(km_subsystems_init)

/** Initialises a manager for the `count` subsystems in `list`, which it does not copy. It starts
 * none of them.
 *
 * @return  NULL if `memory` or `list` is NULL, `memory` is too small for `count`, or that is over
 *          KM_GRAPH_MAX.
 * @cost    Linear in `count`.
 * @pointer Valid as long as `memory` and `list`.
 */
km_subsystems *km_subsystems_init(void *memory, size_t bytes, const km_subsystem *list,
                                  size_t count, const km_subsystems_options *options);

/** Starts every subsystem after its dependencies, and otherwise in the order of the list, with
 * memory from `arena`. On failure those already started are stopped and their memory is returned;
 * an error in the list is detected before any starts. km_subsystems_explain() names the cause.
 *
 * @return  KM_DEPENDENCY_CYCLE, KM_MISSING_DEPENDENCY or KM_START_FAILED; KM_ALREADY_EXISTS for a
 *          name used twice; KM_FULL if the arena or the manager is too small; the arena's other
 *          errors; KM_BAD_ARGUMENT for a bad name, a NULL argument or a second start.
 * @cost    Names are compared with each other, so quadratic in the subsystems; plus their starts.
 * @pointer Each one's memory is valid until it has stopped.
 */
km_status km_subsystems_start(km_subsystems *manager, km_arena *arena);

/** Stops the subsystems in reverse order, and releases their regions. They can then be started
 * again. It does nothing if none is running.
 *
 * @return  KM_FOREIGN_POINTER if a region that was carved after the start prevents a release. Every
 *          subsystem is still stopped.
 * @cost    Linear in the subsystems, plus their stops.
 */
km_status km_subsystems_stop(km_subsystems *manager);

/** Formats the result of the latest start or stop. As snprintf does, it writes what fits in
 * `capacity` bytes, terminated. The failures read like these:
 *
 *     dependency cycle: a -> b -> a
 *     missing dependency: "game" needs "log"
 *     already exists: "audio"
 *     full: "video" does not fit in the arena
 *     start failed: "game"
 *
 * @return  The length of the whole text.
 * @cost    Linear in that length.
 */
size_t km_subsystems_explain(const km_subsystems *manager, char *text, size_t capacity);

KM_END_C

#endif
