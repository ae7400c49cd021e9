import gzip
import json
import os

import pytest
import yaml

from kubesched._errors import InputError
from kubesched_scheduler.manifests import limits, load_documents, yaml_reader

VALUE = {"a": {"note": "caf\u00e9\nline\n", "list": [1, "x"]}}
YAML = "a:\n  note: |\n    caf\u00e9\n    line\n  list:\n    - 1\n    - x\n"
JSON = json.dumps(VALUE, indent=2, ensure_ascii=False)


def values(path):
    return [document.value for document in load_documents(path)]


@pytest.mark.parametrize(("text", "line"), [(YAML, 7), (JSON, 6)], ids=["yaml", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "bom"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_however_it_was_saved(save, text, line, newline, mark, encoding):
    (document,) = load_documents(save((mark + text.replace("\n", newline)).encode(encoding)))
    assert document.value == VALUE
    assert document.where("a", "list", 1) == f"in:{line}"


@pytest.mark.parametrize(
    "text",
    [
        f"---\n# nothing\n---\n{YAML}...\n---\nnull\n---\n{YAML}---\n",
        f"\ufeff{YAML}\ufeff---\n{YAML}",
        f"{JSON}\n{JSON}",
        f"{JSON}\n---\n{YAML}",
    ],
    ids=["empty documents", "joined files", "json stream", "json and yaml"],
)
def test_several_documents(save, text):
    assert values(save(text)) == [VALUE, VALUE]


@pytest.fixture
def pipe(monkeypatch):
    """Put a few bytes in a pipe, and make the pipe standard input."""
    reading, writing = os.pipe()

    def fill(content):
        os.write(writing, content)
        os.close(writing)

    with os.fdopen(reading) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        yield fill


def test_standard_input(pipe):
    pipe(YAML.encode("utf-16"))
    (document,) = load_documents("-")
    assert (document.value, document.where("a", "list")) == (VALUE, "<stdin>:5")


def test_without_libyaml(save, monkeypatch):
    monkeypatch.setattr(yaml_reader, "_Parser", yaml.BaseLoader)
    assert values(save(f"{YAML}---\nb: '1'")) == [VALUE, {"b": "1"}]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("y", True),
        ("NO", False),
        ("'no'", "no"),
        ("0644", 0o644),
        ("08", 8.0),
        ("1e3", 1000.0),
        ("1_000", 1000),
        ("12:30", "12:30"),
        ("=", "="),
        ("2024-01-01", "2024-01-01"),
        ("!!str 1", "1"),
        ("{on: 1, 2: 2}", {"true": 1, "2": 2}),
    ],
)
def test_unquoted_scalars_mean_what_they_mean_to_kubectl(save, text, value):
    (found,) = values(save(f"a: {text}"))
    assert (found["a"], type(found["a"])) == (value, type(value))


def test_anchors_and_merges_keep_their_lines(save):
    (document,) = load_documents(save("a: &a\n  p: 1\n  q: 2\nb:\n  <<: *a\n  q: 3\nc: *a\n"))
    assert document.value == {"a": {"p": 1, "q": 2}, "b": {"p": 1, "q": 3}, "c": {"p": 1, "q": 2}}
    paths = [("b", "p"), ("b", "q"), ("c", "q"), ("c", "absent")]
    assert [document.line(*path) for path in paths] == [5, 6, 3, 7]


def test_json_lines_are_not_fooled_by_text(save):
    (_, document) = load_documents(save('{}\n{"a": "]},\\"",\n"b": [[],\n{"\\u0063":\n1}]}'))
    assert [document.line(*path) for path in [(), ("b", 1, "c"), ("b", 9), ("a", 0)]] == [
        2,
        4,
        3,
        2,
    ]


