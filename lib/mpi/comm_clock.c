/* SPDX-License-Identifier: BSD-3-Clause */
/* Synchronizes the processes' clocks. Those on the leader's machine share its TSC as it is. */
#include <math.h>
#include <time.h>
#include <unistd.h>

#include "base/wall_clock.h"
#include "mpi/comm_state.h"

/* A reading is the quickest of this many round trips, or of as many as there is time for. */
#define PINGS 200
#define LEAST_PINGS 8
#define PINGS_S 0.05
/* The least time between the two readings that give a clock's rate. */
#define LEAST_SPAN_S 1.0

static bool shares_tsc(const struct weir_comm *comm, int process)
{
	return weir_comm_shares_kernel(comm, process, WEIR_LEADER) &&
	       strcmp(comm->members[process].machine, comm->members[WEIR_LEADER].machine) == 0;
}

static struct weir_clock_reading ping(struct weir_comm *comm, int process)
{
	const double deadline_s = weir_wall_s() + PINGS_S;
	struct weir_clock_reading best = {.trip_cycles = UINT64_MAX};
	bool more = true;

	for (int n = 1; more; n++) {
		uint64_t their_cycles = 0;

		more = n < LEAST_PINGS || (n < PINGS && weir_wall_s() < deadline_s);

		const uint64_t before = rte_rdtsc_precise();

		weir_comm_send_bytes(comm, process, WEIR_COMM_PING, &more, sizeof(more));
		if (weir_comm_expect(comm, process, WEIR_COMM_PING, &their_cycles,
				     sizeof(their_cycles)) != 0)
			break;

		const uint64_t trip = rte_rdtsc_precise() - before;

		if (trip < best.trip_cycles)
			best = (struct weir_clock_reading){before + trip / 2, their_cycles, trip};
	}
	return best;
}

static void answer_pings(struct weir_comm *comm)
{
	bool more = !shares_tsc(comm, comm->process);

	while (more &&
	       weir_comm_expect(comm, WEIR_LEADER, WEIR_COMM_PING, &more, sizeof(more)) == 0) {
		const uint64_t cycles = rte_rdtsc_precise();

		weir_comm_send_bytes(comm, WEIR_LEADER, WEIR_COMM_PING, &cycles, sizeof(cycles));
	}
}

/* Every process calls this. The leader sets that one of each other machine's `readings`. */
static void take_readings(struct weir_comm *comm, unsigned int which)
{
	if (!weir_comm_leads(comm))
		answer_pings(comm);
	for (int i = 1; weir_comm_leads(comm) && i < comm->count; i++) {
		if (!shares_tsc(comm, i))
			comm->followers[i].readings[which] = ping(comm, i);
	}
}

int weir_comm_mark_clocks(struct weir_comm *comm)
{
	take_readings(comm, 0);
	comm->marked_s = weir_wall_s();
	return comm->failure;
}

static void lead(struct weir_comm *comm, struct weir_clock *clock)
{
	for (int i = 1; i < comm->count; i++) {
		if (!shares_tsc(comm, i))
			usleep((useconds_t)(1e6 *
					    fmax(comm->marked_s + LEAST_SPAN_S - weir_wall_s(),
						 0)));
	}
	take_readings(comm, 1);
	weir_clock_start(clock, comm->slowdown);
	for (int i = 1; i < comm->count && comm->failure == 0; i++) {
		const struct weir_clock_reading *readings = comm->followers[i].readings;
		const struct weir_clock theirs =
			shares_tsc(comm, i) ? *clock : weir_clock_match(clock, readings);

		comm->trip_s = fmax(comm->trip_s, (double)readings[1].trip_cycles / clock->hz);
		weir_comm_send_bytes(comm, i, WEIR_COMM_CLOCK, &theirs, sizeof(theirs));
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

int weir_comm_share_clock(struct weir_comm *comm, struct weir_clock *clock,
			  struct weir_lab_time lab_time, struct weir_error *err)
{
	if (weir_comm_barrier(comm, err) != 0)
		return comm->failure;
	if (weir_comm_leads(comm)) {
		lead(comm, clock);
	} else {
		take_readings(comm, 1);
		if (weir_comm_expect(comm, WEIR_LEADER, WEIR_COMM_CLOCK, clock, sizeof(*clock)) ==
			    0 &&
		    !shares_tsc(comm, comm->process))
			comm->offset_s = system_offset_s(clock);
	}
	comm->clock = *clock;
	comm->lab_time = lab_time;
	comm->all.sending = true;
	comm->polled_s = weir_wall_s();
	return weir_comm_check(comm, err);
}

int weir_comm_check_clocks(struct weir_comm *comm)
{
	take_readings(comm, 2);
	for (int i = 1; weir_comm_leads(comm) && comm->failure == 0 && i < comm->count; i++) {
		struct weir_follower *follower = &comm->followers[i];

		if (!shares_tsc(comm, i))
			follower->uncertainty_ps = weir_clock_uncertainty_ps(
				&comm->clock, follower->readings, &follower->readings[2]);
	}
	return comm->failure;
}
