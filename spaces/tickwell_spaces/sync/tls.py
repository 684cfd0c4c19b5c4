"""TLS 1.3 with self-signed certificates. A device is its Ed25519 key, and a certificate only carries that."""

import secrets
import ssl
import tempfile
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from tickwell_spaces.keys import DeviceKey, peer_id


def certificate(key: DeviceKey) -> bytes:
    """The same bytes each time, and valid whatever a clock says."""
    return _certificate(key).public_bytes(serialization.Encoding.DER)


def holder(der: bytes) -> str | None:
    """The device that a certificate belongs to, if it is one that a device would make."""
    try:
        parsed = x509.load_der_x509_certificate(der)
        parsed.verify_directly_issued_by(parsed)
        public_key, is_ca = (
            parsed.public_key(),
            parsed.extensions.get_extension_for_class(x509.BasicConstraints).value.ca,
        )
    except Exception:  # Anyone may have made it, and cryptography's complaints have no common base.
        return None
    if not isinstance(public_key, Ed25519PublicKey) or is_ca:
        return None
    peer = peer_id(public_key.public_bytes_raw())
    return peer if parsed.subject == _name(peer) else None


def server_context(key: DeviceKey) -> ssl.SSLContext:
    """A caller shows a certificate that has been pinned in the context, or none."""
    context = _context(ssl.PROTOCOL_TLS_SERVER, key)
    context.verify_mode, context.num_tickets = ssl.CERT_OPTIONAL, 0
    return context


def client_context(key: DeviceKey | None) -> ssl.SSLContext:
    """The handshake proves that the server holds its certificate's key. The caller must then check `holder`."""
    context = _context(ssl.PROTOCOL_TLS_CLIENT, key)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _context(protocol: int, key: DeviceKey | None) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    if key:
        # `ssl` reads keys only from files, so this one is written under a password that stays in memory.
        password, pem = secrets.token_hex(32).encode(), serialization.Encoding.PEM
        encryption = serialization.BestAvailableEncryption(password)
        with tempfile.NamedTemporaryFile() as file:
            file.write(_private(key).private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption))
            file.write(_certificate(key).public_bytes(pem))
            file.flush()
            context.load_cert_chain(file.name, password=password)
    return context


def _certificate(key: DeviceKey) -> x509.Certificate:
    name, private = _name(key.peer_id), _private(key)
    valid = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, private.public_key(), 1, *valid)
    return builder.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True).sign(private, None)


def _private(key: DeviceKey) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes(key.signing))


def _name(peer: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, peer)])
