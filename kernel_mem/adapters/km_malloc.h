/** @file
 * The heap behind malloc.c and new.cpp. A program needs this header only to choose that heap's
 * memory, to inspect it, or to change what a bad free does. docs/malloc.md has the details.
 *
 * malloc.c defines these functions:
 *
 * - `malloc` and `calloc` set ENOMEM on failure or overflow. Size 0 gets a unique block.
 * - `realloc` keeps the block's alignment. Size 0 frees the block and returns NULL. `reallocf` also
 *   frees the block if it fails.
 * - `free`, `cfree`, free_sized() and free_aligned_sized() call km_malloc_stop() for a bad pointer.
 * - `aligned_alloc` and `memalign` take any size. They set EINVAL unless the alignment is a power
 *   of two; `memalign` takes 0 as the default. `posix_memalign` returns its error and leaves errno
 *   alone.
 * - `valloc` and `pvalloc` use pages of 4 KiB.
 * - `malloc_usable_size` returns 0 for NULL.
 * - `mallinfo` gives the used bytes in `uordblks`, the free bytes in `fordblks`, their sum in
 *   `arena`, the peak in `usmblks` and the number of free blocks in `ordblks`. It walks the heap
 *   with the lock held; km_heap_stats() takes constant time.
 * - `malloc_stats` and `mstats` print to stderr. `mallopt` and `malloc_trim` do nothing, and return
 *   0.
 * - newlib's `_r` forms set the errno of the `_reent` that they are given.
 *
 * By default realloc copies, and a hook that you set on km_malloc_heap() runs, with libc's lock
 * held. With KM_LOCKS=1 both run with it released. */
#ifndef KERNEL_MEM_MALLOC_H
#define KERNEL_MEM_MALLOC_H

#include <kernel_mem/heap.h>

KM_BEGIN_C

/** Returns the heap that malloc uses, for its statistics, walk, banks and lock. Your own calls on
 * it take libc's lock only if KM_LOCKS is 1.
 *
 * @cost    Constant. The first use of this or of malloc calls km_malloc_make_heap().
 * @pointer Never NULL, and valid until the program ends.
 */
km_heap *km_malloc_heap(void);

/** Creates the heap behind malloc, if you define it. Without it, malloc uses the linker script's
 * bounds for libc's heap. It is called once, with libc's lock held and perhaps before main, and
 * must not call malloc. NULL stops the program. A hook or a lock that it sets replaces the default.
 */
km_heap *km_malloc_make_heap(void);

/** Called, with no lock held, after a bad free or realloc. The default prints `message` on the
 * standard error and aborts. Define it to do otherwise; if yours returns, the bad call has changed
 * nothing. `message` is valid until then. */
void km_malloc_stop(const char *message);

#ifndef __cplusplus
/** C23's sized form of free(), which older C libraries do not declare. It ignores `size`, and costs
 * what free() does.
 * @availability In C only. */
void free_sized(void *block, size_t size);

/** C23's sized form of free() for aligned_alloc(). It ignores `alignment` and `size`, and costs
 * what free() does.
 * @availability In C only. */
void free_aligned_sized(void *block, size_t alignment, size_t size);
#endif

/** @cond PRIVATE */

/* For the adapters' own code: KM_WITH_SITE() for km_malloc_heap(), under libc's lock. */
#if KM_RECORDING
void *km_malloc_record_site(void *block, const void *site);
#define KM_MALLOC_WITH_SITE(block) km_malloc_record_site(block, KM_RETURN_ADDRESS())
#else
#define KM_MALLOC_WITH_SITE(block) (block)
#endif

/** @endcond */

KM_END_C

#endif
