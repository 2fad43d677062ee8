/* SPDX-License-Identifier: BSD-3-Clause */
/* The memfds that a switch sends to its generator: the links' clock, and its description. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memif/session_state.h"
#include "os/system.h"

int weir_session_map_link_clock(struct weir_session *session, int fd, struct weir_error *err)
{
	void *memory =
		mmap(NULL, sizeof(*session->link_clock), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return WEIR_FAIL(err, errno, "cannot map the links' clock: %s", strerror(errno));
	session->link_clock = memory;
	return 0;
}

int weir_session_create_link_clock(struct weir_session *session, struct weir_error *err)
{
	const int fd = session->link_clock_fd = memfd_create("weir-link-clock", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, sizeof(*session->link_clock)) != 0)
		return WEIR_FAIL(err, errno, "cannot make the links' clock: %s", strerror(errno));

	const int rc = weir_session_map_link_clock(session, fd, err);

	if (session->link_clock != NULL)
		session->link_clock->joined_ps = WEIR_NEVER;
	return rc;
}

struct weir_link_clock *weir_session_link_clock(const struct weir_session *session)
{
	return session->link_clock;
}

int weir_session_describe_switch(struct weir_session *session, const json_t *description,
				 struct weir_error *err)
{
	int fd = memfd_create("weir-switch-lab", MFD_CLOEXEC);

	if (fd < 0 || json_dumpfd(description, fd, JSON_COMPACT) != 0) {
		const int rc = WEIR_FAIL_ERRNO(err, "cannot describe the switch to its generators");

		weir_session_close_fd(&fd);
		return rc;
	}
	weir_session_close_fd(&session->description_fd);
	session->description_fd = fd;
	for (unsigned int i = 0; i < session->peer_count; i++) {
		if (session->peers[i].fd >= 0)
			weir_session_notify(session, session->peers[i].fd, WEIR_SESSION_MSG_CHANGED,
					    &(struct weir_link_sockets){{fd}, 1});
	}
	return 0;
}

/* It maps the file and does not read it, since all processes share the descriptor's offset. */
void weir_session_read_description(struct weir_session *session, int fd)
{
	json_t *before = session->switch_description;
	const json_int_t changes =
		before != NULL ? json_integer_value(json_object_get(before, "changes")) + 1 : 0;
	struct stat file;
	char *text = fstat(fd, &file) == 0 ? mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
					   : MAP_FAILED;

	if (text == MAP_FAILED)
		return;
	session->switch_description = json_loadb(text, file.st_size, 0, NULL);
	json_object_set_new(session->switch_description, "changes", json_integer(changes));
	munmap(text, file.st_size);
	json_decref(before);
}

json_t *weir_session_switch_description(const struct weir_session *session)
{
	return session->switch_description;
}
