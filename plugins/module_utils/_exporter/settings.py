"""The role's variables, refused here if a unit file could not hold them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._base.plan import Plan
from .._base.values import choice, duration, is_plain_path, is_unset, switch
from .address import parse_address

DEFAULT_INTERVAL = 60
_MODES = ("textfile", "http")


class Settings(NamedTuple):
    mode: str = "textfile"  # or http, or off
    outfile: str | None = None
    host: str = "127.0.0.1"
    port: int = 9401
    sysroot: str = "/"
    interval: int = DEFAULT_INTERVAL  # seconds

    @property
    def listen(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def local_address(self) -> str:
        """Where the host reaches its own exporter."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self._replace(host=host).listen


def parse_settings(options: Mapping[str, Any], sysroot: str | None, plan: Plan) -> Settings:
    """What is wrong becomes a refusal in `plan`."""
    given = {name: str(value).strip() for name, value in options.items() if not is_unset(value)}
    settings = Settings()
    with plan.refusing():
        if switch(options.get("enabled"), "rocm_exporter_enabled") == "off":
            settings = settings._replace(mode="off")
    with plan.refusing():
        if "mode" in given and settings.mode != "off":
            settings = settings._replace(mode=choice(given["mode"], "rocm_exporter_mode", _MODES))
    with plan.refusing():
        if "outfile" in given:
            settings = settings._replace(outfile=_outfile(given["outfile"]))
    with plan.refusing():
        if "listen" in given:
            host, port = _address(given["listen"])
            settings = settings._replace(host=host, port=port)
    with plan.refusing():
        if "interval" in given:
            seconds = duration(given["interval"], "rocm_exporter_interval", 5, 3600)
            settings = settings._replace(interval=seconds)
    with plan.refusing():
        if sysroot:
            settings = settings._replace(sysroot=_path(sysroot, "gpu_sysroot"))
    return settings


def _outfile(outfile: str) -> str:
    file = _path(outfile, "rocm_exporter_outfile")
    if not file.endswith(".prom"):
        raise GpuError(
            f"rocm_exporter_outfile is {outfile!r}. node_exporter reads only *.prom, "
            "so give the path of a file with that ending."
        )
    return file


def _address(listen: str) -> tuple[str, int]:
    host, port = parse_address(listen, "rocm_exporter_listen")
    if port < 1024:
        raise GpuError(
            f"rocm_exporter_listen has port {port}, and the exporter runs without privileges. "
            "Choose a port from 1024 up."
        )
    return host, port


def _path(path: str, variable: str) -> str:
    if not is_plain_path(path):
        raise GpuError(
            f"{variable} is {path!r}. It goes into a systemd unit, so give an absolute path "
            "of letters, digits and _./+@=,- only."
        )
    return os.path.normpath(path)
