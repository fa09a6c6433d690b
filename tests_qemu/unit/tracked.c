/* Tracked pointers. */
#include "reloc_helpers.h"

static const km_reloc_options trackable = {.is_trackable = true};
static const km_handle null_handle = {0};

static km_handle create_trackable(km_reloc *heap, size_t size)
{
    return fill_block(heap, km_reloc_alloc_with(heap, size, &trackable));
}

static void init_and_point(km_reloc *heap, km_tracked *pointer, km_handle target, size_t offset)
{
    EXPECT_OK(km_tracked_init(heap, pointer, null_handle));
    EXPECT_OK(km_tracked_point(heap, pointer, target, offset));
}

TEST(pointer_follows_block_and_is_nulled_on_free)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle gap = create_block(heap, 100), block = create_trackable(heap, 64);
    (void)create_block(heap, 8);
    km_tracked middle, end;
    init_and_point(heap, &middle, block, 33),
        init_and_point(heap, &end, block, km_reloc_size(heap, block));
    const void *old_address = middle.address;
    EXPECT_OK(km_reloc_free(heap, gap));
    (void)km_reloc_compact_all(heap);
    EXPECT(middle.address != old_address);
    EXPECT_OK(km_reloc_resize(heap, block, 500));
    EXPECT_SAME(middle.address, (char *)km_reloc_get(heap, block) + 33);
    EXPECT_EQ(km_tracked_target(heap, &middle).bits, block.bits);

    EXPECT_OK(km_reloc_resize(heap, block, 40));
    EXPECT(middle.address && !end.address);
    EXPECT_OK(km_reloc_free(heap, block));
    EXPECT(!middle.address && km_tracked_target(heap, &middle).bits == 0);
    EXPECT_OK(km_tracked_release(heap, &middle));
    EXPECT_OK(km_tracked_release(heap, &middle));
}

TEST(released_pointer_is_never_written)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle gap = create_block(heap, 100), block = create_trackable(heap, 64);
    km_tracked pointers[3];
    for (size_t i = 0; i < 3; i++)
        init_and_point(heap, &pointers[i], block, i);
    EXPECT_OK(km_tracked_release(heap, &pointers[1]));
    test_fill(&pointers[1], sizeof *pointers, 5);
    EXPECT_OK(km_reloc_free(heap, gap));
    (void)km_reloc_compact_all(heap);
    EXPECT_SAME(pointers[0].address, km_reloc_get(heap, block));
    EXPECT_OK(km_reloc_free(heap, block));
    EXPECT(test_holds(&pointers[1], sizeof *pointers, 5) && !pointers[2].address);
}

typedef struct node {
    uint32_t value;
    km_tracked next;
} node;

TEST(circular_list_survives_compaction)
{
    enum { NODE_COUNT = 8 };
    km_reloc *heap = create_heap(4096, 2 * NODE_COUNT);
    km_handle nodes[NODE_COUNT], gaps[NODE_COUNT];
    for (size_t i = 0; i < NODE_COUNT; i++)
        gaps[i] = create_block(heap, 8 + 16 * i), nodes[i] = create_trackable(heap, sizeof(node));
    for (uint32_t i = 0; i < NODE_COUNT; i++) {
        node *item = km_reloc_get(heap, nodes[i]);
        item->value = i;
        init_and_point(heap, &item->next, nodes[(i + 1) % NODE_COUNT], 0);
    }
    for (size_t freed = 0; freed < NODE_COUNT; freed++) {
        EXPECT_OK(km_reloc_free(heap, gaps[freed * 3 % NODE_COUNT]));
        EXPECT_NE(km_reloc_compact_all(heap), 0);
        const node *item = km_reloc_get(heap, nodes[0]);
        for (uint32_t i = 0; i < 2 * NODE_COUNT; i++, item = item->next.address)
            EXPECT_EQ(item->value, i % NODE_COUNT);
    }
}

TEST(free_and_shrink_unregister_contained_pointers)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle host = create_trackable(heap, 4 * sizeof(km_tracked));
    const km_handle target = create_trackable(heap, 64);
    km_tracked *contained = km_reloc_get(heap, host);
    for (size_t i = 0; i < 4; i++)
        init_and_point(heap, &contained[i * 3 % 4], target, i);
    EXPECT_OK(km_reloc_resize(heap, host, sizeof(km_tracked)));
    const km_handle successor = create_block(heap, 2 * sizeof(km_tracked) - 16);
    EXPECT_OK(km_reloc_resize(heap, target, 300));
    EXPECT_SAME(contained[0].address, km_reloc_get(heap, target));
    EXPECT_OK(km_reloc_free(heap, host));
    const km_handle other_successor = create_block(heap, sizeof(km_tracked) + 24);
    EXPECT_OK(km_reloc_free(heap, target));
    EXPECT(is_intact(heap, successor, km_reloc_size(heap, successor)));
    EXPECT(is_intact(heap, other_successor, km_reloc_size(heap, other_successor)));
    EXPECT_OK(km_reloc_check(heap));
}

