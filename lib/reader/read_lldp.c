/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's `lldp` and `dcbx`. */
#include "reader/lab_reader.h"
#include "reader/names.h"

/* The longest LLDP frame that a port makes fits this. */
#define LEAST_MTU_BYTES 576

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_lldp_spec, field)
const struct weir_key weir_lldp_keys[] = {
	{KEY("enabled", BOOL, enabled)},
	{KEY("interval", TIME, interval_ps), .preset = "30s", .min = WEIR_S, .max = 3600 * WEIR_S},
	{KEY("hold", INTEGER, hold), .preset = "4", .min = 1, .max = 100},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_dcbx_spec, field)
const struct weir_key weir_dcbx_keys[] = {
	{KEY("enabled", BOOL, enabled)},
	{KEY("willing", BOOL, willing), .preset = "false"},
	{.name = "pfc"},
	{.name = "weights"},
	{.name = "roce_class"},
	{0},
};

static int read_pfc(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_setting *list = weir_port_inherited(reader, index, "dcbx.pfc");
	struct weir_port_spec *port = &reader->lab->ports[index];
	const bool is_switch = reader->lab->nodes[port->node].kind == WEIR_NODE_SWITCH;
	const uint8_t lossless = weir_port_lossless(reader->lab, index);
	const struct weir_key key = {.type = WEIR_KEY_INTEGER, .max = WEIR_PRIORITIES - 1};
	uint32_t pfc = lossless;

	if (weir_value_mask(list, key, &pfc, reader->err) < 0)
		return -EINVAL;
	if (is_switch && (pfc & ~lossless) != 0)
		return WEIR_REFUSE(list, reader->err,
				   "a switch has no headroom for priority %d; give it a "
				   "class with lossless = true",
				   __builtin_ctz(pfc & ~lossless));
	port->dcbx.pfc = (uint8_t)pfc;
	if (port->dcbx.pfc != lossless && port->pfc == WEIR_PFC_HARDWARE)
		return WEIR_REFUSE(list, reader->err,
				   "with pfc = \"hardware\" the NIC pauses the lossless classes, "
				   "and no others");
	return 0;
}

static int read_weights(const struct weir_lab_reader *reader, uint32_t index)
{
	static const struct weir_key key = {
		.type = WEIR_KEY_INTEGER, .bytes = 1, .min = 1, .max = 100, .word = "strict"};
	const struct weir_setting *list = weir_port_inherited(reader, index, "dcbx.weights");
	const struct weir_class_spec *classes = weir_port_classes(reader->lab, index);
	uint8_t *weight = reader->lab->ports[index].dcbx.weights;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		weight[p] = classes[p].strict ? WEIR_DCBX_STRICT : (uint8_t)classes[p].weight;
	if (weir_setting_need_values(list, reader->err) < 0)
		return -EINVAL;
	if (list != NULL && weir_setting_count(list) != WEIR_PRIORITIES)
		return WEIR_REFUSE(list, reader->err,
				   "give a weight or \"strict\" for each of the %d priorities",
				   WEIR_PRIORITIES);
	WEIR_FOR_EACH_SETTING(item, list) {
		if (weir_value_read(item, &key, weight++, reader->err) < 0)
			return -EINVAL;
	}
	return 0;
}

static int read_dcbx(const struct weir_lab_reader *reader, uint32_t index)
{
	const int priority = weir_read_class_name(
		reader->lab, weir_port_inherited(reader, index, "dcbx.roce_class"), reader->err);

	if (priority < 0)
		return priority;
	reader->lab->ports[index].dcbx.roce_priority = (uint8_t)priority;
	return read_pfc(reader, index) ?: read_weights(reader, index);
}

int weir_read_lldp(const struct weir_lab_reader *reader, uint32_t index)
{
	const struct weir_setting *lldp = weir_port_inherited(reader, index, "lldp");
	const struct weir_setting *dcbx = weir_port_inherited(reader, index, "dcbx");
	struct weir_port_spec *port = &reader->lab->ports[index];

	if (weir_port_inherited(reader, index, "dcbx.enabled") == NULL)
		port->dcbx.enabled = dcbx != NULL;
	if (weir_port_inherited(reader, index, "lldp.enabled") == NULL)
		port->lldp.enabled = lldp != NULL || port->dcbx.enabled;
	port->dcbx.enabled &= port->lldp.enabled;
	if (port->lldp.enabled && port->mtu_bytes < LEAST_MTU_BYTES)
		return WEIR_REFUSE(lldp ?: dcbx, reader->err, "LLDP needs an mtu of at least %d",
				   LEAST_MTU_BYTES);
	return port->dcbx.enabled ? read_dcbx(reader, index) : 0;
}
