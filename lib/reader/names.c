/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/names.h"

#include <stdio.h>

#include "config/advice.h"
#include "spec/direct.h"

/* Searches an array of `count` structs of `stride` bytes. `first` is the name in its first. */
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

int weir_lab_find_node(const struct weir_lab *lab, const char *name, struct weir_error *err)
{
	const json_t *index = json_object_get(lab->nodes_by_name, name);

	if (index != NULL)
		return (int)json_integer_value(index);
	/* The slow search is only for its advice. */
	return err != NULL ? FIND(lab->nodes, lab->node_count, "node", name, err) : -ENOENT;
}

int weir_lab_find_host(const struct weir_lab *lab, const char *name, struct weir_error *err)
{
	const int node = weir_lab_find_node(lab, name, NULL);
	uint32_t switches = 0;

	if (node >= 0 && lab->nodes[node].kind == WEIR_NODE_SWITCH)
		return WEIR_FAIL(err, ENOENT, "%s is a switch, not a host", name);
	if (node >= 0)
		return node;
	while (switches < lab->node_count && lab->nodes[switches].kind == WEIR_NODE_SWITCH)
		switches++;
	return FIND(lab->nodes + switches, lab->node_count - switches, "host", name, err);
}

int weir_lab_find_class(const struct weir_lab *lab, const char *name, struct weir_error *err)
{
	const int priority = FIND(lab->classes, WEIR_PRIORITIES, "class", name, err);

	if (priority < 0 || !lab->classes[priority].is_further_channel)
		return priority;
	if (err == NULL)
		return -ENOENT;
	return WEIR_FAIL(err, ENOENT,
			 "%s is a virtual channel, which only routers use; name its class, %s",
			 name, lab->classes[weir_channel_map(lab, priority).priorities[0]].name);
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
	if (*dot == '\0' && node->port_count > 1)
		return WEIR_FAIL(err, EINVAL, "%s has a LAG; name one of its ports, as in %s.%s",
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

	if (node->kind == WEIR_NODE_HOST && node->port_count == 1)
		snprintf(text, WEIR_PORT_LABEL_BYTES, "%s", node->name);
	else
		snprintf(text, WEIR_PORT_LABEL_BYTES, "%s.%s", node->name, lab->ports[port].name);
	return text;
}

static int default_priority(const struct weir_lab *lab)
{
	int roce = weir_lab_find_class(lab, "roce", NULL);
	const unsigned int lossless = weir_lab_lossless(lab) & ~weir_further_channels(lab);
	unsigned int trimming = 0;

	if (roce >= 0)
		return roce;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		trimming |= (lab->classes[p].trim.size_bytes != 0) << p;

	const unsigned int candidates = lossless ?: trimming & ~weir_further_channels(lab);

	return __builtin_popcount(candidates) == 1 ? __builtin_ctz(candidates) : 0;
}

int weir_read_class_name(const struct weir_lab *lab, const struct weir_setting *setting,
			 struct weir_error *err)
{
	if (setting == NULL)
		return default_priority(lab);
	if (setting->text == NULL)
		return weir_setting_reject(setting, err, "the name of one of the lab's classes");

	int priority = weir_lab_find_class(lab, setting->text, err);

	return priority >= 0 ? priority : weir_setting_locate(setting, err);
}

int weir_read_port_name(const struct weir_lab *lab, const struct weir_setting *setting,
			const char *accepted, uint32_t *port, struct weir_error *err)
{
	if (setting->text == NULL)
		return weir_setting_reject(setting, err, "%s", accepted);
	return weir_lab_find_port(lab, setting->text, port, err) < 0
		       ? weir_setting_locate(setting, err)
		       : 0;
}
