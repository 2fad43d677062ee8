/* SPDX-License-Identifier: BSD-3-Clause */
/* A BGP speaker, which FRR runs beside weir. docs/reference/bgp.md describes it. */
#pragma once

#include "spec/lab.h"

#define WEIR_BGP_TCP_PORT 179
#define WEIR_BGP_MAX_NEIGHBOURS 1024
#define WEIR_BGP_MAX_RANGES 1024
#define WEIR_BGP_MAX_PREFIXES 1000000 /* that one speaker announces */
#define WEIR_BGP_MAX_LIST 32 /* of the ASNs in a path, and of communities */
/* Linux's IFNAMSIZ. */
#define WEIR_INTERFACE_NAME_BYTES 16

/* A port or a LAG, as FRR sees it. */
struct weir_bgp_interface {
	char name[WEIR_INTERFACE_NAME_BYTES]; /* of its TAP */
	uint32_t port; /* of the lab; of a LAG, its first member */
	uint64_t mac;
	int32_t tci; /* -1 without a tag */
	uint32_t mtu_bytes;
	struct weir_prefix addresses[2]; /* its IPv4 and its IPv6 address */
	uint16_t tenant; /* as in weir_port_spec */
};

struct weir_bgp_neighbour {
	uint32_t interface; /* an index into `interfaces` */
	struct weir_ip address; /* version 0 if it is unnumbered */
	uint32_t asn; /* 0 for any but our own */
};

enum weir_bgp_origin {
	WEIR_BGP_IGP,
	WEIR_BGP_EGP,
	WEIR_BGP_INCOMPLETE,
};

/* The path attributes that a tester gives its routes. All zeros leaves them to FRR. */
struct weir_bgp_attributes {
	enum weir_bgp_origin origin;
	bool has_med;
	bool has_local_preference;
	uint32_t med;
	uint32_t local_preference;
	struct weir_ip next_hop; /* version 0 for our own address */
	uint32_t as_path[WEIR_BGP_MAX_LIST]; /* what follows our own ASN */
	uint32_t as_path_count;
	uint32_t communities[WEIR_BGP_MAX_LIST];
	uint32_t community_count;
};

/* Prefixes of one length to announce. Each is `step` prefixes after the one before. */
struct weir_bgp_range {
	struct weir_prefix first; /* with its host bits zero */
	uint32_t count;
	uint32_t step;
	struct weir_bgp_attributes attributes;
};

struct weir_bgp_spec {
	char name[WEIR_NAME_BYTES + 16]; /* of its folder */
	uint32_t node;
	bool is_tester; /* it announces only its ranges, and forwards nothing */
	bool unnumbered; /* it prefers link-local addresses for the neighbours that the lab implies
			  */
	uint32_t asn;
	struct weir_ip router_id;
	/* These times are of the wall clock. */
	uint64_t keepalive_ps;
	uint64_t hold_ps;
	uint64_t restart_ps; /* how long routes outlive a restart of FRR */
	uint64_t wait_ps; /* how long a profile waits for the sessions; 0 for not at all */
	struct weir_bgp_interface *interfaces;
	struct weir_bgp_neighbour *neighbours;
	struct weir_bgp_range *ranges;
	uint32_t interface_count;
	uint32_t neighbour_count;
	uint32_t range_count;
};

/* Accepts NULL. */
void weir_bgp_spec_free(struct weir_bgp_spec *spec);

/* Whether FRR takes the address as a router ID. */
bool weir_bgp_is_router_id(const struct weir_ip *id);
/* Whether a neighbour is on that interface. */
bool weir_bgp_peers_on(const struct weir_bgp_spec *spec, uint32_t interface);
/* Whether the lab has a BGP neighbour on the port, or on its LAG. */
bool weir_port_has_bgp(const struct weir_lab *lab, uint32_t port);
/* The name by which FRR knows a neighbour: its address, written into `text`, or its interface. */
const char *weir_bgp_neighbour_name(const struct weir_bgp_spec *spec,
				    const struct weir_bgp_neighbour *neighbour,
				    char text[WEIR_IP_TEXT_BYTES]);

/* Whether the range ends before the last address of its IP version. */
bool weir_bgp_range_fits(const struct weir_bgp_range *range);
struct weir_prefix weir_bgp_range_at(const struct weir_bgp_range *range, uint32_t index);
