"""What a run changed, and what each host's operator should know."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ansible.module_utils.common.yaml import yaml_dump

from ...module_utils._base.errors import GpuError
from .settings import Object


@dataclass
class Report:
    diffs: list[dict[str, str]] = field(default_factory=list)
    changes: dict[str, list[str]] = field(default_factory=dict)  # subjects, by host
    notes: dict[str, list[str]] = field(default_factory=dict)  # by host
    failures: dict[str, str] = field(default_factory=dict)  # by host

    def change(self, hosts: Iterable[str], subject: str, before: str, after: str) -> None:
        for host in hosts:
            self.changes.setdefault(host, []).append(subject)
        self.diffs.append(
            {"before_header": subject, "after_header": subject, "before": before, "after": after}
        )

    def note(self, hosts: Iterable[str], text: str) -> None:
        for host in hosts:
            self.notes.setdefault(host, []).append(text)

    def fail(self, hosts: Iterable[str], text: str) -> None:
        for host in hosts:
            earlier = self.failures.get(host, "").splitlines()
            self.failures[host] = "\n".join(dict.fromkeys((*earlier, *text.splitlines())))

    @contextmanager
    def failing(self, hosts: Iterable[str]) -> Iterator[None]:
        """Keep an error as the failure of these hosts and go on, so that one run shows them all."""
        try:
            yield
        except GpuError as error:
            self.fail(hosts, str(error))


def as_yaml(manifest: Object | None) -> str:
    return str(yaml_dump(manifest, default_flow_style=False)) if manifest else ""
