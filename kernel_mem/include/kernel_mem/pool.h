/** @file
 * The pool allocator: fixed-size blocks in constant time. Blocks have no header; a bitmap records
 * which are free.
 *
 *     +---------+--------+---------+---------+---------+-- - - - --+
 *     | km_pool | bitmap | block 0 | block 1 | block 2 | untouched |
 *     +---------+--------+---------+---------+---------+-- - - - --+
 *
 * Freed blocks form a LIFO free list, linked through their first word. When it is empty, untouched
 * blocks are allocated in address order, so init and clear access neither blocks nor bitmap.
 *
 * Queries, walks and checks treat a NULL `pool`, as from a failed init, as an empty allocator. */
#ifndef KERNEL_MEM_POOL_H
#define KERNEL_MEM_POOL_H

#include <kernel_mem/allocator.h>
#include <kernel_mem/base.h>
#include <kernel_mem/internal/pool_inline.h>

KM_BEGIN_C

/** The options of km_pool_init(). All zero, or NULL, means the defaults. */
typedef struct km_pool_options {
    size_t alignment;    /**< A power of two. The default is KM_ALIGNMENT; the minimum is 4. */
    bool is_zeroed;      /**< Blocks are zero-filled on allocation. */
    km_allocator parent; /**< If set, a full pool allocates another chunk of blocks from it. */
    size_t chunk_blocks; /**< Blocks in such a chunk. The default is as many as in `memory`. */
} km_pool_options;

/** A pool, from km_pool_init(). Its fields are private. */
typedef struct km_pool km_pool;

/** The maximum size of a pool's `memory`, and of each chunk. */
#define KM_POOL_MAX_BYTES ((size_t)INT32_MAX)

/** The maximum number of blocks in a pool's `memory`, and in each chunk. */
#define KM_POOL_MAX_BLOCKS (((size_t)1 << 24) - 1)

/** The maximum block size, and the maximum alignment. */
#define KM_POOL_MAX_BLOCK_SIZE ((size_t)256 << 20)

/** The memory, at any address, that suffices for `blocks` blocks of `size` bytes with that
 * alignment. */
#define KM_POOL_BYTES_ALIGNED(blocks, size, alignment) \
    (KM_ALIGNMENT + sizeof(km_pool) +                  \
     KM_POOL_RUN_BYTES(blocks, KM_POOL_STRIDE(size, alignment), alignment))

/** KM_POOL_BYTES_ALIGNED() for the default alignment. */
#define KM_POOL_BYTES(blocks, size) KM_POOL_BYTES_ALIGNED(blocks, size, KM_ALIGNMENT)

#define km_pool_init KM_LINK_NAME(km_pool_init)

/** Initialises a pool of as many blocks of `block_size` bytes as fit in `memory`.
 *
 * @return  NULL if `memory` is NULL; if it holds no block and `options` sets no chunk size; if
 *          `block_size` is 0 or the alignment is not a power of two; or above a KM_POOL_MAX_ limit.
 * @cost    Constant: no block is touched.
 * @pointer Valid as long as `memory`. The options are copied.
 */
km_pool *km_pool_init(void *memory, size_t bytes, size_t block_size,
                      const km_pool_options *options);

/** @name Blocks
 * @{ */

/** Allocates as km_pool_alloc() does, for a wrapper that passes on its caller's KM_SITE. A debug
 * build records `site`, which must be NULL or outlive the block. */
KM_INLINE void *km_pool_alloc_at(km_pool *pool, const char *site)
{
    if (KM_POOL_HAS_FAST_PATH) {
        const uintptr_t lock_state = km_base_acquire_lock(&pool->base);
        if (KM_LIKELY(pool->primary.next_index < pool->primary.fast_path_limit)) {
            void *block = km_pool_run_alloc(&pool->primary);
            km_base_release_lock(&pool->base, lock_state);
            return block;
        }
        km_base_release_lock(&pool->base, lock_state);
    }
    return KM_WITH_INLINE_SITE(pool, km_pool_alloc_slow_path(pool, site));
}

/** Allocates a block: the most recently freed one, if the free list is not empty.
 *
 * @return  NULL if the pool is full and cannot grow (KM_FULL), or if it detects a write to a freed
 *          block (KM_CORRUPT).
 * @cost    Constant, inline; plus zeroing, or one call to the parent, if the options require them.
 * @pointer Valid until it is freed, or the pool is cleared or destroyed.
 */
static inline void *km_pool_alloc(km_pool *pool)
{
    return km_pool_alloc_at(pool, NULL);
}

/** @cond PRIVATE */
#if KM_DEBUG
#define km_pool_alloc(pool) km_pool_alloc_at(pool, KM_SITE)
#endif
/** @endcond */

