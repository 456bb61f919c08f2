"""A stand-in for bin/spack, as no package registry has Spack. It builds nothing.

It takes only the commands and options that the role uses, and keeps the files that the role reads.
So it tests the role's sequence, not whether Spack agrees. The spec `broken` fails, and the spec
`slow` waits for the file /run/finish.
"""

import argparse
import hashlib
import json
import sys
import time
from pathlib import Path

SITE = Path(__file__).resolve().parents[1] / "etc/spack/site"


def read(path):
    return json.loads(path.read_text().partition("\n")[2])


def prefix_of(spec):
    name = spec.replace(" +license-agreed", "")
    store = Path(read(SITE / "config.yaml")["config"]["install_tree"]["root"])
    return store / hashlib.sha256(name.encode()).hexdigest()[:32]


def install(spec):
    print(f"==> Installing {spec}", flush=True)
    if spec == "broken" or (spec.startswith("aocc") and "+license-agreed" not in spec):
        sys.exit(f"==> Error: {spec} does not build")
    while spec == "slow" and not Path("/run/finish").exists():
        time.sleep(0.2)
    programs = prefix_of(spec) / "bin"
    if not programs.exists():
        programs.mkdir(parents=True)
        for compiler in ("clang", "mpicc"):
            (programs / compiler).symlink_to("/usr/bin/gcc")


def install_environment(name):
    folder = Path(read(SITE / "config.yaml")["config"]["environments_root"]) / name
    specs = read(folder / "spack.yaml")["spack"]["specs"]
    roots = [{"hash": prefix_of(spec).name, "spec": spec} for spec in specs]
    (folder / "spack.lock").write_text(json.dumps({"roots": roots}))
    for spec in specs:
        install(spec)


def parse():
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="version", version="1.2.2 (stand-in)")
    parser.add_argument("--env")
    parser.add_argument("--no-env", action="store_true")
    commands = parser.add_subparsers(dest="command", required=True)
    compiler, find, build, location = map(
        commands.add_parser, ("compiler", "find", "install", "location")
    )
    compiler.add_argument("action", choices=["find"])
    compiler.add_argument("--scope", choices=["spack"], required=True)
    find.add_argument("--format", choices=["{hash}"], required=True)
    build.add_argument("--fail-fast", action="store_true")
    build.add_argument("spec", nargs="?")
    location.add_argument("--first", action="store_true")
    location.add_argument("--install-dir", dest="spec", required=True)
    return parser.parse_args()


if __name__ == "__main__":
    args = parse()
    if args.command == "find":
        print(*(path.name for path in prefix_of("").parent.glob("*")), sep="\n")
    elif args.command == "location":
        if not prefix_of(args.spec).exists():
            sys.exit(f"==> Error: {args.spec} is not installed")
        print(prefix_of(args.spec))
    elif args.command == "install" and args.env:
        install_environment(args.env)
    elif args.command == "install":
        install(args.spec)
