/* SPDX-License-Identifier: BSD-3-Clause */
/* One lab clock for all processes. Those on the leader's machine read the very same TSC. */
#include <math.h>
#include <time.h>
#include <unistd.h>

#include "base/wall_clock.h"
#include "mpi/comm_state.h"

/* A reading is the quickest of this many round trips, or of as many as there is time for. */
#define PINGS 200
#define LEAST_PINGS 8
#define PINGS_S 0.05
/* Between the two readings that give a clock's rate. */
#define LEAST_SPAN_S 1.0

static bool shares_tsc(const struct weir_team *team, int process)
{
	return weir_team_shares_kernel(team, process, WEIR_LEADER) &&
	       strcmp(team->members[process].machine, team->members[WEIR_LEADER].machine) == 0;
}

static struct weir_clock_reading ping(struct weir_team *team, int process)
{
	const double deadline_s = weir_wall_s() + PINGS_S;
	struct weir_clock_reading best = {.trip_cycles = UINT64_MAX};
	bool more = true;

	for (int n = 1; more; n++) {
		uint64_t their_cycles = 0;

		more = n < LEAST_PINGS || (n < PINGS && weir_wall_s() < deadline_s);

		const uint64_t before = rte_rdtsc_precise();

		weir_team_say(team, process, WEIR_TEAM_PING, &more, sizeof(more));
		if (weir_team_expect(team, process, WEIR_TEAM_PING, &their_cycles,
				     sizeof(their_cycles)) != 0)
			break;

		const uint64_t trip = rte_rdtsc_precise() - before;

		if (trip < best.trip_cycles)
			best = (struct weir_clock_reading){before + trip / 2, their_cycles, trip};
	}
	return best;
}

static void answer_pings(struct weir_team *team)
{
	bool more = !shares_tsc(team, team->process);

	while (more &&
	       weir_team_expect(team, WEIR_LEADER, WEIR_TEAM_PING, &more, sizeof(more)) == 0) {
		const uint64_t cycles = rte_rdtsc_precise();

		weir_team_say(team, WEIR_LEADER, WEIR_TEAM_PING, &cycles, sizeof(cycles));
	}
}

int weir_team_mark_clocks(struct weir_team *team)
{
	if (!weir_team_leads(team))
		answer_pings(team);
	for (int i = 1; weir_team_leads(team) && i < team->count; i++) {
		if (!shares_tsc(team, i))
			team->followers[i].readings[0] = ping(team, i);
	}
	team->marked_s = weir_wall_s();
	return team->failure;
}

static void lead(struct weir_team *team, struct weir_clock *clock)
{
	for (int i = 1; i < team->count && team->failure == 0; i++) {
		if (shares_tsc(team, i))
			continue;
		usleep((useconds_t)(1e6 * fmax(team->marked_s + LEAST_SPAN_S - weir_wall_s(), 0)));
		team->followers[i].readings[1] = ping(team, i);
	}
	weir_clock_start(clock, team->slowdown);
	for (int i = 1; i < team->count && team->failure == 0; i++) {
		const struct weir_clock_reading *readings = team->followers[i].readings;
		const struct weir_clock theirs =
			shares_tsc(team, i) ? *clock : weir_clock_match(clock, readings);

		team->trip_s = fmax(team->trip_s, (double)readings[1].trip_cycles / clock->hz);
		weir_team_say(team, i, WEIR_TEAM_CLOCK, &theirs, sizeof(theirs));
	}
}

static double system_offset_s(const struct weir_clock *clock)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);

	const double run_s = (double)(int64_t)(rte_rdtsc() - clock->start_cycles) / clock->hz;

	return (double)(now.tv_sec * 1000000000 + now.tv_nsec - (int64_t)clock->start_ns) / 1e9 -
	       run_s;
}

int weir_team_share_clock(struct weir_team *team, struct weir_clock *clock,
			  struct weir_lab_time lab_time, struct weir_error *err)
{
	if (weir_team_barrier(team, err) != 0)
		return team->failure;
	if (weir_team_leads(team)) {
		lead(team, clock);
	} else {
		answer_pings(team);
		if (weir_team_expect(team, WEIR_LEADER, WEIR_TEAM_CLOCK, clock, sizeof(*clock)) ==
			    0 &&
		    !shares_tsc(team, team->process))
			team->offset_s = system_offset_s(clock);
	}
	team->clock = *clock;
	team->lab_time = lab_time;
	team->all.sending = true;
	team->looked_s = weir_wall_s();
	return weir_team_check(team, err);
}

int weir_team_check_clocks(struct weir_team *team)
{
	if (!weir_team_leads(team))
		answer_pings(team);
	for (int i = 1; weir_team_leads(team) && i < team->count; i++) {
		struct weir_follower *follower = &team->followers[i];

		if (shares_tsc(team, i))
			continue;

		const struct weir_clock_reading last = ping(team, i);

		if (team->failure == 0)
			follower->uncertainty_ps =
				weir_clock_uncertainty_ps(&team->clock, follower->readings, &last);
	}
	return team->failure;
}
