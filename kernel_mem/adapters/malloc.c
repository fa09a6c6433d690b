/* The malloc family of picolibc, newlib and newlib-nano, on a km_heap. All of it is in this one
 * object, so that the first function to be linked brings the rest and none comes from libc. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): declares the whole family */
#endif
#include "km_malloc.h"
#include <errno.h>
#include <kernel_mem/bytes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/lock.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name):
 * the names in this file are those of libc and of linker scripts. */

/* ---- What differs between the C libraries ----
 *
 * `reent` is newlib's per-thread state, which holds errno. picolibc has none. The references to the
 * lock are strong, since a weak one would not extract it from an archive. */

struct _reent;

/* The running thread's. It is looked up at each use, which is cheaper than keeping it. */
#define CURRENT_REENT NULL

#if defined(_PICOLIBC__) || defined(__PICOLIBC__)
#define IS_NEWLIB 0
#define LIBC_LOCK(reent) ((void)(reent), __LIBC_LOCK())
#define LIBC_UNLOCK(reent) ((void)(reent), __LIBC_UNLOCK())
#define SET_ERRNO(reent, error) ((void)(reent), errno = (error))
#elif defined(_NEWLIB_VERSION)
#define IS_NEWLIB 1
#define RESOLVE_REENT(reent) ((reent) ? (struct _reent *)(reent) : _REENT)
#define LIBC_LOCK(reent) __malloc_lock(RESOLVE_REENT(reent))
#define LIBC_UNLOCK(reent) __malloc_unlock(RESOLVE_REENT(reent))
#define SET_ERRNO(reent, error) (RESOLVE_REENT(reent)->_errno = (error))
#else
#error "This adapter replaces the malloc of picolibc, newlib or newlib-nano"
#endif

enum { PAGE_BYTES = 4096 };

/* NULL until the first call. */
static km_heap *malloc_heap;

/* ---- Fatal errors ---- */

KM_WEAK void km_malloc_stop(const char *message)
{
#if IS_NEWLIB
    for (; *message; message++) /* its stdio would allocate */
        (void)write(STDERR_FILENO, message, 1);
#else
    (void)fputs(message, stderr);
#endif
    abort();
}

static char *append_text(char *end, const char *text)
{
    while (*text)
        *end++ = *text++;
    return end;
}

/* Formats without printf, so that a program that does not use printf does not link it. */
static void report_misuse(km_status status, uintptr_t address, void *context)
{
    (void)context;
    char message[96];
    char *end = append_text(message, "malloc: ");
    end = append_text(append_text(end, km_status_text(status)), " at 0x");
    for (int shift = 8 * sizeof address - 4; shift >= 0; shift -= 4)
        *end++ = "0123456789abcdef"[address >> shift & 15];
    *append_text(end, "\n") = '\0';
    KM_ASSERT(end + 2 <= message + sizeof message);
    km_malloc_stop(message);
}

/* ---- libc's lock ----
 *
 * With KM_LOCKS it is the heap's own lock, so it also covers direct calls on km_malloc_heap(), and
 * the heap calls report_misuse() as its hook. Without, the adapter holds it round each call on the
 * heap, and reports misuse after releasing it. Either way it is never taken twice. */

#if KM_LOCKS
static uintptr_t enter_libc_lock(void *context)
{
    (void)context;
    LIBC_LOCK(CURRENT_REENT);
    return 0;
}

static void leave_libc_lock(void *context, uintptr_t state)
{
    (void)context, (void)state;
    LIBC_UNLOCK(CURRENT_REENT);
}

static void install_default_lock_and_hook(km_base *base)
{
    static const km_lock libc_lock = {enter_libc_lock, leave_libc_lock, NULL};
    if (!base->lock)
        km_base_set_lock(base, &libc_lock);
    if (!base->hook)
        km_base_set_hook(base, report_misuse, NULL);
}
#endif

KM_INLINE void lock_heap(struct _reent *reent)
{
    if (!KM_LOCKS)
        LIBC_LOCK(reent);
}

KM_INLINE void unlock_heap(struct _reent *reent)
{
    if (!KM_LOCKS)
        LIBC_UNLOCK(reent);
}

