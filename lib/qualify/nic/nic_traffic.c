/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/nic/nic_traffic.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "os/shell.h"

#define SLEEP_US 10000
/* Time for the command to end by itself: killing it may also end the user's perftest server. */
#define GRACE_SLEEPS 200
/* Between two runs, for a server to come back. */
#define REST_SLEEPS 20

static void *repeat(void *argument)
{
	struct weir_nic_traffic *traffic = argument;
	/* Standard output may be carrying the result. */
	const struct weir_shell_command command = {.text = traffic->command,
						   .output_fd = STDERR_FILENO,
						   .timeout_s = INFINITY,
						   .stop = &traffic->stop};

	while (!traffic->last) {
		struct weir_error why;

		if (weir_shell_run(&command, &why) == 0) {
			traffic->successes++;
		} else {
			pthread_mutex_lock(&traffic->lock);
			traffic->why = why;
			pthread_mutex_unlock(&traffic->lock);
			traffic->failures++;
		}
		for (unsigned int i = 0; i < REST_SLEEPS && !traffic->last; i++)
			usleep(SLEEP_US);
	}
	traffic->ended = true;
	return NULL;
}

int weir_nic_traffic_start(struct weir_nic_traffic *traffic, const char *command,
			   struct weir_error *err)
{
	*traffic = (struct weir_nic_traffic){.command = command, .lock = PTHREAD_MUTEX_INITIALIZER};

	const int code = pthread_create(&traffic->thread, NULL, repeat, traffic);

	if (code == 0)
		return 0;
	traffic->command = NULL;
	return WEIR_FAIL(err, ENOMEM, "--traffic: cannot start a thread: %s", strerror(code));
}

int weir_nic_traffic_error(struct weir_nic_traffic *traffic, struct weir_error *err)
{
	pthread_mutex_lock(&traffic->lock);
	weir_error_set(err, "--traffic: the command %s", traffic->why.text);
	pthread_mutex_unlock(&traffic->lock);
	return -EIO;
}

void weir_nic_traffic_stop(struct weir_nic_traffic *traffic)
{
	if (traffic->command == NULL)
		return;
	traffic->last = true;
	for (unsigned int i = 0; i < GRACE_SLEEPS && !traffic->ended; i++)
		usleep(SLEEP_US);
	traffic->stop = 1;
	pthread_join(traffic->thread, NULL);
	traffic->command = NULL;
}
