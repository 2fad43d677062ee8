/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What another weir process says. The first part picks who listens: an agent ("a") or a generator
 * ("g"), both past the handshake, or a side of a session ("m"). The others arrive one by one.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "engine/network.h"
#include "memif/session_message.h"
#include "peer/client/agents_state.h"
#include "peer/dial.h"
#include "peer/session.h"
#include "reader/loader.h"
#include "scene.h"

#define MAX_PARTS 64
#define SAY(...) say(&(struct weir_peer_message){__VA_ARGS__})

static const struct weir_peer_limits agent_limits = {.memory_bytes = 1 << 20, .qps = 4};
static const struct weir_run_options options = {
	.seed = 1, .duration_ps = WEIR_NEVER, .scope = WEIR_SCOPE_ALL, .slowdown = 1};
static struct weir_spec bench;

/* The end of the socket pair at which the input speaks. */
static struct {
	int socket;
	struct bytes input;
	unsigned int parts;
	struct weir_network network; /* these two if a generator listens */
	struct weir_agents *peers;
} other;

static int open_pair(int type)
{
	int ends[2];

	CHECK(socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
	other.socket = ends[1];
	return ends[0];
}

/* What is accepted is written again as it was. */
static void check_parser(struct bytes part)
{
	uint8_t *exact = exact_copy(part), again[WEIR_PEER_MAX_BYTES];
	struct weir_peer_message message;
	const int bytes = weir_peer_parse(exact, part.size, &message);

	CHECK(bytes <= (int)part.size);
	CHECK(bytes <= 0 || weir_peer_write(again, &message) == (size_t)bytes);
	free(exact);
}

/* Sends the next part and returns its size, or hangs up. */
static size_t speak(void)
{
	char unread[4096];

	while (recv(other.socket, unread, sizeof(unread), 0) > 0)
		continue;
	if (other.input.at == NULL || ++other.parts > MAX_PARTS) {
		shutdown(other.socket, SHUT_WR);
		return 0;
	}

	const struct bytes part = next_part(&other.input);

	check_parser(part);
	send(other.socket, part.at, part.size, MSG_NOSIGNAL);
	return part.size;
}

static bool be_agent(void)
{
	struct weir_peer_message message;
	struct weir_channel channel;
	struct weir_error err = {0};
	int rc = weir_channel_open(&channel, open_pair(SOCK_STREAM), UINT32_MAX);
	struct weir_agent_session *session = weir_agent_session_create(&channel, &agent_limits);

	CHECK(rc == 0 && session != NULL);
	while (rc == 0) {
		rc = weir_channel_receive(&channel, &message, &err);
		if (rc > 0)
			rc = weir_agent_session_handle(session, &message, &err);
		else if (rc == 0)
			speak();
		weir_agent_session_poll(session);
		weir_channel_flush(&channel);
	}
	weir_agent_session_destroy(session);
	weir_channel_close(&channel);
	return succeeded(rc, &err);
}

/* In place of lib/peer/dial.c, which would connect to the lab's address. */
int weir_peer_dial(struct weir_channel *channel,
		   __attribute__((unused)) const struct weir_peer_spec *spec,
		   __attribute__((unused)) const volatile sig_atomic_t *stop,
		   struct weir_peer_limits *limits, __attribute__((unused)) struct weir_error *err)
{
	*limits = agent_limits;
	return weir_channel_open(channel, open_pair(SOCK_STREAM), UINT32_MAX);
}

/*
 * The linker sends the generator's waits here, and the start of its agent thread: see meson.build.
 */
int fake_ppoll(void) __asm__("__wrap_ppoll");
int real_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*main)(void *),
		void *argument) __asm__("__real_pthread_create");
int fake_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*main)(void *),
		void *argument) __asm__("__wrap_pthread_create");

/* Time passes for the hosts. A part that is only a BEAT ends their traffic. */
int fake_ppoll(void)
{
	const uint64_t now_ps = other.parts * WEIR_US;

	weir_workload_poll(other.network.run.workload, 0, now_ps);
	for (uint32_t i = 0; i < bench.lab.port_count; i++) {
		struct weir_port *port = other.network.ports[i];

		if (port != NULL && port->node->step_ps <= now_ps)
			port->node->ops->step(port->node, now_ps);
	}
	if (speak() == WEIR_PEER_HEADER_BYTES)
		other.peers->finishing = true;
	return 1;
}

int fake_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*main)(void *),
		void *argument)
{
	return main == weir_agents_thread ? 0 : real_create(thread, attributes, main, argument);
}

static bool be_generator(void)
{
	struct weir_pool pool = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	struct weir_placement placements[8] = {0};
	const struct weir_network_options network = {.placements = placements,
						     .workers = 1,
						     .switch_pool = &pool,
						     .hosts = {.pool = &pool}};
	struct weir_error err = {0};

	for (uint32_t i = 0; i < bench.lab.port_count; i++)
		placements[i].ours = !weir_node_is_peer(&bench.lab.nodes[bench.lab.ports[i].node]);
	must(weir_network_create(&other.network, &bench, &options, &network, &err), &err);

	int rc = weir_agents_open(&other.peers, &bench.lab, &options, other.network.run.workload,
				  &err);

	other.peers->has_agent_thread = false;
	if (rc == 0) {
		weir_agents_start(other.peers);
		weir_agents_thread(other.peers);
		rc = weir_agents_finish(other.peers, &err);
		CHECK(json_dumpf(weir_agents_result(other.peers), nowhere(), 0) == 0);
	}
	weir_agents_close(other.peers);
	weir_network_destroy(&other.network);
	weir_pool_destroy(&pool);
	return succeeded(rc, &err);
}

