#include "interrupts.h"
#include <kernel_mem/kernel_mem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    char text[3072];
    size_t length, verified_length;
    unsigned checksum;
    unsigned call_count;
} output;

static test_mock_lock allocator_lock;

/* A km_base alone is a valid stub of this kind, because the recorder does not walk its blocks. */
#define STUB_KIND KM_KIND_ALIGNED

static void append_output(const char *text, size_t bytes, void *context)
{
    EXPECT_SAME(context, &output);
    EXPECT(!allocator_lock.is_held);
    EXPECT_LT(output.length + bytes, sizeof output.text);
    memcpy(output.text + output.length, text, bytes);
    output.length += bytes;
    output.text[output.length] = '\0';
    output.call_count++;
}

static km_recorder *create_recorder(size_t allocator_count, size_t event_count)
{
    memset(&output, 0, sizeof output);
    allocator_lock.is_held = false;
    const size_t bytes = KM_RECORDER_BYTES(allocator_count, event_count);
    return km_recorder_init(test_memory(bytes), bytes, allocator_count);
}

TEST(null_recorder_ignores_every_call)
{
    km_base heap = {.kind = STUB_KIND};
    km_recorder *recorder = KM_RECORDING ? NULL : create_recorder(1, 8);
    EXPECT_SAME(recorder, NULL);
    output.call_count = 0;
    km_recorder_set_sink(recorder, append_output, &output);
#if KM_LOCKS
    km_recorder_set_lock(recorder, NULL);
#endif
    EXPECT_OK(km_recorder_watch(recorder, &heap, "heap", 64, 0));
    km_recorder_end_frame(recorder);
    km_recorder_flush(recorder);
    km_recorder_finish(recorder);
    EXPECT_EQ(km_recorder_lost(recorder), 0);
    EXPECT_EQ(output.call_count, 0);
}

#if KM_RECORDING

/* The reference for the recorder's CRC-16/XMODEM, a bit at a time. */
static unsigned update_checksum(unsigned checksum, char character)
{
    checksum ^= (unsigned)(unsigned char)character << 8;
    for (int bit = 0; bit < 8; bit++)
        checksum = (checksum << 1 ^ (checksum & 0x8000 ? 0x1021 : 0)) & 0xFFFF;
    return checksum;
}

/* Verifies the checksums, and returns the text after the two header lines without them and without
 * the allocators' addresses. */
static const char *get_trace_body(void)
{
    for (char *line = output.text + output.verified_length; *line;) {
        char *comment = strstr(line, " #");
        for (; line < comment; line++)
            output.checksum = update_checksum(output.checksum, *line);
        EXPECT_EQ(strtoul(comment + 2, NULL, 16), output.checksum);
        memmove(comment, comment + 6, strlen(comment + 6) + 1);
        line++;
    }
    for (char *field; (field = strstr(output.text, " at=0x")) != NULL;) {
        const char *rest = strchr(field + 1, ' ');
        memmove(field, rest, strlen(rest) + 1);
    }
    output.length = output.verified_length = strlen(output.text);
    char header[128];
    snprintf(
        header, sizeof header,
        "kernel_mem-trace 2\ntarget pointer=%u alignment=%u enum=%u locks=%d debug=%d handles=%d"
        " cache=%d anchor=0x",
        (unsigned)sizeof(void *), (unsigned)KM_ALIGNMENT, (unsigned)sizeof(km_status), KM_LOCKS,
        KM_DEBUG, KM_HANDLES_64 ? 64 : 32, KM_HEAP_CACHE);
    EXPECT(strncmp(output.text, header, strlen(header)) == 0);
    return strchr(output.text + strlen(header), '\n') + 1;
}

static unsigned count_occurrences(const char *substring)
{
    unsigned count = 0;
    for (const char *match = get_trace_body(); (match = strstr(match, substring)) != NULL; match++)
        count++;
    return count;
}

/* Returns a new recorder that has a sink, and that watches `stub` under the name "heap". */
static km_recorder *watch_stub(km_base *stub, size_t event_count)
{
    km_recorder *recorder = create_recorder(1, event_count);
    km_recorder_set_sink(recorder, append_output, &output);
    EXPECT_OK(km_recorder_watch(recorder, stub, "heap", 64, 0));
    return recorder;
}

