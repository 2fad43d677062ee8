/* SPDX-License-Identifier: BSD-3-Clause */
/* A capture, which is analysed and then replayed. A first byte picks the replay's keys. */
#include <glib.h>
#include <pcap/dlt.h>
#include <zlib.h>

#include "analyze/analysis.h"
#include "capture/reader.h"
#include "reader/loader.h"
#include "rehearse.h"
#include "scene.h"

#define MAX_FLOWS 8
#define ONE_FRAME 0xff /* as the first byte: a frame follows, and no file */
#define LINKTYPE_RAW 101

#define REPLAY(keys) \
	"format = 1; jobs = { j = { pattern = \"replay\"; file = \"capture\"; from = \"h0\"; " \
	"memory = \"1MB\"; " keys " }; };"

static const struct weir_spec_source replays[] = {
	{.lab_text = PAIR(""), .profile_text = REPLAY("")},
	{.lab_text = PAIR("resolve = false;"),
	 .profile_text =
		 REPLAY("to = \"h1\"; truncated = \"pad\"; oversize = \"skip\"; loops = 2;")},
	{.lab_text = PAIR("resolve = false; ip_version = 6; vlan = 10;"),
	 .profile_text =
		 REPLAY("to = \"h1\"; class = \"roce\"; truncated = \"skip\"; rate = \"1G\";")},
	{.lab_text = PAIR("resolve = false;"),
	 .profile_text =
		 REPLAY("to = \"h1\"; readdress = false; filter = \"udp\"; speedup = 0.001;")},
};

/* The reader's buffer would hide a read beyond the frame. */
static int add_exactly(void *analysis, const struct weir_record *record, struct weir_error *err)
{
	struct weir_record exact = *record;

	exact.frame = exact_copy((struct bytes){record->frame, record->held_bytes});

	const int status = weir_analysis_add(analysis, &exact, err);

	free(exact.frame);
	return status;
}

/* Unwraps a frame in a buffer of its own size, as each link type that can hold a wrapper. */
static bool unwrap(struct bytes input)
{
	static const int link_types[] = {DLT_EN10MB, DLT_ERF, DLT_LINUX_SLL2, DLT_RAW};
	bool has_roce = false;

	for (size_t i = 0; i < 2 * WEIR_DIM(link_types); i++) {
		uint8_t *frame = exact_copy(input);
		struct weir_record record = {.link_type = link_types[i / 2],
					     .frame = frame,
					     .held_bytes = input.size,
					     .frame_bytes = input.size + i % 2 * 999};

		weir_record_parse(&record, true);
		CHECK(record.held_bytes <= record.frame_bytes);
		CHECK(record.frame >= frame &&
		      record.frame + record.held_bytes <= frame + input.size);
		has_roce |= record.parsed.kind == WEIR_FRAME_ROCE;
		free(frame);
	}
	return has_roce;
}

static bool analyze(void)
{
	struct weir_capture_reader reader = {.add = add_exactly, .opens_overlays = true};
	struct weir_analysis *analysis;
	struct weir_error err = {0};

	must(weir_analysis_create(&analysis, 0, MAX_FLOWS, &err), &err);
	reader.context = analysis;

	const bool accepted = succeeded(weir_capture_read("capture", &reader, &err), &err);
	const struct weir_analysis_counters *n = &analysis->counters;
	const bool has_roce = n->roce_frames + n->roce_v1_frames > 0;

	CHECK(n->frames == n->roce_frames + n->roce_v1_frames + n->uet_frames + n->pfc_frames +
				   n->link_pause_frames + n->other_control_frames + n->lldp_frames +
				   n->other_frames + n->malformed_frames + n->cut_header_frames +
				   n->duplicate_frames + n->overnested_frames);
	if (accepted) {
		weir_analysis_finish(analysis);
		weir_analysis_print(analysis, nowhere());
		weir_analysis_print_warnings(analysis, nowhere());
		render(analysis->report);
	}
	weir_analysis_free(analysis);
	return accepted && has_roce;
}

