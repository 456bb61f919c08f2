"""A stand-in for bin/spack, as no package registry has Spack. It compiles nothing.

It takes only the commands and options that the role uses, and keeps the files that the role reads.
So it tests the role's sequence, not whether Spack agrees. These habits are the real one's:

- A root that is in spack.lock stays as it is, whatever the configuration says, until --force
  (Environment.concretize). Every `install` writes the lock again (cmd/install.py).
- What is installed beats a preference, but not a requirement, until --fresh (the manual's FAQ).
- An installed hash is passed over until --overwrite, whatever its folder holds.
- OpenFOAM installs without its solver when that does not compile (the recipe's spack-Allwmake
  drops the status), and keeps its programs in platforms/, which only `load` puts on the PATH.

The spec `broken` fails. Beside the Spack's folder, `slow` waits for a file `finish`, and
simpleFoam does not compile while there is a file `out-of-memory`.
"""

import argparse
import hashlib
import json
import re
import shutil
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOAM_BIN = "platforms/linux64GccDPInt32-spack/bin"


def read(path):
    return json.loads(path.read_text().partition("\n")[2])


def site(section):
    return read(ROOT / f"etc/spack/site/{section}.yaml")[section]


def store():
    return Path(site("config")["install_tree"]["root"])


def installed():
    records = store().glob(".spack-db/*")
    return {record.name: json.loads(record.read_text()) for record in records}


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def solve(spec, packages, fresh=False):
    spec = spec.replace(" +license-agreed", "")
    everything = packages.get("all", {})
    required = " ".join([spec, *everything.get("require", [])])
    target, compiler = re.search(r"target=(\w+)", required), re.search(r"%(\w+)", required)
    for node in [] if fresh else installed().values():
        has = f"{node['arch']['target']['name']} {node['dependencies'][0]['name']}".split()
        if node["asked"] == spec and all(want[1] in has for want in (target, compiler) if want):
            return node
    node = {
        "asked": spec,
        "name": re.match(r"[\w-]+", spec)[0],
        "version": (re.findall(r"^[\w-]+@([\d.]+)", spec) or ["1"])[0],
        "arch": {
            "target": {"name": target[1] if target else everything.get("target", ["zen3"])[0]}
        },
        "parameters": {},
        "dependencies": [
            {
                "name": compiler[1] if compiler else "gcc",
                "parameters": {"deptypes": ["build"], "virtuals": ["c", "cxx"]},
            }
        ],
    }
    return {**node, "hash": digest(node)}


def install(node, overwrite=False):
    prefix, spec = store() / node["hash"], node["asked"]
    if node["hash"] in installed() and not overwrite:
        return
    print(f"==> Installing {spec}", flush=True)
    if spec == "broken":
        sys.exit(f"==> Error: {spec} does not build")
    while spec == "slow" and not (ROOT.parent / "finish").exists():
        time.sleep(0.2)
    programs = {"bin/clang": "gcc", "bin/mpicc": "gcc"}
    if node["name"] == "openfoam":
        solver = [] if (ROOT.parent / "out-of-memory").exists() else ["simpleFoam"]
        programs = {f"{FOAM_BIN}/{name}": "true" for name in ("blockMesh", "decomposePar", *solver)}
    shutil.rmtree(prefix, ignore_errors=True)
    for path, command in programs.items():
        write(prefix / path, f'#!/bin/sh\nexec {command} "$@"\n')
        (prefix / path).chmod(0o755)
    files = {str(path): {} for path in prefix.rglob("*")}
    write(prefix / ".spack/install_manifest.json", json.dumps(files))
    write(store() / ".spack-db" / node["hash"], json.dumps(node))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def concretize(name, force=False, fresh=False):
    folder = Path(site("config")["environments_root"]) / name
    manifest, lock = read(folder / "spack.yaml")["spack"], folder / "spack.lock"
    kept = {}
    if lock.exists() and not force:
        old = json.loads(lock.read_text())
        kept = {root["spec"]: old["concrete_specs"][root["hash"]] for root in old["roots"]}
    packages = {**site("packages"), **manifest.get("packages", {})}
    nodes = {spec: kept.get(spec) or solve(spec, packages, fresh) for spec in manifest["specs"]}
    content = {
        "roots": [{"hash": node["hash"], "spec": spec} for spec, node in nodes.items()],
        "concrete_specs": {node["hash"]: node for node in nodes.values()},
    }
    lock.write_text(json.dumps(content))
    return list(nodes.values())


def parse():
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="version", version="1.2.2 (stand-in)")
    parser.add_argument("--env")
    parser.add_argument("--no-env", action="store_true")
    commands = parser.add_subparsers(dest="command", required=True)
    compiler, find, build, location, solver, load = map(
        commands.add_parser, ("compiler", "find", "install", "location", "concretize", "load")
    )
    compiler.add_argument("action", choices=["find"])
    compiler.add_argument("--scope", choices=["spack"], required=True)
    find.add_argument("--format", required=True)
    for flag in ("--fail-fast", "--overwrite", "--yes-to-all"):
        build.add_argument(flag, action="store_true")
    build.add_argument("spec", nargs="?")
    location.add_argument("--first", action="store_true")
    location.add_argument("--install-dir", dest="spec", required=True)
    solver.add_argument("--force", action="store_true")
    solver.add_argument("--fresh", action="store_true")
    load.add_argument("--sh", action="store_true", required=True)
    load.add_argument("spec")
    return parser.parse_args()


def run_install(args):
    if args.overwrite and not args.yes_to_all:
        sys.exit("==> Error: Reinstallation aborted.")
    if args.env:
        nodes = [each for each in concretize(args.env) if args.spec in (None, f"/{each['hash']}")]
        if not nodes:
            sys.exit("==> Error: no matching specs are in the current environment")
    elif args.spec.startswith("aocc") and "+license-agreed" not in args.spec:
        sys.exit(f"==> Error: {args.spec} does not build")
    else:
        nodes = [solve(args.spec, {})]
    for node in nodes:
        install(node, args.overwrite)
    if args.env:
        lock = Path(site("config")["environments_root"], args.env, "spack.lock")
        lock.write_text(lock.read_text())


if __name__ == "__main__":
    args = parse()
    if args.command == "find":
        for each in installed():
            print(args.format.format(hash=each, prefix=store() / each))
    elif args.command == "location":
        if (found := solve(args.spec, {})["hash"]) not in installed():
            sys.exit(f"==> Error: {args.spec} is not installed")
        print(store() / found)
    elif args.command == "load":
        folder = store() / installed()[args.spec.removeprefix("/")]["hash"]
        print(f"export PATH={folder}/{FOAM_BIN}:{folder}/bin:$PATH;")
    elif args.command == "concretize":
        concretize(args.env, args.force, args.fresh)
    elif args.command == "install":
        run_install(args)
