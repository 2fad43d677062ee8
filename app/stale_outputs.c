/* SPDX-License-Identifier: BSD-3-Clause */
#include "stale_outputs.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "console.h"
#include "os/output.h"

#define HEAD_BYTES 4096

static const char *path_of(const struct weir_options *options, size_t index)
{
	return (const char *[]){options->json, options->junit, options->html, options->csv}[index];
}

struct weir_earlier_outputs weir_earlier_outputs_find(const struct weir_options *options)
{
	struct weir_earlier_outputs earlier = {0};

	for (size_t i = 0; i < WEIR_DIM(earlier.files); i++) {
		if (path_of(options, i) != NULL && !weir_output_is_stdout(path_of(options, i)))
			stat(path_of(options, i), &earlier.files[i]);
	}
	return earlier;
}

static bool is_unchanged(const char *path, const struct stat *before)
{
	struct stat now;

	return S_ISREG(before->st_mode) && stat(path, &now) == 0 && now.st_ino == before->st_ino &&
	       now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

/* On a mistyped command line, an output may name any file of the user's. */
static bool holds_verdict(const char *path)
{
	/* Near the start of a result as JSON, as JUnit, as a page and as CSV. */
	static const char *const marks[] = {"\n  \"verdict\": \"", "<testsuite name=\"weir\"",
					    "<meta name=\"generator\" content=\"weir\"/>",
					    ",verdict,"};
	char head[HEAD_BYTES] = "";
	FILE *file = fopen(path, "re");
	bool found = false;

	if (file == NULL)
		return false;
	head[fread(head, 1, sizeof(head) - 1, file)] = '\0';
	fclose(file);
	for (size_t i = 0; i < WEIR_DIM(marks); i++)
		found |= strstr(head, marks[i]) != NULL;
	return found;
}

static bool is_operand(const char *path, const struct weir_options *options)
{
	for (unsigned int i = 0; i < options->operand_count; i++) {
		if (weir_output_collides(path, options->operands[i]))
			return true;
	}
	return false;
}

/* Behind a symbolic link, it is the file that moves, so that the next run can write through it. */
static void set_aside(const char *path)
{
	g_autofree char *target =
		g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, NULL) : NULL;
	g_autofree char *backup = NULL;
	struct weir_error note;
	struct stat taken;

	for (unsigned int number = 1; backup == NULL || lstat(backup, &taken) == 0; number++) {
		g_free(backup);
		backup = g_strdup_printf("%s.~%u~", target ?: path, number);
	}
	if (rename(target ?: path, backup) == 0)
		weir_error_set(&note, "%s held an earlier run's result, which is now in %s", path,
			       backup);
	else
		weir_error_set(&note, "%s still holds an earlier run's result: %s", path,
			       strerror(errno));
	weir_console_notice(&(struct weir_console){0}, note.text);
}

void weir_earlier_outputs_set_aside(const struct weir_earlier_outputs *earlier,
				    const struct weir_options *options)
{
	for (size_t i = 0; i < WEIR_DIM(earlier->files); i++) {
		const char *path = path_of(options, i);

		if (is_unchanged(path, &earlier->files[i]) && holds_verdict(path) &&
		    !is_operand(path, options))
			set_aside(path);
	}
}
