/* SPDX-License-Identifier: BSD-3-Clause */
/* A run of nccl-tests as a profile that sends the same, and a baseline of what it printed. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "base/units.h"
#include "import/nccl_log.h"
#include "import/text.h"
#include "result/collect.h"
#include "spec/profile.h"
#include "text/json_text.h"

#define BPS_PER_GB_S 8e9
/* Bandwidths are printed with two decimals. */
#define ROUNDING_GB_S 0.005
#define DEFAULT_ITERATIONS 20
#define LONG_JOB_BYTES 1e11

enum factor {
	ONE,
	PIECES, /* (n - 1) / n */
	TWO_ROUNDS, /* twice that */
};

/* Names are matched as substrings, so "allreduce" must come before "reduce". */
static const struct collective {
	const char *letters; /* of its program's name, and of its pattern */
	const char *pattern; /* NULL if weir has none */
	enum factor factor;
	bool reduces;
	bool rooted;
	bool in_place; /* it verifies its in-place data */
} collectives[] = {
	{"allreduce", "allreduce", TWO_ROUNDS, true, false, true},
	{"allgather", "all-gather", PIECES, false, false, true},
	{"reducescatter", "reduce-scatter", PIECES, true, false, true},
	{"alltoall", "all-to-all", PIECES, false, false, false},
	{"broadcast", "broadcast", ONE, false, true, true},
	{"sendrec", "send-receive", ONE, true, false, false},
	{"reduce", NULL, ONE, true, true, true},
	{"gather", NULL, PIECES, false, true, true},
	{"scatter", NULL, PIECES, false, true, true},
	{"hypercube", NULL, PIECES, false, true, true},
};

struct job {
	struct weir_import *import;
	const struct weir_import_file *file;
	const struct weir_nccl_run *run;
	const struct collective *collective;
	unsigned int ranks;
	unsigned int iterations;
	struct weir_nccl_row rows[WEIR_MAX_SIZES];
	unsigned int row_count;
	struct weir_error *err;
};

static const struct collective *named(const char *name)
{
	char letters[256];
	size_t length = 0;

	for (; *name != '\0' && length + 1 < sizeof(letters); name++) {
		if (isalpha((unsigned char)*name))
			letters[length++] = (char)tolower((unsigned char)*name);
	}
	letters[length] = '\0';
	for (size_t i = 0; i < WEIR_DIM(collectives); i++) {
		if (strstr(letters, collectives[i].letters) != NULL)
			return &collectives[i];
	}
	return NULL;
}

static double factor_of(const struct collective *collective, unsigned int ranks)
{
	return collective->factor == ONE ? 1 : (double)collective->factor * (ranks - 1) / ranks;
}

/* Whether every row's busbw is what this collective makes of its algbw. */
static bool has_factor(const struct job *job, const struct collective *collective)
{
	const double factor = factor_of(collective, job->ranks);

	for (unsigned int i = 0; i < job->run->row_count; i++) {
		const struct weir_nccl_row *row = &job->run->rows[i];

		if (fabs(row->algbw_gb_s * factor - row->busbw_gb_s) >
		    4 * ROUNDING_GB_S + 0.001 * row->busbw_gb_s)
			return false;
	}
	return true;
}

static bool fits(const struct job *job, const struct collective *collective)
{
	const struct weir_nccl_run *run = job->run;
	const struct weir_nccl_row *row = &run->rows[0];

	if (collective->reduces != row->reduces || collective->rooted != (row->root >= 0) ||
	    (row->checked && collective->in_place != row->checked_in_place))
		return false;
	/* When each program had its own columns, all-to-all had an empty one for the operation. */
	if (run->has_header && !run->has_root_column && !row->reduces &&
	    run->has_redop_column == collective->in_place)
		return false;
	return has_factor(job, collective);
}

