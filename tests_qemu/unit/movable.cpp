/* The C++ smart pointer and scoped pin. What must not compile is in ../compile_fail/immovable.cpp.
 */
#include "../../kernel_mem/adapters/km_movable.hpp"
#include "test.h"
#include <kernel_mem/hash_map.h>

namespace
{

struct point {
    int x, y;
};

unsigned live_count;

struct enemy {
    enemy(int start, const km::tracked_ptr<enemy> &initial_target)
        : health(start), target(initial_target)
    {
        live_count++;
    }
    ~enemy() { live_count--; }

    int health;
    point position{};
    km::tracked_ptr<enemy> target;
    char name[5] = "orc";
    KM_MOVABLE(enemy, health, position, target, name);
};

struct squad {
    km::tracked_ptr<enemy> members[2];
    KM_MOVABLE(squad, members);
};

class private_members
{
    km::tracked_ptr<enemy> target;
    KM_MOVABLE(private_members, target);
};

struct self_referential {
    self_referential() : self(this) {}
    self_referential(const self_referential &) : self(this) {}
    self_referential *self;
};

struct falsely_declared {
    self_referential member;
    KM_MOVABLE(falsely_declared, member);
};

struct derived : squad {
    self_referential member;
};

static_assert(km::is_movable_v<point> && km::is_movable_v<const enemy> &&
              km::is_movable_v<squad[3]>);
static_assert(!km::is_movable_v<self_referential> && !km::is_movable_v<falsely_declared>);
static_assert(km::is_movable_v<private_members> && !km::is_movable_v<derived>);

/* A heap whose first block, once freed, makes all later ones move. */
struct fixture {
    km_reloc *heap = km_reloc_init(test_memory(4096), 4096, 16);
    km_handle gap = km_reloc_alloc(heap, 300);
    test_misuse_log misuse;

    fixture() { test_watch_misuse(km_reloc_base(heap), &misuse); }

    void free_gap_and_compact()
    {
        EXPECT_OK(km_reloc_free(heap, std::exchange(gap, km_handle{})));
        km_reloc_compact_all(heap);
        EXPECT_OK(km_reloc_check(heap));
    }
};

struct compacting_object {
    explicit compacting_object(fixture *owner) : context(owner), constructed_at(this)
    {
        context->free_gap_and_compact();
    }
    ~compacting_object()
    {
        context->free_gap_and_compact();
        EXPECT_EQ(km_reloc_details(context->heap).held_blocks, 1);
    }

    fixture *context;
    void *constructed_at;
    KM_MOVABLE(compacting_object, context, constructed_at);
};

} // namespace

TEST(pointers_follow_object_and_are_nulled_on_destroy)
{
    fixture context;
    const auto first = km::make<point>(context.heap, 3, 4);
    const km::tracked_ptr<const point> copy = first;
    const km::tracked_ptr<int> inner(first, &first->y);
    const point *old_address = first.get();
    context.free_gap_and_compact();
    EXPECT(first.get() != old_address && copy.get() == first.get() && (*copy).x == 3 &&
           *inner == 4);
    EXPECT_EQ(km::destroy(inner), KM_FOREIGN_POINTER);
    EXPECT_OK(km::destroy(first));
    EXPECT(!first && !copy && !inner && first == nullptr);
    EXPECT_OK(km::destroy(first));
    EXPECT_EQ(km_reloc_stats(context.heap).used, 0);
}

TEST(object_with_pointers_survives_compaction)
{
    fixture context;
    const auto target_enemy = km::make<enemy>(context.heap, 1, nullptr);
    const auto attacker = km::make<enemy>(context.heap, 2, target_enemy);
    const auto team = km::make<squad>(context.heap);
    target_enemy->target = attacker;
    team->members[0] = target_enemy, team->members[1] = attacker;
    const squad *old_address = team.get();
    context.free_gap_and_compact();
    EXPECT(team.get() != old_address && team->members[0]->target->target->health == 1);

    EXPECT_OK(km::destroy(attacker->target));
    EXPECT(live_count == 1 && !team->members[0] && !attacker->target &&
           team->members[1] == attacker);
    attacker->target = attacker;
    km_reloc_compact_all(context.heap);
    EXPECT_OK(km::destroy(attacker->target)); /* the argument is a member of the object */
    EXPECT_OK(km::destroy(team));
    EXPECT(live_count == 0 && context.misuse.calls == 0 && km_reloc_stats(context.heap).used == 0);
}

TEST(assignment_works_from_itself_from_null_and_from_another_heap)
{
    fixture first_context, second_context;
    const auto first_object = km::make<int>(first_context.heap, 1),
               second_object = km::make<int>(second_context.heap, 2);
    km::tracked_ptr<int> pointer = first_object, &alias = pointer;
    pointer = alias;
    EXPECT(pointer == first_object);
    pointer = nullptr;
    EXPECT(pointer != first_object && !pointer.heap() && pointer.block().bits == 0);
    pointer = second_object;
    first_context.free_gap_and_compact(), second_context.free_gap_and_compact();
    EXPECT(pointer == second_object && *pointer == 2);
}

TEST(pin_lasts_until_end_of_scope)
{
    fixture context;
    const auto object = km::make<enemy>(context.heap, 5, nullptr);
    const enemy *old_address = object.get();
    {
        const km::pin pinned(object);
        const km::pin<enemy> nested(context.heap, object.block());
        context.free_gap_and_compact();
        EXPECT(pinned.get() == old_address && nested.get() == old_address &&
               object.get() == old_address);
        EXPECT_EQ(km::destroy(object), KM_PINNED);
        EXPECT(live_count == 1 && pinned->health == 5);
    }
    km_reloc_compact_all(context.heap);
    EXPECT(object.get() != old_address);
    EXPECT_OK(km::destroy(object));
    EXPECT(!km::pin(object));
}

