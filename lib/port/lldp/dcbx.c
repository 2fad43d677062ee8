/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/lldp/dcbx.h"

#include <rte_common.h>

#include "base/macros.h"
#include "spec/direct.h"
#include "wire/roce.h"

/* A class with a share of 0% gets what the others leave, and next to nothing besides. */
#define LEAST_QUANTUM_BYTES 32

struct ends {
	const struct weir_lab *lab;
	const struct weir_port_spec *port;
	const struct weir_lldpdu *peer;
};

static bool is_host(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	return lab->nodes[port->node].kind == WEIR_NODE_HOST;
}

static bool obeys_pfc(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	const struct weir_switch_spec *sw = &lab->nodes[port->node].sw;

	return (port->obey_pfc || port->dcbx.feigns_pfc) &&
	       (is_host(lab, port) || sw->mode != WEIR_MODE_WIRE || !sw->pass.pfc);
}

bool weir_dcbx_owns_pfc(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	return obeys_pfc(lab, port) && port->pfc == WEIR_PFC_SOFTWARE;
}

static bool pfc_is_willing(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	return port->dcbx.willing && weir_dcbx_owns_pfc(lab, port);
}

/*
 * Turns the port's weights into ETS shares that add up to 100%. Each priority is a traffic class,
 * except that the virtual channels of a weighted class share one.
 */
static struct weir_ets own_ets(const struct weir_lab *lab, const struct weir_dcbx_spec *spec)
{
	struct weir_ets ets = {0};
	unsigned int weighted = 0;
	int total = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const uint8_t first = weir_channel_map(lab, p).priorities[0];
		const bool is_strict = spec->weights[first] == WEIR_DCBX_STRICT;

		ets.classes[p] = is_strict ? (uint8_t)p : first;
		if (is_strict)
			continue;
		ets.algorithms[p] = WEIR_ETS_WEIGHTED;
		if (p != first)
			continue;
		ets.percents[p] = 1;
		weighted |= 1U << p;
		total += spec->weights[p];
	}
	for (int given = __builtin_popcount(weighted); weighted != 0 && given < 100; given++) {
		unsigned int neediest = 0;
		int most = INT32_MIN;

		WEIR_FOR_EACH_BIT(p, weighted) {
			const int need = 100 * spec->weights[p] - total * ets.percents[p];

			if (need > most) {
				most = need;
				neediest = p;
			}
		}
		ets.percents[neediest]++;
	}
	return ets;
}

static unsigned int algorithm_of(const struct weir_ets *ets, unsigned int priority)
{
	const unsigned int class = ets->classes[priority];

	return class < WEIR_ETS_CLASSES ? ets->algorithms[class] : WEIR_ETS_STRICT;
}

/* Why the scheduler cannot do what the tables say, or NULL. */
static const char *ets_obstacle(const struct weir_ets *ets)
{
	unsigned int total = 0, last_strict = 0;
	bool shares = false;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		const unsigned int class = ets->classes[p];

		if (class >= WEIR_ETS_CLASSES && class != WEIR_ETS_UNLIMITED_CLASS)
			return "the recommendation has a reserved traffic class";
		if (algorithm_of(ets, p) == WEIR_ETS_WEIGHTED) {
			shares = true;
			continue;
		}
		if (algorithm_of(ets, p) != WEIR_ETS_STRICT)
			return "the recommendation has an algorithm other than strict and ETS";
		if (class < last_strict)
			return "the recommendation serves a lower strict priority before a higher";
		last_strict = class;
	}
	for (unsigned int class = 0; class < WEIR_ETS_CLASSES; class ++)
		total += ets->algorithms[class] == WEIR_ETS_WEIGHTED ? ets->percents[class] : 0;
	return shares && total != 100 ? "the recommended shares do not add up to 100%" : NULL;
}

void weir_dcbx_schedule(struct weir_sched *sched, const struct weir_ets *ets)
{
	*sched = (struct weir_sched){0};
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (algorithm_of(ets, p) == WEIR_ETS_STRICT) {
			sched->strict |= 1U << p;
			continue;
		}
		sched->quantum_bytes[p] = RTE_MAX(
			ets->percents[ets->classes[p]] * WEIR_DWRR_UNIT_BYTES, LEAST_QUANTUM_BYTES);
		for (unsigned int other = 0; other < WEIR_PRIORITIES; other++)
			sched->sharers[p] |= (other != p && ets->classes[other] == ets->classes[p])
					     << other;
	}
}

static struct weir_dcbx_outcome mismatch(const char *reason)
{
	return (struct weir_dcbx_outcome){WEIR_DCBX_MISMATCH, reason};
}

static struct weir_dcbx_outcome settled(bool adopted)
{
	return (struct weir_dcbx_outcome){adopted ? WEIR_DCBX_ADOPTED : WEIR_DCBX_AGREED, NULL};
}

