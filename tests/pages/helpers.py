"""Reading back what a page shows, and a model to show."""

import re
from html import unescape


def drawn(plot, name):
    """The x and y of the trace of this name, once the plot has been scrolled to and drawn."""
    plot.scroll_into_view_if_needed()
    plot.locator(".trace").first.wait_for(state="attached")
    return plot.evaluate(
        "(plot, name) => plot.data.filter((trace) => trace.name === name).map(({x, y}) => [x, y])[0]", name
    )


def point_at(plot, share):
    """Move the mouse to this share of the plot's width."""
    area = plot.locator(".nsewdrag").first.bounding_box()
    plot.page.mouse.move(area["x"] + share * area["width"], area["y"] + area["height"] / 2, steps=3)


def zoom(plot, start, end):
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    point_at(plot, start)
    plot.page.mouse.down()
    point_at(plot, end)
    plot.page.mouse.up()


class Keyboard:
    """Works a page with keys alone, and checks that each page fits its window."""

    def __init__(self, tab):
        self.tab = tab

    def press(self, name, key="Enter"):
        tab = self.tab
        named = tab.get_by_label(name, exact=True).or_(
            tab.locator("a, button, summary").filter(has_text=_is(name))
        )
        target = named.filter(visible=True).first
        # A page whose job has just ended loads once more, and that drops the focus.
        for _ in range(3):
            target.wait_for()
            tab.wait_for_load_state()
            target.focus()
            # Back and forth, which only returns to what is in the order of tabs.
            for each in ("Shift+Tab", "Tab"):
                tab.keyboard.press(each)
            if focused := target.evaluate("target => target === document.activeElement"):
                break
        assert focused, name
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), tab.url
        tab.keyboard.press(key)

    def type(self, name, text):
        self.press(name, "ControlOrMeta+A")
        self.tab.keyboard.insert_text(text)

    def enter(self, name, text):
        self.type(name, text)
        self.tab.keyboard.press("Enter")


def _is(text):
    return re.compile(f"^{re.escape(text)}$".replace("/", r"\/"))


def text_of(response, status=200):
    """The words of a page, as a reader without scripts sees them."""
    assert response.status_code == status, response.text[:2000]
    assert response.headers["content-type"].startswith("text/html")
    markup = re.sub(r"<(script|style)\b.*?</\1>", "", response.text, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def lag(pole=0.8, inputs=("u",), outputs=("y",)):
    """Weights to import: x' = pole x + 0.4 u and y = x, which has the gain 2 for the usual pole."""
    return {
        "family": "linear",
        "inputs": inputs,
        "outputs": outputs,
        "sample_time": 1,
        "input_range": {inputs[0]: [-1, 1]},
        "weights": {"A": [[pole]], "B": [[0.4]], "C": [[1]]},
    }
