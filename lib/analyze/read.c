/* SPDX-License-Identifier: BSD-3-Clause */
/* From a capture to its report. */
#include "analyze/analyze.h"

#include "analyze/analysis.h"
#include "capture/reader.h"

static int add(void *analysis, const struct weir_record *record,
	       __attribute__((unused)) struct weir_error *err)
{
	weir_analysis_add(analysis, record);
	return 0;
}

static int read_file(const char *path, struct weir_analysis *analysis, struct weir_error *err)
{
	struct weir_capture_reader reader = {.add = add, .context = analysis};
	const int status = weir_capture_read(path, &reader, err);

	analysis->cut_off = reader.cut_off;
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