static void record_frees(const km_base *allocator, unsigned count)
{
    while (count--) {
        const uintptr_t state = km_base_acquire_lock(allocator);
        km_base_record_event(allocator, KM_EVENT_FREE, 8, 0, 0);
        km_base_release_lock(allocator, state);
    }
}

TEST(each_event_writes_its_documented_line)
{
    km_base *heap = km_heap_base(km_heap_init(test_memory(4096), 4096));
    km_base *reloc = km_reloc_base(km_reloc_init(test_memory(1024), 1024, 16));
    km_recorder *recorder = create_recorder(2, 4);
    km_recorder_set_sink(recorder, append_output, &output);
    EXPECT_OK(km_recorder_watch(recorder, heap, "lua", 4096, 0));
    EXPECT_OK(km_recorder_watch(recorder, reloc, "objects", 1024, 16));
    km_base_record_event(heap, KM_EVENT_ALLOC, 0x2000a0, 24, 0);
    km_base_record_event(heap, KM_EVENT_ALLOC, 0, 4000000000u, 64);
    km_base_record_event(heap, KM_EVENT_RESIZE, 0x2000a0, 30, 0x2000a0);
    km_base_record_event(heap, KM_EVENT_RESIZE, 0x2000a0, 90, 0x200100);
    km_base_record_event(heap, KM_EVENT_RESIZE, 0x200100, 9000, 0);
    km_base_record_event(heap, KM_EVENT_FREE_RANGE, 0x200000, 4096, 0);
    km_base_record_event(reloc, KM_EVENT_ATTRIBUTES, 0,
                         KM_ATTRIBUTE_COMPACTING | KM_ATTRIBUTE_FIXED | KM_ATTRIBUTE_EXTENDED |
                             KM_ATTRIBUTE_HIGH_SIDE,
                         0);
    km_base_record_event(reloc, KM_EVENT_ALLOC, 0xffff0001, 8, 0);
    km_base_record_event(reloc, KM_EVENT_PIN, 0xffff0001, 0, 0);
    km_base_record_event(reloc, KM_EVENT_UNPIN, 0xffff0001, 0, 0);
    km_base_record_event(reloc, KM_EVENT_FREE, 0xffff0001, 0, 0);
    km_base_record_event(reloc, KM_EVENT_COMPACT, 0, 512, 96);
    km_base_record_event(reloc, KM_EVENT_COMPACT, 0, SIZE_MAX, 0);
    km_base_record_event(reloc, KM_EVENT_CACHE_KEY, 0x2000, 0, 0);
    km_base_record_event(reloc, KM_EVENT_ATTRIBUTES, 0,
                         KM_ATTRIBUTE_PURGEABLE | KM_ATTRIBUTE_TRACKABLE | KM_ATTRIBUTE_OWNED, 0);
    km_base_record_event(reloc, KM_EVENT_ALLOC, 2, 8, 0);
    km_base_record_event(reloc, KM_EVENT_USE, 2, 0, 0);
    km_base_record_event(reloc, KM_EVENT_SET_PURGEABLE, 2, 1, 0);
    km_base_record_event(reloc, KM_EVENT_PURGE, 2, 0, 0);
    km_base_record_event(reloc, KM_EVENT_STEP_LIMIT, 0, 12, 0);
    km_base_record_event(reloc, KM_EVENT_POINTER_COUNT, 2, 3, 0);
    km_base_record_event(reloc, KM_EVENT_BANK, 0x4000, 512, 2);
    km_recorder_end_frame(recorder);
    km_recorder_finish(recorder);
    EXPECT(strcmp(get_trace_body(), "allocator 0 heap lua bytes=4096\n"
                                    "allocator 1 reloc objects bytes=1024 count=16\n"
                                    "@ 0\n"
                                    "a 0x2000a0 24\n"
                                    "a - 4000000000 align=64\n"
                                    "r 0x2000a0 30\n"
                                    "r 0x2000a0 90 to=0x200100\n"
                                    "r 0x200100 9000 to=-\n"
                                    "s 0x200000 4096\n"
                                    "@ 1\n"
                                    "a 0xffff0001 8 compacting fixed extended high\n"
                                    "p 0xffff0001\nu 0xffff0001\nf 0xffff0001\n"
                                    "c 512 96\nc all 0\n"
                                    "k 0x2000\na 0x2 8 purgeable trackable owned\n"
                                    "h 0x2\ne 0x2 1\nx 0x2\no step_blocks 12\n"
                                    "o pointers 3 0x2\nb 0x4000 512 2\n"
                                    "t\nend\n") == 0);
}

