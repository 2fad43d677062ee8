# SPDX-License-Identifier: BSD-3-Clause
sources += files('calls.c', 'figures.c', 'ranks.c', 'setup.c')
