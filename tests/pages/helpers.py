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
    point_at(plot, start)
    plot.page.mouse.down()
    point_at(plot, end)
    plot.page.mouse.up()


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
