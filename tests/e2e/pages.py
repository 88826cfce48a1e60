"""Fixtures and helpers of the page's tests."""
import base64
import os
import re
import zlib

import pytest

from browser import Browser, find_chromium
from reader import Page


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not find_chromium():
        pytest.skip("chromium is not on PATH")
    browser = Browser(tmp_path_factory.mktemp("chromium"), height=1000)
    yield browser
    browser.close()


@pytest.fixture
def show(browser):
    """Opens a page, which must neither log an error nor ask for anything."""
    def check():
        browser.eval("0")
        assert browser.problems == []
        assert [url for url in browser.requests[1:] if not url.startswith("data:")] == []

    def open_page(path, address=""):
        check()
        return Page(browser, path, address)
    browser.prefer("light")
    browser.open("about:blank")
    yield open_page
    check()


def export(result, kind, *options):
    path = result.sonde.dir / f"{len(os.listdir(result.sonde.dir))}.{kind}"
    result.sonde.run("export", "-r", result.dir, "-format", kind, "-o", path, *options)
    return path


def data_of(page):
    return zlib.decompress(base64.b64decode(re.search('id="data".*>(.+)<', page.read_text())[1]))


def number(text):
    return float(text.removesuffix(" s").replace(",", "") or 0)


def assert_same(shown, printed):
    """Two lists of rows, in any order, with the page's amounts rounded to milliseconds."""
    assert printed
    assert sorted(row[0] for row in shown) == sorted(row[0] for row in printed)
    for on_page, in_report in zip(*(sorted((row[0], *map(number, row[1:])) for row in rows)
                                    for rows in (shown, printed))):
        assert on_page[1:] == pytest.approx(in_report[1:], abs=0.000501), on_page[0]


def hotspots(result, *options, name="Function", metric="CPU Time"):
    return [(row[name], row[metric]) for row in result.rows("hotspots", *options)
            if float(row[metric])]


def assert_bottom_up(page, result, *options, metric="CPU Time"):
    page.click("#bottom-up-tab")
    printed = hotspots(result, *options, metric=metric)
    assert_same([row[:2] for row in page.rows("bottom-up") if row[1]], printed)
    assert number(page.total()) == pytest.approx(sum(float(row[1]) for row in printed), abs=0.001)
