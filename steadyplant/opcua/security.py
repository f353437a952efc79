"""Signing and encryption, against the one server certificate that the user trusts."""

import os
import socket
from datetime import UTC, datetime
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from steadyplant.base import files
from steadyplant.errors import InputError
from steadyplant.opcua.config import PASSWORD_VARIABLE, Server

_VALID_DAYS = 3650


async def secure(client: Client, server: Server) -> None:
    """Only the holder of the trusted certificate's key can open the channel, so nothing reaches another."""
    if server.user is not None:
        if PASSWORD_VARIABLE not in os.environ:
            raise InputError(f"The user {server.user!r} needs a password. Put it in {PASSWORD_VARIABLE}.")
        client.set_user(server.user)
        client.set_password(os.environ[PASSWORD_VARIABLE])
    if server.trust is None:
        return
    if not (server.certificate.exists() or server.private_key.exists()):
        make_certificate(server.certificate, server.private_key, f"urn:{socket.gethostname()}:steadyplant")
    await _valid_certificate(server.trust)
    own = await _valid_certificate(server.certificate)
    try:
        # A server refuses a client whose URI is not the one in its certificate.
        names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{server.policy}"),
            server.certificate,
            server.private_key,
            server_certificate=str(server.trust),
            mode=ua.MessageSecurityMode.SignAndEncrypt,
        )
    except (x509.ExtensionNotFound, IndexError, OSError, TypeError, ValueError):
        raise InputError(
            f"{server.certificate} and {server.private_key} are not an OPC UA application's certificate and "
            "its unencrypted key. Name two files that do not exist, and a new pair is made."
        ) from None


def make_certificate(certificate: Path, private_key: Path, uri: str) -> None:
    """A self-signed application certificate in DER, and its key in PEM, which only its owner may read."""
    key = cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(uri), x509.DNSName(socket.gethostname())]
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    signed = cert_gen.generate_self_signed_app_certificate(key, "steadyplant", {}, names, uses, _VALID_DAYS)
    files.write(private_key, b"").chmod(0o600)
    files.write(private_key, cert_gen.dump_private_key_as_pem(key))
    files.write(certificate, signed.public_bytes(Encoding.DER))


async def _valid_certificate(path: Path) -> x509.Certificate:
    content = files.read(path)
    try:
        certificate = await uacrypto.load_certificate(content, path.suffix.removeprefix("."))
    except ValueError:
        raise InputError(f"{path} is not a certificate in DER, or in PEM under a name with .pem.") from None
    first, last = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not first <= datetime.now(UTC) <= last:
        raise InputError(f"{path} is valid from {first:%Y-%m-%d} to {last:%Y-%m-%d}. Get a current one.")
    return certificate
