# The Netduino Plus 2: an STM32F405, Cortex-M4 with hard float.
FAMILY := cortex_m
CPU_FLAGS := -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16
QEMU := qemu-system-arm -M netduinoplus2
COUNTER_KHZ := 168000
