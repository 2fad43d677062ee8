/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/wildcards.h"

#include <fnmatch.h>
#include <string.h>

#include "config/advice.h"

static int expand(struct weir_setting *members, const char *noun, struct weir_error *err);

static bool is_wildcard(const struct weir_setting *member)
{
	return strchr(member->name, '*') != NULL;
}

/* Gives the group `target` a copy of whatever the group `source` has and it lacks. */
static void fill_in(struct weir_setting *target, const struct weir_setting *source)
{
	WEIR_FOR_EACH_SETTING(child, source) {
		struct weir_setting *own = weir_setting_find(target, child->name);

		if (own == NULL) {
			weir_setting_copy(target, child);
		} else if (own->type == WEIR_SETTING_GROUP && child->type == WEIR_SETTING_GROUP) {
			own->implied &= child->implied;
			fill_in(own, child);
		}
	}
}

static int expand_ports(struct weir_setting *member, struct weir_error *err)
{
	return expand(weir_setting_find(member, "ports"), "port", err);
}

static int refuse_unmatched(const struct weir_setting *wildcard, const char *noun,
			    struct weir_error *err)
{
	struct weir_advice advice = {.nearest.word = wildcard->name};

	WEIR_FOR_EACH_SETTING(member, wildcard->parent) {
		if (!is_wildcard(member))
			weir_advice_offer(&advice, member->name);
	}
	return WEIR_REFUSE(wildcard, err, "no %s has a name that matches \"%.64s\"; %s", noun,
			   wildcard->name, weir_advice_text(&advice));
}

static int apply(const struct weir_setting *wildcard, const char *noun, struct weir_error *err)
{
	struct weir_setting *member;
	bool matched = false;
	int rc = weir_setting_need_group(wildcard, err);

	TAILQ_FOREACH(member, &wildcard->parent->children, siblings) {
		if (rc != 0 || member->type != WEIR_SETTING_GROUP || is_wildcard(member) ||
		    fnmatch(wildcard->name, member->name, 0) != 0)
			continue;
		matched = true;
		fill_in(member, wildcard);
		rc = expand_ports(member, err);
	}
	return rc != 0 || matched ? rc : refuse_unmatched(wildcard, noun, err);
}

/* Later wildcards win. They are applied first, since fill_in() never replaces a key. */
static int expand(struct weir_setting *members, const char *noun, struct weir_error *err)
{
	struct weir_setting *member, *earlier;
	int rc = 0;

	if (members == NULL || members->type != WEIR_SETTING_GROUP)
		return 0;
	TAILQ_FOREACH(member, &members->children, siblings) {
		if (rc == 0 && !is_wildcard(member))
			rc = expand_ports(member, err);
	}
	for (member = TAILQ_LAST(&members->children, weir_settings_list); rc == 0 && member != NULL;
	     member = earlier) {
		earlier = TAILQ_PREV(member, weir_settings_list, siblings);
		if (is_wildcard(member)) {
			rc = apply(member, noun, err);
			weir_setting_free(member);
		}
	}
	return rc;
}

int weir_expand_wildcards(struct weir_setting *root, struct weir_error *err)
{
	return expand(weir_setting_find(root, "switches"), "switch", err)
		       ?: expand(weir_setting_find(root, "hosts"), "host", err);
}
