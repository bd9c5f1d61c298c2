import os
import re
import shutil

import pytest

from mvatool.report.numbers import measured


def test_the_page_is_one_file_with_the_ranking_first(reported):
    summary, folder = reported
    page = (folder / "report.html").read_text("utf-8")
    assert len(re.findall('src="data:image/png', page)) == len(summary["plots"])
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert page.index(measured(summary["methods"]["fisher"], "auc_test")) < page.index("<img")
    assert "<img src=x" not in page
    assert page.count("</script>") == 1


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = "gpu quic background-networking component-update sync"
    flags = ["headless", "no-first-run", *(f"disable-{each}" for each in quiet.split())]
    for flag in [*flags, f"user-data-dir={tmp_path}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.mark.full
def test_in_chromium_the_slider_moves_the_cut(reported, browser):
    from selenium.webdriver import Keys
    from selenium.webdriver.support.select import Select

    summary, folder = reported
    browser.get((folder / "report.html").as_uri())

    def part(selector):
        return browser.find_element("css selector", selector)

    def readings():
        lines = part("#readings").text.splitlines()
        return dict(zip(lines[::2], lines[1::2], strict=True))

    for name, method in summary["methods"].items():
        cut = method["cut"]
        Select(part("select")).select_by_visible_text(name)
        chosen = readings()
        assert float(chosen["score ≥"]) == cut["threshold"]
        expected = measured(cut, "signal"), measured(cut, "background"), measured(cut)
        assert (chosen["S"], chosen["B"], chosen["Asimov Z"]) == expected
        assert not part("#unsupported").is_displayed()
        part("input").send_keys(Keys.HOME)
        signal = float(readings()["S"].split()[0])
        assert signal == pytest.approx(summary["samples"]["signal"]["yield"], abs=0.06)
        part("input").send_keys(Keys.END)
        assert part("#unsupported").is_displayed()
        part("button").click()
        assert readings() == chosen
    assert all(name in part("body").text for name in summary["samples"])
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(summary["plots"])
    assert min(widths) > 100
    assert browser.get_log("browser") == []
