/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's `lacp`. */
#include "reader/lab_reader.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_lacp_spec, field)
const struct weir_key weir_lacp_keys[] = {
	{KEY("enabled", BOOL, enabled)},
	{KEY("passive", BOOL, passive), .preset = "false"},
	{KEY("rate", CHOICE, fast), .preset = "fast", .choices = WEIR_CHOICES("slow", "fast")},
	{0},
};

void weir_read_lacp(const struct weir_lab_reader *reader, uint32_t index)
{
	if (weir_port_inherited(reader, index, "lacp.enabled") == NULL)
		reader->lab->ports[index].lacp.enabled =
			weir_port_inherited(reader, index, "lacp") != NULL;
}

void weir_finish_lacp(const struct weir_lab_reader *reader)
{
	for (uint32_t i = 0; i < reader->lab->port_count; i++)
		reader->lab->ports[i].lacp.enabled &= reader->lab->ports[i].lag != 0;
}
