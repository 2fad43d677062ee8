/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/html/plot.h"

#include <glib.h>

#include "report/html/html_parts.h"
#include "text/escape.h"

#define MAX_TICKS 6
#define MAX_X_NAMES 8
/* A longer name is cut short on the axis. Its dots have it whole. */
#define MAX_NAME_CHARACTERS 14
#define NUMBER_CHARACTERS 6
#define CHARACTER_PX 7
/* Values that span more than this ratio get a logarithmic axis. */
#define WIDE_RATIO 50
/* An axis spans at least this share of its values, so that its labels differ. */
#define LEAST_SPAN 0.01

/* In powers of ten if it is logarithmic. */
struct axis {
	double low, high, step;
	bool logarithmic;
};

struct extent {
	double least, most;
};

bool weir_plot_line(struct weir_plot *plot, const char *name, enum weir_stroke stroke,
		    unsigned int colour)
{
	if (plot->line_count == WEIR_PLOT_LINES || colour > WEIR_PLOT_COLOURS)
		return false;
	plot->lines[plot->line_count++] =
		(struct weir_line){.name = name, .stroke = stroke, .colour = colour};
	return true;
}

void weir_plot_trial(struct weir_plot *plot, double x, double y, unsigned int trial)
{
	struct weir_line *line = &plot->lines[plot->line_count - 1];

	if (!isfinite(x) || !isfinite(y) || line->count == WEIR_PLOT_POINTS)
		return;
	line->points[line->count++] = (struct weir_point){x, y, trial};
}

void weir_plot_point(struct weir_plot *plot, double x, double y)
{
	weir_plot_trial(plot, x, y, 0);
}

/* Both ends are NAN without a point. */
static struct extent extent_of(const struct weir_line *lines, unsigned int count, bool of_x)
{
	struct extent extent = {NAN, NAN};

	for (const struct weir_line *line = lines; line < lines + count; line++) {
		for (unsigned int i = 0; i < line->count; i++) {
			const double value = of_x ? line->points[i].x : line->points[i].y;

			extent = (struct extent){fmin(extent.least, value),
						 fmax(extent.most, value)};
		}
	}
	return extent;
}

static struct extent with_zero(struct extent extent)
{
	return (struct extent){fmin(extent.least, 0), fmax(extent.most, 0)};
}

/* Its ticks are 1, 2 or 5 times a power of ten. */
static struct axis linear_axis(struct extent extent)
{
	const double high = extent.most, low = fmin(extent.least, high - LEAST_SPAN * fabs(high));
	const double rough = high > low ? (high - low) / (MAX_TICKS - 1) : 1;
	const double power = pow(10, floor(log10(rough)));
	const double ratio = rough / power - 1e-9;
	const double step = power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);

	return (struct axis){floor(low / step) * step, high > low ? high : 1, step, false};
}

static struct axis logarithmic_axis(struct extent extent)
{
	const double low = floor(log10(extent.least));
	const double high = fmax(ceil(log10(extent.most)), low + 1);

	return (struct axis){low, high, ceil((high - low) / MAX_TICKS), true};
}

static struct axis y_axis(const struct weir_plot *plot, struct extent extent)
{
	if (plot->may_be_logarithmic && extent.least > 0 && extent.most > WIDE_RATIO * extent.least)
		return logarithmic_axis(extent);

	struct axis axis = linear_axis(plot->fits_y ? extent : with_zero(extent));

	/* A line that only just passes a tick, as at line rate, is not worth another. */
	axis.high = fmax(axis.high, ceil(axis.high / axis.step - 0.25) * axis.step);
	return axis;
}

static struct axis x_axis(const struct weir_plot *plot)
{
	const struct extent extent = extent_of(plot->lines, plot->line_count, true);

	if (plot->x_names != NULL)
		return (struct axis){.low = -0.5, .high = plot->x_name_count - 0.5};
	return plot->has_logarithmic_x && extent.least > 0 ? logarithmic_axis(extent)
							   : linear_axis(with_zero(extent));
}

