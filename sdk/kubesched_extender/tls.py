"""The server's side of TLS."""

import ssl
from pathlib import Path
from typing import NoReturn

from kubesched._errors import InputError
from kubesched_extender.settings import ServerSettings


def server_context(settings: ServerSettings) -> ssl.SSLContext | None:
    cert, key, authority = settings.cert_file, settings.key_file, settings.client_ca_file
    if not (cert and key):
        return None
    for path in filter(None, (cert, key, authority)):
        _check_readable(path)

    def refuse_password() -> NoReturn:
        raise InputError(f"{key}: is encrypted; give a key that needs no password")

    # Unlike the default context, this trusts no authority but the one that it is given.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(cert, key, refuse_password)
    except ssl.SSLError as error:
        raise InputError(f"{cert}, {key}: give a certificate and its own key, as PEM") from error
    if authority:
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(authority)
        except ssl.SSLError as error:
            raise InputError(f"{authority}: holds no certificate; give one as PEM") from error
    return context


def _check_readable(path: Path) -> None:
    """OpenSSL's own error does not name the file."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
