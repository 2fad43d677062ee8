/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/events.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/wall_clock.h"
#include "control/lost.h"
#include "engine/network.h"
#include "os/growing_file.h"
#include "os/output.h"
#include "result/value.h"

#define SPOOL_BYTES (4 << 20)
#define SLEEP_US 1000

static int share_stdout(void)
{
	const int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	return fd >= 0 ? fd : -errno;
}

int weir_events_init(struct weir_events *events, const char *path, bool live,
		     const volatile sig_atomic_t *stop, struct weir_error *err)
{
	*events = (struct weir_events){.live = live, .path = path};
	if (path == NULL)
		return 0;
	events->fd =
		weir_output_is_stdout(path) ? share_stdout() : weir_growing_open(path, 0, stop);
	if (events->fd < 0)
		return WEIR_FAIL(err, -events->fd, "cannot write %s: %s", path,
				 weir_growing_cause(events->fd));

	const struct weir_spool_options spooling = {.bytes = SPOOL_BYTES,
						    .waits = !live,
						    .patience_s = WEIR_SPOOL_PATIENCE_S,
						    .stop = stop};
	const int rc = weir_spool_open(&events->spool, events->fd, &spooling);

	if (rc == 0)
		return 0;
	close(events->fd);
	return WEIR_FAIL(err, -rc, "cannot write %s: %s", path, strerror(-rc));
}

static void write_line(struct weir_events *events, const char *line)
{
	char lost[64] = "";

	if (events->missed_lines > 0)
		snprintf(lost, sizeof(lost), WEIR_LOST_LINE, events->missed_lines);

	const struct weir_spool_part parts[] = {{lost, strlen(lost)}, {line, strlen(line)}};

	if (weir_spool_put(events->spool, parts, 2))
		events->missed_lines = 0;
	else
		events->missed_lines += line[0] != '\0';
}

/* Writes a last line that counts the missed ones. Returns false if no room comes free for it. */
static bool tell_of_missed_lines(struct weir_events *events)
{
	const double until_s = weir_wall_s() + WEIR_SPOOL_PATIENCE_S;

	while (events->missed_lines > 0 && !weir_spool_has_failed(events->spool) &&
	       weir_wall_s() < until_s) {
		usleep(SLEEP_US);
		write_line(events, "");
	}
	return events->missed_lines == 0;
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

	const bool told = tell_of_missed_lines(events);
	size_t unwritten_bytes;
	int rc = weir_spool_close(events->spool, &unwritten_bytes) ?: told ? 0 : -ETIME;

	/* Reading a stalled file could block too. */
	if (rc != 0 && rc != -ETIME && !weir_output_is_stdout(events->path))
		weir_growing_trim(events->fd, whole_lines_bytes);
	if (close(events->fd) != 0 && rc == 0)
		rc = -errno;
	return rc == 0 ? 0
		       : WEIR_FAIL(err, -rc, "cannot write the events to %s: %s", events->path,
				   weir_growing_cause(rc));
}

static char *make_line(const struct weir_events *events, const json_t *entry)
{
	g_autofree char *text = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(15));
	char stamp[64] = "";
	struct timespec now;

	if (events->live && clock_gettime(CLOCK_REALTIME, &now) == 0)
		snprintf(stamp, sizeof(stamp), "\"unix_time_s\":%lld.%03ld,", (long long)now.tv_sec,
			 now.tv_nsec / 1000000);
	return text != NULL ? g_strdup_printf("{%s%s\n", stamp, text + 1) : NULL;
}

/*
 * Drops the oldest event, or the oldest of `kind` if that fills half, so rare kinds outlast a
 * flood.
 */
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
		write_line(events, line);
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
