/** @file
 * The relocatable heap: blocks are named by handles, so the heap can move them and need not
 * fail from fragmentation. Call km_reloc_compact() once a frame.
 *
 * One rule says when a pointer becomes invalid: only a call with `compact` in its name moves other
 * blocks.
 *
 * With a lock, one context at a time moves blocks, and it copies them unlocked. Other contexts pin
 * a block before they touch it; any call on a block that is being copied fails with KM_BUSY.
 *
 * While another context is moving blocks, these also return KM_BUSY and change nothing: a call that
 * would move blocks itself, a clear, walk, check or purge, changing a block's attributes, and
 * allocating, resizing or freeing a purgeable, owned or trackable block. The free block that is the
 * copy's destination is unavailable meanwhile.
 *
 * reloc_options.h adds fixed, purgeable and tagged blocks, and tracked.h pointers that follow. */
#ifndef KERNEL_MEM_RELOC_H
#define KERNEL_MEM_RELOC_H

#include <kernel_mem/base.h>
#include <kernel_mem/internal/reloc_lookup.h>

KM_BEGIN_C

#define km_reloc_init KM_LINK_NAME(km_reloc_init)
#define km_reloc_alloc_bits KM_LINK_NAME(km_reloc_alloc_bits)
#define km_reloc_alloc_compacting_bits KM_LINK_NAME(km_reloc_alloc_compacting_bits)
#define km_reloc_alloc_at KM_LINK_NAME(km_reloc_alloc_at)
#define km_reloc_alloc_aligned_at KM_LINK_NAME(km_reloc_alloc_aligned_at)
#define km_reloc_alloc_compacting_at KM_LINK_NAME(km_reloc_alloc_compacting_at)
#define km_reloc_alloc_aligned_compacting_at KM_LINK_NAME(km_reloc_alloc_aligned_compacting_at)
#define km_reloc_resize KM_LINK_NAME(km_reloc_resize)
#define km_reloc_resize_compacting KM_LINK_NAME(km_reloc_resize_compacting)
#define km_reloc_free_bits KM_LINK_NAME(km_reloc_free_bits)
#define km_reloc_clear KM_LINK_NAME(km_reloc_clear)
#define km_reloc_size KM_LINK_NAME(km_reloc_size)
#define km_reloc_pin KM_LINK_NAME(km_reloc_pin)
#define km_reloc_is_pinned KM_LINK_NAME(km_reloc_is_pinned)
#define km_reloc_unpin KM_LINK_NAME(km_reloc_unpin)

/** A relocatable heap, from km_reloc_init(). Its fields are private. */
typedef struct km_reloc km_reloc;

/** Names a block until it is freed; all zero is the null handle. A heap issues no handle
 * twice, and at least 10^13 in all; for 32-bit handles see km_reloc_revive(). A handle is stale in
 * every heap but its own: each heap's generations start at a hash of its address.
 *
 * A foreign handle is accepted only if it equals a live block's handle in all 47 variable bits (31
 * with 32-bit handles). A second km_reloc_init() of the same memory issues the same handles again.
 */
typedef struct km_handle {
    km_handle_bits bits; /**< An unsigned integer of 64 bits, or 32 if KM_HANDLES_64 is 0. */
} km_handle;

/** The maximum `bytes` of km_reloc_init(). */
#define KM_RELOC_MAX_BYTES ((size_t)256 << 20)

/** The maximum `max_blocks` of km_reloc_init(). */
#define KM_RELOC_MAX_BLOCKS ((size_t)7 << 20)

/** The pin count that every block can reach. */
#define KM_RELOC_PINS 255

/** The pin count that KM_RELOC_DEEP_BLOCKS blocks at a time can reach, in a heap of over 512 bytes.
 */
#define KM_RELOC_DEEP_PINS 512

/** The number of blocks whose pin count may exceed KM_RELOC_PINS at a time. */
#define KM_RELOC_DEEP_BLOCKS 4

/** The heap that a block of `size` bytes takes. */
#define KM_RELOC_BLOCK_BYTES(size) KM_ROUND_UP((size) + 4 + KM_GUARD_BYTES, KM_ALIGNMENT)

/** The most that a block takes if it has an alignment or any other option: all its padding is
 * charged, so that it fits wherever it is moved. */
#define KM_RELOC_ALIGNED_BLOCK_BYTES(size, alignment) \
    (KM_RELOC_BLOCK_BYTES(size) + (alignment) + 32 + 4 * sizeof(void *))

/** The most that control data takes in a heap for `max_blocks` blocks, however large. */
#define KM_RELOC_CONTROL_BYTES(max_blocks)                             \
    (sizeof(km_base) + 208 + 104 * sizeof(void *) + 3 * KM_ALIGNMENT + \
     ((max_blocks) + (max_blocks) / 11 + 6) * KM_RELOC_SLOT_BYTES)

