#include "proto/launchers.h"

// Slurm numbers a batch script's step, and that of `salloc`'s shell, from here up.
#define SLURM_SPECIAL_STEPS 0xfffffff0

enum {
	OWN,
	OPEN_MPI,
	HYDRA,
	PALS,
	FLUX,
	SLURM,
	PMIX,
	PMI,
};

// Those that run inside another come before it.
static const struct launcher launchers[] = {
	[OWN] = { "SONDE_RANK", "SONDE_RANK", "SONDE_SIZE", "SONDE_NODE_SIZE" },
	[OPEN_MPI] = { "Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
		       "OMPI_COMM_WORLD_LOCAL_SIZE",
		       .identity = "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid "
				   "OMPI_MCA_orte_precondition_transports",
		       .daemons = "orted orterun prte mpirun mpiexec" },
	[HYDRA] = { "Hydra", "PMI_RANK PMI_ID", "PMI_SIZE", "MPI_LOCALNRANKS", "MPI_LOCALRANKID",
		    "I_MPI_HYDRA_UUID", "hydra_pmi_proxy" },
	[PALS] = { "PALS", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", .identity = "PALS_APID",
		   .daemons = "palsd" },
	[FLUX] = { "Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE",
		   .identity = "FLUX_JOB_ID FLUX_JOB_ID_PATH", .daemons = "flux-shell" },
	[SLURM] = { "Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS SLURM_NTASKS", NULL,
		    "SLURM_STEP_ID SLURM_STEPID",
		    "SLURM_CLUSTER_NAME SLURM_JOB_ID SLURM_RESTART_COUNT "
		    "SLURM_STEP_ID SLURM_STEPID",
		    "slurmstepd" },
	[PMIX] = { "PMIx", "PMIX_RANK", .identity = "PMIX_NAMESPACE" },
	[PMI] = { "PMI", "PMI_RANK", "PMI_SIZE", .identity = "PMI_JOBID" },
};

// Gives the length of the next word, and advances *rest to its start.
static size_t word_next(const char **rest)
{
	*rest = *rest ? *rest + strspn(*rest, " ") : "";
	return strcspn(*rest, " ");
}

const char *environment_first(char *const *environment, const char *names)
{
	for (size_t len; (len = word_next(&names)); names += len)
		for (char *const *setting = environment; *setting; setting++)
			if (!strncmp(*setting, names, len) && (*setting)[len] == '=' &&
			    (*setting)[len + 1])
				return *setting + len + 1;
	return NULL;
}

static bool number_read(char *const *environment, const char *names, uint32_t *number)
{
	const char *text = environment_first(environment, names);
	if (!text || text[strspn(text, "0123456789")] || strtoull(text, NULL, 10) >= UINT32_MAX)
		return false;
	*number = (uint32_t)strtoull(text, NULL, 10);
	return true;
}

const struct launcher *launcher_of_daemon(const char *title)
{
	ARRAY_EACH(launcher, launchers) {
		const char *names = launcher->daemons;
		for (size_t len; (len = word_next(&names)); names += len)
			if (!strncmp(path_base(title), names, len))
				return launcher;
	}
	return NULL;
}

// A batch script and an interactive shell have a rank's variables too, and no peers.
static bool is_slurm_task(char *const *environment, const char *daemon)
{
	uint32_t step;
	return number_read(environment, launchers[SLURM].needs, &step) &&
	       step < SLURM_SPECIAL_STEPS && !environment_first(environment, "SLURM_PTY_PORT") &&
	       !strstr(daemon, ".batch]") && !strstr(daemon, ".interactive]") &&
	       !strstr(daemon, ".extern]");
}

static bool rank_read(const struct launcher *launcher, char *const *environment, const char *daemon,
		      struct rank *rank)
{
	*rank = (struct rank){ launcher };
	if (!number_read(environment, launcher->rank, &rank->number) ||
	    (launcher->needs && !environment_first(environment, launcher->needs)) ||
	    (launcher == &launchers[SLURM] && !is_slurm_task(environment, daemon)))
		return false;
	if (!number_read(environment, launcher->size, &rank->size) || rank->size <= rank->number)
		rank->size = 0;
	number_read(environment, launcher->node_size, &rank->node_size);
	const char *peers = environment_first(environment, "SLURM_GTIDS");
	for (; launcher == &launchers[SLURM] && peers; peers = strchr(peers + 1, ','))
		rank->node_size++;
	return true;
}

bool rank_find(char *const *environment, const char *daemon, struct rank *rank)
{
	daemon = daemon ? daemon : "";
	const struct launcher *nearest = launcher_of_daemon(daemon);
	if (environment_first(environment, launchers[OWN].rank))
		return rank_read(&launchers[OWN], environment, daemon, rank);
	if (nearest && rank_read(nearest, environment, daemon, rank))
		return true;
	ARRAY_EACH(launcher, launchers) {
		if (rank_read(launcher, environment, daemon, rank))
			return true;
		// Slurm's shells get PMI's variables as well.
		if (launcher == &launchers[SLURM] && environment_first(environment, launcher->rank))
			return false;
	}
	return false;
}
