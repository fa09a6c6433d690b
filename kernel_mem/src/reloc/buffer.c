/* A buffer is a radix tree of blocks. Its leaves are the pieces; the blocks above them hold
 * handles, and are no larger than a piece, so that they move too. A block that covers 2^bits bytes
 * of the buffer is said to be at level `bits`. */
#include "reloc_eviction.h"
#include <kernel_mem/buffer.h>
#include <kernel_mem/bytes.h>
#include <kernel_mem/reloc_options.h>

enum { HANDLE_BITS = KM_HANDLES_64 ? 3 : 2, MAX_PIECE_BITS = 26 };

static uint32_t get_bits_per_level(const km_buffer *buffer)
{
    return buffer->piece_bits - (uint32_t)HANDLE_BITS;
}

/* What a block covers. The root's level may be past the width of a size. */
static size_t get_covered_size(const km_buffer *buffer, uint32_t level)
{
    return level == buffer->root_bits ? buffer->size : (size_t)1 << level;
}

/* Where the handle of the block at `level` that covers `offset` is kept; NULL if a block above it
 * is missing. */
KM_INLINE km_handle *find_handle(const km_reloc *heap, const km_buffer *buffer, uint32_t level,
                                 size_t offset)
{
    km_handle *handle = (km_handle *)&buffer->root;
    for (uint32_t bits = buffer->root_bits; bits != level;) {
        km_handle *const children = km_reloc_get(heap, *handle);
        if (!children)
            return NULL;
        bits -= get_bits_per_level(buffer);
        handle = children + (offset >> bits);
        offset &= ((size_t)1 << bits) - 1;
    }
    return handle;
}

/* From the pieces up, since each block is found through those above it. */
static void free_blocks(km_reloc *heap, const km_buffer *buffer)
{
    for (uint32_t level = buffer->piece_bits; level <= buffer->root_bits;
         level += get_bits_per_level(buffer)) {
        for (size_t offset = 0; offset < buffer->size; offset += get_covered_size(buffer, level)) {
            const km_handle *const handle = find_handle(heap, buffer, level, offset);
            if (!handle)
                break;
            km_reloc_free(heap, *handle);
        }
    }
}

typedef km_handle block_allocator(km_reloc *heap, size_t size, const km_reloc_options *options);

/* The bytes of the block at `level` that covers `offset`. */
static size_t get_block_bytes(const km_buffer *buffer, uint32_t level, size_t offset)
{
    const size_t bytes = km_min(get_covered_size(buffer, level), buffer->size - offset);
    if (level == buffer->piece_bits)
        return bytes;
    return (((bytes - 1) >> (level - get_bits_per_level(buffer))) + 1) * sizeof(km_handle);
}

static bool alloc_level(km_reloc *heap, km_buffer *buffer, uint32_t level,
                        block_allocator *allocate_block, const km_reloc_options *options)
{
    const bool is_index = level != buffer->piece_bits;
    for (size_t offset = 0; offset < buffer->size; offset += get_covered_size(buffer, level)) {
        const size_t bytes = get_block_bytes(buffer, level, offset);
        const km_handle block = allocate_block(heap, bytes, options);
        if (block.bits == 0)
            return false;
        if (is_index)
            km_bytes_fill(km_reloc_get(heap, block), 0, bytes);
        *find_handle(heap, buffer, level, offset) = block;
    }
    return true;
}

static km_status check_request(size_t size, size_t budget)
{
    if (budget < KM_BUFFER_MIN_BUDGET)
        return KM_BAD_ARGUMENT;
    if (size == 0)
        return KM_ZERO_SIZE;
    return size <= KM_RELOC_MAX_BYTES ? KM_OK : KM_FULL;
}

static bool alloc_blocks(km_reloc *heap, km_buffer *buffer, uint16_t tag,
                         block_allocator *allocate_block)
{
    km_reloc_options options;
    km_bytes_fill(&options, 0, sizeof options);
    options.tag = tag;
    uint32_t level = buffer->root_bits;
    for (; alloc_level(heap, buffer, level, allocate_block, &options);
         level -= get_bits_per_level(buffer)) {
        if (level == buffer->piece_bits)
            return true;
    }
    free_blocks(heap, buffer);
    return false;
}

static void init_layout(km_buffer *buffer, size_t size, size_t budget)
{
    const size_t piece_bytes = km_min(budget / 4, (size_t)1 << MAX_PIECE_BITS);
    buffer->size = (uint32_t)size;
    buffer->root_bits = buffer->piece_bits = (uint8_t)km_find_last_set((uint32_t)piece_bytes);
    while (buffer->root_bits <= km_find_last_set((buffer->size - 1) | 1))
        buffer->root_bits = (uint8_t)(buffer->root_bits + get_bits_per_level(buffer));
}

static km_buffer alloc_buffer(km_reloc *heap, size_t size, size_t budget, uint16_t tag,
                              block_allocator *allocate_block)
{
    km_buffer buffer;
    km_bytes_fill(&buffer, 0, sizeof buffer);
    const km_status status = check_request(size, budget);
    if (status == KM_OK) {
        init_layout(&buffer, size, budget);
        if (!alloc_blocks(heap, &buffer, tag, allocate_block))
            km_bytes_fill(&buffer, 0, sizeof buffer);
    } else {
        km_base_report_failure(km_reloc_base(heap), status, budget);
    }
    /* Field by field, since a copy of the struct may become a call to memcpy. */
    return (km_buffer){{buffer.root.bits}, buffer.size, buffer.piece_bits, buffer.root_bits};
}

