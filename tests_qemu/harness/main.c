/* Runs an image's tests and prints TAP. Its arguments are "list", or the number of the first test
 * to run and perhaps of the last, which is how the runner resumes after a fault. A third word
 * says that -icount is off. run_tests.py acts on the "# running" and "# runner:" lines.
 *
 * Without a semihosting host there are no arguments and no runner: the image runs every test, and
 * restarts the board itself after a test that faults or exits. */
#include "internal.h"
#include <kernel_mem/bytes.h>
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY_ALIGNMENT = 64, UNINITIALISED_PATTERN = 0xA7, RESTART_MARKER = 0x7E57AB1E };
typedef enum outcome { PASSED, FAILED, SKIPPED, OUTCOME_COUNT } outcome;

static test_case *tests;
static bool is_icount_off;

bool test_is_unwind_unsafe;
uint32_t test_sweep_position;

/* Not initialised by start-up, so that it survives board_restart(). */
__attribute__((section(".noinit"))) static struct {
    uint32_t restart_marker; /* RESTART_MARKER if test `number` stopped the image */
    uint16_t number;         /* of the latest test that started */
    uint16_t totals[OUTCOME_COUNT];
    bool has_failed_as_expected;
} progress;

static struct {
    jmp_buf exit_point;
    const char *skip_reason;
    bool is_running;
    bool must_fail;
    bool has_seed;
    uint32_t seed;
    char *memory;
    size_t memory_size, memory_used;
} current_test;

/* The order of constructors is unspecified, so the list is kept sorted by line. */
void test_register(test_case *test)
{
    test_case **link = &tests;
    while (*link && (*link)->line <= test->line)
        link = &(*link)->next;
    test->next = *link;
    *link = test;
}

static void print_value(const char *label, uint64_t value)
{
    printf("#   %s %llu (0x%llx)\n", label, (unsigned long long)value, (unsigned long long)value);
}

void test_fail(const char *site, const char *expectation, bool has_values, uint64_t left,
               uint64_t right)
{
    printf("# %s: on " BOARD_NAME ", expected %s\n", site, expectation);
    if (has_values) {
        print_value("left: ", left);
        print_value("right:", right);
    }
    if (current_test.has_seed)
        printf("#   seed:  %lu\n", (unsigned long)current_test.seed);
    if (test_sweep_position != 0)
        printf("#   with the interrupt at step %lu\n", (unsigned long)test_sweep_position);
    if (test_is_unwind_unsafe || current_test.must_fail)
        _Exit(EXIT_FAILURE);
    longjmp(current_test.exit_point, FAILED);
}

/* Such a test may corrupt any state, so its failure exits the image. */
void test_must_fail(void)
{
    current_test.must_fail = true;
    printf("# runner: must fail\n");
}

void test_restart_without_icount(void)
{
    if (is_icount_off)
        return;
    if (!board_has_host()) {
        if (board_can_count())
            test_skip("it needs ICOUNT=0");
        return;
    }
    printf("# runner: again without -icount\n");
    _Exit(EXIT_FAILURE);
}

/* It may run in a fault handler, so the result is printed after the restart. */
void board_handle_exit(int status)
{
    if (!current_test.is_running)
        return;
    progress.has_failed_as_expected = current_test.must_fail && status != 0;
    progress.restart_marker = RESTART_MARKER;
    board_restart();
}

void test_skip(const char *reason)
{
    current_test.skip_reason = reason;
    longjmp(current_test.exit_point, SKIPPED);
}

void test_require_files(void)
{
    if (!board_has_host())
        test_skip("it needs the files of a semihosting host");
}

choices test_choices(uint32_t seed)
{
    current_test.has_seed = true;
    current_test.seed = seed;
    return create_seeded_choices(seed);
}

/* On first use, reserves all the free space of the arena for the tests. */
static void reserve_test_memory(void)
{
    if (current_test.memory)
        return;
    const size_t bytes = km_arena_largest_free(board_arena(), MEMORY_ALIGNMENT);
    current_test.memory_size = bytes - bytes % MEMORY_ALIGNMENT;
    current_test.memory =
        km_arena_carve_aligned(board_arena(), "test", current_test.memory_size, MEMORY_ALIGNMENT);
    KM_ASAN_POISON(current_test.memory, current_test.memory_size);
}

size_t test_get_free_memory(void)
{
    reserve_test_memory();
    return current_test.memory_size - current_test.memory_used;
}

void *test_memory(size_t bytes)
{
    if (bytes > test_get_free_memory())
        test_skip("it needs more RAM than this board has");
    char *memory = current_test.memory + current_test.memory_used;
    current_test.memory_used += KM_ROUND_UP(bytes, MEMORY_ALIGNMENT);
    KM_ASAN_UNPOISON(memory, bytes);
    km_bytes_fill(memory, UNINITIALISED_PATTERN, bytes);
    return memory;
}

static outcome run_body(const test_case *test)
{
    switch (setjmp(current_test.exit_point)) {
    case PASSED:
        test->run();
        if (!current_test.must_fail)
            return PASSED;
        printf("# it finished, although test_must_fail() expects a failure\n");
        return FAILED;
    case SKIPPED:
        return SKIPPED;
    default:
        return FAILED;
    }
}

static void report_outcome(const test_case *test, unsigned long number, outcome result)
{
    progress.totals[result]++;
    printf("%s %lu - %s", result == FAILED ? "not ok" : "ok", number, test->name);
    if (result == SKIPPED)
        printf(" # SKIP %s", current_test.skip_reason);
    printf("\n");
}

static void run_test(const test_case *test, unsigned long number)
{
    printf("# running %lu %s\n", number, test->name);
    current_test.has_seed = current_test.must_fail = false;
    test_sweep_position = 0;
    current_test.memory_used = 0;
    KM_ASAN_POISON(current_test.memory, current_test.memory_size);
    progress.number = (uint16_t)number;
    current_test.is_running = true;
    const outcome result = run_body(test);
    current_test.is_running = false;
    report_outcome(test, number, result);
}

/* Returns the number of the test that caused a restart, or 0 after any other reset. */
static unsigned long restore_progress(void)
{
    if (board_has_host() || progress.restart_marker != RESTART_MARKER)
        memset(&progress, 0, sizeof progress);
    else
        printf("\n# restarted\n");
    progress.restart_marker = 0;
    return progress.number;
}

static int run_tests(unsigned long first, unsigned long last)
{
    const unsigned long stopped_number = restore_progress();
    const uint16_t *totals = progress.totals;
    unsigned long number = 1;
    for (const test_case *test = tests; test; test = test->next, number++) {
        if (number == stopped_number)
            report_outcome(test, number, progress.has_failed_as_expected ? PASSED : FAILED);
        else if (number > stopped_number && number >= first && number <= last)
            run_test(test, number);
    }
    printf("# stack %u of %u\n", (unsigned)board_stack_peak(), (unsigned)board_stack_size());
    printf("1..%d\n", totals[PASSED] + totals[FAILED] + totals[SKIPPED]);
    return totals[FAILED] ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(void)
{
    char arguments[24];
    if (!board_arguments(arguments, sizeof arguments))
        return EXIT_FAILURE;
    if (strcmp(arguments, "list") == 0) {
        for (const test_case *test = tests; test; test = test->next)
            printf("test %s\n", test->name);
        return EXIT_SUCCESS;
    }
    char *unparsed = NULL;
    const unsigned long first = strtoul(arguments, &unparsed, 10),
                        last = strtoul(unparsed, &unparsed, 10);
    is_icount_off = *unparsed != '\0';
    return run_tests(first, last ? last : ULONG_MAX);
}
