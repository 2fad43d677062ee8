/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/fabric/blame.h"

#include "text/name_list.h"

/* How many more paths are tried for a link that is still a suspect. */
#define RETRIES 3

struct failure {
	GArray *ports; /* of uint32_t; it may be at any of them */
	uint32_t likeliest; /* the one to name unless another trial clears it; or WEIR_NO_PORT */
	bool is_pinned; /* on a switch, as one of several failures there */
	char *what;
};

static void free_failure(void *data)
{
	struct failure *failure = data;

	g_array_unref(failure->ports);
	g_free(failure->what);
}

static struct failure *failure_at(const struct weir_blame *blame, unsigned int i)
{
	return &g_array_index(blame->failures, struct failure, i);
}

static uint32_t port_at(const GArray *ports, unsigned int i)
{
	return g_array_index(ports, uint32_t, i);
}

int weir_blame_begin(struct weir_blame *blame, struct weir_case *c, const char *untested)
{
	const int rc = weir_paths_find(c);

	*blame = (struct weir_blame){
		.c = c,
		.lab = c->tester->lab,
		.paths = c->tester->fabric->paths,
		.standings = g_new0(uint8_t, c->tester->lab->port_count),
		.failures = g_array_new(false, false, sizeof(struct failure)),
		.untested = untested,
	};
	g_array_set_clear_func(blame->failures, free_failure);
	return rc;
}

void weir_blame_clear(struct weir_blame *blame, uint32_t port)
{
	blame->standings[port] = WEIR_LINK_CLEARED;
}

void weir_blame_suspect(struct weir_blame *blame, const uint32_t *ports, unsigned int count,
			const char *what)
{
	const struct failure failure = {
		.ports = g_array_append_vals(g_array_new(false, false, sizeof(*ports)), ports,
					     count),
		.likeliest = WEIR_NO_PORT,
		.what = g_strdup(what)};

	for (unsigned int i = 0; i < count; i++)
		blame->standings[ports[i]] = MAX(blame->standings[ports[i]], WEIR_LINK_SUSPECT);
	g_array_append_val(blame->failures, failure);
	blame->c->on_failure(blame->c->context, blame->c);
}

/* Keeps those of `ports` that are set in `kept`, unless that leaves none. Returns whether it did.
 */
static bool narrow(GArray *ports, const bool *kept)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < ports->len; i++) {
		if (kept[port_at(ports, i)])
			g_array_index(ports, uint32_t, count++) = port_at(ports, i);
	}
	if (count > 0)
		g_array_set_size(ports, count);
	return count > 0;
}

static int by_size(const void *left, const void *right)
{
	return (int)((const struct failure *)left)->ports->len -
	       (int)((const struct failure *)right)->ports->len;
}

/* A host's own link counts as the port of the switch that receives on it. */
static uint32_t switch_port(const struct weir_lab *lab, uint32_t port)
{
	return lab->nodes[lab->ports[port].node].kind == WEIR_NODE_HOST ? lab->ports[port].peer
									: port;
}

static uint32_t switch_of(const struct weir_lab *lab, uint32_t port)
{
	return lab->ports[switch_port(lab, port)].node;
}

static void drop_cleared_suspects(struct weir_blame *blame)
{
	g_autofree bool *kept = WEIR_SCRATCH(bool, blame->lab->port_count);

	for (uint32_t port = 0; port < blame->lab->port_count; port++)
		kept[port] = blame->standings[port] != WEIR_LINK_CLEARED;
	for (unsigned int i = 0; i < blame->failures->len; i++) {
		const struct failure *failure = failure_at(blame, i);

		if (failure->likeliest != WEIR_NO_PORT && kept[failure->likeliest])
			g_array_append_val(g_array_set_size(failure->ports, 0), failure->likeliest);
		else
			narrow(failure->ports, kept);
	}
}

