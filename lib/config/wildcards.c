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

/* Gives `target` a copy of whatever `source` has and it lacks. Returns false without memory. */
static bool fill_in(struct weir_setting *target, const struct weir_setting *source)
{
	const struct weir_setting *child;

	TAILQ_FOREACH(child, &source->children, siblings) {
		struct weir_setting *own =
			child->name != NULL ? weir_setting_find(target, child->name) : NULL;

		if (own == NULL) {
			own = weir_setting_add(target, child->name, child->type, child->text,
					       child->origin);
			if (own == NULL)
				return false;
			own->implied = true;
		} else if (own->type != WEIR_SETTING_GROUP || child->type != WEIR_SETTING_GROUP) {
			continue;
		}
		own->implied &= child->implied;
		if (!fill_in(own, child))
			return false;
	}
	return true;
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
		rc = fill_in(member, wildcard) ? expand_ports(member, err) : WEIR_NO_MEMORY(err);
	}
	return rc != 0 || matched ? rc : refuse_unmatched(wildcard, noun, err);
}

/* The last wildcard is applied first, because a key that is already there stays. */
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
