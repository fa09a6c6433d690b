/* The containers' calls that containers.c and hash_map.c omit, and the checks that a constant cost
 * does not grow with the size. Capacity is reserved first, so nothing grows. */
#include "container_types.h"
#include <kernel_mem/heap.h>
#include <kernel_mem/stack.h>
#include <string.h>

enum { SMALL_COUNT = 16 };

static km_storage create_storage(size_t count)
{
    const size_t bytes = 1024 + 40 * count;
    const km_allocator heap = km_heap_allocator(km_heap_init(test_memory(bytes), bytes));
    return BENCH_CONSTANT(km_storage_allocator, heap);
}

#define MEASURE_SETUP(name, self, count)                           \
    do {                                                           \
        const km_storage storage = create_storage(count);          \
        EXPECT_OK(BENCH_CALL(name##_init, self, storage));         \
        EXPECT_OK(BENCH_CALL(name##_reserve_compacting, self, 1)); \
        EXPECT_OK(BENCH_CALL(name##_reserve, self, count));        \
        EXPECT_EQ(BENCH_CONSTANT(name##_capacity, self), count);   \
    } while (0)

#define MEASURE_TEARDOWN(name, self)                           \
    do {                                                       \
        km_iterator iterator = BENCH_CALL(name##_begin, self); \
        EXPECT_NE(BENCH_CONSTANT(name##_count, self), 0);      \
        EXPECT(BENCH_CALL(name##_next, self, &iterator));      \
        BENCH_CALL(name##_clear, self);                        \
        BENCH_CALL(name##_destroy, self);                      \
    } while (0)

static void measure_array(size_t count)
{
    static const uint32_t three[] = {1, 2, 3};
    array numbers;
    uint32_t popped;
    MEASURE_SETUP(array, &numbers, count);
    for (uint32_t i = 0; i < count - 3; i++)
        EXPECT_OK(BENCH_CONSTANT(array_push, &numbers, i));
    EXPECT_OK(BENCH_CALL(array_insert_many, &numbers, count / 2, three, 3));
    EXPECT(BENCH_CONSTANT(array_at, &numbers, count / 2));
    EXPECT(BENCH_CONSTANT(array_data, &numbers) && BENCH_CONSTANT(array_last, &numbers));
    EXPECT_LT(BENCH_CALL(items_scan, array_data(&numbers), count, (uint32_t)count - 4), count);
    EXPECT_OK(BENCH_CONSTANT(array_remove_unordered, &numbers, 0));
    EXPECT_OK(BENCH_CONSTANT(array_pop, &numbers, &popped));
    EXPECT_OK(BENCH_CALL(array_shrink, &numbers));
    items_sort(array_data(&numbers), count - 2);
    EXPECT_NE(BENCH_CALL(items_lower_bound, array_data(&numbers), count - 2, 5), 0);
    MEASURE_TEARDOWN(array, &numbers);
}

static void measure_deque(size_t count)
{
    deque numbers;
    uint32_t popped;
    MEASURE_SETUP(deque, &numbers, count);
    for (uint32_t i = 0; i < count; i += 2) {
        EXPECT_OK(BENCH_CONSTANT(deque_push_back, &numbers, i));
        EXPECT_OK(BENCH_CONSTANT(deque_push_front, &numbers, i));
        EXPECT(BENCH_CONSTANT(deque_at, &numbers, i));
    }
    EXPECT(BENCH_CONSTANT(deque_first, &numbers) && BENCH_CONSTANT(deque_last, &numbers));
    EXPECT_OK(BENCH_CONSTANT(deque_pop_front, &numbers, &popped));
    EXPECT_OK(BENCH_CONSTANT(deque_pop_back, &numbers, &popped));
    MEASURE_TEARDOWN(deque, &numbers);
}

static void measure_priority_queue(size_t count)
{
    priority_queue queue;
    MEASURE_SETUP(priority_queue, &queue, count);
    for (uint32_t i = 0; i < count; i++)
        EXPECT_OK(priority_queue_push(&queue, i));
    EXPECT(BENCH_CONSTANT(priority_queue_first, &queue));
    MEASURE_TEARDOWN(priority_queue, &queue);
}

#define MEASURE_MAP_CALLS(name, self, count)                   \
    for (uint32_t i = 0; i < (count); i++) {                   \
        EXPECT_OK(BENCH_CALL(name##_add, self, 1000 * i, 0));  \
        EXPECT_OK(BENCH_CALL(name##_remove, self, 1000 * i));  \
        EXPECT_OK(BENCH_CALL(name##_put, self, 1000 * i, i));  \
        EXPECT(BENCH_CALL(name##_find, self, 1000 * (i / 2))); \
        EXPECT(BENCH_CALL(name##_contains, self, 1000 * i));   \
    }

static void measure_hash_map(size_t count)
{
    hash_map map;
    MEASURE_SETUP(hash_map, &map, count);
    MEASURE_MAP_CALLS(hash_map, &map, count)
    MEASURE_TEARDOWN(hash_map, &map);
}

static void measure_ordered_map(size_t count)
{
    ordered_map map;
    MEASURE_SETUP(ordered_map, &map, count);
    MEASURE_MAP_CALLS(ordered_map, &map, count)
    EXPECT(BENCH_CALL(ordered_map_first, &map) && BENCH_CALL(ordered_map_last, &map));
    km_iterator from_key = BENCH_CALL(ordered_map_begin_at, &map, 5000);
    EXPECT(ordered_map_next(&map, &from_key));
    MEASURE_TEARDOWN(ordered_map, &map);
}

static void measure_list(record *records, size_t count)
{
    list queue = {0};
    for (record *item = records; item < records + count - 2; item += 2) {
        EXPECT_OK(BENCH_CONSTANT(list_push_back, &queue, item));
        EXPECT_OK(BENCH_CONSTANT(list_push_front, &queue, item + 1));
    }
    EXPECT_OK(BENCH_CONSTANT(list_insert_before, records, &records[count - 1]));
    EXPECT(BENCH_CONSTANT(list_first, &queue) && BENCH_CONSTANT(list_last, &queue));
    EXPECT(BENCH_CONSTANT(list_after, &queue, records));
    EXPECT(BENCH_CONSTANT(list_before, &queue, records));
    km_iterator iterator = BENCH_CONSTANT(list_begin, &queue);
    EXPECT(BENCH_CONSTANT(list_next, &queue, &iterator));
    EXPECT_OK(BENCH_CONSTANT(list_remove, records));
    EXPECT(BENCH_CONSTANT(list_pop_front, &queue) && BENCH_CONSTANT(list_pop_back, &queue));
}

static void measure_tree(record *records, size_t count)
{
    for (size_t i = 1; i < count; i++)
        EXPECT_OK(tree_attach(records, &records[i]));
    record *middle = &records[count / 2];
    EXPECT(BENCH_CONSTANT(tree_parent, middle) && BENCH_CONSTANT(tree_next_sibling, middle));
    EXPECT(BENCH_CONSTANT(tree_first_child, records));
    km_iterator iterator = BENCH_CONSTANT(tree_begin, records);
    EXPECT(tree_next(records, &iterator));
    EXPECT_OK(BENCH_CONSTANT(tree_detach, middle));
}

static void measure_search_tree(record *records, size_t count)
{
    search_tree sorted = {0};
    for (uint32_t i = 0; i < count; i++) {
        records[i].key = i;
        EXPECT_OK(search_tree_insert(&sorted, &records[i]));
    }
    km_iterator iterator = BENCH_CALL(search_tree_begin, &sorted);
    for (record *item = records + 1; item < records + count - 1; item++) {
        EXPECT_SAME(BENCH_CALL(search_tree_lower_bound, &sorted, item), item);
        EXPECT(BENCH_CALL(search_tree_after, item) && BENCH_CALL(search_tree_before, item));
        EXPECT(BENCH_CALL(search_tree_next, &sorted, &iterator));
    }
    EXPECT(BENCH_CALL(search_tree_first, &sorted) && BENCH_CALL(search_tree_last, &sorted));
    EXPECT_EQ(BENCH_CONSTANT(search_tree_count, &sorted), count);
}

static void measure_intrusive(size_t count)
{
    record *records = memset(test_memory(count * sizeof(record)), 0, count * sizeof(record));
    measure_list(records, count);
    measure_tree(records, count);
    measure_search_tree(records, count);
}

static void measure_storage_calls(size_t bytes)
{
    void *memory = test_memory(bytes);
    array numbers;
    EXPECT_OK(array_init(&numbers, BENCH_CONSTANT(km_storage_fixed, memory, bytes)));
    EXPECT_OK(array_init(&numbers, BENCH_CONSTANT(km_storage_embedded, memory, bytes)));
    km_reloc *heap = km_reloc_init(memory, bytes, 2);
    EXPECT_OK(array_init(&numbers, BENCH_CONSTANT(km_storage_reloc, heap)));
}

/* The compacting forms in a relocatable heap, including growth from empty. */
static void measure_compacting_calls(size_t count)
{
    const size_t bytes = 1024 + count * (96 + 6 * sizeof(void *));
    const km_storage storage = km_storage_reloc(km_reloc_init(test_memory(bytes), bytes, 8));
    array numbers;
    deque queue;
    priority_queue heap;
    hash_map hashed;
    ordered_map ordered;
    EXPECT(array_init(&numbers, storage) == KM_OK && deque_init(&queue, storage) == KM_OK);
    EXPECT(hash_map_init(&hashed, storage) == KM_OK &&
           ordered_map_init(&ordered, storage) == KM_OK);
    EXPECT_OK(priority_queue_init(&heap, storage));
    for (uint32_t key = 0; key < count; key += 2) {
        EXPECT_OK(BENCH_CALL(array_push_compacting, &numbers, key));
        EXPECT_OK(BENCH_CALL(array_insert_compacting, &numbers, key, key));
        EXPECT_OK(BENCH_CALL(array_insert_many_compacting, &numbers, key, &key, 1));
        EXPECT_OK(BENCH_CALL(deque_push_back_compacting, &queue, key));
        EXPECT_OK(BENCH_CALL(deque_push_front_compacting, &queue, key));
        EXPECT_OK(BENCH_CALL(priority_queue_push_compacting, &heap, key));
        EXPECT_OK(BENCH_CALL(hash_map_add_compacting, &hashed, key, 0));
        EXPECT_OK(BENCH_CALL(hash_map_put_compacting, &hashed, key + 1, 0));
        EXPECT_OK(BENCH_CALL(ordered_map_add_compacting, &ordered, key, 0));
        EXPECT_OK(BENCH_CALL(ordered_map_put_compacting, &ordered, key + 1, 0));
    }
}

static void measure_resize(size_t bytes)
{
    const km_allocator stack = km_stack_allocator(km_stack_init(test_memory(bytes), bytes));
    void *block = km_allocator_alloc(stack, bytes / 4, KM_ALIGNMENT);
    EXPECT_SAME(
        BENCH_CONSTANT(km_allocator_resize, stack, block, bytes / 4, bytes / 2, KM_ALIGNMENT),
        block);
}

static void measure_key_calls(size_t length)
{
    char *text = memset(test_memory(length + 1), 'k', length);
    text[length] = '\0';
    EXPECT_SAME(BENCH_CALL(km_name_of, text).text, text);
    const uint32_t hash = BENCH_CALL(km_text_hash, text);
    EXPECT_EQ(BENCH_CALL(km_text_compare, text, text), 0);
    EXPECT_NE(BENCH_CONSTANT(km_hash_combine, hash, 1), hash);
    EXPECT_NE(BENCH_CONSTANT(km_integer_hash, hash), 0);
}

BENCH(arrays)
{
    bench_run_at_two_sizes(measure_array, SMALL_COUNT);
}

BENCH(deques)
{
    bench_run_at_two_sizes(measure_deque, SMALL_COUNT);
}

BENCH(priority_queues)
{
    bench_run_at_two_sizes(measure_priority_queue, SMALL_COUNT);
}

BENCH(hash_maps)
{
    bench_run_at_two_sizes(measure_hash_map, SMALL_COUNT);
    bench_set_limit("hash_map_add", 42);
}

BENCH(ordered_maps)
{
    bench_run_at_two_sizes(measure_ordered_map, SMALL_COUNT);
}

BENCH(compacting_forms)
{
    measure_compacting_calls(SMALL_COUNT);
}

BENCH(lists_and_trees)
{
    bench_run_at_two_sizes(measure_intrusive, SMALL_COUNT);
}

BENCH(storage)
{
    bench_run_at_two_sizes(measure_storage_calls, 800);
}

BENCH(allocator_resize)
{
    bench_run_at_two_sizes(measure_resize, 400);
}

BENCH(keys)
{
    bench_run_at_two_sizes(measure_key_calls, SMALL_COUNT);
}
