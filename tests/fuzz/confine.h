/* SPDX-License-Identifier: BSD-3-Clause */
/* Inputs name files, hosts and commands. This keeps the process from reaching any of them. */
#pragma once

/* Moves to a new folder, which is removed at exit. */
void enter_scratch_folder(void);
/* From now on, weir's code opens files only there, and no thread can make a socket. */
void confine(void);
