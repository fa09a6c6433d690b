#include "free_lists.h"

const uint8_t km_size_class_table[128] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  8,  9,  9,  10, 10, 11, 11, 12, 12, 12, 12, 13, 13,
    13, 13, 14, 14, 14, 14, 15, 15, 15, 15, 16, 16, 16, 16, 16, 16, 16, 16, 17, 17, 17, 17,
    17, 17, 17, 17, 18, 18, 18, 18, 18, 18, 18, 18, 19, 19, 19, 19, 19, 19, 19, 19, 20, 20,
    20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20, 21, 21, 21, 21, 21, 21, 21, 21,
    21, 21, 21, 21, 21, 21, 21, 21, 22, 22, 22, 22, 22, 22, 22, 22, 22, 22, 22, 22, 22, 22,
    22, 22, 23, 23, 23, 23, 23, 23, 23, 23, 23, 23, 23, 23, 23, 23, 23, 23};

char *km_free_lists_find_largest(const km_free_lists *lists)
{
    for (uint32_t word = KM_FREE_LISTS_BITMAP_WORDS; word-- > 0;) {
        if (lists->occupied[word] != 0)
            return km_free_lists_get_head(lists,
                                          word * 32 + km_find_last_set(lists->occupied[word]));
    }
    return NULL;
}

bool km_free_lists_are_valid(const km_free_lists *lists, size_t listed_count,
                             km_free_block_predicate *is_free_block, const void *owner)
{
    for (uint32_t size_class = 0; size_class < 32 * KM_FREE_LISTS_BITMAP_WORDS; size_class++) {
        const bool exists = size_class * sizeof(void *) < lists->heads_bytes;
        const char *link = exists ? km_free_lists_get_head_link(lists, size_class) : NULL;
        const char *block = exists ? km_free_lists_get_head(lists, size_class) : NULL;
        if ((lists->occupied[size_class / 32] >> size_class % 32 & 1) != (block != NULL))
            return false;
        for (; block; link = block, block = km_free_block_get_next(block)) {
            if (listed_count-- == 0 || !is_free_block(owner, block) ||
                km_get_size_class(km_free_block_get_size(block)) != size_class ||
                km_free_block_get_back_link(block) != link)
                return false;
        }
    }
    return listed_count == 0;
}
