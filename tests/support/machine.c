#include "tests/support/machine.h"

#include "proto/message.h"
#include "sonde/io.h"

static const char as_root[] =
	"agent.arch x86_64\nagent.uid 0\n[probe.]\ntimer works\nkernel works\n"
	"cpu_wide works\nstack_copy works\ncall_chain works\n";

struct reader {
	struct saved_machine *saved;
	size_t first; // the facts before it came from elsewhere
	char *prefix;
	bool may_include;
};

static void fact_add(struct reader *reader, const char *name, const char *value)
{
	struct saved_machine *saved = reader->saved;
	char *key = str_format("%s%s", reader->prefix, name);
	Pb__Fact *last = saved->list.len > reader->first ? VEC_LAST(&saved->list) : NULL;
	if (last && str_eq((const char *)last->key.data, key)) {
		SCOPED_FREE char *before = (char *)last->value.data;
		last->value = pb_text(str_format("%s\n%s", before, value));
		free(key);
		return;
	}
	Pb__Fact *fact = MEM_NEW(Pb__Fact);
	pb__fact__init(fact);
	fact->key = pb_text(key);
	fact->value = pb_text(str_dup(value));
	VEC_PUSH(&saved->list, fact);
}

static void file_read(struct reader *reader, const char *folder, const char *name);

static void lines_read(struct reader *reader, const char *text)
{
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	str_vec_split(&lines, text, "\n");
	for (size_t i = 0; i < lines.len; i++) {
		char *value = lines.at[i];
		const char *key = strsep(&value, " ");
		if (*key == '[')
			str_replace(&reader->prefix, str_from(key + 1, strcspn(key + 1, "]")));
		else if (*key == '<' && value && reader->may_include)
			file_read(reader, "parts/", value);
		else if (*key != '#')
			fact_add(reader, key, value ? value : "");
	}
}

static void file_read(struct reader *reader, const char *folder, const char *name)
{
	SCOPED_FREE char *path =
		str_format("tests/machines/%s%s%s", folder, name, *folder ? "" : ".facts");
	SCOPED_BUF struct buf text = { 0 };
	if (!io_read_file(path, &text, MIB)) {
		perror(path);
		abort();
	}
	lines_read(reader, buf_text(&text));
}

static void source_read(struct saved_machine *saved, const char *name, const char *text)
{
	struct reader reader = { saved, saved->list.len, str_dup(""), name != NULL };
	if (name)
		file_read(&reader, "", name);
	else
		lines_read(&reader, text);
	free(reader.prefix);
}

void saved_machine_init(struct saved_machine *saved, const char *name, const char *changes)
{
	*saved = (struct saved_machine){ 0 };
	source_read(saved, NULL, changes);
	source_read(saved, name, "");
	source_read(saved, NULL, as_root);
	saved->facts = (struct facts){ saved->list.at, saved->list.len };
	machine_init(&saved->machine, saved->facts);
}

void saved_machine_deinit(struct saved_machine *saved)
{
	machine_deinit(&saved->machine);
	for (size_t i = 0; i < saved->list.len; i++)
		pb__fact__free_unpacked(saved->list.at[i], NULL);
	VEC_FREE(&saved->list);
}
