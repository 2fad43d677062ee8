/* SPDX-License-Identifier: BSD-3-Clause */
/* The readable form of the survey's result. */
#include <string.h>

#include "os/system.h"
#include "report/text/summary.h"
#include "result/value.h"
#include "survey/survey.h"
#include "text/escape.h"
#include "text/table.h"

static void add_text(struct weir_table *table, const json_t *object, const char *key)
{
	weir_table_add(table, "%s", weir_result_text(object, key));
}

static void add_number(struct weir_table *table, const json_t *number, double unit,
		       const char *suffix)
{
	if (json_is_number(number))
		weir_table_add(table, "%g%s", json_number_value(number) / unit, suffix);
	else
		weir_table_add(table, "%s", "");
}

static void write_nics(json_t *nics, FILE *out)
{
	static const char *const titles[] = {"NIC",    "model", "interface",
					     "driver", ">link", ">node",
					     "PCIe",   "host",	"not used, because"};
	struct weir_table table = WEIR_TABLE(titles);
	const char *address;
	json_t *nic;

	json_object_foreach(nics, address, nic) {
		const json_t *link = json_array_get(json_object_get(nic, "pcie"), 0);

		weir_table_add(&table, "%s", address);
		add_text(&table, nic,
			 json_is_null(json_object_get(nic, "model")) ? "pci_id" : "model");
		add_text(&table, nic, "interface");
		add_text(&table, nic, "kernel_driver");
		add_number(&table, json_object_get(nic, "link_bps"), 1e9, "G");
		add_number(&table, json_object_get(nic, "numa_node"), 1, "");
		if (link != NULL)
			weir_table_add(&table, "%g GT/s x%g",
				       json_number_value(json_object_get(link, "gts")),
				       json_number_value(json_object_get(link, "lanes")));
		else
			weir_table_add(&table, "%s", "");
		add_text(&table, nic, "host");
		add_text(&table, nic, "left_alone");
	}
	weir_table_finish(&table, out);
}

/* The hosts that a check is about, or the address of a NIC that is none. Free it. */
static char *subjects_of(const json_t *check, const json_t *nics)
{
	GString *names = g_string_new("");
	const json_t *address;
	size_t index;

	json_array_foreach(json_object_get(check, "nics"), index, address) {
		const json_t *nic = json_object_get(nics, json_string_value(address));

		g_string_append_printf(names, "%s%s", index > 0 ? " " : "",
				       json_string_value(json_object_get(nic, "host"))
					       ?: json_string_value(address));
	}
	return g_string_free(names, FALSE);
}

static void write_checks(const json_t *checks, const json_t *nics, FILE *out)
{
	static const char *const titles[] = {"check", "verdict", "of", "finding"};
	struct weir_table table = WEIR_TABLE(titles);
	const json_t *check;
	size_t index;

	json_array_foreach(checks, index, check) {
		g_autofree char *subjects = subjects_of(check, nics);

		add_text(&table, check, "check");
		add_text(&table, check, "verdict");
		weir_table_add(&table, "%s", subjects);
		add_text(&table, check, "finding");
	}
	weir_table_finish(&table, out);
}

/* Each command once, on a line of its own, so that they can be pasted. */
static void write_commands(const json_t *checks, FILE *out)
{
	g_autoptr(GHashTable) written =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool names_script = false;
	const json_t *check;
	size_t index;

	json_array_foreach(checks, index, check) {
		const char *command = weir_result_text(check, "command");

		if (*command == '\0' || !g_hash_table_add(written, g_strdup(command)))
			continue;
		if (g_hash_table_size(written) == 1)
			fputs("To fix these:\n", out);
		fprintf(out, "  # %s\n  ", weir_result_text(check, "check"));
		weir_put_text(command, out);
		fputc('\n', out);
		names_script |= strstr(command, "weir-setup-nic") != NULL;
	}
	if (names_script)
		fputs("  # A reboot undoes weir-setup-nic" WEIR_SETUP_NIC_NOTE ".\n", out);
	if (g_hash_table_size(written) > 0)
		fputc('\n', out);
}

void weir_survey_summary(json_t *result, FILE *out)
{
	json_t *survey = json_object_get(result, "survey");
	json_t *nics = json_object_get(survey, "nics"), *checks = json_object_get(survey, "checks");

	write_nics(nics, out);
	write_checks(checks, nics, out);
	write_commands(checks, out);
	weir_summary_write_verdict(result, out);
}
