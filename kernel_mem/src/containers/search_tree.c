/* An AVL tree (Adelson-Velsky and Landis, 1962; Knuth, The Art of Computer Programming, vol. 3,
 * section 6.2.3), iterative, with parent links. At every node, the heights of the two subtrees
 * differ by at most one. */
#include <kernel_mem/internal/avl_tree.h>

/* The balance factor, in the low bits of `parent_offset`. A node that is taller on `side` has
 * LEFT_HEAVY + side. */
enum { UNLINKED, LEFT_HEAVY, RIGHT_HEAVY, BALANCED };
enum { BALANCE_MASK = 3 };

_Static_assert(_Alignof(km_search_node) > BALANCE_MASK,
               "node alignment leaves no low bits for the balance factor");

typedef km_search_node node;

KM_INLINE uintptr_t get_offset(const node *from, const node *to)
{
    return (uintptr_t)to - (uintptr_t)from;
}

KM_INLINE node *get_child(const node *parent, unsigned side)
{
    return parent->child_offsets[side] != 0 ? km_search_follow(parent, parent->child_offsets[side])
                                            : NULL;
}

KM_INLINE node *get_parent(const node *child)
{
    const uintptr_t parent_offset = child->parent_offset & ~(uintptr_t)BALANCE_MASK;
    return parent_offset != 0 ? km_search_follow(child, parent_offset) : NULL;
}

KM_INLINE unsigned get_side(const node *parent, const node *child)
{
    return parent->child_offsets[KM_SEARCH_RIGHT] == get_offset(parent, child);
}

KM_INLINE unsigned get_balance(const node *current)
{
    return current->parent_offset & BALANCE_MASK;
}

KM_INLINE void set_balance(node *current, unsigned balance)
{
    current->parent_offset = (current->parent_offset & ~(uintptr_t)BALANCE_MASK) | balance;
}

KM_INLINE unsigned get_heavy_balance(unsigned side)
{
    return LEFT_HEAVY + side;
}

/* `child` may be NULL. */
KM_INLINE void set_child(node *parent, unsigned side, node *child)
{
    parent->child_offsets[side] = child ? get_offset(parent, child) : 0;
    if (child)
        child->parent_offset = get_offset(child, parent) | get_balance(child);
}

/* Links `replacement`, which may be NULL, to the parent of `old`. Returns the root. */
KM_INLINE node *replace_node(node *root, const node *old, node *replacement)
{
    node *const parent = get_parent(old);
    if (parent) {
        set_child(parent, get_side(parent, old), replacement);
        return root;
    }
    if (replacement)
        replacement->parent_offset = get_balance(replacement);
    return replacement;
}

/* Rebalances `top`, whose subtree on `side` is two levels taller, by a single or double rotation.
 * Returns the subtree's new root; the subtree's height has decreased if that node is BALANCED. */
static node *rotate_subtree(node **root, node *top, unsigned side)
{
    KM_ASSERT(top->child_offsets[side] != 0);
    const unsigned other = side ^ 1;
    node *const child = km_search_follow(top, top->child_offsets[side]), *new_top = child;
    const unsigned balance = get_balance(child);
    if (balance == get_heavy_balance(other)) {
        new_top = km_search_follow(child, child->child_offsets[other]);
        set_child(child, other, get_child(new_top, side));
        set_child(new_top, side, child);
        set_balance(child, get_balance(new_top) == get_heavy_balance(other)
                               ? get_heavy_balance(side)
                               : BALANCED);
        set_balance(top, get_balance(new_top) == get_heavy_balance(side) ? get_heavy_balance(other)
                                                                         : BALANCED);
    } else {
        set_balance(top, balance == BALANCED ? get_heavy_balance(side) : BALANCED);
    }
    set_balance(new_top, balance == BALANCED ? get_heavy_balance(other) : BALANCED);
    set_child(top, side, get_child(new_top, other));
    *root = replace_node(*root, top, new_top);
    set_child(new_top, other, top);
    return new_top;
}

