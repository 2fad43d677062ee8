/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK's pcap driver, for replaying and writing files. */
#include <pcap/pcap.h>
#include <rte_kvargs.h>

#include "ethdev/driver.h"
#include "wire/ether.h"

/* With infinite_rx the driver keeps the whole file in mbufs, one a frame. */
static int make_room_for(struct weir_device_plan *plan, pcap_t *file, const char *path,
			 struct weir_error *err)
{
	struct pcap_pkthdr *header;
	const u_char *frame;
	uint32_t frames = 0;
	int ret;

	while ((ret = pcap_next_ex(file, &header, &frame)) == 1) {
		if (header->caplen > WEIR_MAX_FRAME_BYTES)
			return WEIR_FAIL(err, EMSGSIZE,
					 "%s holds a frame of %u bytes; the limit is %d", path,
					 header->caplen, WEIR_MAX_FRAME_BYTES);
		plan->room_bytes = RTE_MAX(plan->room_bytes, header->caplen);
		frames++;
	}
	if (ret == PCAP_ERROR)
		return WEIR_FAIL(err, EINVAL, "cannot read %s: %s", path, pcap_geterr(file));
	/* On an empty file the driver would leak a burst of mbufs at each poll. */
	if (frames == 0)
		return WEIR_FAIL(err, EINVAL, "%s holds no frame to repeat", path);
	plan->mbufs = RTE_MAX(plan->mbufs, frames);
	return 0;
}

static int plan_replay(struct weir_device_plan *plan, const char *path, struct weir_error *err)
{
	char cause[PCAP_ERRBUF_SIZE];
	pcap_t *file = pcap_open_offline(path, cause);
	int ret = 0;

	if (file == NULL)
		return WEIR_FAIL(err, EINVAL, "cannot read rx_pcap: %s", cause);
	if (pcap_datalink(file) != DLT_EN10MB)
		ret = WEIR_FAIL(err, EINVAL, "%s does not hold Ethernet frames", path);
	else if (weir_device_name_number(&plan->name, "infinite_rx", 0) > 0)
		ret = make_room_for(plan, file, path, err);
	pcap_close(file);
	return ret;
}

/* Each rx_pcap is one receive queue. */
static int plan_replays(struct weir_device_plan *plan, struct weir_error *err)
{
	struct rte_kvargs *list = rte_kvargs_parse(plan->name.arguments, NULL);
	int ret = 0;

	for (unsigned int i = 0; ret == 0 && list != NULL && i < list->count; i++) {
		if (strcmp(list->pairs[i].key, "rx_pcap") == 0)
			ret = plan_replay(plan, list->pairs[i].value ?: "", err);
	}
	rte_kvargs_free(list);
	return ret;
}

static int plan_pcap(struct weir_device_plan *plan, struct weir_error *err)
{
	char value[PATH_MAX];

	plan->rx_slots = 0;
	plan->mbufs = 0;
	if (weir_device_name_get(&plan->name, "iface", value, sizeof(value)) ||
	    weir_device_name_get(&plan->name, "rx_iface", value, sizeof(value)))
		return WEIR_FAIL(
			err, EINVAL,
			"pcap would receive the frames that it sends; write \"iface:%s\" as "
			"the device, or use rx_iface_in with tx_iface",
			value);
	/* libpcap's ring is 2 MiB, in slots that fit the largest frame. */
	if (weir_device_name_get(&plan->name, "rx_iface_in", value, sizeof(value)))
		plan->rx_slots = (2U << 20) / plan->max_frame_bytes;
	return plan_replays(plan, err);
}

const struct weir_driver weir_driver_pcap = {
	.prefix = "net_pcap",
	.has_queues = true,
	.copies = true,
	.ignores_mtu = true,
	.advice = "pcap takes rx_pcap=FILE, infinite_rx=1 and tx_pcap=FILE",
	.plan = plan_pcap,
};
