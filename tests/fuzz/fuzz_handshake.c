/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is said before the token is proved. The first part picks who listens: an agent ("a") or a
 * generator that dials ("g"). The others are for callers_act(), and arrive whenever it waits. With
 * the letter 'p', the other end proves that it has the token. Without that, nobody may be believed.
 */
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "callers.h"
#include "peer/agent.h"
#include "peer/dial.h"
#include "peer/token.h"

#define MAX_PARTS 64
#define TOKEN "not a secret, since it is here"

static struct weir_token token;

static struct {
	bool is_listening; /* the calls below are faked */
	bool dials; /* a generator listens, and caller 0 is its agent */
	struct bytes input;
	unsigned int parts;
	unsigned int idle_turns;
	unsigned int proofs;
	unsigned int believed;
	sig_atomic_t stop;
} scene;

static const struct weir_peer_message hello = {
	.type = WEIR_PEER_HELLO,
	.greeting = {.magic = WEIR_PEER_MAGIC, .version = WEIR_PEER_VERSION},
};

static void say(unsigned int caller, const struct weir_peer_message *message)
{
	uint8_t data[WEIR_PEER_MAX_BYTES];

	caller_say(caller, (struct bytes){data, weir_peer_write(data, message)});
}

/* Answers the challenge that has come, if one has. Our own is always zeros. */
static void prove(unsigned int caller)
{
	uint8_t data[WEIR_PEER_MAX_BYTES];
	struct weir_peer_message heard, answer = hello;
	struct weir_challenges challenges = {0};
	struct weir_error err;

	if (weir_peer_parse(data, caller_hear(caller, data, sizeof(data)), &heard) <= 0 ||
	    heard.type != (scene.dials ? WEIR_PEER_PROOF : WEIR_PEER_HELLO))
		return;
	memcpy(scene.dials ? challenges.generator : challenges.agent, heard.greeting.nonce,
	       WEIR_PEER_SECRET_BYTES);
	answer.type = scene.dials ? WEIR_PEER_WELCOME : WEIR_PEER_PROOF;
	answer.greeting.limits = (struct weir_peer_limits){.memory_bytes = 1 << 20, .qps = 4};
	must(weir_token_prove(&token, scene.dials ? WEIR_PROVER_AGENT : WEIR_PROVER_GENERATOR,
			      &challenges, answer.greeting.proof, &err),
	     &err);
	say(caller, &answer);
	scene.proofs++;
}

/* The linker sends these calls here: see meson.build. */
int real_socket(int family, int type, int protocol) __asm__("__real_socket");
int fake_socket(int family, int type, int protocol) __asm__("__wrap_socket");
int fake_bind(void) __asm__("__wrap_bind");
int fake_listen(void) __asm__("__wrap_listen");
int fake_connect(void) __asm__("__wrap_connect");
int fake_poll(struct pollfd *wanted, nfds_t count) __asm__("__wrap_poll");

int fake_socket(int family, int type, int protocol)
{
	if (!scene.is_listening)
		return real_socket(family, type, protocol);

	const int door = open_door();

	if (!scene.dials)
		return door;
	caller_socket(0);

	const int connection = accept4(door, NULL, NULL, 0);

	close(door);
	return connection;
}

int fake_bind(void)
{
	return 0;
}

int fake_listen(void)
{
	return 0;
}

int fake_connect(void)
{
	return 0;
}

int fake_poll(struct pollfd *wanted, nfds_t count)
{
	if (scene.idle_turns > 0) {
		scene.idle_turns--;
	} else if (scene.input.at == NULL || ++scene.parts > MAX_PARTS) {
		scene.stop = true;
	} else {
		const struct bytes part = next_part(&scene.input);

		if (!scene.dials || (caller_of(part) == 0 && !strchr("cw", letter_of(part))))
			callers_act(part);
		if (letter_of(part) == 'p')
			prove(scene.dials ? 0 : caller_of(part));
		/* A turn lets one caller in, and the next sends it the challenge. */
		scene.idle_turns = letter_of(part) == 'w' ? CALLERS : 2;
	}
	return ppoll(wanted, count, &(struct timespec){0}, NULL);
}

static void take_notice(const char *text)
{
	for (const char *at = text; *at != '\0'; at++)
		CHECK(*at >= ' ' && *at <= '~');
	scene.believed += strncmp(text, "serving ", strlen("serving ")) == 0;
}

static void be_agent(void)
{
	const struct weir_agent_options options = {
		.address = {.host = "127.0.0.1"},
		.token_path = "token",
		.limits = {.memory_bytes = 1 << 20, .qps = 4},
		.stop = &scene.stop,
		.notice = take_notice,
	};
	struct weir_error err;

	must(weir_agent_serve(&options, &err), &err);
}

static void be_generator(void)
{
	char path[] = "token";
	const struct weir_peer_spec spec = {
		.address = {.host = "127.0.0.1"}, .token_path = path, .timeout_ps = 3600 * WEIR_S};
	struct weir_channel channel = {0};
	struct weir_peer_limits limits;
	struct weir_error err = {0};

	scene.believed =
		succeeded(weir_peer_dial(&channel, &spec, &scene.stop, &limits, &err), &err);
	weir_channel_close(&channel);
}

static bool run(struct bytes input)
{
	struct bytes head = next_part(&input);

	scene = (typeof(scene)){
		.is_listening = true, .dials = next_byte(&head) == 'g', .input = input};
	(scene.dials ? be_generator : be_agent)();
	scene.is_listening = false;
	dismiss_callers();
	CHECK(scene.believed <= scene.proofs);
	return scene.believed > 0;
}

static void start(void)
{
	struct weir_error err;

	save("token", (struct bytes){(const uint8_t *)TOKEN, strlen(TOKEN)});
	CHECK(chmod("token", 0600) == 0);
	must(weir_token_read(&token, "token", &err), &err);
}

static void seed_message(char caller, const struct weir_peer_message *message)
{
	uint8_t data[WEIR_PEER_MAX_BYTES];

	fprintf(seed_stream(), SEPARATOR "%cs", caller);
	fwrite(data, 1, weir_peer_write(data, message), seed_stream());
}

static void seed(void)
{
	struct weir_peer_message guess = hello;

	guess.type = WEIR_PEER_PROOF;
	fputs("a" SEPARATOR "0s" SEPARATOR "0p" SEPARATOR "1s" SEPARATOR "1p", seed_stream());
	seed_message('2', &guess);
	seed_message('3', &(struct weir_peer_message){.type = WEIR_PEER_STOP});
	seed_message('0', &(struct weir_peer_message){.type = WEIR_PEER_FINISH});
	ADD_SEED(SEPARATOR "0w" SEPARATOR "0c" SEPARATOR "0s" SEPARATOR "0p");

	fputc('g', seed_stream());
	seed_message('0', &(struct weir_peer_message){.type = WEIR_PEER_BEAT});
	seed_message('0', &hello);
	fputs(SEPARATOR "0p", seed_stream());
	seed_message('0', &(struct weir_peer_message){.type = WEIR_PEER_ERROR, .text = "busy"});
	add_seed();
}

const struct target target = {.start = start, .seed = seed, .run = run};
