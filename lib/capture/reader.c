/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture/reader.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <sys/param.h>

#include "base/time.h"

#define NS_PER_S (WEIR_S / WEIR_NS)
#define GZIP_FIRST_BYTE 0x1f
#define GZIP_SECOND_BYTE 0x8b

/* Explains an empty or a gzipped file, for which libpcap's own message is unhelpful. */
static int check_start(FILE *file, struct weir_error *err)
{
	int first = getc(file);

	if (ferror(file))
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	if (first == EOF)
		return WEIR_FAIL(err, EINVAL, "it is empty");
	if (first == GZIP_FIRST_BYTE && getc(file) == GZIP_SECOND_BYTE)
		return WEIR_FAIL(err, EINVAL, "it is compressed; unpack it with gunzip or zcat");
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
	/* libpcap reads a pcap file's seconds as signed, so 2038 and later come out negative. */
	uint64_t seconds = header->ts.tv_sec < 0 ? (uint32_t)header->ts.tv_sec : header->ts.tv_sec;

	return MIN(seconds, INT64_MAX / NS_PER_S) * NS_PER_S + (uint32_t)header->ts.tv_usec;
}

/* libpcap reads a pcapng file only if all of its interfaces are alike. */
static const char *advice_on(const char *error)
{
	if (strstr(error, "interface has a snapshot length") != NULL)
		return "; convert it with editcap -F pcap";
	return strstr(error, "interface has a type") != NULL ? "; capture each in a file of its own"
							     : "";
}

static int read_frames(pcap_t *pcap, const struct bpf_program *filter,
		       struct weir_capture_reader *reader, struct weir_error *err)
{
	struct weir_record record = {.link_type = pcap_datalink(pcap)};
	struct pcap_pkthdr *header;
	int status;

	while ((status = pcap_next_ex(pcap, &header, &record.frame)) == 1) {
		record.held_bytes = header->caplen;
		record.frame_bytes = MAX(header->len, header->caplen);
		record.time_ns = time_ns_of(header);
		if (reader->frames++ == 0)
			reader->first_ns = record.time_ns;
		reader->latest_ns = MAX(reader->latest_ns, record.time_ns);
		if (filter != NULL && pcap_offline_filter(filter, header, record.frame) == 0)
			continue;
		if ((status = reader->add(reader->context, &record, err)) < 0)
			return status;
	}
	if (status == PCAP_ERROR_BREAK)
		return 0;
	if (!feof(pcap_file(pcap)))
		return WEIR_FAIL(err, EINVAL, "cannot read frame %" PRIu64 ": %s%s",
				 reader->frames + 1, pcap_geterr(pcap),
				 advice_on(pcap_geterr(pcap)));
	reader->cut_off = true;
	return 0;
}

static int filter_frames(pcap_t *pcap, struct weir_capture_reader *reader, struct weir_error *err)
{
	struct bpf_program filter;

	if (!weir_link_type_known(pcap_datalink(pcap)))
		return WEIR_FAIL(
			err, EINVAL,
			"its link type is %s; weir reads Ethernet, Linux cooked and raw IP",
			pcap_datalink_val_to_description_or_dlt(pcap_datalink(pcap)));
	if (reader->filter == NULL)
		return read_frames(pcap, NULL, reader, err);
	if (pcap_compile(pcap, &filter, reader->filter, 1, PCAP_NETMASK_UNKNOWN) != 0)
		return WEIR_FAIL(err, EINVAL, "the filter \"%.200s\" cannot be used: %s",
				 reader->filter, pcap_geterr(pcap));

	const int status = read_frames(pcap, &filter, reader, err);

	pcap_freecode(&filter);
	return status;
}

int weir_capture_read(const char *path, struct weir_capture_reader *reader, struct weir_error *err)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
	pcap_t *pcap;

	if (file == NULL)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	if (reader->digest != NULL && (file = weir_digest_stream(file, reader->digest)) == NULL)
		return WEIR_NO_MEMORY(err);

	int status = open_capture(file, &pcap, err);

	if (status == 0) {
		status = filter_frames(pcap, reader, err);
		pcap_close(pcap);
	} else if (file != stdin) {
		fclose(file);
	}
	return status;
}
