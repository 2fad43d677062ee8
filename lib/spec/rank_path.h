/* SPDX-License-Identifier: BSD-3-Clause */
/* How data gets from one rank to another: by wire, by scale-up link, by both or by neither. */
#pragma once

#include "spec/profile.h"
#include "wire/reduction.h"
#include "wire/roce.h"

struct weir_rank_path {
	bool on_wire;
	bool crosses_server; /* it takes the scale-up link, before the wire or in place of it */
	uint32_t nic_node; /* the host whose port it leaves by: not the sender's own, with PXN */
};

/* Whether a job sends raw frames that nobody acknowledges, and not RC messages. */
static inline bool weir_job_sends_frames(const struct weir_job_spec *job)
{
	return job->pattern == WEIR_PATTERN_STREAM || job->pattern == WEIR_PATTERN_REPLAY;
}

/* Whether a collective is made of direct transfers, and has no ring or tree to lay out. */
static inline bool weir_job_is_point_to_point(const struct weir_job_spec *job)
{
	return job->pattern == WEIR_PATTERN_ALL_TO_ALL ||
	       job->pattern == WEIR_PATTERN_SEND_RECEIVE || job->pattern == WEIR_PATTERN_GATHER ||
	       job->pattern == WEIR_PATTERN_SCATTER;
}

/*
 * Whether data for another rail leaves by `relay_node`, the sender's neighbour on that rail. NCCL
 * does so for its point-to-point transfers, but only through GPUs that are ranks of the job.
 */
static inline bool weir_rank_path_uses_pxn(const struct weir_lab *lab,
					   const struct weir_job_spec *job, uint32_t relay_node)
{
	const struct weir_layout *layout = &job->collective.layout;

	/* A READ is begun by the far end, which cannot stage its data here. */
	if (lab->scale_up.pxn)
		return job->messages.verb != WEIR_VERB_READ;
	return lab->scale_up.collective_pxn && layout->has_rank != NULL && layout->edges == NULL &&
	       layout->has_rank[relay_node];
}

/* `channel_nic_node` is the NIC of a ring's or a tree's channel in the sender's server, or 0. */
static inline struct weir_rank_path weir_rank_path_find(const struct weir_lab *lab,
							const struct weir_job_spec *job,
							struct weir_rank from, struct weir_rank to,
							uint32_t channel_nic_node)
{
	const struct weir_host_spec *near = &lab->nodes[from.node].host;
	const struct weir_host_spec *far = &lab->nodes[to.node].host;
	const uint32_t server = from.node - near->rail;
	uint32_t nic_node = channel_nic_node ?: from.node;

	/* An edge from a rank to itself goes up the switches' tree, and comes back down. */
	if (weir_job_is_in_network(job) && from.node == to.node && from.endpoint == to.endpoint)
		return (struct weir_rank_path){.on_wire = true, .nic_node = from.node};
	/* Only a wire can carry frames. */
	if (from.node == to.node || weir_job_sends_frames(job) || lab->scale_up.speed_bps == 0 ||
	    near->server_size <= 1)
		return (struct weir_rank_path){.on_wire = from.node != to.node,
					       .nic_node = from.node};
	if (server == to.node - far->rail)
		return (struct weir_rank_path){.crosses_server = true, .nic_node = from.node};
	if (far->server_size > 1 && far->rail < near->server_size &&
	    weir_rank_path_uses_pxn(lab, job, server + far->rail))
		nic_node = server + far->rail;
	return (struct weir_rank_path){
		.on_wire = true, .crosses_server = nic_node != from.node, .nic_node = nic_node};
}

/* Turns two ranks into the endpoints at which their data enters and leaves the first plane. */
static inline void weir_rank_path_ends(const struct weir_lab *lab, struct weir_rank_path path,
				       struct weir_rank ends[2])
{
	ends[0].node = path.nic_node;
	/* With PXN, that GPU may have fewer endpoints than the sender. */
	ends[0].endpoint %= lab->nodes[path.nic_node].host.endpoints;
}

/* Moves both ends to the second plane. Returns false, and leaves them, unless both are on it. */
static inline bool weir_rank_path_change_plane(const struct weir_lab *lab, struct weir_rank ends[2])
{
	const uint32_t twins[2] = {lab->nodes[ends[0].node].host.second_plane_node,
				   lab->nodes[ends[1].node].host.second_plane_node};

	if (twins[0] == 0 || twins[1] == 0)
		return false;
	ends[0].node = twins[0];
	ends[1].node = twins[1];
	return true;
}

static inline const struct weir_port_spec *weir_rank_port(const struct weir_lab *lab,
							  struct weir_rank rank)
{
	return &lab->ports[lab->nodes[rank.node].first_port];
}

/* The Ethernet header that a rank sends, with its tag. */
static inline uint32_t weir_rank_ether_bytes(const struct weir_lab *lab, struct weir_rank rank)
{
	return WEIR_ETHER_BYTES + (weir_rank_port(lab, rank)->vlan >= 0 ? WEIR_VLAN_BYTES : 0);
}

/* The IP and UDP headers that a rank sends. */
static inline uint32_t weir_rank_ip_udp_bytes(const struct weir_lab *lab, struct weir_rank rank)
{
	return (lab->nodes[rank.node].host.ip.version == 4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES) +
	       WEIR_UDP_BYTES;
}

/* What a frame in the middle of a message takes on the wire beside its payload. */
static inline uint32_t weir_rank_overhead_bytes(const struct weir_lab *lab,
						const struct weir_job_spec *job,
						struct weir_rank rank)
{
	return weir_rank_ether_bytes(lab, rank) + weir_rank_ip_udp_bytes(lab, rank) +
	       weir_transport_header_bytes(&job->transport) +
	       (weir_job_is_in_network(job) ? WEIR_REDUCTION_HEADER_BYTES : 0) +
	       WEIR_FRAME_OVERHEAD_BYTES + weir_port_macsec_bytes(weir_rank_port(lab, rank));
}

/* The speed of a host's port, or of all the members of its LAG together. */
static inline uint64_t weir_host_speed_bps(const struct weir_lab *lab, uint32_t node)
{
	return lab->nodes[node].port_count * lab->ports[lab->nodes[node].first_port].speed_bps;
}

/* That of a rank's host; in a dual-plane fabric, with its twin's. */
static inline double weir_rank_speed_bps(const struct weir_lab *lab, struct weir_rank rank)
{
	const uint32_t twin = lab->nodes[rank.node].host.second_plane_node;

	return (double)(weir_host_speed_bps(lab, rank.node) +
			(twin != 0 ? weir_host_speed_bps(lab, twin) : 0));
}
