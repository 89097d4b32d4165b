"""The colour themes of pictures.

Okabe and Ito's hues stay apart under colour blindness, and heat varies in lightness.
"""

from __future__ import annotations

from dataclasses import dataclass

_HUES = {
    "blue": "#0072b2",
    "green": "#009e73",
    "orange": "#e69f00",
    "red": "#d55e00",
    "purple": "#cc79a7",
    "yellow": "#f0e442",
}
_HEAT = {"heat1": 0.06, "heat2": 0.2, "heat3": 0.4, "heat4": 0.56}
TONES = ("plain", "grey", "muted", *_HUES, *_HEAT)


def _mix(base: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(base[1:]), bytes.fromhex(other[1:]))
    return "#" + bytes(round(first + (second - first) * share) for first, second in pairs).hex()


@dataclass(frozen=True)
class Theme:
    """A picture's background and text colours, from which its fills and lines are mixed."""

    paper: str
    ink: str
    tint: float  # how much of a hue a fill takes

    @property
    def muted(self) -> str:
        return _mix(self.paper, self.ink, 0.8)

    def frame(self, depth: int) -> str:
        return _mix(self.paper, self.ink, 0.035 if depth % 2 else 0.0)

    def fill(self, tone: str) -> str:
        if tone in _HEAT:
            return _mix(self.paper, _HUES["red"], _HEAT[tone])
        if tone in _HUES:
            return _mix(
                self.paper, _HUES[tone], self.tint * (1.6 if tone == "yellow" and self.tint < 0.2 else 1)
            )
        return _mix(self.paper, self.ink, 0.11 if tone == "grey" else 0.0)

    def line(self, tone: str) -> str:
        if tone in _HUES:
            return _mix(_HUES[tone], self.ink, 0.4 if tone == "yellow" else 0.15)
        return _mix(self.paper, self.ink, {"grey": 0.4, "faint": 0.25}.get(tone, 0.58))

    def text(self, tone: str) -> str:
        return (
            _mix(_HUES[tone], self.ink, 0.5 if tone in ("yellow", "orange") else 0.35)
            if tone in _HUES
            else self.muted
        )


THEMES = {"light": Theme("#ffffff", "#1b1f24", 0.17), "dark": Theme("#14171c", "#eef1f5", 0.28)}
