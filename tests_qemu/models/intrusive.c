/* Runs the list, the n-ary tree and the search tree, all through the same items, against a
 * reference model. */
#include "container_fixture.h"
#include <kernel_mem/list.h>
#include <kernel_mem/search_tree.h>
#include <kernel_mem/tree.h>

MODEL(intrusive);

typedef struct test_node {
    uint16_t key;
    bool is_listed, is_sorted;
    uint32_t insert_step, attach_step;
    struct test_node *parent;
    km_link link;
    km_search_node node;
    km_tree_node tree;
} test_node;

#define NODE_LESS(a, b) ((a)->key < (b)->key)

KM_DEFINE_LIST(list, test_node, link);
KM_DEFINE_SEARCH_TREE(sorted, test_node, node, NODE_LESS);
KM_DEFINE_TREE(tree, test_node, tree);

typedef struct intrusive_fixture {
    choices *source;
    test_node *nodes;
    uint32_t node_count, step;
    list list;
    reference_list list_order;
    sorted sorted;
} intrusive_fixture;

static test_node *choose_node(intrusive_fixture *fixture)
{
    return &fixture->nodes[choose(fixture->source, fixture->node_count)];
}

static size_t get_list_index(const intrusive_fixture *fixture, const test_node *item)
{
    size_t index = 0;
    while (&fixture->nodes[fixture->list_order.numbers[index]] != item)
        index++;
    return index;
}

static void change_list(intrusive_fixture *fixture, test_node *item, test_node *other)
{
    const uint32_t operation = choose(fixture->source, 5);
    if (operation >= 3) {
        EXPECT_EQ(list_remove(item), item->is_listed ? KM_OK : KM_NOT_FOUND);
        if (item->is_listed)
            reference_remove(&fixture->list_order, get_list_index(fixture, item));
        item->is_listed = false;
        return;
    }
    const km_status status = operation == 0   ? list_push_front(&fixture->list, item)
                             : operation == 1 ? list_push_back(&fixture->list, item)
                                              : list_insert_before(other, item);
    const km_status unlinked_status = operation == 2 && !other->is_listed ? KM_NOT_FOUND : KM_OK;
    EXPECT_EQ(status, item->is_listed ? KM_ALREADY_EXISTS : unlinked_status);
    if (status != KM_OK)
        return;
    const size_t index = operation == 0   ? 0
                         : operation == 1 ? fixture->list_order.count
                                          : get_list_index(fixture, other);
    reference_insert(&fixture->list_order, index, (uint16_t)(item - fixture->nodes));
    item->is_listed = true;
}

static void compare_list(intrusive_fixture *fixture)
{
    size_t index = 0;
    test_node *previous = NULL;
    KM_FOR_EACH (list, item, &fixture->list) {
        EXPECT_SAME(item, &fixture->nodes[fixture->list_order.numbers[index++]]);
        EXPECT_SAME(list_before(&fixture->list, item), previous);
        previous = item;
    }
    EXPECT_SAME(list_last(&fixture->list), previous);
    EXPECT_EQ(index, fixture->list_order.count);
}

