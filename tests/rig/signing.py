"""Real OpenPGP keys, of the kind that gpg makes in a moment."""

from .shell import run

_DAY = 24 * 3600


class Keys:
    """`fingerprints` and the armored `texts` are by name. The revoked key is ours, later on."""

    def __init__(self, home, now):
        self.home, self.gpg = home, ("gpg", "--batch", "--homedir", home)
        earlier = (*self.gpg, "--faked-system-time", f"{now - 30 * _DAY}!", "--passphrase", "")
        self.fingerprints = {}
        for name, use, life in (
            ("ours", "sign", "never"),
            ("stranger", "sign", "never"),
            ("expired", "sign", "10d"),
            ("subkey-expired", "cert", "never"),
        ):
            said = run(
                *earlier, "--status-fd=1", "--quick-generate-key", name, "ed25519", use, life
            )
            self.fingerprints[name] = said.partition("KEY_CREATED P ")[2].split()[0]
        run(
            *earlier,
            "--quick-add-key",
            self.fingerprints["subkey-expired"],
            "ed25519",
            "sign",
            "10d",
        )
        self.texts = {name: self.export(name) for name in self.fingerprints}
        self.texts["both"] = self.export("ours", "stranger")
        certificate = (home / f"openpgp-revocs.d/{self.fingerprints['ours']}.rev").read_text()
        (home / "aside").mkdir(mode=0o700)
        aside = ("gpg", "--batch", "--no-autostart", "--homedir", home / "aside")
        run(*aside, "--import", input=self.texts["ours"] + certificate.replace(":-----", "-----"))
        self.texts["revoked"] = run(*aside, "--armor", "--export")

    def export(self, *names):
        return run(*self.gpg, "--armor", "--export", *map(self.fingerprints.get, names))

    def signing_as(self, name):
        return (*self.gpg, "--local-user", self.fingerprints[name])
