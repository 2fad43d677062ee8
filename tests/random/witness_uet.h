/* SPDX-License-Identifier: BSD-3-Clause */
/* The witness's books of UET's packet delivery contexts. Each call ignores other UDP packets. */
#pragma once

#include "host/state.h"
#include "witness.h"

void witness_uet_sent(struct testimony *testimony, const struct weir_host *host, const uint8_t *ip,
		      const struct weir_headers *headers);
/* Only for a packet that is as its sender made it. */
void witness_uet_arrived(struct testimony *testimony, const struct weir_host *host,
			 const uint8_t *ip, const struct weir_headers *headers);
void witness_uet_forget(void);

static inline bool is_uet(const uint8_t *ip, const struct weir_headers *headers)
{
	return WEIR_GET(ip - headers->l3_at + headers->l4_at, udp, dst_port) == WEIR_UET_UDP_PORT;
}
