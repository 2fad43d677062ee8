# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['agenda', 'histogram', 'text_file', 'timers', 'units']
