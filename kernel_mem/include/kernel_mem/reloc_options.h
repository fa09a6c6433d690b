/** @file
 * Relocatable blocks with more to them: fixed, purgeable, tagged, owned or trackable. A program
 * that makes none links none of this. */
#ifndef KERNEL_MEM_RELOC_OPTIONS_H
#define KERNEL_MEM_RELOC_OPTIONS_H

#include <kernel_mem/reloc.h>

KM_BEGIN_C

#define km_reloc_touch KM_LINK_NAME(km_reloc_touch)
#define km_reloc_touch_address KM_LINK_NAME(km_reloc_touch_address)
#define km_reloc_resize_budgeted_compacting KM_LINK_NAME(km_reloc_resize_budgeted_compacting)
#define km_reloc_find_handle KM_LINK_NAME(km_reloc_find_handle)
#define km_reloc_get_tag KM_LINK_NAME(km_reloc_get_tag)
#define km_reloc_set_tag KM_LINK_NAME(km_reloc_set_tag)
#define km_reloc_is_purgeable KM_LINK_NAME(km_reloc_is_purgeable)
#define km_reloc_set_purgeable KM_LINK_NAME(km_reloc_set_purgeable)
#define km_reloc_set_fixed KM_LINK_NAME(km_reloc_set_fixed)
#define km_reloc_move_beside_fixed_compacting KM_LINK_NAME(km_reloc_move_beside_fixed_compacting)

/** All zero is a plain block. Any option adds an extended header of 16 bytes, which purging,
 * an owner and tracking enlarge; KM_RELOC_ALIGNED_BLOCK_BYTES() covers them all. */
typedef struct km_reloc_options {
    size_t alignment; /**< A power of two; 0 for KM_ALIGNMENT. */
    uint16_t tag;     /**< A group, such as a level, to count or free as one; 0 for none. */
    /** It never moves, so its pointers are valid until it is freed: for DMA and third-party code.
     * It goes as high in the heap as it can, to leave the rest in one piece. */
    bool is_fixed;
    /** Unless it is pinned, a `_compacting` call that finds no free block may free it, as may a
     * step that keeps a reserve. km_reloc_get() then gives NULL. The least recently used blocks and
     * their neighbours go first, though a request may skip those that are smaller than it and than
     * the newest block. Allocating, unpinning and km_reloc_touch() count as use. */
    bool is_purgeable;
    bool is_trackable; /**< Tracked pointers may point into it and lie in it: see tracked.h. */
    /** If not NULL, the heap stores the block's address in `*owner` now and after each move, and
     * NULL when the block is freed or purged. `*owner` must outlive the block, serve no other live
     * block, and not move: inside the heap, it may lie only in a fixed or pinned block. */
    void **owner;
} km_reloc_options;

/** km_reloc_alloc() with options; NULL means none. With a lock, purgeable, owned and trackable
 * blocks can be neither made, resized nor freed while another context is moving blocks: that is
 * KM_BUSY.
 *
 * @cost    Constant; a fixed block's address is chosen from at most 256 free blocks.
 * @pointer All stay valid. `options` is not kept.
 */
km_handle km_reloc_alloc_with(km_reloc *heap, size_t size, const km_reloc_options *options);

/** km_reloc_alloc_compacting() with options. For a fixed block it also moves others out of the way,
 * so that it lies against the heap's end or another block that cannot move.
 *
 * A request that fails purges nothing, except that with a lock another context may allocate or pin
 * the space between the purge and the allocation.
 *
 * @cost    Usually linear in `size`, and at worst in the heap.
 * @pointer Every pointer into an unpinned block is invalidated. `options` is not kept.
 */
km_handle km_reloc_alloc_with_compacting(km_reloc *heap, size_t size,
                                         const km_reloc_options *options);

