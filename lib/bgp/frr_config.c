/* SPDX-License-Identifier: BSD-3-Clause */
#include "bgp/frr_config.h"

#include <inttypes.h>

#include "spec/prefix.h"
#include "spec/vxlan.h"

#define HEADING "! weir writes this file anew each time that it starts.\nfrr defaults datacenter\n"
/* In the default VRF, this tag tells a tenant's routes from the underlay's. */
#define TENANT_TAG 1

struct writer {
	GString *text;
	const struct weir_lab *lab;
	const struct weir_bgp_spec *spec;
	uint32_t default_tenant; /* the one that is in the default VRF, or 0 */
};

#define LINE(w, format, ...) g_string_append_printf((w)->text, format "\n", ##__VA_ARGS__)

#define FOR_EACH_TENANT(tenant, w) \
	for (uint32_t(tenant) = 1; (tenant) <= (w)->lab->tenant_count; (tenant)++) \
		if (weir_bgp_routes_tenant((w)->lab, (w)->spec, (tenant)))

#define FOR_EACH_NEIGHBOUR(neighbour, spec) \
	for (const struct weir_bgp_neighbour *(neighbour) = (spec)->neighbours; \
	     (neighbour) < (spec)->neighbours + (spec)->neighbour_count; (neighbour)++)

bool weir_bgp_routes_tenant(const struct weir_lab *lab, const struct weir_bgp_spec *spec,
			    uint32_t tenant)
{
	for (uint32_t i = 0; i < spec->interface_count; i++) {
		if (spec->interfaces[i].tenant == tenant)
			return lab->tenants[tenant - 1].layer == 3;
	}
	return false;
}

static struct writer begin(const struct weir_lab *lab, const struct weir_bgp_spec *spec,
			   bool has_vrfs)
{
	struct writer w = {g_string_new(HEADING), lab, spec, 0};

	FOR_EACH_TENANT(tenant, &w)
		w.default_tenant = has_vrfs ? 0 : tenant;
	return w;
}

static uint32_t vni_of(const struct writer *w, uint32_t tenant)
{
	return w->lab->tenants[tenant - 1].vni;
}

char *weir_frr_zebra_config(const struct weir_lab *lab, const struct weir_bgp_spec *spec,
			    bool has_vrfs)
{
	const struct writer w = begin(lab, spec, has_vrfs);

	FOR_EACH_TENANT(tenant, &w) {
		if (tenant == w.default_tenant)
			LINE(&w, "vni %u", vni_of(&w, tenant));
		else
			LINE(&w, "vrf " WEIR_BGP_VRF_NAME "\n vni %u\nexit-vrf", vni_of(&w, tenant),
			     vni_of(&w, tenant));
	}
	/* An unnumbered neighbour that has restarted cannot connect until it hears one. */
	FOR_EACH_NEIGHBOUR(neighbour, spec) {
		if (neighbour->address.version == 0)
			LINE(&w, "interface %s\n ipv6 nd ra-interval 1\nexit",
			     spec->interfaces[neighbour->interface].name);
	}
	return g_string_free(w.text, false);
}

static void write_attributes(const struct writer *w, const struct weir_bgp_attributes *attributes)
{
	static const char *const origins[] = {"igp", "egp", "incomplete"};
	char text[WEIR_IP_TEXT_BYTES];

	LINE(w, " set origin %s", origins[attributes->origin]);
	if (attributes->has_med)
		LINE(w, " set metric %u", attributes->med);
	if (attributes->has_local_preference)
		LINE(w, " set local-preference %u", attributes->local_preference);
	if (attributes->next_hop.version != 0)
		LINE(w, " set %s %s",
		     attributes->next_hop.version == 4 ? "ip next-hop" : "ipv6 next-hop global",
		     weir_ip_format(&attributes->next_hop, text));
	for (uint32_t i = 0; i < attributes->as_path_count; i++)
		g_string_append_printf(w->text, "%s %u%s", i == 0 ? " set as-path prepend" : "",
				       attributes->as_path[i],
				       i + 1 == attributes->as_path_count ? "\n" : "");
	for (uint32_t i = 0; i < attributes->community_count; i++)
		g_string_append_printf(w->text, "%s %u:%u%s", i == 0 ? " set community" : "",
				       attributes->communities[i] >> 16,
				       attributes->communities[i] & UINT16_MAX,
				       i + 1 == attributes->community_count ? "\n" : "");
}

