/* SPDX-License-Identifier: BSD-3-Clause */
/* The style sheet of the HTML report. It has no '<' or '&', so that the page is also XML. */
#include "report/html/html_parts.h"

/* clang-format off */
/* Colours 1 to 8 are those of lines. */
static const char colours[] =
	":root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1b2129;\n"
	"  --dim: #5c6673; --rule: #e0e4e9; --pass: #17753c; --fail: #c0262d; --invalid: #946000 }\n"
	".c0 { color: #6f7f92 } .c1 { color: #1f6fd6 } .c2 { color: #e07408 }\n"
	".c3 { color: #119a74 } .c4 { color: #cf4597 } .c5 { color: #8760d8 }\n"
	".c6 { color: #a89200 } .c7 { color: #1aa3c4 } .c8 { color: #b5573a }\n"
	"@media (prefers-color-scheme: dark) {\n"
	"  :root { --page: #101318; --card: #191e25; --ink: #e3e8ee; --dim: #98a3b1;\n"
	"    --rule: #2c343f; --pass: #52c67d; --fail: #ff7b7b; --invalid: #e8b341 }\n"
	"  .c1 { color: #5aa2ff } .c2 { color: #ff9d42 } .c3 { color: #35c9a0 }\n"
	"  .c4 { color: #f07cc0 } .c5 { color: #ab8cf5 } .c6 { color: #d8c440 }\n"
	"}\n"
	"[data-verdict] { --tone: var(--dim) }\n"
	"[data-verdict=pass] { --tone: var(--pass) }\n"
	"[data-verdict=fail], [data-verdict=error] { --tone: var(--fail) }\n"
	"[data-verdict=invalid] { --tone: var(--invalid) }\n";

static const char page[] =
	"* { box-sizing: border-box }\n"
	"body { max-width: 1200px; margin: 0 auto; padding: 20px 16px 48px; color: var(--ink);\n"
	"  background: var(--page); font: 14px/1.45 Inter, system-ui, sans-serif }\n"
	"h1, h3, p, ul, dl, dd, figure { margin: 0 }\n"
	"h2 { margin: 26px 0 8px; font-size: 17px }\n"
	"h3 { font-size: 14px }\n"
	"ul { padding-left: 18px }\n"
	"code, pre { font: 12.5px/1.5 ui-monospace, monospace }\n"
	"small, .note, .none, figcaption p, dt, thead th { color: var(--dim); font-weight: 400 }\n"
	"small { font-size: 12px }\n"
	"h2 small { margin-left: 6px; font-size: 13px }\n"
	"p.note { margin: 6px 0 }\n"
	".none { font-style: italic; white-space: nowrap }\n"
	".card { background: var(--card); border: 1px solid var(--rule); border-radius: 8px;\n"
	"  overflow-x: auto }\n"
	"header.card { padding: 16px 20px; border-left: 6px solid var(--tone) }\n"
	"h1 { font-size: 18px; font-weight: 500 }\n"
	"h1 strong { margin-right: 10px; color: var(--tone); font-size: 28px;\n"
	"  text-transform: uppercase }\n"
	".reasons { font-size: 15px; overflow-wrap: anywhere }\n"
	".about, .legend { display: flex; flex-wrap: wrap; gap: 2px 18px; padding: 0;\n"
	"  list-style: none }\n"
	".about { margin-top: 6px; color: var(--dim) }\n"
	".about b { color: var(--ink) }\n"
	".tiles { display: flex; flex-wrap: wrap; gap: 10px; margin-top: 12px }\n"
	".tiles p { flex: auto; padding: 9px 14px; color: var(--dim); font-size: 12.5px }\n"
	".tiles b { display: block; color: var(--ink); font-size: 20px; line-height: 29px }\n"
	".tiles .none { font-size: 14px }\n"
	"details.card { margin-top: 14px; padding: 10px 14px }\n"
	"details .card { border: 0 }\n"
	"summary { cursor: pointer; font-weight: 600 }\n";

