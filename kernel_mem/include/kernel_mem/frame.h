/** @file
 * The frame allocator: scratch memory that is released a frame at a time. With one buffer a block
 * lives until the end of its frame; with two, through the next frame as well; with N, through N
 * frames in all.
 *
 * Queries, walks and checks treat a NULL `frame`, as from a failed init, as an empty allocator. */
#ifndef KERNEL_MEM_FRAME_H
#define KERNEL_MEM_FRAME_H

#include <kernel_mem/internal/bump.h>

KM_BEGIN_C

/** A frame allocator, from km_frame_init(). Its fields are private. */
typedef struct km_frame {
    /** @privatesection */
    km_bump bump; /* allocates from the current buffer */
    size_t buffer_count, current_buffer;
    size_t max_frame_bytes; /* the highest usage of a frame, as of the latest advance or resize */
    /* A uint32_t per buffer follows, with the bytes used in it (0 for the current buffer), and then
     * the buffers. */
} km_frame;

/** The maximum `buffer_count` of km_frame_init(). */
#define KM_FRAME_MAX_BUFFERS 255

#define KM_FRAME_CONTROL_BYTES_(buffer_count) (sizeof(km_frame) + (buffer_count) * sizeof(uint32_t))

/** The memory, at any address, that suffices for `buffer_count` frames, each of `blocks` blocks
 * whose sizes add up to `bytes`. Add each over-aligned block's alignment to `bytes`. */
#define KM_FRAME_BYTES(buffer_count, blocks, bytes)      \
    KM_BUMP_BYTES(KM_FRAME_CONTROL_BYTES_(buffer_count), \
                  (buffer_count) * KM_BUMP_CAPACITY(blocks, bytes))

#define km_frame_init KM_LINK_NAME(km_frame_init)

/** Splits `memory`, which may have any alignment, into `buffer_count` equal buffers.
 *
 * @return  NULL if `memory` is NULL, too small for a block in each buffer, or 2 GiB or more, or if
 *          `buffer_count` is 0 or over KM_FRAME_MAX_BUFFERS.
 * @cost    Linear in `buffer_count`.
 * @pointer Valid as long as `memory`. It needs no destructor.
 */
km_frame *km_frame_init(void *memory, size_t bytes, size_t buffer_count);

/** Allocates as km_frame_alloc_aligned() does, for a wrapper that passes on its caller's KM_SITE. A
 * debug build records `site`, which must be NULL or outlive the block. */
static inline void *km_frame_alloc_at(km_frame *frame, size_t size, size_t alignment,
                                      const char *site)
{
    return km_bump_alloc(&frame->bump, KM_SIDE_LOW, size, alignment, site);
}

/** Allocates a block from this frame's buffer.
 *
 * @return  NULL if it does not fit in that buffer (KM_FULL) or `size` is 0.
 * @cost    Constant, inline.
 * @pointer Valid until km_frame_advance() has been called once for each buffer, or a clear.
 */
static inline void *km_frame_alloc(km_frame *frame, size_t size)
{
    return km_bump_alloc(&frame->bump, KM_SIDE_LOW, size, KM_ALIGNMENT, NULL);
}

/** Allocates as km_frame_alloc() does, with its cost and pointer lifetime, at a multiple of
 * `alignment`. That must be a power of two (KM_BAD_ALIGNMENT). */
static inline void *km_frame_alloc_aligned(km_frame *frame, size_t size, size_t alignment)
{
    return km_frame_alloc_at(frame, size, alignment, NULL);
}

/** @cond PRIVATE */
#if KM_DEBUG
#define km_frame_alloc(frame, size) km_frame_alloc_at(frame, size, KM_ALIGNMENT, KM_SITE)
#define km_frame_alloc_aligned(frame, size, alignment) \
    km_frame_alloc_at(frame, size, alignment, KM_SITE)
#endif
/** @endcond */

/** Starts the next frame, in the oldest buffer, whose blocks are released. Call it once a frame.
 * With a lock any context may allocate, but only one may advance or clear.
 *
 * @return  KM_OK; but a debug build returns KM_OVERRUN or KM_CORRUPT, and does not advance, if one
 *          of those blocks has a corrupt guard or header.
 * @cost    Constant. A debug build poisons the blocks, unlocked.
 */
km_status km_frame_advance(km_frame *frame);

/** Releases the blocks of every frame. Its status and cost are those of one km_frame_advance() per
 * buffer. */
km_status km_frame_clear(km_frame *frame);

/** Returns the size of the largest km_frame_alloc() that succeeds now. Constant cost. */
size_t km_frame_largest_free(const km_frame *frame);

/** Returns the highest usage of any one frame, in bytes: the size that each buffer needs. Constant
 * cost. */
size_t km_frame_busiest(const km_frame *frame);

/** Returns the usage and high-water mark of all buffers together. Constant cost. */
km_stats km_frame_stats(const km_frame *frame);

/** Reports each buffer as km_stack_walk() does. No context may advance or clear `frame`, or resize
 * a block, during the walk. */
void km_frame_walk(const km_frame *frame, km_visitor *visit, void *context);

/** Returns KM_CORRUPT if the allocator's metadata is corrupt, or KM_OVERRUN if a block's guard
 * bytes are. It has the cost and the restriction of a walk. */
km_status km_frame_check(const km_frame *frame);

/** Returns the frame allocator as a parent for containers. A free releases nothing: each block is
 * released with its frame. The latest block of the current frame can be resized in place. Constant
 * cost. The result is valid as long as `frame`. */
km_allocator km_frame_allocator(km_frame *frame);

/** Returns the base of `frame`, for the misuse hook, the lock and the last failure. Constant cost.
 * The pointer is valid as long as `frame`. */
static inline km_base *km_frame_base(km_frame *frame)
{
    return (km_base *)frame;
}

KM_END_C

#endif
