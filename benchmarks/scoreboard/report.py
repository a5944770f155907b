"""Results as a Markdown table and as a plot."""

import math
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

HEADER = (
    "| group | ranks | case | Dunlin | best peer | which | ratio |\n| --- | ---: | --- | ---: | ---: | --- | ---: |"
)


@dataclass(frozen=True)
class Row:
    group: str
    ranks: int
    case: str
    dunlin: float
    peer: float
    peer_name: str

    @property
    def ratio(self) -> float:
        return self.peer / self.dunlin

    def __str__(self) -> str:
        times = [f"{time:,.0f}" if time >= 100 else f"{time:.3g}" for time in (self.dunlin, self.peer)]
        ratio = f"**{self.ratio:.2f}**" if self.ratio < 0.995 else f"{self.ratio:.2f}"
        return "| " + " | ".join([self.group, str(self.ranks), f"`{self.case}`", *times, self.peer_name, ratio]) + " |"


def group_means(rows: list[Row]) -> dict[str, float]:
    groups = dict.fromkeys(row.group for row in rows)
    return {group: geometric_mean(row.ratio for row in rows if row.group == group) for group in groups}


def overall(rows: list[Row]) -> float:
    """Start-up is left out, since it would swamp the rest."""
    means = group_means(rows)
    return geometric_mean([mean for group, mean in means.items() if group != "startup"] or means.values())


def summary(rows: list[Row]) -> str:
    return ", ".join(f"{group} {mean:.2f}" for group, mean in group_means(rows).items()) + f"; all {overall(rows):.2f}"


def plot(rows: list[Row]) -> str:
    """An SVG with a line for each group, and on it a dot for each row, on a logarithmic axis."""
    means = group_means(rows)
    low = min(-1, math.floor(math.log2(min(row.ratio for row in rows))))
    high = math.ceil(math.log2(max(2, *(row.ratio for row in rows))))
    width, left, right, top, pitch = 760, 150, 30, 44, 30
    bottom = top + pitch * len(means)

    def x(ratio: float) -> str:
        return f"{left + (math.log2(ratio) - low) / (high - low) * (width - left - right):.1f}"

    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 30}" font-family="sans-serif"'
            ' font-size="13"><rect width="100%" height="100%" fill="white"/>'
        ),
        (
            '<text x="16" y="26" font-weight="bold">Dunlin\'s speed over the best peer\'s: each row (dots), and each'
            " group's geometric mean (bars)</text>"
        ),
    ]
    for ratio in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{x(ratio)} {top}V{bottom}" stroke="{"#444" if ratio == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(ratio)}" y="{bottom + 18}" text-anchor="middle">{ratio:g}×</text>')
    for index, (group, mean) in enumerate(means.items()):
        y = top + pitch * index + pitch // 2
        parts.append(f'<text x="16" y="{y + 4}">{escape(group)}</text>')
        parts.append(f'<text x="{left - 12}" y="{y + 4}" text-anchor="end">{mean:.2f}×</text>')
        for row in (row for row in rows if row.group == group):
            colour = "#d55e00" if row.ratio < 1 else "#0072b2"
            parts.append(f'<circle cx="{x(row.ratio)}" cy="{y}" r="5" fill="{colour}" opacity=".55"/>')
        parts.append(f'<path d="M{x(mean)} {y - 11}v22" stroke="black" stroke-width="3"/>')
    return "\n".join([*parts, "</svg>\n"])
