/** @file
 * The handle pool, a slot map: equal-sized items in a private array, each identified by a
 * generational handle that becomes stale when the item is freed. Items never move. slots_typed.h
 * gives each item type a distinct handle type.
 *
 *     +---------+------------+------+-------+
 *     | pool ID | generation | type | index |     64 bits by default, or 32 or 16; 0 is null
 *     +---------+------------+------+-------+
 *
 * The calls take a handle of any width as a km_slot; store it in an integer of the pool's width.
 *
 * Each slot of a 64-bit pool issues over 10^13 handles before it retires, if the index and the type
 * take at most 20 bits. What they leave of those 20 bits is the pool ID, which is derived from the
 * pool's address, so that a handle of another pool is rejected as stale. The pool ID has 12 bits
 * for 256 slots, and none above 2^19 slots or in 16- and 32-bit handles. Two pools in the same
 * aligned 4 MiB, with no `type_bits` or `max_capacity`, have different IDs; other pools have equal
 * IDs by chance, about once in 4,096 for 12 bits. Pools that are initialised at the same address
 * with the same options have equal IDs, even if the first has since grown into other memory.
 *
 * Every query that takes a const pool treats NULL as an empty pool, except km_slots_get().
 *
 * With a lock, any context may make any call except km_slots_grow() and km_slots_reset(). The lock
 * is held for one slot at a time, and guards the pool, not the items: a context must not free an
 * item that another is using.
 *
 * A debug build poisons columns but gives them no guard bytes. AddressSanitizer has a granularity
 * of 8 bytes, so host threads that share a pool under it need item and column sizes that are
 * multiples of 8. */
#ifndef KERNEL_MEM_SLOTS_H
#define KERNEL_MEM_SLOTS_H

#include <kernel_mem/base.h>
#include <kernel_mem/internal/slots_table.h>
#include <kernel_mem/slots_options.h>

KM_BEGIN_C

/** A handle pool, from km_slots_init(). Its fields are private. */
typedef struct km_slots km_slots;

/** A handle of any width; 0 is null. */
typedef uint64_t km_slot;

/** The maximum number of items in a pool. */
#define KM_SLOTS_MAX_CAPACITY ((size_t)1 << 24)

/** The result of km_slots_index() for a stale handle. */
#define KM_SLOTS_NO_INDEX SIZE_MAX

/** The memory for `capacity` items with the default options. */
#define KM_SLOTS_BYTES(capacity, item_size) KM_SLOTS_BYTES_FOR(capacity, item_size, 64, 0)

/** The memory for `capacity` items with any options; add KM_SLOTS_COLUMN_BYTES() for each column.
 */
#define KM_SLOTS_BYTES_FOR(capacity, item_size, handle_bits, alignment)               \
    (KM_ALIGNMENT + sizeof(km_slots) + ((size_t)(capacity) + 31) / 32 * 4 +           \
     KM_SLOTS_ALIGNMENT_(alignment) +                                                 \
     (size_t)(capacity) * (KM_SLOTS_TABLE_BYTES_(handle_bits) + (size_t)(item_size) + \
                           KM_ROUND_UP(KM_GUARD_BYTES, KM_SLOTS_ALIGNMENT_(alignment))))

/** The memory that one column of `capacity` elements adds to a pool. */
#define KM_SLOTS_COLUMN_BYTES(capacity, element_size, alignment)        \
    (sizeof(void *) + sizeof(size_t) + KM_SLOTS_ALIGNMENT_(alignment) + \
     (size_t)(capacity) * (element_size))

/** @name Allocation and lookup
 * @{ */

/** Creates a pool of `capacity` items inside `memory`.
 *
 * @return  NULL if `memory` is too small, a size is 0, the capacity is over KM_SLOTS_MAX_CAPACITY,
 *          or an option is out of range.
 * @cost    Linear in the capacity.
 * @pointer Valid as long as `memory`, or until km_slots_grow().
 */
km_slots *km_slots_init(void *memory, size_t bytes, size_t item_size, size_t capacity,
                        const km_slots_options *options);

