/* Sorts a link into what flash holds, what RAM holds, and the table that kept the calls in it. */
SECTIONS
{
    .calls : { KEEP(*(.*.kept_calls)) }
    .text : { *(.text* .rodata* .srodata* .glue_7* .v4_bx) }
    .data : { *(.data* .sdata*) }
    .bss : { *(.bss* .sbss* COMMON) }
    /DISCARD/ : { *(.eh_frame* .ARM.exidx* .note*) }
}
flash_size = SIZEOF(.text) + SIZEOF(.data);
ram_size = SIZEOF(.data) + SIZEOF(.bss);
