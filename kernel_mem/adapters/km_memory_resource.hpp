/** @file
 * Polymorphic memory resources (`std::pmr::memory_resource`) over the heap, the stack, the frame
 * allocator and the pool, for the `std::pmr` containers. C++17 or later; RTTI is not needed.
 *
 * All four follow these rules:
 * - A resource does not own its allocator, which must not be NULL and must outlive it. The resource
 *   must outlive the containers that use it, and compares equal only to itself.
 * - A request that cannot be served throws `std::bad_alloc` and changes no block. In a build
 *   without exceptions it calls `std::abort()`.
 * - A request for 0 bytes gets a unique block of 1 byte.
 * - Blocks may be deallocated in any order. Misuse reaches the allocator's hook.
 * - A resource is as thread-safe as its allocator: it has no mutable state. */
#ifndef KERNEL_MEM_MEMORY_RESOURCE_HPP
#define KERNEL_MEM_MEMORY_RESOURCE_HPP

#include "km_std_allocator.hpp"
#include <cstddef>
#include <kernel_mem/frame.h>
#include <kernel_mem/heap.h>
#include <kernel_mem/pool.h>
#include <kernel_mem/stack.h>
#include <memory_resource>

namespace km
{

namespace detail
{

/* A copy would compare unequal to its original, so resources cannot be copied. */
class unique_resource : public std::pmr::memory_resource
{
public:
    unique_resource() = default;
    unique_resource(const unique_resource &) = delete;
    unique_resource &operator=(const unique_resource &) = delete;

protected:
    static std::size_t get_nonzero_size(std::size_t size) { return size ? size : 1; }

    static void *require_block(void *block)
    {
        if (KM_UNLIKELY(!block))
            fail_allocation();
        return block;
    }

private:
    bool do_is_equal(const memory_resource &other) const noexcept final { return this == &other; }
};

/* Allocation for the stack and the frame allocator. */
class bump_resource : public unique_resource
{
protected:
    explicit bump_resource(km_bump *bump) noexcept : bump_(bump) {}

    km_bump *get_bump() const { return bump_; }

private:
    /* The fast path has a constant alignment, and no null result to test. */
    void *do_allocate(std::size_t size, std::size_t alignment) final
    {
        km_bump *const bump = bump_;
        if (KM_LIKELY(alignment <= KM_ALIGNMENT)) {
            char *block = nullptr;
            const uintptr_t lock_state = km_base_acquire_lock(&bump->base);
            const bool is_allocated =
                km_bump_try_alloc(bump, KM_SIDE_LOW, size, KM_ALIGNMENT, KM_SITE, &block);
            km_base_release_lock(&bump->base, lock_state);
            if (KM_LIKELY(is_allocated))
                return KM_WITH_SITE(bump, block);
            alignment = KM_ALIGNMENT;
        }
        return allocate_slow_path(bump, size, alignment);
    }

    KM_NOINLINE static void *allocate_slow_path(km_bump *bump, std::size_t size,
                                                std::size_t alignment)
    {
        return require_block(
            km_bump_alloc(bump, KM_SIDE_LOW, get_nonzero_size(size), alignment, KM_SITE));
    }

    km_bump *bump_;
};

} // namespace detail

/** A general-purpose resource over a km_heap. It serves any size and any alignment.
 *
 * @cost    That of km_heap_alloc(), km_heap_alloc_aligned() or km_heap_free().
 * @pointer Valid until it is deallocated, or the heap is cleared.
 */
class heap_resource final : public detail::unique_resource
{
public:
    /** Allocates from `heap`. */
    explicit heap_resource(km_heap *heap) noexcept : heap_(heap) {}

private:
    void *do_allocate(std::size_t size, std::size_t alignment) override
    {
        if (KM_UNLIKELY(size == 0 || alignment > KM_ALIGNMENT))
            return allocate_slow_path(size, alignment);
        return require_block(km_heap_alloc(heap_, size));
    }

    KM_NOINLINE void *allocate_slow_path(std::size_t size, std::size_t alignment)
    {
        return require_block(km_heap_alloc_aligned(heap_, get_nonzero_size(size), alignment));
    }

    void do_deallocate(void *block, std::size_t, std::size_t) override
    {
        (void)km_heap_free(heap_, block);
    }

    km_heap *heap_;
};

/** A resource over a km_stack. It serves any size and any alignment.
 *
 * Deallocation releases the top block, unless a marker was taken above it. Any other block stays
 * allocated until a rollback to below it. Destroy a container before its blocks are rolled back.
 *
 * @cost    Constant.
 * @pointer Valid until it is deallocated, rolled back or cleared.
 */
class stack_resource final : public detail::bump_resource
{
public:
    /** Allocates from `stack`. */
    explicit stack_resource(km_stack *stack) noexcept
        : bump_resource(&stack->bump), free_block_(km_stack_allocator(stack).calls->free)
    {
    }

private:
    void do_deallocate(void *block, std::size_t size, std::size_t) override
    {
        (void)free_block_(get_bump(), block, get_nonzero_size(size));
    }

    km_status (*free_block_)(void *stack, void *block, std::size_t size);
};

/** A resource over a km_frame. It serves any size and any alignment.
 *
 * Deallocation does nothing: each block is released with its frame. Destroy a container before
 * then, since its destructor may read its blocks.
 *
 * @cost    Constant.
 * @pointer Valid for as long as a block from km_frame_alloc().
 */
class frame_resource final : public detail::bump_resource
{
public:
    /** Allocates from the current buffer of `frame`. */
    explicit frame_resource(km_frame *frame) noexcept : bump_resource(&frame->bump) {}

private:
    void do_deallocate(void *, std::size_t, std::size_t) override {}
};

/** A resource over a km_pool, for the nodes of lists, sets and maps.
 *
 * A request that exceeds the pool's block size or alignment, such as a hash table's bucket array,
 * goes to the upstream resource. Any other request fails if the pool is full and cannot grow.
 *
 * @cost    That of km_pool_alloc() or km_pool_free(), or the upstream resource's.
 * @pointer Valid until it is deallocated, or the pool is cleared or destroyed.
 */
class pool_resource final : public detail::unique_resource
{
public:
    /** Allocates from `pool`. `upstream` must outlive this resource; if it is null, the requests
     * that would go to it fail. */
    explicit pool_resource(km_pool *pool, std::pmr::memory_resource *upstream = nullptr) noexcept
        : block_size_(pool->block_size), alignment_(pool->alignment), pool_(pool),
          upstream_(upstream)
    {
    }

private:
    bool fits_block(std::size_t size, std::size_t alignment) const
    {
        return KM_LIKELY(size <= block_size_) && KM_LIKELY(alignment <= alignment_);
    }

    void *do_allocate(std::size_t size, std::size_t alignment) override
    {
        if (!fits_block(size, alignment))
            return allocate_upstream(size, alignment);
        return require_block(km_pool_alloc(pool_));
    }

    KM_NOINLINE void *allocate_upstream(std::size_t size, std::size_t alignment)
    {
        return require_block(upstream_ ? upstream_->allocate(size, alignment) : nullptr);
    }

    void do_deallocate(void *block, std::size_t size, std::size_t alignment) override
    {
        if (KM_UNLIKELY(upstream_) && !fits_block(size, alignment))
            upstream_->deallocate(block, size, alignment);
        else
            (void)km_pool_free(pool_, block);
    }

    std::size_t block_size_, alignment_;
    km_pool *pool_;
    std::pmr::memory_resource *upstream_;
};

} // namespace km

#endif
