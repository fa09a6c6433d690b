#include "test.h"
#include <kernel_mem/graph.h>

enum { NODE_COUNT = 12, MAX_EDGES = 20 };

static km_graph *create_graph(size_t node_count, size_t edge_count)
{
    const size_t bytes = KM_GRAPH_BYTES(node_count, edge_count);
    km_graph *graph = km_graph_init((char *)test_memory(bytes + 1) + 1, bytes, node_count);
    EXPECT(graph);
    return graph;
}

static void add_to_set(km_node to, void *set)
{
    *(uint32_t *)set |= 1U << to;
}

/* Verifies either result: every edge of a cycle exists, and no edge of an order points forward. */
static bool expect_order_or_cycle(km_graph *graph, const uint32_t *dependencies)
{
    km_node order[NODE_COUNT];
    size_t count = 0;
    const km_status status = km_graph_sort(graph, order, &count);
    EXPECT(status == KM_OK ? count == NODE_COUNT : status == KM_DEPENDENCY_CYCLE && count != 0);
    uint32_t sorted_set = 0;
    for (size_t index = 0; index < count; index++) {
        EXPECT(!(sorted_set >> order[index] & 1));
        if (status == KM_OK)
            EXPECT_EQ(dependencies[order[index]] & ~sorted_set, 0);
        else
            EXPECT(dependencies[order[index]] >> order[(index + 1) % count] & 1);
        sorted_set |= 1U << order[index];
    }
    return status == KM_OK;
}

TEST(graph_matches_adjacency_matrix_and_sorts_or_reports_cycle)
{
    km_graph *graph = create_graph(NODE_COUNT, MAX_EDGES);
    choices source = test_choices(3);
    uint32_t dependencies[NODE_COUNT] = {0};
    size_t edge_count = 0, sorted_count = 0, full_count = 0;
    for (int round = 0; round < 4000; round++) {
        const uint32_t from = choose(&source, NODE_COUNT), to = choose(&source, NODE_COUNT);
        const bool exists = dependencies[from] >> to & 1;
        EXPECT_EQ(km_graph_has_edge(graph, from, to), exists);
        if (choose(&source, round < 1000 ? 3 : 12) == 0) {
            const km_status status = km_graph_add_edge(graph, from, to);
            EXPECT_EQ(status, exists                    ? KM_ALREADY_EXISTS
                              : edge_count == MAX_EDGES ? KM_FULL
                                                        : KM_OK);
            dependencies[from] |= (uint32_t)(status == KM_OK) << to;
            edge_count += status == KM_OK, full_count += status == KM_FULL;
        } else {
            EXPECT_EQ(km_graph_remove_edge(graph, from, to), exists ? KM_OK : KM_NOT_FOUND);
            dependencies[from] &= ~(1U << to);
            edge_count -= exists;
        }
        uint32_t visited = 0;
        km_graph_visit(graph, from, add_to_set, &visited);
        EXPECT_EQ(visited, dependencies[from]);
        EXPECT_EQ(km_graph_edge_count(graph), edge_count);
        sorted_count += expect_order_or_cycle(graph, dependencies);
    }
    EXPECT(sorted_count > 100 && sorted_count < 3900 && full_count != 0);
}

TEST(sort_preserves_node_order_except_for_dependencies)
{
    km_graph *graph = create_graph(4, 1);
    EXPECT_OK(km_graph_add_edge(graph, 1, 3));
    km_node order[4];
    size_t count = 0;
    EXPECT_OK(km_graph_sort(graph, order, &count));
    EXPECT(order[0] == 0 && order[1] == 3 && order[2] == 1 && order[3] == 2);
}

TEST(sort_handles_long_chain_without_recursion)
{
    const size_t capacity = test_get_free_memory() / 12,
                 node_count = capacity < KM_GRAPH_MAX ? capacity : KM_GRAPH_MAX;
    km_graph *graph = create_graph(node_count, node_count);
    km_node *order = test_memory(node_count * sizeof *order);
    size_t count = 0;
    for (size_t node = 1; node < node_count; node++)
        EXPECT_OK(km_graph_add_edge(graph, node - 1, node));
    EXPECT_OK(km_graph_sort(graph, order, &count));
    EXPECT(order[0] == node_count - 1 && order[node_count - 1] == 0);
    EXPECT_OK(km_graph_add_edge(graph, node_count - 1, 1));
    EXPECT_EQ(km_graph_sort(graph, order, &count), KM_DEPENDENCY_CYCLE);
    EXPECT(count == node_count - 1 && order[0] == 1 && order[count - 1] == node_count - 1);
}

TEST(graph_rejects_invalid_nodes_and_insufficient_memory)
{
    km_graph *graph = create_graph(3, 3);
    EXPECT_EQ(km_graph_add_edge(graph, 3, 0), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_graph_add_edge(graph, 0, 65536), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_graph_remove_edge(graph, 0, 3), KM_BAD_ARGUMENT);
    EXPECT(!km_graph_has_edge(graph, 3, 3));
    uint32_t visited = 0;
    km_graph_visit(graph, 3, add_to_set, &visited);
    EXPECT_EQ(visited + km_graph_node_count(NULL) + km_graph_edge_count(NULL), 0);
    EXPECT_EQ(km_graph_node_count(graph), 3);
    size_t count = 1;
    km_graph_visit(NULL, 0, add_to_set, &visited);
    EXPECT_OK(km_graph_sort(NULL, NULL, &count));
    EXPECT(count == 0 && visited == 0 && !km_graph_has_edge(NULL, 0, 0));
    EXPECT_EQ(km_graph_add_edge(NULL, 0, 0), KM_BAD_ARGUMENT);

    void *memory = test_memory(64);
    EXPECT(!km_graph_init(NULL, 64, 1) && !km_graph_init(memory, 64, 14));
    EXPECT(!km_graph_init(memory, SIZE_MAX, 1) && !km_graph_init(memory, 64, SIZE_MAX / 4 + 2));
}
