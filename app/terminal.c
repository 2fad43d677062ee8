/* SPDX-License-Identifier: BSD-3-Clause */
#include "terminal.h"

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/macros.h"

/* ENTER selects the alternate screen, hides the cursor and stops line wrap. LEAVE undoes it. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define USUAL_HEIGHT 24

static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};

/* A handler can reach nothing but globals. */
static volatile sig_atomic_t ended, suspended;
static struct termios saved;

static void on_signal(int number)
{
	if (number == SIGTSTP)
		suspended = 1;
	else if (number != SIGWINCH)
		ended = 1;
}

static void enter(void)
{
	struct sigaction action = {.sa_handler = on_signal};
	struct termios keys = saved;

	for (size_t i = 0; i < WEIR_DIM(signals); i++)
		sigaction(signals[i], &action, NULL);
	keys.c_lflag &= ~(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	keys.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	fputs(ENTER, stdout);
}

int weir_terminal_open(struct weir_error *err)
{
	const char *kind = getenv("TERM");

	if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &saved) != 0 ||
	    (kind != NULL && strcmp(kind, "dumb") == 0))
		return WEIR_FAIL(err, ENOTTY,
				 "top needs a terminal; elsewhere, use weir ctl show interfaces "
				 "counters");
	/* A screen at a time, so that it does not flicker. */
	setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
	enter();
	return 0;
}

void weir_terminal_close(void)
{
	/* A signal may have cut a write short. */
	clearerr(stdout);
	fputs(LEAVE, stdout);
	fflush(stdout);
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
}

unsigned int weir_terminal_height(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row
									       : USUAL_HEIGHT;
}

void weir_terminal_draw(const char *text)
{
	const unsigned int height = weir_terminal_height();

	for (unsigned int line = 1; line <= height; line++) {
		const int length = (int)strcspn(text, "\n");

		printf("\033[%u;1H\033[K%.*s", line, length, text);
		text += length + (text[length] == '\n');
	}
	fflush(stdout);
}

static bool has_input(int wait_ms)
{
	return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, wait_ms) > 0;
}

static int read_key(void)
{
	unsigned char key, rest[2];

	if (read(STDIN_FILENO, &key, 1) != 1)
		return WEIR_TERMINAL_END;
	if (key != '\033' || !has_input(0) || read(STDIN_FILENO, rest, 2) != 2)
		return key;
	return rest[1] == 'A'	? WEIR_TERMINAL_UP
	       : rest[1] == 'B' ? WEIR_TERMINAL_DOWN
				: WEIR_TERMINAL_NOTHING;
}

int weir_terminal_wait(double wait_s)
{
	struct pollfd input = {STDIN_FILENO, POLLIN, 0};
	const struct timespec wait = {(time_t)wait_s,
				      (long)((wait_s - (double)(time_t)wait_s) * 1e9)};
	sigset_t all, usual;

	/* So that a signal cannot come between the look at the flags and the wait. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);

	const bool has_key = !ended && !suspended && ppoll(&input, 1, &wait, &usual) > 0;

	sigprocmask(SIG_SETMASK, &usual, NULL);
	if (suspended) {
		suspended = 0;
		weir_terminal_close();
		signal(SIGTSTP, SIG_DFL);
		raise(SIGTSTP);
		enter();
		return WEIR_TERMINAL_NOTHING;
	}
	return ended ? WEIR_TERMINAL_END : has_key ? read_key() : WEIR_TERMINAL_NOTHING;
}