/* Ends a free or realloc of `block` that failed with `status`. */
static KM_NOINLINE void unlock_and_report(struct _reent *reent, km_status status, const void *block)
{
    unlock_heap(reent);
    if (km_status_is_misuse(status) && !km_heap_base(malloc_heap)->hook)
        report_misuse(status, (uintptr_t)block, NULL);
}

/* ---- The heap's memory. docs/malloc.md says which linker script defines which symbols. ---- */

KM_WEAK extern char __heap_start[], __heap_end[];
KM_WEAK extern char _pvHeapStart[], _pvHeapLimit[];
KM_WEAK extern char __end__[], __HeapBase[], __HeapLimit[];
KM_WEAK extern char __StackLimit[], __StackTop[], __StackOneTop[];
KM_WEAK extern char _end[], _estack[], _Min_Heap_Size[], _Min_Stack_Size[];
KM_WEAK extern char km_arena_start[], km_arena_end[];

KM_WEAK km_heap *km_malloc_make_heap(void); /* NOLINT(readability-redundant-declaration) */

/* A vendor's bounds do not allow for an arena between them, so the heap ends where that starts. */
static km_heap *create_heap_in_range(char *start, uintptr_t end)
{
    if ((uintptr_t)km_arena_end > (uintptr_t)start && (uintptr_t)km_arena_start < end)
        end = (uintptr_t)km_arena_start;
    const size_t size = end > (uintptr_t)start ? end - (uintptr_t)start : 0;
    return km_heap_init(start, size < KM_HEAP_MAX_BYTES ? size : KM_HEAP_MAX_BYTES);
}

static km_heap *create_heap_from_linker_symbols(void)
{
    if (__heap_end)
        return create_heap_in_range(__heap_start, (uintptr_t)__heap_end);
    if (_pvHeapLimit)
        return create_heap_in_range(_pvHeapStart, (uintptr_t)_pvHeapLimit);
    /* In the Pico SDK, __StackLimit is not the bottom of the stack at __StackTop but the limit of
     * sbrk, and before version 2 __HeapLimit marks only the minimum heap. */
    if (__HeapLimit && __StackLimit && (__StackOneTop || !__StackTop))
        return create_heap_in_range(__end__, (uintptr_t)__StackLimit);
    if (__HeapLimit)
        return create_heap_in_range(__end__ ? __end__ : __HeapBase, (uintptr_t)__HeapLimit);
    /* An STM32's separate banks are at least 16 MiB apart. With the stack in another bank, only the
     * heap's reserve is known to be RAM. */
    if (_Min_Heap_Size && (uintptr_t)_end >> 24 != ((uintptr_t)_estack - 1) >> 24)
        return create_heap_in_range(_end, (uintptr_t)_end + (uintptr_t)_Min_Heap_Size);
    if (_Min_Stack_Size)
        return create_heap_in_range(_end, (uintptr_t)_estack - (uintptr_t)_Min_Stack_Size);
    return NULL;
}

/* Not inlined, so that the heap is complete before its address is stored for other threads. */
static KM_NOINLINE km_heap *create_heap(void)
{
    km_heap *heap = km_malloc_make_heap ? km_malloc_make_heap() : create_heap_from_linker_symbols();
#if KM_LOCKS
    if (heap)
        install_default_lock_and_hook(km_heap_base(heap));
#endif
    return heap;
}

static KM_NOINLINE km_heap *initialize_heap(void)
{
    LIBC_LOCK(CURRENT_REENT);
    if (!malloc_heap)
        malloc_heap = create_heap();
    LIBC_UNLOCK(CURRENT_REENT);
    if (!malloc_heap) {
        km_malloc_stop("malloc: no memory: give the linker script a heap of at least 256 bytes, "
                       "or define km_malloc_make_heap()\n");
        abort();
    }
    return malloc_heap;
}

km_heap *km_malloc_heap(void)
{
    return KM_LIKELY(malloc_heap) ? malloc_heap : initialize_heap();
}

#if KM_RECORDING
void *km_malloc_record_site(void *block, const void *site)
{
    km_heap *heap = km_malloc_heap();
    if (!km_base_has_listener(km_heap_base(heap)))
        return block;
    lock_heap(CURRENT_REENT);
    km_base_record_site(heap, block, site);
    unlock_heap(CURRENT_REENT);
    return block;
}
#endif

