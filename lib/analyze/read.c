/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a capture with libpcap. */
#include "analyze/analyze.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <sys/param.h>

#include "analyze/analysis.h"

#define NS_PER_S (WEIR_S / WEIR_NS)
#define GZIP_FIRST_BYTE 0x1f
#define GZIP_SECOND_BYTE 0x8b

/* libpcap's own message for these would name neither cause. */
static int check_start(FILE *file, struct weir_error *err)
{
	int first = getc(file);

	if (ferror(file))
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	if (first == EOF)
		return WEIR_FAIL(err, EINVAL, "it is empty");
	if (first == GZIP_FIRST_BYTE && getc(file) == GZIP_SECOND_BYTE)
		return WEIR_FAIL(err, EINVAL, "it is compressed; try zcat FILE | weir analyze -");
	if (first == GZIP_FIRST_BYTE)
		return WEIR_FAIL(err, EINVAL, "it is not a pcap or pcapng capture");
	ungetc(first, file);
	return 0;
}

/* On success the capture owns the file. */
static int open_capture(FILE *file, pcap_t **pcap, struct weir_error *err)
{
	char why[PCAP_ERRBUF_SIZE];
	int status = check_start(file, err);

	if (status < 0)
		return status;
	*pcap = pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, why);
	if (*pcap == NULL)
		return WEIR_FAIL(err, EINVAL, "it is not a readable pcap or pcapng capture (%s)",
				 why);
	return 0;
}

static uint64_t time_ns_of(const struct pcap_pkthdr *header)
{
	/* libpcap takes the 32 bits of a pcap file as signed, so 2038 and later come out negative.
	 */
	uint64_t seconds = header->ts.tv_sec < 0 ? (uint32_t)header->ts.tv_sec : header->ts.tv_sec;

	return MIN(seconds, INT64_MAX / NS_PER_S) * NS_PER_S + (uint32_t)header->ts.tv_usec;
}

static int read_frames(pcap_t *pcap, struct weir_analysis *analysis, struct weir_error *err)
{
	struct weir_record record = {.link_type = pcap_datalink(pcap)};
	struct pcap_pkthdr *header;
	int status;

	if (!weir_link_type_known(record.link_type))
		return WEIR_FAIL(
			err, EINVAL,
			"its link type is %s; weir reads Ethernet, Linux cooked and raw IP",
			pcap_datalink_val_to_description_or_dlt(record.link_type));
	while ((status = pcap_next_ex(pcap, &header, &record.frame)) == 1) {
		record.held_bytes = header->caplen;
		record.frame_bytes = MAX(header->len, header->caplen);
		record.time_ns = time_ns_of(header);
		weir_analysis_add(analysis, &record);
	}
	if (status == PCAP_ERROR_BREAK)
		return 0;
	if (!feof(pcap_file(pcap)))
		return WEIR_FAIL(err, EINVAL, "cannot read frame %" PRIu64 ": %s",
				 analysis->counters.frames + 1, pcap_geterr(pcap));
	analysis->cut_off = true;
	return 0;
}

static int read_file(const char *path, struct weir_analysis *analysis, struct weir_error *err)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
	pcap_t *pcap;

	if (file == NULL)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));

	int status = open_capture(file, &pcap, err);

	if (status == 0) {
		status = read_frames(pcap, analysis, err);
		pcap_close(pcap);
	} else if (file != stdin) {
		fclose(file);
	}
	return status;
}

int weir_analyze(const char *path, uint64_t speed_bps, json_t **report, struct weir_error *err)
{
	struct weir_analysis *analysis;
	int status = weir_analysis_create(&analysis, speed_bps, WEIR_ANALYSIS_MAX_FLOWS, err);

	if (status < 0)
		return status;
	status = read_file(path, analysis, err);
	if (status < 0)
		weir_error_prefix(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
	else if ((*report = weir_analysis_report(analysis)) == NULL)
		status = WEIR_NO_MEMORY(err);
	weir_analysis_free(analysis);
	return status;
}
