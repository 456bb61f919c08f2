"""Write each role's README from its argument spec: `make docs`."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import yaml

ROLES = Path(__file__).resolve().parents[1] / "roles"


def paragraphs(description: str | list[str]) -> list[str]:
    texts = [description] if isinstance(description, str) else description
    return [re.sub(r"\b[COV]\(([^)]*)\)", r"`\1`", text.strip()) for text in texts]


def row(name: str, option: dict[str, Any]) -> str:
    default = "required" if option.get("required") else "unset"
    if option.get("default") is not None:
        value = option["default"]
        default = f"`{value if isinstance(value, str) and value else json.dumps(value)}`"
    meaning = paragraphs(option["description"])
    if "choices" in option:
        meaning.append(f"One of {', '.join(f'`{choice}`' for choice in option['choices'])}.")
    cells = (f"`{name}`", default, " ".join(meaning).replace("|", r"\|"))
    return f"| {' | '.join(cells)} |"


def render(role: Path) -> str:
    spec = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    table = ["| Variable | Default | Meaning |", "| --- | --- | --- |"]
    table += [row(name, option) for name, option in spec["options"].items()]
    sections = [
        "<!-- Written by `make docs` from meta/argument_specs.yml. -->",
        f"# gpufleet.node.{role.name}",
        *paragraphs(spec["description"]),
        "## Variables",
        "\n".join(table),
        "## Example",
        f"```yaml\n{spec['examples'].strip()}\n```",
    ]
    return "\n\n".join(sections) + "\n"


def public_roles() -> list[Path]:
    return sorted(spec.parents[1] for spec in ROLES.glob("*/meta/argument_specs.yml"))


if __name__ == "__main__":
    for public_role in public_roles():
        (public_role / "README.md").write_text(render(public_role))
