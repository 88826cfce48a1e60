// Frames as hand-written x86-64 code makes them. Each function counts down its first argument.
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name
#define COUNT_DOWN 9: dec %rdi; jnz 9b

	.text
// As OpenBLAS's: no table, the caller's sp in rbx, and the frame pointer used for data.
FUNCTION(sp_in_register)
	sub $96, %rsp
	mov %rbx, (%rsp)
	mov %rbp, 8(%rsp)
	mov %rsp, %rbx
	sub $8192, %rsp
	and $-4096, %rsp
	xor %ebp, %ebp
	COUNT_DOWN
	mov %rbx, %rsp
	mov (%rsp), %rbx
	mov 8(%rsp), %rbp
	add $96, %rsp
	ret
END(sp_in_register)

// As x264's: the caller's sp in the frame, and a subroutine.
FUNCTION(sp_in_frame)
	push %rbp
	mov %rsp, %rax
	and $-64, %rsp
	sub $1024, %rsp
	mov %rax, 1000(%rsp)
	xor %eax, %eax
	mov %rdi, %rbp
	call subroutine
	mov 1000(%rsp), %rsp
	pop %rbp
	ret
END(sp_in_frame)

subroutine:
	push %rbx
inner_label:
	COUNT_DOWN
	pop %rbx
	ret

// Thousands of hot addresses, between long stretches with instructions that capstone 4 lacks.
FUNCTION(very_long)
	push %r12
	mov %rsp, %r12
	and $-256, %rsp
	sub $256, %rsp
	shr $13, %rdi
	jnz 1f
	vpdpbusd %zmm1, %zmm2, %zmm3
	.fill 25000, 1, 0x90
1:	.rept 25000
	add %rcx, %rdx
	.endr
	dec %rdi
	jg 1b
	test %rsp, %rsp
	jnz 2f
	vgf2p8affineqb $1, 64(%rsp), %zmm2, %zmm3
2:	mov %r12, %rsp
	pop %r12
	ret
END(very_long)

// The only copy of the caller's sp lies below sp.
FUNCTION(sp_below_sp)
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $2048, %rsp
	and $-2048, %rsp
	mov %rax, -8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8 // the CFA is *(rsp - 8) + 8
	xor %eax, %eax
	COUNT_DOWN
	mov -8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(sp_below_sp)

// As OpenSSL's Montgomery products: where the caller's sp is depends on a length.
FUNCTION(sp_after_data)
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	mov $200, %r9d
	sub $2048, %rsp
	mov %rax, 8(%rsp, %r9, 8)
	// the CFA is *(rsp + 8 + 8 * r9) + 8
	.cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8
	xor %eax, %eax
	COUNT_DOWN
	mov 8(%rsp, %r9, 8), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(sp_after_data)

// As LuaJIT's interpreter: one entry of the table for a function and for its subroutine.
FUNCTION(wrong_table)
	.cfi_startproc
	sub $40, %rsp
	.cfi_def_cfa_offset 48
	movq $0, 32(%rsp)
	call 1f
	add $40, %rsp
	ret
1:	COUNT_DOWN
	ret
	.cfi_endproc
END(wrong_table)

// As Ruby's: calls its first argument on the stack that is its second, with 0 to return to.
FUNCTION(start_with_null)
	mov %rsi, %rsp
	push $0
	jmp *%rdi
END(start_with_null)

// As Boost's: the same, with code to return to that no call precedes.
FUNCTION(start_with_exit)
	mov %rsi, %rsp
	lea 1f(%rip), %rax
	push %rax
	jmp *%rdi
1:	xor %edi, %edi
	call _exit@PLT
	hlt
END(start_with_exit)

	.section .note.GNU-stack, "", @progbits
