#include "target-agent/sensors.h"

#include <glob.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "sonde/limits.h"
#include "target-agent/hindrance.h"

#define KIND(name) PB__READINGS__KIND__##name

// Each is a folder with a name and a value in it. Other hwmon chips may take long to answer, or
// wake a disk.
static const struct shelf {
	Pb__Readings__Kind kind;
	const char *folders, *name_file, *value_file;
	const char *only; // the names that count, between spaces
} shelves[] = {
	{ KIND(MILLICELSIUS), "/sys/class/thermal/thermal_zone*", "type", "temp" },
	{ KIND(MILLICELSIUS), "/sys/class/hwmon/hwmon*", "name", "temp1_input",
	  " coretemp k10temp zenpower " },
	{ KIND(MICROJOULES), "/sys/class/powercap/intel-rapl:*", "name", "energy_uj" },
};

// The caller frees it.
static char *line_read(const char *folder, const char *name)
{
	SCOPED_FREE char *path = str_format("%s/%s", folder, name);
	struct buf text = { 0 };
	io_read_file(path, &text, 64);
	text.len = strcspn(buf_text(&text), "\n");
	return buf_take_text(&text);
}

static struct sensor *sensor_add(struct sensors *sensors, Pb__Readings__Kind kind, const char *name)
{
	struct sensor sensor = { PB__READINGS__SENSOR__INIT };
	sensor.about.kind = kind;
	sensor.about.name = pb_text(str_dup(name));
	VEC_PUSH(&sensors->all, sensor);
	return &VEC_LAST(&sensors->all);
}

static void shelf_search(struct sensors *sensors, const struct shelf *shelf)
{
	SCOPED(globfree) glob_t folders = { 0 };
	glob(shelf->folders, 0, NULL, &folders);
	for (size_t i = 0; i < folders.gl_pathc && sensors->all.len < SENSORS_MAX; i++) {
		const char *folder = folders.gl_pathv[i];
		SCOPED_FREE char *name = line_read(folder, shelf->name_file);
		SCOPED_FREE char *word = str_format(" %s ", name);
		SCOPED_FREE char *range = line_read(folder, "max_energy_range_uj");
		if (!*name || (shelf->only && !strstr(shelf->only, word)))
			continue;
		struct sensor *sensor = sensor_add(sensors, shelf->kind, name);
		sensor->wraps_at = strtoll(range, NULL, 10);
		VEC_PUSH(&sensor->paths, str_format("%s/%s", folder, shelf->value_file));
	}
}

void sensors_find(struct sensors *sensors, const struct cpu_mask *cpus)
{
	sensors->cpus = *cpus;
	sensor_add(sensors, KIND(BUSY_NS), "");
	sensor_add(sensors, KIND(STEAL_NS), "");
	sensor_add(sensors, KIND(SWITCHES), "");
	struct sensor *clock = sensor_add(sensors, KIND(KILOHERTZ), "");
	CPUS_EACH(cpu, cpus)
		VEC_PUSH(&clock->paths,
			 str_format(FACTS_CPUS "cpu%u/cpufreq/scaling_cur_freq", cpu));
	ARRAY_EACH(shelf, shelves)
		shelf_search(sensors, shelf);
}

void sensors_deinit(struct sensors *sensors)
{
	VEC_EACH(sensor, &sensors->all) {
		free(sensor->about.name.data);
		str_vec_deinit(&sensor->paths);
	}
	VEC_FREE(&sensors->all);
}

static bool files_mean(const struct str_vec *paths, int64_t *mean)
{
	int64_t sum = 0;
	int64_t count = 0;
	for (size_t i = 0; i < paths->len; i++) {
		SCOPED_BUF struct buf text = { 0 };
		char *end = NULL;
		if (!io_read_file(paths->at[i], &text, 15))
			continue;
		sum += strtoll(buf_text(&text), &end, 10);
		count += end != buf_text(&text);
	}
	*mean = count ? sum / count : 0;
	return count;
}

static bool sensor_read(struct sensor *sensor, struct machine_times times, int64_t *value)
{
	Pb__Readings__Kind kind = sensor->about.kind;
	*value = (int64_t)(kind == KIND(BUSY_NS)    ? times.busy_ns
			   : kind == KIND(STEAL_NS) ? times.steal_ns
						    : times.switches);
	if (kind <= KIND(MICROJOULES) && !files_mean(&sensor->paths, value))
		return false;
	if (kind < KIND(MICROJOULES))
		return true;
	int64_t step = sensor->was_read ? *value - sensor->last : 0;
	sensor->grown += step >= 0 ? step : sensor->wraps_at > -step ? step + sensor->wraps_at : 0;
	sensor->last = *value;
	sensor->was_read = true;
	*value = sensor->grown;
	return true;
}

void sensors_report(struct sensors *sensors, struct outbox *outbox)
{
	Pb__Readings__Sensor *abouts[SENSORS_MAX];
	int64_t values[SENSORS_MAX];
	uint32_t unread[SENSORS_MAX];
	Pb__Readings readings = PB__READINGS__INIT;
	Pb__Record record = PB__RECORD__INIT;
	if (!sensors->all.len)
		return;
	struct machine_times times = machine_times_read(&sensors->cpus);
	readings.time_ns = clock_now_ns();
	for (uint32_t i = 0; i < sensors->all.len; i++) {
		abouts[i] = &sensors->all.at[i].about;
		if (!sensor_read(&sensors->all.at[i], times, &values[i]))
			unread[readings.n_unread++] = i;
	}
	readings.sensors = abouts;
	readings.n_sensors = sensors->described ? 0 : sensors->all.len;
	readings.values = values;
	readings.n_values = sensors->all.len;
	readings.unread = unread;
	record.body_case = PB__RECORD__BODY_READINGS;
	record.readings = &readings;
	outbox_add(outbox, &record);
	sensors->described = true;
}
