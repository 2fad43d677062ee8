/* SPDX-License-Identifier: BSD-3-Clause */
/* The VXLAN overlay: which tunnels each VTEP has, and which prefixes lie behind them. */
#pragma once

#include "spec/vxlan.h"

/* Returns the index of the tunnel, which is added if it is new. */
uint32_t weir_routes_add_tunnel(struct weir_routes *routes, const struct weir_tunnel_spec *tunnel);
void weir_routes_add_overlay(struct weir_routes *routes, struct weir_prefix prefix,
			     uint32_t tunnel);

/*
 * Gives each VTEP its static tunnels and routes, and those that it has learned. It also gets a
 * tunnel to each other VTEP of the lab that shares a tenant with it, and routes to the subnets
 * there. The tunnels of a layer 2 tenant are consecutive, and have the same indexes in every table.
 * `learned` is as for weir_routes_compute_with_learned().
 */
void weir_overlay_add_routes(const struct weir_lab *lab, struct weir_routes *const *learned,
			     struct weir_routes *routes);

/*
 * The port at which the frames of a tenant's host reach a VTEP. It is WEIR_NO_PORT for a host in no
 * tenant, and for one that has a bridge between it and its layer 2 tenant.
 */
uint32_t weir_overlay_access_port(const struct weir_lab *lab, uint32_t host_port);

/* Whether two hosts of a tenant are on different VTEPs, and the first can have no tunnel. */
bool weir_overlay_lacks_tunnel(const struct weir_lab *lab, const struct weir_node_spec *from,
			       const struct weir_node_spec *to);

/* The layer 3 tenant that a host is in, or NULL. */
const struct weir_tenant_spec *weir_routed_tenant(const struct weir_lab *lab,
						  const struct weir_node_spec *host);

/* The address by which routers find a host: its VTEP's if it is in such a tenant, else its own. */
const struct weir_ip *weir_overlay_underlay_address(const struct weir_lab *lab,
						    const struct weir_node_spec *host);
