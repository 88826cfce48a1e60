#include "host/job/node.h"

#include <sched.h>
#include <sys/vfs.h>

#include "host/pmu/gpu_sources.h"
#include "host/pmu/planner.h"
#include "sonde/io.h"

// A 32 KiB ring for samples, and half that for mappings.
#define RINGS_MIN_BYTES (48 * KIB)
// However much may be locked, the rings of a node's ranks take about what one collection's would,
// or this much each.
#define RANK_MODEST_BYTES (32 * MIB)
#define CPU_MODEST_BYTES (5 * MIB)

typedef cpu_set_t all_cpus[CPUS_MAX / CPU_SETSIZE];

char *node_boot_id(void)
{
	SCOPED_BUF struct buf text = { 0 };
	io_read_file(FACTS_SYSCTL "random/boot_id", &text, 64);
	if (text.len)
		return str_from(text.at, strcspn(buf_text(&text), "\n/"));
	char name[256] = "";
	gethostname(name, sizeof(name) - 1);
	return str_from(name, strcspn(name, "/"));
}

bool node_shares_path(const char *path)
{
	static const uint32_t local[] = {
		0xef53,	    // ext2 to ext4
		0x58465342, // XFS
		0x9123683e, // Btrfs
		0x2fc12fc1, // ZFS
		0xf2f52010, // F2FS
		0x01021994, // tmpfs
		0x858458f6, // ramfs
		0x794c7630, // overlay
	};
	struct statfs status;
	SCOPED_FREE char *existing = str_dup(path);
	while (statfs(existing, &status) != 0) {
		if (strlen(existing) <= 1)
			return true;
		str_replace(&existing, path_dir(existing));
	}
	ARRAY_EACH(type, local)
		if ((uint32_t)status.f_type == *type)
			return false;
	return true;
}

// In a shared home, one node would replace the file that another is running.
char *node_install_dir(void)
{
	const char *cache = getenv("XDG_CACHE_HOME") ? getenv("XDG_CACHE_HOME") : getenv("HOME");
	const char *scratch = getenv("TMPDIR");
	if (!cache || !node_shares_path(cache))
		return NULL;
	return str_format("%s/sonde-%u",
			  scratch && *scratch == '/' && !node_shares_path(scratch) ? scratch
										   : "/tmp",
			  (unsigned)geteuid());
}

static uint64_t fact_count(struct facts facts, const char *key, int64_t absent)
{
	int64_t value = facts_number(facts, key, absent);
	return (uint64_t)MIN(MAX(value, 0), INT64_C(1) << 40);
}

// The kernel takes from what all of a user's processes share first, and then from the process's own
// limit. The early ranks would use up the first, so no rank can count on both.
static uint64_t lockable_bytes(struct facts facts, const struct rank *rank)
{
	SCOPED_FREE char *list = facts_text(facts, FACTS_CPUS "online");
	uint64_t online = MAX(cpu_list_count(list), 1);
	uint64_t peers =
		rank->node_size ? rank->node_size : MIN(online, rank->size ? rank->size : online);
	uint64_t modest = MAX(RANK_MODEST_BYTES, online * CPU_MODEST_BYTES / peers);
	if (facts_number(facts, "agent.uid", 1) == 0 ||
	    facts_number(facts, FACTS_SYSCTL "perf_event_paranoid", 2) < 0)
		return modest;
	uint64_t shared = fact_count(facts, FACTS_SYSCTL "perf_event_mlock_kb", 516) * KIB * online;
	uint64_t own = fact_count(facts, "limit.memlock", 0);
	return MIN(peers == 1 ? shared + own : MAX(shared / peers, own), modest);
}

void node_share_memory(struct facts facts, const struct rank *rank, uint32_t cpus,
		       struct knobs *knobs, struct str_vec *notes)
{
	uint64_t each = lockable_bytes(facts, rank) / cpus;
	uint64_t headers = 2 * fact_count(facts, "agent.page_bytes", 4096);
	knobs->rank_cpus = cpus;
	knobs->rank_lockable_bytes = each - MIN(each, headers);
	if (knobs->rank_lockable_bytes >= RINGS_MIN_BYTES || knobs->sampler)
		return;
	knobs->sampler = PB__SAMPLER__SAMPLER_PTRACE;
	VEC_PUSH(
		notes,
		str_format("samples were taken with ptrace, which slows the program more and sees "
			   "no kernel frames, because a rank may lock only %zu KiB for each of its "
			   "CPUs; %sraise 'ulimit -l' on the nodes",
			   (size_t)each / KIB, cpus > 1 ? "bind each rank to its cores, or " : ""));
}

void node_leave_counters(Pb__Plan *plan)
{
	Pb__Plan dropped = PB__PLAN__INIT;
	size_t kept = 0;
	dropped.groups = mem_zalloc(plan->n_groups, sizeof(Pb__Group *));
	for (size_t i = 0; i < plan->n_groups; i++) {
		if (plan->groups[i]->uncore)
			dropped.groups[dropped.n_groups++] = plan->groups[i];
		else
			plan->groups[kept++] = plan->groups[i];
	}
	plan->n_groups = kept;
	plan->sensors = false;
	gpus_plan_own_only(plan);
	plan_deinit(&dropped);
}

uint32_t node_own_cpus(void)
{
	all_cpus own;
	return sched_getaffinity(0, sizeof(own), own) == 0 ? (uint32_t)CPU_COUNT_S(sizeof(own), own)
							   : 1;
}

void node_work_modestly(const struct rank *rank, void (*work)(void *context), void *context)
{
	all_cpus own;
	all_cpus share = { 0 };
	size_t online = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	size_t width = MAX(online / MAX(rank->node_size, 1), 1);
	size_t count = node_own_cpus();
	bool narrows = width < count && sched_getaffinity(0, sizeof(own), own) == 0;
	// Ranks that follow each other take neighbouring shares.
	size_t first = rank->number * width % count;
	for (size_t cpu = 0, place = 0; narrows && cpu < CPUS_MAX; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(own), own) && (place++ + count - first) % count < width)
			CPU_SET_S(cpu, sizeof(share), share);
	if (narrows)
		sched_setaffinity(0, sizeof(share), share);
	work(context);
	if (narrows)
		sched_setaffinity(0, sizeof(own), own);
}
