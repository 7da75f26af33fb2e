"""The report in a real browser."""

import os
import shutil

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and its driver")
FLAGS = "--headless --disable-background-networking --disable-component-update --disable-sync --no-first-run"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in [*FLAGS.split(), *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


def select(browser, selector):
    return browser.find_elements("css selector", selector)


def texts(browser, selector):
    return [element.get_attribute("textContent") for element in select(browser, selector)]


def test_a_reader_goes_through_the_report(browser, awkward):
    path, facts = awkward
    cat, dog = facts["classes"]
    browser.get(path.as_uri())

    assert (browser.title, select(browser, "img")) == ("found.json", [])
    assert texts(browser, "#findings b") == [finding["text"] for finding in facts["findings"]]
    assert texts(browser, "#class option") == ["All", cat, dog]
    assert texts(browser, "#crops b") == [f"No label for {cat}?", f"{dog}, not {cat}?"]
    assert len(select(browser, "#gallery image")) == 6

    def shown():
        return sorted(texts(browser, "#gallery figcaption b"))

    (cell,) = [
        button for button in select(browser, "#matrix button") if button.get_attribute("title") == f"{cat} → {dog}"
    ]
    cell.click()
    assert shown() == ["<b>confused&.png"]
    select(browser, "#class option")[2].click()
    assert shown() == ["<b>confused&.png", "missed.png"]
    select(browser, "#kind option[value=miss]")[0].click()
    assert shown() == ["missed.png"]

    assert texts(browser, "#overall") == ["Precision 60.0%, recall 60.0%, over all objects."]
    select(browser, "#threshold")[0].send_keys(webdriver.Keys.END, 15 * webdriver.Keys.LEFT)
    assert texts(browser, "#overall") == ["Precision 100.0%, recall 40.0%, over all objects."]

    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert browser.get_log("browser") == []  # no error, and no attempt to load anything
