/* Replays the job that plan.py wrote on the subject that this file is linked with, through the
 * tools' replay engine. */
#include "bench.h"
#include "replay.h"
#include "subject.h"
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#pragma weak subject_get
#pragma weak subject_frame
#pragma weak subject_bytes_moved
#pragma weak subject_alloc_fixed
#pragma weak subject_free_fixed
#pragma weak subject_high_water

enum { FIND_MIN_RAM = 0, ARENA_ALIGNMENT = 4096, PATTERN_BYTES = 16 };

/* The header of the file "job"; the events follow it. */
static struct {
    uint32_t ram, peak_bytes, event_count;
} job;

extern char subject_statics_start[], subject_statics_end[];

static replay run;
static char *initial_statics, *arena;
static size_t arena_capacity, subject_bytes;

static size_t get_statics_size(void)
{
    return (uintptr_t)subject_statics_end - (uintptr_t)subject_statics_start;
}

static void load_job(void)
{
    const int file = open("job", O_RDONLY);
    EXPECT(file >= 0);
    EXPECT_EQ(read(file, &job, sizeof job), sizeof job);
    const size_t event_bytes = job.event_count * sizeof(trace_event);
    void *events = test_memory(event_bytes);
    EXPECT_EQ(read(file, events, event_bytes), event_bytes);
    EXPECT_EQ(close(file), 0);
    replay_set_trace(&run, events, job.event_count);
    run.blocks = test_memory(run.block_count * sizeof *run.blocks);
    initial_statics = test_memory(get_statics_size() + 1);
    memcpy(initial_statics, subject_statics_start, get_statics_size());

    const size_t max_size = 4 * (size_t)job.peak_bytes + (256 << 10);
    const size_t size = max_size < test_get_free_memory() ? max_size : test_get_free_memory();
    char *memory = test_memory(size);
    arena = memory + km_get_padding(memory, ARENA_ALIGNMENT);
    arena_capacity = size - ARENA_ALIGNMENT;
}

/* `ram` includes the subject's static variables. */
static void *init_subject(replay *, void *memory, size_t ram)
{
    EXPECT_LE(ram, arena_capacity);
    memcpy(subject_statics_start, initial_statics, get_statics_size());
    subject_bytes = ram - get_statics_size();
    const bool is_ready =
        ram > get_statics_size() && subject_init(memory, subject_bytes, run.block_count);
    return is_ready ? memory : NULL;
}

static subject_ref (*select_alloc(const replay_block *block))(size_t)
{
    return block->is_fixed && subject_alloc_fixed ? subject_alloc_fixed : subject_alloc;
}

static void (*select_free(const replay_block *block))(subject_ref)
{
    return block->is_fixed && subject_free_fixed ? subject_free_fixed : subject_free;
}

/* ---- The search for the minimum RAM: passes that count and check nothing ---- */

static bool play_event(replay *, replay_block *block, trace_event event)
{
    switch (event.op) {
    case KM_EVENT_ALLOC:
        block->bits = select_alloc(block)(event.size);
        return block->bits != 0;
    case KM_EVENT_RESIZE:
        block->bits = subject_resize((subject_ref)block->bits, event.size, block->size);
        return block->bits != 0;
    case KM_EVENT_FREE:
        select_free(block)((subject_ref)block->bits);
        return true;
    default:
        if (event.op == EVENT_FRAME_END && subject_frame)
            subject_frame();
        return true;
    }
}

static bool try_size(size_t ram)
{
    static const allocator_ops ops = {"search", init_subject, play_event, .can_resize = true};
    run.ops = &ops;
    return replay_start(&run, arena, ram) && replay_play_until_failure(&run, 0) == run.event_count;
}

static size_t add_percent(size_t size, size_t percent)
{
    return KM_ROUND_UP(size + size / 100 * percent + 1, 8);
}

/* A size that succeeds, within 1/256 of a smaller one that fails. */
static size_t find_threshold(size_t failing, size_t first_step_percent)
{
    size_t passing = add_percent(failing, first_step_percent);
    for (size_t step = first_step_percent; !try_size(passing); step = step < 25 ? 2 * step : step) {
        failing = passing;
        passing = add_percent(passing, step);
    }
    while (passing - failing > passing / 256 + 16) {
        const size_t middle = KM_ROUND_UP((failing + passing) / 2, 8);
        *(try_size(middle) ? &passing : &failing) = middle;
    }
    return passing;
}

