# An ARM7TDMI handheld. QEMU's ti925t has the same instructions (ARMv4T), and traps newer ones.
FAMILY := arm7
CPU_FLAGS := -mcpu=arm7tdmi -mthumb
QEMU := qemu-system-arm -M versatilepb -cpu ti925t
QEMU_FLAGS := -nic none -audiodev none,id=silent -global pl041.audiodev=silent
LOADER_OPTIONS := ,cpu-num=0
COUNTER_KHZ := 24000
BOARD_FLAGS := -DBOARD_COUNTER_ADDRESS=0x1000005C
