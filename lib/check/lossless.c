/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/lossless.h"

#include <glib.h>

#include "base/units.h"
#include "check/finding.h"
#include "check/trimming.h"
#include "program/program.h"
#include "reader/names.h"
#include "routing/segments.h"
#include "spec/buffer_plan.h"
#include "spec/credit_plan.h"
#include "spec/direct.h"
#include "spec/rank_path.h"
#include "spec/vxlan.h"
#include "wire/ip.h"

static const struct weir_node_spec *node_of(const struct weir_lab *lab, uint32_t port)
{
	return &lab->nodes[lab->ports[port].node];
}

static bool is_switch_port(const struct weir_lab *lab, uint32_t port)
{
	return node_of(lab, port)->kind == WEIR_NODE_SWITCH;
}

static bool is_bridge_port(const struct weir_lab *lab, uint32_t port)
{
	return is_switch_port(lab, port) && node_of(lab, port)->sw.mode == WEIR_MODE_BRIDGE;
}

/* The shallowest queue of a class that makes a switch pause, and the port that pauses then. */
static uint64_t pausing_depth_bytes(const struct weir_lab *lab, const struct weir_node_spec *node,
				    unsigned int priority, unsigned int senders, uint32_t *port)
{
	uint64_t least_bytes = UINT64_MAX;

	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		const struct weir_class_spec *class = &weir_port_classes(lab, i)[priority];

		/* Ports with the same classes have the same threshold, but not the same credit. */
		if (weir_class_has_credits(class)
			    ? lab->ports[i].peer == WEIR_NO_PORT
			    : !class->lossless ||
				      (i > node->first_port &&
				       lab->ports[i].class_set == lab->ports[i - 1].class_set))
			continue;

		const uint64_t bytes = senders * weir_threshold_bytes(lab, i, priority, senders);

		if (bytes < least_bytes) {
			least_bytes = bytes;
			*port = i;
		}
	}
	return least_bytes;
}

/* Two senders are the fewest that congest a port, so theirs is the shallowest queue to pause. */
static void find_late_ecn(struct finding *f, uint32_t index)
{
	const struct weir_lab *lab = f->lab;
	const struct weir_node_spec *node = &lab->nodes[index];

	if (node->kind != WEIR_NODE_SWITCH)
		return;

	const unsigned int senders =
		node->port_count > 2 && node->sw.mode != WEIR_MODE_WIRE ? 2 : 1;

	WEIR_FOR_EACH_BIT(p, weir_lab_lossless(lab) & ~weir_further_channels(lab)) {
		uint32_t in = node->first_port;
		const uint64_t depth_bytes = pausing_depth_bytes(lab, node, p, senders, &in);
		const bool has_credits = weir_class_has_credits(&weir_port_classes(lab, in)[p]);

		for (uint32_t out = node->first_port; out < node->first_port + node->port_count;
		     out++) {
			const struct weir_class_spec *class = &weir_port_classes(lab, out)[p];
			const bool is_own = class->ecn.kmin_bytes != lab->classes[p].ecn.kmin_bytes;

			if (!class->ecn.enabled || class->ecn.kmin_bytes < depth_bytes)
				continue;
			FOUND(f,
			      "ECN starts after %s: %s pauses %s with %s in the queue, and class "
			      "%s marks only above %s; lower classes.%s.ecn.kmin%s%s well below "
			      "%s, or "
			      "raise the class's %s",
			      has_credits ? "credit runs out" : "PFC", node->name,
			      senders == 2 ? "two senders" : "a sender", SIZE(depth_bytes),
			      class->name, SIZE(class->ecn.kmin_bytes), class->name,
			      is_own ? " of " : "", is_own ? LABEL(lab, out) : "",
			      SIZE(depth_bytes),
			      has_credits				       ? "credit"
			      : weir_port_classes(lab, in)[p].limit_bytes != 0 ? "limit"
									       : "alpha");
			break;
		}
	}
}

