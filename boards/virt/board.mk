# QEMU's generic RISC-V machine, as an RV32IMAC microcontroller.
FAMILY := riscv
CPU_FLAGS := -march=rv32imac -mabi=ilp32
QEMU := qemu-system-riscv32 -M virt -bios none
COUNTER_KHZ := 10000
BOARD_FLAGS := -DBOARD_CLINT_ADDRESS=0x02000000
