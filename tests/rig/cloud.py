"""A cloud whose machines are containers. Its API is a socket that the controller's host mounts."""

import socketserver
import threading
import time

from .hosts import Container

MOUNT = "/srv/cloud"
SOLD_OUT = "The zone is sold out"
# The pair of programs that a user supplies. Each sends its request, and prints any complaint.
PROGRAM = f"""#!/usr/bin/python3
import os, socket, sys
verb = os.path.basename(sys.argv[0])
boot = open(os.environ["GPUFLEET_BOOT_SCRIPT"]).read() if verb == "start" else ""
with socket.socket(socket.AF_UNIX) as api:
    api.connect("{MOUNT}/api")
    api.sendall(f"{{verb}} {{sys.argv[1]}} {{os.environ['KIND']}}\\n{{boot}}".encode())
    api.shutdown(socket.SHUT_WR)
    complaint = api.makefile().read()
print(complaint)
sys.exit(75 if complaint == "{SOLD_OUT}" else bool(complaint))
"""


class Cloud(socketserver.ThreadingUnixStreamServer):
    def __init__(self, folder, prefix, launch):
        """`launch(container, kind)` starts a machine."""
        super().__init__(str(folder / "api"), _Request)
        folder.chmod(0o755)
        (folder / "api").chmod(0o666)
        self.prefix, self.launch = prefix, launch
        self.machines, self.boot_scripts, self.complaints = {}, {}, {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def start(self, name, kind, boot_script):
        self.boot_scripts[name] = boot_script
        if name not in self.machines:
            machine = self.machines[name] = Container(f"{self.prefix}-{name}")
            self.launch(machine, kind)
            machine.sh("cat > /boot.sh; systemd-run --unit=boot sh /boot.sh", input=boot_script)

    def stop(self, name, _kind=None, _nothing=None):
        if name in self.machines:
            self.machines[name].remove()
            del self.machines[name]

    def close(self):
        self.shutdown()
        self.server_close()
        for name in list(self.machines):
            self.stop(name)


class _Request(socketserver.StreamRequestHandler):
    def handle(self):
        verb, name, kind = self.rfile.readline().decode().split()
        body = self.rfile.read().decode()
        if complaint := self.server.complaints.get((verb, name)):
            self.wfile.write(complaint.encode())
        else:
            getattr(self.server, verb)(name, kind, body)


def eventually(look, wanted, seconds=180):
    deadline = time.monotonic() + seconds
    while (seen := look()) != wanted:
        assert time.monotonic() < deadline, f"still {seen!r}, not {wanted!r}"
        time.sleep(0.5)
