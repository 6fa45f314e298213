"""One look for every figure, without pyplot and without touching Matplotlib's settings."""

import io
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from lagwise.show.colours import PALETTE, UNSIGNED
from lagwise.text import name_text, visible

_CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC"),
    *("PingFang SC", "Hiragino Sans GB", "Hiragino Sans", "Apple SD Gothic Neo"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "SimHei"),
    *("WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "Droid Sans Fallback", "Arial Unicode MS"),
)


class StyledFigure(Figure):
    """A figure whose axes have our look, and whose text falls back on an installed CJK font."""

    def add_subplot(self, *args: Any, **kwargs: Any) -> Any:
        axes: Axes = super().add_subplot(*args, **kwargs)
        axes.set_prop_cycle(color=PALETTE)
        axes.tick_params(labelsize=9, length=3, color=UNSIGNED)
        for side, spine in axes.spines.items():
            spine.set(visible=side not in ("top", "right"), edgecolor=UNSIGNED)
        return axes

    def draw(self, renderer: Any) -> None:
        for text in self.findobj(Text):
            keep_as_text(text)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def new_figure(width: float = 6.5, height: float = 4.0) -> Figure:
    """An empty figure of that many inches, which lays itself out and needs no display."""
    figure = StyledFigure(figsize=(width, height), dpi=150, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def label(name: object, most: int | None = None) -> str:
    """A user's name as Matplotlib must be given it to show it as it is, in `most` characters."""
    text = visible(name) if most is None else name_text(name, most)
    # A legend leaves out a label that starts with an underscore.
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def keep_as_text(text: Text) -> None:
    """Give `text` fonts for Chinese, Japanese and Korean, and keep it away from TeX."""
    text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *_installed_cjk_fonts()])))
    text.set_usetex(False)


@cache
def _installed_cjk_fonts() -> tuple[str, ...]:
    installed = set(font_manager.get_font_names())
    return tuple(name for name in _CJK_FONTS if name in installed)
