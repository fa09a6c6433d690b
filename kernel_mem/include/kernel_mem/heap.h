/** @file
 * A malloc with a time bound: blocks never move, so it serves code that needs plain pointers.
 * docs/heap.md shows its use, and docs/design.md its algorithms. */
#ifndef KERNEL_MEM_HEAP_H
#define KERNEL_MEM_HEAP_H

#include <kernel_mem/allocator.h>
#include <kernel_mem/internal/heap_inline.h>

KM_BEGIN_C

/** The minimum size of a bank of memory. */
#define KM_HEAP_MIN_BYTES ((size_t)(KM_ALIGNMENT < 64 ? 256 : 448))

/** The maximum size of a bank of memory. */
#define KM_HEAP_MAX_BYTES ((size_t)256 << 20)

/** The maximum number of banks in one heap. */
#define KM_HEAP_MAX_BANKS 8

/** The bytes that one block of `size` bytes, at the default alignment, occupies with its header. */
#define KM_HEAP_BLOCK_BYTES(size) KM_ROUND_UP((size) + 4 + KM_GUARD_BYTES, KM_ALIGNMENT)

/** Memory, at any address, in which a new heap holds `count` blocks of `size` bytes at once. For
 * mixed sizes, add up one for each. Fragmentation from freeing needs more: `make fit` finds how
 * much. */
#define KM_HEAP_BYTES(count, size) KM_HEAP_BYTES_((size_t)(count) * KM_HEAP_BLOCK_BYTES(size), size)
#define KM_HEAP_BYTES_(blocks, size)   \
    ((blocks) + 256 + (blocks) / 128 + \
     ((blocks) < 1200    ? 32          \
      : (blocks) < 12000 ? 96          \
                         : 512) *      \
         sizeof(void *) +              \
     ((blocks) >= 12000 && (size) <= 528 ? (blocks) / 4 : 0))

/** Memory, at any address, in which no plain request fails in any order of calls, if the library is
 * built with KM_HEAP_CACHE=0. At most `count` blocks, of `total_size` requested bytes together and
 * `max_size` each, are allocated at once; a realloc counts as two. docs/design.md has the proof. */
#define KM_HEAP_WORST_CASE_BYTES(count, total_size, max_size) \
    ((size_t)(total_size) + 64 + 128 * sizeof(void *) +       \
     (size_t)(count) *                                        \
         (4 + KM_GUARD_BYTES + KM_ALIGNMENT + KM_HEAP_BLOCK_BYTES(max_size) / 4 * 5))

/** What a bank of memory is good for. The bits from KM_MEMORY_USER to 1 << 15 are the program's. */
enum {
    KM_MEMORY_ANY = 0,       /**< No attribute. */
    KM_MEMORY_FAST = 1 << 0, /**< Low-latency memory, such as tightly coupled RAM. */
    KM_MEMORY_DMA = 1 << 1,  /**< A block asked for with this owns whole cache lines. */
    KM_MEMORY_USER = 1 << 2  /**< The first bit that the program defines. */
};

/** Describes a bank. All zero, or NULL, means ordinary memory. */
typedef struct km_heap_options {
    uint16_t attributes; /**< KM_MEMORY_ bits. */
    uint16_t cache_line; /**< A power of two; 0 means 32. DMA blocks use the heap's largest. */
    bool is_reserved;    /**< It serves only requests that name an attribute. */
} km_heap_options;

#define km_heap_init KM_LINK_NAME(km_heap_init)
#define km_heap_init_with KM_LINK_NAME(km_heap_init_with)

/** Makes a heap in `memory`, which may have any alignment and holds the control data too.
 *
 * @return  NULL if `memory` is NULL, or `bytes` is outside KM_HEAP_MIN_BYTES..KM_HEAP_MAX_BYTES.
 * @cost    Constant: it writes only the control data, at the start of `memory`.
 * @pointer Lives as long as `memory`. There is nothing to destroy.
 */
km_heap *km_heap_init(void *memory, size_t bytes);

/** km_heap_init() for memory that has attributes. It also returns NULL if `options` are not valid.
 */
km_heap *km_heap_init_with(void *memory, size_t bytes, const km_heap_options *options);

/** Adds a bank, at any address. Requests try the banks in the order in which they were given, and
 * no block spans two.
 *
 * @return  KM_BAD_ARGUMENT if km_heap_init_with() would refuse it, if it overlaps another bank,
 *          or if the heap has KM_HEAP_MAX_BANKS.
 * @cost    Constant. Each bank adds at most one search to a request.
 * @pointer `memory` must live as long as the heap.
 */
km_status km_heap_add_bank(km_heap *heap, void *memory, size_t bytes,
                           const km_heap_options *options);

/** Allocates `size` bytes, aligned for any type.
 *
 * @return  NULL if `size` is 0 or does not fit. km_base_last_failure() is then KM_ZERO_SIZE,
 *          KM_FULL or KM_FRAGMENTED.
 * @cost    Constant. A request that would otherwise fail first flushes the cache.
 * @pointer Valid until it is freed or reallocated, or the heap is cleared.
 */
void *km_heap_alloc(km_heap *heap, size_t size);

/** As km_heap_alloc(), at a multiple of `alignment`. One that is no power of two is misuse. The
 * block takes 4 bytes more than a plain one, and the padding before it stays free. */
void *km_heap_alloc_aligned(km_heap *heap, size_t size, size_t alignment);

/** As km_heap_alloc_aligned(), but only from a bank that has all of `attributes`; so is any later
 * km_heap_realloc() of the block. It fails with KM_NOT_FOUND if there is no such bank. */
void *km_heap_alloc_in(km_heap *heap, size_t size, size_t alignment, uint16_t attributes);

