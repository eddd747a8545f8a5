"""Compatibility keys. A key names the space that data lives in, one step at a time:

    mfcc-1f0c2a9b77d3/gft-90be44a1c2d0/ubm-5c7e01aa93f2/ivector-0d41be6a8c15

Training and test data have different parents and the same key. A model's key is the key of the
data that it reads.
"""

from spkv.base.errors import UserError
from spkv.io.header import Header


def derive_key(key: str, step: str, digest: str) -> str:
    """The key of data in `key` (empty for audio) after a step through the model with `digest`."""
    return f"{key}/{step}-{digest[:12]}".lstrip("/")


def previous_key(key: str) -> str:
    """The key before the last step, such as that of the features behind statistics."""
    return key.rpartition("/")[0]


def require_key(data: Header, model: Header, *accepted: str) -> None:
    """Refuse `data` unless it is in a space that `model` reads: its own key, by default."""
    accepted = accepted or (model.key,)
    if data.key not in accepted:
        raise UserError(
            f"{data.path} does not suit {model.path}: {_cause(data.key, accepted[0])} "
            f"(found {data.key}, expected {accepted[0]}); 'spkv info' shows how each was made"
        )


_STEP_NAMES = {"map": "feature mapping", "gft": "GFT", "ubm": "UBM"}


def _cause(found: str, expected: str) -> str:
    found_steps, expected_steps = found.split("/"), expected.split("/")
    if found_steps[0] != expected_steps[0]:
        return "they come from different front ends"
    for ours, theirs in zip(found_steps, expected_steps, strict=False):
        if _step_name(ours) != _step_name(theirs):
            return f"it went through {_step_name(ours)} in place of {_step_name(theirs)}"
        if ours != theirs:
            return f"it went through another {_step_name(ours)}"
    if len(found_steps) > len(expected_steps):
        return f"it has already been through {_step_name(found_steps[len(expected_steps)])}"
    return f"it has not been through {_step_name(expected_steps[len(found_steps)])}"


def _step_name(step: str) -> str:
    name = step.rpartition("-")[0]
    return _STEP_NAMES.get(name, name)
