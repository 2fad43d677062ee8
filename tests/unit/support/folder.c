/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int folder_enter(void **state)
{
	*state = strdup("/tmp/weir-test-XXXXXX");
	return mkdtemp(*state) != NULL ? chdir(*state) : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *position)
{
	return remove(path);
}

int folder_leave(void **state)
{
	int ret = chdir("/") == 0 ? nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;

	free(*state);
	return ret;
}

void write_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

void assert_says(const struct weir_error *err, const char *text)
{
	if (strstr(err->text, text) == NULL)
		fail_msg("\"%s\" does not say \"%s\"", err->text, text);
}