/* Of two willing ports, the settings of the one with the lower MAC address prevail. */
static bool adopts_from_peer(const struct ends *ends, bool willing, bool peer_willing)
{
	return willing && (!peer_willing || ends->peer->src_mac < ends->port->mac);
}

static struct weir_dcbx_outcome negotiate_pfc(const struct ends *ends, uint8_t *pfc)
{
	const struct weir_lldpdu *peer = ends->peer;
	const uint8_t own = *pfc;

	if (peer->pfc == own)
		return settled(false);
	if (adopts_from_peer(ends, pfc_is_willing(ends->lab, ends->port), peer->pfc_willing)) {
		*pfc = peer->pfc;
		if (!is_host(ends->lab, ends->port))
			*pfc &= weir_port_lossless(ends->lab, ends->port - ends->lab->ports);
		return *pfc == peer->pfc ? settled(true)
					 : mismatch("the neighbour has PFC on a priority for which "
						    "this switch has no headroom");
	}
	if (peer->pfc_willing)
		return (struct weir_dcbx_outcome){
			WEIR_DCBX_PENDING,
			"the neighbour is willing, but has PFC on other priorities"};
	return mismatch(ends->port->dcbx.willing
				? "the neighbour has PFC on other priorities, and this port's "
				  "cannot be changed"
				: "the neighbour has PFC on other priorities");
}

static struct weir_dcbx_outcome negotiate_ets(const struct weir_ets *told, struct weir_ets *ets)
{
	const char *obstacle = ets_obstacle(told);
	const bool differs = memcmp(told, ets, sizeof(*ets)) != 0;

	if (obstacle != NULL)
		return mismatch(obstacle);
	*ets = *told;
	return settled(differs);
}

/* The mask of the priorities that the neighbour gives to a protocol. */
static unsigned int priorities_of(const struct weir_lldpdu *peer, enum weir_selector selector,
				  unsigned int protocol)
{
	unsigned int mask = 0;

	for (unsigned int i = 0; i < peer->application_count; i++) {
		const struct weir_application *entry = &peer->applications[i];

		mask |= (entry->selector == selector && entry->protocol == protocol)
			<< entry->priority;
	}
	return mask;
}

static unsigned int roce_priorities(const struct weir_lldpdu *peer)
{
	return priorities_of(peer, WEIR_SELECTOR_UDP, WEIR_ROCE_UDP_PORT) |
	       priorities_of(peer, WEIR_SELECTOR_PORT, WEIR_ROCE_UDP_PORT);
}

/* Whether `mask` has the priority. An empty mask, from a neighbour with no entry, allows any. */
static bool allows(unsigned int mask, unsigned int priority)
{
	return mask == 0 || (mask >> priority & 1) != 0;
}

/* A DSCP that the neighbour maps to the priority. The lab's own is preferred, and the fallback. */
static uint8_t choose_dscp(const struct ends *ends, unsigned int priority)
{
	const uint8_t own = ends->lab->classes[priority].dscp;

	for (unsigned int i = 0; i < WEIR_DSCPS; i++) {
		const unsigned int dscp = (own + i) % WEIR_DSCPS;

		if ((priorities_of(ends->peer, WEIR_SELECTOR_DSCP, dscp) >> priority & 1) != 0)
			return (uint8_t)dscp;
	}
	return own;
}

/* Adopts the neighbour's priority for UDP port 4791, or failing that its priority for our DSCP. */
static void follow_roce(const struct ends *ends, struct weir_dcbx *dcbx)
{
	const unsigned int told =
		roce_priorities(ends->peer)
			?: priorities_of(ends->peer, WEIR_SELECTOR_DSCP, dcbx->roce_dscp);

	if (!allows(told, dcbx->roce_priority))
		dcbx->roce_priority = (uint8_t)__builtin_ctz(told);
	if (roce_priorities(ends->peer) != 0)
		dcbx->roce_dscp = choose_dscp(ends, dcbx->roce_priority);
}

/* The priority that the port gives to a DSCP, or -1 if it has no rule for it. */
static int dscp_priority(const struct weir_lab *lab, const struct weir_port_spec *port,
			 const struct weir_dcbx *dcbx, unsigned int dscp)
{
	if (is_host(lab, port))
		return dscp == dcbx->roce_dscp ? dcbx->roce_priority : -1;
	return port->trust == WEIR_TRUST_DSCP ? lab->dscp_priority[dscp] : -1;
}

/* What the neighbour's table contradicts, or NULL. */
static const char *contradiction(const struct ends *ends, const struct weir_dcbx *dcbx)
{
	if (!allows(roce_priorities(ends->peer), dcbx->roce_priority))
		return "the neighbour gives RoCE another priority";
	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++) {
		const int priority = dscp_priority(ends->lab, ends->port, dcbx, dscp);

		if (priority >= 0 &&
		    !allows(priorities_of(ends->peer, WEIR_SELECTOR_DSCP, dscp), priority))
			return "the neighbour gives a DSCP another priority";
	}
	return NULL;
}

