# SPDX-License-Identifier: BSD-3-Clause

# Each of these files becomes a string in report/html/assets.h: report.css is WEIR_REPORT_CSS.
# Meson writes the header again when one of them changes.
assets = configuration_data()
foreach name : ['live_page.css', 'live_page.js', 'report.css']
  text = import('fs').read(name)
  assert(
    not text.contains('<') and not text.contains('&'),
    name + ' may hold no < or &: it goes into pages as it is, and they must also be valid XML',
  )
  literal = text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  assets.set('WEIR_' + name.underscorify().to_upper(), '"' + literal + '"')
endforeach
configure_file(output: 'assets.h', configuration: assets)

sources += files(
  'html.c',
  'html_compare.c',
  'html_plots.c',
  'html_sweep.c',
  'html_tables.c',
  'html_tests.c',
  'html_text.c',
  'plot.c',
)
