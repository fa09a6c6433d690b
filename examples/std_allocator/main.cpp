// A standard container in a heap of its own.
#include <km_std_allocator.hpp>
#include <vector>

int main()
{
    static char memory[2048];
    km_heap *heap = km_heap_init(memory, sizeof memory);
    std::vector<int, km::heap_allocator<int>> scores(heap);
    scores.assign(50, 7);
    return km_heap_stats(heap).used >= 50 * sizeof(int) ? 0 : 1;
}
