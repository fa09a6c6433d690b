# Declares the adapters' targets on top of kernel_mem::kernel_mem, which kernel_mem-config.cmake or
# Conan has declared.
if(TARGET kernel_mem::adapters)
    return()
endif()
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH kernel_mem_root)

# An adapter's source is compiled into the program that links it. From an archive, it would lose
# to libc's malloc whenever only libc called that.
function(kernel_mem_add_adapter name dependency)
    add_library(kernel_mem_${name} INTERFACE)
    add_library(kernel_mem::${name} ALIAS kernel_mem_${name})
    target_link_libraries(kernel_mem_${name} INTERFACE kernel_mem::${dependency})
    foreach(source IN LISTS ARGN)
        target_sources(kernel_mem_${name} INTERFACE "${kernel_mem_root}/kernel_mem/adapters/${source}")
    endforeach()
endfunction()

kernel_mem_add_adapter(adapters kernel_mem)
target_include_directories(kernel_mem_adapters INTERFACE "${kernel_mem_root}/kernel_mem/adapters")
kernel_mem_add_adapter(malloc adapters malloc.c)
kernel_mem_add_adapter(interrupt_lock adapters interrupt_lock.c)

kernel_mem_add_adapter(pico_lock adapters pico_lock.c)
target_link_libraries(kernel_mem_pico_lock INTERFACE hardware_sync)
# The SDK's mutex around malloc is then redundant, and would deadlock in an interrupt handler.
target_compile_definitions(kernel_mem_pico_lock INTERFACE PICO_USE_MALLOC_MUTEX=0)

kernel_mem_add_adapter(new malloc new.cpp)
target_compile_features(kernel_mem_new INTERFACE cxx_std_17)
# The Pico SDK compiles its own operator new into the program unless this is set.
target_compile_definitions(kernel_mem_new INTERFACE PICO_CXX_DISABLE_ALLOCATION_OVERRIDES=1)

set(kernel_mem_ARENA_SCRIPT "${kernel_mem_root}/linker/arena.ld" CACHE INTERNAL "")
