# SPDX-License-Identifier: BSD-3-Clause
"""Chromium, and reading weir's pages in it as a user does."""

import os
import shutil

import pytest

# A laptop and a phone, by width.
SCREENS = {1280: 720, 390: 844}
FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
         "disable-background-networking", "disable-component-update", "no-proxy-server",
         "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "hide-scrollbars"]
# What every script of a test may use.
PRELUDE = """
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const titled = title => all('section, figure').find(
  part => part.querySelector('h2, h3').firstChild.data.trim() === title && part.offsetHeight > 0);
const box = element => element.getBoundingClientRect();
"""


def start_chromium(folder):
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs the packages chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in [*FLAGS, f"user-data-dir={folder}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.emulate()

    def close(self):
        """No page may have logged an error, but for a weir that was gone."""
        self.driver.get("about:blank")
        self.command("Emulation.setScriptExecutionDisabled", value=False)
        errors = [entry for entry in self.driver.get_log("browser")
                  if entry["level"] == "SEVERE" and entry["source"] != "network"]
        assert not errors, errors

    def command(self, method, **parameters):
        return self.driver.execute_cdp_cmd(method, parameters)

    def emulate(self, scheme="light", media=""):
        self.command("Emulation.setEmulatedMedia", media=media,
                     features=[{"name": "prefers-color-scheme", "value": scheme}])

    def resize(self, width):
        self.command("Emulation.setDeviceMetricsOverride", width=width, height=SCREENS[width],
                     deviceScaleFactor=1, mobile=False)

    def open(self, url, width):
        self.resize(width)
        self.driver.get(url if isinstance(url, str) else url.as_uri())
        assert self("document.documentElement.scrollWidth") <= width

    def at_each_width(self, url):
        for width in SCREENS:
            self.open(url, width)
            yield width

    def __call__(self, expression, *arguments):
        """The value of some JavaScript, in which the arguments are `a`, `b` and `c`."""
        return self.driver.execute_script(
            f"{PRELUDE} const [a, b, c] = arguments; return {expression}", *arguments)

    def text(self, selector="body"):
        return self("all(a).map(element => element.innerText).join('\\n')", selector)

    def first_screen(self):
        """The text of the header's parts that are wholly in view."""
        return self("all('header :is(h1, p, li)').filter(part => box(part).bottom <= innerHeight)"
                    ".map(part => part.innerText).join('\\n')")

    def table(self, title):
        head, *rows = self("all('tr', titled(a)).map(row => [...row.cells].map("
                           "cell => cell.innerText))", title)
        return [dict(zip(head, row, strict=True)) for row in rows]

    def press(self, label, within="body"):
        button = self("all(`${b} button`).find(button => button.firstChild.textContent === a)",
                      label, within)
        self("a.scrollIntoView({block: 'center'})", button)
        button.click()

    def mouse(self, kind, element, across, down=0.5, **more):
        """An event at a place in an element, given as shares of its width and height."""
        x, y = self("(a.scrollIntoView({block: 'center'}), "
                    "[box(a).x + b * box(a).width, box(a).y + c * box(a).height])",
                    element, across, down)
        self.command("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def click(self, element, across, down=0.5):
        for kind in "mousePressed", "mouseReleased":
            self.mouse(kind, element, across, down, button="left", clickCount=1)

    def chart(self, title):
        return self("titled(a).querySelector('.chart')", title)

    def place_of(self, title, time_s):
        """Where a time is in a chart, as a share of its width: by the labels of its axis."""
        labels = self("all('.dygraph-axis-label-x', a).map(label => [label.innerText, "
                      "(box(label).x + box(label).width / 2 - box(a).x) / box(a).width])",
                      self.chart(title))
        (first, left), (second, right) = ((quantity(text), place) for text, place in labels[:2])
        return left + (right - left) * (time_s - first) / (second - first)

    def legend(self, title):
        """By name: a line's `value`, `peak` and `colour`."""
        return dict(self("all('li', titled(a) ?? document.head).map(({children: line}) => "
                         "[line[1].innerText, {value: line[2].innerText, peak: "
                         "line[3].innerText.slice(5), colour: getComputedStyle(line[0]).color}])",
                         title))

    def plot(self, name):
        self("all('#history input')[0]").send_keys(f"{name}\n")

    def slide_to(self, interval):
        self("all('#map input').map(slider => (slider.value = a, "
             "slider.dispatchEvent(new Event('input'))))", interval)

    def listed_ports(self):
        return dict(self("all('.port-list button').map(port => [...port.children].map("
                         "part => part.textContent))"))

    def hot_pixels(self):
        """How much of the map has the red of the worst."""
        return self("all('#map canvas').map(map => map.getContext('2d').getImageData(0, 0, "
                    "map.width, map.height).data).map(data => new Uint32Array(data.buffer).filter("
                    "pixel => pixel >>> 24 > 200 && (pixel & 255) > 150 && (pixel >> 8 & 255) < 90"
                    ").length)[0]")


def quantity(text):
    """Such as "9.9 MB" or "500 us", in bytes, seconds or bits a second."""
    number, _, unit = text.replace(",", "").partition(" ")
    scales = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
    return float(number) * scales.get(unit[:1], 1)
