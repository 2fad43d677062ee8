/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab: what the network is. These structs are validated and complete: every default is filled
 * in, and every name is resolved to an index. docs/files.md describes the file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/name.h"
#include "base/time.h"
#include "spec/watch.h"
#include "wire/address.h"
#include "wire/ether.h"
#include "wire/ip.h"
#include "wire/sectag.h"

#define WEIR_MAX_NODES 65536 /* a generated MAC has two bytes for the index */
#define WEIR_MAX_SWITCH_PORTS 512
#define WEIR_MAX_ENDPOINTS 4096
#define WEIR_MAX_GPUS 512 /* in one server */
#define WEIR_NO_PORT UINT32_MAX
#define WEIR_NO_SEGMENT UINT32_MAX
/* "auto": weir works the value out. For sizes in the buffer, see spec/buffer_plan.h. */
#define WEIR_AUTO UINT64_MAX
#define WEIR_NO_LIMIT UINT64_MAX

struct weir_ecn_spec {
	bool enabled;
	uint64_t kmin_bytes;
	uint64_t kmax_bytes;
	double pmax;
};

/* What a lossy queue does with a frame that does not fit, in place of dropping it. */
struct weir_trim_spec {
	bool enabled;
	uint8_t priority; /* of the queue that takes what is left of the frame */
	uint8_t dscp; /* that it is given */
	uint8_t last_hop_dscp; /* in place of that, at a port that faces a host */
	uint16_t size_bytes; /* what is left of it, without the FCS; 0 if no class is named */
};

/* What follows from the `trim` of every port's classes, whether or not it is enabled. Masks. */
struct weir_trimmed_spec {
	uint64_t dscps; /* those that a switch gives to a trimmed frame */
	uint64_t last_hop_dscps; /* those of them that only ports which face hosts give */
	uint8_t priorities; /* those whose queues may hold trimmed frames */
};

/* How a lossless class keeps its sender from overrunning the receiver's buffer. */
enum weir_flow_control {
	WEIR_FLOW_CONTROL_PFC,
	WEIR_FLOW_CONTROL_CREDIT,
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
	bool watchdog; /* the switch's PFC watchdog covers it */
	/* What the lab cannot state of a real switch. Only `weir qualify` reads these. */
	bool estimated; /* its thresholds and headroom are guesses */
	bool pcp_remapped; /* the switch puts the PCP of this number in another class */
	uint8_t channels; /* the mask of the priorities that are its virtual channels, or 0 */
	bool is_further_channel; /* it is one of those, and a copy of the class that has them */
	uint32_t weight; /* DWRR, 1 to 100 */
	uint64_t reserve_bytes;
	double alpha; /* 0: the buffer's */
	uint64_t limit_bytes; /* a static threshold in place of the dynamic one; 0: none */
	uint64_t headroom_bytes; /* or WEIR_AUTO */
	uint64_t xon_bytes;
	uint64_t xon_offset_bytes; /* or WEIR_AUTO */
	struct weir_ecn_spec ecn;
	struct weir_trim_spec trim;
	uint8_t flow_control; /* an enum weir_flow_control */
	uint64_t credit_bytes; /* the buffer that a port offers its neighbour, or WEIR_AUTO */
};

static inline bool weir_class_has_credits(const struct weir_class_spec *class)
{
	return class->lossless && class->flow_control == WEIR_FLOW_CONTROL_CREDIT;
}

/* The lab's classes, with those of a node and one of its ports merged over them. */
struct weir_class_set {
	struct weir_class_spec classes[WEIR_PRIORITIES];
};

enum weir_trust {
	WEIR_TRUST_DSCP,
	WEIR_TRUST_PCP,
};

enum weir_pfc_owner {
	WEIR_PFC_SOFTWARE,
	WEIR_PFC_HARDWARE,
};

/* An address with its subnet's length, or a subnet. */
struct weir_prefix {
	struct weir_ip ip; /* version 0 for none */
	uint8_t bits;
};

