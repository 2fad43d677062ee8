/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned __int128 to_number(const struct weir_ip *ip)
{
	if (ip->version == 4)
		return weir_get32(ip->bytes);
	return (unsigned __int128)weir_get64(ip->bytes) << 64 | weir_get64(ip->bytes + 8);
}

struct weir_ip weir_ip_read(const uint8_t *at, unsigned int version)
{
	struct weir_ip ip = {.version = version};

	memcpy(ip.bytes, at, weir_ip_bytes(&ip));
	return ip;
}

struct weir_ip weir_ip_link_local(uint64_t mac)
{
	const uint64_t universal_bit = UINT64_C(2) << 56;
	struct weir_ip ip = {.version = 6, .bytes = {0xfe, 0x80}};

	weir_put64(ip.bytes + 8,
		   (mac >> 24 << 40 | UINT64_C(0xfffe) << 24 | (mac & 0xffffff)) ^ universal_bit);
	return ip;
}

struct weir_ip weir_ip_add(const struct weir_ip *ip, uint32_t count)
{
	unsigned __int128 number = to_number(ip) + count;
	struct weir_ip sum = {.version = ip->version};

	if (ip->version == 4) {
		weir_put32(sum.bytes, (uint32_t)number);
	} else {
		weir_put64(sum.bytes, (uint64_t)(number >> 64));
		weir_put64(sum.bytes + 8, (uint64_t)number);
	}
	return sum;
}

int64_t weir_ip_offset(const struct weir_ip *base, const struct weir_ip *ip)
{
	unsigned __int128 offset = to_number(ip) - to_number(base);

	return ip->version == base->version && offset <= UINT32_MAX ? (int64_t)offset : -1;
}

bool weir_ip_same_subnet(const struct weir_ip *a, const struct weir_ip *b, unsigned int prefix_bits)
{
	if (a->version != b->version)
		return false;
	return prefix_bits == 0 ||
	       (to_number(a) ^ to_number(b)) >> (8 * weir_ip_bytes(a) - prefix_bits) == 0;
}

bool weir_ip_parse(const char *text, struct weir_ip *ip)
{
	*ip = (struct weir_ip){.version = strchr(text, ':') != NULL ? 6 : 4};
	return inet_pton(ip->version == 4 ? AF_INET : AF_INET6, text, ip->bytes) == 1;
}

const char *weir_ip_format(const struct weir_ip *ip, char text[WEIR_IP_TEXT_BYTES])
{
	inet_ntop(ip->version == 4 ? AF_INET : AF_INET6, ip->bytes, text, WEIR_IP_TEXT_BYTES);
	return text;
}

bool weir_mac_parse(const char *text, uint64_t *mac)
{
	*mac = 0;
	for (int i = 0; i < 6; i++, text += 3) {
		if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
			return false;
		if (i < 5 ? text[2] != ':' && text[2] != '-' : text[2] != '\0')
			return false;
		*mac = *mac << 8 | strtoul(text, NULL, 16);
	}
	return true;
}

const char *weir_mac_format(uint64_t mac, char text[WEIR_MAC_TEXT_BYTES])
{
	uint8_t b[6];

	weir_put_mac(b, mac);
	snprintf(text, WEIR_MAC_TEXT_BYTES, "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3],
		 b[4], b[5]);
	return text;
}
