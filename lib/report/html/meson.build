# SPDX-License-Identifier: BSD-3-Clause
fs = import('fs')

dygraphs = get_option('dygraphs')
if not fs.is_file(dygraphs)
  error('@0@ is missing: install libjs-dygraphs, or give the path of dygraph.min.js with -Ddygraphs'.format(dygraphs))
endif

# The files of each group are joined into one string of report/html/asset_texts.h. Meson writes the
# header again when one of them changes.
groups = {
  'STYLES': ['page.css', 'tables.css', 'plots.css', 'explorer.css', 'print.css'],
  'DYGRAPHS': [dygraphs],
  'DYGRAPHS_LICENCE': [meson.project_source_root() / 'packaging/LICENSE.dygraphs'],
  'SCRIPTS': [
    'dom.js',
    'units.js',
    'run.js',
    'map_layout.js',
    'map_drawing.js',
    'map.js',
    'chart.js',
    'history.js',
    'timeline.js',
    'explorer.js',
  ],
  'LIVE_SCRIPTS': ['morph.js', 'live.js'],
}
texts = configuration_data()
foreach group, names : groups
  text = ''
  foreach name : names
    part = fs.read('assets' / name).split('//# sourceMappingURL')[0]
    # These would end the element that holds the text, in HTML or in XML.
    foreach forbidden : group == 'STYLES' ? ['<', '&'] : ['</script', '<!--', ']]>']
      assert(not part.to_lower().contains(forbidden), name + ' may not hold ' + forbidden)
    endforeach
    text += part
  endforeach
  foreach special : ['\\', '"', '?']
    text = text.replace(special, '\\' + special)
  endforeach
  texts.set('WEIR_' + group, '"' + text.replace('\n', '\\n') + '"')
endforeach
configure_file(output: 'asset_texts.h', configuration: texts)

sources += files(
  'explorer.c',
  'head.c',
  'html.c',
  'html_compare.c',
  'html_header.c',
  'html_plots.c',
  'html_sweep.c',
  'html_tables.c',
  'html_tests.c',
  'html_text.c',
  'html_tuning.c',
  'plot.c',
)