/* What is done to the frames that a port receives. The doubles are probabilities. */
struct weir_impair_spec {
	uint64_t delay_ps;
	uint64_t jitter_ps; /* a random further delay, which keeps frames in order */
	uint64_t rate_bps; /* or WEIR_NO_LIMIT */
	uint64_t queue_bytes; /* that may wait to be sent at that rate */
	uint64_t reorder_delay_ps;
	uint32_t limit_frames; /* that may be held at once; all ones for no limit */
	double loss;
	double bit_error_rate;
	double corrupt;
	double reorder;
	double duplicate;
	double mark;
};

/* Whether the impairment delays any frame. */
static inline bool weir_impair_holds(const struct weir_impair_spec *spec)
{
	return spec->delay_ps + spec->jitter_ps != 0 || spec->rate_bps != WEIR_NO_LIMIT ||
	       spec->reorder != 0;
}

/* The longest that it delays a frame, not counting that frame's own time at a limited rate. */
static inline uint64_t weir_impair_longest_ps(const struct weir_impair_spec *spec)
{
	return spec->delay_ps + spec->jitter_ps +
	       (spec->reorder != 0 ? spec->reorder_delay_ps : 0) +
	       (spec->rate_bps != WEIR_NO_LIMIT
			? weir_bytes_to_ps(spec->queue_bytes, spec->rate_bps)
			: 0);
}

static inline bool weir_impair_is_on(const struct weir_impair_spec *spec)
{
	return weir_impair_holds(spec) ||
	       spec->loss + spec->bit_error_rate + spec->corrupt + spec->duplicate + spec->mark !=
		       0;
}

enum weir_macsec_cipher {
	WEIR_GCM_AES_128,
	WEIR_GCM_AES_256,
	WEIR_GCM_AES_XPN_128,
	WEIR_GCM_AES_XPN_256,
};

enum weir_macsec_pfc {
	WEIR_MACSEC_PFC_CLEAR, /* sent in clear, and taken either way */
	WEIR_MACSEC_PFC_PROTECTED, /* sent protected, and taken either way */
	WEIR_MACSEC_PFC_STRICT, /* sent and taken only protected */
};

/* A secure channel each way between a port and one peer. No key is ever in a lab. */
struct weir_macsec_spec {
	bool enabled;
	bool encrypt;
	bool send_sci;
	bool end_station;
	enum weir_macsec_cipher cipher;
	enum weir_macsec_pfc pfc;
	char *key_file; /* or NULL */
	uint64_t sci;
	uint64_t peer_sci;
	uint32_t ssci; /* these two only with XPN */
	uint32_t peer_ssci;
	uint64_t replay_window; /* or WEIR_NO_LIMIT */
	uint64_t rekey_after; /* the last packet number under a key that has a successor */
	uint64_t rekey_delay_ps; /* of the wall clock */
	uint32_t reserve; /* how many packet numbers are reserved on disk at a time */
};

#define WEIR_MAX_NIC_QUEUES 8

#define WEIR_NIC_TIMESTAMPS_AUTO (-1) /* only in a run that uses arrival times */
#define WEIR_NIC_ANY_SPEED UINT64_MAX

enum weir_fec {
	WEIR_FEC_KEEP, /* as the NIC has it */
	WEIR_FEC_AUTO,
	WEIR_FEC_OFF,
	WEIR_FEC_BASER,
	WEIR_FEC_RS,
};

/* How a port's NIC is used, and what `weir probe` found of it. Other devices ignore this. */
struct weir_nic_spec {
	uint32_t queues; /* receive and transmit queue pairs; a power of two */
	int8_t timestamps; /* true, false or WEIR_NIC_TIMESTAMPS_AUTO */
	bool sends_pfc; /* it lets weir's own pause frames out */
	bool receives_pfc; /* it hands pause frames to weir */
	bool autoneg;
	enum weir_fec fec;
	uint64_t link_speed_bps; /* the only speed that the link may take, or WEIR_NIC_ANY_SPEED */
	/* Of the wall clock: how long the link may take to come up, and must then stay up. */
	uint64_t link_timeout_ps;
	uint64_t settle_ps;
};

struct weir_lldp_spec {
	bool enabled;
	uint32_t hold; /* intervals for which a neighbour is to remember us */
	uint64_t interval_ps;
};