/* Success is not monotonic in the size, so the result must also hold with 1% and 2% more. The
 * search is coarser than that of `km fit`, because each pass is emulated. */
static size_t find_min_ram(void)
{
    size_t ram = find_threshold(job.peak_bytes, 16);
    for (size_t percent = 1; percent <= 2; percent++) {
        if (!try_size(add_percent(ram, percent))) {
            ram = find_threshold(add_percent(ram, percent), 1);
            percent = 0;
        }
    }
    return ram;
}

/* ---- The counted pass, which also checks each block's bounds and the data at both ends ---- */

static uint8_t *get_address(const replay_block *block)
{
    return subject_get ? subject_get((subject_ref)block->bits) : (void *)(uintptr_t)block->bits;
}

static uint8_t get_pattern_byte(const replay_block *block, size_t offset)
{
    return (uint8_t)((size_t)(block - run.blocks) * 37 + offset);
}

static void write_pattern(const replay_block *block, size_t size)
{
    uint8_t *bytes = get_address(block);
    EXPECT_LT((uintptr_t)bytes - (uintptr_t)arena, subject_bytes);
    EXPECT_LE((uintptr_t)bytes - (uintptr_t)arena + size, subject_bytes);
    for (size_t i = 0; i < size && i < PATTERN_BYTES; i++)
        bytes[i] = get_pattern_byte(block, i);
    bytes[size - 1] = get_pattern_byte(block, size - 1);
}

static void check_pattern(const replay_block *block, size_t preserved_size)
{
    const uint8_t *bytes = get_address(block);
    for (size_t i = 0; i < preserved_size && i < PATTERN_BYTES; i++)
        EXPECT_EQ(bytes[i], get_pattern_byte(block, i));
    if (preserved_size == block->size)
        EXPECT_EQ(bytes[block->size - 1], get_pattern_byte(block, block->size - 1));
}

static bool count_alloc(replay_block *block, size_t size)
{
    block->bits = BENCH_CALL_AS("alloc", select_alloc(block), size);
    if (block->bits)
        write_pattern(block, size);
    return block->bits != 0;
}

static void count_free(replay_block *block)
{
    check_pattern(block, block->size);
    BENCH_CALL_AS("free", select_free(block), (subject_ref)block->bits);
}

static bool count_resize(replay_block *block, size_t size)
{
    const subject_ref ref =
        BENCH_CALL_AS("resize", subject_resize, (subject_ref)block->bits, size, block->size);
    if (!ref)
        return false;
    block->bits = ref;
    check_pattern(block, size < block->size ? size : block->size);
    write_pattern(block, size);
    return true;
}

static void count_frame(void)
{
    if (subject_frame)
        BENCH_CALL_AS("step", subject_frame, );
    if (subject_bytes_moved)
        bench_record_value("moved_bytes", subject_bytes_moved());
}

static bool count_event(replay *, replay_block *block, trace_event event)
{
    if (event.op == KM_EVENT_ALLOC)
        return count_alloc(block, event.size);
    if (event.op == KM_EVENT_RESIZE)
        return count_resize(block, event.size);
    if (event.op == KM_EVENT_FREE)
        count_free(block);
    else if (event.op == EVENT_FRAME_END)
        count_frame();
    return true;
}

static void count_pass(size_t ram)
{
    static const allocator_ops ops = {"count", init_subject, count_event, .can_resize = true};
    run.ops = &ops;
    const bool is_started = replay_start(&run, arena, ram);
    EXPECT(is_started);
    uint32_t failure_count = 0;
    for (size_t i = 0; (i = replay_play_until_failure(&run, i)) < run.event_count; i++)
        failure_count++;
    for (const replay_block *block = run.blocks; block < run.blocks + run.block_count; block++)
        if (block->is_live)
            check_pattern(block, block->size);
    bench_record_value("failures", failure_count);
}

BENCH(replay_job)
{
    load_job();
    if (job.ram == FIND_MIN_RAM && subject_high_water) {
        count_pass(arena_capacity);
        bench_record_value("high_water", subject_high_water() + get_statics_size());
        return;
    }
    const size_t ram = job.ram == FIND_MIN_RAM ? find_min_ram() : job.ram;
    count_pass(ram);
    bench_record_value("ram_bytes", ram);
}
