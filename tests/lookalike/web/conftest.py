import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a page in a browser of its own. No script may fail, or reach another site."""
    contexts, faults = [], []

    def open_page(site, path="/", phone=False, **options):
        size = {"width": 360, "height": 740} if phone else {"width": 1280, "height": 720}
        context = browser.new_context(base_url=site, viewport=size, has_touch=phone, **options)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda r: site in r.url[: len(site) + 5] or faults.append(r))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