TEST(pointers_count_against_step_budget)
{
    skip_in_debug_build();
    km_reloc *heap = create_heap(2048, 8);
    const km_handle gap = create_block(heap, 600), block = create_trackable(heap, 64);
    km_tracked pointers[8];
    for (size_t i = 0; i < 8; i++)
        init_and_point(heap, &pointers[i], block, i);
    EXPECT_OK(km_reloc_free(heap, gap));
    EXPECT_EQ(km_reloc_compact(heap, 8 * KM_TRACKED_COST + 64), 0);
    EXPECT_NE(km_reloc_details(heap).oversize_passes, 0);
    for (size_t i = 0; i < 4; i++)
        EXPECT_OK(km_tracked_point(heap, &pointers[i], null_handle, 0));
    EXPECT_NE(step_until_settled(heap, 8 * KM_TRACKED_COST + 64), 0);
}

TEST(invalid_host_or_target_is_rejected)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle plain = create_block(heap, 100), block = create_trackable(heap, 100);
    const km_handle stale = create_trackable(heap, 100);
    EXPECT_OK(km_reloc_free(heap, stale));
    km_tracked pointer;
    EXPECT_EQ(km_tracked_init(heap, km_reloc_get(heap, plain), null_handle), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_tracked_init(heap, &pointer, block), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_tracked_init(heap, &pointer, stale), KM_STALE_HANDLE);
    init_and_point(heap, &pointer, block, 1);
    EXPECT_EQ(km_tracked_point(heap, &pointer, plain, 0), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_tracked_point(heap, &pointer, block, km_reloc_size(heap, block) + 1),
              KM_BAD_ARGUMENT);
    EXPECT_EQ(km_tracked_point(heap, &pointer, stale, 0), KM_STALE_HANDLE);
    EXPECT_SAME(pointer.address, (char *)km_reloc_get(heap, block) + 1);
}

TEST(copy_follows_block_independently)
{
    km_reloc *heap = create_heap(2048, 8), *other_heap = create_heap(1024, 8);
    const km_handle gap = create_block(heap, 100), block = create_trackable(heap, 64);
    km_tracked source, copy, foreign;
    init_and_point(heap, &source, block, 9),
        init_and_point(heap, &copy, create_trackable(heap, 8), 0);
    init_and_point(other_heap, &foreign, create_trackable(other_heap, 8), 0);
    EXPECT_OK(km_tracked_copy(heap, &copy, &source));
    EXPECT_OK(km_tracked_copy(heap, &copy, &copy));
    EXPECT_EQ(km_tracked_copy(heap, &copy, &foreign), KM_FOREIGN_POINTER);
    EXPECT_OK(km_tracked_release(heap, &source));

    EXPECT_OK(km_reloc_free(heap, gap));
    EXPECT_NE(km_reloc_compact_all(heap), 0);
    EXPECT_SAME(copy.address, (char *)km_reloc_get(heap, block) + 9);
    EXPECT_OK(km_tracked_copy(heap, &copy, &source));
    EXPECT(!copy.address);
    EXPECT_OK(km_reloc_check(heap));
}

/* The containing block has no record of the pointer, so a move would leave a dangling link. */
TEST(point_rejects_unregistered_pointer_inside_heap)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle plain = create_block(heap, 100), block = create_trackable(heap, 100);
    km_tracked *rejected = km_reloc_get(heap, plain), *released = km_reloc_get(heap, block);
    EXPECT_EQ(km_tracked_init(heap, rejected, null_handle), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_tracked_point(heap, rejected, block, 0), KM_BAD_ARGUMENT);
    init_and_point(heap, released, block, 0);
    EXPECT_OK(km_tracked_release(heap, released));
    EXPECT_EQ(km_tracked_point(heap, released, block, 0), KM_BAD_ARGUMENT);
    km_tracked external;
    init_and_point(heap, &external, block, 0);
    EXPECT_EQ(km_tracked_copy(heap, released, &external), KM_BAD_ARGUMENT);
    EXPECT(!rejected->address && !released->address);
}

