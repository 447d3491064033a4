"""`steadywatch init`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from steadywatch.agent.errors import as_user_error

URL_HELP = "mqtt://HOST, mqtts://HOST or opc.tcp://HOST, with USER@ for a login. Without it you get a template."
ONLY_HELP = "Take only what lies under this topic, or this folder of the PLC. It may be repeated."
SECURITY_HELP = "For a PLC. Default: the best that it offers."
FINGERPRINT_HELP = "For a PLC: its certificate's SHA-256. A password is sent only with it."


def init(
    url: Annotated[str | None, typer.Argument(metavar="URL", help=URL_HELP)] = None,
    out: Annotated[Path, typer.Option(metavar="CONFIG", help="The file to write.")] = Path("steadywatch.toml"),
    wait: Annotated[str, typer.Option(metavar="D", help="Listen to a broker for this long.")] = "10s",
    only: Annotated[list[str] | None, typer.Option(metavar="PATH", help=ONLY_HELP)] = None,
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The authority of an mqtts:// broker.")] = None,
    cert_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The agent's own certificate.")] = None,
    key_file: Annotated[Path | None, typer.Option(metavar="FILE", help="That certificate's key.")] = None,
    security: Annotated[Literal["encrypt", "sign", "none"] | None, typer.Option(help=SECURITY_HELP)] = None,
    fingerprint: Annotated[str | None, typer.Option(metavar="SHA256", help=FINGERPRINT_HELP)] = None,
) -> None:
    """Write a settings file for a broker or a PLC.

    It listens or browses for a moment, and proposes units from the tags' names. It never overwrites a file. A password
    comes from MQTT_PASSWORD or OPCUA_PASSWORD.
    """
    from steadywatch.agent.init.start import start
    from steadywatch.detectors.durations import SECOND, parse_duration

    with as_user_error("--wait"):
        seconds = parse_duration(wait) / SECOND
    files = {"ca_file": ca_file, "cert_file": cert_file, "key_file": key_file}
    keys = {key: str(path.absolute()) for key, path in files.items() if path}
    keys |= {key: given for key, given in (("security", security), ("server_fingerprint", fingerprint)) if given}
    sys.stdout.writelines(f"{line}\n" for line in start(url, out, keys, only or [], seconds))
