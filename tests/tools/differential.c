// differential PROGRAM...: samples an x86-64 program, and unwinds each raw stack copy twice: with
// libdwfl, and through sonde's sieve, codec and unwinder. The last line that it prints has the
// samples that agree, their frames, and the samples that differ.
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "host/unwind/rule_finder.h"
#include "host/unwind/unwind.h"
#include "proto/code_map.h"
#include "sonde/clock.h"
#include "target-agent/procfs.h"
#include "target-agent/ring.h"

#define SAMPLES 400
#define WARM_UP_MS 150

struct image {
	struct binary binary;
	struct rule_finder rules;
	uint64_t bias; // from a file offset to where it is mapped
};

static struct {
	struct code_book book;
	struct code_map code;
	struct image images[256];
	uint32_t image_count;
	struct u64_vec addresses; // by location
	VEC(struct rule *) rules;
	const struct raw_sample *sample;
} state;

static uint64_t sampled_register(unsigned number)
{
	return raw_register(state.sample->regs, arch_x86_64.perf_mask, number);
}

static pid_t next_thread(Dwfl *dwfl, void *unused, void **argument)
{
	(void)unused;
	return *argument ? 0 : (*argument = dwfl, dwfl_pid(dwfl));
}

static bool memory_read(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *unused)
{
	(void)dwfl, (void)unused;
	struct cursor stack = cursor_over(state.sample->stack, state.sample->stack_bytes);
	uint64_t sp = sampled_register(arch_x86_64.perf_sp);
	cursor_take(&stack, address - sp);
	*word = cursor_u64(&stack);
	return !stack.failed;
}

static bool registers_set(Dwfl_Thread *thread, void *unused)
{
	(void)unused;
	Dwarf_Word regs[17] = { [16] = sampled_register(arch_x86_64.perf_pc) };
	for (size_t i = 0; i < 16; i++)
		regs[i] = sampled_register(arch_x86_64.perf_of_dwarf[i]);
	return dwfl_thread_state_registers(thread, 0, ARRAY_LEN(regs), regs);
}

static int frame_add(Dwfl_Frame *frame, void *pcs)
{
	Dwarf_Addr pc;
	if (!dwfl_frame_pc(frame, &pc, NULL))
		return DWARF_CB_ABORT;
	VEC_PUSH((struct u64_vec *)pcs, pc);
	return DWARF_CB_OK;
}

static struct site site_of(struct code_book *book, uint32_t code, bool is_return)
{
	const struct decoded_code *entry = &book->decoder->codes.at[code];
	struct image *image = &state.images[book->decoder->regions.at[entry->region].id];
	struct rule *rule = MEM_NEW(struct rule);
	uint64_t address;
	VEC_PUSH(&state.rules, rule);
	if (image->binary.path && elf_file_address_of(&image->binary.file, entry->offset, &address))
		*rule = rule_finder_find(&image->rules, address, is_return);
	return (struct site){ .rule = rule,
			      .location = (uint32_t)VEC_PUSH(&state.addresses,
							     entry->offset + image->bias) };
}

// Without the instructions, a walk never goes further than the tables lead, as libdwfl's does not.
static struct code_source source_of(struct code_book *book, uint32_t code, bool is_return)
{
	(void)book, (void)is_return;
	return (struct code_source){ .address = code };
}

static void images_open(pid_t pid)
{
	SCOPED_BUF struct buf maps = { 0 };
	struct mapping mapping;
	procfs_read((uint32_t)pid, "maps", &maps);
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &mapping);) {
		struct image *image = &state.images[state.image_count + 1];
		if (!mapping.executable || mapping.path[0] != '/' ||
		    binary_open(&image->binary, mapping.path, NULL))
			continue;
		rule_finder_init(&image->rules, &image->binary);
		image->bias = mapping.start - mapping.offset;
		code_map_insert(&state.code,
				(struct code_range){ mapping.start, mapping.end, mapping.offset,
						     REGION(FILE), ++state.image_count, NULL });
	}
}

static struct ring samples_take(pid_t pid, const Pb__Plan *plan)
{
	struct perf_event_attr attr = perf_sampler_attr(plan);
	attr.disabled = attr.inherit = attr.enable_on_exec = 0;
	struct ring ring = { .fd = perf_open(&attr, pid, -1) };
	if (ring.fd < 0 || !ring_map(&ring, 4 * MIB))
		exit(1);
	return ring;
}