/* Older programs do not print their name. */
static int infer_collective(struct job *job)
{
	const struct collective *hint = named(basename(job->file->path));
	unsigned int count = 0;

	for (size_t i = 0; i < WEIR_DIM(collectives); i++) {
		if (fits(job, &collectives[i]) && count++ == 0)
			job->collective = &collectives[i];
	}
	if (count > 1 && hint != NULL && fits(job, hint))
		job->collective = hint;
	else if (count != 1)
		return WEIR_FAIL(job->err, EINVAL,
				 "it does not name its collective, and its columns fit %s; give "
				 "--collective",
				 count == 0 ? "none" : "several");
	weir_import_note(job->import, WEIR_ASSUMED "the collective is %s, by %s",
			 job->collective->pattern ?: job->collective->letters,
			 count > 1 ? "the file's name"
				   : "the columns and the ratio of busbw to algbw");
	return 0;
}

static unsigned int ranks_of(const struct weir_nccl_run *run, unsigned int given)
{
	return given ?: run->ranks ?: run->debug_ranks;
}

/*
 * Scores a run for a collective: 3 if its name matches, 2 if its columns do, 1 if it has no name.
 */
static unsigned int likeness(const struct weir_nccl_run *run, const struct collective *wanted,
			     unsigned int ranks)
{
	const struct collective *own = named(run->program);
	const struct job trial = {.run = run, .ranks = ranks_of(run, ranks)};

	if (wanted == NULL || own != NULL)
		return wanted == NULL || own == wanted ? 3 : 0;
	return trial.ranks > 1 && fits(&trial, wanted) ? 2 : 1;
}

static int choose_run(struct job *job, const struct weir_nccl_log *log, const char *wanted,
		      unsigned int ranks)
{
	unsigned int best = 0;

	job->collective = wanted != NULL ? named(wanted) : NULL;
	if (wanted != NULL && (job->collective == NULL || job->collective->pattern == NULL))
		return WEIR_FAIL(job->err, EINVAL,
				 "--collective is allreduce, all-gather, reduce-scatter, "
				 "all-to-all, broadcast or send-receive");
	if (log->run_count == 0)
		return WEIR_FAIL(job->err, EINVAL,
				 "it holds no complete row of the table that nccl-tests prints");
	for (unsigned int i = 0; i < log->run_count; i++) {
		const unsigned int like = likeness(&log->runs[i], job->collective, ranks);

		if (like > best) {
			job->run = &log->runs[i];
			best = like;
		}
	}
	if (job->run == NULL)
		return WEIR_FAIL(job->err, EINVAL, "it holds no run of %s",
				 job->collective->pattern);
	job->collective = job->collective ?: named(job->run->program);
	if (log->run_count > 1)
		weir_import_note(job->import,
				 WEIR_LEFT_OUT "all of its %u runs but the one from line %u; "
					       "--collective chooses among them",
				 log->run_count, job->run->line);
	return 0;
}

static int identify(struct job *job, unsigned int ranks)
{
	job->ranks = ranks_of(job->run, ranks);
	if (job->ranks == 0)
		return WEIR_FAIL(job->err, EINVAL, "it does not list its ranks; give --ranks");
	if (job->ranks == 1)
		return WEIR_FAIL(job->err, EINVAL, "it ran on one rank, which sends nothing");
	if (job->collective == NULL && infer_collective(job) < 0)
		return -EINVAL;
	if (job->collective->pattern == NULL)
		return WEIR_FAIL(job->err, EINVAL, "weir has no pattern for the collective %s",
				 job->collective->letters);
	if (!has_factor(job, job->collective))
		return WEIR_FAIL(job->err, EINVAL,
				 "its busbw is not that of %s on %u ranks; see --collective and "
				 "--ranks",
				 job->collective->pattern, job->ranks);
	if (named(job->run->program) == NULL && !fits(job, job->collective))
		weir_import_note(job->import, WEIR_WARNING "its columns are not those of %s",
				 job->collective->pattern);
	if (job->run->ranks != 0 && job->run->ranks != job->ranks)
		weir_import_note(job->import,
				 WEIR_WARNING "it lists %u ranks, and its figures are taken for %u",
				 job->run->ranks, job->ranks);
	return 0;
}

