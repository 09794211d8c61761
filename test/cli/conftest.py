import pytest
from support.browser import Tabs, chromium

browser = pytest.fixture(chromium, scope="module", name="browser")


@pytest.fixture
def open_page(browser):
    """Opens an HTML file. The test fails if a page's script does, or if it tries the network."""
    tabs = Tabs(browser)
    yield tabs
    tabs.context.close()
    assert tabs.faults == []
