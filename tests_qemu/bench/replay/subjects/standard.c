/* The standard calls, for whichever malloc this is linked with. */
#include "subject.h"
#include <stdlib.h>

uintptr_t subject_alloc(size_t size)
{
    return (uintptr_t)malloc(size);
}

uintptr_t subject_resize(uintptr_t ref, size_t size, size_t old_size)
{
    (void)old_size;
    return (uintptr_t)realloc((void *)ref, size);
}

void subject_free(uintptr_t ref)
{
    free((void *)ref);
}
