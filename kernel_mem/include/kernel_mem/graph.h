/** @file
 * A small directed graph with a topological sort. Its nodes are the integers from 0 up
 * to a count fixed at init, and an edge leads from a node to one that it depends on. It has no lock
 * and holds no pointers, so it may be copied or live in a relocatable block. Every call treats a
 * NULL graph as one without nodes. */
#ifndef KERNEL_MEM_GRAPH_H
#define KERNEL_MEM_GRAPH_H

#include <kernel_mem/status.h>

KM_BEGIN_C

/** A directed graph, from km_graph_init(). Its fields are private. */
typedef struct km_graph km_graph;

/** The index of a node. */
typedef uint16_t km_node;

/** The maximum node count, and the maximum edge count. */
#define KM_GRAPH_MAX 65000

/** The bytes needed, at any alignment, for `nodes` nodes and `edges` edges. */
#define KM_GRAPH_BYTES(nodes, edges) (12 + 4 * (size_t)(nodes) + 4 * (size_t)(edges))

/** Builds a graph of `nodes` nodes and no edges. The rest of `memory` stores edges.
 *
 * @return  NULL if `memory` is NULL or too small, or `nodes` is over KM_GRAPH_MAX.
 * @cost    Linear in `nodes`.
 * @pointer Valid as long as `memory`; equal to it if it is aligned to 2.
 */
km_graph *km_graph_init(void *memory, size_t bytes, size_t nodes);

/** Adds an edge: `from` depends on `to`.
 *
 * @return  KM_ALREADY_EXISTS, KM_FULL, or KM_BAD_ARGUMENT if either is not a node.
 * @cost    Linear in the edges from `from`.
 */
km_status km_graph_add_edge(km_graph *graph, size_t from, size_t to);

/** Removes the edge from `from` to `to`.
 *
 * @return  KM_NOT_FOUND if there is none, or KM_BAD_ARGUMENT if either is not a node.
 * @cost    Linear in the edges from `from`.
 */
km_status km_graph_remove_edge(km_graph *graph, size_t from, size_t to);

/** Returns whether there is an edge from `from` to `to`. Cost: linear in the edges from `from`. */
bool km_graph_has_edge(const km_graph *graph, size_t from, size_t to);

/** Returns the number of nodes. Constant cost. */
size_t km_graph_node_count(const km_graph *graph);

/** Returns the number of edges. Constant cost. */
size_t km_graph_edge_count(const km_graph *graph);

/** Called with the node that an edge leads to. It may not change the graph. */
typedef void km_graph_visitor(km_node to, void *context);

/** Calls `visit` for each edge from `from`, in the order in which they were added. Linear cost. */
void km_graph_visit(const km_graph *graph, size_t from, km_graph_visitor *visit, void *context);

/** Writes every node to `order`, each after all that it depends on, and their number to `count`.
 * Nodes come in numerical order, except that each one's dependencies precede it.
 * `order` must have an element for every node.
 *
 * @return  KM_DEPENDENCY_CYCLE if there is no such order. `order` then holds the `count` nodes of
 *          one cycle: each depends on the next, and the last on the first.
 * @cost    Linear in nodes and edges, with no recursion.
 */
km_status km_graph_sort(km_graph *graph, km_node *order, size_t *count);

KM_END_C

#endif
