/* SPDX-License-Identifier: BSD-3-Clause */
/* The learned lab as a file, in which a comment gives each figure's bounds. */
#include <glib.h>

#include "import/text.h"
#include "qualify/learn/learner.h"
#include "result/value.h"
#include "text/json_text.h"

#define INDENT 2
#define COMMENT_COLUMN 34

static void put_comment(const json_t *figure, long column, FILE *out)
{
	const char *key = weir_result_text(figure, "figure"),
		   *basis = weir_result_text(figure, "basis");
	const char *remark = weir_result_text(figure, "remark");
	const json_t *low = json_object_get(figure, "low"), *high = json_object_get(figure, "high");
	char texts[2][WEIR_QUANTITY_BYTES];

	fprintf(out, "%*s # ", (int)MAX(COMMENT_COLUMN - column, 0), "");
	if (strcmp(basis, "measured") != 0)
		fputs(strcmp(basis, "unseen") == 0 ? "NOT SEEN" : "AT LEAST", out);
	else if (json_equal(low, high))
		fputs("measured", out);
	else if (strcmp(weir_result_format(key, low, texts[0]),
			weir_result_format(key, high, texts[1])) != 0)
		fprintf(out, "%s to %s", texts[0], texts[1]);
	else
		fprintf(out, "%.9g to %.9g", json_number_value(low), json_number_value(high));
	fprintf(out, "%s%s", remark[0] != '\0' ? ": " : "", remark);
}

/* Whether the group at a path has a figure anywhere in it. */
static bool has_figures(const struct weir_learner *learner, const char *path)
{
	g_autofree char *prefix = g_strconcat(path, ".", NULL);
	const char *key;
	json_t *figure;

	json_object_foreach(learner->figures, key, figure) {
		if (g_str_has_prefix(key, prefix))
			return true;
	}
	return false;
}

static bool has_only_groups(json_t *group)
{
	const char *key;
	json_t *value;

	json_object_foreach(group, key, value) {
		if (!json_is_object(value))
			return false;
	}
	return json_object_size(group) > 1;
}

static void put_group(const struct weir_learner *learner, json_t *group, const char *prefix,
		      int indent, FILE *out)
{
	const char *key;
	json_t *value;

	json_object_foreach(group, key, value) {
		g_autofree char *path = g_strconcat(prefix, key, NULL),
				*inner = g_strconcat(path, ".", NULL);
		const json_t *figure = json_object_get(learner->figures, path);

		if (json_is_object(value) && json_object_size(value) == 0 && indent == 0)
			continue;
		fputs(indent == 0 ? "\n" : "", out);

		const long start = ftell(out);

		fprintf(out, "%*s%s = ", indent, "", key);
		if (has_figures(learner, path) || has_only_groups(value)) {
			fputs("{\n", out);
			put_group(learner, value, inner, indent + INDENT, out);
			fprintf(out, "%*s}", indent, "");
		} else {
			weir_import_put_value(out, value);
		}
		fputc(';', out);
		if (figure != NULL)
			put_comment(figure, ftell(out) - start, out);
		fputc('\n', out);
	}
}

void weir_learn_write_lab(struct weir_learner *learner)
{
	size_t bytes, index;
	FILE *out = open_memstream(&learner->text, &bytes);
	json_t *gap;

	if (out == NULL)
		return;
	weir_import_put_comment(
		out, "The twin of %s, as `weir qualify --learn` measured it from its ports.",
		learner->tester->dut->name);
	weir_import_put_comment(out, "A comment gives a figure's bounds. AT LEAST marks one that "
				     "was beyond the tester's reach, and");
	weir_import_put_comment(out, "NOT SEEN one that is only assumed. Other keys are the wiring "
				     "that was given, or have weir's defaults.");
	json_array_foreach(learner->gaps, index, gap)
		weir_import_put_comment(out, "INCOMPLETE: %s", json_string_value(gap));
	put_group(learner, learner->settings, "", 0, out);
	learner->text = weir_text_close(out, &learner->text);
	if (learner->text != NULL)
		g_strchomp(learner->text);
}
