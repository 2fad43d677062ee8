/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `watch`. */
#include <inttypes.h>

#include "base/units.h"
#include "flow/tracker.h"
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "reader/names.h"

/* Whether a watcher is on, and at how many ports. */
struct reach {
	bool enabled;
	uint32_t ports;
};

static const struct weir_key reach_keys[] = {
	{WEIR_KEY("enabled", BOOL, struct reach, enabled), .preset = "true"},
	{.name = "ports"},
	{0},
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_qps_spec, field)
static const struct weir_key qps_keys[] = {
	{KEY("limit", INTEGER, max_flows), .preset = "1024", .min = 1, .max = 1 << 16},
	{KEY("verify_icrc", BOOL, verify_icrc), .preset = "true"},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_recorder_spec, field)
static const struct weir_key recorder_keys[] = {
	{.name = "triggers"},
	{.name = "folder"},
	{KEY("before", INTEGER, before_frames), .preset = "1024", .min = 1, .max = 1 << 20},
	{KEY("after", INTEGER, after_frames), .preset = "256", .max = 1 << 20},
	{KEY("snap", SIZE, snap_bytes), .preset = "128", .min = WEIR_ETHER_BYTES,
	 .max = WEIR_MAX_FRAME_BYTES},
	{KEY("within", TIME, within_ps), .preset = "100ms", .max = WEIR_MAX_TIME_PS},
	{KEY("holdoff", TIME, holdoff_ps), .preset = "1s", .max = WEIR_MAX_TIME_PS},
	{KEY("files", INTEGER, max_files), .preset = "16", .min = 1, .max = 10000},
	{0},
};
#undef KEY

/* In the order of the bits of enum weir_recorder_trigger. */
static const struct weir_key trigger_key = {
	.type = WEIR_KEY_CHOICE,
	.choices = WEIR_CHOICES("drop", "nak", "storm"),
};

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_sflow_spec, field)
static const struct weir_key sflow_keys[] = {
	{.name = "collector"},
	{.name = "agent"},
	{KEY("udp_port", INTEGER, udp_port), .preset = "6343", .min = 1, .max = UINT16_MAX},
	{KEY("sample", INTEGER, one_in), .preset = "4096", .max = 1 << 30},
	{KEY("snap", SIZE, snap_bytes), .preset = "128", .min = WEIR_ETHER_BYTES,
	 .max = WEIR_MAX_SAMPLED_BYTES},
	{KEY("interval", TIME, interval_ps), .preset = "20s", .max = WEIR_MAX_TIME_PS},
	{KEY("direction", CHOICE, direction), .preset = "rx",
	 .choices = WEIR_CHOICES("rx", "tx", "both")},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_microburst_spec, field)
static const struct weir_key microburst_keys[] = {
	{KEY("threshold", SIZE, threshold_bytes), .preset = "256KiB", .min = 1,
	 .max = WEIR_MAX_BUFFER_BYTES},
	{KEY("clear", SIZE, clear_bytes), .preset = "auto", .max = WEIR_MAX_BUFFER_BYTES,
	 .word = "auto"},
	{0},
};
#undef KEY

static const struct weir_key no_keys[] = {{0}};

const struct weir_key weir_watch_keys[] = {
	{.name = "qps", .tables = WEIR_TABLES(reach_keys, qps_keys)},
	{.name = "recorder", .tables = WEIR_TABLES(reach_keys, recorder_keys)},
	{.name = "sflow", .tables = WEIR_TABLES(reach_keys, sflow_keys)},
	{.name = "microbursts", .tables = WEIR_TABLES(reach_keys, microburst_keys)},
	{.name = "depths", .tables = WEIR_TABLES(reach_keys)},
	{0},
};

static void watch_ports(struct weir_lab *lab, uint32_t first, uint32_t count,
			enum weir_watcher watcher, struct reach *reach)
{
	for (uint32_t i = first; reach->enabled && i < first + count; i++) {
		reach->ports += (lab->ports[i].watched & watcher) == 0;
		lab->ports[i].watched |= watcher;
	}
}

/* `item` names a port, or a node and so all of its ports. */
static int watch_named(const struct weir_lab_reader *reader, const struct weir_setting *item,
		       enum weir_watcher watcher, struct reach *reach)
{
	struct weir_lab *lab = reader->lab;
	const int node = weir_lab_find_node(lab, item->text, NULL);
	uint32_t first = node >= 0 ? lab->nodes[node].first_port : 0;

	if (node < 0 && weir_lab_find_port(lab, item->text, &first, reader->err) != 0)
		return weir_setting_locate(item, reader->err);
	if ((watcher & (WEIR_WATCH_MICROBURSTS | WEIR_WATCH_DEPTHS)) != 0 &&
	    lab->nodes[lab->ports[first].node].kind == WEIR_NODE_HOST)
		return WEIR_REFUSE(item, reader->err, "%s is a host, and only a switch has queues",
				   item->text);
	watch_ports(lab, first, node >= 0 ? lab->nodes[node].port_count : 1, watcher, reach);
	return 0;
}

/* Reads what the groups have in common, and the keys of one into `target`. Accepts NULL. */
static int read_group(const struct weir_lab_reader *reader, const struct weir_setting *group,
		      enum weir_watcher watcher, const struct weir_key *keys, void *target,
		      struct reach *reach)
{
	const struct weir_setting *ports = weir_setting_find(group, "ports");
	struct weir_lab *lab = reader->lab;

	*reach = (struct reach){.enabled = group != NULL};
	weir_keys_preset(keys, target);

	int rc = weir_keys_check(group, WEIR_TABLES(reach_keys, keys), reader->err);

