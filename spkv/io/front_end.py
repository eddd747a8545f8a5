"""How a front end is named and recorded in files."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from spkv.base.errors import UserError, quoted
from spkv.features.options import FrontEnd
from spkv.io.config import read_config
from spkv.io.header import Header
from spkv.io.keys import derive_key
from spkv.io.lineage import digest_json

_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def front_end_key(options: FrontEnd) -> str:
    """The key of a front end's features.

    Defaults are left out, so that a release with a new option keeps the keys of old files.
    """
    idle = options.idle()
    shaping = {name: value for name, value in options.changed().items() if name not in idle}
    return derive_key("", "mfcc", digest_json(shaping))


def front_end_notes(options: FrontEnd) -> dict[str, Any]:
    return {"front_end": asdict(options)}


def front_end_of(header: Header) -> FrontEnd:
    """The front end that a header's notes record."""
    try:
        return FrontEnd(**header.notes["front_end"])
    except (KeyError, TypeError):
        raise UserError(f"{header.path} does not record a front end that spkv knows") from None


def read_front_end(*configs: Path, **overrides: Any) -> FrontEnd:
    """The front end of extract-feats with these --config files, then these options."""
    options = {option.name.replace("_", "-"): option for option in fields(FrontEnd)}
    settings: dict[str, Any] = {}
    for path in configs:
        for name, text in read_config(path, [*options, "skip-bad", "allow-commands", "threads"]):
            if not (option := options.get(name)):
                continue
            try:
                if option.type is bool:
                    settings[option.name] = _BOOLEANS[text.lower()]
                else:
                    settings[option.name] = text if option.type is str else float(text)
            except (KeyError, ValueError):
                expected = "true or false" if option.type is bool else "a number"
                raise UserError(
                    f"{path}: --{name}: expected {expected}, found {quoted(text)}"
                ) from None
    return FrontEnd(**settings | overrides)