/** As km_heap_alloc(), for `count` zeroed items; NULL if their total overflows. The zeroing is
 * linear, and holds no lock. */
void *km_heap_calloc(km_heap *heap, size_t count, size_t size);

/** Resizes a block, keeping its contents, alignment and attributes. A NULL `block` is allocated.
 * It stays in place if it shrinks, or if its slot or the free bytes right after it suffice. If
 * no other space is found, it moves down into the free block before it; a slab slot never does.
 *
 * @return  NULL, with the block as it was, if `size` is 0 or does not fit, or on misuse.
 * @cost    Constant in place; else an alloc, a free, and a copy that holds no lock.
 * @pointer On success, use only the result.
 */
void *km_heap_realloc(km_heap *heap, void *block, size_t size);

/** Frees a block. NULL is KM_OK.
 *
 * @return  KM_DOUBLE_FREE, KM_FOREIGN_POINTER or, in a debug build, KM_OVERRUN, with nothing
 *          changed. A misaligned pointer, or one outside the banks, is KM_FOREIGN_POINTER. A double
 *          free is detected even if the payload has been overwritten, but not always once its bytes
 *          are allocated again, nor after a second km_heap_init() of the same memory. An interior
 *          pointer gives either status, unless the 4 bytes before it look like a header: in a
 *          64 KiB heap, at most one random word in 25,000 does.
 * @cost    Constant; a debug build also poisons the block, holding no lock.
 */
km_status km_heap_free(km_heap *heap, void *block);

/** Frees every block. The banks, the hook, the lock and the peak stay.
 * Cost: linear in the number of blocks, with the lock held. */
void km_heap_clear(km_heap *heap);

/** The bytes of a live block that may be used: at least what was asked for. 0 for anything that
 * km_heap_free() would refuse, and for NULL. Cost: constant. */
size_t km_heap_size(const km_heap *heap, const void *block);

/** The largest km_heap_alloc() that succeeds now: so does every smaller one, and no larger one.
 * It does not count a free block that lies deeper in its list than a request searches. 0 for a NULL
 * heap. Cost: constant; it examines the cache, releasing the lock between entries, and changes
 * nothing. */
size_t km_heap_largest_free(const km_heap *heap);

/** The use of all banks together; zeros for a NULL heap. `used` includes the header of each slab
 * that holds an allocated block, 24 bytes on Arm, so a full heap has no free bytes. Free slots
 * count as free, but serve only requests that fit them. Cost: constant. */
km_stats km_heap_stats(const km_heap *heap);

/** The free bytes of the banks that km_heap_alloc_in() would try for `attributes`, in however many
 * pieces. 0 for a NULL heap. Cost: constant. */
size_t km_heap_free_bytes(const km_heap *heap, uint16_t attributes);

/** Starts the high-water mark again from the present use. This also ends memory pressure after a
 * transient spike. Cost: constant. */
void km_heap_reset_peak(km_heap *heap);

/** Reports each allocated and free block, bank by bank in address order. In a debug build the live
 * ones are the leak list. Cost: linear, with the lock held, so `visit` must not call this heap. */
void km_heap_walk(const km_heap *heap, km_visitor *visit, void *context);

/** Checks every block, list and counter, and changes nothing.
 *
 * @return  KM_CORRUPT or, in a debug build, KM_OVERRUN if something is corrupt.
 * @cost    Linear in the number of blocks, with the lock held.
 */
km_status km_heap_check(const km_heap *heap);

/** The heap as a parent for pools and containers. For a NULL heap, every allocation fails.
 * Cost: constant. Lives as long as the heap. */
km_allocator km_heap_allocator(km_heap *heap);

/** Returns the base, for the hook, the lock and the last failure. Cost: none. Lives as long as the
 * heap. */
static inline km_base *km_heap_base(km_heap *heap)
{
    return &heap->base;
}

/** km_heap_alloc_in() for a wrapper that passes on its caller's KM_SITE. A debug build records
 * `site`, which must be NULL or outlive the block. */
void *km_heap_alloc_at(km_heap *heap, size_t size, size_t alignment, uint16_t attributes,
                       const char *site);

/** km_heap_calloc() for a wrapper that passes on its caller's KM_SITE. A debug build records
 * `site`, which must be NULL or outlive the block. */
void *km_heap_calloc_at(km_heap *heap, size_t count, size_t size, const char *site);

/** km_heap_realloc() for a wrapper that passes on its caller's KM_SITE. A debug build records
 * `site`, which must be NULL or outlive the block. */
void *km_heap_realloc_at(km_heap *heap, void *block, size_t size, const char *site);

/** @cond PRIVATE */
#if KM_DEBUG
#define km_heap_alloc(heap, size) km_heap_alloc_at(heap, size, 1, KM_MEMORY_ANY, KM_SITE)
#define km_heap_alloc_aligned(heap, size, alignment) \
    km_heap_alloc_at(heap, size, alignment, KM_MEMORY_ANY, KM_SITE)
#define km_heap_alloc_in(heap, size, alignment, attributes) \
    km_heap_alloc_at(heap, size, alignment, attributes, KM_SITE)
#define km_heap_calloc(heap, count, size) km_heap_calloc_at(heap, count, size, KM_SITE)
#define km_heap_realloc(heap, block, size) km_heap_realloc_at(heap, block, size, KM_SITE)
#elif KM_HEAP_HAS_INLINE_PATHS && KM_PREFERS_SPEED
/* Small blocks are served inline. Write (km_heap_alloc)(heap, size) for a call instead. */
#define km_heap_alloc(heap, size) km_heap_alloc_fast(heap, size)
#define km_heap_free(heap, block) km_heap_free_fast(heap, block)
#endif
/** @endcond */

KM_END_C

#endif