/* A tester tags each of its ranges, and lets out only what has a tag. So it is no transit. */
static void write_tester_policy(const struct writer *w)
{
	for (uint32_t tag = 1; tag <= w->spec->range_count; tag++) {
		LINE(w, "route-map RANGE%u permit 1\n set tag %u\nexit", tag, tag);
		LINE(w, "route-map OUT permit %u\n match tag %u", tag, tag);
		write_attributes(w, &w->spec->ranges[tag - 1].attributes);
		LINE(w, "exit");
	}
	LINE(w, "route-map OUT deny %u\nexit", w->spec->range_count + 1);
}

/* Keeps a tenant in the default VRF out of the underlay's routes, and those out of the tenant. */
static void write_tenant_policy(const struct writer *w)
{
	for (uint32_t i = 0; i < w->spec->interface_count; i++) {
		if (w->spec->interfaces[i].tenant == w->default_tenant)
			LINE(w,
			     "route-map CONNECTED permit %u\n match interface %s\n set tag "
			     "%d\nexit",
			     i + 1, w->spec->interfaces[i].name, TENANT_TAG);
	}
	LINE(w, "route-map CONNECTED permit %u\nexit", w->spec->interface_count + 1);
	LINE(w, "route-map EVPN-IN permit 1\n set tag %d\nexit", TENANT_TAG);
	LINE(w, "route-map TENANT permit 1\n match tag %d\nexit", TENANT_TAG);
	LINE(w, "route-map OUT deny 1\n match tag %d\nexit\nroute-map OUT permit 2\nexit",
	     TENANT_TAG);
}

static void write_neighbour(const struct writer *w, const struct weir_bgp_neighbour *neighbour)
{
	char text[WEIR_IP_TEXT_BYTES], asn[sizeof("4294967295")] = "external";
	const char *name = weir_bgp_neighbour_name(w->spec, neighbour, text);

	if (neighbour->asn != 0)
		g_snprintf(asn, sizeof(asn), "%u", neighbour->asn);
	LINE(w, " neighbor %s%s remote-as %s", name,
	     neighbour->address.version == 0 ? " interface v6only" : "", asn);
	LINE(w, " neighbor %s timers connect 1", name);
}

/* A numbered session carries its own IP version, and one for which a next hop is given. */
static bool carries(const struct weir_bgp_spec *spec, const struct weir_bgp_neighbour *neighbour,
		    unsigned int version)
{
	for (uint32_t i = 0; i < spec->range_count; i++) {
		if (spec->ranges[i].attributes.next_hop.version == version)
			return true;
	}
	return neighbour->address.version == 0 || neighbour->address.version == version;
}

static void write_networks(const struct writer *w, uint32_t index)
{
	const struct weir_bgp_range *range = &w->spec->ranges[index];
	char text[WEIR_PREFIX_TEXT_BYTES];

	for (uint32_t i = 0; i < range->count; i++) {
		const struct weir_prefix prefix = weir_bgp_range_at(range, i);

		if (w->spec->is_tester)
			LINE(w, "  network %s route-map RANGE%u", weir_prefix_format(&prefix, text),
			     index + 1);
		else
			LINE(w, "  network %s", weir_prefix_format(&prefix, text));
	}
}

static void write_unicast(const struct writer *w, unsigned int version)
{
	const struct weir_bgp_spec *spec = w->spec;
	char text[WEIR_IP_TEXT_BYTES];

	LINE(w, " address-family ipv%u unicast", version);
	if (!spec->is_tester)
		LINE(w, "  redistribute connected%s",
		     w->default_tenant != 0 ? " route-map CONNECTED" : "");
	for (uint32_t i = 0; i < spec->range_count; i++) {
		if (spec->ranges[i].first.ip.version == version)
			write_networks(w, i);
	}
	FOR_EACH_NEIGHBOUR(neighbour, spec) {
		const char *name = weir_bgp_neighbour_name(spec, neighbour, text);

		if (!carries(spec, neighbour, version))
			continue;
		LINE(w, "  neighbor %s activate", name);
		if (spec->is_tester)
			LINE(w, "  neighbor %s allowas-in 10", name);
		if (spec->is_tester || w->default_tenant != 0)
			LINE(w, "  neighbor %s route-map OUT out", name);
	}
	LINE(w, " exit-address-family");
}

