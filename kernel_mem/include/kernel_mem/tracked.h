/** @file
 * Tracked pointers: raw pointers into relocatable blocks that the heap patches when the block
 * moves, and sets to NULL when the bytes they point at are freed.
 *
 * Both the block pointed into and any block that the pointer itself lies in must have been
 * allocated with `is_trackable`. Moving a block costs in proportion to the pointers into it and in
 * it, and each counts as KM_TRACKED_COST bytes against a step's budget. Resizing it in place costs
 * only the pointers that a shrink cuts off. If they were not registered and pointed in ascending
 * order of offset, a shrink below the highest offset visits them all.
 *
 * With a lock, these calls fail with KM_BUSY while another context is moving blocks, and that
 * context patches a block's pointers with the lock held. */
#ifndef KERNEL_MEM_TRACKED_H
#define KERNEL_MEM_TRACKED_H

#include <kernel_mem/reloc_options.h>

KM_BEGIN_C

#define km_tracked_init KM_LINK_NAME(km_tracked_init)
#define km_tracked_point KM_LINK_NAME(km_tracked_point)
#define km_tracked_copy KM_LINK_NAME(km_tracked_copy)

/** The bytes of a compaction step's budget that patching one tracked pointer uses. */
#define KM_TRACKED_COST 32

/** A tracked pointer. Read `address` freely; change it only through the calls below. Between
 * km_tracked_init() and km_tracked_release() only the heap may copy or move the struct. */
typedef struct km_tracked {
    void *address; /**< The current address of the target, or NULL. */
    /** @privatesection */
    struct km_tracked *next, *previous;          /* among the pointers into the same block */
    uint32_t target_id, host_id;                 /* of blocks; 0 for none */
    uint32_t next_contained, previous_contained; /* among those that lie in the host, by offset */
} km_tracked;

/** Registers a pointer, and makes it NULL. `host` is the block that it lies in. It may be the null
 * handle, in which case a pointer inside the heap has its block searched for.
 *
 * It must not lie in a movable block of another heap, since `heap` cannot see that block move.
 *
 * @return  KM_BAD_ARGUMENT if it does not lie wholly in `host`, or lies in a block that is not
 *          trackable; KM_STALE_HANDLE, which a `host` from another heap is too. It is then NULL and
 *          unregistered.
 * @cost    Constant. A search is linear in the distance to the block's start or to the nearest
 *          pointer that is registered in the block, whichever is less.
 * @pointer The heap keeps `pointer` until km_tracked_release(), or until its host is freed or
 *          shrinks to leave it out.
 */
km_status km_tracked_init(km_reloc *heap, km_tracked *pointer, km_handle host);

/** Points `pointer` `offset` bytes into `target`, at most its size. The null handle makes it NULL.
 *
 * @return  KM_BAD_ARGUMENT if `target` is not trackable, if `offset` is past it, or if `pointer`
 *          lies in the heap and is not registered; KM_STALE_HANDLE.
 * @cost    Constant.
 * @pointer `address` stays right through every move. Copies of it live as km_reloc_get()'s do.
 */
km_status km_tracked_point(km_reloc *heap, km_tracked *pointer, km_handle target, size_t offset);

/** Points `pointer` where `source` points, or makes it NULL if that is. It is faster than
 * km_tracked_point(), having no handle to check.
 *
 * @return  KM_BAD_ARGUMENT if `pointer` lies in the heap and is not registered, and
 *          KM_FOREIGN_POINTER if `source` points into another heap.
 * @cost    Constant.
 * @pointer As for km_tracked_point(). `source` is not kept.
 */
km_status km_tracked_copy(km_reloc *heap, km_tracked *pointer, const km_tracked *source);

/** The block that a pointer points into; the null handle if it is NULL, or if another context is
 * copying that block. Constant cost. */
km_handle km_tracked_target(const km_reloc *heap, const km_tracked *pointer);

/** Makes a pointer NULL and unregisters it; call it before the pointer's own memory goes, unless
 * that is by freeing its host. A second release does nothing. Constant cost. */
km_status km_tracked_release(km_reloc *heap, km_tracked *pointer);

KM_END_C

#endif
