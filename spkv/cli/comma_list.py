"""An option's value that is a list, as in --speeds 0.9,1,1.1."""

from typing import Any

import click


class CommaList(click.ParamType):
    name = "list"

    def __init__(self, member: click.ParamType) -> None:
        self._member = member

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        words = value.replace(",", " ").split() if isinstance(value, str) else value
        if not words:
            self.fail("the list is empty", param, ctx)
        return tuple(self._member.convert(word, param, ctx) for word in words)
