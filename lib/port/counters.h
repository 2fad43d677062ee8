/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port counts, on either kind of node. docs/reference/results.md lists the same. */
#pragma once

#include <stdbool.h>

#include "base/counters.h"

#define WEIR_PORT_COUNTERS(X) \
	X(rx_frames, "frames received, PFC included") \
	X(rx_bytes, "bytes received, without the FCS") \
	X(tx_frames, "frames sent, PFC included") \
	X(tx_bytes, "bytes sent, without the FCS") \
	X(pfc_rx_frames, "PFC frames received") \
	X(pfc_tx_frames, "PFC frames sent") \
	X(link_pause_rx_frames, "802.3x frames received, which are ignored") \
	X(lldp_rx_frames, "LLDP frames that ended at this port") \
	X(lldp_tx_frames, "LLDP frames that this port made") \
	X(lacp_rx_frames, "LACP frames that ended at this port") \
	X(lacp_tx_frames, "LACP frames that this port made") \
	X(bfd_rx_frames, "BFD packets that ended at this port") \
	X(bfd_tx_frames, "BFD packets that this port made") \
	X(bfd_downs, "times that this port's BFD session went down after it was up") \
	X(keepalive_lapses, "times that a neighbour's BFD or LACP timed out as weir was late") \
	X(punted_frames, "received frames that went up to the routing daemon") \
	X(injected_frames, "frames of the routing daemon that this port sent") \
	X(encapsulated_frames, "received frames that went into a VXLAN tunnel") \
	X(decapsulated_frames, "received frames that came out of a VXLAN tunnel") \
	X(macsec_rx_frames, "received frames that MACsec found genuine") \
	X(macsec_tx_frames, "frames that MACsec protected") \
	X(macsec_rekeys, "times that this port began to send under another key") \
	X(ecn_marked_frames, "frames that this port marked CE") \
	X(trimmed_frames, "frames that this port trimmed, as their queue was full") \
	X(trimmed_tx_frames, "trimmed frames that this port sent") \
	X(trimmed_drops, "trimmed frames that this port dropped after all") \
	X(credit_rx_frames, "credit frames received") \
	X(credit_tx_frames, "credit frames sent") \
	X(telemetry_frames, "frames into which this port wrote its telemetry") \
	X(telemetry_overflows, "frames that had no room left for this port's telemetry") \
	X(reduced_frames, "received frames that ended in this switch's in-network reduction") \
	X(reduction_tx_frames, "frames that an in-network reduction made for this port") \
	X(corrupted_frames, "frames in which this port flipped a bit") \
	X(delayed_frames, "frames that this port held back, for others to overtake") \
	X(duplicated_frames, "copies that this port made of received frames") \
	X(flooded_frames, "received frames that a bridge sent to every port of their VLAN") \
	X(filtered_frames, \
	  "received frames that were not meant to go further or not for this host") \
	X(unlearned_frames, "received frames whose source a bridge had no room to learn") \
	X(icrc_checked_frames, "received frames whose ICRC a host checked") \
	X(tx_drops, "drops of frames that this port was to send") \
	X(lossless_drops, "drops of frames in a lossless class") \
	X(pause_lapses, "pauses that ran out before this port could refresh them")

#define WEIR_PRIORITY_COUNTERS(X) \
	X(tx_frames, "frames sent") \
	X(tx_bytes, "bytes sent, without the FCS") \
	X(drops, "frames dropped") \
	X(queue_drops, "frames that its egress queue dropped") \
	X(ecn_marked_frames, "frames marked CE") \
	X(trimmed_frames, "frames trimmed, as its egress queue was full") \
	X(trimmed_tx_frames, "trimmed frames that were sent") \
	X(trimmed_drops, "trimmed frames that were dropped after all") \
	X(xoff_rx_frames, "PFC frames received that paused this priority") \
	X(xoff_tx_frames, "PFC frames sent that paused this priority") \
	X(storms_detected, "pause storms that the watchdog found") \
	X(storms_restored, "pause storms that the watchdog saw end")

