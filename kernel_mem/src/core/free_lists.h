/* Segregated free lists with a bitmap index, as in TLSF (Masmano et al., "TLSF: a New Dynamic
 * Memory Allocator for Real-Time Systems", ECRTS 2004): a doubly linked list per size class, four
 * classes per power of two, and a bit for each list that is not empty. A free block carries a
 * boundary tag (Knuth, TAOCP vol. 1, 2.5) so that its neighbours can coalesce with it.
 *
 *   -4       block                          size - 8   size - 4
 *   +--------+------+-----------+-----------+--------+
 *   | header | next | back link |           | footer |
 *   +--------+------+-----------+-----------+--------+
 *
 * `block` is the payload address, which is aligned. Header and footer both hold the block size with
 * no flags; the owning heap makes allocated headers differ, and records which blocks follow a free
 * block. The back link is the address of the pointer to this block, in a block or a list head.
 * A block under KM_MIN_LISTED_BLOCK_SIZE has only its boundary tag, and is in no list.
 * Every inline function here takes constant time. */
#ifndef KERNEL_MEM_FREE_LISTS_H
#define KERNEL_MEM_FREE_LISTS_H

#include "common.h"

#define KM_HEADER_BYTES ((uint32_t)sizeof(uint32_t))
#define KM_GRANULE ((uint32_t)KM_ALIGNMENT)
#define KM_MIN_LISTED_BLOCK_SIZE \
    ((uint32_t)KM_ROUND_UP(2 * KM_HEADER_BYTES + 2 * sizeof(void *), KM_ALIGNMENT))

/* The size class of a block under this size is its number of granules. */
#define KM_EXACT_CLASS_LIMIT (8 * KM_GRANULE)

enum { KM_FREE_LISTS_BITMAP_WORDS = 3 }; /* enough for blocks of 256 MiB */

/* The last member of a heap's control data: `heads_bytes` of list heads follow it. It starts
 * all zero but for that field. */
typedef struct km_free_lists {
    _Alignas(void *) uint32_t occupied[KM_FREE_LISTS_BITMAP_WORDS];
    uint32_t heads_bytes;
} km_free_lists;

KM_INLINE uint32_t km_free_block_get_size(const char *block)
{
    return km_word_load(block - KM_HEADER_BYTES);
}

/* The size of the free block that ends where `block` starts. */
KM_INLINE uint32_t km_free_block_get_size_before(const char *block)
{
    return km_word_load(block - 2 * KM_HEADER_BYTES);
}

KM_INLINE char *km_free_block_get_next(const char *block)
{
    return km_pointer_load(block);
}

/* The size class of each small granule count, for CPUs that cannot count leading zeros. */
extern const uint8_t km_size_class_table[128];

/* Each size under 8 granules has its own class. */
KM_INLINE uint32_t km_get_size_class(uint32_t block_size)
{
    uint32_t granules = block_size / KM_GRANULE;
    if (KM_HAS_CLZ) {
        const uint32_t shift = km_find_last_set(granules | 4) - 2;
        return (granules >> shift) + 4 * shift;
    }
    uint32_t class_offset = 0;
    for (; KM_UNLIKELY(granules >= sizeof km_size_class_table); granules >>= 4)
        class_offset += 4 * 4;
    return class_offset + km_size_class_table[granules];
}

KM_INLINE size_t km_free_lists_get_heads_bytes(uint32_t max_block_size)
{
    return (km_get_size_class(max_block_size) + 1) * sizeof(void *);
}

KM_INLINE char *km_free_lists_get_head_link(const km_free_lists *lists, uint32_t size_class)
{
    /* As a number, since the heads lie beyond the object that the compiler sees. */
    return (char *)((uintptr_t)lists + sizeof *lists + size_class * sizeof(void *));
}

KM_INLINE char *km_free_lists_get_head(const km_free_lists *lists, uint32_t size_class)
{
    return km_pointer_load(km_free_lists_get_head_link(lists, size_class));
}

KM_INLINE void km_free_lists_mark_empty(km_free_lists *lists, uint32_t size_class)
{
    lists->occupied[size_class / 32] &= ~(UINT32_C(1) << size_class % 32);
}

KM_INLINE void km_free_block_write_boundary_tag(char *block, uint32_t block_size)
{
    km_word_store(block - KM_HEADER_BYTES, block_size);
    km_word_store(block + block_size - 2 * KM_HEADER_BYTES, block_size);
}

KM_INLINE char *km_free_block_get_back_link(const char *block)
{
    return km_pointer_load(block + sizeof(void *));
}

