// Standard containers on km::std_allocator and km::heap_allocator.
#include "test.h"
#include <kernel_mem/stack.h>
#include <km_std_allocator.hpp>
#include <map>
#include <memory>
#include <vector>

namespace
{

km_heap *make_heap()
{
    return km_heap_init(test_memory(4096), 4096);
}

struct alignas(64) cache_line {
    uint8_t bytes[64];
};

template <class Source>
void fill_containers(Source source)
{
    using entry = std::pair<const int, int>;
    std::map<int, int, std::less<>, km::std_allocator<entry, Source>> squares(source);
    std::vector<cache_line, km::std_allocator<cache_line, Source>> lines(source);
    for (int i = 0; i < 8; i++) {
        squares[i] = i * i;
        lines.push_back(cache_line{{uint8_t(i)}});
        EXPECT_EQ(reinterpret_cast<uintptr_t>(lines.data()) % alignof(cache_line), 0);
    }
    EXPECT_EQ(squares.at(7), 49);
    EXPECT_EQ(lines[5].bytes[0], 5);
    EXPECT_EQ(*std::allocate_shared<int>(km::std_allocator<int, Source>(source), 3), 3);
}

template <class Allocator>
bool throws_bad_alloc(Allocator allocator, size_t count)
{
    try {
        allocator.deallocate(allocator.allocate(count), count);
        return false;
    } catch (const std::bad_alloc &) {
        return true;
    }
}

} // namespace

TEST(containers_allocate_from_a_heap_and_free_every_byte)
{
    km_heap *direct = make_heap(), *indirect = make_heap();
    fill_containers(direct);
    fill_containers(km_heap_allocator(indirect));
    for (const km_heap *heap : {direct, indirect}) {
        EXPECT_LT(8 * sizeof(cache_line), km_heap_stats(heap).peak);
        EXPECT_EQ(km_heap_stats(heap).used, 0);
    }
}

TEST(containers_allocate_from_a_stack)
{
    km_stack *stack = km_stack_init(test_memory(4096), 4096);
    fill_containers(km_stack_allocator(stack));
    EXPECT_LT(8 * sizeof(cache_line), km_stack_stats(stack).peak);
}

TEST(swapped_containers_still_free_into_their_own_heaps)
{
    km_heap *first = make_heap(), *second = make_heap();
    EXPECT(km::heap_allocator<int>(first) == km::heap_allocator<char>(first));
    EXPECT(km::std_allocator<int>(km_heap_allocator(first)) !=
           km::std_allocator<int>(km_heap_allocator(second)));
    {
        std::vector<int, km::heap_allocator<int>> left(10, 1, first), right(20, 2, second);
        left.swap(right);
    }
    EXPECT_EQ(km_heap_stats(first).used + km_heap_stats(second).used, 0);
}

TEST(count_that_does_not_fit_or_would_wrap_throws)
{
    const km::heap_allocator<uint32_t> allocator(make_heap());
    EXPECT(!throws_bad_alloc(allocator, 0));
    EXPECT(throws_bad_alloc(allocator, 4096));
    EXPECT(throws_bad_alloc(allocator, SIZE_MAX / 4 + 2));
}
