/* Runs a handle pool with random options against a reference model that predicts every handle. */
#include "model.h"
#include <kernel_mem/slots.h>

enum { MAX_SLOTS = 150, MAX_RANGE_LENGTH = 6, COLUMN_COUNT = 2 };

typedef enum slot_state { FREE, LIVE, IN_RANGE, DEFERRED, RETIRED } slot_state;

typedef struct reference_slot {
    km_slot handle;    /* while free, the one that it will be issued with */
    km_slot stale;     /* the latest freed handle of this slot */
    uint32_t seed;     /* of its byte pattern */
    uint32_t sequence; /* its position in the order of reuse, or of expiry */
    uint32_t expiry_frame;
    uint8_t length, state;
} reference_slot;

typedef struct slots_fixture {
    choices *source;
    km_slots *pool;
    km_slots_options options;
    size_t column_sizes[COLUMN_COUNT], item_size;
    char *current_memory, *next_memory; /* growth moves the pool between these */
    reference_slot *slots;
    km_slot pool_id, pool_id_mask; /* 0 unless handles have 64 bits */
    uint32_t capacity, index_bits, generation_step, frame, sequence_counter;
    test_misuse_log misuse;
} slots_fixture;

/* ---- The reference model ---- */

/* The bits of `handle` that are not its pool ID. */
static km_slot clear_pool_id(const slots_fixture *fixture, km_slot handle)
{
    return handle & ~fixture->pool_id_mask;
}

static km_slot get_first_handle(const slots_fixture *fixture, uint32_t index)
{
    const km_slot epoch = fixture->options.handle_bits == 64 ? (km_slot)1 << 32 : 0;
    return fixture->pool_id + epoch + fixture->generation_step +
           ((uint32_t)fixture->options.type << fixture->index_bits) + index;
}

static km_slot get_last_handle(const slots_fixture *fixture, uint32_t index)
{
    const km_slot all_bits = UINT64_MAX >> (64 - fixture->options.handle_bits);
    const km_slot generation_mask =
        clear_pool_id(fixture, all_bits & ~(km_slot)(fixture->generation_step - 1));
    return get_first_handle(fixture, index) | generation_mask;
}

/* Sequence numbers start at the midpoint, so that a slot can be enqueued at the front. */
static void enqueue_slot(slots_fixture *fixture, uint32_t index, bool at_front)
{
    fixture->sequence_counter++;
    fixture->slots[index].sequence =
        UINT32_MAX / 2 + (at_front ? 0 - fixture->sequence_counter : fixture->sequence_counter);
}

static void reset_slot(slots_fixture *fixture, uint32_t index)
{
    fixture->slots[index].state = FREE;
    fixture->slots[index].handle = get_first_handle(fixture, index);
    fixture->slots[index].stale = 0;
    enqueue_slot(fixture, index, false);
}

static uint32_t find_oldest(const slots_fixture *fixture, slot_state expected_state)
{
    uint32_t oldest = fixture->capacity;
    for (uint32_t index = 0; index < fixture->capacity; index++) {
        if (fixture->slots[index].state == expected_state &&
            (oldest == fixture->capacity ||
             fixture->slots[index].sequence < fixture->slots[oldest].sequence))
            oldest = index;
    }
    return oldest;
}

static uint32_t count_slots(const slots_fixture *fixture, slot_state expected_state)
{
    uint32_t total = 0;
    for (const reference_slot *slot = fixture->slots; slot < fixture->slots + fixture->capacity;
         slot++) {
        if (slot->state == expected_state)
            total += expected_state == LIVE || expected_state == DEFERRED ? slot->length : 1;
    }
    return total;
}

static bool is_range_free(const slots_fixture *fixture, uint32_t start, uint32_t length)
{
    for (uint32_t index = start; index < start + length; index++) {
        if (index >= fixture->capacity || fixture->slots[index].state != FREE)
            return false;
    }
    return true;
}

