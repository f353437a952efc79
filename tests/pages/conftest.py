"""A headless Chromium on the shared service."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic"]
DESKTOP = {"width": 1280, "height": 900}
PATIENCE_MS = 90_000

expect.set_options(timeout=PATIENCE_MS)


# Not for the session: while Playwright runs, its event loop keeps other tests from starting one.
@pytest.fixture(scope="module")
def window():
    """One for all tests, since a new one has to compile Plotly again."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "There is no chromium on PATH to test pages in."
        )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport=DESKTOP, timezone_id="Asia/Tokyo")
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


@pytest.fixture
def tab(window):
    """Fails its test if a script breaks or is blocked, or if a page asks another machine for anything."""
    faults, addresses = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "Security Policy" in message.text and faults.append(message.text),
        "request": lambda request: addresses.append(request.url),
    }
    for event, listener in listeners.items():
        window.on(event, listener)
    yield window
    for event, listener in listeners.items():
        window.remove_listener(event, listener)
    window.context.set_offline(False)
    window.set_viewport_size(DESKTOP)
    assert not faults
    assert all(address.startswith(("http://127.0.0.1:", "file:", "data:")) for address in addresses)
