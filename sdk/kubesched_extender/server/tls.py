"""The server's side of TLS. Each handshake uses the files as they are then."""

import ssl
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from kubesched._internal import InputError
from kubesched_extender.settings import ServerSettings
from kubesched_extender.shared import log


def server_context(settings: ServerSettings) -> ssl.SSLContext | None:
    if not (settings.cert_file and settings.key_file):
        return None
    files = settings.cert_file, settings.key_file, settings.client_ca_file
    seen = _contents(files)
    first = newest = _load(*files)

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal seen, newest
        if (now := _contents(files)) != seen:
            seen = now
            try:
                newest = _load(*files)
                log.write("info", "the certificates have been read again")
            except (InputError, OSError) as error:
                log.write("warning", "the old certificates stay in use", error=error)
        connection.context = newest

    first.sni_callback = choose  # It is called even if the client names no server.
    return first


def _contents(files: tuple[Path | None, ...]) -> list[bytes]:
    with suppress(OSError):
        return [path.read_bytes() for path in files if path]
    return []


def _load(cert: Path, key: Path, authority: Path | None) -> ssl.SSLContext:
    for path in filter(None, (cert, key, authority)):
        _check_readable(path)

    def refuse_password() -> NoReturn:
        raise InputError(f"{key}: is encrypted; give a key that needs no password")

    # Unlike the default context, this trusts no authority but the one that it is given.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # A resumed session would admit a client whose authority has since been removed.
    context.options |= ssl.OP_NO_TICKET
    context.num_tickets = 0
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
