/* A queue of messages that records itself: `make trace APP=examples/recording`. */
#include "board.h"
#include "trace_file.h"
#include <kernel_mem/heap.h>
#include <stdlib.h>

enum { MESSAGE_COUNT = 12, FRAMES = 200 };

static bool replace_message(km_heap *heap, unsigned frame)
{
    static void *messages[MESSAGE_COUNT];
    void **message = &messages[frame * frame / 3 % MESSAGE_COUNT];
    km_heap_free(heap, *message);
    *message = km_heap_alloc(heap, 20 + frame * 37 % 200);
    return *message != NULL;
}

int main(void)
{
    const km_region *region = board_region("messages");
    km_heap *heap = km_heap_init(region->address, region->size);
    if (!heap)
        return EXIT_FAILURE;

    static char memory[KM_RECORDER_BYTES(1, 32)];
    km_recorder *recorder = km_recorder_init(memory, sizeof memory, 1);
    km_trace_file_open(recorder, KM_TRACE_FILE);
    km_recorder_watch(recorder, km_heap_base(heap), region->name, region->size, 0);

    bool is_well = true;
    for (unsigned frame = 0; frame < FRAMES; frame++) {
        is_well &= replace_message(heap, frame);
        km_recorder_end_frame(recorder);
    }
    km_recorder_finish(recorder);
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
