/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/jobs.h"

#include "base/nearest.h"
#include "workload/distributed.h"

/* A load leaves this many of the latest profiles in place whose results nobody has asked for. */
#define MAX_UNREAD_RESULTS 8

/* What a request to the workers is about. */
struct order {
	const struct weir_loaded_profile *loaded;
	uint32_t job; /* or WEIR_ALL_JOBS */
	const bool *marked; /* by job; or NULL */
	bool is_done; /* of a start: some job has started */
};

#define FOR_EACH_PROFILE(loaded, jobs) \
	for (struct weir_loaded_profile **loaded##_at = (void *)(jobs)->profiles->pdata, \
					*(loaded); \
	     ((loaded) = *loaded##_at) != NULL; loaded##_at++)

static void free_profile(void *data)
{
	struct weir_loaded_profile *loaded = data;

	weir_added_run_free(loaded->run);
	weir_profile_free(&loaded->profile);
	json_decref(loaded->settings);
	json_decref(loaded->overrides);
	json_decref(loaded->result);
	g_free(loaded->path);
	g_free(loaded->text);
	g_free(loaded);
}

void weir_jobs_init(struct weir_jobs *jobs, struct weir_live *live)
{
	*jobs = (struct weir_jobs){
		live, .profiles = g_ptr_array_new_null_terminated(1, free_profile, true)};
}

void weir_jobs_free(struct weir_jobs *jobs)
{
	if (jobs->profiles == NULL)
		return;
	jobs->live->network.run.next = NULL;
	g_ptr_array_unref(jobs->profiles);
}

static bool is_attached(const struct weir_loaded_profile *loaded)
{
	return loaded->run != NULL && loaded->run->is_attached;
}

static struct weir_workload *workload_of(const struct weir_loaded_profile *loaded)
{
	return loaded->run->run.workload;
}

/* Whether the job, or with WEIR_ALL_JOBS any job, of a run that is attached is in that state. */
static bool has_job_in(const struct weir_loaded_profile *loaded, uint32_t job,
		       enum weir_job_state state)
{
	for (uint32_t i = 0; is_attached(loaded) && i < loaded->profile.job_count; i++) {
		if ((job == WEIR_ALL_JOBS || job == i) &&
		    weir_workload_job_state(workload_of(loaded), i) == state)
			return true;
	}
	return false;
}

static bool is_running(const struct weir_loaded_profile *loaded)
{
	return has_job_in(loaded, WEIR_ALL_JOBS, WEIR_JOB_RESOLVING) ||
	       has_job_in(loaded, WEIR_ALL_JOBS, WEIR_JOB_WAITING) ||
	       has_job_in(loaded, WEIR_ALL_JOBS, WEIR_JOB_RUNNING);
}

/* Whether a `load` leaves it in place. */
static bool is_in_use(const struct weir_loaded_profile *loaded)
{
	return is_running(loaded) || loaded->owner != NULL ||
	       (is_attached(loaded) && loaded->run->is_held);
}

/* Whether its hosts are looking for their neighbours, or connecting. */
static bool is_resolving(const struct weir_loaded_profile *loaded)
{
	return is_attached(loaded) && weir_workload_start_ps(workload_of(loaded)) == WEIR_NEVER &&
	       !weir_workload_has_stopped(workload_of(loaded));
}

/* Ends an attached run in which no job is running. Its last frames may still be on their way. */
static int await_end(const struct weir_loaded_profile *loaded, struct weir_error *err)
{
	weir_workload_stop(workload_of(loaded));
	if (loaded->run->is_held)
		return WEIR_FAIL(err, EBUSY,
				 "%s has not ended: " WEIR_HELD_TEXT "; stop that first",
				 loaded->path);
	return WEIR_FAIL(err, EAGAIN, "the last frames of %s are still on their way", loaded->path);
}

void weir_jobs_supervise(struct weir_jobs *jobs)
{
	for (unsigned int i = 0; i < jobs->profiles->len; i++) {
		struct weir_loaded_profile *loaded = jobs->profiles->pdata[i];

		if (loaded->run == NULL || !weir_added_run_can_finish(loaded->run, jobs->live))
			continue;
		if (loaded->owner != NULL)
			loaded->before_end(loaded->owner, loaded);
		loaded->status = weir_added_run_finish(loaded->run, jobs->live, &loaded->result,
						       &loaded->error);
		if (loaded->owner != NULL)
			g_ptr_array_remove_index(jobs->profiles, i--);
	}
}

/* The job's index, or WEIR_ALL_JOBS if the profile has none of that name. */
static uint32_t index_of(const struct weir_profile *profile, const char *name)
{
	for (uint32_t i = 0; i < profile->job_count; i++) {
		if (strcmp(profile->jobs[i].name, name) == 0)
			return i;
	}
	return WEIR_ALL_JOBS;
}

/* Without a name, finds all jobs of the profile that was loaded last. */
static struct weir_loaded_profile *find(const struct weir_jobs *jobs, const char *name,
					uint32_t *job, struct weir_error *err)
{
	struct weir_nearest nearest = {.word = name};
	struct weir_loaded_profile *last = NULL;

	*job = WEIR_ALL_JOBS;
	FOR_EACH_PROFILE(loaded, jobs)
		last = loaded->owner == NULL ? loaded : last;
	if (last == NULL) {
		weir_error_set(err, "no profile is loaded; see weir ctl load");
		return NULL;
	}
	if (name == NULL)
		return last;
	FOR_EACH_PROFILE(loaded, jobs) {
		if (loaded->owner != NULL)
			continue;
		if ((*job = index_of(&loaded->profile, name)) != WEIR_ALL_JOBS)
			return loaded;
		for (uint32_t i = 0; i < loaded->profile.job_count; i++)
			weir_nearest_offer(&nearest, loaded->profile.jobs[i].name);
	}
	if (weir_nearest_is_close(&nearest))
		weir_error_set(err, "no job \"%s\" is loaded; did you mean %s?", name,
			       nearest.best);
	else
		weir_error_set(err, "no job \"%s\" is loaded; see weir ctl show jobs", name);
	return NULL;
}

/* Makes a run of a profile that has none attached, unless another profile's is in its way. */
static int create_run(const struct weir_jobs *jobs, const struct weir_loaded_profile *loaded,
		      uint32_t job, struct weir_added_run **run, struct weir_error *err)
{
	FOR_EACH_PROFILE(other, jobs) {
		if (!is_attached(other))
			continue;
		if (is_resolving(other))
			return WEIR_FAIL(
				err, EAGAIN,
				"the hosts are still resolving the neighbours' addresses for %s",
				other->path);
		if (loaded->profile.event_count == 0 || other->profile.event_count == 0)
			continue;
		if (!is_running(other))
			return await_end(other, err);
		return WEIR_FAIL(err, EBUSY,
				 "%s has events, and only one profile with events can run at a "
				 "time; stop %s first",
				 loaded->path, other->path);
	}
	return weir_added_run_create(run, jobs->live, &loaded->profile, loaded->settings, job, err);
}

/* Takes over `overrides`. On failure, *read is NULL. */
static int read_profile(const struct weir_jobs *jobs, const char *path, const char *text,
			json_t *overrides, struct weir_loaded_profile **read,
			struct weir_error *err)
{
	struct weir_loaded_profile *loaded = g_new0(struct weir_loaded_profile, 1);
	g_autofree const char **texts = g_new0(const char *, json_array_size(overrides) + 1);
	struct weir_spec_source source = {
		.profile_path = path, .profile_text = text, .overrides = texts};

	for (; source.override_count < json_array_size(overrides); source.override_count++)
		texts[source.override_count] =
			json_string_value(json_array_get(overrides, source.override_count));
	*loaded = (struct weir_loaded_profile){
		.path = g_strdup(path), .text = g_strdup(text), .overrides = overrides};

	const int rc = weir_profile_load(&loaded->profile, &loaded->settings,
					 &jobs->live->spec->lab, &source, err);

	if (rc != 0)
		g_clear_pointer(&loaded, free_profile);
	*read = loaded;
	return rc;
}

/* Finds what only connecting the jobs shows, so that it is refused now and not at the start. */
static int try_out(const struct weir_jobs *jobs, const struct weir_loaded_profile *loaded,
		   const struct weir_loaded_profile *replaced, struct weir_error *err)
{
	struct weir_added_run *run = NULL;

	FOR_EACH_PROFILE(other, jobs) {
		for (uint32_t i = 0; other != replaced && i < loaded->profile.job_count; i++) {
			const char *name = loaded->profile.jobs[i].name;

			if (index_of(&other->profile, name) == WEIR_ALL_JOBS)
				continue;
			if (replaced == NULL && is_attached(other) && other->run->is_held)
				return await_end(other, err);
			if (replaced != NULL || is_running(other))
				return WEIR_FAIL(err, EEXIST,
						 "%s: %s also has a job named %s; stop that "
						 "profile's jobs first, or rename the job",
						 loaded->path, other->path, name);
		}
	}

	const int rc = create_run(jobs, loaded, WEIR_ALL_JOBS, &run, err)
			       ?: weir_added_run_check_expectations(run, jobs->live, err);

	weir_added_run_free(run);
	return rc;
}

static bool shares_a_name(const struct weir_profile *a, const struct weir_profile *b)
{
	for (uint32_t i = 0; i < a->job_count; i++) {
		if (index_of(b, a->jobs[i].name) != WEIR_ALL_JOBS)
			return true;
	}
	return false;
}

/* Unloads the profiles that `loading` takes the place of. */
static int make_room(struct weir_jobs *jobs, const struct weir_profile *loading,
		     struct weir_error *err)
{
	unsigned int running = 0, unread = 0;

	FOR_EACH_PROFILE(loaded, jobs) {
		if (is_attached(loaded) && !is_in_use(loaded))
			return await_end(loaded, err);
		running += is_attached(loaded);
	}
	if (running >= WEIR_MAX_PROFILES)
		return WEIR_FAIL(err, E2BIG,
				 "%d profiles are running, which is the limit; stop one",
				 WEIR_MAX_PROFILES);
	for (unsigned int i = jobs->profiles->len; i-- > 0;) {
		const struct weir_loaded_profile *loaded = jobs->profiles->pdata[i];

		if (is_attached(loaded))
			continue;
		if (loaded->result == NULL || loaded->result_was_read ||
		    shares_a_name(&loaded->profile, loading) || ++unread > MAX_UNREAD_RESULTS)
			g_ptr_array_remove_index(jobs->profiles, i);
	}
	return 0;
}

int weir_jobs_load(struct weir_jobs *jobs, const char *path, const char *text, json_t *overrides,
		   struct weir_error *err)
{
	struct weir_loaded_profile *loaded;
	int rc = read_profile(jobs, path, text, json_incref(overrides) ?: json_array(), &loaded,
			      err);

	if (rc != 0)
		return rc;
	rc = try_out(jobs, loaded, NULL, err) ?: make_room(jobs, &loaded->profile, err);
	if (rc == 0)
		g_ptr_array_add(jobs->profiles, loaded);
	else
		free_profile(loaded);
	return rc;
}

static void start_jobs(void *context, struct weir_worker *worker)
{
	struct order *order = context;

	for (uint32_t i = 0; i < order->loaded->profile.job_count; i++) {
		if ((order->job == WEIR_ALL_JOBS || order->job == i) &&
		    (order->marked == NULL || order->marked[i]) &&
		    weir_workload_can_start_job(workload_of(order->loaded), i)) {
			weir_workload_start_job(workload_of(order->loaded), i, worker->now_ps);
			order->is_done = true;
			/* However long the run has been idle, the job is not stuck. */
			order->loaded->run->run.quiet_s = 0;
		}
	}
}

/* Starts more jobs in the profile's run, or ends that run if it must make way for a new one. */
static int start_in_run(struct weir_jobs *jobs, struct weir_loaded_profile *loaded, uint32_t job,
			struct weir_error *err)
{
	const char *name = job != WEIR_ALL_JOBS ? loaded->profile.jobs[job].name : NULL;

	if (has_job_in(loaded, WEIR_ALL_JOBS, WEIR_JOB_RESOLVING))
		return WEIR_FAIL(err, EAGAIN,
				 "the hosts are still resolving their neighbours' addresses");
	if (is_running(loaded) || (name != NULL && has_job_in(loaded, job, WEIR_JOB_IDLE))) {
		struct order order = {loaded, .job = job};

		/* Only while the workers wait can the run not end under our hands. */
		weir_live_ask_together(jobs->live, start_jobs, &order);
		if (order.is_done)
			return 0;
	}
	if (!is_running(loaded) || weir_workload_is_stopping(workload_of(loaded)))
		return await_end(loaded, err);
	if (name == NULL)
		return WEIR_FAIL(err, EALREADY, "%s is running already", loaded->path);
	if (has_job_in(loaded, job, WEIR_JOB_WAITING))
		return WEIR_FAIL(err, EALREADY,
				 "job %s is waiting for the jobs in its `after` to finish", name);
	if (has_job_in(loaded, job, WEIR_JOB_RUNNING))
		return WEIR_FAIL(err, EALREADY, "job %s is running already", name);
	return WEIR_FAIL(err, EBUSY,
			 "job %s has run, and can start again only once the other jobs of %s have "
			 "ended; a stream, or a job in a profile of its own, can start at any time",
			 name, loaded->path);
}

int weir_jobs_start(struct weir_jobs *jobs, const char *name, struct weir_error *err)
{
	uint32_t job;
	struct weir_loaded_profile *loaded = find(jobs, name, &job, err);
	struct weir_added_run *run;

	if (loaded == NULL)
		return -ENOENT;

	const bool joins_run = is_attached(loaded);
	const int rc = joins_run ? start_in_run(jobs, loaded, job, err)
				 : create_run(jobs, loaded, job, &run, err);

	if (rc != 0)
		return rc;
	loaded->start_number = ++jobs->starts;
	if (joins_run)
		return 0;
	weir_added_run_attach(run, jobs->live);
	weir_added_run_free(loaded->run);
	g_clear_pointer(&loaded->result, json_decref);
	loaded->run = run;
	loaded->status = 0;
	loaded->result_was_read = false;
	return 0;
}

static void stop_job(void *context, struct weir_worker *worker)
{
	const struct order *order = context;

	weir_workload_stop_job(workload_of(order->loaded), order->job, worker->index,
			       worker->now_ps);
}

void weir_jobs_stop_job(struct weir_jobs *jobs, const struct weir_loaded_profile *loaded,
			uint32_t job)
{
	if (has_job_in(loaded, job, WEIR_JOB_RESOLVING))
		weir_workload_stop(workload_of(loaded));
	for (uint32_t i = 0; i < loaded->profile.job_count; i++) {
		if ((job == WEIR_ALL_JOBS || job == i) &&
		    (has_job_in(loaded, i, WEIR_JOB_WAITING) ||
		     has_job_in(loaded, i, WEIR_JOB_RUNNING)))
			weir_live_ask_each(jobs->live, stop_job, &(struct order){loaded, .job = i});
	}
}

int weir_jobs_stop(struct weir_jobs *jobs, const char *name, struct weir_error *err)
{
	uint32_t job = WEIR_ALL_JOBS;
	const struct weir_loaded_profile *only = name != NULL ? find(jobs, name, &job, err) : NULL;
	bool has_ended = true;

	if (name != NULL && only == NULL)
		return -ENOENT;
	FOR_EACH_PROFILE(loaded, jobs) {
		if (only != NULL && loaded != only)
			continue;
		weir_jobs_stop_job(jobs, loaded, job);
		has_ended &= !has_job_in(loaded, job, WEIR_JOB_RESOLVING) &&
			     !has_job_in(loaded, job, WEIR_JOB_WAITING) &&
			     !has_job_in(loaded, job, WEIR_JOB_RUNNING);
	}
	return has_ended ? 0 : WEIR_FAIL(err, EAGAIN, "the jobs are still stopping");
}

/* A copy of a profile's settings, without the rates of its streams. */
static json_t *without_rates(const struct weir_loaded_profile *loaded)
{
	json_t *copy = json_deep_copy(loaded->settings);

	for (uint32_t i = 0; i < loaded->profile.job_count; i++) {
		const struct weir_job_spec *job = &loaded->profile.jobs[i];
		json_t *keys = json_object_get(json_object_get(copy, "jobs"), job->name);

		if (job->pattern != WEIR_PATTERN_STREAM)
			continue;
		json_object_del(keys, "rate");
		json_object_del(keys, "pps");
	}
	return copy;
}

static void set_rate(void *context, struct weir_worker *worker)
{
	const struct order *order = context;

	weir_workload_set_rate(workload_of(order->loaded), order->job,
			       &order->loaded->profile.jobs[order->job].stream, worker->index,
			       worker->now_ps);
}

/* Leaves the stream's old sizes in `wanted`, since the workers use them until they have been asked.
 */
static void change_stream(struct weir_jobs *jobs, struct weir_loaded_profile *loaded, uint32_t job,
			  struct weir_stream_spec *wanted)
{
	struct weir_stream_spec *stream = &loaded->profile.jobs[job].stream;
	struct weir_frame_sizes *old_sizes = stream->sizes;

	stream->rate_bps = wanted->rate_bps;
	stream->load = wanted->load;
	stream->frame_bytes = wanted->frame_bytes;
	stream->sizes = wanted->sizes;
	wanted->sizes = old_sizes;
	weir_live_ask_each(jobs->live, set_rate, &(struct order){loaded, .job = job});
}

/* Gives a profile that is running the rates of `wanted`, which may differ in nothing else. */
static int take_rates(struct weir_jobs *jobs, struct weir_loaded_profile *running,
		      const struct weir_loaded_profile *wanted, struct weir_error *err)
{
	json_t *before = without_rates(running), *after = without_rates(wanted);
	const bool differ_in_rates_only = json_equal(before, after);

	json_decref(before);
	json_decref(after);
	if (!differ_in_rates_only && !is_running(running))
		return await_end(running, err);
	if (!differ_in_rates_only)
		return WEIR_FAIL(
			err, EBUSY,
			"while %s runs, only the rate of a stream can change; stop it first",
			running->path);
	for (uint32_t i = 0; i < running->profile.job_count; i++) {
		const struct weir_stream_spec *stream = &running->profile.jobs[i].stream;
		struct weir_stream_spec *new = &wanted->profile.jobs[i].stream;

		if (stream->rate_bps != new->rate_bps || stream->load != new->load)
			change_stream(jobs, running, i, new);
	}
	json_decref(running->settings);
	running->settings = running->run->run.profile_settings = json_incref(wanted->settings);
	json_array_clear(running->overrides);
	json_array_extend(running->overrides, wanted->overrides);
	return 0;
}

/* Puts `wanted` in the place of a profile that is not running, whose result it keeps. */
static int replace(struct weir_jobs *jobs, struct weir_loaded_profile *old,
		   struct weir_loaded_profile *wanted, struct weir_error *err)
{
	const int rc = try_out(jobs, wanted, old, err);
	const struct weir_loaded_profile kept = *old;

	if (rc != 0)
		return rc;
	*old = *wanted;
	*wanted = kept;
	old->start_number = kept.start_number;
	old->result = json_incref(kept.result);
	old->result_was_read = kept.result_was_read;
	old->status = kept.status;
	old->error = kept.error;
	return 0;
}

/* The profile that has the job of "jobs.NAME.KEY=VALUE"; for other keys, the one loaded last. */
static struct weir_loaded_profile *find_overridden(const struct weir_jobs *jobs,
						   const char *override, struct weir_error *err)
{
	g_auto(GStrv) keys = g_strsplit_set(override, ".=", 3);
	const bool names_job = g_strv_length(keys) == 3 && strcmp(keys[0], "jobs") == 0 &&
			       strchr(keys[1], '*') == NULL;
	uint32_t job;

	return find(jobs, names_job ? keys[1] : NULL, &job, err);
}

int weir_jobs_set(struct weir_jobs *jobs, json_t *overrides, struct weir_error *err)
{
	struct weir_loaded_profile *loaded = NULL, *wanted;

	for (size_t i = 0; i < json_array_size(overrides); i++) {
		struct weir_loaded_profile *found =
			find_overridden(jobs, json_string_value(json_array_get(overrides, i)), err);

		if (found == NULL)
			return -ENOENT;
		if (loaded != NULL && found != loaded)
			return WEIR_FAIL(err, EINVAL, "set can change one profile at a time");
		loaded = found;
	}
	if (loaded == NULL)
		return 0;

	json_t *all = json_copy(loaded->overrides);
	int rc = weir_overrides_merge(all, overrides, err);

	if (rc != 0) {
		json_decref(all);
		return rc;
	}
	rc = read_profile(jobs, loaded->path, loaded->text, all, &wanted, err);
	if (rc != 0)
		return rc;
	rc = is_attached(loaded) ? take_rates(jobs, loaded, wanted, err)
				 : replace(jobs, loaded, wanted, err);
	free_profile(wanted);
	return rc;
}

int weir_jobs_find_ended(struct weir_jobs *jobs, const char *name,
			 const struct weir_loaded_profile **ended, struct weir_error *err)
{
	uint32_t job;
	struct weir_loaded_profile *found = find(jobs, name, &job, err);

	if (found == NULL)
		return -ENOENT;
	FOR_EACH_PROFILE(loaded, jobs) {
		if (name == NULL && loaded->start_number > found->start_number)
			found = loaded;
	}
	*ended = found;
	if (found->start_number == 0)
		return WEIR_FAIL(err, ENODATA, "%s has not been started, so it has no result",
				 found->path);
	if (is_in_use(found))
		return WEIR_FAIL(err, EAGAIN, "%s is still running", found->path);
	if (is_attached(found))
		return await_end(found, err);
	found->result_was_read = true;
	return 0;
}

int weir_jobs_read(const struct weir_jobs *jobs, const char *name, json_t *data,
		   struct weir_loaded_profile **read, struct weir_error *err)
{
	const struct weir_spec_source source = {.profile_path = name, .profile_data = data};

	*read = g_new0(struct weir_loaded_profile, 1);
	(*read)->path = g_strdup(name);

	const int rc =
		weir_profile_load(&(*read)->profile, NULL, &jobs->live->spec->lab, &source, err);

	if (rc != 0)
		g_clear_pointer(read, free_profile);
	return rc;
}

int weir_jobs_check_launch(const struct weir_jobs *jobs, struct weir_error *err)
{
	unsigned int running = 0;

	FOR_EACH_PROFILE(loaded, jobs) {
		if (is_resolving(loaded))
			return WEIR_FAIL(
				err, EAGAIN,
				"the hosts are still resolving their neighbours' addresses");
		running += is_attached(loaded);
	}
	if (running >= WEIR_MAX_PROFILES)
		return WEIR_FAIL(err, EAGAIN, "%d runs have not ended, which is the limit",
				 WEIR_MAX_PROFILES);
	return 0;
}

int weir_jobs_launch(struct weir_jobs *jobs, struct weir_loaded_profile *loaded, uint32_t job,
		     weir_jobs_end_fn *before_end, void *owner, struct weir_error *err)
{
	const int rc = weir_jobs_check_launch(jobs, err)
			       ?: create_run(jobs, loaded, job, &loaded->run, err);

	if (rc != 0) {
		free_profile(loaded);
		return rc;
	}
	loaded->before_end = before_end;
	loaded->owner = owner;
	weir_added_run_attach(loaded->run, jobs->live);
	g_ptr_array_add(jobs->profiles, loaded);
	return 0;
}

void weir_jobs_start_marked(struct weir_jobs *jobs, const struct weir_loaded_profile *loaded,
			    const bool *marked)
{
	weir_live_ask_together(jobs->live, start_jobs,
			       &(struct order){loaded, .job = WEIR_ALL_JOBS, .marked = marked});
}

void weir_jobs_change_stream(struct weir_jobs *jobs, struct weir_loaded_profile *loaded,
			     uint32_t job, struct weir_loaded_profile *wanted)
{
	change_stream(jobs, loaded, job, &wanted->profile.jobs[0].stream);
	free_profile(wanted);
}