static void change_sorted(intrusive_fixture *fixture, test_node *item)
{
    if (choose(fixture->source, 2)) {
        EXPECT_EQ(sorted_remove(&fixture->sorted, item), item->is_sorted ? KM_OK : KM_NOT_FOUND);
        item->is_sorted = false;
    } else if (item->is_sorted) {
        EXPECT_EQ(sorted_insert(&fixture->sorted, item), KM_ALREADY_EXISTS);
    } else {
        item->key = (uint16_t)choose(fixture->source, fixture->node_count);
        EXPECT_OK(sorted_insert(&fixture->sorted, item));
        item->is_sorted = true, item->insert_step = fixture->step;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most 100 nodes */
static int get_verified_height(const km_search_node *node)
{
    int heights[2];
    for (size_t side = 0; side < 2; side++)
        heights[side] = node->child_offsets[side]
                            ? get_verified_height(km_search_follow(node, node->child_offsets[side]))
                            : 0;
    EXPECT(heights[0] - heights[1] <= 1 && heights[1] - heights[0] <= 1);
    return 1 + heights[heights[1] > heights[0]];
}

static void compare_sorted(intrusive_fixture *fixture, const test_node *key_node)
{
    size_t count = 0;
    test_node *previous = NULL, *bound = NULL;
    KM_FOR_EACH (sorted, item, &fixture->sorted) {
        EXPECT(item->is_sorted);
        EXPECT(!previous || previous->key < item->key ||
               (previous->key == item->key && previous->insert_step < item->insert_step));
        EXPECT_SAME(sorted_before(item), previous);
        if (!bound && item->key >= key_node->key)
            bound = item;
        previous = item, count++;
    }
    EXPECT_SAME(sorted_last(&fixture->sorted), previous);
    EXPECT_SAME(sorted_lower_bound(&fixture->sorted, key_node), bound);
    EXPECT_SAME(sorted_find(&fixture->sorted, key_node),
                bound && bound->key == key_node->key ? bound : NULL);
    EXPECT_EQ(sorted_count(&fixture->sorted), count);
    if (count != 0)
        get_verified_height(fixture->sorted.core.root);
    for (uint32_t i = 0; i < fixture->node_count; i++)
        count -= fixture->nodes[i].is_sorted;
    EXPECT_EQ(count, 0);
}

static bool is_in_subtree(const test_node *item, const test_node *root)
{
    while (item && item != root)
        item = item->parent;
    return item != NULL;
}

static void change_tree(intrusive_fixture *fixture, test_node *item, test_node *other)
{
    if (choose(fixture->source, 4) == 0) {
        EXPECT_EQ(tree_detach(item), item->parent ? KM_OK : KM_NOT_FOUND);
        item->parent = NULL;
        return;
    }
    const km_status root_status = is_in_subtree(other, item) ? KM_DEPENDENCY_CYCLE : KM_OK;
    EXPECT_EQ(tree_attach(other, item), item->parent ? KM_ALREADY_EXISTS : root_status);
    if (!item->parent && root_status == KM_OK)
        item->parent = other, item->attach_step = fixture->step;
}

static void compare_tree(intrusive_fixture *fixture, test_node *root)
{
    size_t count = 0;
    const test_node *previous = NULL;
    KM_FOR_EACH (tree, item, root) {
        const test_node *sibling = tree_next_sibling(item), *child = tree_first_child(item);
        EXPECT_SAME(tree_parent(item), item->parent);
        EXPECT(previous ? is_in_subtree(item, root) && is_in_subtree(previous, item->parent)
                        : item == root);
        EXPECT(!sibling ||
               (sibling->parent == item->parent && sibling->attach_step > item->attach_step));
        EXPECT(!child || child->parent == item);
        previous = item, count++;
    }
    for (uint32_t i = 0; i < fixture->node_count; i++)
        count -= is_in_subtree(&fixture->nodes[i], root);
    EXPECT_EQ(count, 0);
}

void intrusive_model(choices *source, void *memory, size_t bytes, uint32_t operations)
{
    char *remaining_memory = memory;
    intrusive_fixture fixture = {.source = source,
                                 .list_order = reference_init(&remaining_memory, &bytes)};
    const size_t capacity = bytes / sizeof(test_node) - 1, max_count = 100;
    fixture.nodes =
        (void *)(remaining_memory + km_get_padding(remaining_memory, _Alignof(test_node)));
    fixture.node_count = (uint32_t)(capacity < max_count ? capacity : max_count);
    EXPECT(fixture.node_count != 0);
    for (uint32_t i = 0; i < fixture.node_count; i++)
        fixture.nodes[i] = (test_node){0};
    for (; fixture.step < operations && !choices_are_exhausted(source); fixture.step++) {
        test_node *item = choose_node(&fixture), *other = choose_node(&fixture);
        change_list(&fixture, item, other);
        change_sorted(&fixture, item);
        change_tree(&fixture, item, other);
        if (fixture.step % 4 == 0)
            compare_list(&fixture), compare_sorted(&fixture, other), compare_tree(&fixture, other);
    }
}
