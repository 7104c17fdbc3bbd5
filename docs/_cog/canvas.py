"""Boxes, words and arrows as SVG, narrow enough to be read on a phone."""

from html import escape

WIDTH = 440
_STYLE = """text { fill: #222; font: 13px sans-serif; }
.small { font-size: 9px; }
rect { fill: #f3f3f3; stroke: #aaa; stroke-width: .7; }
.blue { fill: #c4dcfd; stroke: #2f81f7; } .orange { fill: #fbdec9; stroke: #f0883e; }
.green { fill: #c9ebce; stroke: #3fb950; } .red { fill: #fdcecc; stroke: #f85149; }
.empty { fill: none; stroke-dasharray: 2; } .frame { fill: none; stroke: #222; stroke-width: 1.5; }
line { stroke: #222; marker-end: url(#head); }"""
_ARROWHEAD = """<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" \
markerHeight="6" orient="auto"><polygon points="0,0 8,4 0,8" fill="#222"/></marker>"""


class Canvas:
    def __init__(self, height: float) -> None:
        self.height = height
        self.parts: list[str] = []

    def text(
        self, x: float, y: float, words: object, anchor: str = "middle", style: str = ""
    ) -> None:
        """Write a line whose middle is at the height ``y``."""
        place = f'x="{x:g}" y="{y:g}" dy=".35em" text-anchor="{anchor}"'
        self.parts.append(f'<text {place} class="{style}">{escape(str(words))}</text>')

    def title(self, y: float, words: str) -> None:
        self.text(8, y, words, "start")

    def box(
        self, x: float, y: float, width: float, height: float, style: str = "", label: object = ""
    ) -> None:
        size = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}"'
        self.parts.append(f'<rect {size} class="{style}"/>')
        if label != "":
            self.text(x + width / 2, y + height / 2, label, style="small" * (width < 18))

    def arrow(self, x1: float, y1: float, x2: float, y2: float) -> None:
        self.parts.append(f'<line x1="{x1:g}" y1="{y1:g}" x2="{x2:g}" y2="{y2:g}"/>')

    def svg(self) -> str:
        frame = f'style="background: white" viewBox="0 0 {WIDTH} {self.height:g}"'
        head = f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>'
        return "\n".join([head, f"<style>{_STYLE}</style>", _ARROWHEAD, *self.parts, "</svg>\n"])
