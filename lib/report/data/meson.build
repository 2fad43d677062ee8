# SPDX-License-Identifier: BSD-3-Clause
sources += files('history.c', 'page_data.c', 'timelines.c', 'wiring.c')
