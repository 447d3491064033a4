"""From a URL to a new settings file, and what to type next."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from pathlib import Path

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.atomic import check_outputs
from steadywatch.agent.init.address import Address, read_address
from steadywatch.agent.init.survey import SourceSurvey
from steadywatch.agent.init.units import MOST_UNITS, find_units, unit_lines
from steadywatch.agent.settings import parse_settings
from steadywatch.agent.words import counted, some

ALERT_URL = "ALERT_URL"
HEADING = """\
# Settings for Steadywatch. After a change, try them with `steadywatch check`.

[agent]
listen = "127.0.0.1:8642"  # the status page
# timezone = "Europe/Berlin"  # the plant's clock, for the page and for times without an offset
"""
TEMPLATE = """\
# Where the readings are: a broker, a PLC, or both. `steadywatch init URL` fills this in.
[mqtt]
url = "mqtt://127.0.0.1:1883"  # or mqtts://
# username = "steadywatch"
# password_env = "MQTT_PASSWORD"

[[mqtt.subscribe]]
topic = "plant/#"  # each topic is a tag

# [[opcua]]
# url = "opc.tcp://192.168.0.10:4840"
# browse = { match = "*" }"""
TAGS = """
# Each tag's time scale and tolerance are learned. To give them (`steadywatch suggest` finds them in an export):
# [tags."NAME"]
# window = "30min"
# tolerance = "1%"
"""
NOTIFY = f"""\
# Who gets the alerts. The address may hold a secret, so it comes from the environment:
#   export {ALERT_URL}='ntfys://ntfy.sh/A-TOPIC-THAT-NOBODY-CAN-GUESS'
#   export {ALERT_URL}='mailtos://USER:PASSWORD@example.com?smtp=mail.example.com&to=operator@example.com'"""
_OPTIONS = {
    "ca_file": "--ca-file",
    "cert_file": "--cert-file",
    "key_file": "--key-file",
    "security": "--security",
    "server_fingerprint": "--fingerprint",
}
_NO_USE = {"mqtt": {"security", "server_fingerprint"}, "opcua": {"ca_file"}}


def start(url: str | None, out: Path, keys: dict[str, str], only: list[str], seconds: float) -> Iterator[str]:
    """`keys` are further ones for the source's table. It gives the lines for the terminal."""
    if os.path.lexists(out):
        raise _exists(out)
    check_outputs([out])
    address = read_address(url) if url is not None else None
    survey = _look(address, keys, only, seconds, out.absolute().parent) if address else SourceSurvey([TEMPLATE])
    units = find_units(survey)
    kept = dict(list(units.items())[:MOST_UNITS])
    rings = bool(os.environ.get(ALERT_URL, "").strip())
    notify = [f"{'' if rings else '# '}{line}" for line in ("[[notify]]", f'url_env = "{ALERT_URL}"')]
    text = "\n".join([HEADING, *survey.lines, "", *unit_lines(kept, survey), TAGS, NOTIFY, *notify, ""])
    parse_settings(tomllib.loads(text), source="the names that were found give no usable settings")
    _create(out, text)

    if not address:
        yield f"Wrote a template to {out}. Put your broker or your PLC in it."
    elif kept:
        yield f"Wrote {out}: {counted(len(survey.tags), 'tag')}, and {counted(len(kept), 'unit')}: {some([*kept], 8)}."
        yield "The units are a guess from the names: look them over."
    else:
        yield f"Wrote {out}: {counted(len(survey.tags), 'tag')}, and no unit. Only a unit's trip rings: add one there."
    if len(units) > len(kept):
        yield f"It leaves out {len(units) - len(kept):,} more units: add those that matter, or choose with --only."
    yield from survey.notes
    if not rings:
        yield f"Alerts reach nobody yet: set {ALERT_URL}, and take the # off the file's last two lines."
    yield "\nNext:"
    if address and address.typed:
        yield f"  export {address.keys['password_env']}='...'    # the password, which is not in the file"
    path = shlex.quote(str(out))
    yield f"  steadywatch check {path}    # if you change it"
    yield f"  steadywatch run {path}      # then open http://127.0.0.1:8642"


def _look(address: Address, keys: dict[str, str], only: list[str], seconds: float, folder: Path) -> SourceSurvey:
    if strangers := _NO_USE[address.table] & keys.keys():
        raise UserError(f"{_OPTIONS[min(strangers)]} has no use with this kind of URL: leave it out")
    try:
        if address.table == "mqtt":
            from steadywatch.agent.init.broker import listen

            return listen(address.keys | keys, [*only, *filter(None, [address.topic])], seconds)
        from steadywatch.agent.init.plc import browse

        return browse(address.keys | keys, only, folder)
    except UserError as error:
        # The connectors name the keys of a file, and there is none yet.
        message = re.sub(r"\b(?:mqtt\.|opcua\.)?(\w+_file)\b", lambda key: _OPTIONS.get(key[1], key[0]), str(error))
        if "username and password" in message:
            message += f". Write USER@ before the host, and set {address.table.upper()}_PASSWORD"
        raise UserError(message) from None


def _exists(out: Path) -> UserError:
    return UserError(f"{out} exists already, and init never overwrites: name another file with --out")


def _create(out: Path, text: str) -> None:
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise _exists(out) from None
    except OSError as error:
        raise UserError(f"can't write {out} ({error.strerror}): name another file with --out") from None
