/* SPDX-License-Identifier: BSD-3-Clause */
#include "compare/bands.h"

#include <ctype.h>
#include <fnmatch.h>
#include <glib.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/key_units.h"

/* A live run does not repeat exactly, so its percentages are this many times wider. */
#define LIVE_FACTOR 3

#define HIGHER WEIR_WORSE_HIGHER
#define LOWER WEIR_WORSE_LOWER
#define EITHER WEIR_WORSE_EITHER

/* The first that fits decides. The patterns are those of FNM_EXTMATCH. */
static const struct built_in {
	const char *pattern;
	struct weir_band band;
	bool on_request; /* it counts only if a rule names it */
} built_in[] = {
	{"verdict", {LOWER, 0, 0}, false},
	{"jobs.*.finished", {LOWER, 0, 0}, false},
	{"tests.*.verdict", {LOWER, 0, 0}, false},

	{"dut.*@(err|drop|discard|uncorrect|fail|flap)*([!.])", {HIGHER, 0.1, 0}, false},
	{"dut.*", {EITHER, 0.1, 0}, false},

	/* Any change of a learned setting matters, whichever way it goes. */
	{"tests.learn-*.measured.*", {EITHER, 0.02, 0}, false},

	/* These describe the traffic that a test sent, or vary by chance and have no error bound.
	 */
	{"tests.*.measured.@(frames|depth_bytes|size_bytes|@(overflow|pfc|cnp)_frames)",
	 {EITHER, 0, 0},
	 true},
	{"tests.@(counters-*|trimming-counters).measured.*", {EITHER, 0, 0}, true},
	{"tests.watchdog-@(action|all-queues).measured.lost_frames", {EITHER, 0, 0}, true},
	{"tests.*.measured.@(first_mark_bytes|convergence_s|latency_max_*)", {HIGHER, 0, 0}, true},

	{"tests.*.measured.*@(latency|loss_|lost|drop|reordered|retransmitted)*",
	 {HIGHER, 0.1, 0},
	 false},
	{"tests.*.measured.@(broken|forwarded|leaked|malformed|ecn_marked|misplaced)_*",
	 {HIGHER, 0, 0},
	 false},
	{"tests.*.measured.@(paused_share|max_over_mean)", {HIGHER, 0.05, 0.02}, false},
	{"tests.*.measured.*@(throughput|goodput|busbw|algbw|fairness|utilization)*",
	 {LOWER, 0.02, 0},
	 false},
	{"tests.*.measured.@(burst_*|headroom_bytes)", {LOWER, 0.05, 0}, false},
	{"tests.*", {EITHER, 0.05, 0}, false},

	{"totals.@(lossless_drops|icrc_errors|watchdog_storms)", {HIGHER, 0, 0}, false},
	{"totals.@(drops|retransmitted_frames)", {HIGHER, 0.1, 0}, false},
	{"totals.trimmed_frames", {HIGHER, 0.25, 10}, false},
	{"totals.pfc_[rt]x_frames", {HIGHER, 0.25, 10}, false},
	{"totals.@(ecn_marked|cnp_tx)_frames", {EITHER, 0.25, 10}, false},

	{"jobs.*.@(?(steady_)goodput_bps|algbw_bps|busbw_bps|delivered_bytes|fairness)",
	 {LOWER, 0.02, 0},
	 false},
	{"jobs.*.@(completion|step)_s", {HIGHER, 0.02, 0}, false},
	{"jobs.*.tokens_per_second", {LOWER, 0.02, 0}, false},
	{"jobs.*.@(p50|p99)_s", {HIGHER, 0.1, 0}, false},
	{"jobs.*.p999_s", {HIGHER, 0.25, 0}, false},
	{"jobs.*.@(lost_frames|retransmitted_frames|reordered_frames|timeouts)",
	 {HIGHER, 0.1, 0},
	 false},

	{"*_bps", {LOWER, 0, 0}, true},
	{"*_s", {HIGHER, 0, 0}, true},
	{"*drops", {HIGHER, 0, 0}, true},
	{"*.drop_reasons.*", {HIGHER, 0, 0}, true},
	{"*.peak_*_bytes", {HIGHER, 0, 0}, true},
	{"*.queue.*_bytes", {HIGHER, 0, 0}, true},
	{"*", {EITHER, 0, 0}, true},
};

/*
 * Of --dut. A device also counts its own protocols' frames, and hashes flows as it likes, so most
 * of its figures count only on request. The suite causes drops, marks, pauses and storms on
 * purpose, and so its results use only the rows after the first few.
 */
#define CONGESTION_ROWS 4

static const struct built_in of_device[] = {
	{"dut.*.totals.@(rx|tx|queue)_drops", {HIGHER, 0.1, 0}, false},
	{"dut.*.totals.pfc_[rt]x_frames", {HIGHER, 0.25, 10}, false},
	{"dut.*.totals.ecn_marked_frames", {EITHER, 0.25, 10}, false},
	{"dut.*.totals.@(storms_detected|[rt]x_errors)", {HIGHER, 0, 0}, false},

	{"dut.*.@(fcs_errors|fec_uncorrectable_blocks|link_flaps|bfd_flaps|bfd_down)",
	 {HIGHER, 0, 0},
	 false},
	{"dut.*.@(up|stormed)", {EITHER, 0, 0}, false},
	{"dut.*.[rt]x_power_dbm", {LOWER, 0, 2}, false},
	{"dut.*.pre_fec_ber", {HIGHER, 9, 1e-8}, false},
	{"dut.*.@(*drops|*errors|*_ber|fec_*|watermark_*|temperature_c)", {HIGHER, 0, 0}, true},
	{"*", {EITHER, 0, 0}, true},
};