/* ---- The operations. Each slow path takes the first call. ---- */

static KM_NOINLINE void *fail_with_errno(struct _reent *reent, int error)
{
    SET_ERRNO(reent, error);
    return NULL;
}

KM_INLINE void *set_errno_if_null(struct _reent *reent, void *block)
{
    return KM_LIKELY(block) ? block : fail_with_errno(reent, ENOMEM);
}

/* A request for 0 bytes gets a unique block, as it does from all three libraries. */
static size_t get_nonzero_size(size_t size)
{
    return size ? size : 1;
}

KM_INLINE void *allocate_from(km_heap *heap, struct _reent *reent, size_t size)
{
    lock_heap(reent);
    void *block = km_heap_alloc(heap, size);
    unlock_heap(reent);
    return set_errno_if_null(reent, block);
}

static KM_NOINLINE void *allocate_slow_path(size_t size, struct _reent *reent)
{
    return allocate_from(km_malloc_heap(), reent, get_nonzero_size(size));
}

/* The heap's fast paths are inline here at every optimisation level, since a program has one copy.
 */
#if KM_HEAP_HAS_INLINE_PATHS

#define FREE_BLOCK km_heap_free_fast

KM_INLINE void *allocate(struct _reent *reent, size_t size)
{
    km_heap *heap = malloc_heap;
    size_t last_offset = size - 1;
    KM_OPTIMIZER_BARRIER(last_offset); /* so that `size` need not be kept too */
    if (KM_UNLIKELY(!heap))
        return allocate_slow_path(last_offset + 1, reent);
    lock_heap(reent);
    char *block = NULL;
    if (KM_UNLIKELY(!km_heap_try_fast_alloc(heap, last_offset, &block))) {
        block = km_heap_alloc_slow(last_offset != SIZE_MAX ? last_offset : 0, heap);
        unlock_heap(reent);
        return set_errno_if_null(reent, block);
    }
    unlock_heap(reent);
    return block;
}

#else

#define FREE_BLOCK km_heap_free

KM_INLINE void *allocate(struct _reent *reent, size_t size)
{
    if (KM_UNLIKELY(!malloc_heap || size == 0))
        return allocate_slow_path(size, reent);
    return allocate_from(malloc_heap, reent, size);
}

#endif

KM_INLINE void deallocate_from(km_heap *heap, struct _reent *reent, void *block)
{
    lock_heap(reent);
    const km_status status = FREE_BLOCK(heap, block);
    if (KM_LOCKS || KM_LIKELY(status == KM_OK))
        unlock_heap(reent);
    else
        unlock_and_report(reent, status, block);
}

static KM_NOINLINE void deallocate_slow_path(void *block, struct _reent *reent)
{
    if (block)
        deallocate_from(km_malloc_heap(), reent, block);
}

/* free(NULL) takes no lock, as in libc, so it stays legal in an interrupt handler. */
KM_INLINE void deallocate(struct _reent *reent, void *block)
{
    if (KM_UNLIKELY(!malloc_heap || !block))
        deallocate_slow_path(block, reent);
    else
        deallocate_from(malloc_heap, reent, block);
}

/* Zeroes the block after the lock is released. */
static void *allocate_zeroed(struct _reent *reent, size_t count, size_t size)
{
    const size_t total_size = km_multiply_saturating(count, size);
    void *block = allocate(reent, total_size);
    if (KM_LIKELY(block))
        km_bytes_fill(block, 0, total_size);
    return block;
}

static KM_NOINLINE void *reallocate_slow_path(void *block, size_t size, struct _reent *reent)
{
    if (!block)
        return allocate_slow_path(size, reent);
    /* Either `size` is 0, or there is no heap yet and this reports `block` as foreign. */
    deallocate_slow_path(block, reent);
    return NULL;
}