/* Puts `block` first in the list whose head is at `link`. Returns whether it is also the last. */
KM_INLINE bool km_free_block_link(char *block, char *link)
{
    char *next = km_pointer_load(link);
    km_pointer_store(block, next);
    km_pointer_store(block + sizeof(void *), link);
    km_pointer_store(link, block);
    if (next)
        km_pointer_store(next + sizeof(void *), block);
    return !next;
}

/* Removes `block`, which `link` points to, from its list. Returns whether it was the last. */
KM_INLINE bool km_free_block_unlink(const char *block, char *link)
{
    char *next = km_free_block_get_next(block);
    km_pointer_store(link, next);
    if (next)
        km_pointer_store(next + sizeof(void *), link);
    return !next;
}

/* Follows the unlinking of a list's last block: the list is empty if `link` is the head. */
KM_INLINE void km_free_lists_update_bitmap(km_free_lists *lists, const char *link)
{
    const uintptr_t head_offset =
        (uintptr_t)link - (uintptr_t)km_free_lists_get_head_link(lists, 0);
    if (head_offset < lists->heads_bytes)
        km_free_lists_mark_empty(lists, (uint32_t)(head_offset / sizeof(void *)));
}

KM_INLINE void km_free_lists_insert_into_class(km_free_lists *lists, char *block,
                                               uint32_t size_class)
{
    if (km_free_block_link(block, km_free_lists_get_head_link(lists, size_class)))
        lists->occupied[size_class / 32] |= UINT32_C(1) << size_class % 32;
}

/* `block_size` is at least KM_MIN_LISTED_BLOCK_SIZE. */
KM_INLINE void km_free_lists_insert(km_free_lists *lists, char *block, uint32_t block_size)
{
    km_free_lists_insert_into_class(lists, block, km_get_size_class(block_size));
}

/* Writes the boundary tag, and inserts `block` if it is large enough. */
KM_INLINE void km_free_lists_add_block(km_free_lists *lists, char *block, uint32_t block_size)
{
    km_free_block_write_boundary_tag(block, block_size);
    if (block_size >= KM_MIN_LISTED_BLOCK_SIZE)
        km_free_lists_insert(lists, block, block_size);
}

KM_INLINE void km_free_lists_remove_head(km_free_lists *lists, const char *block,
                                         uint32_t size_class)
{
    if (km_free_block_unlink(block, km_free_lists_get_head_link(lists, size_class)))
        km_free_lists_mark_empty(lists, size_class);
}

/* Removes any free block, listed or not. */
KM_INLINE void km_free_lists_remove(km_free_lists *lists, const char *block, uint32_t block_size)
{
    if (block_size < KM_MIN_LISTED_BLOCK_SIZE)
        return;
    char *back_link = km_free_block_get_back_link(block);
    if (km_free_block_unlink(block, back_link))
        km_free_lists_update_bitmap(lists, back_link);
}

/* The first non-empty class above `size_class`; 0 if there is none. */
KM_INLINE uint32_t km_free_lists_find_class_above(const km_free_lists *lists, uint32_t size_class)
{
    uint32_t word = size_class / 32;
    uint32_t bits = lists->occupied[word] & (~UINT32_C(1) << size_class % 32);
    while (KM_UNLIKELY(bits == 0)) {
        if (++word == KM_FREE_LISTS_BITMAP_WORDS)
            return 0;
        bits = lists->occupied[word];
    }
    return word * 32 + km_find_first_set(bits);
}

/* Good fit: the head of the class of `block_size` if it is large enough, else the head of the next
 * non-empty class, else NULL. `block_size` is at most the size that the heads were laid out for. */
KM_INLINE char *km_free_lists_find_block(const km_free_lists *lists, uint32_t block_size,
                                         uint32_t *size_class)
{
    *size_class = km_get_size_class(block_size);
    char *block = km_free_lists_get_head(lists, *size_class);
    if (block && km_free_block_get_size(block) >= block_size)
        return block;
    *size_class = km_free_lists_find_class_above(lists, *size_class);
    return KM_LIKELY(*size_class != 0) ? km_free_lists_get_head(lists, *size_class) : NULL;
}

/* The head of the highest class, or NULL. km_free_lists_find_block() succeeds up to its size. */
char *km_free_lists_find_largest(const km_free_lists *lists);

/* Whether `block` is the address of a free block in the owner's memory. */
typedef bool km_free_block_predicate(const void *owner, const char *block);

/* Whether the lists and the bitmap are consistent and hold `listed_count` blocks. Linear cost. */
bool km_free_lists_are_valid(const km_free_lists *lists, size_t listed_count,
                             km_free_block_predicate *is_free_block, const void *owner);

#endif
