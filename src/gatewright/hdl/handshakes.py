"""Finding the handshakes among a design's ports: valid and ready, AXI-Stream, AXI4-Lite, APB and Wishbone."""

import enum
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from ..tools import InputError, suggest
from .clocking import Reset
from .ports import Direction, Interface, Port

_VALID, _READY = re.compile(r"(.*?)(?:valid|vld)(.*)"), re.compile(r"(.*?)(?:ready|rdy)(.*)")
_PAYLOAD = re.compile(
    r"t?(data|dat|payload|bits|last|keep|strb|user|id|dest|addr|prot|resp|len|size|burst|lock|cache|qos|region|sop|eop)"
    r"(\d+|_.*)?"
)
"""What counts as payload where no prefix of its own ties a port to a handshake."""
_APB = re.compile(r"(.*?)p(sel|enable|write|addr|wdata|strb|wstrb|prot|ready|rdata|slverr)x?(_\w+)?")
_WISHBONE = re.compile(r"(|.*_)(cyc|stb|we|adr|addr|[wr]?data?(?:_[wr])?|sel|ack|err|rty|stall)()")
_EXAMPLE = '"valid=push ready=!full data=a,b", "steady=mode", "idle=gpio" or "ignore=level"'


class Compare(enum.StrEnum):
    CYCLES = "cycles"
    TRANSACTIONS = "transactions"


def comparison_mode(word: str, handshakes: Sequence[str]) -> Compare:
    """Raises InputError for an unknown mode, and for handshakes that the mode has no use for."""
    if word not in tuple(Compare):
        raise InputError(f'Designs are compared by "cycles" or by "transactions", not by "{word}".')
    if handshakes and word == Compare.CYCLES:
        raise InputError("Handshakes are named only to compare by transactions. Ask for that too.")
    return Compare(word)


class Protocol(enum.StrEnum):
    APB = "APB"
    WISHBONE = "Wishbone"


class Channel(Struct, frozen=True):
    """An ordered sequence of transfers, into the design or out of it."""

    name: str
    inbound: bool
    valid: str
    ready: str = ""
    """Empty if the receiver cannot refuse."""
    payload: tuple[str, ...] = ()
    active_low: tuple[str, ...] = ()

    def __str__(self) -> str:
        pins = "/".join(f"!{pin}" if pin in self.active_low else pin for pin in (self.valid, self.ready) if pin)
        return f"{pins} ({', '.join(self.payload)})" if self.payload else pins


class Bus(Struct, frozen=True):
    """An APB or Wishbone port, on which each request gets one response."""

    protocol: Protocol
    pins: Mapping[str, str]
    """By role, as the protocol's standard names it, without APB's `p`."""
    request: Channel
    response: Channel

    @property
    def is_subordinate(self) -> bool:
        return self.request.inbound


class AxiLite(Struct, frozen=True):
    channels: Mapping[str, Channel]
    """By `aw`, `w`, `b`, `ar` and `r`. The read half or the write half may be absent."""

    @property
    def is_subordinate(self) -> bool:
        return not self.answers[0][0].inbound

    @property
    def answers(self) -> list[tuple[Channel, list[Channel]]]:
        """Each response channel, with the channels that carry its request."""
        halves = [half for half in (("b", "aw", "w"), ("r", "ar")) if half[0] in self.channels]
        return [(self.channels[half[0]], [self.channels[role] for role in half[1:]]) for half in halves]


