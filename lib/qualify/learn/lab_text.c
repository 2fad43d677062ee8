/* SPDX-License-Identifier: BSD-3-Clause */
/* The learned lab as a file, in which a comment gives each figure's bounds. */
#include <glib.h>
#include <sys/stat.h>

#include "base/text_file.h"
#include "import/text.h"
#include "qualify/learn/learner.h"
#include "result/value.h"
#include "text/json_text.h"

#define INDENT 2
#define MOST_FILE_BYTES (64 << 20)
#define COMMENT_COLUMN 34
/* The last line tells a file that is only weir's work from one that has a user's in it. */
#define SEAL "# Once this file is edited, --learn will not replace it. Checksum: "
#define SEAL_DIGITS 8

/* Both bounds get the unit of the upper, and digits enough to tell them apart. */
static void put_bounds(const char *key, double low, double high, FILE *out)
{
	static const char *const sizes[] = {" B", " KB", " MB", " GB"}, *const times[] = {
										" ns", " us", " ms",
										" s"};
	const char *const *units = g_str_has_suffix(key, "_bytes") ? sizes
				   : g_str_has_suffix(key, "_s")   ? times
								   : NULL;
	const int digits = MAX((int)ceil(log10(high / (high - low))) + 1, 4);
	double scale = units == times ? 1e-9 : 1;
	size_t unit = 0;

	for (; units != NULL && unit + 1 < G_N_ELEMENTS(sizes) && high >= 1000 * scale; unit++)
		scale *= 1000;
	fprintf(out, "%.*g to %.*g%s", digits, low / scale, digits, high / scale,
		units != NULL ? units[unit] : "");
}

static void put_comment(const json_t *figure, long column, FILE *out)
{
	const char *basis = weir_result_text(figure, "basis"),
		   *remark = weir_result_text(figure, "remark");
	const double low = weir_result_real(figure, "low"), high = weir_result_real(figure, "high");

	fprintf(out, "%*s # ", (int)MAX(COMMENT_COLUMN - column, 0), "");
	if (strcmp(basis, "measured") != 0)
		fputs(strcmp(basis, "unseen") == 0 ? "NOT SEEN" : "AT LEAST", out);
	else if (low < high)
		put_bounds(weir_result_text(figure, "figure"), low, high, out);
	else
		fputs("measured", out);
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

/* The line that follows this text. The caller frees it. */
static char *seal_of(const char *text, size_t bytes)
{
	g_autofree char *sum =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, bytes);

	return g_strdup_printf(SEAL "%.*s", SEAL_DIGITS, sum);
}

static bool is_sealed(const char *path)
{
	g_autofree char *text = NULL, *seal = NULL;
	struct weir_error unused;

	if (weir_text_read_file(path, MOST_FILE_BYTES, &text, &unused) != 0)
		return false;

	const char *last = g_strrstr(g_strchomp(text), SEAL);

	if (last == NULL)
		return false;
	seal = seal_of(text, (size_t)(last - text));
	return strcmp(last, seal) == 0;
}

int weir_learn_check_replaceable(const char *path, struct weir_error *err)
{
	struct stat file;

	if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0 ||
	    is_sealed(path))
		return 0;
	return WEIR_FAIL(err, EEXIST,
			 "cannot write %s: --learn replaces only a twin that has not been edited; "
			 "name another file, or remove this one",
			 path);
}

void weir_learn_write_lab(struct weir_learner *learner)
{
	size_t bytes = 0, index;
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
	fputc('\n', out);
	if (fflush(out) == 0) {
		g_autofree char *seal = seal_of(learner->text, bytes);

		fputs(seal, out);
	}
	learner->text = weir_text_close(out, &learner->text);
}
