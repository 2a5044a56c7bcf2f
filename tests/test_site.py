"""Every page of the built site, in a real browser with no network."""

import functools
import http.server
import re
import shutil
import threading
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.site
ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "_docs"
PAGES = sorted(
    str(p.relative_to(ROOT / "nbs").with_suffix(".html"))
    for p in ROOT.glob("nbs/**/[!.]*.ipynb")
    if ".ipynb_checkpoints" not in p.parts
)
INSPECT = """() => {
    const prose = document.querySelector("main").cloneNode(true);
    prose.querySelectorAll("pre, code, math, style").forEach(element => element.remove());
    return {
        prose: prose.textContent,
        outputs: [...document.querySelectorAll(".cell-output")].map(e => e.textContent).join(),
        errors: document.querySelectorAll(".cell-output-error, span.math, merror").length,
        broken: [...document.images].filter(image => !image.naturalWidth).map(image => image.src),
        links: [...document.links].map(link => link.href),
    };
}"""


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def base():
    assert SITE.is_dir(), "run `make docs` first"
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=SITE)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, base):
    page, problems = browser.new_page(), []
    page.route(lambda url: not url.startswith(base), lambda route: route.abort())
    page.on(
        "requestfailed",
        lambda request: request.url.startswith(base) or problems.append(request.url),
    )
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    yield page
    page.close()
    assert not problems


@pytest.mark.parametrize("path", PAGES)
def test_page(page, base, path):
    assert page.goto(base + path).ok
    found = page.evaluate(INSPECT)
    assert not found["errors"] and not found["broken"] and "Traceback" not in found["outputs"]
    assert not re.search(r"\$|\\[a-z]{3,}", found["prose"]), "unrendered math"
    for url, anchor in {urldefrag(link) for link in found["links"] if link.startswith(base)}:
        target = SITE / unquote(url.removeprefix(base))
        target = target / "index.html" if target.is_dir() else target
        assert target.suffix != ".ipynb" and target.is_file(), url
        assert not anchor or f'id="{unquote(anchor)}"' in target.read_text(), f"{url}#{anchor}"
    spellings = {base + path, base + path.removesuffix("index.html")}
    assert spellings & set(found["links"]), "the sidebar lacks this page"


def test_search(page, base):
    page.goto(base + "index.html")
    page.locator("#quarto-search input").fill("knapsack")
    assert "knapsack" in page.locator(".search-result-doc").first.inner_text().lower()


def test_the_readme_links_to_files():
    targets = re.findall(r"\]\((?!http)([^)]+)\)", (ROOT / "README.md").read_text())
    assert targets and all((ROOT / target).is_file() for target in targets)
