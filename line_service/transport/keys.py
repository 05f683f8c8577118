"""The keys that listening beyond this machine needs."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import zmq.auth

from configs import UserError

PASSWORD = "page-password.scrypt"
ALLOWED = "allowed"  # the folder of peers' public keys and certificates
OPCUA_URI = "urn:veneer-line:controller"
_CERTIFICATE_DAYS = 365
_HOST_NAME = re.compile(r"[A-Za-z0-9_.-]+")


def is_local(host: str) -> bool:
    return ip.is_loopback if (ip := _ip(host)) else host == "localhost"


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def _check_addresses(addresses: Sequence[str]) -> None:
    for address in addresses:
        if not _ip(address) and not _HOST_NAME.fullmatch(address):
            raise UserError(f"'{address}' is neither an IP address nor a host's name")


def keys_for(address: str, keys: Path | None) -> Path | None:
    """The folder of keys if `address`, a URL, reaches beyond this machine. Without one, that is refused."""
    if address.startswith("ipc://") or is_local(urlsplit(address).hostname or ""):
        return None
    if not keys or not keys.is_dir():
        raise UserError(f"{address} is open to other machines, which needs keys: run `veneer keys` and set `keys`")
    return keys


def make_keys(folder: Path, addresses: Sequence[str] = ()) -> str:
    """Returns the page's password, of which only a hash is kept."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty, and new keys would lock out whatever uses those in it")
    _check_addresses(addresses)
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    (folder / ALLOWED).mkdir()
    zmq.auth.create_certificates(folder, "server")
    Path(zmq.auth.create_certificates(folder, "client")[0]).rename(folder / ALLOWED / "client.key")
    make_certificate(folder, addresses)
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


def make_certificate(folder: Path, addresses: Sequence[str]) -> None:
    """The OPC UA server's. It names this machine, and any other names or addresses by which a PLC reaches it.

    Making it again changes no other key.
    """
    from asyncua.crypto import cert_gen
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
    from cryptography.x509.oid import ExtendedKeyUsageOID

    if not (folder / ALLOWED).is_dir():
        raise UserError(f"{folder} is not a folder that `veneer keys` made")
    _check_addresses(addresses)
    names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(OPCUA_URI)]
    for address in dict.fromkeys([socket.gethostname(), *addresses]):
        names.append(x509.IPAddress(ip) if (ip := _ip(address)) else x509.DNSName(address))
    key_file = folder / "opcua.pem"
    if not key_file.exists():
        key_file.write_bytes(cert_gen.dump_private_key_as_pem(cert_gen.generate_private_key()))
    key = cast(Any, load_pem_private_key(key_file.read_bytes(), None))
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = cert_gen.generate_self_signed_app_certificate(key, OPCUA_URI, {}, names, uses, _CERTIFICATE_DAYS)
    (folder / "opcua.der").write_bytes(certificate.public_bytes(Encoding.DER))
