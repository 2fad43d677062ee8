/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/fabric/traffic.h"

#include "base/assert.h"

/* A stream ends after this many times its length, even if it is paused for good. */
#define PATIENCE 20

void weir_fabric_trial_init(struct weir_fabric_trial *t, const struct weir_case *c)
{
	t->trial = (struct weir_trial){0};
	t->ports = weir_tester_subset(c->tester, t->hosts, 0);
	t->c = (struct weir_case){.tester = &t->ports, .priority = c->priority, .err = c->err};
}

unsigned int weir_fabric_trial_port(struct weir_fabric_trial *t, uint32_t host)
{
	for (unsigned int i = 0; i < t->ports.port_count; i++) {
		if (t->hosts[i] == host)
			return i;
	}
	WEIR_ASSERT(t->ports.port_count < WEIR_TRIAL_PORTS);
	t->hosts[t->ports.port_count] = host;
	return t->ports.port_count++;
}

struct weir_trial_stream *weir_fabric_trial_add(struct weir_fabric_trial *t, uint32_t from,
						uint32_t to, struct weir_trial_stream stream)
{
	stream.from = weir_fabric_trial_port(t, from);
	stream.to = weir_fabric_trial_port(t, to);
	stream.udp = true;
	stream.frames = 1;
	return weir_trial_add_stream(&t->trial, stream);
}

struct weir_trial_stream *weir_fabric_trial_add_path(struct weir_fabric_trial *t,
						     const struct weir_fabric_path *path,
						     struct weir_trial_stream stream)
{
	if (stream.source_ports == NULL) {
		stream.source_ports = &g_array_index(path->source_ports, uint16_t, 0);
		stream.flows = weir_path_is_exact(path) ? 1 : path->source_ports->len;
	}
	return weir_fabric_trial_add(t, path->from, path->to, stream);
}

static void limit_duration(const struct weir_fabric_trial *t, struct weir_trial_stream *stream,
			   uint64_t length_ps)
{
	stream->duration_ps = PATIENCE * (length_ps + weir_load_span_ps(t->ports.parent));
}

void weir_fabric_make_probes(const struct weir_fabric_trial *t, struct weir_trial_stream *stream,
			     uint64_t frames, uint64_t gap_ps)
{
	stream->frame_bytes = weir_tester_min_frame_bytes(&t->ports, stream->from);
	stream->frames = frames;
	stream->rate_bps = CLAMP(weir_muldiv(UINT64_C(8) * weir_wire_bytes(stream->frame_bytes),
					     WEIR_S, MAX(gap_ps, 1)),
				 1, weir_tester_speed_bps(&t->ports, stream->from));
	limit_duration(t, stream, frames * gap_ps);
}

void weir_fabric_make_load(const struct weir_fabric_trial *t, struct weir_trial_stream *stream,
			   uint64_t rate_bps, uint64_t length_ps)
{
	if (stream->frame_bytes == 0)
		stream->frame_bytes =
			weir_tester_max_frame_bytes(&t->ports, stream->from, stream->to);
	stream->rate_bps = rate_bps;
	stream->frames =
		weir_ps_to_bytes(length_ps, rate_bps) / weir_wire_bytes(stream->frame_bytes) + 1;
	limit_duration(t, stream, length_ps);
}

const char *weir_fabric_fell_short(__rte_unused const struct weir_tester_setup *tester,
				   const struct weir_trial *trial)
{
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		if (trial->streams[i].fell_short)
			return "the tester could not send as fast as the test needs";
	}
	return NULL;
}

uint64_t weir_stream_longest_wait_ps(const struct weir_trial_stream *stream)
{
	const struct weir_histogram *latency_ps = stream->latency_ps;

	return latency_ps->count > 0 ? latency_ps->max - weir_histogram_min(latency_ps) : 0;
}

uint32_t weir_fabric_frame_bytes(const struct weir_tester_setup *tester, uint32_t from, uint32_t to)
{
	struct weir_tester_setup pair = *tester;

	pair.hosts = (uint32_t[]){from, to};
	return weir_tester_max_frame_bytes(&pair, 0, 1);
}
