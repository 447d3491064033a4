"""A subscription, whose every message either brings changes or says that there were none."""

import asyncio
from collections.abc import Iterator, Mapping
from typing import Any

from asyncua import Client, ua

from steadywatch.agent.connectors.opcua.sampling import NotificationMessage
from steadywatch.agent.connectors.opcua.session import in_batches
from steadywatch.agent.connectors.opcua.values import Value, microseconds
from steadywatch.agent.logs import log
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.durations import SECOND

QUEUE = 1_000  # values of one variable that wait at the server, if it allows that many; and messages that wait here
LIFETIME = 60 * SECOND
LATE = 5 * SECOND  # for a message, beyond three of the pauses that the server has promised
_MILLISECOND = 1000
_LAST_NUMBER = 2**32 - 1


class ServerSubscription:
    """`interval` lies between its messages, and `patience` is the longest wait for one.

    `sampling` has, for each tag that is monitored, the time between the server's looks at it.
    """

    def __init__(self, client: Client, interval: int) -> None:
        self._client, self.interval, self.patience = client, interval, LATE
        self.sampling: dict[str, int] = {}
        self._id = 0
        self._tags: list[str] = []  # by the handle of its monitored item; empty where that was refused
        self._arrivals: asyncio.Queue[Any] = asyncio.Queue(QUEUE)
        self._expected: int | None = None

    async def open(self) -> None:
        wanted = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=self.interval / _MILLISECOND,
            RequestedLifetimeCount=max(LIFETIME // self.interval, 10),
            RequestedMaxKeepAliveCount=1,
            MaxNotificationsPerPublish=5_000,
            PublishingEnabled=True,
        )
        self._client.connection_lost_callback = self._arrivals.put
        granted = await self._client.uaclient.create_subscription(wanted, self._arrivals.put)
        self._id = granted.SubscriptionId
        self.interval = max(self.interval, round(granted.RevisedPublishingInterval * _MILLISECOND))
        self.patience = LATE + 3 * self.interval * max(granted.RevisedMaxKeepAliveCount, 1)

    async def add(self, nodes: Mapping[str, Any]) -> list[str]:
        """Monitor those that are new. Returns a sentence for each that the server refuses."""
        # A server that stamps each look at a variable then sends those too. Not all take the filter.
        stamps = ua.DataChangeFilter(Trigger=ua.DataChangeTrigger.StatusValueTimestamp)
        refused = await self._monitor({tag: nodes[tag] for tag in nodes if tag not in self.sampling}, stamps)
        refused = await self._monitor({tag: nodes[tag] for tag in refused}, None)
        return [f"the server won't watch {tag} ({why})" for tag, why in refused.items()]

    async def _monitor(self, nodes: Mapping[str, Any], wanted: Any) -> dict[str, str]:
        def request(handle: int, node: Any) -> Any:
            terms = ua.MonitoringParameters(handle, self.interval / _MILLISECOND, wanted, QUEUE, DiscardOldest=True)
            item = ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value)
            return ua.MonitoredItemCreateRequest(item, ua.MonitoringMode.Reporting, terms)

        def ask(batch: list[Any]) -> Any:
            items = ua.CreateMonitoredItemsParameters(self._id, ua.TimestampsToReturn.Both, batch)
            return self._client.uaclient.create_monitored_items(items)

        requests = [request(handle, node) for handle, node in enumerate(nodes.values(), len(self._tags))]
        results = dict(zip(nodes, await in_batches(ask, requests), strict=True))
        refused = {tag: result.StatusCode.name for tag, result in results.items() if result.StatusCode.is_bad()}
        self._tags += ("" if tag in refused else tag for tag in nodes)
        for tag in results.keys() - refused.keys():
            granted = results[tag]
            self.sampling[tag] = round(granted.RevisedSamplingInterval * _MILLISECOND) or self.interval
            if granted.RevisedQueueSize * self.sampling[tag] < self.interval:  # such a queue drops values unannounced
                log.warning(
                    "OPC UA: the server keeps too few values of %s between messages: lengthen opcua.interval", tag
                )
        return refused

    async def next(self) -> NotificationMessage:
        """Raises as soon as the subscription no longer shows every change."""
        async with asyncio.timeout(self.patience / SECOND):
            result = await self._arrivals.get()
        if isinstance(result, Exception):
            raise result
        message = result.NotificationMessage
        # A keep-alive bears the number of the message that will follow it (OPC 10000-4, 5.14.1.1).
        number, expected = message.SequenceNumber, self._expected or message.SequenceNumber
        if number > expected or (message.NotificationData and number < expected):
            raise ConnectionError("a message went missing")
        if message.NotificationData:
            self._expected = number % _LAST_NUMBER + 1
        clock = microseconds(message.PublishTime) or wall_clock()
        return NotificationMessage(clock, list(self._changes(message)), not result.MoreNotifications)

    def _changes(self, message: Any) -> Iterator[tuple[str, Value]]:
        for notification in message.NotificationData or ():
            if isinstance(notification, ua.StatusChangeNotification):
                raise ConnectionError(f"the server ended the subscription with {notification.Status.name}")
            for item in getattr(notification, "MonitoredItems", None) or ():
                if tag := self._tags[item.ClientHandle]:
                    yield tag, (value := Value.of(item.Value))
                    if value.removed:  # a node that is made again is another, and must be monitored anew
                        self._tags[item.ClientHandle] = ""
                        del self.sampling[tag]
