/* The source of a model's random decisions: a seeded generator in the unit and soak tests, or a
 * fuzzer's input. */
#ifndef CHOICES_H
#define CHOICES_H

#include <kernel_mem/config.h>

typedef struct choices {
    uint32_t state; /* never 0 */
    bool is_fuzzer_input;
    const uint8_t *input;
    size_t remaining_bytes;
} choices;

static inline choices create_seeded_choices(uint32_t seed)
{
    const choices source = {(seed * UINT32_C(2654435761)) << 1 | 1, false, NULL, 0};
    return source;
}

static inline choices create_fuzzer_choices(const uint8_t *bytes, size_t count)
{
    const choices source = {1, true, bytes, count};
    return source;
}

static inline bool choices_are_exhausted(const choices *source)
{
    return source->is_fuzzer_input && source->remaining_bytes == 0;
}

/* Returns a number in [0, bound); `bound` is not 0. */
static inline uint32_t choose(choices *source, uint32_t bound)
{
    uint32_t value = 0;
    if (source->is_fuzzer_input) {
        for (uint32_t range = bound - 1; range != 0 && source->remaining_bytes != 0; range >>= 8)
            value = value << 8 | *source->input++, source->remaining_bytes--;
        return value % bound;
    }
    value = source->state; /* Marsaglia's xorshift32 */
    value ^= value << 13, value ^= value >> 17, value ^= value << 5;
    source->state = value;
    return (uint32_t)((uint64_t)value * bound >> 32);
}

#endif
