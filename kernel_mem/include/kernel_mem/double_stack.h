/** @file
 * The double-ended stack allocator: two stacks that grow towards each other in one buffer, and fail
 * only when their tops meet. Each side behaves as the stack of stack.h does.
 *
 * Queries, walks and checks treat a NULL `stack`, as from a failed init, as an empty allocator. */
#ifndef KERNEL_MEM_DOUBLE_STACK_H
#define KERNEL_MEM_DOUBLE_STACK_H

#include <kernel_mem/internal/bump.h>
#include <kernel_mem/marker.h>

KM_BEGIN_C

/** A double-ended stack, from km_double_stack_init(). Its fields are private. */
typedef struct km_double_stack {
    /** @privatesection */
    km_bump bump;
} km_double_stack;

/** The memory, at any address, that suffices for `blocks` blocks whose sizes add up to `bytes`, on
 * either side. Add each over-aligned block's alignment to `bytes`. */
#define KM_DOUBLE_STACK_BYTES(blocks, bytes) \
    KM_BUMP_BYTES(sizeof(km_double_stack), KM_BUMP_CAPACITY(blocks, bytes))

#define km_double_stack_init KM_LINK_NAME(km_double_stack_init)

/** Initialises two empty stacks inside `memory`, which may have any alignment.
 *
 * @return  NULL if `memory` is NULL, too small for one block, or 2 GiB or more.
 * @cost    Constant.
 * @pointer Valid as long as `memory`. It needs no destructor.
 */
km_double_stack *km_double_stack_init(void *memory, size_t bytes);

/** Allocates as km_double_stack_alloc_aligned() does, for a wrapper that passes on its caller's
 * KM_SITE. A debug build records `site`, which must be NULL or outlive the block. */
KM_INLINE void *km_double_stack_alloc_at(km_double_stack *stack, km_side side, size_t size,
                                         size_t alignment, const char *site)
{
    return km_bump_alloc(&stack->bump, side, size, alignment, site);
}

/** Allocates a block from the top of one side.
 *
 * @return  NULL if the sides would overlap (KM_FULL) or `size` is 0.
 * @cost    Constant, inline.
 * @pointer Valid until that side is cleared, or rolled back to a marker taken before this call.
 */
static inline void *km_double_stack_alloc(km_double_stack *stack, km_side side, size_t size)
{
    return km_double_stack_alloc_at(stack, side, size, KM_ALIGNMENT, NULL);
}

/** Allocates as km_double_stack_alloc() does, with its cost and pointer lifetime, at a multiple of
 * `alignment`. That must be a power of two (KM_BAD_ALIGNMENT). */
static inline void *km_double_stack_alloc_aligned(km_double_stack *stack, km_side side, size_t size,
                                                  size_t alignment)
{
    return km_double_stack_alloc_at(stack, side, size, alignment, NULL);
}

/** @cond PRIVATE */
#if KM_DEBUG
#define km_double_stack_alloc(stack, side, size) \
    km_double_stack_alloc_at(stack, side, size, KM_ALIGNMENT, KM_SITE)
#define km_double_stack_alloc_aligned(stack, side, size, alignment) \
    km_double_stack_alloc_at(stack, side, size, alignment, KM_SITE)
#endif
/** @endcond */

/** Returns a marker for the current top of `side`. Constant cost. The marker is valid until that
 * side is rolled back or cleared to below it. */
km_marker km_double_stack_mark(km_double_stack *stack, km_side side);

/** Releases every block allocated on `side` since `marker` was taken.
 *
 * @return  As km_stack_rollback(); the other side's markers are rejected too.
 * @cost    Constant. A debug build poisons the blocks, unlocked.
 */
km_status km_double_stack_rollback(km_double_stack *stack, km_side side, km_marker marker);

/** Releases every block of `side`, with the status and cost of a km_double_stack_rollback() to its
 * bottom. */
km_status km_double_stack_clear(km_double_stack *stack, km_side side);

/** Returns the size of the largest km_double_stack_alloc() that succeeds now, on either side.
 * Constant cost. */
size_t km_double_stack_largest_free(const km_double_stack *stack);

/** Returns the usage and high-water mark of the two sides together. Constant cost. */
km_stats km_double_stack_stats(const km_double_stack *stack);

/** Reports the low side, the free space and the high side, as km_stack_walk() does. */
void km_double_stack_walk(const km_double_stack *stack, km_visitor *visit, void *context);

/** Checks both sides, as km_stack_check() does. */
km_status km_double_stack_check(const km_double_stack *stack);

/** Returns `side` as a parent for pools and containers; see km_stack_allocator(). A resize on the
 * high side moves the payload, unlocked, and returns the new address. Constant cost. The result is
 * valid as long as `stack`. */
km_allocator km_double_stack_allocator(km_double_stack *stack, km_side side);

/** Returns the base of `stack`, for the misuse hook, the lock and the last failure, which the sides
 * share. Constant cost. The pointer is valid as long as `stack`. */
static inline km_base *km_double_stack_base(km_double_stack *stack)
{
    return (km_base *)stack;
}

KM_END_C

#endif
