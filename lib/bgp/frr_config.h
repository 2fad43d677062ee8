/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * FRR's configuration for one speaker. It is written only from numbers, addresses and the checked
 * names of interfaces, so no text of a user's can become a command.
 */
#pragma once

#include <glib.h>

#include "spec/bgp.h"

/* The name of the VRF for a VNI, as a format. */
#define WEIR_BGP_VRF_NAME "vrf.%u"

/* Whether the speaker is a VTEP with a port in that tenant, which is of layer 3 and counts from 1.
 */
bool weir_bgp_routes_tenant(const struct weir_lab *lab, const struct weir_bgp_spec *spec,
			    uint32_t tenant);

/* Each returns text to g_free(). Without `has_vrfs`, the one tenant is in FRR's default VRF. */
char *weir_frr_zebra_config(const struct weir_lab *lab, const struct weir_bgp_spec *spec,
			    bool has_vrfs);
char *weir_frr_bgpd_config(const struct weir_lab *lab, const struct weir_bgp_spec *spec,
			   bool has_vrfs);
