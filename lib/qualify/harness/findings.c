/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/findings.h"

#include "base/macros.h"
#include "text/json_text.h"
#include "text/name_list.h"

/* A test quotes the reasons and notes of this many ports. The rest are only under `by_port`. */
#define MOST_QUOTED_PORTS 3

const char *weir_outcome_name(enum weir_outcome outcome)
{
	static const char *const names[] = {
		[WEIR_OUTCOME_PASS] = "pass",
		[WEIR_OUTCOME_INVALID] = "invalid",
		[WEIR_OUTCOME_FAIL] = "fail",
	};

	return names[outcome] ?: "skip";
}

static const char *port_name(const struct weir_tester_setup *tester, unsigned int port)
{
	/* NICs under test need not be hosts of the lab, but each has a port of the wire. */
	return tester->nics != NULL ? tester->lab->ports[tester->dut->first_port + port].name
				    : weir_dut_port_name(tester, port);
}

/* The finding of the first port that has the highest outcome. */
static const struct weir_port_finding *worst_finding(const struct weir_coverage *coverage)
{
	const struct weir_port_finding *found =
		&coverage->findings[weir_coverage_port(coverage, 0)];

	for (unsigned int n = 1; n < coverage->tester->port_count; n++) {
		const struct weir_port_finding *next =
			&coverage->findings[weir_coverage_port(coverage, n)];

		if (next->outcome > found->outcome)
			found = next;
	}
	return found;
}

enum weir_outcome weir_findings_outcome(const struct weir_coverage *coverage)
{
	return worst_finding(coverage)->outcome;
}

static json_t *port_entry(const struct weir_port_finding *finding)
{
	static const char *const keys[] = {"reasons", "measured", "expected", "error_bounds",
					   "notes"};
	json_t *entry = json_pack("{s:s}", "verdict", weir_outcome_name(finding->outcome));

	for (size_t i = 0; i < WEIR_DIM(keys); i++)
		json_object_set(entry, keys[i], json_object_get(finding->entry, keys[i]));
	return entry;
}

json_t *weir_findings_figures(const struct weir_coverage *coverage)
{
	json_t *figures = json_copy(worst_finding(coverage)->entry), *by_port;

	json_object_del(figures, "reasons");
	json_object_del(figures, "notes");
	if (!weir_test_is_by_port(coverage->test))
		return figures;
	json_object_set_new(figures, "by_port", by_port = json_object());
	for (unsigned int port = 0; port < coverage->tester->port_count; port++) {
		if (coverage->findings[port].entry != NULL)
			json_object_set_new(by_port, port_name(coverage->tester, port),
					    port_entry(&coverage->findings[port]));
	}
	return figures;
}

/* Adds `sentence` to a list, after the names of the ports that it is about if there are any. */
static void add_sentence(json_t *list, const json_t *ports, const char *head, const char *sentence)
{
	char *names = weir_names_text(ports);

	json_array_append_new(list, weir_json_text("%s%s%s%s", names ?: "",
						   json_array_size(ports) > 0 ? ": " : "", head,
						   sentence));
	free(names);
}

/* Which of the ports' sentences to take, and how to word them. */
struct selection {
	const char *key;
	enum weir_outcome least;
	enum weir_outcome most;
	const char *head;
	const char *rest; /* what to say of the ports that are not quoted */
};

/* Maps each sentence in `said` to the ports that it is about. Ports not quoted go in `rest`. */
static void collect(const struct weir_coverage *coverage, const struct selection *selection,
		    json_t *said, json_t *rest)
{
	unsigned int quoted = 0;

	for (unsigned int port = 0; port < coverage->tester->port_count; port++) {
		const struct weir_port_finding *finding = &coverage->findings[port];
		const char *name = port_name(coverage->tester, port);
		bool is_new = false;
		json_t *sentence;
		size_t index;

		if (finding->outcome < selection->least || finding->outcome > selection->most)
			continue;
		json_array_foreach(json_object_get(finding->entry, selection->key), index,
				   sentence) {
			const char *text = json_string_value(sentence);

			if (json_object_get(said, text) == NULL) {
				is_new = true;
				if (quoted >= MOST_QUOTED_PORTS &&
				    weir_test_is_by_port(coverage->test))
					continue;
				json_object_set_new(said, text, json_array());
			}
			json_array_append_new(json_object_get(said, text), json_string(name));
		}
		if (is_new && quoted++ >= MOST_QUOTED_PORTS && weir_test_is_by_port(coverage->test))
			json_array_append_new(rest, json_string(name));
	}
}