/* In a lab with tenants every router carries EVPN, since a spine passes it on between VTEPs. */
static void write_evpn(const struct writer *w)
{
	char text[WEIR_IP_TEXT_BYTES];

	LINE(w, " address-family l2vpn evpn");
	FOR_EACH_NEIGHBOUR(neighbour, w->spec) {
		const char *name = weir_bgp_neighbour_name(w->spec, neighbour, text);

		LINE(w, "  neighbor %s activate", name);
		if (w->default_tenant != 0)
			LINE(w, "  neighbor %s route-map EVPN-IN in", name);
	}
	if (w->lab->nodes[w->spec->node].sw.vtep != NULL)
		LINE(w, "  advertise-all-vni");
	WEIR_FOR_EACH_VERSION(version) {
		if (w->default_tenant != 0)
			LINE(w, "  advertise ipv%u unicast route-map TENANT", version);
	}
	LINE(w, " exit-address-family");
}

static void write_vrf(const struct writer *w, uint32_t tenant, const char *router_id)
{
	LINE(w, "router bgp %u vrf " WEIR_BGP_VRF_NAME, w->spec->asn, vni_of(w, tenant));
	LINE(w, " bgp router-id %s", router_id);
	WEIR_FOR_EACH_VERSION(version)
		LINE(w,
		     " address-family ipv%u unicast\n  redistribute connected\n "
		     "exit-address-family",
		     version);
	LINE(w, " address-family l2vpn evpn\n  advertise ipv4 unicast\n  advertise ipv6 unicast");
	LINE(w, " exit-address-family\nexit");
}

/*
 * Graceful restart (RFC 4724) has the neighbours keep sending to a router while its FRR is away.
 * RFC 8538 is left off: it would also keep the routes of a neighbour whose hold time has run out.
 */
static void write_restart(const struct writer *w)
{
	LINE(w, " no bgp graceful-restart notification");
	if (w->spec->is_tester)
		return;
	LINE(w, " bgp graceful-restart\n bgp graceful-restart preserve-fw-state");
	LINE(w, " bgp graceful-restart restart-time %" PRIu64, w->spec->restart_ps / WEIR_S);
}

char *weir_frr_bgpd_config(const struct weir_lab *lab, const struct weir_bgp_spec *spec,
			   bool has_vrfs)
{
	const struct writer w = begin(lab, spec, has_vrfs);
	char router_id[WEIR_IP_TEXT_BYTES];

	if (spec->is_tester)
		write_tester_policy(&w);
	if (w.default_tenant != 0)
		write_tenant_policy(&w);
	LINE(&w, "router bgp %u", spec->asn);
	LINE(&w, " bgp router-id %s", weir_ip_format(&spec->router_id, router_id));
	LINE(&w, " no bgp default ipv4-unicast\n no bgp network import-check");
	LINE(&w, " bgp bestpath as-path multipath-relax\n coalesce-time 100");
	LINE(&w, " timers bgp %" PRIu64 " %" PRIu64, spec->keepalive_ps / WEIR_S,
	     spec->hold_ps / WEIR_S);
	write_restart(&w);
	FOR_EACH_NEIGHBOUR(neighbour, spec)
		write_neighbour(&w, neighbour);
	WEIR_FOR_EACH_VERSION(version)
		write_unicast(&w, version);
	if (!spec->is_tester && lab->tenant_count > 0)
		write_evpn(&w);
	LINE(&w, "exit");
	FOR_EACH_TENANT(tenant, &w) {
		if (tenant != w.default_tenant)
			write_vrf(&w, tenant, router_id);
	}
	return g_string_free(w.text, false);
}
