/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-test's trials, but for those of pauses. */
#include "qualify/probe/probe.h"

#include <glib.h>
#include <rte_ether.h>

#include "base/wall_clock.h"
#include "qualify/harness/search.h"
#include "qualify/probe/probe_state.h"
#include "reader/loader.h"

#define FRAMES 16
#define SPARSE_BPS UINT64_C(10000000)
#define RATE_TRIAL_PS (200 * WEIR_MS)
#define RATE_TRIALS 8
/* After a loss, the next trial has this share of the rate. */
#define BACK_OFF 0.7

static struct weir_trial_stream *add_few(struct weir_probe *probe, unsigned int from,
					 unsigned int to, uint32_t frame_bytes, bool udp)
{
	return weir_trial_add_stream(
		&probe->trial,
		(struct weir_trial_stream){
			.from = from,
			.to = to,
			.priority = weir_probe_plain_priority(probe),
			.frame_bytes = frame_bytes,
			.rate_bps =
				RTE_MIN(SPARSE_BPS, weir_tester_speed_bps(&probe->tester, from)),
			.frames = FRAMES,
			.duration_ps = 10 * WEIR_S,
			.udp = udp,
		});
}

/* The other ports whose frames came to this one, whoever they were addressed to. */
static uint64_t heard_at(const struct weir_probe *probe, unsigned int port)
{
	const struct weir_host_trace *trace = probe->trial.ports[port].trace;
	uint64_t heard = 0;

	for (uint64_t n = 0; n < RTE_MIN(trace->frame_count, (uint64_t)WEIR_RECENT_FRAMES); n++) {
		for (unsigned int i = 0; i < probe->port_count; i++) {
			if (i != port && trace->recent[n].kept_bytes >= WEIR_ETHER_BYTES &&
			    weir_ether_src(trace->recent[n].head) ==
				    weir_tester_port(&probe->tester, i)->mac)
				heard |= UINT64_C(1) << i;
		}
	}
	return heard;
}

/* Two ports are cabled together if each hears the other, and nobody else. */
static int find_cables(struct weir_probe *probe)
{
	uint64_t heard[WEIR_PROBE_PORTS];

	probe->trial = (struct weir_trial){0};
	for (unsigned int i = 0; i < probe->port_count; i++)
		add_few(probe, i, (i + 1) % probe->port_count, 0, true);

	const int rc = weir_probe_run(probe);

	if (rc != 0)
		return rc;
	for (unsigned int i = 0; i < probe->port_count; i++)
		heard[i] = heard_at(probe, i);
	for (unsigned int i = 0; i < probe->port_count; i++) {
		probe->ports[i].heard_ports = (unsigned int)__builtin_popcountll(heard[i]);
		if (probe->ports[i].heard_ports == 1 &&
		    heard[__builtin_ctzll(heard[i])] == UINT64_C(1) << i)
			probe->ports[i].peer = __builtin_ctzll(heard[i]);
	}
	return 0;
}

static uint64_t stamped_frames(const struct weir_probe *probe, unsigned int port)
{
	const struct weir_tester_setup *tester = &probe->tester;

	return weir_testbed_stamped_frames(tester->testbed,
					   tester->lab->nodes[tester->hosts[port]].first_port);
}

/* Sends plain UDP frames and RoCE frames, to see whether the NIC keeps port 4791 for itself. */
static int try_frames(struct weir_probe *probe, unsigned int to)
{
	struct weir_probed_port *port = &probe->ports[to];
	const uint64_t stamped_before = stamped_frames(probe, to);

	probe->trial = (struct weir_trial){0};

	const struct weir_trial_stream *udp = add_few(probe, port->peer, to, 0, true);
	const struct weir_trial_stream *roce = add_few(probe, port->peer, to, 128, false);
	const int rc = weir_probe_run(probe);

	if (rc != 0 || udp->received_frames == 0)
		return rc;
	port->udp_4791 = weir_finding(roce->received_frames > 0);
	port->timestamps = weir_finding(stamped_frames(probe, to) - stamped_before >=
					udp->received_frames + roce->received_frames);
	port->latency_s = weir_seconds(weir_histogram_quantile(udp->latency_ps, 500000));
	return 0;
}

struct length_search {
	struct weir_probe *probe;
	unsigned int to;
};

static int is_too_long(void *context, uint64_t frame_bytes, bool *past)
{
	const struct length_search *search = context;
	struct weir_probe *probe = search->probe;

	probe->trial = (struct weir_trial){0};

	struct weir_trial_stream *stream = add_few(probe, probe->ports[search->to].peer, search->to,
						   (uint32_t)frame_bytes, true);

	stream->frames = 2;

	const int rc = weir_probe_run(probe);

	*past = stream->received_frames == 0;
	return rc;
}

static int find_longest(struct weir_probe *probe, unsigned int to)
{
	struct length_search search = {probe, to};
	const uint32_t limit =
		weir_tester_max_frame_bytes(&probe->tester, probe->ports[to].peer, to);
	uint64_t first = limit + 1;
	bool past;
	int rc = is_too_long(&search, limit, &past);

	/* A NIC that does not take jumbo frames is likeliest to stop at the standard length. */
	if (rc == 0 && past)
		rc = weir_search_outward(is_too_long, &search,
					 RTE_MIN(limit, (uint32_t)RTE_ETHER_MAX_LEN), limit,
					 &first);
	probe->ports[to].longest_frame_bytes = (uint32_t)weir_time_before(first, 1);
	return rc;
}