static void find_small_headroom(struct finding *f, uint32_t port)
{
	const struct weir_port_spec *spec = &f->lab->ports[port];

	if (!is_switch_port(f->lab, port) || (spec->peer == WEIR_NO_PORT && spec->device == NULL))
		return;

	const struct weir_buffer_spec *buffer = &node_of(f->lab, port)->sw.buffer;
	const uint64_t needed_cells = weir_needed_headroom_cells(f->lab, port);
	const uint64_t needed_bytes = needed_cells * buffer->cell_bytes;

	WEIR_FOR_EACH_BIT(p, weir_port_lossless(f->lab, port) & ~weir_port_credited(f->lab, port)) {
		const struct weir_class_spec *class = &weir_port_classes(f->lab, port)[p];

		if (weir_headroom_cells(f->lab, port, p) < needed_cells)
			FOUND(f,
			      "class %s can lose frames at %s: it has %s of headroom, and small "
			      "frames need %s at that speed and delay; set classes.%s.headroom to "
			      "\"auto\"",
			      class->name, LABEL(f->lab, port), SIZE(class->headroom_bytes),
			      SIZE(needed_bytes), class->name);
		else if (buffer->headroom_pool_bytes != 0 &&
			 weir_cells(buffer, buffer->headroom_pool_bytes) < needed_cells)
			FOUND(f,
			      "class %s can lose frames at %s: the headroom pool is %s, and small "
			      "frames need %s at that speed and delay; raise buffer.headroom_pool",
			      class->name, LABEL(f->lab, port), SIZE(buffer->headroom_pool_bytes),
			      SIZE(needed_bytes));
	}
}

static void find_small_credit(struct finding *f, uint32_t port)
{
	const struct weir_lab *lab = f->lab;

	WEIR_FOR_EACH_BIT(p, weir_port_credited(lab, port) & ~weir_further_channels(lab)) {
		const uint64_t allowed_bps = weir_credit_allowed_bps(lab, port, p);
		const uint64_t cell_bytes = weir_credit_cell_bytes(lab, port);

		if (allowed_bps < lab->ports[port].speed_bps)
			FOUND(f,
			      "class %s can reach only %s into %s: it has %s of credit, and the "
			      "link's round trip needs %s; set classes.%s.credit to \"auto\"",
			      lab->classes[p].name,
			      weir_format_rate((double)allowed_bps, (char[WEIR_QUANTITY_BYTES]){0}),
			      LABEL(lab, port), SIZE(weir_credit_cells(lab, port, p) * cell_bytes),
			      SIZE(weir_credit_needed_cells(lab, port) * cell_bytes),
			      lab->classes[p].name);
	}
}

static void find_mtu_mismatch(struct finding *f, uint32_t port)
{
	const struct weir_port_spec *near = &f->lab->ports[port];

	if (near->peer != WEIR_NO_PORT && near->mtu_bytes < f->lab->ports[near->peer].mtu_bytes)
		FOUND(f,
		      "%s has an MTU of %u and its peer %s one of %u, so longer packets are lost; "
		      "give both ends the same mtu",
		      LABEL(f->lab, port), near->mtu_bytes, LABEL(f->lab, near->peer),
		      f->lab->ports[near->peer].mtu_bytes);
}

static void find_small_ipv6_mtu(struct finding *f, uint32_t port)
{
	const struct weir_port_spec *spec = &f->lab->ports[port];
	const struct weir_ip *ip = is_switch_port(f->lab, port) ? &spec->addresses[1].ip
								: &node_of(f->lab, port)->host.ip;

	if (ip->version == 6 && spec->mtu_bytes < WEIR_IPV6_MIN_MTU_BYTES)
		FOUND(f, "%s has an MTU of %u, which other IPv6 stacks refuse; raise mtu to %u",
		      LABEL(f->lab, port), spec->mtu_bytes, WEIR_IPV6_MIN_MTU_BYTES);
}

/* The longest packet of RoCE that an MTU lets a host send. */
static uint32_t longest_roce_bytes(uint32_t mtu_bytes)
{
	const uint32_t header_bytes = WEIR_IPV6_BYTES + WEIR_UDP_BYTES + WEIR_BTH_BYTES +
				      WEIR_RETH_BYTES + WEIR_IMMEDIATE_BYTES + WEIR_ICRC_BYTES;
	uint32_t pmtu_bytes = WEIR_MAX_PMTU_BYTES;

	while (pmtu_bytes + header_bytes - (WEIR_IPV6_BYTES - WEIR_IPV4_BYTES) > mtu_bytes &&
	       pmtu_bytes > 0)
		pmtu_bytes /= 2;
	return MIN(mtu_bytes, pmtu_bytes + header_bytes);
}

