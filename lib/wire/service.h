/* SPDX-License-Identifier: BSD-3-Clause */
/* A TCP server's host and port, to and from text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WEIR_HOST_NAME_BYTES 256
#define WEIR_SERVICE_TEXT_BYTES (WEIR_HOST_NAME_BYTES + sizeof("[]:65535"))

struct weir_service {
	char host[WEIR_HOST_NAME_BYTES]; /* a name or an address */
	uint16_t port;
};

/* Reads HOST, HOST:PORT, an IPv6 address, or [ADDRESS]:PORT. Returns false for anything else. */
bool weir_service_parse(const char *text, uint16_t default_port, struct weir_service *service);
const char *weir_service_format(const struct weir_service *service,
				char text[WEIR_SERVICE_TEXT_BYTES]);
