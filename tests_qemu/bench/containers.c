/* The containers; hash_map.c has that one's main rows. Those with storage grow from empty, on a
 * km_heap unless the row says otherwise. */
#include "container_types.h"
#include "key_sets.h"
#include <kernel_mem/heap.h>
#include <stdlib.h>

static km_storage create_heap_storage(const key_set *keys)
{
    return km_storage_allocator(km_heap_allocator(km_heap_init(keys->memory, keys->bytes)));
}

static void measure_array(const key_set *keys)
{
    array numbers;
    uint32_t popped;
    EXPECT_OK(array_init(&numbers, create_heap_storage(keys)));
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_OK(BENCH_CALL(array_push, &numbers, i));
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_EQ(*BENCH_CALL(array_at, &numbers, i), i);
    for (uint32_t i = 0; i < keys->count; i += keys->count / 8) {
        EXPECT_OK(BENCH_CALL(array_remove, &numbers, i, 1));
        EXPECT_OK(BENCH_CALL(array_insert, &numbers, i, i));
    }
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_OK(BENCH_CALL(array_pop, &numbers, &popped));
}

static void measure_deque(const key_set *keys)
{
    deque numbers;
    uint32_t popped;
    EXPECT_OK(deque_init(&numbers, create_heap_storage(keys)));
    for (uint32_t i = 0; i < keys->count; i += 2) {
        EXPECT_OK(BENCH_CALL(deque_push_back, &numbers, i));
        EXPECT_OK(BENCH_CALL(deque_push_front, &numbers, i));
    }
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT(BENCH_CALL(deque_at, &numbers, i));
    for (uint32_t i = 0; i < keys->count; i += 2) {
        EXPECT_OK(BENCH_CALL(deque_pop_front, &numbers, &popped));
        EXPECT_OK(BENCH_CALL(deque_pop_back, &numbers, &popped));
    }
}

static void measure_list_and_tree(const key_set *keys)
{
    record *records = keys->memory;
    list queue = {0};
    for (uint32_t i = 0; i < keys->count; i++) {
        records[i] = (record){0};
        EXPECT_OK(BENCH_CALL(list_push_back, &queue, &records[i]));
        if (i != 0)
            EXPECT_OK(BENCH_CALL(tree_attach, &records[(i - 1) / 4], &records[i]));
    }
    km_iterator iterator = tree_begin(records);
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT(BENCH_CALL(tree_next, records, &iterator));
    for (uint32_t i = 1; i < keys->count; i++) {
        EXPECT_OK(BENCH_CALL(list_remove, &records[i]));
        EXPECT_OK(BENCH_CALL(tree_detach, &records[i]));
    }
}

/* With capacity reserved, since growth is not constant. */
static void measure_constant_calls(size_t count)
{
    const size_t bytes = 1024 + 3 * count * sizeof(uint32_t);
    const km_storage storage =
        km_storage_allocator(km_heap_allocator(km_heap_init(test_memory(bytes), bytes)));
    record *records = test_memory(count * sizeof *records);
    array numbers;
    deque ring;
    list queue = {0};
    uint32_t popped;
    EXPECT(array_init(&numbers, storage) == KM_OK && array_reserve(&numbers, count) == KM_OK);
    EXPECT(deque_init(&ring, storage) == KM_OK && deque_reserve(&ring, count) == KM_OK);
    for (uint32_t i = 0; i < count; i++) {
        records[i] = (record){0};
        EXPECT_OK(BENCH_CONSTANT(array_push, &numbers, i));
        EXPECT_OK(i % 2 ? BENCH_CONSTANT(deque_push_back, &ring, i)
                        : BENCH_CONSTANT(deque_push_front, &ring, i));
        EXPECT_OK(BENCH_CONSTANT(list_push_back, &queue, &records[i]));
        EXPECT(BENCH_CONSTANT(array_at, &numbers, i) && BENCH_CONSTANT(deque_at, &ring, i));
        if (i != 0)
            EXPECT_OK(tree_attach(&records[0], &records[i]));
    }
    for (uint32_t i = 1; i < count; i++) {
        EXPECT_OK(BENCH_CONSTANT(array_pop, &numbers, &popped));
        EXPECT_OK(i % 2 ? BENCH_CONSTANT(deque_pop_back, &ring, &popped)
                        : BENCH_CONSTANT(deque_pop_front, &ring, &popped));
        EXPECT_OK(BENCH_CONSTANT(list_remove, &records[i]));
        EXPECT_OK(BENCH_CONSTANT(tree_detach, &records[i]));
    }
}

BENCH(constant_time_calls)
{
    bench_run_at_two_sizes(measure_constant_calls, 8);
}

