"""The plots' font. To cut DejaVu Sans down for a PDF takes longer than to draw the plot, so a small
copy is kept in matplotlib's cache."""

from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager

from spkv.base.errors import UserError
from spkv.io.atomic import atomic_path

FAMILY = "spkv Sans"
CHARACTERS = "".join(map(chr, range(32, 127))) + "−…"


@cache
def font_families() -> list[str]:
    """To be tried in turn for each character: the small copy, then the usual ones."""
    usual, whole = mpl.rcParams["font.family"], Path(findfont(FontProperties()))
    if whole.name != "DejaVuSans.ttf":  # the user has chosen another
        return usual
    small = Path(mpl.get_cachedir(), f"spkv-sans-{mpl.__version__}.ttf")
    try:
        if not small.exists():
            _cut_down(whole, small)
    except UserError:  # no room for it
        return usual
    fontManager.ttflist.append(FontEntry(str(small), name=FAMILY, size="scalable"))
    return [FAMILY, *usual]


def _cut_down(whole: Path, small: Path) -> None:
    from fontTools import subset

    options = subset.Options(legacy_kern=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=CHARACTERS)
    with subset.load_font(whole, options) as font, atomic_path(small) as temporary:
        subsetter.subset(font)
        font.save(temporary)
