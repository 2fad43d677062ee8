/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch's thresholds, as its lab gives them at the start and after a change. */
#include <glib.h>

#include "spec/trim.h"
#include "switch/admission.h"

static struct weir_switch_class make_class(const struct weir_class_spec *spec,
					   const struct weir_buffer_spec *buffer)
{
	double alpha = weir_class_alpha(spec, buffer);

	return (struct weir_switch_class){
		.limits.reserve_cells = weir_capped_cells(weir_cells(buffer, spec->reserve_bytes)),
		.limits.alpha =
			spec->limit_bytes != 0 ? 0 : (uint32_t)(alpha * (1 << WEIR_ALPHA_BITS)),
		.limits.static_cells = weir_capped_cells(weir_cells(buffer, spec->limit_bytes)),
		.limits.xon_cells = weir_capped_cells(weir_cells(buffer, spec->xon_bytes)),
		.ecn.kmin_cells =
			spec->ecn.enabled
				? weir_capped_cells(weir_cells(buffer, spec->ecn.kmin_bytes))
				: UINT32_MAX,
		.ecn.kmax_cells = weir_capped_cells(weir_cells(buffer, spec->ecn.kmax_bytes)),
		.ecn.pmax = (uint64_t)(spec->ecn.pmax * (double)(UINT64_C(1) << 32)),
		.trim = spec->trim,
		.has_watchdog = spec->watchdog,
	};
}

/*
 * Slack never shrinks, since frames may occupy it. Cells that the wider slack now covers are given
 * back to the headroom pool.
 */
static void widen_slack(struct weir_buffer *buffer, struct weir_group *group, uint32_t cells)
{
	if (cells <= group->slack_cells)
		return;
	if (buffer->has_headroom_pool)
		weir_lease_give(&buffer->headroom,
				weir_cells_over(group->headroom_cells, group->slack_cells) -
					weir_cells_over(group->headroom_cells, cells));
	group->slack_cells = cells;
}

static void set_groups(struct weir_switch_port *port, const struct weir_lab *lab)
{
	struct weir_buffer *buffer = &weir_switch_worker_of(port->port.node)->buffer;
	const uint32_t index = (uint32_t)(port->port.spec - lab->ports);

	if (port->late_slack_cells > 0)
		port->pause_round_trip_ps = weir_pause_round_trip_ps(lab, index);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		struct weir_group *group = &port->groups[p];

		widen_slack(buffer, group,
			    weir_capped_cells(port->link_slack_cells +
					      weir_impair_slack_cells(lab, index, p)));
		group->max_headroom_cells =
			weir_capped_cells(weir_headroom_cells(lab, index, p) + group->slack_cells);
		group->xon_offset_cells = weir_capped_cells(weir_xon_offset_cells(lab, index, p));
	}
}

void weir_switch_reserve_classes(struct weir_switch *sw, const struct weir_lab *lab, uint32_t node)
{
	const struct weir_port_spec *ports = &lab->ports[lab->nodes[node].first_port];

	for (unsigned int i = 1; sw->port_classes == NULL && i < sw->port_count; i++) {
		if (ports[i].class_set != ports[0].class_set)
			sw->port_classes = g_malloc0_n(sw->port_count, sizeof(*sw->port_classes));
	}
}

void weir_switch_set_limits(struct weir_switch *sw, const struct weir_lab *lab)
{
	sw->trimmed_priorities = lab->trimmed.priorities;
	sw->trimmed_dscps = lab->trimmed.dscps;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		const struct weir_port_spec *spec = sw->port_config[i].spec;
		const struct weir_class_spec *given = weir_port_classes(lab, spec - lab->ports);
		struct weir_switch_class *classes =
			spec->class_set == sw->port_config[0].spec->class_set ? sw->classes
									      : sw->port_classes[i];

		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			classes[p] = make_class(&given[p], &sw->spec->buffer);
			if (!weir_class_has_credits(&given[p]))
				classes[p].ingress_limits = classes[p].limits;
			classes[p].inspect_cells = (sw->trimmed_priorities >> p & 1) != 0
							   ? 0
							   : classes[p].ecn.kmin_cells;
		}
		sw->ports[i].faces_host = weir_port_faces_host(lab, spec - lab->ports);
		sw->ports[i].classes = classes;
		set_groups(&sw->ports[i], lab);
	}
}

void weir_switch_follow_lab(struct weir_switch *sw, const struct weir_lab *lab, bool new_watchdog,
			    uint64_t now_ps)
{
	weir_switch_set_limits(sw, lab);
	for (unsigned int w = 0; w < sw->worker_count; w++) {
		if (new_watchdog)
			weir_watchdog_restart(&sw->workers[w], now_ps);
		weir_resume_peers(&sw->workers[w]);
	}
}
