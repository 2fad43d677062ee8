/* SPDX-License-Identifier: BSD-3-Clause */
/* A class's `trim`, and the DSCPs by which the whole lab knows trimmed frames. */
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "spec/trim.h"
#include "spec/vxlan.h"

#define DEFAULT_SIZE_BYTES 128

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_trim_spec, field)
const struct weir_key weir_trim_keys[] = {
	{KEY("enabled", BOOL, enabled), .changeable = true},
	{KEY("size", SIZE, size_bytes), .min = WEIR_MIN_FRAME_BYTES, .max = WEIR_MAX_FRAME_BYTES,
	 .changeable = true, .switch_decides = true},
	{.name = "class"},
	{KEY("dscp", INTEGER, dscp), .max = WEIR_DSCPS - 1},
	{KEY("last_hop_dscp", INTEGER, last_hop_dscp), .max = WEIR_DSCPS - 1},
	{0},
};
#undef KEY

static int read_trimmed_class(const struct weir_lab *lab, const struct weir_setting *given,
			      unsigned int own, struct weir_trim_spec *trim, struct weir_error *err)
{
	if (given->text == NULL)
		return weir_setting_reject(given, err, "the name of a class");

	const int priority = weir_lab_find_class(lab, given->text, err);

	if (priority < 0)
		return weir_setting_locate(given, err);
	if ((unsigned int)priority == own)
		return WEIR_REFUSE(given, err,
				   "a trimmed frame cannot join the queue that has just refused "
				   "it; name a class other than %s",
				   given->text);
	if (lab->classes[priority].lossless)
		return WEIR_REFUSE(given, err,
				   "class %s is lossless, and a trimmed frame may be dropped; name "
				   "a lossy class",
				   given->text);
	trim->priority = (uint8_t)priority;
	return 0;
}

int weir_finish_trim(const struct weir_lab *lab, const struct weir_class_groups *groups,
		     unsigned int priority, struct weir_class_spec *class, struct weir_error *err)
{
	const struct weir_setting *group = weir_class_find(groups, "trim");
	const struct weir_setting *target = weir_class_find(groups, "trim.class");
	const struct weir_setting *dscp = weir_class_find(groups, "trim.dscp");
	const struct weir_setting *last_hop_dscp = weir_class_find(groups, "trim.last_hop_dscp");
	struct weir_trim_spec *trim = &class->trim;

	if (weir_class_find(groups, "trim.enabled") == NULL)
		trim->enabled = group != NULL;
	if (trim->enabled && class->lossless)
		return WEIR_REFUSE(group, err,
				   "class %s is lossless, so it pauses its senders and never "
				   "trims; remove trim, or set lossless = false",
				   class->name);
	if (target == NULL) {
		*trim = (struct weir_trim_spec){.enabled = trim->enabled};
		return trim->enabled ? WEIR_REFUSE(group, err,
						   "trimming needs a class, whose queue takes the "
						   "trimmed frames")
				     : 0;
	}
	if (read_trimmed_class(lab, target, priority, trim, err) < 0)
		return -EINVAL;
	if (weir_class_find(groups, "trim.size") == NULL)
		trim->size_bytes = DEFAULT_SIZE_BYTES;
	if (dscp == NULL)
		trim->dscp = lab->classes[trim->priority].dscp;
	if (last_hop_dscp == NULL)
		trim->last_hop_dscp = trim->dscp;
	if (trim->dscp == class->dscp || trim->last_hop_dscp == class->dscp)
		return WEIR_REFUSE(
			(trim->dscp == class->dscp ? dscp : last_hop_dscp) ?: target, err,
			"class %s is sent with DSCP %u, so a trimmed frame needs a different DSCP",
			class->name, class->dscp);
	return 0;
}

/* The longest Ethernet and IP headers of the lab's hosts, and what must stay behind them. */
static uint32_t least_size_bytes(const struct weir_lab *lab)
{
	uint32_t headers_bytes = 0;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[i].node];

		if (node->kind == WEIR_NODE_HOST)
			headers_bytes = MAX(headers_bytes,
					    (lab->ports[i].vlan > 0 ? WEIR_VLAN_BYTES : 0U) +
						    (node->host.ip.version == 6 ? WEIR_IPV6_BYTES
										: WEIR_IPV4_BYTES));
	}
	return (lab->tenant_count > 0 ? WEIR_VXLAN_OVERHEAD_BYTES : 0) + WEIR_ETHER_BYTES +
	       headers_bytes + WEIR_TRIM_KEPT_BYTES;
}

static int refuse_size(const struct weir_lab_reader *reader, uint32_t port, unsigned int priority,
		       uint32_t least_bytes)
{
	const struct weir_class_groups groups = weir_port_class_groups(reader, port, priority);

	return WEIR_REFUSE(
		weir_class_find(&groups, "trim.size") ?: weir_class_find(&groups, "trim"),
		reader->err,
		"%u bytes would cut into the headers that tell a receiver what was trimmed; this "
		"lab needs a size of at least %u",
		weir_port_classes(reader->lab, port)[priority].trim.size_bytes, least_bytes);
}

int weir_read_trimming(const struct weir_lab_reader *reader)
{
	struct weir_lab *lab = reader->lab;
	struct weir_trimmed_spec *trimmed = &lab->trimmed;
	const uint32_t least_bytes = least_size_bytes(lab);
	uint64_t fabric_dscps = 0;

	/* A host's port has the lab's classes, which speak for any switch that is not described. */
	for (uint32_t i = 0; i < lab->port_count; i++) {
		const bool of_switch = lab->nodes[lab->ports[i].node].kind == WEIR_NODE_SWITCH;

		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			const struct weir_trim_spec *trim = &weir_port_classes(lab, i)[p].trim;

			if (trim->size_bytes == 0)
				continue;
			if (of_switch && trim->size_bytes < least_bytes)
				return refuse_size(reader, i, p, least_bytes);
			trimmed->priorities |= 1U << trim->priority;
			trimmed->dscps |= UINT64_C(1) << trim->dscp;
			trimmed->dscps |= UINT64_C(1) << trim->last_hop_dscp;
			if (of_switch ? !weir_port_faces_host(lab, i)
				      : lab->ports[i].peer == WEIR_NO_PORT)
				fabric_dscps |= UINT64_C(1) << trim->dscp;
		}
	}
	trimmed->last_hop_dscps = trimmed->dscps & ~fabric_dscps;
	for (unsigned int dscp = 0; dscp < WEIR_DSCPS; dscp++) {
		if ((trimmed->dscps >> dscp & 1) != 0)
			trimmed->priorities |= 1U << lab->dscp_priority[dscp];
	}
	return 0;
}
