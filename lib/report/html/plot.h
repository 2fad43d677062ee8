/* SPDX-License-Identifier: BSD-3-Clause */
/* Plots for the HTML report, as inline SVG. They stretch to any width, and their text does not. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define WEIR_PLOT_COLOURS 8
#define WEIR_PLOT_LINES WEIR_PLOT_COLOURS
#define WEIR_PLOT_POINTS 1000

enum weir_stroke {
	WEIR_STROKE_SOLID,
	WEIR_STROKE_DASHED,
	WEIR_STROKE_DOTS,
	WEIR_STROKE_RINGS, /* dots that stand out */
	WEIR_STROKE_JOINED_DOTS,
};

struct weir_point {
	double x, y;
	unsigned int trial; /* that it stands for, or 0 */
};

struct weir_line {
	const char *name;
	enum weir_stroke stroke;
	unsigned int colour; /* from 1 to WEIR_PLOT_COLOURS, or 0 for grey */
	unsigned int count;
	struct weir_point points[WEIR_PLOT_POINTS];
};

struct weir_plot {
	const char *title;
	const char *note; /* what the axes are */
	/* Said in place of a plot that is all zeros. NULL draws it all the same. */
	const char *if_zero;
	/* Keys of a result that end in the axes' units. */
	const char *x_key;
	const char *y_key;
	/* With these, x is an index among them. */
	const char *const *x_names;
	unsigned int x_name_count;
	bool may_be_logarithmic; /* y, if its values lie far apart */
	bool fits_y; /* that axis need not take in zero */
	bool has_logarithmic_x;
	unsigned int line_count;
	struct weir_line lines[WEIR_PLOT_LINES];
};

/* Begins a line. Returns false if the plot has no room for it. */
bool weir_plot_line(struct weir_plot *plot, const char *name, enum weir_stroke stroke,
		    unsigned int colour);
/* Adds to the latest line. A point that is not finite is left out, and so is one too many. */
void weir_plot_point(struct weir_plot *plot, double x, double y);
/* The same for a trial of a tuning, whose dot tells its number. */
void weir_plot_trial(struct weir_plot *plot, double x, double y, unsigned int trial);

/* A plot without points says that it was not observed. */
void weir_plot_write(const struct weir_plot *plot, FILE *out);
/* For a figure of another kind. It ends with "</figure>". */
void weir_plot_begin_figure(const char *title, const char *note, FILE *out);
