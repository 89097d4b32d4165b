"""The debugger's screen as an SVG file that fetches nothing, and whose lines join up in any font."""

import re
from xml.sax.saxutils import escape

from rich.cells import cell_len
from textual.color import Color

WIDTH, HEIGHT, MARGIN = 8.4, 18, 8
FONTS = "'DejaVu Sans Mono',Menlo,Consolas,'Liberation Mono',monospace"
# The sides of its cell that each glyph reaches.
_THIN = dict(zip("─│╭╮╰╯├┤┴┼", ["lr", "ud", "rd", "ld", "ru", "lu", "udr", "udl", "lru", "lrud"]))
_THICK = dict(zip("━┃┏┓┗┛", ["lr", "ud", "rd", "ld", "ru", "lu"]))
_SIDES = {"l": (0, 0.5), "r": (1, 0.5), "u": (0.5, 0), "d": (0.5, 1)}
_BLOCKS = {glyph: (1, eighths / 8) for eighths, glyph in enumerate("▁▂▃▄▅▆▇█", 1)} | {"▌": (0.5, 1)}


def photograph(app, title):
    strips = app.screen._compositor.render_strips()
    grounds, marks = [], []
    ground = app.screen.background_colors[1].hex6
    for row, strip in enumerate(strips):
        column = 0
        for text, style, _ in strip.simplify():
            ink, paper = (Color.from_rich_color(each).hex6 for each in (style.color, style.bgcolor))
            if style.reverse:
                ink, paper = paper, ink
            if paper != ground:
                grounds.append(_rectangle(column, row, cell_len(text), 1, paper))
            for word in re.finditer(r"[!-~]+(?: [!-~]+)*|([─━])\1*|\S", text):
                marks.append(_mark(word[0], column + cell_len(text[: word.start()]), row, ink, style))
            column += cell_len(text)
    width, height = round(app.size.width * WIDTH + 2 * MARGIN), len(strips) * HEIGHT + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            f'height="{height}" font-family="{FONTS}" font-size="13.95">',
            f"<title>{escape(title)}</title>",
            f'<rect width="{width}" height="{height}" rx="6" fill="{ground}"/>',
            f'<g transform="translate({MARGIN} {MARGIN})">',
            *grounds,
            *marks,
            "</g></svg>\n",
        ]
    )


def _rectangle(column, row, columns, rows, colour):
    return (
        f'<path d="M{column * WIDTH:g} {row * HEIGHT:g}h{columns * WIDTH:g}v{rows * HEIGHT:g}'
        f'h{-columns * WIDTH:g}z" fill="{colour}" shape-rendering="crispEdges"/>'
    )


def _mark(word, column, row, ink, style):
    if word == "▐":
        return _rectangle(column + 0.5, row, 0.5, 1, ink)
    if word in _BLOCKS:
        columns, rows = _BLOCKS[word]
        return _rectangle(column, row + 1 - rows, columns, rows, ink)
    if sides := _THIN.get(word[0]) or _THICK.get(word[0]):

        def point(x, y):
            return f"{(column + x * len(word)) * WIDTH:g} {(row + y) * HEIGHT:g}"

        first, *others = (point(*_SIDES[side]) for side in sides)
        path = "".join(f"M{first}{'Q' if word in '╭╮╰╯' else 'L'}{point(0.5, 0.5)} {end}" for end in others)
        return f'<path d="{path}" fill="none" stroke="{ink}" stroke-width="{1 + (word[0] in _THICK)}"/>'
    extras = ' font-weight="bold"' * bool(style.bold) + ' text-decoration="underline"' * bool(style.underline)
    extras += f' textLength="{len(word) * WIDTH:g}"' * (len(word) > 1)
    return f'<text x="{column * WIDTH:g}" y="{row * HEIGHT + 14}" fill="{ink}"{extras}>{escape(word)}</text>'
