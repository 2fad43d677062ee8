/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts a config in force at the lab's hosts while they run: layer 1, addresses and shims. */
#include "live/change.h"
#include "live/snapshot.h"
#include "otg/state.h"
#include "port/lldp/lldp.h"
#include "wire/pfc.h"

struct weir_lab weir_otg_lab_copy(const struct weir_lab *lab)
{
	struct weir_lab copy = *lab;

	copy.nodes = g_memdup2(lab->nodes, lab->node_count * sizeof(*lab->nodes));
	copy.ports = g_memdup2(lab->ports, lab->port_count * sizeof(*lab->ports));
	return copy;
}

void weir_otg_lab_free(struct weir_lab *lab)
{
	g_free(lab->nodes);
	g_free(lab->ports);
}

static void restore_addresses(const struct weir_otg *otg, struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *own = &otg->own_lab.ports[index];

	lab->nodes[own->node].host = otg->own_lab.nodes[own->node].host;
	lab->ports[index].mac = own->mac;
	lab->ports[index].vlan = own->vlan;
}

void weir_otg_address_hosts(const struct weir_otg *otg, const struct weir_otg_config *config,
			    struct weir_lab *lab)
{
	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports)
		restore_addresses(otg, lab, port->index);
	WEIR_OTG_EACH(weir_otg_port, port, config->ports) {
		if (port->roce_address == NULL)
			continue;

		const struct weir_interface *first = &port->roce_address->interface;
		struct weir_port_spec *spec = &lab->ports[port->index];
		struct weir_host_spec *host = &lab->nodes[spec->node].host;

		spec->mac = first->mac;
		spec->vlan = first->tci < 0 ? -1 : first->tci & WEIR_VLAN_ID_MASK;
		host->ip = first->address.ip;
		host->prefix_bits = first->address.bits;
		host->gateway = first->gateway;
		host->endpoints = port->roce_endpoints;
		host->subnet_is_generated = false;
		host->resolve = true;
	}
}

/* A pause that is in force is lifted, since the port may not obey the XON that would end it. */
static void set_layer1(struct weir_otg *otg, uint32_t index, const struct weir_otg_port *given,
		       uint64_t now_ps)
{
	const struct weir_port_spec *own = &otg->own_lab.ports[index];
	struct weir_port_spec *spec = &otg->spec->lab.ports[index];
	struct weir_port *port = otg->live->network.ports[index];
	const bool has_own_pauses =
		given == NULL || port->attachment.nic_pauses || own->dcbx.enabled;
	const uint64_t rate_bps =
		given != NULL ? given->speed_bps / 100 * (given->roce_percent ?: 100) : UINT64_MAX;

	weir_port_set_speed(port, own->speed_bps);
	port->link_byte_time = 0;
	if (rate_bps < own->speed_bps) {
		port->link_byte_time = port->pacer.byte_time;
		weir_pacer_set_rate(&port->pacer, rate_bps);
	}
	spec->obey_pfc = has_own_pauses ? own->obey_pfc : given->obeys_pfc;
	spec->reaction_ps = has_own_pauses || given->pfc_delay_quanta == 0
				    ? own->reaction_ps
				    : weir_port_quanta_to_ps(port, given->pfc_delay_quanta);
	if (port->attachment.nic_pauses || own->dcbx.enabled)
		return;
	port->lossless = given != NULL && given->obeys_pfc
				 ? UINT8_MAX
				 : weir_port_lossless(&otg->spec->lab, index);
	WEIR_FOR_EACH_BIT(p, (uint8_t)~port->credited) {
		if (!spec->obey_pfc || (port->lossless >> p & 1) == 0)
			weir_pause_set(&port->pause, p, 0, 0, now_ps);
	}
}

struct change {
	struct weir_otg *otg;
	const struct weir_otg_config *config;
};