/* The same for the profile's jobs of Ultra Ethernet, whose headers are longer. 0 without one. */
static uint32_t longest_uet_bytes(const struct weir_profile *profile, uint32_t mtu_bytes)
{
	uint32_t bytes = 0;

	for (uint32_t i = 0; i < profile->job_count; i++) {
		const struct weir_transport_spec *transport = &profile->jobs[i].transport;

		if (profile->jobs[i].pattern < WEIR_PATTERN_STREAM &&
		    transport->protocol == WEIR_PROTOCOL_UET)
			bytes = MAX(bytes, WEIR_IPV6_BYTES + WEIR_UDP_BYTES +
						   weir_transport_header_bytes(transport) +
						   transport->pmtu_bytes);
	}
	return MIN(mtu_bytes, bytes);
}

/* This looks at all ports at once, since one tenant's MTU concerns the whole underlay. */
static void find_small_underlay_mtu(struct finding *f, G_GNUC_UNUSED uint32_t index)
{
	const struct weir_lab *lab = f->lab;
	uint32_t inner_bytes = 0;

	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (weir_port_is_access(lab, port))
			inner_bytes = MAX(inner_bytes, lab->ports[port].mtu_bytes);
	}

	const uint32_t roce_bytes = longest_roce_bytes(inner_bytes);
	const uint32_t uet_bytes = longest_uet_bytes(&f->spec->profile, inner_bytes);

	for (uint32_t port = 0; port < lab->port_count; port++) {
		const uint32_t mtu_bytes = lab->ports[port].mtu_bytes;

		if (weir_port_is_underlay(lab, port) &&
		    mtu_bytes < MAX(roce_bytes, uet_bytes) + WEIR_VXLAN_OVERHEAD_BYTES)
			FOUND(f,
			      "%s has an MTU of %u, but a tenant has one of %u and VXLAN adds %d "
			      "bytes, so its longest %s packets are lost; raise the underlay's "
			      "mtu to %u",
			      LABEL(lab, port), mtu_bytes, inner_bytes, WEIR_VXLAN_OVERHEAD_BYTES,
			      uet_bytes > roce_bytes ? "UET" : "RoCE",
			      inner_bytes + WEIR_VXLAN_OVERHEAD_BYTES);
	}
}

static void find_lossy_tunnels(struct finding *f, uint32_t index)
{
	const struct weir_lab *lab = f->lab;
	const struct weir_vtep_spec *vtep = weir_node_vtep(&lab->nodes[index]);

	if (vtep == NULL || vtep->dscp == WEIR_VXLAN_INHERIT_DSCP)
		return;

	const unsigned int outer = lab->dscp_priority[vtep->dscp];

	WEIR_FOR_EACH_BIT(p, weir_lab_lossless(lab) & ~(1U << outer))
		FOUND(f,
		      "class %s leaves its lossless priority %u in the tunnels of %s: their DSCP "
		      "of "
		      "%u is priority %u; set vxlan.dscp to \"inherit\"",
		      lab->classes[p].name, p, lab->nodes[index].name, vtep->dscp, outer);
}

static void find_tunnels_without_ecn(struct finding *f, uint32_t index)
{
	const struct weir_vtep_spec *vtep = weir_node_vtep(&f->lab->nodes[index]);

	for (unsigned int p = 0; vtep != NULL && !vtep->copies_ecn && p < WEIR_PRIORITIES; p++) {
		if (f->lab->classes[p].ecn.enabled)
			FOUND(f,
			      "the underlay cannot mark class %s in the tunnels of %s, which are "
			      "not "
			      "ECN-capable; set vxlan.ecn = true",
			      f->lab->classes[p].name, f->lab->nodes[index].name);
	}
}

/* A fabric makes no such port, so it is likely a wrong name for one that the fabric made. */
static void find_idle_port(struct finding *f, uint32_t port)
{
	const struct weir_port_spec *spec = &f->lab->ports[port];

	if (is_switch_port(f->lab, port) && spec->peer == WEIR_NO_PORT && spec->device == NULL &&
	    json_object_get(f->spec->lab_settings, "fabric") != NULL)
		FOUND(f,
		      "%s is not one of the fabric's ports, and has no link or device, so its "
		      "settings do nothing; check its name",
		      LABEL(f->lab, port));
}

