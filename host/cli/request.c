#include "host/cli/request.h"

#include "sonde/clock.h"

#define DEFAULT_PATIENCE_NS (60 * NS_PER_S)
#define DEFAULT_LINGER_NS (3600 * NS_PER_S)
#define MEGABYTES_MAX 1e9

static struct err *pid_read(const struct arguments *arguments, struct launch *launch)
{
	size_t pid = 0;
	TRY(argument_count(arguments, OPT_TARGET_PID, &pid));
	if (pid > INT32_MAX)
		return err_new(ERR_USAGE, "-target-pid cannot be %s; give a number that 'ps' shows",
			       argument(arguments, OPT_TARGET_PID));
	launch->pid = (uint32_t)pid;
	return NULL;
}

static struct err *cpus_check(const char *list)
{
	struct u32_vec cpus = { 0 };
	bool sound = !list || (cpu_list_parse(list, &cpus) && cpus.len);
	VEC_FREE(&cpus);
	return sound ? NULL
		     : err_new(ERR_USAGE, "-cpu-mask cannot be '%s'; list the CPUs, as in 0-3,8",
			       list);
}

static struct err *subject_read(const struct arguments *arguments, struct launch *launch)
{
	static const enum option for_programs[] = { OPT_UPLOAD, OPT_APP_WORKING_DIR, OPT_ENV,
						    OPT_KILL_AFTER };
	TRY(pid_read(arguments, launch));
	TRY(cpus_check(launch->cpus));
	int given = (launch->argv->len > 0) + (launch->pid > 0) + (launch->process_name != NULL);
	if (given > 1)
		return err_new(ERR_USAGE, "a program, -target-pid and -target-process exclude each "
					  "other; give one");
	if (given && launch->cpus)
		return err_new(ERR_USAGE,
			       "-cpu-mask is for sampling the whole system; leave it out, and a "
			       "process is sampled on whichever CPUs it uses");
	if (!given && launch->no_children)
		return err_new(ERR_USAGE, "-no-follow-child needs a process; give a program, "
					  "-target-pid or -target-process");
	ARRAY_EACH(option, for_programs)
		if (!launch->argv->len && argument(arguments, *option))
			return err_new(ERR_USAGE,
				       "-%s is for a program that sonde launches; put one last, as "
				       "in 'sonde collect %s -- ./app'",
				       option_table[*option].name, arguments->subject);
	VEC_EACH(setting, launch->environment)
		if (!strchr(*setting, '=') || **setting == '=')
			return err_new(ERR_USAGE, "-env cannot be '%s'; write -env NAME=VALUE",
				       *setting);
	return NULL;
}

// VTune's command lines write 0 for "none".
static struct err *seconds_or_none(const struct arguments *arguments, enum option option,
				   uint64_t *ns)
{
	const char *text = argument(arguments, option);
	if (!text || !str_eq(text, "0"))
		return argument_seconds(arguments, option, ns);
	*ns = 0;
	return NULL;
}

struct err *kill_after_read(const struct arguments *arguments, uint64_t *ns)
{
	TRY(seconds_or_none(arguments, OPT_KILL_AFTER, ns));
	const char *text = argument(arguments, OPT_KILL_AFTER);
	*ns += text && str_eq(text, "0"); // at once, where 0 would be never
	return NULL;
}

static struct err *data_limit_read(const struct arguments *arguments, uint64_t *bytes)
{
	const char *text = argument(arguments, OPT_DATA_LIMIT);
	char *end = "";
	double megabytes = text ? strtod(text, &end) : 0;
	if (*end || !(megabytes == 0 || (megabytes >= 0.001 && megabytes <= MEGABYTES_MAX)))
		return err_new(
			ERR_USAGE,
			"-data-limit cannot be '%s'; give megabytes, from 0.001 up, or 0 for "
			"no limit",
			text);
	*bytes = (uint64_t)(megabytes * 1e6);
	return NULL;
}

