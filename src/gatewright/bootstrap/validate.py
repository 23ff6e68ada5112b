"""Validates a harness against its files: the metrics and ports that it names must exist."""

import re
from collections.abc import Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design, Interface
from ..pack import Harness, Pack, Role, assemble, bench_of, key, predicate
from ..tools import InputError, suggest


def check_names(harness: Harness, pack: Pack) -> None:
    """Every check and metric that `accept`, an objective or a proxy names is there to be measured."""
    settings = harness.settings
    for name in settings.grant:
        if not re.fullmatch(r"\$?[A-Za-z_][\w$]*", name):
            raise harness.error(
                name, f'"{name}" cannot be granted. Give one name for each, such as `$finish` or `force`.'
            )
    checks = {key(check.name): check for check in pack.evaluator.checks}
    texts = [(settings.accept, pack.acceptance.predicate)]
    metrics = (*settings.minimize, *settings.maximize, *(check.proxy for check in checks.values() if check.proxy))
    texts += [(metric, f"{metric} > 0") for metric in metrics]
    for written, text in texts:
        try:
            uses = predicate(text).uses
        except ValueError as error:
            raise harness.error(written, f'"{written}" will not do: {error}.') from error
        for name, metric in uses:
            if name not in checks:
                is_hidden = any(key(check.name) == name for check in pack.evaluator.hidden)
                fix = " It is hidden, and hidden checks must always pass." if is_hidden else suggest(name, checks)
                raise harness.error(written, f'there is no visible check "{name}".{fix}')
            if metric and not checks[name].has_metric(metric):
                raise harness.error(written, f'"{name}" has no metric "{metric}".{checks[name].metric_hint(metric)}')


def check_ports(harness: Harness, interface: Interface) -> None:
    settings = harness.settings
    ports = [port.name for port in interface.inputs]
    for name in (*settings.clock, *settings.reset):
        if name.lstrip("!~") not in ports and not re.search(rf"\b{re.escape(name.lstrip('!~'))}\b", harness.goal):
            raise harness.error(name, f'`{interface.top}` has no input "{name}".{suggest(name, ports)}')


class StartingFiles:
    """A pack's starting files, as each kind of check reads them to validate itself: see `pack.kinds.base.Start`."""

    def __init__(self, harness: Harness, pack: Pack, design: Design) -> None:
        self.design, self.goal, self.clocks = design, harness.goal, harness.settings.clock
        self._harness, self._pack = harness, pack

    def interface(self) -> Interface | None:
        pack = self._pack
        references = [check for check in pack.all_checks if check.role is Role.REFERENCE]
        own = hdl.interface(self.design) if self.design.top and not hdl.syntax_errors(self.design) else None
        if own and own.ports:
            return own
        if not references:
            return None
        reference = assemble(pack, {path: pack.files[path] for path in references[0].files})
        return hdl.interface(structs.replace(reference, top="".join(hdl.roots(reference)[:1])))

    def fixed_file(self, path: str) -> bytes | None:
        return None if self._pack.is_testbench(path) else self._pack.files[path]

    def bench(self, paths: Sequence[str]) -> Design:
        return bench_of(self._pack, paths, self._pack.start)

    def error(self, about: str, message: str) -> InputError:
        return self._harness.error(about, message)
