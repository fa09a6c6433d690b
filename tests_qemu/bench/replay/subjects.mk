# The allocators that the traces are replayed on. A board takes part if it has a memory map in this
# directory, with an arena of about 16 MiB.

REPLAY := tests_qemu/bench/replay
get_subject_files = $(patsubst %,$(REPLAY)/subjects/%.c,$1)

subject/SOURCES = -I$(REPLAY) -Ikernel_mem/src -fno-lto -DSUBJECT_REF=$(call get_ref_type,$1)
subject/heap.SOURCES := $(call get_subject_files,heap)
subject/picolibc.SOURCES := $(call get_subject_files,picolibc standard)
subject/malloc.SOURCES := $(MALLOC_ADAPTER) $(call get_subject_files,adapter standard)
subject/malloc.LINK_FLAGS := -nostdlib
subject/newlib.SOURCES := $(call get_subject_files,newlib)
subject/newlib.LINK_FLAGS := -lc
subject/newlib-nano.SOURCES := $(call get_subject_files,newlib)
subject/newlib-nano.LINK_FLAGS := -lc_nano
subject/peer.SOURCES := $(PEER)
subject/peer.FLAGS := $(PEER_FLAGS)

STEPS := $(call get_subject_files,reloc steps)
subject/no-compaction.SOURCES := $(call get_subject_files,reloc)
subject/textbook-8.SOURCES := $(call get_subject_files,reloc textbook) -DSLIDES=8
subject/textbook-16.SOURCES := $(call get_subject_files,reloc textbook) -DSLIDES=16
subject/steps-2k.SOURCES := $(STEPS) -DBUDGET=2048
subject/steps-4k.SOURCES := $(STEPS) -DBUDGET=4096
subject/steps-8k.SOURCES := $(STEPS) -DBUDGET=8192
subject/on-demand.SOURCES := $(STEPS) -DBUDGET=4096 -DON_DEMAND
subject/steps-4k-pinned.SOURCES := $(STEPS) -DBUDGET=4096 -DPIN_FIXED
subject/on-demand-pinned.SOURCES := $(STEPS) -DBUDGET=4096 -DON_DEMAND -DPIN_FIXED

get_ref_type = $(if $(and $(filter %/subjects/reloc.c,$(subject/$1.SOURCES)),$(filter 64,$(HANDLES))),uint64_t,uintptr_t)

ifneq ($(wildcard $(REPLAY)/memory.$(BOARD_NAME).conf),)
SUBJECTS := heap malloc $(LIBCS) $(if $(filter 1,$(words $(PEER))),peer) no-compaction textbook-8 \
    textbook-16 steps-2k steps-4k steps-8k on-demand steps-4k-pinned on-demand-pinned
endif
REPLAY_IMAGES := $(addprefix replay/,$(SUBJECTS))
IMAGES += $(REPLAY_IMAGES)
ARCHIVES += replayer/uintptr_t replayer/uint64_t $(addprefix subject/,$(SUBJECTS))

REPLAYER := $(REPLAY)/main.c tools/replay/replay.c
replayer/SOURCES = $(REPLAYER) $(BENCH_FLAGS) -Itools/replay -DSUBJECT_REF=$1
replay/SOURCES = $(BUILD)/obj/subject/$1.o $(call get_objects,replayer/$(call get_ref_type,$1),$(REPLAYER)) $(RIG)
replay/MAP_DIR = tests_qemu/unit $(REPLAY)

# A subject is linked with a C library of its own into one object that exports only subject_ names.
PICOLIBC_RELEASE := $(specs.picolibc) --picolibc-buildtype=release -Wl,--no-gc-sections -lc
$(SUBJECTS:%=$(BUILD)/obj/subject/%.o): $(BUILD)/obj/%.o: $$(inputs) $(REPLAY)/subject.ld
	$(Q)$(GCC) $(CPU_FLAGS) $(CFLAGS) -r -T$(REPLAY)/subject.ld $(inputs) \
	    $(or $($*.LINK_FLAGS),$(PICOLIBC_RELEASE)) -o $@
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='subject_*' $@
