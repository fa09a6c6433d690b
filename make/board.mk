# Reads the board's description, and declares its start-up code and its emulator.

BOARDS := $(sort $(patsubst boards/%/board.mk,%,$(wildcard boards/*/board.mk)))
BOARD_DIR := $(or $(addprefix boards/,$(filter $(BOARDS),$(BOARD))),$(call get_usable_path,$(BOARD)))
ifeq ($(wildcard $(BOARD_DIR)/board.mk),)
$(error Unknown BOARD '$(BOARD)'. Known boards: $(BOARDS); or give a directory with a board.mk)
endif
BOARD_NAME := $(lastword $(notdir $(abspath $(BOARD_DIR))))
include $(BOARD_DIR)/board.mk

ifeq ($(BOARD_DIR),boards/host)
CROSS :=
LIBCS := host
else ifeq ($(FAMILY),riscv)
CROSS := riscv64-unknown-elf-
LIBCS := picolibc
QEMU_PACKAGE := qemu-system-misc
CLANG_TARGET := --target=riscv32-unknown-elf
# The older specification counts the CSR instructions as part of I, as Debian's libraries do.
GCC_CPU_FLAGS := -misa-spec=2.2
WITHOUT_CXX := Debian has no C++ library for this CPU
else ifneq ($(filter cortex_m arm7,$(FAMILY)),)
CROSS := arm-none-eabi-
LIBCS := picolibc newlib newlib-nano
QEMU_PACKAGE := qemu-system-arm
CLANG_TARGET := --target=arm-none-eabi -fshort-enums
else
$(error $(BOARD_DIR)/board.mk: set FAMILY to one of $(notdir $(wildcard boards/cpu/*)))
endif

# ---- The board's code, once for each libc ----

# The files in the board's directory are always linked; the shared ones only if referenced.
# The linker finds libc's calls into them too late for LTO.
ARCHIVES += $(LIBCS:%=board/%)
BOARD_DRIVERS := $(wildcard $(BOARD_DIR)/*.[cS])
board/SOURCES = $(BOARD_DRIVERS) $(if $(CROSS),$(wildcard boards/cpu/$(FAMILY)/*.[cS])) \
    $(patsubst %,boards/shared/%.c,regions assertion \
        $(if $(CROSS),start semihosting console fault sbrk count cycles $(1:-nano=)))
board/FLAGS = -fno-lto -Iboards/shared
board/LIBC = $1

# ---- The emulator ----

PACKAGES += qemu-system-arm qemu-system-misc

# Virtual time then advances by instruction, so counts are exact and runs repeat.
ICOUNT ?= 1
ICOUNT_FLAGS := -icount shift=8,align=off,sleep=off
QEMU_FLAGS ?= -nic none
EMULATOR = $(if $(QEMU),$(strip $(QEMU) -display none -monitor none \
    $(call when,ICOUNT,$(ICOUNT_FLAGS)) $(QEMU_FLAGS) $(call when,SEMIHOSTING,-serial none)))

need_emulator = $(if $(QEMU),$(call need,$(firstword $(QEMU)),$(QEMU_PACKAGE)),$(if $(CROSS), \
    $(error $(BOARD_DIR)/board.mk names no QEMU machine: build with `make firmware` and use your own programmer)))

# `$(FLASH) FILE.elf ARGUMENTS` runs the image and exits with its status. It loads FLASH_SUFFIX.
FLASH = $(need_emulator)env NM=$(CROSS)nm TIMEOUT=$(TIMEOUT) SEMIHOSTING=$(SEMIHOSTING) \
    EMULATOR=$(call quote,$(EMULATOR)) LOADER_OPTIONS=$(LOADER_OPTIONS) boards/flash
FLASH_SUFFIX := $(if $(CROSS),.bin,.elf)