#define WEIR_DROP_REASONS(X) \
	X(malformed, "too short for its headers, or its lengths disagree") \
	X(oversize, "larger than this port's MTU") \
	X(egress_mtu, "larger than the MTU of the port that it was bound for") \
	X(bad_source, "its source is a group address") \
	X(vlan, "this port is not in its VLAN") \
	X(no_link, "the port that it was bound for has no link") \
	X(link_down, "its link was down") \
	X(fcs, "a bit error on its link had damaged it") \
	X(impair_loss, "the port's impairment lost it") \
	X(impair_rate, "the queue before the impairment's rate limit was full") \
	X(impair_limit, "the impairment already held as many frames as it may") \
	X(exact, "an exact rule chose it") \
	X(macsec_untagged, "it came to a MACsec port without a SecTAG") \
	X(macsec_bad_tag, "its SecTAG was invalid") \
	X(macsec_unknown_sci, "its SCI was not the peer's") \
	X(macsec_no_key, "there is no key with its association number") \
	X(macsec_replayed, "its packet number was below the replay window") \
	X(macsec_forged, "its ICV was wrong") \
	X(macsec_no_number, "the port had no packet number left to send it under") \
	X(no_route, "a router had no route for it, or none with a next hop that is up") \
	X(no_neighbour, "its next hop did not answer ARP or neighbour discovery in time") \
	X(ttl, "its TTL or hop limit ran out") \
	X(lacp_invalid, "it was an LACP frame that breaks the rules of 802.1AX") \
	X(not_collecting, "it came to a member that LACP has not put in its LAG") \
	X(bfd_invalid, "it was a BFD packet that RFC 5880 or RFC 5881 says to discard") \
	X(punt_limit, "more frames came for the routing daemon than may go up to it") \
	X(unknown_vni, "it came through a tunnel with a VNI that this switch does not have") \
	X(tunnel_ecn, "its tunnel was marked CE, and it is not ECN-capable itself") \
	X(headroom_full, "its priority group's headroom was used up") \
	X(headroom_pool_full, "the shared headroom pool was used up") \
	X(queue_limit, "its queue was at its threshold") \
	X(buffer_full, "the shared buffer was used up") \
	X(wred, "it was chosen for a mark and is not ECN-capable") \
	X(watchdog_egress, "the watchdog had shut its queue") \
	X(watchdog_ingress, "it came from a port and priority that the watchdog had shut") \
	X(icrc, "its ICRC was wrong") \
	X(uet_crc, "the CRC in its UET trailer was wrong") \
	X(trimmed, "a switch had trimmed it, and its transport cannot use what was left") \
	X(credit_invalid, "it was a credit frame that this port cannot use") \
	X(no_credit, "its sender had no credit for it") \
	X(reduction_invalid, "it was for an in-network reduction that cannot use it") \
	X(unknown_qp, "no queue pair or stream here has its number") \
	X(bad_request, "it broke the rules of its transport") \
	X(no_mbuf, "weir had no mbuf for a copy of it") \
	X(chained, "a device gave it to weir in several segments")

struct weir_port_counters {
	WEIR_PORT_COUNTERS(WEIR_COUNTER_FIELD)
};

struct weir_priority_counters {
	WEIR_PRIORITY_COUNTERS(WEIR_COUNTER_FIELD)
};

/* The frames that a port's own protocols have sent. They never pass through its node. */
static inline uint64_t weir_protocol_tx_frames(const struct weir_port_counters *counters)
{
	return counters->lldp_tx_frames + counters->lacp_tx_frames + counters->bfd_tx_frames +
	       counters->injected_frames + counters->credit_tx_frames;
}

/* The received frames that have ended at those protocols. */
static inline uint64_t weir_protocol_rx_frames(const struct weir_port_counters *counters)
{
	return counters->lldp_rx_frames + counters->lacp_rx_frames + counters->bfd_rx_frames +
	       counters->punted_frames + counters->credit_rx_frames;
}

#define WEIR_DROP_ENUMERATOR(name, help) WEIR_DROP_##name,

enum weir_drop {
	WEIR_DROP_REASONS(WEIR_DROP_ENUMERATOR) WEIR_DROPS,
	WEIR_NO_DROP = WEIR_DROPS,
};

static inline bool weir_drop_is_by_queue(enum weir_drop reason)
{
	return reason == WEIR_DROP_queue_limit || reason == WEIR_DROP_buffer_full ||
	       reason == WEIR_DROP_wred || reason == WEIR_DROP_watchdog_egress;
}

/* The frames whose transport's own CRC was wrong: RoCE's ICRC, or UET's trailer. */
static inline uint64_t weir_icrc_errors(const uint64_t drops[WEIR_DROPS])
{
	return drops[WEIR_DROP_icrc] + drops[WEIR_DROP_uet_crc];
}

/* An interface's standard counters, as in sFlow and gNMI, from its drops by reason. */
static inline uint64_t weir_in_errors(const uint64_t drops[WEIR_DROPS])
{
	return drops[WEIR_DROP_malformed] + drops[WEIR_DROP_oversize] + drops[WEIR_DROP_fcs] +
	       weir_icrc_errors(drops);
}

/* The drops that are neither errors nor the port's `tx_drops`, which are its out-discards. */
static inline uint64_t weir_in_discards(const uint64_t drops[WEIR_DROPS], uint64_t tx_drops)
{
	uint64_t all = 0;

	for (enum weir_drop reason = 0; reason < WEIR_DROPS; reason++)
		all += drops[reason];
	return all - weir_in_errors(drops) - tx_drops;
}

extern const struct weir_counter_list weir_port_counter_list;
extern const struct weir_counter_list weir_priority_counter_list;
extern const struct weir_counter_list weir_drop_list;
