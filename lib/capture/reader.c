/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture/reader.h"

#include <inttypes.h>
#include <pcap/pcap.h>

#include "capture/duplicates.h"
#include "capture/file.h"
#include "capture/mirror_clock.h"

struct reading {
	struct weir_capture_reader *reader;
	struct weir_capture_file file;
	struct weir_mirror_clocks clocks;
	struct weir_duplicate_finder finder;
	GHashTable *filters; /* by link type */
};

static void free_filter(void *filter)
{
	pcap_freecode(filter);
	g_free(filter);
}

static int compile_filter(const char *text, int link_type, struct bpf_program *filter,
			  struct weir_error *err)
{
	pcap_t *pcap = pcap_open_dead(link_type, WEIR_CAPTURE_MAX_FRAME_BYTES);
	int status = 0;

	if (pcap == NULL)
		return WEIR_NO_MEMORY(err);
	if (pcap_compile(pcap, filter, text, 1, PCAP_NETMASK_UNKNOWN) != 0)
		status = WEIR_FAIL(err, EINVAL, "the filter \"%.200s\" cannot be used: %s", text,
				   pcap_geterr(pcap));
	pcap_close(pcap);
	return status;
}

/* Returns 1 if the filter takes the frame, and otherwise 0 or an error. */
static int apply_filter(struct reading *reading, const struct weir_record *record,
			struct weir_error *err)
{
	const struct pcap_pkthdr header = {.caplen = record->held_bytes,
					   .len = record->frame_bytes};
	void *key = GINT_TO_POINTER(record->link_type); /* NOLINT(performance-no-int-to-ptr) */
	struct bpf_program *filter = g_hash_table_lookup(reading->filters, key);

	if (record->parsed.state != WEIR_RECORD_PARSED)
		return 0;
	if (filter == NULL) {
		filter = g_new0(struct bpf_program, 1);
		g_hash_table_insert(reading->filters, key, filter);

		const int status =
			compile_filter(reading->reader->filter, record->link_type, filter, err);

		if (status < 0)
			return status;
	}
	return pcap_offline_filter(filter, &header, record->frame) != 0;
}

static int pass(void *context, const struct weir_record *record, struct weir_error *err)
{
	struct reading *reading = context;
	struct weir_capture_reader *reader = reading->reader;

	if (reader->frames++ == 0)
		reader->first_ns = record->time_ns;
	/* A duplicate may be from an interface whose clock is far off. */
	if (!record->is_duplicate || reader->frames == 1)
		reader->latest_ns = MAX(reader->latest_ns, record->time_ns);

	const int status = reader->filter != NULL ? apply_filter(reading, record, err) : 1;

	return status > 0 ? reader->add(reader->context, record, err) : status;
}

static int read_frames(struct reading *reading, struct weir_error *err)
{
	struct weir_capture_file *file = &reading->file;
	struct weir_record record = {.number = 1};
	int status, first_link_type = DLT_EN10MB;
	bool is_all_foreign = true;

	for (; (status = file->next(file, &record, err)) > 0; record.number++) {
		if (record.number == 1)
			first_link_type = record.link_type;
		record.has_mirror_time = false;
		weir_record_parse(&record, reading->reader->opens_overlays);
		is_all_foreign &= record.parsed.state == WEIR_RECORD_FOREIGN;
		if (record.parsed.stamp.period_ns != 0)
			weir_mirror_clocks_apply(&reading->clocks, &record);
		if ((status = weir_duplicate_finder_add(&reading->finder, &record, err)) < 0)
			return status;
	}
	if (status < 0) {
		weir_error_prefix(err, "cannot read frame %" PRIu64, record.number);
		return status;
	}
	reading->reader->cut_off = file->input.at != file->input.end || file->input.is_cut_off;
	status = is_all_foreign ? weir_link_type_check(first_link_type, err) : 0;
	return status ?: weir_duplicate_finder_flush(&reading->finder, err);
}

static int open_file(struct weir_capture_file *file, FILE *stream, struct weir_error *err)
{
	int status = weir_input_open(&file->input, stream, err);

	status = status ?: weir_pcapng_open(file, err) ?: weir_pcap_open(file, err);
	if (status != 0)
		return MIN(status, 0);
	if (file->input.at == file->input.end && !file->input.is_cut_off)
		return WEIR_FAIL(err, EINVAL, "it is empty");
	return WEIR_FAIL(err, EINVAL, "%s is not a readable pcap or pcapng capture%s",
			 file->input.gunzip != NULL ? "what it unpacks to" : "it",
			 file->input.gunzip != NULL
				 ? "; weir unpacks one layer of gzip, and does not unpack tar"
				 : ", plain or gzipped");
}

int weir_capture_read(const char *path, struct weir_capture_reader *reader, struct weir_error *err)
{
	FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");

	if (stream == NULL)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));
	if (reader->digest != NULL && (stream = weir_digest_stream(stream, reader->digest)) == NULL)
		return WEIR_NO_MEMORY(err);

	struct reading reading = {
		.reader = reader,
		.file.interfaces = g_array_new(false, false, sizeof(struct weir_capture_interface)),
		.finder = {.pass = pass, .context = &reading},
		.filters = g_hash_table_new_full(NULL, NULL, NULL, free_filter),
	};
	const int status = open_file(&reading.file, stream, err) ?: read_frames(&reading, err);

	g_hash_table_destroy(reading.filters);
	weir_duplicate_finder_free(&reading.finder);
	g_array_unref(reading.file.interfaces);
	weir_input_close(&reading.file.input);
	if (stream != stdin)
		fclose(stream);
	return status;
}
