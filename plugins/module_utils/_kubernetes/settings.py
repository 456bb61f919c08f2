"""The role's cluster-wide variables, checked before anything is changed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from .._errors import GpuError
from .._settings import is_unset, switch
from .labels import Labels, is_key, is_object_name, is_value, vendor_selector

Object = dict[str, Any]

_UNITS = {
    "": Decimal(1),
    "m": Decimal("0.001"),
    **{unit: Decimal(1000) ** power for power, unit in enumerate(("k", "M", "G", "T"), 1)},
    **{unit: Decimal(1024) ** power for power, unit in enumerate(("Ki", "Mi", "Gi", "Ti"), 1)},
}
_TOLERATION_FIELDS = {"key", "operator", "value", "effect", "tolerationSeconds"}


class Settings(NamedTuple):
    vendor_label: str
    label_control_plane: bool
    namespace: str
    switches: dict[str, str]  # by vendor: on, off or unset
    images: dict[str, str]  # by vendor
    pull_secrets: list[str]
    nvidia_runtime_class: str | None
    node_selector: Labels
    tolerations: list[Object]
    resources: dict[str, dict[str, str]]
    wait: int
    manifest_dir: str | None


def shared_settings(by_host: Mapping[str, Object]) -> Settings:
    """A cluster has one DaemonSet for each vendor, so its hosts must agree on what that is."""
    (first, raw), *others = by_host.items()
    settings = parse_settings(raw)
    for host, other in others:
        for name in (name for name in raw if raw[name] != other[name]):
            if parse_settings({**raw, name: other[name]}) == settings:
                continue  # another spelling
            raise GpuError(
                f"{first} and {host} differ in gpu_kubernetes_{name}, which holds for their whole "
                "cluster. Set it once, in a group that has all of the cluster's nodes."
            )
    return settings


def parse_settings(raw: Object) -> Settings:
    """The keys of `raw` are the role's variables without their prefix."""
    vendor_label = str(raw["vendor_label"])
    vendor_selector(vendor_label, "cpu")
    if not re.fullmatch(r"[0-9]+", str(raw["wait"])):
        raise _refusal("wait", raw["wait"], "a number of seconds")
    vendors = ("amd", "nvidia")
    runtime_class = optional(raw["nvidia_runtime_class"])
    return Settings(
        vendor_label=vendor_label,
        label_control_plane=_switch(raw, "label_control_plane") == "on",
        namespace=_object_name("namespace", raw["namespace"]),
        switches={vendor: _switch(raw, f"{vendor}_plugin") for vendor in vendors},
        images={vendor: _image(raw, vendor) for vendor in vendors},
        pull_secrets=[_object_name("pull_secrets", name) for name in _list(raw, "pull_secrets")],
        nvidia_runtime_class=runtime_class and _object_name("nvidia_runtime_class", runtime_class),
        node_selector=_node_selector(raw["node_selector"] or {}, vendor_label),
        tolerations=[_toleration(item) for item in _list(raw, "tolerations")],
        resources=_resources(raw["resources"] or {}),
        wait=int(raw["wait"]),
        manifest_dir=optional(raw["manifest_dir"]),
    )


def optional(value: object) -> str | None:
    return None if is_unset(value) else str(value)


def quantity(text: str) -> Decimal | None:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)([A-Za-z]*)", text)
    return Decimal(match[1]) * _UNITS[match[2]] if match and match[2] in _UNITS else None


def _refusal(name: str, value: object, wanted: str) -> GpuError:
    return GpuError(f"gpu_kubernetes_{name} holds {value!r}. Give {wanted}.")


def _switch(raw: Object, name: str) -> str:
    return switch(raw[name], f"gpu_kubernetes_{name}")


def _list(raw: Object, name: str) -> list[Any]:
    if not isinstance(raw[name] or [], list):
        raise _refusal(name, raw[name], "a list")
    return list(raw[name] or [])


def _object_name(name: str, value: object) -> str:
    if not isinstance(value, str) or not is_object_name(value):
        raise _refusal(name, value, "a Kubernetes name: lower-case letters, digits and hyphens")
    return value


def _image(raw: Object, vendor: str) -> str:
    image, registry = raw[f"{vendor}_image"], optional(raw["registry"])
    if not re.fullmatch(r"[\w.:/-]+(:\w[\w.-]*|@sha256:[0-9a-f]{64})", str(image), re.ASCII):
        raise _refusal(f"{vendor}_image", image, "an image with a tag or a digest")
    if not registry:
        return str(image)
    if not re.fullmatch(r"[\w.-]+(:[0-9]+)?(/[\w.-]+)*/?", registry, re.ASCII):
        # Not quoted: a URL can hold a password.
        raise GpuError(
            "gpu_kubernetes_registry takes a host with an optional port and path, such as "
            "registry.example.org/mirror. Credentials go in gpu_kubernetes_pull_secrets."
        )
    path = re.sub(r"^([^/]*[.:][^/]*|localhost)/", "", image)
    return f"{registry.rstrip('/')}/{path}"


def _text(value: object) -> str:
    """YAML reads an unquoted `true` or `8` as something else, where Kubernetes wants text."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _node_selector(given: object, vendor_label: str) -> Labels:
    if not isinstance(given, dict):
        raise _refusal("node_selector", given, "a mapping of label keys to values")
    selector = {key: _text(value) for key, value in given.items()}
    if not all(is_key(key) and is_value(value) for key, value in selector.items()):
        raise _refusal("node_selector", given, "valid label keys and values")
    if vendor_label in selector:
        raise _refusal("node_selector", given, f"other keys: {vendor_label} is set for each plugin")
    return selector


def _toleration(given: object) -> Object:
    if not isinstance(given, dict) or not set(given) <= _TOLERATION_FIELDS:
        raise _refusal("tolerations", given, f"only {', '.join(sorted(_TOLERATION_FIELDS))}")
    # The server drops empty fields, which would then look like drift.
    return {
        field: value if field == "tolerationSeconds" else _text(value)
        for field, value in given.items()
        if _text(value)
    }


def _resources(given: object) -> dict[str, dict[str, str]]:
    if not isinstance(given, dict) or not all(
        kind in ("requests", "limits")
        and isinstance(amounts, dict)
        and all(quantity(str(amount)) is not None for amount in amounts.values())
        for kind, amounts in given.items()
    ):
        raise _refusal("resources", given, "requests and limits, such as {requests: {cpu: 10m}}")
    return {
        kind: {name: str(amount) for name, amount in amounts.items()}
        for kind, amounts in given.items()
        if amounts
    }
