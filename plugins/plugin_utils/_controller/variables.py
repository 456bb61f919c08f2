"""A host's variables. The roles' argument specs say which there are, and their defaults."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.common.yaml import yaml_load

from ...module_utils._base.errors import GpuError

# Read on import, so once in a run: the workers inherit it.
SPECS: dict[str, dict[str, dict[str, Any]]] = {
    path.parents[1].name: yaml_load(path.read_bytes())["argument_specs"]["main"]["options"]
    for path in Path(__file__).parents[3].glob("roles/*/meta/argument_specs.yml")
}
NAMES = {
    "gpu_serial",
    "gpu_uninstall_group",
    *(name for options in SPECS.values() for name in options),
}

_DEFAULTS = {
    name: option["default"]
    for options in SPECS.values()
    for name, option in options.items()
    if "default" in option
}
_PREFIXES = ("rocm", "gpu", "amd_gpu", "is_kub")
_RENAMED = {"gpu_report_expected_gpus": "gpu_expected_gpus"}


class Variables:
    """Each is templated when it is read, so one that the host has no use for cannot fail it."""

    def __init__(self, task_vars: Mapping[str, Any], templar: Any) -> None:
        self._raw, self._templar = task_vars, templar

    def __getitem__(self, name: str) -> Any:
        if name not in self._raw:
            return _DEFAULTS.get(name)
        try:
            given = self._templar.template({name: self._raw[name]})
        except AnsibleError as error:
            # ansible-core 2.16 quotes the template, which may hold the mirror's password.
            cause = str(error).rpartition(": ")[2]
            raise GpuError(f"{name} cannot be evaluated: {cause}") from None
        # `omit` drops the key, or before ansible-core 2.19 leaves a placeholder.
        omitted = name not in given or str(given[name]).startswith("__omit_place_holder__")
        return _DEFAULTS.get(name) if omitted else given[name]

    def of_role(self, role: str) -> dict[str, Any]:
        """Those that carry the role's prefix, without it."""
        own = (name for name in SPECS[role] if name.startswith(f"{role}_"))
        return {name.removeprefix(f"{role}_"): self[name] for name in own}

    def misspellings(self) -> Iterator[str]:
        for name in self._raw:
            if name not in NAMES and name.lower().startswith(_PREFIXES):
                word = _RENAMED.get(name.lower(), name.lower())
                for meant in get_close_matches(word, NAMES, n=1, cutoff=0.85):
                    yield f"gpufleet.node does not read the variable {name}. Did you mean {meant}?"
