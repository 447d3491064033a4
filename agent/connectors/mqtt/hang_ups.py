"""Some brokers refuse a message only by hanging up: AWS IoT a topic that is too deep, RabbitMQ one without access."""

import time

STRIKES = 5
STRIKES_FOR_A_NEW_TOPIC = 3
MEMORY_SECONDS = 3600.0
_BITS = 1 << 25  # one for each topic, by its hash: a set would take 400 bytes a tag


class HangUps:
    """Finds the message to blame, and remembers its topic unless the broker has taken others on it."""

    def __init__(self) -> None:
        self.strikes = 0  # hang-ups in a row on the first record
        self.shunned: dict[bytes, float] = {}  # since when
        self._borne = bytearray(_BITS // 8)

    def confirmed(self, topic: bytes) -> None:
        self.strikes = 0
        byte, bit = divmod(hash(topic) % _BITS, 8)
        self._borne[byte] |= 1 << bit

    def blames(self, topic: bytes) -> bool:
        """The broker hung up with a message on this topic first in line. Whether that is now sure to be why."""
        self.strikes += 1
        byte, bit = divmod(hash(topic) % _BITS, 8)
        new = not self._borne[byte] & 1 << bit
        if self.strikes < (STRIKES_FOR_A_NEW_TOPIC if new else STRIKES):
            return False
        if new:
            self.shunned[topic] = time.monotonic()
        self.strikes = 0
        return True

    def shuns(self, topic: bytes) -> bool:
        """For a while only, as the broker's rules may be mended."""
        if topic in self.shunned and time.monotonic() - self.shunned[topic] > MEMORY_SECONDS:
            del self.shunned[topic]
        return topic in self.shunned