#define WEIR_DCBX_STRICT UINT8_MAX

/* A port's own DCBX settings, which hold until it adopts a neighbour's. */
struct weir_dcbx_spec {
	bool enabled; /* only with LLDP */
	bool willing;
	bool feigns_pfc; /* only a test of a switch sets this: it claims PFC, and ignores pauses */
	uint8_t pfc; /* a mask of priorities */
	uint8_t roce_priority;
	uint8_t weights[WEIR_PRIORITIES]; /* 1 to 100, or WEIR_DCBX_STRICT */
};

/* Single-hop BFD (RFC 5880, RFC 5881) with a port's one neighbour; on a LAG, for each member. */
struct weir_bfd_spec {
	bool enabled;
	uint8_t multiplier;
	uint8_t dscp;
	struct weir_ip neighbour; /* version 0 until the port has heard from it */
	struct weir_ip source; /* the port's own address in the session; likewise */
	uint32_t neighbour_port; /* that has the session's other end, or WEIR_NO_PORT */
	uint64_t interval_ps;
};

/* LACP on a member of a LAG. Without it, the LAG is static. */
struct weir_lacp_spec {
	bool enabled;
	bool passive; /* it speaks only to a partner that is active */
	bool fast; /* it asks for an LACPDU every second, and not every 30 */
};

struct weir_advertisement_spec {
	bool enabled;
	uint64_t interval_ps;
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
	uint32_t class_set; /* 0 for the lab's classes; else 1 + an index into lab->class_sets */
	enum weir_trust trust;
	enum weir_pfc_owner pfc;
	bool obey_pfc;
	uint8_t watched; /* a mask of enum weir_watcher */
	uint64_t reaction_ps; /* how long it takes to obey a PFC frame */
	/* On a bridge, the VLAN of untagged frames. On a host or router, its tag; -1 for none. */
	int32_t vlan;
	uint64_t trunk[WEIR_VLANS / 64]; /* of a bridge: the VLANs that it carries tagged */
	struct weir_prefix addresses[2]; /* of a router: its IPv4 and its IPv6 address */
	bool is_unnumbered; /* a router port that has only its link-local address */
	struct weir_advertisement_spec advertisement; /* of a router */
	uint32_t lag; /* 0 for none; else 1 + an index into lab->lags */
	uint16_t tenant; /* 0 for none; else 1 + an index into lab->tenants */
	struct weir_lacp_spec lacp;
	struct weir_bfd_spec bfd;
	struct weir_nic_spec nic;
	struct weir_impair_spec impair;
	struct weir_lldp_spec lldp;
	struct weir_dcbx_spec dcbx;
	struct weir_macsec_spec macsec;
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
	WEIR_MODE_ROUTER,
};

enum weir_balance_mode {
	WEIR_BALANCE_ECMP,
	WEIR_BALANCE_FLOWLET,
	WEIR_BALANCE_SPRAY,
};

/* The header fields that the ECMP hash may cover. */
enum weir_hash_field {
	WEIR_HASH_SRC_IP = 1 << 0,
	WEIR_HASH_DST_IP = 1 << 1,
	WEIR_HASH_PROTOCOL = 1 << 2,
	WEIR_HASH_SRC_PORT = 1 << 3,
	WEIR_HASH_DST_PORT = 1 << 4,
	WEIR_HASH_QP = 1 << 5,
};

enum weir_spray_choice {
	WEIR_SPRAY_QUALITY,
	WEIR_SPRAY_ROUND_ROBIN,
};

/* How a router chooses among the next hops of a route. */
struct weir_balance_spec {
	enum weir_balance_mode mode;
	uint32_t fields; /* a mask of enum weir_hash_field */
	uint64_t seed; /* of the hash; WEIR_AUTO: drawn for each switch from the run's seed */
	uint64_t idle_ps; /* after which a flow may take another next hop */
	uint32_t table_entries; /* of flowlets or sprayed flows; a power of two */
	enum weir_spray_choice spray;
};

