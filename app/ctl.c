/* SPDX-License-Identifier: BSD-3-Clause */
/* weir ctl: shows and changes a running weir. */
#include "ctl.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/nearest.h"
#include "base/units.h"
#include "command.h"
#include "control/cli/client.h"
#include "control/cli/views.h"
#include "os/output.h"
#include "outputs.h"
#include "text/escape.h"

/* Between the two readings that give rates. */
#define RATE_INTERVAL_US 200000
/* Between the tries of an order that has come too early. */
#define FIRST_RETRY_US 1000U
#define LAST_RETRY_US 100000U
#define WORDS_BYTES 128

struct action {
	const char *words;
	const char *operands;
	const char *summary;
	unsigned int min_operands;
	unsigned int max_operands;
	int (*run)(const struct weir_ctl *ctl);
};

int weir_ctl_socket(const struct weir_options *options, const char **path, struct weir_error *err)
{
	*path = options->socket ?: getenv("WEIR_SOCKET");
	if (*path == NULL || (*path)[0] == '\0')
		return WEIR_FAIL(
			err, EINVAL,
			"name the running weir's socket with --socket PATH or WEIR_SOCKET");
	return 0;
}

/*
 * Whether the operands begin with `words`, each of which may be cut short. Returns how many words
 * those are, or 0. *whole counts those that were written out.
 */
static unsigned int match(const char *words, const struct weir_ctl *ctl, unsigned int *whole)
{
	unsigned int count = 0;

	for (*whole = 0; *words != '\0'; count++) {
		const size_t length = strcspn(words, " ");
		const size_t given = count < ctl->count ? strlen(ctl->operands[count]) : 0;

		if (given == 0 || given > length ||
		    strncmp(words, ctl->operands[count], given) != 0)
			return 0;
		*whole += given == length;
		words += length + (words[length] == ' ');
	}
	return count;
}

static int refuse_words(const struct weir_ctl *ctl, const char *(*words_of)(size_t),
			const char *prefix)
{
	struct weir_nearest best = {.distance = SIZE_MAX};
	char given[WORDS_BYTES] = "";

	/* What follows the words may be a name, so each number of them is tried. */
	for (unsigned int n = 0; n < ctl->count && n < 3; n++) {
		struct weir_nearest nearest = {.word = given};

		snprintf(given + strlen(given), sizeof(given) - strlen(given), "%s%s",
			 n > 0 ? " " : "", ctl->operands[n]);
		for (size_t i = 0; words_of(i) != NULL; i++) {
			weir_nearest_offer(&nearest, words_of(i));
			if (best.best == NULL && strncmp(words_of(i), given, strlen(given)) == 0)
				best.best = words_of(i);
		}
		if (weir_nearest_is_close(&nearest))
			best = nearest;
	}
	if (best.best == NULL)
		return WEIR_FAIL(ctl->err, EINVAL, "ctl has no \"%s%s\"; see weir ctl --help",
				 prefix, given);
	return WEIR_FAIL(ctl->err, EINVAL, "ctl has no \"%s%s\"; did you mean \"%s%s\"?", prefix,
			 given, prefix, best.best);
}

/* Takes from the operands the words of the entry that they fit best, and returns its index. */
static int choose(struct weir_ctl *ctl, const char *(*words_of)(size_t), const char *prefix)
{
	unsigned int best_score = 0, taken = 0;
	int best = -1, rival = -1;

	for (size_t i = 0; words_of(i) != NULL; i++) {
		unsigned int whole;
		const unsigned int count = match(words_of(i), ctl, &whole);
		const unsigned int score = count > 0 ? count * WORDS_BYTES + whole : 0;

		if (score > best_score) {
			best_score = score;
			taken = count;
			best = (int)i;
			rival = -1;
		} else if (score == best_score) {
			rival = (int)i;
		}
	}
	if (best < 0)
		return refuse_words(ctl, words_of, prefix);
	if (rival >= 0)
		return WEIR_FAIL(ctl->err, EINVAL,
				 "the abbreviation could mean \"%s%s\" or \"%s%s\"", prefix,
				 words_of(best), prefix, words_of(rival));
	ctl->operands += taken;
	ctl->count -= taken;
	return best;
}

int weir_ctl_report(const struct weir_ctl *ctl, int status, const struct weir_view *view,
		    json_t *answer)
{
	const json_t *warnings = json_object_get(answer, "warnings");

	for (size_t i = 0; i < json_array_size(warnings); i++) {
		fputs("warning: ", stderr);
		weir_put_text(json_string_value(json_array_get(warnings, i)) ?: "", stderr);
		fputc('\n', stderr);
	}
	if (status == 0 && ctl->options->json != NULL)
		status = weir_output_json(ctl->options->json, answer, ctl->err);
	if (status == 0 && view != NULL && weir_options_want_summary(ctl->options))
		weir_view_write(view, answer, stdout);
	json_decref(answer);
	return status;
}

