"""Release 1.0.0, for the tests that begin with what it has left."""

from .shell import PROJECT, run


def unpack_first(folder):
    """Its ansible.cfg makes it the collection for a run in that folder."""
    folder.mkdir(exist_ok=True)
    run("git", "archive", f"--output={folder}.tar", "f3ab9ca", cwd=PROJECT)
    run("tar", "-xf", f"{folder}.tar", "-C", folder)
    return folder
