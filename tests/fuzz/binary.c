// An ELF file, through everything that is read from one.
#include <sys/mman.h>

#include "host/binary/companion.h"
#include "host/replay/folds.h"
#include "host/unwind/code_calls.h"
#include "host/unwind/rule_finder.h"
#include "sonde/io.h"
#include "tests/support/fuzz.h"

static void calls_read(struct code_reader *reader, uint64_t address)
{
	struct call_end frame = { reader, address + 40, address % 8 };
	struct rule rule;
	uint64_t target;
	code_reader_guess(reader, address, frame.is_return, &rule);
	code_call_may_repeat(reader, address);
	code_function_never_returns(reader, address);
	code_function_is_pointed_to(reader, address);
	code_is_fiber_exit(reader, address);
	if (!code_call_before(reader, address, &target))
		return;
	const char *import = code_call_import(reader, target);
	code_call_fit_import(frame, import ? import : "main@plt");
	code_call_fit_within(frame, target);
	code_call_fit_across(reader, target, frame.is_return);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FD int fd = memfd_create("binary", 0);
	SCOPED_FREE char *path = str_format("/proc/self/fd/%d", fd);
	SCOPED(binary_close) struct binary binary = { 0 };
	SCOPED(companions_deinit) struct companions missing = { 0 };
	io_write_all(fd, data, size);
	companions_missing(&missing, "/proc/self/fd", path_base(path), "/app");
	SCOPED(err_release) struct err *err = binary_open(&binary, path, NULL);
	if (err)
		return 0;
	struct rule_finder rules;
	struct source_frames frames = { 0 };
	SCOPED(folds_deinit) struct folds folds = { 0 };
	rule_finder_init(&rules, &binary);
	rules.reader.steps_left = MIN(rules.reader.steps_left, 5000);
	for (uint64_t turn = 0; turn < 24; turn++) {
		uint64_t address = binary.file.header.e_entry - 96 + turn * 28;
		struct symbol function = binary_function(&binary, address);
		binary_frames(&binary, &function, address, &frames);
		rule_finder_find(&rules, address, turn % 2);
		const struct fold *fold = folds_find(&folds, &binary, &function);
		SCOPED(plain_name_deinit) struct plain_name name = { 0 };
		struct source_frame callee = { 0 };
		if (fold)
			fold_name(fold, &name);
		if (fold && binary.dwarf)
			dwarf_index_own_line(&binary.index, binary.dwarf, address,
					     &VEC_LAST(&frames));
		if (definition_called(&binary, address, &callee) && fold)
			fold_member_called(fold, &callee);
		if (binary.file.arch)
			calls_read(&rules.reader, address);
	}
	VEC_FREE(&frames);
	rule_finder_deinit(&rules);
	return 0;
}
