// A list of targets, and a host file. No name that comes out can be an option or shell code.
#include "host/transport/host_file.h"
#include "tests/support/fuzz.h"

static void list_check(const struct target_list *list)
{
	for (size_t i = 0; i < list->texts.len; i++) {
		SCOPED(target_deinit) struct target target;
		if (target_parse(&target, list->texts.at[i]))
			abort();
		if (target.host &&
		    (*target.host == '-' || strpbrk(target.host, " \t\n$`'\";|&<>()")))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(target_list_deinit) struct target_list typed = { 0 };
	SCOPED(target_list_deinit) struct target_list filed = { 0 };
	SCOPED_FREE char *value = str_from(data, size);
	err_destroy(target_list_expand(&typed, value));
	err_destroy(host_file_parse(&filed, "hosts", cursor_over(data, size)));
	list_check(&typed);
	list_check(&filed);
	return 0;
}
