# Installing and packing the library, and testing each way of getting it; see docs/installing.md.

PACKAGES += git pkgconf
HELP += 'install|install under PREFIX=directory (and DESTDIR=), with the library built for BOARD' \
        'dist|pack the sources as build/kernel_mem-VERSION.tar.gz' \
        'test-package|build and run firmware outside the tree, in each way of getting the library' \
        'test-integrations|build and run firmware with Meson, Conan and PlatformIO'
.PHONY: install dist test-package test-integrations

VERSION = $(shell sed -n 's/.*define KM_VERSION "\(.*\)"/\1/p' kernel_mem/include/kernel_mem/config.h)

PREFIX = /usr/local
unexport PREFIX DESTDIR

# CMakeLists.txt is the installer. A program must link the sanitizers if the library uses them.
install: $(LIBRARY)
	$(call need,cmake)$(if $(value PREFIX),,$(error PREFIX is empty: name the directory to install under))
	$(Q)cmake --log-level=WARNING -S . -B $(BUILD)/install -DKM_PREBUILT_LIBRARY=$(LIBRARY) \
	    -DKM_PREBUILT_BOARD=$(BOARD_NAME) -DKM_PREBUILT_CPU_FLAGS=$(call quote,$(strip $(CPU_FLAGS) $(GCC_CPU_FLAGS))) \
	    -DKM_PREBUILT_OPTIONS=$(call quote,$(strip $(OPTION_FLAGS) $(filter -DKM_%,$(CFLAGS)))) \
	    -DKM_PREBUILT_LINK_FLAGS=$(call quote,$(SANITIZE)) >/dev/null
	$(Q)prefix=$(call quote,$(value PREFIX)) && case $$prefix in '~' | '~/'*) prefix=$$HOME$${prefix#?};; esac && \
	    DESTDIR=$(call quote,$(value DESTDIR)) cmake --install $(BUILD)/install --prefix "$$prefix" >/dev/null && \
	    echo "Installed kernel_mem $(VERSION) under $$prefix, with the library built for $(BOARD_NAME)"

# Listed here, not by git, so that an unpacked archive can make another.
DIST_FILES := .ci .clang-format .clang-tidy .github .gitignore CMakeLists.txt Kconfig Kconfig.switches \
    LICENSE Makefile conanfile.py idf_component.yml library.json meson.build meson.options \
    $(wildcard *.md *.toml Doxyfile*) boards cmake docs examples kernel_mem linker make platformio \
    tests_qemu tools zephyr
DIST = $(BUILD_ROOT)/kernel_mem-$(VERSION).tar.gz

dist:
	$(Q)mkdir -p $(BUILD_ROOT) && tar --create --gzip --file=$(DIST) --sort=name --owner=0 --group=0 \
	    --numeric-owner --exclude=__pycache__ --exclude='.*_cache' --exclude=node_modules \
	    --transform='s,^,kernel_mem-$(VERSION)/,S' $(DIST_FILES)
	@echo $(DIST)

test-package:
	$(call need,cmake)$(call need,git)$(call need,pkg-config,pkgconf)
	$(Q)$(PYTEST) tests_qemu/integration/package

# Conan and PlatformIO require different versions of one Python package.
CONDA_ENVIRONMENTS += $(call for_goals,test-integrations,'conan conan meson ninja' 'platformio platformio scons')

test-integrations:
	$(foreach program,conan/bin/conan conan/bin/meson platformio/bin/pio platformio/bin/scons, \
	    $(if $(wildcard $(TOOLCHAIN)/$(program)),,$(error $(notdir $(program)) is missing: run `make setup $@`)))
	$(Q)TOOLCHAIN=$(call quote,$(TOOLCHAIN)) $(PYTEST) tests_qemu/integration/build_systems
