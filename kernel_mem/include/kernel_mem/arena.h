/** @file
 * The arena: named regions carved from one array, each to hold an allocator or a buffer.
 *
 *     | control | region 0 | region 1 | ...  free  ... | record 1 | record 0 |
 *
 * Regions are released in LIFO order. Calls that take a name cost one string comparison per region,
 * with the lock held.
 *
 * Queries, walks and checks treat a NULL `arena`, as from a failed init, as an empty allocator. */
#ifndef KERNEL_MEM_ARENA_H
#define KERNEL_MEM_ARENA_H

#include <kernel_mem/allocator.h>
#include <kernel_mem/base.h>

KM_BEGIN_C

/** A region's name, address and size. */
typedef struct km_region {
    const char *name; /**< NULL if it came through km_arena_allocator(). */
    void *address;    /**< Its first byte. */
    size_t size;      /**< In bytes. */
    /** @privatesection */
    char *previous_top;
} km_region;

/** An arena, from km_arena_init(). Its fields are private. */
typedef struct km_arena {
    /** @privatesection */
    km_base base;
    char *top;              /* the first unallocated byte */
    km_region *records_end; /* the records grow downwards from here */
    size_t region_count;
    size_t total;
    size_t peak;
} km_arena;

/** Memory for `regions` regions at the default alignment, whose sizes add up to `bytes`. */
#define KM_ARENA_BYTES(regions, bytes)                                \
    (2 * KM_ALIGNMENT + KM_ROUND_UP(sizeof(km_arena), KM_ALIGNMENT) + \
     (size_t)(regions) * (sizeof(km_region) + KM_ALIGNMENT) + (size_t)(bytes))

/** The first byte of the array that the linker reserves in BSS for the arena. */
extern char km_arena_start[];

/** The first address after that array. */
extern char km_arena_end[];

#define km_arena_init KM_LINK_NAME(km_arena_init)

/** Initialises an empty arena in `memory`, which also holds its control data.
 *
 * @return  NULL if `memory` is NULL, wraps around the address space or is too small.
 * @cost    Constant.
 * @pointer Valid as long as `memory`.
 */
km_arena *km_arena_init(void *memory, size_t bytes);

/** Calls km_arena_init() on the linker's array. Call it once; with this project's start-up code,
 * call board_arena() instead. Constant cost. The arena is valid until the program ends. */
static inline km_arena *km_arena_init_linked(void)
{
    return km_arena_init(km_arena_start, (uintptr_t)km_arena_end - (uintptr_t)km_arena_start);
}

/** Allocates a region. `name` is stored by pointer, not copied; it may be NULL.
 *
 * @return  NULL on KM_FULL, KM_ZERO_SIZE, KM_ALREADY_EXISTS (`name` is in use) or KM_BAD_ALIGNMENT.
 *          km_base_last_failure() reports which.
 * @cost    Linear in the number of regions; constant with no name.
 * @pointer Valid until the region is released or the arena is cleared.
 */
void *km_arena_carve_aligned(km_arena *arena, const char *name, size_t size, size_t alignment);

/** Allocates a region at KM_ALIGNMENT, with the errors, cost and pointer lifetime of
 * km_arena_carve_aligned(). */
static inline void *km_arena_carve(km_arena *arena, const char *name, size_t size)
{
    return km_arena_carve_aligned(arena, name, size, KM_ALIGNMENT);
}

/** Adds external memory, such as another bank, to the list of regions. Only its record uses arena
 * space. It has the cost and the errors of km_arena_carve_aligned(), and returns KM_BAD_ARGUMENT if
 * `memory` overlaps the arena or another region, or wraps around the address space. `name` and
 * `memory` must stay valid until the region is released. */
km_status km_arena_adopt(km_arena *arena, const char *name, void *memory, size_t bytes);

/** Releases the latest region. NULL is KM_OK; any other address is KM_FOREIGN_POINTER. Constant
 * cost, except that a debug build poisons a carved region. */
km_status km_arena_release(km_arena *arena, void *region);

/** Releases every region. Linear in the number of regions. */
void km_arena_clear(km_arena *arena);

/** Returns the size of the largest region that can be carved now at `alignment`; 0 if that is not a
 * power of two. Constant cost. */
size_t km_arena_largest_free(const km_arena *arena, size_t alignment);

/** Returns the region called `name`, or NULL. Linear in the number of regions. The record is valid
 * as long as the region. */
const km_region *km_arena_find(const km_arena *arena, const char *name);

/** Returns region `index`, counted from 0 in order of creation; NULL past the last. Constant cost.
 * The record is valid as long as the region. */
const km_region *km_arena_region(const km_arena *arena, size_t index);

/** Reports each region, with its name as the site, then the free space. Linear in the number of
 * regions. `visit` runs with no lock held. */
void km_arena_walk(const km_arena *arena, km_visitor *visit, void *context);

/** Returns KM_OK, or KM_CORRUPT if the control data or a record is corrupt. Linear in the number of
 * regions. */
km_status km_arena_check(const km_arena *arena);

/** Returns the usage and high-water mark. Records count as used; adopted memory is not counted.
 * Constant cost. */
km_stats km_arena_stats(const km_arena *arena);

/** Returns the arena as a parent that allocates unnamed regions. The latest region is released by a
 * free and can be resized in place; any other is kept until the arena is cleared. Constant cost.
 * The result is valid as long as `arena`. */
km_allocator km_arena_allocator(km_arena *arena);

/** Returns the base of `arena`, for the misuse hook, the lock and the last failure. Constant cost.
 * The pointer is valid as long as `arena`. */
static inline km_base *km_arena_base(km_arena *arena)
{
    return (km_base *)arena;
}

KM_END_C

#endif
