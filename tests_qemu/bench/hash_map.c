/* The hash map beside Debian's uthash. Both grow from empty and allocate from a km_heap. uthash
 * takes its items from an array, so its figures include no time or headers for allocating them. */
#include "key_sets.h"
#include <kernel_mem/hash_map.h>
#include <kernel_mem/heap.h>
#include <stdio.h>

static km_heap *heap;
#define uthash_malloc(size) km_heap_alloc(heap, size)
#define uthash_free(block, size) km_heap_free(heap, block)
#include <uthash.h>

typedef enum metric { ADD, FIND, MISS, REMOVE, BYTES, PEAK_BYTES, METRIC_COUNT } metric;

#define ROWS(prefix)                                    \
    {prefix "_add",    prefix "_find",  prefix "_miss", \
     prefix "_remove", prefix "_bytes", prefix "_peak_bytes"}

/* One map on one type of key. Each call returns whether it succeeded. */
typedef bool map_call(uintptr_t key);
typedef struct map_subject {
    const char *rows[METRIC_COUNT];
    size_t (*init)(uint32_t count); /* returns the bytes that it keeps outside the heap */
    map_call *add, *find, *remove;
} map_subject;

/* Defines km_subject_KIND. `make_key` converts the argument to a key, and is counted too. */
#define DEFINE_KERNEL_MEM_MAP(kind, type, hash, equal, make_key)                                   \
    KM_DEFINE_HASH_MAP(kind##_map, type, uint32_t, hash, equal);                                   \
    static kind##_map map_of_##kind;                                                               \
    static size_t init_km_##kind(uint32_t count)                                                   \
    {                                                                                              \
        EXPECT_OK(kind##_map_init(&map_of_##kind, km_storage_allocator(km_heap_allocator(heap)))); \
        return (void)count, sizeof map_of_##kind;                                                  \
    }                                                                                              \
    static bool add_km_##kind(uintptr_t key)                                                       \
    {                                                                                              \
        return kind##_map_add(&map_of_##kind, make_key, 1) == KM_OK;                               \
    }                                                                                              \
    static bool find_km_##kind(uintptr_t key)                                                      \
    {                                                                                              \
        return kind##_map_find(&map_of_##kind, make_key) != NULL;                                  \
    }                                                                                              \
    static bool remove_km_##kind(uintptr_t key)                                                    \
    {                                                                                              \
        return kind##_map_remove(&map_of_##kind, make_key) == KM_OK;                               \
    }                                                                                              \
    static const map_subject km_subject_##kind = {ROWS("hash_map_" #kind), init_km_##kind,         \
                                                  add_km_##kind, find_km_##kind, remove_km_##kind}

DEFINE_KERNEL_MEM_MAP(integer, uint32_t, KM_HASH_INTEGER, KM_EQUAL, key);
DEFINE_KERNEL_MEM_MAP(text, km_name, KM_HASH_NAME, KM_EQUAL_NAME, km_name_of((const char *)key));

typedef struct node {
    uintptr_t key;
    uint32_t value;
    UT_hash_handle hh;
} node;

static node *head, *next_node;

static size_t init_uthash(uint32_t count)
{
    head = NULL;
    next_node = km_heap_alloc(heap, count * sizeof(node));
    EXPECT(next_node);
    return sizeof(void *);
}

/* Defines uthash_KIND. Its add rejects a key that is present, as the hash map does, and hashes only
 * once.
 */
#define DEFINE_UTHASH(kind, bytes_of, length_of)                                          \
    static bool add_uthash_##kind(uintptr_t key)                                          \
    {                                                                                     \
        node *found, *added = next_node;                                                  \
        unsigned hash, length = length_of(key);                                           \
        HASH_VALUE(bytes_of(key), length, hash);                                          \
        HASH_FIND_BYHASHVALUE(hh, head, bytes_of(key), length, hash, found);              \
        if (found)                                                                        \
            return false;                                                                 \
        added->key = key, added->value = 1, next_node++;                                  \
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, head, bytes_of(added->key), length, hash, added); \
        return true;                                                                      \
    }                                                                                     \
    KM_INLINE node *find_node_##kind(uintptr_t key)                                       \
    {                                                                                     \
        node *found;                                                                      \
        const unsigned length = length_of(key);                                           \
        HASH_FIND(hh, head, bytes_of(key), length, found);                                \
        return found;                                                                     \
    }                                                                                     \
    static bool find_uthash_##kind(uintptr_t key)                                         \
    {                                                                                     \
        return find_node_##kind(key) != NULL;                                             \
    }                                                                                     \
    static bool remove_uthash_##kind(uintptr_t key)                                       \
    {                                                                                     \
        node *found = find_node_##kind(key);                                              \
        if (found)                                                                        \
            HASH_DEL(head, found);                                                        \
        return found != NULL;                                                             \
    }                                                                                     \
    static const map_subject uthash_##kind = {ROWS("uthash_" #kind), init_uthash,         \
                                              add_uthash_##kind, find_uthash_##kind,      \
                                              remove_uthash_##kind}

#define ADDRESS_OF(key) (&(key))
#define TEXT_OF(key) ((const char *)(key))
#define TEXT_LENGTH(key) strlen(TEXT_OF(key))

DEFINE_UTHASH(integer, ADDRESS_OF, sizeof);
DEFINE_UTHASH(text, TEXT_OF, TEXT_LENGTH);

static uint64_t measure_calls(const char *row, map_call *call, const uintptr_t *keys,
                              uint32_t count, bool expected_result)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        EXPECT(BENCH_CALL_AS(row, call, keys[i]) == expected_result);
        total += bench_get_last_count();
    }
    return total;
}

