/* For the partial link of a subject: gathers its variables, so that they can be sized and reset. */
SECTIONS
{
    .data.subject : ALIGN(8)
    {
        subject_statics_start = .;
        *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.* COMMON)
        subject_statics_end = .;
    }
}
