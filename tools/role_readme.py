"""Write each role's README and defaults from its argument spec: `make docs`."""

from __future__ import annotations

import json
import re
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

ROLES = Path(__file__).resolve().parents[1] / "roles"
WRITTEN = "Written by `make docs` from meta/argument_specs.yml."


def paragraphs(description: str | list[str]) -> list[str]:
    texts = [description] if isinstance(description, str) else description
    return [re.sub(r"\b[COV]\(([^)]*)\)", r"`\1`", text.strip()) for text in texts]


def is_borrowed(option: dict[str, Any]) -> bool:
    """Another role's variable. Ansible refuses a role parameter that the spec does not list."""
    return str(option["description"]).startswith("See the role")


def row(names: list[str], option: dict[str, Any]) -> str:
    default = "required" if option.get("required") else "" if is_borrowed(option) else "unset"
    if option.get("default") is not None:
        value = option["default"]
        default = f"`{value if isinstance(value, str) and value else json.dumps(value)}`"
    meaning = paragraphs(option["description"])
    if "choices" in option:
        meaning.append(f"One of {', '.join(f'`{choice}`' for choice in option['choices'])}.")
    cells = (
        ", ".join(f"`{name}`" for name in names),
        default,
        " ".join(meaning).replace("|", r"\|"),
    )
    return f"| {' | '.join(cells)} |"


def read_spec(role: Path) -> Any:
    return yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]


def defaults(role: Path) -> dict[str, Any]:
    options = read_spec(role)["options"]
    return {name: option["default"] for name, option in options.items() if "default" in option}


def render(role: Path) -> str:
    spec = read_spec(role)
    table = ["| Variable | Default | Meaning |", "| --- | --- | --- |"]
    for option, alike in groupby(spec["options"], key=spec["options"].get):
        table.append(row(list(alike), option))
    sections = [
        f"<!-- {WRITTEN} -->",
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
        if values := defaults(public_role):
            rows = "".join(f"{name}: {json.dumps(value)}\n" for name, value in values.items())
            (public_role / "defaults").mkdir(exist_ok=True)
            (public_role / "defaults/main.yml").write_text(f"---\n# {WRITTEN}\n{rows}")
