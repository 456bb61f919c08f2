"""Write what follows from the roles' argument specs and their table: `make docs`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.gpufleet.node.plugins.module_utils._host.roles import ROLES as PROFILE

ROLES = Path(__file__).resolve().parents[1] / "roles"
WRITTEN = "Written by `make docs` from meta/argument_specs.yml."
BORROWED = "      # The rest is written by `make docs`.\n"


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


def with_the_profiles_variables(spec: Path) -> str:
    own = spec.read_text().partition(BORROWED)[0]
    listed, rows = set(yaml.safe_load(own)["argument_specs"]["main"]["options"]), []
    for role in PROFILE:
        names = [name for name in read_spec(ROLES / role)["options"] if name not in listed]
        first = f"&of_{role} {{type: raw, description: See the role C({role}).}}"
        rows += [f"      {name}: {f'*of_{role}' if n else first}\n" for n, name in enumerate(names)]
        listed.update(names)
    return own + BORROWED + "".join(rows)


def written_files() -> Iterator[tuple[Path, str]]:
    """The specs come first, as the rest is made from them."""
    for spec in (ROLES / name / "meta/argument_specs.yml" for name in ("amd_gpu", "gpu_report")):
        yield spec, with_the_profiles_variables(spec)
    tags = ROLES / "common/tasks/tags.yml"
    yield tags, re.sub(r"tags: \[.*", f"tags: [{', '.join(PROFILE)}]", tags.read_text())
    for role in public_roles():
        yield role / "README.md", render(role)
        if values := defaults(role):
            rows = "".join(f"{name}: {json.dumps(value)}\n" for name, value in values.items())
            yield role / "defaults/main.yml", f"---\n# {WRITTEN}\n{rows}"


if __name__ == "__main__":
    for path, text in written_files():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
