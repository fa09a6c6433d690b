# The Stellaris LM3S6965 evaluation board: Cortex-M3.
FAMILY := cortex_m
CPU_FLAGS := -mcpu=cortex-m3 -mthumb
QEMU := qemu-system-arm -M lm3s6965evb
COUNTER_KHZ := 12500
# An isolated network keeps QEMU from warning that the Ethernet port has no peer.
QEMU_FLAGS := -nic user,restrict=on
