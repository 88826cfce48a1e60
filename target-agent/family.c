#include "target-agent/family.h"

#include <errno.h>
#include <signal.h>

#include "target-agent/procfs.h"

enum standing {
	MEMBER = 1,
	MEMBER_GONE,
};

void family_init(struct family *family, uint32_t root, bool with_children, bool awaits_exec)
{
	*family = (struct family){ .root = root,
				   .with_children = with_children,
				   .awaits_exec = awaits_exec };
	pthread_mutex_init(&family->lock, NULL);
	if (root && !awaits_exec)
		map_claim(&family->members, root, 0)->value = MEMBER;
}

void family_deinit(struct family *family)
{
	map_deinit(&family->members);
	pthread_mutex_destroy(&family->lock);
}

bool family_follow(struct family *family, const struct perf_task_record *record)
{
	// Tasks in an outer pid namespace all have the pid 0.
	if (!family->root || !record->pid)
		return record->pid != 0;
	pthread_mutex_lock(&family->lock);
	if (record->change == TASK_FORK && record->pid == record->tid &&
	    record->pid != family->root) {
		if (family->with_children && map_get(&family->members, record->parent_pid, 0))
			map_claim(&family->members, record->pid, 0)->value = MEMBER;
		else
			map_remove(&family->members, record->pid, 0);
	} else if (family->awaits_exec && record->pid == family->root) {
		family->awaits_exec = false;
		map_claim(&family->members, record->pid, 0)->value = MEMBER;
	}
	bool member = map_get(&family->members, record->pid, 0);
	pthread_mutex_unlock(&family->lock);
	return member;
}

bool family_admits(struct family *family, uint32_t pid)
{
	if (!family->root)
		return true;
	pthread_mutex_lock(&family->lock);
	bool member = map_get(&family->members, pid, 0);
	pthread_mutex_unlock(&family->lock);
	return member;
}

void family_search(struct family *family, uint32_t ancestor)
{
	struct u32_vec pids = { 0 };
	if (!family->root || !family->with_children)
		return;
	procfs_descendants(ancestor, 0, &pids);
	pthread_mutex_lock(&family->lock);
	VEC_EACH(pid, &pids)
		if (*pid != (uint32_t)getpid())
			map_claim(&family->members, *pid, 0)->value = MEMBER;
	pthread_mutex_unlock(&family->lock);
	VEC_FREE(&pids);
}

void family_prune(struct family *family)
{
	struct u32_vec gone = { 0 };
	pthread_mutex_lock(&family->lock);
	MAP_EACH(slot, &family->members) {
		if (slot->value == MEMBER_GONE)
			VEC_PUSH(&gone, (uint32_t)slot->key_a);
		else if (kill((pid_t)slot->key_a, 0) != 0 && errno == ESRCH)
			slot->value = MEMBER_GONE;
	}
	VEC_EACH(pid, &gone)
		map_remove(&family->members, *pid, 0);
	pthread_mutex_unlock(&family->lock);
	VEC_FREE(&gone);
}

void family_list(struct family *family, struct u32_vec *pids)
{
	pthread_mutex_lock(&family->lock);
	MAP_EACH(slot, &family->members)
		if (slot->value == MEMBER)
			VEC_PUSH(pids, (uint32_t)slot->key_a);
	pthread_mutex_unlock(&family->lock);
}

void family_threads(struct family *family, struct u32_vec *tids)
{
	struct u32_vec pids = { 0 };
	family_list(family, &pids);
	VEC_EACH(pid, &pids)
		procfs_threads(*pid, tids);
	VEC_FREE(&pids);
}
