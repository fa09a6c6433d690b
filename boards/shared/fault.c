/* Reports a CPU fault without stdio, and without relying on variables, which may be corrupt.
 */
#include "console.h"
#include "semihosting.h"
#include "uart/uart.h"

enum { EXIT_FAULT = 70 };

typedef void text_printer(const char *text);

static void print_to_host(const char *text)
{
    cpu_semihost(SEMIHOST_WRITE_TEXT, text);
}

static void print_address(text_printer *print_text, const char *label, const uintptr_t *address)
{
    if (!address)
        return;
    char digits[] = "0x00000000";
    for (uintptr_t remaining_bits = *address, index = sizeof digits - 2; remaining_bits != 0;
         remaining_bits >>= 4, index--)
        digits[index] = "0123456789abcdef"[remaining_bits & 15];
    print_text(label);
    print_text(digits);
}

static void print_report(text_printer *print_text, const char *cause, const uintptr_t *pc,
                         const uintptr_t *address)
{
    print_text("\nFAULT on " BOARD_NAME ": ");
    print_text(cause);
    print_address(print_text, ", PC ", pc);
    print_address(print_text, ", address ", address);
    print_text("\n");
}

/* If semihost_state is corrupt or not yet set, both channels get the report. The UART is first,
 * because a semihosting call with no host locks up the CPU in a fault handler. */
void board_fault(const char *cause, const uintptr_t *pc, const uintptr_t *address)
{
    if (semihost_state != SEMIHOST_PRESENT && semihost_state != SEMIHOST_ABSENT)
        board_uart_start();
    if (semihost_state != SEMIHOST_PRESENT)
        print_report(console_print_error, cause, pc, address);
    if (semihost_state != SEMIHOST_ABSENT)
        print_report(print_to_host, cause, pc, address);
    console_exit(EXIT_FAULT);
}