static const char *view_words(size_t index)
{
	return weir_views[index].words;
}

static int show(const struct weir_ctl *given)
{
	struct weir_ctl ctl = *given;
	const int index = choose(&ctl, view_words, "show ");

	if (index < 0)
		return index;

	const struct weir_view *view = &weir_views[index];
	const char *only = ctl.operands[0];
	json_t *earlier = NULL, *answer = NULL;
	int status = 0;

	if (ctl.count > (view->list != NULL))
		return WEIR_FAIL(ctl.err, EINVAL, "show %s takes %s, but \"%s\" follows",
				 view->words, view->list != NULL ? "one name" : "no name",
				 ctl.operands[view->list != NULL]);
	if (view->has_rates) {
		status = weir_client_get(ctl.socket, view->route, only, &earlier, ctl.err);
		usleep(status == 0 ? RATE_INTERVAL_US : 0);
	}
	status = status ?: weir_client_get(ctl.socket, view->route, only, &answer, ctl.err);
	if (status == 0 && view->has_rates)
		weir_rows_add_rates(answer, earlier, view->list);
	if (status == 0)
		weir_view_filter(view, answer);
	json_decref(earlier);
	return weir_ctl_report(&ctl, status, view, answer);
}

int weir_ctl_post(const struct weir_ctl *ctl, const char *route, json_t *body, json_t **answer)
{
	int status = body != NULL ? -EAGAIN : WEIR_FAIL(ctl->err, EINVAL, "text must be UTF-8");

	*answer = NULL;
	for (unsigned int wait_us = FIRST_RETRY_US; status == -EAGAIN;
	     wait_us = MIN(wait_us + wait_us / 2, LAST_RETRY_US)) {
		status = weir_client_post(ctl->socket, route, body, answer, ctl->err);
		if (status == -EAGAIN)
			usleep(wait_us);
	}
	json_decref(body);
	return status;
}

static int post(const struct weir_ctl *ctl, const char *route, json_t *body,
		const struct weir_view *view)
{
	json_t *answer;
	const int status = weir_ctl_post(ctl, route, body, &answer);

	return weir_ctl_report(ctl, status, view, answer);
}

static int clear(const struct weir_ctl *ctl, const char *route)
{
	return post(ctl, route,
		    ctl->count > 0 ? json_pack("{s:s}", "only", ctl->operands[0]) : json_object(),
		    NULL);
}

static int clear_counters(const struct weir_ctl *ctl)
{
	return clear(ctl, "/v1/counters/clear");
}

static int clear_watermarks(const struct weir_ctl *ctl)
{
	return clear(ctl, "/v1/watermarks/clear");
}

static int clear_qps(const struct weir_ctl *ctl)
{
	return post(ctl, "/v1/qps/clear", json_object(), NULL);
}

json_t *weir_ctl_texts(const char *const *texts, unsigned int count)
{
	json_t *array = json_array();

	for (unsigned int i = 0; i < count; i++) {
		if (json_array_append_new(array, json_string(texts[i])) != 0) {
			json_decref(array);
			return NULL;
		}
	}
	return array;
}

static int set(const struct weir_ctl *ctl)
{
	return post(ctl, "/v1/set",
		    json_pack("{s:o}", "set", weir_ctl_texts(ctl->operands, ctl->count)), NULL);
}

static int reload(const struct weir_ctl *ctl)
{
	return post(ctl, "/v1/reload", json_object(), NULL);
}

static int set_link(const struct weir_ctl *ctl, bool up)
{
	return post(ctl, "/v1/link", json_pack("{s:s, s:b}", "port", ctl->operands[0], "up", up),
		    NULL);
}

static int link_down(const struct weir_ctl *ctl)
{
	return set_link(ctl, false);
}

static int link_up(const struct weir_ctl *ctl)
{
	return set_link(ctl, true);
}

static int start_capture(const struct weir_ctl *ctl)
{
	const char *file = ctl->operands[1];
	char folder[PATH_MAX] = "";
	uint64_t limit_bytes = 0;

	if (ctl->count > 2 && weir_parse_size(ctl->operands[2], &limit_bytes, ctl->err) != 0)
		return -EINVAL;
	if (strcmp(file, "-") == 0)
		return WEIR_FAIL(ctl->err, EINVAL, "a capture needs a file, not standard output");
	/* The running weir has a working folder of its own. */
	if (file[0] != '/' && getcwd(folder, sizeof(folder)) == NULL)
		return WEIR_FAIL(ctl->err, ENOENT, "cannot tell where %s is; give its whole path",
				 file);
	return post(ctl, "/v1/captures/start",
		    json_pack("{s:s, s:s++, s:o*}", "port", ctl->operands[0], "file", folder,
			      file[0] != '/' ? "/" : "", file, "limit_bytes",
			      ctl->count > 2 ? json_integer((json_int_t)limit_bytes) : NULL),
		    NULL);
}

