/** @file
 * Predefined `less`, `equal` and `hash` arguments for the containers.
 *
 * Each takes pointers to const keys. A user-defined one may be a function or a macro; it must not
 * modify the container or compact its heap. Equal keys must have equal hashes. The map mixes every
 * hash itself, so a hash need only differ between keys. */
#ifndef KERNEL_MEM_KEYS_H
#define KERNEL_MEM_KEYS_H

#include <kernel_mem/internal/key_predicates.h>

KM_BEGIN_C

/** A `less` for ascending order, for keys that have the built-in `<` operator. */
#define KM_LESS(a, b) (*(a) < *(b))

/** A `less` for descending order, for keys that have the built-in `>` operator. */
#define KM_GREATER(a, b) (*(a) > *(b))

/** An `equal` for keys that have the built-in `==` operator. */
#define KM_EQUAL(a, b) (*(a) == *(b))

/** A `hash` for integers and enums of any width. */
#define KM_HASH_INTEGER(key) \
    (sizeof *(key) <= sizeof(uint32_t) ? (uint32_t)(*(key)) : km_integer_hash((uint64_t)(*(key))))

/** A `hash` for pointers that are compared by address. */
#define KM_HASH_POINTER(key) km_integer_hash((uintptr_t)(*(key)))

/** A `less` for `const char *` keys. The container stores only the pointer: the string must not
 * move. */
#define KM_LESS_TEXT(a, b) (km_text_compare(*(a), *(b)) < 0)

/** A string key for a hash map, created by km_name_of(). It caches its hash, so the map never
 * rehashes a stored string, and compares strings only when their hashes are equal. */
typedef struct km_name {
    const char *text; /**< The null-terminated string. */
    /** @privatesection */
    uint32_t hash; /* its low byte is the length, saturated at 255 */
} km_name;

/** The `hash` for km_name keys. */
#define KM_HASH_NAME(key) ((key)->hash)

/** The `equal` for km_name keys. */
#define KM_EQUAL_NAME(a, b)    \
    ((a)->hash == (b)->hash && \
     ((a)->text == (b)->text || km_text_is_equal((a)->text, (b)->text, (a)->hash)))

/** Combines one more field with a hash, for keys that are structs. Constant cost. */
static inline uint32_t km_hash_combine(uint32_t hash, uint32_t field)
{
    return (hash ^ hash >> 15) * UINT32_C(0x2C1B3C6D) + field;
}

/** Returns a 32-bit hash of `value`. Constant cost. */
static inline uint32_t km_integer_hash(uint64_t value)
{
    return km_hash_combine((uint32_t)(value >> 32), (uint32_t)value);
}

/** Hashes a null-terminated string. Cost: linear. Retains no pointer. */
uint32_t km_text_hash(const char *text);

/** Compares two strings as strcmp does. Cost: linear. Retains no pointer. */
int km_text_compare(const char *a, const char *b);

/** Returns the key for `text`. Cost: linear, so cache a name that is used often. It stores `text`,
 * which must not move. */
static inline km_name km_name_of(const char *text)
{
    const km_name name = {text, km_text_hash(text)};
    return name;
}

KM_END_C

#endif
