/** @file
 * What all containers share: item storage, the growth policy, and iterators.
 *
 * A KM_DEFINE_ macro declares a container type and its calls for one item type. Items are passed by
 * value, so an argument may come from the container itself. Containers take no lock.
 *
 * Items are copied by assignment in the caller's translation unit: wrap an array in a struct, and
 * expect the compiler to call memcpy for a large item. In C++ they must be trivially copyable. No
 * container recurses.
 *
 * Every container that has storage has these calls:
 *
 * - `km_status name_init(name *, km_storage)` makes it empty, and allocates nothing. It returns
 *   KM_BAD_ARGUMENT for storage that is NULL or too small for one item; the container then stays
 *   empty and rejects every item.
 * - `void name_destroy(name *)` empties it and frees its storage. It may be used again.
 * - `void name_clear(name *)` empties it and keeps the storage.
 * - `size_t name_count(const name *)` and `size_t name_capacity(const name *)` count items.
 * - `km_status name_reserve(name *, size_t capacity)` grows it to exactly `capacity` items, unless
 *   its capacity is at least that, at linear cost. `name_reserve_compacting()` is its compacting
 *   form.
 * - `km_iterator name_begin(const name *)` starts an iteration, in which `name_item
 *   *name_next(const name *, km_iterator *)` returns each item in turn, then NULL.
 *
 * A call that adds to a full container grows it by half. While memory is insufficient, it retries
 * with half the increment, down to the items that it must add; the allocator counts each failed
 * attempt. If all fail it returns KM_FULL, or the relocatable heap's status, and the container is
 * unchanged. A pointer to an item is invalidated when the container changes or its block moves.
 *
 * Each call that can grow a container has a compacting form with the same parameters. With
 * relocatable storage that form may move or purge other blocks, as km_reloc_resize_compacting()
 * does, and at its cost; with other storage it equals the plain call.
 *
 * The container may lie in the same heap: get its address again after the call. If the call has to
 * compact, it first finds the container's block with km_reloc_walk(), which is linear in the heap's
 * blocks and holds the lock. It never purges the block that holds the container or the items to
 * insert, and a call that fails purges nothing. */
#ifndef KERNEL_MEM_CONTAINER_H
#define KERNEL_MEM_CONTAINER_H

#include <kernel_mem/allocator.h>
#include <kernel_mem/internal/container_core.h>
#include <kernel_mem/reloc.h>

KM_BEGIN_C

/** The memory in which a container stores its items. It is passed by value, and its fields are
 * private. km_storage_fixed(), km_storage_embedded(), km_storage_allocator() and km_storage_reloc()
 * create one, at constant cost. */
typedef struct km_storage km_storage;

/** Returns storage in a buffer at a fixed address, of any alignment. It never grows. `memory` must
 * outlive the container, which may lie in a relocatable block, although `memory` may not. */
km_storage km_storage_fixed(void *memory, size_t bytes);

/** Returns storage in a buffer in the same object as the container. It never grows. The two may
 * move together, in a relocatable block or by assignment. Items aligned above KM_ALIGNMENT are
 * rejected. */
km_storage km_storage_embedded(void *memory, size_t bytes);

/** Returns storage in one block of `allocator`, which must outlive the container. The block is
 * resized in place if the allocator can; otherwise growth needs the old and the new block at the
 * same time. */
km_storage km_storage_allocator(km_allocator allocator);

#define km_storage_reloc KM_LINK_NAME(km_storage_reloc)

/** Returns storage in one block of `heap`, which must outlive the container and may be compacted
 * between any two calls. A compaction step skips the block once it is larger than the budget. The
 * container may itself lie in that heap. Use it only in the context that compacts. */
km_storage km_storage_reloc(km_reloc *heap);

/** A position in a container. In a container that has storage, it remains valid across growth and
 * compaction. Its field is private. */
typedef struct km_iterator km_iterator;

/** Runs the next statement with `item` pointing at each item of `container`, whose type is `name`.
 * `container` is evaluated at every step, so it may be a km_reloc_get(). */
#define KM_FOR_EACH(name, item, container)                       \
    for (km_iterator item##_iterator_ = name##_begin(container), \
                     *item##_once_ = &item##_iterator_;          \
         item##_once_; item##_once_ = NULL)                      \
        for (name##_item * item; (item = name##_next(container, &item##_iterator_)) != NULL;)

/** Fixed or embedded storage for `count` items of the array, deque or priority queue type `name`.
 */
#define KM_CONTAINER_BYTES(name, count) KM_ITEMS_BYTES(name##_item, count)

KM_END_C

#endif
