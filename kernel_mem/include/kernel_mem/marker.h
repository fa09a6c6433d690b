/** @file
 * The value types that stack.h and double_stack.h share. */
#ifndef KERNEL_MEM_MARKER_H
#define KERNEL_MEM_MARKER_H

#include <kernel_mem/config.h>

/** One end of a double-ended stack. */
typedef enum km_side {
    KM_SIDE_LOW, /**< Grows upwards from the lowest address. */
    KM_SIDE_HIGH /**< Grows downwards from the highest address. */
} km_side;

/** A saved top of a stack, to roll back to. It is passed by value; its fields are private. */
typedef struct km_marker {
    /** @privatesection */
    const void *owner; /* identifies the stack and the side */
    size_t offset;     /* the bytes that were allocated on that side */
} km_marker;

#endif
