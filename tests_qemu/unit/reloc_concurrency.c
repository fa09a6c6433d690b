/* The relocatable heap under interrupts and on two cores. */
#include "interrupts.h"
#include "reloc_helpers.h"

enum { BYTES = 1280, COUNT = 6, SIZE = 28 };

static struct {
    void *memory;
    const km_lock *lock;
    km_reloc *heap;
    km_handle blocks[COUNT], made, handler_block;
    unsigned target_index, busy_pins;
    bool is_target_freed;
} fixture;

static void prepare(void *unused)
{
    (void)unused;
    fixture.heap = km_reloc_init(fixture.memory, BYTES, COUNT + 4);
    for (size_t i = 0; i < COUNT; i++)
        fixture.blocks[i] = create_block(fixture.heap, i == 3 ? 3 * SIZE : SIZE);
    EXPECT_NE(km_reloc_alloc(fixture.heap, km_reloc_largest_free(fixture.heap)).bits, 0);
    for (size_t i = 0; i < COUNT; i += 2)
        EXPECT_OK(km_reloc_free(fixture.heap, fixture.blocks[i]));
    fixture.made.bits = 0;
    fixture.is_target_freed = false;
    test_set_lock(km_reloc_base(fixture.heap), fixture.lock);
}

/* Uses a block as the manual says a handler may, then frees it, and allocates one of its own. */
static void interrupt(void *unused)
{
    (void)unused;
    const km_handle target = fixture.blocks[fixture.target_index];
    const void *bytes = km_reloc_pin(fixture.heap, target);
    if (bytes) {
        EXPECT(test_holds(bytes, SIZE, get_pattern_seed(target)));
        EXPECT_OK(km_reloc_unpin(fixture.heap, target));
        EXPECT_OK(km_reloc_free(fixture.heap, target));
        fixture.is_target_freed = true;
    } else {
        EXPECT_EQ(get_last_failure(fixture.heap), KM_BUSY);
        EXPECT_EQ(km_reloc_free(fixture.heap, target), KM_BUSY);
        fixture.busy_pins++;
    }
    fixture.handler_block = km_reloc_alloc(fixture.heap, 4);
    if (fixture.handler_block.bits)
        (void)fill_block(fixture.heap, fixture.handler_block);
    else
        EXPECT(!km_status_is_misuse(get_last_failure(fixture.heap)));
}

static void verify(void *unused)
{
    (void)unused;
    EXPECT_OK(km_reloc_check(fixture.heap));
    for (unsigned i = 1; i < COUNT; i += 2)
        EXPECT_EQ(is_intact(fixture.heap, fixture.blocks[i], SIZE),
                  i != fixture.target_index || !fixture.is_target_freed);
    EXPECT(!fixture.handler_block.bits || is_intact(fixture.heap, fixture.handler_block, 4));
    EXPECT_EQ(km_reloc_details(fixture.heap).blocks,
              4U - fixture.is_target_freed + !!fixture.handler_block.bits + !!fixture.made.bits);
}

static void alloc_and_free(void *unused)
{
    (void)unused;
    const km_handle passing = km_reloc_alloc(fixture.heap, 8);
    EXPECT_NE(passing.bits, 0);
    EXPECT_OK(km_reloc_free(fixture.heap, passing));
}

static void expect_no_misuse(km_status status)
{
    EXPECT(!km_status_is_misuse(status));
}

static void resize(void *unused)
{
    (void)unused;
    expect_no_misuse(km_reloc_resize(fixture.heap, fixture.blocks[3], 5 * SIZE));
}

static void resize_compacting(void *unused)
{
    (void)unused;
    expect_no_misuse(km_reloc_resize_compacting(fixture.heap, fixture.blocks[1], 4 * SIZE));
}

static void alloc_compacting(void *unused)
{
    (void)unused;
    fixture.made = km_reloc_alloc_compacting(fixture.heap, 3 * SIZE);
}

static void step(void *unused)
{
    (void)unused;
    (void)km_reloc_compact(fixture.heap, 1024);
}

static void sweep(const km_lock *lock, test_callback *call, unsigned target_index)
{
    fixture.memory = test_memory(BYTES);
    fixture.lock = lock;
    fixture.target_index = target_index;
    fixture.busy_pins = 0;
    const test_sweep steps = {prepare, call, interrupt, verify, NULL};
    EXPECT_LT(20, test_interrupt_everywhere(&steps));
}

