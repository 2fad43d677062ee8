/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A sweep in the HTML report. A plot runs along the setting that took most values, and has a line
 * for each combination of the others.
 */
#include "report/html/html_parts.h"
#include "report/html/plot.h"
#include "report/text/sweep_columns.h"

#define NAME_BYTES 128
#define NOTE_BYTES 512
#define MAX_PLOTTED_JOBS 8

/* Distinct texts, in the order in which they came. */
struct names {
	unsigned int count;
	const char *texts[WEIR_PLOT_POINTS];
};

struct layout {
	const json_t *points;
	size_t along; /* which of the paths */
	struct names x;
	unsigned int line_count;
	char lines[WEIR_PLOT_COLOURS][NAME_BYTES];
	char note[NOTE_BYTES];
	FILE *out;
};

static const char *text_at(const json_t *array, size_t index)
{
	return json_string_value(json_array_get(array, index)) ?: "";
}

/* The index of a text among the names, or their count if it is not there. */
static unsigned int place_of(const struct names *names, const char *text)
{
	unsigned int at = 0;

	while (at < names->count && strcmp(names->texts[at], text) != 0)
		at++;
	return at;
}

static struct names values_of(const json_t *points, size_t path)
{
	struct names names = {0};
	const json_t *point;
	size_t index;

	json_array_foreach(points, index, point) {
		const char *text = text_at(json_object_get(point, "values"), path);

		if (place_of(&names, text) == names.count && names.count < WEIR_DIM(names.texts))
			names.texts[names.count++] = text;
	}
	return names;
}

static void join_others(const json_t *array, size_t along, char text[NAME_BYTES])
{
	text[0] = '\0';
	for (size_t i = 0; i < json_array_size(array); i++) {
		const size_t used = strlen(text);

		if (i != along)
			snprintf(text + used, NAME_BYTES - used, "%s%s", used > 0 ? ", " : "",
				 text_at(array, i));
	}
}

/* Gives the point's combination a line if it has none. WEIR_PLOT_COLOURS if none is left. */
static unsigned int line_of(struct layout *layout, const json_t *point)
{
	char name[NAME_BYTES];
	unsigned int line = 0;

	join_others(json_object_get(point, "values"), layout->along, name);
	while (line < layout->line_count && strcmp(layout->lines[line], name) != 0)
		line++;
	if (line == layout->line_count && line < WEIR_PLOT_COLOURS)
		memcpy(layout->lines[layout->line_count++], name, sizeof(name));
	return line;
}

static void lay_out(struct layout *layout, const json_t *paths)
{
	char others[NAME_BYTES];
	bool crowded = false;

	for (size_t path = 0; path < json_array_size(paths); path++) {
		const struct names values = values_of(layout->points, path);

		if (values.count > layout->x.count) {
			layout->x = values;
			layout->along = path;
		}
	}
	for (size_t i = 0; i < json_array_size(layout->points); i++)
		crowded |= line_of(layout, json_array_get(layout->points, i)) == WEIR_PLOT_COLOURS;
	join_others(paths, layout->along, others);
	snprintf(layout->note, sizeof(layout->note), "Against %s%s%s%s",
		 text_at(paths, layout->along), others[0] != '\0' ? ", with a line for each " : "",
		 others, crowded ? "; the table has those that did not fit" : "");
}

static void put_plot(void *context, char *title, char *metric)
{
	struct layout *layout = context;
	struct weir_plot plot = {
		.title = title + 1,
		.note = layout->note,
		.if_zero = "None at any point.",
		.y_key = metric,
		.x_names = layout->x.texts,
		.x_name_count = layout->x.count,
		.may_be_logarithmic = true,
	};
	const json_t *point;
	size_t index;

	for (unsigned int line = 0; line < layout->line_count; line++) {
		weir_plot_line(&plot, layout->lines[line], WEIR_STROKE_JOINED_DOTS, line + 1);
		json_array_foreach(layout->points, index, point) {
			const unsigned int x =
				place_of(&layout->x,
					 text_at(json_object_get(point, "values"), layout->along));

			if (line_of(layout, point) == line && x < layout->x.count)
				weir_plot_point(&plot, x,
						weir_html_real(weir_column_value(point, metric)));
		}
	}
	weir_plot_write(&plot, layout->out);
	g_free(title);
	g_free(metric);
}

static void put_swept_values(const json_t *result, FILE *out)
{
	const json_t *paths = weir_column_value(result, "sweep.paths");

	for (size_t path = 0; path < json_array_size(paths); path++) {
		const struct names values =
			values_of(weir_column_value(result, "sweep.points"), path);

		fputs("<p class=\"given\">The sweep set ", out);
		weir_html_element("code", text_at(paths, path), out);
		for (unsigned int i = 0; i < values.count; i++) {
			fputs(i == 0 ? " to " : ", ", out);
			weir_html_element("code", values.texts[i], out);
		}
		fputs(".</p>", out);
	}
}

void weir_html_sweep(const json_t *result, FILE *out)
{
	const json_t *body = json_object_get(result, "sweep");
	json_t *points = json_object_get(body, "points");
	struct layout layout = {.points = points, .out = out};

	if (json_array_size(points) == 0)
		return;

	const struct weir_sweep_columns columns = weir_sweep_columns(result);
	struct weir_sweep_columns of_jobs;
	json_auto_t *job_rows = weir_sweep_job_rows(result, &columns, &of_jobs);

	lay_out(&layout, json_object_get(body, "paths"));
	weir_html_begin_section("The sweep", out);
	put_swept_values(result, out);
	fputs("<div class=\"plots\">", out);

	const bool has_more = weir_sweep_figures(result, MAX_PLOTTED_JOBS, put_plot, &layout);

	fputs("</div>", out);
	if (has_more)
		fprintf(out,
			"<p class=\"note\">Only the first %d jobs have plots. The table of jobs "
			"has "
			"the rest.</p>",
			MAX_PLOTTED_JOBS);
	fputs("</section>", out);
	weir_html_table("Points", points, NULL, columns.at, columns.count, out);
	weir_html_table("Every job at each point", job_rows, NULL, of_jobs.at, of_jobs.count, out);
	g_string_chunk_free(columns.texts);
}
