"""The pages in a real browser: the Chromium on PATH, driven by Playwright."""

import shutil

import pytest

ODD_NAMES = ["<script>x</script>", '"><img src=//x>', r"$\frac{$ & 会議室", "=1+1, {{ 'a' }}"]


def chromium():
    """Yields the browser, for a fixture."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (executable := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


class Tabs:
    """Opens pages, and notes each script error, refused load and request that they make."""

    def __init__(self, browser):
        self.context, self.faults = browser.new_context(), []
        self.context.on("weberror", lambda event: self.faults.append(event.error))
        self.context.on("console", lambda message: self.faults.append(message.text))
        self.context.on("request", self._note_request)

    def __call__(self, path, width=1280):
        page = self.context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.resolve().as_uri())
        return page

    def _note_request(self, request):
        if not (request.is_navigation_request() or request.url.startswith(("data:", "blob:"))):
            self.faults.append(request.url)


def on_screen(picture, share):
    """Where the point is that lies these shares of the way right and down an element."""
    box = picture.bounding_box()
    return box["x"] + share[0] * box["width"], box["y"] + share[1] * box["height"]
