/* SPDX-License-Identifier: BSD-3-Clause */
/* One request to Linux's routing netlink, and its answer, on libmnl. */
#pragma once

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

/* Room for a request or an answer. Start a request from zeros: libmnl leaves padding as it is. */
union weir_netlink_message {
	struct nlmsghdr header;
	char bytes[16384];
};

/* Returns 0 and a whole answer, or a negative errno, which may be the kernel's refusal. */
int weir_netlink_ask(const struct nlmsghdr *request, union weir_netlink_message *answer);

/* Finds an attribute after the family's header of `header_bytes`. NULL if there is none. */
const struct nlattr *weir_netlink_find(const struct nlmsghdr *message, size_t header_bytes,
				       uint16_t type);