static void find_pfc_mismatch(struct finding *f, uint32_t port)
{
	const struct weir_port_spec *near = &f->lab->ports[port];

	if (near->peer == WEIR_NO_PORT)
		return;

	const unsigned int theirs = weir_port_lossless(f->lab, near->peer);
	const unsigned int missing = theirs & ~weir_port_lossless(f->lab, port);

	if (missing != 0)
		FOUND(f,
		      "class %s is lossless at %s but not at its peer %s, so that link has no PFC "
		      "and can lose the class's frames; set lossless the same at both ends",
		      f->lab->classes[__builtin_ctz(missing)].name, LABEL(f->lab, near->peer),
		      LABEL(f->lab, port));
	else if ((theirs & ~weir_port_credited(f->lab, port)) != 0 && !near->obey_pfc)
		FOUND(f,
		      "%s ignores the pauses of its peer %s, which can then lose lossless frames; "
		      "set obey_pfc = true",
		      LABEL(f->lab, port), LABEL(f->lab, near->peer));
}

/* A bridge's port sends its own VLAN untagged, which matters if a neighbour is in that VLAN. */
static bool sends_untagged(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_node_spec *node = node_of(lab, port);

	if (!is_bridge_port(lab, port))
		return lab->ports[port].vlan < 0;
	for (uint32_t i = node->first_port; i < node->first_port + node->port_count; i++) {
		const uint32_t far = weir_port_far_end(lab, i);

		if (i != port && far != WEIR_NO_PORT && !is_bridge_port(lab, far) &&
		    lab->ports[lab->ports[far].vlan > 0 ? far : i].vlan == lab->ports[port].vlan)
			return true;
	}
	return false;
}

static bool has_classes(const struct weir_lab *lab)
{
	for (unsigned int p = 1; p < WEIR_PRIORITIES; p++) {
		if (lab->classes[p].name[0] != '\0')
			return true;
	}
	return false;
}

static void find_untrusted_dscp(struct finding *f, uint32_t port)
{
	if (!is_switch_port(f->lab, port) || f->lab->ports[port].trust != WEIR_TRUST_PCP ||
	    !has_classes(f->lab))
		return;

	const uint32_t far = weir_port_far_end(f->lab, port);

	if (far != WEIR_NO_PORT && sends_untagged(f->lab, far))
		FOUND(f,
		      "%s trusts PCP, but %s sends it untagged frames, which all land in priority "
		      "0; set trust = \"dscp\", or tag the link",
		      LABEL(f->lab, port), LABEL(f->lab, far));
}

static void find_unmapped_class(struct finding *f, uint32_t priority)
{
	const struct weir_lab *lab = f->lab;
	const struct weir_class_spec *class = &lab->classes[priority];

	if (class->name[0] == '\0' || lab->dscp_priority[class->dscp] == priority ||
	    (lab->trimmed.priorities >> priority & 1) != 0)
		return;
	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (is_switch_port(lab, port) && lab->ports[port].trust == WEIR_TRUST_DSCP) {
			FOUND(f,
			      "no DSCP maps to class %s, and %s trusts DSCP, so no frame that "
			      "comes in there joins the class; set classes.%s.dscp",
			      class->name, LABEL(lab, port), class->name);
			return;
		}
	}
}

static bool a_switch_marks(const struct weir_lab *lab, unsigned int priority)
{
	/* With no switch described, the lab's classes are all that is known of the network. */
	if (lab->nodes[0].kind != WEIR_NODE_SWITCH)
		return lab->classes[priority].ecn.enabled;
	for (uint32_t port = 0; port < lab->port_count && is_switch_port(lab, port); port++) {
		if (weir_port_classes(lab, port)[priority].ecn.enabled)
			return true;
	}
	return false;
}

/* Without a profile, any lab that marks is taken to be meant for DCQCN. */
static bool carries_cnps(const struct weir_spec *spec, unsigned int priority)
{
	bool marks = false;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		marks |= a_switch_marks(&spec->lab, p);
	for (uint32_t i = 0; i < spec->profile.job_count; i++) {
		const struct weir_transport_spec *transport = &spec->profile.jobs[i].transport;

		if (transport->cc.feedback.sends_cnps && transport->cnp_priority == priority)
			return marks;
	}
	return marks && weir_lab_cnp_priority(&spec->lab) == priority;
}

