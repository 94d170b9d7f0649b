import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on the path")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report from a file. Any error in its script fails the test."""
    errors, contexts = [], []

    def open_page(report, fragment="", **options):
        report.save(tmp_path / "report.html")
        contexts.append(browser.new_context(**{"viewport": {"width": 1400, "height": 800}} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "report.html").as_uri() + fragment)
        assert not errors
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