KM_INLINE void *reallocate(struct _reent *reent, void *block, size_t size)
{
    km_heap *heap = malloc_heap;
    if (KM_UNLIKELY(!heap || size == 0))
        return reallocate_slow_path(block, size, reent);
    lock_heap(reent);
    void *resized = km_heap_realloc(heap, block, size);
    if (KM_LOCKS || KM_LIKELY(resized))
        unlock_heap(reent);
    else
        unlock_and_report(reent, km_base_last_failure(km_heap_base(heap)), block);
    return set_errno_if_null(reent, resized);
}

static size_t get_usable_size(struct _reent *reent, const void *block)
{
    const km_heap *heap = km_malloc_heap();
    lock_heap(reent);
    const size_t size = km_heap_size(heap, block);
    unlock_heap(reent);
    return size;
}

/* libc's reallocf frees after every NULL result, even one for size 0, which has freed the block. */
static void *reallocate_or_free(struct _reent *reent, void *block, size_t size)
{
    void *resized = reallocate(reent, block, size);
    if (!resized && size != 0 && get_usable_size(reent, block) != 0)
        deallocate_slow_path(block, reent);
    return resized;
}

static void *try_allocate_aligned(struct _reent *reent, size_t alignment, size_t size)
{
    KM_ASSERT(km_is_power_of_two(alignment));
    km_heap *heap = km_malloc_heap();
    lock_heap(reent);
    void *block = km_heap_alloc_aligned(heap, get_nonzero_size(size), alignment);
    unlock_heap(reent);
    return block;
}

static void *allocate_aligned(struct _reent *reent, size_t alignment, size_t size)
{
    if (KM_UNLIKELY(!km_is_power_of_two(alignment)))
        return fail_with_errno(reent, EINVAL);
    return set_errno_if_null(reent, try_allocate_aligned(reent, alignment, size));
}

/* For memalign, alignment 0 means the default. */
static void *allocate_aligned_or_default(struct _reent *reent, size_t alignment, size_t size)
{
    return allocate_aligned(reent, alignment ? alignment : KM_ALIGNMENT, size);
}

static void *allocate_pages(struct _reent *reent, size_t size)
{
    if (size > SIZE_MAX - PAGE_BYTES)
        return fail_with_errno(reent, ENOMEM);
    return allocate_aligned(reent, PAGE_BYTES, KM_ROUND_UP(get_nonzero_size(size), PAGE_BYTES));
}

static void count_free_block(const km_block *block, void *free_block_count)
{
    *(size_t *)free_block_count += !block->is_live;
}

/* ---- The family. KM_USED keeps each under LTO, which cannot see the calls that libc makes. ----
 */

KM_USED void *malloc(size_t size)
{
    return KM_MALLOC_WITH_SITE(allocate(CURRENT_REENT, size));
}

KM_USED void free(void *block)
{
    deallocate(CURRENT_REENT, block);
}

KM_USED void cfree(void *block)
{
    deallocate_slow_path(block, CURRENT_REENT);
}

KM_USED void free_sized(void *block, size_t size)
{
    (void)size;
    deallocate(CURRENT_REENT, block);
}

KM_USED void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    deallocate(CURRENT_REENT, block);
}

KM_USED void *calloc(size_t count, size_t size)
{
    return KM_MALLOC_WITH_SITE(allocate_zeroed(CURRENT_REENT, count, size));
}

KM_USED void *realloc(void *block, size_t size)
{
    return KM_MALLOC_WITH_SITE(reallocate(CURRENT_REENT, block, size));
}

KM_USED void *reallocf(void *block, size_t size)
{
    return KM_MALLOC_WITH_SITE(reallocate_or_free(CURRENT_REENT, block, size));
}

KM_USED void *memalign(size_t alignment, size_t size)
{
    return KM_MALLOC_WITH_SITE(allocate_aligned_or_default(CURRENT_REENT, alignment, size));
}

KM_USED void *aligned_alloc(size_t alignment, size_t size)
{
    return KM_MALLOC_WITH_SITE(allocate_aligned(CURRENT_REENT, alignment, size));
}

