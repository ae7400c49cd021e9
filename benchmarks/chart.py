"""Draws figures as an SVG bar chart."""

from collections.abc import Mapping
from html import escape

_COLOURS = {"TinyGo": "#d97706", "Python": "#2563eb"}
_GREY = "#9ca3af"
_WIDTH, _LEFT, _LONGEST, _LINE = 720, 165, 490, 18


def draw(groups: Mapping[str, Mapping[str, float]], label: str) -> str:
    """Each group has its own scale: its longest bar is the full width. `label` formats a value."""
    shapes, y = [], 6
    for title, bars in groups.items():
        y += _LINE
        shapes.append(f'<text x="10" y="{y}" font-weight="bold">{escape(title)}</text>')
        for name, value in sorted(bars.items(), key=lambda bar: -bar[1]):
            y += _LINE
            width = _LONGEST * value / max(bars.values())
            colour = _COLOURS.get(name.partition(",")[0], _GREY)
            shapes += [
                f'<text x="10" y="{y}">{name}</text>',
                f'<rect x="{_LEFT}" y="{y - 12}" width="{width:.1f}" height="14" fill="{colour}"/>',
                f'<text x="{_LEFT + width + 6:.1f}" y="{y}">{label.format(value)}</text>',
            ]
        y += _LINE // 2
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 6}"'
        ' font-family="sans-serif" font-size="13">'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, background, *shapes, "</svg>\n"])