static const struct weir_session_parameters parameters = {
	.slowdown = 1, .ring_slots = 256, .link_count = 2};

static bool meet(void)
{
	const int socket = open_pair(SOCK_SEQPACKET);
	struct weir_session_message message;
	struct weir_error err = {0};

	speak();

	const bool agreed =
		weir_session_receive(socket, &message, NULL) == 0 &&
		succeeded(weir_session_compare(&parameters, &message.parameters, &err), &err);

	close(socket);
	return agreed;
}

static bool run(struct bytes input)
{
	struct bytes head = next_part(&input);
	const uint8_t who = next_byte(&head);

	other = (typeof(other)){.input = input};

	const bool accepted = who == 'g' ? be_generator() : who == 'm' ? meet() : be_agent();

	close(other.socket);
	return accepted;
}

static void start(void)
{
	const struct weir_spec_source source = {
		.lab_text = SMALL_LAB
		"switches = { s = { mac_entries = 8; ports = { a = { device = \"net_null0\"; }; b "
		"= {}; }; }; };\n"
		"hosts = { h1 = { link = \"s.b\"; ip = \"198.18.0.2/24\"; resolve = false; };\n"
		"  h0 = { link = \"s.a\"; ip = \"198.18.0.1/24\"; mac = \"02:00:00:00:00:01\";\n"
		"         peer = { address = \"192.0.2.10\"; token_file = \"token\"; }; }; };\n",
		.profile_text =
			SMALL_PROFILE("", MESSAGES("a", "h0", "h1", "message = 500;")
						  MESSAGES("b", "h1", "h0", "verb = \"send\";")),
	};
	struct weir_error err;

	must(weir_spec_load(&bench, &source, &err), &err);
}

static void stop(void)
{
	weir_spec_free(&bench);
}

static void say(const struct weir_peer_message *message)
{
	uint8_t data[WEIR_PEER_MAX_BYTES];

	fputs(SEPARATOR, seed_stream());
	fwrite(data, 1, weir_peer_write(data, message), seed_stream());
}

static void seed_agent(enum weir_verb verb, bool receives)
{
	const struct weir_ip ip = {.version = 4, .bytes = {198, 18, 0, 1}};
	const struct weir_peer_run run = {.count = 2, .bytes = 600, .stamped = receives};

	fputc('a', seed_stream());
	SAY(WEIR_PEER_OPEN, .open = {.timeout_ms = 100000, .longest_sent_bytes = 1000, .ip = ip});
	SAY(WEIR_PEER_CREATE, .create = {verb, verb == WEIR_VERB_SEND, receives, .depth = 4,
					 .places = 2, .longest_bytes = 1000, .messages = 8});
	SAY(WEIR_PEER_CONNECT, .connect = {.other = {2, {.stride_bytes = 1024}},
					   .ip = ip,
					   .pmtu_bytes = 256,
					   .timeout = 1,
					   .max_reads = 1});
	if ((verb == WEIR_VERB_READ) == receives)
		SAY(WEIR_PEER_POST, .run = run);
	SAY(.type = WEIR_PEER_STOP);
	if (receives)
		SAY(WEIR_PEER_CHECK, .run = run);
	SAY(.type = WEIR_PEER_FINISH);
	add_seed();
}

static void seed_generator(void)
{
	fputc('g', seed_stream());
	SAY(WEIR_PEER_COUNTER, .counter = {0, "out_of_sequence"});
	SAY(WEIR_PEER_OPENED, .nic = {1, 4096, 1 << 20, 4, 1, "rxe0", "1.0"});
	for (uint32_t qp = 0; qp < 2; qp++)
		SAY(WEIR_PEER_CREATED, qp, .created = {2 + qp, {.stride_bytes = 1024}});
	for (uint32_t qp = 0; qp < 2; qp++)
		SAY(WEIR_PEER_CONNECTED, .qp = qp);
	fputs(SEPARATOR SEPARATOR SEPARATOR, seed_stream());
	SAY(WEIR_PEER_COMPLETED, 0, .completed = 1);
	SAY(WEIR_PEER_FAILED, 1, .text = "transport retry counter exceeded");
	SAY(.type = WEIR_PEER_BEAT);
	for (uint32_t qp = 0; qp < 2; qp++)
		SAY(WEIR_PEER_CHECKED, qp, .checked = {900, 0, 1});
	SAY(WEIR_PEER_COUNTER, .counter = {-1, "out_of_sequence"});
	SAY(.type = WEIR_PEER_FINISHED);
	add_seed();
}

static void seed_session(void)
{
	const int socket = open_pair(SOCK_SEQPACKET);
	struct weir_session_message message = {.parameters = parameters};

	CHECK(weir_session_send(socket, &message, NULL));
	fputs("m" SEPARATOR, seed_stream());
	fwrite(&message, sizeof(message), 1, seed_stream());
	add_seed();
	close(socket);
	close(other.socket);
}

static void seed(void)
{
	seed_agent(WEIR_VERB_WRITE, false);
	seed_agent(WEIR_VERB_SEND, true);
	seed_agent(WEIR_VERB_READ, true);
	seed_generator();
	seed_session();
}

const struct target target = {.start = start, .seed = seed, .run = run, .stop = stop};