TEST(host_search_ignores_data_that_resembles_a_header)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle gap = create_block(heap, 100), other_block = create_trackable(heap, 8);
    const km_handle host = create_trackable(heap, 96 + sizeof(km_tracked));
    uint32_t *words = km_reloc_get(heap, host);
    for (size_t i = 0; i < 24; i++)
        words[i] = i < 8 ? UINT32_MAX : km_reloc_get_id((i < 16 ? host : other_block).bits);
    init_and_point(heap, (km_tracked *)(void *)(words + 24), other_block, 0);
    EXPECT_OK(km_reloc_free(heap, gap));
    (void)km_reloc_compact_all(heap);
    const km_tracked *pointer = (void *)((uint32_t *)km_reloc_get(heap, host) + 24);
    EXPECT_SAME(pointer->address, km_reloc_get(heap, other_block));
}

TEST(contained_pointers_release_in_any_order)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle gap = create_block(heap, 100),
                    host = create_trackable(heap, 4 * sizeof(km_tracked));
    km_tracked *contained = km_reloc_get(heap, host);
    for (size_t i = 0; i < 4; i++)
        init_and_point(heap, &contained[i], host, i);
    for (size_t i = 2; i != 0; i--)
        EXPECT_OK(km_tracked_release(heap, &contained[i]));
    test_fill(&contained[1], 2 * sizeof *contained, 9);
    EXPECT_OK(km_reloc_free(heap, gap));
    EXPECT_NE(km_reloc_compact_all(heap), 0);
    contained = km_reloc_get(heap, host);
    EXPECT(contained[0].address == contained && contained[3].address == (char *)contained + 3);
    EXPECT(test_holds(&contained[1], 2 * sizeof *contained, 9));
}

TEST(init_rejects_pointer_in_freed_block)
{
    km_reloc *heap = create_heap(2048, 8);
    const km_handle block = create_trackable(heap, 300);
    km_tracked *pointer = (km_tracked *)km_reloc_get(heap, block) + 2;
    EXPECT_OK(km_reloc_free(heap, block));
    km_memory_reclaim(pointer, sizeof *pointer);
    EXPECT_EQ(km_tracked_init(heap, pointer, null_handle), KM_BAD_ARGUMENT);
    EXPECT_OK(km_reloc_check(heap));
}

TEST(init_rejects_host_from_another_heap)
{
    km_reloc *heap = create_heap(1024, 4), *other_heap = create_heap(1024, 4);
    const km_handle other_host = create_trackable(other_heap, sizeof(km_tracked));
    (void)create_trackable(heap, sizeof(km_tracked));
    km_tracked *pointer = km_reloc_get(other_heap, other_host);
    EXPECT_EQ(km_tracked_init(heap, pointer, other_host), KM_STALE_HANDLE);
    EXPECT_OK(km_tracked_init(other_heap, pointer, other_host));
}

/* Ascending order takes the early exit of a shrink; the other two visit every pointer. */
TEST(shrink_nulls_exactly_the_truncated_pointers_in_any_registration_order)
{
    enum { POINTER_COUNT = 7, STRIDE = 64 };
    static const uint8_t multipliers[] = {1, POINTER_COUNT - 1, 3};
    km_reloc *heap = create_heap(2048, 8);
    for (size_t order = 0; order < sizeof multipliers; order++) {
        const km_handle block = create_trackable(heap, POINTER_COUNT * STRIDE);
        char *payload = km_reloc_get(heap, block);
        km_tracked external[POINTER_COUNT];
        for (size_t i = 0; i < POINTER_COUNT; i++) {
            const size_t index = i * multipliers[order] % POINTER_COUNT;
            init_and_point(heap, (km_tracked *)(void *)(payload + index * STRIDE), block,
                           index * STRIDE);
            init_and_point(heap, &external[index], block, index * STRIDE + 1);
        }
        for (size_t kept_count = POINTER_COUNT; kept_count != 0; kept_count--) {
            EXPECT_OK(km_reloc_resize(heap, block, kept_count * STRIDE - 16));
            for (size_t i = 0; i < POINTER_COUNT; i++)
                EXPECT_SAME(external[i].address, i < kept_count ? payload + i * STRIDE + 1 : NULL);
        }
        EXPECT_OK(km_reloc_free(heap, block));
        EXPECT_SAME(external[0].address, NULL);
    }
}

TEST(init_finds_host_that_ends_at_the_end_of_the_heap)
{
    enum { POINTER_COUNT = 12 };
    km_reloc *heap = create_heap(2048, 4);
    const km_reloc_options options = {.is_fixed = true, .is_trackable = true};
    const km_handle host = km_reloc_alloc_with(heap, POINTER_COUNT * sizeof(km_tracked), &options);
    km_tracked *pointers = km_reloc_get(heap, host);
    EXPECT_OK(km_tracked_init(heap, &pointers[POINTER_COUNT - 1], (km_handle){0}));
    EXPECT_OK(km_reloc_check(heap));
}
