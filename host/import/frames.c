#include "host/import/frames.h"

#include <fnmatch.h>

#define BRANCH_CALL_STACK (1U << 11)
#define BRANCH_REST_BYTES 16 // after its origin: its target and flags

void frames_deinit(struct frames *frames)
{
	VEC_FREE(&frames->kernel);
	VEC_FREE(&frames->user);
	buf_deinit(&frames->stack);
}

static const struct arch *arch_of_machine(const char *machine)
{
	static const struct {
		const char *pattern, *arch;
	} aliases[] = { { "i?86", "i686" }, { "arm64", "aarch64" }, { "arm*", "armv7" } };
	ARRAY_EACH(alias, aliases)
		if (fnmatch(alias->pattern, machine, 0) == 0)
			return arch_by_name(alias->arch);
	return arch_by_name(machine);
}

static size_t register_place(uint64_t mask, unsigned number)
{
	return (size_t)__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1));
}

// 0 if it was not sampled.
static uint64_t register_read(const struct recorded_sample *sample, unsigned number)
{
	uint64_t mask = sample->event->register_mask;
	struct fields regs = sample->regs;
	fields_take_array(&regs, register_place(mask, number), sizeof(uint64_t));
	return fields_u64_if(&regs, mask >> number & 1);
}

// perf asks for all of a machine's registers, so their mask nearly tells it. Where two machines
// have the same, the one whose pc holds an address of code is right.
static const struct arch *arch_of_registers(const struct recorded_sample *sample,
					    const struct code_map *code)
{
	uint64_t mask = sample->event->register_mask;
	const struct arch *best = NULL;
	const struct arch *arch;
	int best_score = 0;
	for (size_t i = 0; (arch = arch_at(i)); i++) {
		uint64_t pc = register_read(sample, arch->perf_pc);
		int score = 1 + REGS_MAX - __builtin_popcountll(mask ^ arch->perf_mask) +
			    (pc == sample->ip || code_map_find(code, pc) ? REGS_MAX : 0);
		if (!(arch->perf_mask & ~mask) && score > best_score) {
			best = arch;
			best_score = score;
		}
	}
	return best;
}

void frames_choose_arch(struct frames *frames, const char *machine,
			const struct recorded_sample *sample, const struct code_map *code)
{
	frames->arch = machine ? arch_of_machine(machine) : arch_of_registers(sample, code);
	frames->is_stand_in = !frames->arch;
	if (!frames->arch)
		frames->arch = &arch_x86_64;
}

// Markers within the chain say whose the entries after them are. A guest's are left out.
static void chain_split(struct frames *frames, const struct recorded_sample *sample, bool in_kernel)
{
	struct u64_vec *part = in_kernel ? &frames->kernel : &frames->user;
	for (struct fields chain = sample->chain; chain.in.left;) {
		uint64_t entry = fields_u64(&chain);
		if (entry >= PERF_CONTEXT_MAX)
			part = entry == PERF_CONTEXT_USER     ? &frames->user
			       : entry == PERF_CONTEXT_KERNEL ? &frames->kernel
							      : NULL;
		else if (part && entry)
			VEC_PUSH(part, entry);
	}
	// With a precise event, the chain starts where the interrupt came, a little later.
	part = in_kernel ? &frames->kernel : &frames->user;
	if (!part->len)
		VEC_PUSH(part, 0);
	part->at[0] = sample->ip ? sample->ip : part->at[0];
}

// `--call-graph lbr` gives the calls themselves, and a chain has the addresses after them.
static void calls_take(struct frames *frames, struct fields branches)
{
	frames->user.len = MIN(frames->user.len, 1);
	while (frames->user.len && branches.in.left) {
		VEC_PUSH(&frames->user, fields_u64(&branches) + 1);
		fields_take(&branches, BRANCH_REST_BYTES);
	}
}