static bool run(struct bytes input)
{
	const unsigned int choice = next_byte(&input);
	const struct weir_spec_source *replay = &replays[choice % WEIR_DIM(replays)];

	if (choice == ONE_FRAME)
		return unwrap(input);
	save("capture", input);

	const bool analysed = analyze();

	return rehearse(replay) && analysed;
}

static void put32(uint32_t value)
{
	fwrite(&value, sizeof(value), 1, seed_stream());
}

/* A frame as a block of pcapng, with the header of another link type in place of Ethernet's. */
static int add_block(void *link_type, const struct weir_record *record,
		     __attribute__((unused)) struct weir_error *err)
{
	const int type = *(int *)link_type;
	const uint32_t head_bytes = type == DLT_LINUX_SLL ? 16 : type == DLT_LINUX_SLL2 ? 20 : 0;
	const uint32_t rest_bytes = record->held_bytes - WEIR_ETHER_BYTES;
	const uint32_t bytes = head_bytes + rest_bytes, padded_bytes = (bytes + 3) & ~3U;
	const uint32_t block[] = {6, 32 + padded_bytes, 0, 0, record->time_ns / 1000, bytes, bytes};
	uint8_t head[20] = {0};

	memcpy(head + (type == DLT_LINUX_SLL ? 14 : 0), record->frame + WEIR_ETHER_TYPE_AT, 2);
	fwrite(block, sizeof(block), 1, seed_stream());
	fwrite(head, 1, head_bytes, seed_stream());
	fwrite(record->frame + WEIR_ETHER_BYTES, 1, rest_bytes, seed_stream());
	fwrite("\0\0\0", 1, padded_bytes - bytes, seed_stream());
	put32(block[1]);
	return 0;
}

static void add_pcapng(int link_type)
{
	const uint32_t section[] = {0x0a0d0d0a, 28, 0x1a2b3c4d, 1, UINT32_MAX, UINT32_MAX, 28};
	const uint32_t interface[] = {1, 40, link_type, UINT16_MAX, 0x10009, 6, 0x8000e, 1, 0, 40};
	struct weir_capture_reader reader = {.add = add_block, .context = &link_type};
	struct weir_error err;

	fputc(1, seed_stream());
	fwrite(section, sizeof(section), 1, seed_stream());
	fwrite(interface, sizeof(interface), 1, seed_stream());
	must(weir_capture_read("capture", &reader, &err), &err);
	add_seed();
}

static void add_file(unsigned int replay, const char *path)
{
	size_t size;
	char *file = read_whole(path, &size);

	fputc((int)replay, seed_stream());
	fwrite(file, 1, size, seed_stream());
	free(file);
	add_seed();
}

/* What stands before an Ethernet frame, or with `skipped_bytes` before the rest of one. */
struct wrapper {
	const char *hex;
	uint32_t skipped_bytes;
};

/* The outer packets claim 4 KB, and so are taken as trimmed. */
#define OUTER(protocol) \
	"0200000000020200000000010800450010000000000040" protocol "0000c0000201c0000202"

static const struct wrapper wrappers[] = {
	{OUTER("2f") "000088be", 0},
	{OUTER("2f") "100088be00000001"
		     "1000040100000007",
	 0},
	{OUTER("2f") "100022eb00000001"
		     "200000010000100000000005"
		     "1400000100000009",
	 0},
	{OUTER("2f") "100022eb00000001"
		     "200000010000100000000802",
	 WEIR_ETHER_BYTES},
	{OUTER("2f") "b0006558000000000000000100000002", 0},
	{OUTER("2f") "00000800", WEIR_ETHER_BYTES},
	{OUTER("11") "c00012b50fec0000"
		     "0800000000138900",
	 0},
	{"020000000002020000000001"
	 "d28b000100106553f10000000010",
	 WEIR_MAC_PAIR_BYTES},
	{"020000000002020000000001"
	 "810000078905000000001000",
	 WEIR_MAC_PAIR_BYTES},
	{"0000000000f15365820400000000"
	 "1000"
	 "0500000000000000"
	 "0000",
	 0}, /* ERF */
};

