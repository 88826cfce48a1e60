#include "host/pmu/gpus.h"

#include "host/pmu/cpuinfo.h"
#include "proto/message.h"
#include "sonde/buf.h"

static bool gpu_is(const struct gpu *gpu, const char *slot, const char *node)
{
	return *slot && *gpu->slot ? str_eq(gpu->slot, slot) : str_vec_has(&gpu->nodes, node);
}

size_t gpus_place(struct gpus *gpus, const char *slot, const char *node)
{
	for (size_t i = 0; i < gpus->len; i++)
		if (gpu_is(&gpus->at[i], slot, node) || i + 1 == GPUS_MAX)
			return i;
	struct gpu gpu = { str_dup(*node ? node : slot),
			   str_dup(slot),
			   str_dup(""),
			   str_dup(""),
			   str_dup(""),
			   str_dup("") };
	if (*node)
		str_vec_add(&gpu.nodes, node);
	return VEC_PUSH(gpus, gpu);
}

static char *uevent_field(const char *uevent, const char *name)
{
	char *value = cpuinfo_field(uevent, name);
	return value ? value : str_dup("");
}

static void gpu_fill(struct gpu *gpu, struct facts facts, const char *folder, const char *uevent)
{
	SCOPED_FREE char *vendor = facts_trimmed(facts, "%s/vendor", folder);
	SCOPED_FREE char *device = facts_trimmed(facts, "%s/device", folder);
	SCOPED_FREE char *profiling = facts_trimmed(facts, "%s/profiling", folder);
	str_replace(&gpu->uevent, str_dup(uevent));
	str_replace(&gpu->driver, uevent_field(uevent, "DRIVER"));
	str_replace(&gpu->model, *vendor ? str_format("vendor %s, device %s", vendor, device)
					 : uevent_field(uevent, "OF_COMPATIBLE_0"));
	if (str_eq(profiling, "0"))
		str_replace(&gpu->switch_off, str_format("%s/profiling", folder));
}

// It has connectors, such as card0-VGA-1.
static bool drives_displays(struct facts facts, const char *node)
{
	SCOPED(str_vec_deinit) struct str_vec connectors = { 0 };
	SCOPED_FREE char *prefix = str_format(FACTS_DRM "%s-", node);
	facts_names(facts, prefix, "", &connectors);
	return connectors.len;
}

// `node` is empty for a device that was found on the bus.
static void device_add(struct gpus *gpus, struct facts facts, const char *folder, const char *node)
{
	SCOPED_FREE char *uevent = facts_trimmed(facts, "%s/uevent", folder);
	SCOPED_FREE char *slot =
		*node ? uevent_field(uevent, "PCI_SLOT_NAME") : str_dup(path_base(folder));
	size_t place = 0;
	while (place < gpus->len && !str_eq(gpus->at[place].uevent, uevent))
		place++;
	if (place == gpus->len || *slot || !*uevent)
		place = gpus_place(gpus, slot, node);
	struct gpu *gpu = &gpus->at[place];
	if (!*gpu->uevent)
		gpu_fill(gpu, facts, folder, uevent);
	if (*node && !str_vec_has(&gpu->nodes, node))
		str_vec_add(&gpu->nodes, node);
	// A GPU has a second node to render with. A driver that is not DRM's has none here.
	gpu->computes |= *node ? !drives_displays(facts, node) : !gpu->nodes.len && *gpu->driver;
}

static int name_compare(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

static void class_add(struct gpus *gpus, struct facts facts, const char *class, const char *member)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	SCOPED_FREE char *suffix = str_format("%s/uevent", member);
	facts_names(facts, class, suffix, &names);
	VEC_SORT(&names, name_compare);
	for (size_t i = 0; i < names.len; i++) {
		SCOPED_FREE char *folder = str_format("%s%s%s", class, names.at[i], member);
		if (!str_starts(names.at[i], "controlD"))
			device_add(gpus, facts, folder, *member ? names.at[i] : "");
	}
}

static bool any_computes(const struct gpus *gpus)
{
	for (size_t i = 0; i < gpus->len; i++)
		if (gpus->at[i].computes)
			return true;
	return false;
}

// Where sysfs is hidden, or a vendor's driver shows nothing there.
static void nodes_add(struct gpus *gpus, struct facts facts)
{
	for (size_t i = 0; i < facts.len; i++) {
		SCOPED_FREE char *key = pb_to_text(facts.at[i]->key);
		if (!str_starts(key, "/dev/"))
			continue;
		size_t place = gpus_place(gpus, "", path_base(key));
		gpus->at[place].computes = true;
	}
}

void gpus_init(struct gpus *gpus, struct facts facts)
{
	*gpus = (struct gpus){ 0 };
	class_add(gpus, facts, FACTS_DRM, "/device");
	class_add(gpus, facts, FACTS_ACCEL, "/device");
	class_add(gpus, facts, FACTS_PCI, "");
	if (!any_computes(gpus))
		nodes_add(gpus, facts);
}

void gpus_deinit(struct gpus *gpus)
{
	for (size_t i = 0; i < gpus->len; i++) {
		struct gpu *gpu = &gpus->at[i];
		free(gpu->name);
		free(gpu->slot);
		free(gpu->driver);
		free(gpu->model);
		free(gpu->uevent);
		free(gpu->switch_off);
		str_vec_deinit(&gpu->nodes);
	}
	VEC_FREE(gpus);
}

char *gpu_describe(const struct gpu *gpu)
{
	struct buf text = { 0 };
	buf_put_text(&text, gpu->name);
	if (*gpu->slot && !str_eq(gpu->slot, gpu->name))
		buf_format(&text, " at %s", gpu->slot);
	if (*gpu->model)
		buf_format(&text, ", %s", gpu->model);
	if (*gpu->driver || *gpu->uevent)
		buf_format(&text, ", driver %s", *gpu->driver ? gpu->driver : "none");
	if (*gpu->driver && !gpu->computes)
		buf_put_text(&text, ", display only");
	return buf_take_text(&text);
}

struct err *gpus_require(const struct gpus *gpus, struct facts facts)
{
	SCOPED_FREE char *tool = facts_text(facts, "gpu.nvidia-smi");
	SCOPED_BUF struct buf found = { 0 };
	if (any_computes(gpus) || *tool)
		return NULL;
	for (size_t i = 0; i < MIN(gpus->len, 4); i++) {
		SCOPED_FREE char *text = gpu_describe(&gpus->at[i]);
		buf_format(&found, "%s(%s)", i ? " " : ", and found only ", text);
	}
	return err_new(ERR_FAILED,
		       "the target has no GPU: sonde looked in /sys/class/drm, /sys/class/accel "
		       "and /dev, for PCI devices of the display and accelerator classes, and for "
		       "nvidia-smi%s; load the GPU's driver or pass the device through, or collect "
		       "gpu-offload, which works with any OpenCL device",
		       buf_text(&found));
}