struct weir_next_hop {
	struct weir_ip via;
	uint16_t port; /* among the switch's own */
	uint32_t weight; /* while every link is up; 0 if it is used only after a failure */
	uint32_t live_weight; /* with the links that are up; 0 if it then leads nowhere */
};

struct weir_hop_group {
	uint32_t first_hop;
	uint32_t hop_count; /* at least 1, at most WEIR_MAX_SWITCH_PORTS */
};

struct weir_route {
	struct weir_prefix prefix; /* with its host bits zero */
	uint32_t group;
};

/*
 * A router's routes, without its connected subnets. Routes with equal next hops share a group. The
 * last groups are those of the switch's LAGs, in their order. They are all that a bridge has.
 */
struct weir_routes {
	struct weir_route *routes;
	struct weir_hop_group *groups;
	struct weir_next_hop *hops;
	uint32_t route_count;
	uint32_t group_count;
	uint32_t hop_count;
	/* Of a VTEP: see spec/vxlan.h. A layer 2 tenant floods to each of its tunnels. */
	struct weir_tunnel_spec *tunnels;
	struct weir_overlay_route *overlay_routes;
	uint32_t tunnel_count;
	uint32_t overlay_route_count;
};

/* What a wire-mode switch passes on to its other port, and does not handle itself. */
struct weir_pass_spec {
	bool pfc;
	bool lldp;
	bool link; /* the loss of a link */
};

/* A switch's part in in-network reductions. */
struct weir_reduction_spec {
	bool enabled;
	uint32_t trees; /* that it can be part of at once. Each has one slot of its own */
	uint32_t slots; /* that those share. A slot holds a chunk until its result has passed */
};

struct weir_switch_spec {
	enum weir_switch_mode mode;
	bool external;
	bool cut_through; /* it begins to forward a frame before all of it has arrived */
	bool is_output_queued; /* each egress queue is one FIFO, and not a VOQ for each ingress */
	struct weir_pass_spec pass;
	struct weir_buffer_spec buffer;
	struct weir_watchdog_spec watchdog;
	struct weir_reduction_spec reduction;
	uint64_t mac_ageing_ps;
	uint32_t mac_entries; /* the MAC table's size; on a router, the neighbour table's */
	struct weir_balance_spec balance;
	uint64_t failover_ps; /* from a link's change until this router's routes follow it */
	uint32_t lag_count;
	bool auto_routes; /* it gets shortest-path routes as well as the given ones */
	struct weir_routes given_routes;
	struct weir_routes routes; /* all of them, with every link up */
	struct weir_vtep_spec *vtep; /* of spec/vxlan.h; NULL unless it has a port in a tenant */
};

enum weir_verify_icrc {
	WEIR_VERIFY_AUTO, /* every frame; but live, only a sample of those passed by pointer */
	WEIR_VERIFY_ALL,
	WEIR_VERIFY_SAMPLED,
	WEIR_VERIFY_OFF,
};

struct weir_host_spec {
	uint32_t endpoints;
	struct weir_ip ip; /* the first endpoint's, from which the others count up */
	uint32_t prefix_bits;
	bool subnet_is_generated; /* weir made it for a router's port, so it overlaps no other */
	struct weir_ip gateway; /* version 0 without one */
	bool resolve; /* ask with ARP or ND; if false, take the other hosts' MACs from the lab */
	enum weir_verify_icrc verify_icrc;
	int32_t process; /* the MPI process that runs it; -1 leaves the choice to weir */
	/* GPUs of one server are consecutive hosts, one on each rail, joined by a scale-up link. */
	uint32_t rail; /* its place in its server */
	uint32_t server_size; /* 0 or 1 for a host that stands alone */
	uint32_t second_plane_node; /* the host that is this GPU's other port; 0 for none */
	bool is_second_plane; /* it is such a host, a "twin" in the manual, and is no rank */
	struct weir_peer_spec *peer; /* of spec/peer.h, or NULL */
};

enum weir_node_kind {
	WEIR_NODE_SWITCH,
	WEIR_NODE_HOST,
};

/* In-band telemetry. A switch writes its record into a frame, in room that a host has left. */
struct weir_telemetry_spec {
	bool enabled;
	uint8_t hops; /* of a host: the records for which it leaves room */
	uint16_t namespace_id;
};