static void follow_addresses(const struct weir_otg *otg, const struct weir_otg_config *config)
{
	WEIR_OTG_EACH(weir_otg_port, port, config->ports) {
		if (port->roce_address != NULL)
			weir_host_follow_addresses(
				otg->live->network.hosts[otg->own_lab.ports[port->index].node]);
	}
}

static void impose(void *context, struct weir_worker *worker)
{
	const struct change *change = context;
	struct weir_otg *otg = change->otg;

	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports)
		set_layer1(otg, port->index, NULL, worker->now_ps);
	WEIR_OTG_EACH(weir_otg_port, port, change->config->ports)
		set_layer1(otg, port->index, port, worker->now_ps);
	weir_otg_address_hosts(otg, change->config, &otg->spec->lab);
	if (change->config == otg->config)
		return;
	follow_addresses(otg, otg->config);
	follow_addresses(otg, change->config);
}

void weir_otg_follow_lab(struct weir_otg *otg)
{
	const struct weir_lab *lab = &otg->spec->lab;

	if (otg->lab_settings == otg->spec->lab_settings)
		return;
	json_decref(otg->lab_settings);
	otg->lab_settings = json_incref(otg->spec->lab_settings);
	/* Of what a config overrides, only this can change in the lab. */
	for (uint32_t i = 0; i < lab->port_count; i++)
		otg->own_lab.ports[i].obey_pfc = lab->ports[i].obey_pfc;
	weir_live_ask_together(otg->live, impose, &(struct change){otg, otg->config});
}

void weir_otg_read_ports(struct weir_otg *otg, struct weir_snapshot *snapshot)
{
	const struct weir_snapshot_source source = weir_network_source(&otg->live->network, false);
	uint32_t first = UINT32_MAX, end = 0;

	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports) {
		first = MIN(first, port->index);
		end = MAX(end, port->index + 1);
	}
	weir_snapshot_init(snapshot, &source);
	weir_live_snapshot(otg->live, snapshot, MIN(first, end), end, false);
}

static void destroy_shim(struct weir_shim **shim)
{
	if (*shim != NULL)
		(*shim)->ops->destroy(*shim);
	*shim = NULL;
}

void weir_otg_take_ports(struct weir_otg *otg, struct weir_otg_config *config)
{
	struct weir_snapshot snapshot;
	struct weir_error unreported;

	weir_otg_set_protocols(otg, false);
	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports) {
		struct weir_otg_port_state *state = &otg->ports[port->index];

		weir_otg_set_capture(otg, port, false);
		destroy_shim(&state->capture);
		if (state->is_shut)
			weir_live_set_link(otg->live, port->index, true, &unreported);
		*state = (struct weir_otg_port_state){0};
	}
	weir_live_ask_together(otg->live, impose, &(struct change){otg, config});
	weir_otg_config_free(otg->config);
	otg->config = config;
	weir_otg_read_ports(otg, &snapshot);
	WEIR_OTG_EACH(weir_otg_port, port, config->ports) {
		otg->ports[port->index].cleared = snapshot.ports[port->index].counters;
		otg->ports[port->index].rates.sampled_ps = snapshot.ports[port->index].time_ps;
	}
	weir_snapshot_free(&snapshot);
}

static void start_protocols(void *context, struct weir_worker *worker)
{
	const struct weir_otg *otg = context;

	WEIR_OTG_EACH(weir_otg_port, given, otg->config->ports) {
		const struct weir_otg_port_state *state = &otg->ports[given->index];
		struct weir_port *port = otg->live->network.ports[given->index];

		if (port->attachment.worker != worker->index)
			continue;
		if (state->interfaces != NULL && state->interfaces->port == NULL)
			weir_interfaces_start(state->interfaces, port, worker->now_ps);
		if (state->lldp != NULL && state->lldp->port == NULL)
			weir_lldp_start(state->lldp, port);
	}
}

