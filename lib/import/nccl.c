/* SPDX-License-Identifier: BSD-3-Clause */
/* A run of nccl-tests as a profile that sends the same, and a baseline of what it printed. */
#include "import/nccl.h"

#include <string.h>

#include "base/macros.h"
#include "base/units.h"
#include "import/text.h"

#define DEFAULT_ITERATIONS 20
#define LONG_JOB_BYTES 1e11

static int compare_rows(const void *left, const void *right)
{
	const struct weir_nccl_row *a = left, *b = right;

	if (a->size_bytes != b->size_bytes)
		return a->size_bytes < b->size_bytes ? -1 : 1;
	return (a->time_s > b->time_s) - (a->time_s < b->time_s);
}

/* A run may sweep again for each type, operation and root. This sorts the first such rows. */
static GArray *list_first_sweep(const struct weir_nccl *nccl)
{
	const struct weir_nccl_run *run = nccl->run;
	GArray *rows = g_array_new(false, false, sizeof(struct weir_nccl_row));
	unsigned int empty = 0, others = 0;

	for (const struct weir_nccl_row *row = run->rows; row < run->rows + run->row_count; row++) {
		if (row->kind != run->rows[0].kind || row->root != run->rows[0].root)
			others++;
		else if (row->size_bytes == 0)
			empty++;
		else
			g_array_append_vals(rows, row, 1);
	}
	g_array_sort(rows, compare_rows);
	if (empty > 0)
		weir_import_note(nccl->import, WEIR_LEFT_OUT "rows whose size is 0: %u", empty);
	if (others > 0)
		weir_import_note(nccl->import,
				 WEIR_LEFT_OUT "rows of another type, operation or root than the "
					       "first: %u",
				 others);
	return rows;
}

/* The row of median bandwidth among `count` of one size, which are sorted by time. */
static struct weir_nccl_row median_of(const struct weir_nccl_row *rows, unsigned int count)
{
	const struct weir_nccl_row *slower = &rows[count / 2];
	struct weir_nccl_row row = rows[(count - 1) / 2];

	if (count % 2 == 0) {
		row.time_s = 2 / (1 / row.time_s + 1 / slower->time_s);
		row.algbw_gb_s = (row.algbw_gb_s + slower->algbw_gb_s) / 2;
		row.busbw_gb_s = (row.busbw_gb_s + slower->busbw_gb_s) / 2;
	}
	return row;
}

/* With -N, a run repeats its sweep. The median leaves out a first cycle that was still warming up.
 */
static void merge_cycles(const struct weir_nccl *nccl, GArray *list)
{
	struct weir_nccl_row *rows = (struct weir_nccl_row *)list->data;
	unsigned int sizes = 0, most_cycles = 0;

	for (unsigned int first = 0, count; first < list->len; first += count) {
		for (count = 1; first + count < list->len &&
				rows[first + count].size_bytes == rows[first].size_bytes;)
			count++;
		most_cycles = MAX(most_cycles, count);
		rows[sizes++] = median_of(&rows[first], count);
	}
	g_array_set_size(list, sizes);
	if (most_cycles > 1)
		weir_import_note(nccl->import,
				 WEIR_ASSUMED "a size that is repeated gets the median of its "
					      "rows, of which there are up to %u",
				 most_cycles);
}

static int choose_rows(struct weir_nccl *nccl, uint64_t max_bytes)
{
	g_autoptr(GArray) list = list_first_sweep(nccl);
	unsigned int wanted = 0;

	merge_cycles(nccl, list);

	const struct weir_nccl_row *rows = (const struct weir_nccl_row *)list->data;

	while (wanted < list->len && (max_bytes == 0 || rows[wanted].size_bytes <= max_bytes))
		wanted++;
	if (wanted == 0)
		return WEIR_FAIL(nccl->err, EINVAL, "none of its sizes is above 0%s",
				 max_bytes != 0 ? " and within --max-size" : "");
	for (unsigned int i = 0; i < wanted; i += WEIR_DIV_CEIL(wanted, WEIR_MAX_SIZES))
		nccl->rows[nccl->row_count++] = rows[i];
	if (wanted < list->len)
		weir_import_note(nccl->import, WEIR_LEFT_OUT "sizes above --max-size: %u",
				 list->len - wanted);
	if (nccl->row_count < wanted)
		weir_import_note(nccl->import,
				 WEIR_LEFT_OUT "%u of %u sizes, evenly: a sweep has at most %d",
				 wanted - nccl->row_count, wanted, WEIR_MAX_SIZES);
	return 0;
}

