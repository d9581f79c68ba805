"""The web page in Chromium, driven by the words that a user sees."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.processes import TOKEN

expect.set_options(timeout=60_000)
OWN = ("http://127.0.0.1", "file:", "data:", "blob:")
RECORD_LABELS = """
window.painted = [];
const paint = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
  const { actualBoundingBoxLeft: left, actualBoundingBoxRight: right } = this.measureText(text);
  painted.push({ text, whole: x - left >= 0 && x + right <= this.canvas.width });
  paint.call(this, text, x, y);
};
"""
GO = """(hash) => new Promise((shown) => {
  if (location.hash === hash) return shown();
  addEventListener("hashchange", () => setTimeout(shown), { once: true });
  location.hash = hash;
})"""


@contextmanager
def visiting(browser, url, **options):
    """Fails if the page raises, alerts, breaks its security policy or asks any other host."""
    faults, page = [], browser.new_page(**options)
    page.set_default_timeout(60_000)
    page.add_init_script(RECORD_LABELS)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(OWN) or faults.append(request.url))
    try:
        yield Visitor(page, url)
    finally:
        page.close()
    assert not faults


class Visitor:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def enter(self, path="", token=TOKEN):
        self.page.goto(f"{self.url}/#token={token}")
        expect(self.button("Sign out")).to_be_visible()
        self.go(path)

    def go(self, path):
        """Once signed in. Afterwards, nothing of the last screen is left to act on."""
        self.page.evaluate(GO, f"#/{path}")

    @property
    def shown_id(self):
        """Of the solver, job or model on the screen."""
        self.page.wait_for_url(re.compile(r"#/\w+/[0-9a-f]+$"))
        return self.page.url.rpartition("/")[2]

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).and_(
            self.page.locator("input, select, textarea")
        )

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def chart(self, title):
        return self.page.get_by_role("figure", name=title)

    def click(self, name):
        """A button, or a link that leads elsewhere."""
        elsewhere = self.link(name).and_(self.page.locator(":not(.tabs > [aria-current=page])"))
        self.button(name).or_(elsewhere).click()
        self.page.mouse.move(0, 0)  # or a chart that appears under it would read another value

    def fill(self, texts):
        for label, text in texts.items():
            self.field(label).fill(text)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def choose(self, options):
        for label, option in options.items():
            self.field(label).select_option(label=option)

    def upload(self, name, content):
        file = {"name": name, "mimeType": "text/csv", "buffer": content}
        self.page.locator("input[type=file]").set_input_files(file)

    def download(self, name):
        with self.page.expect_download() as started:
            self.click(name)
        return started.value.path()

    def sees(self, *texts):
        for text in texts:
            expect(self.page.get_by_role("main")).to_contain_text(text)

    def is_told(self, label, text):
        """Beside that field."""
        expect(self.field(label)).to_have_attribute("aria-invalid", "true")
        expect(self.field(label)).to_have_accessible_description(re.compile(re.escape(text)))

    def fits_a_phone(self):
        self.page.set_viewport_size({"width": 360, "height": 700})
        expect(self.page.locator("html")).to_have_js_property("scrollWidth", 360)


def interval_in(locator):
    """The first "value ± bound" in it."""
    expect(locator).to_contain_text("±")
    value, bound = map(float, re.search(r"(\S+) ±\s(\S+)", locator.inner_text()).groups())
    return value - bound, value + bound