static int stop_capture(const struct weir_ctl *ctl)
{
	const struct weir_view *view = weir_views;

	while (strcmp(view->words, "captures") != 0)
		view++;
	return post(ctl, "/v1/captures/stop", json_pack("{s:s}", "port", ctl->operands[0]), view);
}

static int copy(const struct weir_ctl *ctl, const char *route, bool follows)
{
	if (ctl->options->json != NULL)
		return WEIR_FAIL(ctl->err, EINVAL,
				 "this action prints to standard output in its own format, and "
				 "takes no --json");
	return weir_client_copy(ctl->socket, route, follows, stdout, ctl->err);
}

static int events(const struct weir_ctl *ctl)
{
	return copy(ctl, "/v1/events", true);
}

static int metrics(const struct weir_ctl *ctl)
{
	return copy(ctl, "/metrics", false);
}

static const struct action actions[] = {
	{"show", "VIEW [NAME]", "print one of the views below; NAME is a node or a port", 1,
	 UINT_MAX, show},
	{"clear counters", "[NAME]", "zero the counters in the views; the result keeps its counts",
	 0, 1, clear_counters},
	{"clear watermarks", "[NAME]", "reset the watermarks to the buffers' current use", 0, 1,
	 clear_watermarks},
	{"clear qps", "", "empty the list of watched flows", 0, 0, clear_qps},
	{"set", "PATH=VALUE...", "change keys of the lab or a profile; all apply, or none", 1,
	 UINT_MAX, set},
	{"reload", "", "read the lab's file again, and discard changes made by set", 0, 0, reload},
	{"link down", "NODE.PORT", "shut a port down", 1, 1, link_down},
	{"link up", "NODE.PORT", "bring a port back up", 1, 1, link_up},
	{"capture start", "NODE.PORT FILE [SIZE]",
	 "capture a port to a new pcap file, up to SIZE (default 1GB)", 2, 3, start_capture},
	{"capture stop", "NODE.PORT", "stop capturing a port", 1, 1, stop_capture},
	{"load", "PROFILE", "load a profile into weir serve; --set overrides its keys", 1, 1,
	 weir_ctl_load},
	{"start", "[JOB]", "start one job, or all jobs of the profile loaded last", 0, 1,
	 weir_ctl_start},
	{"stop", "[JOB]", "stop one job, or all jobs", 0, 1, weir_ctl_stop},
	{"result", "[JOB]", "wait for the profile to end, then report it as a run would", 0, 1,
	 weir_ctl_result},
	{"events", "", "print events as they happen, as JSON lines", 0, 0, events},
	{"metrics", "", "print the Prometheus metrics", 0, 0, metrics},
};

static const char *action_words(size_t index)
{
	return index < WEIR_DIM(actions) ? actions[index].words : NULL;
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	struct weir_ctl ctl = {options, NULL, options->operands, options->operand_count, err};
	const int index = choose(&ctl, action_words, "");

	if (index < 0)
		return index;

	const struct action *action = &actions[index];

	if (ctl.count < action->min_operands || ctl.count > action->max_operands)
		return WEIR_FAIL(err, EINVAL, "%s takes %s; see weir ctl --help", action->words,
				 action->max_operands > 0 ? action->operands : "nothing more");
	if (options->override_count > 0 && action->run != weir_ctl_load)
		return WEIR_FAIL(
			err, EINVAL,
			"--set goes only with load; to change a running weir, use weir ctl set");
	if ((options->junit != NULL || options->html != NULL ||
	     json_object_size(options->labels) > 0) &&
	    action->run != weir_ctl_result)
		return WEIR_FAIL(err, EINVAL, "--junit, --html and --label go only with result");

	const int status = weir_output_check(options->json, NULL, 0, err)
				   ?: weir_ctl_socket(options, &ctl.socket, err);

	return status ?: action->run(&ctl);
}

static void help(FILE *out)
{
	fputs("\nActions (each word may be abbreviated):\n", out);
	for (const struct action *at = actions; at < actions + WEIR_DIM(actions); at++)
		fprintf(out, "  %s %-*s%s\n", at->words, 36 - (int)strlen(at->words), at->operands,
			at->summary);
	fputs("\nViews:\n", out);
	for (const struct weir_view *view = weir_views; view->words != NULL; view++) {
		if (view->summary != NULL)
			fprintf(out, "  %-28s%s\n", view->words, view->summary);
	}
}

static const struct weir_option option_table[] = {
	WEIR_OPTION_SOCKET,
	WEIR_OPTION_SET,
	WEIR_OUTPUT_OPTIONS,
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_ctl_command = {
	.name = "ctl",
	.operands = "ACTION...",
	.summary = "Show or change a running weir, through its --socket",
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.options = option_table,
	.run = run,
	.help = help,
};
