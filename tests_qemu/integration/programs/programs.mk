# Real programs on the malloc adapter. Their source comes from Debian into build/programs.

HELP += 'test-programs|fetch Lua, cJSON and Duktape with apt, and run them on our malloc'
PACKAGES += xz-utils

DRIVERS := tests_qemu/integration/programs
PROGRAMS := $(BUILD_ROOT)/programs
$(PROGRAMS)/fetched: $(DRIVERS)/fetch
	$(Q)$< $(PROGRAMS) lua5.4 cjson duktape && touch $@

# The list of images depends on what was fetched, so a second make reads it.
.PHONY: test-programs
test-programs: $(PROGRAMS)/fetched
	$(call require_board,mps2-an386,The programs need the memory)
	+@{ $(call print_plans,WITH_PROGRAMS=1); } | $(RUN_TESTS)

ifeq ($(WITH_PROGRAMS),1)
LUA := $(PROGRAMS)/lua5.4/src
CJSON := $(PROGRAMS)/cjson
DUKTAPE := $(PROGRAMS)/duktape/src
PROGRAM_HEADERS := $(addprefix -isystem ,$(LUA) $(CJSON) $(CJSON)/tests/unity/src $(DUKTAPE))

# Each of cJSON's own tests is a program that includes cJSON.c.
CJSON_SUITE := $(filter-out unity_setup,$(basename $(notdir $(wildcard $(CJSON)/tests/*.c))))
$(if $(CJSON_SUITE),,$(error $(CJSON)/tests has no tests; remove $(PROGRAMS) to fetch it again))

TEST_IMAGES := $(addprefix program/,lua duktape cjson $(CJSON_SUITE))
EXAMPLES :=
IMAGES += $(TEST_IMAGES)
ARCHIVES += $(TEST_IMAGES:program/%=third_party/%) unity/picolibc unity/newlib

# Third-party code is compiled unchanged, without warnings.
THIRD_PARTY_FLAGS := -std=gnu11 -w $(PROGRAM_HEADERS) -DUNITY_INCLUDE_DOUBLE
if_suite = $(if $(filter $1,$(CJSON_SUITE)),$2,$3)
third_party/SOURCES = $(call if_suite,$1,$(CJSON)/tests/$1.c)
third_party/FLAGS = $(THIRD_PARTY_FLAGS) $(call if_suite,$1,-Dmain=cjson_suite_main)
third_party/lua.SOURCES := $(filter-out $(addprefix $(LUA)/,lua.c luac.c linit.c liolib.c loslib.c loadlib.c),$(wildcard $(LUA)/*.c))
third_party/duktape.SOURCES := $(DUKTAPE)/duktape.c
third_party/cjson.SOURCES := $(CJSON)/cJSON.c
unity/SOURCES = $(CJSON)/cJSON_Utils.c $(CJSON)/tests/unity/src/unity.c
unity/FLAGS = $(THIRD_PARTY_FLAGS)
unity/LIBC = $1

program/SOURCES = $(DRIVERS)/$(call if_suite,$1,cjson_suite,$1).c $(MALLOC_ADAPTER) $(BUILD)/third_party/$1.a \
    $(call if_suite,$1,$(BUILD)/unity/$(libc).a) $(HARNESS)
program/FLAGS = $(PROGRAM_HEADERS) -DCJSON_TESTS='"$(CJSON)/tests/"'
program/LINK_FLAGS = $(call if_suite,$1,-Wl$(comma)--wrap=fopen)
program/MAP_DIR = tests_qemu/unit $(DRIVERS)

# This test expects pi in 17 digits, and picolibc's printf stops at the 16 that identify it.
program/print_number.LIBC := newlib
third_party/print_number.LIBC := newlib
endif