class Handshakes(Struct, frozen=True):
    """Every port of a design is a clock, a reset, or in one of these."""

    streams: tuple[Channel, ...]
    axi: tuple[AxiLite, ...]
    """The streams that together are AXI4-Lite ports."""
    buses: tuple[Bus, ...]
    steady: tuple[str, ...]
    """Inputs that change only in reset."""
    ignored: tuple[str, ...]
    other_inputs: tuple[str, ...]
    other_outputs: tuple[str, ...]
    idle: tuple[str, ...] = ()
    """Outputs that need only settle to the reference's value, once no more transfers come."""
    guessed: tuple[str, ...] = ()
    """Payload that is taken for such only by its prefix or its direction."""
    stray_strobes: tuple[str, ...] = ()
    """The Wishbone `stb` inputs that may be high outside a cycle."""

    @property
    def channels(self) -> tuple[Channel, ...]:
        return (*self.streams, *(channel for bus in self.buses for channel in (bus.request, bus.response)))

    def without_payload(self, names: Collection[str]) -> "Handshakes":
        """With these ports of the streams in no handshake."""
        found = self
        for stream in self.streams:
            kept = structs.replace(stream, payload=tuple(name for name in stream.payload if name not in names))
            others = "other_inputs" if stream.inbound else "other_outputs"
            freed = (*getattr(found, others), *(name for name in stream.payload if name in names))
            streams = tuple(kept if own is stream else own for own in found.streams)
            found = structs.replace(found, streams=streams, **{others: freed})
        return found

    @property
    def replies(self) -> list[Channel]:
        """The inbound channels that answer a design which is a manager."""
        responses = [response for port in self.axi for response, _ in port.answers]
        return [channel for channel in (*responses, *(bus.response for bus in self.buses)) if channel.inbound]

    @property
    def racing(self) -> list[AxiLite]:
        """The AXI4-Lite ports whose reads may see a write to the same word that is under way, or not see it."""
        if not all(port.is_subordinate for port in self.axi):
            return []
        return [port for port in self.axi if all(address_of(port.channels.get(role)) for role in ("aw", "ar"))]

    def described(self) -> tuple[str, ...]:
        """For the scope of a verdict."""
        parts = list(map(str, self.streams))
        for bus in self.buses:
            parts.append(f"{bus.protocol} at {bus.request.valid}")
            if bus.is_subordinate and "cyc" in bus.pins:
                never = "" if bus.request.valid in self.stray_strobes else ", and no strobe outside one"
                parts[-1] += f" (no aborted cycle{never})"
        if self.racing:
            parts.append("any data for a read that races a write to its word")
        others = {
            "changed only in reset": self.steady,
            "free in each cycle": self.other_inputs,
            "compared in each cycle": self.other_outputs,
            "compared when idle": self.idle,
            "not compared": self.ignored,
        }
        return (*parts, *(f"{' and '.join(names)} {how}" for how, names in others.items() if names))


def address_of(channel: Channel | None) -> str:
    return next((name for name in channel.payload if "addr" in name.lower()), "") if channel else ""


def find_handshakes(interface: Interface, named: Sequence[str] = ()) -> Handshakes:
    """Those that the user has `named`, and then those that the other ports' names show."""
    taken = {*interface.clocking.clock_names, *(reset.name for reset in interface.resets)}
    left = {port.name: port for port in interface.ports if port.name not in taken and port.direction != Direction.INOUT}
    streams, steady, ignored, idle = list[Channel](), list[str](), list[str](), list[str]()
    for text in named:
        fields = _fields(text, left)
        steady += [_take(left, name, Direction.INPUT, text) for name in fields.get("steady", ())]
        ignored += [_take(left, name, Direction.OUTPUT, text) for name in fields.get("ignore", ())]
        idle += [_take(left, name, Direction.OUTPUT, text) for name in fields.get("idle", ())]
        if fields.keys() - {"steady", "ignore", "idle"}:
            streams.append(_named_stream(text, fields, left))
    buses = (*_apb(left), *_wishbone(left))
    found = _streams(left)
    inputs = tuple(name for name, port in left.items() if port.direction == Direction.INPUT)
    outputs = tuple(name for name in left if name not in inputs)
    axi = tuple(_axi_lite(found))
    in_axi = [channel for port in axi for channel in port.channels.values()]
    guessed = tuple(name for own in found if own not in in_axi for name in own.payload if not _is_payload(name, own))
    return Handshakes(
        (*streams, *found), axi, buses, tuple(steady), tuple(ignored), inputs, outputs, tuple(idle), guessed
    )


def _is_payload(name: str, stream: Channel) -> bool:
    """Whether a port's name, beside that of its `valid`, is one that the protocols give to payload."""
    around = _VALID.fullmatch(_key(stream.valid))
    return bool(around and _PAYLOAD.fullmatch(_key(name).removeprefix(around[1]).removesuffix(around[2])))


