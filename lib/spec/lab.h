/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab: what the network is. These structs are validated and complete: every default is filled
 * in, and every name is resolved to an index. docs/files.md describes the file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/address.h"
#include "wire/ether.h"
#include "wire/ip.h"

#define WEIR_NAME_BYTES 64
#define WEIR_MAX_NODES 16384
#define WEIR_MAX_SWITCH_PORTS 512
#define WEIR_MAX_ENDPOINTS 4096
#define WEIR_NO_PORT UINT32_MAX
/* A size that is worked out for each port: see spec/buffer_plan.h. */
#define WEIR_AUTO UINT64_MAX

struct weir_ecn_spec {
	bool enabled;
	uint64_t kmin_bytes;
	uint64_t kmax_bytes;
	double pmax;
};

/*
 * A traffic class, which is one priority. A lossless class is limited at each ingress port, and a
 * lossy one at each egress queue; reserve, alpha and limit apply there.
 */
struct weir_class_spec {
	char name[WEIR_NAME_BYTES]; /* empty for a priority that the lab does not name */
	uint8_t dscp; /* what hosts send: the first that the class claims */
	bool lossless;
	bool strict;
	uint32_t weight; /* DWRR, 1 to 100 */
	uint64_t reserve_bytes;
	double alpha; /* 0: the buffer's */
	uint64_t limit_bytes; /* a static threshold in place of the dynamic one; 0: none */
	uint64_t headroom_bytes; /* or WEIR_AUTO */
	uint64_t xon_bytes;
	uint64_t xon_offset_bytes; /* or WEIR_AUTO */
	struct weir_ecn_spec ecn;
};

enum weir_trust {
	WEIR_TRUST_DSCP,
	WEIR_TRUST_PCP,
};

enum weir_pfc_owner {
	WEIR_PFC_SOFTWARE,
	WEIR_PFC_HARDWARE,
};

struct weir_port_spec {
	char name[WEIR_NAME_BYTES]; /* a host's one port is "p0" */
	uint32_t node;
	uint32_t peer; /* the port at the link's other end, or WEIR_NO_PORT */
	char *device; /* or NULL */
	uint64_t mac; /* of a host: its first endpoint's, from which the others count up */
	uint64_t speed_bps; /* the same at both ends of a link */
	uint64_t delay_ps; /* one way; the same at both ends */
	uint32_t mtu_bytes; /* of the IP packet */
	enum weir_trust trust;
	enum weir_pfc_owner pfc;
	bool obey_pfc;
	uint64_t reaction_ps; /* how long it takes to obey a PFC frame */
	/* Of a bridge: the VLAN of untagged frames. Of a host: its tag, or -1 to send none. */
	int32_t vlan;
	uint64_t trunk[WEIR_VLANS / 64]; /* of a bridge: the VLANs that it carries tagged */
};

struct weir_buffer_spec {
	uint64_t size_bytes;
	uint32_t cell_bytes;
	double alpha;
	uint64_t headroom_pool_bytes; /* 0: each priority group has its headroom to itself */
};

enum weir_watchdog_action {
	WEIR_WATCHDOG_DROP,
	WEIR_WATCHDOG_FORWARD,
	WEIR_WATCHDOG_ALERT,
};

struct weir_watchdog_spec {
	bool enabled;
	uint64_t detect_ps;
	uint64_t restore_ps;
	uint64_t poll_ps;
	enum weir_watchdog_action action;
};

enum weir_switch_mode {
	WEIR_MODE_BRIDGE,
	WEIR_MODE_WIRE,
};

struct weir_switch_spec {
	enum weir_switch_mode mode;
	bool external;
	struct weir_buffer_spec buffer;
	struct weir_watchdog_spec watchdog;
	uint64_t mac_ageing_ps;
	uint32_t mac_entries;
};

enum weir_verify_icrc {
	WEIR_VERIFY_AUTO, /* sampled live, all in virtual time */
	WEIR_VERIFY_ALL,
	WEIR_VERIFY_SAMPLED,
	WEIR_VERIFY_OFF,
};

struct weir_host_spec {
	uint32_t endpoints;
	struct weir_ip ip; /* the first endpoint's, from which the others count up */
	uint32_t prefix_bits;
	struct weir_ip gateway; /* version 0 without one */
	bool resolve; /* ask with ARP or ND; if false, take the other hosts' MACs from the lab */
	enum weir_verify_icrc verify_icrc;
};

enum weir_node_kind {
	WEIR_NODE_SWITCH,
	WEIR_NODE_HOST,
};

struct weir_node_spec {
	char name[WEIR_NAME_BYTES];
	enum weir_node_kind kind;
	uint32_t first_port; /* its ports are consecutive in weir_lab.ports */
	uint32_t port_count;
	union {
		struct weir_switch_spec sw;
		struct weir_host_spec host;
	};
};

/* How weir itself runs live. */
struct weir_tester_spec {
	uint32_t ring_slots; /* of each direction of a ring or memif link; a power of two */
	uint64_t catch_up_ps; /* the most lost time that a port makes up for in one burst */
	uint64_t memory_bytes; /* the most that the frames in switch buffers may take */
};

struct weir_lab {
	char *path;
	struct weir_class_spec classes[WEIR_PRIORITIES]; /* by priority */
	uint8_t dscp_priority[WEIR_DSCPS];
	struct weir_tester_spec tester;
	struct weir_node_spec *nodes; /* switches, then hosts */
	uint32_t node_count;
	struct weir_port_spec *ports;
	uint32_t port_count;
};

/* The longest frame that a port takes: its MTU, an Ethernet header and one tag. */
static inline uint32_t weir_port_max_frame_bytes(const struct weir_port_spec *port)
{
	uint32_t bytes = port->mtu_bytes + WEIR_ETHER_BYTES + WEIR_VLAN_BYTES;

	return bytes < WEIR_MAX_FRAME_BYTES ? bytes : WEIR_MAX_FRAME_BYTES;
}

static inline bool weir_port_trunks(const struct weir_port_spec *port, unsigned int vlan)
{
	return (port->trunk[vlan / 64] >> vlan % 64 & 1) != 0;
}

/* Bit p is set if priority p is lossless. */
static inline uint8_t weir_lab_lossless(const struct weir_lab *lab)
{
	uint8_t mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		mask |= lab->classes[p].lossless << p;
	return mask;
}