/** Allocates an uninitialised item.
 *
 * @return  Its handle, valid until the item is freed; or 0 if no slot is free, with
 *          KM_OUT_OF_HANDLES as the last failure if some have retired, else KM_FULL.
 * @cost    Constant.
 */
#define km_slots_alloc(pool) km_slots_alloc_at(pool, KM_SLOTS_SITE_)

/** Allocates as km_slots_alloc() does, for a wrapper that passes on its caller's KM_SITE. A debug
 * build records `site`, which must be NULL or outlive the item. */
km_slot km_slots_alloc_at(km_slots *pool, const char *site);

/** Finds an item, checking the handle's index, type, generation and pool ID. `pool` is not NULL.
 *
 * @return  NULL if any check fails. That is not misuse: it is the liveness test.
 * @cost    Constant.
 * @pointer Valid until the item is freed or the pool grows.
 */
KM_INLINE void *km_slots_get(const km_slots *pool, km_slot handle);

/** Frees an item or a range; its handle is stale from now on. A null handle is KM_OK.
 *
 * @return  KM_STALE_HANDLE, KM_WRONG_HANDLE_TYPE or, in a debug build, KM_OVERRUN.
 * @cost    Constant for each item.
 */
km_status km_slots_free(km_slots *pool, km_slot handle);

/** Returns why km_slots_get() would fail, without calling the hook: KM_WRONG_HANDLE_TYPE,
 * KM_STALE_HANDLE, or KM_OK if it would succeed. Constant cost. */
km_status km_slots_validate(const km_slots *pool, km_slot handle);

/** @} */

/** @name Iteration and parallel arrays
 * @{ */

/** The state of an iteration: see KM_SLOTS_EACH(). */
typedef struct km_slots_cursor {
    void *item;   /**< The current item. */
    size_t index; /**< Its index, as from km_slots_index(). */
    /** @privatesection */
    const km_slots *pool;
    char *items;
    size_t stride, word_start_index;
    const uint32_t *bitmap_word;
    uint32_t unvisited_bits;
} km_slots_cursor;

/** A loop over the live items in the order of their slots, with `cursor` declared for its body. A
 * range comes once, as its first item. The body may free any item; it may miss one that it
 * allocates.
 *
 * @cost    Constant for each item, and for each 32 slots.
 */
#define KM_SLOTS_EACH(cursor, pool) \
    for (km_slots_cursor cursor = km_slots_begin(pool); km_slots_next(&(cursor));)

/** Returns a cursor before the first item, valid until `pool` grows. Constant cost. */
KM_INLINE km_slots_cursor km_slots_begin(const km_slots *pool);

/** Advances `cursor` to the next live item, and returns false after the last. It has the rules and
 * the cost of KM_SLOTS_EACH(). */
KM_INLINE bool km_slots_next(km_slots_cursor *cursor);

/** Returns the item's index in every parallel array, the pool's columns or the caller's own: below
 * the capacity, or KM_SLOTS_NO_INDEX if km_slots_get() would fail. Constant cost. */
KM_INLINE size_t km_slots_index(const km_slots *pool, km_slot handle);

/** Returns the handle of the item at `index`, or 0 if no live item or range starts at that index.
 * Constant cost. */
km_slot km_slots_handle_at(const km_slots *pool, size_t index);

/** Returns the start of the array that `column_sizes[column]` describes.
 *
 * @return  NULL if there is no such column.
 * @cost    Constant.
 * @pointer Valid until the pool grows. Touch only the elements of live items.
 */
KM_INLINE void *km_slots_column(const km_slots *pool, size_t column);

/** @} */

/** @name Ranges and caller-specified handles
 * @{ */

/** Allocates `length` contiguous items under one handle; km_slots_get() returns their array.
 * Single items scatter through a pool, so give long ranges a pool of their own.
 *
 * @return  0 as km_slots_alloc() does, and with KM_ZERO_SIZE or KM_FRAGMENTED.
 * @cost    Linear in the capacity at worst: a first-fit search for contiguous free slots.
 */
#define km_slots_alloc_range(pool, length) km_slots_alloc_range_at(pool, length, KM_SLOTS_SITE_)

/** Allocates as km_slots_alloc_range() does, for a wrapper that passes on its caller's KM_SITE. A
 * debug build records `site`, which must be NULL or outlive the range. */
