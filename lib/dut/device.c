/* SPDX-License-Identifier: BSD-3-Clause */
#include "dut/device.h"

#include <glib.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/wall_clock.h"
#include "dut/dialect.h"

#define SLEEP_S 0.02
#define NOTICED_WAIT_S 2.0
#define LEAST_FOLLOW_S 1.0
#define MAX_QUERY_STEPS 4

struct weir_dut {
	const char *name;
	struct weir_dut_channel channel;
	const struct weir_dut_dialect *dialect;
	Gnmi__Encoding encoding;
	struct weir_dut_listener listener;
	atomic_uint answered; /* a mask of the dialect's queries that it has ever answered */
	_Atomic double counter_age_s; /* as of the latest reading */
};

static const struct weir_dut_dialect *choose_dialect(const Gnmi__CapabilityResponse *answer,
						     const char *given)
{
	bool is_sonic = false, is_weir = false;

	for (size_t i = 0; answer != NULL && i < answer->n_supported_models; i++) {
		const char *model = answer->supported_models[i]->name;

		is_sonic |= g_str_has_prefix(model, "sonic-");
		is_weir |= g_str_has_prefix(model, "weir");
	}
	if (given != NULL)
		is_sonic = strcmp(given, weir_dut_sonic.name) == 0;
	return is_sonic ? &weir_dut_sonic : is_weir ? &weir_dut_weir : &weir_dut_openconfig;
}

static Gnmi__Encoding choose_encoding(const Gnmi__CapabilityResponse *answer)
{
	static const Gnmi__Encoding liked[] = {GNMI__ENCODING__JSON_IETF, GNMI__ENCODING__PROTO,
					       GNMI__ENCODING__JSON};

	for (size_t i = 0; answer != NULL && i < WEIR_DIM(liked); i++) {
		for (size_t k = 0; k < answer->n_supported_encodings; k++) {
			if (answer->supported_encodings[k] == liked[i])
				return liked[i];
		}
	}
	return liked[0];
}

static int ask_capabilities(struct weir_dut *dut, struct weir_dut_stop stop, struct weir_error *err)
{
	const Gnmi__CapabilityRequest request = GNMI__CAPABILITY_REQUEST__INIT;
	const char *given = dut->channel.settings.dialect;
	ProtobufCMessage *answer;
	const int rc = weir_dut_call(&dut->channel, "Capabilities", &request.base,
				     &gnmi__capability_response__descriptor, &answer, stop, err);

	dut->channel.has_answered = rc == 0;
	dut->dialect = choose_dialect((const Gnmi__CapabilityResponse *)answer, given);
	dut->encoding = choose_encoding((const Gnmi__CapabilityResponse *)answer);
	protobuf_c_message_free_unpacked(answer, NULL);
	if (rc == -ENOENT && given == NULL)
		weir_error_prefix(err, "it does not say which models it supports, so add "
				       "dialect=openconfig or dialect=sonic");
	return rc == -ENOENT && given != NULL ? 0 : rc;
}

int weir_dut_open(struct weir_dut **dut, const char *name, const char *settings,
		  struct weir_dut_listener listener, struct weir_dut_stop stop,
		  struct weir_error *err)
{
	struct weir_dut *made = g_new0(struct weir_dut, 1);

	*dut = made;
	made->name = name;
	made->listener = listener;

	const int rc = weir_dut_channel_open(&made->channel, settings, err)
			       ?: ask_capabilities(made, stop, err);

	if (rc != 0)
		weir_error_prefix(err, "--dut %s", name);
	return rc;
}

void weir_dut_close(struct weir_dut *dut)
{
	if (dut != NULL)
		weir_dut_channel_close(&dut->channel);
	g_free(dut);
}

const char *weir_dut_name(const struct weir_dut *dut)
{
	return dut->name;
}

const char *weir_dut_dialect(const struct weir_dut *dut)
{
	return dut->dialect->name;
}

bool weir_dut_may_be_stale(const struct weir_dut *dut)
{
	return !dut->dialect->is_never_stale;
}

static int get(const struct weir_dut *dut, const struct weir_dut_query *query,
	       struct weir_dut_draft *draft, struct weir_dut_stop stop, struct weir_error *err)
{
	g_auto(GStrv) names = g_strsplit(query->path, "/", MAX_QUERY_STEPS);
	g_autofree char *target = g_strdup(query->target ?: dut->channel.settings.target ?: "");
	g_autofree char *origin = g_strdup(query->origin ?: "");
	Gnmi__PathElem elems[MAX_QUERY_STEPS], *elem_list[MAX_QUERY_STEPS];
	Gnmi__Path prefix, path, *path_list = &path;
	Gnmi__GetRequest request = GNMI__GET_REQUEST__INIT;
	ProtobufCMessage *answer;

	gnmi__path__init(&prefix);
	gnmi__path__init(&path);
	for (; names[path.n_elem] != NULL; path.n_elem++) {
		gnmi__path_elem__init(&elems[path.n_elem]);
		elems[path.n_elem].name = names[path.n_elem];
		elem_list[path.n_elem] = &elems[path.n_elem];
	}
	path.elem = elem_list;
	path.origin = origin;
	prefix.target = target;
	request.prefix = target[0] != '\0' ? &prefix : NULL;
	request.n_path = 1;
	request.path = &path_list;
	request.encoding = dut->encoding;