/* Sizes rise in a sweep. One that does not repeats it, for another type, operation or root. */
static unsigned int take_rows(struct job *job, uint64_t max_bytes, unsigned int stride)
{
	unsigned int count = 0;
	uint64_t last_bytes = 0;

	job->row_count = 0;
	for (unsigned int i = 0; i < job->run->row_count; i++) {
		const struct weir_nccl_row *row = &job->run->rows[i];

		if (row->size_bytes <= last_bytes ||
		    (max_bytes != 0 && row->size_bytes > max_bytes))
			continue;
		last_bytes = row->size_bytes;
		if (count++ % stride == 0 && job->row_count < WEIR_MAX_SIZES)
			job->rows[job->row_count++] = *row;
	}
	return count;
}

static int choose_rows(struct job *job, uint64_t max_bytes)
{
	const unsigned int sizes = take_rows(job, 0, 1), wanted = take_rows(job, max_bytes, 1);

	if (wanted == 0)
		return WEIR_FAIL(job->err, EINVAL, "none of its sizes is above 0%s",
				 max_bytes != 0 ? " and within --max-size" : "");
	take_rows(job, max_bytes, WEIR_DIV_CEIL(wanted, WEIR_MAX_SIZES));
	if (sizes < job->run->row_count)
		weir_import_note(job->import,
				 WEIR_LEFT_OUT "rows whose size is 0 or comes again: %u",
				 job->run->row_count - sizes);
	if (wanted < sizes)
		weir_import_note(job->import, WEIR_LEFT_OUT "sizes above --max-size: %u",
				 sizes - wanted);
	if (job->row_count < wanted)
		weir_import_note(job->import,
				 WEIR_LEFT_OUT "%u of %u sizes, evenly: a sweep has at most %d",
				 wanted - job->row_count, wanted, WEIR_MAX_SIZES);
	return 0;
}

static void note_run(struct job *job)
{
	const struct weir_nccl_run *run = job->run;
	struct weir_import *import = job->import;
	char text[WEIR_QUANTITY_BYTES];
	double bytes = 0;
	bool wrong = false;

	job->iterations = run->iterations ?: DEFAULT_ITERATIONS;
	for (unsigned int i = 0; i < job->row_count; i++) {
		bytes += (double)job->rows[i].size_bytes * job->iterations * job->ranks *
			 factor_of(job->collective, job->ranks);
		wrong |= job->rows[i].wrong;
	}
	weir_import_note(import,
			 WEIR_ASSUMED "each of the %u ranks is a host of the lab, h0 to h%u",
			 job->ranks, job->ranks - 1);
	if (run->iterations == 0)
		weir_import_note(import, WEIR_ASSUMED "%d iterations", DEFAULT_ITERATIONS);
	weir_import_note(import, WEIR_LEFT_OUT "the in-place figures, and NCCL's choice of "
					       "algorithm and channels");
	if (run->other_ranks > 0)
		weir_import_note(import,
				 WEIR_LEFT_OUT "the %u ranks of other groups than the first",
				 run->other_ranks);
	if (run->broken_rows > 0)
		weir_import_note(import,
				 WEIR_LEFT_OUT "rows that are cut off or garbled: %u, from line %u",
				 run->broken_rows, run->first_broken_line);
	if (!run->complete)
		weir_import_note(import, WEIR_WARNING "the log ends before its run does");
	if (wrong)
		weir_import_note(import, WEIR_WARNING "the log reports wrong data");
	if (run->ranks_on_first_host > 1)
		weir_import_note(
			import,
			WEIR_WARNING
			"%u ranks share a machine, so %s of this traffic "
			"crossed no network; give the lab such servers, with fabric.gpus = %u",
			run->ranks_on_first_host,
			run->ranks_on_first_host == run->ranks ? "all" : "some",
			run->ranks_on_first_host);
	if (bytes > LONG_JOB_BYTES)
		weir_import_note(import,
				 WEIR_WARNING "the job sends %s; for virtual time, import it with "
					      "--max-size, or run with --set jobs.%s.iterations=1",
				 weir_format_size(bytes, text), job->collective->pattern);
}

