/* Added to the linker's own script. Nothing unwinds through these libraries in an agent. */
SECTIONS {
	/DISCARD/ : { *libzstd.a:*(.eh_frame) *libprotobuf-c.a:*(.eh_frame) *(.comment) }
} INSERT AFTER .text;