TEST(make_returns_null_when_no_handle_is_free)
{
    km_reloc *heap = km_reloc_init(test_memory(1024), 1024, 1);
    EXPECT(km::make<int>(heap, 1));
    EXPECT(!km::make<int>(heap, 2));
    EXPECT_EQ(km_base_last_failure(km_reloc_base(heap)), KM_OUT_OF_HANDLES);
}

TEST(pinned_trivial_object_is_not_destroyed)
{
    fixture context;
    const auto object = km::make<const point>(context.heap, point{1, 2});
    {
        const km::pin pinned(object);
        EXPECT_EQ(km::destroy(object), KM_PINNED);
        EXPECT(object->y == 2 && context.misuse.calls == 1);
    }
    EXPECT_OK(km::destroy(object));
}

TEST(unsuitable_block_gives_null_and_calls_hook)
{
    fixture context;
    const auto small = km::make<point>(context.heap);
    struct large {
        char bytes[100];
    };
    EXPECT(!km::tracked_ptr<large>(context.heap, small.block()));
    EXPECT(!km::pin<large>(context.heap, small.block()));
    EXPECT(!km::tracked_ptr<int>(context.heap, small.block(), 1));
    EXPECT(!km::tracked_ptr<int>(context.heap, small.block(), SIZE_MAX - 3));
    EXPECT(!km::tracked_ptr<int>(context.heap, context.gap)); /* it is not trackable */
    EXPECT(context.misuse.calls == 5 && context.misuse.status == KM_BAD_ARGUMENT);
    const km_handle stale = small.block();
    EXPECT_OK(km::destroy(small));
    EXPECT(!km::tracked_ptr<point>(context.heap, stale) && !km::pin<point>(context.heap, stale));
    EXPECT(context.misuse.calls == 7 && context.misuse.status == KM_STALE_HANDLE);
}

TEST(make_compacting_takes_arguments_from_blocks_that_it_moves)
{
    struct alignas(32) over_aligned {
        point position;
        uintptr_t argument_address;
        char filler[200];
        explicit over_aligned(const point &from)
            : position(from), argument_address(reinterpret_cast<uintptr_t>(&from)), filler()
        {
        }
    };
    fixture context;
    /* `source` separates the only two free blocks, and each is smaller than the object. */
    const km_handle lower_gap = km_reloc_alloc(context.heap, 200);
    const auto source = km::make<point>(context.heap, 8, 9);
    const km_handle upper_gap = km_reloc_alloc(context.heap, 200);
    EXPECT_NE(km_reloc_alloc(context.heap, km_reloc_largest_free(context.heap)).bits, 0);
    EXPECT_OK(km_reloc_free(context.heap, lower_gap));
    EXPECT_OK(km_reloc_free(context.heap, upper_gap));
    EXPECT(!km::make<over_aligned>(context.heap, *source));
    const point *old_address = source.get();
    const auto object = km::make_compacting<over_aligned>(context.heap, *source);
    EXPECT(source.get() != old_address);
    EXPECT(object && object->position.y == 9 &&
           reinterpret_cast<uintptr_t>(object.get()) % 32 == 0);
    EXPECT(object->argument_address != reinterpret_cast<uintptr_t>(old_address));
}

TEST(constructor_and_destructor_may_compact)
{
    fixture context;
    const auto object = km::make<compacting_object>(context.heap, &context);
    EXPECT_SAME(object->constructed_at, object.get());
    EXPECT_OK(km::destroy(object));
    EXPECT_EQ(km_reloc_stats(context.heap).used, 0);
}

namespace
{
KM_DEFINE_HASH_MAP(scores, int, point, KM_HASH_INTEGER, KM_EQUAL);
}

TEST(container_is_a_movable_object)
{
    fixture context;
    const auto map = km::make<scores>(context.heap);
    EXPECT(map);
    EXPECT_OK(scores_init(map.get(), km_storage_reloc(context.heap)));
    for (int key = 0; key < 20; key++)
        EXPECT_OK(scores_put(map.get(), key, {key, -key}));
    context.free_gap_and_compact();
    int sum = 0;
    KM_FOR_EACH (scores, item, map.get())
        sum += item->key + item->value.x + item->value.y;
    EXPECT_EQ(sum, 190);
}

TEST(member_pointer_rejects_target_in_another_heap)
{
    fixture objects, assets;
    const auto foreign = km::make<enemy>(assets.heap, 1, nullptr);
    const auto constructed = km::make<enemy>(objects.heap, 2, foreign);
    EXPECT(constructed && !constructed->target);
    EXPECT(objects.misuse.calls == 1 && objects.misuse.status == KM_FOREIGN_POINTER);

    const auto assigned = km::make<squad>(objects.heap);
    assigned->members[1] = constructed;
    EXPECT(assigned->members[1] == constructed);
    assigned->members[1] = foreign;
    EXPECT(!assigned->members[1]);
    EXPECT_EQ(objects.misuse.calls, 2);
    EXPECT(!*km::make<km::tracked_ptr<enemy>>(objects.heap, foreign));
    EXPECT_EQ(objects.misuse.calls, 3);

    const km_handle foreign_block = foreign.block();
    objects.free_gap_and_compact();
    assets.free_gap_and_compact();
    EXPECT_SAME(foreign.get(), km_reloc_get(assets.heap, foreign_block));
    EXPECT_EQ(assets.misuse.calls, 0);
    EXPECT_OK(km::destroy(foreign));
    EXPECT_OK(km::destroy(constructed));
}