static GByteArray *wrapped(const struct wrapper *wrapper, const struct weir_record *record)
{
	GByteArray *frame = g_byte_array_new();

	for (const char *at = wrapper->hex; *at != '\0'; at += 2) {
		const uint8_t byte = g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1]);

		g_byte_array_append(frame, &byte, 1);
	}
	return g_byte_array_append(frame, record->frame + wrapper->skipped_bytes,
				   record->held_bytes - wrapper->skipped_bytes);
}

static int add_frames(__attribute__((unused)) void *context, const struct weir_record *record,
		      __attribute__((unused)) struct weir_error *err)
{
	for (size_t i = 0; record->number == 1 && i < WEIR_DIM(wrappers); i++) {
		g_autoptr(GByteArray) frame = wrapped(&wrappers[i], record);

		fputc(ONE_FRAME, seed_stream());
		fwrite(frame->data, 1, frame->len, seed_stream());
		add_seed();
	}
	return 0;
}

/* Each frame as it is, and twice more in a wrapper. */
static int add_mirrored(void *file, const struct weir_record *record,
			__attribute__((unused)) struct weir_error *err)
{
	g_autoptr(GByteArray) frame = wrapped(&wrappers[2], record);

	for (int copy = 0; copy < 3; copy++) {
		const uint32_t bytes = copy == 0 ? record->held_bytes : frame->len;
		const uint32_t header[] = {0, record->time_ns, bytes, bytes};

		gzwrite(file, header, sizeof(header));
		gzwrite(file, copy == 0 ? record->frame : frame->data, bytes);
	}
	return 0;
}

/* "wT" writes a plain file. */
static void add_mirror(const char *mode)
{
	const uint32_t header[] = {0xa1b23c4d, 0x40002, 0, 0, UINT16_MAX, DLT_EN10MB};
	gzFile file = gzopen("mirrored", mode);
	struct weir_capture_reader reader = {.add = add_mirrored, .context = file};
	struct weir_error err;

	gzwrite(file, header, sizeof(header));
	must(weir_capture_read("capture", &reader, &err), &err);
	gzclose(file);
	add_file(1, "mirrored");
}

static void add_capture(unsigned int replay, const char *lab, const char *profile)
{
	json_decref(simulate(lab, profile, &(struct weir_capture_request){"h0", "capture"}));
	add_file(replay, "capture");
}

static void seed(void)
{
	add_capture(0, PAIR("dcbx = {};"),
		    SMALL_PROFILE("",
				  MESSAGES("a", "h0", "h1",
					   "verb = \"read\";") "b = { pattern = \"pause-storm\"; "
							       "from = \"h1\"; quanta = 99; "
							       "duration = \"300ns\"; };"));
	add_capture(2, PAIR("resolve = false; ip_version = 6; vlan = 10;"),
		    SMALL_PROFILE("", MESSAGES("a", "h0", "h1", "verb = \"send\";")));
	add_capture(
		3,
		PAIR("resolve = false; impair = { mark = 0.9; };") "exact = { a = { port = "
								   "\"h1\"; frame = 2; action = "
								   "\"drop\"; }; };",
		SMALL_PROFILE("congestion = \"dcqcn\";", MESSAGES("a", "h0", "h1", "")));
	add_capture(1, PAIR("resolve = false;"),
		    SMALL_PROFILE("", STREAM("a", "h0", "h1", "")
					      STREAM("b", "h0", "h1", "protocol = \"udp\";")));
	add_capture(0, PAIR("resolve = false;"),
		    SMALL_PROFILE("connect = \"cm\";", MESSAGES("a", "h0", "h1", "qps = 2;")));
	add_pcapng(DLT_LINUX_SLL);
	add_pcapng(DLT_LINUX_SLL2);
	add_pcapng(LINKTYPE_RAW);
	add_mirror("wT");
	add_mirror("w");

	struct weir_capture_reader reader = {.add = add_frames};
	struct weir_error err;

	must(weir_capture_read("capture", &reader, &err), &err);
}

const struct target target = {.seed = seed, .run = run};
