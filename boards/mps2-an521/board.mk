# Arm's MPS2 with two Cortex-M33. The first has neither the DSP extension nor an FPU.
FAMILY := cortex_m
CPU_FLAGS := -march=armv8-m.main -mtune=cortex-m33 -mthumb
QEMU := qemu-system-arm -M mps2-an521
COUNTER_KHZ := 20000
BOARD_FLAGS := -DBOARD_HAS_SSE200_SECOND_CORE
# An isolated network keeps QEMU from warning that the Ethernet port has no peer.
QEMU_FLAGS := -nic user,restrict=on
