/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/memory.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/macros.h"
#include "os/system.h"

#define MIB (UINT64_C(1) << 20)
#define HUGE_PAGES "/sys/kernel/mm/hugepages/hugepages-"

/* Where cgroup v1 or v2 keeps its figures. The page cache is reclaimable, so counts as free. */
struct cgroup_version {
	const char *marker; /* what precedes the group's path in /proc/self/cgroup */
	const char *mount;
	const char *limit_file;
	const char *used_keys[2];
};

static const struct cgroup_version cgroup_versions[] = {
	{"0::", "/sys/fs/cgroup", "memory.max", {"anon ", "shmem "}},
	{":memory:",
	 "/sys/fs/cgroup/memory",
	 "memory.limit_in_bytes",
	 {"total_rss ", "total_shmem "}},
};

static uint64_t group_room_bytes(const struct cgroup_version *version, const char *group)
{
	uint64_t room = UINT64_MAX;

	weir_system_read_number(&room, "", "%s%s/%s", version->mount, group, version->limit_file);
	for (size_t i = 0; i < WEIR_DIM(version->used_keys); i++) {
		uint64_t used = 0;

		weir_system_read_number(&used, version->used_keys[i], "%s%s/memory.stat",
					version->mount, group);
		room -= MIN(used, room);
	}
	return room;
}

/* The least room in the group that `line` names and in those above it. */
static uint64_t hierarchy_room_bytes(const struct cgroup_version *version, char *line)
{
	char *group = strstr(line, version->marker);
	uint64_t least = UINT64_MAX;

	if (group == NULL)
		return least;
	group += strlen(version->marker);
	for (char *end = group + strcspn(group, "\n"); end != NULL; end = strrchr(group, '/')) {
		*end = '\0';

		uint64_t room = group_room_bytes(version, group);

		least = MIN(least, room);
	}
	return least;
}

static uint64_t cgroups_room_bytes(void)
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	uint64_t least = UINT64_MAX;
	char line[PATH_MAX];

	if (file == NULL)
		return least;
	while (fgets(line, sizeof(line), file) != NULL) {
		for (size_t i = 0; i < WEIR_DIM(cgroup_versions); i++) {
			uint64_t room = hierarchy_room_bytes(&cgroup_versions[i], line);

			least = MIN(least, room);
		}
	}
	fclose(file);
	return least;
}

/* `used_key` is what /proc/self/status calls the memory that counts against the limit. */
static uint64_t rlimit_room_bytes(int resource, const char *used_key)
{
	struct rlimit limit;
	uint64_t used_kib = 0;

	if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	weir_system_read_number(&used_kib, used_key, "/proc/self/status");
	return limit.rlim_cur - MIN(used_kib * 1024, limit.rlim_cur);
}

static uint64_t machine_room_bytes(void)
{
	uint64_t available_kib;

	return weir_system_read_number(&available_kib, "MemAvailable:", "/proc/meminfo")
		       ? available_kib * 1024
		       : UINT64_MAX;
}

int weir_memory_check(uint64_t bytes, struct weir_error *err)
{
	const struct room {
		const char *limit;
		uint64_t bytes;
	} rooms[] = {
		{"its control group allows", cgroups_room_bytes()},
		{"this machine has", machine_room_bytes()},
		{"ulimit -v allows", rlimit_room_bytes(RLIMIT_AS, "VmSize:")},
		{"ulimit -d allows", rlimit_room_bytes(RLIMIT_DATA, "VmData:")},
	};
	const struct room *least = rooms;

	for (size_t i = 1; i < WEIR_DIM(rooms); i++) {
		if (rooms[i].bytes < least->bytes)
			least = &rooms[i];
	}
	if (bytes <= least->bytes)
		return 0;
	return WEIR_FAIL(err, ENOMEM,
			 "the run needs %" PRIu64 " MiB of memory and %s only %" PRIu64
			 " MiB more; use smaller buffers, or fewer ports or QPs",
			 WEIR_DIV_CEIL(bytes, MIB), least->limit, least->bytes / MIB);
}

static uint64_t free_huge_bytes(void)
{
	uint64_t bytes = 0;
	glob_t sizes;

	if (glob(HUGE_PAGES "*kB", 0, NULL, &sizes) != 0)
		return 0;
	for (size_t i = 0; i < sizes.gl_pathc; i++) {
		const char *folder = sizes.gl_pathv[i];
		uint64_t pages = 0;

		weir_system_read_number(&pages, "", "%s/free_hugepages", folder);
		bytes += pages * strtoull(folder + strlen(HUGE_PAGES), NULL, 10) * 1024;
	}
	globfree(&sizes);
	return bytes;
}

int weir_memory_check_huge(uint64_t bytes, struct weir_error *err)
{
	const uint64_t room = free_huge_bytes();

	if (bytes <= room)
		return 0;
	return WEIR_FAIL(
		err, ENOMEM,
		"the run needs %" PRIu64 " MiB of huge pages and %" PRIu64
		" MiB are free; reserve them with: sudo weir-setup-nic --huge-pages %" PRIu64
		"G" WEIR_SETUP_NIC_NOTE,
		WEIR_DIV_CEIL(bytes, MIB), room / MIB, WEIR_DIV_CEIL(bytes, 1024 * MIB));
}

void weir_map_large_tables(void)
{
	const int threshold_bytes = 128 << 10;

	mallopt(M_MMAP_THRESHOLD, threshold_bytes);
}

/* The whole pages in the middle go back to the kernel, which gives zeros in their place. */
void weir_clear_sparse(void *memory, size_t bytes)
{
	const size_t page_bytes = (size_t)getpagesize();
	const size_t head = MIN(-(uintptr_t)memory % page_bytes, bytes);
	size_t middle = (bytes - head) / page_bytes * page_bytes;

	if (middle > 0 && madvise((char *)memory + head, middle, MADV_DONTNEED) != 0)
		middle = 0;
	memset(memory, 0, head);
	memset((char *)memory + head + middle, 0, bytes - head - middle);
}

void *weir_alloc_sparse_lines(size_t count, size_t bytes)
{
	const size_t total = RTE_CACHE_LINE_ROUNDUP(MAX(count * bytes, 1));
	void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, total);

	if (memory != NULL)
		weir_clear_sparse(memory, total);
	return memory;
}
