# SPDX-License-Identifier: BSD-3-Clause
weir = executable('weir', files('main.c'), dependencies: weir_dep, install: true)
