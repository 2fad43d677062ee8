/* SPDX-License-Identifier: BSD-3-Clause */
#include "confine.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz.h"

static char folder[PATH_MAX];
static bool is_confined;

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
			__attribute__((unused)) int kind, __attribute__((unused)) struct FTW *place)
{
	return remove(path);
}

static void remove_folder(void)
{
	is_confined = false; /* for a coverage build's files */
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch_folder(void)
{
	snprintf(folder, sizeof(folder), "%s/weir-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
	CHECK(getcwd(folder, sizeof(folder)) != NULL);
	atexit(remove_folder);
}

/*
 * The kernel sees to sockets, because libraries make them too: libpcap looks up a filter's names.
 */
void confine(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = {.len = WEIR_DIM(rules), .filter = rules};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) ==
	      0);
	is_confined = true;
}

static bool may_open(const char *path)
{
	const size_t length = strlen(folder);
	const bool is_within =
		path[0] != '/' || (strncmp(path, folder, length) == 0 && path[length] == '/');

	if (!is_confined || (is_within && strstr(path, "..") == NULL))
		return true;
	errno = EACCES;
	return false;
}

/* The linker sends weir's calls here: see meson.build. libFuzzer's own have other names. */
FILE *real_fopen(const char *path, const char *mode) __asm__("__real_fopen64");
FILE *confined_fopen(const char *path, const char *mode) __asm__("__wrap_fopen64");
int real_open(const char *path, int flags, ...) __asm__("__real_open64");
int confined_open(const char *path, int flags, ...) __asm__("__wrap_open64");
int real_mkdir(const char *path, mode_t mode) __asm__("__real_mkdir");
int confined_mkdir(const char *path, mode_t mode) __asm__("__wrap_mkdir");
int confined_spawn(void) __asm__("__wrap_posix_spawn");

FILE *confined_fopen(const char *path, const char *mode)
{
	return may_open(path) ? real_fopen(path, mode) : NULL;
}

int confined_open(const char *path, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);

	const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(arguments, mode_t) : 0;

	va_end(arguments);
	return may_open(path) ? real_open(path, flags, mode) : -1;
}

/* A request may turn on the recorder, which makes its folder. */
int confined_mkdir(const char *path, mode_t mode)
{
	return may_open(path) ? real_mkdir(path, mode) : -1;
}

int confined_spawn(void)
{
	return EACCES;
}
