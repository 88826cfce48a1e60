#include "target-agent/snapshot.h"

#include "sonde/clock.h"
#include "sonde/digest.h"
#include "target-agent/procfs.h"

#define TIME_MAX_NS NS_PER_S
#define MAPPINGS_MAX 50000

static const char *path_intern(struct snapshot *snapshot, const char *path)
{
	struct map_slot *slot = map_claim(&snapshot->paths, XXH3_64bits(path, strlen(path)), 0);
	if (!slot->pointer)
		slot->pointer = str_dup(path);
	return slot->pointer;
}

// Gives the number of mappings that it has added.
static size_t process_add(struct snapshot *snapshot, uint32_t pid)
{
	SCOPED_BUF struct buf maps = { 0 };
	struct mapping_vec code = { 0 };
	struct mapping mapping;
	uint64_t hash = 0;
	procfs_read(pid, "maps", &maps);
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &mapping);) {
		if (!mapping_holds_code(&mapping))
			continue;
		mapping.path = path_intern(snapshot, mapping.path);
		hash = XXH3_64bits_withSeed(&mapping, offsetof(struct mapping, executable), hash);
		VEC_PUSH(&code, mapping);
	}
	if (!code.len)
		return 0;
	struct snapshot_process *process = MEM_NEW(struct snapshot_process);
	struct map_slot *slot = map_claim(&snapshot->layouts, hash, code.len);
	process->is_first = !slot->pointer;
	if (process->is_first)
		*(struct mapping_vec *)(slot->pointer = MEM_NEW(struct mapping_vec)) = code;
	else
		VEC_FREE(&code);
	process->code = slot->pointer;
	process->name = procfs_whole_name(pid);
	map_claim(&snapshot->processes, pid, 0)->pointer = process;
	return code.len;
}

void snapshot_take(struct snapshot *snapshot, struct family *family)
{
	struct u32_vec pids = { 0 };
	struct process_stat stat;
	uint64_t until_ns = clock_now_ns() + TIME_MAX_NS;
	if (family->root)
		family_list(family, &pids);
	else
		procfs_processes(&pids);
	// One that waits for a disk may keep its mappings locked.
	for (size_t i = 0, mappings = 0;
	     i < pids.len && mappings < MAPPINGS_MAX && clock_now_ns() < until_ns; i++)
		if (procfs_stat(pids.at[i], &stat) && stat.state != 'D')
			mappings += process_add(snapshot, pids.at[i]);
	VEC_FREE(&pids);
}

void snapshot_deinit(struct snapshot *snapshot)
{
	MAP_EACH(slot, &snapshot->processes)
		free(((struct snapshot_process *)slot->pointer)->name);
	MAP_EACH(slot, &snapshot->layouts)
		free(((struct mapping_vec *)slot->pointer)->at);
	map_deinit_owning(&snapshot->processes);
	map_deinit_owning(&snapshot->layouts);
	map_deinit_owning(&snapshot->paths);
}
