// The C++ wrappers of the pool and of the relocatable heap, beside 10 and 100 other objects.
#include "bench.h"
#include <kernel_mem/pool_new.hpp>
#include <km_movable.hpp>

namespace
{

km_pool *pool;

struct bullet {
    KM_POOL_NEW_DELETE(pool)
    int position[6];
};

void measure_pooled_objects(size_t count)
{
    const size_t bytes = KM_POOL_BYTES(count + 1, sizeof(bullet));
    pool = km_pool_init(test_memory(bytes), bytes, sizeof(bullet), nullptr);
    const auto make_object = +[] { return new bullet; };
    const auto destroy_object = +[](bullet *created) { delete created; };
    for (size_t i = 0; i < count; i++) {
        bullet *created = BENCH_CONSTANT_AS("KM_POOL_NEW_DELETE/new", make_object, );
        EXPECT(created && make_object());
        BENCH_CONSTANT_AS("KM_POOL_NEW_DELETE/delete", destroy_object, created);
    }
}

struct enemy {
    int health;
};
using enemy_pointer = km::tracked_ptr<enemy>;

// These store their results in `to`, which is registered with the heap by its first assignment.
void make_object(km_reloc *heap, enemy_pointer *to)
{
    *to = km::make<enemy>(heap, 5);
}

void make_object_compacting(km_reloc *heap, enemy_pointer *to)
{
    *to = km::make_compacting<enemy>(heap, 5);
}

void assign_pointer(const enemy_pointer *from, enemy_pointer *to)
{
    *to = *from;
}

int read_health(const enemy_pointer *from)
{
    return (*from)->health;
}

int read_health_through_copy(const enemy_pointer *from)
{
    return enemy_pointer(*from)->health;
}

int read_health_through_pin(const enemy_pointer *from)
{
    return km::pin<enemy>(*from)->health;
}

km_status destroy_object(const enemy_pointer *object)
{
    return km::destroy(*object);
}

void measure_movable_objects(size_t count)
{
    const size_t bytes = KM_RELOC_CONTROL_BYTES(count + 2) + (count + 2) * (56 + KM_GUARD_BYTES);
    km_reloc *heap = km_reloc_init(test_memory(bytes), bytes, count + 2);
    enemy_pointer first, second;
    for (size_t i = 0; i < count; i++) {
        BENCH_CALL_AS("km::make_compacting", make_object_compacting, heap, &second);
        BENCH_CONSTANT_AS("km::make", make_object, heap, &first);
        BENCH_CONSTANT_AS("km::tracked_ptr/assign", assign_pointer, &first, &second);
        EXPECT_EQ(BENCH_CONSTANT_AS("km::tracked_ptr/read", read_health, &second), 5);
        EXPECT_EQ(BENCH_CONSTANT_AS("km::tracked_ptr/copy", read_health_through_copy, &second), 5);
        EXPECT_EQ(BENCH_CONSTANT_AS("km::pin", read_health_through_pin, &second), 5);
        EXPECT_OK(BENCH_CONSTANT_AS("km::destroy", destroy_object, &first));
    }
}

} // namespace

BENCH(objects_in_a_pool)
{
    bench_run_at_two_sizes(measure_pooled_objects, 10);
}

BENCH(movable_objects)
{
    bench_run_at_two_sizes(measure_movable_objects, 10);
    bench_set_limit("km::make", 500);
}