static void record_free(slots_fixture *fixture, uint32_t index)
{
    reference_slot *first = &fixture->slots[index];
    first->stale = first->handle;
    const bool is_last =
        clear_pool_id(fixture, first->handle ^ get_last_handle(fixture, index)) == 0;
    first->state = is_last ? RETIRED : FREE;
    first->handle += fixture->generation_step;
    if ((uint32_t)first->handle <
        fixture->generation_step) /* generation 0 of each epoch is skipped */
        first->handle += fixture->generation_step;
    enqueue_slot(fixture, index, fixture->options.is_lifo && first->state == FREE);
    for (uint32_t member_index = index + 1; member_index < index + first->length; member_index++) {
        fixture->slots[member_index].state = FREE;
        enqueue_slot(fixture, member_index, fixture->options.is_lifo);
    }
}

/* ---- Bytes ---- */

static char *get_column_element(const slots_fixture *fixture, size_t column, uint32_t index)
{
    return (char *)km_slots_column(fixture->pool, column) + index * fixture->column_sizes[column];
}

static void expect_bytes(const slots_fixture *fixture, const void *item, uint32_t index)
{
    const reference_slot *slot = &fixture->slots[index];
    EXPECT(item && test_holds(item, slot->length * fixture->item_size, slot->seed));
    for (size_t column = 0; column < fixture->options.column_count; column++)
        EXPECT(test_holds(get_column_element(fixture, column, index),
                          slot->length * fixture->column_sizes[column], ~slot->seed));
}

static void record_alloc(slots_fixture *fixture, uint32_t index, uint32_t length)
{
    reference_slot *slot = &fixture->slots[index];
    const uint32_t count_before = count_slots(fixture, LIVE);
    const size_t expected = fixture->options.expected_max;
    EXPECT_EQ(fixture->misuse.calls,
              expected != 0 && count_before <= expected && count_before + length > expected);
    for (uint32_t member_index = 1; member_index < length; member_index++)
        slot[member_index].state = IN_RANGE;
    slot->state = LIVE;
    slot->length = (uint8_t)length;
    slot->seed = ++fixture->sequence_counter;
    void *item = km_slots_get(fixture->pool, slot->handle);
    EXPECT(item);
    test_fill(item, length * fixture->item_size, slot->seed);
    for (size_t column = 0; column < fixture->options.column_count; column++)
        test_fill(get_column_element(fixture, column, index),
                  length * fixture->column_sizes[column], ~slot->seed);
}

/* ---- Operations ---- */

static void expect_alloc_result(slots_fixture *fixture, km_slot handle, uint32_t index,
                                uint32_t length)
{
    if (index < fixture->capacity) {
        EXPECT_EQ(handle, fixture->slots[index].handle);
        record_alloc(fixture, index, length);
        return;
    }
    const uint32_t free_count = count_slots(fixture, FREE),
                   retired_count = count_slots(fixture, RETIRED);
    const km_status exhaustion_status =
        length <= free_count + retired_count ? KM_OUT_OF_HANDLES : KM_FULL;
    EXPECT_EQ(handle, 0);
    EXPECT_EQ(km_base_last_failure(km_slots_base(fixture->pool)),
              length <= free_count ? KM_FRAGMENTED : exhaustion_status);
}

static void alloc_range(slots_fixture *fixture)
{
    const uint32_t length = 1 + choose(fixture->source, MAX_RANGE_LENGTH);
    uint32_t start = 0;
    while (start < fixture->capacity && !is_range_free(fixture, start, length))
        start++;
    expect_alloc_result(fixture, km_slots_alloc_range(fixture->pool, length), start, length);
}

/* A handle for the slot: its next, a stale one, or one near the end of its generations. */
static km_slot choose_handle(slots_fixture *fixture, uint32_t index)
{
    const reference_slot *slot = &fixture->slots[index];
    const km_slot late_handle = get_last_handle(fixture, index) -
                                (km_slot)fixture->generation_step * choose(fixture->source, 2);
    switch (choose(fixture->source, 8)) {
    case 0:
        return late_handle;
    case 1:
        return get_first_handle(fixture, index) | (uint32_t)late_handle;
    case 2:
        return slot->stale ? slot->stale : late_handle;
    case 3: /* as another pool would issue it */
        return (slot->state == RETIRED ? slot->stale : slot->handle) ^ fixture->pool_id_mask;
    default:
        return slot->state == RETIRED ? slot->stale : slot->handle;
    }
}

