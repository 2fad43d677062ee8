/* SPDX-License-Identifier: BSD-3-Clause */
#include "outputs.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "console.h"
#include "os/output.h"
#include "report/html/html.h"
#include "report/junit.h"
#include "report/text/summary.h"
#include "result/put.h"
#include "result/sweep.h"
#include "result/value.h"
#include "text/json_text.h"
#include "tune/tune.h"

enum file {
	JSON,
	JUNIT,
	HTML,
	DOT,
	CSV,
	SONIC,
	EVENTS,
	TIMELINE,
	FILES
};

/* The path of each output in turn, with the captures last. NULL for one that was not asked for. */
static const char *output_path(const struct weir_options *options, unsigned int index)
{
	const char *const paths[FILES] = {
		[JSON] = options->json,	    [JUNIT] = options->junit,
		[HTML] = options->html,	    [DOT] = options->dot,
		[CSV] = options->csv,	    [SONIC] = options->sonic,
		[EVENTS] = options->events, [TIMELINE] = options->run.timeline_path,
	};

	return index < FILES ? paths[index] : options->captures[index - FILES].path;
}

static int check_output(const struct weir_options *options, unsigned int index,
			struct weir_error *err)
{
	const char *path = output_path(options, index);
	const bool is_stdout = weir_output_is_stdout(path);

	if (is_stdout && index >= FILES)
		return WEIR_FAIL(err, EINVAL,
				 "--capture needs a file or a FIFO, not standard output");
	for (unsigned int i = 0; path != NULL && i < index; i++) {
		const char *other = output_path(options, i);

		if (is_stdout && weir_output_is_stdout(other))
			return WEIR_FAIL(err, EINVAL, "two outputs name standard output");
		if (other != NULL && weir_output_collides(path, other))
			return WEIR_FAIL(err, EINVAL, "cannot write %s: two outputs name it", path);
	}
	return weir_output_check(path, options->operands, options->operand_count, err);
}

/* --sonic writes only the tables that change, so it must not replace a switch's whole
 * configuration. */
static int check_sonic(const char *path, struct weir_error *err)
{
	json_auto_t *old = path != NULL && g_file_test(path, G_FILE_TEST_IS_REGULAR)
				   ? json_load_file(path, 0, NULL)
				   : NULL;

	if (json_object_get(old, "PORT") == NULL && json_object_get(old, "DEVICE_METADATA") == NULL)
		return 0;
	return WEIR_FAIL(err, EINVAL,
			 "%s is a switch's whole configuration, and --sonic writes only what "
			 "changes; name another file",
			 path);
}

int weir_outputs_check(const struct weir_options *options, struct weir_error *err)
{
	int status = 0;

	if (options->csv != NULL && json_object_size(options->sweeps) == 0)
		return WEIR_FAIL(err, EINVAL, "--csv needs --sweep");
	if (options->events != NULL && json_object_size(options->sweeps) > 0)
		return WEIR_FAIL(err, EINVAL,
				 "--events records one run, so it cannot go with --sweep");
	if (options->run.timeline_path != NULL && json_object_size(options->sweeps) > 0)
		return WEIR_FAIL(err, EINVAL,
				 "--timeline records one run, so it cannot go with --sweep");
	for (unsigned int i = 0; status == 0 && i < FILES + options->run.capture_count; i++)
		status = check_output(options, i, err);
	return status ?: check_sonic(options->sonic, err);
}

bool weir_options_want_summary(const struct weir_options *options)
{
	bool wanted = !options->quiet;

	for (unsigned int i = 0; i < FILES; i++)
		wanted &= !weir_output_is_stdout(output_path(options, i));
	return wanted;
}

static int write_rendering(const char *path, weir_text_writer *write, json_t *result,
			   struct weir_error *err)
{
	char *text = weir_text_render(write, result);
	const int status = text != NULL ? weir_output_text(path, text, err) : WEIR_NO_MEMORY(err);

	free(text);
	return status;
}

/* The member `page` is only for --html. */
static int write_json(const char *path, json_t *result, const struct weir_lazy_rows *rows,
		      struct weir_error *err)
{
	json_auto_t *stored = json_copy(result);

	json_object_del(stored, "page");
	return weir_output_json_rows(path, stored, rows, err);
}

static int write_file(enum file file, const char *path, json_t *result,
		      const struct weir_lazy_rows *rows, struct weir_error *err)
{
	switch (file) {
	case JSON:
		return write_json(path, result, rows, err);
	case CSV:
		return write_rendering(path, weir_sweep_csv, result, err);
	case SONIC:
		return write_rendering(path, weir_tuning_sonic, result, err);
	case JUNIT:
		return write_rendering(path, weir_result_junit, result, err);
	case HTML:
		return write_rendering(path, weir_result_html, result, err);
	default: /* a drawing is of a lab, and the run itself writes events and a timeline */
		return 0;
	}
}

static enum weir_exit exit_status(const json_t *result)
{
	const char *verdict = weir_result_text(result, "verdict");

	if (strcmp(verdict, "pass") == 0)
		return WEIR_EXIT_PASS;
	return strcmp(verdict, "fail") == 0 ? WEIR_EXIT_FAIL : WEIR_EXIT_INVALID;
}

/* `lab` stays as it was written, so that a comparison shows the faults and no other lab. */
static int record_faults(const struct weir_options *options, json_t *result)
{
	json_t *faults = json_object();
	int failed = json_object_set_new(result, "faults", faults);

	for (unsigned int i = 0; failed == 0 && i < options->fault_count; i++) {
		const char *fault = options->faults[i] + strspn(options->faults[i], " \t");

		failed = json_object_setn_new(faults, fault, strcspn(fault, "= \t"),
					      json_string(strchr(fault, '=') + 1));
	}
	return failed;
}