/** The same, within a `budget` that limits the bytes moved and the work, as km_reloc_compact()'s
 * does. A fixed block then takes any address if the budget does not reach a better one.
 *
 * @return  The null handle on failure, having purged nothing. km_base_last_failure() reports
 *          KM_OVER_BUDGET if the call without a budget might succeed.
 * @cost    Linear in `budget`, whatever the heap's size.
 * @pointer Every pointer into an unpinned block is invalidated. `options` is not kept.
 */
km_handle km_reloc_alloc_budgeted_compacting(km_reloc *heap, size_t size,
                                             const km_reloc_options *options, size_t budget);

/** km_reloc_resize_compacting() within a `budget` for the work on other blocks and the bytes that
 * compaction moves. The block itself is not purged. A pinned or fixed block gains only bytes that
 * are already free.
 *
 * @return  KM_OVER_BUDGET, having purged nothing, if the call without a budget might succeed. Later
 *          steps then work toward the resize, if the added bytes are free.
 * @cost    Linear in `budget`, whatever the heap's size, plus that of km_reloc_resize().
 * @pointer Every pointer into an unpinned block is invalidated.
 */
km_status km_reloc_resize_budgeted_compacting(km_reloc *heap, km_handle block, size_t size,
                                              size_t budget);

/** Moves a block to where a new fixed block would go, so that a long pin on it splits no free
 * space. It needs a free block of the block's size, which it obtains as an allocation does.
 *
 * @return  Why that failed, KM_STALE_HANDLE, or KM_PINNED for a pinned or fixed block.
 * @cost    At worst linear in the heap.
 * @pointer Every pointer into an unpinned block is invalidated.
 */
km_status km_reloc_move_beside_fixed_compacting(km_reloc *heap, km_handle block);

/** @name Purging
 * @{ */

/** Makes a purgeable block the most recently used, and returns its address as km_reloc_get() does.
 *
 * @return  NULL if it has been purged or freed, or if another context is copying it; the hook is
 *          not called.
 * @cost    Constant.
 * @pointer Valid as long as km_reloc_get()'s.
 */
void *km_reloc_touch(km_reloc *heap, km_handle block);

/** km_reloc_touch() for the block that starts at `address`, such as the value of an owner pointer.
 *
 * @return  Whether that is a live purgeable block. If not, nothing changes and the hook is not
 *          called.
 * @cost    Constant.
 * @pointer All stay valid.
 */
bool km_reloc_touch_address(km_reloc *heap, const void *address);

/** Purges unpinned blocks, least recently used first, until they amount to `bytes`, counted as
 * km_stats.used counts them. SIZE_MAX purges all.
 *
 * @return  The bytes freed; 0 if another context is moving blocks.
 * @cost    Linear in the blocks purged.
 * @pointer Those into other blocks stay valid.
 */
size_t km_reloc_purge(km_reloc *heap, size_t bytes);

/** Makes each km_reloc_compact() purge least recently used blocks, within its budget, until `bytes`
 * are free, and collect them into one free block. It skips blocks used since the previous step.
 * Free bytes enclosed between pinned or fixed blocks count toward the reserve, although steps
 * cannot collect them. With 0, the default, steps purge nothing. Constant cost; it moves and purges
 * nothing itself. */
void km_reloc_set_reserve(km_reloc *heap, size_t bytes);

/** A purge callback. To give it a context, make it the first member of a larger struct. */
typedef struct km_purge_callback {
    /** Called for a block that is about to be purged; its `size` bytes at `address` are still
     * readable. It runs with the lock held, and may not call the heap. */
    void (*notify)(struct km_purge_callback *self, km_handle block, uint16_t tag, void *address,
                   size_t size);
} km_purge_callback;

/** Sets the heap's purge callback, or with NULL removes it. The heap keeps `callback`, which must
 * live until it is replaced. Constant cost; it moves nothing. */
void km_reloc_set_purge_callback(km_reloc *heap, km_purge_callback *callback);

/** @} */

/** @name A live block's attributes: each call takes constant time, and moves nothing
 * @{ */

/** The handle of the live block that starts at `address`, as km_reloc_get() gives it; the null
 * handle for any other address. That is no misuse: the hook is not called. */
