// Who is in a squad, and what each is called.
#include "host/fleet/squad.h"
#include "host/result/origin.h"
#include "host/transport/target_list.h"

#define HOST_NAME_MAX_BYTES 64

static struct member *member_add(struct squad *squad, char *label, bool watched)
{
	VEC_PUSH(&squad->members, { .label = label,
				    .stream = (uint32_t)squad->members.len,
				    .watched = watched,
				    .fd = -1,
				    .capture_fd = -1,
				    .booth.fd = -1 });
	squad->runners += !watched;
	return &VEC_LAST(&squad->members);
}

static struct err *targets_add(struct squad *squad, const struct str_vec *texts, bool watched)
{
	for (size_t i = 0; i < texts->len; i++) {
		SCOPED(target_deinit) struct target target;
		TRY(target_parse(&target, texts->at[i]));
		bool is_local = target.kind == TARGET_LOCAL;
		struct member *member = member_add(
			squad, str_dup(is_local ? "local" : target_name(&target)), watched);
		member->target = str_dup(texts->at[i]);
		member->keeps_terminal = is_local || (squad->stay && !watched && texts->len == 1);
	}
	return NULL;
}

static struct map_slot *name_slot(struct map *names, const char *name)
{
	XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
	return map_claim(names, hash.high64, hash.low64);
}

static uint64_t name_count(const struct map *names, const char *name)
{
	XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
	return map_get(names, hash.high64, hash.low64);
}

static bool takes_host_name(const struct member *member)
{
	const char *name = member->host_name;
	return (target_is_command(member->target) || str_eq(member->target, "local")) && name &&
	       *name && strlen(name) <= HOST_NAME_MAX_BYTES && !strchr(name, '\n');
}

// How many different targets go by each label, or would go by their host name.
static void names_count(const struct squad *squad, struct map *names)
{
	SCOPED(map_deinit) struct map targets = { 0 };
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct member *member = &squad->members.at[i];
		if (name_slot(&targets, member->target)->value++)
			continue;
		name_slot(names, member->label)->value++;
		if (takes_host_name(member) && !str_eq(member->host_name, member->label))
			name_slot(names, member->host_name)->value++;
	}
}

// Two ports or users of one host go by all that was typed.
static void labels_part(struct squad *squad)
{
	SCOPED(map_deinit) struct map names = { 0 };
	names_count(squad, &names);
	for (size_t i = 0; i < squad->members.len; i++) {
		struct member *member = &squad->members.at[i];
		const char *typed = member->target;
		typed += str_starts(typed, "ssh:") ? strlen("ssh:") : 0;
		if (name_count(&names, member->label) > 1)
			str_replace(&member->label, str_dup(typed + strspn(typed, "/")));
	}
}

void squad_relabel(struct squad *squad)
{
	SCOPED(map_deinit) struct map names = { 0 };
	names_count(squad, &names);
	for (size_t i = 0; i < squad->members.len; i++) {
		struct member *member = &squad->members.at[i];
		if (takes_host_name(member) && name_count(&names, member->host_name) == 1)
			str_replace(&member->label, str_dup(member->host_name));
	}
}

static struct err *list_read(struct target_list *list, const struct str_vec *values,
			     struct console *console)
{
	for (size_t i = 0; i < values->len; i++)
		TRY(target_list_add(list, values->at[i]));
	for (size_t i = 0; i < list->notes.len; i++)
		console_note(console, "%s", list->notes.at[i]);
	return NULL;
}

struct err *squad_from_targets(struct squad *squad, const struct str_vec *to_run,
			       const struct str_vec *to_watch)
{
	struct console *console = squad->console;
	SCOPED(target_list_deinit) struct target_list runners = { 0 };
	SCOPED(target_list_deinit) struct target_list watched = { 0 };
	TRY(list_read(&runners, to_run, console));
	TRY(list_read(&watched, to_watch, console));
	if (watched.cards.len)
		return err_new(ERR_USAGE, "mic-host-launch watches its card by itself; give it to "
					  "-target-system, or write -watch mic-native:N");
	TRY(list_read(&watched, &runners.cards, console));
	bool implied = !runners.texts.len || runners.cards.len;
	if (!runners.texts.len)
		TRY(target_list_add(&runners, "local"));
	if (runners.texts.len + watched.texts.len > TARGETS_MAX)
		return err_new(ERR_USAGE, "more than %d targets are named; watch fewer",
			       TARGETS_MAX);
	TRY(targets_add(squad, &runners.texts, false));
	for (size_t i = 0; i < squad->members.len; i++)
		squad->members.at[i].implied = implied && str_eq(runners.texts.at[i], "local");
	TRY(targets_add(squad, &watched.texts, true));
	labels_part(squad);
	return NULL;
}

static struct err *stream_add(struct squad *squad, const struct result *result, uint32_t number)
{
	SCOPED(result_close) struct result stream = { 0 };
	SCOPED(origin_deinit) struct origin origin = ORIGIN_INIT;
	result_open_stream(&stream, result, number);
	if (!result_is_live(&stream))
		return NULL;
	TRY(origin_load(&origin, &stream));
	char *label = origin.rank != RANK_NONE
			      ? str_format("rank %u", origin.rank)
			      : str_dup(origin.host ? origin.host : path_base(stream.data_dir));
	member_add(squad, label, origin.role == ROLE_WATCHED)->stream = number;
	return NULL;
}

struct err *squad_from_streams(struct squad *squad, const struct result *result)
{
	struct u32_vec numbers = { 0 };
	struct err *err = NULL;
	result_streams(result, &numbers);
	for (size_t i = 0; i < numbers.len && !err; i++)
		err = stream_add(squad, result, numbers.at[i]);
	VEC_FREE(&numbers);
	return err;
}
