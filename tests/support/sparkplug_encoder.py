"""Encodes Sparkplug B with pysparkplug, which pins paho 1 and so runs in an environment of its own.

Given JSON of named messages on standard input, it prints each one's payload in hex. Given a payload in hex as its
argument, it prints the command's metrics.
"""

import json
import sys

import pysparkplug as sparkplug
from pysparkplug._protobuf import Payload


def metric(name=None, datatype="DOUBLE", timestamp=None, **more):
    return sparkplug.Metric(timestamp=timestamp, name=name, datatype=sparkplug.DataType[datatype], **more)


def encode(kind, metrics=(), quality=None, template=None, **fields):
    metrics = tuple(metric(**each) for each in metrics)
    if kind == "NDeath":
        fields["bd_seq_metric"] = metrics[0]
    elif kind != "DDeath":
        fields["metrics"] = metrics
    message = Payload.FromString(getattr(sparkplug, kind)(**fields).encode(include_dtypes=kind.endswith("Birth")))
    # pysparkplug's classes have no properties or templates, but the schema that it ships does.
    for each, code in zip(message.metrics, quality or (), strict=False):
        each.properties.keys.append("Quality")
        each.properties.values.add(type=3, int_value=code)
    if template:
        members = list(message.metrics)
        message = Payload(timestamp=message.timestamp, seq=message.seq)
        message.metrics.add(**template).template_value.metrics.extend(members)
    return message.SerializeToString().hex()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps({each.name: each.value for each in sparkplug.NCmd.decode(bytes.fromhex(sys.argv[1])).metrics}))
    else:
        print(json.dumps({name: encode(**message) for name, message in json.load(sys.stdin).items()}))
