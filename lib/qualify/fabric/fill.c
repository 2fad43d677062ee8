/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/fabric/fill.h"

#include "qualify/switch/pfc.h"
#include "spec/buffer_plan.h"

#define HEADROOM_MARGIN 2

bool weir_path_is_lossless(const struct weir_lab *lab, const struct weir_fabric_path *path,
			   unsigned int priority)
{
	WEIR_FOR_EACH_LINK(link, path->links) {
		const struct weir_port_spec *port = &lab->ports[link->port];

		if (((weir_port_lossless(lab, link->port) & weir_port_lossless(lab, port->peer)) >>
			     priority &
		     1) == 0 ||
		    (link->hop > 0 && !port->obey_pfc))
			return false;
	}
	return true;
}

/* The frames that the path's switches take before they pause, or with their headroom. */
static uint64_t room_frames(const struct weir_lab *lab, const struct weir_fabric_path *path,
			    unsigned int priority, uint32_t frame_bytes, bool with_headroom)
{
	g_autofree unsigned int *ingresses = WEIR_SCRATCH(unsigned int, lab->node_count);
	uint64_t frames = 0;

	WEIR_FOR_EACH_LINK(link, path->links)
		ingresses[weir_far_node(lab, link->port)]++;
	WEIR_FOR_EACH_LINK(link, path->links) {
		const uint32_t port = lab->ports[link->port].peer, node = lab->ports[port].node;

		if (node == path->to)
			continue;

		const struct weir_buffer_spec *buffer = &lab->nodes[node].sw.buffer;
		const uint64_t cells =
			weir_cells(buffer,
				   weir_threshold_bytes(lab, port, priority, ingresses[node])) +
			(with_headroom ? weir_headroom_cells(lab, port, priority) : 0);

		frames += cells / weir_cells(buffer, frame_bytes) + 1;
	}
	return frames;
}

bool weir_path_fill_plan(struct weir_path_fill *fill, struct weir_case *c,
			 const struct weir_fabric_path *path, double times, uint64_t hold_ps)
{
	const struct weir_tester_setup *tester = c->tester;
	const struct weir_lab *lab = tester->lab;
	const uint64_t settle_ps = weir_tester_settle_ps(tester);
	const uint64_t rate_bps = weir_path_slowest_bps(lab, path);
	const uint32_t frame_bytes = weir_fabric_frame_bytes(tester, path->from, path->to);
	const uint64_t frames =
		(uint64_t)(times * (double)room_frames(lab, path, c->priority, frame_bytes, true));
	const uint64_t length_ps =
		weir_bytes_to_ps(frames * weir_wire_bytes(frame_bytes), rate_bps);

	fill->room_frames = room_frames(lab, path, c->priority, frame_bytes, false);
	fill->full_ps = length_ps + 2 * settle_ps;
	if (!weir_path_is_lossless(lab, path, c->priority) ||
	    fill->full_ps + hold_ps > tester->fabric->hold_limit_ps)
		return false;
	weir_fabric_trial_init(&fill->t, c);
	fill->stream = weir_fabric_trial_add_path(
		&fill->t, path,
		(struct weir_trial_stream){
			.priority = c->priority, .start_ps = settle_ps, .traced = true});
	weir_fabric_make_load(&fill->t, fill->stream, rate_bps, length_ps);
	fill->stream->duration_ps += hold_ps;
	fill->storm = weir_case_add_storm(c, &fill->t.trial, fill->stream->to, 0,
					  fill->full_ps + hold_ps);
	return true;
}

uint32_t weir_path_fill_passed(const struct weir_path_fill *fill,
			       const struct weir_trial_stream *stream)
{
	return weir_pfc_arrived_before(stream, fill->storm->last_ps);
}

/* With N flows, each sends 1 / (N - 1) of a threshold while the others fill the switch before. */
uint32_t weir_path_fill_most_flows(const struct weir_lab *lab, const struct weir_fabric_path *path,
				   unsigned int priority)
{
	uint64_t threshold_bytes = UINT64_MAX, headroom_bytes = 1;

	WEIR_FOR_EACH_LINK(link, path->links) {
		const uint32_t port = lab->ports[link->port].peer, node = lab->ports[port].node;

		if (node == path->to)
			continue;
		threshold_bytes =
			MIN(threshold_bytes, weir_threshold_bytes(lab, port, priority, 1));
		headroom_bytes =
			MAX(headroom_bytes, (uint64_t)weir_headroom_cells(lab, port, priority) *
						    lab->nodes[node].sw.buffer.cell_bytes);
	}
	return (uint32_t)MIN(1 + threshold_bytes / (HEADROOM_MARGIN * headroom_bytes), UINT16_MAX);
}
