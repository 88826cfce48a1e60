// A .dwp file, and each unit that is taken out of it.
#include <sys/mman.h>

#include "host/binary/dwarf_package.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FD int fd = memfd_create("package", 0);
	SCOPED_FREE char *path = str_format("/proc/self/fd/%d", fd);
	SCOPED(dwarf_package_close) struct dwarf_package package;
	size_t units = 0;
	io_write_all(fd, data, size);
	dwarf_package_open(&package, path);
	MAP_EACH(slot, &package.rows) {
		SCOPED_FD int unit = memfd_create("unit", 0);
		if (units++ < 8)
			dwarf_package_extract(&package, slot->key_a, unit);
	}
	return 0;
}
