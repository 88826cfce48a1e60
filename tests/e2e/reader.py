"""Uses an exported page as a reader would, with the mouse and keys, and reads what it shows."""
import json

FLAME_ROW = 20
# The text of each cell of each row, as the table is scrolled through.
READ_GRID = """(async (grid) => {
  const rows = [];
  const frame = () => new Promise(requestAnimationFrame);
  for (let top = 0; top < grid.scrollHeight; top += grid.clientHeight - 30) {
    grid.scrollTop = top;
    await frame();
    await frame();
    for (const row of grid.querySelectorAll('.rows .row')) {
      const indent = ' '.repeat((row.ariaLevel ?? 1) - 1);
      rows[row.ariaRowIndex - 2] = [...row.children].map((cell, i) => (i ? '' : indent) +
        (cell.querySelector('.amount, .name') ?? cell).textContent);
    }
  }
  grid.scrollTop = 0;
  return rows;
})"""


class Page:
    def __init__(self, browser, path, address=""):
        self.browser = browser
        browser.open(f"{path.as_uri()}#{address}")
        self.settle()

    def settle(self):
        self.browser.wait_for("document.body.ariaBusy === 'false'")

    def of(self, selector, member=""):
        return self.browser.eval(f"document.querySelector({json.dumps(selector)}){member}")

    def text(self, selector):
        return self.of(selector, ".innerText")

    def box(self, selector):
        return self.of(selector, ".getBoundingClientRect().toJSON()")

    def click(self, selector, clicks=1):
        box = self.box(selector)
        self.browser.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, clicks)
        self.settle()

    def press(self, *keys, modifiers=0):
        for key in keys:
            self.browser.press(key, modifiers)
            self.settle()

    def choose(self, menu, beginning):
        """Picks the first option that begins so. A menu's popup is out of the mouse's reach."""
        self.browser.eval(f"""(menu => {{
          [...menu.options].find(o => o.text.startsWith({json.dumps(beginning)})).selected = true;
          menu.dispatchEvent(new Event('change'));
        }})(document.getElementById('{menu}'))""")
        self.settle()

    def drag(self, selector, begin, end):
        """Across a canvas, between two fractions of its width. Gives the range as an option."""
        box = self.box(selector)
        self.browser.drag(box["x"] + begin * box["width"], box["y"] + 40,
                          box["x"] + end * box["width"])
        self.settle()
        return self.time_filter()

    def time_filter(self):
        return ["-time-filter", f"{self.of('#begin', '.value')}:{self.of('#end', '.value')}"]

    def flame_point(self, fraction, depth):
        box = self.box("#flame-canvas")
        return box["x"] + fraction * box["width"], box["y"] + (depth + 0.5) * FLAME_ROW

    def flame_frame(self, fraction, depth):
        """The name and the amount that hovering over the flame graph shows; None for a gap."""
        self.browser.mouse("Moved", *self.flame_point(fraction, depth), clicks=0)
        if self.of("#tooltip", ".hidden"):
            return None
        name, amounts, *_ = self.text("#tooltip").split("\n")
        return name, amounts.split(" (")[0]

    def pixel(self, canvas, x, y):
        """The colour at a point of the window, as "#rrggbb"."""
        box = self.box(canvas)
        return "#" + bytes(self.of(canvas, f""".getContext('2d').getImageData(
            {x - box['x']}, {y - box['y']}, 1, 1).data.slice(0, 3).reduce((a, b) => [...a, b], [])
            """)).hex()

    def colour(self, name):
        return self.browser.eval(
            f"getComputedStyle(document.documentElement).getPropertyValue('--{name}')")

    def rows(self, grid):
        return self.browser.eval(f"{READ_GRID}(document.getElementById('{grid}-grid'))")

    def total(self):
        return self.text("#total b")