/*
 * The application TLV has no willing bit, so that of PFC or ETS is used. Only a host can adopt a
 * priority, since a switch has one DSCP map for all ports. So a switch never counts as willing.
 */
static struct weir_dcbx_outcome negotiate_roce(const struct ends *ends, struct weir_dcbx *dcbx)
{
	const struct weir_lldpdu *peer = ends->peer;
	const bool peer_willing =
		(peer->has_pfc ? peer->pfc_willing : peer->ets_willing) &&
		(peer->capabilities == 0 || (peer->capabilities & WEIR_LLDP_STATION) != 0);
	const bool follows = adopts_from_peer(
		ends, ends->port->dcbx.willing && is_host(ends->lab, ends->port), peer_willing);
	const struct weir_dcbx own = *dcbx;

	if (follows)
		follow_roce(ends, dcbx);

	const char *reason = contradiction(ends, dcbx);

	if (reason == NULL)
		return settled(dcbx->roce_priority != own.roce_priority ||
			       dcbx->roce_dscp != own.roce_dscp);
	return (struct weir_dcbx_outcome){
		peer_willing && !follows ? WEIR_DCBX_PENDING : WEIR_DCBX_MISMATCH, reason};
}

static void refuse_all(struct weir_dcbx *dcbx, const char *reason)
{
	for (unsigned int feature = 0; feature < WEIR_DCBX_FEATURES; feature++)
		dcbx->outcomes[feature] = mismatch(reason);
}

struct weir_dcbx weir_dcbx_negotiate(const struct weir_lab *lab, const struct weir_port_spec *port,
				     const struct weir_lldpdu *neighbours, unsigned int count)
{
	struct ends ends = {lab, port, NULL};
	struct weir_dcbx dcbx = {
		.pfc = obeys_pfc(lab, port) ? port->dcbx.pfc : 0,
		.ets = own_ets(lab, &port->dcbx),
		.roce_priority = port->dcbx.roce_priority,
		.roce_dscp = lab->classes[port->dcbx.roce_priority].dscp,
	};
	unsigned int speakers = 0;
	bool cee = false;

	for (const struct weir_lldpdu *pdu = neighbours; pdu < neighbours + count; pdu++) {
		cee |= pdu->has_cee;
		if (pdu->has_pfc || pdu->has_ets || pdu->has_recommendation ||
		    pdu->has_applications) {
			ends.peer = pdu;
			speakers++;
		}
	}
	if (speakers > 1)
		refuse_all(&dcbx, "more than one neighbour speaks DCBX");
	else if (speakers == 0 && cee)
		refuse_all(&dcbx, "the neighbour speaks only CEE, not IEEE DCBX");
	if (speakers != 1)
		return dcbx;
	if (ends.peer->has_pfc)
		dcbx.outcomes[WEIR_DCBX_PFC] = negotiate_pfc(&ends, &dcbx.pfc);
	if (ends.peer->has_recommendation && port->dcbx.willing)
		dcbx.outcomes[WEIR_DCBX_ETS] = negotiate_ets(&ends.peer->recommendation, &dcbx.ets);
	if (ends.peer->application_count > 0)
		dcbx.outcomes[WEIR_DCBX_APPLICATION] = negotiate_roce(&ends, &dcbx);
	return dcbx;
}

void weir_dcbx_advertise(const struct weir_lab *lab, const struct weir_port_spec *port,
			 const struct weir_dcbx *dcbx, struct weir_lldpdu *pdu)
{
	pdu->has_ets = pdu->has_pfc = pdu->has_applications = true;
	pdu->has_recommendation = !port->dcbx.willing;
	pdu->ets_willing = port->dcbx.willing;
	pdu->max_classes = WEIR_ETS_CLASSES;
	pdu->ets = pdu->recommendation = dcbx->ets;
	pdu->pfc_willing = pfc_is_willing(lab, port);
	pdu->max_pfc_classes =
		is_host(lab, port) && weir_dcbx_owns_pfc(lab, port)
			? WEIR_PRIORITIES
			: (uint8_t)__builtin_popcount(weir_port_lossless(lab, port - lab->ports));
	pdu->pfc = dcbx->pfc;
	pdu->applications[0] = (struct weir_application){dcbx->roce_priority, WEIR_SELECTOR_UDP,
							 WEIR_ROCE_UDP_PORT};
	pdu->application_count = 1;
	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++) {
		const int priority = dscp_priority(lab, port, dcbx, dscp);

		if (priority > 0)
			pdu->applications[pdu->application_count++] = (struct weir_application){
				(uint8_t)priority, WEIR_SELECTOR_DSCP, (uint16_t)dscp};
	}
}
