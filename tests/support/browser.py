"""A real Chromium, driven by Playwright."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.server import ADMIN_TOKEN

AXE = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = int(os.environ.get("BROWSER_PATIENCE_MS", 60_000))
DESKTOP = {"width": 1360, "height": 850}
PHONE = {"width": 390, "height": 800}
# Chromium logs every refused request as an error, and pages are tested on refusals too.
EXPECTED_ERRORS = ("the server responded with a status of 4", "net::ERR_INCOMPLETE_CHUNKED_ENCODING")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


# Playwright's event loop counts as running while it is open, which would break `asyncio.run` in other modules.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        unavailable("browser tests need chromium on PATH")
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        unavailable("browser tests need `pip install playwright`")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a path or a URL in a new browser profile, signed in with the token if there is one."""
    contexts, problems = [], []

    def note(message):
        # Violations of the CSP are console errors too.
        if message.type == "error" and not any(text in message.text for text in EXPECTED_ERRORS):
            problems.append(message.text)

    def open_page(server, address, token=ADMIN_TOKEN, phone=False, dark=False):
        context = browser.new_context(
            base_url=server.url,
            viewport=PHONE if phone else DESKTOP,
            color_scheme="dark" if dark else "light",
            locale="en-US",
            reduced_motion="reduce",
            permissions=["clipboard-read", "clipboard-write"],
        )
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note)
        context.on("weberror", lambda error: problems.append(str(error.error)))
        if token:
            signed_in = context.request.post("/api/v1/session", data={"token": token})
            assert signed_in.ok, signed_in.text()
        page = context.new_page()
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


def assert_accessible(page):
    """Axe finds nothing serious, and the page does not scroll sideways."""
    if not AXE.exists():
        unavailable("the accessibility check needs `npm ci` in web/")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
    serious = [
        f"{violation['id']}: {node['html']:.200} {node['failureSummary']}"
        for violation in found
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert not serious, "\n".join(serious)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls sideways"


def expect(locator):
    """Playwright's, imported late so that a machine without it skips these tests."""
    from playwright.sync_api import expect

    return expect(locator)
