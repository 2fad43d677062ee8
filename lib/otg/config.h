/* SPDX-License-Identifier: BSD-3-Clause */
/* An OTG config as validated structs. Their names point into the JSON, which they keep. */
#pragma once

#include "otg/capture_buffer.h"
#include "otg/interfaces.h"
#include "otg/packet.h"
#include "spec/bgp.h"
#include "spec/profile.h"
#include "wire/lldp.h"

#define WEIR_OTG_MAX_PORTS 1024
#define WEIR_OTG_MAX_CAPTURES 32
#define WEIR_OTG_MAX_ADDRESSES 1024
#define WEIR_OTG_MAX_BGP_PEERS 64 /* each is a namespace and two processes of FRR */
/* Each pair of a flow's endpoints is one job, and so is each RoCEv2 flow. */
#define WEIR_OTG_MAX_JOBS 1024
#define WEIR_OTG_MAX_VALUES 262144

struct weir_live;

/* What a name belongs to. The model has one space of names for all of them. */
enum weir_otg_kind {
	WEIR_OTG_OTHER,
	WEIR_OTG_PORT,
	WEIR_OTG_ETHERNET,
	WEIR_OTG_ADDRESS,
	WEIR_OTG_LLDP, /* its object is its port */
	WEIR_OTG_PEER,
	WEIR_OTG_QP,
	WEIR_OTG_FLOW,
	WEIR_OTG_BGP_PEER,
	WEIR_OTG_ROUTES, /* its object is an endpoint */
};

struct weir_otg_port {
	const char *name;
	const char *location;
	uint32_t index; /* in the lab's ports, and it is a host's */
	bool has_layer1;
	uint64_t speed_bps;
	uint32_t mtu_bytes;
	bool obeys_pfc;
	uint16_t pfc_delay_quanta;
	uint8_t queue_priorities[WEIR_PRIORITIES]; /* by `pfc_queue`: the class that pauses it */
	struct weir_capture_buffer_spec *capture; /* or NULL */
	const char *lldp_name; /* or NULL */
	struct weir_lldpdu *lldpdu;
	uint64_t lldp_interval_ps;
	const struct weir_otg_address *roce_address; /* which the host takes; or NULL */
	uint32_t roce_endpoints; /* how many consecutive ones it takes, from that on */
	unsigned int roce_percent; /* its `target_line_rate`; 0 if it has no RoCEv2 flow */
	const struct weir_otg_node *roce_options; /* only while the config is read; or NULL */
};

/* It allows for rounding, as in a rate that is given in frames. */
static inline bool weir_otg_is_too_fast(const struct weir_otg_port *port, double wire_bps)
{
	return wire_bps > (double)port->speed_bps * (1 + 1e-6);
}

struct weir_otg_ethernet {
	const char *name;
	struct weir_otg_port *port;
	uint64_t mac;
	int32_t tci; /* -1 without a tag */
	uint32_t mtu_bytes;
};

struct weir_otg_address {
	const struct weir_otg_ethernet *ethernet;
	struct weir_interface interface;
	uint32_t pmtu_bytes; /* 0 unless it has RoCEv2 */
};

struct weir_otg_peer {
	const char *name;
	const struct weir_otg_address *address;
	struct weir_ip destination;
};

struct weir_otg_qp {
	const struct weir_otg_peer *peer;
	size_t place; /* among its peer's */
	uint8_t dscp;
	uint8_t ecn;
	uint16_t source_port;
	uint32_t first_psn;
};

/* One end of a flow. Each member may be NULL. */
struct weir_otg_endpoint {
	const struct weir_otg_port *port;
	const struct weir_otg_ethernet *ethernet;
	const struct weir_otg_address *address;
	struct weir_ip route; /* of a BGP route range: its first address. Otherwise version 0 */
};

struct weir_otg_bgp_peer {
	const char *name;
	const struct weir_otg_address *address;
	struct weir_bgp_spec *spec;
	GPtrArray *routes; /* an endpoint for each of its route ranges */
	uint32_t index; /* among the config's */
};

struct weir_otg_pair {
	struct weir_otg_endpoint tx;
	struct weir_otg_endpoint rx;
};

/* What a `PATCH /config` may change. */
struct weir_otg_load {
	json_t *sizes; /* a job's keys for them */
	double mean_bytes; /* with the FCS */
	double wire_bps; /* of all of the flow's pairs */
};

struct weir_otg_roce_flow {
	const struct weir_otg_qp *qp;
	const struct weir_otg_qp *remote_qp; /* NULL if the config has none for the other end */
	struct weir_rank ranks[2]; /* the requester and the responder */
	bool reads;
	uint64_t message_bytes;
	uint32_t pmtu_bytes;
	json_t *job;
	struct weir_qp_marks marks;
	uint64_t cnp_interval_ps;
	uint64_t timeout_ps; /* until the requester retransmits */
};

