// lines BINARY: prints the frames of each address on stdin, as `addr2line -afi` does.
#include <inttypes.h>

#include "host/binary/binary.h"

int main(int argc, char **argv)
{
	SCOPED(binary_close) struct binary binary = { 0 };
	SCOPED(err_release) struct err *err = binary_open(&binary, argc > 1 ? argv[1] : "", NULL);
	struct source_frames frames = { 0 };
	char line[64];
	while (!err && fgets(line, sizeof(line), stdin)) {
		uint64_t address = strtoull(line, NULL, 16);
		struct symbol function = binary_function(&binary, address);
		binary_frames(&binary, &function, address, &frames);
		printf("0x%" PRIx64 "\n", address);
		for (size_t i = frames.len; i--;)
			printf("%s\n%s:%u\n", frames.at[i].name ? frames.at[i].name : "??",
			       frames.at[i].file ? frames.at[i].file : "??", frames.at[i].line);
	}
	VEC_FREE(&frames);
	return err != NULL;
}
