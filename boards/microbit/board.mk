# The BBC micro:bit: an nRF51822, Cortex-M0.
FAMILY := cortex_m
CPU_FLAGS := -mcpu=cortex-m0 -mthumb
QEMU := qemu-system-arm -M microbit
COUNTER_KHZ := 16000