	const int rc = weir_dut_call(&dut->channel, "Get", &request.base,
				     &gnmi__get_response__descriptor, &answer, stop, err)
			       ?: weir_dut_answer_walk((const Gnmi__GetResponse *)answer,
						       query->take, draft, err);

	protobuf_c_message_free_unpacked(answer, NULL);
	if (rc != 0 && rc != -EINTR)
		weir_error_prefix(err, "%s%s/%s", query->target ?: origin,
				  query->target != NULL || query->origin != NULL ? ":" : "",
				  query->path);
	return rc;
}

static int ask_all(struct weir_dut *dut, struct weir_dut_draft *draft, struct weir_dut_stop stop,
		   struct weir_error *err)
{
	for (const struct weir_dut_query *query = dut->dialect->queries; query->path != NULL;
	     query++) {
		const unsigned int bit = 1U << (query - dut->dialect->queries);
		const int rc = get(dut, query, draft, stop, err);

		/* SONiC says NOT_FOUND for any trouble, so what was there once must be there. */
		if (rc == 0)
			dut->answered |= bit;
		else if (rc != -ENOENT || query->is_required ||
			 ((dut->answered & bit) != 0 && !query->may_vanish))
			return rc;
	}
	if (dut->dialect->finish != NULL)
		dut->dialect->finish(draft);
	return 0;
}

/* Free the reading even if this fails. */
static int read_now(struct weir_dut *dut, struct weir_dut_reading *reading,
		    struct weir_dut_stop stop, struct weir_error *err)
{
	json_auto_t *notes = json_object();
	const double given_s = dut->channel.settings.refresh_s;

	*reading = weir_dut_reading_new();

	const int rc = ask_all(dut, &(struct weir_dut_draft){dut->name, reading, notes}, stop, err)
			       ?: weir_dut_reading_finish(reading, err);
	const double age_s = fmax(reading->counter_age_s, reading->gauge_age_s);

	if (rc != 0)
		return rc;
	if (!isnan(given_s))
		reading->counter_age_s = reading->gauge_age_s = given_s;
	else if (age_s > WEIR_DUT_MAX_REFRESH_S)
		return WEIR_FAIL(err, ETIME,
				 "it refreshes some figures only every %g s, and weir waits at "
				 "most %g s",
				 age_s, WEIR_DUT_MAX_REFRESH_S);
	dut->counter_age_s = reading->counter_age_s;
	return 0;
}

/* A poller also takes time to do its round, and may be late. */
static double wait_for(double age_s)
{
	return 1.1 * age_s + fmin(age_s, 1);
}

static int sleep_until(double until_s, struct weir_dut_stop stop, struct weir_error *err)
{
	for (double left_s; (left_s = until_s - weir_wall_s()) > 0 && !weir_dut_is_stopped(stop);)
		usleep((useconds_t)ceil(1e6 * fmin(left_s, SLEEP_S)));
	return weir_dut_is_stopped(stop) ? WEIR_FAIL(err, EINTR, "interrupted") : 0;
}

static void tell_of_wait(const struct weir_dut *dut, double wait_s)
{
	if (wait_s < NOTICED_WAIT_S || dut->listener.notice == NULL)
		return;

	g_autofree char *text =
		g_strdup_printf("waiting %.0f s for %s to refresh its figures", wait_s, dut->name);

	dut->listener.notice(dut->listener.context, text);
}

/* Only a reading says how old it may be, so the first one may turn out to be too early. */
int weir_dut_read_after(struct weir_dut *dut, double since_s, enum weir_dut_freshness freshness,
			struct weir_dut_span *span, struct weir_dut_stop stop,
			struct weir_error *err)
{
	bool is_fresh = false;
	int rc = 0;

	while (rc == 0 && !is_fresh) {
		const double asked_s = weir_wall_s();
		struct weir_dut_reading reading;

		rc = read_now(dut, &reading, stop, err);

		const double fresh_s = since_s + wait_for(fmax(reading.counter_age_s,
							       freshness == WEIR_DUT_FRESH_FIGURES
								       ? reading.gauge_age_s
								       : 0));

		is_fresh = asked_s >= fresh_s;
		if (rc == 0 && (is_fresh || span->first != NULL))
			weir_dut_span_add(span, &reading);
		weir_dut_reading_free(&reading);
		if (rc == 0 && !is_fresh) {
			tell_of_wait(dut, fresh_s - weir_wall_s());
			rc = sleep_until(fresh_s, stop, err);
		}
	}
	if (rc != 0)
		weir_error_prefix(err, "--dut %s", dut->name);
	return rc;
}

/* A reading that fails is passed over: the device may be restarting, and the last one decides. */
void weir_dut_follow(struct weir_dut *dut, struct weir_dut_span *span, struct weir_dut_stop stop)
{
	struct weir_error unused;

	while (sleep_until(weir_wall_s() + fmax(dut->counter_age_s, LEAST_FOLLOW_S), stop,
			   &unused) == 0) {
		struct weir_dut_reading reading;

		if (read_now(dut, &reading, stop, &unused) == 0)
			weir_dut_span_add(span, &reading);
		weir_dut_reading_free(&reading);
	}
}