static void put_size(FILE *out, uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
	size_t unit = 0;

	for (; bytes % 1024 == 0 && unit + 1 < WEIR_DIM(units); unit++)
		bytes /= 1024;
	fprintf(out, "\"%" PRIu64 "%s\"", bytes, units[unit]);
}

static char *write_profile(const struct job *job)
{
	const char *pattern = job->collective->pattern;
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (out == NULL)
		return NULL;
	weir_import_put_comment(out, "Made by `weir import nccl` from %s.",
				basename(job->file->path));
	fprintf(out, "format = 1;\n\njobs = {\n  %s = {\n    pattern    = \"%s\";\n", pattern,
		pattern);
	fprintf(out, "    ranks      = \"h0-h%u:0\";\n", job->ranks - 1);
	if (job->collective->rooted)
		fprintf(out, "    root       = %u;\n",
			(unsigned int)job->rows[0].root % job->ranks);
	fprintf(out, "    iterations = %u;\n    sizes      = [\n", job->iterations);
	for (unsigned int i = 0; i < job->row_count; i++) {
		fputs("      ", out);
		put_size(out, job->rows[i].size_bytes);
		fprintf(out, "%s  # busbw %.2f GB/s\n", i + 1 < job->row_count ? "," : "",
			job->rows[i].busbw_gb_s);
	}
	fputs("    ];\n  };\n};\n", out);
	return weir_text_close(out, &text);
}

static json_t *make_baseline(const struct job *job)
{
	json_t *sweep = json_array();
	double time_s = 0, algbw = 0, busbw = 0;

	for (const struct weir_nccl_row *row = job->rows; row < job->rows + job->row_count; row++) {
		json_array_append_new(
			sweep, json_pack("{s:I, s:f, s:f, s:f}", "size_bytes",
					 (json_int_t)row->size_bytes, "time_s", row->time_s,
					 "algbw_bps", round(row->algbw_gb_s * BPS_PER_GB_S),
					 "busbw_bps", round(row->busbw_gb_s * BPS_PER_GB_S)));
		time_s += row->time_s;
		algbw += row->algbw_gb_s * row->time_s;
		busbw += row->busbw_gb_s * row->time_s;
	}
	/* The job's overall figures are computed as weir does: all its bytes over all its time. */
	return json_pack(
		"{s:i, s:s, s:s, s:s, s:[], s:{s:s, s:o, s:f, s:o?},"
		" s:{s:{s:b, s:i, s:f, s:f, s:o}}}",
		"format", WEIR_RESULT_FORMAT, "version", WEIR_VERSION, "clock", "wall", "verdict",
		"pass", "reasons", "imported", "tool", "nccl-tests", "file",
		weir_json_text("%s", job->file->path), "rounding_bps", ROUNDING_GB_S * BPS_PER_GB_S,
		"average_busbw_bps",
		job->run->complete ? json_real(round(job->run->average_gb_s * BPS_PER_GB_S)) : NULL,
		"jobs", job->collective->pattern, "finished", true, "ranks", job->ranks,
		"algbw_bps", round(algbw / time_s * BPS_PER_GB_S), "busbw_bps",
		round(busbw / time_s * BPS_PER_GB_S), "sizes", sweep);
}

int weir_import_nccl(struct weir_import *import, const struct weir_import_file *file,
		     const struct weir_nccl_options *options, struct weir_error *err)
{
	struct job job = {.import = import, .file = file, .err = err};
	struct weir_nccl_log log;

	*import = (struct weir_import){.notes = json_object()};

	int rc = weir_nccl_log_parse(&log, file->text, err);

	rc = rc ?: choose_run(&job, &log, options->collective, options->ranks);
	rc = rc ?: identify(&job, options->ranks);
	rc = rc ?: choose_rows(&job, options->max_size_bytes);
	if (rc == 0) {
		note_run(&job);
		import->text = write_profile(&job);
		import->baseline = make_baseline(&job);
		if (import->text == NULL || import->baseline == NULL)
			rc = WEIR_NO_MEMORY(err);
	}
	if (rc < 0)
		weir_error_prefix(err, "%s", file->path);
	weir_nccl_log_free(&log);
	return rc;
}
