"""Whether a machine can do a run: `machine` looks, `trial` tries, and `pace` times a real model."""

from typing import NamedTuple


class Finding(NamedTuple):
    """One line of the report. It is a failure if it has a cure."""

    subject: str
    detail: str
    cure: str | None = None

    def __str__(self) -> str:
        line = f"{'FAILED' if self.cure else 'ok':<8}{self.subject}: {self.detail}"
        return f"{line}\n{'':<8}cure: {self.cure}" if self.cure else line
