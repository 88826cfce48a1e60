// The facts about GPUs and other accelerators. They are found by class, so that a card without a
// driver, or of next year, is found too.
#include <glob.h>

#include "proto/facts.h"
#include "sonde/io.h"
#include "target-agent/survey.h"

#define PCI_CLASS_DISPLAY 0x03
#define PCI_CLASS_ACCELERATOR 0x12
// Where drivers put their tools, which a login without a shell may not have in its PATH.
#define USUAL_PATH "/usr/bin:/usr/local/nvidia/bin:/usr/lib/wsl/lib"

// Only that they exist: reading one may wake a sleeping device.
static const char *const entries[] = {
	(FACTS_DRM "card*-*"),
	(FACTS_DRM "card*/gt_act_freq_mhz"),
	(FACTS_DRM "card*/device/*_busy_percent"),
	(FACTS_DRM "card*/device/mem_info_vram_used"),
	(FACTS_DRM "card*/device/hwmon/hwmon*/[fp]*1_[ai]*"),
	(FACTS_DRM "card*/device/devfreq/*/cur_freq"),
	(FACTS_DRM "card*/device/tile*/gt*/freq0/act_freq"),
	(FACTS_DRM "card*/device/tile*/gt*/engines/*"),
	"/dev/dri/renderD*",
	"/dev/accel/accel*",
	"/dev/nvidia[0-9]*",
	"/dev/nvhost-gpu",
	"/dev/mali[0-9]",
	"/dev/kgsl-3d0",
	"/dev/dxg",
	(FACTS_OPENCL "*.icd"),
};

static void add_device(struct survey *survey, const char *folder)
{
	static const char *const names[] = { "uevent", "vendor", "device", "profiling" };
	ARRAY_EACH(name, names) {
		SCOPED_FREE char *path = str_format("%s/%s", folder, *name);
		survey_add_file(survey, path);
	}
}

static void add_nodes(struct survey *survey, const char *pattern)
{
	SCOPED(globfree) glob_t folders = { 0 };
	glob(pattern, 0, NULL, &folders);
	for (size_t i = 0; i < folders.gl_pathc; i++)
		if (!strchr(folders.gl_pathv[i], '-')) // which would make it a card's connector
			add_device(survey, folders.gl_pathv[i]);
}

static void add_pci_devices(struct survey *survey)
{
	SCOPED(globfree) glob_t classes = { 0 };
	glob(FACTS_PCI "*/class", 0, NULL, &classes);
	for (size_t i = 0; i < classes.gl_pathc; i++) {
		SCOPED_BUF struct buf text = { 0 };
		SCOPED_FREE char *folder = path_dir(classes.gl_pathv[i]);
		io_read_file(classes.gl_pathv[i], &text, 32);
		unsigned long class = strtoul(buf_text(&text), NULL, 16) >> 16;
		if (class == PCI_CLASS_DISPLAY || class == PCI_CLASS_ACCELERATOR)
			add_device(survey, folder);
	}
}

static void add_nvidia_smi(struct survey *survey)
{
	const char *path = getenv("PATH");
	SCOPED_FREE char *folders = str_format("%s:" USUAL_PATH, path ? path : "");
	for (char *rest = folders; rest;) {
		const char *folder = strsep(&rest, ":");
		SCOPED_FREE char *program = str_format("%s/nvidia-smi", folder);
		if (*folder == '/' && access(program, X_OK) == 0) {
			survey_add(survey, "gpu.nvidia-smi", program);
			return;
		}
	}
}

void survey_gpus(struct survey *survey, bool with_pmus)
{
	add_nodes(survey, FACTS_DRM "*/device");
	add_nodes(survey, FACTS_ACCEL "*/device");
	add_pci_devices(survey);
	ARRAY_EACH(entry, entries) {
		SCOPED(globfree) glob_t paths = { 0 };
		glob(*entry, 0, NULL, &paths);
		for (size_t i = 0; i < paths.gl_pathc; i++)
			survey_add(survey, paths.gl_pathv[i], "exists");
	}
	add_nvidia_smi(survey);
	if (with_pmus) {
		survey_pmus_named(survey, FACTS_PMUS "i915*");
		survey_pmus_named(survey, FACTS_PMUS "xe_*");
	}
}
