"""Runs on test hosts. Every module would spend most of its time importing Ansible's library.

A Python that root starts on a piped module hands its files to a server that has imported that
library, and a fork of the server runs the module. The collection's code comes with each module.
"""

import _socket
import marshal
import os
import sys

SOCKET = "/run/warm-python"
_LIBRARIES = """
    ansible.module_utils.basic base64 concurrent.futures dataclasses difflib glob
    ipaddress pathlib pkgutil runpy urllib.parse uuid zipfile
"""


def hand_over():
    """Returns only if there is no server yet."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    if connection.connect_ex(SOCKET):
        if not os.path.exists(SOCKET):
            os.system(f"setsid -f {sys.executable} {__file__} < /dev/null > /dev/null 2>&1")
        return
    files = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    setting = marshal.dumps((dict(os.environ), os.getcwd()))
    connection.sendmsg([setting], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)])
    os._exit(int(connection.recv(8) or 1))


def serve():
    import gc
    import signal
    import socket

    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(SOCKET)
    sys.path[0] = os.path.dirname(sys.path[0])  # Ansible is beside the rig.
    for name in _LIBRARIES.split():
        __import__(name)
    del sys.path[0]
    version = sys.modules["ansible"].__version__
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.listen()
    while True:
        with listener.accept()[0] as connection:
            if not os.fork():
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                setting, files, *_ = socket.recv_fds(connection, 1 << 16, 3)
                connection.send(b"%d" % _run(*marshal.loads(setting), files, version))
                os._exit(0)


def _run(environment, folder, files, version):
    import atexit
    import types

    for number, file in enumerate(files):
        os.dup2(file, number)
        os.close(file)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = [""]
    with open(0, "rb", closefd=False) as piped:
        source = piped.read()
    if version.encode() not in source:  # Another release of Ansible brings its own library.
        for name in [name for name in sys.modules if name.partition(".")[0] == "ansible"]:
            del sys.modules[name]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        exec(compile(source, "<stdin>", "exec"), vars(main))
    except SystemExit as end:
        return end.code or 0
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
    return 0


if __name__ == "__main__":
    serve()
