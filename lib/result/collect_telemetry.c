/* SPDX-License-Identifier: BSD-3-Clause */
/* A job's `telemetry`: where its frames spent their latency, by the switches' own records. */
#include <inttypes.h>

#include "result/collector.h"
#include "spec/telemetry.h"

static double seconds_of(uint64_t ns)
{
	return (double)ns * weir_seconds(WEIR_NS);
}

static void put_hop(json_t *hop, const struct weir_hop_sums *sums, double latency_s)
{
	weir_put_count(hop, "frames", sums->frames);
	weir_put_real(hop, "latency_share", seconds_of(sums->transit_ns) / latency_s);
	weir_put_real(hop, "mean_transit_s", seconds_of(sums->transit_ns) / (double)sums->frames);
	weir_put_real(hop, "max_transit_s", seconds_of(sums->longest_transit_ns));
	weir_put_count(hop, "mean_queue_bytes", sums->queue_bytes / sums->frames);
	weir_put_count(hop, "peak_queue_bytes", sums->peak_queue_bytes);
}

/* Adds each port that the job's frames left by. Returns their time in all of those switches. */
static double put_hops(const struct weir_collector *c, json_t *hops, uint32_t job, double latency_s)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	const uint32_t ports = weir_lab_switch_ports(lab);
	double transit_s = 0;

	for (uint32_t i = 0; i < ports; i++) {
		const struct weir_hop_sums sums =
			weir_workload_hop_sums(c->observed->workload, job, i);
		const char *name = lab->nodes[lab->ports[i].node].name;

		if (sums.frames == 0)
			continue;

		json_t *node = json_object_get(hops, name) ?: weir_put_object(hops, name);

		put_hop(weir_put_object(node, lab->ports[i].name), &sums, latency_s);
		transit_s += seconds_of(sums.transit_ns);
	}
	return transit_s;
}

void weir_collect_telemetry(struct weir_collector *c, json_t *job, const struct weir_job_spec *spec,
			    const struct weir_trace_sums *traces)
{
	if (!spec->transport.has_telemetry)
		return;

	const uint32_t index = (uint32_t)(spec - c->observed->spec->profile.jobs);
	const double latency_s = (double)traces->latency_ps / (double)WEIR_S;
	json_t *telemetry = weir_put_object(job, "telemetry");
	json_t *hops = traces->frames > 0 ? json_object() : NULL;
	const double transit_s = hops != NULL ? put_hops(c, hops, index, latency_s) : NAN;

	weir_put_count(telemetry, "frames", traces->frames);
	weir_put_count(telemetry, "overflowed_frames", traces->overflowed_frames);
	weir_put_real(telemetry, "mean_latency_s", latency_s / (double)traces->frames);
	weir_put_real(telemetry, "links_share", fdim(1, transit_s / latency_s));
	weir_put(telemetry, "hops", hops);
	if (traces->overflowed_frames > 0)
		json_array_append_new(
			c->warnings,
			json_sprintf("%" PRIu64
				     " frames of job %s had no room for the telemetry records of "
				     "their last hops, so the time at those hops counts as time on "
				     "links; raise telemetry.hops",
				     traces->overflowed_frames, spec->name));
}
