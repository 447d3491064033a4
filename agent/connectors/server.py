"""What tables that name a server share. Secrets are read when they are asked for, and the settings never hold one."""

import os
import re
import ssl
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import field_validator, model_validator

from steadywatch.agent.errors import UserError
from steadywatch.agent.fields import Location, Text
from steadywatch.agent.ports import Connector
from steadywatch.toml_file import read_text

_LONGEST_SECRET = 65_535


def split_url(url: str) -> SplitResult | None:
    """None unless it has a host and a port that can be connected to."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if (parts.hostname or "").encode("idna") and parts.port != 0 and " " not in parts.netloc:
            return parts
    return None


class WithSecrets(Connector):
    """A secret NAME comes from the table's NAME_file or NAME_env."""

    TABLE: ClassVar[str]

    def _secret(self, name: str) -> str | None:
        """The messages name the key, not its value, which may be the secret itself by mistake."""
        file: Path | None = getattr(self, f"{name}_file")
        variable: str | None = getattr(self, f"{name}_env")
        key = f"{self.TABLE}.{name}_{'file' if file else 'env'}"
        if file:
            try:
                secret = "\n".join(filter(str.strip, read_text(file).split("\n")))
            except OSError as error:
                cure = "give the path of a readable file, relative to the settings file"
                raise UserError(f"{key}: cannot read the file ({error.strerror}): {cure}") from None
            except ValueError:
                secret = ""
        elif variable:
            if variable not in os.environ:
                shown = variable if re.fullmatch("[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", variable) else "that it names"
                raise UserError(f"{key}: the environment variable {shown} is not set: set it to the {name}")
            secret = os.environ[variable].strip("\r\n")
        else:
            return None
        if not secret.strip() or not secret.isprintable() or len(secret) > _LONGEST_SECRET:
            raise UserError(f"{key}: the {name} is empty, or is not one line of text: store it alone, on one line")
        return secret

    @model_validator(mode="after")
    def _one_home_a_secret(self) -> Self:
        for name in ("password", "token", "key_password"):
            if {f"{name}_file", f"{name}_env"} <= self.model_fields_set:
                raise ValueError(f"{name}_file and {name}_env are both given: keep one")
        return self


class WithLogin(WithSecrets):
    username: Text | None = None
    password_file: Location | None = None
    password_env: Text | None = None

    def password(self) -> str | None:
        return self._secret("password")

    @property
    def login(self) -> str:
        """For a refusal. Windows' `echo secret > file` keeps the space."""
        spaced = (password := self.password() or "") != password.strip()
        return "the username and password" + ", which begins or ends with a space" * spaced

    @model_validator(mode="after")
    def _named(self) -> Self:
        if (self.password_file or self.password_env) and not self.username:
            raise ValueError("a password needs a username: add one")
        return self


class Server(WithSecrets):
    """A server's address, and TLS."""

    PORTS: ClassVar[dict[str, int]]  # the plain scheme, then the encrypted one
    EXAMPLE: ClassVar[str]

    url: str
    ca_file: Location | None = None
    cert_file: Location | None = None
    key_file: Location | None = None
    key_password_file: Location | None = None
    key_password_env: Text | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or self.PORTS[parts.scheme]

    @property
    def tls(self) -> bool:
        return urlsplit(self.url).scheme.endswith("s")

    def tls_context(self) -> ssl.SSLContext | None:
        """None for a plain connection. The server's certificate and name are always verified."""
        if not self.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            cure = "give the authority's certificate as a PEM file"
            raise UserError(f"{self.TABLE}.ca_file: cannot use {self.ca_file} ({error.strerror}): {cure}") from None
        # Python 3.13 would refuse a plant's home-made authority that lacks a key usage extension.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.cert_file:
            try:
                # With no password at all, OpenSSL would wait for one at the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, self._secret("key_password") or "")
            except OSError as error:
                raise UserError(
                    f"{self.TABLE}.cert_file: cannot use {self.cert_file} with its key ({error.strerror}): cert_file "
                    "and key_file must be a matching PEM pair, and an encrypted key needs key_password_file"
                ) from None
        return context

    @field_validator("url")
    @classmethod
    def _usable_url(cls, url: str) -> str:
        if "@" in url or "?" in url:
            raise ValueError("leave credentials out of the address: they come from a file or the environment")
        if not (parts := split_url(url)) or parts.scheme not in cls.PORTS:
            raise ValueError(f'write an address such as "{cls.EXAMPLE}", or with {list(cls.PORTS)[1]}:// for TLS')
        return parts.geturl().rstrip("/")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.tls and (unused := self.model_fields_set & {"ca_file", "cert_file", "key_file"}):
            raise ValueError(f"{min(unused)} is for TLS: start the url with {list(self.PORTS)[1]}://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file, the client's certificate")
        return self
