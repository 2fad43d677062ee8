/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets of ranks: "all", "h1-h8", "h0,h2-h3", "h0:0-3", "h0-h63/8", or a list of those. */
#include <ctype.h>
#include <stdlib.h>

#include "base/array.h"
#include "reader/names.h"
#include "reader/profile_reader.h"

struct collector {
	const struct weir_lab *lab;
	struct weir_ranks *ranks;
	const char *endpoints; /* what follows the colon in the present term, or NULL */
	/* The present term takes every so many hosts, and every so many endpoints of each. */
	uint32_t host_stride;
	uint32_t endpoint_stride;
	struct weir_error *err;
};

static int add_host(struct collector *c, uint32_t index)
{
	const struct weir_node_spec *node = &c->lab->nodes[index];

	if (node->host.is_second_plane)
		return WEIR_FAIL(c->err, EINVAL,
				 "%s is a GPU's port on the second plane, not a rank", node->name);

	uint32_t first = 0, last = node->host.endpoints - 1;

	if (c->endpoints != NULL &&
	    (!weir_value_range(c->endpoints, &first, &last) || last >= node->host.endpoints))
		return WEIR_FAIL(c->err, EINVAL, "%s has the endpoints 0-%u, not \"%.40s\"",
				 node->name, node->host.endpoints - 1, c->endpoints);
	if (c->ranks->count + (last - first) / c->endpoint_stride >= WEIR_MAX_RANKS)
		return WEIR_FAIL(c->err, EINVAL, "a set has at most %d ranks", WEIR_MAX_RANKS);
	for (struct weir_rank rank = {index, first}; rank.endpoint <= last;
	     rank.endpoint += c->endpoint_stride)
		WEIR_APPEND(c->ranks->at, c->ranks->count, rank);
	return 0;
}

static int add_named(struct collector *c, const char *name)
{
	int index = weir_lab_find_host(c->lab, name, c->err);

	return index < 0 ? index : add_host(c, index);
}

/* "h1-h8" or "h1-8": a stem and two numbers. Names are padded to the width of the first. */
struct range {
	int stem_length;
	int width;
	uint32_t first, last;
};

static bool split_range(const char *term, const char *dash, struct range *range)
{
	const char *digits = dash, *second = dash + 1;
	char numbers[WEIR_NAME_BYTES];

	while (digits > term && isdigit((unsigned char)digits[-1]))
		digits--;
	range->stem_length = (int)(digits - term);
	range->width = (int)(dash - digits);
	if (strncmp(second, term, range->stem_length) == 0)
		second += range->stem_length;
	return snprintf(numbers, sizeof(numbers), "%.*s-%s", range->width, digits, second) <
		       (int)sizeof(numbers) &&
	       weir_value_range(numbers, &range->first, &range->last);
}

static int add_range(struct collector *c, const char *term, const struct range *range)
{
	int rc = 0;

	for (uint32_t number = range->first; rc == 0 && number <= range->last;
	     number += c->host_stride) {
		char name[WEIR_NAME_BYTES + 1];

		snprintf(name, sizeof(name), "%.*s%0*u", range->stem_length, term, range->width,
			 number);
		rc = add_named(c, name);
	}
	return rc;
}

/* Cuts "/N" off the end of a range. Takes NULL. */
static int take_stride(struct collector *c, char *range, uint32_t *stride)
{
	char *slash = range != NULL ? strchr(range, '/') : NULL;
	uint64_t number = 1;

	if (slash != NULL &&
	    !g_ascii_string_to_unsigned(slash + 1, 10, 1, WEIR_MAX_RANKS, &number, NULL))
		return WEIR_FAIL(c->err, EINVAL,
				 "a stride is 1 to %d, as in h0-h63/8, not \"%.40s\"",
				 WEIR_MAX_RANKS, slash + 1);
	if (slash != NULL)
		*slash = '\0';
	*stride = (uint32_t)number;
	return 0;
}

static int add_all(struct collector *c)
{
	int rc = 0;

	for (uint32_t i = 0, hosts = 0; rc == 0 && i < c->lab->node_count; i++) {
		if (c->lab->nodes[i].kind == WEIR_NODE_HOST &&
		    !c->lab->nodes[i].host.is_second_plane && hosts++ % c->host_stride == 0)
			rc = add_host(c, i);
	}
	return rc;
}