TEST(outermost_site_is_attached_to_latest_request_for_its_block)
{
    km_base first = {.kind = STUB_KIND}, second = {.kind = STUB_KIND};
    char *const block = (char *)0x80, *const site = (char *)0x100;
    km_recorder *recorder = create_recorder(2, 16);
    km_recorder_set_sink(recorder, append_output, &output);
    EXPECT_SAME(km_base_record_site(NULL, block, site), block);
    EXPECT_SAME(km_base_record_site(&first, block, site), block);
    EXPECT_OK(km_recorder_watch(recorder, &first, "first", 64, 0));
    EXPECT_OK(km_recorder_watch(recorder, &second, "second", 64, 0));
    km_base_record_event(&first, KM_EVENT_ALLOC, 0x80, 8, 0);
    km_base_record_event(&first, KM_EVENT_RESIZE, 0x40, 8, 0);
    km_base_record_event(&second, KM_EVENT_ALLOC, 0x80, 8, 0);
    km_base_record_site(&first, block, site);
    km_base_record_site(&first, block, site + 1);
    km_base_record_site(&first, NULL, site + 2);
    record_frees(&second, 8);
    km_base_record_site(&second, block, site); /* beyond the search depth */
    km_recorder_flush(recorder);
    EXPECT_EQ(count_occurrences("a 0x80 8 site=0x101\nr 0x40 8 to=- site=0x102\n@ 1\na 0x80 8\n"),
              1);
}

TEST(name_is_percent_encoded)
{
    km_base pool = {.kind = STUB_KIND};
    km_recorder *recorder = create_recorder(1, 1);
    km_recorder_set_sink(recorder, append_output, &output);
    EXPECT_OK(km_recorder_watch(recorder, &pool, "a b\n#1%\xc3\xa9", 8, 0));
    km_recorder_flush(recorder);
    EXPECT(strcmp(get_trace_body(), "allocator 0 aligned a%20b%0a%231%25%c3%a9 bytes=8\n") == 0);
}

TEST(full_queue_flushes_to_sink_without_loss)
{
    km_base heap = {.kind = STUB_KIND};
    km_recorder *recorder = watch_stub(&heap, 1);
    record_frees(&heap, 200);
    km_recorder_finish(recorder);
    EXPECT_EQ(count_occurrences("f 0x8\n"), 200);
    EXPECT_EQ(km_recorder_lost(recorder), 0);
}

TEST(events_keep_order_when_queue_wraps)
{
    km_base heap = {.kind = STUB_KIND};
    km_recorder *recorder = watch_stub(&heap, 1);
    km_recorder_flush(recorder);
    km_recorder_flush(recorder);
    EXPECT_EQ(output.call_count, 1);
    for (unsigned block = 1; block <= 60; block++)
        km_base_record_event(&heap, KM_EVENT_FREE, block, 0, 0);
    km_recorder_flush(recorder);

    const char *line = strstr(get_trace_body(), "\nf ");
    for (unsigned block = 1; block <= 60; block++, line = strchr(line + 1, '\n'))
        EXPECT_EQ(strtoul(line + 2, NULL, 16), block);
}

TEST(lost_events_are_counted_and_marked_in_position)
{
    km_base heap = {.kind = STUB_KIND};
    km_recorder *recorder = create_recorder(1, 100);
    EXPECT_OK(km_recorder_watch(recorder, &heap, "heap", 64, 0));
    record_frees(&heap, 150);
    km_recorder_end_frame(recorder);
    km_recorder_finish(recorder); /* there is no sink, so this does not end it */
    const unsigned lost = (unsigned)km_recorder_lost(recorder);
    EXPECT_NE(lost, 0);

    km_recorder_set_sink(recorder, append_output, &output);
    km_recorder_end_frame(recorder);
    EXPECT_LE(output.call_count, output.length / 256 + 1);
    EXPECT_EQ(count_occurrences("f 0x8\n") + lost, 151);
    char tail[32];
    snprintf(tail, sizeof tail, "f 0x8\nlost %u\nt\n", lost);
    EXPECT_EQ(count_occurrences(tail), 1);
}