/*
 * Counts, by node, the failures not yet pinned in which a switch has a suspect. Returns the highest
 * count, or 0 if a single port is a suspect in as many.
 */
static unsigned int count_by_switch(const struct weir_blame *blame, unsigned int *by_switch)
{
	const struct weir_lab *lab = blame->lab;
	g_autofree unsigned int *by_port = WEIR_SCRATCH(unsigned int, lab->port_count);
	g_autofree unsigned int *counted_in = WEIR_SCRATCH(unsigned int, lab->node_count);
	unsigned int most_by_port = 0, most = 0;

	for (unsigned int i = 0; i < blame->failures->len; i++) {
		const struct failure *failure = failure_at(blame, i);

		for (unsigned int n = 0; !failure->is_pinned && n < failure->ports->len; n++) {
			const uint32_t port = port_at(failure->ports, n),
				       node = switch_of(lab, port);

			by_port[port]++;
			by_switch[node] += counted_in[node] != i + 1;
			counted_in[node] = i + 1;
			most_by_port = MAX(most_by_port, by_port[port]);
			most = MAX(most, by_switch[node]);
		}
	}
	return most > most_by_port ? most : 0;
}

/*
 * A fault of a whole switch fails every path through it, so no trial clears the links that lead to
 * it either. This pins such failures on that switch, and returns whether there were any.
 */
static bool pin_on_switch(struct weir_blame *blame)
{
	const struct weir_lab *lab = blame->lab;
	g_autofree unsigned int *by_switch = WEIR_SCRATCH(unsigned int, lab->node_count);
	g_autofree bool *kept = WEIR_SCRATCH(bool, lab->port_count);
	const unsigned int most = count_by_switch(blame, by_switch);

	if (most == 0)
		return false;
	for (uint32_t port = 0; port < lab->port_count; port++)
		kept[port] = by_switch[switch_of(lab, port)] == most;
	for (unsigned int i = 0; i < blame->failures->len; i++) {
		struct failure *failure = failure_at(blame, i);

		failure->is_pinned = failure->is_pinned || narrow(failure->ports, kept);
	}
	return true;
}

/* Two failures that have a suspect in common are taken to be one. */
static void merge_failures(struct weir_blame *blame)
{
	g_autofree bool *kept = WEIR_SCRATCH(bool, blame->lab->port_count);

	g_array_sort(blame->failures, by_size);
	for (unsigned int i = 1; i < blame->failures->len;) {
		const GArray *ports = failure_at(blame, i)->ports;
		bool is_explained = false;

		memset(kept, 0, blame->lab->port_count * sizeof(*kept));
		for (unsigned int n = 0; n < ports->len; n++)
			kept[port_at(ports, n)] = true;
		for (unsigned int n = 0; n < i && !is_explained; n++)
			is_explained = narrow(failure_at(blame, n)->ports, kept);
		if (is_explained)
			g_array_remove_index(blame->failures, i);
		else
			i++;
	}
}

/* A new array with the names of the ports that are set, among those from `first` to `end`. */
static json_t *names_of(const struct weir_blame *blame, const bool *chosen, uint32_t first,
			uint32_t end)
{
	json_t *names = json_array();

	for (uint32_t port = first; port < end; port++) {
		if (chosen[port])
			json_array_append_new(names, json_string(weir_port_name(blame->c, port)));
	}
	return names;
}

static void mark(const struct weir_blame *blame, const struct failure *failure, bool *marks)
{
	for (unsigned int i = 0; i < failure->ports->len; i++)
		marks[switch_port(blame->lab, port_at(failure->ports, i))] = true;
}

static void report_vague(struct weir_blame *blame, const struct failure *failure)
{
	g_autofree bool *marks = WEIR_SCRATCH(bool, blame->lab->port_count);

	mark(blame, failure, marks);

	json_t *names = names_of(blame, marks, 0, blame->lab->port_count);
	g_autofree char *text = weir_names_text(names);

	weir_case_fail(blame->c, "one of %.400s: %s", text, failure->what);
	json_decref(names);
}

