/* SPDX-License-Identifier: BSD-3-Clause */
/* The files in memory that a switch hands to its generator: the links' clock, and its description.
 */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memif/session_state.h"
#include "os/system.h"

int weir_meeting_map_link_clock(struct weir_meeting *meeting, int fd, struct weir_error *err)
{
	void *memory =
		mmap(NULL, sizeof(*meeting->link_clock), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return WEIR_FAIL(err, errno, "cannot map the links' clock: %s", strerror(errno));
	meeting->link_clock = memory;
	return 0;
}

int weir_meeting_create_link_clock(struct weir_meeting *meeting, struct weir_error *err)
{
	const int fd = meeting->link_clock_fd = memfd_create("weir-link-clock", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, sizeof(*meeting->link_clock)) != 0)
		return WEIR_FAIL(err, errno, "cannot make the links' clock: %s", strerror(errno));

	const int rc = weir_meeting_map_link_clock(meeting, fd, err);

	if (meeting->link_clock != NULL)
		meeting->link_clock->joined_ps = WEIR_NEVER;
	return rc;
}

struct weir_link_clock *weir_meeting_link_clock(const struct weir_meeting *meeting)
{
	return meeting->link_clock;
}

int weir_meeting_describe_switch(struct weir_meeting *meeting, const json_t *description,
				 struct weir_error *err)
{
	int fd = memfd_create("weir-switch-lab", MFD_CLOEXEC);

	if (fd < 0 || json_dumpfd(description, fd, JSON_COMPACT) != 0) {
		const int rc = WEIR_FAIL_ERRNO(err, "cannot describe the switch to its generators");

		weir_meeting_hang_up(&fd);
		return rc;
	}
	weir_meeting_hang_up(&meeting->description_fd);
	meeting->description_fd = fd;
	for (unsigned int i = 0; i < meeting->party_count; i++) {
		if (meeting->parties[i].fd >= 0)
			weir_meeting_say(meeting, meeting->parties[i].fd, WEIR_WORD_CHANGED,
					 &(struct weir_link_sockets){{fd}, 1});
	}
	return 0;
}

/* The file is mapped, because its offset is shared with every process that has it. */
void weir_meeting_read_description(struct weir_meeting *meeting, int fd)
{
	json_t *before = meeting->switch_description;
	const json_int_t changes =
		before != NULL ? json_integer_value(json_object_get(before, "changes")) + 1 : 0;
	struct stat file;
	char *text = fstat(fd, &file) == 0 ? mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
					   : MAP_FAILED;

	if (text == MAP_FAILED)
		return;
	meeting->switch_description = json_loadb(text, file.st_size, 0, NULL);
	json_object_set_new(meeting->switch_description, "changes", json_integer(changes));
	munmap(text, file.st_size);
	json_decref(before);
}

json_t *weir_meeting_switch_description(const struct weir_meeting *meeting)
{
	return meeting->switch_description;
}
