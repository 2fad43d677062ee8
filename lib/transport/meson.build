# SPDX-License-Identifier: BSD-3-Clause
# Only the interface is here. Each transport has a folder below.
