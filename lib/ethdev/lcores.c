/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/lcores.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ethdev/eal.h"

struct cpu_list {
	unsigned int cpus[WEIR_MAX_WORKERS];
	int count;
};

static bool read_cpu(const char **text, unsigned int *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;

	unsigned long value = strtoul(*text, &end, 10);

	*text = end;
	*cpu = (unsigned int)value;
	return value < CPU_SETSIZE;
}

static bool read_range(const char **text, unsigned int *first, unsigned int *last)
{
	if (!read_cpu(text, first))
		return false;
	*last = *first;
	if (**text == '-') {
		(*text)++;
		if (!read_cpu(text, last))
			return false;
	}
	return *first <= *last && (**text == ',' || **text == '\0');
}

static int add_cpu(struct cpu_list *list, unsigned int cpu, struct weir_error *err)
{
	for (int i = 0; i < list->count; i++)
		if (list->cpus[i] == cpu)
			return WEIR_FAIL(err, EINVAL, "--lcores names CPU %u twice", cpu);
	if (list->count == WEIR_MAX_WORKERS)
		return WEIR_FAIL(err, EINVAL, "--lcores names more than %d CPUs", WEIR_MAX_WORKERS);
	list->cpus[list->count++] = cpu;
	return 0;
}

static int parse(struct cpu_list *list, const char *text, struct weir_error *err)
{
	const char *next = text;

	list->count = 0;
	if (text == NULL)
		return 0;
	do {
		unsigned int first;
		unsigned int last;

		if (!read_range(&next, &first, &last))
			return WEIR_FAIL(
				err, EINVAL,
				"--lcores takes a list of CPUs such as \"2,4-5\", not \"%s\"",
				text);
		for (unsigned int cpu = first; cpu <= last; cpu++) {
			int ret = add_cpu(list, cpu, err);

			if (ret < 0)
				return ret;
		}
	} while (*next++ == ',');
	return 0;
}

int weir_eal_count_workers(const char *lcores, struct weir_error *err)
{
	struct cpu_list list;
	int ret = parse(&list, lcores, err);

	if (ret < 0)
		return ret;
	return lcores == NULL ? 1 : list.count;
}

/* As "0-3,6". */
static void format_set(char *text, size_t size, const cpu_set_t *set)
{
	size_t used = 0;

	text[0] = '\0';
	for (unsigned int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		const unsigned int first = cpu;

		if (!CPU_ISSET(cpu, set))
			continue;
		while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, set))
			cpu++;
		used += snprintf(text + used, size - used, "%s%u", used > 0 ? "," : "", first);
		if (cpu > first)
			used += snprintf(text + used, size - used, "-%u", cpu);
	}
}

int weir_lcores_map(char **map, const char *list, const cpu_set_t *allowed, struct weir_error *err)
{
	char anywhere[CPU_SETSIZE * sizeof("1023,")];
	struct cpu_list pinned;
	size_t size;
	int ret = parse(&pinned, list, err);

	if (ret < 0)
		return ret;
	format_set(anywhere, sizeof(anywhere), allowed);
	for (int i = 0; i < pinned.count; i++)
		if (!CPU_ISSET(pinned.cpus[i], allowed))
			return WEIR_FAIL(err, EINVAL,
					 "--lcores names CPU %u, but this process may use only %s; "
					 "to use an isolated CPU, start weir under taskset",
					 pinned.cpus[i], anywhere);

	FILE *text = open_memstream(map, &size);

	if (text == NULL)
		return WEIR_NO_MEMORY(err);
	fprintf(text, "0@(%s)", anywhere);
	if (pinned.count == 0)
		fprintf(text, ",1@(%s)", anywhere);
	for (int i = 0; i < pinned.count; i++)
		fprintf(text, ",%d@%u", i + 1, pinned.cpus[i]);
	return fclose(text) == 0 ? 0 : WEIR_NO_MEMORY(err);
}

int weir_lcores_part(char **part, const char *list, unsigned int place, unsigned int count,
		     struct weir_error *err)
{
	char text[WEIR_MAX_WORKERS * sizeof("1023,")] = "";
	struct cpu_list all;
	size_t used = 0;
	int ret = parse(&all, list, err);

	if (ret < 0)
		return ret;
	if ((unsigned int)all.count < count)
		return WEIR_FAIL(
			err, EINVAL,
			"--lcores %s names fewer CPUs than the %u processes on this machine", list,
			count);
	for (int i = 0; i < all.count; i++)
		if (i * count / all.count == place)
			used += snprintf(text + used, sizeof(text) - used, "%s%u",
					 used > 0 ? "," : "", all.cpus[i]);
	*part = strdup(text);
	return *part != NULL ? 0 : WEIR_NO_MEMORY(err);
}

cpu_set_t weir_cpus_part(const cpu_set_t *cpus, unsigned int place, unsigned int count)
{
	const unsigned int total = (unsigned int)CPU_COUNT(cpus);
	cpu_set_t part = *cpus;

	for (unsigned int cpu = 0, i = 0; total >= count && i < total; cpu++)
		if (CPU_ISSET(cpu, cpus) && i++ * count / total != place)
			CPU_CLR(cpu, &part);
	return part;
}
