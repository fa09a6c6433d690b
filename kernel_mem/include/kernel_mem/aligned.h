/** @file
 * The aligned allocator: any power-of-two alignment from a parent that guarantees as little as 4.
 * It over-allocates, and stores the offset to the parent's block in a header before the payload.
 *
 *     parent block                          block
 *     +---------+-------+----------+--------+---------+---------+
 *     | padding | total | checksum | offset | payload | padding |
 *     +---------+-------+----------+--------+---------+---------+
 *     |<--------------- offset ------------>|
 *
 * Queries treat a NULL `aligned`, as from a failed init, as an empty allocator. */
#ifndef KERNEL_MEM_ALIGNED_H
#define KERNEL_MEM_ALIGNED_H

#include <kernel_mem/allocator.h>
#include <kernel_mem/base.h>

KM_BEGIN_C

/** An aligned allocator, from km_aligned_init(). Its fields are private. */
typedef struct km_aligned {
    /** @privatesection */
    km_base base;
    km_allocator parent;
    size_t used, peak, control_bytes;
} km_aligned;

/** The memory, at any address, that suffices for the control data. Blocks come from the parent. */
#define KM_ALIGNED_BYTES (KM_ALIGNMENT + sizeof(km_aligned))

/** The bytes that one block requests from the parent. */
#define KM_ALIGNED_BLOCK_BYTES(size, alignment) \
    ((size) + KM_GUARD_BYTES + 8 + ((alignment) < KM_ALIGNMENT ? KM_ALIGNMENT : (alignment)))

#define km_aligned_init KM_LINK_NAME(km_aligned_init)

/** Initialises an allocator in `memory` that allocates its blocks from `parent`.
 *
 * @return  NULL if `memory` is NULL or too small, or if `parent` is all zero.
 * @cost    Constant.
 * @pointer Valid as long as `memory` and the parent. It needs no destructor.
 */
km_aligned *km_aligned_init(void *memory, size_t bytes, km_allocator parent);

/** Allocates `size` bytes at a multiple of `alignment`, any power of two, and of KM_ALIGNMENT.
 *
 * @return  NULL for KM_ZERO_SIZE or KM_BAD_ALIGNMENT, or for KM_FULL if the parent fails or `size`
 *          or `alignment` is over 1 GiB.
 * @cost    Constant, plus one call to the parent.
 * @pointer Valid until it is freed, or the parent releases its blocks in bulk.
 */
void *km_aligned_alloc(km_aligned *aligned, size_t size, size_t alignment);

/** Returns `block` to the parent. NULL is KM_OK. It reads the 12 bytes before `block`.
 *
 * @return  KM_FOREIGN_POINTER unless they are the header of a live block of `aligned`, so also for
 *          a double free; in a debug build KM_OVERRUN if the guard bytes are corrupt; or the
 *          parent's error.
 * @cost    Constant, plus one call to the parent.
 */
km_status km_aligned_free(km_aligned *aligned, void *block);

/** Returns the bytes currently allocated from the parent, and their high-water mark; `free` is
 * always 0. The parent's walk lists the blocks. Constant cost. */
km_stats km_aligned_stats(const km_aligned *aligned);

/** Returns `aligned` as a parent allocator, valid as long as `aligned`. It resizes a block in place
 * if its own parent can. Constant cost. */
km_allocator km_aligned_allocator(km_aligned *aligned);

/** Returns the base of `aligned`, for the misuse hook, the lock and the last failure. The pointer
 * is valid as long as `aligned`. Constant cost. */
static inline km_base *km_aligned_base(km_aligned *aligned)
{
    return (km_base *)aligned;
}

KM_END_C

#endif
