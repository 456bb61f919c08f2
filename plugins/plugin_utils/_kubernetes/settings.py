"""The role's cluster-wide variables, checked before anything is changed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._base.plan import Plan
from ...module_utils._base.values import choice, duration, switch, text
from .labels import Labels, is_key, is_object_name, is_value, vendor_selector

Object = dict[str, Any]

# Not the client's parser: a folder of manifests needs no client.
_AMOUNT = r"[0-9]*\.?[0-9]+([mkMGT]|[KMGT]i)?"
_TOLERATION_FIELDS = {"key", "operator", "value", "effect", "tolerationSeconds"}


class Settings(NamedTuple):
    vendor_label: str
    label_control_plane: bool
    namespace: str
    switches: dict[str, str]  # by vendor: on, off or unset
    images: dict[str, str]  # by vendor
    amd_resource_naming: str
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
    vendors = ("amd", "nvidia")
    readers: dict[str, Callable[[], Any]] = {
        "vendor_label": lambda: next(iter(vendor_selector(str(raw["vendor_label"]), "cpu"))),
        "label_control_plane": lambda: _switch(raw, "label_control_plane") == "on",
        "namespace": lambda: _object_name("namespace", raw["namespace"]),
        "switches": lambda: {vendor: _switch(raw, f"{vendor}_plugin") for vendor in vendors},
        "images": lambda: {vendor: _image(raw, vendor) for vendor in vendors},
        "amd_resource_naming": lambda: choice(
            text(raw["amd_resource_naming"]) or "single",
            "gpu_kubernetes_amd_resource_naming",
            ("single", "mixed"),
        ),
        "pull_secrets": lambda: [
            _object_name("pull_secrets", name) for name in _list(raw, "pull_secrets")
        ],
        "nvidia_runtime_class": lambda: _runtime_class(text(raw["nvidia_runtime_class"])),
        "node_selector": lambda: _node_selector(raw["node_selector"] or {}, raw["vendor_label"]),
        "tolerations": lambda: [_toleration(item) for item in _list(raw, "tolerations")],
        "resources": lambda: _resources(raw["resources"] or {}),
        "wait": lambda: duration(raw["wait"], "gpu_kubernetes_wait"),
        "manifest_dir": lambda: text(raw["manifest_dir"]),
    }
    fields, plan = {}, Plan()
    for name, read in readers.items():
        with plan.refusing():
            fields[name] = read()
    plan.accepted()
    return Settings(**fields)


def _refusal(name: str, value: object, wanted: str) -> GpuError:
    return GpuError(f"gpu_kubernetes_{name} holds {value!r}. Give {wanted}.")


def _switch(raw: Object, name: str) -> str:
    return switch(raw[name], f"gpu_kubernetes_{name}")


def _runtime_class(name: str | None) -> str | None:
    return name and _object_name("nvidia_runtime_class", name)


def _list(raw: Object, name: str) -> list[Any]:
    if not isinstance(raw[name] or [], list):
        raise _refusal(name, raw[name], "a list")
    return list(raw[name] or [])


def _object_name(name: str, value: object) -> str:
    if not isinstance(value, str) or not is_object_name(value):
        raise _refusal(name, value, "a Kubernetes name: lower-case letters, digits and hyphens")
    return value


def _image(raw: Object, vendor: str) -> str:
    image, registry = raw[f"{vendor}_image"], text(raw["registry"])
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


def _node_selector(given: object, vendor_label: object) -> Labels:
    if not isinstance(given, dict):
        raise _refusal("node_selector", given, "a mapping of label keys to values")
    selector = {key: _text(value) for key, value in given.items()}
    if not all(is_key(key) and is_value(value) for key, value in selector.items()):
        raise _refusal("node_selector", given, "valid label keys and values")
    if str(vendor_label) in selector:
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
        and all(re.fullmatch(_AMOUNT, str(amount)) for amount in amounts.values())
        for kind, amounts in given.items()
    ):
        raise _refusal("resources", given, "requests and limits, such as {requests: {cpu: 10m}}")
    return {
        kind: {name: str(amount) for name, amount in amounts.items()}
        for kind, amounts in given.items()
        if amounts
    }
