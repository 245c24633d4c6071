"""Command-line flags. Each command declares its own as the fields of a dataclass.

@dataclass(frozen=True)
class ExampleFlags:
    port: int = flag(8080, WHOLE, "where to listen")
"""

import argparse
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, NoReturn, TypeVar

from cmvner import __version__
from cmvner.errors import InputError
from cmvner.util.console import notice

Flags = TypeVar("Flags")
REQUIRED: Any = MISSING  # the default of a flag that must be given


def number(kind: type, low: float, high: float, wanted: str) -> Callable[[str], Any]:
    """The parser of a number. `wanted` describes the range to someone who has left it."""

    def parse(text: str) -> Any:
        with suppress(ValueError):
            if low <= (value := kind(text)) <= high:
                return value
        raise argparse.ArgumentTypeError(f"{text} is not {wanted}")

    return parse


WHOLE = number(int, 0, 2**31 - 1, "a whole number from 0 to 2147483647")
POSITIVE = number(int, 1, math.inf, "a whole number of 1 or more")
RATE = number(float, 0, 1e30, "a rate of 0 or more, such as 5e-5")
FRACTION = number(float, 0, 0.99, "a number from 0 to 0.99")
MINUTES = number(float, 1e-9, 1e9, "a number of minutes above 0")
SEED = number(int, 0, 2**32 - 1, f"a seed from 0 to {2**32 - 1}")


@dataclass(frozen=True)
class Flag:
    default: Any  # With (), the flag takes several values.
    value: Any  # a parser, a word such as FILE, a tuple of choices, or None for a switch
    help: str
    group: str = ""  # its heading in --help; any further lines describe the group
    alias: str | None = None  # another spelling, with its dashes
    metavar: str = "N"  # what --help calls a value that has a parser
    positional: bool = False
    several: bool = False  # It takes several values, though its default is not ().
    one_of: str | None = None  # Flags with the same word here exclude each other.

    @property
    def field(self) -> Any:
        return field(default=self.default, metadata={"flag": self})


def flag(default: Any, value: Any, help: str, **more: Any) -> Any:
    return Flag(default, value, help, **more).field


def flags_of(declared: Any) -> Iterator[tuple[str, Any]]:
    """The name and the `Flag` of each field, and of each field of a dataclass among them."""
    for each in fields(declared):
        if is_dataclass(each.type):
            yield from flags_of(each.type)
        else:
            yield each.name, each.metadata["flag"]


def instance_of(declared: type[Flags], given: Mapping[str, Any]) -> Flags:
    values = {}
    for each in fields(declared):  # type: ignore[arg-type]
        if isinstance(each.type, type) and is_dataclass(each.type):
            values[each.name] = instance_of(each.type, given)
        elif each.name in given:
            values[each.name] = given[each.name]
    return declared(**values)


def parse_flags(
    declared: type[Flags], arguments: Sequence[str], prog: str, description: str | None, **more: Any
) -> Flags:
    parser = Parser(declared, prog=prog, description=description, **more)
    return instance_of(declared, vars(parser.parse_intermixed_args(arguments)))


class Parser(argparse.ArgumentParser):
    """Its result has only the flags that were given, and its complaints are one line."""

    def __init__(self, *declared: type, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self.register("action", None, _Store)
        self.add_argument("--version", action="version", version=f"cmv-ner {__version__}")

        @cache
        def container(group: str, one_of: str | None) -> Any:
            if one_of:
                return container(group, None).add_mutually_exclusive_group()
            return self.add_argument_group(*group.split("\n", 1)) if group else self

        for name, each in (pair for cls in declared for pair in flags_of(cls)):
            names = [name] if each.positional else filter(None, [f"--{name}", each.alias])
            container(each.group, each.one_of).add_argument(*names, **_argparse_options(each))

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _argparse_options(flag: Flag) -> dict[str, Any]:
    options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": flag.help}
    if flag.default and flag.default is not REQUIRED and "default" not in flag.help:
        options["help"] += f" (default: {flag.default})"

    if flag.value is None:
        options["action"] = argparse.BooleanOptionalAction if flag.default is None else "store_true"
    elif isinstance(flag.value, tuple):
        options |= {"choices": flag.value, "type": str.lower}
    elif callable(flag.value):
        options |= {"type": flag.value, "metavar": flag.metavar}
    else:
        options["metavar"] = flag.value

    if flag.default == () or flag.several:
        options["nargs"] = "*" if flag.positional else "+"
    elif flag.positional and flag.default is not REQUIRED:
        options["nargs"] = "?"
    elif not flag.positional:
        options["required"] = flag.default is REQUIRED
    return options


class _Store(argparse.Action):
    """argparse's default action, except that a repeated flag drops no file without a word."""

    def __call__(
        self, parser: argparse.ArgumentParser, flags: Any, value: Any, spelling: str | None = None
    ) -> None:
        earlier = getattr(flags, self.dest, value)
        if spelling and earlier != value:
            # Files and names add up; numbers do not.
            if self.nargs == "+" and self.type in (None, str.lower):
                value = [*earlier, *value]
            elif self.metavar in ("FILE", "PATH", "PREFIX", "MODEL", "LABELS", "MAP"):
                raise InputError(
                    f"{spelling} is given twice, as {earlier} and {value}, but takes one; drop one"
                    + " or join them into one file" * self.dest.endswith("_data")
                )
            elif self.metavar == "DIR" or self.dest == "output_file" or self.nargs == "+":
                # Scripts override these by adding their own arguments at the end.
                notice(f"{spelling} is given twice; {value} takes the place of {earlier}")
        setattr(flags, self.dest, value)
