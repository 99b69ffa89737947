"""Certificate authorities that last as long as the sandbox's folder."""

import datetime
import functools
import ssl
from pathlib import Path

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

from steady_gke.sandbox.folder import write_atomically
from steady_gke.sandbox.server import LOOPBACK


class Authority:
    def __init__(self, file: Path) -> None:
        self._file = file
        if file.exists():
            both = file.read_bytes()
            self._authority = trustme.CA.from_pem(both, both)
        else:
            self._authority = trustme.CA(organization_name="steady-gke sandbox")
            write_atomically(file, self._authority.cert_pem.bytes() + self._authority.private_key_pem.bytes())
        self.certificate = self._authority.cert_pem.bytes()

    def expire_at(self, moment: float) -> None:
        """Signs `certificate` again, with the same key and another end. It is the same for the same end."""
        old = x509.load_pem_x509_certificate(self.certificate)
        end = datetime.datetime.fromtimestamp(int(moment), datetime.UTC)
        if old.not_valid_after_utc == end:
            return
        key = serialization.load_pem_private_key(self._authority.private_key_pem.bytes(), None)
        assert isinstance(key, EllipticCurvePrivateKey)
        builder = x509.CertificateBuilder(old.issuer, old.subject, key.public_key(), old.serial_number)
        builder = builder.not_valid_before(old.not_valid_before_utc).not_valid_after(end)
        for extension in old.extensions:
            builder = builder.add_extension(extension.value, extension.critical)
        self.certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        write_atomically(self._file, self.certificate + self._authority.private_key_pem.bytes())

    def issue(self) -> trustme.LeafCert:
        return self._authority.issue_cert(LOOPBACK, "localhost")

    @functools.cached_property
    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.issue().configure_cert(context)
        return context
