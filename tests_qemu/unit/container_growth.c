/* Container growth: in-place resizing, retry with a smaller increment, and the compacting forms. */
#include "interrupts.h"
#include <kernel_mem/array.h>
#include <kernel_mem/deque.h>
#include <kernel_mem/hash_map.h>
#include <kernel_mem/heap.h>
#include <kernel_mem/ordered_map.h>
#include <kernel_mem/priority_queue.h>
#include <kernel_mem/reloc_options.h>
#include <kernel_mem/stack.h>

KM_DEFINE_ARRAY(array, uint32_t);
KM_DEFINE_DEQUE(deque, uint32_t);
KM_DEFINE_PRIORITY_QUEUE(priority_queue, uint32_t, KM_LESS);
KM_DEFINE_HASH_MAP(hash_map, uint32_t, uint32_t, KM_HASH_INTEGER, KM_EQUAL);
KM_DEFINE_HASH_SET(hash_set, uint32_t, KM_HASH_INTEGER, KM_EQUAL);
KM_DEFINE_ORDERED_MAP(ordered_map, uint32_t, uint32_t, KM_LESS);

enum { HEAP_BYTES = 8000, MAX_BLOCKS = 80, FILLER_BYTES = 120, INITIAL_COUNT = 40 };

/* ---- A single container in each allocator ---- */

enum { HEAP, STACK, RELOC, ALLOCATOR_KIND_COUNT };

static km_storage create_storage(int kind, void *memory, size_t bytes)
{
    if (kind == RELOC)
        return km_storage_reloc(km_reloc_init(memory, bytes, 8));
    return km_storage_allocator(kind == HEAP ? km_heap_allocator(km_heap_init(memory, bytes))
                                             : km_stack_allocator(km_stack_init(memory, bytes)));
}

/* An allocator without a resize entry, which fails each request above `max_size`. */
typedef struct limited_allocator {
    km_heap *heap;
    size_t max_size;
    unsigned request_count;
} limited_allocator;

static void *limited_alloc(void *self, size_t size, size_t alignment)
{
    limited_allocator *allocator = self;
    allocator->request_count++;
    return size <= allocator->max_size ? km_heap_alloc_aligned(allocator->heap, size, alignment)
                                       : NULL;
}

static km_status limited_free(void *self, void *block, size_t size)
{
    (void)size;
    return km_heap_free(((limited_allocator *)self)->heap, block);
}

static const km_allocator_calls limited_calls = {.alloc = limited_alloc, .free = limited_free};

/* ---- Containers inside a fragmented relocatable heap ---- */

static km_reloc *create_reloc(void)
{
    km_reloc *heap = km_reloc_init(test_memory(HEAP_BYTES), HEAP_BYTES, MAX_BLOCKS);
    EXPECT(heap);
    return heap;
}

/* Fills the heap, then frees every second filler block. The first one stays allocated, so that the
 * block before it cannot grow in place. */
static void fragment_heap(km_reloc *heap)
{
    km_handle fillers[MAX_BLOCKS + 1];
    size_t count = 0;
    while ((fillers[count] = km_reloc_alloc(heap, FILLER_BYTES)).bits)
        count++;
    while (km_reloc_alloc(heap, 1).bits) {
    }
    for (size_t index = 1; index < count; index += 2)
        EXPECT_OK(km_reloc_free(heap, fillers[index]));
}

/* Allocates a block that sliding compaction moves once *padding, allocated before it, is freed. */
static km_handle alloc_after_padding(km_reloc *heap, size_t size, km_handle *padding)
{
    *padding = km_reloc_alloc(heap, FILLER_BYTES);
    const km_handle block = km_reloc_alloc(heap, size);
    EXPECT(block.bits);
    return block;
}

/* Defines the tests for one call that adds to the container type `name`. The variadic arguments
 * follow `self` in that call, and add the number `n`. `number` reads it back from `item`. */