static const uint8_t *stack_in_our_order(struct frames *frames, struct fields stack,
					 unsigned word_bytes)
{
	if (!stack.swapped)
		return stack.in.at;
	uint8_t *words = buf_room(&frames->stack, stack.in.left);
	for (size_t i = 0; i < stack.in.left - stack.in.left % word_bytes; i++)
		words[i] = stack.in.at[i ^ (word_bytes - 1)];
	return words;
}

static bool can_unwind(const struct frames *frames, const struct recorded_sample *sample)
{
	const struct arch *arch = frames->arch;
	uint64_t mask = sample->event->register_mask;
	return !frames->is_stand_in && sample->word_bytes &&
	       sample->event->sample_type & PERF_SAMPLE_STACK_USER &&
	       (sample->word_bytes == arch->word_bytes || arch->narrow) &&
	       mask >> arch->perf_sp & mask >> arch->perf_pc & 1;
}

static void copy_take(struct frames *frames, const struct recorded_sample *sample,
		      struct raw_sample *raw)
{
	size_t count = 0;
	for (uint64_t mask = frames->arch->perf_mask; mask; mask &= mask - 1)
		frames->regs[count++] = register_read(sample, (unsigned)__builtin_ctzll(mask));
	raw->regs = frames->regs;
	raw->stack = stack_in_our_order(frames, sample->stack, sample->word_bytes);
	raw->stack_bytes = sample->stack.in.left;
}

// With a stack pointer of 0, the chain is all there is.
static void pc_take(struct frames *frames, uint64_t pc, struct raw_sample *raw)
{
	const struct arch *arch = frames->arch;
	memset(frames->regs, 0, sizeof(frames->regs));
	frames->regs[register_place(arch->perf_mask, arch->perf_pc)] = pc;
	raw->regs = frames->regs;
}

static struct sieve_rules rules_make(const struct arch *arch, const struct code_map *code,
				     unsigned word_bytes)
{
	uint64_t highest = code->len ? VEC_LAST(code).end - 1 : UINT64_MAX;
	if (!word_bytes)
		word_bytes = arch->narrow && highest <= UINT32_MAX ? 4 : arch->word_bytes;
	return (struct sieve_rules){
		.code = code,
		// A signature sits above the highest bit of an address.
		.code_mask = arch->signed_addresses && highest > UINT32_MAX
				     ? UINT64_MAX >> __builtin_clzll(highest)
				     : UINT64_MAX,
		.word_bytes = word_bytes,
		.top = UINT64_MAX,
	};
}

void frames_make(struct frames *frames, const struct recorded_sample *sample,
		 struct recorded_process *process, struct raw_sample *raw,
		 struct sieve_rules *rules)
{
	static const struct code_map no_code = { .version = UINT64_MAX };
	// A guest's or a hypervisor's addresses mean nothing in the process.
	bool is_foreign = sample->mode > PERF_RECORD_MISC_USER;
	bool unwinds = !is_foreign && can_unwind(frames, sample);
	raw->in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL;
	*rules = rules_make(frames->arch, is_foreign ? &no_code : &process->code,
			    unwinds ? sample->word_bytes : 0);
	frames->kernel.len = frames->user.len = 0;
	chain_split(frames, sample, raw->in_kernel);
	if (sample->event->branch_type & BRANCH_CALL_STACK)
		calls_take(frames, sample->branches);
	frames->has_callers |= unwinds || frames->kernel.len + frames->user.len > 1;
	raw->kernel_chain = (struct address_list){ frames->kernel.at, frames->kernel.len };

	// Until exec returns, the user part is that of the program before.
	uint64_t pc = unwinds		 ? register_read(sample, frames->arch->perf_pc)
		      : frames->user.len ? frames->user.at[0]
					 : 0;
	process->is_loading &= raw->in_kernel;
	if (process->is_loading && !code_map_find(&process->code, pc))
		return;
	raw->user_chain = (struct address_list){ frames->user.at, frames->user.len };
	if (unwinds)
		copy_take(frames, sample, raw);
	else if (frames->user.len)
		pc_take(frames, pc, raw);
}
