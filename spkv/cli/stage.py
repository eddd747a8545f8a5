"""What all stages share: --config, --threads, logging, and lineage drawn from typed arguments."""

import logging
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from spkv.base.errors import UserError
from spkv.base.parallel import default_threads, set_threads
from spkv.base.shard import WHOLE
from spkv.cli.options import InputPath, OutputPath
from spkv.io.config import read_config
from spkv.io.header import find_header
from spkv.io.lineage import Lineage

log = logging.getLogger(__name__)

Item = TypeVar("Item")

# Options that say how to do the work and cannot change its result.
_NOT_LINEAGE = {"config", "threads", "shard", "accumulate", "update"}


class Stage(click.Command):
    """A click command. Its name is its module's, with dashes."""

    example: str

    def execute(self, arguments: list[str]) -> int:
        logging.basicConfig(format="%(message)s", level=logging.WARNING, force=True)
        logging.getLogger("spkv").setLevel(logging.INFO)
        try:
            with self.parse(arguments) as context:
                if self.name != "run":  # whose log begins with the command that it runs
                    log.info(context.meta["command"])
                self._refuse_overwriting_inputs(context)
                set_threads(context.params["threads"] or default_threads())
                own = {k: v for k, v in context.params.items() if k not in ("config", "threads")}
                assert self.callback is not None
                context.invoke(self.callback, **own)
        except click.exceptions.Exit as done:
            return done.exit_code
        return 0

    def parse(self, arguments: list[str]) -> click.Context:
        """Check the arguments without running anything."""
        try:
            context = self.make_context(f"spkv {self.name}", self._spell_out_flags(arguments))
        except click.UsageError as error:
            message = error.format_message().rstrip(".")
            raise UserError(f"{message} (see 'spkv {self.name} --help')") from None
        context.meta["command"] = shlex.join(["spkv", str(self.name), *arguments])
        return context

    def paths(self, context: click.Context, role: type) -> Iterator[tuple[str, Any, Path]]:
        """Yield (label, parameter type, path) for each InputPath or each OutputPath given."""
        for parameter in self.params:
            value = context.params.get(parameter.name or "")
            if isinstance(parameter.type, role) and parameter.name != "config":
                several = isinstance(value, tuple)
                for index, path in enumerate(value if isinstance(value, tuple) else [value], 1):
                    if isinstance(path, Path):
                        yield f"{parameter.name}{index if several else ''}", parameter.type, path

    def lineage(self, context: click.Context) -> Lineage:
        options = {
            parameter.name: _plain(context.params[parameter.name])
            for parameter in self.params
            if parameter.name in context.params.keys() - _NOT_LINEAGE
            and not isinstance(parameter.type, InputPath | OutputPath)
        }
        inputs = list(self.paths(context, InputPath))
        parents = {label: kind.digest(path) for label, kind, path in inputs}
        headers = filter(None, (find_header(path) for _, _, path in inputs))
        earlier = [command for header in headers for command in header.lineage.history]
        history = tuple(dict.fromkeys([*earlier, context.meta["command"]]))
        shard = context.params.get("shard", WHOLE)
        return Lineage(str(self.name), options, parents, history, shard=shard)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write("\nExample:\n" + "".join(f"  {x}\n" for x in self.example.splitlines()))

    def _spell_out_flags(self, arguments: list[str]) -> list[str]:
        """Kaldi writes `--flag=true` where click has `--flag`."""
        options = (option for option in self.params if isinstance(option, click.Option))
        spellings: dict[str, list[str]] = {}
        for option in (option for option in options if option.is_flag):
            spellings[f"{option.opts[0]}=true"] = option.opts[:1]
            spellings[f"{option.opts[0]}=false"] = option.secondary_opts[:1]
        return [word for argument in arguments for word in spellings.get(argument, [argument])]

    def _refuse_overwriting_inputs(self, context: click.Context) -> None:
        inputs = {path.resolve() for _, _, path in self.paths(context, InputPath) if path.exists()}
        for _, _, path in self.paths(context, OutputPath):
            if path.resolve() in inputs:
                raise UserError(f"{path} is both an input and the output; name another output")


def stage(example: str, **settings: Any) -> Callable[[Callable[..., None]], Stage]:
    """Make a stage of a function whose docstring is its help. `example` ends that help."""

    def decorate(function: Callable[..., None]) -> Stage:
        name = function.__module__.rpartition(".")[2].replace("_", "-")
        shown = {"show_default": True, "help_option_names": ["-h", "--help"], **settings}
        command = click.command(name, cls=Stage, context_settings=shown)(function)
        command.example = example
        for flag in (p for p in command.params if isinstance(p, click.Option) and p.is_flag):
            # The command line must be able to undo a configuration file's --flag=true.
            flag.secondary_opts = flag.secondary_opts or [f"--no-{flag.opts[0][2:]}"]
        command.params += [
            click.Option(
                ["--config"],
                type=InputPath(),
                multiple=True,
                is_eager=True,
                callback=_apply_configs,
                help="File of --name=value lines. A later file wins, and the command line wins.",
            ),
            click.Option(
                ["--threads"],
                type=click.IntRange(1, 1024),
                help="Default: OMP_NUM_THREADS, else 1 under make -j, else the CPUs granted.",
            ),
        ]
        return command

    return decorate


def pass_lineage(function: Callable[..., None]) -> Callable[..., None]:
    """Give a stage's function the lineage of its output as the first argument."""

    @wraps(function)
    def with_lineage(**parameters: Any) -> None:
        context = click.get_current_context()
        assert isinstance(context.command, Stage)
        function(context.command.lineage(context), **parameters)

    return with_lineage


def progress(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    """Show a bar on standard error, if that is a terminal."""
    terminal = sys.__stderr__  # `run` points sys.stderr at the log
    if not (terminal and terminal.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, desc=label, leave=False, file=terminal)


def _apply_configs(
    context: click.Context, _: click.Parameter, paths: tuple[Path, ...]
) -> tuple[Path, ...]:
    options = {
        spelling[2:]: option
        for option in context.command.params
        for spelling in option.opts
        if spelling.startswith("--") and option.name != "config"
    }
    defaults: dict[str, Any] = {}
    for path in paths:
        for name, text in read_config(path, options):
            option = options[name]
            key, words = str(option.name), text.split() if option.nargs > 1 else text
            defaults[key] = [*defaults.get(key, []), words] if option.multiple else words
            try:
                option.type_cast_value(context, defaults[key])
            except click.BadParameter as error:
                raise UserError(f"{path}: --{name}: {error.message}") from None
    context.default_map = defaults
    return paths


def _plain(value: object) -> object:
    """An option's value in JSON's types."""
    if isinstance(value, tuple | list):
        return [_plain(member) for member in value]
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)
