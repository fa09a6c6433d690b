# Builds the library and firmware for one board. `make help` lists the targets and options.

BOARD = mps2-an386
APP = examples/game
OPT = -O2
DEBUG = 0
LOCKS = 0
RECORDING = 0
HANDLES = 64
PLAIN_C = 0
LTO = 0
CLANG = 0
SEMIHOSTING = 1
ASSERTIONS = $(or $(call for_goals,test% fuzz% soak%,1),$(DEBUG))
DEBUG_INFO = -g
CFLAGS =
STACK =
ARENA =
MAP =
TIMEOUT = 120
JOBS = $(shell nproc)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := firmware
.DELETE_ON_ERROR:
.SECONDEXPANSION:
.PHONY: FORCE help clean

# Each included file may add to HELP ('target|text') and to PACKAGES (Debian packages for
# `make setup`), and may declare images and archives as make/rules.mk describes.
HELP :=
PACKAGES :=
IMAGES :=
ARCHIVES :=
include make/functions.mk make/options.mk make/board.mk make/toolchain.mk make/library.mk
include make/app.mk tools/tools.mk make/package.mk
include tests_qemu/tests.mk tests_qemu/bench/bench.mk tests_qemu/bench/tables.mk tests_qemu/fuzz/fuzz.mk
include examples/doom/doom.mk make/docs.mk
include make/lint.mk make/setup.mk make/rules.mk

HELP += 'clean|remove build/'

help:
	@printf '%s\n' 'Targets:' $(HELP) '' 'Options:' $(OPTION_HELP) | \
	    awk -F'|' 'NF < 2 { print; next } { printf "  %-22s %s\n", $$1, $$2 }'

clean:
	rm -rf build
