/* What every board gives an application, beyond libc: stdout and stderr reach the console, and
 * main's result or exit()'s argument becomes the exit status. BOARD_NAME is the board's name. */
#ifndef BOARD_H
#define BOARD_H

#include <kernel_mem/arena.h>

KM_BEGIN_C

#ifndef BOARD_IS_HOST
#define BOARD_IS_HOST 0
#endif

/** An exit status that `make test` reports as skipped, with the last line printed as the reason. */
enum { BOARD_EXIT_SKIPPED = 77 };

/** The arena, with the regions of memory.conf already carved. It may be called before main. The
 * first call writes to the arena, so its bank must be accessible by then. */
km_arena *board_arena(void);

/** The region that memory.conf calls `name`. Stops the program with a message if there is none. */
const km_region *board_region(const char *name);

/** Whether a semihosting host, which is QEMU or a debug probe, serves the console, the arguments,
 * files and the exit status. If not, the console is the UART, and no file can be opened. */
bool board_has_host(void);

/** Where stdout and stderr go: the semihosting host, or else the UART. A board or application may
 * define its own. BOARD=host does not have it. */
void board_console_write(const char *bytes, size_t count, bool is_stderr);

/** Called at exit and after a fault report if there is no semihosting host. An application may
 * define it. If it returns, the board prints `status` and halts. */
void board_handle_exit(int status);

/** Runs the image again from reset. Variables in the section .noinit keep their values. */
__attribute__((noreturn)) void board_restart(void);

/** Whether the console is the semihosting host's terminal, as opposed to a pipe, file or UART. */
bool board_is_terminal(void);

/** Copies the text that the image was started with (ARGS=), which is empty without a semihosting
 * host. False if it does not fit. */
bool board_arguments(char *text, size_t capacity);

/** Real time since an arbitrary epoch, for pacing output if board_is_terminal(). The clock is the
 * semihosting host's: without one, this returns 0. */
uint32_t board_milliseconds(void);

/** The stack's size, and its high-water mark since reset, in bytes. */
size_t board_stack_size(void);
size_t board_stack_peak(void);

/** Whether the two calls below are exact: not on the host, on hardware or with ICOUNT=0. */
bool board_can_count(void);

/** board_count_stop() gives the number of instructions run between the two calls, leaving out the
 * calls themselves. Counts do not nest. */
void board_count_start(void);
uint64_t board_count_stop(void);

/** Enables the DWT cycle counter of a Cortex-M. False if the CPU has none, or if it does not
 * advance, as in QEMU. */
bool board_enable_cycle_counter(void);

/** The CPU cycles since an arbitrary epoch, modulo 2^32, once the counter is enabled. */
uint32_t board_get_cycle_count(void);

KM_END_C

#endif
