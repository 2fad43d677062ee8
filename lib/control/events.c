/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/events.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "control/lost.h"
#include "result/growing.h"
#include "result/output.h"
#include "result/value.h"

#define SPOOL_BYTES (4 << 20)
#define NAP_US 1000

static int share_stdout(void)
{
	const int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	return fd >= 0 ? fd : -errno;
}

int weir_events_init(struct weir_events *events, const char *path, bool live,
		     struct weir_error *err)
{
	*events = (struct weir_events){.live = live, .path = path};
	if (path == NULL)
		return 0;
	events->fd = weir_output_is_stdout(path) ? share_stdout() : weir_growing_open(path, 0);
	if (events->fd < 0)
		return WEIR_FAIL(err, -events->fd, "cannot write %s: %s", path,
				 weir_growing_cause(events->fd));

	const int rc = weir_spool_open(&events->spool, events->fd, SPOOL_BYTES);

	if (rc == 0)
		return 0;
	close(events->fd);
	return WEIR_FAIL(err, -rc, "cannot write %s: %s", path, strerror(-rc));
}

static void write_line(struct weir_events *events, const char *line, bool may_wait)
{
	char lost[64] = "";

	if (events->missed_lines > 0)
		snprintf(lost, sizeof(lost), WEIR_LOST_LINE, events->missed_lines);

	const struct weir_spool_part parts[] = {{lost, strlen(lost)}, {line, strlen(line)}};
	bool taken;

	while (!(taken = weir_spool_put(events->spool, parts, 2)) && may_wait)
		usleep(NAP_US);
	events->missed_lines = taken ? 0 : events->missed_lines + 1;
}

static off_t whole_lines_bytes(FILE *in)
{
	off_t bytes = 0, whole = 0;

	for (int c; (c = getc_unlocked(in)) != EOF;) {
		bytes++;
		if (c == '\n')
			whole = bytes;
	}
	return whole;
}

int weir_events_close(struct weir_events *events, struct weir_error *err)
{
	for (unsigned int i = 0; i < events->count; i++)
		free(events->recent[i].line);
	if (events->spool == NULL)
		return 0;
	write_line(events, "", true);

	int rc = weir_spool_close(events->spool);

	if (rc != 0 && !weir_output_is_stdout(events->path))
		weir_growing_trim(events->fd, whole_lines_bytes);
	if (close(events->fd) != 0 && rc == 0)
		rc = -errno;
	return rc == 0 ? 0
		       : WEIR_FAIL(err, -rc, "cannot write the events to %s: %s", events->path,
				   strerror(-rc));
}

/* NULL without memory. */
static char *make_line(const struct weir_events *events, const json_t *entry)
{
	char *text = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(15));
	char stamp[64] = "";
	struct timespec now;
	char *line;

	if (text == NULL)
		return NULL;
	if (events->live && clock_gettime(CLOCK_REALTIME, &now) == 0)
		snprintf(stamp, sizeof(stamp), "\"unix_time_s\":%lld.%03ld,", (long long)now.tv_sec,
			 now.tv_nsec / 1000000);
	if (asprintf(&line, "{%s%s\n", stamp, text + 1) < 0)
		line = NULL;
	free(text);
	return line;
}

/* A kind that fills half of the room replaces its own, so that a flood leaves the rare ones. */
static void forget_one(struct weir_events *events, const char *kind)
{
	unsigned int first = 0, alike = 0;

	for (unsigned int i = events->count; i-- > 0;) {
		if (strcmp(events->recent[i].kind, kind) == 0) {
			first = i;
			alike++;
		}
	}
	if (alike < WEIR_RECENT_EVENTS / 2)
		first = 0;
	free(events->recent[first].line);
	events->count--;
	memmove(&events->recent[first], &events->recent[first + 1],
		(events->count - first) * sizeof(events->recent[0]));
}

void weir_events_add(struct weir_events *events, struct weir_server *server, const json_t *entry)
{
	char *line = server != NULL || events->spool != NULL ? make_line(events, entry) : NULL;

	if (line == NULL)
		return;
	if (events->spool != NULL)
		write_line(events, line, !events->live);
	if (server != NULL)
		weir_server_broadcast(server, line);

	struct weir_recent_event event = {.line = line};

	snprintf(event.kind, sizeof(event.kind), "%s", weir_result_text(entry, "kind"));
	if (events->count == WEIR_RECENT_EVENTS)
		forget_one(events, event.kind);
	events->recent[events->count++] = event;
}

const char *weir_events_recent(const struct weir_events *events, unsigned int index)
{
	return index < events->count ? events->recent[index].line : NULL;
}
