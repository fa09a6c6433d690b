/** @file
 * One interface over any non-moving allocator. Pools, containers and adapters take it as their
 * parent allocator; km_heap_allocator(), km_stack_allocator() and similar calls create one. */
#ifndef KERNEL_MEM_ALLOCATOR_H
#define KERNEL_MEM_ALLOCATOR_H

#include <kernel_mem/status.h>

KM_BEGIN_C

/** The functions that an allocator supplies. `alignment` is a power of two. The `size` of a free
 * and the `old_size` of a resize are the size that was last requested for `block`. */
typedef struct km_allocator_calls {
    /** Implements km_allocator_alloc(). */
    void *(*alloc)(void *self, size_t size, size_t alignment);
    /** Implements km_allocator_free(); `block` is never NULL. */
    km_status (*free)(void *self, void *block, size_t size);
    /** Implements km_allocator_resize(). It may be NULL. */
    void *(*resize)(void *self, void *block, size_t old_size, size_t new_size, size_t alignment);
} km_allocator_calls;

/** A reference to an allocator of any kind. It is passed and stored by value, and is valid for as
 * long as the underlying allocator. */
typedef struct km_allocator {
    const km_allocator_calls *calls; /**< The implementation; NULL for no allocator. */
    void *self;                      /**< The first argument of each of `calls`. */
} km_allocator;

/** Allocates `size` bytes from the underlying allocator.
 *
 * @return  NULL if the request does not fit, if `size` is 0, or if `allocator` is all zero.
 * @cost    The underlying allocator's, and an indirect call.
 * @pointer Valid for as long as any block of the underlying allocator.
 */
static inline void *km_allocator_alloc(km_allocator allocator, size_t size, size_t alignment)
{
    return allocator.calls ? allocator.calls->alloc(allocator.self, size, alignment) : NULL;
}

/** Frees `block`; `size` is the size that was last requested for it. A NULL `block` is KM_OK. An
 * allocator that frees in bulk, such as a stack, may retain the bytes until then.
 *
 * @cost    The underlying allocator's, and an indirect call.
 */
static inline km_status km_allocator_free(km_allocator allocator, void *block, size_t size)
{
    return block ? allocator.calls->free(allocator.self, block, size) : KM_OK;
}

/** Resizes `block` from `old_size` to `new_size` bytes in place: it uses only the block's own
 * bytes and the free bytes adjacent to them. It preserves the leading bytes, and the `alignment`
 * that the block was allocated with.
 *
 * @return  The block's address, which differs from `block` if its start had to move. NULL if the
 *          allocator cannot resize it in place, if `block` is NULL or if `new_size` is 0. The block
 *          is then unchanged and no failure is counted: allocate, copy and free instead.
 * @cost    The underlying allocator's, and an indirect call; linear if the start moves.
 * @pointer On success, the result replaces `block`.
 */
static inline void *km_allocator_resize(km_allocator allocator, void *block, size_t old_size,
                                        size_t new_size, size_t alignment)
{
    if (!block || new_size == 0 || !allocator.calls->resize)
        return NULL;
    return allocator.calls->resize(allocator.self, block, old_size, new_size, alignment);
}

KM_END_C

#endif