km_slot km_slots_alloc_range_at(km_slots *pool, size_t length, const char *site);

/** Returns the item count of `handle`: 1 unless it identifies a range, and 0 if the handle is
 * stale. Constant cost. */
size_t km_slots_length(const km_slots *pool, km_slot handle);

/** Returns item `n` of a range, or NULL past its end, with the checks and the pointer lifetime of
 * km_slots_get(). Constant cost. */
void *km_slots_get_nth(const km_slots *pool, km_slot handle, size_t n);

/** Allocates an item under a handle that a pool with the same options issued. The slot adopts the
 * handle's pool ID until the next km_slots_reset() or km_slots_revive() restarts it.
 *
 * To load a saved game, call km_slots_reset(), then allocate each saved item under its handle, in
 * any order. Save a stale handle as null, since the loaded pool may issue it again. A replica must
 * revive when its source does.
 *
 * @return  KM_ALREADY_EXISTS if a slot that it needs is not free; KM_STALE_HANDLE if this pool is
 *          past that generation (see km_slots_reset()); KM_WRONG_HANDLE_TYPE; or KM_BAD_ARGUMENT if
 *          this pool could not have issued it.
 * @cost    Constant.
 */
#define km_slots_alloc_as(pool, handle) km_slots_alloc_range_as(pool, handle, 1)

/** Allocates a range of `length` items as km_slots_alloc_as() allocates one, at constant cost for
 * each item. It also returns KM_ZERO_SIZE. */
#define km_slots_alloc_range_as(pool, handle, length) \
    km_slots_alloc_range_as_at(pool, handle, length, KM_SLOTS_SITE_)

/** Allocates as km_slots_alloc_range_as() does, for a wrapper that passes on its caller's KM_SITE.
 * A debug build records `site`, which must be NULL or outlive the range. */
km_status km_slots_alloc_range_as_at(km_slots *pool, km_slot handle, size_t length,
                                     const char *site);

/** @} */

/** @name Deferred destruction
 * @{ */

/** Makes the handle stale now, but preserves the item's bytes for `deferred_frames` frames.
 *
 * @return  As km_slots_free(); KM_BAD_ARGUMENT if that option is 0.
 * @cost    Constant.
 */
km_status km_slots_free_deferred(km_slots *pool, km_slot handle);

/** Called, with no lock held, before a deferred item or range is freed. It may use the pool. */
typedef void km_slots_finaliser(void *item, size_t index, size_t length, void *context);

/** Ends a frame, and frees the deferred items whose delay has expired, oldest first. `finalise` may
 * be NULL. Returns the number of items freed; the cost is constant for each. */
size_t km_slots_end_frame(km_slots *pool, km_slots_finaliser *finalise, void *context);

/** @} */

/** @name The whole pool
 * @{ */

/** Frees every live item; deferred items remain deferred. Cost: linear in the capacity. */
void km_slots_clear(km_slots *pool);

/** Makes retired slots allocatable again, and returns their count. Their old handles will be
 * reissued, so call it only when no stale handle is stored, as at a level change. Cost: constant
 * for each. */
size_t km_slots_revive(km_slots *pool);

/** Discards all items, including deferred ones, and restarts every generation, as before loading a
 * saved game. Earlier handles will be reissued, and no other context may use the pool
 * during the call. Cost: linear in the capacity. */
void km_slots_reset(km_slots *pool);

/** Moves the pool into other memory, with a capacity of `capacity` items. Every handle stays valid,
 * and the hook, lock and listener are retained. No other context, nor DMA, may use the pool during
 * the call. For a typed pool, store the result in `.slots`.
 *
 * @return  The pool's new address; the old memory is the caller's again. On NULL the old pool is
 *          unchanged: KM_FULL if `memory` is too small, or KM_BAD_ARGUMENT if it overlaps the pool
 *          or `capacity` is below the present one or above `max_capacity`.
 * @cost    Linear in the new size.
 * @pointer Every pointer to the old pool or into it is invalidated.
 */
km_slots *km_slots_grow(km_slots *pool, void *memory, size_t bytes, size_t capacity);

/** @} */

