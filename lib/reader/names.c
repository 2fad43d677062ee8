/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/names.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/advice.h"
#include "reader/loader.h"

/* Searches `count` structs, `stride` bytes apart, by the name that `first` is in the first. */
static int find(const char *first, size_t stride, uint32_t count, const char *noun,
		const char *name, struct weir_error *err)
{
	for (uint32_t i = 0; i < count && name[0] != '\0'; i++) {
		if (strcmp(first + i * stride, name) == 0)
			return (int)i;
	}
	if (err == NULL)
		return -ENOENT;

	struct weir_advice advice = {.nearest.word = name};

	for (uint32_t i = 0; i < count; i++) {
		if (first[i * stride] != '\0')
			weir_advice_offer(&advice, first + i * stride);
	}
	return WEIR_FAIL(err, ENOENT, "there is no %s \"%.64s\"; %s", noun, name,
			 weir_advice_text(&advice));
}

#define FIND(array, count, noun, wanted, err) \
	find((const char *)(array) + offsetof(typeof(*(array)), name), sizeof(*(array)), (count), \
	     (noun), (wanted), (err))

static int compare_nodes(const void *left, const void *right, void *lab_nodes)
{
	const struct weir_node_spec *nodes = lab_nodes;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return strcmp(nodes[a].name, nodes[b].name);
}

void weir_lab_index_nodes(struct weir_lab *lab)
{
	lab->nodes_by_name = g_new0(uint32_t, lab->node_count);
	for (uint32_t i = 0; i < lab->node_count; i++)
		lab->nodes_by_name[i] = i;
	qsort_r(lab->nodes_by_name, lab->node_count, sizeof(*lab->nodes_by_name), compare_nodes,
		lab->nodes);
}

int weir_lab_find_node(const struct weir_lab *lab, const char *name, struct weir_error *err)
{
	for (uint32_t low = 0, high = lab->node_count; lab->nodes_by_name != NULL && low < high;) {
		const uint32_t middle = low + (high - low) / 2, node = lab->nodes_by_name[middle];
		const int order = strcmp(name, lab->nodes[node].name);

		if (order == 0)
			return (int)node;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	if (lab->nodes_by_name != NULL && err == NULL)
		return -ENOENT;
	return FIND(lab->nodes, lab->node_count, "node", name, err);
}

int weir_lab_find_host(const struct weir_lab *lab, const char *name, struct weir_error *err)
{
	const int node = weir_lab_find_node(lab, name, NULL);

	if (node >= 0)
		return lab->nodes[node].kind == WEIR_NODE_HOST
			       ? node
			       : WEIR_FAIL(err, ENOENT, "%s is a switch, not a host", name);

	struct weir_advice advice = {.nearest.word = name};

	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (lab->nodes[i].kind == WEIR_NODE_HOST)
			weir_advice_offer(&advice, lab->nodes[i].name);
	}
	return WEIR_FAIL(err, ENOENT, "there is no host \"%.64s\"; %s", name,
			 weir_advice_text(&advice));
}

int weir_lab_find_class(const struct weir_lab *lab, const char *name, struct weir_error *err)
{
	return FIND(lab->classes, WEIR_PRIORITIES, "class", name, err);
}

int weir_lab_find_port(const struct weir_lab *lab, const char *name, uint32_t *port,
		       struct weir_error *err)
{
	const char *dot = strchrnul(name, '.');
	char node_name[WEIR_NAME_BYTES + 1]; /* so that a name that is cut short matches none */

	snprintf(node_name, sizeof(node_name), "%.*s", (int)(dot - name), name);

	int index = weir_lab_find_node(lab, node_name, err);

	if (index < 0)
		return index;

	const struct weir_node_spec *node = &lab->nodes[index];
	const struct weir_port_spec *ports = &lab->ports[node->first_port];

	if (*dot == '\0' && node->kind == WEIR_NODE_SWITCH)
		return WEIR_FAIL(err, EINVAL, "%s is a switch; name one of its ports, as in %s.%s",
				 name, name, ports->name);
	index = *dot == '\0' ? 0 : FIND(ports, node->port_count, "port", dot + 1, err);
	if (index < 0) {
		weir_error_prefix(err, "%s", node->name);
		return index;
	}
	*port = node->first_port + index;
	return 0;
}

const char *weir_port_label(const struct weir_lab *lab, uint32_t port,
			    char text[WEIR_PORT_LABEL_BYTES])
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];

	if (node->kind == WEIR_NODE_HOST)
		snprintf(text, WEIR_PORT_LABEL_BYTES, "%s", node->name);
	else
		snprintf(text, WEIR_PORT_LABEL_BYTES, "%s.%s", node->name, lab->ports[port].name);
	return text;
}
