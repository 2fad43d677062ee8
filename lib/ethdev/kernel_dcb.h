/* SPDX-License-Identifier: BSD-3-Clause */
/* Linux's DCB netlink interface, for a NIC that its kernel driver still manages. */
#pragma once

#include <linux/dcbnl.h>
#include <stddef.h>
#include <stdint.h>

#include "ethdev/netlink.h"
#include "wire/ip.h"

struct weir_kernel_dcb {
	struct ieee_pfc pfc;
	/* By DSCP, the priorities that the application table gives it. All 0 if PCP is trusted. */
	uint8_t dscp_priorities[WEIR_DSCPS];
};

/* These return 0 or a negative errno, which is -EOPNOTSUPP for an interface without DCB. */
int weir_kernel_dcb_get(const char *interface, struct weir_kernel_dcb *dcb);
int weir_kernel_dcb_set_pfc(const char *interface, const struct ieee_pfc *pfc);

/* Writes the request that sets `pfc`, or if that is NULL the one that gets every setting. */
void weir_kernel_dcb_request(union weir_netlink_message *message, const char *interface,
			     const struct ieee_pfc *pfc);
/* Reads the answer to a request that gets, or if `dcb` is NULL to one that sets. */
int weir_kernel_dcb_read(const struct nlmsghdr *answer, struct weir_kernel_dcb *dcb);