static void alloc_as(slots_fixture *fixture, uint32_t index)
{
    reference_slot *slot = &fixture->slots[index];
    const uint32_t length =
        choose(fixture->source, 4) == 0 ? 1 + choose(fixture->source, MAX_RANGE_LENGTH) : 1;
    const km_slot handle = choose_handle(fixture, index);
    km_status expected = KM_OK;
    if (index + length > fixture->capacity)
        expected = KM_BAD_ARGUMENT;
    else if (!is_range_free(fixture, index + 1, length - 1) ||
             (slot->state != FREE && slot->state != RETIRED))
        expected = KM_ALREADY_EXISTS;
    else if (slot->state == RETIRED ||
             clear_pool_id(fixture, handle) < clear_pool_id(fixture, slot->handle))
        expected = KM_STALE_HANDLE;
    EXPECT_EQ(km_slots_alloc_range_as(fixture->pool, handle, length), expected);
    if (expected == KM_OK) {
        slot->handle = handle;
        record_alloc(fixture, index, length);
    }
}

static void free_item(slots_fixture *fixture, uint32_t index, bool is_deferred)
{
    reference_slot *slot = &fixture->slots[index];
    if (slot->state != LIVE)
        return;
    expect_bytes(fixture, km_slots_get(fixture->pool, slot->handle), index);
    EXPECT_OK(is_deferred ? km_slots_free_deferred(fixture->pool, slot->handle)
                          : km_slots_free(fixture->pool, slot->handle));
    EXPECT(!km_slots_get(fixture->pool, slot->handle));
    if (!is_deferred) {
        record_free(fixture, index);
        return;
    }
    slot->state = DEFERRED;
    slot->expiry_frame = fixture->frame + fixture->options.deferred_frames;
    enqueue_slot(fixture, index, false);
}

/* Looks up a handle that is live, stale, yet to be issued, or one bit away from those. */
static void probe_handle(slots_fixture *fixture, uint32_t index)
{
    km_slot handle = choose_handle(fixture, index);
    if (choose(fixture->source, 2))
        handle ^= (km_slot)1 << choose(fixture->source, 64);
    index = (uint32_t)handle & ((1U << fixture->index_bits) - 1);
    if (index < fixture->capacity && fixture->slots[index].state == LIVE &&
        fixture->slots[index].handle == handle) {
        expect_bytes(fixture, km_slots_get(fixture->pool, handle), index);
        EXPECT_EQ(km_slots_index(fixture->pool, handle), index);
        EXPECT_EQ(km_slots_length(fixture->pool, handle), fixture->slots[index].length);
        return;
    }
    const bool has_pool_type =
        ((uint32_t)handle & (fixture->generation_step - 1)) >> fixture->index_bits ==
        fixture->options.type;
    EXPECT(!km_slots_get(fixture->pool, handle));
    if (handle != 0) {
        EXPECT_EQ(km_slots_free(fixture->pool, handle),
                  has_pool_type ? KM_STALE_HANDLE : KM_WRONG_HANDLE_TYPE);
        EXPECT_EQ(fixture->misuse.calls, 1);
    }
}

static void finalise_item(void *item, size_t index, size_t length, void *context)
{
    slots_fixture *fixture = context;
    EXPECT_EQ(index, find_oldest(fixture, DEFERRED));
    EXPECT_EQ(fixture->slots[index].expiry_frame, fixture->frame);
    EXPECT_EQ(fixture->slots[index].length, length);
    expect_bytes(fixture, item, (uint32_t)index);
    record_free(fixture, (uint32_t)index);
}

