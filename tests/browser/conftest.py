"""The built book, served on loopback to a headless Chromium that can reach nothing else."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def html(pytestconfig):
    folder = pytestconfig.rootpath / "_build" / "html"
    if not (folder / "index.html").exists():
        pytest.exit("the book is not built; run `make book` first", returncode=1)
    return folder


@pytest.fixture(scope="session")
def site(html):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=html)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    """The system's Chromium, or else the one from ``playwright install chromium``."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[no_names])


@pytest.fixture
def faults():
    """Each outside request, missing file and script error of the page. The test fails if any is left."""
    found = []
    yield found
    assert not found


@pytest.fixture
def page(browser, site, faults):
    def block(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    def answered(response):
        if response.status >= 400:
            faults.append(f"{response.status}: {response.url}")

    with browser.new_context(base_url=site, viewport={"width": 1366, "height": 900}) as context:
        context.route(lambda url: not url.startswith((site, "file:", "blob:")), block)
        context.on("response", answered)
        context.on("weberror", lambda error: faults.append(f"script error: {error.error}"))
        yield context.new_page()


@pytest.fixture(params=["served", "from disk"])
def root(request, site, html):
    """The book's address on the server, and then as a folder opened with file://."""
    return site if request.param == "served" else f"{html.as_uri()}/"
