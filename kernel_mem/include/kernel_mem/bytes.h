/** @file
 * Copy and fill without libc, a word or more at a time where the addresses allow. */
#ifndef KERNEL_MEM_BYTES_H
#define KERNEL_MEM_BYTES_H

#include <kernel_mem/config.h>

KM_BEGIN_C

/** Copies as memmove does: the ranges may overlap. Cost: linear; fastest when the two addresses
 * differ by a multiple of 4. Retains no pointer. */
void km_bytes_move(void *destination, const void *source, size_t bytes);

/** Copies as km_bytes_move() does, but faster: both addresses and `bytes` must be multiples of 4.
 * Cost: linear. Retains no pointer. */
void km_words_move(void *destination, const void *source, size_t bytes);

/** Sets every byte to `value`. Cost: linear. Retains no pointer. */
void km_bytes_fill(void *destination, uint8_t value, size_t bytes);

KM_END_C

#endif