def _fields(text: str, left: Mapping[str, Port]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = defaultdict(list)
    for word in re.sub(r"\s*([=,])\s*", r"\1", text).split() or [""]:
        key, _, names = word.partition("=")
        if key not in ("valid", "ready", "data", "steady", "idle", "ignore") or not names:
            raise InputError(f'"{text}" does not name a handshake. Write it as {_EXAMPLE}.')
        fields[key] += filter(None, names.split(","))
    for name in (name.lstrip("!~") for names in fields.values() for name in names):
        if name not in left:
            raise InputError(f'In "{text}", "{name}" is no port, or already has another use.{suggest(name, left)}')
    return dict(fields)


def _take(left: dict[str, Port], name: str, direction: Direction, text: str) -> str:
    if name not in left or left.pop(name).direction != direction:
        raise InputError(f'In "{text}", "{name}" must be an {direction}, named once.')
    return name


def _named_stream(text: str, fields: Mapping[str, list[str]], left: dict[str, Port]) -> Channel:
    pins = [Reset.given(word) for word in (*fields.get("valid", ()), *fields.get("ready", ()))]
    if len(fields.get("valid", ())) != 1 or len(pins) > 2 or any(left[pin.name].width != 1 for pin in pins):
        raise InputError(f'"{text}" needs one `valid` and at most one `ready`, each of one bit.')
    forward = left[pins[0].name].direction
    backward = Direction.OUTPUT if forward == Direction.INPUT else Direction.INPUT
    valid = _take(left, pins[0].name, forward, text)
    ready = _take(left, pins[1].name, backward, text) if pins[1:] else ""
    payload = tuple(_take(left, name, forward, text) for name in fields.get("data", ()))
    low = tuple(pin.name for pin in pins if not pin.active)
    return Channel(valid, forward == Direction.INPUT, valid, ready, payload, low)


def _key(name: str, marks: Sequence[str] = ("i", "o")) -> str:
    """A name in lower case, without the words that only mark its direction."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_")
    return "_".join(word for word in words if word not in marks)


def _streams(left: dict[str, Port]) -> list[Channel]:
    """Takes its ports out of `left`, as the finders of buses do."""

    def around(pattern: re.Pattern[str], port: Port, marks: Sequence[str] = ("i", "o")) -> tuple[str, ...] | None:
        match = pattern.fullmatch(_key(port.name, marks)) if port.width == 1 else None
        return match.groups() if match and not re.search(r"(^|_)in$", match[1]) else None

    stems = {port: stem for port in left.values() if (stem := around(_VALID, port))}
    readies: dict[Port, str] = {}
    for marks in (("i", "o"), ("i", "o", "in", "out")):
        for valid in (port for port in stems if port not in readies):
            for port in list(left.values()):
                if port.direction != valid.direction and around(_READY, port, marks) == around(_VALID, valid, marks):
                    readies[valid] = left.pop(port.name).name
                    break
    for valid in stems:
        del left[valid.name]
    payloads: dict[Port, list[str]] = {valid: [] for valid in stems}
    for port in list(left.values()):
        owners = [valid for valid in stems if valid.direction == port.direction and _carries(port, *stems[valid])]
        if owners:
            payloads[max(owners, key=lambda valid: len("".join(stems[valid])))].append(left.pop(port.name).name)
    for valid, payload in payloads.items():
        if not payload and [other.direction for other in stems].count(valid.direction) == 1:
            payload += [left.pop(port.name).name for port in list(left.values()) if port.direction == valid.direction]
    return [
        Channel(valid.name, valid.direction == Direction.INPUT, valid.name, readies.get(valid, ""), tuple(payload))
        for valid, payload in payloads.items()
    ]


def _carries(port: Port, prefix: str, suffix: str) -> bool:
    key = _key(port.name)
    if not key.startswith(prefix) or not key.endswith(suffix):
        return False
    return prefix.endswith("_") or bool(_PAYLOAD.fullmatch(key.removeprefix(prefix).removesuffix(suffix)))


def _axi_lite(streams: Sequence[Channel]) -> Iterator[AxiLite]:
    groups: dict[tuple[str, str], dict[str, Channel]] = defaultdict(dict)
    for stream in streams:
        if stream.ready and (match := re.fullmatch(r"(.*?)(aw|ar|w|b|r)_?valid(.*)", _key(stream.valid))):
            groups[match[1], match[3]][match[2]] = stream
    for group in groups.values():
        has_bursts = any(_key(name).endswith(("len", "last")) for own in group.values() for name in own.payload)
        is_whole = set(group) in ({"aw", "w", "b"}, {"ar", "r"}, {"aw", "w", "b", "ar", "r"})
        sides = {stream.inbound == (role in ("b", "r")) for role, stream in group.items()}
        if is_whole and not has_bursts and len(sides) == 1:
            yield AxiLite(group)


def _grouped(pattern: re.Pattern[str], left: Mapping[str, Port]) -> list[list[tuple[str, Port]]]:
    groups = defaultdict(list)
    for port in left.values():
        if match := pattern.fullmatch(_key(port.name, ("i", "o", "in", "out"))):
            groups[match[1], match[3]].append((match[2], port))
    return list(groups.values())


def _roles(group: Sequence[tuple[str, Port]], direction: Direction) -> dict[str, str]:
    return {role: port.name for role, port in group if port.direction == direction}


def _bus(protocol: Protocol, pins: dict[str, str], controls: Sequence[str], left: dict[str, Port]) -> Iterator[Bus]:
    """`controls` are the roles that carry no payload, the request's strobe first and the response's second."""
    if any(left[pins[role]].width != 1 for role in (*controls, "write", "error") if role in pins):
        return
    ports = [left.pop(name) for name in pins.values()]
    carried = [port for port in ports if port.name not in map(pins.get, controls)]
    strobe, answer = pins[controls[0]], pins.get(controls[1], "")
    forward = next(port.direction for port in ports if port.name == strobe)
    asked, given = (tuple(own.name for own in carried if (own.direction == forward) == way) for way in (True, False))
    inbound = forward == Direction.INPUT
    stall = "" if inbound else pins.get("stall", "")
    request = Channel(strobe, inbound, strobe, stall, asked, (stall,) if stall else ())
    yield Bus(protocol, pins, request, Channel(answer or f"{strobe}_response", not inbound, answer, payload=given))


def _both_ways(pattern: re.Pattern[str], left: Mapping[str, Port]) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Each group's roles from a manager and to it: with the design as the subordinate, and then as the manager."""
    for group in _grouped(pattern, left):
        for ways in ((Direction.INPUT, Direction.OUTPUT), (Direction.OUTPUT, Direction.INPUT)):
            if all(port.name in left for _, port in group):
                yield _roles(group, ways[0]), _roles(group, ways[1])


def _apb(left: dict[str, Port]) -> Iterator[Bus]:
    for asked, given in _both_ways(_APB, left):
        if {"sel", "enable"} <= asked.keys() and given.keys() <= {"ready", "rdata", "slverr"}:
            if left[asked["sel"]].direction == Direction.OUTPUT and "ready" not in given:
                continue  # such a manager cannot be kept waiting for the other design
            pins = {"error" if role == "slverr" else role: name for role, name in (asked | given).items()}
            yield from _bus(Protocol.APB, pins, ("sel", "ready", "enable"), left)


def _wishbone(left: dict[str, Port]) -> Iterator[Bus]:
    renamed = {"we": "write", "err": "error"}
    for asked, given in _both_ways(_WISHBONE, left):
        if {"cyc", "stb"} <= asked.keys() and "ack" in given and "rty" not in given:
            pins = {"wdata" if "dat" in role else renamed.get(role, role): name for role, name in asked.items()}
            pins |= {"rdata" if "dat" in role else renamed.get(role, role): name for role, name in given.items()}
            yield from _bus(Protocol.WISHBONE, pins, ("stb", "ack", "cyc", "stall"), left)
