/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/abilities.h"

const struct weir_node_spec *weir_lab_first_peer(const struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (weir_node_is_peer(&lab->nodes[i]))
			return &lab->nodes[i];
	}
	return NULL;
}

static const struct weir_node_spec *peer_among(const struct weir_lab *lab,
					       const struct weir_ranks *ranks)
{
	for (uint32_t i = 0; i < ranks->count; i++) {
		if (weir_node_is_peer(&lab->nodes[ranks->at[i].node]))
			return &lab->nodes[ranks->at[i].node];
	}
	return NULL;
}

/* What a NIC cannot do of the job, congestion control aside, or NULL. */
static const char *obstacle(const struct weir_job_spec *job)
{
	if (job->pattern == WEIR_PATTERN_STREAM)
		return "take part in a stream";
	if (job->pattern == WEIR_PATTERN_REPLAY)
		return "take part in a replay";
	if (job->pattern == WEIR_PATTERN_PAUSE_STORM)
		return "send a pause-storm";
	return job->transport.out_of_order ? "do weir's out_of_order" : NULL;
}

static int check_jobs(const struct weir_spec *spec, struct weir_error *err)
{
	for (uint32_t i = 0; i < spec->profile.job_count; i++) {
		const struct weir_job_spec *job = &spec->profile.jobs[i];
		const struct weir_cc_algorithm *cc = job->transport.cc.algorithm;
		const struct weir_node_spec *peer =
			peer_among(&spec->lab, &job->from) ?: peer_among(&spec->lab, &job->to);

		if (peer != NULL && obstacle(job) != NULL)
			return WEIR_FAIL(err, ENOTSUP,
					 "%s: job %s: %s is a peer, and a real NIC cannot %s",
					 spec->profile.path, job->name, peer->name, obstacle(job));
		if (peer != NULL && cc != NULL && !cc->runs_on_nics)
			return WEIR_FAIL(
				err, ENOTSUP,
				"%s: job %s: %s is a peer, and a real NIC cannot do weir's %s",
				spec->profile.path, job->name, peer->name, cc->name);
	}
	return 0;
}

static int check_events(const struct weir_spec *spec, struct weir_error *err)
{
	const struct weir_lab *lab = &spec->lab;

	for (uint32_t i = 0; i < spec->profile.event_count; i++) {
		const struct weir_event_spec *event = &spec->profile.events[i];
		const struct weir_port_spec *port = &lab->ports[event->port];

		if (event->kind != WEIR_EVENT_STUCK_PAUSE &&
		    !weir_node_is_peer(&lab->nodes[port->node]))
			port = &lab->ports[port->peer];
		if (weir_node_is_peer(&lab->nodes[port->node]))
			return WEIR_FAIL(
				err, ENOTSUP,
				"%s: event %s: %s is a peer, whose port weir cannot change",
				spec->profile.path, event->name, lab->nodes[port->node].name);
	}
	return 0;
}

int weir_agents_check(const struct weir_spec *spec, struct weir_error *err)
{
	const struct weir_lab *lab = &spec->lab;

	for (const struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++) {
		if (weir_node_is_peer(node) &&
		    (node->host.second_plane_node != 0 || node->host.is_second_plane ||
		     (node->host.server_size > 1 && lab->scale_up.speed_bps != 0)))
			return WEIR_FAIL(err, ENOTSUP,
					 "%s: %s is a peer, which can have neither a scale-up link "
					 "nor a second plane",
					 lab->path, node->name);
	}
	return check_jobs(spec, err) ?: check_events(spec, err);
}