KM_USED int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (!km_is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *block = KM_MALLOC_WITH_SITE(try_allocate_aligned(CURRENT_REENT, alignment, size));
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

KM_USED void *valloc(size_t size)
{
    return KM_MALLOC_WITH_SITE(allocate_aligned(CURRENT_REENT, PAGE_BYTES, size));
}

KM_USED void *pvalloc(size_t size)
{
    return KM_MALLOC_WITH_SITE(allocate_pages(CURRENT_REENT, size));
}

KM_USED size_t malloc_usable_size(void *block)
{
    return get_usable_size(CURRENT_REENT, block);
}

KM_USED struct mallinfo mallinfo(void)
{
    const km_heap *heap = km_malloc_heap();
    size_t free_block_count = 0;
    lock_heap(CURRENT_REENT);
    km_heap_walk(heap, count_free_block, &free_block_count);
    const km_stats stats = km_heap_stats(heap);
    unlock_heap(CURRENT_REENT);
    return (struct mallinfo){.arena = stats.used + stats.free,
                             .ordblks = free_block_count,
                             .usmblks = stats.peak,
                             .uordblks = stats.used,
                             .fordblks = stats.free};
}

KM_USED void malloc_stats(void)
{
    const km_heap *heap = km_malloc_heap();
    lock_heap(CURRENT_REENT);
    const km_stats stats = km_heap_stats(heap);
    unlock_heap(CURRENT_REENT);
    (void)fprintf(stderr, "malloc: %lu bytes in use, %lu free, %lu in use at most\n",
                  (unsigned long)stats.used, (unsigned long)stats.free, (unsigned long)stats.peak);
}

KM_USED void mstats(char *title)
{
    (void)fprintf(stderr, "%s\n", title);
    malloc_stats();
}

/* There is no parameter to set, and no system to return memory to: 0 is the result for both. */
KM_USED int mallopt(int parameter, int value)
{
    (void)parameter, (void)value;
    return 0;
}

KM_USED int malloc_trim(size_t padding)
{
    (void)padding;
    return 0;
}

/* ---- The forms that newlib itself calls. Without them it would link its own heap as well. ---- */

#if IS_NEWLIB
#define DEFINE_REENTRANT(type, name, parameters, body) \
    KM_USED type name parameters                       \
    {                                                  \
        (void)reent;                                   \
        body;                                          \
    }

/* clang-format off */
DEFINE_REENTRANT(void *, _malloc_r, (struct _reent *reent, size_t size),
                 return allocate(reent, size))
DEFINE_REENTRANT(void, _free_r, (struct _reent *reent, void *block), deallocate(reent, block))
DEFINE_REENTRANT(void, _cfree_r, (struct _reent *reent, void *block),
                 deallocate_slow_path(block, reent))
DEFINE_REENTRANT(void *, _calloc_r, (struct _reent *reent, size_t count, size_t size),
                 return allocate_zeroed(reent, count, size))
DEFINE_REENTRANT(void *, _realloc_r, (struct _reent *reent, void *block, size_t size),
                 return reallocate(reent, block, size))
DEFINE_REENTRANT(void *, _reallocf_r, (struct _reent *reent, void *block, size_t size),
                 return reallocate_or_free(reent, block, size))
DEFINE_REENTRANT(void *, _memalign_r, (struct _reent *reent, size_t alignment, size_t size),
                 return allocate_aligned_or_default(reent, alignment, size))
DEFINE_REENTRANT(void *, _valloc_r, (struct _reent *reent, size_t size),
                 return allocate_aligned(reent, PAGE_BYTES, size))
DEFINE_REENTRANT(void *, _pvalloc_r, (struct _reent *reent, size_t size),
                 return allocate_pages(reent, size))
DEFINE_REENTRANT(size_t, _malloc_usable_size_r, (struct _reent *reent, void *block),
                 return get_usable_size(reent, block))
DEFINE_REENTRANT(struct mallinfo, _mallinfo_r, (struct _reent *reent), return mallinfo())
DEFINE_REENTRANT(void, _malloc_stats_r, (struct _reent *reent), malloc_stats())
DEFINE_REENTRANT(void, _mstats_r, (struct _reent *reent, char *title), mstats(title))
DEFINE_REENTRANT(int, _mallopt_r, (struct _reent *reent, int parameter, int value),
                 return mallopt(parameter, value))
DEFINE_REENTRANT(int, _malloc_trim_r, (struct _reent *reent, size_t padding),
                 return malloc_trim(padding))
/* clang-format on */
#endif

/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