/** Memory, of any alignment, that holds `count` blocks of `size` bytes. */
#define KM_RELOC_BYTES(count, size) \
    (KM_RELOC_CONTROL_BYTES(count) + (count) * KM_RELOC_BLOCK_BYTES(size))

/** Makes a heap of `memory`, for at most `max_blocks` live blocks.
 *
 * @return  NULL if the memory cannot hold the control data and one block, if `max_blocks` is 0, or
 *          past KM_RELOC_MAX_BYTES or KM_RELOC_MAX_BLOCKS.
 * @cost    Linear in `max_blocks`.
 * @pointer The heap is inside `memory`, and is valid until that is reused.
 */
km_reloc *km_reloc_init(void *memory, size_t bytes, size_t max_blocks);

/** Returns the base, for the hook, the lock and last failure. Constant cost; it is valid as long as
 * the heap. */
static inline km_base *km_reloc_base(km_reloc *heap)
{
    return (km_base *)(void *)heap;
}

/** @name Calls that move no other block
 * @{ */

/** Allocates `size` bytes, aligned to KM_ALIGNMENT.
 *
 * @return  The null handle on failure. km_base_last_failure() then reports KM_ZERO_SIZE, KM_FULL,
 *          KM_OUT_OF_HANDLES or KM_FRAGMENTED; in place of the last, KM_BLOCKED_BY_PINS or
 *          KM_BLOCKED_BY_OVERSIZE if that is what has been stopping km_reloc_compact(). Later steps
 *          work toward a free block for the request.
 * @cost    Constant.
 * @pointer All stay valid.
 */
static inline km_handle km_reloc_alloc(km_reloc *heap, size_t size);

/** Allocates as km_reloc_alloc() does, at a multiple of `alignment`, a power of two, which the
 * block keeps through every move and resize. */
km_handle km_reloc_alloc_aligned(km_reloc *heap, size_t size, size_t alignment);

/** Changes a block's size, keeping its handle and as many of its bytes as fit. A pinned or fixed
 * block changes only in place.
 *
 * @return  Why it failed, as km_reloc_alloc() would report it, or KM_STALE_HANDLE. If the added
 *          bytes are free, later steps work toward the latest resize that failed.
 * @cost    Constant, plus a copy of the block if it moves. tracked.h has its pointers' cost.
 * @pointer Those into this block are invalidated, unless it is pinned or fixed. All others
 *          stay valid.
 */
km_status km_reloc_resize(km_reloc *heap, km_handle block, size_t size);

/** Frees a block. The null handle is KM_OK.
 *
 * @return  KM_STALE_HANDLE, which a second free is too, or KM_PINNED.
 * @cost    Constant, plus the block's tracked pointers.
 * @pointer Those into this block are invalidated. All others stay valid.
 */
static inline km_status km_reloc_free(km_reloc *heap, km_handle block);

/** A block's address.
 *
 * @return  NULL if `block` is null or stale. That is no misuse: the hook is not called.
 * @cost    Constant; inline.
 * @pointer Valid until the next call with `compact` in its name, or until this block is resized or
 *          freed. Store the handle, not the address.
 */
static inline void *km_reloc_get(const km_reloc *heap, km_handle block);

/** The bytes of a block that may be used, at least as many as were requested; 0 if `block` is null
 * or stale. Constant cost. */
size_t km_reloc_size(const km_reloc *heap, km_handle block);

/** Prevents a block from moving, and returns its address. Pins nest (see KM_RELOC_PINS), and
 * take no heap space. Match each one with km_reloc_unpin().
 *
 * @return  NULL for KM_STALE_HANDLE, KM_TOO_MANY_PINS or KM_BUSY.
 * @cost    Constant.
 * @pointer Valid until the matching unpin.
 */
void *km_reloc_pin(km_reloc *heap, km_handle block);

/** Undoes one pin.
 *
 * @return  KM_STALE_HANDLE or KM_NOT_PINNED.
 * @cost    Constant.
 * @pointer After the last unpin, the block's pointers live as km_reloc_get()'s do.
 */
km_status km_reloc_unpin(km_reloc *heap, km_handle block);

/** Whether a block has a pin; false if it is stale. Constant cost; it moves nothing. */
bool km_reloc_is_pinned(const km_reloc *heap, km_handle block);

/** Frees every block, pinned and fixed ones included. Every handle issued so far becomes stale and
 * every tracked pointer NULL. The hook, the lock, the peak and the totals stay.
 *
 * @return  KM_BUSY if another context is moving blocks.
 * @cost    Linear in `max_blocks` and the tracked pointers, all of it locked.
 * @pointer All are invalidated.
 */
