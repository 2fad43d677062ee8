/* SPDX-License-Identifier: BSD-3-Clause */
/* The pattern that replays a trace: its keys, and the choice of its format. */
#include "base/text_file.h"
#include "reader/key_tables.h"
#include "reader/trace/builder.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_trace_settings, field)
const struct weir_key weir_trace_setting_keys[] = {
	{KEY("algorithm", CHOICE, algorithm), .preset = "ring",
	 .choices = WEIR_CHOICES("ring", "tree", "halving-doubling")},
	{KEY("compute_scale", REAL, compute_scale), .preset = "1", .high = 100},
	{KEY("size_scale", REAL, size_scale), .preset = "1", .low = 1e-12, .high = 1000},
	{KEY("gpu_flops", REAL, gpu_flops), .low = 1, .high = 1e24},
	{KEY("setup", BOOL, setup), .preset = "true"},
	{KEY("window", INTEGER, window), .preset = "4096", .min = 1, .max = WEIR_TRACE_REACH},
	{0},
};

/* Their values go to the builder, not into the job. */
const struct weir_key weir_trace_keys[] = {
	{.name = "file", .required = true},
	{.name = "groups"},
	{.name = "algorithm"},
	{.name = "compute_scale"},
	{.name = "size_scale"},
	{.name = "gpu_flops"},
	{.name = "setup"},
	{.name = "window"},
	{0},
};

/* Chakra's files have no magic number. But their first bytes are lengths and tags, and not text. */
static bool is_text_file(const char *path)
{
	FILE *in = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
	char start[64];
	const size_t bytes = in != NULL ? fread(start, 1, sizeof(start), in) : 0;
	bool is_text = in != NULL && !g_str_has_suffix(path, ".et");

	for (size_t i = 0; i < bytes && !weir_text_is_utf16(start, bytes); i++)
		is_text &= !g_ascii_iscntrl(start[i]) || g_ascii_isspace(start[i]);
	if (in != NULL)
		fclose(in);
	return is_text;
}

static int refuse_keys(const struct weir_job_reader *reader, const char *const *keys,
		       const char *format)
{
	for (; *keys != NULL; keys++) {
		if (weir_job_given(reader, *keys) != NULL)
			return WEIR_REFUSE(
				weir_job_given(reader, *keys), reader->err,
				"this key is only for %s, and the job's file has another format",
				format);
	}
	return 0;
}

static int finish(struct weir_trace_builder *builder)
{
	const struct weir_job_reader *reader = builder->reader;
	struct weir_trace *trace = builder->trace;
	uint64_t longest = 1;
	int rc = strcmp(trace->format, "chakra") == 0
			 ? 0
			 : refuse_keys(reader, WEIR_CHOICES("groups", "gpu_flops"),
				       "Chakra's format");

	if (strcmp(trace->format, "aicb-csv") != 0)
		rc = rc ?: refuse_keys(reader, WEIR_CHOICES("setup"), "AICB's CSV");
	if (rc == 0 && trace->program.communicator_count == 0)
		return WEIR_REFUSE(weir_job_given(reader, "file"), reader->err,
				   "no rank of this trace sends anything to another");
	for (uint32_t i = 0; i < trace->rank_count; i++) {
		longest = MAX(longest, trace->ranks[i].record_count);
		trace->program.expected_ops += trace->ranks[i].record_count;
	}
	/* Each of AICB's rows waits for the one before, so there is little to gain further on. */
	if (builder->nodes_are_lines && weir_job_given(reader, "window") == NULL &&
	    builder->overlapping_records < longest)
		longest = builder->overlapping_records + 16;
	trace->program.window = (uint32_t)MIN(longest, builder->settings.window);
	rc = rc ?: weir_paged_file_map(trace->file, (const void **)&trace->records, reader->err);
	if (rc == 0 && builder->ranks_differ)
		rc = weir_trace_check_calls(builder);
	return rc ?: weir_check_limits(reader, builder->bytes) ?: weir_finish_program(reader);
}

static int read_rows(struct weir_trace_builder *builder, struct weir_lines *lines)
{
	const bool is_csv = strcasestr(lines->text, "comm_type") != NULL;

	if (!weir_lines_next(lines))
		return WEIR_REFUSE_LINE(lines, 1, "the trace is empty");
	if (lines->rest[0] == '{')
		return WEIR_REFUSE_LINE(lines, lines->number,
					"PyTorch's JSON must first go through chakra_converter");
	builder->nodes_are_lines = true;
	g_ptr_array_add(builder->paths, g_strdup(lines->path));
	return is_csv ? weir_read_aicb_csv(builder, lines) : weir_read_aicb_text(builder, lines);
}

static int read_aicb(struct weir_trace_builder *builder)
{
	struct weir_lines lines;
	const int rc =
		weir_lines_open(&lines, builder->reader, "file") ?: read_rows(builder, &lines);

	weir_lines_close(&lines);
	return rc;
}

int weir_finish_trace(const struct weir_job_reader *reader)
{
	g_autofree char *path = NULL;
	struct weir_trace_builder builder;
	int rc = weir_value_path(weir_job_given(reader, "file"), reader->path, &path, reader->err);

	weir_trace_builder_init(&builder, reader);
	rc = rc
		     ?: weir_keys_inherit(NULL, reader->group, weir_trace_setting_keys,
					  &builder.settings, reader->err);
	rc = rc ?: is_text_file(path) ? read_aicb(&builder) : weir_read_chakra(&builder, path);
	rc = rc ?: finish(&builder);
	weir_trace_builder_free(&builder);
	return rc;
}
