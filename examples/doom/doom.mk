# Chocolate Doom on each of three zones; docs/doom.md describes the port. Doom's source is GPL, so
# it is fetched from Debian into the build directory and is never part of the repository.

HELP += 'doom|play three levels of Doom; ZONE=native, heap or reloc, ZONE_KIB=, FRAMES=' \
        'test-doom|check that a short run of Doom draws the same frames in every zone'
.PHONY: doom test-doom

ZONE = reloc
ZONE_KIB = 2304

DOOM_ZONES := native heap reloc
DOOM_PORT := examples/doom
DOOM_DOWNLOAD := $(BUILD_ROOT)/doom
DOOM_SOURCE := $(DOOM_DOWNLOAD)/chocolate-doom/src
DOOM_WAD := /usr/share/games/doom/freedoom1.wad

$(DOOM_WAD):
	$(Q)make/install-packages freedoom

# One apt process at a time, since installing the WAD updates the package lists.
$(DOOM_DOWNLOAD)/fetched: tests_qemu/integration/programs/fetch | $(DOOM_WAD)
	$(Q)$< $(DOOM_DOWNLOAD) chocolate-doom && touch $@

ifneq ($(call for_goals,doom test-doom,1),)
$(call check_choice,ZONE,$(DOOM_ZONES))
$(call require_board,mps2-an386,Doom needs the memory)
endif

# The list of sources depends on what was fetched, so a second make reads it.
make_doom = $(MAKE) -s $(JOBS_OPTION) ASSERTIONS=$(ASSERTIONS) $1
get_doom_images = $(foreach zone,$1,$(BUILD)/doom/$(zone).elf $(BUILD)/doom/$(zone).bin)

# $(call run_doom,ZONE,ZONE_KIB,FRAMES,SCREENSHOT)
run_doom = $(FLASH) $(BUILD)/doom/$1.elf $(call quote,$2) $(call quote,$3) $(DOOM_WAD) $4

# The length of a run is the user's choice, so it has no timeout unless TIMEOUT= sets one.
doom: TIMEOUT = 0
# Over minutes of virtual time, QEMU warns that it cannot deliver its IPv6 router advertisements.
doom: QEMU_FLAGS = -nic user,restrict=on,ipv4=on,ipv6=off
doom: $(DOOM_DOWNLOAD)/fetched | $(DOOM_WAD)
	+$(Q)echo 'Building Doom' && $(call make_doom,$(call get_doom_images,$(ZONE)))
	$(Q)$(call run_doom,$(ZONE),$(ZONE_KIB),$(or $(FRAMES),0),$(BUILD)/doom/$(ZONE).png)

# The test plays the first level and the start of the second. The reference run has a zone so
# large that it purges nothing.
DOOM_TEST_FRAMES := 2200
DOOM_TEST_RUNS := $(patsubst %,$(BUILD)/doom/test/%.log,native-16384 native-1856 heap-2304 reloc-1856)

test-doom: $(DOOM_DOWNLOAD)/fetched | $(DOOM_WAD)
	+$(Q)$(call make_doom,$(DOOM_TEST_RUNS))
	$(Q)$(RUN_PYTHON) $(DOOM_PORT)/check_runs.py $(DOOM_TEST_RUNS)

# The runs are twice as fast without instruction counts, which the test does not check.
$(DOOM_TEST_RUNS): ICOUNT_FLAGS =
$(DOOM_TEST_RUNS): $(BUILD)/doom/test/%.log: $(call get_doom_images,$(DOOM_ZONES)) FORCE
	$(Q)mkdir -p $(@D) && $(call run_doom,$(word 1,$(subst -, ,$*)),$(word 2,$(subst -, ,$*)),$(DOOM_TEST_FRAMES),$(@:.log=.png)) \
	    >$@ 2>&1 || { tail $@ >&2; exit 1; }

DOOM_FLAGS := -I$(DOOM_PORT)/include -isystem $(DOOM_SOURCE) -fno-lto

# Doom is compiled unchanged, without warnings. --wrap does not apply to LTO objects.
ARCHIVES += doom_engine doom_zone
doom_engine.SOURCES := $(wildcard $(DOOM_SOURCE)/doom/*.c) $(filter-out \
    $(patsubst %,$(DOOM_SOURCE)/%.c,d_dedicated net_gui net_sdl) $(DOOM_SOURCE)/w_file%, \
    $(wildcard $(patsubst %,$(DOOM_SOURCE)/%.c,d_* deh_* m_* net_* v_* w_* i_system sha1 tables)))
doom_engine.FLAGS := $(DOOM_FLAGS) -std=gnu11 -w -g0 -fno-strict-aliasing
doom_zone.SOURCES := $(DOOM_SOURCE)/z_zone.c
doom_zone.FLAGS := $(doom_engine.FLAGS)

IMAGES += $(addprefix doom/,$(DOOM_ZONES))
doom/SOURCES = $(wildcard $(DOOM_PORT)/port/*.c) $(DOOM_PORT)/zones/$1.c $(BUILD)/doom_engine.a
doom/native.SOURCES := $(BUILD)/doom_zone.a
doom/FLAGS = $(DOOM_FLAGS) -I$(DOOM_PORT)/zones
doom/LINK_FLAGS = $(addprefix -Wl$(comma)--wrap=,I_ZoneBase Z_Malloc Z_Free Z_FreeTags Z_ChangeTag2)
doom/MAP_DIR = $(DOOM_PORT)

# Only these two zones purge in LRU order.
doom/heap.SOURCES := $(DOOM_PORT)/zones/composite_textures.c
doom/heap.LINK_FLAGS := -Wl,--wrap=R_StoreWallRange
doom/reloc.SOURCES := $(doom/heap.SOURCES)
doom/reloc.LINK_FLAGS := $(doom/heap.LINK_FLAGS)
