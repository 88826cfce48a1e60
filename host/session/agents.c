#include "host/session/agents.h"

#include "host/session/upload_slice.h"
#include "proto/offload.h"

#define EMBED(name, path) \
	__asm__(".pushsection .rodata\n" \
		".globl " #name "_start, " #name "_end\n" #name "_start: .incbin \"" path \
		"\"\n" #name "_end:\n" \
		".popsection"); \
	extern const uint8_t name##_start[], name##_end[];

// The build writes agents.inc: AGENT(arch, "path") or LIBRARY(arch, "path") for each that it made.
#define AGENT(arch, path) EMBED(agent_##arch, path)
#define LIBRARY(arch, path) EMBED(library_##arch, path)
#include "agents.inc"
#undef AGENT
#undef LIBRARY

struct embedded {
	bool is_library;
	struct agent_image image;
};

#define AGENT(arch, path) { false, { #arch, agent_##arch##_start, agent_##arch##_end } },
#define LIBRARY(arch, path) { true, { #arch, library_##arch##_start, library_##arch##_end } },
static const struct embedded files[] = {
#include "agents.inc"
};

const struct agent_image *agent_image_at(size_t index)
{
	ARRAY_EACH(file, files)
		if (!file->is_library && !index--)
			return &file->image;
	return NULL;
}

bool agent_library_pack(struct facts facts, struct buf *scratch, Pb__Upload *upload)
{
	SCOPED_FREE char *machine = facts_text(facts, "uname.machine");
	ARRAY_EACH(file, files) {
		if (!file->is_library || !str_eq(file->image.arch, machine))
			continue;
		pb__upload__init(upload);
		upload->name = pb_text(OFFLOAD_LIBRARY);
		upload->data = upload_slice_pack(
			scratch, cursor_over(file->image.start, agent_image_bytes(&file->image)));
		return true;
	}
	return false;
}
