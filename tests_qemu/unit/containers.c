/* The containers that have storage. */
#include "model.h"
#include <kernel_mem/array.h>
#include <kernel_mem/deque.h>
#include <kernel_mem/hash_map.h>
#include <kernel_mem/heap.h>
#include <kernel_mem/ordered_map.h>
#include <kernel_mem/priority_queue.h>

MODEL(sequences);
MODEL(maps);

typedef struct aligned_item {
    _Alignas(64) uint32_t number;
} aligned_item;

KM_DEFINE_ARRAY(array, uint32_t);
KM_DEFINE_ARRAY(aligned_array, aligned_item);
KM_DEFINE_DEQUE(deque, uint32_t);
KM_DEFINE_PRIORITY_QUEUE(priority_queue, uint32_t, KM_GREATER);
KM_DEFINE_HASH_MAP(hash_map, uint32_t, uint32_t, KM_HASH_INTEGER, KM_EQUAL);
KM_DEFINE_HASH_SET(hash_set, uint8_t, KM_HASH_INTEGER, KM_EQUAL);
KM_DEFINE_HASH_SET(name_set, km_name, KM_HASH_NAME, KM_EQUAL_NAME);
KM_DEFINE_ORDERED_MAP(ordered_map, uint32_t, uint32_t, KM_LESS);
KM_DEFINE_ORDERED_MAP(string_map, const char *, int, KM_LESS_TEXT);

enum { HEAP_BYTES = 6000, ITEM_COUNT = 70 };

static km_reloc *create_reloc(void)
{
    return km_reloc_init(test_memory(HEAP_BYTES), HEAP_BYTES, 64);
}

static km_storage create_heap_storage(size_t bytes)
{
    return km_storage_allocator(km_heap_allocator(km_heap_init(test_memory(bytes), bytes)));
}

static void run_model(model *model_function, uint32_t seeds)
{
    char *memory = test_memory(HEAP_BYTES);
    for (uint32_t seed = 1; seed <= seeds; seed++) {
        choices source = test_choices(seed);
        model_function(&source, memory + seed % 4, seed % 8 ? HEAP_BYTES - 4 : 1024, 700);
    }
}

TEST(sequences_match_reference_model_on_every_storage)
{
    run_model(sequences_model, 32);
}

TEST(maps_match_reference_model_on_every_storage)
{
    run_model(maps_model, 24);
}

/* An allocator that fails from request number `failing_request`, counted from 1, until the test
 * clears `is_failing`. So the retries of that request fail too. */
typedef struct failing_allocator {
    km_heap *heap;
    unsigned request_count, failing_request;
    bool is_failing;
} failing_allocator;

static void *failing_alloc(void *self, size_t size, size_t alignment)
{
    failing_allocator *allocator = self;
    allocator->is_failing |= ++allocator->request_count == allocator->failing_request;
    return allocator->is_failing ? NULL : km_heap_alloc_aligned(allocator->heap, size, alignment);
}

static km_status failing_free(void *self, void *block, size_t size)
{
    test_fill(block, size, 0);
    return km_heap_free(((failing_allocator *)self)->heap, block);
}

static const km_allocator_calls failing_calls = {.alloc = failing_alloc, .free = failing_free};

/* The guarantees that all containers share. `add` adds the number n to `self`; `number` reads it
 * back from `item`. */