struct weir_node_spec {
	char name[WEIR_NAME_BYTES];
	enum weir_node_kind kind;
	uint32_t first_port; /* its ports are consecutive in weir_lab.ports */
	uint32_t port_count;
	/*
	 * The node's own time. Of a switch: from a frame's last bit in (with cut-through, its first
	 * bit in) to its first bit out of an idle port. Of a host: its NIC's time, each way.
	 */
	uint64_t latency_ps;
	struct weir_telemetry_spec telemetry;
	struct weir_bgp_spec *bgp; /* of spec/bgp.h, or NULL */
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
	uint64_t neighbour_timeout_ps; /* of the wall clock: a live host's wait for ARP or NDP */
};

/* The link between the GPUs of a server. It is a rate and a delay, and carries no frames. */
struct weir_scale_up_spec {
	uint64_t speed_bps; /* of each GPU, each way; 0: there is none */
	uint64_t delay_ps;
	bool pxn; /* data for another rail first crosses to this server's GPU on that rail */
	bool collective_pxn; /* collectives do so as NCCL does, unless the lab turns PXN off */
};

/* What `fabric.oversubscription` asked for, and what each leaf got. */
struct weir_oversubscription_spec {
	double asked; /* 0 if the lab asks for no ratio */
	bool sets_speed; /* of the uplinks, since the lab fixes their number */
	uint32_t uplinks;
	uint64_t uplink_speed_bps;
	uint64_t downlinks_bps; /* all together */
};

/* A broadcast domain: the hosts and router ports on one link, or in one VLAN of some bridges. */
struct weir_segment {
	uint32_t *members; /* ports, in rising order, so that routers come first */
	uint32_t member_count;
	uint32_t router_count;
	bool open; /* it may have more members, behind a device or an external switch */
};

struct weir_segments {
	struct weir_segment *at;
	uint32_t count;
	uint32_t *of_port; /* WEIR_NO_SEGMENT for a port of a bridge or a wire */
	uint32_t *members; /* of them all */
};

struct weir_lab {
	char *path;
	/* By priority. A port may differ in all but names and DSCPs: see weir_port_classes(). */
	struct weir_class_spec classes[WEIR_PRIORITIES];
	struct weir_class_set *class_sets; /* ports in a row with equal classes share one */
	uint32_t class_set_count;
	uint8_t dscp_priority[WEIR_DSCPS];
	struct weir_trimmed_spec trimmed;
	uint16_t telemetry_bytes; /* the most that telemetry adds to a host's headers */
	struct weir_tester_spec tester;
	struct weir_watch_spec watch;
	struct weir_scale_up_spec scale_up;
	struct weir_oversubscription_spec oversubscription;
	struct weir_direct_spec *direct; /* spec/direct.h; NULL but in a dragonfly or a torus */
	struct weir_node_spec *nodes; /* switches, then hosts */
	uint32_t node_count;
	struct json_t *nodes_by_name; /* an object, used as a hash table of indexes into `nodes` */
	struct weir_port_spec *ports;
	uint32_t port_count;
	struct weir_segments segments;
	struct weir_lag_spec *lags; /* spec/lag.h. Those of one node are consecutive */
	uint32_t lag_count;
	struct weir_tenant_spec *tenants; /* spec/vxlan.h */
	uint32_t tenant_count;
	struct weir_exact_rule *exact_rules; /* spec/exact.h */
	uint32_t exact_count;
	struct weir_nics_spec *nics; /* spec/nics.h; NULL unless NICs are under test */
};

static inline bool weir_node_is_router(const struct weir_node_spec *node)
{
	return node->kind == WEIR_NODE_SWITCH && node->sw.mode == WEIR_MODE_ROUTER;
}

/* Whether a node forwards by `sw.routes`: a router does, and so does a bridge with LAGs. */
static inline bool weir_node_has_routes(const struct weir_node_spec *node)
{
	return node->kind == WEIR_NODE_SWITCH &&
	       (node->sw.mode == WEIR_MODE_ROUTER || node->sw.lag_count > 0);
}

