#include "host/session/ticket.h"

#include <sys/random.h>
#include <sys/stat.h>

#include "host/base/text.h"

static char *dup_or_null(const char *text)
{
	return text && *text ? str_dup(text) : NULL;
}

void route_copy(struct route *to, const struct route *from)
{
	*to = (struct route){ dup_or_null(from->target_text), dup_or_null(from->ssh_config),
			      dup_or_null(from->install_dir), dup_or_null(from->agent_path) };
	VEC_EACH(identity, &from->identities)
		str_vec_add(&to->identities, *identity);
}

void route_deinit(struct route *route)
{
	free(route->target_text);
	free(route->ssh_config);
	free(route->install_dir);
	free(route->agent_path);
	str_vec_deinit(&route->identities);
	target_deinit(&route->target);
	*route = (struct route){ 0 };
}

struct err *route_options(struct route *route, struct connection_options *options)
{
	*options = (struct connection_options){ &route->target,
						{ route->ssh_config, &route->identities },
						route->install_dir,
						route->agent_path,
						route->sudo };
	target_deinit(&route->target);
	return target_parse(&route->target, route->target_text);
}

static struct err *random_fill(void *bytes, size_t len)
{
	return getrandom(bytes, len, 0) == (ssize_t)len ? NULL : err_os(errno, "get random bytes");
}

struct err *ticket_issue(struct ticket *ticket)
{
	uint8_t bytes[sizeof(ticket->name) / 2 + sizeof(ticket->token) / 2];
	TRY(random_fill(bytes, sizeof(bytes)));
	SCOPED_FREE char *hex = text_hex(bytes, sizeof(bytes));
	memcpy(ticket->name, hex, sizeof(ticket->name) - 1);
	memcpy(ticket->token, hex + sizeof(ticket->name) - 1, sizeof(ticket->token) - 1);
	return random_fill(&ticket->controller, sizeof(ticket->controller));
}

void ticket_deinit(struct ticket *ticket)
{
	route_deinit(&ticket->route);
}

// A copy of the result has another inode, which its maker cannot foresee. They could foresee that
// of a file that a link leads to, so a link has none, which is 0.
static json_int_t result_identity(const struct result *result)
{
	struct stat status;
	return lstat(result->stream_path, &status) == 0 && S_ISREG(status.st_mode)
		       ? (json_int_t)(status.st_ino & INT64_MAX)
		       : 0;
}

// The ticket may be used from another folder.
static json_t *path_json(const char *path)
{
	SCOPED_FREE char *absolute = path ? realpath(path, NULL) : NULL;
	return json_text(absolute ? absolute : path ? path : "");
}

struct err *ticket_save(const struct ticket *ticket, const struct result *result)
{
	const struct route *route = &ticket->route;
	json_t *identities = json_array();
	VEC_EACH(identity, &route->identities)
		json_array_append_new(identities, path_json(*identity));
	SCOPED_JSON json_t *out = json_pack(
		"{s:s, s:s, s:I, s:b, s:I, s:o, s:o, s:o, s:o, s:o}", "name", ticket->name, "token",
		ticket->token, "patience_ns", (json_int_t)ticket->patience_ns, "detached",
		ticket->detached, "inode", result_identity(result), "target",
		json_text(route->target_text), "ssh_config", path_json(route->ssh_config), "agent",
		path_json(route->agent_path), "install_dir",
		json_text(route->install_dir ? route->install_dir : ""), "identities", identities);
	return json_write(result->ticket_path, out);
}

struct err *ticket_load(struct ticket *ticket, const struct result *result)
{
	SCOPED_JSON json_t *in = NULL;
	struct stat status;
	if (stat(result->ticket_path, &status) == 0 && status.st_uid != geteuid())
		return err_new(
			ERR_FAILED,
			"the collection in %s belongs to user %u; only that user can control it",
			result->dir, (unsigned)status.st_uid);
	TRY(json_read_object(result->ticket_path, &in));
	snprintf(ticket->name, sizeof(ticket->name), "%s", json_get_text(in, "name"));
	snprintf(ticket->token, sizeof(ticket->token), "%s", json_get_text(in, "token"));
	ticket->patience_ns = json_get_count(in, "patience_ns");
	ticket->detached = json_is_true(json_object_get(in, "detached"));
	uint64_t inode = json_get_count(in, "inode");
	if (inode && inode == (uint64_t)result_identity(result)) {
		size_t i;
		json_t *identity;
		ticket->route = (struct route){ dup_or_null(json_get_text(in, "target")),
						dup_or_null(json_get_text(in, "ssh_config")),
						dup_or_null(json_get_text(in, "install_dir")),
						dup_or_null(json_get_text(in, "agent")) };
		json_array_foreach(json_object_get(in, "identities"), i, identity)
			if (json_is_string(identity))
				str_vec_add(&ticket->route.identities, json_string_value(identity));
	}
	return random_fill(&ticket->controller, sizeof(ticket->controller));
}

Pb__Ticket ticket_message(const struct ticket *ticket)
{
	Pb__Ticket message = PB__TICKET__INIT;
	message.name = pb_text(ticket->name);
	message.token = pb_text(ticket->token);
	message.controller = ticket->controller;
	return message;
}

struct err *ticket_refused(const char *target, Pb__Refusal__Cause cause)
{
	switch (cause) {
	case PB__REFUSAL__CAUSE__GONE:
		return err_new(
			ERR_FAILED,
			"the agent on %s is gone: it was killed, the machine restarted, or no "
			"controller came within -linger of the end; collect again for the rest",
			target);
	case PB__REFUSAL__CAUSE__REPLACED:
		return err_new(
			ERR_FAILED,
			"another controller has taken over the collection on %s; its copy of "
			"the result gets the rest",
			target);
	case PB__REFUSAL__CAUSE__BEHIND:
		return err_new(
			ERR_FAILED,
			"the raw data here does not end where the agent on %s can go on; "
			"reconnect from the newest copy of the result, or end the collection "
			"with 'sonde command cancel'",
			target);
	default:
		return err_new(
			ERR_FAILED,
			"the agent on %s does not accept this result's ticket; use the result "
			"that the collection was started with",
			target);
	}
}
