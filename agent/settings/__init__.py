"""The settings file: `load_settings(path)`, and its tables."""

from steadywatch.agent.settings.connections import InfluxSettings, MqttSettings
from steadywatch.agent.settings.loading import load_settings, parse_settings
from steadywatch.agent.settings.model import AgentSettings, Limits, Settings, SimulatorSettings
from steadywatch.agent.settings.subscriptions import Subscription
from steadywatch.agent.settings.values import split_address

__all__ = [
    "AgentSettings",
    "InfluxSettings",
    "Limits",
    "MqttSettings",
    "Settings",
    "SimulatorSettings",
    "Subscription",
    "load_settings",
    "parse_settings",
    "split_address",
]
