"""Runs on test hosts. Python compiles a zipped module at each import, and Ansible zips them all.

Keeping the result saves up to a quarter of a playbook's time.
"""

import marshal
import os
import zipimport

_compile_source = zipimport._compile_source


def _compile_once(path, source):
    if "_payload" not in path:
        return _compile_source(path, source)
    from hashlib import sha256

    kept = f"/var/tmp/bytecode-{os.geteuid()}-{sha256(source).hexdigest()}"
    if not os.path.exists(kept):
        with open(f"{kept}.{os.getpid()}", "wb") as new:
            marshal.dump(_compile_source(path, source), new)
        os.rename(new.name, kept)
    with open(kept, "rb") as old:
        return marshal.loads(old.read())


zipimport._compile_source = _compile_once
