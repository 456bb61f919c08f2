"""What a run changed, and what each host's operator should know."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ansible.module_utils.common.yaml import yaml_dump

from .settings import Object


@dataclass
class Report:
    diffs: list[dict[str, str]] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # by host
    failures: dict[str, str] = field(default_factory=dict)  # by host

    def change(self, subject: str, before: str, after: str) -> None:
        self.diffs.append(
            {"before_header": subject, "after_header": subject, "before": before, "after": after}
        )

    def note(self, hosts: Iterable[str], text: str) -> None:
        for host in hosts:
            self.notes.setdefault(host, []).append(text)

    def fail(self, hosts: Iterable[str], text: str) -> None:
        for host in hosts:
            self.failures.setdefault(host, text)


def as_yaml(manifest: Object | None) -> str:
    return str(yaml_dump(manifest, default_flow_style=False)) if manifest else ""
