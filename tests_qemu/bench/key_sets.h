/* The sizes and the keys on which the containers are counted. */
#ifndef KEY_SETS_H
#define KEY_SETS_H

#include "bench.h"

typedef enum key_pattern {
    KEYS_ORDERED,
    KEYS_CLUSTERED,
    KEYS_RANDOM,
    KEY_PATTERN_COUNT
} key_pattern;

typedef struct key_set {
    key_pattern pattern;
    uint32_t count;
    void *memory; /* for the container */
    size_t bytes;
} key_set;

/* One-to-one on 24 bits. */
static inline uint32_t permute_key(uint32_t number)
{
    for (int round = 0; round < 3; round++)
        number = ((number ^ number >> 11) * 0x5BD1E9 + 0x3779B9) & 0xFFFFFF;
    return number;
}

/* Distinct for every `index`. Clusters are like addresses: runs of 16, 8 apart, at random bases.
 */
static inline uint32_t get_key(const key_set *keys, uint32_t index)
{
    if (keys->pattern == KEYS_ORDERED)
        return index;
    if (keys->pattern == KEYS_CLUSTERED)
        return permute_key(index / 16) << 8 | index % 16 * 8;
    return permute_key(index) << 8 | (permute_key(~index & 0xFFFFFF) & 0xFF);
}

/* Runs `measure` on each size that fits the board, and on the first `pattern_count` patterns. */
static inline void for_each_key_set(void (*measure)(const key_set *), size_t bytes_per_key,
                                    key_pattern pattern_count)
{
    static const uint32_t counts[] = {16, 1000, 10000};
    static const char *const names[] = {"ordered", "clustered", "random"};
    const size_t extra_bytes = 3000, required_bytes = extra_bytes + 10000 * bytes_per_key;
    key_set keys = {.bytes = required_bytes < test_get_free_memory() ? required_bytes
                                                                     : test_get_free_memory() - 64};
    keys.memory = test_memory(keys.bytes);
    for (size_t i = 0; i < 3 && extra_bytes + counts[i] * bytes_per_key <= keys.bytes; i++) {
        for (keys.pattern = 0, keys.count = counts[i]; keys.pattern < pattern_count;
             keys.pattern++) {
            bench_set_variant("%s/%u", names[keys.pattern], (unsigned)keys.count);
            measure(&keys);
        }
    }
}

#endif
