# SPDX-License-Identifier: BSD-3-Clause
# What is installed beside the program and MPI's module. docs/reference/install.md lists it.
top = meson.project_source_root()
doc_dir = get_option('datadir') / 'doc/weir'
man_dir = get_option('mandir') / 'man1'

# People keep keys and tokens beside their labs, and those must not be published with them.
secrets = ['macsec.keys', 'peer.token']
secrets += run_command(
  ['find', top / 'config', '-type', 'f', '!', '-name', '*.cfg', '-printf', '%P\n'],
  check: true,
).stdout().split('\n')

install_subdir(top / 'config', install_dir: data_dir, exclude_files: secrets)
install_subdir(top / 'traffic-profiles', install_dir: data_dir)
install_subdir(top / 'contrib', install_dir: data_dir)
install_subdir(top / 'docs', install_dir: doc_dir)
install_data(top / 'README.md', top / 'LICENSE', 'LICENSE.dygraphs', install_dir: doc_dir)
install_data(
  top / 'contrib/systemd/weir-frr.service',
  top / 'contrib/systemd/weir-nightly.service',
  top / 'contrib/systemd/weir-nightly.timer',
  top / 'contrib/systemd/weir-switch.service',
  install_dir: 'lib/systemd/system',
)
install_data(
  'completion.bash',
  rename: 'weir',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)

scripts = []
foreach name : ['frr', 'nightly', 'setup-nic']
  scripts += files(top / 'scripts' / name + '.sh')
  install_data(scripts[-1], rename: 'weir-' + name, install_dir: get_option('bindir'))
  install_data('see-weir.1', rename: 'weir-' + name + '.1', install_dir: man_dir)
endforeach

custom_target(
  input: 'weir.1.in',
  output: 'weir.1',
  command: [find_program('man-page.py'), '@INPUT@', weir, scripts],
  capture: true,
  install: true,
  install_dir: man_dir,
)

# With these links, a weir that is not installed finds the checkout's labs and profiles by name.
if data_from_program == './../' + data_dir
  linked = meson.project_build_root() / data_dir
  run_command('mkdir', '-p', linked, check: true)
  run_command('ln', '-sf', top / 'config', top / 'traffic-profiles', linked, check: true)
endif
