/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `nics_under_test`. */
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "spec/nics.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_nics_spec, field)
const struct weir_key weir_nics_keys[] = {
	{KEY("recovery", CHOICE, recovery), .preset = "any",
	 .choices = WEIR_CHOICES("any", "go-back-n", "selective")},
	{KEY("timeout", TIME, timeout_ps), .preset = "any", .min = WEIR_US, .max = 600 * WEIR_S,
	 .word = "any"},
	{KEY("retries", INTEGER, retries), .preset = "7", .max = 7},
	{KEY("congestion", CHOICE, congestion), .preset = "none",
	 .choices = WEIR_CHOICES("none", "dcqcn")},
	{KEY("cnp_interval", TIME, cnp_interval_ps), .preset = "any", .max = WEIR_S, .word = "any"},
	{KEY("patience", TIME, patience_ps), .preset = "30s", .min = WEIR_MS, .max = 3600 * WEIR_S},
	{0},
};

static bool is_one_wire(const struct weir_lab *lab)
{
	const struct weir_node_spec *first = &lab->nodes[0];

	return first->kind == WEIR_NODE_SWITCH && first->sw.mode == WEIR_MODE_WIRE &&
	       !first->sw.external && first->port_count == 2 &&
	       (lab->node_count == 1 || lab->nodes[1].kind == WEIR_NODE_HOST);
}

int weir_read_nics(const struct weir_lab_reader *reader)
{
	const struct weir_setting *group = weir_setting_find(reader->root, "nics_under_test");
	struct weir_lab *lab = reader->lab;

	if (group == NULL)
		return 0;
	lab->nics = g_new0(struct weir_nics_spec, 1);

	const int rc = weir_keys_load(group, weir_nics_keys, lab->nics, reader->err);

	if (rc == 0 && !is_one_wire(lab))
		return WEIR_REFUSE(group, reader->err,
				   "NICs are tested through one switch of weir's own, with "
				   "mode = \"wire\" and two ports");
	return rc;
}
