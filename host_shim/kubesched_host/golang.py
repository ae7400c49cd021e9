"""Go's way of writing JSON, format strings and durations, where guests or users can see it."""

import json
import re

_JSON_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}

_INDEX = r"\[[^]]*\]|\["
_VERB = re.compile(
    rf"""%(?P<flags>[-+#0\ ]*)
    (?P<width_index>{_INDEX})?(?P<width>\*|[0-9]+)?
    (?:(?P<dot>\.)(?=.)(?P<precision_index>{_INDEX})?(?P<precision>\*|[0-9]*))?
    (?P<index>{_INDEX})?(?P<verb>.)?""",
    re.VERBOSE | re.DOTALL,
)
_MAX_WIDTH = 1_000_000


def marshal(value: object, *, sort_keys: bool = False) -> bytes:
    """Return what encoding/json writes. Go sorts the keys of a map, but not those of a struct."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)
    return text.translate(_JSON_ESCAPES).encode(errors="replace")


def sprintf_nil(template: str) -> str:
    """Return `fmt.Sprintf(template, nil)`."""
    spent = indexed = False

    def expand(found: re.Match[str]) -> str:
        nonlocal spent, indexed
        text, verb, width = "", found["verb"], found["width"] or ""
        bad_index = bool(found["width_index"]) and width != "*" and bool(width or found["dot"])
        for index, size, complaint in (
            (found["width_index"], width, "%!(BADWIDTH)"),
            (found["precision_index"], found["precision"], "%!(BADPREC)"),
            (found["index"], "", ""),
        ):
            if index:
                indexed = True
                if re.fullmatch(r"\[0*1\]", index):
                    spent = False
                else:
                    bad_index = True
            if size == "*":
                text += complaint
                spent = True
        if verb is None:
            return f"{text}%!(NOVERB)"
        if verb == "%":
            return f"{text}%"
        if bad_index or spent:
            return f"{text}%!{verb}({'BADINDEX' if bad_index else 'MISSING'})"
        spent = True
        if verb not in "vT":
            return f"{text}%!{verb}(<nil>)"
        columns = min(int(width[:8]), _MAX_WIDTH) if width.isdigit() else 0
        if "-" in found["flags"]:
            return text + "<nil>".ljust(columns)
        return text + "<nil>".rjust(columns, "0" if "0" in found["flags"] else " ")

    message = _VERB.sub(expand, template)
    return message if spent or indexed else f"{message}%!(EXTRA <nil>)"


def duration(milliseconds: int) -> str:
    """Return what `time.Duration.String` gives."""
    if 0 < milliseconds < 1000:
        return f"{milliseconds}ms"
    minutes, rest = divmod(milliseconds, 60_000)
    hours, minutes = divmod(minutes, 60)
    prefix = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{prefix}{rest / 1000:g}s"
