/* A directed graph in adjacency lists, with a topological sort by iterative depth-first search
 * (Cormen et al., Introduction to Algorithms, "Topological sort"). */
#include "../core/common.h"
#include <kernel_mem/graph.h>

/* Values of a link or a cursor that are not the index of an edge. */
enum { END = UINT16_MAX, UNVISITED = END - 1, SORTED = END - 2 };

typedef struct node {
    uint16_t first_edge;
    uint16_t cursor; /* during a sort: UNVISITED, SORTED, or else its next edge to follow */
} node;

typedef struct edge {
    uint16_t next;
    km_node to;
} edge;

/* The node array follows, then the edge array. Each edge below `high_water_mark` is in an
 * adjacency list or in the free list. */
struct km_graph {
    uint16_t node_count, edge_count;
    uint16_t capacity, high_water_mark, first_free;
};

_Static_assert(KM_GRAPH_BYTES(1, 1) > sizeof(km_graph) + sizeof(node) + sizeof(edge) &&
                   KM_GRAPH_MAX <= SORTED,
               "KM_GRAPH_BYTES or KM_GRAPH_MAX does not match the layout");

static node *get_nodes(const km_graph *graph)
{
    return (node *)(graph + 1);
}

static edge *get_edges(const km_graph *graph)
{
    return (edge *)(get_nodes(graph) + graph->node_count);
}

km_graph *km_graph_init(void *memory, size_t bytes, size_t nodes)
{
    const size_t padding = km_get_padding(memory, KM_ALIGNOF(km_graph));
    const size_t fixed_bytes = padding + sizeof(km_graph) + nodes * sizeof(node);
    if (!memory || nodes > KM_GRAPH_MAX || bytes < fixed_bytes ||
        bytes > UINTPTR_MAX - (uintptr_t)memory)
        return NULL;
    km_graph *graph = (void *)((char *)memory + padding);
    graph->node_count = (uint16_t)nodes;
    graph->capacity = (uint16_t)km_min((bytes - fixed_bytes) / sizeof(edge), KM_GRAPH_MAX);
    graph->edge_count = graph->high_water_mark = 0;
    graph->first_free = END;
    for (size_t index = 0; index < nodes; index++)
        get_nodes(graph)[index].first_edge = END;
    return graph;
}

/* Returns the link to the edge, or else the link that terminates the adjacency list of `from`;
 * NULL if `from` or `to` is out of range. */
static uint16_t *find_link(const km_graph *graph, size_t from, size_t to)
{
    if (!graph || from >= graph->node_count || to >= graph->node_count)
        return NULL;
    edge *edges = get_edges(graph);
    uint16_t *link = &get_nodes(graph)[from].first_edge;
    while (*link != END && edges[*link].to != to)
        link = &edges[*link].next;
    return link;
}

km_status km_graph_add_edge(km_graph *graph, size_t from, size_t to)
{
    uint16_t *link = find_link(graph, from, to);
    if (!link)
        return KM_BAD_ARGUMENT;
    if (*link != END)
        return KM_ALREADY_EXISTS;
    if (graph->edge_count == graph->capacity)
        return KM_FULL;
    edge *edges = get_edges(graph);
    if (graph->first_free == END) {
        KM_ASSERT(graph->high_water_mark < graph->capacity);
        *link = graph->high_water_mark++;
    } else {
        *link = graph->first_free;
        graph->first_free = edges[*link].next;
    }
    edges[*link].next = END;
    edges[*link].to = (km_node)to;
    graph->edge_count++;
    return KM_OK;
}

km_status km_graph_remove_edge(km_graph *graph, size_t from, size_t to)
{
    uint16_t *link = find_link(graph, from, to);
    if (!link)
        return KM_BAD_ARGUMENT;
    const uint16_t removed = *link;
    if (removed == END)
        return KM_NOT_FOUND;
    *link = get_edges(graph)[removed].next;
    get_edges(graph)[removed].next = graph->first_free;
    graph->first_free = removed;
    graph->edge_count--;
    return KM_OK;
}

bool km_graph_has_edge(const km_graph *graph, size_t from, size_t to)
{
    const uint16_t *link = find_link(graph, from, to);
    return link && *link != END;
}

size_t km_graph_node_count(const km_graph *graph)
{
    return graph ? graph->node_count : 0;
}

size_t km_graph_edge_count(const km_graph *graph)
{
    return graph ? graph->edge_count : 0;
}

void km_graph_visit(const km_graph *graph, size_t from, km_graph_visitor *visit, void *context)
{
    if (from >= km_graph_node_count(graph))
        return;
    const edge *edges = get_edges(graph);
    for (uint16_t index = get_nodes(graph)[from].first_edge; index != END;
         index = edges[index].next)
        visit(edges[index].to, context);
}

/* ---- Sorting ----
 *
 * A depth-first search. No node is both sorted and on the path, so the two share `order`:
 *
 *   0            sorted         path                   node_count
 *   +------------+--------------+----------------------+
 *   | the result |              | deepest ... the root |
 *   +------------+--------------+----------------------+
 */

/* Moves the path from `repeated_node` to the deepest node to the front of `order`. Returns its
 * length. */
static size_t extract_cycle(km_node *order, size_t path_start, km_node repeated_node)
{
    size_t length = 1;
    while (order[path_start + length - 1] != repeated_node)
        length++;
    for (size_t low = 0, high = path_start + length - 1; low < length && low < high;
         low++, high--) {
        const km_node swapped = order[low];
        order[low] = order[high];
        order[high] = swapped;
    }
    return length;
}

/* Appends `root` and all that it depends on to the `*count` nodes already in `order`. */
static km_status sort_from(km_graph *graph, km_node root, km_node *order, size_t *count)
{
    node *nodes = get_nodes(graph);
    const edge *edges = get_edges(graph);
    size_t path_start = graph->node_count;
    for (km_node next = root;;) {
        if (nodes[next].cursor == UNVISITED) {
            nodes[next].cursor = nodes[next].first_edge;
            KM_ASSERT(path_start > *count);
            /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): each node is pushed only once */
            order[--path_start] = next;
        } else if (nodes[next].cursor != SORTED) {
            *count = extract_cycle(order, path_start, next);
            return KM_DEPENDENCY_CYCLE;
        }
        for (; path_start != graph->node_count && nodes[order[path_start]].cursor == END;
             path_start++) {
            nodes[order[path_start]].cursor = SORTED;
            order[(*count)++] = order[path_start];
        }
        if (path_start == graph->node_count)
            return KM_OK;
        uint16_t *cursor = &nodes[order[path_start]].cursor;
        next = edges[*cursor].to;
        *cursor = edges[*cursor].next;
    }
}

km_status km_graph_sort(km_graph *graph, km_node *order, size_t *count)
{
    const size_t node_count = km_graph_node_count(graph);
    for (size_t index = 0; index < node_count; index++)
        get_nodes(graph)[index].cursor = UNVISITED;
    *count = 0;
    km_status status = KM_OK;
    for (km_node root = 0; root < node_count && status == KM_OK; root++)
        status = sort_from(graph, root, order, count);
    return status;
}
