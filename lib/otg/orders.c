/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that control links, captures, protocols and traffic, and that fetch a capture. */
#include "live/change.h"
#include "otg/state.h"

static int set_links(struct weir_otg_call *call, GPtrArray *ports, bool up)
{
	int rc = 0;

	WEIR_OTG_EACH(weir_otg_port, port, ports) {
		rc = rc ?: weir_live_set_link(call->otg->live, port->index, up, call->err);
		call->otg->ports[port->index].is_shut = !up;
	}
	return rc;
}

static int set_port_state(struct weir_otg_call *call, const struct weir_otg_node *node)
{
	const struct weir_otg_config *config = call->otg->config;
	unsigned int is_capture;
	const struct weir_otg_node *order = weir_otg_choice(node, WEIR_OTG_WORDS("link", "capture"),
							    WEIR_OTG_REQUIRED, &is_capture);
	const struct weir_otg_node *names = weir_otg_at(order, "port_names");
	g_autoptr(GPtrArray) ports = weir_otg_select(config, names, WEIR_OTG_PORT, config->ports);
	const bool on = weir_otg_word(weir_otg_at(order, "state"),
				      is_capture ? WEIR_OTG_WORDS("stop", "start")
						 : WEIR_OTG_WORDS("down", "up"),
				      WEIR_OTG_REQUIRED);

	WEIR_OTG_EACH(weir_otg_port, port, ports) {
		if (is_capture && port->capture == NULL && json_array_size(names->json) > 0)
			weir_otg_refuse(names, "the config has no capture for port %s", port->name);
	}
	if (weir_otg_finish(&call->request) != 0)
		return -EINVAL;
	if (!is_capture)
		return set_links(call, ports, on);
	WEIR_OTG_EACH(weir_otg_port, port, ports) {
		if (port->capture != NULL)
			weir_otg_set_capture(call->otg, port, on);
	}
	return 0;
}

static int set_protocol_state(struct weir_otg_call *call, const struct weir_otg_node *node)
{
	const struct weir_otg_node *all =
		weir_otg_choice(node, WEIR_OTG_WORDS("all"), WEIR_OTG_REQUIRED, NULL);
	const bool run = weir_otg_word(weir_otg_at(all, "state"), WEIR_OTG_WORDS("stop", "start"),
				       WEIR_OTG_REQUIRED);
	const int rc = weir_otg_finish(&call->request)
			       ?: run ? 0
				      : weir_otg_take_leave(call->otg, call->err);

	if (rc == 0)
		weir_otg_set_protocols(call->otg, run);
	return rc == 0 && run ? weir_otg_start_bgp(call->otg, call->err) : rc;
}

static void warn_of_shortfalls(struct weir_otg *otg, const struct weir_otg_node *node,
			       GPtrArray *flows)
{
	struct weir_error why;

	weir_otg_read_faults(otg);
	WEIR_OTG_EACH(weir_otg_flow, flow, flows) {
		if (weir_otg_check_shortfall(otg, flow, &why) != 0)
			weir_otg_warn(node, "%s", why.text);
	}
}

static int set_traffic_state(struct weir_otg_call *call, const struct weir_otg_node *node)
{
	const struct weir_otg_config *config = call->otg->config;
	const struct weir_otg_node *transmit =
		weir_otg_choice(node, WEIR_OTG_WORDS("flow_transmit"), WEIR_OTG_REQUIRED, NULL);
	g_autoptr(GPtrArray) flows = weir_otg_select(config, weir_otg_at(transmit, "flow_names"),
						     WEIR_OTG_FLOW, config->flows);
	const enum weir_otg_order order = weir_otg_word(
		weir_otg_at(transmit, "state"), WEIR_OTG_WORDS("start", "stop", "pause", "resume"),
		WEIR_OTG_REQUIRED);

	const int rc = weir_otg_finish(&call->request)
			       ?: weir_otg_transmit(call->otg, flows, order, call->err);

	if (rc == 0 && (order == WEIR_OTG_STOP || order == WEIR_OTG_PAUSE))
		warn_of_shortfalls(call->otg, transmit, flows);
	else if (rc == 0)
		weir_otg_warn_of_overload(call->otg, transmit);
	return rc;
}

int weir_otg_post_state(struct weir_otg_call *call)
{
	static int (*const setters[])(struct weir_otg_call *, const struct weir_otg_node *) = {
		set_port_state, set_protocol_state, set_traffic_state};
	unsigned int kind;
	const struct weir_otg_node *chosen =
		weir_otg_choice(call->body, WEIR_OTG_WORDS("port", "protocol", "traffic"),
				WEIR_OTG_REQUIRED, &kind);

	return setters[kind](call, chosen);
}

int weir_otg_post_action(struct weir_otg_call *call)
{
	return WEIR_FAIL(call->err, ENOTSUP,
			 "no action is supported: neither ping, nor a port's reboot, nor a routing "
			 "protocol's");
}

/* Fetching a capture stops it, as the model says. */
int weir_otg_post_capture(struct weir_otg_call *call)
{
	struct weir_otg *otg = call->otg;
	const struct weir_otg_port *port =
		weir_otg_find(otg->config, weir_otg_at(call->body, "port_name"), WEIR_OTG_PORT);
	uint64_t skipped = 0, count = UINT64_MAX;
	unsigned int is_slice;
	const struct weir_otg_node *chosen = weir_otg_choice(
		weir_otg_at(call->body, "packets"), WEIR_OTG_WORDS("all", "slice"), 0, &is_slice);

	if (is_slice) {
		const struct weir_otg_node *initial =
			weir_otg_choice(chosen, WEIR_OTG_WORDS("initial"), 0, NULL);

		skipped = weir_otg_integer(weir_otg_at(initial, "start"), 1, 1, UINT64_MAX) - 1;
		count = weir_otg_integer(weir_otg_at(initial, "count"), 100, 1, UINT64_MAX);
	}
	if (weir_otg_finish(&call->request) != 0 || port == NULL)
		return -EINVAL;
	if (otg->ports[port->index].capture == NULL)
		return WEIR_FAIL(call->err, ENODATA, "no capture has been started on port %s",
				 port->name);
	weir_otg_set_capture(otg, port, false);
	weir_capture_buffer_write(otg->ports[port->index].capture, skipped, count,
				  otg->live->worker_control.clock.start_ns, call->file);
	return 0;
}