@pytest.mark.parametrize(
    ("content", "start", "fix"),
    [
        ("a: 1\nb: 2\na: 3\n", 'in:3: the key "a" is already set at line 1', "---"),
        ('{"a": {"a": "[",\n"b": 2,\n"a": 3}}', 'in:3: the key "a" is already set at line 1', ""),
        ("a:\n\tb: 1\n", "in:2: not valid YAML", "spaces, not tabs"),
        ("a: 1\nb: 'open\nc: 2\n", "in:4: not valid YAML", "starts at line 2"),
        ('{"a": 1\n "b": 2}', "in:2: not valid JSON at column 2", "','"),
        ('{"a": [1,\n', "in:2: not valid JSON", "expecting value"),
        ("a: 1\nb: \x1b[0m\n", 'in:2: remove the control character "\\u001b"', ""),
        ("a: {{ .Values.a }}\n", "in:1: a key is a list or a mapping", "render"),
        ("```yaml\na: 1\n```\n", "in:1: not valid YAML", "Markdown fence"),
        ("a:\xa01\nb: 2\n", "in:2: not valid YAML", "no-break spaces"),
        ('{\n// note\n"a": 1}', "in:2: not valid JSON", "remove the comment"),
        ('// note\n{\n"a": 1}', "in:1: neither YAML nor JSON", "remove the comment"),
        ("a: *b\n", 'in:1: the alias "*b" has no anchor', "quotes"),
        ("a: &a [*a]\n", 'in:1: the alias "*a" has no anchor', ""),
        ("a: !!python/name:os.system x\n", "in:1: unknown YAML tag", "quotes"),
        ("a: !!binary x\n", "in:1: a !!binary value is not base64", "remove the tag"),
        ("a:\n  <<: 1\n", "in:2: << merges a mapping", ""),
        ("a: 1\nb: caf\u00e9\n".encode("cp1252"), "in:2: byte 0xe9 is not valid UTF-8", "save"),
        (gzip.compress(b"a: 1", mtime=0), "in:1: byte 0x8b is not valid UTF-8", "unpack"),
        ("a: 1\n".encode("utf-16")[:-1], "in: not valid UTF-16", "save the file as UTF-8"),
    ],
)
def test_broken_text_is_refused_with_its_line(refusal, content, start, fix):
    message = refusal(load_documents, content)
    assert message.startswith(start)
    assert fix in message


def test_unreadable_paths(tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="cannot read it"):
            load_documents(path)


@pytest.mark.parametrize(
    "nested",
    [
        lambda depth: "[" * depth + "]" * depth,
        lambda depth: '{"a":' * depth + "1" + "}" * depth,
        lambda depth: "---\n" + "[" * depth + "]" * depth,
        lambda depth: "- " * depth + "a",
    ],
    ids=["json lists", "json objects", "flow", "block"],
)
def test_nesting_limit(save, refusal, nested):
    assert len(values(save(nested(limits.MAX_DEPTH)))) == 1
    for depth in (limits.MAX_DEPTH + 1, 200_000):
        assert "nested more than 100 deep" in refusal(load_documents, nested(depth))


def test_aliases_count_towards_nesting(refusal):
    chain = "k0: &k0 x\n" + "".join(f"k{i + 1}: &k{i + 1} [*k{i}]\n" for i in range(200))
    assert refusal(load_documents, chain).startswith("in:101: lists and mappings are nested")


def test_alias_limit(save, refusal):
    laughs = "".join(f"k{i + 1}: &k{i + 1} [{f'*k{i}, ' * 9}]\n" for i in range(30))
    long_text = f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100}]"
    assert "more than 1,000,000 keys and values" in refusal(load_documents, f"k0: &k0 ha\n{laughs}")
    assert "aliases expand to more than 64 MiB" in refusal(load_documents, long_text)
    (shared,) = values(save(f"a: &a {'x' * 6000}\nb: [{'*a, ' * 5000}]"))
    assert len(shared["b"]) == 5000


def test_size_limit(refusal, monkeypatch, pipe):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1 << 20)
    assert refusal(load_documents, b"#" * (2**20 + 1)).startswith(
        "in: larger than the limit of 1 MiB"
    )
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    pipe(b"#" * 101)
    with pytest.raises(InputError, match="<stdin>: larger than the limit"):
        load_documents("-")
