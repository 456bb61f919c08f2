"""The command line of prometheus-amd-rocm-stats."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from .._base.errors import GpuError
from .._system.files import replace_file
from . import metrics
from .collector import TIMEOUT, Collector
from .readers import Readers

PROGRAM = "prometheus-amd-rocm-stats"


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(argv)
    # systemd sets this for the timer's job, and keeps the folder from run to run.
    folder = os.environ.get("RUNTIME_DIRECTORY", "").partition(":")[0] or None
    try:
        collector = Collector(options.sysroot, Readers(TIMEOUT, folder), folder)
        timed = options.outfile is not None
        constants = [(metrics.INTERVAL, (), options.interval)] if timed else []
        scrape = _scraper(collector, constants, debug=options.debug)
        if options.listen is not None:
            _serve(options.listen, scrape)
        elif options.outfile is not None:
            replace_file(options.outfile, scrape(), 0o644)
        else:
            sys.stdout.buffer.write(scrape())
            sys.stdout.buffer.flush()
    except (GpuError, OSError) as error:
        _log(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=PROGRAM, description="Print the metrics of this host's AMD GPUs for Prometheus."
    )
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--outfile", metavar="FILE.prom", help="replace this file instead")
    target.add_argument("--listen", metavar="ADDR:PORT", help="serve /metrics instead")
    parser.add_argument("--sysroot", metavar="DIR", default="/", help="read sys/ under this folder")
    parser.add_argument(
        "--interval",
        metavar="SECONDS",
        type=int,
        default=60,
        help="how often a timer runs this, for the staleness alert",
    )
    parser.add_argument("-d", "--debug", action="store_true", help="log every collection")
    parser.add_argument("--rocm-smi-path", metavar="PATH", help="accepted and ignored")
    options = parser.parse_args(argv)
    if options.outfile is not None and not options.outfile.endswith(".prom"):
        parser.error("--outfile must end in .prom, or node_exporter will not read it")
    return options


def _scraper(
    collector: Collector, constants: Sequence[metrics.Sample], *, debug: bool
) -> Callable[[], bytes]:
    logged: list[str] = []

    def scrape() -> bytes:
        samples, errors = collector.collect()
        for error in errors:
            if debug or error not in logged:
                _log(error)
        logged[:] = errors
        if debug:
            _log(f"{len(samples)} samples, {len(errors)} errors")
        return metrics.render([*samples, *constants])

    return scrape


def _serve(listen: str, scrape: Callable[[], bytes]) -> None:
    # Imported late, to spare the run that the timer starts every minute.
    from .address import parse_address
    from .server import Server

    # Close the port before dying: a stuck reader would keep it open, and a successor off it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Server(parse_address(listen, "--listen"), scrape) as server:
        scrape()  # A wrong --sysroot ends the program, not every scrape.
        server.serve_forever()


def _log(line: str) -> None:
    sys.stderr.write(f"{PROGRAM}: {line}\n")
    sys.stderr.flush()