static void find_pausable_cnps(struct finding *f, uint32_t priority)
{
	const struct weir_class_spec *class = &f->lab->classes[priority];

	if (class->lossless && carries_cnps(f->spec, priority))
		FOUND(f,
		      "CNPs travel in class %s, which is lossless, so a pause holds back the "
		      "signal to slow down; put CNPs in a class that is strict and not lossless",
		      class->name);
}

static bool impairs_with_marks(const struct weir_lab *lab)
{
	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (lab->ports[port].impair.mark != 0)
			return true;
	}
	return false;
}

/* HPCC and TIMELY ignore marks, and credits slow a sender without them. */
static bool needs_marks(const struct weir_cc_spec *cc)
{
	if (cc->algorithm == NULL || cc->feedback.grants_credits)
		return false;
	return cc->algorithm->is_for_uet || cc->feedback.sends_cnps || cc->feedback.echoes_marks;
}

static void find_no_ecn(struct finding *f, uint32_t index)
{
	const struct weir_job_spec *job = &f->spec->profile.jobs[index];

	if (job->pattern < WEIR_PATTERN_STREAM && needs_marks(&job->transport.cc) &&
	    !a_switch_marks(f->lab, job->priority) && !impairs_with_marks(f->lab))
		FOUND(f,
		      "job %s has congestion control, but its class marks nothing, so the job %s; "
		      "set the class's ecn",
		      job->name,
		      job->transport.protocol == WEIR_PROTOCOL_UET
			      ? "slows down only after a loss or a very long delay"
			      : "never slows down");
}

/* The first router that sprays packets over several next hops, or NULL. */
static const struct weir_node_spec *find_spraying_router(const struct weir_lab *lab)
{
	for (const struct weir_node_spec *node = lab->nodes; node < lab->nodes + lab->node_count;
	     node++) {
		if (node->kind != WEIR_NODE_SWITCH || node->sw.balance.mode != WEIR_BALANCE_SPRAY)
			continue;
		if (lab->direct != NULL && lab->direct->routing != WEIR_ROUTING_MINIMAL)
			return node;
		for (uint32_t i = 0; i < node->sw.routes.group_count; i++) {
			if (node->sw.routes.groups[i].hop_count > 1)
				return node;
		}
	}
	return NULL;
}

/* The node that a rank's link leads to, or NULL. */
static const struct weir_node_spec *first_hop(const struct weir_lab *lab, struct weir_rank rank)
{
	const uint32_t peer = weir_rank_port(lab, rank)->peer;

	return peer != WEIR_NO_PORT ? node_of(lab, peer) : NULL;
}

static bool stays_on_one_switch(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	const struct weir_node_spec *first = first_hop(lab, job->from.at[0]);
	bool stays = true;

	for (uint32_t i = 0; i < job->from.count; i++)
		stays &= first_hop(lab, job->from.at[i]) == first;
	for (uint32_t i = 0; i < job->to.count; i++)
		stays &= first_hop(lab, job->to.at[i]) == first;
	return stays;
}

/* Whether it is a ring or a tree in which no transfer passes a second switch, as on rails. */
static bool keeps_to_rails(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	const struct weir_layout *layout = &job->collective.layout;

	for (uint32_t i = 0; i < layout->edge_count; i++) {
		const struct weir_layout_edge *edge = &layout->edges[i];
		const struct weir_rank to = job->from.at[edge->receiver];
		const struct weir_rank_path path = weir_rank_path_find(
			lab, job, job->from.at[edge->sender], to, edge->nic_node);

		if (path.on_wire &&
		    first_hop(lab, (struct weir_rank){.node = path.nic_node}) != first_hop(lab, to))
			return false;
	}
	return layout->edge_count > 0;
}

static bool has_one_path(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	return weir_job_is_in_network(job) || stays_on_one_switch(lab, job) ||
	       keeps_to_rails(lab, job);
}

/* A program's ranks exchange data only within its communicators. */
static bool can_be_sprayed(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	if (job->program == NULL)
		return !has_one_path(lab, job);
	for (uint32_t i = 0; i < job->program->communicator_count; i++) {
		if (!has_one_path(lab, job->program->communicators[i].job))
			return true;
	}
	return false;
}

