"""The URL as it was typed. No message here quotes it, as it may hold a password."""

import os
from typing import NamedTuple
from urllib.parse import unquote

from steadywatch.agent.errors import UserError

TABLES = {"mqtt": "mqtt", "mqtts": "mqtt", "opc.tcp": "opcua"}


class Address(NamedTuple):
    """`keys` are for the source's `table`. `topic` is what follows a broker's host. `typed`: it held a password."""

    table: str
    keys: dict[str, str]
    topic: str
    typed: bool


def read_address(url: str) -> Address:
    """A password in it moves to this process's environment, which is where the settings will look for it."""
    scheme, _, rest = url.strip().partition("://")
    login, _, place = rest.rpartition("@")  # not urlsplit, for which a / or # in a password would end the host
    table = TABLES.get(scheme := scheme.lower())
    if not (table and place) or "?" in place:
        raise UserError("write the URL like mqtt://192.168.0.10, mqtts://USER@broker:8883 or opc.tcp://192.168.0.10")
    place, _, topic = place.partition("/") if table == "mqtt" else (place, "", "")
    keys = {"url": f"{scheme}://{place}"}
    user, _, password = map(unquote, login.partition(":"))
    variable = f"{table.upper()}_PASSWORD"
    if password and not (user and password.isprintable()):
        raise UserError("write the login as USER:PASSWORD@, and a % in either as %25")
    typed = bool(password) and password != os.environ.get(variable)
    if typed:
        os.environ[variable] = password
    if user:
        keys |= {"username": user} | ({"password_env": variable} if os.environ.get(variable) else {})
    return Address(table, keys, topic, typed)