static void end_frame(slots_fixture *fixture)
{
    const uint32_t count_before = count_slots(fixture, DEFERRED);
    fixture->frame++;
    const size_t freed = km_slots_end_frame(fixture->pool, finalise_item, fixture);
    EXPECT_EQ(freed, count_before - count_slots(fixture, DEFERRED));
    const uint32_t oldest = find_oldest(fixture, DEFERRED);
    EXPECT(oldest == fixture->capacity || fixture->slots[oldest].expiry_frame > fixture->frame);
}

static size_t get_pool_bytes(const slots_fixture *fixture, size_t capacity)
{
    size_t bytes = KM_SLOTS_BYTES_FOR(capacity, fixture->item_size, fixture->options.handle_bits,
                                      fixture->options.alignment);
    for (size_t column = 0; column < fixture->options.column_count; column++)
        bytes += KM_SLOTS_COLUMN_BYTES(capacity, fixture->column_sizes[column],
                                       fixture->options.alignment);
    return bytes;
}

static void grow_pool(slots_fixture *fixture)
{
    const uint32_t capacity = fixture->capacity + choose(fixture->source, 8);
    km_slots *grown = km_slots_grow(fixture->pool, fixture->next_memory,
                                    get_pool_bytes(fixture, capacity), capacity);
    EXPECT_EQ(grown != NULL, capacity <= fixture->options.max_capacity);
    if (!grown)
        return;
    char *old_memory = fixture->current_memory;
    test_fill(old_memory, get_pool_bytes(fixture, fixture->capacity), fixture->frame);
    fixture->pool = grown, fixture->current_memory = fixture->next_memory,
    fixture->next_memory = old_memory;
    while (fixture->capacity < capacity)
        reset_slot(fixture, fixture->capacity++);
}

static void revive_slots(slots_fixture *fixture)
{
    EXPECT_EQ(km_slots_revive(fixture->pool), count_slots(fixture, RETIRED));
    for (uint32_t remaining = count_slots(fixture, RETIRED); remaining != 0; remaining--) {
        uint32_t newest = find_oldest(fixture, RETIRED);
        for (uint32_t index = 0; index < fixture->capacity; index++) {
            if (fixture->slots[index].state == RETIRED &&
                fixture->slots[index].sequence > fixture->slots[newest].sequence)
                newest = index;
        }
        reset_slot(fixture, newest);
    }
}

static void clear_or_reset(slots_fixture *fixture, bool is_reset)
{
    is_reset ? km_slots_reset(fixture->pool) : km_slots_clear(fixture->pool);
    for (uint32_t index = 0; index < fixture->capacity; index++) {
        if (is_reset)
            reset_slot(fixture, index);
        else if (fixture->slots[index].state == LIVE)
            record_free(fixture, index);
    }
}

static void verify_pool(const slots_fixture *fixture)
{
    const km_slots_counts counts = km_slots_details(fixture->pool);
    size_t visited = 0;
    EXPECT_OK(km_slots_check(fixture->pool));
    EXPECT_EQ(counts.live, count_slots(fixture, LIVE));
    EXPECT_EQ(counts.deferred, count_slots(fixture, DEFERRED));
    EXPECT_EQ(counts.free, count_slots(fixture, FREE));
    EXPECT_EQ(counts.retired, count_slots(fixture, RETIRED));
    KM_SLOTS_EACH (cursor, fixture->pool) {
        EXPECT_EQ(fixture->slots[cursor.index].state, LIVE);
        EXPECT_EQ(km_slots_handle_at(fixture->pool, cursor.index),
                  fixture->slots[cursor.index].handle);
        expect_bytes(fixture, cursor.item, (uint32_t)cursor.index);
        visited += fixture->slots[cursor.index].length;
    }
    EXPECT_EQ(visited, counts.live);
}

static void run_rare_operation(slots_fixture *fixture)
{
    const uint32_t operation = choose(fixture->source, 32);
    if (operation < 2)
        clear_or_reset(fixture, operation == 0);
    else if (operation < 6)
        revive_slots(fixture);
    else if (operation < 16)
        grow_pool(fixture);
    verify_pool(fixture);
}

