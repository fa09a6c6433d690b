#include "test.h"
#include <kernel_mem/sort.h>

enum { ITEM_COUNT = 2000, LOG2_ITEM_COUNT = 11, UNDECIDED = UINT16_MAX };

static uint32_t comparison_count;

static bool is_less_counted(const uint16_t *a, const uint16_t *b)
{
    return comparison_count++, *a < *b;
}

KM_DEFINE_SORT(numbers, uint16_t, is_less_counted);

static uint32_t get_checksum(const uint16_t *items, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += km_integer_hash((uint64_t)(items[i] + 1) * 0x10001 << 32) >> 3;
    return sum;
}

static void expect_sorts(uint16_t *items, size_t count)
{
    const uint32_t checksum_before = get_checksum(items, count);
    comparison_count = 0;
    numbers_sort(items, count);
    for (size_t i = 1; i < count; i++)
        EXPECT_LE(items[i - 1], items[i]);
    EXPECT_EQ(get_checksum(items, count), checksum_before);
}

TEST(sort_and_search_handle_every_short_length)
{
    uint16_t items[64];
    choices source = test_choices(1);
    numbers_sort(NULL, 0);
    EXPECT_EQ(numbers_search(NULL, 0, 1) + numbers_scan(NULL, 0, 1), 0);
    for (uint32_t round = 0; round < 640; round++) {
        const size_t count = round % 64;
        const uint16_t key = (uint16_t)choose(&source, 40);
        size_t less_count = 0, first_match = count;
        for (size_t i = 0; i < count; i++) {
            items[i] = (uint16_t)choose(&source, 40);
            less_count += items[i] < key;
            first_match = items[i] == key && first_match == count ? i : first_match;
        }
        EXPECT_EQ(numbers_scan(items, count, key), first_match);
        expect_sorts(items, count);
        EXPECT_EQ(numbers_lower_bound(items, count, key), less_count);
        EXPECT_EQ(numbers_search(items, count, key), first_match == count ? count : less_count);
    }
}

TEST(sort_takes_under_2_n_log_n_comparisons_on_common_patterns)
{
    uint16_t *items = test_memory(ITEM_COUNT * sizeof *items);
    choices source = test_choices(2);
    for (size_t pattern = 0; pattern < 7; pattern++) {
        for (uint32_t i = 0; i < ITEM_COUNT; i++) {
            const uint32_t organ_pipe = i < ITEM_COUNT / 2 ? i : ITEM_COUNT - i;
            const uint32_t patterns[] = {
                i, ITEM_COUNT - i, 5, organ_pipe, i % 50, i % 2, choose(&source, ITEM_COUNT)};
            items[i] = (uint16_t)patterns[pattern];
        }
        expect_sorts(items, ITEM_COUNT);
        EXPECT_LE(comparison_count, 2 * ITEM_COUNT * LOG2_ITEM_COUNT);
    }
}

/* McIlroy's adversary assigns each value as late as possible, so that every pivot is among the
 * smallest. It drives a plain quicksort to n * n / 4 comparisons. */
static uint16_t *values, decided_count, pivot_candidate;

static bool is_less_adversarial(const uint16_t *a, const uint16_t *b)
{
    if (values[*a] == UNDECIDED && values[*b] == UNDECIDED)
        values[*a == pivot_candidate ? *a : *b] = decided_count++;
    if (values[*a] == UNDECIDED || values[*b] == UNDECIDED)
        pivot_candidate = values[*a] == UNDECIDED ? *a : *b;
    return values[*a] < values[*b];
}

KM_DEFINE_SORT(adversarial, uint16_t, is_less_adversarial);

TEST(sort_takes_n_log_n_comparisons_on_adversarial_input)
{
    uint16_t *indices = test_memory(ITEM_COUNT * sizeof *indices);
    values = test_memory(ITEM_COUNT * sizeof *values);
    for (size_t i = 0; i < ITEM_COUNT; i++)
        indices[i] = (uint16_t)i, values[i] = UNDECIDED;
    values[1] = decided_count++; /* prevents the sorted-input fast path */
    adversarial_sort(indices, ITEM_COUNT);
    expect_sorts(values, ITEM_COUNT);
    EXPECT_LE(2 * ITEM_COUNT * LOG2_ITEM_COUNT,
              comparison_count); /* control: the input is adversarial */
    EXPECT_LE(comparison_count, 4 * ITEM_COUNT * LOG2_ITEM_COUNT);
}

static choices random_source;
static uint32_t true_probability_eighths;

static bool is_less_random(const uint16_t *a, const uint16_t *b)
{
    EXPECT(*a != UNDECIDED && *b != UNDECIDED);
    return choose(&random_source, 8) < true_probability_eighths;
}

KM_DEFINE_SORT(inconsistent, uint16_t, is_less_random);

TEST(sort_permutes_in_bounds_with_inconsistent_comparator)
{
    uint16_t items[302];
    random_source = test_choices(3);
    for (true_probability_eighths = 0; true_probability_eighths <= 8; true_probability_eighths++) {
        for (size_t i = 0; i < 302; i++)
            items[i] = i % 301 ? (uint16_t)i : UNDECIDED;
        const uint32_t checksum_before = get_checksum(items + 1, 300);
        inconsistent_sort(items + 1, 300);
        EXPECT_EQ(get_checksum(items + 1, 300), checksum_before);
        EXPECT(items[0] == UNDECIDED && items[301] == UNDECIDED);
    }
}
