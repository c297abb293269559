"""Draws docs/performance.svg: tests/bench/run rows | python3 tests/bench/chart.py >docs/performance.svg"""
import re
import sys
from xml.sax.saxutils import escape

LEFT, WIDTH, PITCH = 230, 400, 44
STYLE = "text{font:13px sans-serif;fill:#222}.ours{fill:#0b6bcb}.peer{fill:#aab}"

works = re.findall(
    r"^\| (.*?) \| ([\d.]+) (m?s), \d+ MiB \| (\w+): ([\d.]+) (m?s), \d+ MiB \| ([\d.]+) x", sys.stdin.read(), re.M
)
height = PITCH * len(works) + 40
print(f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}"><style>{STYLE}</style>')
print(f'<rect width="780" height="{height}" fill="#fff"/>')
print(f'<text x="{LEFT}" y="20">Time, as a share of the peer\'s. Shorter is better.</text>')
for index, (work, ours, unit, peer, theirs, their_unit, ratio) in enumerate(works):
    top = 34 + index * PITCH
    print(f'<text x="{LEFT - 10}" y="{top + 21}" text-anchor="end">{escape(work)}</text>')
    for y, kind, width, label in [
        (top, "ours", WIDTH / float(ratio), f"Tranche: {ours} {unit}"),
        (top + 18, "peer", WIDTH, f"{peer}: {theirs} {their_unit}"),
    ]:
        print(f'<rect class="{kind}" x="{LEFT}" y="{y}" width="{width:.0f}" height="16"/>')
        print(f'<text x="{LEFT + width + 6:.0f}" y="{y + 13}">{label}</text>')
print("</svg>")