/* The failures that are placed at ports of one switch make one reason. */
static void report_placed(struct weir_blame *blame, const struct failure *failure, bool *placed)
{
	const struct weir_lab *lab = blame->lab;
	const uint32_t sender = port_at(failure->ports, 0), port = switch_port(lab, sender);
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];
	json_t *names =
		names_of(blame, placed, node->first_port, node->first_port + node->port_count);
	g_autofree char *text = weir_names_text(names);

	if (json_array_size(names) == 1)
		weir_case_fail(blame->c, "%s, %s %s: %s", text, sender == port ? "to" : "from",
			       weir_port_is_inner(lab, port)
				       ? weir_port_name(blame->c, lab->ports[port].peer)
				       : weir_node_name(blame->c, weir_far_node(lab, port)),
			       failure->what);
	else if (json_array_size(names) > 1)
		weir_case_fail(blame->c, "%s, at %.400s: %s", node->name, text, failure->what);
	memset(&placed[node->first_port], 0, node->port_count * sizeof(*placed));
	json_decref(names);
}

static void report(struct weir_blame *blame)
{
	g_autofree bool *placed = WEIR_SCRATCH(bool, blame->lab->port_count);

	for (unsigned int i = 0; i < blame->failures->len; i++) {
		if (failure_at(blame, i)->ports->len == 1)
			mark(blame, failure_at(blame, i), placed);
	}
	for (unsigned int i = 0; i < blame->failures->len; i++) {
		if (!weir_has_room_for_reason(blame->c)) {
			weir_case_note(blame->c, "`failed_ports` has every port that failed");
			break;
		}
		if (failure_at(blame, i)->ports->len == 1)
			report_placed(blame, failure_at(blame, i), placed);
		else
			report_vague(blame, failure_at(blame, i));
	}
}

static void list_ports(struct weir_blame *blame)
{
	const struct weir_lab *lab = blame->lab;
	g_autofree bool *failed = WEIR_SCRATCH(bool, lab->port_count);
	g_autofree bool *covered = WEIR_SCRATCH(bool, lab->port_count);
	g_autofree bool *skipped = WEIR_SCRATCH(bool, lab->port_count);
	json_t *test = blame->c->test;

	for (unsigned int i = 0; i < blame->failures->len; i++)
		mark(blame, failure_at(blame, i), failed);
	for (uint32_t port = 0; port < lab->port_count; port++) {
		covered[port] = failed[port] || (blame->standings[port] != WEIR_LINK_UNTESTED &&
						 port == switch_port(lab, port));
		skipped[port] =
			!covered[port] && blame->untested != NULL && weir_port_is_inner(lab, port);
	}
	json_object_set_new(test, "ports", names_of(blame, covered, 0, lab->port_count));
	json_object_set_new(test, "failed_ports", names_of(blame, failed, 0, lab->port_count));
	json_object_set_new(test, "skipped_ports", names_of(blame, skipped, 0, lab->port_count));
}

int weir_blame_finish(struct weir_blame *blame, int rc)
{
	drop_cleared_suspects(blame);
	while (pin_on_switch(blame))
		continue;
	merge_failures(blame);
	report(blame);
	list_ports(blame);

	const size_t skipped = json_array_size(json_object_get(blame->c->test, "skipped_ports"));

	if (rc == 0 && skipped > 0)
		weir_case_note(blame->c, "%zu ports between switches were not tested: %s", skipped,
			       blame->untested);
	g_array_unref(blame->failures);
	g_free(blame->standings);
	return rc;
}

struct search {
	struct weir_blame blame;
	weir_path_test_fn *test;
	void *context;
	GHashTable *tried; /* a set of paths */
};