struct weir_otg_flow {
	const char *name;
	json_t *json; /* NULL for a RoCEv2 flow */
	GArray *pairs; /* of weir_otg_pair. Its frames are dealt out to them in turn */
	struct weir_otg_roce_flow *roce; /* or NULL, and then it has the rest */
	struct weir_otg_packet packet;
	struct weir_otg_load load;
	uint32_t gap_bytes;
	uint64_t frames; /* 0 for no limit */
	uint64_t duration_ps; /* or WEIR_NEVER */
	uint64_t delay_ps;
	uint32_t burst_frames; /* 0 without bursts */
	uint64_t burst_gap_ps;
	bool is_tracked; /* its receivers count it */
	bool has_loss;
	bool has_timestamps;
	bool has_latency;
	bool is_cut_through;
	double rx_tx_ratio; /* how many frames should arrive for each that is sent */
	struct weir_otg_transmit *transmit; /* of transmit.c, once the config is in force */
};

struct weir_otg_config {
	json_t *json;
	const struct weir_live *live;
	const struct weir_lab *lab;
	GHashTable *names;
	/* Of the structs above, in the config's order. */
	GPtrArray *ports;
	GPtrArray *ethernets;
	GPtrArray *addresses;
	GPtrArray *peers;
	GPtrArray *qps;
	GPtrArray *flows;
	GPtrArray *bgp_peers;
	uint64_t bgp_prefixes; /* that they all announce */
	bool starts_protocols;
};

#define WEIR_OTG_EACH(type, item, array) \
	for (struct type **item##_at = (void *)(array)->pdata, *(item); \
	     item##_at != NULL && ((item) = *item##_at) != NULL; item##_at++)

static inline GPtrArray *weir_otg_list_new(GDestroyNotify free_item)
{
	return g_ptr_array_new_null_terminated(0, free_item, true);
}

/* read_config.c */
/* Returns a config even if the request has failed. `lab` has the hosts' own addresses. */
struct weir_otg_config *weir_otg_config_read(const struct weir_otg_node *root,
					     const struct weir_live *live,
					     const struct weir_lab *lab);
/* Accepts NULL. */
void weir_otg_config_free(struct weir_otg_config *config);
/* Reads a name that nothing has yet, and gives it to the object. */
const char *weir_otg_add_name(struct weir_otg_config *config, const struct weir_otg_node *name,
			      enum weir_otg_kind kind, void *object);
/* NULL unless something of that kind has the name. */
void *weir_otg_lookup(const struct weir_otg_config *config, const char *name,
		      enum weir_otg_kind kind);
/* The same for a name in a request, which it refuses if there is none. */
void *weir_otg_find(const struct weir_otg_config *config, const struct weir_otg_node *name,
		    enum weir_otg_kind kind);
/* A new list of what a list of names names; or if that is empty, of `all`. */
GPtrArray *weir_otg_select(const struct weir_otg_config *config, const struct weir_otg_node *names,
			   enum weir_otg_kind kind, GPtrArray *all);
/* Refuses a port whose frames are divided among several workers. */
void weir_otg_need_one_worker(const struct weir_otg_config *config,
			      const struct weir_otg_node *node, const struct weir_otg_port *port);

/* read_captures.c, read_devices.c and read_roce.c */
void weir_otg_read_captures(struct weir_otg_config *config, const struct weir_otg_node *list);
void weir_otg_read_devices(struct weir_otg_config *config, const struct weir_otg_node *list);
void weir_otg_read_lldp(struct weir_otg_config *config, const struct weir_otg_node *list);
void weir_otg_read_roce_device(struct weir_otg_config *config, const struct weir_otg_node *rocev2);
void weir_otg_read_roce_flows(struct weir_otg_config *config, const struct weir_otg_node *root);

/* read_bgp.c */
void weir_otg_read_bgp(struct weir_otg_config *config, const struct weir_otg_node *bgp);
void weir_otg_bgp_peer_free(void *data);

/* read_flow.c */
void weir_otg_flow_free(void *data);
/* Reads a flow's `size` and `rate`. */
struct weir_otg_load weir_otg_load_read(const struct weir_otg_flow *flow,
					const struct weir_otg_node *size,
					const struct weir_otg_node *rate);
/* Reads one more flow into the config. */
void weir_otg_add_flow(struct weir_otg_config *config, const struct weir_otg_node *node);
void weir_otg_check_job_count(const struct weir_otg_config *config,
			      const struct weir_otg_node *node);

static inline const struct weir_otg_pair *weir_otg_pair_of(const struct weir_otg_flow *flow,
							   unsigned int index)
{
	return &g_array_index(flow->pairs, struct weir_otg_pair, index);
}
