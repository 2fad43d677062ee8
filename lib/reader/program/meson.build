# SPDX-License-Identifier: BSD-3-Clause
sources += files('communicators.c', 'read_training.c')
