/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/service.h"

#include <ctype.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

bool weir_service_parse(const char *text, uint16_t default_port, struct weir_service *service)
{
	const bool bracketed = text[0] == '[';
	const bool has_one_colon = strchr(text, ':') == strrchr(text, ':');
	const char *host = text + bracketed;
	const size_t length = strcspn(host, bracketed ? "]" : has_one_colon ? ":" : "");

	*service = (struct weir_service){.port = default_port};
	if (length == 0 || length >= sizeof(service->host) || (bracketed && host[length] != ']'))
		return false;
	for (size_t i = 0; i < length; i++) {
		if (!isalnum((unsigned char)host[i]) && strchr(".:-_%", host[i]) == NULL)
			return false;
		service->host[i] = host[i];
	}

	const char *rest = host + length + bracketed;
	guint64 port;

	if (rest[0] != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 0, UINT16_MAX, &port, NULL))
		return rest[0] == '\0';
	service->port = (uint16_t)port;
	return true;
}

const char *weir_service_format(const struct weir_service *service,
				char text[WEIR_SERVICE_TEXT_BYTES])
{
	snprintf(text, WEIR_SERVICE_TEXT_BYTES,
		 strchr(service->host, ':') != NULL ? "[%s]:%u" : "%s:%u", service->host,
		 service->port);
	return text;
}