#define TEST_CONTAINER(name, BYTES, add, number)                                           \
    static km_status name##_add_number(name *self, uint32_t n)                             \
    {                                                                                      \
        return add;                                                                        \
    }                                                                                      \
    static void name##_expect_first_numbers(const name *self, uint32_t count)              \
    {                                                                                      \
        bool is_seen[ITEM_COUNT + 1] = {false};                                            \
        EXPECT_EQ(name##_count(self), count);                                              \
        KM_FOR_EACH (name, item, self) {                                                   \
            EXPECT((number) < name##_count(self) && !is_seen[number]);                     \
            is_seen[number] = true, count--;                                               \
        }                                                                                  \
        EXPECT_EQ(count, 0);                                                               \
    }                                                                                      \
    TEST(name##_is_unchanged_when_allocation_fails)                                        \
    {                                                                                      \
        failing_allocator allocator = {.heap = km_heap_init(test_memory(9000), 9000)};     \
        for (unsigned failures = 1; failures != 0; allocator.request_count = 0) {          \
            name self;                                                                     \
            allocator.failing_request++, failures = 0;                                     \
            EXPECT_OK(name##_init(                                                         \
                &self, km_storage_allocator((km_allocator){&failing_calls, &allocator}))); \
            for (uint32_t n = 0; n < ITEM_COUNT;) {                                        \
                const size_t capacity = name##_capacity(&self);                            \
                const km_status status = name##_add_number(&self, n);                      \
                EXPECT(status == KM_OK ||                                                  \
                       (status == KM_FULL && name##_capacity(&self) == capacity));         \
                status == KM_OK ? n++ : failures++;                                        \
                allocator.is_failing = false;                                              \
                name##_expect_first_numbers(&self, n);                                     \
            }                                                                              \
            name##_destroy(&self);                                                         \
            EXPECT_EQ(failures, allocator.failing_request <= allocator.request_count);     \
            EXPECT_EQ(km_heap_stats(allocator.heap).used, 0);                              \
        }                                                                                  \
        EXPECT_LE(3, allocator.failing_request);                                           \
    }                                                                                      \
    TEST(name##_sizing_macro_suffices_at_any_alignment)                                    \
    {                                                                                      \
        char *memory = test_memory(BYTES(name, ITEM_COUNT) + 32);                          \
        for (uint32_t count = 1; count <= ITEM_COUNT; count++) {                           \
            char *start = memory + count % 16, *end = start + BYTES(name, count);          \
            name self;                                                                     \
            test_fill(end, 16, count);                                                     \
            EXPECT_OK(name##_init(&self, km_storage_fixed(start, BYTES(name, count))));    \
            uint32_t added = 0;                                                            \
            while (name##_add_number(&self, added) == KM_OK)                               \
                added++;                                                                   \
            EXPECT(added >= count && added == name##_capacity(&self));                     \
            name##_expect_first_numbers(&self, added);                                     \
            EXPECT(test_holds(end, 16, count));                                            \
        }                                                                                  \
    }                                                                                      \
    TEST(name##_reserve_rejects_overflowing_capacity)                                      \
    {                                                                                      \
        name self;                                                                         \
        EXPECT_OK(name##_init(&self, create_heap_storage(HEAP_BYTES)));                    \
        EXPECT_OK(name##_add_number(&self, 0));                                            \
        for (size_t capacity = SIZE_MAX; capacity > HEAP_BYTES; capacity /= 2) {           \
            EXPECT_EQ(name##_reserve(&self, capacity), KM_FULL);                           \
            EXPECT_EQ(name##_reserve(&self, capacity / 2 + 2), KM_FULL);                   \
        }                                                                                  \
        name##_expect_first_numbers(&self, 1);                                             \
    }                                                                                      \
    TEST(name##_rejects_items_without_valid_storage)                                       \
    {                                                                                      \
        const km_storage invalid_storages[] = {{0},                                        \
                                               km_storage_fixed(NULL, 100),                \
                                               km_storage_fixed(test_memory(8), 3),        \
                                               km_storage_fixed(test_memory(8), SIZE_MAX), \
                                               km_storage_embedded(NULL, 100),             \
                                               km_storage_allocator((km_allocator){0}),    \
                                               km_storage_reloc(NULL)};                    \
        name self = {0};                                                                   \
        for (size_t i = 0; i < sizeof invalid_storages / sizeof *invalid_storages; i++) {  \
            EXPECT_EQ(name##_add_number(&self, 0), KM_BAD_ARGUMENT);                       \
            name##_destroy(&self);                                                         \
            name##_expect_first_numbers(&self, 0);                                         \
            EXPECT_EQ(name##_init(&self, invalid_storages[i]), KM_BAD_ARGUMENT);           \
        }                                                                                  \
        EXPECT_EQ(name##_add_number(&self, 0), KM_BAD_ARGUMENT);                           \
    }

TEST_CONTAINER(array, KM_CONTAINER_BYTES, array_push(self, n), *item)
TEST_CONTAINER(deque, KM_CONTAINER_BYTES, (n % 3 ? deque_push_back : deque_push_front)(self, n),
               *item)
TEST_CONTAINER(priority_queue, KM_CONTAINER_BYTES, priority_queue_push(self, n), *item)
TEST_CONTAINER(hash_map, KM_HASH_MAP_BYTES, hash_map_add(self, n * 77, n),
               *hash_map_find(self, item->key))
TEST_CONTAINER(hash_set, KM_HASH_MAP_BYTES, hash_set_add(self, (uint8_t)n), item->key)
TEST_CONTAINER(ordered_map, KM_ORDERED_MAP_BYTES, ordered_map_add(self, n ^ 21, n),
               *ordered_map_find(self, item->key))

TEST(empty_containers_return_null_or_not_found)
{
    array container = {0};
    deque queue = {0};
    priority_queue max_heap = {0};
    hash_map hashed = {0};
    ordered_map ordered = {0};
    EXPECT(!array_data(&container) && !array_last(&container) && !priority_queue_first(&max_heap));
    EXPECT(!deque_first(&queue) && !deque_last(&queue) && !hash_map_find(&hashed, 1));
    EXPECT(!ordered_map_first(&ordered) && !ordered_map_last(&ordered) &&
           !ordered_map_contains(&ordered, 1));
    EXPECT_EQ(array_pop(&container, NULL), KM_NOT_FOUND);
    EXPECT_EQ(deque_pop_front(&queue, NULL), KM_NOT_FOUND);
    EXPECT_EQ(deque_pop_back(&queue, NULL), KM_NOT_FOUND);
    EXPECT_EQ(priority_queue_pop(&max_heap, NULL), KM_NOT_FOUND);
    EXPECT_EQ(hash_map_remove(&hashed, 1), KM_NOT_FOUND);
    EXPECT_EQ(ordered_map_remove(&ordered, 1), KM_NOT_FOUND);
}

TEST(array_rejects_out_of_range_arguments)
{
    const uint32_t three[] = {1, 2, 3};
    array container;
    EXPECT_OK(array_init(&container, create_heap_storage(1024)));
    EXPECT_OK(array_insert_many(&container, 0, three, 3));
    EXPECT(!array_at(&container, 3));
    EXPECT_EQ(array_insert(&container, 4, 0), KM_BAD_ARGUMENT);
    EXPECT_EQ(array_insert_many(&container, 0, NULL, 1), KM_BAD_ARGUMENT);
    EXPECT_EQ(array_insert_many(&container, 0, array_at(&container, 1), 3), KM_BAD_ARGUMENT);
    EXPECT_EQ(array_insert_many(&container, 0, three, SIZE_MAX), KM_FULL);
    EXPECT_EQ(array_remove(&container, 4, 0), KM_BAD_ARGUMENT);
    EXPECT_EQ(array_remove(&container, 1, SIZE_MAX), KM_BAD_ARGUMENT);
    EXPECT_EQ(array_remove_unordered(&container, 3), KM_BAD_ARGUMENT);
    EXPECT(array_count(&container) == 3 && *array_last(&container) == 3);
}

TEST(array_shrink_frees_unused_capacity)
{
    km_reloc *heap = create_reloc();
    array container;
    EXPECT_OK(array_init(&container, km_storage_reloc(heap)));
    EXPECT_OK(array_reserve(&container, 500));
    EXPECT_OK(array_push(&container, 0));
    EXPECT_OK(array_shrink(&container));
    EXPECT_LE(km_reloc_stats(heap).used, KM_RELOC_BLOCK_BYTES(16));
    array_expect_first_numbers(&container, 1);
    array_clear(&container);
    EXPECT_OK(array_shrink(&container));
    EXPECT_EQ(km_reloc_stats(heap).used, 0);
}

TEST(arguments_may_alias_storage_freed_by_growth)
{
    failing_allocator allocator = {.heap = km_heap_init(test_memory(HEAP_BYTES), HEAP_BYTES)};
    const km_storage storage = km_storage_allocator((km_allocator){&failing_calls, &allocator});
    array container;
    hash_map successors;
    EXPECT_OK(array_init(&container, storage));
    EXPECT_OK(array_push(&container, 7));
    for (size_t count = 1; count < 128; count *= 2)
        EXPECT_OK(array_insert_many(&container, count / 2, array_data(&container), count));
    EXPECT_OK(array_push(&container, *array_last(&container)));
    KM_FOR_EACH (array, item, &container)
        EXPECT_EQ(*item, 7);

    EXPECT_OK(hash_map_init(&successors, storage));
    EXPECT_OK(hash_map_add(&successors, 0, 1));
    for (uint32_t key = 0; key < 40; key++)
        EXPECT_OK(hash_map_add(&successors, *hash_map_find(&successors, key), key + 2));
    EXPECT_EQ(*hash_map_find(&successors, 40), 41);
}

/* Leaves half of the heap free, in blocks of 120 bytes. */
static void fragment_heap(km_reloc *heap)
{
    km_handle blocks[64];
    size_t count = 0;
    while ((blocks[count] = km_reloc_alloc(heap, 120)).bits)
        count++;
    for (size_t i = 0; i < count; i += 2)
        EXPECT_OK(km_reloc_free(heap, blocks[i]));
}

TEST(only_reserve_compacting_moves_other_blocks)
{
    km_reloc *heap = create_reloc();
    hash_map grown;
    deque unallocated;
    EXPECT_OK(hash_map_init(&grown, km_storage_reloc(heap)));
    EXPECT_OK(deque_init(&unallocated, km_storage_reloc(heap)));
    EXPECT_OK(hash_map_add_number(&grown, 0));
    fragment_heap(heap);
    EXPECT_EQ(hash_map_reserve(&grown, 64), KM_FRAGMENTED);
    EXPECT_EQ(deque_reserve(&unallocated, 200), KM_FRAGMENTED);
    EXPECT_EQ(km_reloc_details(heap).moved_bytes, 0);

    EXPECT_OK(hash_map_reserve_compacting(&grown, 64));
    EXPECT_OK(deque_reserve_compacting(&unallocated, 200));
    EXPECT(hash_map_capacity(&grown) == 64 && deque_capacity(&unallocated) == 200);
    hash_map_expect_first_numbers(&grown, 1);
}

TEST(nested_container_grows_and_survives_compaction)
{
    km_reloc *heap = create_reloc();
    test_misuse_log misuse;
    test_watch_misuse(km_reloc_base(heap), &misuse);
    const km_handle first_block = km_reloc_alloc(heap, 200),
                    container_block = km_reloc_alloc(heap, sizeof(ordered_map));
    ordered_map *old_address = km_reloc_get(heap, container_block);
    EXPECT_OK(ordered_map_init(old_address, km_storage_reloc(heap)));
    for (uint32_t n = 0; n < 20; n++)
        EXPECT_OK(ordered_map_add_number(old_address, n));
    EXPECT_OK(ordered_map_reserve_compacting(old_address, 60));
    EXPECT_EQ(misuse.calls, 0);

    EXPECT_OK(km_reloc_free(heap, first_block));
    km_reloc_compact_all(heap);
    EXPECT(km_reloc_get(heap, container_block) != old_address);
    ordered_map_expect_first_numbers(km_reloc_get(heap, container_block), 20);
}

TEST(embedded_storage_is_copied_with_container)
{
    struct inventory {
        hash_map counts;
        char storage[KM_HASH_MAP_BYTES(hash_map, 4)];
    } first, second;
    EXPECT_OK(
        hash_map_init(&first.counts, km_storage_embedded(first.storage, sizeof first.storage)));
    EXPECT_OK(hash_map_put(&first.counts, 1, 10));
    second = first;
    EXPECT_OK(hash_map_put(&first.counts, 1, 11));
    EXPECT(*hash_map_find(&first.counts, 1) == 11 && *hash_map_find(&second.counts, 1) == 10);
}

_Static_assert(_Alignof(array) == KM_ALIGNMENT, "a copy could misalign embedded items");

TEST(storage_preserves_extended_alignment)
{
    km_reloc *heap = create_reloc();
    const km_handle first_block = km_reloc_alloc(heap, 72);
    char *memory = test_memory(400);
    const km_storage storages[] = {km_storage_fixed(memory + 1, 399), create_heap_storage(2048),
                                   km_storage_reloc(heap)};
    aligned_array container;
    EXPECT_EQ(aligned_array_init(&container, km_storage_embedded(memory, 400)), KM_BAD_ALIGNMENT);
    for (size_t i = 0; i < 3; i++) {
        EXPECT_OK(aligned_array_init(&container, storages[i]));
        for (uint32_t n = 0; n < 4; n++)
            EXPECT_OK(aligned_array_insert_many(&container, n, &(aligned_item){n}, 1));
        EXPECT_EQ((uintptr_t)aligned_array_data(&container) % 64, 0);
    }
    EXPECT_OK(km_reloc_free(heap, first_block));
    km_reloc_compact_all(heap);
    EXPECT((uintptr_t)aligned_array_data(&container) % 64 == 0 &&
           aligned_array_last(&container)->number == 3);
}

TEST(hash_map_init_rejects_storage_too_small_for_links)
{
    hash_map map;
    EXPECT_EQ(hash_map_init(&map, km_storage_fixed(test_memory(16), 16)), KM_BAD_ARGUMENT);
    EXPECT_EQ(hash_map_add(&map, 1, 1), KM_BAD_ARGUMENT);
    EXPECT(!hash_map_find(&map, 1));
}

static void add_keys_and_remove_half(hash_map *map, uint32_t count)
{
    for (uint32_t n = 0; n < count; n++)
        EXPECT_OK(hash_map_add(map, n * 3, n));
    for (uint32_t n = 0; n < count; n += 2)
        EXPECT_OK(hash_map_remove(map, n * 3));
    for (uint32_t n = 0; n < count; n++) {
        const uint32_t *value = hash_map_find(map, n * 3);
        EXPECT(n % 2 ? value && *value == n : !value);
    }
}

TEST(hash_map_grows_past_16_bit_links)
{
    hash_map map;
    EXPECT_OK(hash_map_init(&map, create_heap_storage(3750000)));
    EXPECT_OK(hash_map_reserve(&map, UINT16_MAX));
    add_keys_and_remove_half(&map, UINT16_MAX + 100);
    EXPECT_OK(hash_map_reserve(&map, hash_map_capacity(&map) + 1));
    EXPECT_EQ(*hash_map_find(&map, 3 * UINT16_MAX), UINT16_MAX);
}

TEST(hash_map_sizing_macro_is_exact_at_link_width_boundary)
{
    void *memory = test_memory(KM_HASH_MAP_BYTES(hash_map, UINT16_MAX + 1));
    for (uint32_t count = UINT16_MAX; count <= UINT16_MAX + 1; count++) {
        hash_map map;
        EXPECT_OK(
            hash_map_init(&map, km_storage_fixed(memory, KM_HASH_MAP_BYTES(hash_map, count))));
        EXPECT_EQ(hash_map_capacity(&map), count);
        EXPECT_OK(hash_map_add(&map, 1, count));
        EXPECT_EQ(*hash_map_find(&map, 1), count);
    }
}

static uint32_t comparison_count;

static bool is_equal_counted(const uint64_t *a, const uint64_t *b)
{
    return comparison_count++, *a == *b;
}

KM_DEFINE_HASH_SET(counting_set, uint64_t, KM_HASH_INTEGER, is_equal_counted);

/* A uniform hash takes 1.5 comparisons per key; one that fails on a stride takes 128. */
TEST(hash_distributes_keys_of_any_stride)
{
    enum { KEY_COUNT = 256 };
    counting_set set;
    const size_t bytes = KM_HASH_MAP_BYTES(counting_set, KEY_COUNT);
    EXPECT_OK(counting_set_init(&set, km_storage_fixed(test_memory(bytes), bytes)));
    uint64_t fibonacci = 1, previous = 1;
    for (unsigned round = 0; round < 112; round++) {
        fibonacci += previous, previous = fibonacci - previous;
        const uint64_t stride = round < 56 ? fibonacci : UINT64_C(1) << (round - 56);
        counting_set_clear(&set);
        for (uint64_t i = 0; i < KEY_COUNT; i++)
            EXPECT_OK(counting_set_add(&set, i * stride));
        comparison_count = 0;
        for (uint64_t i = 0; i < KEY_COUNT; i++)
            EXPECT(counting_set_contains(&set, i * stride));
        EXPECT_LE(comparison_count, 3 * KEY_COUNT);
    }
}

TEST(string_keys_compare_by_content)
{
    char same[] = "sword";
    const char *const in_order[] = {"", "s", "sword", "swords", "\303\251p\303\251e"};
    name_set set;
    string_map map;
    EXPECT_OK(name_set_init(&set, create_heap_storage(2048)));
    EXPECT_OK(string_map_init(&map, create_heap_storage(2048)));
    for (int i = 0; i < 5; i++) {
        EXPECT_OK(name_set_add(&set, km_name_of(in_order[i * 2 % 5])));
        EXPECT_OK(string_map_add(&map, in_order[i * 2 % 5], i * 2 % 5));
    }
    EXPECT_EQ(name_set_add(&set, km_name_of(same)), KM_ALREADY_EXISTS);
    EXPECT(!name_set_contains(&set, km_name_of("swor")));
    EXPECT(*string_map_find(&map, same) == 2);
    int expected = 0;
    KM_FOR_EACH (string_map, item, &map)
        EXPECT_EQ(item->value, expected++);
    EXPECT(string_map_first(&map)->value == 0 && string_map_last(&map)->value == 4);
}

TEST(name_equality_compares_every_byte_on_hash_collision)
{
    char *text = test_memory(300), *copy_text = test_memory(301);
    for (size_t length = 1; length < 300; length += length < 12 || length > 250 ? 1 : 80) {
        for (size_t i = 0; i <= length; i++)
            text[i] = copy_text[i + 1] = i < length ? (char)('a' + i % 26) : 0;
        const km_name name = km_name_of(text), copy = km_name_of(copy_text + 1);
        EXPECT(KM_EQUAL_NAME(&name, &copy));
        for (size_t i = 1; i <= length; i += length < 100 ? 1 : 17) {
            copy_text[i] ^= 0x20;
            EXPECT(!KM_EQUAL_NAME(&name, &copy));
            EXPECT_NE(km_text_hash(copy_text + 1), name.hash);
            copy_text[i] ^= 0x20;
        }
    }
}

TEST(map_iterators_end_after_destroy)
{
    hash_map hashed;
    ordered_map ordered;
    EXPECT_OK(hash_map_init(&hashed, create_heap_storage(1024)));
    EXPECT_OK(ordered_map_init(&ordered, create_heap_storage(1024)));
    EXPECT_OK(hash_map_add(&hashed, 1, 1));
    EXPECT_OK(ordered_map_add(&ordered, 1, 1));
    km_iterator hash_iterator = hash_map_begin(&hashed),
                ordered_iterator = ordered_map_begin(&ordered);
    hash_map_destroy(&hashed);
    ordered_map_destroy(&ordered);
    EXPECT(!hash_map_next(&hashed, &hash_iterator) &&
           !ordered_map_next(&ordered, &ordered_iterator));
}