km_status km_reloc_clear(km_reloc *heap);

/** For 32-bit handles: gives every slot that is not live its generations back, retired slots
 * included. Call it at a point, such as a level change, after which the program uses no handle that
 * is already stale. Without it, `max_blocks` stays usable for at least 50 million allocations.
 * A heap issues about 2.1e9 handles between revives, fewer only if it has very few slots;
 * km_reloc_details() counts them down in `allocations_left`.
 *
 * @return  How many slots had retired. It does nothing with 64-bit handles, or while another
 *          context is moving blocks.
 * @cost    Linear in `max_blocks`, all of it locked.
 * @pointer All stay valid, as do the handles of live blocks.
 */
size_t km_reloc_revive(km_reloc *heap);

/** @} */

/** @name Calls that move blocks: every pointer into an unpinned block is invalidated
 * @{ */

/** One frame's compaction. It works until one free block is large enough for the coming frames,
 * based on recent requests, and skips blocks that take more than `budget` bytes. Under low memory
 * pressure, it also enables a cache of freed blocks, which makes alloc and free faster. Cached
 * blocks count as free, but a plain alloc does not coalesce them. A heap has no cache if it gets no
 * steps or is for fewer than about 26 blocks, nor in a debug build or with 32-bit handles.
 *
 * A debug build first moves every unpinned block that it can, outside the budget and the result.
 *
 * @return  The bytes moved, at most `budget`.
 * @cost    Linear in `budget`, scanning included, whatever the heap's size. Constant when settled.
 */
size_t km_reloc_compact(km_reloc *heap, size_t budget);

/** Also limits each km_reloc_compact() to moving `blocks` blocks, at most 65,535; 0, the default,
 * is no limit. Constant cost; it moves nothing itself. */
void km_reloc_set_step_blocks(km_reloc *heap, size_t blocks);

/** Whether a step would have nothing to do: a free block is large enough, or steps have tried for
 * as long as is worth while. Constant cost; it moves nothing. */
bool km_reloc_is_settled(const km_reloc *heap);

/** Compacts without a budget, for a loading screen. With nothing pinned or fixed, all free bytes
 * end up in one free block.
 *
 * @return  The bytes moved.
 * @cost    Linear in the heap; a few passes if blocks are pinned or fixed.
 */
size_t km_reloc_compact_all(km_reloc *heap);

/** km_reloc_alloc(), but it moves blocks if it has to, or purges purgeable
 * ones. With nothing pinned or fixed and a handle free, it succeeds whenever
 *
 *     KM_RELOC_BLOCK_BYTES(size) <= km_reloc_stats(heap).free
 *
 * and km_reloc_available() gives the exact limit. It may move blocks and still fail.
 *
 * @cost    Constant if a free block fits. Otherwise usually linear in `size`, and at worst in
 *          the heap.
 */
static inline km_handle km_reloc_alloc_compacting(km_reloc *heap, size_t size);

/** km_reloc_alloc_compacting() with an alignment, and KM_RELOC_ALIGNED_BLOCK_BYTES() in its
 * formula. */
km_handle km_reloc_alloc_aligned_compacting(km_reloc *heap, size_t size, size_t alignment);

/** km_reloc_resize(), compacting in the same way and at the same cost. Growing needs only the
 * added bytes: with nothing pinned or fixed it succeeds whenever
 *
 *     KM_RELOC_BLOCK_BYTES(size - km_reloc_size(heap, block)) <= km_reloc_stats(heap).free
 */
km_status km_reloc_resize_compacting(km_reloc *heap, km_handle block, size_t size);

/** @} */

/** @name Queries: they move nothing, and a NULL heap gives empty results
 * @{ */

/** The largest km_reloc_alloc() that succeeds now: every smaller one does, and the next larger
 * fails. Constant cost. */
size_t km_reloc_largest_free(const km_reloc *heap);

/** The largest km_reloc_alloc_compacting() that needs no purge to succeed, while nothing is pinned
 * or fixed. Constant cost. */
size_t km_reloc_available(const km_reloc *heap);

/** Returns the usage and high-water mark. Constant cost. */
km_stats km_reloc_stats(const km_reloc *heap);

/** What only this allocator counts. Totals wrap at 2^32. */
typedef struct km_reloc_counts {
    uint32_t blocks;           /**< Live now. */
    uint32_t held_blocks;      /**< Pinned or fixed now. */
    uint32_t free_handles;     /**< `max_blocks` less `blocks`, until many slots retire. */
    uint32_t retired_slots;    /**< Past their last generation. */
    uint32_t allocations_left; /**< At least, before a revive; UINT32_MAX with 64-bit handles. */
    uint32_t moved_bytes;      /**< By all compaction so far. */
    uint32_t oversize_passes;  /**< Times that a step skipped a block over its budget. */
    uint32_t purged_blocks;    /**< Purged so far. */
} km_reloc_counts;

