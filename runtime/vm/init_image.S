// Embeds the guest's first process, so that a guest needs no file beside the command that starts it.
  .section .rodata
  .global spile_guest_init_begin, spile_guest_init_end
spile_guest_init_begin:
  .incbin "spile_guest_init"
spile_guest_init_end:
  .section .note.GNU-stack, "", @progbits