/* `keys` holds those to add, then equal ones to look for, then as many that are absent. */
static void measure_map(const map_subject *map, const uintptr_t *keys, uint32_t count,
                        uint64_t totals[METRIC_COUNT])
{
    const size_t static_bytes = map->init(count);
    totals[ADD] = measure_calls(map->rows[ADD], map->add, keys, count, true);
    totals[BYTES] = km_heap_stats(heap).used + static_bytes;
    totals[PEAK_BYTES] = km_heap_stats(heap).peak + static_bytes;
    totals[FIND] = measure_calls(map->rows[FIND], map->find, keys + count, count, true);
    totals[MISS] = measure_calls(map->rows[MISS], map->find, keys + 2 * count, count, false);
    totals[REMOVE] = measure_calls(map->rows[REMOVE], map->remove, keys + count, count, true);
    bench_record_value(map->rows[BYTES], (uint32_t)totals[BYTES]);
    bench_record_value(map->rows[PEAK_BYTES], (uint32_t)totals[PEAK_BYTES]);
}

/* The percentages get no suffix, so that each one's worst is over every size and pattern. */
static void compare_maps(const map_subject *subject, const map_subject *baseline,
                         const char *const percent_rows[], const key_set *keys, char *heap_memory)
{
    const size_t bytes = (size_t)((char *)keys->memory + keys->bytes - heap_memory);
    uint64_t totals[2][METRIC_COUNT];
    for (size_t map_index = 0; map_index < 2; map_index++) {
        heap = km_heap_init(heap_memory, bytes);
        measure_map(map_index == 0 ? subject : baseline, keys->memory, keys->count,
                    totals[map_index]);
    }
    bench_clear_variant();
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        EXPECT(totals[1][i] != 0);
        bench_record_value(percent_rows[i],
                           (uint32_t)((totals[0][i] * 100 + totals[1][i] - 1) / totals[1][i]));
    }
}

static uint32_t get_nth_key(const key_set *keys, uint32_t index)
{
    return get_key(keys, index < keys->count ? index : index - keys->count);
}

static const char *const integer_percent[] = ROWS("percent_of_uthash/integer");
static const char *const text_percent[] = ROWS("percent_of_uthash/text");

static void measure_integers(const key_set *keys)
{
    uintptr_t *key = keys->memory;
    for (uint32_t i = 0; i < 3 * keys->count; i++)
        *key++ = get_nth_key(keys, i);
    compare_maps(&km_subject_integer, &uthash_integer, integer_percent, keys, (char *)key);
}

/* File names of 13 to 20 bytes. Those looked for are copies, so they are compared in full. */
static void measure_texts(const key_set *keys)
{
    uintptr_t *key = keys->memory;
    char *text_buffer = (char *)(key + 3 * keys->count);
    for (uint32_t i = 0; i < 3 * keys->count; i++) {
        key[i] = (uintptr_t)text_buffer;
        text_buffer +=
            1 + sprintf(text_buffer, "sprites/%lx.png", (unsigned long)get_nth_key(keys, i));
    }
    compare_maps(&km_subject_text, &uthash_text, text_percent, keys, text_buffer);
}

BENCH(integer_keys_cost_at_most_50_percent_of_uthash)
{
    for_each_key_set(measure_integers, 90, KEY_PATTERN_COUNT);
    for (size_t i = ADD; i <= BYTES; i++)
        bench_set_limit(integer_percent[i], 50);
}

/* Both maps must read every byte of a string, so the difference is smaller. */
BENCH(string_keys_cost_at_most_60_percent_of_uthash)
{
    for_each_key_set(measure_texts, 150, KEY_PATTERN_COUNT);
    for (size_t i = ADD; i <= BYTES; i++)
        bench_set_limit(text_percent[i], 60);
}
