/** @file
 * The stack allocator: blocks are allocated at the top, and released together by a rollback to a
 * marker.
 *
 * Queries, walks and checks treat a NULL `stack`, as from a failed init, as an empty allocator. */
#ifndef KERNEL_MEM_STACK_H
#define KERNEL_MEM_STACK_H

#include <kernel_mem/internal/bump.h>
#include <kernel_mem/marker.h>

KM_BEGIN_C

/** A stack allocator, from km_stack_init(). Its fields are private. */
typedef struct km_stack {
    /** @privatesection */
    km_bump bump;
} km_stack;

/** The memory, at any address, that suffices for `blocks` blocks whose sizes add up to `bytes`. Add
 * each over-aligned block's alignment to `bytes`. */
#define KM_STACK_BYTES(blocks, bytes) \
    KM_BUMP_BYTES(sizeof(km_stack), KM_BUMP_CAPACITY(blocks, bytes))

#define km_stack_init KM_LINK_NAME(km_stack_init)

/** Initialises an empty stack inside `memory`, which may have any alignment.
 *
 * @return  NULL if `memory` is NULL, too small for one block, or 2 GiB or more.
 * @cost    Constant.
 * @pointer Valid as long as `memory`. It needs no destructor.
 */
km_stack *km_stack_init(void *memory, size_t bytes);

/** Allocates as km_stack_alloc_aligned() does, for a wrapper that passes on its caller's KM_SITE. A
 * debug build records `site`, which must be NULL or outlive the block. */
static inline void *km_stack_alloc_at(km_stack *stack, size_t size, size_t alignment,
                                      const char *site)
{
    return km_bump_alloc(&stack->bump, KM_SIDE_LOW, size, alignment, site);
}

/** Allocates a block from the top.
 *
 * @return  NULL if it does not fit (KM_FULL) or `size` is 0.
 * @cost    Constant, inline.
 * @pointer Valid until a clear, or a rollback to a marker taken before this call.
 */
static inline void *km_stack_alloc(km_stack *stack, size_t size)
{
    return km_bump_alloc(&stack->bump, KM_SIDE_LOW, size, KM_ALIGNMENT, NULL);
}

/** Allocates as km_stack_alloc() does, with its cost and pointer lifetime, at a multiple of
 * `alignment`. That must be a power of two (KM_BAD_ALIGNMENT). */
static inline void *km_stack_alloc_aligned(km_stack *stack, size_t size, size_t alignment)
{
    return km_stack_alloc_at(stack, size, alignment, NULL);
}

/** @cond PRIVATE */
#if KM_DEBUG
#define km_stack_alloc(stack, size) km_stack_alloc_at(stack, size, KM_ALIGNMENT, KM_SITE)
#define km_stack_alloc_aligned(stack, size, alignment) \
    km_stack_alloc_at(stack, size, alignment, KM_SITE)
#endif
/** @endcond */

/** Returns a marker for the current top. Constant cost. The marker is valid for any number of
 * rollbacks, until the stack is rolled back or cleared to below it. */
km_marker km_stack_mark(km_stack *stack);

/** Releases every block allocated since `marker` was taken.
 *
 * @return  KM_BAD_MARKER if `marker` is above the top or from another stack. A release build
 *          accepts a stale marker once the stack has grown past it again. A debug build rejects one
 *          that now lies inside a block, and returns KM_OVERRUN or KM_CORRUPT if one of the blocks
 *          has a corrupt guard or header.
 * @cost    Constant. A debug build poisons the blocks, unlocked.
 */
km_status km_stack_rollback(km_stack *stack, km_marker marker);

/** Releases every block, with the status and cost of a km_stack_rollback() to the bottom. */
km_status km_stack_clear(km_stack *stack);

/** Returns the size of the largest km_stack_alloc() that succeeds now. Constant cost. */
size_t km_stack_largest_free(const km_stack *stack);

/** Returns the usage and high-water mark. Constant cost. */
km_stats km_stack_stats(const km_stack *stack);

/** Reports the blocks and the free space, in address order. Only a debug build records block
 * boundaries; other builds report all allocated bytes as one block. No block may be released or
 * resized during the walk.
 *
 * @cost    Linear in the blocks reported; `visit` runs unlocked.
 */
void km_stack_walk(const km_stack *stack, km_visitor *visit, void *context);

/** Returns KM_CORRUPT if the stack's metadata is corrupt, or KM_OVERRUN if a block's guard bytes
 * are. It has the cost and the restriction of a walk. */
km_status km_stack_check(const km_stack *stack);

/** Returns the stack as a parent for pools and containers. The top block is released by a free and
 * can be resized in place, unless a marker was taken above it; any other block is released by the
 * next rollback below it. Constant cost. The result is valid as long as `stack`. */
km_allocator km_stack_allocator(km_stack *stack);

/** Returns the base of `stack`, for the misuse hook, the lock and the last failure. Constant cost.
 * The pointer is valid as long as `stack`. */
static inline km_base *km_stack_base(km_stack *stack)
{
    return (km_base *)stack;
}

KM_END_C

#endif
