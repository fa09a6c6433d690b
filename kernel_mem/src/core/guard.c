#include "guard.h"

#if KM_DEBUG

enum {
    SIZE_BYTES = sizeof(uint32_t),
    SITE_BYTES = sizeof(const char *),
    TRAILER_BYTES = SIZE_BYTES + SITE_BYTES,
    /* At most this many guard bytes are used, so that the cost does not grow with the padding. */
    MAX_GUARD_BYTES = 32
};

static size_t get_guard_end(size_t size, size_t capacity)
{
    const size_t trailer = capacity - TRAILER_BYTES;
    return trailer - size > MAX_GUARD_BYTES ? size + MAX_GUARD_BYTES : trailer;
}

/* The size is stored XORed with the site, so that corruption of either is detected. */
static size_t read_trailer(const void *block, size_t capacity, const char **site)
{
    const char *trailer = (const char *)block + capacity - TRAILER_BYTES;
    const uint32_t encoded_size = km_unaligned_load(trailer);
    km_bytes_move((void *)site, trailer + SIZE_BYTES, SITE_BYTES);
    return ~encoded_size ^ (uint32_t)(uintptr_t)*site;
}

void km_guard_write(void *block, size_t size, size_t capacity, const char *site)
{
    KM_ASSERT(size <= capacity && capacity - size >= KM_GUARD_BYTES);
    const uint32_t encoded_size = ~(uint32_t)size ^ (uint32_t)(uintptr_t)site;
    char *trailer = (char *)block + capacity - TRAILER_BYTES;
    km_bytes_fill((char *)block + size, KM_GUARD_PATTERN, get_guard_end(size, capacity) - size);
    km_unaligned_store(trailer, encoded_size);
    km_bytes_move(trailer + SIZE_BYTES, (const void *)&site, SITE_BYTES);
}

bool km_guard_is_intact(const void *block, size_t capacity)
{
    const char *site = NULL;
    const size_t size = read_trailer(block, capacity, &site);
    if (size > capacity - KM_GUARD_BYTES)
        return false;
    for (size_t offset = size; offset < get_guard_end(size, capacity); offset++) {
        if (km_byte_load((const char *)block + offset) != KM_GUARD_PATTERN)
            return false;
    }
    return true;
}

size_t km_guard_get_size(const void *block, size_t capacity)
{
    const char *site = NULL;
    const size_t size = read_trailer(block, capacity, &site);
    return size < capacity - KM_GUARD_BYTES ? size : capacity - KM_GUARD_BYTES;
}

const char *km_guard_get_site(const void *block, size_t capacity)
{
    const char *site = NULL;
    read_trailer(block, capacity, &site);
    return km_guard_is_intact(block, capacity) ? site : NULL;
}

#endif
