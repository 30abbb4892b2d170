"""The README's chart: how many times as fast as each peer, on a logarithmic scale."""

import math
from html import escape

from benches.results import Result, number

WIDTH, ROW, TOP = 760, 24, 44
# Where the peers' names, 1× and the largest ratio are.
PEER, ORIGIN, END = 205, 390, 700


def svg(results: list[Result]) -> str:
    ratios = [result.outcome for result in results]
    # The scale starts below 1× only if a peer is faster.
    low, high = min([1, *ratios]), max([10, *ratios])

    def x(ratio: float) -> float:
        return round(ORIGIN + (END - ORIGIN) * math.log(ratio / low) / math.log(high / low), 1)

    def text(left: float, top: float, words: str, style: str = "") -> str:
        return f'<text x="{left}" y="{top}" {style}>{escape(words.replace("`", ""))}</text>'

    bottom = TOP + ROW * len(results)
    grey = 'fill="#59636e"'
    parts = [text(12, 24, "tfidf's speed as a multiple of each peer's, on one core", 'font-weight="bold"')]
    for tick in (tick for tick in [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000] if tick <= high):
        parts.append(f'<path d="M{x(tick)} {TOP - 4}V{bottom}" stroke="#d1d9e0"/>')
        parts.append(text(x(tick), bottom + 16, f"{tick}×", f'text-anchor="middle" {grey}'))
    for row, result in enumerate(results):
        top, (left, right) = TOP + ROW * row, sorted([x(1), x(result.outcome)])
        if row == 0 or results[row - 1].headline != result.headline:
            parts.append(text(12, top + 15, result.headline))
        parts.append(text(PEER, top + 15, result.against, grey))
        colour = "#336791" if result.outcome >= 1 else "#bc4c00"
        parts.append(
            f'<rect x="{left}" y="{top + 3}" width="{right - left:.1f}" height="16" fill="{colour}"/>'
        )
        parts.append(text(right + 6, top + 15, f"{number(result.outcome)}×", 'font-weight="bold"'))
    size = f'width="{WIDTH}" height="{bottom + 28}"'
    style = 'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>\n<rect {size} rx="6" fill="#fff"/>'
    return "\n".join([opening, *parts, "</svg>\n"])