/* About how much all the jobs send. In a gather or a scatter, only the root has the whole size. */
static double sent_bytes(const struct weir_nccl *nccl)
{
	const struct weir_nccl_collective *collective = nccl->collective;
	const bool only_root = collective->rooted && collective->factor == WEIR_NCCL_PIECES;
	double bytes = 0;

	for (unsigned int i = 0; i < nccl->row_count; i++)
		bytes += (double)nccl->rows[i].size_bytes;
	return bytes * nccl->iterations * nccl->group_count * (only_root ? 1 : nccl->ranks) *
	       weir_nccl_bus_factor(collective, nccl->ranks);
}

static void note_run(const struct weir_nccl *nccl)
{
	const struct weir_nccl_run *run = nccl->run;
	struct weir_import *import = nccl->import;
	char text[WEIR_QUANTITY_BYTES];
	bool wrong = false;

	for (unsigned int i = 0; i < run->row_count; i++)
		wrong |= run->rows[i].wrong;
	if (run->iterations == 0)
		weir_import_note(import, WEIR_ASSUMED "%d iterations", DEFAULT_ITERATIONS);
	weir_import_note(import, WEIR_LEFT_OUT "the in-place figures, and NCCL's choice of "
					       "algorithm and channels");
	if (run->aggregated > 1)
		weir_import_note(import,
				 WEIR_WARNING
				 "the log launched %u operations together (-m), and the "
				 "profile runs one at a time, so small sizes will be slower",
				 run->aggregated);
	if (run->first_broken_line > 0)
		weir_import_note(import,
				 WEIR_LEFT_OUT "rows that are cut off or garbled: %u, from line %u",
				 run->broken_rows, run->first_broken_line);
	else if (run->broken_rows > 0)
		weir_import_note(import, WEIR_LEFT_OUT "results that lack a figure: %u",
				 run->broken_rows);
	if (!run->complete)
		weir_import_note(import, WEIR_WARNING "the log ends before its run does");
	if (wrong)
		weir_import_note(import, WEIR_WARNING "the log reports wrong data");
	if (sent_bytes(nccl) > LONG_JOB_BYTES)
		weir_import_note(import,
				 WEIR_WARNING
				 "the profile sends %s; for virtual time, import it with "
				 "--max-size, or run with --set jobs.%s.iterations=1%s",
				 weir_format_size(sent_bytes(nccl), text), nccl->groups[0].job_name,
				 nccl->group_count > 1 ? ", and so for each job" : "");
}

/* A collector of logs may wrap each line of the table in braces. Only the table has "algbw". */
static bool is_json(const char *text)
{
	const bool has_signs =
		text[strspn(text, " \t\n")] == '{' || strstr(text, "\"out_of_place\"") != NULL;

	return has_signs && strstr(text, " algbw ") == NULL;
}

int weir_import_nccl(struct weir_import *import, const struct weir_import_file *file,
		     const struct weir_nccl_options *options, struct weir_error *err)
{
	g_autofree struct weir_nccl *nccl = g_new0(struct weir_nccl, 1);
	struct weir_nccl_log log = {0};
	int rc = is_json(file->text) ? weir_nccl_json_parse(&log, file->text, err)
				     : weir_nccl_text_parse(&log, file->text, err);

	*import = (struct weir_import){.notes = json_object()};
	nccl->import = import;
	nccl->file = file;
	nccl->err = err;
	rc = rc ?: weir_nccl_identify(nccl, &log, options);
	rc = rc ?: weir_nccl_form_groups(nccl);
	rc = rc ?: choose_rows(nccl, options->max_size_bytes);
	if (rc == 0) {
		nccl->iterations = nccl->run->iterations ?: DEFAULT_ITERATIONS;
		note_run(nccl);
		import->text = weir_nccl_write_profile(nccl);
		import->baseline = weir_nccl_make_baseline(nccl);
		if (import->text == NULL || import->baseline == NULL)
			rc = WEIR_NO_MEMORY(err);
	}
	if (rc < 0)
		weir_error_prefix(err, "%s", file->path);
	for (unsigned int i = 0; i < nccl->group_count; i++)
		g_array_unref(nccl->groups[i].ranks);
	weir_nccl_log_free(&log);
	return rc;
}