static void run_operation(slots_fixture *fixture)
{
    const uint32_t operation = choose(fixture->source, 32),
                   index = choose(fixture->source, fixture->capacity);
    fixture->misuse.calls = 0;
    if (operation < 6)
        expect_alloc_result(fixture, km_slots_alloc(fixture->pool), find_oldest(fixture, FREE), 1);
    else if (operation < 8)
        alloc_range(fixture);
    else if (operation < 11)
        alloc_as(fixture, index);
    else if (operation < 25)
        free_item(fixture, index, operation >= 21);
    else if (operation < 29)
        probe_handle(fixture, index);
    else if (operation < 31)
        end_frame(fixture);
    else
        run_rare_operation(fixture);
}

/* ---- Setup ---- */

static void choose_options(slots_fixture *fixture)
{
    km_slots_options *options = &fixture->options;
    options->handle_bits = (uint8_t)(16 << choose(fixture->source, 3));
    options->type_bits = (uint8_t)choose(fixture->source, 7);
    options->type = (uint16_t)choose(fixture->source, 1U << options->type_bits);
    options->is_lifo = choose(fixture->source, 2);
    options->deferred_frames = (uint16_t)(1 + choose(fixture->source, 3));
    options->expected_max = choose(fixture->source, 16);
    options->alignment = choose(fixture->source, 4) == 0 ? 32 : 0;
    options->column_count = choose(fixture->source, COLUMN_COUNT + 1);
    options->column_sizes = fixture->column_sizes;
    fixture->item_size = 1 + choose(fixture->source, 24);
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        fixture->column_sizes[column] = 1 + choose(fixture->source, 9);
}

/* The largest slot count for which the reference model and two copies of the pool fit. */
static uint32_t get_max_slots(const slots_fixture *fixture, size_t bytes)
{
    uint32_t slots = MAX_SLOTS;
    while (slots != 0 &&
           slots * sizeof(reference_slot) + 2 * get_pool_bytes(fixture, slots) + 16 > bytes)
        slots--;
    return slots;
}

MODEL(slots);
void slots_model(choices *source, void *memory, size_t bytes, uint32_t operations)
{
    slots_fixture fixture = {.source = source};
    choose_options(&fixture);
    if (get_max_slots(&fixture, bytes) == 0)
        fixture.options.alignment = fixture.options.column_count = 0;
    EXPECT_NE(get_max_slots(&fixture, bytes), 0);
    const uint32_t max_capacity = 1 + choose(source, get_max_slots(&fixture, bytes));
    fixture.options.max_capacity = max_capacity;
    for (fixture.index_bits = 1; 1U << fixture.index_bits < max_capacity;)
        fixture.index_bits++;
    fixture.generation_step = 1U << (fixture.index_bits + fixture.options.type_bits);

    fixture.slots = (void *)((char *)memory + km_get_padding(memory, 8));
    fixture.current_memory = (char *)(fixture.slots + max_capacity) + choose(source, 8);
    fixture.next_memory = fixture.current_memory + get_pool_bytes(&fixture, max_capacity);
    const uint32_t capacity = 1 + choose(source, max_capacity);
    fixture.pool = km_slots_init(fixture.current_memory, get_pool_bytes(&fixture, capacity),
                                 fixture.item_size, capacity, &fixture.options);
    EXPECT(fixture.pool);
    test_watch_misuse(km_slots_base(fixture.pool), &fixture.misuse);
    if (fixture.options.handle_bits == 64) {
        const uint32_t id_bits = 20 - fixture.index_bits - fixture.options.type_bits;
        fixture.pool_id_mask = ~(UINT64_MAX >> id_bits);
        fixture.pool_id = km_slots_alloc(fixture.pool) & fixture.pool_id_mask;
        km_slots_reset(fixture.pool);
    }
    while (fixture.capacity < capacity)
        reset_slot(&fixture, fixture.capacity++);

    for (; operations != 0 && !choices_are_exhausted(source); operations--)
        run_operation(&fixture);
    verify_pool(&fixture);
    km_memory_reclaim(memory, bytes);
}