TEST(sizing_macro_suffices_at_any_misalignment)
{
    const size_t bytes = KM_RECORDER_BYTES(3, 10);
    char *memory = test_memory(bytes + sizeof(void *));
    for (size_t offset = 0; offset < sizeof(void *); offset++) {
        km_base heaps[3] = {{.kind = STUB_KIND}, {.kind = STUB_KIND}, {.kind = STUB_KIND}};
        km_recorder *recorder = km_recorder_init(memory + offset, bytes, 3);
        EXPECT(recorder); /* a NULL recorder accepts every call, and loses nothing */
        for (size_t i = 0; i < 3; i++)
            EXPECT_OK(km_recorder_watch(recorder, &heaps[i], "heap", 64, 0));
        record_frees(&heaps[2], 10);
        EXPECT_EQ(km_recorder_lost(recorder), 0);
    }
}

TEST(init_rejects_invalid_memory_and_stays_in_bounds)
{
    enum { RECORDER_BYTES = KM_RECORDER_BYTES(1, 2) };
    char *memory = test_memory(RECORDER_BYTES + 16);
    EXPECT_SAME(km_recorder_init(NULL, RECORDER_BYTES, 1), NULL);
    EXPECT_SAME(km_recorder_init(memory, SIZE_MAX, 1), NULL);
    EXPECT_SAME(km_recorder_init(memory, RECORDER_BYTES, KM_RECORDER_MAX_ALLOCATORS + 1), NULL);
    for (size_t bytes = 0; bytes <= RECORDER_BYTES; bytes++) {
        km_base heap = {.kind = STUB_KIND};
        test_fill(memory + bytes, 16, 1);
        km_recorder *recorder = km_recorder_init(memory, bytes, 1);
        EXPECT(recorder || bytes < RECORDER_BYTES);
        EXPECT_OK(km_recorder_watch(recorder, &heap, "heap", 64, 0));
        record_frees(&heap, 20);
        EXPECT(test_holds(memory + bytes, 16, 1));
    }
}

TEST(failed_watch_counts_as_lost_event)
{
    km_base first = {.kind = STUB_KIND}, second = {.kind = STUB_KIND};
    km_recorder *recorder = create_recorder(1, 4);
    km_recorder_set_sink(recorder, append_output, &output);
    EXPECT_OK(km_recorder_watch(recorder, &first, "first", 64, 0));
    EXPECT_EQ(km_recorder_watch(recorder, &second, "second", 64, 0), KM_FULL);
    EXPECT_EQ(km_recorder_watch(recorder, NULL, "none", 64, 0), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_recorder_watch(recorder, &second, NULL, 64, 0), KM_BAD_ARGUMENT);
    EXPECT_EQ(km_recorder_watch(recorder, &second, "", 64, 0), KM_BAD_ARGUMENT);
    second.kind = KM_KIND_ARENA - 1;
    EXPECT_EQ(km_recorder_watch(recorder, &second, "invalid", 64, 0), KM_BAD_ARGUMENT);
    second.kind = UINT8_MAX;
    EXPECT_EQ(km_recorder_watch(recorder, &second, "invalid", 64, 0), KM_BAD_ARGUMENT);
    km_recorder_finish(recorder);
    EXPECT(strcmp(get_trace_body(), "allocator 0 aligned first bytes=64\nlost 6\nend\n") == 0);
}

TEST(events_after_finish_are_ignored)
{
    km_base heap = {.kind = STUB_KIND};
    km_recorder *recorder = watch_stub(&heap, 1);
    km_recorder_finish(recorder);
    record_frees(&heap, 50);
    km_recorder_end_frame(recorder);
    km_recorder_finish(recorder);
    EXPECT(strcmp(get_trace_body(), "allocator 0 aligned heap bytes=64\nend\n") == 0);
    EXPECT_EQ(km_recorder_lost(recorder), 0);
}

enum { REGION_BYTES = 2048, BLOCK_BYTES = 24 };

/* Starts a new trace of `allocator`, with the smallest queue. */
static km_recorder *attach_recorder(void *allocator)
{
    static char memory[KM_RECORDER_BYTES(1, 1)];
    memset(&output, 0, sizeof output);
    km_recorder *recorder = km_recorder_init(memory, sizeof memory, 1);
    km_recorder_set_sink(recorder, append_output, &output);
    EXPECT_OK(km_recorder_watch(recorder, allocator, "name", REGION_BYTES, 0));
    km_recorder_flush(recorder);
    EXPECT_EQ(km_recorder_lost(recorder), 0);
    return recorder;
}

