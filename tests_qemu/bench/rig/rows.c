/* Accumulates the rows of a BENCH and prints them as TAP comments, which run.py merges and checks.
 */
#include "bench.h"
#include "board.h"
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#if defined(__ARM_ARCH_7EM__) && BENCH_AT_O2 && !defined(__clang__) && \
    !(KM_LOCKS || KM_RECORDING || KM_DEBUG || !KM_HANDLES_64 || KM_PLAIN_C)
#define IS_REFERENCE_BUILD true
#else
#define IS_REFERENCE_BUILD false
#endif

/* A loop over more rows than this prints them in every iteration, which is slow on a UART. The
 * Cortex-M0 board has no RAM for more. */
#ifdef __ARM_ARCH_6M__
enum { MAX_ROWS = 16 };
#else
enum { MAX_ROWS = 64 };
#endif

enum { MAX_SUFFIX_BYTES = 48 };

static struct row {
    const char *name;
    bool is_constant;
    sample_totals totals;
} rows[MAX_ROWS];
static size_t row_count;
static char suffix[MAX_SUFFIX_BYTES];
static bool is_large_size;
static bool is_counting_instructions; /* cycles have no limit or constant-cost check */

static void print_name(const struct row *row, bool is_large)
{
    printf(" %s%s%s%s", row->name, suffix[0] ? "/" : "", suffix, is_large ? "/10x" : "");
}

static void print_rows(void)
{
    for (const struct row *row = rows; row < rows + row_count; row++) {
        printf("# row"), print_name(row, is_large_size);
        printf(" %" PRIx32 " %" PRIx32 "%08" PRIx32 " %" PRIx32 "\n", row->totals.calls,
               (uint32_t)(row->totals.total >> 32), (uint32_t)row->totals.total, row->totals.worst);
        /* A debug build poisons freed blocks, which is linear in their size. */
        if (row->is_constant && is_large_size && is_counting_instructions && !KM_DEBUG)
            printf("# flat"), print_name(row, false), print_name(row, true), printf("\n");
    }
    row_count = 0;
}

static struct row *find_or_add_row(const char *name)
{
    for (size_t i = 0; i < row_count; i++)
        if (rows[i].name == name || strcmp(rows[i].name, name) == 0)
            return &rows[i];
    if (row_count == MAX_ROWS)
        print_rows();
    rows[row_count] = (struct row){.name = name};
    return &rows[row_count++];
}

void bench_run(void (*measure)(void))
{
    row_count = 0; /* discards the rows of a failed or skipped BENCH */
    suffix[0] = '\0';
    is_large_size = false;
    const stopwatch_unit unit = stopwatch_calibrate();
    if (unit == STOPWATCH_UNUSABLE && !board_has_host())
        test_skip("this CPU has no running DWT cycle counter");
    EXPECT_NE(unit, STOPWATCH_UNUSABLE);
    is_counting_instructions = unit == STOPWATCH_INSTRUCTIONS;
    printf("# unit %s\n", is_counting_instructions ? "instructions" : "cycles");
    if (IS_REFERENCE_BUILD && is_counting_instructions)
        printf("# limits apply\n");
    measure();
    print_rows();
}

void bench_select_row(const char *name)
{
    const bool is_outside_other_calls = stopwatch_select_totals(&find_or_add_row(name)->totals);
    EXPECT(is_outside_other_calls);
}

void bench_select_constant_row(const char *name)
{
    find_or_add_row(name)->is_constant = true;
    bench_select_row(name);
}

void bench_run_at_two_sizes(void (*measure)(size_t size), size_t size)
{
    measure(size);
    print_rows();
    is_large_size = true;
    measure(10 * size);
    print_rows();
    is_large_size = false;
}

void bench_set_variant(const char *format, ...)
{
    print_rows();
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(suffix, sizeof suffix, format, arguments);
    va_end(arguments);
    EXPECT_LT(length, sizeof suffix);
}

void bench_clear_variant(void)
{
    print_rows();
    suffix[0] = '\0';
}

void bench_record_value(const char *name, uint32_t value)
{
    add_sample(&find_or_add_row(name)->totals, value);
}

uint32_t bench_get_last_count(void)
{
    return stopwatch_get_last_count();
}

void bench_set_limit(const char *row, uint32_t max_count)
{
    if (IS_REFERENCE_BUILD && is_counting_instructions)
        printf("# limit %s %" PRIx32 "\n", row, max_count);
}

void bench_expect_constant_cost(const char *small_row, const char *large_row)
{
    if (is_counting_instructions)
        printf("# flat %s %s\n", small_row, large_row);
}
