# Turns the build options into compiler flags and an output directory, BUILD.

OPTION_HELP = 'BOARD=name|$(BOARDS), or a directory' \
    'APP=dir|the application; examples/game by default' \
    'STACK=2K ARENA=48K|override the memory map; MAP=file overrides any of it' \
    'ONLY=pattern|only the tests whose file/name matches this regular expression' \
    'DEBUG=1|guard bytes, poison and leak lists' 'LOCKS=1|allocators can be given a lock' \
    'ASSERTIONS=1|check KM_ASSERT; the default with DEBUG=1 and in the tests' \
    'RECORDING=1|allocators can be recorded' 'HANDLES=64 or 32|the bits in a km_handle' \
    'PLAIN_C=1|no builtins or assembly' 'CLANG=1|build with clang-22 and lld' \
    'OPT=-Os LTO=1|optimisation; CFLAGS= adds any other flags' \
    'TIMEOUT=seconds|the time limit of a run; 0 is none' 'V=1|show the commands' \
    'WERROR=1|warnings are errors, as in CI' \
    'SEMIHOSTING=0|run as on a board with no debugger, and show its UART'

$(foreach switch,DEBUG LOCKS RECORDING PLAIN_C LTO CLANG ASSERTIONS SEMIHOSTING,$(call check_choice,$(switch),0 1))
$(call check_choice,HANDLES,32 64)
$(call check_choice,OPT,-O0 -O1 -O2 -O3 -Os -Og)

OPTION_FLAGS := $(foreach switch,DEBUG LOCKS RECORDING PLAIN_C,$(call when,$(switch),-DKM_$(switch)=1)) \
    $(if $(filter 32,$(HANDLES)),-DKM_HANDLES_64=0) \
    $(addprefix -DKM_ASSERTIONS=,$(filter-out $(DEBUG),$(ASSERTIONS)))

# Each set of options has its own directory, so returning to one rebuilds nothing.
VARIANT := $(subst $(space),-,$(strip $(patsubst -%,%,$(filter-out -O2,$(OPT))) \
    $(call when,DEBUG,debug) $(call when,LOCKS,locks) $(call when,RECORDING,recording) \
    $(if $(filter 32,$(HANDLES)),handles32) $(call when,PLAIN_C,plain) $(call when,LTO,lto) \
    $(call when,CLANG,clang) $(addprefix assertions,$(filter-out $(DEBUG),$(ASSERTIONS))) \
    $(if $(CFLAGS),flags$(firstword $(shell echo $(call quote,$(CFLAGS)) | cksum)))))
BUILD_ROOT = build
BUILD = $(BUILD_ROOT)/$(BOARD_NAME)$(addprefix /,$(VARIANT))
