# Selects the compilers and C libraries for the board.

# `make setup` installs here what Debian lacks: GCC 16, CMake, Node.js and the Python test tools.
TOOLCHAIN ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kernel_mem
export PATH := $(TOOLCHAIN)/bin:$(PATH)
PYTHON = /usr/bin/python3
RUN_PYTHON = $(call need,$(PYTHON),python3)PYTHONPATH=tools:tests_qemu/harness $(PYTHON) -B

# $(call python_tool,name) is the path of a program that `make setup` installs from conda-forge.
python_tool = $(call need,$(TOOLCHAIN)/python/bin/$1,$1 from conda-forge)$(TOOLCHAIN)/python/bin/$1

PACKAGES += make python3 gcc g++ gcc-arm-none-eabi picolibc-arm-none-eabi libnewlib-arm-none-eabi \
    libstdc++-arm-none-eabi-picolibc libstdc++-arm-none-eabi-newlib gcc-riscv64-unknown-elf \
    picolibc-riscv64-unknown-elf clang-22 lld-22 libclang-rt-22-dev

# ---- C libraries ----

specs.picolibc := --specs=picolibc.specs
specs.newlib-nano := --specs=nano.specs
# Any other libc is linked with -lm. picolibc's math functions are in libc.a, and lld rejects
# Debian's placeholder libm.a for RV32.
libraries.picolibc := --oslib=semihost

# ---- Compilers. GCC always drives the link of firmware, since it knows the libraries' paths. ----

GCC := $(CROSS)gcc $(GCC_CPU_FLAGS)
AR := $(CROSS)gcc-ar
OBJCOPY := $(CROSS)objcopy
C_LINKER := $(GCC)
CXX_LINKER := $(CROSS)g++ $(GCC_CPU_FLAGS)
CXX_FLAGS := -std=c++23 -fno-exceptions -fno-rtti -fno-threadsafe-statics
LINKER_FLAGS := -Wl,--gc-sections -u main $(call when,ASSERTIONS,-u km_assert_fail) \
    $(if $(CROSS),-nostartfiles -z noexecstack -Llinker)

ifeq ($(CLANG),0)
# GCC 12, the cross compiler, knows C23 only by its draft name.
CC := $(GCC) -std=$(if $(CROSS),c2x,c23)
CXX := $(CXX_LINKER) $(CXX_FLAGS)
libc_flags.picolibc := $(specs.picolibc)
libc_flags.newlib-nano := $(specs.newlib-nano)
# Firmware has no loader to apply segment permissions, and .ramfunc is both writable and executable.
LINKER_FLAGS += $(if $(CROSS),-Wl$(comma)--no-warn-rwx-segments)
need_compiler = $(if $(CROSS),$(call need,$(CROSS)gcc,gcc-$(CROSS:-=)), \
    $(call need_output,GCC 16,gcc from conda-forge,[ "$$(gcc -dumpversion | cut -d. -f1)" -ge 16 ] && echo found))
else
CC := clang-22 $(CLANG_TARGET) -std=c23
CXX := clang-22 $(CLANG_TARGET) $(CXX_FLAGS)
LINKER_FLAGS += -fuse-ld=lld
need_compiler = $(call need,clang-22)$(call need,ld.lld-22,lld-22)
ifeq ($(CROSS),)
C_LINKER := clang-22
CXX_LINKER := clang++-22
else
# $(call get_include_flags,LIBC): GCC's search path for that C library, less GCC's own headers.
get_include_flags = $(if $(filter $1,$(LIBCS)),-Qunused-arguments $(shell \
    $(GCC) $(specs.$1) $(CPU_FLAGS) -xc++ -E -v /dev/null 2>&1 | sed -nE \
    '/<\.\.\.>/,/^End/{\,/gcc/[^/]+/[^/]+/include(-fixed)?$$,d; s,^ (.*/c\+\+/),-stdlib++-isystem \1,p; s,^ ,-idirafter ,p}'))
libc_flags.picolibc := $(call get_include_flags,picolibc) -ftls-model=local-exec
libc_flags.newlib := $(call get_include_flags,newlib)
libc_flags.newlib-nano := $(call get_include_flags,newlib-nano)
LINKER_FLAGS += --specs=make/lld.specs -B$(shell clang-22 -print-resource-dir)/../../../bin
endif
endif

# $(call check_tools,LIBC) starts several processes, so it runs once for each libc.
check_tools = $(if $(is_checked.$1),,$(need_compiler)$(call need_libc,$1)$(eval is_checked.$1 := 1))
need_specs = $(call need_output,$1,$2,$(GCC) -print-file-name=$1 | grep /)
need_libc = $(if $(filter picolibc,$1),$(call need_specs,picolibc.specs,picolibc-$(CROSS:-=)), \
    $(if $(filter newlib%,$1),$(call need_specs,nano.specs,libnewlib-$(CROSS:-=))))

WARNINGS := -Wall -Wextra -Wshadow -Wundef $(call when,WERROR,-Werror)
COMMON_FLAGS = $(CPU_FLAGS) $(OPT) $(DEBUG_INFO) $(call when,LTO,-flto=auto) -ffunction-sections -fdata-sections \
    $(WARNINGS) $(OPTION_FLAGS) -Ikernel_mem/include
FIRMWARE_FLAGS = -Iboards -Ikernel_mem/adapters -DBOARD_NAME='"$(BOARD_NAME)"' $(BOARD_FLAGS) \
    -DBOARD_COUNTS=$(if $(QEMU),$(ICOUNT),0) -DBOARD_COUNTER_KHZ=$(or $(COUNTER_KHZ),1)