static void add_sentences(const struct weir_coverage *coverage, json_t *list,
			  struct selection selection)
{
	json_t *said = json_object(), *rest = json_array(), *ports;
	const char *sentence;

	collect(coverage, &selection, said, rest);
	json_object_foreach(said, sentence, ports) {
		/* A failure always names its ports. A note that holds for all of them need not. */
		const bool names_ports = weir_test_is_by_port(coverage->test) &&
					 (selection.least == WEIR_OUTCOME_FAIL ||
					  json_array_size(ports) < coverage->tester->port_count);

		add_sentence(list, names_ports ? ports : NULL, selection.head, sentence);
	}
	if (json_array_size(rest) > 0)
		add_sentence(list, rest, "", selection.rest);
	json_decref(said);
	json_decref(rest);
}

void weir_findings_explain(const struct weir_coverage *coverage, json_t *entry)
{
	json_t *reasons = json_object_get(entry, "reasons"),
	       *notes = json_object_get(entry, "notes");
	const bool covered = weir_findings_outcome(coverage) >= WEIR_OUTCOME_PASS;

	add_sentences(coverage, reasons,
		      (struct selection){"reasons", WEIR_OUTCOME_FAIL, WEIR_OUTCOME_FAIL, "",
					 "failed too; --json has the reasons in by_port"});
	add_sentences(coverage, reasons,
		      (struct selection){"reasons", WEIR_OUTCOME_INVALID, WEIR_OUTCOME_INVALID, "",
					 "invalid too; --json has the reasons in by_port"});
	add_sentences(coverage, covered ? notes : reasons,
		      (struct selection){"reasons", WEIR_OUTCOME_EXEMPT, WEIR_OUTCOME_SKIP,
					 covered ? "not tested: " : "",
					 "not tested either; --json has the reasons in by_port"});
	add_sentences(coverage, notes,
		      (struct selection){"notes", WEIR_OUTCOME_EXEMPT, WEIR_OUTCOME_FAIL, "",
					 "--json has more notes in by_port"});
}

static bool has_name(const json_t *names, const json_t *name)
{
	for (size_t i = 0; i < json_array_size(names); i++) {
		if (json_equal(json_array_get(names, i), name))
			return true;
	}
	return false;
}

void weir_findings_move_ports(json_t *figures, json_t *entry)
{
	static const char *const keys[] = {"ports", "failed_ports", "skipped_ports"};

	for (size_t k = 0; k < WEIR_DIM(keys); k++) {
		json_t *names = json_object_get(entry, keys[k]), *name;
		const bool was_empty = json_array_size(names) == 0;
		size_t index;

		json_array_foreach(json_object_get(figures, keys[k]), index, name) {
			if (was_empty || !has_name(names, name))
				json_array_append(names, name);
		}
		json_object_del(figures, keys[k]);
	}
}

void weir_findings_list_ports(const struct weir_tester_setup *tester, const struct weir_test *test,
			      const enum weir_outcome *outcomes, json_t *entry)
{

	for (unsigned int port = 0; port < tester->port_count; port++) {
		const bool failed = outcomes[port] == WEIR_OUTCOME_FAIL;
		const bool covered = failed || outcomes[port] == WEIR_OUTCOME_PASS;
		const char *name = port_name(tester, port);

		json_array_append_new(json_object_get(entry, covered ? "ports" : "skipped_ports"),
				      json_string(name));
		/* When a group of ports or a way across a fabric fails, no port is to blame. */
		if (failed && weir_test_is_by_port(test) && !weir_test_crosses_fabric(test, tester))
			json_array_append_new(json_object_get(entry, "failed_ports"),
					      json_string(name));
	}
}
