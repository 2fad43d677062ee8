/* SPDX-License-Identifier: BSD-3-Clause */
#include "shipped.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/built.h"
#include "base/nearest.h"
#include "os/system.h"
#include "text/escape.h"

#define SUFFIX ".cfg"

static const struct kind {
	const char *operand; /* as a command's help shows it */
	const char *noun;
	const char *title;
	const char *folder; /* the same in a checkout, so the manual's paths work anywhere */
} kinds[] = {
	[WEIR_SHIPPED_LAB] = {"LAB", "lab", "Labs", "config/"},
	[WEIR_SHIPPED_PROFILE] = {"PROFILE", "profile", "Profiles", "traffic-profiles/"},
};

/* The labs or the profiles that are installed. */
struct shelf {
	char folder[PATH_MAX];
	json_t *paths; /* by name, such as "failures/pause-storm"; NULL if the folder is missing */
};

static bool has_suffix(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot != NULL && strcmp(dot, SUFFIX) == 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Release shelf->paths afterwards. */
static void read_shelf(struct shelf *shelf, enum weir_shipped_kind kind)
{
	char path[PATH_MAX];
	const FTSENT *entry;

	snprintf(shelf->folder, sizeof(shelf->folder), "%s%s", WEIR_DATA_FOLDER,
		 kinds[kind].folder);
	weir_system_path_from_program(path, shelf->folder);
	shelf->paths = NULL;
	if (realpath(path, shelf->folder) == NULL) {
		memcpy(shelf->folder, path, sizeof(path));
		return;
	}

	FTS *walk = fts_open((char *[]){shelf->folder, NULL}, FTS_LOGICAL, by_name);

	if (walk == NULL)
		return;
	shelf->paths = json_object();
	while ((entry = fts_read(walk)) != NULL) {
		if (entry->fts_info != FTS_F || entry->fts_level == 0 ||
		    !has_suffix(entry->fts_name))
			continue;
		snprintf(path, sizeof(path), "%s", entry->fts_path + strlen(shelf->folder) + 1);
		*strrchr(path, '.') = '\0';
		/* A path need not be UTF-8. */
		json_object_set_new_nocheck(shelf->paths, path,
					    json_string_nocheck(entry->fts_path));
	}
	fts_close(walk);
}

static bool is_shipped(enum weir_shipped_kind kind, const char *name)
{
	struct shelf shelf;

	read_shelf(&shelf, kind);

	const bool found = json_object_get(shelf.paths, name) != NULL;

	json_decref(shelf.paths);
	return found;
}

static int refuse(const struct shelf *shelf, enum weir_shipped_kind kind, const char *given,
		  const char *name, struct weir_error *err)
{
	const enum weir_shipped_kind other =
		kind == WEIR_SHIPPED_LAB ? WEIR_SHIPPED_PROFILE : WEIR_SHIPPED_LAB;
	struct weir_nearest nearest = {.word = name};
	const char *known;
	json_t *path;

	if (shelf->paths == NULL)
		return WEIR_FAIL(err, ENOENT, "%s: no such file, and weir's own %ss are not in %s",
				 given, kinds[kind].noun, shelf->folder);
	if (is_shipped(other, name))
		return WEIR_FAIL(err, ENOENT, "%s is the name of a %s, and a %s belongs here",
				 given, kinds[other].noun, kinds[kind].noun);
	json_object_foreach(shelf->paths, known, path)
		weir_nearest_offer(&nearest, known);
	if (weir_nearest_is_close(&nearest))
		return WEIR_FAIL(err, ENOENT, "%s: no such file or %s; did you mean \"%s\"?", given,
				 kinds[kind].noun, nearest.best);
	return WEIR_FAIL(err, ENOENT, "%s: no such file or %s; see weir list", given,
			 kinds[kind].noun);
}

static int look_up(enum weir_shipped_kind kind, const char *given, char path[PATH_MAX],
		   struct weir_error *err)
{
	const size_t folder_bytes = strlen(kinds[kind].folder);
	const bool has_folder = strncmp(given, kinds[kind].folder, folder_bytes) == 0;
	char name[PATH_MAX];
	struct shelf shelf;
	int status = 0;

	snprintf(name, sizeof(name), "%s", given + (has_folder ? folder_bytes : 0));
	if (has_suffix(name))
		*strrchr(name, '.') = '\0';
	read_shelf(&shelf, kind);

	const char *found = json_string_value(json_object_get(shelf.paths, name));

	if (found != NULL)
		snprintf(path, PATH_MAX, "%s", found);
	else
		status = refuse(&shelf, kind, given, name, err);
	json_decref(shelf.paths);
	return status;
}

/* A broken symbolic link counts as a file, so that the user hears that it is broken. */
static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? !S_ISDIR(status.st_mode) : lstat(path, &status) == 0;
}

int weir_shipped_resolve_one(enum weir_shipped_kind kind, const char **operand, char path[PATH_MAX],
			     bool quiet, struct weir_error *err)
{
	const char *given = *operand;
	struct stat status;

	if (given[0] == '/' || given[0] == '.' || is_file(given))
		return 0;
	if (snprintf(path, PATH_MAX, "%s" SUFFIX, given) >= PATH_MAX || !is_file(path)) {
		/* Of a folder, or a file that is out of reach, the reader has more to say. */
		if (look_up(kind, given, path, err) != 0)
			return stat(given, &status) != 0 && errno == ENOENT ? -ENOENT : 0;
		/* The user may have meant a copy of their own, and be in the wrong folder. */
		if (has_suffix(given) && !quiet) {
			fputs("using ", stderr);
			weir_put_text(path, stderr);
			fputc('\n', stderr);
		}
	}
	*operand = path;
	return 0;
}

int weir_shipped_resolve(struct weir_options *options, const struct weir_command *command,
			 struct weir_found_paths *found, struct weir_error *err)
{
	int status = 0;

	/* A lab is always the first operand, and a profile the second. */
	for (unsigned int i = 0; status == 0 && i < WEIR_SHIPPED_KINDS; i++) {
		if (i < options->operand_count &&
		    strstr(command->operands, kinds[i].operand) != NULL)
			status = weir_shipped_resolve_one(i, &options->operands[i], found->of[i],
							  options->quiet, err);
	}
	return status;
}

int weir_shipped_list(enum weir_shipped_kind kind, FILE *out, struct weir_error *err)
{
	struct shelf shelf;
	const char *name;
	json_t *path;

	read_shelf(&shelf, kind);
	if (shelf.paths == NULL)
		return WEIR_FAIL(err, ENOENT, "weir's own %ss are not in %s", kinds[kind].noun,
				 shelf.folder);
	fprintf(out, "%s in %s:\n", kinds[kind].title, shelf.folder);
	json_object_foreach(shelf.paths, name, path)
		fprintf(out, "  %s\n", name);
	json_decref(shelf.paths);
	return 0;
}
