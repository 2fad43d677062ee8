# SPDX-License-Identifier: BSD-3-Clause
sources += files('rank.c')