static void stop_protocols(void *context, struct weir_worker *worker)
{
	const struct weir_otg *otg = context;

	WEIR_OTG_EACH(weir_otg_port, given, otg->config->ports) {
		const struct weir_otg_port_state *state = &otg->ports[given->index];

		if (otg->live->network.ports[given->index]->attachment.worker != worker->index)
			continue;
		if (state->interfaces != NULL)
			weir_shim_remove(state->interfaces);
		if (state->lldp != NULL)
			weir_shim_remove(state->lldp);
	}
}

static void create_protocols(struct weir_otg *otg, const struct weir_otg_port *port)
{
	struct weir_otg_port_state *state = &otg->ports[port->index];
	g_autoptr(GPtrArray) interfaces = g_ptr_array_new();

	WEIR_OTG_EACH(weir_otg_address, address, otg->config->addresses) {
		if (address->ethernet->port == port)
			g_ptr_array_add(interfaces, &address->interface);
	}
	if (state->interfaces == NULL && interfaces->len > 0)
		state->interfaces =
			weir_interfaces_create((void *)interfaces->pdata, interfaces->len,
					       (uint64_t)(WEIR_S / otg->live->options->slowdown));
	if (state->lldp == NULL && port->lldpdu != NULL)
		state->lldp = weir_lldp_create(port->lldpdu, port->lldp_interval_ps);
}

void weir_otg_set_protocols(struct weir_otg *otg, bool run)
{
	otg->wants_connections = otg->runs_protocols = run;
	if (run) {
		WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports)
			create_protocols(otg, port);
		weir_live_ask_each(otg->live, start_protocols, otg);
		return;
	}
	weir_otg_stop_bgp(otg);
	weir_live_ask_each(otg->live, stop_protocols, otg);
	WEIR_OTG_EACH(weir_otg_port, port, otg->config->ports) {
		destroy_shim(&otg->ports[port->index].interfaces);
		destroy_shim(&otg->ports[port->index].lldp);
	}
	WEIR_OTG_EACH(weir_otg_address, address, otg->config->addresses) {
		if (!address->interface.has_fixed_gateway_mac)
			address->interface.gateway_mac = 0;
	}
}

struct capture_change {
	struct weir_port *port;
	struct weir_shim *capture;
	bool runs;
};

static void change_capture(void *context, struct weir_worker *worker)
{
	const struct capture_change *change = context;

	if (change->port->attachment.worker != worker->index)
		return;
	if (change->runs)
		weir_capture_buffer_start(change->capture, change->port);
	else
		weir_shim_remove(change->capture);
}

/* A start empties the buffer. */
void weir_otg_set_capture(struct weir_otg *otg, const struct weir_otg_port *port, bool runs)
{
	struct weir_otg_port_state *state = &otg->ports[port->index];
	struct weir_port *running = otg->live->network.ports[port->index];

	if (state->is_capturing)
		weir_live_ask_each(otg->live, change_capture,
				   &(struct capture_change){running, state->capture, false});
	state->is_capturing = runs;
	if (!runs)
		return;
	destroy_shim(&state->capture);
	state->capture = weir_capture_buffer_create(port->capture);
	weir_live_ask_each(otg->live, change_capture,
			   &(struct capture_change){running, state->capture, true});
}

struct gateways {
	const struct weir_otg *otg;
	uint64_t *macs;
};

static void read_gateways(void *context, struct weir_worker *worker)
{
	const struct gateways *gateways = context;
	const struct weir_otg *otg = gateways->otg;

	for (unsigned int i = 0; i < otg->config->addresses->len; i++) {
		const struct weir_otg_address *address = otg->config->addresses->pdata[i];
		const struct weir_port *port =
			otg->live->network.ports[address->ethernet->port->index];

		if (port->attachment.worker == worker->index)
			gateways->macs[i] = address->interface.gateway_mac;
	}
}

uint64_t *weir_otg_read_gateways(struct weir_otg *otg)
{
	struct gateways gateways = {otg, g_new0(uint64_t, otg->config->addresses->len + 1)};

	weir_live_ask_each(otg->live, read_gateways, &gateways);
	return gateways.macs;
}
