/** @file
 * Sends a recorder's text to a file: through semihosting under QEMU or a debug probe, or directly
 * on a host. It uses open() and write(), which, unlike stdio, allocate nothing. */
#ifndef KERNEL_MEM_TRACE_FILE_H
#define KERNEL_MEM_TRACE_FILE_H

#include <kernel_mem/recorder.h>

/** The file that `make trace` collects. */
#define KM_TRACE_FILE "kernel_mem.trace"

#if KM_RECORDING
#include <fcntl.h>
#include <unistd.h>

/** The km_sink of km_trace_file_open(). `descriptor` is a file descriptor, cast to a pointer. */
static inline void km_trace_file_write(const char *text, size_t bytes, void *descriptor)
{
    /* On a full disk the trace lacks its end, and the tools report it as truncated. */
    const ssize_t written = write((int)(intptr_t)descriptor, text, bytes);
    (void)written;
}
#endif

/** Creates or empties the file at `path`, and makes it the recorder's sink. It stays open until the
 * program ends. Without KM_RECORDING, or for a NULL recorder, this does nothing and succeeds.
 *
 * @return  false if the file cannot be opened.
 */
static inline bool km_trace_file_open(km_recorder *recorder, const char *path)
{
#if KM_RECORDING
    if (recorder) {
        const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
        if (file < 0)
            return false;
        km_recorder_set_sink(recorder, km_trace_file_write, (void *)(intptr_t)file); /* NOLINT */
    }
#endif
    (void)recorder, (void)path;
    return true;
}

#endif
