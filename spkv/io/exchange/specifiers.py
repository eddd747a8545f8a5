"""What `copy` is given: a Kaldi specifier such as ark,scp:a.ark,a.scp, or a plain name."""

import re
from pathlib import Path
from typing import NamedTuple

from spkv.base.errors import UserError, quoted
from spkv.io.atomic import STANDARD_STREAM
from spkv.io.exchange.kaldi_objects import is_gmm_file
from spkv.io.header import is_hdf5

_FORMS = {"ark", "scp", "gmm"}
_FORM_OF_SUFFIX = {".ark": "ark", ".scp": "scp", ".dubm": "gmm", ".npy": "npy", ".npz": "npz"}
# Kaldi's hints about order, buffering and flushing change nothing here.
_HINTS = {"b", "t", "s", "ns", "cs", "ncs", "o", "no", "f", "nf", "np", "bg"}
_PREFIXED = re.compile(r"([a-z]+(?:, ?[a-z]+)*):(.*)", re.DOTALL)


class Specifier(NamedTuple):
    """A tuple, so that a stage finds the paths in it as it does in a list of arguments."""

    form: str  # ark, scp, gmm (Kaldi's), npy, npz, folder (of .npy files) or spkv
    path: Path  # `-` for a standard stream and for a command
    command: str = ""
    text: bool = False
    script: Path | None = None  # the second file of ark,scp:

    def __str__(self) -> str:
        return quoted(self.command) if self.command else str(self.path)


def parse_input(text: str) -> Specifier:
    forms, _, rest = _split(text)
    if len(forms) > 1:
        raise UserError(f"{quoted(text)}: an input is ark: or scp:, not both")
    if forms and rest.endswith("|"):
        return Specifier(forms[0], STANDARD_STREAM, rest[:-1].strip())
    path = Path(rest)
    if not (path.exists() or (forms and path == STANDARD_STREAM)):
        raise UserError(f"{path} does not exist")
    if forms:
        return Specifier(forms[0], path)
    if path.is_dir():
        return Specifier("folder", path)
    if is_hdf5(path):
        return Specifier("spkv", path)
    if path.is_file() and is_gmm_file(path):
        return Specifier("gmm", path)
    if path.suffix not in _FORM_OF_SUFFIX:
        raise UserError(
            f"{path} is not an spkv archive, a NumPy file or a diagonal GMM; "
            f"for a Kaldi table, write ark:{path} or scp:{path}"
        )
    return Specifier(_FORM_OF_SUFFIX[path.suffix], path)


def parse_output(text: str) -> Specifier:
    forms, as_text, rest = _split(text)
    if forms == ["ark", "scp"]:
        archive, _, script = rest.partition(",")
        if not script or archive in ("", "-", script) or archive.startswith("|"):
            raise UserError(f"expected two files, as in ark,scp:a.ark,a.scp, found {quoted(text)}")
        return Specifier("ark", Path(archive), text=as_text, script=Path(script))
    form = forms[0] if forms else _FORM_OF_SUFFIX.get(Path(rest).suffix, "spkv")
    if form == "scp" or len(forms) > 1:
        raise UserError(f"{quoted(text)}: a script needs its archive, as in ark,scp:a.ark,a.scp")
    if forms and rest.startswith("|"):
        return Specifier(form, STANDARD_STREAM, rest[1:].strip(), as_text)
    return Specifier(form, Path(rest), text=as_text)


def _split(text: str) -> tuple[list[str], bool, str]:
    """(the forms named before the colon, whether text is asked for, the rest)."""
    match = _PREFIXED.fullmatch(text)
    words = re.split(", ?", match[1]) if match else []
    if not match or not (forms := [word for word in words if word in _FORMS]):
        return [], False, text
    if unknown := [word for word in words if word not in _FORMS | _HINTS]:
        hint = "; damaged entries are never passed over in silence" if "p" in unknown else ""
        raise UserError(f"{quoted(text)}: the option {quoted(unknown[0])} is not supported{hint}")
    if not match[2].strip(" |"):
        raise UserError(f"{quoted(text)}: expected a file, a command or - after the colon")
    return forms, "t" in words, match[2].strip()
