/* SPDX-License-Identifier: BSD-3-Clause */
/* weir import: turns other tools' files into a lab, or into a profile and a baseline. */
#include "import/import.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "os/output.h"
#include "spec/profile.h"

/* The values of this command's options: NULL or 0 unless given. */
static struct {
	const char *output;
	const char *wiring;
	const char *baseline;
	const char *collective;
	uint64_t ranks;
	uint64_t max_size_bytes;
} given;

static int parse_ranks(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_option_whole_number(argument, 2, WEIR_MAX_RANKS, err);
}

static int parse_max_size(const struct weir_argument *argument, struct weir_error *err)
{
	const int status = weir_option_size(argument, err);

	if (status == 0 && given.max_size_bytes == 0)
		return WEIR_FAIL(err, EINVAL, "it must be more than zero");
	return status;
}

static int check_usage(const struct weir_options *options, bool nccl, struct weir_error *err)
{
	if (!nccl && strcmp(options->operands[0], "sonic") != 0)
		return WEIR_FAIL(err, EINVAL, "import reads sonic or nccl, not \"%s\"",
				 options->operands[0]);
	if (nccl && (options->operand_count > 2 || given.wiring != NULL))
		return WEIR_FAIL(err, EINVAL, "import nccl takes one log, and no --wiring");
	if (!nccl && (given.baseline != NULL || given.collective != NULL || given.ranks > 0 ||
		      given.max_size_bytes > 0))
		return WEIR_FAIL(
			err, EINVAL,
			"--baseline, --collective, --ranks and --max-size are for import nccl");
	return 0;
}

static int check_outputs(const struct weir_options *options, const char *output,
			 struct weir_error *err)
{
	const char *baseline = given.baseline;
	const char *const *inputs = options->operands + 1;
	const unsigned int count = options->operand_count - 1;

	if (baseline != NULL &&
	    (weir_output_is_stdout(baseline) ? weir_output_is_stdout(output)
					     : weir_output_collides(baseline, output)))
		return WEIR_FAIL(err, EINVAL,
				 "the profile and --baseline would be written to one place; give "
				 "--output another file");
	return weir_output_check(output, inputs, count, err)
		       ?: weir_output_check(output, &given.wiring, 1, err)
		       ?: weir_output_check(baseline, inputs, count, err);
}

static int convert(struct weir_import *import, const struct weir_options *options, bool nccl,
		   struct weir_error *err)
{
	const unsigned int count = options->operand_count - 1;
	struct weir_import_file *files = calloc(count, sizeof(*files)), wiring = {0};
	const struct weir_nccl_options nccl_options = {
		.collective = given.collective,
		.ranks = (unsigned int)given.ranks,
		.max_size_bytes = given.max_size_bytes,
	};
	int status = 0;

	if (files == NULL)
		return WEIR_NO_MEMORY(err);
	for (unsigned int i = 0; i < count; i++)
		status = status ?: weir_import_read(&files[i], options->operands[i + 1], err);
	if (given.wiring != NULL)
		status = status ?: weir_import_read(&wiring, given.wiring, err);
	if (status == 0 && nccl)
		status = weir_import_nccl(import, files, &nccl_options, err);
	else if (status == 0)
		status = weir_import_sonic(import, files, count,
					   wiring.text != NULL ? &wiring : NULL, err);
	for (unsigned int i = 0; i < count; i++)
		free(files[i].text);
	free(files);
	free(wiring.text);
	return status;
}

/* By kind, with the warnings last, where they are seen. */
static void print_notes(json_t *notes)
{
	const char *note;
	json_t *unused;

	for (const char *kind = "anw"; *kind != '\0'; kind++) {
		json_object_foreach(notes, note, unused) {
			if (note[0] == *kind)
				fprintf(stderr, "%s\n", note);
		}
	}
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	const bool nccl = strcmp(options->operands[0], "nccl") == 0;
	const char *output = given.output ?: "-", *baseline = given.baseline;
	struct weir_import import = {0};
	int status = check_usage(options, nccl, err) ?: check_outputs(options, output, err);

	status = status ?: convert(&import, options, nccl, err);
	if (status == 0 && baseline != NULL)
		status = weir_output_json(baseline, import.baseline, err);
	if (status == 0 && import.text != NULL) {
		import.text[strlen(import.text) - 1] = '\0'; /* its newline is added again */
		status = weir_output_text(output, import.text, err);
	}
	if (status == 0 && !options->quiet) {
		print_notes(import.notes);
		if (nccl && baseline == NULL)
			fputs("no baseline was written: --baseline FILE writes one\n", stderr);
	}
	weir_import_free(&import);
	return status;
}

static void help(FILE *out)
{
	fputs("\nKinds:\n"
	      "  sonic FILE...   make a lab from a config_db (whole or in parts) and a "
	      "pg_profile_lookup.ini\n"
	      "  nccl LOG        make a profile from the output of nccl-tests, as text or JSON\n\n"
	      "weir lists what it assumed, and what it left out, on standard error.\n",
	      out);
}

static const struct weir_option option_table[] = {
	WEIR_OPTION("output", "FILE", weir_option_text, given.output,
		    "write the lab or profile to FILE, not to standard output"),
	WEIR_OPTION("wiring", "FILE", weir_option_text, given.wiring,
		    "sonic: a file that says which NIC is cabled to which port"),
	WEIR_OPTION("baseline", "FILE", weir_option_text, given.baseline,
		    "nccl: write the log's figures as a baseline for weir compare"),
	WEIR_OPTION("collective", "PATTERN", weir_option_text, given.collective,
		    "nccl: the collective, if the log does not name it"),
	WEIR_OPTION("ranks", "N", parse_ranks, given.ranks,
		    "nccl: the number of ranks in a group, if the log does not say"),
	WEIR_OPTION("max-size", "SIZE", parse_max_size, given.max_size_bytes,
		    "nccl: leave out sizes larger than SIZE"),
	WEIR_OPTION_QUIET,
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_import_command = {
	.name = "import",
	.operands = "KIND FILE...",
	.summary = "Turn SONiC's files into a lab, or an nccl-tests log into a profile",
	.min_operands = 2,
	.max_operands = UINT_MAX,
	.options = option_table,
	.run = run,
	.help = help,
};