#define TEST_GROWTH(name, call, number, ...)                                                    \
    static void call##_expect_numbers(const name *self, uint32_t count)                         \
    {                                                                                           \
        uint64_t sum = 0, square_sum = 0;                                                       \
        EXPECT_EQ(name##_count(self), count);                                                   \
        KM_FOR_EACH (name, item, self) {                                                        \
            sum += (number);                                                                    \
            square_sum += (uint64_t)(number) * (number);                                        \
        }                                                                                       \
        EXPECT_EQ(2 * sum, (uint64_t)count * (count - 1));                                      \
        EXPECT_EQ(3 * square_sum, sum * (2 * count - 1));                                       \
    }                                                                                           \
    static km_status call##_until_failure(name *self)                                           \
    {                                                                                           \
        km_status status = KM_OK;                                                               \
        for (uint32_t n = (uint32_t)name##_count(self); status == KM_OK; n++)                   \
            status = call(self, __VA_ARGS__);                                                   \
        return status;                                                                          \
    }                                                                                           \
    TEST(call##_fills_90_percent_of_each_allocator)                                             \
    {                                                                                           \
        enum { MIN_BYTES = 32 << 10, MAX_BYTES = 52 << 10, STEP_BYTES = 5 << 10 };              \
        void *memory = test_memory(MAX_BYTES);                                                  \
        for (int kind = HEAP; kind < ALLOCATOR_KIND_COUNT; kind++) {                            \
            for (size_t bytes = MIN_BYTES; bytes <= MAX_BYTES; bytes += STEP_BYTES) {           \
                name self;                                                                      \
                EXPECT_OK(name##_init(&self, create_storage(kind, memory, bytes)));             \
                EXPECT(!km_status_is_misuse(call##_until_failure(&self)));                      \
                call##_expect_numbers(&self, (uint32_t)name##_capacity(&self));                 \
                EXPECT_LE(bytes * 9, ((const km_container *)&self.core)->bytes * 10);           \
            }                                                                                   \
        }                                                                                       \
    }                                                                                           \
    TEST(call##_retries_down_to_one_item)                                                       \
    {                                                                                           \
        limited_allocator allocator = {km_heap_init(test_memory(HEAP_BYTES), HEAP_BYTES), 1001, \
                                       0};                                                      \
        const km_allocator parent = {&limited_calls, &allocator};                               \
        name self;                                                                              \
        EXPECT_OK(name##_init(&self, km_storage_allocator(parent)));                            \
        EXPECT_EQ(call##_until_failure(&self), KM_FULL);                                        \
        EXPECT_LE(allocator.request_count,                                                      \
                  80); /* an array that grew by single items would make 250 */                  \
        call##_expect_numbers(&self, (uint32_t)name##_capacity(&self));                         \
        EXPECT_EQ(name##_reserve(&self, name##_capacity(&self) + 1), KM_FULL);                  \
    }                                                                                           \
    TEST(call##_compacting_grows_container_inside_heap)                                         \
    {                                                                                           \
        km_reloc *heap = create_reloc();                                                        \
        km_handle padding;                                                                      \
        const km_handle owner = alloc_after_padding(heap, sizeof(name), &padding);              \
        name *const old_address = km_reloc_get(heap, owner);                                    \
        EXPECT_OK(name##_init(old_address, km_storage_reloc(heap)));                            \
        EXPECT_OK(name##_reserve(old_address, INITIAL_COUNT));                                  \
        fragment_heap(heap);                                                                    \
        EXPECT_OK(km_reloc_free(heap, padding));                                                \
        EXPECT_EQ(call##_until_failure(old_address), KM_FRAGMENTED);                            \
        EXPECT_EQ(km_reloc_details(heap).moved_bytes, 0);                                       \
                                                                                                \
        uint32_t n = (uint32_t)name##_count(old_address);                                       \
        while (call##_compacting(km_reloc_get(heap, owner), __VA_ARGS__) == KM_OK)              \
            n++;                                                                                \
        EXPECT_LT(km_reloc_stats(heap).free, HEAP_BYTES / 10);                                  \
        EXPECT(km_reloc_get(heap, owner) != old_address);                                       \
        call##_expect_numbers(km_reloc_get(heap, owner), n);                                    \
        EXPECT_OK(km_reloc_check(heap));                                                        \
    }

TEST_GROWTH(array, array_push, *item, n)
TEST_GROWTH(array, array_insert, *item, n - n % 4, n)
TEST_GROWTH(array, array_insert_many, *item, n, &n, 1)
TEST_GROWTH(deque, deque_push_back, *item, n)
TEST_GROWTH(deque, deque_push_front, *item, n)
TEST_GROWTH(priority_queue, priority_queue_push, *item, n)
TEST_GROWTH(hash_map, hash_map_add, *hash_map_find(self, item->key), n * 77, n)
TEST_GROWTH(hash_map, hash_map_put, *hash_map_find(self, item->key), n * 77, n)
TEST_GROWTH(hash_set, hash_set_add, item->key *hash_set_contains(self, item->key), n)
TEST_GROWTH(ordered_map, ordered_map_add, *ordered_map_find(self, item->key), n ^ 21, n)
TEST_GROWTH(ordered_map, ordered_map_put, *ordered_map_find(self, item->key), n ^ 21, n)

TEST(hash_set_widens_links_when_doubled_buckets_do_not_fit)
{
    /* Holds 65,536 items with 32-bit links and 32,768 buckets, but not with 65,536 buckets. */
    enum { STACK_BYTES = 700 << 10 };
    hash_set set;
    EXPECT_OK(hash_set_init(&set, create_storage(STACK, test_memory(STACK_BYTES), STACK_BYTES)));
    EXPECT_EQ(hash_set_add_until_failure(&set), KM_FULL);
    EXPECT_LT(UINT16_MAX, hash_set_count(&set));
    for (uint32_t n = 0; n < hash_set_count(&set); n++)
        EXPECT(hash_set_contains(&set, n));
}

TEST(array_grows_and_shrinks_in_place_on_stack)
{
    km_stack *stack = km_stack_init(test_memory(HEAP_BYTES), HEAP_BYTES);
    array numbers;
    EXPECT_OK(array_init(&numbers, km_storage_allocator(km_stack_allocator(stack))));
    EXPECT_OK(array_push(&numbers, 7));
    const uint32_t *const items = array_data(&numbers);
    EXPECT_OK(array_reserve(&numbers, 1500));
    EXPECT_SAME(array_data(&numbers), items);
    EXPECT_OK(array_shrink(&numbers));
    EXPECT(array_data(&numbers) == items && *items == 7);
    EXPECT_LT(km_stack_stats(stack).used, 100);
    array_destroy(&numbers);
    EXPECT_EQ(km_stack_stats(stack).used, 0);
}

TEST(compacting_forms_do_not_grow_when_no_item_is_added)
{
    km_reloc *heap = create_reloc();
    array numbers;
    hash_map map;
    EXPECT_OK(array_init(&numbers, km_storage_reloc(heap)));
    EXPECT_EQ(array_insert_compacting(&numbers, 1, 0), KM_BAD_ARGUMENT);
    EXPECT_EQ(array_capacity(&numbers), 0);

    EXPECT_OK(hash_map_init(&map, km_storage_reloc(heap)));
    EXPECT_OK(hash_map_reserve(&map, 1));
    EXPECT_OK(hash_map_add_compacting(&map, 1, 10));
    EXPECT_EQ(hash_map_add_compacting(&map, 1, 11), KM_ALREADY_EXISTS);
    EXPECT_OK(hash_map_put_compacting(&map, 1, 12));
    EXPECT(hash_map_capacity(&map) == 1 && *hash_map_find(&map, 1) == 12);
}

TEST(nested_reserve_compacting_needs_only_the_added_bytes)
{
    enum { CAPACITY = HEAP_BYTES * 6 / 10 / sizeof(uint32_t), ADDED_COUNT = 25 };
    km_reloc *heap = create_reloc();
    const km_handle owner = km_reloc_alloc(heap, sizeof(array));
    EXPECT_OK(array_init(km_reloc_get(heap, owner), km_storage_reloc(heap)));
    EXPECT_OK(array_reserve(km_reloc_get(heap, owner), CAPACITY));
    EXPECT_OK(array_push(km_reloc_get(heap, owner), 7));
    fragment_heap(heap);
    EXPECT_EQ(array_reserve(km_reloc_get(heap, owner), CAPACITY + ADDED_COUNT), KM_FRAGMENTED);

    EXPECT_OK(array_reserve_compacting(km_reloc_get(heap, owner), CAPACITY + ADDED_COUNT));
    EXPECT_EQ(array_capacity(km_reloc_get(heap, owner)), CAPACITY + ADDED_COUNT);
    EXPECT_EQ(*array_last(km_reloc_get(heap, owner)), 7);
}

TEST(insert_many_compacting_reads_items_that_compaction_moves)
{
    /* The source block lies between two free blocks, each smaller than the array's storage. */
    enum { COUNT = HEAP_BYTES * 35 / 100 / sizeof(uint32_t) };
    km_reloc *heap = create_reloc();
    const size_t source_bytes = (1 + COUNT) * sizeof(uint32_t);
    const km_handle padding = km_reloc_alloc(heap, (km_reloc_available(heap) - source_bytes) / 2);
    const km_handle source = km_reloc_alloc(heap, source_bytes);
    uint32_t *const old_items = (uint32_t *)km_reloc_get(heap, source) + 1;
    for (uint32_t n = 0; n < COUNT; n++)
        old_items[n] = n;
    EXPECT_OK(km_reloc_free(heap, padding));
    array numbers;
    EXPECT_OK(array_init(&numbers, km_storage_reloc(heap)));
    EXPECT_EQ(array_insert_many(&numbers, 0, old_items, COUNT), KM_FRAGMENTED);

    EXPECT_OK(array_insert_many_compacting(&numbers, 0, old_items, COUNT));
    EXPECT((uint32_t *)km_reloc_get(heap, source) + 1 != old_items);
    for (uint32_t n = 0; n < COUNT; n++)
        EXPECT_EQ(*array_at(&numbers, n), n);
}

TEST(failed_growth_purges_neither_the_container_nor_any_other_block)
{
    const km_reloc_options purgeable = {.is_purgeable = true};
    km_reloc *heap = create_reloc();
    const km_handle owner = km_reloc_alloc_with(heap, HEAP_BYTES / 2, &purgeable);
    const km_handle other = km_reloc_alloc_with(heap, HEAP_BYTES / 4, &purgeable);
    EXPECT_OK(array_init(km_reloc_get(heap, owner), km_storage_reloc(heap)));
    EXPECT_EQ(
        array_reserve_compacting(km_reloc_get(heap, owner), HEAP_BYTES / 2 / sizeof(uint32_t)),
        KM_FULL);
    EXPECT_EQ(km_reloc_details(heap).purged_blocks, 0);

    /* The owner is the older, but a request that fits purges the other. */
    EXPECT(km_reloc_touch(heap, other));
    EXPECT_OK(
        array_reserve_compacting(km_reloc_get(heap, owner), HEAP_BYTES / 4 / sizeof(uint32_t)));
    EXPECT(km_reloc_is_purgeable(heap, owner) && !km_reloc_get(heap, other));
    EXPECT_OK(km_reloc_check(heap));
}

TEST(failed_insert_many_compacting_does_not_purge_the_items)
{
    const km_reloc_options purgeable = {.is_purgeable = true};
    km_reloc *heap = create_reloc();
    const km_handle source = km_reloc_alloc_with(heap, HEAP_BYTES / 2, &purgeable);
    array numbers;
    EXPECT_OK(array_init(&numbers, km_storage_reloc(heap)));
    EXPECT_OK(array_push(&numbers, 7));
    EXPECT_EQ(array_insert_many_compacting(&numbers, 0, km_reloc_get(heap, source),
                                           HEAP_BYTES / 2 / sizeof(uint32_t)),
              KM_FULL);
    EXPECT(array_count(&numbers) == 1 && *array_last(&numbers) == 7);
    EXPECT(km_reloc_is_purgeable(heap, source));
    array_destroy(&numbers);
    EXPECT_OK(km_reloc_free(heap, source));
    EXPECT_EQ(km_reloc_stats(heap).used, 0);
}

TEST(failed_growth_of_a_container_outside_the_heap_purges_nothing)
{
    const km_reloc_options purgeable = {.is_purgeable = true};
    km_reloc *heap = create_reloc();
    array numbers;
    EXPECT_OK(array_init(&numbers, km_storage_reloc(heap)));
    EXPECT_NE(km_reloc_alloc_with(heap, HEAP_BYTES / 4, &purgeable).bits, 0);
    EXPECT_NE(km_reloc_alloc(heap, HEAP_BYTES / 2).bits, 0);
    for (int round = 0; round < 2; round++) { /* an allocation, then a resize */
        EXPECT_EQ(array_reserve_compacting(&numbers, HEAP_BYTES / 2 / sizeof(uint32_t)), KM_FULL);
        EXPECT_EQ(km_reloc_details(heap).purged_blocks, 0);
        EXPECT_OK(array_push(&numbers, 7));
    }
}

#if KM_LOCKS
/* A second context, which runs at each release of the lock and grows `numbers` while blocks are
 * moving. */
typedef struct second_context {
    km_reloc *heap;
    array numbers;
    const uint32_t *items;
    bool is_preempting;
    unsigned busy_count;
} second_context;

static void grow_if_heap_is_busy(void *context)
{
    second_context *self = context;
    if (self->is_preempting)
        return;
    self->is_preempting = true;
    if (km_reloc_walk(self->heap, test_ignore_block, NULL) == KM_BUSY) {
        EXPECT_EQ(array_insert_many_compacting(&self->numbers, 0, self->items, HEAP_BYTES),
                  KM_BUSY);
        self->busy_count++;
    }
    self->is_preempting = false;
}

TEST(nested_compacting_form_returns_busy_while_another_context_compacts)
{
    second_context context = {.heap = create_reloc()};
    test_mock_lock mock;
    km_handle padding;
    context.items = km_reloc_get(context.heap, alloc_after_padding(context.heap, 1000, &padding));
    EXPECT_OK(km_reloc_free(context.heap, padding));
    EXPECT_OK(array_init(&context.numbers, km_storage_reloc(context.heap)));
    km_base_set_lock(km_reloc_base(context.heap),
                     test_init_mock_lock(&mock, grow_if_heap_is_busy, &context));
    km_reloc_compact_all(context.heap);
    EXPECT(context.busy_count != 0 && array_capacity(&context.numbers) == 0);
}
#endif

TEST(compaction_steps_let_a_failed_push_succeed)
{
    enum { CAPACITY = 400, STEP_BUDGET = 2048, MAX_STEPS = 100 };
    km_reloc *heap = create_reloc();
    array numbers;
    EXPECT_OK(array_init(&numbers, km_storage_reloc(heap)));
    EXPECT_OK(array_reserve(&numbers, CAPACITY));
    fragment_heap(heap);
    EXPECT_EQ(array_push_until_failure(&numbers), KM_FRAGMENTED);

    const uint32_t count = (uint32_t)array_count(&numbers);
    for (int step = 0; step < MAX_STEPS && array_push(&numbers, count) != KM_OK; step++)
        km_reloc_compact(heap, STEP_BUDGET);
    array_push_expect_numbers(&numbers, count + 1);
}
