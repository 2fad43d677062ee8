/* SPDX-License-Identifier: BSD-3-Clause */
/* A capture, which is analysed and then replayed. A first byte picks the replay's keys. */
#include <pcap/dlt.h>

#include "analyze/analysis.h"
#include "capture/reader.h"
#include "reader/loader.h"
#include "rehearse.h"
#include "scene.h"

#define MAX_FLOWS 8
#define LINKTYPE_RAW 101

#define PAIR(keys) \
	SMALL_LAB "defaults = { " keys " };\nhosts = { h0 = { link = \"h1\"; }; h1 = {}; };\n"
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

/* libpcap's buffer would hide a read beyond the frame. */
static int add_exactly(void *analysis, const struct weir_record *record,
		       __attribute__((unused)) struct weir_error *err)
{
	struct weir_record exact = *record;
	uint8_t *frame = exact_copy((struct bytes){record->frame, record->held_bytes});

	exact.frame = frame;
	weir_analysis_add(analysis, &exact);
	free(frame);
	return 0;
}

static bool analyze(void)
{
	struct weir_capture_reader reader = {.add = add_exactly};
	struct weir_analysis *analysis;
	struct weir_error err = {0};

	must(weir_analysis_create(&analysis, 0, MAX_FLOWS, &err), &err);
	reader.context = analysis;

	const bool accepted = succeeded(weir_capture_read("capture", &reader, &err), &err);
	const struct weir_analysis_counters *n = &analysis->counters;
	const bool has_roce = n->roce_frames > 0;

	CHECK(n->frames == n->roce_frames + n->roce_v1_frames + n->pfc_frames +
				   n->link_pause_frames + n->other_control_frames + n->lldp_frames +
				   n->other_frames + n->malformed_frames + n->cut_header_frames);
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
	const struct weir_spec_source *replay = &replays[next_byte(&input) % WEIR_DIM(replays)];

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
	const uint32_t interface[] = {1, 20, link_type, UINT16_MAX, 20};
	struct weir_capture_reader reader = {.add = add_block, .context = &link_type};
	struct weir_error err;

	fputc(1, seed_stream());
	fwrite(section, sizeof(section), 1, seed_stream());
	fwrite(interface, sizeof(interface), 1, seed_stream());
	must(weir_capture_read("capture", &reader, &err), &err);
	add_seed();
}

static void add_capture(unsigned int replay, const char *lab, const char *profile)
{
	size_t size;

	json_decref(simulate(lab, profile, &(struct weir_capture_request){"h0", "capture"}));

	char *file = read_whole("capture", &size);

	fputc((int)replay, seed_stream());
	fwrite(file, 1, size, seed_stream());
	free(file);
	add_seed();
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
	add_pcapng(DLT_LINUX_SLL);
	add_pcapng(DLT_LINUX_SLL2);
	add_pcapng(LINKTYPE_RAW);
}

const struct target target = {.seed = seed, .run = run};