static json_t *texts_json(const char *const *texts, unsigned int count)
{
	json_t *list = json_array();

	for (unsigned int i = 0; i < count; i++)
		json_array_append_new(list, weir_json_text("%s", texts[i]));
	return list;
}

/* Tells the page what was asked for, and when. The result itself stays the same from day to day. */
static void record_command(const struct weir_options *options, json_t *result)
{
	json_t *page = json_object_get(result, "page") ?: weir_put_object(result, "page");
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *date = g_date_time_format(now, "%F %H:%M UTC");

	weir_put(page, "operands", texts_json(options->operands, options->operand_count));
	weir_put(page, "overrides", texts_json(options->overrides, options->override_count));
	weir_put(page, "date", json_string(date));
}

/* Makes a result agree with exit status 2. A failure of the device is still reported as one. */
static void record_error(json_t *result, const struct weir_error *cause)
{
	json_t *reason = weir_json_text("%s", cause->text), *earlier;
	bool is_listed = false;
	size_t index;

	if (exit_status(result) == WEIR_EXIT_PASS)
		json_object_set_new(result, "verdict", json_string("invalid"));
	if (json_object_get(result, "reasons") == NULL)
		json_object_set_new(result, "reasons", json_array());
	/* A sweep puts the name of the point before it. */
	json_array_foreach(json_object_get(result, "reasons"), index, earlier)
		is_listed |= strstr(json_string_value(earlier) ?: "", cause->text) != NULL;
	if (!is_listed)
		json_array_append(json_object_get(result, "reasons"), reason);
	json_decref(reason);
}

/* The outputs are written in this order, so that those that cannot be taken back come last. */
enum destination {
	REGULAR_FILE,
	STREAM,
	STANDARD_OUTPUT,
	DESTINATIONS
};

struct writing {
	const struct weir_options *options;
	json_t *result;
	const struct weir_lazy_rows *rows;
	int status;
	struct weir_error *err;
	unsigned int errors;
	bool is_replaceable[FILES]; /* it was written, and is a regular file */
	unsigned int errors_told[FILES]; /* how many errors there had been by then */
};

static enum destination destination_of(const char *path)
{
	if (weir_output_is_stdout(path))
		return STANDARD_OUTPUT;
	return weir_output_is_stream(path) ? STREAM : REGULAR_FILE;
}

static void note_outcome(struct writing *writing, int status, const struct weir_error *cause)
{
	if (status >= 0)
		return;
	record_error(writing->result, cause);
	weir_keep_error(&writing->status, status, cause, writing->err);
	writing->errors++;
}

static void write_files(struct writing *writing, enum destination destination)
{
	struct weir_error cause;

	for (enum file file = 0; file < FILES; file++) {
		const char *path = output_path(writing->options, file);

		if (path == NULL || destination_of(path) != destination)
			continue;

		const int status = write_file(file, path, writing->result, writing->rows, &cause);

		note_outcome(writing, status, &cause);
		writing->is_replaceable[file] = status == 0 && destination == REGULAR_FILE;
		writing->errors_told[file] = writing->errors;
	}
}

static void write_summary(struct writing *writing, weir_text_writer *text)
{
	struct weir_error cause;

	text(writing->result, stdout);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return;

	const int status =
		WEIR_FAIL(&cause, EIO, "cannot write to standard output: %s", strerror(errno));

	note_outcome(writing, status, &cause);
}

/* A file that was written before an error is written again, or else emptied of its verdict. */
static void correct_files(struct writing *writing)
{
	struct weir_error cause;

	for (enum file file = 0; file < FILES; file++) {
		const char *path = output_path(writing->options, file);

		if (!writing->is_replaceable[file] ||
		    writing->errors_told[file] == writing->errors ||
		    write_file(file, path, writing->result, writing->rows, &cause) == 0)
			continue;
		if (truncate(path, 0) == 0)
			weir_error_prefix(&cause, "an output is left empty");
		weir_print_error(&cause);
	}
}

int weir_outputs_write(const struct weir_options *options, json_t *result, weir_text_writer *text,
		       int status, struct weir_error *err)
{
	return weir_outputs_write_rows(options, result, NULL, text, status, err);
}

int weir_outputs_write_rows(const struct weir_options *options, json_t *result,
			    const struct weir_lazy_rows *rows, weir_text_writer *text, int status,
			    struct weir_error *err)
{
	struct writing writing = {
		.options = options, .result = result, .rows = rows, .status = status, .err = err};
	struct weir_error cause;

	if (status < 0)
		record_error(result, err);
	if (json_object_set(result, "labels", options->labels) != 0 ||
	    (options->fault_count > 0 && record_faults(options, result) != 0))
		note_outcome(&writing, WEIR_NO_MEMORY(&cause), &cause);
	if (options->html != NULL)
		record_command(options, result);
	for (enum destination destination = 0; destination < DESTINATIONS; destination++)
		write_files(&writing, destination);
	if (weir_options_want_summary(options))
		write_summary(&writing, text);
	else if (exit_status(result) != WEIR_EXIT_PASS && json_object_get(result, "reasons"))
		weir_summary_write_verdict(result, stderr);
	correct_files(&writing);
	return writing.status < 0 ? writing.status : (int)exit_status(result);
}
