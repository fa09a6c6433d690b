# Applications: each directory of examples/, and APP if it is elsewhere. An application is the .c,
# .cpp and .S files of a directory. Its optional app.mk may set APP_SOURCES (more of them),
# APP_FLAGS, APP_LIBC, APP_LINK_FLAGS, and APP_SKIP (why `make test` must leave it out).

HELP += 'run|flash APP in QEMU' 'firmware|build APP as .elf, .bin and .hex'

find_sources = $(wildcard $1/*.c $1/*.cpp $1/*.S)

# $(call declare_application,NAME,DIRECTORY)
define declare_application
APP_DIR := $2
APP_SOURCES :=
APP_FLAGS :=
APP_LIBC :=
APP_LINK_FLAGS :=
APP_SKIP :=
include $(wildcard $2/app.mk)
IMAGES += $1
$1.SOURCES := $(call find_sources,$2) $$(APP_SOURCES)
$1.FLAGS := $$(APP_FLAGS)
$1.LIBC := $$(APP_LIBC)
$1.LINK_FLAGS := $$(APP_LINK_FLAGS)
$1.SKIP := $$(APP_SKIP)
$1.MAP_DIR := $2
endef

EXAMPLES := $(sort $(patsubst %/,%,$(dir $(call find_sources,examples/*))))
$(foreach example,$(EXAMPLES),$(eval $(call declare_application,$(example),$(example))))

APP_PATH := $(call get_usable_path,$(APP))
APP_IMAGE := $(or $(filter $(APP_PATH),$(EXAMPLES)),app/$(lastword $(notdir $(abspath $(APP_PATH)))))
APP_ELF := $(BUILD)/$(APP_IMAGE).elf

ifeq ($(call find_sources,$(APP_PATH)),)
$(APP_ELF): FORCE
	$(error APP=$(APP) is not a directory with .c or .cpp files in it)
else ifeq ($(filter $(APP_PATH),$(EXAMPLES)),)
$(eval $(call declare_application,$(APP_IMAGE),$(APP_PATH)))
endif

.PHONY: firmware run
firmware: $(APP_ELF) $(if $(CROSS),$(APP_ELF:.elf=.bin) $(APP_ELF:.elf=.hex))

run: firmware
	$(Q)$(FLASH) $(APP_ELF) $(call quote,$(ARGS))
