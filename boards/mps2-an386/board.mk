# Arm's MPS2 with a Cortex-M4.
FAMILY := cortex_m
CPU_FLAGS := -mcpu=cortex-m4 -mthumb
QEMU := qemu-system-arm -M mps2-an386
COUNTER_KHZ := 25000
# An isolated network keeps QEMU from warning that the Ethernet port has no peer.
QEMU_FLAGS := -nic user,restrict=on