static double percent_along(const struct axis *axis, double value)
{
	return 100 * ((axis->logarithmic ? log10(value) : value) - axis->low) /
	       (axis->high - axis->low);
}

/* NAN past the last. */
static double tick(const struct axis *axis, unsigned int index)
{
	const double at = axis->low + index * axis->step;

	if (index > 2 * MAX_TICKS || !(at <= axis->high + axis->step / 1000))
		return NAN;
	if (axis->logarithmic)
		return pow(10, at);
	return fabs(at) < axis->step / 1000 ? 0 : at;
}

static void put_tick_label(const char *key, double value, FILE *out)
{
	if (value == 0)
		fputc('0', out);
	else
		weir_html_number(key, value, out);
	fputs("</text>", out);
}

static void put_name_label(const char *name, FILE *out)
{
	const bool is_long = g_utf8_strlen(name, -1) > MAX_NAME_CHARACTERS;
	g_autofree char *start = g_utf8_substring(name, 0, is_long ? MAX_NAME_CHARACTERS - 1 : -1);

	weir_put_markup_text(start, out);
	fputs(is_long ? "&#8230;</text>" : "</text>", out);
}

/* The styles slant the labels of the x axis in a plot that is narrower than this class says. */
static const char *width_class(const struct weir_plot *plot)
{
	const long count = plot->x_names != NULL ? MIN(plot->x_name_count, MAX_X_NAMES) : MAX_TICKS;
	long longest = plot->x_names != NULL ? 0 : NUMBER_CHARACTERS;

	for (unsigned int i = 0; plot->x_names != NULL && i < plot->x_name_count; i++)
		longest = MAX(longest, g_utf8_strlen(plot->x_names[i], -1));

	const long needed_px = count * (longest + 1) * CHARACTER_PX;

	return needed_px <= 200	  ? ""
	       : needed_px <= 320 ? " needs-320"
	       : needed_px <= 460 ? " needs-460"
				  : " needs-more";
}

static void put_axes(const struct weir_plot *plot, const struct axis *x, const struct axis *y,
		     FILE *out)
{
	const char *const x_label = "<text class=\"x\" dy=\"18\" y=\"100%\"";

	for (unsigned int i = 0; isfinite(tick(y, i)); i++) {
		const double at = 100 - percent_along(y, tick(y, i));

		fprintf(out,
			"<line x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/>"
			"<text class=\"y\" x=\"-8\" dy=\"4\" y=\"%.1f%%\">",
			at, at, at);
		put_tick_label(plot->y_key, tick(y, i), out);
	}
	for (unsigned int i = 0; plot->x_names == NULL && isfinite(tick(x, i)); i++) {
		const double at = percent_along(x, tick(x, i));

		fprintf(out, "<line y2=\"100%%\" x1=\"%.1f%%\" x2=\"%.1f%%\"/>%s x=\"%.1f%%\">", at,
			at, x_label, at);
		put_tick_label(plot->x_key, tick(x, i), out);
	}
	for (unsigned int i = 0; plot->x_names != NULL && i < plot->x_name_count;
	     i += WEIR_DIV_CEIL(plot->x_name_count, MAX_X_NAMES)) {
		fprintf(out, "%s x=\"%.1f%%\">", x_label, percent_along(x, i));
		put_name_label(plot->x_names[i], out);
	}
}

static const char *const stroke_classes[] = {
	[WEIR_STROKE_SOLID] = "solid",	     [WEIR_STROKE_DASHED] = "dashed",
	[WEIR_STROKE_DOTS] = "dots",	     [WEIR_STROKE_RINGS] = "ring",
	[WEIR_STROKE_JOINED_DOTS] = "solid",
};

static bool has_path(const struct weir_line *line)
{
	return line->stroke != WEIR_STROKE_DOTS && line->stroke != WEIR_STROKE_RINGS;
}

