# The library, which sees no board and no libc.

HELP += 'lib|build libkernel_mem.a' 'size|flash, static RAM and stack depth of each allocator on BOARD'
.PHONY: lib size

LIBRARY := $(BUILD)/libkernel_mem.a
ARCHIVES += libkernel_mem
libkernel_mem.SOURCES := $(wildcard kernel_mem/src/*/*.c) -Wpedantic -ffreestanding
libkernel_mem.LIBC := none

lib: $(LIBRARY)

# Copies with other flags, for the checks that read their objects.
ARCHIVES += $(call for_goals,size lint-layers,library/sized library/layers)
library/SOURCES = $(libkernel_mem.SOURCES)
library/LIBC = none
library/sized.FLAGS := -fcallgraph-info=su \
    $(if $(CROSS),,-fno-sanitize=all -fomit-frame-pointer -fno-pic -fno-stack-protector)

ifneq ($(call for_goals,size,$(filter 1,$(LTO) $(CLANG))),)
$(error make size reads GCC's call graph of each file, so it takes neither LTO=1 nor CLANG=1)
endif

size: private name = library/sized
size: $(BUILD)/library/sized.a
	@echo 'Bytes on $(BOARD_NAME) at $(strip $(OPT) $(OPTION_FLAGS))'
	$(Q)$(RUN_PYTHON) -m km_tools.size.sizes --cross=$(CROSS) \
	    --flags=$(call quote,$(filter -%,$(CC)) $(flags)) $< $(objects:.o=.ci)