static int read_amount(const char *text, struct weir_band_rule *rule)
{
	char *end;
	const double number = strtod(text, &end);

	if (!isdigit((unsigned char)text[0]) || !isfinite(number))
		return -EINVAL;
	end += strspn(end, " ");
	if (*end == '\0' || strcmp(end, "%") == 0) {
		rule->band.amount = *end == '\0' ? number : 0;
		rule->band.share = *end == '\0' ? 0 : number / 100;
		return 0;
	}
	for (size_t i = 0; i < WEIR_KEY_UNITS; i++) {
		struct weir_error unused;
		uint64_t value;

		if (weir_key_units[i].parse(text, &value, &unused) == 0) {
			rule->unit = weir_key_units[i].ending;
			rule->band.amount = (double)value / weir_key_units[i].divisor;
			return 0;
		}
	}
	return -EINVAL;
}

int weir_bands_add(struct weir_bands *bands, const char *pattern, const char *tolerance,
		   struct weir_error *err)
{
	struct weir_band_rule rule = {
		.pattern = pattern,
		.unit = "",
		.ignore = strcasecmp(tolerance, "ignore") == 0,
		/* "*=10%" widens the bands that there are, and does not add one for every counter.
		 */
		.names_metrics = strcmp(pattern, "*") != 0 && !g_str_has_suffix(pattern, ".*"),
		.ending = pattern + strlen(pattern),
	};
	const char *text = tolerance;

	while (rule.ending > pattern && strchr("*?]\\", rule.ending[-1]) == NULL)
		rule.ending--;
	if (*text == '+') {
		rule.band.worse |= HIGHER;
		text++;
	}
	if (*text == '-') {
		rule.band.worse |= LOWER;
		text++;
	}
	if (!rule.ignore && read_amount(text, &rule) < 0)
		return WEIR_FAIL(err, EINVAL,
				 "\"%s\" is not a tolerance such as 5%%, +5%%, 100, 2us or ignore",
				 tolerance);
	bands->rules[bands->count++] = rule;
	return 0;
}

static bool lies_under(const char *path, const char *pattern)
{
	char inside[PATH_MAX];

	snprintf(inside, sizeof(inside), "%s.*", pattern);
	return fnmatch(inside, path, 0) == 0;
}

static bool fits(const struct weir_band_rule *rule, const char *path, bool on_request)
{
	if (rule->unit[0] != '\0' && !g_str_has_suffix(path, rule->unit))
		return false;
	if (!on_request)
		return fnmatch(rule->pattern, path, 0) == 0 || lies_under(path, rule->pattern);
	/* The ending rules out most of a large lab's million paths, far faster than fnmatch(). */
	return rule->names_metrics && g_str_has_suffix(path, rule->ending) &&
	       fnmatch(rule->pattern, path, 0) == 0;
}

bool weir_bands_name(const struct weir_bands *bands, const char *path)
{
	for (unsigned int i = 0; i < bands->count; i++) {
		if (fits(&bands->rules[i], path, true))
			return true;
	}
	return false;
}

/* A port's figure has the band of the test's figure of that name. Returns that one's path. */
static const char *without_port(const char *path, char text[PATH_MAX])
{
	static const char step[] = ".by_port.";
	const char *start =
		strncmp(path, "tests.", strlen("tests.")) == 0 ? strstr(path, step) : NULL;
	const char *rest = start != NULL ? strchr(start + strlen(step), '.') : NULL;

	if (rest == NULL)
		return path;
	snprintf(text, PATH_MAX, "%.*s%s", (int)(start - path), path, rest);
	return text;
}

bool weir_bands_find(struct weir_bands *bands, const char *path, enum weir_dut_source source,
		     bool live, struct weir_band *band)
{
	char text[PATH_MAX];
	const char *general = without_port(path, text);
	const struct built_in *own = source == WEIR_FROM_COLLECT      ? built_in
				     : source == WEIR_FROM_DUT_OF_RUN ? of_device
								      : of_device + CONGESTION_ROWS;

	while (strcmp(own->pattern, "*") != 0 &&
	       (strncmp(own->pattern, general, strcspn(own->pattern, "*?[@+!")) != 0 ||
		fnmatch(own->pattern, general, FNM_EXTMATCH) != 0))
		own++;

	bool counts = !own->on_request;

	*band = own->band;
	band->share *= live ? LIVE_FACTOR : 1;
	for (unsigned int i = 0; i < bands->count; i++) {
		struct weir_band_rule *rule = &bands->rules[i];

		if (!fits(rule, path, own->on_request) &&
		    (general == path || !fits(rule, general, own->on_request)))
			continue;
		rule->used = true;
		counts = !rule->ignore;
		*band = rule->band;
		band->worse = band->worse ?: own->band.worse;
	}
	return counts;
}
