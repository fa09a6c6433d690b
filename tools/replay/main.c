/* The program behind `km fit`, `km report` and `km view`, run by km_tools/session.py. Each line of
 * its input is a job of one pass, so that a process and its compiled code serve many:
 *
 *   FILE ALLOCATOR IS_RECORDED_KIND POLICY BUDGET COUNT OFFSET SIZE [HISTORY_PREFIX]
 *
 * FILE holds the events. With HISTORY_PREFIX, the pass writes its history, and fails only if the
 * allocator rejects SIZE.
 *
 * The answer is the fields of PassResult in session.py, as 64-bit words. Text would be slower:
 * Node.js takes longer to optimise printf() than to run a small trace's passes. */
#include "history.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BYTES = 256 << 20, PAGE_BYTES = 4096 };

static replay run;

/* Sets the trace of `run`, unless the previous job had the same `path`. */
static void load_events(const char *path)
{
    static char loaded_path[64];
    static trace_event *events;
    if (strcmp(path, loaded_path) == 0)
        return;
    snprintf(loaded_path, sizeof loaded_path, "%s", path);
    free(events);
    free(run.blocks);
    FILE *file = exit_if_null(fopen(path, "rb"), path);
    fseek(file, 0, SEEK_END);
    const size_t size = ftell(file);
    fseek(file, 0, SEEK_SET);
    events = exit_if_null(malloc(size), "malloc");
    replay_set_trace(&run, events, fread(events, 1, size, file) / sizeof *events);
    fclose(file);
    run.blocks = exit_if_null(calloc(run.block_count, sizeof *run.blocks), "calloc");
}

static const char *read_word(void)
{
    return exit_if_null(strtok(nullptr, " \n"), "incomplete job");
}

static size_t read_number(void)
{
    return strtoul(read_word(), nullptr, 10);
}

static void run_job(char *line, char *memory)
{
    load_events(strtok(line, " "));
    run.memory_end = memory + MAX_BYTES + PAGE_BYTES;
    run.ops = replay_find_allocator(read_word());
    run.is_recorded_kind = read_number();
    run.policy = read_number();
    run.budget = read_number();
    run.count = read_number();
    const size_t offset = read_number(); /* below PAGE_BYTES */
    const size_t size = read_number();
    const char *history_prefix = strtok(nullptr, " \n");

    size_t index = 0; /* of the event that fails */
    if (size <= MAX_BYTES && replay_start(&run, memory + offset, size)) {
        if (history_prefix)
            write_history(&run, history_prefix);
        index = history_prefix ? run.event_count : replay_play_until_failure(&run, 0);
    }
    const bool is_success = index == run.event_count;
    const uint64_t result[] = {is_success ? size : 0, is_success ? 0 : run.events[index].line,
                               run.is_unsupported, run.miss_count, run.missed_bytes};
    fwrite(result, sizeof result, 1, stdout);
    fflush(stdout);
}

int main(void)
{
    setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
    char *memory = exit_if_null(aligned_alloc(PAGE_BYTES, MAX_BYTES + PAGE_BYTES), "aligned_alloc");
    for (char line[256]; fgets(line, sizeof line, stdin);)
        run_job(line, memory);
    return EXIT_SUCCESS;
}