static const char tables[] =
	"table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
	"th, td { padding: 6px 14px; text-align: left; vertical-align: baseline }\n"
	"th, .n { white-space: nowrap }\n"
	"thead th { font-size: 12px }\n"
	"tbody th { font-weight: 600 }\n"
	"tbody tr { border-top: 1px solid var(--rule) }\n"
	"@media (max-width: 600px) {\n"
	"  table { font-size: 12.5px }\n"
	"  th, td { padding: 5px 8px }\n"
	"}\n"
	"td ul { padding: 0; list-style: none }\n"
	".n { text-align: right }\n"
	".zero { color: var(--dim); opacity: .7 }\n"
	".wide { width: 100% }\n"
	".badge { display: inline-block; min-width: 58px; border: 1px solid; border-radius: 10px;\n"
	"  color: var(--tone); font-size: 11px; font-weight: 700; text-align: center;\n"
	"  text-transform: uppercase }\n"
	".facts { padding: 10px 14px }\n"
	".facts > dl { columns: 290px; column-gap: 40px }\n"
	"dl div { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 16px;\n"
	"  padding: 2px 0; break-inside: avoid; overflow-wrap: anywhere }\n"
	"dd:has(dl, ul) { width: 100%; padding-left: 14px }\n"
	".test { display: grid; gap: 6px 24px; padding: 10px 14px; overflow-wrap: anywhere;\n"
	"  grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)) }\n"
	".test + .test { border-top: 1px solid var(--rule) }\n"
	".test h3 .badge { margin-right: 6px }\n"
	".test ul, .test p { margin-top: 4px }\n"
	".test .card { border: 0; border-radius: 0 }\n"
	".test th, .test td { padding: 2px 0 2px 8px; font-weight: 400 }\n"
	".test .n { width: 30% }\n";

static const char plots[] =
	".plots { display: flex; flex-wrap: wrap; gap: 12px }\n"
	".plots figure { flex: 1 1 440px }\n"
	".plots figure:has(.empty) { flex-basis: 100%; order: 1 }\n"
	"figure.card { padding: 12px 14px; overflow: hidden; break-inside: avoid }\n"
	"figcaption { overflow-wrap: anywhere }\n"
	"figcaption p, .legend, .bars { font-size: 12.5px }\n"
	".plot { height: 196px; padding: 16px 18px 26px 62px }\n"
	"section > figure .plot { height: 320px }\n"
	".plot > svg { display: block; width: 100%; height: 100% }\n"
	".plot svg { overflow: visible }\n"
	".plot line { stroke: var(--rule); shape-rendering: crispEdges }\n"
	".plot text { fill: var(--dim); font-size: 11px }\n"
	".x { text-anchor: middle } .y { text-anchor: end }\n"
	"path { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linejoin: round;\n"
	"  vector-effect: non-scaling-stroke }\n"
	"path:hover { stroke-width: 3 }\n"
	"path.area { fill: currentColor; fill-opacity: .22; stroke-width: 1 }\n"
	"path.dashed { stroke-dasharray: 6 4; stroke-width: 2 }\n"
	"circle { fill: currentColor }\n"
	".legend { margin-top: 4px; overflow-wrap: anywhere }\n"
	".legend i { display: inline-block; width: 14px; margin-right: 6px; border-top: 3px solid;\n"
	"  vertical-align: middle }\n"
	".legend .area { border-top-width: 10px; opacity: .5 }\n"
	".legend .dashed { border-top-style: dashed }\n"
	".legend .dots { width: 8px; border: 4px solid; border-radius: 4px }\n"
	".empty { margin-top: 4px }\n"
	".bars { display: grid; grid-template-columns: auto 1fr auto; gap: 2px 12px;\n"
	"  margin-top: 8px; align-items: center }\n"
	".bars svg { width: 100%; height: 10px; border-radius: 3px; background: var(--rule) }\n"
	".bars rect { fill: #3b86e6 }\n"
	".bars b { font-weight: 400; text-align: right }\n";
/* clang-format on */

void weir_html_style(FILE *out)
{
	fputs(colours, out);
	fputs(page, out);
	fputs(tables, out);
	fputs(plots, out);
}
