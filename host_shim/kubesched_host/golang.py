"""Go's way of writing JSON, format strings and durations, where guests or users can see it."""

import json
import re

_JSON_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}

_VERB = re.compile(r"%[-+#0-9. ]*(.?)", re.DOTALL)


def marshal(value: object, *, sort_keys: bool = False) -> bytes:
    """Return what encoding/json writes. Go sorts the keys of a map, but not those of a struct."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
    return text.translate(_JSON_ESCAPES).encode(errors="replace")


def sprintf_nil(template: str) -> str:
    """Return `fmt.Sprintf(template, nil)`, for the plain verbs: widths and indexes are ignored."""
    spent = False

    def expand(found: re.Match[str]) -> str:
        nonlocal spent
        verb = found[1]
        if verb in ("", "%"):
            return verb or "%!(NOVERB)"
        if spent:
            return f"%!{verb}(MISSING)"
        spent = True
        return "<nil>" if verb in "vT" else f"%!{verb}(<nil>)"

    message = _VERB.sub(expand, template)
    return message if spent else f"{message}%!(EXTRA <nil>)"


def duration(milliseconds: int) -> str:
    """Return what `time.Duration.String` gives."""
    if 0 < milliseconds < 1000:
        return f"{milliseconds}ms"
    minutes, rest = divmod(milliseconds, 60_000)
    hours, minutes = divmod(minutes, 60)
    prefix = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{prefix}{rest / 1000:g}s"
