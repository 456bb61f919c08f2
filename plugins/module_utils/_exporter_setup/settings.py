"""The role's variables, refused here if a unit file could not hold them."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .._errors import GpuError
from .._exporter.address import parse_address
from .._settings import is_unset, switch

_PLAIN_PATH = re.compile(r"/[A-Za-z0-9_./+@=,-]*")


class Settings(NamedTuple):
    mode: str  # textfile, http or off
    outfile: str | None
    host: str
    port: int
    sysroot: str

    @property
    def listen(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """Where the host reaches its own exporter."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{self._replace(host=host).listen}/metrics"


def parse_settings(
    enabled: object, mode: str, outfile: object, listen: str, sysroot: str
) -> Settings:
    if switch(enabled, "rocm_exporter_enabled") == "off":
        mode = "off"
    elif mode not in ("textfile", "http"):
        raise GpuError(f"rocm_exporter_mode is {mode!r}. Set it to textfile or http.")
    file = None if is_unset(outfile) else _path(str(outfile), "rocm_exporter_outfile")
    if file and not file.endswith(".prom"):
        raise GpuError(
            f"rocm_exporter_outfile is {outfile!r}. node_exporter reads only *.prom, "
            "so give the path of a file with that ending."
        )
    host, port = parse_address(listen, "rocm_exporter_listen")
    if port < 1024:
        raise GpuError(
            f"rocm_exporter_listen has port {port}, and the exporter runs without privileges. "
            "Choose a port from 1024 up."
        )
    return Settings(mode, file, host, port, _path(sysroot, "gpu_sysroot"))


def is_plain_path(path: str) -> bool:
    return _PLAIN_PATH.fullmatch(path) is not None


def _path(path: str, variable: str) -> str:
    if not is_plain_path(path):
        raise GpuError(
            f"{variable} is {path!r}. It goes into a systemd unit, so give an absolute path "
            "of letters, digits and _./+@=,- only."
        )
    return os.path.normpath(path)
