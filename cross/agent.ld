/* Added to the linker's own script. The agent never unwinds, and the host can do without. */
SECTIONS {
	/DISCARD/ : { *.a:*(.eh_frame) *(.comment) }
} INSERT AFTER .text;
