/* Compiles as it is. With ERROR_CASE set to a number below, it must fail with the message in the
 * comment of that case. */
#include "../../kernel_mem/adapters/km_movable.hpp"
#include <kernel_mem/array.h>

struct self_referential {
    self_referential();
    self_referential(const self_referential &);
    self_referential *self;
};

struct node {
    km::tracked_ptr<node> next;
    KM_MOVABLE(node, next);
};

struct undeclared {
    km::tracked_ptr<node> next;
};

void use_pointers(km_reloc *heap, km_handle block)
{
    const km::pin<node> pinned(km::make<node>(heap)->next);
    const km::tracked_ptr<node> pointer(heap, block);
#if !defined(ERROR_CASE)
#elif ERROR_CASE == 1 /* cannot be moved */
    km::tracked_ptr<self_referential> invalid;
#elif ERROR_CASE == 2 /* cannot be moved */
    km::pin<self_referential> invalid(heap, block);
#elif ERROR_CASE == 3 /* cannot be moved */
    km::make_compacting<undeclared>(heap);
#endif
}

#if !defined(ERROR_CASE)
#elif ERROR_CASE == 4 /* cannot be moved */
struct falsely_declared {
    self_referential member;
    KM_MOVABLE(falsely_declared, member);
};
km::tracked_ptr<falsely_declared> invalid;
#elif ERROR_CASE == 5 /* decomposes into 2 elements */
struct incomplete_member_list {
    int number;
    self_referential member;
    KM_MOVABLE(incomplete_member_list, number);
};
#elif ERROR_CASE == 6 /* must be trivially copyable */
KM_DEFINE_ARRAY(nodes, node);
#endif
