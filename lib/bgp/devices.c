/* SPDX-License-Identifier: BSD-3-Clause */
/* The devices in a speaker's namespace. Only the TAPs carry frames; the rest inform zebra. */
#include "kernel/devices.h"

#include "bgp/frr_config.h"
#include "bgp/state.h"
#include "os/system.h"
#include "spec/lag.h"
#include "spec/vxlan.h"

/* A tenant's number is added to this, which is above the tables that Linux reserves. */
#define FIRST_TABLE 1000

/* Sets *vrf to the tenant's new VRF. Where Linux has no such devices, one tenant does without. */
static int add_vrf(struct weir_speaker *speaker, uint32_t tenant, bool is_first, int *vrf,
		   struct weir_error *err)
{
	char name[WEIR_INTERFACE_NAME_BYTES];

	g_snprintf(name, sizeof(name), WEIR_BGP_VRF_NAME,
		   speaker->bgp->options.lab->tenants[tenant - 1].vni);

	const int index = weir_kernel_add_vrf(name, FIRST_TABLE + tenant, err);

	speaker->has_vrfs = index > 0;
	if (index == -EOPNOTSUPP)
		return is_first ? 0
				: WEIR_FAIL(err, EOPNOTSUPP,
					    "it has several layer 3 tenants, for which Linux needs "
					    "VRF devices; load the module vrf");
	*vrf = index;
	return index < 0 ? index : weir_kernel_raise(index, (struct weir_device_settings){0}, err);
}

/* zebra takes a layer 3 VNI from a VXLAN device in a bridge, and the router's MAC from that. */
static int add_vni(struct weir_speaker *speaker, uint32_t tenant, int vrf, struct weir_error *err)
{
	const struct weir_lab *lab = speaker->bgp->options.lab;
	const struct weir_vtep_spec *vtep = lab->nodes[speaker->spec->node].sw.vtep;
	const uint32_t vni = lab->tenants[tenant - 1].vni;
	g_autofree char *bridge_name = g_strdup_printf("br.%u", vni);
	g_autofree char *vxlan_name = g_strdup_printf("vni.%u", vni);
	const int bridge = weir_kernel_add_bridge(bridge_name, err);
	const int vxlan =
		bridge < 0 ? bridge : weir_kernel_add_vxlan(vxlan_name, vni, &vtep->source, err);

	if (vxlan < 0)
		return vxlan;

	const struct weir_learned_device device = {bridge, .tenant = (uint16_t)tenant, .vni = vni};

	g_array_append_val(speaker->learned.devices, device);
	return weir_kernel_raise(vxlan, (struct weir_device_settings){.master = bridge}, err)
		       ?: weir_kernel_raise(bridge,
					    (struct weir_device_settings){.mac = vtep->router_mac,
									  .master = vrf},
					    err);
}

/* `vrfs` is by tenant. */
static int add_overlay(struct weir_speaker *speaker, int *vrfs, struct weir_error *err)
{
	const struct weir_lab *lab = speaker->bgp->options.lab;
	const struct weir_vtep_spec *vtep = lab->nodes[speaker->spec->node].sw.vtep;
	int rc = 0;

	if (vtep == NULL)
		return 0;
	for (uint32_t tenant = 1, count = 0; rc == 0 && tenant <= lab->tenant_count; tenant++) {
		if (weir_bgp_routes_tenant(lab, speaker->spec, tenant))
			rc = add_vrf(speaker, tenant, count++ == 0, &vrfs[tenant], err)
				     ?: add_vni(speaker, tenant, vrfs[tenant], err);
	}
	return rc
		       ?: weir_kernel_add_address(WEIR_LOOPBACK_INDEX,
						  &(struct weir_prefix){vtep->source, 32}, err);
}

static int add_tap(struct weir_speaker *speaker, uint32_t at, int vrf, struct weir_error *err)
{
	const struct weir_lab *lab = speaker->bgp->options.lab;
	const struct weir_bgp_spec *spec = speaker->spec;
	const struct weir_bgp_interface *interface = &spec->interfaces[at];
	const struct weir_lag_spec *lag = weir_port_lag(lab, interface->port);
	const struct weir_device_settings settings = {interface->mac, interface->mtu_bytes, vrf};
	struct weir_learned_device device = {
		.port = (uint16_t)(interface->port - lab->nodes[spec->node].first_port)};
	const int fd = weir_kernel_add_tap(interface->name, &device.index, err);

	if (fd < 0)
		return fd;

	struct weir_tap *tap = &speaker->taps[speaker->tap_count++];
	int rc = weir_kernel_raise(device.index, settings, err);

	*tap = (struct weir_tap){
		.bgp = speaker->bgp,
		.interface = interface,
		.ports = lag != NULL ? lag->members : &interface->port,
		.port_count = lag != NULL ? lag->member_count : 1,
		.fd = fd,
		.index = device.index,
		.netlink = speaker->netlink,
		.is_running = true,
	};
	if (interface->tenant == 0)
		g_array_append_val(speaker->learned.devices, device);
	rc = rc ?: weir_kernel_add_address(device.index, &interface->addresses[0], err);
	rc = rc ?: weir_kernel_add_address(device.index, &interface->addresses[1], err);
	return rc == 0 && weir_bgp_peers_on(spec, at) ? weir_tap_connect(tap, spec->is_tester, err)
						      : rc;
}

int weir_speaker_make_devices(struct weir_speaker *speaker, struct weir_error *err)
{
	const struct weir_lab *lab = speaker->bgp->options.lab;
	const struct weir_bgp_spec *spec = speaker->spec;
	int vrfs[WEIR_MAX_TENANTS + 1] = {0};
	int rc = weir_kernel_raise(WEIR_LOOPBACK_INDEX, (struct weir_device_settings){0}, err);

	if (rc == 0 && (speaker->netlink = weir_kernel_open_netlink()) == NULL)
		return WEIR_FAIL_ERRNO(err, "cannot open a netlink socket");
	if (rc == 0 && !spec->is_tester)
		rc = add_overlay(speaker, vrfs, err);
	speaker->taps = g_new0(struct weir_tap, spec->interface_count);
	for (uint32_t i = 0; rc == 0 && i < spec->interface_count; i++) {
		const uint16_t tenant = spec->interfaces[i].tenant;

		if (tenant == 0 || lab->tenants[tenant - 1].layer == 3)
			rc = add_tap(speaker, i, vrfs[tenant], err);
	}
	return rc;
}