// libdwfl gives up where a table names a register that was already popped, so its frames may stop
// early; they may never differ, or go further.
static bool agree(const struct u64_vec *theirs, const struct unwound *ours)
{
	bool same = theirs->len <= ours->frames.len;
	for (size_t i = 0; same && i < theirs->len; i++)
		same = theirs->at[i] == state.addresses.at[ours->frames.at[i].location];
	for (size_t i = 0; !same && i < MAX(theirs->len, ours->frames.len); i++)
		fprintf(stderr, "%" PRIx64 " %" PRIx64 "\n", i < theirs->len ? theirs->at[i] : 0,
			i < ours->frames.len ? state.addresses.at[ours->frames.at[i].location] : 0);
	return same;
}

int main(int argc, char **argv)
{
	static const Dwfl_Callbacks finders = { .find_elf = dwfl_linux_proc_find_elf,
						.find_debuginfo = dwfl_build_id_find_debuginfo };
	static const Dwfl_Thread_Callbacks readers = { .next_thread = next_thread,
						       .memory_read = memory_read,
						       .set_initial_registers = registers_set };
	const Pb__Plan plan = { .event_type = PERF_TYPE_SOFTWARE,
				.event_config = PERF_COUNT_SW_CPU_CLOCK,
				.period_ns = NS_PER_MS,
				.stack_bytes = STACK_COPY_MAX_BYTES,
				.register_mask = arch_x86_64.perf_mask };
	unsetenv("DEBUGINFOD_URLS");
	pid_t pid = argc > 1 ? fork() : -1;
	if (pid <= 0)
		_exit(pid ? 2 : execvp(argv[1], argv + 1));
	// Its libraries are loaded once it has run for a while.
	clockid_t its_clock;
	clock_getcpuclockid(pid, &its_clock);
	for (struct timespec used = { 0 };
	     timespec_ns(used) < WARM_UP_MS * NS_PER_MS && !clock_gettime(its_clock, &used);)
		clock_sleep_ms(5);
	kill(pid, SIGSTOP);
	images_open(pid);
	Dwfl *dwfl = dwfl_begin(&finders);
	if (dwfl_linux_proc_report(dwfl, pid) || dwfl_report_end(dwfl, NULL, NULL) ||
	    !dwfl_attach_state(dwfl, NULL, pid, &readers, NULL))
		return 1;
	struct ring ring = samples_take(pid, &plan);
	struct encoder *encoder = encoder_create(
		&(struct sample_layout){ "x86_64", plan.period_ns, plan.register_mask,
					 arch_x86_64.perf_sp, arch_x86_64.perf_pc },
		0);
	struct decoder decoder;
	struct unwind_history history = { 0 };
	struct unwound ours = { 0 };
	struct u64_vec theirs = { 0 };
	struct buf scratch = { 0 };
	size_t same = 0;
	size_t frames = 0;
	size_t different = 0;
	decoder_init(&decoder);
	state.book = (struct code_book){ &decoder, site_of, source_of };
	while (same + different < SAMPLES && waitpid(pid, NULL, WNOHANG) == 0) {
		kill(pid, SIGCONT);
		clock_sleep_ms(30);
		kill(pid, SIGSTOP);
		for (ring_refresh(&ring); ring.tail != ring.head; ring_advance(&ring)) {
			struct perf_sample sample;
			Pb__Chunk chunk;
			if (!perf_sample_parse(ring_record(&ring, &scratch), &plan,
					       PERF_SAMPLE_PERIOD, &sample) ||
			    !sample.raw.regs)
				continue;
			state.sample = &sample.raw;
			if (!code_map_find(&state.code,
					   sampled_register(arch_x86_64.perf_pc))) // the vDSO
				continue;
			theirs.len = 0;
			dwfl_getthread_frames(dwfl, pid, frame_add, &theirs);
			encoder_sample(
				encoder, &(struct sample_thread){ .serial = 1 },
				&(struct sieve_rules){ &state.code, UINT64_MAX, 8, UINT64_MAX },
				&sample.raw);
			encoder_flush(encoder, &chunk);
			decoder_load(&decoder, chunk.data.data, chunk.data.len);
			unwind_sample(&state.book, &arch_x86_64, decoder_next(&decoder), &history,
				      &ours);
			bool agreed = agree(&theirs, &ours);
			different += !agreed;
			same += agreed && theirs.len == ours.frames.len;
			frames += agreed ? theirs.len : 0;
		}
	}
	kill(pid, SIGKILL);
	printf("\n%zu %zu %zu\n", same, frames, different);
	fflush(stdout);
	_exit(0); // everything lives to the end, and is no leak
}
