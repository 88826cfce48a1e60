#include "target-agent/watched.h"

#include <dirent.h>

#include "proto/message.h"
#include "sonde/io.h"
#include "target-agent/procfs.h"

// Together they fit a frame.
#define WATCHED_MAX 768
#define TEXT_MAX_BYTES (4 * KIB)

void watchlist_init(struct watchlist *list, const Pb__Watch *plan)
{
	*list = (struct watchlist){ 0 };
	for (size_t i = 0; i < MIN(plan->n_files, WATCHED_MAX); i++) {
		char *path = pb_to_text(plan->files[i]);
		// An agent under sudo would read anything else as root.
		if (!str_starts(path, "/sys/") || strstr(path, "/../"))
			*path = 0;
		VEC_PUSH(&list->all, { path, list->next_id++ });
	}
	for (size_t i = 0; i < plan->n_nodes; i++)
		VEC_PUSH(&list->nodes, pb_to_text(plan->nodes[i]));
}

static void watched_deinit(struct watched *watched)
{
	free(watched->path);
	free(watched->node);
	free(watched->process);
	buf_deinit(&watched->text);
	buf_deinit(&watched->news);
}

void watchlist_deinit(struct watchlist *list)
{
	for (size_t i = 0; i < list->all.len; i++)
		watched_deinit(&list->all.at[i]);
	VEC_FREE(&list->all);
	str_vec_deinit(&list->nodes);
}

static bool client_note(struct watchlist *list, uint32_t pid, const char *path, const char *node)
{
	for (size_t i = 0; i < list->all.len; i++) {
		struct watched *known = &list->all.at[i];
		if (known->pid && str_eq(known->path, path) && str_eq(known->node, node)) {
			known->is_gone = false;
			return true;
		}
	}
	if (list->all.len == WATCHED_MAX)
		return false;
	VEC_PUSH(&list->all,
		 { str_dup(path), list->next_id++, pid, str_dup(node), procfs_whole_name(pid) });
	return true;
}

// Looks through the descriptors that `tid` has. Gives how many there are, or -1 if some are missed.
// It reads only the links: a stat() could hang on a dead file server.
static int descriptors_search(struct watchlist *list, uint32_t pid, uint32_t tid)
{
	SCOPED_FREE char *folder = str_format("/proc/%u/fd", tid);
	DIR *dir = opendir(folder);
	if (!dir)
		return errno == EACCES ? -1 : 0;
	int count = 0;
	for (const struct dirent *entry; count >= 0 && (entry = readdir(dir));) {
		char link[256] = "";
		if (readlinkat(dirfd(dir), entry->d_name, link, sizeof(link) - 1) < 0) {
			count = errno == EACCES ? -1 : count;
			continue;
		}
		count++;
		for (size_t i = 0; i < list->nodes.len; i++) {
			// In a chroot, the link has more in front.
			if (!strstr(link, list->nodes.at[i]))
				continue;
			SCOPED_FREE char *path =
				str_format("/proc/%u/fdinfo/%s", tid, entry->d_name);
			if (!client_note(list, pid, path, path_base(link)))
				count = -1;
		}
	}
	closedir(dir);
	return count;
}

uint32_t watchlist_search(struct watchlist *list, const struct u32_vec *pids)
{
	uint32_t missed = 0;
	struct u32_vec tids = { 0 };
	for (size_t i = 0; i < list->all.len; i++)
		list->all.at[i].is_gone = list->all.at[i].pid != 0;
	for (size_t i = 0; i < pids->len; i++) {
		uint32_t pid = pids->at[i];
		struct process_stat stat;
		int count = descriptors_search(list, pid, pid);
		// A main thread that has exited shows none.
		if (count <= 0 && procfs_thread_stat(pid, pid, &stat) && stat.state == 'Z') {
			tids.len = 0;
			procfs_threads(pid, &tids);
			count = tids.len > 1 ? descriptors_search(list, pid, tids.at[1]) : 0;
		}
		missed += count < 0;
	}
	VEC_FREE(&tids);
	return missed;
}

void watchlist_prune(struct watchlist *list)
{
	size_t kept = 0;
	for (size_t i = 0; i < list->all.len; i++) {
		if (list->all.at[i].is_gone)
			watched_deinit(&list->all.at[i]);
		else
			list->all.at[kept++] = list->all.at[i];
	}
	list->all.len = kept;
}

static void drm_lines_keep(struct buf *text)
{
	size_t kept = 0;
	for (const char *line = buf_text(text), *end; (end = strchr(line, '\n')); line = end + 1) {
		size_t len = str_starts(line, "drm-") ? (size_t)(end + 1 - line) : 0;
		memmove(text->at + kept, line, len);
		kept += len;
	}
	text->len = kept;
}

// False unless both have the same keys in the same order.
static bool changed_lines(const char *before, const char *now, struct buf *changes)
{
	while (*before && *now) {
		size_t len = strcspn(now, "\n") + 1;
		if (strncmp(before, now, MIN(strcspn(now, ":") + 1, len)) != 0)
			return false;
		if (strncmp(before, now, len) != 0)
			buf_put(changes, now, len);
		before += strcspn(before, "\n") + 1;
		now += len;
	}
	return !*before && !*now;
}

static void client_introduce(struct watched *client)
{
	PB_SET(&client->message, pid, client->pid);
	PB_SET(&client->message, process, pb_text(client->process));
	PB_SET(&client->message, node, pb_text(client->node));
}

Pb__Readings__Text *watched_read(struct watched *watched)
{
	Pb__Readings__Text *message = &watched->message;
	SCOPED_BUF struct buf before = watched->text;
	watched->text = (struct buf){ 0 };
	watched->news.len = 0;
	bool ended =
		watched->is_gone || !io_read_file(watched->path, &watched->text, TEXT_MAX_BYTES);
	bool was_sent = watched->was_sent;
	watched->was_sent = true;
	watched->is_gone = ended && watched->pid;
	if (watched->pid)
		drm_lines_keep(&watched->text);
	if (was_sent && !watched->is_gone && str_eq(buf_text(&before), buf_text(&watched->text)))
		return NULL;
	pb__readings__text__init(message);
	message->origin = watched->pid ? PB__READINGS__TEXT__ORIGIN__CLIENT
				       : PB__READINGS__TEXT__ORIGIN__FILE;
	message->id = watched->id;
	message->has_ended = message->ended = ended;
	message->has_partial = message->partial =
		watched->pid && was_sent &&
		changed_lines(buf_text(&before), buf_text(&watched->text), &watched->news);
	message->text = pb_text(buf_text(message->partial ? &watched->news : &watched->text));
	if (watched->pid && !was_sent)
		client_introduce(watched);
	return message;
}
