; NASM writes these labels as the symbols `with_labels.rows` and `..@N.again`.
%macro count_down 1
%%again:
	dec %1
	jnz %%again
%endmacro

section .text
global with_labels:function
with_labels:
	push rbx
	push rbp
	shr rdi, 11
.rows:
	mov ebx, 1000
	mov ebp, ebx
.columns:
	dec ebx
	jnz .columns
	count_down ebp
	dec rdi
	jg .rows
	pop rbp
	pop rbx
	ret

section .note.GNU-stack noalloc noexec nowrite progbits