static void find_sprayed_in_order(struct finding *f, uint32_t index)
{
	const struct weir_job_spec *job = &f->spec->profile.jobs[index];

	if (job->pattern >= WEIR_PATTERN_STREAM ||
	    weir_transport_takes_any_order(&job->transport) || !can_be_sprayed(f->lab, job))
		return;

	const struct weir_node_spec *router = find_spraying_router(f->lab);

	if (router != NULL)
		FOUND(f,
		      "%s sprays packets, and job %s takes frames only in order, so each reordered "
		      "frame causes a go-back-N retransmission; %sset transport.%s",
		      router->name, job->name,
		      job->messages.verb == WEIR_VERB_READ ? "use a verb other than READ, and "
							   : "",
		      job->transport.protocol == WEIR_PROTOCOL_UET ? "delivery = \"unordered\""
								   : "out_of_order = true");
}

static void find_no_watchdog(struct finding *f, uint32_t index)
{
	const struct weir_node_spec *node = &f->lab->nodes[index];

	if (node->kind == WEIR_NODE_SWITCH && !node->sw.watchdog.enabled &&
	    weir_lab_lossless(f->lab) != 0)
		FOUND(f,
		      "%s has no PFC watchdog, so one stuck receiver can stop a lossless class for "
		      "good; set watchdog.enabled = true",
		      node->name);
	for (uint32_t i = 0; node->kind == WEIR_NODE_SWITCH && i < node->port_count; i++) {
		const struct weir_class_spec *classes =
			weir_port_classes(f->lab, node->first_port + i);

		WEIR_FOR_EACH_BIT(p, weir_classes_lossless(classes)) {
			if (node->sw.watchdog.enabled && !classes[p].watchdog) {
				FOUND(f,
				      "the PFC watchdog of %s leaves class %s out, so one stuck "
				      "receiver can stop it for good; set the class's watchdog = "
				      "true",
				      node->name, classes[p].name);
				return;
			}
		}
	}
}

static void append(json_t *warnings, const char *kind, const struct finding *f)
{
	json_t *text = f->text;

	if (text != NULL && f->count > 1) {
		text = json_sprintf("%s (and %u more like it)", json_string_value(f->text),
				    f->count - 1);
		json_decref(f->text);
	}
	json_array_append_new(warnings, json_pack("{s:s, s:o}", "kind", kind, "text", text));
}

void weir_lossless_warn(const struct weir_spec *spec, json_t *warnings)
{
	const struct weir_lab *lab = &spec->lab;
	const struct {
		const char *kind;
		void (*find)(struct finding *f, uint32_t index);
		uint32_t count; /* of the nodes, ports, priorities or jobs that it looks at */
	} rules[] = {
		{"late_ecn", find_late_ecn, lab->node_count},
		{"small_headroom", find_small_headroom, lab->port_count},
		{"small_credit", find_small_credit, lab->port_count},
		{"mtu_mismatch", find_mtu_mismatch, lab->port_count},
		{"small_ipv6_mtu", find_small_ipv6_mtu, lab->port_count},
		{"small_underlay_mtu", find_small_underlay_mtu, lab->tenant_count > 0},
		{"lossy_tunnels", find_lossy_tunnels, lab->node_count},
		{"tunnels_without_ecn", find_tunnels_without_ecn, lab->node_count},
		{"idle_port", find_idle_port, lab->port_count},
		{"pfc_mismatch", find_pfc_mismatch, lab->port_count},
		{"dscp_untrusted", find_untrusted_dscp, lab->port_count},
		{"dscp_unmapped", find_unmapped_class, WEIR_PRIORITIES},
		{"pausable_cnps", find_pausable_cnps, WEIR_PRIORITIES},
		{"no_ecn", find_no_ecn, spec->profile.job_count},
		{"sprayed_in_order", find_sprayed_in_order, spec->profile.job_count},
		{"trims_before_ecn", weir_find_trims_before_ecn, lab->port_count},
		{"strict_trimmed_class", weir_find_strict_trimmed_class, lab->port_count},
		{"trimmed_dscp_elsewhere", weir_find_trimmed_dscp_elsewhere, lab->port_count},
		{"no_watchdog", find_no_watchdog, lab->node_count},
	};

	for (size_t i = 0; i < WEIR_DIM(rules); i++) {
		struct finding f = {.spec = spec, .lab = lab};

		for (uint32_t index = 0; index < rules[i].count; index++)
			rules[i].find(&f, index);
		if (f.count > 0)
			append(warnings, rules[i].kind, &f);
	}
}
