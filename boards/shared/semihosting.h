/* The console, files and exit status, served by the emulator or a debug probe. */
#ifndef SEMIHOSTING_H
#define SEMIHOSTING_H

#include "cpu.h"

/* Numbered by Arm's semihosting specification, which RISC-V shares. */
enum semihost_operation {
    SEMIHOST_OPEN = 0x01,
    SEMIHOST_CLOSE = 0x02,
    SEMIHOST_WRITE_TEXT = 0x04,
    SEMIHOST_WRITE = 0x05,
    SEMIHOST_READ = 0x06,
    SEMIHOST_IS_TERMINAL = 0x09,
    SEMIHOST_ERRNO = 0x13,
    SEMIHOST_COMMAND_LINE = 0x15,
    SEMIHOST_EXIT = 0x20,
    SEMIHOST_ELAPSED = 0x30,
    SEMIHOST_TICK_RATE = 0x31
};

enum semihost_mode { SEMIHOST_READING = 1, SEMIHOST_WRITING = 5, SEMIHOST_APPENDING = 9 };

/* The values of semihost_state, which neither zeroed nor corrupt RAM is likely to hold. */
enum { SEMIHOST_PRESENT = 0x5E31A001, SEMIHOST_ABSENT = 0x5E31A002 };

extern uint32_t semihost_state;

/* Sets semihost_state. */
void semihost_probe(void);

/* cpu_semihost() if there is a host; otherwise it returns -1. */
uintptr_t semihost_call(uintptr_t operation, const void *arguments);

/* Returns the handle of the host's stdout or stderr. */
int semihost_get_console(bool is_stderr);

/* Returns a handle, or -1. */
int semihost_open(const char *path, enum semihost_mode mode);

/* Reads or writes, and returns the number of bytes that were transferred. */
size_t semihost_transfer(enum semihost_operation operation, int handle, const void *bytes,
                         size_t count);

/* Requires a host. */
_Noreturn void semihost_exit(int status);

#endif
