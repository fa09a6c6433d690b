#include "heap_bank.h"

KM_NOINLINE void km_bank_insert(km_bank *bank, char *block, uint32_t block_size)
{
    km_bank_insert_inline(bank, block, block_size);
}

KM_NOINLINE uint32_t km_bank_remove(km_bank *bank, const char *block)
{
    const uint32_t header = km_block_get_header(block), current_size = bank->current_size;
    KM_ASSERT(km_header_is_free(header) && block != bank->top);
    if (header != KM_HEADER_UNLISTED)
        return km_bank_remove_listed(bank, block, header);
    km_bank_clear_current(bank);
    return current_size;
}

char *km_bank_allocate(km_bank *bank, uint32_t block_size)
{
    return km_bank_allocate_inline(bank, block_size);
}

uint32_t km_bank_free(km_bank *bank, char *block)
{
    const uint32_t header = km_block_get_header(block);
    return km_bank_free_inline(bank, block, header, km_header_get_size(header),
                               KM_HEAP_CACHE && !(header & KM_HEADER_IN_USE_BIT));
}

void km_bank_trim(km_bank *bank, char *block, uint32_t block_size)
{
    const uint32_t header = km_block_get_header(block);
    const uint32_t remainder_size = km_header_get_size(header) - block_size;
    KM_ASSERT(block_size - 1 < km_header_get_size(header) - 1 && block_size % KM_GRANULE == 0);
    km_block_set_header(block, header - remainder_size); /* preserves the state and the flag */
    km_block_set_header(block + block_size, KM_HEADER_ALLOCATED | remainder_size);
    km_bank_free(bank, block + block_size);
}

bool km_bank_extend(km_bank *bank, char *block, uint32_t extra_size)
{
    const uint32_t header = km_block_get_header(block);
    char *const next = block + km_header_get_size(header);
    const uint32_t next_header = km_block_get_header(next);
    KM_ASSERT(km_header_is_free(next_header));
    if (next == bank->top) {
        if (!km_bank_split_wilderness(bank, extra_size))
            return false;
    } else if (extra_size > km_bank_decode_free_size(bank, next_header)) {
        return false;
    } else if (next_header == KM_HEADER_UNLISTED) {
        km_bank_split_current(bank, extra_size);
    } else {
        km_bank_add_remainder(bank, next + extra_size, km_bank_remove(bank, next) - extra_size,
                              false);
    }
    km_block_set_header(next, extra_size); /* so that a stale free is detected */
    km_block_set_header(block, header + extra_size);
    return true;
}

char *km_bank_extend_backward(km_bank *bank, char *block, uint32_t extra_size,
                              uint32_t remainder_size)
{
    KM_ASSERT(extra_size != 0 &&
              extra_size + remainder_size == km_bank_get_free_size_before(bank, block));
    const uint32_t header = km_block_get_header(block);
    char *const previous = block - extra_size - remainder_size;
    km_bank_remove(bank, previous);
    km_block_set_header(block, km_header_get_size(header)); /* so that a stale free is detected */
    block -= extra_size;
    km_block_set_header(block, header + extra_size);
    if (remainder_size != 0)
        km_bank_insert(bank, previous, remainder_size);
    else
        km_block_clear_previous_free(block);
    return block;
}

/* Whether the `free_size` bytes at `block` hold `block_size` bytes at a multiple of `alignment`. */
KM_INLINE bool fits_aligned(const char *block, uint32_t free_size, uint32_t block_size,
                            uint32_t alignment)
{
    return km_get_padding(block, alignment) + block_size <= free_size;
}

/* A free block that fits_aligned(), or NULL if a bounded search finds none. */
static KM_NOINLINE char *find_aligned_fit(const km_bank *bank, uint32_t block_size,
                                          uint32_t alignment)
{
    char *const min_block = km_bank_get_min_block(bank);
    if (min_block && fits_aligned(min_block, KM_GRANULE, block_size, alignment))
        return min_block;
    if (fits_aligned(bank->current_block, bank->current_size, block_size, alignment))
        return bank->current_block;
    const km_free_lists *lists = km_bank_get_free_lists(bank);
    uint32_t size_class = km_get_size_class(block_size) - 1;
    char *block = NULL;
    for (uint32_t remaining_count = KM_HEAP_ALIGNED_SEARCH_LIMIT; remaining_count != 0;
         remaining_count--, block = km_free_block_get_next(block)) {
        if (!block) {
            size_class = km_free_lists_find_class_above(lists, size_class);
            if (size_class == 0)
                break;
            block = km_free_lists_get_head(lists, size_class);
        }
        if (fits_aligned(block, km_free_block_get_size(block), block_size, alignment))
            return block;
    }
    return NULL;
}

/* The free block from which to allocate, or NULL for the wilderness. Any block that holds the
 * largest padding will do, so the search by address is needed only if none does. */
static char *choose_aligned_source(const km_bank *bank, uint32_t block_size, uint32_t alignment)
{
    const uint32_t padded_size = block_size + alignment - KM_GRANULE;
    uint32_t size_class = 0;
    char *block =
        padded_size <= km_bank_get_capacity(bank)
            ? km_free_lists_find_block(km_bank_get_free_lists(bank), padded_size, &size_class)
            : NULL;
    if (padded_size <= bank->current_size &&
        (!block || bank->current_size <= km_free_block_get_size(block)))
        return bank->current_block;
    return block || padded_size <= km_bank_get_wilderness_size(bank)
               ? block
               : find_aligned_fit(bank, block_size, alignment);
}

char *km_bank_allocate_aligned(km_bank *bank, uint32_t block_size, uint32_t alignment)
{
    char *const source = choose_aligned_source(bank, block_size, alignment);
    char *const start = source ? source : bank->top;
    const uint32_t padding = (uint32_t)km_get_padding(start, alignment);
    if (source) {
        const bool is_current = source == bank->current_block;
        km_bank_split_unlinked(bank, start + padding, km_bank_remove(bank, source) - padding,
                               block_size, is_current);
    } else if (!km_bank_split_wilderness(bank, padding + block_size)) {
        return NULL;
    }
    if (padding != 0) {
        km_block_set_header(start + padding,
                            KM_HEADER_ALLOCATED | block_size | KM_HEADER_PREVIOUS_FREE);
        km_bank_insert(bank, start, padding);
    }
    return start + padding;
}

char *km_bank_find_largest(const km_bank *bank)
{
    char *block = km_free_lists_find_largest(km_bank_get_free_lists(bank));
    if (!block)
        return km_bank_get_min_block(bank);
    char *largest = block;
    uint32_t largest_size = km_free_block_get_size(block);
    uint32_t remaining_count =
        largest_size < KM_EXACT_CLASS_LIMIT ? 1 : KM_HEAP_LAST_RESORT_SEARCH_LIMIT;
    while (--remaining_count != 0 && (block = km_free_block_get_next(block))) {
        if (km_free_block_get_size(block) > largest_size) {
            largest = block;
            largest_size = km_free_block_get_size(block);
        }
    }
    return largest;
}

void km_bank_promote_largest(km_bank *bank)
{
    char *largest = km_bank_find_largest(bank);
    if (largest)
        km_bank_insert(bank, largest, km_bank_remove(bank, largest));
}