#define SWEEP_TESTS(call, target_index)                       \
    TEST(call##_survives_interrupt_at_every_instruction)      \
    {                                                         \
        sweep(test_get_interrupt_lock(), call, target_index); \
    }                                                         \
    TEST(call##_fails_under_interrupts_without_lock)          \
    {                                                         \
        (void)test_get_interrupt_lock();                      \
        test_must_fail();                                     \
        sweep(NULL, call, target_index);                      \
    }

SWEEP_TESTS(alloc_and_free, 5)
SWEEP_TESTS(resize, 1)
SWEEP_TESTS(resize_compacting, 3)
SWEEP_TESTS(alloc_compacting, 3)
SWEEP_TESTS(step, 1)

TEST(pin_returns_busy_for_block_being_moved)
{
    sweep(test_get_interrupt_lock(), step, 1);
    EXPECT_NE(fixture.busy_pins, 0);
}

/* ---- Two cores: both keep blocks of their own, and the first also compacts ---- */

enum { RACE_ROUNDS = 20000, RACE_BLOCKS = 8, MAX_RACE_ATTEMPTS = 500 };

static void *pin_with_retry(km_reloc *heap, km_handle block)
{
    void *bytes = NULL;
    for (uint32_t tries = 0; (bytes = km_reloc_pin(heap, block)) == NULL; tries++)
        EXPECT_LT(tries, 100000000);
    return bytes;
}

static void use_blocks(km_reloc *heap, bool compacts)
{
    choices source = create_seeded_choices(compacts);
    km_handle own[RACE_BLOCKS] = {{0}};
    uint32_t sizes[RACE_BLOCKS];
    for (uint32_t round = 0; round < RACE_ROUNDS; round++) {
        const uint32_t i = choose(&source, RACE_BLOCKS);
        if (own[i].bits) {
            EXPECT(test_holds(pin_with_retry(heap, own[i]), sizes[i], get_pattern_seed(own[i])));
            EXPECT_OK(km_reloc_unpin(heap, own[i]));
            const km_status status = km_reloc_free(heap, own[i]);
            EXPECT(status == KM_OK || status == KM_BUSY);
            own[i].bits = status == KM_OK ? 0 : own[i].bits;
            continue;
        }
        sizes[i] = 1 + choose(&source, 300);
        own[i] =
            compacts ? km_reloc_alloc_compacting(heap, sizes[i]) : km_reloc_alloc(heap, sizes[i]);
        if (own[i].bits) {
            test_fill(pin_with_retry(heap, own[i]), sizes[i], get_pattern_seed(own[i]));
            EXPECT_OK(km_reloc_unpin(heap, own[i]));
        }
        if (compacts)
            (void)km_reloc_compact(heap, 512);
    }
}

static void run_compacting_core(void *heap)
{
    use_blocks(heap, true);
}

static void run_other_core(void *heap)
{
    use_blocks(heap, false);
}

static void race(const km_lock *lock)
{
    km_reloc *heap = create_heap(2560, 2 * RACE_BLOCKS);
    test_set_lock(km_reloc_base(heap), lock);
    test_race(run_compacting_core, run_other_core, heap);
    EXPECT_OK(km_reloc_check(heap));
    EXPECT_NE(km_reloc_details(heap).moved_bytes, 0);
}

TEST(two_cores_share_heap_while_one_compacts)
{
    race(test_get_spin_lock());
}

TEST(two_cores_corrupt_heap_without_lock)
{
    (void)test_get_spin_lock();
    test_must_fail();
    for (int tries = 0; tries < MAX_RACE_ATTEMPTS; tries++)
        race(NULL);
}

static uint32_t measure_lock_time(size_t size, size_t count)
{
    km_reloc *heap = create_heap(KM_RELOC_BYTES(count + 1, size), count + 2);
    km_handle *blocks = test_memory(count * sizeof *blocks);
    make_checkerboard(heap, blocks, count, size);
    uint32_t max_instructions = 0;
    test_set_lock(km_reloc_base(heap), test_timed_lock(&max_instructions));
    EXPECT_NE(km_reloc_compact(heap, 2 * size + 100), 0);
    EXPECT_OK(km_reloc_resize(heap, blocks[count - 1], 2 * size));
    EXPECT_OK(km_reloc_resize_compacting(heap, blocks[1], km_reloc_available(heap)));
    EXPECT_OK(km_reloc_free(heap, blocks[3]));
    (void)km_reloc_compact_all(heap);
    return max_instructions;
}

TEST(lock_time_is_independent_of_block_size_and_count)
{
    if (KM_DEBUG)
        test_skip("a debug build poisons with the lock held");
    const uint32_t small = measure_lock_time(100, 12);
    EXPECT_LE(measure_lock_time(3000, 12), small + small / 4);
    EXPECT_LE(measure_lock_time(100, 200), small + small / 4);
}

static uint32_t measure_purge_lock_time(size_t count)
{
    const km_reloc_options purgeable = {.is_purgeable = true};
    km_reloc *heap = create_heap(
        KM_RELOC_CONTROL_BYTES(count) + count * KM_RELOC_ALIGNED_BLOCK_BYTES(8, 0), count);
    const size_t whole = km_reloc_available(heap);
    for (size_t i = 0; i < count; i++)
        (void)fill_block(heap, km_reloc_alloc_with(heap, 8, &purgeable));
    uint32_t max_instructions = 0;
    test_set_lock(km_reloc_base(heap), test_timed_lock(&max_instructions));
    EXPECT_NE(km_reloc_alloc_compacting(heap, whole).bits, 0);
    EXPECT_EQ(km_reloc_details(heap).purged_blocks, count);
    return max_instructions;
}

TEST(lock_time_is_independent_of_purged_block_count)
{
    if (KM_DEBUG)
        test_skip("a debug build poisons with the lock held");
    const uint32_t few = measure_purge_lock_time(6);
    EXPECT_LE(measure_purge_lock_time(60), few + few / 4);
}