node *km_search_link(node *root, node *added, const km_search_position *position)
{
    node *parent = position->parent;
    unsigned side = position->side;
    added->child_offsets[KM_SEARCH_LEFT] = added->child_offsets[KM_SEARCH_RIGHT] = 0;
    added->parent_offset = BALANCED;
    if (!parent)
        return added;
    KM_ASSERT(parent->child_offsets[side] == 0);
    set_child(parent, side, added);
    while (get_balance(parent) == BALANCED) {
        node *const grown = parent;
        set_balance(grown, get_heavy_balance(side));
        parent = get_parent(grown);
        if (!parent)
            return root;
        side = get_side(parent, grown);
    }
    if (get_balance(parent) == get_heavy_balance(side))
        rotate_subtree(&root, parent, side);
    else
        set_balance(parent, BALANCED);
    return root;
}

/* Rebalances upwards from `top`, whose subtree on `side` lost one level. Returns the root. */
static node *rebalance_after_removal(node *root, node *top, unsigned side)
{
    for (;;) {
        const unsigned balance = get_balance(top);
        if (balance == get_heavy_balance(side ^ 1))
            top = rotate_subtree(&root, top, side ^ 1);
        else
            set_balance(top, balance == BALANCED ? get_heavy_balance(side ^ 1) : BALANCED);
        node *const parent = get_parent(top);
        if (get_balance(top) != BALANCED || !parent)
            return root;
        side = get_side(parent, top);
        top = parent;
    }
}

KM_INLINE node *find_extreme(node *current, unsigned side)
{
    while (current->child_offsets[side] != 0)
        current = km_search_follow(current, current->child_offsets[side]);
    return current;
}

node *km_search_unlink(node *root, node *removed)
{
    KM_ASSERT(root && get_balance(removed) != UNLINKED);
    node *const left = get_child(removed, KM_SEARCH_LEFT), *const right =
                                                               get_child(removed, KM_SEARCH_RIGHT);
    node *shrunk;
    unsigned side;
    if (left && right) {
        node *const replacement = find_extreme(right, KM_SEARCH_LEFT);
        shrunk = replacement, side = KM_SEARCH_RIGHT;
        if (replacement != right) {
            shrunk = get_parent(replacement), side = KM_SEARCH_LEFT;
            set_child(shrunk, KM_SEARCH_LEFT, get_child(replacement, KM_SEARCH_RIGHT));
            set_child(replacement, KM_SEARCH_RIGHT, right);
        }
        set_child(replacement, KM_SEARCH_LEFT, left);
        set_balance(replacement, get_balance(removed));
        root = replace_node(root, removed, replacement);
    } else {
        shrunk = get_parent(removed);
        side = shrunk && get_side(shrunk, removed);
        root = replace_node(root, removed, left ? left : right);
    }
    removed->child_offsets[KM_SEARCH_LEFT] = removed->child_offsets[KM_SEARCH_RIGHT] =
        removed->parent_offset = UNLINKED;
    return shrunk ? rebalance_after_removal(root, shrunk, side) : root;
}

node *km_search_get_extreme(node *root, unsigned side)
{
    return root ? find_extreme(root, side) : NULL;
}

node *km_search_get_neighbour(node *current, unsigned side)
{
    if (current->child_offsets[side] != 0)
        return find_extreme(km_search_follow(current, current->child_offsets[side]), side ^ 1);
    node *parent;
    while ((parent = get_parent(current)) != NULL &&
           parent->child_offsets[side] == get_offset(parent, current))
        current = parent;
    return parent;
}

km_status km_search_tree_insert(km_search_tree *tree, node *added,
                                const km_search_position *position)
{
    if (get_balance(added) != UNLINKED)
        return KM_ALREADY_EXISTS;
    tree->root = km_search_link(tree->root, added, position);
    tree->count++;
    return KM_OK;
}

km_status km_search_tree_remove(km_search_tree *tree, node *removed)
{
    const node *top = removed;
    while (top->parent_offset > BALANCE_MASK)
        top = km_search_follow(top, top->parent_offset & ~(uintptr_t)BALANCE_MASK);
    if (top != tree->root)
        return KM_NOT_FOUND;
    tree->root = km_search_unlink(tree->root, removed);
    tree->count--;
    return KM_OK;
}
