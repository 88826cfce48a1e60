// Names that come as text: perf maps, jitdumps, kallsyms, and one mangled symbol.
#include "host/base/text.h"
#include "host/binary/demangle.h"
#include "host/binary/jit_map.h"
#include "host/binary/kallsyms.h"
#include "host/profile/name_notes.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(jit_map_deinit) struct jit_map map = { 0 };
	SCOPED(kallsyms_deinit) struct kallsyms kernel = { 0 };
	SCOPED(plain_name_deinit) struct plain_name name;
	SCOPED_FREE char *symbol = str_from(data, size);
	SCOPED_BUF struct buf fitted = { 0 };
	bool varies;
	jit_map_read_perf_map(&map, cursor_over(data, size), (struct written){ size / 2, size });
	jit_map_read_jitdump(&map, cursor_over(data, size), (struct written){ 0 });
	jit_map_finish(&map, &(uint32_t){ 0 });
	jit_map_find(&map, 0x1000, size, &varies);
	kallsyms_parse(&kernel, cursor_over(data, size));
	kallsyms_named(&kernel, "panic");
	kallsyms_find(&kernel, 0x1000);
	plain_name_init(&name, symbol, size % 2 ? LANGUAGE_ADA : LANGUAGE_OTHER);
	name_answers_to(symbol, "f");
	SCOPED_BUF struct buf stable = { 0 };
	name_put_stable(&stable, symbol);
	SCOPED_FREE char *safe = text_safe(name.brief);
	if (text_put_fitted(&fitted, safe, 20) > 20 || strchr(safe, '\033'))
		abort();
	return 0;
}
