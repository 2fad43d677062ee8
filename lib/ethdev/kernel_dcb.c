/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/kernel_dcb.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ANSWER_BYTES 16384
#define ATTRIBUTES_AT NLMSG_SPACE(sizeof(struct dcbmsg))

/* Some bytes of a message. `at` is NULL for an attribute that is not there. */
struct span {
	const uint8_t *at;
	size_t bytes;
};

/* Without `value` it begins a nest of that size. Returns where the next attribute goes. */
static uint8_t *put(uint8_t *at, uint16_t type, const void *value, size_t bytes)
{
	const struct nlattr header = {.nla_len = (uint16_t)(NLA_HDRLEN + bytes), .nla_type = type};

	memcpy(at, &header, sizeof(header));
	if (value == NULL)
		return at + NLA_HDRLEN;
	memcpy(at + NLA_HDRLEN, value, bytes);
	return at + NLA_ALIGN(header.nla_len);
}

size_t weir_kernel_dcb_request(uint8_t request[WEIR_DCB_REQUEST_BYTES], const char *interface,
			       const struct ieee_pfc *pfc)
{
	const struct dcbmsg command = {.cmd = pfc != NULL ? DCB_CMD_IEEE_SET : DCB_CMD_IEEE_GET};
	char name[IF_NAMESIZE] = "";

	memcpy(name, interface, strnlen(interface, sizeof(name) - 1));
	memset(request, 0, WEIR_DCB_REQUEST_BYTES);

	uint8_t *end = put(request + ATTRIBUTES_AT, DCB_ATTR_IFNAME, name, strlen(name) + 1);

	if (pfc != NULL) {
		end = put(end, DCB_ATTR_IEEE | NLA_F_NESTED, NULL, NLA_HDRLEN + sizeof(*pfc));
		end = put(end, DCB_ATTR_IEEE_PFC, pfc, sizeof(*pfc));
	}

	const struct nlmsghdr header = {
		.nlmsg_len = (uint32_t)(end - request),
		.nlmsg_type = pfc != NULL ? RTM_SETDCB : RTM_GETDCB,
		.nlmsg_flags = NLM_F_REQUEST,
	};

	memcpy(request, &header, sizeof(header));
	memcpy(request + NLMSG_HDRLEN, &command, sizeof(command));
	return header.nlmsg_len;
}

/* The value of the next attribute of that type in `list`, which then holds what follows it. */
static struct span next(struct span *list, uint16_t type)
{
	struct nlattr header;

	while (list->bytes >= sizeof(header)) {
		const uint8_t *at = list->at;

		memcpy(&header, at, sizeof(header));
		if (header.nla_len < sizeof(header) || header.nla_len > list->bytes)
			break;

		const size_t padded = NLA_ALIGN(header.nla_len);
		const size_t step = padded < list->bytes ? padded : list->bytes;

		*list = (struct span){at + step, list->bytes - step};
		if ((header.nla_type & NLA_TYPE_MASK) == type)
			return (struct span){at + sizeof(header), header.nla_len - sizeof(header)};
	}
	return (struct span){0};
}

static struct span find(struct span list, uint16_t type)
{
	return next(&list, type);
}

static bool copy(void *to, size_t bytes, struct span from)
{
	if (from.at == NULL || from.bytes < bytes)
		return false;
	memcpy(to, from.at, bytes);
	return true;
}

static int read_settings(struct span settings, struct weir_kernel_dcb *dcb)
{
	struct span table = find(settings, DCB_ATTR_IEEE_APP_TABLE);
	struct dcb_app app;

	*dcb = (struct weir_kernel_dcb){0};
	while (copy(&app, sizeof(app), next(&table, DCB_ATTR_IEEE_APP))) {
		if (app.selector == IEEE_8021QAZ_APP_SEL_DSCP && app.protocol < WEIR_DSCPS &&
		    app.priority < IEEE_8021QAZ_MAX_TCS)
			dcb->dscp_priorities[app.protocol] |= 1U << app.priority;
	}
	return copy(&dcb->pfc, sizeof(dcb->pfc), find(settings, DCB_ATTR_IEEE_PFC)) ? 0
										    : -EOPNOTSUPP;
}

int weir_kernel_dcb_read(const uint8_t *answer, size_t bytes, struct weir_kernel_dcb *dcb)
{
	struct nlmsghdr header;
	int32_t error;
	int8_t status;

	if (!copy(&header, sizeof(header), (struct span){answer, bytes}) ||
	    header.nlmsg_len > bytes || header.nlmsg_len < ATTRIBUTES_AT)
		return -EBADMSG;
	if (header.nlmsg_type == NLMSG_ERROR) {
		memcpy(&error, answer + NLMSG_HDRLEN, sizeof(error));
		return error < 0 ? error : -EBADMSG;
	}

	const struct span ieee =
		find((struct span){answer + ATTRIBUTES_AT, header.nlmsg_len - ATTRIBUTES_AT},
		     DCB_ATTR_IEEE);

	if (dcb != NULL)
		return read_settings(ieee, dcb);
	/* The driver's own errno comes back as one byte, in an answer that is no error. */
	if (!copy(&status, sizeof(status), ieee))
		return -EBADMSG;
	return status <= 0 ? status : -EIO;
}

/* The kernel has answered by the time that send() returns. */
static int ask(const char *interface, const struct ieee_pfc *pfc, struct weir_kernel_dcb *dcb)
{
	uint8_t request[WEIR_DCB_REQUEST_BYTES], answer[ANSWER_BYTES];
	const size_t request_bytes = weir_kernel_dcb_request(request, interface, pfc);
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return -errno;

	const ssize_t bytes = send(fd, request, request_bytes, 0) < 0
				      ? -1
				      : recv(fd, answer, sizeof(answer), MSG_DONTWAIT);
	const int ret = bytes < 0 ? -errno : weir_kernel_dcb_read(answer, (size_t)bytes, dcb);

	close(fd);
	return ret;
}

int weir_kernel_dcb_get(const char *interface, struct weir_kernel_dcb *dcb)
{
	return ask(interface, NULL, dcb);
}

int weir_kernel_dcb_set_pfc(const char *interface, const struct ieee_pfc *pfc)
{
	return ask(interface, pfc, NULL);
}
