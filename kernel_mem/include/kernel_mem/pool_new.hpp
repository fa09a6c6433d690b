/** @file
 * Gives a C++ class its operator new and delete from a pool, in one line:
 *
 *     struct Bullet {
 *         KM_POOL_NEW_DELETE(bullet_pool)
 *         ...
 *     };
 */
#ifndef KERNEL_MEM_POOL_NEW_HPP
#define KERNEL_MEM_POOL_NEW_HPP

#include <kernel_mem/pool.h>
#include <new>

/** Declares the class's operators; use it in a public section. `pool` is any expression that yields
 * the km_pool *, and is evaluated at each new and delete. If that pool's options lower its
 * alignment, it must still have the class's: plain `new` does not receive the alignment.
 *
 * @return  `new` returns nullptr, and runs no constructor, if the pool is full. It does the same,
 *          and reports misuse, for a class (such as a derived one) that is larger than a block, or
 *          over-aligned beyond the pool. `new[]` does not compile.
 * @cost    The pool's.
 * @pointer Valid until `delete`. Clearing the pool runs no destructors.
 */
#define KM_POOL_NEW_DELETE(pool)                                              \
    static void *operator new(size_t size) noexcept                           \
    {                                                                         \
        return km_pool_alloc_fitting(pool, size, 1, KM_SITE);                 \
    }                                                                         \
    static void *operator new(size_t size, const std::nothrow_t &) noexcept   \
    {                                                                         \
        return operator new(size);                                            \
    }                                                                         \
    static void *operator new(size_t, void *address) noexcept                 \
    {                                                                         \
        return address;                                                       \
    }                                                                         \
    static void operator delete(void *block) noexcept                         \
    {                                                                         \
        km_pool_free(pool, block);                                            \
    }                                                                         \
    static void operator delete(void *block, const std::nothrow_t &) noexcept \
    {                                                                         \
        operator delete(block);                                               \
    }                                                                         \
    static void operator delete(void *, void *) noexcept {}                   \
    KM_POOL_ALIGNED_NEW_DELETE_(pool)                                         \
    static void *operator new[](size_t) = delete;

#ifdef __cpp_aligned_new
#define KM_POOL_ALIGNED_NEW_DELETE_(pool)                                                       \
    static void *operator new(size_t size, std::align_val_t alignment) noexcept                 \
    {                                                                                           \
        return km_pool_alloc_fitting(pool, size, static_cast<size_t>(alignment), KM_SITE);      \
    }                                                                                           \
    static void *operator new(size_t size, std::align_val_t alignment,                          \
                              const std::nothrow_t &) noexcept                                  \
    {                                                                                           \
        return operator new(size, alignment);                                                   \
    }                                                                                           \
    static void operator delete(void *block, std::align_val_t) noexcept                         \
    {                                                                                           \
        operator delete(block);                                                                 \
    }                                                                                           \
    static void operator delete(void *block, std::align_val_t, const std::nothrow_t &) noexcept \
    {                                                                                           \
        operator delete(block);                                                                 \
    }
#else
#define KM_POOL_ALIGNED_NEW_DELETE_(pool)
#endif

#endif