static void expect_existing_block(uintptr_t id, size_t min_size, const char *suffix)
{
    char prefix[32], *rest;
    snprintf(prefix, sizeof prefix, "\na 0x%lx ", (unsigned long)id);
    const char *line = strstr(get_trace_body(), prefix);
    EXPECT(line);
    EXPECT_LE(min_size, strtoul(line + strlen(prefix), &rest, 10));
    EXPECT(strncmp(rest, suffix, strlen(suffix)) == 0);
}

static void expect_only_block(void *allocator, uintptr_t id)
{
    attach_recorder(allocator);
    expect_existing_block(id, BLOCK_BYTES, " existing\n");
    EXPECT_EQ(count_occurrences("\na "), 1);
}

TEST(watch_records_live_block_of_each_kind)
{
    void *memory = test_memory(REGION_BYTES);
    km_heap *heap = km_heap_init(memory, REGION_BYTES);
    void *freed_block = km_heap_alloc(heap, BLOCK_BYTES), *block = km_heap_alloc(heap, BLOCK_BYTES);
    EXPECT_OK(km_heap_free(heap, freed_block));
    expect_only_block(heap, (uintptr_t)block);
    km_arena *arena = km_arena_init(memory, REGION_BYTES);
    expect_only_block(arena, (uintptr_t)km_arena_carve(arena, "region", BLOCK_BYTES));
    km_pool *pool = km_pool_init(memory, REGION_BYTES, BLOCK_BYTES, NULL);
    expect_only_block(pool, (uintptr_t)km_pool_alloc(pool));
    km_frame *frame = km_frame_init(memory, REGION_BYTES, 2);
    expect_only_block(frame, (uintptr_t)km_frame_alloc(frame, BLOCK_BYTES));
    km_stack *stack = km_stack_init(memory, REGION_BYTES);
    expect_only_block(stack, (uintptr_t)km_stack_alloc(stack, BLOCK_BYTES) - KM_BUMP_HEADER_BYTES);
}

TEST(watch_records_each_side_of_double_stack)
{
    km_double_stack *stack = km_double_stack_init(test_memory(REGION_BYTES), REGION_BYTES);
    const char *low = km_double_stack_alloc(stack, KM_SIDE_LOW, 100);
    EXPECT(km_double_stack_alloc(stack, KM_SIDE_HIGH, 200));
    const char *high = km_double_stack_alloc(stack, KM_SIDE_HIGH, 300);
    attach_recorder(stack);
    expect_existing_block((uintptr_t)low - KM_BUMP_HEADER_BYTES, 100, " existing\n");
    expect_existing_block((uintptr_t)high - KM_BUMP_HEADER_BYTES, 500, " high existing\n");
    EXPECT_EQ(count_occurrences("\na "), 2);
}

/* The ID in the first line that starts with `keyword`. */
static uintptr_t find_block_id(const char *keyword)
{
    const char *line = strstr(get_trace_body(), keyword);
    EXPECT(line);
    return strtoul(line + strlen(keyword), NULL, 16);
}

TEST(watch_and_later_events_use_the_same_block_id)
{
    void *memory = test_memory(REGION_BYTES);
    km_slots *slots = km_slots_init(memory, REGION_BYTES, BLOCK_BYTES, 4, NULL);
    const km_slot slot = km_slots_alloc(slots);
    km_recorder *recorder = attach_recorder(slots);
    EXPECT_OK(km_slots_free(slots, slot));
    km_recorder_flush(recorder);
    expect_existing_block(find_block_id("\nf "), BLOCK_BYTES, " existing\n");

    km_reloc *reloc = km_reloc_init(memory, REGION_BYTES, 4);
    const km_handle block = km_reloc_alloc(reloc, BLOCK_BYTES);
    EXPECT(km_reloc_pin(reloc, block));
    recorder = attach_recorder(reloc);
    EXPECT_OK(km_reloc_unpin(reloc, block));
    km_recorder_flush(recorder);
    expect_existing_block(find_block_id("\nu "), BLOCK_BYTES, " existing\n");
    EXPECT_EQ(find_block_id("\np "), find_block_id("\nu "));
}