static struct err *timing_read(const struct arguments *arguments, struct launch *launch,
			       struct ticket *ticket)
{
	static const enum option bounded[] = { OPT_RECONNECT_TIMEOUT, OPT_LINGER };
	ticket->patience_ns = DEFAULT_PATIENCE_NS;
	launch->linger_ns = DEFAULT_LINGER_NS;
	ticket->detached = argument(arguments, OPT_DETACH);
	launch->awaits_first = ticket->detached && !argument(arguments, OPT_LINGER);
	TRY(argument_seconds(arguments, OPT_DURATION, &launch->duration_ns));
	TRY(seconds_or_none(arguments, OPT_RESUME_AFTER, &launch->resume_after_ns));
	TRY(seconds_or_none(arguments, OPT_RING_BUFFER, &launch->ring_buffer_ns));
	TRY(seconds_or_none(arguments, OPT_RECONNECT_TIMEOUT, &ticket->patience_ns));
	TRY(seconds_or_none(arguments, OPT_LINGER, &launch->linger_ns));
	TRY(kill_after_read(arguments, &launch->kill_after_ns));
	TRY(data_limit_read(arguments, &launch->data_limit_bytes));
	launch->paused = argument(arguments, OPT_START_PAUSED) || launch->resume_after_ns;
	ARRAY_EACH(option, bounded)
		if (argument(arguments, *option) &&
		    str_eq(argument(arguments, *option), "unlimited"))
			return err_new(
				ERR_USAGE,
				"-%s must have an end; give a number of seconds, or use -detach",
				option_table[*option].name);
	if (launch->duration_ns && launch->resume_after_ns >= launch->duration_ns)
		return err_new(ERR_USAGE,
			       "-duration counts from the start, so it would be over before "
			       "-resume-after; make it longer");
	// A ring buffer never reaches its data limit.
	if (ticket->detached && !launch->duration_ns &&
	    (!launch->data_limit_bytes || launch->ring_buffer_ns))
		return err_new(ERR_USAGE, "with -detach, nothing would end the collection; add %s",
			       launch->ring_buffer_ns ? "-duration" : "-duration or -data-limit");
	return NULL;
}

struct err *launch_read(const struct arguments *arguments, struct launch *launch,
			struct ticket *ticket)
{
	*launch = (struct launch){
		.argv = &arguments->program,
		.environment = &arguments->values[OPT_ENV],
		.working_dir = argument(arguments, OPT_APP_WORKING_DIR),
		.spool_dir = argument(arguments, OPT_TARGET_TMP_DIR),
		.upload = argument(arguments, OPT_UPLOAD),
		.process_name = argument(arguments, OPT_TARGET_PROCESS),
		.cpus = argument(arguments, OPT_CPU_MASK),
		.no_children = argument(arguments, OPT_NO_FOLLOW_CHILD),
		.process_group = getpgrp(),
	};
	if (launch->cpus && str_eq(launch->cpus, "all"))
		launch->cpus = NULL;
	TRY(subject_read(arguments, launch));
	TRY(timing_read(arguments, launch, ticket));
	return launch_check(launch);
}

static void override(char **slot, const char *given)
{
	if (given && *given)
		str_replace(slot, str_dup(given));
}

void route_read(const struct arguments *arguments, struct route *route)
{
	if (!route->target_text)
		override(&route->ssh_config, getenv("SONDE_SSH_CONFIG"));
	override(&route->target_text, argument(arguments, OPT_TARGET_SYSTEM));
	override(&route->ssh_config, argument(arguments, OPT_SSH_CONFIG));
	override(&route->install_dir, argument(arguments, OPT_TARGET_INSTALL_DIR));
	override(&route->agent_path, argument(arguments, OPT_AGENT));
	route->sudo = argument(arguments, OPT_SUDO);
	VEC_EACH(identity, &arguments->values[OPT_IDENTITY])
		str_vec_add(&route->identities, *identity);
}

struct err *route_choose(const struct arguments *arguments, struct route *route,
			 struct connection_options *way)
{
	route_read(arguments, route);
	if (!route->target_text)
		route->target_text = str_dup("local");
	return route_options(route, way);
}

struct err *ticket_read(const struct arguments *arguments, const struct result *result,
			struct ticket *ticket)
{
	TRY(ticket_load(ticket, result));
	route_read(arguments, &ticket->route);
	ticket->route.sudo = false;
	if (!ticket->route.target_text)
		return err_new(ERR_FAILED,
			       "%s is a copy, so the target that it names is not trusted; name the "
			       "target with -target-system",
			       result->dir);
	return NULL;
}
