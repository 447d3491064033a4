"""What a process has used, from Linux's /proc."""

import os
import re
from pathlib import Path


def _field(pid: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    assert found, name
    return int(found[1])


def memory_mb(pid: int, *, peak: bool = False) -> float:
    return _field(pid, "status", "VmHWM" if peak else "VmRSS") * 1024 / 1e6


def written_bytes(pid: int) -> int:
    return _field(pid, "io", "write_bytes")


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