/* Whether, in a live run, the host is a real NIC behind `weir peer`. */
static inline bool weir_node_is_peer(const struct weir_node_spec *node)
{
	return node->kind == WEIR_NODE_HOST && node->host.peer != NULL;
}

/* How many consecutive MAC and IP addresses a port has. */
static inline uint32_t weir_port_endpoints(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];

	return node->kind == WEIR_NODE_HOST ? node->host.endpoints : 1;
}

/* The longest frame that a port takes: its MTU, an Ethernet header and one tag. */
static inline uint32_t weir_port_max_frame_bytes(const struct weir_port_spec *port)
{
	return port->mtu_bytes + WEIR_ETHER_BYTES + WEIR_VLAN_BYTES;
}

/* The same on its link, where MACsec may have made it longer. */
static inline uint32_t weir_port_max_link_bytes(const struct weir_port_spec *port)
{
	return weir_port_max_frame_bytes(port) + (port->macsec.enabled ? WEIR_MACSEC_MAX_BYTES : 0);
}

/* What MACsec adds to each frame that a port protects. */
static inline uint32_t weir_port_macsec_bytes(const struct weir_port_spec *port)
{
	if (!port->macsec.enabled)
		return 0;
	return WEIR_MACSEC_MAX_BYTES - (port->macsec.send_sci ? 0 : WEIR_SCI_BYTES);
}

static inline bool weir_port_trunks(const struct weir_port_spec *port, unsigned int vlan)
{
	return (port->trunk[vlan / 64] >> vlan % 64 & 1) != 0;
}

/* The classes that are in force at a port, by priority. */
static inline const struct weir_class_spec *weir_port_classes(const struct weir_lab *lab,
							      uint32_t port)
{
	const uint32_t set = lab->ports[port].class_set;

	return set == 0 ? lab->classes : lab->class_sets[set - 1].classes;
}

/* Whether two ports treat a class alike. */
static inline bool weir_class_equal(const struct weir_class_spec *a,
				    const struct weir_class_spec *b)
{
	return a->lossless == b->lossless && a->strict == b->strict && a->weight == b->weight &&
	       a->reserve_bytes == b->reserve_bytes && a->alpha == b->alpha &&
	       a->limit_bytes == b->limit_bytes && a->headroom_bytes == b->headroom_bytes &&
	       a->xon_bytes == b->xon_bytes && a->xon_offset_bytes == b->xon_offset_bytes &&
	       a->watchdog == b->watchdog && a->estimated == b->estimated &&
	       a->pcp_remapped == b->pcp_remapped && a->ecn.enabled == b->ecn.enabled &&
	       a->ecn.kmin_bytes == b->ecn.kmin_bytes && a->ecn.kmax_bytes == b->ecn.kmax_bytes &&
	       a->ecn.pmax == b->ecn.pmax && a->trim.enabled == b->trim.enabled &&
	       a->trim.priority == b->trim.priority && a->trim.dscp == b->trim.dscp &&
	       a->trim.last_hop_dscp == b->trim.last_hop_dscp &&
	       a->trim.size_bytes == b->trim.size_bytes && a->flow_control == b->flow_control &&
	       a->credit_bytes == b->credit_bytes;
}

/* The same for all eight classes. */
static inline bool weir_classes_equal(const struct weir_class_spec *a,
				      const struct weir_class_spec *b)
{
	for (unsigned int p = 0; a != b && p < WEIR_PRIORITIES; p++) {
		if (!weir_class_equal(&a[p], &b[p]))
			return false;
	}
	return true;
}

/* Bit p is set if priority p is lossless. */
static inline uint8_t weir_classes_lossless(const struct weir_class_spec *classes)
{
	uint8_t mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		mask |= classes[p].lossless << p;
	return mask;
}

static inline uint8_t weir_lab_lossless(const struct weir_lab *lab)
{
	return weir_classes_lossless(lab->classes);
}

/* The priorities on which a port has PFC or credits, as a mask. It may have fewer than the lab. */
static inline uint8_t weir_port_lossless(const struct weir_lab *lab, uint32_t port)
{
	return weir_classes_lossless(weir_port_classes(lab, port));
}