static int add_term(struct collector *c, char *text)
{
	char *term = strsep(&text, ":");
	struct range range;

	if (take_stride(c, term, &c->host_stride) < 0 ||
	    take_stride(c, text, &c->endpoint_stride) < 0)
		return -EINVAL;
	c->endpoints = text;
	if (strcasecmp(term, "all") == 0)
		return add_all(c);

	/* A name may have dashes of its own. */
	const bool is_name =
		strchr(term, '-') == NULL || weir_lab_find_node(c->lab, term, NULL) >= 0;

	if ((is_name && c->host_stride > 1) ||
	    (c->endpoint_stride > 1 && text != NULL && strchr(text, '-') == NULL))
		return WEIR_FAIL(c->err, EINVAL,
				 "a stride needs a range, as in h0-h63/8 or h0:0-7/2");
	if (is_name)
		return add_named(c, term);
	for (const char *dash = strchr(term, '-'); dash != NULL; dash = strchr(dash + 1, '-')) {
		if (split_range(term, dash, &range))
			return add_range(c, term, &range);
	}
	return WEIR_FAIL(c->err, EINVAL,
			 "\"%.80s\" is neither a host nor a rising range such as h1-h8", term);
}

/* Drops the spaces around punctuation. One within a name or a number stays, to be refused. */
static void squeeze(char *text)
{
	char *to = text;

	for (const char *at = text; *at != '\0'; at++) {
		if (!isblank((unsigned char)*at) ||
		    (to > text && isalnum((unsigned char)to[-1]) && isalnum((unsigned char)at[1])))
			*to++ = *at;
	}
	*to = '\0';
}

static int add_terms(struct collector *c, const char *text)
{
	g_autofree char *copy = g_strdup(text);
	int rc = 0;

	squeeze(copy);
	for (char *rest = copy; rc == 0 && rest != NULL && *rest != '\0';)
		rc = add_term(c, strsep(&rest, ","));
	return rc;
}

static int compare_ranks(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct weir_rank));
}

static int check_distinct(const struct weir_lab *lab, const struct weir_ranks *ranks,
			  struct weir_error *err)
{
	if (ranks->count == 0)
		return WEIR_FAIL(err, EINVAL, "this names no host");

	g_autofree struct weir_rank *sorted = g_memdup2(ranks->at, ranks->count * sizeof(*sorted));

	qsort(sorted, ranks->count, sizeof(*sorted), compare_ranks);
	for (uint32_t i = 1; i < ranks->count; i++) {
		if (compare_ranks(&sorted[i - 1], &sorted[i]) == 0)
			return WEIR_FAIL(err, EINVAL, "%s:%u is named twice",
					 lab->nodes[sorted[i].node].name, sorted[i].endpoint);
	}
	return 0;
}

int weir_read_ranks(const struct weir_lab *lab, const struct weir_setting *setting,
		    struct weir_ranks *ranks, struct weir_error *err)
{
	struct collector c = {.lab = lab, .ranks = ranks, .err = err};
	int rc = weir_setting_need_values(setting, err);

	if (rc < 0)
		return rc;
	if (setting == NULL)
		return add_terms(&c, "all");
	WEIR_FOR_EACH_SETTING(item, setting)
		rc = rc ?: add_terms(&c, item->text);
	rc = rc ?: check_distinct(lab, ranks, err);
	return rc < 0 ? weir_setting_locate(setting, err) : 0;
}

bool weir_ranks_are_all(const struct weir_setting *setting)
{
	const char *text = weir_setting_first(setting)->text;

	text += strspn(text, " \t");
	return strncasecmp(text, "all", 3) == 0 && strchr(":/ \t", text[3]) != NULL;
}

uint32_t weir_ranks_list_hosts(const struct weir_ranks *ranks, struct weir_rank *hosts)
{
	bool seen[WEIR_MAX_NODES] = {0};
	uint32_t count = 0;

	for (uint32_t i = 0; i < ranks->count; i++) {
		if (!seen[ranks->at[i].node])
			hosts[count++] = ranks->at[i];
		seen[ranks->at[i].node] = true;
	}
	return count;
}
