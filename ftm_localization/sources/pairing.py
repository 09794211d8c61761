"""What phones and the bridge trust each other by: a secret, and a certificate that phones pin.

Both live in one file, never in a parameter: the secret first, then the certificate and key as PEM.
"""

from __future__ import annotations

import base64
import datetime
import hashlib
import ipaddress
import os
import re
import secrets
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

from ftm_localization.errors import InputError
from ftm_localization.formats.text import open_text

# Too long to be guessed over a network.
MIN_SECRET_CHARS, MAX_SECRET_CHARS = 12, 1024
MAX_FILE_CHARS = 1 << 16
_PEM_START = "-----BEGIN "
_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)
_DAMAGED = "its certificate or key is damaged: make new ones with ftm pair --renew"


@dataclass(frozen=True)
class Pairing:
    """With no certificate, connections are not encrypted. With no secret, anyone may send."""

    path: str = ""
    secret: str = field(default="", repr=False)
    certificate: str = ""

    def server_tls(self) -> ssl.SSLContext | None:
        if not self.certificate:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.path, password="")
        except ssl.SSLError:
            raise InputError(_DAMAGED, self.path) from None
        return context

    def client_tls(self) -> ssl.SSLContext | None:
        """Trust this certificate alone, at whatever address."""
        if not self.certificate:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        try:
            context.load_verify_locations(cadata=self.certificate)
        except (ssl.SSLError, TypeError):
            raise InputError(_DAMAGED, self.path) from None
        return context

    def link(self, hosts: Sequence[str], port: int) -> str:
        """What the app opens. Whoever has it can send ranges."""
        digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.certificate)).digest()
        pin = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        fields = {"host": hosts, "port": port, "secret": self.secret, "pin": pin}
        return "ftm://pair?" + urlencode(fields, doseq=True)


def default_path() -> Path:
    config = os.environ.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser()
    return Path(config, "ftm_localization", "pairing.pem")


def pairing_for(address: str, secret_file: str) -> Pairing:
    """The named file's. Off loopback it must have a certificate, and is by default `ftm pair`'s."""
    if ipaddress.ip_address(address).is_loopback:
        return read_pairing(secret_file) if secret_file else Pairing()
    if not secret_file and not default_path().exists():
        raise InputError(
            f"{address} is on a network, where a connection needs a secret and a certificate: "
            "run ftm pair, or set secret_file to the file that it made"
        )
    pairing = read_pairing(secret_file or str(default_path()))
    if not pairing.certificate:
        raise InputError(
            "has no certificate, so the secret and positions would cross the network unencrypted: "
            "make a file that has one with ftm pair",
            pairing.path,
        )
    return pairing


def is_pairing_file(path: Path) -> bool:
    """Whether it starts as those of `new_pairing_text` do, though it may be damaged further on."""
    with open_text(path) as file:
        return bool(re.match(rf"\S+\s+{ssl.PEM_HEADER}", file.read(MAX_FILE_CHARS)))


def read_pairing(path: str) -> Pairing:
    try:
        with open_text(path) as file:
            text = file.read(MAX_FILE_CHARS)
    except InputError as error:
        # Not by its name, which may be the secret itself, given in the wrong place.
        raise InputError(error.cause, "the secret file") from None
    secret = text.partition(_PEM_START)[0].strip()
    if not MIN_SECRET_CHARS <= len(secret) <= MAX_SECRET_CHARS:
        raise InputError(
            f"a secret needs {MIN_SECRET_CHARS} to {MAX_SECRET_CHARS} characters: "
            "make one with ftm pair",
            path,
        )
    certificate = _CERTIFICATE.search(text)
    if _PEM_START in text and not certificate:
        raise InputError(_DAMAGED, path)
    return Pairing(path, secret, certificate[0] if certificate else "")


def new_pairing_text() -> str:
    """A new secret, and a self-signed certificate with its key."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ranging_driver")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        # It is trusted by its pin, and a robot with no battery clock starts in 1970.
        not_valid_before=datetime.datetime(1970, 1, 1),
        not_valid_after=datetime.datetime(9999, 12, 31),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    key_pem = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return f"{secrets.token_urlsafe(16)}\n{(certificate.public_bytes(pem) + key_pem).decode()}"