TEST(deferred_item_is_live_until_it_expires)
{
    const km_slots_options options = {.handle_bits = 16, .deferred_frames = 1};
    km_slots *slots = km_slots_init(test_memory(REGION_BYTES), REGION_BYTES, 8, 4, &options);
    const km_slot first = km_slots_alloc(slots), second = km_slots_alloc(slots);
    EXPECT_OK(km_slots_free_deferred(slots, first));
    EXPECT_OK(km_slots_free_deferred(slots, second));
    km_recorder *recorder = attach_recorder(slots);
    expect_existing_block((uintptr_t)first, 8, " existing\n");
    expect_existing_block((uintptr_t)second, 8, " existing\n");
    EXPECT_EQ(km_slots_end_frame(slots, NULL, NULL), 2);
    km_recorder_flush(recorder);
    EXPECT_EQ(find_block_id("\nf "), first);
}

TEST(watch_records_start_of_unaligned_memory_and_size_of_heap)
{
    char *memory = (char *)test_memory(2 * REGION_BYTES) + 1;
    for (size_t bank_count = 1; bank_count <= 2; bank_count++) {
        km_heap *heap = km_heap_init(memory, 1003);
        if (bank_count == 2)
            EXPECT_OK(km_heap_add_bank(heap, memory + REGION_BYTES, 512, NULL));
        km_recorder *recorder = create_recorder(1, 1);
        km_recorder_set_sink(recorder, append_output, &output);
        EXPECT_OK(km_recorder_watch(recorder, km_heap_base(heap), "heap", 0, 0));
        km_recorder_flush(recorder);
        EXPECT_EQ(strtoul(strstr(output.text, " at=") + 4, NULL, 16), (uintptr_t)memory);
        const size_t bytes = strtoul(strstr(output.text, " bytes=") + 7, NULL, 10);
        EXPECT_LT(1003 - bytes, bank_count == 1 ? 1 : KM_ALIGNMENT);
    }
}

TEST(watch_records_banks_chunks_and_options)
{
    char *memory = test_memory(2 * REGION_BYTES);
    const km_heap_options fast = {.attributes = KM_MEMORY_FAST};
    const km_heap_options dma = {.attributes = KM_MEMORY_DMA, .cache_line = 8, .is_reserved = true};
    km_heap *heap = km_heap_init_with(memory, 1024, &fast);
    EXPECT_OK(km_heap_add_bank(heap, memory + 1024, 512, &dma));
    attach_recorder(heap);
    EXPECT_EQ(count_occurrences("\no bank_options 1\nb "), 1);
    EXPECT_EQ(find_block_id("\nb "), (uintptr_t)(memory + 1024));
    EXPECT_EQ(count_occurrences(" 512 589826\n"), 1); /* 0x90002 */

    const km_pool_options growth = {
        .alignment = 4, .parent = km_heap_allocator(km_heap_init(memory, 1024)), .chunk_blocks = 2};
    km_pool *pool = km_pool_init(memory + REGION_BYTES, 512, 100, &growth);
    while (km_pool_overflows(pool) == 0)
        EXPECT(km_pool_alloc(pool));
    attach_recorder(pool);
    EXPECT_EQ(count_occurrences("\no item_size 100\no alignment 4\no chunk_blocks 2\nb "), 1);

    km_reloc *reloc = km_reloc_init(memory, REGION_BYTES, 4);
    km_reloc_set_step_blocks(reloc, 3);
    km_reloc_set_reserve(reloc, 200);
    attach_recorder(reloc);
    EXPECT_EQ(count_occurrences("\no step_blocks 3\no reserve 200\n"), 1);
}

TEST(recording_follows_handle_pool_into_new_memory)
{
    char *memory = test_memory(2 * REGION_BYTES);
    const size_t columns[] = {2, 6};
    const km_slots_options options = {.handle_bits = 32,
                                      .type_bits = 2,
                                      .type = 3,
                                      .is_lifo = true,
                                      .max_capacity = 9,
                                      .column_sizes = columns,
                                      .column_count = 2};
    km_slots *slots = km_slots_init(memory, REGION_BYTES, 8, 4, &options);
    km_recorder *recorder = attach_recorder(slots);
    EXPECT_EQ(count_occurrences("\no handle_bits 32\no type_bits 2\no type 3\no lifo 1\n"
                                "o max_capacity 9\no column 2\no column 6\n"),
              1);
    slots = km_slots_grow(slots, memory + REGION_BYTES + 1, 2000, 9);
    memset(memory, 0xFF, REGION_BYTES); /* the old pool, and its lock pointer */
    EXPECT(km_slots_alloc_range(slots, 5));
    km_recorder_flush(recorder);
    EXPECT_EQ(count_occurrences(" 2000 9\no range 0\na "), 1);
}

