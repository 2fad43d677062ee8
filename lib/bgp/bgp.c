/* SPDX-License-Identifier: BSD-3-Clause */
/* A set of speakers: their life, and whether they have converged. */
#include "base/wall_clock.h"
#include "bgp/state.h"

/* The time that a NOTIFICATION is given to leave, and the longest that bgpd is waited for. */
#define NOTIFICATION_S 0.1
#define LEAVE_PATIENCE_S 2.0

void weir_bgp_notice(const struct weir_bgp *bgp, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	bgp->options.notice(bgp->options.context, text);
}

static void free_punted_port(void *data)
{
	struct weir_punted_port *port = data;

	weir_punt_free(port->punt);
	g_ptr_array_unref(port->taps);
	g_free(port);
}

int weir_bgp_open(struct weir_bgp **opened, const struct weir_bgp_spec *const *specs,
		  uint32_t count, const struct weir_bgp_options *options, struct weir_error *err)
{
	struct weir_bgp *bgp = *opened = g_new(struct weir_bgp, 1);

	*bgp = (struct weir_bgp){
		.options = *options,
		.speakers = g_new(struct weir_speaker, count),
		.punted = g_ptr_array_new_with_free_func(free_punted_port),
		.punted_by_port = g_new0(struct weir_punted_port *, options->lab->port_count),
	};
	bgp->options.folder = options->folder ?: WEIR_FRR_FOLDER;
	for (uint32_t i = 0; i < count; i++) {
		bgp->speakers[bgp->speaker_count++] =
			(struct weir_speaker){.bgp = bgp, .spec = specs[i]};

		const int rc = weir_speaker_open(&bgp->speakers[i], err);

		if (rc != 0) {
			weir_error_prefix(err, "the BGP of %s", specs[i]->name);
			return rc;
		}
	}
	return 0;
}

void weir_bgp_close(struct weir_bgp *bgp)
{
	if (bgp == NULL)
		return;
	WEIR_FOR_EACH_SPEAKER(speaker, bgp)
		weir_speaker_close(speaker);
	g_ptr_array_unref(bgp->punted);
	g_free(bgp->punted_by_port);
	g_free(bgp->speakers);
	g_free(bgp);
}

void weir_bgp_attach(struct weir_bgp *bgp)
{
	for (unsigned int i = 0; i < bgp->punted->len; i++) {
		const struct weir_punted_port *port = bgp->punted->pdata[i];

		weir_punt_attach(port->punt, bgp->options.ports[port->index]);
	}
}

void weir_bgp_detach(struct weir_bgp *bgp)
{
	for (unsigned int i = 0; i < bgp->punted->len; i++)
		weir_punt_detach(((struct weir_punted_port *)bgp->punted->pdata[i])->punt);
}

void weir_bgp_poll(struct weir_bgp *bgp)
{
	if (bgp == NULL)
		return;

	const double now_s = weir_wall_s();
	bool has_converged = true, is_restarting = false;

	for (unsigned int i = 0; i < bgp->punted->len; i++)
		weir_punted_port_poll(bgp->punted->pdata[i]);
	WEIR_FOR_EACH_SPEAKER(speaker, bgp) {
		weir_speaker_poll(speaker, now_s);

		const bool is_converged = weir_speaker_has_converged(speaker, now_s);

		has_converged &= is_converged;
		is_restarting |= speaker->keeps_routes_until_s != 0 && !is_converged;
	}
	bgp->is_restarting = is_restarting;
	if (has_converged && !bgp->has_converged)
		weir_bgp_notice(bgp, "BGP has converged");
	bgp->has_converged = has_converged;
}

static int time_out(const struct weir_speaker *speaker, struct weir_error *err)
{
	const struct weir_bgp_spec *spec = speaker->spec;
	const struct weir_bgp_neighbour *neighbour = weir_speaker_awaited(speaker);
	char text[WEIR_IP_TEXT_BYTES];

	if (!weir_vty_is_open(&speaker->vty))
		weir_error_set(
			err,
			"its FRR is not running; start weir-frr %s (scripts/frr.sh in a checkout)",
			speaker->bgp->options.folder);
	else if (neighbour != NULL)
		weir_error_set(
			err,
			"its session with %s is %s; check the link, the addresses and the ASNs",
			weir_bgp_neighbour_name(spec, neighbour, text),
			weir_bgp_state_name(speaker->sessions[neighbour - spec->neighbours].state));
	else
		weir_error_set(err, "its routes are still changing");
	weir_error_prefix(err, "the BGP of %s has not converged within its bgp.wait of %g s",
			  spec->name, weir_seconds(spec->wait_ps));
	return -ETIMEDOUT;
}

int weir_bgp_await(const struct weir_bgp *bgp, double waited_s, struct weir_error *err)
{
	const struct weir_speaker *late = NULL;
	const double now_s = weir_wall_s();
	int rc = 0;

	WEIR_FOR_EACH_SPEAKER(speaker, bgp) {
		if (speaker->spec->wait_ps == 0 || weir_speaker_has_converged(speaker, now_s))
			continue;
		rc = -EAGAIN;
		/* A speaker without FRR is the cause of its neighbours' trouble too. */
		if (waited_s >= weir_seconds(speaker->spec->wait_ps) &&
		    (late == NULL ||
		     (weir_vty_is_open(&late->vty) && !weir_vty_is_open(&speaker->vty))))
			late = speaker;
	}
	return late != NULL ? time_out(late, err) : rc;
}

bool weir_bgp_leave(struct weir_bgp *bgp)
{
	if (bgp == NULL)
		return true;

	const double now_s = weir_wall_s();
	/* A caller may have given up on an earlier attempt, and the sessions are then up again. */
	const bool begins = now_s > bgp->leaving_s + 2 * LEAVE_PATIENCE_S;
	bool has_left = true;

	if (begins)
		bgp->leaving_s = now_s;
	WEIR_FOR_EACH_SPEAKER(speaker, bgp) {
		speaker->must_clear |= begins;
		has_left &= !weir_vty_is_open(&speaker->vty) ||
			    (speaker->cleared_s > bgp->leaving_s &&
			     now_s > speaker->cleared_s + NOTIFICATION_S);
	}
	for (unsigned int i = 0; i < bgp->punted->len; i++)
		has_left &= weir_punt_has_sent_all(
			((struct weir_punted_port *)bgp->punted->pdata[i])->punt);
	return has_left || now_s > bgp->leaving_s + LEAVE_PATIENCE_S;
}

void weir_bgp_freeze(struct weir_bgp *bgp)
{
	bgp->is_frozen = true;
}

const struct weir_bgp_session *weir_bgp_sessions(const struct weir_bgp *bgp, uint32_t speaker)
{
	return bgp->speakers[speaker].sessions;
}
