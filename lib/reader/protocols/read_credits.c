/* SPDX-License-Identifier: BSD-3-Clause */
/* Refuses the links on which credit-based flow control cannot work. */
#include "base/macros.h"
#include "base/units.h"
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "spec/credit_plan.h"

#define LABEL(lab, port) weir_port_label(lab, port, (char[WEIR_PORT_LABEL_BYTES]){0})
#define SIZE(bytes) weir_format_size((double)(bytes), (char[WEIR_QUANTITY_BYTES]){0})

/* A class's key as the port or its node gives it, or NULL. */
static const struct weir_setting *given_at(const struct weir_lab_reader *reader, uint32_t port,
					   unsigned int priority, const char *key)
{
	g_autofree char *path =
		g_strdup_printf("classes.%s.%s", reader->lab->classes[priority].name, key);

	return weir_port_given(reader, port, path);
}

/* The same, or else as the lab gives it, or else the lab's class. */
static const struct weir_setting *in_force(const struct weir_lab_reader *reader, uint32_t port,
					   unsigned int priority, const char *key)
{
	const struct weir_setting *class = weir_setting_find(
		weir_setting_find(reader->root, "classes"), reader->lab->classes[priority].name);

	return given_at(reader, port, priority, key) ?: weir_setting_find(class, key) ?: class;
}

/* What keeps a port from sending or taking weir's credit frames, or NULL. */
static const char *obstacle(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_node_spec *node = &lab->nodes[port->node];
	const bool is_switch = node->kind == WEIR_NODE_SWITCH;

	if (port->device != NULL)
		return "it is on a device, and only weir understands its credit frames";
	if (weir_node_is_peer(node))
		return "it is a real NIC, and only weir understands its credit frames";
	if (is_switch && node->sw.external)
		return "its switch is external, and only weir understands its credit frames";
	if (is_switch && node->sw.pass.pfc)
		return "its switch is a wire with pass.pfc, and so takes no part in flow control";
	return port->dcbx.enabled ? "it has DCBX, which can only agree on PFC" : NULL;
}

static int refuse_mismatch(const struct weir_lab_reader *reader, uint32_t port,
			   unsigned int priority)
{
	const struct weir_lab *lab = reader->lab;
	const uint32_t peer = lab->ports[port].peer;
	const bool is_lossless = weir_port_classes(lab, peer)[priority].lossless;
	const char *key = is_lossless ? "flow_control" : "lossless";

	return WEIR_REFUSE(given_at(reader, peer, priority, key)
				   ?: in_force(reader, port, priority, key),
			   reader->err,
			   "class %s has credits at %s, but %s at its peer %s; give both ends the "
			   "same %s",
			   lab->classes[priority].name, LABEL(lab, port),
			   is_lossless ? "PFC" : "is lossy", LABEL(lab, peer), key);
}

static int check_size(const struct weir_lab_reader *reader, uint32_t port, unsigned int priority)
{
	const struct weir_lab *lab = reader->lab;
	const uint64_t cell_bytes = weir_credit_cell_bytes(lab, port);
	const uint64_t cells = weir_credit_cells(lab, port, priority);
	const uint64_t frame_cells = weir_credit_frame_cells(lab, port);

	if (cells < frame_cells)
		return WEIR_REFUSE(in_force(reader, port, priority, "credit"), reader->err,
				   "the credit of %s is too small for one frame, so %s could never "
				   "send; its longest frame takes %u B in cells of %u B",
				   LABEL(lab, port), LABEL(lab, lab->ports[port].peer),
				   (unsigned int)(frame_cells * cell_bytes),
				   (unsigned int)cell_bytes);
	if (cells > WEIR_CREDIT_MAX_CELLS)
		return WEIR_REFUSE(in_force(reader, port, priority, "credit"), reader->err,
				   "the credit of %s would be %s, and its counters allow %s; set a "
				   "smaller credit",
				   LABEL(lab, port), SIZE(cells * cell_bytes),
				   SIZE(WEIR_CREDIT_MAX_CELLS * cell_bytes));
	return 0;
}

static int check_class(const struct weir_lab_reader *reader, uint32_t port, unsigned int priority)
{
	const struct weir_lab *lab = reader->lab;
	const uint32_t peer = lab->ports[port].peer;
	const char *why = obstacle(lab, port);

	if (why != NULL)
		return WEIR_REFUSE(in_force(reader, port, priority, "flow_control"), reader->err,
				   "%s cannot have credits: %s; give class %s flow_control = "
				   "\"pfc\" on that link",
				   LABEL(lab, port), why, lab->classes[priority].name);
	if (peer == WEIR_NO_PORT)
		return 0;
	if ((weir_port_credited(lab, peer) >> priority & 1) == 0)
		return refuse_mismatch(reader, port, priority);
	return check_size(reader, port, priority);
}

int weir_check_credits(const struct weir_lab_reader *reader)
{
	const struct weir_lab *lab = reader->lab;
	int rc = 0;

	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++) {
		WEIR_FOR_EACH_BIT(p, weir_classes_credited(weir_port_classes(lab, port)))
			rc = rc ?: check_class(reader, port, p);
	}
	return rc;
}