	rc = rc ?: weir_keys_read(group, reach_keys, reach, reader->err);
	rc = rc ?: weir_keys_read(group, keys, target, reader->err);
	rc = rc ?: weir_setting_need_values(ports, reader->err);
	WEIR_FOR_EACH_SETTING(item, ports)
		rc = rc ?: watch_named(reader, item, watcher, reach);
	for (uint32_t i = 0; ports == NULL && i < lab->node_count; i++) {
		if (lab->nodes[i].kind == WEIR_NODE_SWITCH)
			watch_ports(lab, lab->nodes[i].first_port, lab->nodes[i].port_count,
				    watcher, reach);
	}
	if (rc == 0 && reach->enabled && reach->ports == 0)
		return WEIR_REFUSE(ports ?: group, reader->err,
				   "there is no port to watch; name some in ports");
	return rc;
}

static int check_memory(const struct weir_lab_reader *reader, const struct weir_setting *group,
			uint64_t bytes, const char *keys)
{
	char text[WEIR_QUANTITY_BYTES];

	if (bytes <= reader->lab->tester.memory_bytes)
		return 0;
	return WEIR_REFUSE(
		group, reader->err,
		"this needs %s of memory; name fewer ports, lower %s, or raise tester.memory",
		weir_format_size((double)bytes, text), keys);
}

static int read_qps(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	struct weir_qps_spec *spec = &reader->lab->watch.qps;
	struct reach reach;

	return read_group(reader, group, WEIR_WATCH_QPS, qps_keys, spec, &reach)
		       ?: check_memory(reader, group,
				       WEIR_AGING_FLOW_BYTES * spec->max_flows * reach.ports,
				       "limit");
}

static int read_triggers(const struct weir_setting *triggers, struct weir_recorder_spec *spec,
			 struct weir_error *err)
{
	spec->triggers = WEIR_RECORD_ON_DROP | WEIR_RECORD_ON_NAK | WEIR_RECORD_ON_STORM;
	if (weir_value_mask(triggers, trigger_key, &spec->triggers, err) < 0)
		return -EINVAL;
	return spec->triggers != 0 ? 0 : WEIR_REFUSE(triggers, err, "a recorder needs a trigger");
}

static int read_recorder(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	const struct weir_setting *folder = weir_setting_find(group, "folder");
	struct weir_recorder_spec *spec = &reader->lab->watch.recorder;
	struct reach reach;
	int rc = read_group(reader, group, WEIR_WATCH_RECORDER, recorder_keys, spec, &reach);

	rc = rc ?: read_triggers(weir_setting_find(group, "triggers"), spec, reader->err);
	if (rc != 0)
		return rc;
	if (folder != NULL && (folder->text == NULL || folder->text[0] == '\0' ||
			       strlen(folder->text) >= sizeof(spec->folder)))
		return weir_setting_reject(folder, reader->err, "the path of a folder");
	snprintf(spec->folder, sizeof(spec->folder), "%s", folder != NULL ? folder->text : ".");
	return check_memory(reader, group,
			    WEIR_RECORDINGS * weir_recording_bytes(spec) * reach.ports,
			    "before, after or snap");
}

static int read_ip(const struct weir_setting *setting, struct weir_ip *ip, struct weir_error *err)
{
	if (setting == NULL || (setting->text != NULL && weir_ip_parse(setting->text, ip)))
		return 0;
	return weir_setting_reject(setting, err, "an IPv4 or IPv6 address, without a port");
}

static int read_sflow(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	struct weir_sflow_spec *spec = &reader->lab->watch.sflow;
	struct reach reach;
	int rc = read_group(reader, group, WEIR_WATCH_SFLOW, sflow_keys, spec, &reach);

	rc = rc ?: read_ip(weir_setting_find(group, "collector"), &spec->collector, reader->err);
	rc = rc ?: read_ip(weir_setting_find(group, "agent"), &spec->agent, reader->err);
	if (rc == 0 && reach.enabled && spec->collector.version == 0)
		return WEIR_REFUSE(group, reader->err, "the key \"collector\" is missing");
	return rc;
}

static int read_microbursts(const struct weir_lab_reader *reader, const struct weir_setting *group)
{
	struct weir_microburst_spec *spec = &reader->lab->watch.microbursts;
	struct reach reach;
	int rc = read_group(reader, group, WEIR_WATCH_MICROBURSTS, microburst_keys, spec, &reach);

	if (spec->clear_bytes == WEIR_AUTO)
		spec->clear_bytes = spec->threshold_bytes / 2;
	if (rc != 0 || spec->clear_bytes < spec->threshold_bytes)
		return rc;
	return weir_setting_reject(weir_setting_find(group, "clear"), reader->err,
				   "less than the threshold, %" PRIu64 " B", spec->threshold_bytes);
}

int weir_read_watch(const struct weir_lab_reader *reader)
{
	const struct weir_setting *watch = weir_setting_find(reader->root, "watch");
	struct reach reach;
	int rc = weir_keys_check(watch, WEIR_TABLES(weir_watch_keys), reader->err);

	rc = rc ?: read_qps(reader, weir_setting_find(watch, "qps"));
	rc = rc ?: read_recorder(reader, weir_setting_find(watch, "recorder"));
	rc = rc ?: read_sflow(reader, weir_setting_find(watch, "sflow"));
	rc = rc ?: read_microbursts(reader, weir_setting_find(watch, "microbursts"));
	return rc
		       ?: read_group(reader, weir_setting_find(watch, "depths"), WEIR_WATCH_DEPTHS,
				     no_keys, NULL, &reach);
}
