/** @file
 * Standard-library allocators over kernel_mem's, for std::vector, std::map, std::allocate_shared
 * and the rest. C++11 or later. */
#ifndef KERNEL_MEM_STD_ALLOCATOR_HPP
#define KERNEL_MEM_STD_ALLOCATOR_HPP

#include <cstddef>
#include <cstdlib>
#include <kernel_mem/allocator.h>
#include <kernel_mem/heap.h>
#include <new>
#include <type_traits>

namespace km
{

namespace detail
{

[[noreturn]] KM_NOINLINE inline void fail_allocation()
{
#if defined(__cpp_exceptions)
    throw std::bad_alloc();
#else
    std::abort();
#endif
}

} // namespace detail

/** Allocates a container's memory from a km_allocator or, without the indirect call, a km_heap.
 *
 * The source goes with the contents when containers are moved or swapped, and must outlive them.
 * When it is exhausted, allocate() throws std::bad_alloc, or aborts in a build without exceptions.
 * @cost    The source's.
 */
template <class T, class Source = km_allocator>
class std_allocator
{
public:
    /** The type of the elements. */
    using value_type = T;
    /** The source moves with a container's contents. */
    using propagate_on_container_move_assignment = std::true_type;
    /** The source is swapped with a container's contents. */
    using propagate_on_container_swap = std::true_type;

    /** Allocates from `source`. */
    std_allocator(Source source) noexcept : source_(source) {}

    /** Allocates from the source of `other`. */
    template <class Other>
    std_allocator(const std_allocator<Other, Source> &other) noexcept : source_(other.source())
    {
    }

    /** Returns uninitialised memory for `count` elements, valid until it is deallocated. */
    T *allocate(std::size_t count)
    {
        void *block =
            count <= SIZE_MAX / sizeof(T) ? allocate_block(source_, get_size(count)) : nullptr;
        if (KM_UNLIKELY(!block))
            detail::fail_allocation();
        return static_cast<T *>(block);
    }

    /** Frees `block`, which allocate() returned for the same `count`. */
    void deallocate(T *block, std::size_t count) noexcept
    {
        free_block(source_, block, get_size(count));
    }

    /** Returns the source. */
    Source source() const noexcept { return source_; }

    /** Returns whether both allocators have the same source. */
    template <class Other>
    bool operator==(const std_allocator<Other, Source> &other) const noexcept
    {
        return is_same_source(source_, other.source());
    }

    /** Returns whether the allocators have different sources. */
    template <class Other>
    bool operator!=(const std_allocator<Other, Source> &other) const noexcept
    {
        return !(*this == other);
    }

private:
    static std::size_t get_size(std::size_t count) { return (count ? count : 1) * sizeof(T); }

    static void *allocate_block(km_allocator source, std::size_t size)
    {
        return km_allocator_alloc(source, size, alignof(T));
    }

    static void *allocate_block(km_heap *source, std::size_t size)
    {
        return alignof(T) > KM_ALIGNMENT ? km_heap_alloc_aligned(source, size, alignof(T))
                                         : km_heap_alloc(source, size);
    }

    // Misuse reaches the source's hook.
    static void free_block(km_allocator source, void *block, std::size_t size)
    {
        (void)km_allocator_free(source, block, size);
    }

    static void free_block(km_heap *source, void *block, std::size_t)
    {
        (void)km_heap_free(source, block);
    }

    static bool is_same_source(km_allocator a, km_allocator b)
    {
        return a.self == b.self && a.calls == b.calls;
    }

    static bool is_same_source(const km_heap *a, const km_heap *b) { return a == b; }

    Source source_;
};

/** A std_allocator that calls a km_heap directly. */
template <class T>
using heap_allocator = std_allocator<T, km_heap *>;

} // namespace km

#endif