/** @name Queries
 * @{ */

/** Slot counts by state. Each item of a range counts. */
typedef struct km_slots_counts {
    size_t capacity; /**< All slots. */
    size_t live;     /**< Allocated, with a valid handle. */
    size_t deferred; /**< Waiting for km_slots_end_frame() to free them. */
    size_t free;     /**< Available to an allocation. */
    size_t retired;  /**< Past their last generation: see km_slots_revive(). */
} km_slots_counts;

/** Returns the slot counts; all are 0 if `pool` is NULL. Constant cost. */
km_slots_counts km_slots_details(const km_slots *pool);

/** Returns the usage and high-water mark. Items and their columns count as used while live or
 * deferred; retired slots count as overhead. Constant cost. */
km_stats km_slots_stats(const km_slots *pool);

/** Reports each item or range, and each free slot, in order; at shutdown, the live ones are the
 * leaks. A deferred item is live with a null handle. `visit` runs unlocked, and may use the pool.
 * Cost: linear in the capacity. */
void km_slots_walk(const km_slots *pool, km_visitor *visit, void *context);

/** Returns KM_CORRUPT if the pool's metadata is corrupt; in a debug build, KM_OVERRUN if an item's
 * guard is. Cost: linear in the capacity, with the lock held throughout. */
km_status km_slots_check(const km_slots *pool);

/** Returns the base of `pool`, for the misuse hook, the lock and the last failure. Constant cost.
 * The pointer is valid as long as `pool`. */
KM_INLINE km_base *km_slots_base(km_slots *pool);

/** @} */

/** @cond PRIVATE */

KM_INLINE void *km_slots_get(const km_slots *pool, km_slot handle)
{
    uint32_t index = 0;
    const uintptr_t lock_state = km_base_acquire_lock(&pool->base);
    const bool is_live = km_slots_find(pool, handle, &index);
    km_base_release_lock(&pool->base, lock_state);
    return is_live ? km_slots_get_item(pool, index) : NULL;
}

KM_INLINE size_t km_slots_index(const km_slots *pool, km_slot handle)
{
    if (KM_UNLIKELY(!pool))
        return KM_SLOTS_NO_INDEX;
    uint32_t index = 0;
    const uintptr_t lock_state = km_base_acquire_lock(&pool->base);
    const bool is_live = km_slots_find(pool, handle, &index);
    km_base_release_lock(&pool->base, lock_state);
    return is_live ? index : KM_SLOTS_NO_INDEX;
}

KM_INLINE void *km_slots_column(const km_slots *pool, size_t column)
{
    return pool && column < pool->options.column_count ? pool->columns[column] : NULL;
}

KM_INLINE km_slots_cursor km_slots_begin(const km_slots *pool)
{
    km_slots_cursor cursor;
    cursor.item = NULL;
    cursor.index = KM_SLOTS_NO_INDEX;
    cursor.pool = pool;
    cursor.items = pool ? pool->items : NULL;
    cursor.stride = pool ? pool->stride : 0;
    cursor.word_start_index = 0;
    cursor.bitmap_word = pool ? pool->live_bitmap : NULL;
    cursor.unvisited_bits = UINT32_MAX;
    return cursor;
}

KM_INLINE bool km_slots_next(km_slots_cursor *cursor)
{
    const km_slots *pool = cursor->pool;
    if (KM_UNLIKELY(!pool))
        return false;
    uint32_t bits = km_slots_load_bitmap_word(pool, cursor->bitmap_word) & cursor->unvisited_bits;
    while (KM_UNLIKELY(bits == 0)) {
        cursor->unvisited_bits = 0;
        if (cursor->word_start_index + 32 >= pool->capacity)
            return false;
        cursor->word_start_index += 32;
        bits = km_slots_load_bitmap_word(pool, ++cursor->bitmap_word);
    }
    cursor->unvisited_bits = bits & (bits - 1);
    cursor->index = cursor->word_start_index + km_find_first_set(bits);
    cursor->item = cursor->items + cursor->index * cursor->stride;
    return true;
}

KM_INLINE km_base *km_slots_base(km_slots *pool)
{
    return &pool->base;
}

/** @endcond */

KM_END_C

#endif
