/** @file
 * Large buffers in pieces. A compaction step passes over a block that is larger than its budget; a
 * buffer keeps its bytes in relocatable blocks small enough to move on their own. It needs no large
 * free block either.
 *
 * With a lock, use a buffer only in the context that compacts. */
#ifndef KERNEL_MEM_BUFFER_H
#define KERNEL_MEM_BUFFER_H

#include <kernel_mem/reloc.h>

KM_BEGIN_C

#define km_buffer_alloc KM_LINK_NAME(km_buffer_alloc)
#define km_buffer_alloc_compacting KM_LINK_NAME(km_buffer_alloc_compacting)
#define km_buffer_free KM_LINK_NAME(km_buffer_free)
#define km_buffer_span KM_LINK_NAME(km_buffer_span)
#define km_buffer_read KM_LINK_NAME(km_buffer_read)
#define km_buffer_write KM_LINK_NAME(km_buffer_write)

/** Names a buffer as a handle names a block: copy it freely, also into movable memory. All zero is
 * the null buffer. */
typedef struct km_buffer {
    /** @private */
    km_handle root;
    uint32_t size; /**< In bytes. */
    /** @privatesection */
    uint8_t piece_bits, root_bits;
} km_buffer;

/** Contiguous bytes of a buffer. */
typedef struct km_span {
    void *address; /**< The first byte. */
    size_t size;   /**< In bytes. */
} km_span;

/** The minimum `budget` of km_buffer_alloc(). */
#define KM_BUFFER_MIN_BUDGET ((size_t)256)

/** The maximum number of blocks that a buffer takes. A piece is the largest power of two within a
 * quarter of the budget; a budget that is itself one gives the closest bound. */
#define KM_BUFFER_BLOCKS(size, budget) \
    (KM_BUFFER_PIECES(size, budget) +  \
     KM_BUFFER_PIECES(size, budget) / (KM_BUFFER_PIECE(budget) / sizeof(km_handle) - 1) + 8)

/** The maximum bytes of heap that a buffer takes; see KM_BUFFER_BLOCKS(). */
#define KM_BUFFER_BYTES(size, budget)          \
    ((size) + KM_BUFFER_BLOCKS(size, budget) * \
                  (sizeof(km_handle) + KM_RELOC_ALIGNED_BLOCK_BYTES(KM_ALIGNMENT, KM_ALIGNMENT)))

/** Allocates `size` bytes in pieces that km_reloc_compact() can move within `budget`. Every piece
 * gets `tag`, which may be 0: see reloc_options.h.
 *
 * @return  The null buffer, with nothing left allocated, if a piece does not fit or `budget` is
 *          under KM_BUFFER_MIN_BUDGET. km_base_last_failure() reports why.
 * @cost    Linear in the number of pieces.
 * @pointer All stay valid.
 */
km_buffer km_buffer_alloc(km_reloc *heap, size_t size, size_t budget, uint16_t tag);

/** Allocates as km_buffer_alloc() does, compacting for each piece as km_reloc_alloc_compacting()
 * does, and at that cost. A failure purges nothing: it purges only if a pass over the heap shows
 * that every piece will fit, allowing one piece of waste for each pinned or fixed block. Every
 * pointer into an unpinned block is invalidated. */
km_buffer km_buffer_alloc_compacting(km_reloc *heap, size_t size, size_t budget, uint16_t tag);

/** Frees every piece. The null buffer is KM_OK.
 *
 * @return  KM_STALE_HANDLE if it was freed before.
 * @cost    Linear in the number of pieces.
 */
km_status km_buffer_free(km_reloc *heap, const km_buffer *buffer);

/** The bytes from `offset` to the end of its piece. To walk a buffer, add each span's size to the
 * offset. A piece starts aligned to KM_ALIGNMENT and its size is a power of two, 64 at least.
 *
 * @return  A span of size 0 at or past the end, or if the buffer is stale.
 * @cost    One km_reloc_get() for each level: with a 4 KiB budget, two up to 128 KiB, four at most.
 * @pointer Valid as long as km_reloc_get()'s.
 */
km_span km_buffer_span(const km_reloc *heap, const km_buffer *buffer, size_t offset);

/** Copies `bytes` out of the buffer, from `offset` on, to memory outside it.
 *
 * @return  KM_STALE_HANDLE, or KM_BAD_ARGUMENT if the range runs past the end; nothing is copied.
 * @cost    Linear in `bytes`; fastest if `offset` and `to` are multiples of 4.
 * @pointer All stay valid.
 */
km_status km_buffer_read(km_reloc *heap, const km_buffer *buffer, size_t offset, void *to,
                         size_t bytes);

/** Copies `bytes` into the buffer, from `offset` on, with the errors and cost of km_buffer_read().
 */
km_status km_buffer_write(km_reloc *heap, const km_buffer *buffer, size_t offset, const void *from,
                          size_t bytes);

/** @cond PRIVATE */

#define KM_BUFFER_PIECE(budget)                              \
    (((budget) & ((budget) - 1)) == 0 ? (size_t)(budget) / 4 \
     : (size_t)(budget) / 8 < 64      ? 64                   \
                                      : (size_t)(budget) / 8)
#define KM_BUFFER_PIECES(size, budget) ((size) / KM_BUFFER_PIECE(budget) + 1)

/** @endcond */

KM_END_C

#endif
