#include "host/result/folder.h"

#include <dirent.h>

bool path_has(const char *dir, const char *name, struct stat *status)
{
	SCOPED_FREE char *path = str_format("%s/%s", dir, name);
	return lstat(path, status) == 0;
}

bool folder_is_taken(const char *dir)
{
	struct stat status;
	return path_has(dir, META_NAME, &status) || path_has(dir, DATA_NAME, &status);
}

// The last run of '@' in the pattern's last part, if it has one.
static size_t counter_find(const char *pattern, size_t *width)
{
	SCOPED_FREE char *trimmed = str_dup(pattern);
	while (str_ends(trimmed, "/"))
		trimmed[strlen(trimmed) - 1] = 0;
	const char *end = strrchr(path_base(trimmed), '@');
	const char *start = end;
	while (end && start > trimmed && start[-1] == '@')
		start--;
	// One '@' alone is a name like "run@board".
	*width =
		end && (end > start || str_starts(end + 1, "{at}")) ? (size_t)(end - start) + 1 : 0;
	return *width ? (size_t)(start - trimmed) : strlen(pattern);
}

// One more than the highest number in use, whatever its suffix.
static unsigned counter_next(const char *pattern, size_t at, size_t width)
{
	SCOPED_FREE char *head = str_from(pattern, at);
	SCOPED_FREE char *parent = path_dir(head);
	const char *prefix = path_base(head);
	unsigned next = 0;
	DIR *dir = opendir(parent);
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!str_starts(entry->d_name, prefix))
			continue;
		const char *digits = entry->d_name + strlen(prefix);
		size_t count = strspn(digits, "0123456789");
		SCOPED_FREE char *path = str_format("%s/%s", parent, entry->d_name);
		if (count >= width && count < 9 && (count == width || folder_is_taken(path)))
			next = MAX(next, (unsigned)strtoul(digits, NULL, 10) + 1);
	}
	if (dir)
		closedir(dir);
	return next;
}

unsigned pattern_next(const char *pattern, bool *numbered)
{
	size_t width;
	size_t at = counter_find(pattern, &width);
	*numbered = width > 0;
	return width ? counter_next(pattern, at, width) : 0;
}

char *pattern_name(const char *pattern, const char *suffix, unsigned number)
{
	size_t width;
	size_t at = counter_find(pattern, &width);
	char *name = width ? str_format("%.*s%0*u%s", (int)at, pattern, (int)width, number,
					pattern + at + width)
			   : str_dup(pattern);
	const char *mark = strstr(name, "{at}");
	if (mark)
		str_replace(&name, str_format("%.*s%s%s", (int)(mark - name), name, suffix,
					      mark + strlen("{at}")));
	return name;
}

char *pattern_expand(const char *pattern, const char *suffix, bool *numbered)
{
	return pattern_name(pattern, suffix, pattern_next(pattern, numbered));
}