/* The plain calls are several times faster. */
static km_handle alloc_plain(km_reloc *heap, size_t size, const km_reloc_options *options)
{
    return options->tag ? km_reloc_alloc_with(heap, size, options) : km_reloc_alloc(heap, size);
}

static km_handle alloc_compacting(km_reloc *heap, size_t size, const km_reloc_options *options)
{
    return options->tag ? km_reloc_alloc_with_compacting(heap, size, options)
                        : km_reloc_alloc_compacting(heap, size);
}

km_buffer km_buffer_alloc(km_reloc *heap, size_t size, size_t budget, uint16_t tag)
{
    return alloc_buffer(heap, size, budget, tag, alloc_plain);
}

static km_handle alloc_without_purging(km_reloc *heap, size_t size, const km_reloc_options *options)
{
    return (km_handle){
        km_reloc_allocate_aligned(heap, size, KM_ALIGNMENT, km_reloc_compact_without_purging,
                                  (uint32_t)options->tag << ATTRIBUTE_TAG_SHIFT, NULL)};
}

/* Whether a buffer may purge, which is only if all of its blocks are certain to fit. */
static bool may_purge(km_reloc *heap, size_t size, size_t budget, uint16_t tag)
{
    if (check_request(size, budget) != KM_OK)
        return false;
    km_buffer buffer;
    init_layout(&buffer, size, budget);
    const uint32_t attributes = (uint32_t)tag << ATTRIBUTE_TAG_SHIFT;
    request_batch batch;
    batch.block_count = batch.total_size = batch.max_block_size = 0;
    for (uint32_t level = buffer.piece_bits; level <= buffer.root_bits;
         level += get_bits_per_level(&buffer)) {
        for (size_t offset = 0; offset < size; offset += get_covered_size(&buffer, level)) {
            const uint32_t block_size =
                get_block_size_for(get_block_bytes(&buffer, level, offset), attributes);
            batch.block_count++;
            batch.total_size += block_size;
            batch.max_block_size = (uint32_t)km_max(batch.max_block_size, block_size);
        }
    }
    return km_reloc_can_purge_for_batch(heap, &batch);
}

km_buffer km_buffer_alloc_compacting(km_reloc *heap, size_t size, size_t budget, uint16_t tag)
{
    return alloc_buffer(heap, size, budget, tag,
                        may_purge(heap, size, budget, tag) ? alloc_compacting
                                                           : alloc_without_purging);
}

static km_status report_stale(km_reloc *heap, const km_buffer *buffer)
{
    return km_base_report_failure(km_reloc_base(heap), KM_STALE_HANDLE,
                                  (uintptr_t)buffer->root.bits);
}

km_status km_buffer_free(km_reloc *heap, const km_buffer *buffer)
{
    if (buffer->root.bits == 0)
        return KM_OK;
    if (!km_reloc_get(heap, buffer->root))
        return report_stale(heap, buffer);
    free_blocks(heap, buffer);
    return KM_OK;
}

/* Finds the byte at `offset`, which is within the size, and returns how many are contiguous from
 * there; 0 if the buffer is stale. */
KM_INLINE size_t find_span(const km_reloc *heap, const km_buffer *buffer, size_t offset,
                           void **address)
{
    const km_handle *const handle = find_handle(heap, buffer, buffer->piece_bits, offset);
    char *const piece = handle ? km_reloc_get(heap, *handle) : NULL;
    if (!piece)
        return 0;
    const size_t piece_bytes = (size_t)1 << buffer->piece_bits,
                 piece_offset = offset & (piece_bytes - 1);
    *address = piece + piece_offset;
    return km_min(piece_bytes - piece_offset, buffer->size - offset);
}

km_span km_buffer_span(const km_reloc *heap, const km_buffer *buffer, size_t offset)
{
    km_span span;
    span.address = NULL;
    span.size = offset < buffer->size ? find_span(heap, buffer, offset, &span.address) : 0;
    return span;
}

static km_status copy_range(km_reloc *heap, const km_buffer *buffer, size_t offset, char *user_data,
                            size_t bytes, bool is_write)
{
    if (offset > buffer->size || bytes > buffer->size - offset)
        return km_base_report_failure(km_reloc_base(heap), KM_BAD_ARGUMENT, offset);
    for (size_t span_size; bytes != 0;
         offset += span_size, user_data += span_size, bytes -= span_size) {
        void *span_start = NULL;
        span_size = km_min(find_span(heap, buffer, offset, &span_start), bytes);
        if (span_size == 0)
            return report_stale(heap, buffer);
        km_bytes_move(is_write ? span_start : user_data, is_write ? user_data : span_start,
                      span_size);
    }
    return KM_OK;
}

km_status km_buffer_read(km_reloc *heap, const km_buffer *buffer, size_t offset, void *to,
                         size_t bytes)
{
    return copy_range(heap, buffer, offset, to, bytes, false);
}

km_status km_buffer_write(km_reloc *heap, const km_buffer *buffer, size_t offset, const void *from,
                          size_t bytes)
{
    return copy_range(heap, buffer, offset, (char *)from, bytes, true);
}
