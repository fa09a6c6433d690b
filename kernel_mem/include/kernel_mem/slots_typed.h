/** @file
 * Typed handle pools: passing a handle or pool of another item type is a compile error. */
#ifndef KERNEL_MEM_SLOTS_TYPED_H
#define KERNEL_MEM_SLOTS_TYPED_H

#include <kernel_mem/internal/slots_typed_calls.h>
#include <kernel_mem/slots.h>

KM_BEGIN_C

/** Declares handle and pool types for `type`. `width` is 64, or 32 or 16 for compact handles, whose
 * slots retire sooner. `KM_SLOTS_DECLARE(enemy, ...);` defines:
 *
 * - `enemy_handle`, a struct of `bits`. All zero is null.
 * - `enemy_pool`, a struct of `slots` that is passed by value. `slots` is NULL if init failed.
 * - `enemy_pool_init(memory, bytes, capacity, options)`
 * - `enemy_get(pool, handle)` and `enemy_get_nth(pool, handle, n)`
 * - `enemy_free(pool, handle)` and `enemy_free_deferred(pool, handle)`
 * - `enemy_index(pool, handle)`, `enemy_length(pool, handle)` and `enemy_handle_at(pool, index)`
 *
 * Each has the contract, cost and pointer lifetime of the km_slots call of that name. The calls
 * that take no handle are used on `pool.slots`. The allocating calls are macros, such as
 * KM_SLOTS_ALLOC(), so that a debug build records the caller's file and line. */
#define KM_SLOTS_DECLARE(name, type, width) \
    KM_SLOTS_DECLARE_HANDLE(name, width);   \
    KM_SLOTS_DECLARE_POOL(name, type)

/** Declares only the handle type of KM_SLOTS_DECLARE(), for an item that contains handles of its
 * own type. Define the item type next, then use KM_SLOTS_DECLARE_POOL(). */
#define KM_SLOTS_DECLARE_HANDLE(name, width) \
    typedef uint##width##_t name##_bits_;    \
    typedef struct name##_handle {           \
        name##_bits_ bits;                   \
    } name##_handle

/** Declares the pool type and the calls of KM_SLOTS_DECLARE(), after KM_SLOTS_DECLARE_HANDLE(). */
#define KM_SLOTS_DECLARE_POOL(name, type) \
    typedef type name##_item;             \
    typedef struct name##_pool {          \
        km_slots *slots;                  \
    } name##_pool;                        \
    KM_SLOTS_DEFINE_ALLOC_CALLS_(name)    \
    KM_SLOTS_DEFINE_ACCESS_CALLS_(name)   \
    struct name##_pool

/** The memory for `capacity` items of a declared type, unless the options add alignment or columns.
 */
#define KM_SLOTS_BYTES_OF(name, capacity)                                        \
    KM_SLOTS_BYTES_FOR(capacity, sizeof(name##_item), 8 * sizeof(name##_handle), \
                       KM_ALIGNOF(name##_item))

/** km_slots_alloc() for a `name_pool`; it returns a `name_handle`. */
#define KM_SLOTS_ALLOC(name, pool) name##_alloc_at(pool, KM_SLOTS_SITE_)

/** km_slots_alloc_range() for a `name_pool`; it returns a `name_handle`. */
#define KM_SLOTS_ALLOC_RANGE(name, pool, length) name##_alloc_range_at(pool, length, KM_SLOTS_SITE_)

/** km_slots_alloc_as() for a `name_pool` and a `name_handle`. */
#define KM_SLOTS_ALLOC_AS(name, pool, handle) KM_SLOTS_ALLOC_RANGE_AS(name, pool, handle, 1)

/** km_slots_alloc_range_as() for a `name_pool` and a `name_handle`. */
#define KM_SLOTS_ALLOC_RANGE_AS(name, pool, handle, length) \
    name##_alloc_range_as_at(pool, handle, length, KM_SLOTS_SITE_)

KM_END_C

#endif
