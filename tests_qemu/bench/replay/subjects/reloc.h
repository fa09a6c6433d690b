/* What reloc.c shares with the policies that compact its heap. */
#ifndef SUBJECT_RELOC_H
#define SUBJECT_RELOC_H

#include "subject.h"
#include <kernel_mem/reloc.h>

extern km_reloc *reloc_heap;

#endif