/* These costs do not depend on the keys, so one pattern suffices. */
BENCH(sequences)
{
    for_each_key_set(measure_array, 20, 1);
}

BENCH(deques)
{
    for_each_key_set(measure_deque, 20, 1);
}

BENCH(lists_and_trees)
{
    for_each_key_set(measure_list_and_tree, sizeof(record), 1);
}

static void measure_priority_queue(const key_set *keys)
{
    priority_queue queue;
    EXPECT_OK(priority_queue_init(&queue, create_heap_storage(keys)));
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_OK(BENCH_CALL(priority_queue_push, &queue, get_key(keys, i)));
    for (uint32_t i = 0, previous = 0, popped; i < keys->count; i++, previous = popped) {
        EXPECT_OK(BENCH_CALL(priority_queue_pop, &queue, &popped));
        EXPECT_LE(previous, popped);
    }
}

BENCH(priority_queues)
{
    for_each_key_set(measure_priority_queue, 20, KEY_PATTERN_COUNT);
}

static void measure_ordered_map(const key_set *keys)
{
    ordered_map map;
    EXPECT_OK(ordered_map_init(&map, create_heap_storage(keys)));
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_OK(BENCH_CALL(ordered_map_add, &map, get_key(keys, i), i));
    km_iterator iterator = ordered_map_begin(&map);
    for (uint32_t i = 0; i < keys->count; i++) {
        EXPECT_EQ(*BENCH_CALL(ordered_map_find, &map, get_key(keys, i)), i);
        EXPECT(BENCH_CALL(ordered_map_next, &map, &iterator));
    }
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_OK(BENCH_CALL(ordered_map_remove, &map, get_key(keys, i)));
}

BENCH(ordered_maps)
{
    for_each_key_set(measure_ordered_map, 100, KEY_PATTERN_COUNT);
}

static void measure_relocatable(const key_set *keys)
{
    km_reloc *heap = km_reloc_init(keys->memory, keys->bytes, 2);
    array numbers;
    hash_map map;
    EXPECT_OK(array_init(&numbers, km_storage_reloc(heap)));
    EXPECT_OK(hash_map_init(&map, km_storage_reloc(heap)));
    for (uint32_t i = 0; i < keys->count; i++) {
        EXPECT_OK(BENCH_CALL_AS("reloc_array_push", array_push, &numbers, i));
        EXPECT_OK(BENCH_CALL_AS("reloc_hash_map_add", hash_map_add, &map, get_key(keys, i), i));
    }
    for (uint32_t i = 0; i < keys->count; i++) {
        EXPECT_EQ(*BENCH_CALL_AS("reloc_array_at", array_at, &numbers, i), i);
        EXPECT_EQ(*BENCH_CALL_AS("reloc_hash_map_find", hash_map_find, &map, get_key(keys, i)), i);
    }
}

BENCH(in_the_relocatable_heap)
{
    for_each_key_set(measure_relocatable, 80, 1);
}

static void measure_search_tree(const key_set *keys)
{
    record *records = keys->memory;
    search_tree sorted = {0};
    for (uint32_t i = 0; i < keys->count; i++) {
        records[i] = (record){.key = get_key(keys, i)};
        EXPECT_OK(BENCH_CALL(search_tree_insert, &sorted, &records[i]));
    }
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_SAME(BENCH_CALL(search_tree_find, &sorted, &records[i]), &records[i]);
    for (uint32_t i = 0; i < keys->count; i++)
        EXPECT_OK(BENCH_CALL(search_tree_remove, &sorted, &records[i]));
}

BENCH(search_trees)
{
    for_each_key_set(measure_search_tree, sizeof(record), KEY_PATTERN_COUNT);
}

static int compare_keys(const void *a, const void *b)
{
    const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void measure_sort(const key_set *keys)
{
    uint32_t *km_keys = keys->memory, *libc_keys = km_keys + keys->count;
    for (uint32_t i = 0; i < keys->count; i++)
        km_keys[i] = libc_keys[i] = get_key(keys, i);
    BENCH_CALL(items_sort, km_keys, keys->count);
    BENCH_CALL_AS("libc_qsort", qsort, libc_keys, keys->count, sizeof *libc_keys, compare_keys);
    for (uint32_t i = 0; i < keys->count; i++) {
        EXPECT_EQ(BENCH_CALL(items_search, km_keys, keys->count, libc_keys[i]), i);
        EXPECT(BENCH_CALL_AS("libc_bsearch", bsearch, &km_keys[i], libc_keys, keys->count,
                             sizeof *libc_keys, compare_keys));
    }
}

BENCH(sorting)
{
    for_each_key_set(measure_sort, 8, KEY_PATTERN_COUNT);
}
