/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/netns.h"

#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <unistd.h>

#include "base/assert.h"
#include "os/system.h"

#define OWN_NAMESPACE "/proc/thread-self/ns/net"

/* A new namespace inherits some of these from the machine's first. */
static int clear_settings(struct weir_error *err)
{
	static const char *const paths[] = {
		"/proc/sys/net/ipv4/ip_forward",
		"/proc/sys/net/ipv6/conf/all/forwarding",
		"/proc/sys/net/ipv6/conf/default/disable_ipv6",
		"/proc/sys/net/ipv6/conf/default/accept_ra",
		"/proc/sys/net/ipv6/conf/default/accept_dad",
		"/proc/sys/net/ipv6/conf/default/addr_gen_mode", /* 0 is EUI-64, as weir has it */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		const int fd = open(paths[i], O_WRONLY | O_CLOEXEC);
		const int rc = fd < 0 || write(fd, "0", 1) < 0
				       ? WEIR_FAIL_ERRNO(err, "cannot write %s", paths[i])
				       : 0;

		if (fd >= 0)
			close(fd);
		if (rc != 0)
			return rc;
	}
	return 0;
}

static int set_up_inside(weir_netns_fn *set_up, void *context, struct weir_error *err)
{
	const int fd = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return WEIR_FAIL_ERRNO(err, "cannot open " OWN_NAMESPACE);

	const int rc = clear_settings(err) ?: set_up(context, err);

	if (rc != 0)
		close(fd);
	return rc ?: fd;
}

int weir_netns_create(weir_netns_fn *set_up, void *context, struct weir_error *err)
{
	const int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	int rc;

	if (home < 0)
		return WEIR_FAIL_ERRNO(err, "cannot open " OWN_NAMESPACE);
	/* Entering the present namespace shows that the thread will be let back into it. */
	if (setns(home, CLONE_NEWNET) != 0 || unshare(CLONE_NEWNET) != 0) {
		rc = WEIR_FAIL_ERRNO(err, "cannot make a network namespace");
	} else {
		rc = set_up_inside(set_up, context, err);

		const bool is_home = setns(home, CLONE_NEWNET) == 0;

		WEIR_ASSERT(is_home);
	}
	close(home);
	return rc;
}
