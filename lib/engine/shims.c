/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/shims.h"

#include "engine/secure.h"
#include "port/bfd/bfd.h"
#include "port/credit.h"
#include "port/impair/exact_rules.h"
#include "port/impair/impair.h"
#include "port/lacp/lacp.h"
#include "port/lldp/lldp.h"
#include "port/pipeline.h"
#include "spec/credit_plan.h"

static void attach_impair(const struct weir_network *network, const struct weir_port_spec *spec,
			  uint32_t index)
{
	struct weir_shim *shim =
		weir_impair_create(weir_rng_seed(network->options->seed, WEIR_RNG_IMPAIR, index));

	weir_impair_set(network->ports[index], &spec->impair, &shim, 0);
}

/* Whether one end of the port's link can start afresh while the other goes on. */
static bool may_restart(const struct weir_network *network, const struct weir_lab *lab,
			uint32_t index)
{
	const struct weir_port_spec *spec = &lab->ports[index];
	const struct weir_port *peer = network->ports[spec->peer];

	if (peer != NULL)
		return peer->counters.rx_frames + peer->counters.tx_frames > 0;
	return (network->options->scope == WEIR_SCOPE_SWITCHES ||
		network->options->scope == WEIR_SCOPE_HOSTS) &&
	       (lab->nodes[spec->node].kind == WEIR_NODE_HOST ||
		lab->nodes[lab->ports[spec->peer].node].kind == WEIR_NODE_HOST);
}

int weir_shims_attach(struct weir_network *network, const struct weir_lab *lab, uint32_t index,
		      struct weir_error *err)
{
	struct weir_port *port = network->ports[index];
	const struct weir_port_spec *spec = &lab->ports[index];
	const struct weir_node_spec *node = &lab->nodes[spec->node];

	if (weir_impair_is_on(&spec->impair))
		attach_impair(network, spec, index);
	if (spec->lldp.enabled)
		weir_lldp_attach(port, lab,
				 network->hosts[spec->node] != NULL ? weir_host_move_roce : NULL);
	if (spec->lacp.enabled)
		weir_lacp_attach(port, lab, &network->aggregators[spec->lag - 1],
				 network->options->slowdown);
	if (spec->bfd.enabled)
		weir_bfd_attach(port, lab,
				weir_rng_seed(network->options->seed, WEIR_RNG_BFD, index),
				network->options->slowdown);
	/* A live host on a device has a real NIC, which has the lab's `latency` by itself. */
	if (node->kind != WEIR_NODE_HOST || !port->attachment.on_device)
		weir_pipeline_attach(port, node);
	if (weir_port_credited(lab, index) != 0)
		weir_credit_attach(port, lab, may_restart(network, lab, index));

	int rc = weir_secure_port(network, port, err);

	rc = rc ?: weir_watch_attach(network, index, err);
	rc = rc ?: weir_exact_rules_attach(port, lab, index, err);
	if (rc != 0)
		weir_error_prefix(err, "port %s.%s", node->name, spec->name);
	return rc;
}