/** Allocates as km_pool_alloc_at() does, for a caller that has a size and an alignment of its own.
 * It is misuse (KM_BAD_ARGUMENT, KM_BAD_ALIGNMENT) if a block does not satisfy them. */
static inline void *km_pool_alloc_fitting(km_pool *pool, size_t size, size_t alignment,
                                          const char *site)
{
    if (KM_UNLIKELY(!km_is_power_of_two(alignment) || alignment > pool->alignment))
        km_base_report_failure(&pool->base, KM_BAD_ALIGNMENT, alignment);
    else if (KM_UNLIKELY(size == 0 || size > pool->block_size))
        km_base_report_failure(&pool->base, size == 0 ? KM_ZERO_SIZE : KM_BAD_ARGUMENT, size);
    else
        return km_pool_alloc_at(pool, site);
    return NULL;
}

/** Frees `block`. NULL is KM_OK.
 *
 * @return  KM_DOUBLE_FREE if it is not live, KM_FOREIGN_POINTER if it is not the start of one of
 *          this pool's blocks, and in a debug build KM_OVERRUN if its guard bytes are corrupt.
 * @cost    Constant, inline, for a block in the `memory` given to km_pool_init(); otherwise a
 *          search that is logarithmic in the number of chunks, and at most two steps per address
 *          bit.
 */
static inline km_status km_pool_free(km_pool *pool, void *block)
{
    if (KM_POOL_HAS_FAST_PATH) {
        const uintptr_t lock_state = km_base_acquire_lock(&pool->base);
        const bool is_freed =
            km_pool_run_free(&pool->primary, km_pool_run_get_index(&pool->primary, block), block);
        km_base_release_lock(&pool->base, lock_state);
        if (KM_LIKELY(is_freed))
            return KM_OK;
    }
    return km_pool_free_slow_path(pool, block);
}

/** Returns whether `block` is a live block of `pool`. It accepts any pointer, at the cost of
 * km_pool_free(). */
bool km_pool_is_live(const km_pool *pool, const void *block);

/** Called with each live block. */
typedef void km_pool_visitor(void *block, void *context);

/** Calls `visit` for every live block. It may free any block, which is then not visited, and may
 * allocate; new blocks may or may not be visited.
 *
 * @cost    Linear in the live blocks, plus one step per 8 blocks ever used; `visit` runs unlocked.
 */
void km_pool_visit(km_pool *pool, km_pool_visitor *visit, void *context);

/** Releases every block at once. The pool keeps its chunks.
 *
 * @return  KM_OK; but a debug build returns KM_OVERRUN, and releases nothing, if a block's guard
 *          bytes are corrupt.
 * @cost    Constant for each chunk. A debug build poisons the blocks, unlocked.
 */
km_status km_pool_clear(km_pool *pool);

/** Clears the pool and returns every chunk to the parent, newest first. An empty pool remains in
 * `memory`, which may be reused or discarded. No other context may use it during the call.
 *
 * @return  As km_pool_clear(), or the parent's error, in which case the older chunks are kept.
 * @cost    One call to the parent for each chunk.
 */
km_status km_pool_destroy(km_pool *pool);

/** @} */

/** @name Statistics: constant cost, and 0 for a NULL pool
 * @{ */

/** Returns the number of live blocks. */
size_t km_pool_count(const km_pool *pool);

/** Returns the number of blocks, live or free, that `pool` has without growing further. */
size_t km_pool_capacity(const km_pool *pool);

/** Returns how many times `pool` was full and allocated a chunk from its parent. */
size_t km_pool_overflows(const km_pool *pool);

/** Returns the usage and high-water mark, in bytes. The total includes the chunks. */
km_stats km_pool_stats(const km_pool *pool);

/** @} */

/** @name Calls common to all allocators
 * @{ */

/** Reports each live block and each range of free blocks: first in the pool's initial memory, then
 * in each chunk. Cost: linear in the blocks ever used; `visit` runs unlocked. */
void km_pool_walk(const km_pool *pool, km_visitor *visit, void *context);

/** Returns KM_CORRUPT if the pool's metadata or free list is corrupt, or KM_OVERRUN if a block's
 * guard bytes are. Cost: linear in the blocks ever used. Unlike the other calls, it holds the lock
 * throughout. */
km_status km_pool_check(const km_pool *pool);

/** Returns the pool as a parent, which allocates as km_pool_alloc_fitting() does. A block can be
 * resized in place up to the block size. Constant cost. The result is valid as long as `pool`. */
km_allocator km_pool_allocator(km_pool *pool);

/** Returns the base of `pool`, for the misuse hook, the lock and the last failure. Constant cost.
 * The pointer is valid as long as `pool`. */
static inline km_base *km_pool_base(km_pool *pool)
{
    return (km_base *)pool;
}

/** @} */

KM_END_C

#endif
