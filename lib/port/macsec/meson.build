# SPDX-License-Identifier: BSD-3-Clause
sources += files(
  'gcm.c',
  'key_file.c',
  'keyring.c',
  'macsec.c',
  'pn_store.c',
)