/* More blocks than two batches of live_blocks.c, and than the queue. */
static void expect_every_heap_block_once(const km_lock *lock)
{
    void *blocks[40];
    km_heap *heap = km_heap_init(test_memory(2 * REGION_BYTES), 2 * REGION_BYTES);
#if KM_LOCKS
    km_base_set_lock(km_heap_base(heap), lock);
#endif
    (void)lock;
    for (size_t i = 0; i < 40; i++)
        blocks[i] = km_heap_alloc(heap, BLOCK_BYTES);
    attach_recorder(heap);
    for (size_t i = 0; i < 40; i++)
        expect_existing_block((uintptr_t)blocks[i], BLOCK_BYTES, " existing\n");
    EXPECT_EQ(count_occurrences("\na "), 40);
}

TEST(watch_records_more_live_blocks_than_queue_holds)
{
    expect_every_heap_block_once(NULL);
}

#if KM_LOCKS

/* append_output() fails if it is called with the lock held, and the mock if the lock nests. */
TEST(sink_runs_unlocked_and_lock_is_not_nested)
{
    km_base heap = {.kind = STUB_KIND};
    km_base_set_lock(&heap, test_init_mock_lock(&allocator_lock, NULL, NULL));
    km_recorder *recorder = watch_stub(&heap, 4);
    record_frees(&heap, 50);
    EXPECT_EQ(output.call_count, 0);
    km_recorder_end_frame(recorder);
    EXPECT_EQ(count_occurrences("f 0x8\n") + km_recorder_lost(recorder), 50);
    EXPECT_EQ(count_occurrences("\nt\n"), 1);
}

TEST(watch_flushes_live_blocks_of_locked_allocator_unlocked)
{
    expect_every_heap_block_once(test_init_mock_lock(&allocator_lock, NULL, NULL));
}

TEST(recorder_lock_guards_queue)
{
    test_mock_lock queue_lock;
    km_base heap = {.kind = STUB_KIND};
    km_base_set_lock(&heap, test_init_mock_lock(&allocator_lock, NULL, NULL));
    km_recorder *recorder = create_recorder(1, 8);
    km_recorder_set_lock(recorder, test_init_mock_lock(&queue_lock, NULL, NULL));
    EXPECT_OK(km_recorder_watch(recorder, &heap, "heap", 64, 0));
    queue_lock.acquire_count = 0;
    record_frees(&heap, 5);
    EXPECT_EQ(queue_lock.acquire_count, 5);
}

typedef struct shared_recorder {
    const km_lock *lock;
    void *memory;
    km_recorder *recorder;
    km_base heap;
} shared_recorder;

static void reset_recorder(void *context)
{
    shared_recorder *shared = context;
    shared->heap = (km_base){.kind = STUB_KIND};
    km_base_set_lock(&shared->heap, shared->lock);
    shared->recorder = km_recorder_init(shared->memory, KM_RECORDER_BYTES(1, 4), 1);
    km_recorder_set_sink(shared->recorder, append_output, &output);
    EXPECT_OK(km_recorder_watch(shared->recorder, &shared->heap, "heap", 64, 0));
    output.length = output.verified_length = output.checksum = 0;
    km_recorder_flush(shared->recorder);
}

static void record_one_event(void *context)
{
    record_frees(&((shared_recorder *)context)->heap, 1);
}

static void record_and_flush(void *context)
{
    record_one_event(context);
    km_recorder_flush(((shared_recorder *)context)->recorder);
}

static void expect_both_events(void *context)
{
    km_recorder_finish(((shared_recorder *)context)->recorder);
    static const char tail[] = "=64\nf 0x8\nf 0x8\nend\n";
    EXPECT(strstr(get_trace_body(), tail));
}

static void sweep_recorder(const km_lock *lock)
{
    shared_recorder shared = {.lock = lock, .memory = test_memory(KM_RECORDER_BYTES(1, 4))};
    const test_sweep sweep = {reset_recorder, record_and_flush, record_one_event,
                              expect_both_events, &shared};
    EXPECT_LT(100, test_interrupt_everywhere(&sweep));
}

TEST(interrupt_at_any_instruction_loses_no_event)
{
    sweep_recorder(test_get_interrupt_lock());
}

TEST(interrupt_without_lock_loses_event)
{
    test_must_fail();
    sweep_recorder(NULL);
}

#endif
#endif
