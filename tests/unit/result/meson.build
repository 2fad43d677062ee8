# SPDX-License-Identifier: BSD-3-Clause
unit_tests = ['html', 'judge', 'names', 'output', 'peer_loss', 'summary', 'table']
