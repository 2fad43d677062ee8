# SPDX-License-Identifier: BSD-3-Clause
subdir('nic')
subdir('races')
subdir('random')
subdir('reference')
subdir('unit')
if cmocka_dep.found()
  subdir('fuzz')
endif
