"""The keys that listening beyond this machine needs."""

import hashlib
import hmac
import ipaddress
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import zmq.auth

from configs import UserError

PASSWORD = "page-password.scrypt"
ALLOWED = "allowed"  # the folder of peers' public keys and certificates
OPCUA_URI = "urn:veneer-line:controller"


def is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def keys_for(address: str, keys: Path | None) -> Path | None:
    """The folder of keys if `address`, a URL, reaches beyond this machine. Without one, that is refused."""
    if address.startswith("ipc://") or is_local(urlsplit(address).hostname or ""):
        return None
    if not keys or not keys.is_dir():
        raise UserError(f"{address} is open to other machines, which needs keys: run `veneer keys` and set `keys`")
    return keys


def make_keys(folder: Path) -> str:
    """Returns the page's password, of which only a hash is kept."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty, and new keys would lock out whatever uses those in it")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    (folder / ALLOWED).mkdir()
    zmq.auth.create_certificates(folder, "server")
    Path(zmq.auth.create_certificates(folder, "client")[0]).rename(folder / ALLOWED / "client.key")
    _make_certificate(folder)
    password = secrets.token_urlsafe(12)
    salt = secrets.token_bytes(16)
    (folder / PASSWORD).write_text(f"{salt.hex()}:{_hashed(password, salt)}\n")
    for file in folder.glob("*.*"):
        file.chmod(0o600)
    return password


def password_matches(stored: str, password: str) -> bool:
    salt, _, hashed = stored.strip().partition(":")
    return hmac.compare_digest(hashed, _hashed(password, bytes.fromhex(salt)))


def _hashed(password: str, salt: bytes) -> str:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**12, r=8, p=1).hex()


def _make_certificate(folder: Path) -> None:
    import asyncio
    import socket

    from asyncua.crypto.cert_gen import setup_self_signed_certificate
    from cryptography.x509.oid import ExtendedKeyUsageOID

    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    asyncio.run(
        setup_self_signed_certificate(
            folder / "opcua.pem", folder / "opcua.der", OPCUA_URI, socket.gethostname(), uses, {}
        )
    )
