# SPDX-License-Identifier: BSD-3-Clause
subdir('nic')
subdir('random')
subdir('unit')