km_handle km_reloc_find_handle(const km_reloc *heap, const void *address);

/** A block's tag; 0 if it has none or is stale. */
uint16_t km_reloc_get_tag(const km_reloc *heap, km_handle block);

/** Whether a block is purgeable, pinned or not; false if it is stale. */
bool km_reloc_is_purgeable(const km_reloc *heap, km_handle block);

/** Changes the tag of a block that was allocated with any option.
 *
 * @return  KM_STALE_HANDLE; KM_BAD_ARGUMENT for a change to a plain block, which has no field for
 *          it; KM_BUSY if another context is moving blocks.
 */
km_status km_reloc_set_tag(km_reloc *heap, km_handle block, uint16_t tag);

/** The same for `is_fixed`. The block stays at its address. */
km_status km_reloc_set_fixed(km_reloc *heap, km_handle block, bool is_fixed);

/** The same for `is_purgeable`, on a block that was allocated purgeable or with an owner. Setting
 * it counts as use. */
km_status km_reloc_set_purgeable(km_reloc *heap, km_handle block, bool is_purgeable);

/** @} */

/** @name Tags
 * @{ */

/** Frees every block with a tag, or none of them. Meanwhile other contexts cannot pin those blocks:
 * that is KM_BUSY.
 *
 * @return  KM_PINNED if one is pinned, KM_BAD_ARGUMENT for tag 0.
 * @cost    Linear in `max_blocks`.
 * @pointer Those into other blocks stay valid.
 */
km_status km_reloc_free_tag(km_reloc *heap, uint16_t tag);

/** Frees every unpinned block whose tag is from `first_tag` to `last_tag`, fixed ones included.
 * Pinned blocks stay, which is no misuse. Meanwhile other contexts cannot pin those blocks.
 *
 * @return  KM_BLOCKED_BY_PINS if any stayed; KM_BAD_ARGUMENT if the range is empty or includes 0.
 * @cost    Linear in `max_blocks`.
 * @pointer Those into other blocks stay valid.
 */
km_status km_reloc_free_tags(km_reloc *heap, uint16_t first_tag, uint16_t last_tag);

/** The bytes that the blocks with a tag take, counted as km_stats.used counts them; tag 0 gives the
 * untagged ones. With a lock, blocks that another context is copying are missed. Cost: linear in
 * `max_blocks`. It moves nothing. */
size_t km_reloc_tag_bytes(const km_reloc *heap, uint16_t tag);

/** @} */

/** @cond PRIVATE */

/* A debug build records each block's file and line. */
#if KM_DEBUG
#define km_reloc_alloc_with_at KM_LINK_NAME(km_reloc_alloc_with_at)
#define km_reloc_alloc_with_compacting_at KM_LINK_NAME(km_reloc_alloc_with_compacting_at)
#define km_reloc_alloc_budgeted_compacting_at KM_LINK_NAME(km_reloc_alloc_budgeted_compacting_at)
km_handle km_reloc_alloc_with_at(km_reloc *heap, size_t size, const km_reloc_options *options,
                                 const char *site);
km_handle km_reloc_alloc_with_compacting_at(km_reloc *heap, size_t size,
                                            const km_reloc_options *options, const char *site);
km_handle km_reloc_alloc_budgeted_compacting_at(km_reloc *heap, size_t size,
                                                const km_reloc_options *options, size_t budget,
                                                const char *site);
/* Variadic, since `options` is often a compound literal with commas in it. */
#define km_reloc_alloc_with(...) km_reloc_alloc_with_at(__VA_ARGS__, KM_SITE)
#define km_reloc_alloc_with_compacting(...) km_reloc_alloc_with_compacting_at(__VA_ARGS__, KM_SITE)
#define km_reloc_alloc_budgeted_compacting(...) \
    km_reloc_alloc_budgeted_compacting_at(__VA_ARGS__, KM_SITE)
#endif

/** @endcond */

KM_END_C

#endif
