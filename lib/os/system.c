/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/system.h"

#include <dirent.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool weir_system_read_number(uint64_t *number, const char *key, const char *path_format, ...)
{
	const size_t key_length = strlen(key);
	char path[PATH_MAX];
	char line[256];
	bool found = false;
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	FILE *file = fopen(path, "re");

	if (file == NULL)
		return false;
	while (!found && fgets(line, sizeof(line), file) != NULL) {
		char *end;

		if (strncmp(line, key, key_length) != 0)
			continue;
		uint64_t value = strtoull(line + key_length, &end, 0);

		found = end != line + key_length;
		if (found)
			*number = value;
	}
	fclose(file);
	return found;
}

void weir_system_path_from_program(char path[PATH_MAX], const char *name)
{
	char program[PATH_MAX] = "";
	int length = PATH_MAX;

	if (name[0] == '/')
		length = snprintf(path, PATH_MAX, "%s", name);
	else if (readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
		length = snprintf(path, PATH_MAX, "%s/%s", dirname(program), name);
	if (length >= PATH_MAX)
		path[0] = '\0';
}

unsigned int weir_system_find_sockets(bool (*matches)(int fd, const void *context),
				      const void *context, int *fds, unsigned int max)
{
	DIR *folder = opendir("/proc/self/fd");
	const struct dirent *entry;
	unsigned int count = 0;

	if (folder == NULL)
		return 0;
	while (count < max && (entry = readdir(folder)) != NULL) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && matches(fd, context))
			fds[count++] = fd;
	}
	closedir(folder);
	return count;
}

void weir_system_close_all(const int *fds, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		close(fds[i]);
}
