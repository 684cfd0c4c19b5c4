"""Certificates for servers on loopback."""

import ipaddress
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def self_signed(folder, host=None):
    """Writes cert.pem and key.pem, for this name or else for 127.0.0.1, and gives their paths."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    since, till = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2120))
    subject = x509.DNSName(host) if host else x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, since, till)
    signed = draft.add_extension(x509.SubjectAlternativeName([subject]), critical=False).sign(key, hashes.SHA256())
    pem, certificate, private = serialization.Encoding.PEM, folder / "cert.pem", folder / "key.pem"
    certificate.write_bytes(signed.public_bytes(pem))
    private.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return certificate, private