static void put_path(const struct weir_line *line, const struct axis *x, const struct axis *y,
		     FILE *out)
{
	fprintf(out, "\n<path class=\"%s c%u\" d=\"", stroke_classes[line->stroke], line->colour);
	for (unsigned int i = 0; i < line->count; i++)
		fprintf(out, "%c%.2f %.1f", i == 0 ? 'M' : 'L', percent_along(x, line->points[i].x),
			100 - percent_along(y, line->points[i].y));
	fputs("\">", out);
	weir_html_element("title", line->name, out);
	fputs("</path>", out);
}

static void put_dots(const struct weir_plot *plot, const struct weir_line *line,
		     const struct axis *x, const struct axis *y, FILE *out)
{
	for (unsigned int i = 0; i < line->count; i++) {
		fprintf(out, "<circle class=\"c%u%s cx=\"%.2f%%\" cy=\"%.1f%%\"><title>",
			line->colour,
			line->stroke == WEIR_STROKE_RINGS ? " ring\" r=\"6\"" : "\" r=\"3.5\"",
			percent_along(x, line->points[i].x),
			100 - percent_along(y, line->points[i].y));
		if (line->points[i].trial > 0)
			fprintf(out, "Trial %u: ", line->points[i].trial);
		weir_html_number(plot->y_key, line->points[i].y, out);
		fputs(" at ", out);
		if (plot->x_names != NULL)
			weir_put_markup_text(plot->x_names[(size_t)line->points[i].x], out);
		else
			weir_html_number(plot->x_key, line->points[i].x, out);
		fputs("</title></circle>", out);
	}
}

static void put_drawing(const struct weir_plot *plot, const struct axis *y, FILE *out)
{
	const struct weir_line *const end = plot->lines + plot->line_count;
	const struct axis x = x_axis(plot);

	fprintf(out, "<div class=\"plot%s\"><svg role=\"img\" aria-label=\"", width_class(plot));
	weir_put_markup_text(plot->title, out);
	fputs("\">", out);
	put_axes(plot, &x, y, out);
	fputs("<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\">", out);
	for (const struct weir_line *line = plot->lines; line < end; line++) {
		if (line->count > 0 && has_path(line))
			put_path(line, &x, y, out);
	}
	fputs("</svg>", out);
	for (const struct weir_line *line = plot->lines; line < end; line++) {
		if (!has_path(line) || line->stroke == WEIR_STROKE_JOINED_DOTS)
			put_dots(plot, line, &x, y, out);
	}
	fputs("</svg></div>", out);
}

static void put_legend(const struct weir_plot *plot, FILE *out)
{
	fputs("<ul class=\"legend\">", out);
	for (const struct weir_line *line = plot->lines; line < plot->lines + plot->line_count;
	     line++) {
		if (line->count == 0 || line->name[0] == '\0')
			continue;
		fprintf(out, "<li><i class=\"%s c%u\"></i>", stroke_classes[line->stroke],
			line->colour);
		weir_put_markup_text(line->name, out);
		fputs("</li>", out);
	}
	fputs("</ul>", out);
}

void weir_plot_begin_figure(const char *title, const char *note, FILE *out)
{
	fputs("\n<figure class=\"card\"><figcaption>", out);
	weir_html_element("h3", title, out);
	weir_html_element("p", note, out);
	fputs("</figcaption>", out);
}

void weir_plot_write(const struct weir_plot *plot, FILE *out)
{
	const struct extent extent = extent_of(plot->lines, plot->line_count, false);

	weir_plot_begin_figure(plot->title, plot->note, out);
	if (isnan(extent.most)) {
		fputs("<p class=\"empty\">" WEIR_HTML_UNOBSERVED "</p>", out);
	} else if (extent.most == 0 && plot->if_zero != NULL) {
		fprintf(out, "<p class=\"empty\">%s</p>", plot->if_zero);
	} else {
		const struct axis y = y_axis(plot, extent);

		put_drawing(plot, &y, out);
		put_legend(plot, out);
	}
	fputs("</figure>", out);
}