/* Of the untried paths over a port's link: one with the fewest suspects, and the most untested. */
static const struct weir_fabric_path *best_path(const struct search *search, uint32_t port)
{
	const GPtrArray *paths = search->blame.paths->by_port[port];
	const struct weir_fabric_path *best = NULL;
	int64_t best_score = INT64_MIN;

	for (unsigned int i = 0; i < paths->len; i++) {
		const struct weir_fabric_path *path = paths->pdata[i];
		int64_t score = weir_path_is_exact(path) ? INT32_MAX : 0;

		WEIR_FOR_EACH_LINK(link, path->links) {
			const uint8_t standing = search->blame.standings[link->port];

			score += standing == WEIR_LINK_SUSPECT ? -UINT16_MAX
							       : standing == WEIR_LINK_UNTESTED;
		}
		if (score > best_score && !g_hash_table_contains(search->tried, path)) {
			best = path;
			best_score = score;
		}
	}
	return best;
}

static int try_path(struct search *search, const struct weir_fabric_path *path)
{
	struct weir_blame *blame = &search->blame;
	g_autoptr(GArray) ports = g_array_new(false, false, sizeof(uint32_t));
	struct weir_observation seen;
	unsigned int attempts = 0;
	int rc;

	g_hash_table_add(search->tried, weir_as_key(path));
	do {
		seen = (struct weir_observation){.likeliest = WEIR_NO_PORT};
		rc = search->test(blame->c, path, &seen, search->context);
	} while (rc == 0 && seen.failure.text[0] != '\0' &&
		 ++attempts < weir_fabric_attempts(blame->c));
	if (rc != 0 || !seen.is_tested)
		return rc;
	WEIR_FOR_EACH_LINK(link, path->links) {
		if (seen.failure.text[0] == '\0')
			weir_blame_clear(blame, link->port);
		else
			g_array_append_val(ports, link->port);
	}
	if (ports->len == 0)
		return 0;
	weir_blame_suspect(blame, &g_array_index(ports, uint32_t, 0), ports->len,
			   seen.failure.text);
	failure_at(blame, blame->failures->len - 1)->likeliest = seen.likeliest;
	return 0;
}

/* Tries one more path over each link that has this standing. */
static int try_links(struct search *search, enum weir_link_standing standing)
{
	const struct weir_lab *lab = search->blame.lab;
	int rc = 0;

	for (uint32_t port = 0; rc == 0 && port < lab->port_count; port++) {
		const bool is_due =
			search->blame.standings[port] == standing &&
			(standing == WEIR_LINK_SUSPECT || port == switch_port(lab, port));
		const struct weir_fabric_path *path = is_due ? best_path(search, port) : NULL;

		rc = path != NULL ? try_path(search, path) : 0;
	}
	return rc;
}

/* Whether some link between switches is a suspect, and none was cleared. */
static bool fails_everywhere(const struct weir_blame *blame)
{
	unsigned int counts[WEIR_LINK_CLEARED + 1] = {0};

	for (uint32_t port = 0; port < blame->lab->port_count; port++)
		counts[blame->standings[port]] += weir_port_is_inner(blame->lab, port);
	return counts[WEIR_LINK_SUSPECT] > 0 && counts[WEIR_LINK_CLEARED] == 0;
}

int weir_blame_by_paths(struct weir_case *c, const char *untested, weir_path_test_fn *test,
			void *context)
{
	g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
	struct search search = {.test = test, .context = context, .tried = tried};
	int rc = weir_blame_begin(&search.blame, c, untested);

	for (int i = 0; rc == 0 && i < RETRIES; i++)
		rc = try_links(&search, WEIR_LINK_UNTESTED)
			     ?: try_links(&search, WEIR_LINK_SUSPECT);
	if (rc == 0 && fails_everywhere(&search.blame))
		weir_case_note(c, "no path between switches passed, so the cause may also be a "
				  "setting that all of them share");
	return weir_blame_finish(&search.blame, rc);
}
