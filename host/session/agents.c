#include "host/session/agents.h"

// The build writes agents.inc: one AGENT(arch, "path") for each agent that it has made.
#define AGENT(arch, path) \
	__asm__(".pushsection .rodata\n" \
		".globl agent_" #arch "_start, agent_" #arch "_end\n" \
		"agent_" #arch "_start: .incbin \"" path "\"\n" \
		"agent_" #arch "_end:\n" \
		".popsection"); \
	extern const uint8_t agent_##arch##_start[], agent_##arch##_end[];
#include "agents.inc"
#undef AGENT

#define AGENT(arch, path) { #arch, agent_##arch##_start, agent_##arch##_end },
static const struct agent_image images[] = {
#include "agents.inc"
};

const struct agent_image *agent_image_at(size_t index)
{
	return index < ARRAY_LEN(images) ? &images[index] : NULL;
}
