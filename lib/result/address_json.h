/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses as JSON strings. */
#pragma once

#include <jansson.h>

#include "wire/address.h"

static inline json_t *weir_mac_json(uint64_t mac)
{
	char text[WEIR_MAC_TEXT_BYTES];

	return json_string(weir_mac_format(mac, text));
}

/* Null for no address. */
static inline json_t *weir_ip_json(struct weir_ip ip)
{
	char text[WEIR_IP_TEXT_BYTES];

	return ip.version != 0 ? json_string(weir_ip_format(&ip, text)) : json_null();
}
