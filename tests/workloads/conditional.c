// 32-bit Arm code that is mostly conditional, as in glibc's memset. It is read, never run.
__asm__(".syntax unified; .arm; .text; .globl fill; .type fill, %function\n"
	"fill: .cfi_startproc\n"
	"push {r4, lr}; .cfi_def_cfa_offset 8; .cfi_offset r4, -8; .cfi_offset lr, -4\n"
	"mov r3, r0; mov r4, r1\n"
	".rept 20\n"
	"subs r2, r2, #8; stmcs r3!, {r1, r4}; addcs r0, r0, #8; strcs r0, [r3]\n"
	".endr\n"
	"pop {r4, pc}\n"
	".cfi_endproc; .size fill, . - fill");
