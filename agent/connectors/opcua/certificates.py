"""The certificate by which servers know the agent."""

import hashlib
import secrets
import socket
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from steadywatch.agent.connectors.opcua.settings import OpcUaSettings
from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import log

# Whatever the clocks of the PLC and of this machine say, and it never has to be trusted a second time.
VALID = datetime(2000, 1, 1, tzinfo=UTC), datetime(2049, 12, 31, tzinfo=UTC)

_KEY_USES = ("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_cert_sign")
_OTHER_USES = ("key_agreement", "crl_sign", "encipher_only", "decipher_only")
_DER, _PEM = serialization.Encoding.DER, serialization.Encoding.PEM
_UNENCRYPTED = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()


class Identity(NamedTuple):
    """`certificate` and `key` are DER. `path` is the file to give to the server."""

    certificate: bytes
    key: bytes
    uri: str
    path: Path


def fingerprint(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest()


def identity(settings: OpcUaSettings, state_dir: Path) -> Identity | None:
    """The one that the settings name, or else the state folder's, which is made when it is first needed."""
    if settings.security == "none":
        return None
    try:
        if settings.cert_file and settings.key_file:
            return _load(settings.cert_file, settings.key_file)
        return _kept_in(state_dir)
    except OSError as error:
        cure = "check the path, and run this as the user that runs the agent"
        raise UserError(f"opcua: can't use {error.filename} ({error.strerror}): {cure}") from None
    except ValueError:
        cure = "give a certificate with an application URI, and its RSA key with no password, in PEM or DER"
        raise UserError(f"opcua.cert_file: can't use {settings.cert_file} with its key: {cure}") from None


def _kept_in(state_dir: Path) -> Identity:
    certificate, key = state_dir / "opcua-client.der", state_dir / "opcua-client.key"
    if key.exists() and certificate.exists():
        try:
            return _load(certificate, key)
        except ValueError:
            log.error("%s or its key is damaged. A new one is made, which each server must trust anew", certificate)
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    made = rsa.generate_private_key(65537, 2048)
    key.touch(0o600)
    key.write_bytes(made.private_bytes(_PEM, *_UNENCRYPTED))
    uri = f"urn:steadywatch:{secrets.token_hex(6)}"
    certificate.write_bytes(self_signed(made, uri).public_bytes(_DER))
    return _load(certificate, key)


def _load(certificate_file: Path, key_file: Path) -> Identity:
    """Raises ValueError."""
    public, private = certificate_file.read_bytes(), key_file.read_bytes()
    read_certificate = x509.load_pem_x509_certificate if b"-----BEGIN" in public else x509.load_der_x509_certificate
    read_key = serialization.load_pem_private_key if b"-----BEGIN" in private else serialization.load_der_private_key
    try:
        certificate, key = read_certificate(public), read_key(private, None)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except (TypeError, IndexError, x509.ExtensionNotFound) as error:
        raise ValueError(error) from None
    if not isinstance(key, rsa.RSAPrivateKey) or key.public_key() != certificate.public_key():
        raise ValueError("the key is not the certificate's")
    return Identity(certificate.public_bytes(_DER), key.private_bytes(_DER, *_UNENCRYPTED), uri, certificate_file)


def self_signed(key: rsa.RSAPrivateKey, uri: str) -> x509.Certificate:
    """An application instance certificate, as in OPC 10000-6, 6.2.2."""
    host = socket.gethostname().encode("ascii", "ignore").decode()
    parts = (NameOID.COMMON_NAME, f"Steadywatch@{host}"[:64]), (NameOID.ORGANIZATION_NAME, "Steadywatch")
    name, public = x509.Name([x509.NameAttribute(*part) for part in parts]), key.public_key()
    uses = dict.fromkeys(_KEY_USES, True) | dict.fromkeys(_OTHER_USES, False)
    builder = x509.CertificateBuilder(name, name, public, x509.random_serial_number(), *VALID)
    for extension in (
        x509.SubjectAlternativeName([x509.UniformResourceIdentifier(uri), x509.DNSName(host)]),
        x509.BasicConstraints(ca=False, path_length=None),
        x509.KeyUsage(**uses),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(public),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(public),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256())