static void add_load(struct weir_probe *probe, bool shortest, double load, uint64_t duration_ps)
{
	probe->trial = (struct weir_trial){0};
	for (unsigned int i = 0; i < probe->port_count; i++) {
		const int to = probe->ports[i].peer;

		if (to < 0)
			continue;
		weir_trial_add_stream(
			&probe->trial,
			(struct weir_trial_stream){
				.from = i,
				.to = (unsigned int)to,
				.priority = weir_probe_plain_priority(probe),
				.frame_bytes = shortest ? 0 : probe->ports[to].longest_frame_bytes,
				/* Enough for every queue to get some. */
				.flows = 16 * WEIR_MAX_NIC_QUEUES,
				.rate_bps = RTE_MAX(
					(uint64_t)(load * (double)probe->ports[i].spec->speed_bps),
					WEIR_PACER_MIN_BPS),
				.duration_ps = duration_ps,
				.udp = true,
			});
	}
}

/* All ports at once, from line rate down until nothing is lost. */
static int find_rate(struct weir_probe *probe, bool shortest, uint64_t duration_ps)
{
	const struct weir_trial *trial = &probe->trial;
	double load = 1;

	for (int i = 0; i < RATE_TRIALS; i++) {
		bool lost = false;

		add_load(probe, shortest, load, duration_ps);

		const int rc = trial->stream_count > 0 ? weir_probe_run(probe) : 0;

		if (rc != 0)
			return rc;
		for (unsigned int n = 0; n < trial->stream_count; n++) {
			const struct weir_trial_stream *stream = &trial->streams[n];

			lost |= stream->received_frames < stream->sent_frames;
			load = fmin(load,
				    stream->sent_bps /
					    (double)probe->ports[stream->from].spec->speed_bps);
		}
		for (unsigned int n = 0; !lost && n < trial->stream_count; n++)
			probe->ports[trial->streams[n].from].held_bps[shortest] =
				trial->streams[n].sent_bps;
		if (!lost)
			break;
		load *= BACK_OFF;
	}
	return 0;
}

static int run_trials(struct weir_probe *probe, uint64_t duration_ps)
{
	int rc = find_cables(probe);

	for (unsigned int i = 0; i < probe->port_count; i++) {
		if (probe->ports[i].peer < 0)
			continue;
		rc = rc ?: try_frames(probe, i);
		rc = rc ?: find_longest(probe, i);
	}
	rc = rc ?: weir_probe_pfc(probe);
	rc = rc ?: find_rate(probe, false, duration_ps);
	return rc ?: find_rate(probe, true, duration_ps);
}

static int set_up(struct weir_probe *probe, const struct weir_testbed_options *options,
		  bool with_switches)
{
	struct weir_tester_setup *tester = &probe->tester;
	int rc = weir_probe_make_lab(probe, with_switches);

	*tester = (struct weir_tester_setup){.spec = &probe->spec,
					     .lab = &probe->spec.lab,
					     .live = true,
					     .slowdown = 1,
					     .seed = options->run->seed};
	rc = rc ?: weir_tester_find_ports(tester, probe->err);
	if (rc != 0)
		return rc;
	rc = weir_testbed_open(&tester->testbed, &probe->spec, options, probe->err);
	for (unsigned int i = 0; rc == 0 && i < probe->port_count; i++)
		probe->ports[i].device = weir_testbed_device(
			tester->testbed, tester->lab->nodes[tester->hosts[i]].first_port);
	return rc;
}

int weir_probe(const struct weir_spec *spec, const struct weir_run_options *options,
	       json_t **result, struct weir_error *err)
{
	struct weir_probe *probe = g_new0(struct weir_probe, 1);
	struct weir_run_options run = *options;

	*result = NULL;
	probe->given = spec;
	probe->err = err;
	run.scope = WEIR_SCOPE_HOSTS;

	int rc = set_up(probe, &(struct weir_testbed_options){.run = &run, .live = true},
			options->scope == WEIR_SCOPE_ALL);
	const double start_s = weir_wall_s();

	if (rc == 0)
		rc = run_trials(probe,
				run.duration_ps != WEIR_NEVER ? run.duration_ps : RATE_TRIAL_PS);
	if (rc == 0) {
		*result = json_pack("{s:i, s:s, s:I, s:s, s:n, s:[], s:f, s:n, s:O}", "format",
				    WEIR_RESULT_FORMAT, "version", WEIR_VERSION, "seed",
				    (json_int_t)run.seed, "clock", weir_clock_name(true, 1),
				    "verdict", "reasons", "wall_s", weir_wall_s() - start_s,
				    "probe", "lab", spec->lab_settings);
		weir_probe_report(probe, *result);
	}
	weir_tester_free(&probe->tester);
	weir_trial_state_free(probe->tester.latest);
	weir_spec_free(&probe->spec);
	g_free(probe);
	return rc;
}
