/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/shims.h"

#include "engine/secure.h"
#include "port/impair/exact_rules.h"
#include "port/impair/impair.h"
#include "port/lldp/lldp.h"
#include "port/pipeline.h"

static int attach_impair(struct weir_network *network, const struct weir_lab *lab, uint32_t index,
			 struct weir_error *err)
{
	const struct weir_impair_spec *spec = &lab->ports[index].impair;
	const struct weir_rng rng = weir_rng_seed(network->options->seed, WEIR_RNG_IMPAIR, index);

	if (!weir_impair_is_on(spec) || weir_impair_attach(network->ports[index], spec, rng) == 0)
		return 0;
	return WEIR_NO_MEMORY(err);
}

static int attach_lldp(struct weir_network *network, const struct weir_lab *lab, uint32_t index,
		       struct weir_error *err)
{
	const struct weir_port_spec *spec = &lab->ports[index];
	weir_lldp_move_fn *move = network->hosts[spec->node] != NULL ? weir_host_move_roce : NULL;

	if (!spec->lldp.enabled || weir_lldp_attach(network->ports[index], lab, move) == 0)
		return 0;
	return WEIR_NO_MEMORY(err);
}

/* A live host on a device has a real NIC, whose latency is what the lab's `latency` describes. */
static int attach_pipeline(struct weir_network *network, const struct weir_lab *lab, uint32_t index,
			   struct weir_error *err)
{
	struct weir_port *port = network->ports[index];
	const struct weir_node_spec *node = &lab->nodes[port->spec->node];

	if (node->kind == WEIR_NODE_HOST && port->attachment.on_device)
		return 0;
	return weir_pipeline_attach(port, node) == 0 ? 0 : WEIR_NO_MEMORY(err);
}

int weir_shims_attach(struct weir_network *network, const struct weir_lab *lab, uint32_t index,
		      struct weir_error *err)
{
	int rc = attach_impair(network, lab, index, err);

	rc = rc ?: weir_secure_port(network, network->ports[index], err);
	rc = rc ?: weir_watch_attach(network, index, err);
	rc = rc ?: attach_lldp(network, lab, index, err);
	rc = rc ?: weir_exact_rules_attach(network->ports[index], lab, index, err);
	rc = rc ?: attach_pipeline(network, lab, index, err);
	if (rc != 0)
		weir_error_prefix(err, "port %s.%s", lab->nodes[lab->ports[index].node].name,
				  lab->ports[index].name);
	return rc;
}
