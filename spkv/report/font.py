"""The plots' font. To embed all of DejaVu Sans in a PDF takes longer than to draw the plot."""

from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import FontEntry, fontManager

from spkv.io.atomic import atomic_path

FAMILY = "spkv Sans"
CHARACTERS = "".join(map(chr, range(32, 127))) + "−…"


@cache
def small_font() -> str:
    """The family of a copy that holds only CHARACTERS, kept in matplotlib's own cache."""
    path = Path(mpl.get_cachedir(), f"spkv-sans-{mpl.__version__}.ttf")
    if not path.exists():
        from fontTools import subset

        options = subset.Options(legacy_kern=True)
        options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=CHARACTERS)
        whole = Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
        with subset.load_font(whole, options) as font, atomic_path(path) as temporary:
            subsetter.subset(font)
            font.save(temporary)
    fontManager.ttflist.append(FontEntry(str(path), name=FAMILY, size="scalable"))
    return FAMILY