/** Returns the counts that are specific to this allocator. Constant cost. */
km_reloc_counts km_reloc_details(const km_reloc *heap);

/** Shows `visit` every live and free block in address order; at shutdown, that is the leak list.
 * The visitor may not change the heap, nor, if it has a lock, call it at all.
 *
 * @return  KM_BUSY if another context is moving blocks.
 * @cost    Linear in the blocks, all of it locked.
 */
km_status km_reloc_walk(const km_reloc *heap, km_visitor *visit, void *context);

/** Checks all of the heap's own data, and in a debug build every guard.
 *
 * @return  KM_CORRUPT, KM_OVERRUN, or KM_BUSY if another context is moving blocks.
 * @cost    Linear in `max_blocks`, all of it locked.
 */
km_status km_reloc_check(const km_reloc *heap);

/** @} */

/** @name A debug build records each block's file and line
 * @{ */

#if KM_DEBUG
/** km_reloc_alloc() for a wrapper that passes on its caller's KM_SITE. `site` must be NULL or
 * outlive the block. */
km_handle km_reloc_alloc_at(km_reloc *heap, size_t size, const char *site);

/** km_reloc_alloc_aligned() for a wrapper that passes on its caller's KM_SITE. `site` must be NULL
 * or outlive the block. */
km_handle km_reloc_alloc_aligned_at(km_reloc *heap, size_t size, size_t alignment,
                                    const char *site);

/** km_reloc_alloc_compacting() for a wrapper that passes on its caller's KM_SITE. `site` must be
 * NULL or outlive the block. */
km_handle km_reloc_alloc_compacting_at(km_reloc *heap, size_t size, const char *site);

/** km_reloc_alloc_aligned_compacting() for a wrapper that passes on its caller's KM_SITE. `site`
 * must be NULL or outlive the block. */
km_handle km_reloc_alloc_aligned_compacting_at(km_reloc *heap, size_t size, size_t alignment,
                                               const char *site);

/** @cond PRIVATE */
#define km_reloc_alloc(heap, size) km_reloc_alloc_at(heap, size, KM_SITE)
#define km_reloc_alloc_aligned(heap, size, alignment) \
    km_reloc_alloc_aligned_at(heap, size, alignment, KM_SITE)
#define km_reloc_alloc_compacting(heap, size) km_reloc_alloc_compacting_at(heap, size, KM_SITE)
#define km_reloc_alloc_aligned_compacting(heap, size, alignment) \
    km_reloc_alloc_aligned_compacting_at(heap, size, alignment, KM_SITE)
/** @endcond */
#endif

/** @} */

/** @cond PRIVATE */

/* The most that one slot takes: its word, its counter, a large block's size and a pin count. */
#define KM_RELOC_SLOT_BYTES ((size_t)(KM_HANDLES_64 ? 11 : 9))

/* These suit the calling convention of 32-bit Arm. It returns a 64-bit integer in registers, but a
 * struct of one through memory, and wastes a register on a 64-bit second argument. */
km_status km_reloc_free_bits(km_handle_bits bits, km_reloc *heap);
km_handle_bits km_reloc_alloc_bits(km_reloc *heap, size_t size);
km_handle_bits km_reloc_alloc_compacting_bits(km_reloc *heap, size_t size);

static inline km_status km_reloc_free(km_reloc *heap, km_handle block)
{
    return km_reloc_free_bits(block.bits, heap);
}

static inline km_handle(km_reloc_alloc)(km_reloc *heap, size_t size)
{
    const km_handle block = {km_reloc_alloc_bits(heap, size)};
    return block;
}

static inline km_handle(km_reloc_alloc_compacting)(km_reloc *heap, size_t size)
{
    const km_handle block = {km_reloc_alloc_compacting_bits(heap, size)};
    return block;
}

static inline void *km_reloc_get(const km_reloc *heap, km_handle block)
{
    const km_reloc_directory *directory = (const km_reloc_directory *)(const void *)heap;
    const uintptr_t state = km_base_acquire_lock(&directory->base);
    uint32_t index;
    char *payload = NULL;
    if (KM_UNLIKELY(!km_reloc_resolve(directory, block.bits, &index, &payload))) {
        payload = NULL;
        KM_OPTIMIZER_BARRIER(payload); /* A branch is shorter than a conditional move. */
    }
    km_base_release_lock(&directory->base, state);
    return payload;
}

/** @endcond */

KM_END_C

#endif
