/* SPDX-License-Identifier: BSD-3-Clause */
/* The watchers' part of a result, for two stretches of a live run whose traffic goes on. */
#include "support/unit.h"

#include "base/wall_clock.h"
#include "live/live.h"
#include "live/snapshot.h"
#include "live/watchers.h"
#include "reader/loader.h"
#include "runtime/runtime.h"
#include <netinet/in.h>

#define PATIENCE_S 120
/* The least that a stretch lasts. */
#define FRAMES 2000

/* The recorder would wait for ever for its frames after the trigger, and ignore any other. */
static const char lab_format[] =
	"format = 1; fabric = { topology = \"star\"; hosts = 2; };"
	"classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };"
	"defaults = { buffer = { size = \"2MiB\"; }; };"
	"tester = { ring_slots = 64; memory = \"256MiB\"; };"
	"exact = { fifth = { port = \"s0.p1\"; frame = 5; action = \"drop\"; }; };"
	"watch = { qps = { ports = \"s0.p0\"; };"
	"          sflow = { ports = \"s0.p0\"; collector = \"127.0.0.1\"; udp_port = %u;"
	"                    sample = 1; direction = \"both\"; };"
	"          recorder = { ports = \"s0.p1\"; triggers = \"drop\"; folder = \"%s\"; snap = 16;"
	"                       after = 1000000; within = \"1h\"; holdoff = \"1h\"; files = 1; }; "
	"};";
static const char profile[] =
	"format = 1; transport = { timeout = \"1h\"; };"
	"jobs = { j = { pattern = \"incast\"; from = \"h1\"; to = \"h0\"; size = \"100GB\"; }; };";

struct stretch {
	json_t *result;
	uint64_t fired_frames;
	uint64_t port_frames; /* that had crossed s0.p0 since the run began, a little later */
};

struct reader {
	volatile sig_atomic_t stop;
	double deadline_s;
	bool is_ending; /* it waits for the recordings of a stretch */
	unsigned int count;
	struct stretch stretches[2];
};

static const json_t *part(json_t *result, const char *port, const char *watcher)
{
	json_t *found = NULL;

	json_unpack(result, "{s{s{s{s{so}}}}}", "nodes", "s0", "ports", port, watcher, &found);
	return found;
}

static json_int_t count(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static struct stretch look(struct weir_live *live)
{
	const struct weir_snapshot_source source = weir_network_source(&live->network, true);
	struct stretch stretch = {
		.result = json_pack("{s{s{s{s{} s{}}}}}", "nodes", "s0", "ports", "p0", "p1")};
	struct weir_snapshot snapshot;

	assert_true(weir_live_annotate(live, stretch.result));
	weir_snapshot_init(&snapshot, &source);
	weir_live_snapshot(live, &snapshot, 0, live->spec->lab.port_count, false);
	stretch.fired_frames = snapshot.fired_frames[0];
	stretch.port_frames =
		snapshot.ports[0].counters.rx_frames + snapshot.ports[0].counters.tx_frames;
	weir_snapshot_free(&snapshot);
	return stretch;
}

static void read_watchers(void *context, struct weir_runtime *runtime)
{
	struct reader *reader = context;
	struct weir_live *live = &runtime->live;

	if (reader->stop)
		return;

	const bool has_ended = reader->is_ending && weir_live_recordings_are_saved(live);
	const struct stretch now = look(live);

	if (has_ended) {
		reader->stretches[reader->count++] = now;
		reader->is_ending = false;
		if (reader->count == 1)
			weir_live_restart_watchers(live);
	} else {
		if (!reader->is_ending && now.fired_frames > 0 &&
		    count(part(now.result, "p0", "qps"), "frames") >= FRAMES) {
			weir_live_finish_recordings(live);
			reader->is_ending = true;
		}
		json_decref(now.result);
	}
	reader->stop = reader->count == 2 || weir_wall_s() > reader->deadline_s;
}

/* A socket on loopback for the sFlow datagrams, which nobody reads. */
static int open_collector(unsigned int *port)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t length = sizeof(address);
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);

	assert_int_equal(bind(fd, (struct sockaddr *)&address, length), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &length), 0);
	*port = ntohs(address.sin_port);
	return fd;
}

static void check_stretch(const struct stretch *stretch, uint64_t frames_before, const char *file)
{
	const json_t *qps = part(stretch->result, "p0", "qps");
	const json_t *recorder = part(stretch->result, "p1", "recorder");
	const json_t *sflow = json_object_get(stretch->result, "sflow");
	const json_t *files = json_object_get(recorder, "files");
	const uint64_t frames = stretch->port_frames - frames_before;

	assert_int_equal(stretch->fired_frames, 1);
	assert_in_range(count(qps, "frames"), FRAMES, frames);
	assert_int_equal(json_array_size(json_object_get(qps, "flows")), 2);
	assert_int_equal(count(qps, "psn_gaps"), 1);
	assert_in_range(count(sflow, "flow_samples") + count(sflow, "dropped_samples"), 1, frames);
	assert_int_equal(count(recorder, "triggers"), 1);
	assert_int_equal(count(recorder, "missed_triggers"), 0);
	assert_int_equal(json_array_size(files), 1);
	assert_string_equal(strrchr(json_string_value(json_array_get(files, 0)), '/'), file);
	assert_int_equal(unlink(json_string_value(json_array_get(files, 0))), 0);
}

static void each_stretch_reports_only_what_happened_in_it(void **state UNUSED)
{
	char folder[] = "/tmp/weir-test-XXXXXX", lab[sizeof(lab_format) + sizeof(folder) + 8];
	const struct weir_spec_source source = {.lab_text = lab, .profile_text = profile};
	struct reader reader = {.deadline_s = weir_wall_s() + PATIENCE_S};
	const struct weir_run_options options = {
		.is_live = true,
		.duration_ps = WEIR_NEVER,
		.stop = &reader.stop,
		.observer = {.supervised = read_watchers, .context = &reader},
		.scope = WEIR_SCOPE_ALL,
		.slowdown = 100,
	};
	unsigned int udp_port;
	const int collector = open_collector(&udp_port);
	struct weir_spec spec;
	struct weir_error err;
	json_t *result;

	assert_non_null(mkdtemp(folder));
	snprintf(lab, sizeof(lab), lab_format, udp_port, folder);
	if (weir_spec_load(&spec, &source, &err) != 0 ||
	    weir_runtime_run(&spec, &options, &result, &err) != 0) {
		fail_msg("%s", err.text);
		return;
	}
	assert_int_equal(reader.count, 2);
	check_stretch(&reader.stretches[0], 0, "/s0.p1-1.pcap");
	check_stretch(&reader.stretches[1], reader.stretches[0].port_frames, "/s0.p1-2.pcap");
	assert_int_equal(rmdir(folder), 0);
	json_decref(reader.stretches[0].result);
	json_decref(reader.stretches[1].result);
	json_decref(result);
	weir_spec_free(&spec);
	close(collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_stretch_reports_only_what_happened_in_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
